"""Small hand-made waterfalls whose truth is plain, and ways to run the detector over them."""

import math

import numpy as np

from auvdetect import Swath
from auvdetect.detect.searcher import Searcher

RANGE_M = 30.0
SPACING_M = 0.08


def seabed(pings=600, samples=512, altitude_m=4.0, seed=0, range_m=RANGE_M):
    """Speckled flat seabed at a level of about 60, under a quiet water column."""
    slant = (np.arange(samples) + 0.5) * range_m / samples
    level = np.where(slant < np.reshape(altitude_m, (-1, 1)), 3.0, 60.0)
    return level * np.random.default_rng(seed).gamma(10, 0.1, (pings, samples))


def plant(side, ping, slant_m, length_m=1.4, shadow_m=2.0, range_m=RANGE_M):
    """A bright bar 0.4 m across that ends at `slant_m`, and its shadow."""
    slant = (np.arange(side.shape[1]) + 0.5) * range_m / side.shape[1]
    rows = np.abs(np.arange(len(side)) - ping) <= length_m / SPACING_M / 2
    side[np.ix_(rows, (slant > slant_m - 0.4) & (slant <= slant_m))] *= 3.2
    side[np.ix_(rows, (slant > slant_m) & (slant <= slant_m + shadow_m))] *= 0.08
    return side


def swath_of(port, starboard, **fields):
    sides = [None if side is None else np.minimum(side, 255).astype(np.uint8) for side in (port, starboard)]
    return Swath(port=sides[0], starboard=sides[1], **{"range_m": RANGE_M, "ping_spacing_m": SPACING_M} | fields)


def three_objects():
    return swath_of(plant(plant(seabed(), 100, 12), 400, 22), plant(seabed(seed=1), 250, 16))


def cut(swath, pings):
    return [swath.part(start, start + pings) for start in range(0, len(swath), pings)]


def run(swaths, threshold=None, detector=None):
    """The detections and the coverage of one stream. That states no Pd, unless a `Detector` is given."""
    detector = detector or Searcher(threshold=threshold)
    found = [detection for swath in swaths for detection in detector.push(swath)] + detector.flush()
    return found, detector.take_coverage()


def everything(swaths):
    return run(swaths, -math.inf)


def places(detections):
    return sorted((found.side, found.ping, found.sample) for found in detections)


def reasons_at(coverage, side, ping, ground_m=None):
    """Why a ping, or one place on it, was not searched; None stands for searched."""
    return {
        record.reason
        for record in coverage
        if record.side == side
        and record.first_ping <= ping < record.first_ping + record.pings
        and (ground_m is None or record.near_m <= ground_m < record.far_m)
    }
