"""The seabed as layers of random fields that are fixed in the world, so that every pass sees the same ground."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_sim.world.settings import RIPPLED_SEABEDS, USUAL_STEEPNESS, Settings, random_source

Tile = NDArray[np.float32]
Array = NDArray[np.float64]

TILE = 512  # cells a side, a power of two. The layers' periods differ, so their sum does not repeat.
GRAIN_CELL_M = 0.047
BEDFORM_CELL_M = 0.089
BROAD_CELL_M = 1.3


class Seabed(NamedTuple):
    """Periodic tiles, indexed [y, x]. The first two are fine; the last three vary over metres."""

    grain_m: Tile
    bedform_m: Tile
    bedform_strength: Tile
    relief_m: Tile
    reflectivity: Tile


class Ripples(NamedTuple):
    """`bearing` is across the crests, in radians clockwise from the y axis. What is None is drawn from the seed."""

    wavelength_m: float | None
    steepness: float
    bearing: float | None

    @classmethod
    def of(cls, settings: Settings, y_axis_deg: float) -> "Ripples":
        """`y_axis_deg` is the true bearing of the seabed's y axis."""
        crests_deg = settings.ripple_crests_deg
        bearing = None if crests_deg is None else math.radians(crests_deg + 90 - y_axis_deg)
        return cls(settings.ripple_length_m, settings.ripple_steepness, bearing)


# A seabed takes as long to make as a minute of pings, and missions often share one. Nothing may write to its tiles.
@lru_cache(maxsize=4)
def make_seabed(seed: int, kind: str, relief_m: float, ripples: Ripples) -> Seabed:
    """`relief_m` is the standard deviation of the broad rise and fall."""
    random = random_source(seed, "seabed")

    def field(cell_m: float, spectrum: Callable[[Array, Array], Array]) -> Array:
        """Gaussian noise of unit variance; `spectrum` gives the amplitude at each frequency, in cycles a metre."""
        fx, fy = np.meshgrid(np.fft.rfftfreq(TILE, cell_m), np.fft.fftfreq(TILE, cell_m))
        weights = spectrum(fx, fy)
        weights[0, 0] = 0
        values = np.fft.irfft2(np.fft.rfft2(random.standard_normal((TILE, TILE))) * weights)
        return values / values.std()

    def fractal(cell_m: float, longest_m: float, slope: float) -> Array:
        return field(cell_m, lambda fx, fy: (fx**2 + fy**2 + longest_m**-2) ** (-slope / 2))

    relief = relief_m * fractal(BROAD_CELL_M, 90, 2.5)
    reflectivity = 10 ** (0.1 * fractal(BROAD_CELL_M, 40, 1.5))  # patches of 1 dB rms
    patches = fractal(BROAD_CELL_M, 50, 2)
    grain = fractal(GRAIN_CELL_M, 0.6, 1.3) * (0.01 if kind == "rocky" else 0.005)
    grain += 0.04 * np.maximum(fractal(GRAIN_CELL_M, 0.25, 2) - 2.4, 0)  # shells and pebbles
    if kind in RIPPLED_SEABEDS:
        wavelength_m, bearing = random.uniform(0.4, 1.0), random.uniform(0, math.pi)
        wavelength_m = ripples.wavelength_m or wavelength_m
        bearing = bearing if ripples.bearing is None else ripples.bearing

        def ripple_spectrum(fx: Array, fy: Array) -> Array:
            across = (fx * math.sin(bearing) + fy * math.cos(bearing)) * wavelength_m
            along = (fx * math.cos(bearing) - fy * math.sin(bearing)) * wavelength_m
            return np.exp(-(((abs(across) - 1) / 0.2) ** 2) - (along / 0.25) ** 2)

        # From crest to trough a sine is 2.83 times its rms.
        rms_m = 0.03 * (ripples.steepness / USUAL_STEEPNESS) * wavelength_m
        bedform = rms_m * np.tanh(field(BEDFORM_CELL_M, ripple_spectrum)) / 0.63
        strength = np.clip(0.8 + 0.3 * patches, 0.1, 1.2)
        if kind == "mixed":  # fields of high ripples about 100 m across, and smooth sand between them
            strength = np.clip(0.8 + 4 * fractal(BROAD_CELL_M, 250, 4), 0.1, 1.5)
    elif kind == "rocky":
        bedform = 0.07 * np.maximum(fractal(BEDFORM_CELL_M, 1.2, 2.5) - 0.8, 0)  # cobbles and low outcrops
        strength = np.clip(0.6 + 0.6 * patches, 0.05, 1.6)
    else:
        bedform = 0.008 * fractal(BEDFORM_CELL_M, 4, 2)
        strength = np.clip(1 + 0.3 * patches, 0.2, 1.8)
    return Seabed(*(layer.astype(np.float32) for layer in (grain, bedform, strength, relief, reflectivity)))
