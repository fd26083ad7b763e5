"""The reference mines, and harmless things that resemble them. docs/reference/clearance.md lists the mines' sizes."""

import math
from dataclasses import dataclass

import numpy as np

from auvdetect.errors import InputError
from auvdetect.records import Array

MINES = ("cylinder", "truncated cone", "wedge")
DECOYS = ("pit", "stain", "pebble", "rock")

# Length, width and height in metres.
_REFERENCE = {"cylinder": (1.9, 0.5, 0.5), "truncated cone": (0.98, 0.98, 0.44), "wedge": (1.0, 0.8, 0.385)}
SIZE_SPREAD = 0.1
# The most of its height by which a mine has settled into the seabed.
SETTLED = 0.15
# Scattering strength over that of the seabed around, from a clean casing to a fouled one.
REFLECTIVITY = (0.35, 1.4)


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
        """The height over the seabed at these offsets from the centre, and whether each is part of the object."""
        sin, cos = math.sin(math.radians(self.aspect_deg)), math.cos(math.radians(self.aspect_deg))
        # Both run from -1 to 1 over the object.
        u = (along_m * cos + across_m * sin) / (self.length_m / 2)
        v = (across_m * cos - along_m * sin) / (self.width_m / 2)
        if self.kind == "cylinder":
            share = np.where(np.maximum(abs(u), abs(v)) < 1, (1 + np.sqrt(np.maximum(1 - v * v, 0))) / 2, 0.0)
        elif self.kind == "truncated cone":
            share = np.clip(2 - 2 * np.hypot(u, v), 0, 1)
        elif self.kind == "wedge":
            slope = np.minimum(0.75 + 0.55 * u, 6 - 6 * abs(u))
            share = np.clip(np.minimum(slope, 3 - 3 * abs(v) / (0.85 + 0.15 * np.clip(u, -1, 1))), 0, 1)
        else:
            # The aspect doubles as the phase of the lobes, so that no two outlines are alike.
            bearing = np.arctan2(v, u)
            lobes = 1.15 + 0.1 * np.sin(3 * bearing + self.aspect_deg) + 0.05 * np.sin(5 * bearing)
            dome = np.maximum(1 - (u * u + v * v) * lobes**2, 0)
            share = dome if self.kind == "pit" else np.sqrt(dome)
        inside = share * abs(self.height_m) > self.settled_m if self.height_m else share > 0
        return np.where(inside, share * self.height_m - self.settled_m, 0.0), inside


def draw(kind: str, random: np.random.Generator) -> Shape:
    """One object of this kind, at any aspect."""

    def spread(low: float, high: float) -> float:
        return low * (high / low) ** random.random()

    reflectivity, settled_m = spread(*REFLECTIVITY), 0.0
    if kind in MINES:
        scale = random.uniform(1 - SIZE_SPREAD, 1 + SIZE_SPREAD)
        length_m, width_m, height_m = (scale * size for size in _REFERENCE[kind])
        settled_m = random.uniform(0, SETTLED) * height_m
    elif kind in DECOYS:
        length_m = spread(*{"pit": (0.5, 2.5), "stain": (0.6, 3.0), "pebble": (0.12, 0.35), "rock": (0.4, 1.8)}[kind])
        width_m = length_m * random.uniform(0.5, 1.0)
        height_m = width_m * {"pit": -0.3, "stain": 0.0, "pebble": 0.6, "rock": 0.6}[kind] * random.uniform(0.5, 1.0)
        if kind == "stain":
            reflectivity = spread(2.0, 6.0) ** float(random.choice((-1, 1)))
        else:
            reflectivity = 1.0 if kind == "pit" else spread(0.7, 1.5)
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
