"""The report's summary, as text ready to show."""

from dataclasses import dataclass
from datetime import UTC, datetime

from auvdetect import __version__
from auvdetect.detect.coverage import Totals, totals
from auvdetect.reports.mission import Mission
from auvdetect.reports.seabed import distinct_areas, reason_of
from auvdetect.words import area


@dataclass(frozen=True)
class Summary:
    subtitle: str
    searched: str
    not_searched: str
    facts: list[tuple[str, str]]
    areas: list[tuple[str, str, str]]
    recordings: list[tuple[str, str, str, str]]


def summarise(mission: Mission, names: list[str]) -> Summary:
    """`names` are those shown for the recordings."""
    coverage = [record for recording in mission.recordings for record in recording.coverage]
    once, summed = distinct_areas(coverage), totals(coverage)
    count, noun = len(mission.recordings), "stream" if mission.journal else "file"
    source = f"{count} {noun}{'' if count == 1 else 's'}" + (" of a journal" if mission.journal else "")
    period = _period(mission)
    strong = sum(contact.score >= mission.threshold for contact in mission.contacts)
    facts = [
        ("Recorded", period or "time unknown"),
        ("Input", f"{source}, {sum(recording.pings for recording in mission.recordings):,} pings"),
        ("Contacts", f"{strong:,} at the threshold of {mission.threshold:.2f}"),
    ]
    if once.searched_m2:
        facts.append(("Density", f"{strong / once.searched_m2 * 1e6:,.0f} contacts for each km² searched"))
    if mission.journal and strong == len(mission.contacts):
        facts.append(("Weaker", "none: a journal holds only what passed the vehicle's threshold"))
    else:
        facts.append(("Weaker", f"{len(mission.contacts) - strong:,} more, down to {mission.lowest_score:.2f}"))
    if unplaced := sum(contact.lat is None and contact.score >= mission.threshold for contact in mission.contacts):
        facts.append(("Not on the map", f"{unplaced:,} of the contacts, for want of a position"))
    if any(record.outline for record in coverage) and (
        off_map := totals(record for record in coverage if not record.outline).covered_m2
    ):
        facts.append(("Seabed with no position", f"{area(off_map)}, counted below but not on the map"))
    if assumed := sum(not any(record.outline for record in part.coverage) for part in mission.recordings):
        facts.append(
            ("Scale", f"{assumed} of the {noun}s hold no positions, so sizes and areas may rest on an assumed scale")
        )
    facts += [("Model", mission.model or "unknown"), ("Made by", f"auvdetect {__version__}")]

    unmeasured = {reason_of(record) for record in coverage if record.area_m2 is None}
    areas = [
        (
            "Searched" if reason is None else f"Not searched: {reason}",
            area(_part(once, reason)) + " and an unknown area" * (reason in unmeasured),
            area(_part(summed, reason)) + " and an unknown area" * (reason in unmeasured),
        )
        for reason in [None, *sorted(summed.not_searched_m2, key=lambda reason: -_part(once, reason))]
    ]
    recordings = [
        (name, f"{recording.pings:,}", *_totals(totals(recording.coverage)))
        for name, recording in zip(names, mission.recordings, strict=True)
    ]
    searched, not_searched = _totals(once)
    subtitle = " · ".join(filter(None, [period, source]))
    return Summary(subtitle, searched, "≥ " * any(unmeasured) + not_searched, facts, areas, recordings)


def _part(areas: Totals, reason: str | None) -> float:
    return areas.searched_m2 if reason is None else areas.not_searched_m2.get(reason, 0.0)


def _totals(areas: Totals) -> tuple[str, str]:
    return area(areas.searched_m2), area(areas.missed_m2)


def _period(mission: Mission) -> str:
    times = [span for recording in mission.recordings for span in recording.times]
    if not times:
        return ""
    start, end = (datetime.fromtimestamp(time, UTC) for time in (min(times), max(times)))
    period = f"{start:%Y-%m-%d %H:%M} to {end:{'%H:%M' if end.date() == start.date() else '%Y-%m-%d %H:%M'}} UTC"
    return f"detections from {period}" if mission.journal else period
