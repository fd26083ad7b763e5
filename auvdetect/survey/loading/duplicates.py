"""Recognises pings that an earlier file held, so that a recording that is given twice is searched once.

A ping is known by a hash of its speckle, which depends neither on its time and position nor on the file's name, format
or scale of amplitude. Runs of pings are also known in a `resampled` copy. Input with neither times nor positions, such
as an image, is recognised only as a copy of a whole file. A copy that lies at another site is searched again, as
nothing says which of the two places is true.
"""

import filecmp
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from auvdetect.detect.repeats import OTHER_SITE_M
from auvdetect.detect.speckle import HASH_BITS, speckle_hash
from auvdetect.errors import InputError
from auvdetect.geometry import offset_m
from auvdetect.records import Array, Swath
from auvdetect.survey.loading.resampled import HASH_BYTES, RUN_PINGS, CoarseHasher, CoarseIndex, count_set_bits
from auvdetect.words import count

# A blank ping, or a smooth ramp, has too few bits that differ from the rest to be told from another.
_MIN_ODD_BITS = 12
# Rounding to another sample type flips a few bits; other speckle flips half of them. A ping must match closely
# to be a copy by itself, and less so where its neighbours are copies.
_FLIPPED_SHARE_ALONE = 1 / 32
_FLIPPED_SHARE_IN_RUN = 1 / 8
# A hash is looked up by each of its 32-bit words, as one of them is likely to have no flipped bit.
_WORDS = 2 * HASH_BITS // 32
_FILE_HEAD_BYTES = 65_536
# Small swaths are looked up together, as a resampled copy shows only over many pings.
_BATCH_PINGS = 256

