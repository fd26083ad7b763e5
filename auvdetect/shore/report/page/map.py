"""The map's part of the JSON that the report's script reads. Places are (lon, lat) in degrees."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from auvdetect.detect.coverage.reasons import precedence, reason_of
from auvdetect.geometry import wrap_deg
from auvdetect.records import Coverage
from auvdetect.shore.report.contents import (
    NEVER_REACHED,
    OverlayTile,
    ReportContents,
    ReportedRecording,
    Ring,
    TaskResult,
    TrackPoint,
)

# About a centimetre.
_DECIMALS = 7


def map_data(contents: ReportContents) -> dict[str, Any] | None:
    """None where nothing has a position."""
    layers = layers_of(contents.coverage)
    tracks = [line for recording in contents.recordings for line in _unbroken_lines(recording)]
    seabed = contents.seabed
    places = [ring[0] for rings in layers.values() for ring in rings]
    places += [line[0] for line in (*tracks, *contents.routes, *(seabed.task.rings if seabed.task else ())) if line]
    for contact in contents.contacts:
        if contact.lat is not None and contact.lon is not None:
            places.append((contact.lon, contact.lat))
    if not places:
        return None

    return {
        "centre": _centre(places),
        "never_reached": {"reason": NEVER_REACHED, "rings": _rounded(seabed.never_reached)},
        "layers": [{"reason": reason, "rings": _rounded(rings)} for reason, rings in layers.items()],
        "tracks": _rounded(tracks),
        "dropouts": _rounded([line for recording in contents.recordings for line in _dropout_lines(recording)]),
        "routes": _rounded(contents.routes),
        "decisions": [{"place": decision.place, "text": decision.text} for decision in contents.decisions],
        "pd": _overlay(seabed.pd),
        "mosaic": _overlay(contents.mosaic),
        "task": _task(seabed.task) if seabed.task else None,
    }


def layers_of(coverage: Iterable[Coverage]) -> dict[str | None, list[Ring]]:
    """Outlines by reason, each layer overruling those before it. Searched (None) is the last.

    Every ring turns the same way, so that overlapping passes do not cancel when filled as one shape.
    """
    layers: dict[str | None, list[Ring]] = defaultdict(list)
    for record in coverage:
        if ring := record.outline:
            layers[reason_of(record)].append(ring if _is_anticlockwise(ring) else ring[::-1])
    return {reason: layers[reason] for reason in sorted(layers, key=precedence, reverse=True)}


def _is_anticlockwise(ring: Ring) -> bool:
    """By the sign of the shoelace formula, taken about the first corner so that it holds across the antimeridian."""
    first_lon, first_lat = ring[0]
    corners = [(wrap_deg(lon - first_lon), lat - first_lat) for lon, lat in ring]
    return sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in pairwise(corners)) >= 0


def _unbroken_lines(recording: ReportedRecording) -> list[Ring]:
    """The runs of the track that have a position and no dropout."""
    after_dropouts = {dropout.next_ping for dropout in recording.dropouts}
    lines: list[list[tuple[float, float]]] = [[]]
    for point in recording.track:
        place = _place_of(point)
        if place is None or point.ping in after_dropouts:
            lines.append([])
        if place is not None:
            lines[-1].append(place)
    return [line for line in lines if line]


def _dropout_lines(recording: ReportedRecording) -> list[Ring]:
    places = {point.ping: _place_of(point) for point in recording.track}
    ends = [(places.get(dropout.last_ping), places.get(dropout.next_ping)) for dropout in recording.dropouts]
    return [(start, end) for start, end in ends if start and end]


def _place_of(point: TrackPoint) -> tuple[float, float] | None:
    return None if point.lon is None or point.lat is None else (point.lon, point.lat)


def _centre(places: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The mean place. Longitudes are averaged as directions, so that it holds across the antimeridian."""
    lons, lats = np.array(places).T
    return float(np.angle(np.exp(1j * np.radians(lons)).sum(), deg=True)), float(lats.mean())


def _rounded(lines: Sequence[Ring]) -> list[Any]:
    return [np.round(line, _DECIMALS).tolist() for line in lines]


def _overlay(tiles: Sequence[OverlayTile]) -> list[dict[str, Any]]:
    return [{"corners": tile.corners, "picture": base64.b64encode(tile.picture).decode()} for tile in tiles]


def _task(task: TaskResult) -> dict[str, Any]:
    return {"rings": _rounded(task.rings), "gaps": _rounded([ring for gap in task.gaps for ring in gap.rings])}
