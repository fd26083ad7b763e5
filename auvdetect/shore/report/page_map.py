"""The map's part of the JSON that the report's script reads."""

import base64
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from auvdetect.shore.report.mission import Mission
from auvdetect.shore.report.overlay import OverlayTile
from auvdetect.shore.report.seabed import Task, centre_of, layers_of


def map_data(mission: Mission) -> dict[str, Any] | None:
    """None where nothing has a position."""
    seabed = mission.seabed
    layers = layers_of(mission.coverage)
    tracks: list[Any] = [
        [(point.lon, point.lat) for point in run]
        for recording in mission.recordings
        for placed, run in groupby(recording.track, lambda point: point.lat is not None and point.lon is not None)
        if placed
    ]
    points = [ring[0] for rings in layers.values() for ring in rings] + [track[0] for track in tracks]
    centre = centre_of(points + [(c.lon, c.lat) for c in mission.contacts if c.lat is not None and c.lon is not None])
    if centre is None:
        return None
    return {
        "centre": centre,
        "unrecorded": [{"reason": reason, "rings": _short(rings)} for reason, rings in seabed.unrecorded.items()],
        "layers": [{"reason": reason, "rings": _short(rings)} for reason, rings in layers.items()],
        "tracks": _short(tracks),
        "pd": _overlay(seabed.pd),
        "mosaic": _overlay(mission.mosaic),
        "task": seabed.task and _task(seabed.task),
    }


def _short(lines: Sequence[Any]) -> list[Any]:
    return [np.round(line, 7).tolist() for line in lines]


def _overlay(tiles: Sequence[OverlayTile]) -> list[dict[str, Any]]:
    return [{"corners": tile.corners, "picture": base64.b64encode(tile.picture).decode()} for tile in tiles]


def _task(task: Task) -> dict[str, Any]:
    return {"rings": _short(task.rings), "gaps": _short([ring for gap in task.gaps for ring in gap.rings])}
