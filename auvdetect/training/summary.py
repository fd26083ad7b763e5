"""An evaluation as text."""

from typing import Any


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _table(title: str, head: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in (head, *rows)]
    return "\n".join([title, *(line.rstrip() for line in lines)])


def _pd_table(title: str, groups: list[tuple[str, dict[str, Any]]], count: str, key: str) -> str:
    rows = []
    for name, own in groups:
        cells = [name, f"{own['frames']:.0f}", str(own[count])]
        for rate, pd in own[key].items():
            interval = own[f"{key}_interval"][rate]
            cells.append(_share(pd) + (" ({:.2f}-{:.2f})".format(*interval) if interval else ""))
        rows.append(cells)
    return _table(title, ["survey", "frames", "objects", *(f"at {rate}" for rate in groups[0][1][key])], rows)


def summary(figures: dict[str, Any]) -> str:
    """The tables that `auvdetect evaluate` prints, from `Evaluation.to_dict`."""
    groups = [*figures["surveys"].items(), *([("pooled", figures["pooled"])] if len(figures["surveys"]) > 1 else [])]
    tables = [
        _pd_table("Pd of all objects, by false alarms a frame (95% interval over runs)", groups, "objects", "pd"),
        _pd_table("Pd of MILCO", groups, "milco", "pd_milco"),
    ]
    if scaled := [(name, own["pd_per_km2"]) for name, own in groups if own["pd_per_km2"]]:
        rows = [[name, *map(_share, pds.values())] for name, pds in scaled]
        tables.append(_table("Pd by false alarms per km²", ["survey", *(f"at {rate}" for rate in scaled[0][1])], rows))
    if bands := figures["pooled"]["by_range"]:
        rows = []
        for name, own in groups:
            cells = [
                f"{_share(band['pd'])} of {band['objects']}" if band["objects"] else "-" for band in own["by_range"]
            ]
            rows.append([name, *cells, *["-"] * (len(bands) - len(cells))])
        head = ["survey", *(f"{band['near_m']}-{band['far_m']} m" for band in bands)]
        tables.append(_table("Pd at the model's threshold, by ground range", head, rows))
    rows = []
    for name, own in groups:
        at = own["at_threshold"]
        alarms = _number(at["false_alarms_a_frame"], 2), _number(at["false_alarms_per_km2"], 0), str(at["not_reviewed"])
        candidates = _share(own["candidate_recall"]), *(_number(own[key]) for key in ("auc", "tpr", "fpr"))
        rows.append([name, _share(at["pd"]), *alarms, *candidates])
    head = ["survey", "Pd", "false a frame", "per km²", "not reviewed", "reach a candidate", "AUC", "TPR", "FPR"]
    tables.append(_table("At the model's threshold, and over candidates", head, rows))
    if figures["incomplete"]:
        tables.append(f"Taken as incomplete, so with no frames and no false alarms: {', '.join(figures['incomplete'])}")
    return "\n\n".join(tables)
