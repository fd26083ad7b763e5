"""A strip: consecutive blocks of one side that are alike enough to share their coverage records."""

from functools import lru_cache
from typing import NamedTuple

from auvdetect.detect.coverage.border import Border
from auvdetect.detect.coverage.outline import Beam, band_corners, is_near_segment
from auvdetect.geometry import Plane, Point
from auvdetect.records import Coverage

# How far the edge of a band may move within a strip. A record claims only what all its blocks searched.
EDGE_SPREAD_M = 0.75
# How far the straight side of an outline may be from the swath's true edge.
OUTLINE_ERROR_M = 0.5


class Band(NamedTuple):
    """A span of ground range, with the reason why it was not searched, or None if it was."""

    near_m: float
    far_m: float
    reason: str | None


class BandLayout(NamedTuple):
    """N bands from the track outward, as their N + 1 edges and N reasons. No two neighbours share a reason."""

    edges_m: tuple[float, ...]
    reasons: tuple[str | None, ...]


@lru_cache(maxsize=256)
def layout_of(bands: tuple[Band, ...], overriding_reason: str | None = None) -> BandLayout:
    """Give the searched bands `overriding_reason`, if there is one, and merge neighbours with the same reason."""
    edges_m: list[float] = []
    reasons: list[str | None] = []
    for near_m, _, own_reason in bands:
        reason = own_reason or overriding_reason
        if not reasons or reason != reasons[-1]:
            edges_m.append(float(near_m))
            reasons.append(reason)
    _, far_m, _ = bands[-1]
    return BandLayout((*edges_m, float(far_m)), tuple(reasons))


class Strip:
    """Blocks whose bands have the same reasons and nearly the same edges, along a nearly straight track.

    It starts empty. With no `start`, its records have no outline.
    """

    def __init__(self, side: str, first_ping: int, layout: BandLayout, start: Border | None) -> None:
        self.side = side
        self.first_ping = int(first_ping)
        self.pings = 0
        self.length_m = 0.0
        self._reasons = layout.reasons
        # The nearest and the farthest that each edge has been, over the blocks so far.
        self._edge_spans_m = [(edge_m, edge_m) for edge_m in layout.edges_m]
        self._last_layout = layout
        # Multiplying a heading by this turns it to this side's beam.
        self._quarter_turn = -1j if side == "starboard" else 1j
        # A map whose origin is the start, and the beam at each border between blocks.
        self._plane: Plane | None = None
        self._origin: Point | None = None
        self._beams: list[Beam] = []
        self._position_error_m = 0.0
        if start and start.ahead and start.pose.lat is not None and start.pose.lon is not None:
            self._plane = Plane(start.pose.lat, start.pose.lon)
            self._origin = start.point
            self._beams.append(Beam(0j, start.ahead * self._quarter_turn))
            self._position_error_m = start.pose.error_m or 0.0

    def extend(self, first_ping: int, pings: int, length_m: float, layout: BandLayout, end: Border | None) -> bool:
        """Take in a block if it fits, and say whether it did. The first one always does."""
        if layout.reasons != self._reasons or first_ping != self.first_ping + self.pings:
            return False
        same_outline_kind = (end is None) == (self._plane is None)
        same_motion = not self.pings or (length_m == 0.0) == (self.length_m == 0.0)
        if not (same_outline_kind and same_motion):
            return False
        edge_spans_m = self._edge_spans_m if layout is self._last_layout else self._widened_spans(layout.edges_m)
        if edge_spans_m is None:
            return False

        if self._plane and self._origin and end and end.point and end.ahead:
            beam = Beam(self._plane.step(self._origin, end.point), end.ahead * self._quarter_turn)
            if not self._stays_straight(beam, layout.edges_m[-1]):
                return False
            self._beams.append(beam)
            self._position_error_m = max(self._position_error_m, end.pose.error_m or 0.0)

        self._edge_spans_m = edge_spans_m
        self._last_layout = layout
        self.pings += int(pings)
        self.length_m += float(length_m)
        return True

    def records(self, stream: str) -> list[Coverage]:
        """One record for each band. The Pd of a searched one is not known yet."""
        position_error_m = round(self._position_error_m, 2) if self._plane else None
        return [
            Coverage(
                stream=stream,
                side=self.side,
                first_ping=self.first_ping,
                pings=self.pings,
                near_m=near_m,
                far_m=far_m,
                outline=self._outline(self._plane, near_m, far_m, reason is None) if self._plane else None,
                area_m2=(far_m - near_m) * self.length_m,
                searched=reason is None,
                reason=reason,
                pd=None if reason is None else 0.0,
                pd_by_range=None if reason is None else (0.0,),
                position_error_m=position_error_m,
            )
            for near_m, far_m, reason in self._bands()
        ]

    def _widened_spans(self, edges_m: tuple[float, ...]) -> list[tuple[float, float]] | None:
        """The span of each edge once it takes in these; None if one would be wider than `EDGE_SPREAD_M`."""
        spans_m = []
        for index, (nearest_m, farthest_m) in enumerate(self._edge_spans_m):
            edge_m = edges_m[index]
            if edge_m < nearest_m:
                nearest_m = edge_m
            elif edge_m > farthest_m:
                farthest_m = edge_m
            if farthest_m - nearest_m > EDGE_SPREAD_M:
                return None
            spans_m.append((nearest_m, farthest_m))
        return spans_m

    def _stays_straight(self, last: Beam, far_m: float) -> bool:
        """Whether the track and the far edge would each stay near a straight line from the first beam to `last`."""
        first, *between = self._beams
        if not between:
            return True
        far_edge = [origin + far_m * outward for origin, outward in between]
        if not is_near_segment(far_edge, first.at(far_m), last.at(far_m), OUTLINE_ERROR_M):
            return False
        return is_near_segment([origin for origin, _ in between], first.origin, last.origin, OUTLINE_ERROR_M)

    def _bands(self) -> list[tuple[float, float, str | None]]:
        """As the fields of `Band`. An edge that varied takes the value that makes the searched band narrowest."""
        bands = []
        nearest_m, farthest_m = self._edge_spans_m[0]
        near_m = farthest_m if self._reasons[0] is None else nearest_m
        for outer_edge, reason in enumerate(self._reasons, 1):
            nearest_m, farthest_m = self._edge_spans_m[outer_edge]
            far_m = nearest_m if reason is None else farthest_m
            if far_m > near_m:
                bands.append((near_m, far_m, reason))
                near_m = far_m
        # Every ping must be in some record, even one with no width.
        return bands or [(near_m, near_m, self._reasons[0])]

    def _outline(
        self, plane: Plane, near_m: float, far_m: float, searched: bool
    ) -> tuple[tuple[float, float], ...] | None:
        corners = band_corners(self._beams[0], self._beams[-1], near_m, far_m, searched)
        return None if corners is None else plane.lon_lats(corners)
