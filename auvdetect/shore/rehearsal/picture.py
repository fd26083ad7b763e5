"""The picture of a rehearsal: the true track over the clearance."""

from typing import Any

import numpy as np
import shapely
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline

from auvdetect.files import PathLike, atomic_writer
from auvdetect.pilot.task import Task
from auvdetect.polygons import polygons_in
from auvdetect.shore.rehearsal.summary import Summary
from firmware_sim.world.scene import PlantedObject

WIDTH_INCHES, DOTS_AN_INCH = 8.0, 100
_FORBIDDEN, _WATER, _TRACK = "#d9cfb8", "#ffffff", "#1a1a1a"


def draw_track(path: PathLike, task: Task, summary: Summary) -> None:
    """Write a PNG."""
    west, south, east, north = _view(task, summary)
    height_inches = 1.3 + 0.8 * WIDTH_INCHES * min(max((north - south) / (east - west), 0.3), 1.2)
    figure = Figure((WIDTH_INCHES, height_inches), layout="compressed")
    axes = figure.add_subplot(facecolor=_FORBIDDEN, xlabel="East (m)", ylabel="North (m)", aspect="equal")
    axes.add_patch(_patch(task.water.shape, facecolor=_WATER, edgecolor="#8a7b55", label="Safe water"))
    if searched := summary.searched:
        grid = searched.grid
        extent = grid.west_m, grid.west_m + grid.columns * grid.cell_m, grid.north_m - grid.rows * grid.cell_m
        image = axes.imshow(searched.cumulative_pd, "Blues", vmin=0, vmax=1.5, extent=(*extent, grid.north_m), zorder=2)
        bar = figure.colorbar(image, label="Chance that a mine was found", shrink=0.8)
        bar.ax.set_ylim(0, 1)
    axes.add_patch(_patch(task.area.shape, fill=False, edgecolor="#08306b", ls="--", zorder=3, label="Task area"))

    x, y = summary.track.xy
    axes.plot(x, y, color=_TRACK, linewidth=0.9, zorder=4, label="True track")
    axes.plot(x[0], y[0], "s", color=_TRACK, zorder=5, label="Start")
    marks: dict[str, Any] = {"markeredgecolor": _TRACK, "zorder": 6}
    axes.plot(*_places(summary.found, task), "o", color="#ffd92f", label="Mine found", **marks)
    if summary.missed:
        axes.plot(*_places(summary.missed, task), "X", color="#e41a1c", markersize=9, label="Mine missed", **marks)

    rows = summary.as_rows()
    axes.set(xlim=(west, east), ylim=(south, north))
    axes.set_title(f"Simulated dive: {rows['Track']}. Clearance {rows['Clearance']}", fontsize=11)
    figure.legend(loc="outside lower center", ncols=6, frameon=False, fontsize=9)
    with atomic_writer(path) as stream:
        figure.savefig(stream, format="png", dpi=DOTS_AN_INCH, bbox_inches="tight")


def _view(task: Task, summary: Summary) -> tuple[float, float, float, float]:
    """West, south, east and north. A vast operating area would leave the dive a speck, so it has no say."""
    west, south, east, north = shapely.total_bounds([task.area.shape, summary.track])
    margin_m = 0.06 * max(east - west, north - south)
    return west - margin_m, south - margin_m, east + margin_m, north + margin_m


def _patch(shape: Any, **style: Any) -> PathPatch:
    rings = shapely.get_rings(shapely.orient_polygons(polygons_in(shape)))
    return PathPatch(Outline.make_compound_path(*(Outline(ring.coords, closed=True) for ring in rings)), **style)


def _places(objects: list[PlantedObject], task: Task) -> Any:
    if not objects:
        return [], []
    return task.area.plane.to_m(*np.array([(item.lon, item.lat) for item in objects]).T)
