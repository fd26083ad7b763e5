"""Coverage of many passes brought together, as the map and the summary show it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from auvdetect.detect.coverage import Totals
from auvdetect.detect.coverage.reasons import precedence, reason_of
from auvdetect.records import Coverage
from auvdetect.shore.report.overlay import OverlayTile

Ring = Sequence[tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class TaskGap:
    """`inside` is a (lon, lat) in the gap. Its `rings` are its outline and then its holes."""

    kind: str
    area_m2: float
    inside: tuple[float, float]
    rings: Sequence[Ring]


@dataclass(frozen=True, kw_only=True)
class Task:
    """The task area and how well it was searched. `gaps` are largest first, and `areas` add up to the whole."""

    name: str
    rings: Sequence[Ring]
    areas: Totals
    clearance: float | None
    never_seen: float
    gaps: Sequence[TaskGap]


@dataclass(frozen=True, kw_only=True)
class Seabed:
    """`once` counts each place once. `unrecorded` outlines, by reason, the seabed that no record speaks of.

    The levels of `pd` are the chance, in per cent, that some pass would have reported a reference mine.
    """

    once: Totals = field(default_factory=Totals)
    unrecorded: dict[str, list[Ring]] = field(default_factory=dict)
    pd: Sequence[OverlayTile] = ()
    task: Task | None = None


def centre_of(points: Iterable[tuple[float, float]]) -> tuple[float, float] | None:
    """The middle (lon, lat) of some points, across the antimeridian too."""
    degrees = np.array(list(points)).reshape(-1, 2)
    if not len(degrees):
        return None
    return math.degrees(np.angle(np.exp(1j * np.radians(degrees[:, 0])).sum())), float(degrees[:, 1].mean())


def layers_of(coverage: Iterable[Coverage]) -> dict[str | None, list[Ring]]:
    """Outlines by reason, each layer overruling those before it. Searched (None) is the last.

    Every ring turns the same way, so that overlapping passes do not cancel when filled as one shape.
    """
    layers: dict[str | None, list[Ring]] = defaultdict(list)
    for record in coverage:
        if ring := record.outline:
            flat = [((lon - ring[0][0] + 180) % 360 - 180, lat - ring[0][1]) for lon, lat in ring]
            turn = sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in pairwise(flat))
            layers[reason_of(record)].append(ring if turn >= 0 else ring[::-1])
    return {reason: layers[reason] for reason in sorted(layers, key=precedence, reverse=True)}