FINGERPRINT = np.dtype(
    [
        ("speckle", "u1", 2 * HASH_BITS // 8),
        ("lat", "f4"),
        ("lon", "f4"),
        ("is_recognisable", "?"),
        ("is_placed", "?"),
        ("coarse", "u1", HASH_BYTES),
        ("samples", "u2"),
    ]
)


def fingerprints_of(swath: Swath, hasher: CoarseHasher) -> Array:
    """(pings,) `FINGERPRINT`. `hasher` has had the recording's earlier swaths."""
    fingerprints = np.zeros(swath.pings, FINGERPRINT)
    fingerprints["coarse"] = hasher.hashes(swath)
    fingerprints["samples"] = swath.samples
    bits = 0
    for side, echoes in zip(np.hsplit(fingerprints["speckle"], 2), (swath.port, swath.starboard), strict=True):
        if echoes is not None:
            side[:] = speckle_hash(echoes)
            bits += HASH_BITS
    set_bits = count_set_bits(fingerprints["speckle"])
    has_speckle = np.minimum(set_bits, bits - set_bits) >= _MIN_ODD_BITS
    fingerprints["lat"] = swath.lat.clip(-90, 90)
    fingerprints["lon"] = swath.lon.clip(-360, 360)
    fingerprints["is_placed"] = np.isfinite(swath.lat)
    fingerprints["is_recognisable"] = has_speckle & ((swath.time > 0) | fingerprints["is_placed"])
    return fingerprints


class SearchedFiles:
    """The files that a run has searched so far, and their pings, which take about 140 bytes each."""

    def __init__(self) -> None:
        self._paths_by_key: dict[tuple[int, bytes], list[str]] = defaultdict(list)
        # The pings of all the files end to end, and for each file its path and its first row.
        self._fingerprints = np.empty(0, FINGERPRINT)
        self._paths: list[str] = []
        self._first_rows: list[int] = []
        # The words of all the hashes in rising order, and the row of each.
        self._words = np.empty(0, np.uint32)
        self._rows = np.empty(0, np.int64)
        self._coarse = CoarseIndex()

    def add(self, path: str, fingerprint_blocks: list[Array]) -> None:
        key = _size_and_head_hash(path)
        if key is not None:
            self._paths_by_key[key].append(path)
        fingerprints = np.concatenate([np.empty(0, FINGERPRINT), *fingerprint_blocks])
        # A file with any positions counts as placed, or its pings before the first fix would be searched again.
        fingerprints["is_placed"] = fingerprints["is_placed"].any()
        first_row = len(self._fingerprints)
        self._paths.append(path)
        self._first_rows.append(first_row)
        self._fingerprints = np.concatenate([self._fingerprints, fingerprints])
        self._coarse.add(fingerprints["coarse"])

        rows = np.flatnonzero(fingerprints["is_recognisable"])
        words = _words_of(fingerprints[rows])
        order = np.argsort(words, kind="stable")
        # New words go before equal ones, so that a placed copy is found before the unplaced one that it followed.
        places = np.searchsorted(self._words, words[order])
        self._words = np.insert(self._words, places, words[order])
        self._rows = np.insert(self._rows, places, first_row + rows[order // _WORDS])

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

    def find(self, fingerprints: Array, expected_row: int | None = None) -> Array:
        """(N,) int: for each of N consecutive pings, the row of its earlier copy, or -1 if it has none.

        `expected_row` is where the first one's copy would be, if the pings before it had copies.
        """
        found = np.full(len(fingerprints), -1)
        if not len(self._words):
            return found
        indices = np.arange(len(fingerprints))
        places = np.searchsorted(self._words, _words_of(fingerprints)).clip(max=len(self._words) - 1)
        for rows in self._rows[places].reshape(-1, _WORDS).T:
            found = np.where((found < 0) & self._are_copies(fingerprints, rows, _FLIPPED_SHARE_ALONE), rows, found)

        shifts = (found - indices)[found >= 0].tolist() + ([] if expected_row is None else [expected_row])
        for shift in dict.fromkeys(shifts):
            rows = (indices + shift).clip(0, len(self._fingerprints) - 1)
            found = np.where((found < 0) & self._are_copies(fingerprints, rows, _FLIPPED_SHARE_IN_RUN), rows, found)
        if (found >= 0).all():
            return found

        for shift in dict.fromkeys(shifts + self._coarse.likely_shifts(fingerprints["coarse"])):
            rows = (indices + shift).clip(0, len(self._fingerprints) - 1)
            has_same_samples = (fingerprints["samples"] == self._fingerprints["samples"][rows]).mean() > 0.5
            is_copy = self._coarse.are_copies(fingerprints["coarse"], shift, has_same_samples)
            found = np.where((found < 0) & is_copy & self._may_be_copies(fingerprints, rows), rows, found)
        return found

    def paths_of(self, rows: Array) -> list[str]:
        """The files that hold these rows."""
        return [self._paths[index] for index in np.unique(np.searchsorted(self._first_rows, rows, "right") - 1)]

    def _are_copies(self, new: Array, rows: Array, flipped_share: float) -> Array:
        """(N,) bool, by the speckle of each ping alone."""
        flipped_bits = count_set_bits(new["speckle"] ^ self._fingerprints["speckle"][rows])
        return (flipped_bits <= flipped_share * count_set_bits(new["speckle"])) & self._may_be_copies(new, rows)

    def _may_be_copies(self, new: Array, rows: Array) -> Array:
        """(N,) bool. A ping with a position is no copy of one without, as only it can say what was searched."""
        old = self._fingerprints[rows]
        is_elsewhere = np.abs(offset_m(new["lat"], new["lon"], old["lat"], old["lon"])) > OTHER_SITE_M
        return ~is_elsewhere & new["is_recognisable"] & (old["is_placed"] | ~new["is_placed"])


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
        for swath, is_duplicate in self._judged(swaths):
            changes = (np.flatnonzero(np.diff(is_duplicate)) + 1).tolist()
            for start, stop in pairwise([0, *changes, swath.pings]):
                if is_duplicate[start]:
                    self._duplicate_pings += stop - start
                    continue
                self._new_pings += stop - start
                yield self._duplicate_pings, swath.part(start, stop) if changes else swath

    def _judged(self, swaths: Iterable[Swath]) -> Iterator[tuple[Swath, Array]]:
        """Each swath, with (pings,) bool: whether an earlier file held the ping."""
        hasher, last_was_duplicate, expected_row = CoarseHasher(), False, None
        # Each batch is looked up with the end of the one before, so that even a short last one makes a run.
        lead = np.empty(0, FINGERPRINT)
        for batch in _batches(swaths):
            fingerprints = np.concatenate([fingerprints_of(swath, hasher) for swath in batch])
            rows = self._earlier.find(np.concatenate([lead, fingerprints]), expected_row)[len(lead) :]
            found = rows >= 0
            lead = fingerprints[-RUN_PINGS:]
            expected_row = int(rows[-1]) + 1 - len(lead) if found[-1] else None
            paths = self._earlier.paths_of(rows[found])
            self._original_paths += [path for path in paths if path not in self._original_paths]

            # A ping that cannot be recognised goes with the last one that can. Index 0 is the previous batch's end.
            own_index = np.where(fingerprints["is_recognisable"], np.arange(1, len(found) + 1), 0)
            is_duplicate = np.append(last_was_duplicate, found)[np.maximum.accumulate(own_index)]
            last_was_duplicate = is_duplicate[-1]
            if self._remember:
                self.fingerprints.append(fingerprints[~is_duplicate])
            ends = np.cumsum([swath.pings for swath in batch])
            yield from zip(batch, np.split(is_duplicate, ends[:-1]), strict=True)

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


def _words_of(fingerprints: Array) -> Array:
    """(N * _WORDS,) uint32, ping by ping."""
    return np.ascontiguousarray(fingerprints["speckle"]).view(np.uint32).ravel()


def _batches(swaths: Iterable[Swath]) -> Iterator[list[Swath]]:
    """The swaths in lists of at least `_BATCH_PINGS`, but for the last. Those before a fault in the file still come."""
    batch: list[Swath] = []
    try:
        for swath in swaths:
            batch.append(swath)
            if sum(map(len, batch)) >= _BATCH_PINGS:
                yield batch
                batch = []
    except InputError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def _size_and_head_hash(path: str) -> tuple[int, bytes] | None:
    """A cheap key that identical files share. None for a folder, or a file that cannot be read."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            return os.path.getsize(path), hashlib.sha256(file.read(_FILE_HEAD_BYTES)).digest()
    except OSError:
        return None
