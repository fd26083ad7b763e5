"""What can be chosen about a simulated mission, with bounds."""

import math
import zlib
from dataclasses import MISSING, dataclass
from datetime import UTC, date, datetime, time
from typing import Any

import numpy as np

from auvdetect.errors import InputError
from auvdetect.records import MAX_SAMPLES
from auvdetect.settings import Choice, Count, Number, Parsed, Repeated, Switch, settings_of
from firmware_sim.world.course import PlannedCourse, Route
from firmware_sim.world.route import route_of

KINDS = ("cylinder", "truncated_cone", "wedge", "rock")
SEABEDS = ("flat", "rippled", "rocky", "mixed")
WEAK_SIDES = ("none", "port", "starboard")
PATTERNS = ("lawnmower", "line")
NAVIGATIONS = ("exact", "noisy")
SOUND_SPEED_MPS = 1500.0
FREQUENCY_HZ = 900e3
START = datetime(2025, 6, 1, 9, tzinfo=UTC)
YEARS = (2000, 2037)  # JSF holds the time in 31 bits

RIPPLED_SEABEDS = ("rippled", "mixed")
USUAL_STEEPNESS = 0.085

MAX_MINUTES = 2880
_MAX_SEED = 2**63 - 1
_CHANGES = ("added_per_km2", "moved_share", "removed_share", "add", "move", "remove")
_RIPPLES = ("ripple_length_m", "ripple_steepness", "ripple_crests_deg")
_LAT = Number("Latitude of the start.", "degrees", -89, 89, default=38.42)
_LON = Number("Longitude of the start.", "degrees", -180, 180, default=-9.12)
_EDITS = {"add": "LAT,LON or LAT,LON,KIND", "move": "LAT,LON,TO_LAT,TO_LON", "remove": "LAT,LON"}


def _start(value: Any, name: str) -> datetime:
    """A day starts at 09:00, and a time with no zone is UTC."""
    try:
        if isinstance(value, str):
            value = date.fromisoformat(value) if len(value) <= 10 else datetime.fromisoformat(value)
        if not isinstance(value, datetime):
            value = datetime.combine(value, time(START.hour))
    except (ValueError, TypeError):
        raise InputError(f"{name} must be written like 2026-03-14 or 2026-03-14T06:30:00Z") from None
    if not YEARS[0] <= value.year <= YEARS[1]:
        raise InputError(f"{name} must lie in the years {YEARS[0]} to {YEARS[1]}")
    return value if value.tzinfo else value.replace(tzinfo=UTC)


def _route(value: Any, _name: str) -> Route:
    return () if value == () else route_of(value)


def _edit(value: Any, name: str) -> tuple[Any, ...]:
    """One object to add, move or remove, from a sequence or from text with commas."""
    kind = KINDS[0]
    try:
        parts = [part.strip() for part in value.split(",")] if isinstance(value, str) else list(value)
        if name == "add" and len(parts) == 3:
            kind = parts.pop()
        numbers = [float(part) for part in parts]
    except (ValueError, TypeError):
        numbers = []
    if len(numbers) != (4 if name == "move" else 2):
        raise InputError(f"{name}: {value!r} is not {_EDITS[name]}")
    if kind not in KINDS[:-1]:
        raise InputError(f"add: the kind must be one of {', '.join(KINDS[:-1])}")
    for lat, lon in zip(numbers[::2], numbers[1::2], strict=True):
        _LAT.check(lat, "lat")
        _LON.check(lon, "lon")
    return (*numbers, kind) if name == "add" else tuple(numbers)


