"""What came of a rehearsal, set against the simulator's truth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from auvdetect.polygons import project
from auvdetect.shore.rehearsal.dive import Dive
from auvdetect.survey.clearance import Clearance, clearance_of
from auvdetect.words import count
from firmware_sim.world.scene import PlantedObject

# A detection this near to a mine has found it, once the true error of the navigation is taken out.
MATCH_M = 2.0
_ENDINGS = {"goal": "at the goal", "time": "in time to get back"}


@dataclass(frozen=True, kw_only=True)
class Summary:
    """Shapes are in metres on the task area's plane.

    Attributes:
        searched: What `assess` works out from the journal, or None if no seabed was covered.
        track: Where the vehicle truly went.
        outside_m: The length of the track that lay outside safe water.
        truth: Every object in the task area.
        found, missed: The mine-like ones among them.
    """

    ended: str
    goal: float
    searched: Clearance | None
    track: Any
    track_m: float
    minutes: float
    second_looks: int
    outside_m: float
    least_room_m: float
    truth: list[PlantedObject]
    found: list[PlantedObject]
    missed: list[PlantedObject]

    @property
    def clearance(self) -> float | None:
        return self.searched.clearance if self.searched else 0.0

    def as_dict(self) -> dict[str, Any]:
        return {
            "ended": self.ended,
            "clearance": self.clearance,
            "goal": self.goal,
            "track_m": round(self.track_m, 1),
            "minutes": round(self.minutes, 2),
            "second_looks": self.second_looks,
            "mines": len(self.found) + len(self.missed),
            "mines_found": len(self.found),
            "outside_m": round(self.outside_m, 1),
            "least_room_m": round(self.least_room_m, 1),
        }

    def as_rows(self) -> dict[str, str]:
        clearance = "unknown" if self.clearance is None else f"{self.clearance:.3f}"
        safety = f"never left; {self.least_room_m:.1f} m to spare at the least"
        if self.outside_m:
            safety = f"LEFT, for {self.outside_m:,.1f} m of the track"
        return {
            "Ended": _ENDINGS.get(self.ended, self.ended),
            "Clearance": f"{clearance}, for a goal of {self.goal:g}",
            "Track": f"{self.track_m:,.0f} m in {self.minutes:.1f} minutes",
            "Safe water": safety,
            "Second looks": str(self.second_looks),
            "Found": f"{len(self.found)} of {count(len(self.found) + len(self.missed), 'simulated mine')}",
        }


def summarise(dive: Dive) -> Summary:
    """Of a dive that has been flown."""
    assert dive.ended is not None
    task, vehicle = dive.scenario.task, dive.vehicle
    track = project(shapely.LineString(vehicle.true_track()), task.area.plane)
    outside_m = track.difference(task.water.shape).length
    truth = vehicle.truth(task.area.lon_lat)
    mines = [item for item in truth if item.mine_like]
    is_found = _are_found(mines, dive)
    is_covered = any(record.outline for record in dive.coverage)
    return Summary(
        ended=dive.ended,
        goal=task.settings.goal,
        searched=clearance_of(dive.coverage, task.area) if is_covered else None,
        track=track,
        track_m=vehicle.track_m,
        minutes=vehicle.seconds / 60,
        second_looks=dive.pilot.second_looks,
        outside_m=outside_m,
        least_room_m=0.0 if outside_m else track.distance(task.water.shape.boundary),
        truth=truth,
        found=[mine for mine, found in zip(mines, is_found, strict=True) if found],
        missed=[mine for mine, found in zip(mines, is_found, strict=True) if not found],
    )


def _are_found(mines: list[PlantedObject], dive: Dive) -> list[bool]:
    placed = [(seen.lon, seen.lat, seen.time) for seen in dive.detections if seen.lat is not None]
    if not placed:
        return [False] * len(mines)
    plane = dive.scenario.task.area.plane
    seen = project(shapely.MultiPoint(dive.vehicle.without_drift(*np.array(placed).T)), plane)
    return [seen.dwithin(project(shapely.Point(mine.lon, mine.lat), plane), MATCH_M) for mine in mines]
