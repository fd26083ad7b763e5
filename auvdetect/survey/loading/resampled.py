"""Recognises pings in a copy that has another number of samples, in which no single sample is as it was.

Each side is summed in bins at fixed shares of its range, which resampling leaves nearly as they were. A hash holds the
signs of the sums' differences across range and from ping to ping, as an audio fingerprint does across frequency and
time. The differences remove most of the seabed's picture, which another pass would share, and leave the speckle.
Up to a third of the bits may flip, so only a run of pings can be recognised.
"""

from collections import Counter
from functools import lru_cache

import numpy as np

from auvdetect.records import SIDES, Array, Swath

SIDE_BITS = 64
HASH_BYTES = 2 * SIDE_BITS // 8
RUN_PINGS = 64
# The near part of a ping may be water, with no speckle.
_NEAREST_SHARE = 0.3
# Ripples can make two passes along one line alike, but then at other shifts too. So a copy must flip at most this
# multiple of the bits that flip when it is moved by any of these numbers of pings.
_MAX_FLIP_RATIO = 0.65
_WRONG_SHIFTS = np.r_[-8:-2, 3:9]
# Only dropping samples flips that many. Another pass most often has as many samples, and then less is allowed.
_MAX_FLIP_RATIO_UNTHINNED = 0.4
# Blank pings have no set bits, and prove nothing.
_MIN_SET_BITS_IN_RUN = 16 * RUN_PINGS
# A hash is looked up by each of its 16-bit words. In a copy's run of pings, some words have no flipped bit.
_WORDS = HASH_BYTES // 2
_INDEXED_EVERY = 2
_MAX_HITS_PER_WORD = 64
# A hit is first checked on this many pings, and the shifts that most hits agree on are then checked on whole runs.
_CHECKED_PINGS, _MAX_CHECKED_FLIPS = 4, 0.38
_MAX_SHIFTS = 8


class CoarseHasher:
    """Hashes the swaths of one recording, in order. Its first two pings get blank hashes."""

    def __init__(self) -> None:
        self._last_two = np.full((2, 2 * SIDE_BITS), np.nan, np.float32)

    def hashes(self, swath: Swath) -> Array:
        """(pings, HASH_BYTES) uint8."""
        across = np.zeros((swath.pings, len(SIDES), SIDE_BITS), np.float32)
        # Samples may be blank, or as large as a float can be.
        with np.errstate(all="ignore"):
            for index, side in enumerate(SIDES):
                if (echoes := getattr(swath, side)) is not None:
                    across[:, index] = np.diff(echoes.astype(np.float32) @ _bin_weights(swath.samples))
            rows = np.concatenate([self._last_two, across.reshape(swath.pings, -1)])
            self._last_two = rows[-2:]
            return np.packbits(np.diff(rows, 2, axis=0) > 0, axis=1)


@lru_cache(maxsize=4)
def _bin_weights(samples: int) -> Array:
    """(samples, SIDE_BITS + 1): the share of each sample that lies in each bin."""
    edges = np.linspace(_NEAREST_SHARE * samples, samples, SIDE_BITS + 2)
    starts = np.arange(samples)[:, None]
    return (np.minimum(starts + 1, edges[1:]) - np.maximum(starts, edges[:-1])).clip(min=0).astype(np.float32)


