"""Checks that each figure is the same in a report's heading, its Summary, its divers' list and on the command line."""

import re

import pytest

_PAIRS = "[...document.querySelectorAll('{} dt')].map((dt) => [dt.textContent, dt.nextSibling.textContent])"
_ROWS = "[...document.querySelectorAll('#summary tr')].map((row) => [...row.cells].map((cell) => cell.textContent))"


def numbers(text):
    return [float(number.replace(",", "")) for number in re.findall(r"-?\d[\d,]*(?:\.\d+)?", text)]


def _area_m2(label, printed):
    """As a command prints it, to within its rounding."""
    number, unit = re.search(rf"{label} ([\d,.]+) (k?m²)", printed).groups()
    scale = 1e6 if unit == "km²" else 1
    return pytest.approx(numbers(number)[0] * scale, abs=max(scale / 2000, 1))


def check_figures(tab, *, report=None, detect=None, assess=None):
    """The others are what `report`, `detect --contacts` and `assess` printed for the same input. Gives the heading."""
    tab.run("fillDiversList(app), 0")
    heading, divers = (dict(tab.run(_PAIRS.format(part))) for part in ("header", "#divers-search"))
    summary = {label: cells for label, *cells in tab.run(_ROWS)}
    has_task = "Never seen" in heading

    total, reasons = summary["Contacts"][0].split(";")[0].split(": ")
    counts = [numbers(reason)[0] for reason in reasons.split(", ")]
    assert heading["Contacts"] == total and sum(counts) == numbers(total)[0] == tab.run("app.shown.length")
    rate, inside, summed_m2 = numbers(summary["Alarms"][0])
    assert rate == pytest.approx(1e6 * inside / summed_m2, rel=1e-3, abs=0.5)

    searched, missed = (numbers(summary[label][0])[0] for label in ("Searched", "Not searched"))
    by_reason = [cells for label, cells in summary.items() if label.startswith("· ")]
    assert sum(numbers(cells[0])[0] for cells in by_reason) == pytest.approx(missed, abs=len(by_reason))
    assert divers["Not searched"].startswith(summary["Not searched"][0])
    if has_task:
        figures = ("Clearance", "Never seen")
        assert searched + missed == pytest.approx(numbers(summary["Area"][0])[0], rel=0.005)
    else:
        figures = ("Searched", "Not searched")
        assert searched <= summed_m2 == numbers(summary["Searched"][1])[0]
    for label in figures:
        assert summary[label][0].startswith(heading[label]) and divers[label].startswith(heading[label])
        assert report is None or f"\n{label}: {heading[label]} " in report
    assert report is None or re.search(f": {heading['Contacts']} contacts? to review", report)

    if detect is not None:
        assert numbers(re.search(r"([\d,]+) contacts? from", detect)[1]) == counts[:1]
        assert summed_m2 == _area_m2("Searched:", detect)
        assert has_task or numbers(summary["Not searched"][1])[0] == _area_m2("Not searched:", detect)
        # It gives no rate for a journal.
        assert "Mission" in detect or f"Alarms: {summary['Alarms'][0].split(':')[0]}" in detect
    if assess is not None:
        assert f"Never seen: {heading['Never seen']} " in assess
        assert numbers(summary["Area"][0])[0] == _area_m2(r"Clearance: \S+ over", assess)
        assert summed_m2 == _area_m2(r"Claimed Pd: \S+ over", assess)
    return heading
