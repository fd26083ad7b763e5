"""A daemon's journal as the makings of a report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from auvdetect.errors import InputError
from auvdetect.onboard.journal import read_journal
from auvdetect.records import Contact, Coverage, Detection
from auvdetect.reports.mission import Source, TrackPoint
from auvdetect.survey.report_contacts import fuse_after


def read_streams(path: str) -> tuple[str, list[Source], list[Contact]]:
    """The journal's id, its streams, and its contacts under the ids that the vehicle published."""
    journal = path
    detections: dict[str, dict[int, Detection]] = defaultdict(dict)
    coverage: dict[str, list[Coverage]] = defaultdict(list)
    contacts: dict[int, Contact] = {}
    for record in read_journal(path):
        journal = record.get("journal") or journal
        if record["type"] == "detection":
            detections[record["stream"]][record["id"]] = Detection.from_dict(record)
        elif record["type"] == "coverage":
            coverage[record["stream"]].append(Coverage.from_dict(record))
        elif record["type"] == "contact":
            contact = contacts[record["id"]] = Contact.from_dict(record)
            for ended in contact.replaces:
                contacts.pop(ended, None)
    recordings = [
        Source(
            stream=stream,
            detections=list(detections[stream].values()),
            coverage=coverage[stream],
            track=list(_track_of(coverage[stream])),
        )
        for stream in dict.fromkeys([*coverage, *detections])
    ]
    if not recordings:
        raise InputError(f"{path}: the journal holds no detections and no coverage")
    return journal, recordings, _mended(contacts, [seen for part in recordings for seen in part.detections])


def _mended(contacts: dict[int, Contact], detections: list[Detection]) -> list[Contact]:
    """Damage may have taken a contact and left its detections, or the reverse. No detection goes unshown."""
    unclaimed = {detection.id: detection for detection in detections}
    mended = []
    for contact in contacts.values():
        if found := tuple(number for number in contact.detections if unclaimed.pop(number, None)):
            mended.append(replace(contact, detections=found))
    return mended + fuse_after(list(contacts.values()), list(unclaimed.values()))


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
