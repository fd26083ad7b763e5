"""An evaluation as text."""

from typing import Any

from auvdetect.text_table import text_table

# The figures of each survey, and of all of them pooled, by name.
Groups = list[tuple[str, dict[str, Any]]]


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
        parts.append(f"Taken as incomplete, so with no frames and no false alarms: {', '.join(figures['incomplete'])}")
    return "\n\n".join(parts)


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
