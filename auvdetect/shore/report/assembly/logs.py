"""Logs and images in a report. One search of each file gathers its records, waterfall, track and mosaic."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from auvdetect.detect.check.estimate import PdBasis
from auvdetect.detect.outlets import Outlets, RowBlock, TrackPose
from auvdetect.errors import InputError
from auvdetect.formats import InputOptions, is_image
from auvdetect.formats.images import pixel_of, size_of
from auvdetect.geometry import position
from auvdetect.records import SIDES, Coverage, Swath
from auvdetect.review import fingerprint
from auvdetect.shore.report.assembly.change_pictures import ImagerySpool
from auvdetect.shore.report.assembly.dropouts import DropoutFinder, with_edges
from auvdetect.shore.report.assembly.journals import facts_of, problems_of, recordings_of_streams
from auvdetect.shore.report.assembly.thresholds import BandKey, PdSource, key_of
from auvdetect.shore.report.contents import (
    MAX_DETECTIONS,
    Dropout,
    OverlayTile,
    ReportContents,
    ReportedRecording,
    TrackPoint,
)
from auvdetect.shore.waterfall import SIDE_COLUMNS, Waterfall, WaterfallBuilder
from auvdetect.survey.loading.loader import SearchSettings, SurveyLoader
from auvdetect.survey.loading.runner import FileResult, Reading, search_file, work_of
from auvdetect.survey.mosaic.preview import Preview, map_picture
from auvdetect.survey.survey import Survey
from auvdetect.survey.weak_contacts import with_weak_contacts

# The slider goes this far under the threshold, unless that would bring in more than MAX_WEAKER detections.
SCORE_MARGIN = 1.0
MAX_WEAKER = 2000
# The memory for pictures, which the files share by their size. The waterfall's is well over what a page holds, so that
# it is reduced only when the page is full.
_WATERFALL_BYTES = 100_000_000
_MOSAIC_BYTES = 30_000_000
_MIN_SHARE_BYTES = 300_000
# An image keeps its own pixels, up to this many a side. A log's samples are mostly finer than its echoes.
_IMAGE_SIDE_COLUMNS = 2048
# Pictures make the work on a file longer, so workers pay sooner than for a plain search.
_PARALLEL_FROM_BYTES = 100_000_000
# An object marked by hand has no measured size, and the click may be anywhere on it.
_MARKED_EXTENT_M = 3.0


@dataclass
class PicturedFile(FileResult):
    """A file's records, and what the report draws of it."""

    waterfall: Waterfall = field(default_factory=lambda: Waterfall(()))
    track: list[TrackPoint] = field(default_factory=list)
    dropouts: list[Dropout] = field(default_factory=list)
    pd_bases: dict[BandKey, PdBasis] = field(default_factory=dict)
    preview: Preview = field(default_factory=Preview)
    fingerprint: str | None = None
    columns: dict[str, tuple[int, int]] | None = None


def search_files(loader: SurveyLoader, spool: ImagerySpool | None) -> list[PicturedFile]:
    """Run the loader. With a `spool`, keep what a comparison needs too: the imagery, and every candidate."""
    total_bytes = max(sum(map(work_of, loader.files)), 1)
    return loader.search_files(partial(_search_file, loader.settings, spool, total_bytes), _PARALLEL_FROM_BYTES)


def contents_of_files(survey: Survey, files: Sequence[PicturedFile], loader: SurveyLoader) -> ReportContents:
    """The report of logs and images, and of any journals given with them. Files outside the survey are added to it."""
    candidates, coverage = list(survey.candidates), list(survey.coverage)
    streams = {record.stream for record in coverage}
    for file in files:
        if file.path in loader.folder_images and file.path not in streams:
            candidates += file.detections
            coverage += file.coverage

    lowest_score = _lowest_score([seen.score for seen in candidates], survey.threshold)
    # Whatever a vehicle reported stays within the slider's reach.
    lowest_score = min([lowest_score, *(seen.score for seen in survey.detections)])
    shown = [seen for seen in candidates if seen.score >= lowest_score]
    fused = {(seen.stream, seen.id) for seen in survey.detections}
    contacts = with_weak_contacts(survey.contacts, (seen for seen in shown if (seen.stream, seen.id) not in fused))

    of_streams = recordings_of_streams(shown, coverage, without_track={file.path for file in files})
    recordings = [_with_pictures(of_streams.pop(file.path, None), file) for file in files]
    journal = loader.journal
    return ReportContents(
        recordings=[*recordings, *of_streams.values()],
        contacts=contacts,
        model=", ".join(dict.fromkeys([loader.settings.model.hash, *(journal.models if journal else ())])),
        threshold=survey.threshold,
        lowest_score=lowest_score,
        mosaic=_mosaic([file.preview for file in files]),
        facts=facts_of(journal) if journal else (),
        problems=problems_of(journal, survey.threshold) if journal else (),
    )


