"""A daemon's journal in a report. It holds records and chips, but no pings and no navigation."""

import math
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from auvdetect.errors import InputError, InputWarning
from auvdetect.records import Coverage, Detection
from auvdetect.shore.report.contents import MAX_DETECTIONS, ReportContents, ReportedRecording, TrackPoint
from auvdetect.survey.loading.journals import JournalContents


def contents_of_journal(journal: JournalContents, threshold: float | None) -> ReportContents:
    """The report of journals alone, under the ids that the vehicle published.

    `threshold` only sets the slider, unless the journal holds more detections than a report can.
    """
    lowest_score, cut_at = lowest_score_of(journal), None
    if threshold is not None and threshold < lowest_score and not journal.thresholds:
        # The loader has said this already of a journal that records its threshold.
        message = (
            f"--threshold {threshold:g} shows nothing more, as the journal holds no score under {lowest_score:.2f}"
        )
        warnings.warn(f"{journal.name}: {message}", InputWarning, stacklevel=2)
    if threshold is not None and threshold >= lowest_score and len(journal.detections) > MAX_DETECTIONS:
        lowest_score = cut_at = threshold

    survey = journal.survey(cut_at)
    if len(survey.detections) > MAX_DETECTIONS:
        raise InputError(
            f"{journal.name}: {len(survey.detections):,} detections are more than a report holds ({MAX_DETECTIONS:,}); "
            "raise --threshold, or choose one --mission (auvdetect info lists them)"
        )
    recordings = recordings_of_streams(survey.detections, survey.coverage)
    if not recordings:
        raise InputError(f"{journal.name}: the journal holds no detections and no coverage")
    slider_start = lowest_score if threshold is None else max(threshold, lowest_score)
    return ReportContents(
        recordings=list(recordings.values()),
        contacts=survey.contacts,
        model=", ".join(journal.models),
        threshold=slider_start,
        lowest_score=lowest_score,
        threshold_known=_threshold_aboard(journal) is not None or slider_start == threshold,
        journal=journal.journal_id,
        facts=facts_of(journal),
        problems=problems_of(journal, slider_start),
    )


def facts_of(journal: JournalContents) -> list[tuple[str, str]]:
    """Rows of (label, text) for the report's summary."""
    facts = [("Missions", ", ".join(file.label for file in journal.missions))]
    if _threshold_aboard(journal) is not None:
        facts.append(("Threshold aboard", ", ".join(f"{value:.2f}" for value in journal.thresholds)))
    if not journal.problems:
        facts.append(("Faults", "no lost pings, clock jumps or rejected messages"))
    return facts


def problems_of(journal: JournalContents, threshold: float) -> list[str]:
    """What the operator should know of the journal, in a report whose slider starts at `threshold`."""
    problems = journal.problems
    if threshold > lowest_score_of(journal) and any(record.pd for record in journal.coverage):
        problems.append("A journal's Pd is known only at the vehicle's threshold, and so not at this higher one")
    return problems


def recordings_of_streams(
    detections: Iterable[Detection], coverage: Iterable[Coverage], without_track: Collection[str] = ()
) -> dict[str, ReportedRecording]:
    """The records by stream. Each stream gets the track that its coverage shows, but for those `without_track`."""
    detections_of: dict[str, list[Detection]] = defaultdict(list)
    coverage_of: dict[str, list[Coverage]] = defaultdict(list)
    for detection in detections:
        detections_of[detection.stream].append(detection)
    for record in coverage:
        coverage_of[record.stream].append(record)

    recordings = {}
    for stream in dict.fromkeys([*coverage_of, *detections_of]):
        track = [] if stream in without_track else list(track_of(coverage_of[stream]))
        recordings[stream] = ReportedRecording(
            stream=stream, detections=detections_of[stream], coverage=coverage_of[stream], track=track
        )
    return recordings


def _threshold_aboard(journal: JournalContents) -> float | None:
    return journal.threshold if journal.threshold is not None and math.isfinite(journal.threshold) else None


def lowest_score_of(journal: JournalContents) -> float:
    """The vehicle's threshold, or else its lowest score rounded down to the slider's step."""
    aboard = _threshold_aboard(journal)
    if aboard is not None:
        return aboard
    return math.floor(100 * min((seen.score for seen in journal.detections), default=0.0)) / 100


def track_of(coverage: Sequence[Coverage]) -> Iterator[TrackPoint]:
    """The inner edge of each innermost outline lies on the track. A point with no position breaks the line."""
    stretches: dict[tuple[int, str], list[Coverage]] = defaultdict(list)
    for record in coverage:
        if record.outline and record.near_m is not None:
            stretches[record.first_ping, record.side].append(record)

    drawn_up_to = -1
    for (first_ping, side), bands in sorted(stretches.items()):
        innermost, *outer_bands = sorted(bands, key=lambda band: band.near_m or 0.0)
        edge = _inner_edge(innermost, outer_bands)
        if edge is None or first_ping + innermost.pings <= drawn_up_to:
            continue
        # Outlines run anticlockwise: with the vehicle on the port side, and against it to starboard.
        start, end = edge if side == "port" else reversed(edge)
        if first_ping > drawn_up_to:
            yield TrackPoint(ping=first_ping)
            yield TrackPoint(ping=first_ping, lon=start[0], lat=start[1])
        drawn_up_to = first_ping + innermost.pings
        yield TrackPoint(ping=drawn_up_to, lon=end[0], lat=end[1])


def _inner_edge(innermost: Coverage, outer_bands: Sequence[Coverage]) -> Sequence[tuple[float, float]] | None:
    """The two (lon, lat) corners on the track: those of the one edge that shares no corner with an outer band."""
    if innermost.near_m or not innermost.outline:
        return None
    ring = innermost.outline
    shared_corners = {corner for band in outer_bands for corner in band.outline or ()}
    edges = [edge for edge in zip(ring, (*ring[1:], ring[0]), strict=True) if shared_corners.isdisjoint(edge)]
    return edges[0] if len(edges) == 1 else None
