"""Two sonars that the shipped model was not trained on."""

import math

import numpy as np
import pytest
from scipy import ndimage

import auvdetect
from auvdetect.detect.fusion import fuse
from tests.detect.pictures import everything, run
from tests.detect.recorder import Recorder

# Model-labelled, as (ping, sample) to port.
OBJECTS = [(241, 893), (276, 610), (313, 945), (356, 278)]
# Places on the wreck and in its shadows, as (ping, sample) to starboard.
WRECK = [(180, 420), (220, 400), (220, 470), (260, 330), (280, 520), (300, 400), (340, 280), (368, 600), (370, 950)]


def whole(data, name):
    return next(auvdetect.read(data / "logs" / name, swath_pings=10_000))


def tracked_m(swath):
    pictures = Recorder([swath]).pictures
    return np.interp(np.arange(len(swath)), pictures["ping"], pictures["altitude"] * 0.12)


def test_the_clear_objects_rank_high(data):
    found, _ = everything([whole(data, "scotsman-iver2.xtf")])
    best = sorted((item for item in found if item.side == "port"), key=lambda item: -item.score)[:8]
    ranked = [
        any(math.hypot((item.ping - ping) * 0.12, (item.sample - sample) * 30 / 1024) <= 1.5 for item in best)
        for ping, sample in OBJECTS
    ]
    assert sum(ranked) >= 3


def test_the_bottom_follows_a_dive(data):
    swath = whole(data, "scotsman-iver2.xtf")
    # The visible first return: where the port echoes first rise well above the water column.
    echoes = ndimage.median_filter(swath.port.astype(float), (3, 7))[:, 40:]
    first_m = (40 + (echoes > 3 * np.median(echoes[:, :50], axis=1, keepdims=True)).argmax(axis=1)) * 30 / 1024
    assert np.ptp(first_m) > 7
    assert np.mean(np.abs(tracked_m(swath) - first_m) <= 0.3) >= 0.95


def test_stripes_in_the_water_column_do_not_capture_the_bottom(data):
    swath = whole(data, "000_1236.xtf")
    samples = tracked_m(swath) / swath.range_m * swath.samples
    assert samples[:650] == pytest.approx(92, abs=14)
    assert samples[850:1250] == pytest.approx(56, abs=10)


def test_a_wreck_gives_few_contacts_and_is_not_searched(data):
    swath = whole(data, "scotsman-iver2.xtf")
    found, coverage = run([swath])
    assert len(fuse([item for item in found if item.side == "starboard" and 160 <= item.ping <= 400])) <= 5
    altitude_m = tracked_m(swath)

    def searched(side, ping, sample):
        ground_m = math.sqrt((sample * 30 / 1024) ** 2 - altitude_m[ping] ** 2)
        return any(
            record.searched and record.near_m <= ground_m <= record.far_m
            for record in coverage
            if record.side == side and record.first_ping <= ping < record.first_ping + record.pings
        )

    assert [place for place in WRECK if searched("starboard", *place)] == []
    assert all(searched("port", *place) for place in OBJECTS)
