"""Sixteen bytes by which a model knows a recording that it was trained on."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image

from auvdetect.records import Array

# Copies differ in a few of the 128 bits, and different frames in about half.
MAX_DISTANCE = 16
# More would take the model past its size limit.
MAX_KEPT = 1200


def of_image(grey: Array) -> Array:
    """Whether each of 32 x 4 blocks is brighter than the next along track. Resizing and gain change little of that."""
    blocks = np.asarray(Image.fromarray(grey.astype(np.float32)).resize((4, 33), Image.Resampling.BILINEAR))
    return np.packbits(np.diff(blocks, axis=0) > 1e-3 * blocks.mean())


def of_log(path: Path) -> Array:
    with open(path, "rb") as stream:
        return np.frombuffer(hashlib.blake2b(stream.read(1 << 20), digest_size=16).digest(), np.uint8)


def is_among(fingerprint: Array, known: Array) -> bool:
    """A frame that is mostly blank resembles every other such frame, so it must match exactly."""
    allowed = MAX_DISTANCE if np.bitwise_count(fingerprint).sum() >= 2 * MAX_DISTANCE else 0
    return bool((np.bitwise_count(known ^ fingerprint).sum(axis=1) <= allowed).any())
