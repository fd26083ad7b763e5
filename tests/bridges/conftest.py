import math

import pytest

import auvdetect
from auvdetect.detect.detector import search_all
from tests.bridges.rig import LOOPBACK_DDS, THRESHOLD

# Model-labelled, as (ping, sample) to port.
OBJECTS = [(241, 893), (276, 610), (313, 945), (356, 278)]


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch, tmp_path):
    monkeypatch.setenv("CYCLONEDDS_URI", LOOPBACK_DDS)
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "state"))


@pytest.fixture(scope="session")
def iver(data):
    """The real log as one swath, and where `detect` puts its four objects."""
    swath = next(auvdetect.read(data / "logs" / "scotsman-iver2.xtf", swath_pings=10_000))
    found = [one for one in search_all(auvdetect.Detector(threshold=THRESHOLD), [swath])[0] if one.side == "port"]

    def apart_m(one, ping, sample):
        return math.hypot((one.ping - ping) * 0.12, (one.sample - sample) * 30 / 1024)

    objects = [min(found, key=lambda one: apart_m(one, *place)) for place in OBJECTS]
    assert all(apart_m(one, *place) < 1.5 for one, place in zip(objects, OBJECTS, strict=True))
    return swath, objects
