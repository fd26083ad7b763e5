"""The picture of DBMK-ELM's sensitivity to its two constants."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from auvdetect.files import atomic_writer

# Ten values of each, as in the paper, reaching a little past the ranges that the estimators search.
C1 = np.exp2(np.arange(-8, 20, 3))
C2 = np.exp2(np.arange(-24, 4, 3))
MEASURES = {"ionosphere": "test accuracy, %", "yacht": "test squared error"}


def draw(surfaces: dict[str, np.ndarray], path: Path) -> None:
    """Each surface is (C2, C1). Brighter is better in both."""
    figure = Figure(figsize=(5.6 * len(surfaces), 4.4), layout="constrained")
    for axes, (name, values) in zip(figure.subplots(1, len(surfaces), squeeze=False)[0], surfaces.items(), strict=True):
        cmap, norm = ("viridis_r", "log") if name == "yacht" else ("viridis", "linear")
        mesh = axes.pcolormesh(np.log2(C1), np.log2(C2), values, cmap=cmap, norm=norm)
        axes.set(title=name, xlabel="log2 C1 (kernel ELM)", ylabel="log2 C2 (kernel weights)")
        axes.set(xticks=np.log2(C1), yticks=np.log2(C2))
        figure.colorbar(mesh, label=MEASURES[name])
    with atomic_writer(path) as stream:
        figure.savefig(stream, format="png", dpi=90, metadata={"Software": None})
