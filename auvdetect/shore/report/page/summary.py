"""The report's summary, as text ready to show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from auvdetect import __version__
from auvdetect.detect.coverage import Totals, in_searched, totals
from auvdetect.detect.coverage.reasons import reason_of
from auvdetect.shore.report.contents import ReportContents, TaskResult
from auvdetect.words import area, count

_LISTED_GAPS = 20

Fact = tuple[str, str]


@dataclass(frozen=True)
class PageSummary:
    """The rows of the page's tables.

    Attributes:
        headline, facts, task: (label, text).
        areas: (searched or why not, the area with each place once, the area summed over passes).
        recordings: (name, pings, area searched, area not searched).
        gaps: (kind, area, longitude, latitude), largest first.
    """

    subtitle: str
    headline: list[Fact]
    facts: list[Fact]
    areas: list[tuple[str, str, str]]
    recordings: list[tuple[str, str, str, str]]
    task: list[Fact]
    gaps: list[tuple[str, str, str, str]]


def summarise(contents: ReportContents, names: Sequence[str]) -> PageSummary:
    """`names` are those shown for the recordings."""
    period, inputs, task = _period(contents), _inputs(contents), contents.seabed.task
    pings = sum(recording.pings for recording in contents.recordings)
    facts = [
        ("Recorded", period or "time unknown"),
        ("Input", f"{inputs}, {pings:,} pings"),
        *contents.facts,
        *_contact_facts(contents),
        *_position_facts(contents),
        ("Model", contents.model or "unknown"),
        ("Made by", f"auvdetect {__version__}"),
    ]
    recordings = []
    for name, recording in zip(names, contents.recordings, strict=True):
        areas = totals(recording.coverage)
        recordings.append((name, f"{recording.pings:,}", area(areas.searched_m2), area(areas.missed_m2)))
    return PageSummary(
        subtitle=f"{period} · {inputs}" if period else inputs,
        headline=_headline(contents),
        facts=facts,
        areas=_area_rows(contents),
        recordings=recordings,
        task=_task_facts(task) if task else [],
        gaps=_gap_rows(task) if task else [],
    )


def _period(contents: ReportContents) -> str:
    times = [time for recording in contents.recordings for time in recording.times]
    if not times:
        return ""
    start, end = datetime.fromtimestamp(min(times), UTC), datetime.fromtimestamp(max(times), UTC)
    end_format = "%H:%M" if end.date() == start.date() else "%Y-%m-%d %H:%M"
    period = f"{start:%Y-%m-%d %H:%M} to {end.strftime(end_format)} UTC"
    return f"detections from {period}" if contents.journal else period


def _inputs(contents: ReportContents) -> str:
    files = sum(recording.file is not None for recording in contents.recordings)
    streams = len(contents.recordings) - files
    parts = []
    if files:
        parts.append(count(files, "file"))
    if streams:
        parts.append(f"{count(streams, 'stream')} of a journal")
    return " and ".join(parts)


def _headline(contents: ReportContents) -> list[Fact]:
    if task := contents.seabed.task:
        return [("Clearance", _clearance(task)), ("Never seen", _never_seen(task))]
    once = contents.seabed.once
    at_least = "≥ " if any(_unmeasured_reasons(contents)) else ""
    return [("Searched", area(once.searched_m2)), ("Not searched", at_least + area(once.missed_m2))]


def _contact_facts(contents: ReportContents) -> list[Fact]:
    strong = [contact for contact in contents.contacts if contact.score >= contents.threshold]
    weaker = len(contents.contacts) - len(strong)
    if contents.threshold_known:
        limit = f"at the threshold of {contents.threshold:.2f}"
    else:
        limit = f"with scores from {contents.threshold:.2f}; the journal does not record the threshold"
    facts = [("Contacts", f"{len(strong):,} {limit}")]

    if searched_m2 := contents.seabed.once.searched_m2:
        per_km2 = _contacts_in_searched_seabed(contents) / searched_m2 * 1e6
        facts.append(("Density", f"{per_km2:,.0f} contacts in searched seabed for each km² of it"))
    if contents.journal and not weaker:
        facts.append(("Weaker", "none: a journal holds only what passed the vehicle's threshold"))
    else:
        facts.append(("Weaker", f"{weaker:,} more, down to {contents.lowest_score:.2f}"))
    if unplaced := sum(contact.lat is None for contact in strong):
        facts.append(("Not on the map", f"{unplaced:,} of the contacts, for want of a position"))
    return facts


def _contacts_in_searched_seabed(contents: ReportContents) -> int:
    """Contacts at the threshold with a detection where its own pass searched."""
    inside: set[int] = set()
    for recording in contents.recordings:
        searched = in_searched(recording.detections, recording.coverage)
        inside.update(seen.id for seen in searched if seen.score >= contents.threshold)
    return sum(not inside.isdisjoint(contact.detections) for contact in contents.contacts)


def _position_facts(contents: ReportContents) -> list[Fact]:
    facts, coverage = [], contents.coverage
    unplaced_m2 = totals(record for record in coverage if not record.outline).covered_m2
    if unplaced_m2 and any(record.outline for record in coverage):
        facts.append(("Seabed with no position", f"{area(unplaced_m2)}, counted below but not on the map"))
    unplaced = sum(not any(record.outline for record in recording.coverage) for recording in contents.recordings)
    if unplaced:
        noun = "streams" if contents.journal else "files"
        text = f"{unplaced} of the {noun} hold no positions, so sizes and areas may rest on an assumed scale"
        facts.append(("Scale", text))
    return facts


def _area_rows(contents: ReportContents) -> list[tuple[str, str, str]]:
    """Searched first, and then each reason for not searching, by area."""
    once, summed = contents.seabed.once, totals(contents.coverage)
    unmeasured = _unmeasured_reasons(contents)
    reasons = sorted(once.not_searched_m2 | summed.not_searched_m2, key=lambda reason: -_area_m2(once, reason))
    rows = []
    for reason in [None, *reasons]:
        label = "Searched" if reason is None else f"Not searched: {reason}"
        more = " and an unknown area" if reason in unmeasured else ""
        # Seabed that no record speaks of belongs to no pass.
        of_passes = "" if reason in contents.seabed.unrecorded else area(_area_m2(summed, reason)) + more
        rows.append((label, area(_area_m2(once, reason)) + more, of_passes))
    return rows


def _unmeasured_reasons(contents: ReportContents) -> set[str | None]:
    return {reason_of(record) for record in contents.coverage if record.area_m2 is None}


def _area_m2(areas: Totals, reason: str | None) -> float:
    return areas.searched_m2 if reason is None else areas.not_searched_m2.get(reason, 0.0)


def _task_facts(task: TaskResult) -> list[Fact]:
    why_unknown = ": the coverage states no Pd" if task.clearance is None else ""
    largest_first = sorted(task.areas.not_searched_m2.items(), key=lambda item: -item[1])
    return [
        ("Area", f"{area(task.areas.covered_m2)}, from {task.name}"),
        ("Clearance", _clearance(task) + why_unknown),
        ("Never seen", _never_seen(task)),
        ("Gaps", f"{len(task.gaps):,}, of {area(sum(gap.area_m2 for gap in task.gaps))} in all"),
        ("Searched", area(task.areas.searched_m2)),
        *((f"Not searched: {reason}", area(area_m2)) for reason, area_m2 in largest_first),
    ]


def _gap_rows(task: TaskResult) -> list[tuple[str, str, str, str]]:
    return [
        (gap.kind.replace("pd", "Pd"), area(gap.area_m2), f"{gap.inside[0]:.6f}", f"{gap.inside[1]:.6f}")
        for gap in task.gaps[:_LISTED_GAPS]
    ]


def _clearance(task: TaskResult) -> str:
    """Rounded down, as `_never_seen` is rounded up: neither may flatter the search."""
    return "unknown" if task.clearance is None else f"{math.floor(1000 * task.clearance + 1e-6) / 10:.1f}%"


def _never_seen(task: TaskResult) -> str:
    return f"{max(math.ceil(1000 * task.never_seen - 1e-6), 0) / 10:.1f}%"
