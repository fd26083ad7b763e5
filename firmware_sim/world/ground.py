"""What lies under one mission: either made for it alone, or a part of a lasting world."""

from dataclasses import replace

import numpy as np
import shapely
from numpy.lib.recfunctions import repack_fields
from numpy.typing import NDArray

from firmware_sim.world import scene
from firmware_sim.world.course import Array
from firmware_sim.world.lasting import World
from firmware_sim.world.seabed import Ripples, make_seabed
from firmware_sim.world.settings import Settings
from firmware_sim.world.track import Poses, Track

ROAMING_M = 150.0


class OwnGround:
    """Drawn from the mission's seed, in the survey frame. `x` and `y` are the solids' places in that frame."""

    def __init__(self, settings: Settings, track: Track) -> None:
        self._track = track
        ripples = Ripples.of(settings, settings.heading_deg)
        self.seabed = make_seabed(settings.seed, settings.seabed, 0.03 * settings.altitude_m, ripples)
        self.solids = scene.plant(settings, track, self.seabed)
        self.x, self.y = self.solids["x"], self.solids["y"]

    def poses(self, seconds: Array) -> Poses:
        """The vehicle's poses in the frame of the seabed and the solids."""
        return self._track.poses(seconds)

    def describe(self, looks: NDArray[np.int64]) -> list[scene.PlantedObject]:
        return scene.describe(self.solids, looks, *self._track.frame.on_earth(self.x, self.y))


class WorldGround:
    """The part of a world between and around the mission's lines, on the world's own map."""

    def __init__(self, settings: Settings, track: Track, world: World) -> None:
        self._track, self._world, self.seabed = track, world, world.seabed
        poses = self.poses(np.linspace(0, settings.pings / settings.ping_rate_hz, int(track.distance_m / 4) + 2))
        flown = shapely.LineString(np.column_stack([poses.x, poses.y])).convex_hull
        self._load(flown.buffer(settings.range_m + 5))

    def _load(self, outline: shapely.Geometry) -> None:
        self._objects = self._world.within(outline)
        self.solids = repack_fields(self._objects[[name for name, *_ in scene.SOLID.descr]]).astype(scene.SOLID)
        self.x, self.y = self._track.frame.place(*self._world.on_earth(self.solids["x"], self.solids["y"]))

    def poses(self, seconds: Array) -> Poses:
        poses = self._track.poses(seconds)
        lat, lon, y_axis_deg = self._track.frame.on_earth(poses.x, poses.y)
        x, y = self._world.place(lat, lon)
        return replace(poses, x=x, y=y, yaw=poses.yaw + np.radians(y_axis_deg - self._world.y_axis_deg(lat, lon)))

    def describe(self, looks: NDArray[np.int64]) -> list[scene.PlantedObject]:
        return self._world.describe(self._objects, looks)


class RoamingGround(WorldGround):
    """The part of a world around a vehicle whose track is not known beforehand."""

    def __init__(self, settings: Settings, track: Track, world: World) -> None:
        self._track, self._world, self.seabed = track, world, world.seabed
        self._reach_m, self._served = settings.range_m + 5, shapely.Polygon()

    def load_around(self, seconds: Array) -> None:
        """See that `solids` holds all that the sonar reaches at these times."""
        poses = self.poses(seconds[[0, -1]])
        stretch = shapely.MultiPoint(np.column_stack([poses.x, poses.y]))
        if not self._served.contains(stretch):
            self._served = stretch.buffer(ROAMING_M).envelope
            self._load(self._served.buffer(self._reach_m))


Ground = OwnGround | WorldGround