class CoarseIndex:
    """The hashes of earlier pings, end to end. A row is an index into them."""

    def __init__(self) -> None:
        self._hashes = np.empty((0, HASH_BYTES), np.uint8)
        # The keys of the indexed pings in rising order, and the row of each.
        self._keys = np.empty(0, np.uint32)
        self._rows = np.empty(0, np.int32)

    def add(self, hashes: Array) -> None:
        pings, keys = _keys_of(hashes[::_INDEXED_EVERY])
        order = np.argsort(keys, kind="stable")
        places = np.searchsorted(self._keys, keys[order])
        self._keys = np.insert(self._keys, places, keys[order])
        self._rows = np.insert(self._rows, places, len(self._hashes) + _INDEXED_EVERY * pings[order])
        self._hashes = np.concatenate([self._hashes, hashes])

    def likely_shifts(self, hashes: Array) -> list[int]:
        """For consecutive pings: what might be added to their indices to give the rows of their originals."""
        pings, keys = _keys_of(hashes[: max(len(hashes) - _CHECKED_PINGS, 0)])
        first = np.searchsorted(self._keys, keys)
        hits = (np.searchsorted(self._keys, keys, "right") - first).clip(max=_MAX_HITS_PER_WORD)
        number_in_word = np.arange(hits.sum()) - np.repeat(hits.cumsum() - hits, hits)
        pings, rows = np.repeat(pings, hits), self._rows[np.repeat(first, hits) + number_in_word]

        following = np.arange(1, _CHECKED_PINGS + 1)
        flipped, set_bits = self._bit_counts(hashes[pings[:, None] + following], rows[:, None] + following)
        is_likely = flipped.sum(axis=1) < _MAX_CHECKED_FLIPS * set_bits.sum(axis=1)
        return [shift for shift, _ in Counter((rows - pings)[is_likely].tolist()).most_common(_MAX_SHIFTS)]

    def are_copies(self, hashes: Array, shift: int, has_same_samples: bool) -> Array:
        """(N,) bool: which of N consecutive pings are copies of the rows from `shift` on.

        `has_same_samples` is whether those had as many samples a ping as these.
        """
        if len(hashes) < RUN_PINGS:
            return np.zeros(len(hashes), bool)
        rows = np.arange(len(hashes)) + shift
        # The first row of these arrays is for `shift` itself.
        flipped, set_bits = self._bit_counts(hashes, rows + np.append(0, _WRONG_SHIFTS)[:, None])
        set_in_run = _sums_over_runs(set_bits)
        share_in_run = _sums_over_runs(flipped) / set_in_run.clip(min=1)
        max_ratio = _MAX_FLIP_RATIO_UNTHINNED if has_same_samples else _MAX_FLIP_RATIO
        limit = max_ratio * share_in_run[1:].min(axis=0).clip(max=0.5)
        run_matches = (share_in_run[0] < limit) & (set_in_run[0] >= _MIN_SET_BITS_IN_RUN)
        if not run_matches.any():
            return np.zeros(len(hashes), bool)

        # A run still matches if it reaches a little beyond the copy. Those pings flip far more bits than the rest.
        usual_share = share_in_run[0, run_matches].min()
        is_alike = flipped[0] <= (0.15 + 2.5 * usual_share) * set_bits[0]
        one_is_blank = flipped[0] == set_bits[0]
        in_run = np.convolve(run_matches, np.ones(RUN_PINGS)) > 0
        return np.asarray(in_run & (is_alike | one_is_blank) & (rows >= 0) & (rows < len(self._hashes)))

    def _bit_counts(self, hashes: Array, rows: Array) -> tuple[Array, Array]:
        """The bits that differ between each hash and its row's, and those set in the two. By chance, half as many."""
        earlier = self._hashes.take(rows, axis=0, mode="clip")
        return count_set_bits(hashes ^ earlier), count_set_bits(hashes) + count_set_bits(earlier)


def _keys_of(hashes: Array) -> tuple[Array, Array]:
    """For each word that is not blank: (W,) the index of its hash, and (W,) uint32, the word with its place in that."""
    words = np.ascontiguousarray(hashes).view(np.uint16).reshape(-1, _WORDS)
    pings, places = np.nonzero(words)
    return pings, (places << 16 | words[pings, places]).astype(np.uint32)


def _sums_over_runs(counts: Array) -> Array:
    """(M, N - RUN_PINGS + 1), from (M, N)."""
    return np.lib.stride_tricks.sliding_window_view(counts, RUN_PINGS, axis=1).sum(axis=2)


def count_set_bits(hashes: Array) -> Array:
    """(...) counts, from (..., bytes) uint8."""
    return np.bitwise_count(hashes).sum(axis=-1, dtype=np.int64)