def _derived(description: str, unit: str, low: float, high: float, unset: str) -> Any:
    """The field of a number whose default follows from the other settings."""
    return Number(description, unit, low, high, default=MISSING, unset=unset).field()


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A mission's settings. Make them with `choose`, which works out the derived ones."""

    seed: int = Count("The same seed and options give the same mission.", "", 0, _MAX_SEED, default=0).field()
    minutes: float = Number("Duration.", "minutes", 0.01, MAX_MINUTES, default=10.0).field()
    seabed: str = Choice("Kind of seabed.", SEABEDS, default="flat").field()
    mines_per_km2: float = Number(
        "Density of mine-like objects, before those within 8 m of another are left out.", "per km²", 0, 10_000
    ).field(default=1000.0)
    rocks_per_km2: float = _derived("Density of rocks.", "per km²", 0, 200_000, "12000 if rocky, else 0")
    dull_share: float = Number(
        "Share of the mine-like objects that give a weak highlight, or none.", "", 0, 1, default=0.0
    ).field()
    long_share: float = Number("Share of the cylinders that are 2.4 to 3 m long.", "", 0, 1, default=0.0).field()
    ripple_length_m: float | None = Number(
        "Distance from crest to crest.", "m", 0.3, 2, unset="from the seed, 0.4 to 1"
    ).field()
    ripple_steepness: float = Number(
        "Height of the ripples over their length. Waves raise them to about 0.15.", "", 0, 0.17, default=USUAL_STEEPNESS
    ).field()
    ripple_crests_deg: float | None = Number(
        "True bearing along the ripples' crests.", "degrees", 0, 360, unset="from the seed"
    ).field()
    pattern: str = Choice(
        "Parallel passes joined by turns, or one straight line.", PATTERNS, default="lawnmower"
    ).field()
    line_length_m: float = _derived("Length of a pass.", "m", 20, 10_000, "a fifth of the distance, 60 to 400")
    line_spacing_m: float = _derived("Distance between passes.", "m", 4, 500, "2/3 of the range")
    lat: float = _LAT.field()
    lon: float = _LON.field()
    heading_deg: float = _derived(
        "True heading of the first pass. The others lie to starboard of it.", "degrees", 0, 360, "from the seed"
    )
    speed_mps: float = Number("Speed over the ground.", "m/s", 0.3, 5, default=1.5).field()
    altitude_m: float = _derived(
        "Mean height over the seabed; at most half the range.", "m", 2, 50, "2/15 of the range"
    )
    depth_m: float = _derived(
        "Mean depth of the vehicle, where the surface echo lies.",
        "m",
        1,
        6000,
        "from the seed, 0.35 to 1.2 ranges; with a second path, a fifth of the range",
    )
    navigation: str = Choice(
        "Log the true position, or drifting fixes once a second.", NAVIGATIONS, default="exact"
    ).field()
    drift_m: float = Number(
        "Standard deviation of the drift on each axis, with noisy navigation.", "m", 0, 100, default=1.0
    ).field()
    range_m: float = Number("Slant range of each side.", "m", 10, 200, default=30.0).field()
    samples: int = Count("Samples a ping on each side.", "", 64, MAX_SAMPLES, default=1024).field()
    ping_rate_hz: float = _derived("Pings a second.", "Hz", 1, 75, "20, or what the range allows")
    weak_side: str = Choice("A side whose echoes are faint against its noise.", WEAK_SIDES, default="none").field()
    weak_side_db: float = Number("How much fainter they are.", "dB", 0, 60, default=15.0).field()
    second_path_db: float | None = Number(
        "A later copy of the seabed, heard by way of the surface, against the direct echo.", "dB", -40, 3, unset="none"
    ).field()
    diffuse_path_db: float = Number(
        "Multipath that holds no picture, against the echo of level sand.", "dB", -40, 6, default=-19.0
    ).field()
    gamma: float = Number(
        "Log the amplitudes raised to this power, as a display does.", "", 0.2, 2, default=1.0
    ).field()
    decibels: bool = Switch("Log decibels in place of amplitudes.").field()
    date: datetime = Parsed(  # noqa: RUF009
        f"Day or time of the first ping in ISO 8601, from {YEARS[0]} to {YEARS[1]}. A day starts at 09:00 UTC.", _start
    ).field(default=START, unset=f"{START:%Y-%m-%d}", metavar="DATE")
    route: Route = Parsed(  # noqa: RUF009
        "Fly these lines in order, in place of the pattern.", _route, default=(), unset="none", metavar="NEXT.geojson"
    ).field()

    world_seed: int | None = Count(
        "Missions with the same one fly over the same seabed and objects.", "", 0, _MAX_SEED, unset="none"
    ).field()
    added_per_km2: float = Number(
        "Density of mine-like objects newly laid in the world.", "per km²", 0, 10_000, default=0.0
    ).field()
    moved_share: float = Number(
        "Share of the world's mine-like objects that have moved by 10 to 25 m.", "", 0, 1, default=0.0
    ).field()
    removed_share: float = Number(
        "Share of the world's mine-like objects that are gone.", "", 0, 1, default=0.0
    ).field()
    add: tuple[tuple[float, float, str], ...] = Repeated(
        f"Lay a mine-like object here; repeat it for more. KIND is {KINDS[0]} (the default), {KINDS[1]} or {KINDS[2]}.",
        _edit,
        metavar="LAT,LON[,KIND]",
    ).field()
    move: tuple[tuple[float, float, float, float], ...] = Repeated(
        "Move the nearest object within 2 m from here to there; repeat it for more.", _edit, metavar="LAT,LON,LAT,LON"
    ).field()
    remove: tuple[tuple[float, float], ...] = Repeated(
        "Take away the nearest object within 2 m; repeat it for more.", _edit, metavar="LAT,LON"
    ).field()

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
        if seabed not in RIPPLED_SEABEDS and (ripples := [name for name in _RIPPLES if _differs(given, name)]):
            raise InputError(f"{ripples[0]} needs a seabed that is {' or '.join(RIPPLED_SEABEDS)}")
        if given.get("decibels") and _differs(given, "gamma"):
            raise InputError("give gamma or decibels, not both")
        if "second_path_db" in given:
            # In deep water it would arrive after the ping has ended.
            given.setdefault("depth_m", range_m / 5)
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


