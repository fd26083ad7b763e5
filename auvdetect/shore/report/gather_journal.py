"""A daemon's journal as the makings of a report."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence

from auvdetect.errors import InputError, InputWarning
from auvdetect.records import Coverage, Detection
from auvdetect.shore.report.mission import MAX_DETECTIONS, Mission, Source, TrackPoint
from auvdetect.survey.journals import JournalContents, load_journal


def mission_of(paths: Sequence[str], threshold: float | None, mission: int | str | None) -> Mission:
    """Contacts have the ids that the vehicle published."""
    contents = load_journal(paths, mission)
    path = contents.path
    lowest_found = math.floor(100 * min((seen.score for seen in contents.detections), default=0.0)) / 100
    aboard = contents.threshold if contents.threshold is not None and math.isfinite(contents.threshold) else None
    lowest = lowest_found if aboard is None else aboard
    if threshold is not None and threshold < lowest:
        message = (
            f"{path}: --threshold {threshold:g} shows nothing more, as the journal holds no score under {lowest:.2f}"
        )
        warnings.warn(message, InputWarning, stacklevel=2)
    elif threshold is not None and len(contents.detections) > MAX_DETECTIONS:
        contents, lowest = load_journal(paths, mission, threshold=threshold), threshold
    if len(contents.detections) > MAX_DETECTIONS:
        raise InputError(
            f"{path}: {len(contents.detections):,} detections are more than a report holds ({MAX_DETECTIONS:,}); "
            "raise --threshold, or choose one --mission (auvdetect info lists them)"
        )
    problems = contents.problems
    if (
        threshold is not None
        and threshold > (lowest_found if aboard is None else aboard)
        and any(record.pd for record in contents.coverage)
    ):
        problems.append(
            "Pd and clearance are those of the vehicle's threshold, and overstate a search at this higher one"
        )
    facts = [("Missions", ", ".join(file.label for file in contents.missions))]
    if aboard is not None:
        facts.append(("Threshold aboard", ", ".join(f"{value:.2f}" for value in contents.thresholds)))
    if contents.noted and not contents.problems:
        facts.append(("Faults", "no lost pings, clock jumps or rejected messages"))
    return Mission(
        recordings=sources_of(contents),
        contacts=contents.contacts,
        model=", ".join(contents.models),
        threshold=lowest if threshold is None else max(threshold, lowest),
        lowest_score=lowest,
        threshold_known=aboard is not None or (threshold is not None and threshold >= lowest),
        journal=contents.journal,
        facts=facts,
        problems=problems,
    )


def sources_of(contents: JournalContents) -> list[Source]:
    """One for each stream."""
    detections: dict[str, list[Detection]] = defaultdict(list)
    coverage: dict[str, list[Coverage]] = defaultdict(list)
    for seen in contents.detections:
        detections[seen.stream].append(seen)
    for record in contents.coverage:
        coverage[record.stream].append(record)
    if not (streams := dict.fromkeys([*coverage, *detections])):
        raise InputError(f"{contents.path}: the journal holds no detections and no coverage")
    return [
        Source(stream=name, detections=detections[name], coverage=coverage[name], track=list(_track_of(coverage[name])))
        for name in streams
    ]


def _track_of(coverage: Sequence[Coverage]) -> Iterator[TrackPoint]:
    """A journal holds no navigation, but the inner edge of each innermost outline lies on the track."""
    stretches: dict[tuple[int, str], list[Coverage]] = defaultdict(list)
    for record in coverage:
        if record.outline and record.near_m is not None:
            stretches[record.first_ping, record.side].append(record)
    next_ping = -1
    for (first_ping, side), bands in sorted(stretches.items()):
        inner, *others = sorted(bands, key=lambda band: band.near_m or 0.0)
        ring, shared = inner.outline or (), {corner for band in others for corner in band.outline or ()}
        edges = [edge for edge in zip(ring, (*ring[1:], ring[0]), strict=True) if shared.isdisjoint(edge)]
        if inner.near_m or len(edges) != 1 or first_ping + inner.pings <= next_ping:
            continue
        # Outlines run anticlockwise: with the vehicle on the port side, and against it to starboard.
        start, end = edges[0] if side == "port" else edges[0][::-1]
        if first_ping > next_ping:
            yield TrackPoint(ping=first_ping)
            yield TrackPoint(ping=first_ping, lon=start[0], lat=start[1])
        next_ping = first_ping + inner.pings
        yield TrackPoint(ping=next_ping, lon=end[0], lat=end[1])
