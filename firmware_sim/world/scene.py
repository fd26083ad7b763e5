"""The objects on the seabed: the truth of a mission."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from auvdetect.errors import InputError
from firmware_sim.world.course import Array, Line
from firmware_sim.world.seabed import BROAD_CELL_M, TILE, Seabed
from firmware_sim.world.settings import KINDS, Settings, random_source
from firmware_sim.world.track import Track

CYLINDER, CONE, WEDGE, ROCK = range(4)
MAX_OBJECTS = 500_000
MINE_SEPARATION_M = 8.0
ROCK_CLEARANCE_M = 2.0
# Against sand. A smooth casing scatters less than sand does; fouling brings it level.
USUAL_REFLECTIVITY = (0.4, 1.2)
# A casing that absorbs sound, or mirrors it away. Its face gathers all the sound that its shadow lacks, so it must be
# about 15 dB duller than sand to show no highlight.
DULL_REFLECTIVITY_DB = (-22.0, -8.0)
LONG_CYLINDER_M = (2.4, 3.0)

# `yaw` is the long axis, clockwise from y. `height` is what stands above the seabed. `form` makes each rock its own.
SOLID = np.dtype(
    [("kind", "i8")] + [(name, "f8") for name in ("x", "y", "yaw", "length", "width", "height", "reflectivity", "form")]
)


@dataclass(frozen=True, kw_only=True, slots=True)
class PlantedObject:
    """One row of the truth. `heading_deg` is the long axis, and `looks` counts the straight passes that saw it.

    A `dull` mine gives a weak highlight, or none.
    In a lasting world `id` names the object in every mission, and `change` is "added", "moved" or None.
    """

    kind: str
    mine_like: bool
    lat: float
    lon: float
    length_m: float
    width_m: float
    height_m: float
    looks: int
    heading_deg: float
    id: str | None = None
    change: str | None = None
    dull: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class Look:
    """Where the seabed under an object's centre lies in the pings of one pass."""

    planted: PlantedObject
    side: str
    ping: int
    sample: int
    ground_range_m: float


def plant(settings: Settings, track: Track, seabed: Seabed) -> NDArray[np.void]:
    """Mine-like objects wherever a straight pass sees them, and rocks wherever the sonar reaches."""
    lines = track.lines()
    margin = settings.range_m + settings.line_spacing_m
    low = np.array([-margin, -margin])
    high = np.array([lines[-1].x + margin, lines[0].length_m + margin])
    area_km2 = float(np.prod(high - low)) / 1e6
    check_count(area_km2 * (settings.mines_per_km2 + settings.rocks_per_km2))

    random = random_source(settings.seed, "mines")
    places = random.uniform(low, high, (round(area_km2 * settings.mines_per_km2), 2))
    taken = _Places(MINE_SEPARATION_M)
    seen = places[count_looks(places[:, 0], places[:, 1], lines, settings) > 0]
    mines = [mine(settings, random, x, y) for x, y in seen.tolist() if taken.claim(x, y)]

    random = random_source(settings.seed, "rocks")
    count = round(area_km2 * settings.rocks_per_km2)
    places = random.uniform(low, high, (4 * count, 2))
    column, row = (np.floor(places / BROAD_CELL_M).astype(int) % TILE).T
    # Rocks gather where the ground is rough: a weighted draw without replacement.
    order = np.argsort(random.exponential(size=len(places)) / seabed.bedform_strength[row, column])
    rocks = [rock(random, x, y) for x, y in places[order[:count]].tolist() if taken.clear(x, y, ROCK_CLEARANCE_M)]
    return np.array(mines + rocks, SOLID)


def check_count(wanted: float) -> None:
    if wanted > MAX_OBJECTS:
        raise InputError(f"the mission would hold {wanted:,.0f} objects; the limit is {MAX_OBJECTS:,}")


def in_view(x: Array, y: Array, line: Line, settings: Settings) -> NDArray[np.bool_]:
    """Points abeam of a pass, 1 m inside its ends and its range, and outside the gap under the vehicle."""
    reach_m = math.sqrt(settings.range_m**2 - settings.altitude_m**2) - 1
    along, across = line.along(x, y), abs(line.across(x, y))
    return (across >= settings.altitude_m) & (across <= reach_m) & (along >= 1) & (along <= line.length_m - 1)


