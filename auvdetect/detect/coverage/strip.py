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
        # The extremes of each edge over the blocks so far.
        self._nearest_edges_m = layout.edges_m
        self._farthest_edges_m = layout.edges_m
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
        follows_on = first_ping == self.first_ping + self.pings
        same_outline_kind = (end is None) == (self._plane is None)
        same_motion = not self.pings or (length_m == 0.0) == (self.length_m == 0.0)
        if not (follows_on and same_outline_kind and same_motion and layout.reasons == self._reasons):
            return False

        nearest_m = tuple(map(min, self._nearest_edges_m, layout.edges_m))
        farthest_m = tuple(map(max, self._farthest_edges_m, layout.edges_m))
        for near_m, far_m in zip(nearest_m, farthest_m, strict=True):
            if far_m - near_m > EDGE_SPREAD_M:
                return False

        if self._plane and self._origin and end and end.point and end.ahead:
            beam = Beam(self._plane.step(self._origin, end.point), end.ahead * self._quarter_turn)
            if not self._stays_straight(beam, layout.edges_m[-1]):
                return False
            self._beams.append(beam)
            self._position_error_m = max(self._position_error_m, end.pose.error_m or 0.0)

        self._nearest_edges_m = nearest_m
        self._farthest_edges_m = farthest_m
        self.pings += int(pings)
        self.length_m += float(length_m)
        return True

    def records(self, stream: str) -> list[Coverage]:
        """One record for each band. The Pd of a searched one is not known yet."""
        records = []
        for band in self._bands():
            searched = band.reason is None
            record = Coverage(
                stream=stream,
                side=self.side,
                first_ping=self.first_ping,
                pings=self.pings,
                near_m=band.near_m,
                far_m=band.far_m,
                outline=self._outline(band),
                area_m2=(band.far_m - band.near_m) * self.length_m,
                searched=searched,
                reason=band.reason,
                pd=None if searched else 0.0,
                pd_by_range=None if searched else (0.0,),
                position_error_m=round(self._position_error_m, 2) if self._plane else None,
            )
            records.append(record)
        return records

    def _stays_straight(self, last: Beam, far_m: float) -> bool:
        """Whether the track and the far edge would each stay near a straight line from the first beam to `last`."""
        first, *between = self._beams
        for range_m in (0.0, far_m):
            places = [beam.at(range_m) for beam in between]
            if not is_near_segment(places, first.at(range_m), last.at(range_m), OUTLINE_ERROR_M):
                return False
        return True

    def _bands(self) -> list[Band]:
        """An edge that varied between blocks takes the value that makes the searched band narrowest."""
        bands = []
        near_m = self._farthest_edges_m[0] if self._reasons[0] is None else self._nearest_edges_m[0]
        for outer_edge, reason in enumerate(self._reasons, 1):
            edges_m = self._nearest_edges_m if reason is None else self._farthest_edges_m
            far_m = max(edges_m[outer_edge], near_m)
            bands.append(Band(near_m, far_m, reason))
            near_m = far_m
        with_width = [band for band in bands if band.far_m > band.near_m]
        # Every ping must be in some record, even one with no width.
        return with_width or bands[:1]

    def _outline(self, band: Band) -> tuple[tuple[float, float], ...] | None:
        if self._plane is None:
            return None
        corners = band_corners(self._beams[0], self._beams[-1], band.near_m, band.far_m, searched=band.reason is None)
        return None if corners is None else self._plane.lon_lats(corners)