@dataclass(frozen=True, kw_only=True)
class Handling:
    """What only a steered vehicle has."""

    turn_radius_m: float = Number("Radius of the tightest turn, through the water.", "m", 0.1, 500, default=8.0).field()
    current_mps: float = Number("Speed of the current; at most half the vehicle's.", "m/s", 0, 2.5, default=0.1).field()
    current_deg: float | None = Number(
        "True direction towards which the current flows.", "degrees", 0, 360, unset="from the seed"
    ).field()
    lost_share: float = Number(
        "Share of the pings that are lost, in outages of a few seconds.", "", 0, 0.5, default=0.0
    ).field()

    def __post_init__(self) -> None:
        for name, setting in settings_of(Handling).items():
            if (value := getattr(self, name)) is not None:
                setting.check(value, name)

    def check_suits(self, settings: Settings) -> None:
        if self.current_mps > settings.speed_mps / 2:
            raise InputError(f"current_mps must be at most half of speed_mps, here {settings.speed_mps / 2:g}")


def random_source(seed: int, purpose: str) -> np.random.Generator:
    """A generator for one purpose, so that changing one setting leaves the rest of the mission as it was."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def _suited_to_route(given: dict[str, Any]) -> dict[str, Any]:
    """A route sets the start and the heading, ends the mission, and needs a world that does not hang on them."""
    course = PlannedCourse(given["route"])
    minutes = min(course.length_m / given.get("speed_mps", Settings.speed_mps) / 60, given.get("minutes", math.inf))
    if minutes > MAX_MINUTES:
        raise InputError(f"the route takes {minutes:,.0f} minutes; the limit is {MAX_MINUTES:,}")
    world_seed = given.get("world_seed", given.get("seed", Settings.seed))
    return vars(course.frame) | {"minutes": minutes, "world_seed": world_seed}


def _differs(given: dict[str, Any], name: str) -> bool:
    """Whether a setting is given, and not as its default."""
    return name in given and given[name] != getattr(Settings, name)


def _checked(name: str, value: Any) -> Any:
    settings = settings_of(Settings)
    if name not in settings:
        raise InputError(f"unknown setting {name!r}; the settings are {', '.join(settings)}")
    return settings[name].check(value, name)
