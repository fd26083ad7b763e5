"""A simulated line, logged in each of the ways that once gave wrong positions or no objects."""

import warnings

import numpy as np
import pytest
from pyproj import Geod

import auvdetect
from auvdetect import InputWarning
from firmware_sim import simulate
from tests.formats.logfiles import write, xtf_header, xtf_ping
from tests.formats.test_decibels import SCALES, decibels
from tests.formats.test_positions import xtf_stamped

GEOD = Geod(ellps="WGS84")
OPTIONS = {"minutes": 0.7, "pattern": "line", "samples": 400, "ping_rate_hz": 12, "heading_deg": 40, "seed": 3}


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """(its pings, the objects that are found in the plain log)."""
    path = tmp_path_factory.mktemp("line") / "line.xtf"
    mission = simulate(path, mines_per_km2=2000, lon=120.5, **OPTIONS)
    found = detections(path)
    objects = [item for item in mission.truth if found and min(apart_m(item, one) for one in found) < 0.5]
    assert len(objects) >= 7
    return next(auvdetect.read(path, 10**6)), objects


def apart_m(one, other):
    return GEOD.inv(one.lon, one.lat, other.lon, other.lat)[2]


def detections(path, **options):
    detector = auvdetect.Detector()
    records = [record for swath in auvdetect.read(path, 256, **options) for record in detector.push(swath)]
    return [record for record in (*records, *detector.flush()) if isinstance(record, auvdetect.Detection)]


def pings_of(swath, each=lambda i: {}, echoes=None):
    port, starboard = (swath.port, swath.starboard) if echoes is None else echoes
    logged = {"time": swath.time, "y": swath.lat, "x": swath.lon, "heading": swath.heading_deg}
    logged |= {"altitude": swath.altitude_m, "knots": swath.speed_mps * 3600 / 1852}
    rows = [{name: values[i] for name, values in logged.items()} | each(i) for i in range(swath.pings)]
    return [xtf_ping(i, port[i], starboard[i], **values) for i, values in enumerate(rows)]


def cable_out(swath):
    lon, lat, _ = GEOD.fwd(swath.lon, swath.lat, swath.heading_deg, np.full(swath.pings, 25.0))
    return pings_of(swath, lambda i: {"x": lon[i], "y": lat[i], "cable": 27, "depth": 10.2})


def navigation_packets(swath):
    fixes = [
        xtf_stamped(42, t, ("I", 1), (33, "dd", *at)) for t, *at in zip(swath.time, swath.lat, swath.lon, strict=True)
    ]
    return [(b"" if i % 6 else fixes[i]) + ping for i, ping in enumerate(pings_of(swath, lambda i: {"x": 0, "y": 0}))]


def in_decibels(scale):
    return lambda swath: pings_of(swath, echoes=SCALES[scale][0](decibels(np.array([swath.port, swath.starboard]))))


@pytest.mark.parametrize(
    ("spoil", "options", "within_m", "words"),
    [
        (cable_out, {}, 1.5, "cable out"),
        (navigation_packets, {}, 0.5, None),
        (lambda s: pings_of(s)[::-1], {}, 0.8, "backwards"),
        (lambda s: pings_of(s, lambda i: {"x": s.lat[i], "y": s.lon[i]}), {"swap_lat_lon": True}, 0.5, None),
        (lambda s: pings_of(s, echoes=(s.starboard, s.port)), {"swap_sides": True}, 0.5, None),
        (in_decibels("96 dB in 16 bits"), {}, 1, "decibels"),
        (in_decibels("each side of each ping"), {}, 1, "each ping"),
    ],
    ids=["cable out", "navigation packets", "newest first", "lat and lon", "sides", "decibels", "decibels by ping"],
)
def test_the_objects_are_found_where_they_lie(tmp_path, line, spoil, options, within_m, words):
    swath, objects = line
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        found = detections(write(tmp_path / "a.xtf", xtf_header(), spoil(swath)), **options)
    assert [words in str(warning.message) for warning in caught] == [True] * bool(words)
    nearest = [min(found, key=lambda one: apart_m(item, one)) for item in objects]
    errors = sorted((apart_m(item, one), one.position_error_m) for item, one in zip(objects, nearest, strict=True))
    # Read backwards, the line falls on the detector's grid differently, and its faintest object may be lost.
    for error_m, radius_m in errors[:-1] if words == "backwards" else errors:
        assert error_m < within_m and 2 < radius_m < 6