def count_looks(x: Array, y: Array, lines: list[Line], settings: Settings) -> NDArray[np.int64]:
    looks = np.zeros(len(x), np.int64)
    for line in lines:
        looks += in_view(x, y, line, settings)
    return looks


def describe(
    solids: NDArray[np.void], looks: NDArray[np.int64], lats: Array, lons: Array, y_axes_deg: Array
) -> list[PlantedObject]:
    named = "id" in (solids.dtype.names or ())
    return [
        PlantedObject(
            kind=KINDS[solid["kind"]],
            mine_like=bool(solid["kind"] != ROCK),
            lat=float(lat),
            lon=float(lon),
            length_m=float(solid["length"]),
            width_m=float(solid["width"]),
            height_m=float(solid["height"]),
            looks=int(seen),
            heading_deg=float(math.degrees(solid["yaw"]) + y_axis_deg) % 360,
            id=str(solid["id"]) if named else None,
            change=str(solid["change"]) or None if named else None,
            dull=bool(solid["kind"] != ROCK and solid["reflectivity"] < USUAL_REFLECTIVITY[0]),
        )
        for solid, seen, lat, lon, y_axis_deg in zip(solids, looks, lats, lons, y_axes_deg, strict=True)
    ]


def mine(
    settings: Settings, random: np.random.Generator, x: float, y: float, kind: int | None = None
) -> tuple[float, ...]:
    kind = int(random.integers(ROCK)) if kind is None else kind
    if kind == CYLINDER:
        length, width = random.uniform(1.4, 2.4), random.uniform(0.42, 0.55)
        height = width * random.uniform(0.75, 1.0)  # up to a quarter buried
    elif kind == CONE:
        length = width = random.uniform(0.85, 1.05)
        height = random.uniform(0.36, 0.48)
    else:
        length, width, height = random.uniform(0.9, 1.1), random.uniform(0.7, 0.85), random.uniform(0.34, 0.44)
    yaw, reflectivity = random.uniform(0, 2 * math.pi), random.uniform(*USUAL_REFLECTIVITY)
    if settings.dull_share or settings.long_share:
        # These draws are the mine's own, so that the shares move no object and change no other.
        own = random_source(int(yaw * 2**50), "casing")
        dull_lot, long_lot = own.random(2)
        dull_db, long_m = own.uniform(*DULL_REFLECTIVITY_DB), own.uniform(*LONG_CYLINDER_M)
        if dull_lot < settings.dull_share:
            reflectivity = 10 ** (dull_db / 10)
        if kind == CYLINDER and long_lot < settings.long_share:
            length = long_m
    return kind, x, y, yaw, length, width, height, reflectivity, 0.0


def rock(random: np.random.Generator, x: float, y: float) -> tuple[float, ...]:
    length = 0.3 / math.sqrt(random.uniform((0.3 / 2.0) ** 2, 1))  # a power law from 0.3 to 2 m
    width = length * random.uniform(0.55, 1.0)
    height = min(width * random.uniform(0.3, 0.7), 1.0)
    yaw, form = random.uniform(0, 2 * math.pi), random.uniform(0, 1000)
    return ROCK, x, y, yaw, length, width, height, random.uniform(0.6, 1.5), form


class _Places:
    """Points that keep their distance, in a hash grid."""

    def __init__(self, separation_m: float) -> None:
        self._cell_m = separation_m
        self._near: dict[tuple[float, float], list[tuple[float, float]]] = {}

    def clear(self, x: float, y: float, radius_m: float) -> bool:
        near = self._near.get((x // self._cell_m, y // self._cell_m), ())
        return all(math.dist((x, y), other) >= radius_m for other in near)

    def claim(self, x: float, y: float) -> bool:
        if not self.clear(x, y, self._cell_m):
            return False
        for column in (-1, 0, 1):
            for row in (-1, 0, 1):
                self._near.setdefault((x // self._cell_m + column, y // self._cell_m + row), []).append((x, y))
        return True
