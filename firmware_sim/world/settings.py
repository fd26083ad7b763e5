"""What can be chosen about a simulated mission, with bounds."""

import math
import zlib
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from auvdetect.errors import InputError
from auvdetect.records import MAX_SAMPLES

SEABEDS = ("flat", "rippled", "rocky")
PATTERNS = ("lawnmower", "line")
NAVIGATIONS = ("exact", "noisy")
SOUND_SPEED_MPS = 1500.0
FREQUENCY_HZ = 900e3
START_TIME = 1_748_768_400.0  # 2025-06-01 09:00 UTC

_CHOICES = {"seabed": SEABEDS, "pattern": PATTERNS, "navigation": NAVIGATIONS}
_WHOLE = ("seed", "samples")
_BOUNDS = {
    "seed": (0, 2**63 - 1),
    "minutes": (0.01, 2880),
    "drift_m": (0, 100),
    "lat": (-89, 89),
    "lon": (-180, 180),
    "heading_deg": (0, 360),
    "line_length_m": (20, 10_000),
    "line_spacing_m": (4, 500),
    "speed_mps": (0.3, 5),
    "altitude_m": (2, 50),
    "depth_m": (1, 6000),
    "range_m": (10, 200),
    "samples": (64, MAX_SAMPLES),
    "ping_rate_hz": (1, 75),
    "mines_per_km2": (0, 10_000),
    "rocks_per_km2": (0, 200_000),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A mission's settings. Those with no default here follow from the others; see `choose`."""

    seed: int = 0
    minutes: float = 10.0
    seabed: str = "flat"
    pattern: str = "lawnmower"
    navigation: str = "exact"
    drift_m: float = 1.0
    lat: float = 38.42
    lon: float = -9.12
    heading_deg: float
    line_length_m: float
    line_spacing_m: float
    speed_mps: float = 1.5
    altitude_m: float
    depth_m: float
    range_m: float = 30.0
    samples: int = 1024
    ping_rate_hz: float
    mines_per_km2: float = 1000.0
    rocks_per_km2: float

    @classmethod
    def choose(cls, **options: Any) -> "Settings":
        """Check the options given, and fill in those left out or None with values that suit them."""
        given = {name: _checked(name, value) for name, value in options.items() if value is not None}
        seed, minutes, seabed, speed_mps, range_m = (
            given.get(name, getattr(cls, name)) for name in ("seed", "minutes", "seabed", "speed_mps", "range_m")
        )
        random = random_source(seed, "settings")
        suited = {
            "heading_deg": float(random.integers(360)),
            "depth_m": round(random.uniform(0.35, 1.2) * range_m, 1),
            "line_length_m": min(max(minutes * 60 * speed_mps / 5, 60.0), 400.0),
            "line_spacing_m": range_m * 2 / 3,  # each line covers the gap under its neighbour
            "altitude_m": max(range_m * 0.4 / 3, 2.0),
            "ping_rate_hz": min(20.0, float(math.floor(SOUND_SPEED_MPS / 2 / range_m))),
            "rocks_per_km2": 12_000.0 if seabed == "rocky" else 0.0,
        }
        settings = cls(**(suited | given))
        if settings.altitude_m > range_m / 2:
            raise InputError(f"altitude_m must be at most half of range_m, here {range_m / 2:g}")
        if settings.ping_rate_hz > (fastest := SOUND_SPEED_MPS / 2 / range_m):
            raise InputError(f"ping_rate_hz must be at most {fastest:.4g} for the echo to return from {range_m:g} m")
        return settings

    @property
    def pings(self) -> int:
        return max(1, round(self.minutes * 60 * self.ping_rate_hz))


def random_source(seed: int, purpose: str) -> np.random.Generator:
    """A generator for one purpose, so that changing one setting leaves the rest of the mission as it was."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def _checked(name: str, value: Any) -> Any:
    if name in _CHOICES:
        if value not in _CHOICES[name]:
            raise InputError(f"{name} must be one of {', '.join(_CHOICES[name])}")
        return value
    if name not in _BOUNDS:
        raise InputError(f"unknown setting {name!r}; the settings are {', '.join([*_CHOICES, *_BOUNDS])}")
    low, high = _BOUNDS[name]
    if name in _WHOLE:
        if not isinstance(value, Integral) or not low <= int(value) <= high:
            raise InputError(f"{name} must be a whole number from {low} to {high}")
        return int(value)
    if not isinstance(value, Real) or not low <= value <= high:  # type: ignore[operator]
        raise InputError(f"{name} must be a number from {low} to {high}")
    return float(value)
