"""Recognises pings that an earlier file held, so that a recording that is given twice is searched once.

A ping's fingerprint is its time, its position and a hash of its speckle. None of these depends on the file's name,
format or scale of amplitude, and two sonars or two passes never share all three. Input without times, such as an
image, is recognised only as a copy of a whole file.
"""

import filecmp
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from auvdetect.geometry import offset_m
from auvdetect.records import Array, Swath
from auvdetect.words import count

# Two copies of a ping differ by at most this much. Some loggers stamp whole seconds.
SAME_TIME_S = 1.0
SAME_PLACE_M = 5.0
# Of the pings stamped that near, this many earlier and this many later ones are compared.
MAX_NEIGHBOURS = 64

# The speckle hash has one bit for each of this many pairs of samples on each side: whether the farther is the stronger.
_PAIRS_A_SIDE = 64
# A blank or constant ping sets too few bits to be told from another.
_MIN_SET_BITS = 12
# Rounding to another sample type flips a few bits; other speckle flips half of them.
_MAX_FLIPPED_SHARE = 1 / 8
_FILE_HEAD_BYTES = 65_536

FINGERPRINT = np.dtype([("time", "f8"), ("lat", "f4"), ("lon", "f4"), ("speckle", "u1", 2 * _PAIRS_A_SIDE // 8)])


def fingerprints_of(swath: Swath) -> Array:
    """(pings,) `FINGERPRINT`, of 32 bytes each. The time is NaN for a ping that cannot be recognised."""
    fingerprints = np.zeros(swath.pings, FINGERPRINT)
    pair_spacing = min(3, swath.samples // 2)
    last_sample = swath.samples - 1 - pair_spacing
    # The near part of a ping may be water, with no speckle.
    nearer = np.linspace(0.4 * last_sample, last_sample, _PAIRS_A_SIDE).astype(int)
    for bits, echoes in zip(np.hsplit(fingerprints["speckle"], 2), (swath.port, swath.starboard), strict=True):
        if echoes is not None:
            bits[:] = np.packbits(echoes[:, nearer + pair_spacing] > echoes[:, nearer], axis=1)

    recognisable = (swath.time > 0) & (_set_bits(fingerprints["speckle"]) >= _MIN_SET_BITS)
    fingerprints["time"] = np.where(recognisable, swath.time, np.nan)
    fingerprints["lat"] = swath.lat.clip(-90, 90)
    fingerprints["lon"] = swath.lon.clip(-360, 360)
    return fingerprints


class _KnownPings(NamedTuple):
    """One file's recognisable pings, in order of time. `times` is a contiguous copy, for binary search."""

    path: str
    times: Array
    fingerprints: Array


class SearchedFiles:
    """The files that a run has searched so far, and their pings."""

    def __init__(self) -> None:
        self._pings: list[_KnownPings] = []
        self._paths_by_key: dict[tuple[int, bytes], list[str]] = defaultdict(list)

    def add(self, path: str, fingerprint_blocks: list[Array]) -> None:
        key = _size_and_head_hash(path)
        if key is not None:
            self._paths_by_key[key].append(path)
        fingerprints = np.concatenate([np.empty(0, FINGERPRINT), *fingerprint_blocks])
        fingerprints = fingerprints[np.isfinite(fingerprints["time"])]
        if len(fingerprints):
            fingerprints = fingerprints[np.argsort(fingerprints["time"], kind="stable")]
            self._pings.append(_KnownPings(path, fingerprints["time"].copy(), fingerprints))

    def identical_file(self, path: str) -> str | None:
        """An earlier file with the same bytes, if there is one."""
        key = _size_and_head_hash(path) if self._paths_by_key else None
        if key is None:
            return None
        try:
            for earlier in self._paths_by_key.get(key, []):
                if filecmp.cmp(earlier, path, shallow=False):
                    return earlier
        except OSError:
            pass  # Reading the file will name the fault.
        return None

    def find(self, fingerprints: Array) -> tuple[Array, list[str]]:
        """Which of N pings an earlier file holds, as (N,) bool, and the paths of such files."""
        is_duplicate, paths = np.zeros(len(fingerprints), bool), []
        earliest = np.fmin.reduce(fingerprints["time"]) - SAME_TIME_S
        latest = np.fmax.reduce(fingerprints["time"]) + SAME_TIME_S
        for known in self._pings:
            if earliest <= known.times[-1] and known.times[0] <= latest:
                in_this_file = _are_among(fingerprints, known)
                if in_this_file.any():
                    is_duplicate |= in_this_file
                    paths.append(known.path)
        return is_duplicate, paths


class NothingNew(Exception):
    """Every ping of a file was in an earlier one."""


class DuplicateFilter:
    """Takes out of one file the pings that earlier files held.

    With `remember`, it keeps the `fingerprints` of the other pings, so that later files can be checked against them.
    """

    def __init__(self, earlier: SearchedFiles, *, remember: bool) -> None:
        self._earlier = earlier
        self._remember = remember
        self.fingerprints: list[Array] = []
        self.finished = False
        self._new_pings = 0
        self._duplicate_pings = 0
        self._original_paths: list[str] = []

    def new_pings(self, swaths: Iterable[Swath]) -> Iterator[tuple[int, Swath]]:
        """Swaths of the new pings. Each comes with a run number, which changes wherever pings were taken out."""
        last_was_duplicate = False
        for swath in swaths:
            fingerprints = fingerprints_of(swath)
            found, paths = self._earlier.find(fingerprints)
            self._original_paths += [path for path in paths if path not in self._original_paths]

            # A ping that cannot be recognised goes with the last one that can. Index 0 is the previous swath's end.
            own_index = np.where(np.isfinite(fingerprints["time"]), np.arange(1, swath.pings + 1), 0)
            is_duplicate = np.append(last_was_duplicate, found)[np.maximum.accumulate(own_index)]
            last_was_duplicate = is_duplicate[-1]
            if self._remember:
                self.fingerprints.append(fingerprints[~is_duplicate])

            changes = (np.flatnonzero(np.diff(is_duplicate)) + 1).tolist()
            for start, stop in pairwise([0, *changes, swath.pings]):
                if is_duplicate[start]:
                    self._duplicate_pings += stop - start
                    continue
                self._new_pings += stop - start
                yield self._duplicate_pings, swath.part(start, stop) if changes else swath

    def finish(self, *, searched: bool) -> None:
        """End the file. If no seabed was `searched` its pings are forgotten, as another form of them may do better."""
        if self._duplicate_pings and not self._new_pings:
            raise NothingNew
        self.finished = True
        if not searched:
            self.fingerprints = []

    def warning(self) -> str | None:
        """What was taken out, if anything was."""
        if not self._duplicate_pings:
            return None
        originals = ", ".join(self._original_paths)
        if self._new_pings:
            return f"{count(self._duplicate_pings, 'ping')} also in {originals}, and not counted again"
        return f"the same recording as {originals}, so it is not counted again"


def _are_among(fingerprints: Array, known: _KnownPings) -> Array:
    """(N,) bool. All pings are compared at once with their neighbours in time: the later ones, then the earlier."""
    times = fingerprints["time"]
    nearest = np.searchsorted(known.times, times)
    found = np.zeros(len(fingerprints), bool)
    for shifts in (range(MAX_NEIGHBOURS + 1), range(-1, -MAX_NEIGHBOURS - 1, -1)):
        pending = np.flatnonzero(~found & np.isfinite(times))
        for shift in shifts:
            neighbours = nearest[pending] + shift
            exists = (neighbours >= 0) & (neighbours < len(known.times))
            pending, neighbours = pending[exists], neighbours[exists]
            close_in_time = np.abs(known.times[neighbours] - times[pending]) <= SAME_TIME_S
            pending, neighbours = pending[close_in_time], neighbours[close_in_time]
            if not len(pending):
                break
            same = _match(fingerprints[pending], known.fingerprints[neighbours])
            found[pending[same]] = True
            pending = pending[~same]
    return found


def _match(new: Array, old: Array) -> Array:
    """(N,) bool: whether each of N pairs of fingerprints agrees in position and speckle."""
    # A comparison with NaN is false, so a ping without a position is not taken to be elsewhere.
    elsewhere = np.abs(offset_m(new["lat"], new["lon"], old["lat"], old["lon"])) > SAME_PLACE_M
    flipped_bits = _set_bits(new["speckle"] ^ old["speckle"])
    return (flipped_bits <= _MAX_FLIPPED_SHARE * _set_bits(new["speckle"])) & ~elsewhere


def _set_bits(speckle: Array) -> Array:
    """(N,) counts, from (N, bytes) uint8."""
    return np.bitwise_count(speckle).sum(axis=-1, dtype=np.int64)


def _size_and_head_hash(path: str) -> tuple[int, bytes] | None:
    """A cheap key that identical files share. None for a folder, or a file that cannot be read."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            return os.path.getsize(path), hashlib.sha256(file.read(_FILE_HEAD_BYTES)).digest()
    except OSError:
        return None
