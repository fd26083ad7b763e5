"""Samples as linear amplitudes, whatever scale they were sent in."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Integer samples in decibels are taken to span 6 dB for each bit. Floats are decibels as they stand.
DECIBELS_A_COUNT = {"u1": 48.0 / 255, "u2": 96.0 / 65535, "f4": 1.0}


def linear(samples: NDArray[Any], amplitude: str) -> NDArray[Any]:
    """Decibels (`amplitude="log"`) as float32 amplitudes. Other samples are given back as they are."""
    if amplitude != "log":
        return samples
    decibels = np.clip(samples * np.float32(DECIBELS_A_COUNT[samples.dtype.str[1:]]), -300, 300)
    return np.exp(decibels * np.float32(math.log(10) / 20))
