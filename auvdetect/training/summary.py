"""An evaluation, or a comparison of models, as text."""

from typing import Any

from auvdetect.text_table import text_table
from auvdetect.words import count, printable

# The figures of each survey, and of all of them pooled, by name.
Groups = list[tuple[str, dict[str, Any]]]
_INCOMPLETE = "Taken as incomplete, so with no frames and no false alarms: "


def summary(figures: dict[str, Any]) -> str:
    """The tables that `auvdetect evaluate` prints, from `Evaluation.to_dict`."""
    groups = list(figures["surveys"].items())
    if len(groups) > 1:
        groups.append(("pooled", figures["pooled"]))
    title = "Pd of all objects, by false alarms a frame (95% interval over runs)"
    parts = [
        _by_alarms_a_frame(title, groups, "objects", "pd"),
        _by_alarms_a_frame("Pd of MILCO", groups, "milco", "pd_milco"),
    ]
    if scaled := [(name, own) for name, own in groups if own["pd_per_km2"]]:
        parts.append(_by_alarms_per_km2(scaled))
    if bands := figures["pooled"]["by_range"]:
        parts.append(_by_range(groups, bands))
    parts.append(_at_threshold(groups))
    if figures["incomplete"]:
        parts.append(_INCOMPLETE + ", ".join(figures["incomplete"]))
    return "\n\n".join(parts)


def side_by_side(comparison: dict[str, Any]) -> str:
    """A table for each survey with a column for each model, from `ModelComparison.to_dict`."""
    models = comparison["models"]
    groups = [(name, [model["surveys"][name] for model in models]) for name in models[0]["surveys"]]
    if len(groups) > 1:
        groups.append(("pooled", [model["pooled"] for model in models]))
    headings = ["", *(printable(model["name"]) for model in models)]
    parts = []
    for name, figures in groups:
        columns = [_measures(own) for own in figures]
        rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
        parts.append(_table(f"{name}: {figures[0]['frames']:.0f} frames", headings, rows))
    parts.append(f"In brackets: the gain over {headings[1]}, with its 95% interval if there are three runs or more.")
    for model in models:
        name = printable(model["name"])
        if own := model["own_verdicts"]:
            parts.append(
                f"{own} of {count(comparison['verdicts'], 'verdict')} came from a report of {name}. What it missed has "
                "no verdict unless it was marked, which flatters its Pd. What only another model finds is not "
                "reviewed, which flatters that model's false alarms."
            )
        if seen := model["seen_in_training"]:
            parts.append(f"{name} was trained on {seen} of these recordings, which flatters it.")
    if incomplete := models[0]["incomplete"]:
        parts.append(_INCOMPLETE + ", ".join(incomplete))
    return "\n\n".join(parts)


def _measures(own: dict[str, Any]) -> dict[str, str]:
    """One model's column, by the label of each row."""
    column = {"objects": str(own["objects"])}
    for rate, pd in own["pd"].items():
        cell = _number(pd)
        if (gain := own.get("pd_gain", {}).get(rate)) is not None:
            interval = own["pd_gain_interval"][rate]
            cell += f" ({gain:+.2f}; {interval[0]:+.2f} to {interval[1]:+.2f})" if interval else f" ({gain:+.2f})"
        column[f"Pd at {rate} false a frame"] = cell
    at_threshold = own["at_threshold"]
    return column | {
        "Pd at its threshold": _number(at_threshold["pd"]),
        "  false alarms": _number(at_threshold["false_alarms"], 0),
        "  per km²": _number(at_threshold["false_alarms_per_km2"], 0),
        "  not reviewed": str(at_threshold["not_reviewed"]),
        "reach a candidate": _number(own["candidate_recall"]),
        "AUC": _number(own["auc"], 3),
    }


def _by_alarms_a_frame(title: str, groups: Groups, count_key: str, pd_key: str) -> str:
    rows = []
    for name, own in groups:
        cells = [name, f"{own['frames']:.0f}", str(own[count_key])]
        for rate, pd in own[pd_key].items():
            cell = _number(pd)
            if interval := own[f"{pd_key}_interval"][rate]:
                cell += f" ({interval[0]:.2f}-{interval[1]:.2f})"
            cells.append(cell)
        rows.append(cells)
    rates = groups[0][1][pd_key]
    return _table(title, ["survey", "frames", "objects", *(f"at {rate}" for rate in rates)], rows)


def _by_alarms_per_km2(groups: Groups) -> str:
    rates = groups[0][1]["pd_per_km2"]
    rows = [[name, *map(_number, own["pd_per_km2"].values())] for name, own in groups]
    return _table("Pd by false alarms per km²", ["survey", *(f"at {rate}" for rate in rates)], rows)


def _by_range(groups: Groups, bands: list[dict[str, Any]]) -> str:
    rows = []
    for name, own in groups:
        cells = ["-"] * len(bands)
        for i, band in enumerate(own["by_range"]):
            if band["objects"]:
                cells[i] = f"{_number(band['pd'])} of {band['objects']}"
        rows.append([name, *cells])
    headings = ["survey", *(f"{band['near_m']}-{band['far_m']} m" for band in bands)]
    return _table("Pd at the model's threshold, by ground range", headings, rows)


def _at_threshold(groups: Groups) -> str:
    headings = ["survey", "Pd", "false a frame", "per km²", "not reviewed", "reach a candidate", "AUC", "TPR", "FPR"]
    rows = [
        [
            name,
            _number(own["at_threshold"]["pd"]),
            _number(own["at_threshold"]["false_alarms_a_frame"]),
            _number(own["at_threshold"]["false_alarms_per_km2"], 0),
            str(own["at_threshold"]["not_reviewed"]),
            _number(own["candidate_recall"]),
            *(_number(own[key], 3) for key in ("auc", "tpr", "fpr")),
        ]
        for name, own in groups
    ]
    return _table("At the model's threshold, and over candidates", headings, rows)


def _number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _table(title: str, headings: list[str], rows: list[list[str]]) -> str:
    return f"{title}\n{text_table(headings, rows, left_aligned=len(headings))}"
