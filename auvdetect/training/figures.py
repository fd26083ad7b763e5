"""Pictures of an evaluation: the detection curve, and contact sheets of misses and false alarms."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from auvdetect.files import PathLike, atomic_writer
from auvdetect.formats import InputOptions
from auvdetect.records import SIDES, Array, Swath
from auvdetect.training.evaluate import Evaluation
from auvdetect.training.recordings import ScannedRecording
from auvdetect.training.scoring import Curve

SHEET_COLUMNS, SHEET_TILES = 10, 80
# A tile reaches this far either way along track, toward the sonar, and away from it.
ALONG_M, NEAR_M, FAR_M = 2.5, 3.0, 4.0


class _Tile(NamedTuple):
    score: float
    recording: ScannedRecording
    place: tuple[int, int, int]


def _save(figure: Figure, path: Path) -> Path:
    with atomic_writer(path) as stream:
        figure.savefig(stream, format="png", dpi=110)
    return path


def _draw_curve(evaluation: Evaluation) -> Figure:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes, rates = figure.subplots(), np.geomspace(0.03, 16, 120)
    groups = evaluation.surveys()
    for name, outcomes in [*(groups.items() if len(groups) > 1 else []), ("all", evaluation.outcomes)]:
        curve = Curve(outcomes)
        if len(curve.found_at) and curve.frames:
            style = {"color": "black", "linewidth": 2.5} if outcomes is evaluation.outcomes else {"linewidth": 1}
            label = f"{name} ({len(curve.found_at)} objects)".replace("$", r"\$").lstrip("_")
            axes.plot(rates, [curve.pd(rate) or 0.0 for rate in rates], drawstyle="steps-post", label=label, **style)
    axes.set(xscale="log", xlabel="False alarms a frame", ylabel="Share of objects found", ylim=(0, 1.02))
    axes.set_xticks((0.06, 0.25, 1, 4, 16), ("0.06", "0.25", "1", "4", "16"))
    axes.grid(alpha=0.3)
    if axes.lines:
        axes.legend(loc="lower right")
    return figure


def _pings_around(tile: _Tile, swath: Swath) -> list[Array]:
    """The part of a tile that lies in one swath, a ping at a time. It is 0 beyond either end of the ping."""
    side, ping, sample = tile.place
    echoes, scan = getattr(swath, SIDES[side]), tile.recording.scan
    if echoes is None:
        return []
    reach = round(ALONG_M / scan.ping_m)
    start = max(ping - reach - swath.first_ping, 0)
    stop = max(ping + reach + 1 - swath.first_ping, 0)
    across = sample + np.arange(-round(NEAR_M / scan.sample_m), round(FAR_M / scan.sample_m))
    inside = (across >= 0) & (across < swath.samples)
    return list(np.nan_to_num(echoes[start:stop].take(across, axis=1, mode="clip")) * inside)


def _crops(tiles: Sequence[_Tile], inputs: InputOptions) -> list[Array]:
    """The raw echoes around each tile, near to far. Each recording is read once."""
    tiles_by_path = defaultdict(list)
    for i, tile in enumerate(tiles):
        tiles_by_path[tile.recording.path].append(i)
    rows: list[list[Array]] = [[] for _ in tiles]
    for path, indices in tiles_by_path.items():
        for swath in inputs.read(path, 256):
            for i in indices:
                rows[i] += _pings_around(tiles[i], swath)
    return [np.array(own, np.float32) if own else np.zeros((1, 1), np.float32) for own in rows]


def _ending(name: str, letters: int) -> str:
    return name if len(name) <= letters else f"…{name[1 - letters :]}"


def _draw_sheet(title: str, tiles: Sequence[_Tile], inputs: InputOptions) -> Figure:
    shown = tiles[:SHEET_TILES]
    lines = max(math.ceil(len(shown) / SHEET_COLUMNS), 1)
    figure = Figure(figsize=(1.5 * SHEET_COLUMNS, 1.4 * lines + 0.5))
    figure.suptitle(f"{title}: {len(shown)} of {len(tiles)}. Each is 7 m by 5 m, with the sonar to the left", y=0.99)
    grid = figure.add_gridspec(lines, SHEET_COLUMNS, left=0.005, right=0.995, bottom=0.005, wspace=0.04, hspace=0.35)
    grid.update(top=1 - 0.65 / (1.4 * lines + 0.5))
    for i, (tile, crop) in enumerate(zip(shown, _crops(shown, inputs), strict=True)):
        axes = figure.add_subplot(grid[i])
        axes.imshow(crop, cmap="gray", vmin=0, vmax=2.8 * np.median(crop[crop > 0]) if crop.any() else 1, aspect="auto")
        score = f"{tile.score:.2f}" if math.isfinite(tile.score) else "no detection"
        where = f"{_ending(tile.recording.survey, 10)}/{_ending(tile.recording.path.stem, 16)}"
        axes.set_title(f"{where}\n{SIDES[tile.place[0]]} {tile.place[1]}: {score}", fontsize=7, pad=2, parse_math=False)
        axes.set_axis_off()
    return figure


def write_figures(evaluation: Evaluation, folder: PathLike, inputs: InputOptions | None = None) -> list[Path]:
    """Write curve.png, misses.png and false_alarms.png. The sheets are for the model's threshold, worst first."""
    out, inputs = Path(folder), inputs or InputOptions()
    misses, alarms = [], []
    for item in evaluation.outcomes:
        recording, threshold = item.recording, evaluation.thresholds[item.recording.survey]
        for target, score in zip(recording.targets, item.found_at, strict=True):
            if score < threshold:
                misses.append(_Tile(score, recording, target.place))
        for i in item.false_alarms[item.scores[item.false_alarms] >= threshold]:
            alarms.append(_Tile(item.scores[i], recording, tuple(recording.scan.places[i])))
    misses.sort(key=lambda tile: tile.score)
    alarms.sort(key=lambda tile: -tile.score)
    return [
        _save(_draw_curve(evaluation), out / "curve.png"),
        _save(_draw_sheet("Misses", misses, inputs), out / "misses.png"),
        _save(_draw_sheet("False alarms", alarms, inputs), out / "false_alarms.png"),
    ]
