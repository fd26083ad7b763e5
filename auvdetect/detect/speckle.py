"""Tells pings apart by their speckle, which no two share, and which a new position, clock or format leaves as it is."""

from functools import lru_cache

import numpy as np

from auvdetect.records import Array, Swath

# A side's hash has one bit for each of this many pairs of samples: whether the farther is the stronger.
HASH_BITS = 64
# A hash is a mark if its first six bits are these. So about one in 64 is, and every copy chooses the same ones.
_MARK_PREFIX = 0b101100
# A ping that is blank, or a smooth ramp, has a hash that others share. Its bits are nearly all alike.
_MAX_IMBALANCE_BITS = 20

# A ping's number, and the hash of one of its sides.
Mark = tuple[int, int]


def speckle_hash(echoes: Array) -> Array:
    """(pings, HASH_BITS / 8) uint8, from one side's (pings, samples). The scale of amplitude does not change it."""
    nearer, farther = _sample_pairs(echoes.shape[1])
    return np.packbits(echoes.take(farther, axis=1) > echoes.take(nearer, axis=1), axis=1)


def marks_of(swath: Swath) -> list[Mark]:
    """The few hashes by which a recording is known again once its pings are gone, as they are from a journal."""
    marks = []
    for echoes in (swath.port, swath.starboard):
        if echoes is None:
            continue
        for ping, value in enumerate(speckle_hash(echoes).view(">u8").ravel().tolist(), swath.first_ping):
            is_chosen = value >> (HASH_BITS - 6) == _MARK_PREFIX
            if is_chosen and abs(value.bit_count() - HASH_BITS // 2) <= _MAX_IMBALANCE_BITS:
                marks.append((ping, value))
    return marks


@lru_cache(maxsize=16)
def _sample_pairs(samples: int) -> tuple[Array, Array]:
    """Two (HASH_BITS,) arrays of sample numbers. Journals store marks, so these must stay as they are."""
    spacing = min(3, samples // 2)
    last_sample = samples - 1 - spacing
    # The near part of a ping may be water, with no speckle.
    nearer = np.linspace(0.4 * last_sample, last_sample, HASH_BITS).astype(int)
    return nearer, nearer + spacing