def pd_source_of(files: Sequence[PicturedFile], settings: SearchSettings) -> PdSource:
    bases = {band: basis for file in files for band, basis in file.pd_bases.items()}
    return PdSource(threshold=settings.threshold, bases=bases)


def _search_file(
    settings: SearchSettings, spool: ImagerySpool | None, total_bytes: int, path: str, reading: Reading
) -> Iterator[PicturedFile]:
    """The task for one file."""
    own_bytes = work_of(path)
    waterfall_bytes = max(_WATERFALL_BYTES * own_bytes // total_bytes, _MIN_SHARE_BYTES)
    waterfall = WaterfallBuilder(waterfall_bytes, _IMAGE_SIDE_COLUMNS if is_image(path) else SIDE_COLUMNS)
    dropouts = DropoutFinder()
    file = PicturedFile(path, preview=Preview(max(_MOSAIC_BYTES * own_bytes // total_bytes, _MIN_SHARE_BYTES)))
    poses: list[TrackPose] = []
    spool_rows = spool.writer_for(path) if spool else None

    def on_rows(block: RowBlock) -> None:
        file.preview.add_rows(block)
        if spool_rows:
            spool_rows(block)

    def on_swath(swath: Swath) -> None:
        waterfall.push(swath)
        dropouts.push(swath)

    def on_basis(record: Coverage, basis: PdBasis) -> None:
        file.pd_bases[key_of(record)] = basis

    outlets = Outlets(poses=poses.append, rows=on_rows)
    lowest_shown = settings.threshold - SCORE_MARGIN
    detector = settings.detector(-math.inf if spool else lowest_shown, outlets, on_basis)
    for record in search_file(file, detector, settings.inputs, on_swath=on_swath, reading=reading):
        if isinstance(record, Coverage):
            file.preview.add_coverage(record)
        elif record.score >= lowest_shown:
            file.preview.add_detection(record, weak=record.score < settings.threshold)
        else:
            record = replace(record, chip=None)
        file.add(record)

    unbroken = waterfall.finish()
    one_pose_a_ping = sorted({pose.ping: pose for pose in poses}.values(), key=lambda pose: pose.ping)
    file.dropouts = dropouts.finish(one_pose_a_ping, file.coverage, unbroken)
    file.waterfall = unbroken.split_at([dropout.next_ping for dropout in file.dropouts])
    file.track = with_edges([_track_point(pose, unbroken) for pose in one_pose_a_ping], file.dropouts, unbroken)
    file.fingerprint = fingerprint(path)
    file.columns = _image_columns(path, settings.inputs) if is_image(path) else None
    yield file


def _lowest_score(scores: Sequence[float], threshold: float) -> float:
    """How far down the slider goes."""
    if sum(score >= threshold for score in scores) > MAX_DETECTIONS:
        raise InputError(f"more than {MAX_DETECTIONS:,} detections; raise --threshold, or report on fewer files")
    weaker = sorted((score for score in scores if threshold - SCORE_MARGIN <= score < threshold), reverse=True)
    return weaker[MAX_WEAKER - 1] if len(weaker) >= MAX_WEAKER else threshold - SCORE_MARGIN


def _with_pictures(recording: ReportedRecording | None, file: PicturedFile) -> ReportedRecording:
    return replace(
        recording or ReportedRecording(stream=file.path),
        fingerprint=file.fingerprint,
        track=file.track,
        dropouts=file.dropouts,
        waterfall=file.waterfall,
        columns=file.columns,
    )


def _mosaic(previews: Sequence[Preview]) -> list[OverlayTile]:
    picture = map_picture(previews)
    if picture is None:
        return []
    corners = (picture.west, picture.north), (picture.east, picture.north), (picture.west, picture.south)
    return [OverlayTile(corners, picture.image)]


def _image_columns(path: str, inputs: InputOptions) -> dict[str, tuple[int, int]]:
    width, _ = size_of(path)
    columns = {}
    for side in SIDES:
        first_x, second_x = (pixel_of(side, 0, sample, width, inputs)[0] for sample in (0, 1))
        columns[side] = first_x, second_x - first_x
    return columns


def _track_point(track_pose: TrackPose, waterfall: Waterfall) -> TrackPoint:
    ping, pose, altitude_m = track_pose
    range_m = waterfall.tiles[waterfall.tile_index(ping)].range_m
    _, _, error_at_full_range_m = position(pose, "port", range_m, altitude_m, _MARKED_EXTENT_M)
    return TrackPoint(
        ping=ping,
        time=pose.time,
        lat=pose.lat,
        lon=pose.lon,
        heading_deg=pose.heading_deg,
        altitude_m=altitude_m,
        water_depth_m=pose.depth_m + altitude_m if pose.depth_m is not None and altitude_m else None,
        position_error_m=error_at_full_range_m,
    )
