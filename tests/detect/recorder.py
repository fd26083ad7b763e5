"""The detector's outlets, gathered into whole pictures."""

import math
from collections import defaultdict

import numpy as np

from auvdetect.detect.detector import search_all
from auvdetect.detect.outlets import Outlets
from auvdetect.detect.searcher import Searcher


class Recorder:
    """Runs one unbroken segment. `pictures[name]` is by row, then side. `features` are by index in `table`."""

    def __init__(self, swaths, model=None):
        self._rows, candidates = defaultdict(list), []
        outlets = Outlets(candidates=candidates.append, rows=self._keep)
        self.detections, self.coverage = search_all(Searcher(model, threshold=-math.inf, outlets=outlets), swaths)
        self.pictures = {name: np.concatenate(blocks) for name, blocks in self._rows.items()}
        self.table = self.pictures.pop("peaks")
        index = {tuple(peak): i for i, peak in enumerate(self.table.tolist())}
        self.features = [(index[candidate.peak], candidate.features) for candidate in candidates]
        self.scores = [candidate.score for candidate in candidates]

    def _keep(self, block):
        by_side = {
            name: block.picture(name) for name in ("level", "range", "deviation", "coarse", "contrast", "smooth")
        } | {"foreground": block.picture("foreground"), "first": block.first_columns(), "clutter": block.clutter()}
        by_side["exponent"] = block.exponents()
        by_row = {"altitude": np.round(block.altitudes_m() / 0.12, 4), "ping": block.pings(), "peaks": block.peaks()}
        for name, values in ({name: values.swapaxes(0, 1) for name, values in by_side.items()} | by_row).items():
            self._rows[name].append(values)
