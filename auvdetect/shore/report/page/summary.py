"""The report's figures as text ready to show. The heading, the summary, the divers' list and the command line share it.

The counts of contacts follow the slider and the verdicts, so the page's `figures.js` works those out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from auvdetect import __version__
from auvdetect.detect.coverage import Totals, totals
from auvdetect.detect.coverage.reasons import reason_of
from auvdetect.shore.report.contents import ReportContents, ReportedRecording, TaskResult, usable_time
from auvdetect.words import count, per_cent_up

_LISTED_GAPS = 20

Fact = tuple[str, str]
Row = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class PageSummary:
    """The rows of the page's tables.

    Attributes:
        headline, facts, task: (label, text). With a task area, the page adds its clearance to the headline.
        clearances: (threshold, text), in rising order. Empty with no task area.
        areas: A row of headings; then what was searched, what was not, and each reason for that.
        not_searched: The same in one line.
        recordings: A row of headings; then each one's name, pings, area searched and area not searched.
        gaps: (kind, area, longitude, latitude), largest first.
        decisions: (number, time, text).
    """

    subtitle: str
    problems: list[str]
    headline: list[Fact]
    clearances: list[tuple[float, str]]
    facts: list[Fact]
    areas: list[Row]
    not_searched: str
    recordings: list[Row]
    task: list[Fact]
    gaps: list[Row]
    decisions: list[Row]


def summarise(contents: ReportContents, names: Sequence[str]) -> PageSummary:
    """`names` are those shown for the recordings."""
    period, inputs, task = _period(contents), _inputs(contents), contents.seabed.task
    pings = sum(recording.pings for recording in contents.recordings)
    facts = [
        ("Recorded", period or "time unknown"),
        ("Input", f"{inputs}, {pings:,} pings"),
        *contents.facts,
        *_threshold_facts(contents),
        *_position_facts(contents),
        *_waterfall_facts(contents),
        ("Model", contents.model or "unknown"),
        ("Made by", f"auvdetect {__version__}"),
    ]
    return PageSummary(
        subtitle=f"{period} · {inputs}" if period else inputs,
        problems=list(contents.problems),
        headline=_headline(contents),
        clearances=[(step.threshold, _per_cent_down(step.clearance)) for step in contents.clearances],
        facts=facts,
        areas=_area_rows(contents),
        not_searched=_not_searched_by_reason(contents),
        recordings=_recording_rows(contents, names),
        task=_task_facts(task) if task else [],
        gaps=_gap_rows(task) if task else [],
        decisions=[(f"{index}", _clock(item.time), item.text) for index, item in enumerate(contents.decisions, 1)],
    )


def heading_lines(contents: ReportContents) -> list[str]:
    """The figures of the seabed in the page's heading as it opens, for the command line."""
    at_start = [step.clearance for step in contents.clearances if step.threshold == contents.threshold]
    facts = [*(("Clearance", _per_cent_down(clearance)) for clearance in at_start), *_headline(contents)]
    scope = "of the task area" if contents.seabed.task else "with each place counted once"
    return [f"{label}: {text} {scope}" for label, text in facts]


def dropout_warning(recordings: Sequence[ReportedRecording]) -> list[str]:
    """One sentence on all the dropouts of the logs, if they have any."""
    dropouts = [(recording, dropout) for recording in recordings for dropout in recording.dropouts]
    if not dropouts:
        return []
    recording, longest = max(dropouts, key=lambda pair: pair[1].length_m)
    where = f"{longest.describe()} after ping {longest.last_ping} of {recording.file}"
    if len(dropouts) == 1:
        return [f"Pings were lost: {where}"]
    length_m = sum(dropout.length_m for _, dropout in dropouts)
    return [f"Pings were lost {count(len(dropouts), 'time')}, over {length_m:,.0f} m in all; the longest is {where}"]


def _area(area_m2: float) -> str:
    """One unit for the whole page, so that its areas can be compared and added."""
    return f"{area_m2:,.0f} m²"


def _per_cent_down(clearance: float | None) -> str:
    """Rounded down, so that it cannot flatter the search."""
    return "unknown" if clearance is None else f"{math.floor(1000 * clearance + 1e-6) / 10:.1f}%"


def _clock(time: float | None) -> str:
    time = usable_time(time)
    return "" if time is None else f"{datetime.fromtimestamp(time, UTC):%H:%M:%S}"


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
        return [("Never seen", per_cent_up(task.never_seen))]
    once = contents.seabed.once
    return [("Searched", _area(once.searched_m2)), ("Not searched", _missed(contents, once))]


