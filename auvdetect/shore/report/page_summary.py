"""The report's summary, as text ready to show."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from auvdetect import __version__
from auvdetect.detect.coverage import Totals, in_searched, totals
from auvdetect.detect.coverage.reasons import reason_of
from auvdetect.shore.report.mission import Mission
from auvdetect.shore.report.seabed import Task
from auvdetect.words import area

_LISTED_GAPS = 20


@dataclass(frozen=True)
class Summary:
    subtitle: str
    headline: list[tuple[str, str]]
    facts: list[tuple[str, str]]
    areas: list[tuple[str, str, str]]
    recordings: list[tuple[str, str, str, str]]
    task: list[tuple[str, str]]
    gaps: list[tuple[str, str, str, str]]


def summarise(mission: Mission, names: list[str]) -> Summary:
    """`names` are those shown for the recordings."""
    coverage = mission.coverage
    once, summed = mission.seabed.once, totals(coverage)
    count, noun = len(mission.recordings), "stream" if mission.journal else "file"
    source = f"{count} {noun}{'' if count == 1 else 's'}" + (" of a journal" if mission.journal else "")
    period = _period(mission)
    strong = sum(contact.score >= mission.threshold for contact in mission.contacts)
    facts = [
        ("Recorded", period or "time unknown"),
        ("Input", f"{source}, {sum(recording.pings for recording in mission.recordings):,} pings"),
        *mission.facts,
        ("Contacts", f"{strong:,} {_limit(mission)}"),
    ]
    if once.searched_m2:
        density = _in_searched_seabed(mission) / once.searched_m2 * 1e6
        facts.append(("Density", f"{density:,.0f} contacts in searched seabed for each km² of it"))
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
    unknown = " and an unknown area"
    areas = [
        (
            "Searched" if reason is None else f"Not searched: {reason}",
            area(_part(once, reason)) + unknown * (reason in unmeasured),
            ""
            if reason in mission.seabed.unrecorded
            else area(_part(summed, reason)) + unknown * (reason in unmeasured),
        )
        for reason in [
            None,
            *sorted(once.not_searched_m2 | summed.not_searched_m2, key=lambda reason: -_part(once, reason)),
        ]
    ]
    recordings = [
        (name, f"{recording.pings:,}", *_totals(totals(recording.coverage)))
        for name, recording in zip(names, mission.recordings, strict=True)
    ]
    searched, not_searched = _totals(once)
    subtitle = " · ".join(filter(None, [period, source]))
    headline = [("Searched", searched), ("Not searched", "≥ " * any(unmeasured) + not_searched)]
    if not (task := mission.seabed.task):
        return Summary(subtitle, headline, facts, areas, recordings, [], [])
    headline = [("Clearance", _clearance(task)), ("Never seen", _never_seen(task))]
    gaps = [
        (gap.kind.replace("pd", "Pd"), area(gap.area_m2), f"{gap.inside[0]:.6f}", f"{gap.inside[1]:.6f}")
        for gap in task.gaps[:_LISTED_GAPS]
    ]
    return Summary(subtitle, headline, facts, areas, recordings, _task_facts(task), gaps)


def _task_facts(task: Task) -> list[tuple[str, str]]:
    missed = sorted(task.areas.not_searched_m2.items(), key=lambda item: -item[1])
    return [
        ("Area", f"{area(task.areas.covered_m2)}, from {task.name}"),
        ("Clearance", _clearance(task) + (": the coverage states no Pd" if task.clearance is None else "")),
        ("Never seen", _never_seen(task)),
        ("Gaps", f"{len(task.gaps):,}, of {area(sum(gap.area_m2 for gap in task.gaps))} in all"),
        ("Searched", area(task.areas.searched_m2)),
        *((f"Not searched: {reason}", area(area_m2)) for reason, area_m2 in missed),
    ]


def _clearance(task: Task) -> str:
    """Rounded down, as `_never_seen` is rounded up: neither may flatter the search."""
    return "unknown" if task.clearance is None else f"{math.floor(1000 * task.clearance + 1e-6) / 10:.1f}%"


def _never_seen(task: Task) -> str:
    return f"{max(math.ceil(1000 * task.never_seen - 1e-6), 0) / 10:.1f}%"


def _limit(mission: Mission) -> str:
    if mission.threshold_known:
        return f"at the threshold of {mission.threshold:.2f}"
    return f"with scores from {mission.threshold:.2f}; the journal does not record the threshold"


def _in_searched_seabed(mission: Mission) -> int:
    """Contacts at the threshold with a detection where its own pass searched."""
    inside = {
        seen.id
        for recording in mission.recordings
        for seen in in_searched(recording.detections, recording.coverage)
        if seen.score >= mission.threshold
    }
    return sum(not inside.isdisjoint(contact.detections) for contact in mission.contacts)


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
