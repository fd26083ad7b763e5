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


def negative_decibels_undone(pings: NDArray[Any]) -> NDArray[Any]:
    """(pings, samples) float32, with amplitudes for each ping that holds decibels below full scale.

    Those are mostly negative, which a signed waveform is not. Amplitudes with the wrong sign are too, but their speckle
    is a larger share of their size.
    """
    negative = pings[:, :: max(pings.shape[1] // 64, 1)] < 0
    if not negative.any():
        return pings
    finite = np.nan_to_num(pings.astype(np.float64), posinf=0, neginf=0)
    is_smooth = np.abs(np.diff(finite)).sum(axis=1) < 0.3 * np.abs(finite).sum(axis=1)
    is_decibels = (negative.mean(axis=1) > 0.8) & is_smooth
    return np.where(is_decibels[:, None], linear(pings, "log"), pings)
