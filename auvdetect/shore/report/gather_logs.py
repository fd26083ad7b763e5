"""One pass over a log or an image that gathers all that the report shows of it."""

from typing import NamedTuple

from auvdetect.detect.detector import Detector
from auvdetect.detect.outlets import Outlets, TrackPose
from auvdetect.formats import InputOptions, is_image
from auvdetect.formats.images import pixel_of, size_of
from auvdetect.geometry import position
from auvdetect.model import Model
from auvdetect.records import SIDES, Coverage, Detection
from auvdetect.review import fingerprint
from auvdetect.shore.report.mission import Source, TrackPoint
from auvdetect.shore.waterfall import Waterfall, WaterfallBuilder
from auvdetect.survey.mosaic.preview import Preview
from auvdetect.survey.runner import FileTally, Reached, search_file

# An object marked by hand has no measured size, and the click may be anywhere on it.
_MARKED_EXTENT_M = 3.0


class Share(NamedTuple):
    """The memory that one file's pictures may take."""

    waterfall_bytes: int
    mosaic_bytes: int


def read_recording(
    path: str, model: Model, threshold: float, lowest_score: float, inputs: InputOptions, share: Share, reached: Reached
) -> tuple[Source, Preview]:
    poses: list[TrackPose] = []
    builder, preview = WaterfallBuilder(share.waterfall_bytes), Preview(share.mosaic_bytes)
    detector = Detector(model, threshold=lowest_score, outlets=Outlets(poses=poses.append, rows=preview.add_rows))
    # Weaker detections are there for the slider. Nobody need look at them, so they must not add to the Pd.
    detector.rate_at(threshold)
    records = []
    for record in search_file(FileTally(path), detector, inputs, on_swath=builder.push, reached=reached):
        records.append(record)
        if isinstance(record, Detection):
            preview.add_detection(record, weak=record.score < threshold)
        else:
            preview.add_coverage(record)
    waterfall = builder.finish()
    source = Source(
        stream=path,
        fingerprint=fingerprint(path),
        detections=[record for record in records if isinstance(record, Detection)],
        coverage=[record for record in records if isinstance(record, Coverage)],
        track=[_track_point(point, waterfall) for point in {point.ping: point for point in poses}.values()],
        waterfall=waterfall,
        columns=_columns(path, inputs) if is_image(path) else None,
    )
    return source, preview


def _columns(path: str, inputs: InputOptions) -> dict[str, tuple[int, int]]:
    width = size_of(path)[0]
    xs = {side: [pixel_of(side, 0, sample, width, inputs)[0] for sample in (0, 1)] for side in SIDES}
    return {side: (first, second - first) for side, (first, second) in xs.items()}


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
        water_depth_m=pose.depth_m + below_m if pose.depth_m is not None and below_m else None,
        position_error_m=position(pose, "port", range_m, below_m, _MARKED_EXTENT_M)[2],
    )
