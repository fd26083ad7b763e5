"""Every candidate of a recording with its features, taken from the detector itself."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from auvdetect.detect.coverage import Totals, totals
from auvdetect.detect.detector import Detector, search_all
from auvdetect.detect.outlets import Candidate, Outlets
from auvdetect.geometry import distance_m
from auvdetect.model import Model
from auvdetect.model.archive import Array
from auvdetect.model.v1 import FEATURES
from auvdetect.records import SIDES, Coverage, Detection, Swath
from auvdetect.survey.runner import logs_motion


@dataclass(frozen=True)
class Scan:
    """One row for each candidate, before overlap suppression."""

    features: Array  # in the order of `recipe.FEATURES`
    scores: Array  # by the model that scanned
    peaks: Array  # for `survivors`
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


def scan(swaths: Iterable[Swath], model: Model) -> Scan:
    found: list[Detection] = []
    features: list[Array] = []
    peaks: list[tuple[int, ...]] = []
    sample_m, has_scale = 0.0, False

    def keep(candidate: Candidate) -> None:
        found.append(candidate.detection())
        features.append(candidate.features)
        peaks.append(candidate.peak)

    def watched() -> Iterator[Swath]:
        nonlocal sample_m, has_scale
        for swath in swaths:
            sample_m, has_scale = (swath.range_m - swath.start_m) / swath.samples, has_scale or logs_motion(swath)
            yield swath

    _, coverage = search_all(Detector(model, threshold=math.inf, outlets=Outlets(candidates=keep)), watched())
    searched = [record for record in coverage if record.searched and record.area_m2 and record.far_m]
    pings = sum(record.pings for record in searched)
    length_m = sum((r.area_m2 or 0.0) / ((r.far_m or 0.0) - (r.near_m or 0.0)) for r in searched)
    return Scan(
        features=np.array(features, np.float32).reshape(-1, len(FEATURES)),
        scores=np.array([item.score for item in found]),
        peaks=np.array(peaks, np.int64).reshape(-1, 4),
        places=np.array([(SIDES.index(item.side), item.ping, item.sample) for item in found], np.int64).reshape(-1, 3),
        positions=np.array([(item.lat, item.lon) for item in found], np.float64).reshape(-1, 2),
        areas=totals(coverage),
        searched=[record for record in searched if record.outline],
        sample_m=sample_m,
        ping_m=length_m / pings if pings else 0.1,
        has_scale=has_scale,
    )
