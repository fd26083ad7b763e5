"""The map's part of the JSON that the report's script reads. Places are (lon, lat) in degrees."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from auvdetect.detect.coverage.reasons import precedence, reason_of
from auvdetect.geometry import wrap_deg
from auvdetect.records import Coverage
from auvdetect.shore.report.contents import OverlayTile, ReportContents, Ring, TaskResult, TrackPoint

# About a centimetre.
_DECIMALS = 7


def map_data(contents: ReportContents) -> dict[str, Any] | None:
    """None where nothing has a position."""
    layers = layers_of(contents.coverage)
    tracks = [line for recording in contents.recordings for line in _unbroken_lines(recording.track)]
    places = [ring[0] for rings in layers.values() for ring in rings] + [line[0] for line in tracks]
    for contact in contents.contacts:
        if contact.lat is not None and contact.lon is not None:
            places.append((contact.lon, contact.lat))
    if not places:
        return None

    seabed = contents.seabed
    return {
        "centre": _centre(places),
        "unrecorded": [{"reason": reason, "rings": _rounded(rings)} for reason, rings in seabed.unrecorded.items()],
        "layers": [{"reason": reason, "rings": _rounded(rings)} for reason, rings in layers.items()],
        "tracks": _rounded(tracks),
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


def _unbroken_lines(track: Sequence[TrackPoint]) -> list[Any]:
    """The runs of points that have a position."""
    runs = groupby(track, key=lambda point: point.lat is not None and point.lon is not None)
    return [[(point.lon, point.lat) for point in run] for has_position, run in runs if has_position]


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
