"""One pass over a log or an image that gathers all that the report shows of it."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from auvdetect.detect.coverage.blocks import FAR_MARGIN_M
from auvdetect.detect.detector import Detector
from auvdetect.formats import InputOptions, is_image
from auvdetect.formats.images import pixel_of, size_of
from auvdetect.geometry import Pose, ground_range, position
from auvdetect.model import Model
from auvdetect.navigation.track import MAX_PUSH, Track
from auvdetect.records import Coverage, Detection, Swath
from auvdetect.reports.mission import Source, TrackPoint
from auvdetect.reports.waterfall import Waterfall, WaterfallBuilder
from auvdetect.review import fingerprint

_POSE_EVERY_PINGS = 16
_SMOOTHING_PINGS = 64
# An object marked by hand has no measured size, and the click may be anywhere on it.
_MARKED_EXTENT_M = 3.0


def read_recording(
    path: str,
    model: Model,
    lowest_score: float,
    inputs: InputOptions,
    waterfall_bytes: int,
    on_swath: Callable[[Swath], None] | None = None,
) -> Source:
    detector, builder, logbook = Detector(model, threshold=lowest_score), WaterfallBuilder(waterfall_bytes), _Logbook()
    detections: list[Detection] = []
    coverage: list[Coverage] = []
    for swath in inputs.read(path, MAX_PUSH):
        detections += detector.push(swath)
        coverage += detector.take_coverage()
        builder.push(swath)
        logbook.push(swath)
        if on_swath:
            on_swath(swath)
    detections += detector.flush()
    coverage += detector.take_coverage()
    if is_image(path):
        width = size_of(path)[0]
        pixels = (pixel_of(seen.side, seen.ping, seen.sample, width) for seen in detections)
        detections = [replace(seen, x=x, y=y) for seen, (x, y) in zip(detections, pixels, strict=True)]
    waterfall = builder.finish()
    return Source(
        stream=path,
        fingerprint=fingerprint(path),
        detections=detections,
        coverage=coverage,
        track=_track_points(logbook.finish(), coverage, waterfall),
        waterfall=waterfall,
    )


class _Logbook:
    """Smoothed poses at intervals, and at both ends of the stream."""

    def __init__(self) -> None:
        self._track = Track()
        self._waiting: deque[int] = deque()
        self._poses: dict[int, Pose] = {}
        self._last_ping = -1

    def push(self, swath: Swath) -> None:
        if swath.first_ping != self._last_ping + 1:
            self.finish()
        self._track.push(swath, 0, swath.pings)
        self._last_ping = swath.first_ping + swath.pings - 1
        self._waiting += range(swath.first_ping, self._last_ping + 1, _POSE_EVERY_PINGS)
        self._settle(self._last_ping - _SMOOTHING_PINGS)

    def finish(self) -> dict[int, Pose]:
        if self._last_ping >= 0:
            self._waiting.append(self._last_ping)
            self._settle(self._last_ping)
        return self._poses

    def _settle(self, up_to: int) -> None:
        while self._waiting and self._waiting[0] <= up_to:
            ping = self._waiting.popleft()
            self._poses[ping] = self._track.pose(ping, min(ping + _SMOOTHING_PINGS, self._last_ping))


def _track_points(poses: dict[int, Pose], coverage: Sequence[Coverage], waterfall: Waterfall) -> list[TrackPoint]:
    def range_at(ping: int) -> float:
        return waterfall.tiles[waterfall.tile_index(ping)].range_m

    # The far edge of the coverage is a known slant range laid on the seabed, so it gives away the tracked altitude.
    # That comes out as 0 for pings that are in ground range already, which is what placing them needs.
    far_m: dict[int, float] = {}
    for record in coverage:
        if record.far_m and record.reason not in ("lost bottom", "lost pings"):
            middle = record.first_ping + record.pings // 2
            far_m[middle] = max(far_m.get(middle, 0.0), record.far_m)
    pings = sorted(far_m)
    tracked = [ground_range(range_at(ping) - FAR_MARGIN_M, far_m[ping]) for ping in pings]
    altitudes = np.interp(list(poses), pings, tracked).tolist() if pings else [None] * len(poses)
    return [
        TrackPoint(
            ping=ping,
            time=pose.time,
            lat=pose.lat,
            lon=pose.lon,
            heading_deg=pose.heading_deg,
            altitude_m=altitude_m,
            position_error_m=position(pose, "port", range_at(ping), altitude_m, _MARKED_EXTENT_M)[2],
        )
        for (ping, pose), altitude_m in zip(poses.items(), altitudes, strict=True)
    ]
