"""A daemon's journal as the makings of a report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from auvdetect.errors import InputError
from auvdetect.records import Contact, Coverage, Detection
from auvdetect.reports.mission import Source, TrackPoint
from auvdetect.survey.journals import JournalContents, load_journal


def read_streams(path: str) -> tuple[str, list[Source], list[Contact]]:
    """The journal's id, its streams, and its contacts under the ids that the vehicle published."""
    contents = load_journal(path)
    return contents.journal, sources_of(contents), contents.contacts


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