def _missed(contents: ReportContents, areas: Totals) -> str:
    return ("≥ " if any(_unmeasured_reasons(contents)) else "") + _area(areas.missed_m2)


def _threshold_facts(contents: ReportContents) -> list[Fact]:
    if not contents.threshold_known:
        return [("Threshold", f"the journal does not record the threshold; scores start at {contents.threshold:.2f}")]
    if contents.journal and contents.lowest_score == contents.threshold:
        reach = "a journal holds nothing weaker"
    else:
        reach = f"the report holds scores down to {contents.lowest_score:.2f}"
    return [("Threshold", f"starts at {contents.threshold:.2f}; {reach}")]


def _position_facts(contents: ReportContents) -> list[Fact]:
    facts, coverage = [], contents.coverage
    unplaced_m2 = totals(record for record in coverage if not record.outline).covered_m2
    if unplaced_m2 and any(record.outline for record in coverage):
        facts.append(("Seabed with no position", f"{_area(unplaced_m2)}, which is not on the map"))
    unplaced = sum(not any(record.outline for record in recording.coverage) for recording in contents.recordings)
    if unplaced:
        noun = "streams" if contents.journal else "files"
        text = f"{unplaced} of the {noun} hold no positions, so sizes and areas may rest on an assumed scale"
        facts.append(("Scale", text))
    return facts


def _waterfall_facts(contents: ReportContents) -> list[Fact]:
    tiles = [tile for recording in contents.recordings for tile in recording.waterfall.tiles]
    columns, samples = min(
        ((tile.side_columns, tile.samples) for tile in tiles), key=lambda pair: pair[0] / pair[1], default=(0, 0)
    )
    if columns >= samples:
        return []
    return [
        ("Waterfall", f"reduced to keep the page small: at worst, {samples:,} samples a side to {columns:,} pixels")
    ]


def _area_rows(contents: ReportContents) -> list[Row]:
    """With a task area they are of that alone, and add up to it."""
    if task := contents.seabed.task:
        headings, columns = ["In the task area"], [task.areas]
    else:
        headings, columns = ["Each place once", "Summed over passes"], [contents.seabed.once, totals(contents.coverage)]
    rows = [
        ("", *headings),
        ("Searched", *(_area(areas.searched_m2) for areas in columns)),
        ("Not searched", *(_area(areas.missed_m2) if task else _missed(contents, areas) for areas in columns)),
    ]
    unmeasured = set() if task else _unmeasured_reasons(contents)
    for reason in _largest_first(*columns):
        more = " and an unknown area" if reason in unmeasured else ""
        cells = [_area(areas.not_searched_m2.get(reason, 0.0)) + more for areas in columns]
        rows.append((f"· {reason}", *cells))
    return rows


def _not_searched_by_reason(contents: ReportContents) -> str:
    _, _, (_, total, *_), *reasons = _area_rows(contents)
    parts = [f"{label.removeprefix('· ')} {text}" for label, text, *_ in reasons if text != _area(0)]
    return f"{total} ({', '.join(parts)})" if parts else total


def _largest_first(first: Totals, *others: Totals) -> list[str]:
    """The reasons of any of these, by their area in the first."""
    reasons = dict.fromkeys(reason for areas in (first, *others) for reason in areas.not_searched_m2)
    return sorted(reasons, key=lambda reason: -first.not_searched_m2.get(reason, 0.0))


def _unmeasured_reasons(contents: ReportContents) -> set[str | None]:
    return {reason_of(record) for record in contents.coverage if record.area_m2 is None}


def _recording_rows(contents: ReportContents, names: Sequence[str]) -> list[Row]:
    rows: list[Row] = [("", "Pings", "Searched", "Not searched")]
    for name, recording in zip(names, contents.recordings, strict=True):
        areas = totals(recording.coverage)
        rows.append((name, f"{recording.pings:,}", _area(areas.searched_m2), _area(areas.missed_m2)))
    return rows


def _task_facts(task: TaskResult) -> list[Fact]:
    gaps = f"{len(task.gaps):,}, of {_area(sum(gap.area_m2 for gap in task.gaps))}," if task.gaps else "none"
    return [
        ("Area", f"{_area(task.area_m2)}, from {task.name}"),
        ("Never seen", per_cent_up(task.never_seen)),
        ("Gaps", f"{gaps} at the starting threshold"),
    ]


def _gap_rows(task: TaskResult) -> list[Row]:
    return [
        (gap.kind.replace("pd", "Pd"), _area(gap.area_m2), f"{gap.inside[0]:.6f}", f"{gap.inside[1]:.6f}")
        for gap in task.gaps[:_LISTED_GAPS]
    ]
