"""A world that lasts between missions: the same seabed and objects at the same latitude and longitude.

Objects are drawn cell by cell on a map that no mission's seed, start or heading affects.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import Proj
from scipy.spatial import KDTree

from auvdetect.errors import InputError
from firmware_sim.world import scene
from firmware_sim.world.course import Array
from firmware_sim.world.scene import MINE_SEPARATION_M, ROCK, ROCK_CLEARANCE_M, SOLID, PlantedObject
from firmware_sim.world.seabed import BROAD_CELL_M, TILE, Ripples, make_seabed
from firmware_sim.world.settings import KINDS, Settings, random_source

CELL_M = 100.0
MAX_CELLS = 200_000
# Each zone of longitude has its own transverse Mercator map. Their edges avoid the round numbers that people type.
ZONE_DEG = 3.0
ZONE_EDGE_DEG = 1.6373
RELIEF_M = 0.12
MOVE_M = (10.0, 25.0)
PICK_M = 2.0

# `lot` is an object's draw from 0 to 1, which settles who gives way and who is moved or removed.
_OBJECT = np.dtype([*SOLID.descr, ("id", "U32"), ("change", "U5"), ("lot", "f8")])
Objects = NDArray[np.void]


class World:
    """The seabed and objects of `settings.world_seed`, with the changes that the settings ask for."""

    def __init__(self, settings: Settings) -> None:
        assert settings.world_seed is not None
        self._settings, self._seed = settings, settings.world_seed
        zone = math.floor((settings.lon - ZONE_EDGE_DEG) % 360 / ZONE_DEG)
        self._meridian = (ZONE_EDGE_DEG + (zone + 0.5) * ZONE_DEG + 180) % 360 - 180
        self._map = Proj(proj="tmerc", lon_0=self._meridian, ellps="WGS84")
        self.seabed = make_seabed(self._seed, settings.seabed, RELIEF_M, Ripples.of(settings, y_axis_deg=0))
        self._gone = [self._pick("remove", *place)["id"] for place in settings.remove]
        placed = []
        for number, (lat, lon, kind) in enumerate(settings.add, 1):
            random = random_source(self._seed, f"added at {lat:.7f} {lon:.7f}")
            mine = scene.mine(settings, random, *self._map(lon, lat), KINDS.index(kind))
            placed.append((*mine, f"added-{number}", "added", 0.0))
        for lat, lon, to_lat, to_lon in settings.move:
            moved = self._pick("move", lat, lon)
            self._gone.append(moved["id"])
            moved["x"], moved["y"], moved["change"] = *self._map(to_lon, to_lat), "moved"
            placed.append(moved.item())
        self._placed = np.array(placed, _OBJECT)

    def objects(self, area: Any) -> list[PlantedObject]:
        """Everything in an area, seen or not, mine-like objects first. Their `looks` are 0.

        `area` is a shapely geometry or a GeoJSON geometry, in longitude and latitude.
        """
        outline = shapely.transform(shapely.geometry.shape(area), lambda p: np.column_stack(self.place(*p.T[::-1])))
        if not np.isfinite(outline.bounds).all():
            raise InputError("the area must be in degrees of longitude and latitude, near the mission")
        found = self.within(outline)
        return self.describe(found, np.zeros(len(found), np.int64))

    def place(self, lat: Array, lon: Array) -> tuple[Array, Array]:
        x, y = self._map(lon.tolist(), lat.tolist())
        return np.array(x), np.array(y)

    def on_earth(self, x: Array, y: Array) -> tuple[Array, Array]:
        lon, lat = self._map(x.tolist(), y.tolist(), inverse=True)
        return np.array(lat), np.array(lon)

    def y_axis_deg(self, lat: Array, lon: Array) -> Array:
        """The true bearing of the map's y axis."""
        return np.degrees(np.arctan(np.tan(np.radians(lon - self._meridian)) * np.sin(np.radians(lat))))

    def within(self, outline: shapely.Geometry) -> Objects:
        """The objects inside an outline on the map."""
        found = self._drawn(outline)
        found = np.concatenate([found[~np.isin(found["id"], self._gone)], self._placed])
        found = found[shapely.contains_xy(outline, found["x"], found["y"])]
        return found[np.argsort(found["kind"] == ROCK, kind="stable")]

    def describe(self, found: Objects, looks: NDArray[np.int64]) -> list[PlantedObject]:
        lat, lon = self.on_earth(found["x"], found["y"])
        return scene.describe(found, looks, lat, lon, self.y_axis_deg(lat, lon))

    def _pick(self, verb: str, lat: float, lon: float) -> Any:
        x, y = self._map(lon, lat)
        if math.isfinite(x + y) and len(near := self._drawn(shapely.Point(x, y))):
            distances = np.hypot(near["x"] - x, near["y"] - y)
            if distances.min() <= PICK_M:
                return near[distances.argmin()].copy()
        raise InputError(f"{verb}: this world has no object within {PICK_M:g} m of {lat:.7f}, {lon:.7f}")

    def _drawn(self, outline: shapely.Geometry) -> Objects:
        """The world after its random changes; right inside the outline, and incomplete around it."""
        settings = self._settings
        # An object's fate hangs on its neighbours, and theirs on theirs.
        cells = self._cells(outline.buffer(2 * MINE_SEPARATION_M + MOVE_M[1] + PICK_M))
        drawn = self._scatter("mine", cells, settings.mines_per_km2)
        mines = drawn[_first_comers(drawn)]
        rocks = self._scatter("rock", cells, settings.rocks_per_km2)
        rocks = rocks[_clear_of(rocks, mines, ROCK_CLEARANCE_M)]
        added = self._scatter("added", cells, settings.added_per_km2)
        room = _clear_of(added, mines, MINE_SEPARATION_M) & _clear_of(added, rocks, ROCK_CLEARANCE_M)
        added = added[room & _first_comers(added)]
        added["change"] = "added"
        # Those who keep their place hold the lower lots, so their fate needs digits of its own.
        fate = mines["lot"] * 1e4 % 1
        for index in np.flatnonzero(fate >= 1 - settings.moved_share):
            random = random_source(self._seed, f"move {mines['id'][index]}")
            distance, bearing = random.uniform(*MOVE_M), random.uniform(0, math.tau)
            mines["x"][index] += distance * math.sin(bearing)
            mines["y"][index] += distance * math.cos(bearing)
            mines["change"][index] = "moved"
        return np.concatenate([mines[fate >= settings.removed_share], added, rocks])

    def _cells(self, outline: shapely.Geometry) -> list[tuple[int, int]]:
        settings = self._settings
        scene.check_count(
            outline.area / 1e6 * (settings.mines_per_km2 + settings.rocks_per_km2 + settings.added_per_km2)
        )
        if outline.area > MAX_CELLS * CELL_M**2:
            raise InputError(f"the mission would span over {MAX_CELLS * CELL_M**2 / 1e6:,.0f} km² of its world")
        west, south, east, north = outline.bounds
        cells = []
        for row in range(math.floor(south / CELL_M), math.floor(north / CELL_M) + 1):
            band = outline.intersection(shapely.box(west, row * CELL_M, east, (row + 1) * CELL_M))
            if not band.is_empty:
                first, last = (math.floor(band.bounds[i] / CELL_M) for i in (0, 2))
                cells += [(column, row) for column in range(first, last + 1)]
        return cells

    def _scatter(self, what: str, cells: Iterable[tuple[int, int]], per_km2: float) -> Objects:
        """A Poisson scatter. Rocks gather where the ground is rough."""
        roughness = self.seabed.bedform_strength
        roughest = float(roughness.max())
        mean = per_km2 * CELL_M**2 / 1e6 * (roughest / float(roughness.mean()) if what == "rock" else 1)
        rows = []
        for column, row in cells if per_km2 else ():
            random = random_source(self._seed, f"{what} {self._meridian:.0f} {column} {row}")
            for number in range(random.poisson(mean)):
                x, y = (column + random.random()) * CELL_M, (row + random.random()) * CELL_M
                under = roughness[int(y // BROAD_CELL_M) % TILE, int(x // BROAD_CELL_M) % TILE]
                if what == "rock" and random.random() * roughest > under:
                    continue
                solid = scene.rock(random, x, y) if what == "rock" else scene.mine(self._settings, random, x, y)
                rows.append((*solid, f"{what}-{column}.{row}.{number}", "", random.random()))
        return np.array(rows, _OBJECT)


def _points(objects: Objects) -> Array:
    return np.column_stack([objects["x"], objects["y"]])


def _clear_of(objects: Objects, others: Objects, distance_m: float) -> NDArray[np.bool_]:
    return KDTree(_points(others)).query(_points(objects))[0] >= distance_m


def _first_comers(mines: Objects) -> NDArray[np.bool_]:
    """Of two mines that lie too close, the one with the higher lot gives way."""
    a, b = KDTree(_points(mines)).query_pairs(MINE_SEPARATION_M, output_type="ndarray").T
    return ~np.isin(np.arange(len(mines)), np.where(mines["lot"][a] > mines["lot"][b], a, b))
