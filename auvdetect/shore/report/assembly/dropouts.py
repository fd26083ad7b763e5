"""Where a log lost pings, so that the report breaks its waterfall and its track there."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from auvdetect.detect.coverage.builder import MAX_SKIP_M
from auvdetect.detect.outlets import TrackPose
from auvdetect.geometry import Plane, direction
from auvdetect.records import Array, Coverage, Swath
from auvdetect.shore.report.contents import Dropout, TrackPoint
from auvdetect.shore.waterfall import Waterfall


class DropoutFinder:
    """Hears every swath of one log. The detector knows that track was skipped, and the pings' times say just where."""

    def __init__(self) -> None:
        self._pings: list[Array] = [np.empty(0, int)]
        self._times: list[Array] = [np.empty(0)]

    def push(self, swath: Swath) -> None:
        self._pings.append(swath.first_ping + np.arange(swath.pings))
        self._times.append(swath.time.copy())

    def finish(self, poses: Sequence[TrackPose], coverage: Iterable[Coverage], waterfall: Waterfall) -> list[Dropout]:
        """Those in which an object could hide, in order of ping."""
        pings, first_rows = np.unique(np.concatenate(self._pings), return_index=True)
        steps_s = np.diff(np.concatenate(self._times)[first_rows])
        # The metres lost after each row of `pings`.
        lost_m: dict[int, float] = {}

        # The sonar counted the pings that it lost. A gap that no record calls lost was searched in another file.
        lost = [record for record in coverage if record.reason == "lost pings"]
        starts = np.array([record.first_ping for record in lost])
        stops = starts + np.array([record.pings for record in lost])
        for row in np.flatnonzero(np.diff(pings) > 1).tolist():
            if ((starts < pings[row + 1]) & (stops > pings[row] + 1)).any():
                lost_m[row] = (pings[row + 1] - pings[row] - 1) * waterfall.spacing_m_at(pings[row])

        # The numbers run on, but the clock and the position leap.
        for before, after in pairwise(poses):
            skipped_m = after.pose.skipped_m - before.pose.skipped_m
            start, stop = np.searchsorted(pings, [before.ping, after.ping])
            if skipped_m > 0 and start < min(stop, len(steps_s)):
                row = int(start + np.argmax(np.nan_to_num(steps_s[start:stop])))
                lost_m[row] = lost_m.get(row, 0.0) + skipped_m

        dropouts = []
        for row, length_m in sorted(lost_m.items()):
            if length_m > MAX_SKIP_M:
                seconds = float(steps_s[row]) if steps_s[row] > 0 else None
                dropouts.append(Dropout(int(pings[row]), int(pings[row + 1]), seconds, float(length_m)))
        return dropouts


def with_edges(track: Sequence[TrackPoint], dropouts: Iterable[Dropout], waterfall: Waterfall) -> list[TrackPoint]:
    """The track with a point at the ping on each side of every dropout, so that none is interpolated across it."""
    points = {point.ping: point for point in track}
    pings = np.array(list(points))
    for dropout in dropouts:
        after = int(np.searchsorted(pings, dropout.next_ping))
        if 0 < after < len(track):
            for ping, near, far in ((dropout.last_ping, after - 1, after - 2), (dropout.next_ping, after, after + 1)):
                beyond = track[far] if 0 <= far < len(track) else None
                points.setdefault(ping, _carried_to(ping, track[near], beyond, waterfall.spacing_m_at(ping)))
    return [points[ping] for ping in sorted(points)]


def _carried_to(ping: int, point: TrackPoint, beyond: TrackPoint | None, spacing_m: float) -> TrackPoint:
    """`point` moved along its heading to `ping`, about a metre at most. Its neighbour `beyond` gives the ping rate."""
    pings = ping - point.ping
    time, lat, lon = point.time, point.lat, point.lon
    if time is not None and beyond is not None and beyond.time is not None:
        time += pings * (beyond.time - time) / (beyond.ping - point.ping)
    if lat is not None and lon is not None and point.heading_deg is not None:
        lat, lon = Plane(lat, lon).lat_lon(pings * spacing_m * direction(point.heading_deg))
    return replace(point, ping=ping, time=time, lat=lat, lon=lon)
