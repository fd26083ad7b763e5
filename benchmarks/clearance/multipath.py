"""Kinds of multipath that the simulator does not make, added to its pings afterwards."""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from auvdetect.records import SIDES, Array, Swath

# Gives the (pings, samples) power of one other path, from that of the direct echo and the (samples,) slant ranges.
Path = Callable[[Array, Array], Array]


def delayed(decibels: float, delay_m: float, swell_m: float = 0.0, slope: float = 0.0) -> Path:
    """The very samples again. The delay swings by `swell_m` every 90 pings, and grows by `slope` with range."""

    def path(power: Array, ranges_m: Array) -> Array:
        swing_m = swell_m * np.sin(2 * np.pi * np.arange(len(power)) / 90)[:, None]
        sources = np.searchsorted(ranges_m, ranges_m * (1 - slope) - delay_m - swing_m)
        return 10 ** (decibels / 10) * np.take_along_axis(power, sources, axis=1) * (sources > 0)

    return path


def tail(decibels: float, length_m: float) -> Path:
    """Reverberation that follows each echo, and falls to 1/e in `length_m`."""

    def path(power: Array, ranges_m: Array) -> Array:
        kept = np.exp(-(ranges_m[1] - ranges_m[0]) / length_m)
        mean = lfilter([1 - kept], [1, -kept], power, axis=1)
        return 10 ** (decibels / 10) * np.random.default_rng(1).exponential(mean)

    return path


def noise_floor(decibels: float, from_m: float = 0.0) -> Path:
    """Noise of one level beyond `from_m`, against the mean echo of the swath's far half."""

    def path(power: Array, ranges_m: Array) -> Array:
        level = 10 ** (decibels / 10) * power[:, len(ranges_m) // 2 :].mean()
        return np.random.default_rng(2).exponential(level, power.shape) * (ranges_m > from_m)

    return path


def with_paths(swath: Swath, paths: list[Path]) -> Swath:
    """The swath with each path added at a random phase."""
    random = np.random.default_rng(0)
    ranges_m = (np.arange(swath.samples) + 0.5) * swath.range_m / swath.samples

    def heard(samples: Array) -> Array:
        direct = samples.astype(np.float32)
        total = direct.astype(np.complex64)
        for path in paths:
            phases = 2 * np.pi * random.random(direct.shape, np.float32)
            total += np.sqrt(path(direct**2, ranges_m)) * (np.cos(phases) + 1j * np.sin(phases))
        return np.minimum(0.4 * abs(total), 65535).astype(np.uint16)

    return swath.replace(**{side: heard(getattr(swath, side)) for side in SIDES})
