"""What can be chosen about a simulated mission, with bounds."""

import math
import zlib
from dataclasses import dataclass, fields
from datetime import UTC, date, datetime, time
from numbers import Integral, Real
from typing import Any

import numpy as np

from auvdetect.errors import InputError
from auvdetect.records import MAX_SAMPLES
from firmware_sim.world.course import PlannedCourse, Route
from firmware_sim.world.route import route_of

KINDS = ("cylinder", "truncated_cone", "wedge", "rock")
SEABEDS = ("flat", "rippled", "rocky")
PATTERNS = ("lawnmower", "line")
NAVIGATIONS = ("exact", "noisy")
SOUND_SPEED_MPS = 1500.0
FREQUENCY_HZ = 900e3
START = datetime(2025, 6, 1, 9, tzinfo=UTC)
YEARS = (2000, 2037)  # JSF holds the time in 31 bits

_CHOICES = {"seabed": SEABEDS, "pattern": PATTERNS, "navigation": NAVIGATIONS}
_WHOLE = ("seed", "world_seed", "samples")
_EDITS = {"add": "LAT,LON or LAT,LON,KIND", "move": "LAT,LON,TO_LAT,TO_LON", "remove": "LAT,LON"}
_CHANGES = ("added_per_km2", "moved_share", "removed_share", *_EDITS)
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
    "world_seed": (0, 2**63 - 1),
    "added_per_km2": (0, 10_000),
    "moved_share": (0, 1),
    "removed_share": (0, 1),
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
    date: datetime = START
    route: Route = ()
    world_seed: int | None = None
    added_per_km2: float = 0.0
    moved_share: float = 0.0
    removed_share: float = 0.0
    add: tuple[tuple[float, float, str], ...] = ()
    move: tuple[tuple[float, float, float, float], ...] = ()
    remove: tuple[tuple[float, float], ...] = ()

    @classmethod
    def choose(cls, **options: Any) -> "Settings":
        """Check the options given, and fill in those left out or None with values that suit them."""
        given = {name: _checked(name, value) for name, value in options.items() if value is not None}
        if "world_seed" not in given and (changes := [name for name in _CHANGES if given.get(name)]):
            raise InputError(f"{changes[0]} changes a lasting world, so it needs world_seed")
        if given.get("route"):
            given |= _suited_to_route(given)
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
        if settings.moved_share + settings.removed_share > 1:
            raise InputError("moved_share and removed_share must add up to at most 1")
        return settings

    @property
    def pings(self) -> int:
        return max(1, round(self.minutes * 60 * self.ping_rate_hz))


def random_source(seed: int, purpose: str) -> np.random.Generator:
    """A generator for one purpose, so that changing one setting leaves the rest of the mission as it was."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def _suited_to_route(given: dict[str, Any]) -> dict[str, Any]:
    """A route sets the start and the heading, ends the mission, and needs a world that does not hang on them."""
    course = PlannedCourse(given["route"])
    minutes = min(course.length_m / given.get("speed_mps", Settings.speed_mps) / 60, given.get("minutes", math.inf))
    if minutes > _BOUNDS["minutes"][1]:
        raise InputError(f"the route takes {minutes:,.0f} minutes; the limit is {_BOUNDS['minutes'][1]:,}")
    world_seed = given.get("world_seed", given.get("seed", Settings.seed))
    return vars(course.frame) | {"minutes": minutes, "world_seed": world_seed}


def _start(value: Any) -> datetime:
    """A day starts at 09:00, and a time with no zone is UTC."""
    try:
        if isinstance(value, str):
            value = date.fromisoformat(value) if len(value) <= 10 else datetime.fromisoformat(value)
        if not isinstance(value, datetime):
            value = datetime.combine(value, time(START.hour))
    except (ValueError, TypeError):
        raise InputError("date must be written like 2026-03-14 or 2026-03-14T06:30:00Z") from None
    if not YEARS[0] <= value.year <= YEARS[1]:
        raise InputError(f"date must lie in the years {YEARS[0]} to {YEARS[1]}")
    return value if value.tzinfo else value.replace(tzinfo=UTC)


def _edit(name: str, value: Any) -> tuple[Any, ...]:
    """One object to add, move or remove, from a sequence or from text with commas."""
    try:
        parts = [part.strip() for part in value.split(",")] if isinstance(value, str) else list(value)
        kind = [parts.pop() if len(parts) == 3 else KINDS[0]] if name == "add" else []
        numbers = [float(part) for part in parts]
    except (ValueError, TypeError):
        numbers = []
    if len(numbers) != (4 if name == "move" else 2):
        raise InputError(f"{name}: {value!r} is not {_EDITS[name]}")
    if kind and kind[0] not in KINDS[:-1]:
        raise InputError(f"add: the kind must be one of {', '.join(KINDS[:-1])}")
    return *(_checked(("lat", "lon")[i % 2], number) for i, number in enumerate(numbers)), *kind


def _checked(name: str, value: Any) -> Any:
    if name == "date":
        return _start(value)
    if name == "route":
        return () if value == () else route_of(value)
    if name in _EDITS:
        return tuple(_edit(name, one) for one in (value if isinstance(value, list | tuple) else [value]))
    if name in _CHOICES:
        if value not in _CHOICES[name]:
            raise InputError(f"{name} must be one of {', '.join(_CHOICES[name])}")
        return value
    if name not in _BOUNDS:
        known = ", ".join(field.name for field in fields(Settings))
        raise InputError(f"unknown setting {name!r}; the settings are {known}")
    low, high = _BOUNDS[name]
    if name in _WHOLE:
        if not isinstance(value, Integral) or not low <= int(value) <= high:
            raise InputError(f"{name} must be a whole number from {low} to {high}")
        return int(value)
    if not isinstance(value, Real) or not low <= value <= high:  # type: ignore[operator]
        raise InputError(f"{name} must be a number from {low} to {high}")
    return float(value)
