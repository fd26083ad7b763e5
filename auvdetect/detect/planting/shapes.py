"""The reference mines, and harmless things that resemble them."""

import math
from dataclasses import dataclass

import numpy as np

from auvdetect.errors import InputError
from auvdetect.records import Array

MINES = ("cylinder", "truncated cone", "wedge")
DECOYS = ("pit", "stain", "pebble", "rock")

# Length, width and height in metres.
REFERENCE_SIZES_M = {"cylinder": (1.9, 0.5, 0.5), "truncated cone": (0.98, 0.98, 0.44), "wedge": (1.0, 0.8, 0.385)}
SIZE_SPREAD = 0.1
# The most of its height by which a mine has settled into the seabed.
SETTLED = 0.15
# Scattering strength over that of the seabed around, from a clean casing to a fouled one.
REFLECTIVITY = (0.35, 1.4)
# That of a dull mine, which shows by little but its shadow.
DULL_REFLECTIVITY = (0.01, 0.2)
# This share of the reference mines is dull.
DULL_SHARE = 1 / 3
# The least and the greatest length of each decoy in metres, and the most that its height is of its width.
_DECOY_LENGTHS_M = {"pit": (0.5, 2.5), "stain": (0.6, 3.0), "pebble": (0.12, 0.35), "rock": (0.4, 1.8)}
_DECOY_HEIGHTS = {"pit": -0.3, "stain": 0.0, "pebble": 0.6, "rock": 0.6}


@dataclass(frozen=True, kw_only=True)
class Shape:
    """`aspect_deg` turns the long axis from along the track. A pit has a negative height, and a stain none."""

    kind: str
    length_m: float
    width_m: float
    height_m: float
    aspect_deg: float
    reflectivity: float
    settled_m: float = 0.0

    @property
    def is_mine(self) -> bool:
        return self.kind in MINES

    @property
    def radius_m(self) -> float:
        return math.hypot(self.length_m, self.width_m) / 2

    def surface(self, along_m: Array, across_m: Array) -> tuple[Array, Array]:
        """The height in metres at these offsets from the centre, and whether each is part of the object.

        The offsets are along and across track, and are broadcast together.
        """
        sin = math.sin(math.radians(self.aspect_deg))
        cos = math.cos(math.radians(self.aspect_deg))
        lengthwise = (along_m * cos + across_m * sin) / (self.length_m / 2)
        crosswise = (across_m * cos - along_m * sin) / (self.width_m / 2)
        share = self._share_of_height(lengthwise, crosswise)
        inside = share * abs(self.height_m) > self.settled_m if self.height_m else share > 0
        return np.where(inside, share * self.height_m - self.settled_m, 0.0), inside

    def _share_of_height(self, u: Array, v: Array) -> Array:
        """From 0 to 1. `u` runs from -1 to 1 over the object's length, and `v` over its width."""
        if self.kind == "cylinder":
            top = (1 + np.sqrt(np.maximum(1 - v * v, 0))) / 2
            return np.where(np.maximum(abs(u), abs(v)) < 1, top, 0.0)
        if self.kind == "truncated cone":
            return np.clip(2 - 2 * np.hypot(u, v), 0, 1)
        if self.kind == "wedge":
            ramp_and_ends = np.minimum(0.75 + 0.55 * u, 6 - 6 * abs(u))
            flanks = 3 - 3 * abs(v) / (0.85 + 0.15 * np.clip(u, -1, 1))
            return np.clip(np.minimum(ramp_and_ends, flanks), 0, 1)
        # A decoy is a dome with lobes. The aspect doubles as their phase, so that no two outlines are alike.
        bearing = np.arctan2(v, u)
        lobes = 1.15 + 0.1 * np.sin(3 * bearing + self.aspect_deg) + 0.05 * np.sin(5 * bearing)
        dome = np.maximum(1 - (u * u + v * v) * lobes**2, 0)
        return dome if self.kind == "pit" else np.sqrt(dome)


def draw(kind: str, random: np.random.Generator, dull_share: float = 0.0) -> Shape:
    """One object of this kind, at any aspect. A mine is dull with the chance `dull_share`."""
    reflectivity = _log_uniform(random, *REFLECTIVITY)
    settled_m = 0.0
    if kind in MINES:
        scale = random.uniform(1 - SIZE_SPREAD, 1 + SIZE_SPREAD)
        length_m, width_m, height_m = (scale * size for size in REFERENCE_SIZES_M[kind])
        settled_m = random.uniform(0, SETTLED) * height_m
        if dull_share and random.random() < dull_share:
            reflectivity = _log_uniform(random, *DULL_REFLECTIVITY)
    elif kind in DECOYS:
        length_m = _log_uniform(random, *_DECOY_LENGTHS_M[kind])
        width_m = length_m * random.uniform(0.5, 1.0)
        height_m = width_m * _DECOY_HEIGHTS[kind] * random.uniform(0.5, 1.0)
        reflectivity = _decoy_reflectivity(kind, random)
    else:
        raise InputError(f"cannot plant a {kind!r}; the kinds are {', '.join(MINES + DECOYS)}")
    return Shape(
        kind=kind,
        length_m=length_m,
        width_m=width_m,
        height_m=height_m,
        aspect_deg=random.uniform(0, 360),
        reflectivity=reflectivity,
        settled_m=settled_m,
    )


def _decoy_reflectivity(kind: str, random: np.random.Generator) -> float:
    if kind == "pit":
        return 1.0
    if kind == "stain":
        # Several times brighter or darker than the seabed.
        return _log_uniform(random, 2.0, 6.0) ** float(random.choice((-1, 1)))
    return _log_uniform(random, 0.7, 1.5)


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** random.random()
