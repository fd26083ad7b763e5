"""Every candidate of a recording with its features, taken from the detector itself."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from auvdetect.detect.coverage import Totals, in_searched, totals
from auvdetect.detect.coverage.index import PlaceIndex
from auvdetect.detect.detector import search_all
from auvdetect.detect.outlets import Candidate, Outlets, TrackPose
from auvdetect.detect.searcher import Searcher
from auvdetect.geometry import Plane, ground_range, offset_m
from auvdetect.model import LATEST, Model, archive, shipped
from auvdetect.model.reading import read_cnn
from auvdetect.model.weights import foreground_model
from auvdetect.records import SIDES, Array, Detection, Swath
from auvdetect.survey.loading.runner import logs_motion


@dataclass(frozen=True)
class Scan:
    """A recording's N candidates, before overlap suppression, and what is needed to place things among them."""

    features: Array  # (N, features) float32, in the order of the recipe of the model that scanned
    scores: Array  # (N,), by that model
    peaks: Array  # (N, 4), for `survivors`
    places: Array  # (N, 3): side (0 is port), ping, sample
    positions: Array  # (N, 2): latitude and longitude, or NaN
    in_searched: Array  # (N,) bool: whether it lies in seabed that was searched
    track: list[TrackPose]  # about one a metre
    areas: Totals
    searched: PlaceIndex
    start_m: float  # the range at which the first sample begins
    sample_m: float  # the spacing of samples
    ping_m: float  # the mean spacing of pings
    has_scale: bool  # whether that comes from logged motion, and is not assumed

    def near_place(self, side: str, ping: int, sample: int, radius_m: float) -> Array:
        """(N,) bool: which candidates lie within a radius of a sample."""
        offsets = (self.places[:, 1:] - (ping, sample)) * (self.ping_m, self.sample_m)
        return (self.places[:, 0] == SIDES.index(side)) & (np.hypot(*offsets.T) <= radius_m)

    def near_position(self, lat: float, lon: float, radius_m: float) -> Array:
        """(N,) bool: which candidates lie within a radius of a position. None does without navigation."""
        return np.abs(offset_m(lat, lon, *self.positions.T)) <= radius_m

    def ground_range_m(self, ping: int, sample: int) -> float:
        pose = min(self._around(ping, 1), key=lambda pose: abs(pose.ping - ping), default=None)
        return ground_range(self.start_m + (sample + 0.5) * self.sample_m, (pose and pose.below_m) or 0.0)

    def abeam(self, plane: Plane, first_ping: int, pings: int) -> tuple[int, int]:
        """The ping among these that passes nearest to the plane's origin, and the sample that reaches it."""
        seen = [
            (abs(plane.place(pose.lat, pose.lon)), ping, below_m or 0.0)
            for ping, pose, below_m in self._around(first_ping, pings)
            if pose.lat is not None and pose.lon is not None
        ]
        apart_m, ping, below_m = min(seen, default=(0.0, first_ping + pings // 2, 0.0))
        return ping, max(int((math.hypot(apart_m, below_m) - self.start_m) / self.sample_m), 0)

    def _around(self, first_ping: int, pings: int) -> list[TrackPose]:
        start, stop = (
            bisect_left(self.track, at, key=lambda pose: pose.ping) for at in (first_ping, first_ping + pings)
        )
        return self.track[max(start - 1, 0) : stop + 1]


def scanner(features: str = "full") -> Model:
    """A model that computes every feature of the set for every candidate."""
    cnn = read_cnn(archive.unpack(shipped("shapes.npz"))) if features == "full" else None
    return replace(foreground_model(LATEST), cnn=cnn)


def scan(swaths: Iterable[Swath], model: Model) -> Scan:
    """Run the detector over one recording, and keep every candidate, whatever its score."""
    found: list[Detection] = []
    features: list[Array] = []
    peaks: list[tuple[int, ...]] = []
    track: list[TrackPose] = []
    start_m, sample_m, has_scale = 0.0, 0.0, False

    def keep(candidate: Candidate) -> None:
        found.append(replace(candidate.detection(), stream=detector.stream or ""))
        features.append(candidate.features)
        peaks.append(candidate.peak)

    def watched() -> Iterator[Swath]:
        nonlocal start_m, sample_m, has_scale
        for swath in swaths:
            start_m = swath.start_m
            sample_m = (swath.range_m - swath.start_m) / swath.samples
            has_scale = has_scale or logs_motion(swath)
            yield swath

    detector = Searcher(model, threshold=math.inf, outlets=Outlets(candidates=keep, poses=track.append))
    _, coverage = search_all(detector, watched())
    inside = set(map(id, in_searched(found, coverage)))
    searched = [record for record in coverage if record.searched and record.area_m2 and record.far_m]
    pings = sum(record.pings for record in searched)
    length_m = sum((r.area_m2 or 0.0) / ((r.far_m or 0.0) - (r.near_m or 0.0)) for r in searched)
    return Scan(
        features=np.array(features, np.float32).reshape(-1, len(model.recipe.features)),
        scores=np.array([item.score for item in found]),
        peaks=np.array(peaks, np.int64).reshape(-1, 4),
        places=np.array([(SIDES.index(item.side), item.ping, item.sample) for item in found], np.int64).reshape(-1, 3),
        positions=np.array([(item.lat, item.lon) for item in found], np.float64).reshape(-1, 2),
        in_searched=np.array([id(item) in inside for item in found], bool),
        track=track,
        areas=totals(coverage),
        searched=PlaceIndex(searched),
        start_m=start_m,
        sample_m=sample_m,
        ping_m=length_m / pings if pings else 0.1,
        has_scale=has_scale,
    )
