"""One pass over a log or an image that gathers all that the report shows of it."""

from auvdetect.detect.detector import Detector
from auvdetect.detect.outlets import Outlets, TrackPose
from auvdetect.formats import InputOptions
from auvdetect.geometry import position
from auvdetect.model import Model
from auvdetect.records import Coverage, Detection
from auvdetect.reports.mission import Source, TrackPoint
from auvdetect.reports.waterfall import Waterfall, WaterfallBuilder
from auvdetect.review import fingerprint
from auvdetect.survey.runner import FileTally, Reached, ignore, search_file

# An object marked by hand has no measured size, and the click may be anywhere on it.
_MARKED_EXTENT_M = 3.0


def read_recording(
    path: str, model: Model, lowest_score: float, inputs: InputOptions, waterfall_bytes: int, reached: Reached = ignore
) -> Source:
    poses: list[TrackPose] = []
    detector = Detector(model, threshold=lowest_score, outlets=Outlets(poses=poses.append))
    builder = WaterfallBuilder(waterfall_bytes)
    records = list(search_file(FileTally(path), detector, inputs, on_swath=builder.push, reached=reached))
    waterfall = builder.finish()
    return Source(
        stream=path,
        fingerprint=fingerprint(path),
        detections=[record for record in records if isinstance(record, Detection)],
        coverage=[record for record in records if isinstance(record, Coverage)],
        track=[_track_point(point, waterfall) for point in {point.ping: point for point in poses}.values()],
        waterfall=waterfall,
    )


def _track_point(point: TrackPose, waterfall: Waterfall) -> TrackPoint:
    ping, pose, below_m = point
    range_m = waterfall.tiles[waterfall.tile_index(ping)].range_m
    return TrackPoint(
        ping=ping,
        time=pose.time,
        lat=pose.lat,
        lon=pose.lon,
        heading_deg=pose.heading_deg,
        altitude_m=below_m,
        position_error_m=position(pose, "port", range_m, below_m, _MARKED_EXTENT_M)[2],
    )
