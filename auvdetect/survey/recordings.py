"""Knows the pings of the files read so far, so that a recording that is given twice is searched once.

A ping is known again by its time, its place and the pattern of its speckle. None of these depends on the file's name,
format or scale of amplitude, and two sonars or two passes never share all three. Input without times, such as an
image, is known again only as a copy of a whole file.
"""

import filecmp
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from auvdetect.geometry import EQUATOR_M
from auvdetect.records import Swath
from auvdetect.words import count

# Some loggers stamp whole seconds. Of the pings stamped that near, this many to either side are compared.
SAME_S = 1.0
NEIGHBOURS = 64
SAME_M = 5.0
# A ping's print has one bit for each of 64 pairs of samples on each side: whether the farther is the stronger. Rounding
# to another sample type flips a few; other speckle flips half. A blank or constant ping sets too few to tell.
_PAIRS = 64
_LEAST_BITS = 12
_FLIPPED_SHARE = 1 / 8
_HEAD_BYTES = 65_536

PRINT = np.dtype([("time", "f8"), ("lat", "f4"), ("lon", "f4"), ("bits", "u1", 2 * _PAIRS // 8)])
Prints = NDArray[Any]
_BITS_SET = np.array([value.bit_count() for value in range(256)], np.uint8)


def prints_of(swath: Swath) -> Prints:
    """32 bytes for each ping. The time is NaN for a ping that cannot be known again."""
    prints = np.zeros(swath.pings, PRINT)
    apart = min(3, swath.samples // 2)
    # The near part of a ping may be water, with no speckle.
    columns = np.linspace(0.4 * (swath.samples - 1 - apart), swath.samples - 1 - apart, _PAIRS).astype(int)
    for half, side in zip(np.hsplit(prints["bits"], 2), (swath.port, swath.starboard), strict=True):
        if side is not None:
            half[:] = np.packbits(side[:, columns + apart] > side[:, columns], axis=1)
    prints["time"] = np.where((swath.time > 0) & (_count(prints["bits"]) >= _LEAST_BITS), swath.time, np.nan)
    prints["lat"], prints["lon"] = swath.lat.clip(-90, 90), swath.lon.clip(-360, 360)
    return prints


def _count(bits: NDArray[np.uint8]) -> NDArray[np.int64]:
    return _BITS_SET[bits].sum(axis=-1, dtype=np.int64)


class Recordings:
    """The files that have been searched."""

    def __init__(self) -> None:
        self._prints: list[tuple[str, NDArray[np.float64], Prints]] = []
        self._files: dict[tuple[int, bytes], list[str]] = defaultdict(list)

    def add(self, path: str, parts: list[Prints]) -> None:
        if key := _key(path):
            self._files[key].append(path)
        prints = np.concatenate([np.empty(0, PRINT), *parts])
        prints = prints[np.isfinite(prints["time"])]
        if len(prints):
            prints = prints[np.argsort(prints["time"], kind="stable")]
            self._prints.append((path, prints["time"].copy(), prints))

    def original_of(self, path: str) -> str | None:
        """An earlier file with the same bytes."""
        key = _key(path) if self._files else None
        alike = self._files.get(key, []) if key else []
        try:
            return next((other for other in alike if filecmp.cmp(other, path, shallow=False)), None)
        except OSError:
            return None

    def find(self, prints: Prints) -> tuple[NDArray[np.bool_], list[str]]:
        """Which of these pings an earlier file holds, and the names of such files."""
        found, paths = np.zeros(len(prints), bool), []
        first, last = np.fmin.reduce(prints["time"]) - SAME_S, np.fmax.reduce(prints["time"]) + SAME_S
        for path, times, known in self._prints:
            if first <= times[-1] and times[0] <= last and (here := _among(prints, times, known)).any():
                found |= here
                paths.append(path)
        return found, paths


class Repeated(Exception):
    """Every ping of a file was in an earlier one."""


class Sieve:
    """Takes out of one file the pings that earlier files held. To `remember` is to keep the `prints` of the rest."""

    def __init__(self, earlier: Recordings, *, remember: bool) -> None:
        self._earlier, self._remember = earlier, remember
        self.prints: list[Prints] = []
        self.finished = False
        self._new = self._old = 0
        self._originals: dict[str, None] = {}

    def sift(self, swaths: Iterable[Swath]) -> Iterator[tuple[int, Swath]]:
        """The new pings, each with a number that changes wherever some were taken out."""
        self.prints, self._new, self._old, last = [], 0, 0, False
        for swath in swaths:
            prints = prints_of(swath)
            found, paths = self._earlier.find(prints)
            self._originals |= dict.fromkeys(paths)
            # A ping that cannot be known again goes with the one before it.
            told = np.where(np.isfinite(prints["time"]), np.arange(1, swath.pings + 1), 0)
            old = np.append(last, found)[np.maximum.accumulate(told)]
            last = old[-1]
            if self._remember:
                self.prints.append(prints[~old])
            for start, stop in pairwise([0, *(np.flatnonzero(np.diff(old)) + 1).tolist(), swath.pings]):
                if old[start]:
                    self._old += stop - start
                else:
                    self._new += stop - start
                    yield self._old, swath if stop - start == swath.pings else swath.part(start, stop)

    def finish(self, *, searched: bool) -> None:
        """End the file. If nothing was searched its pings are forgotten, as another form of them may do better."""
        if self._old and not self._new:
            raise Repeated
        self.finished, self.prints = True, self.prints if searched else []

    @property
    def repeats(self) -> str | None:
        """What was taken out, for a warning."""
        if not self._old:
            return None
        names = ", ".join(self._originals)
        if self._new:
            return f"{count(self._old, 'ping')} also in {names}, and not counted again"
        return f"the same recording as {names}, so it is not counted again"


def _among(prints: Prints, times: NDArray[np.float64], known: Prints) -> NDArray[np.bool_]:
    nearest = np.searchsorted(times, prints["time"])
    found = np.zeros(len(prints), bool)
    allowed = _FLIPPED_SHARE * _count(prints["bits"])
    for sign in (1, -1):
        left = np.flatnonzero(~found & np.isfinite(prints["time"]))
        for step in range(int(sign < 0), NEIGHBOURS + 1):
            at = nearest[left] + sign * step
            near = (at >= 0) & (at < len(times))
            near[near] = np.abs(times[at[near]] - prints["time"][left[near]]) <= SAME_S
            left, at = left[near], at[near]
            if not len(left):
                break
            new, old = prints[left], known[at]
            east = ((new["lon"] - old["lon"].astype(float) + 180) % 360 - 180) * np.cos(np.radians(new["lat"]))
            # A comparison with NaN is false, so a ping without a position is not taken to be elsewhere.
            elsewhere = EQUATOR_M * np.radians(np.hypot(east, new["lat"] - old["lat"])) > SAME_M
            same = (_count(new["bits"] ^ old["bits"]) <= allowed[left]) & ~elsewhere
            found[left[same]] = True
            left = left[~same]
    return found


def _key(path: str) -> tuple[int, bytes] | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            return os.path.getsize(path), hashlib.sha256(file.read(_HEAD_BYTES)).digest()
    except OSError:
        return None
