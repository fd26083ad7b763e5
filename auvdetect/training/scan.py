"""Every candidate of a recording with its features, taken from the detector itself."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from auvdetect.detect.coverage import Totals
from auvdetect.detect.detector import Detector
from auvdetect.detect.image.peaks import ROW
from auvdetect.detect.image.rows import RING, Array
from auvdetect.detect.segment import Stretch
from auvdetect.detect.sighting import sighting
from auvdetect.geometry import distance_m
from auvdetect.model import Model
from auvdetect.model.v1 import FEATURES
from auvdetect.records import SIDES, Coverage, Detection, Swath


@dataclass(frozen=True)
class Scan:
    """One row for each candidate, before overlap suppression."""

    features: Array  # in the order of `recipe.FEATURES`
    scores: Array  # by the model that scanned
    peaks: Array  # for `peaks.survivors`
    places: Array  # side (0 is port), ping, sample
    positions: Array  # latitude and longitude, or NaN
    areas: Totals
    searched: list[Coverage]  # those with an outline
    sample_m: float
    ping_m: float
    has_scale: bool

    def near_place(self, side: str, ping: int, sample: int, radius_m: float) -> Array:
        offsets = (self.places[:, 1:] - (ping, sample)) * (self.ping_m, self.sample_m)
        return (self.places[:, 0] == SIDES.index(side)) & (np.hypot(*offsets.T) <= radius_m)

    def near_position(self, lat: float, lon: float, radius_m: float) -> Array:
        near = np.abs(self.positions[:, 0] - lat) <= radius_m / 110_000
        near[near] = [distance_m(lat, lon, *position) <= radius_m for position in self.positions[near]]
        return near


class _Collector(Detector):
    def __init__(self, model: Model) -> None:
        super().__init__(model, threshold=math.inf)
        self.found: list[Detection] = []
        self.features: list[Array] = []
        self.peaks: list[Array] = []
        self._first_row = 0

    def _score(self, stretch: Stretch) -> None:
        while (slot := stretch.score(singly=True)) >= 0:
            self.found.append(sighting(stretch, slot, self._track, "", "", final=False))
            self.features.append(stretch.scorer.features.copy())
            self.peaks.append(stretch.peaks.table[slot].copy())
            self.peaks[-1][ROW] += self._first_row

    def _end_stretch(self) -> list[Detection]:
        found = super()._end_stretch()
        # Rows count from 0 in each stretch, and peaks of different stretches never overlap.
        self._first_row = int(self.peaks[-1][ROW]) + RING if self.peaks else 0
        return found


def scan(swaths: Iterable[Swath], model: Model) -> Scan:
    collector, areas, searched = _Collector(model), Totals(), []
    sample_m, has_scale, pings, length_m = 0.0, False, 0, 0.0

    def count_coverage() -> None:
        nonlocal pings, length_m
        for record in collector.take_coverage():
            areas.add(record)
            if record.searched and record.area_m2 and record.far_m:
                pings, length_m = (
                    pings + record.pings,
                    length_m + record.area_m2 / (record.far_m - (record.near_m or 0)),
                )
                searched.extend([record] if record.outline else [])

    for swath in swaths:
        sample_m = (swath.range_m - swath.start_m) / swath.samples
        has_scale = has_scale or bool(np.isfinite(swath.lat).any() or np.isfinite(swath.speed_mps + swath.time).any())
        collector.push(swath)
        count_coverage()
    collector.flush()
    count_coverage()
    found = collector.found
    return Scan(
        features=np.array(collector.features, np.float32).reshape(-1, len(FEATURES)),
        scores=np.array([item.score for item in found]),
        peaks=np.array(collector.peaks, np.int64).reshape(-1, 4),
        places=np.array([(SIDES.index(item.side), item.ping, item.sample) for item in found], np.int64).reshape(-1, 3),
        positions=np.array([(item.lat, item.lon) for item in found], np.float64).reshape(-1, 2),
        areas=areas,
        searched=searched,
        sample_m=sample_m,
        ping_m=length_m / pings if pings else 0.1,
        has_scale=has_scale,
    )
