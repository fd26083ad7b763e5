"""One simulated line, written again with each fault of real logs, must give the same objects or say why not."""

import json
import math
import os
import warnings

import numpy as np
import pytest
from pyproj import Geod, Transformer

from auvdetect import InputWarning
from auvdetect.formats import InputOptions
from auvdetect.survey.loading.runner import process_file
from firmware_sim import simulate
from tests.formats.logfiles import mutated, parts_of, seabed, write, xtf_channel, xtf_header, xtf_packet, xtf_ping

GEOD = Geod(ellps="WGS84")


@pytest.fixture(scope="module")
def line():
    mission = simulate(
        seed=3, minutes=1, pattern="line", heading_deg=40, samples=650, ping_rate_hz=20, mines_per_km2=1500
    )
    return next(mission.swaths(10**6))


@pytest.fixture(scope="module")
def detect(line, tmp_path_factory):
    """Writes the line as XTF and runs the detector. `each(ping, values)` gives the values that differ."""
    path = tmp_path_factory.mktemp("untidy") / "log.xtf"

    def run(each=lambda i, v: {}, header=None, pings=range(line.pings), **options):
        packets = []
        for i in pings:
            values = {"port": line.port[i], "starboard": line.starboard[i], "time": line.time[i], "x": line.lon[i]}
            values |= {"y": line.lat[i], "heading": line.heading_deg[i], "altitude": line.altitude_m[i], "knots": 2.916}
            packets.append(xtf_ping(i, **values | each(i, values)))
        return process_file(write(path, header or xtf_header(), packets), None, -math.inf, InputOptions(**options))

    return run


@pytest.fixture(scope="module")
def plain(detect):
    return detect()


@pytest.fixture(scope="module")
def best(plain):
    return sorted(plain.detections, key=lambda item: -item.score)[:3]


def both(values, change):
    return {side: change(values[side]) for side in ("port", "starboard")}


def assert_found(best, result, within_m=0.6, shift=(0, 0)):
    """Each of the best objects is among the best again; `shift` is the (bearing, distance) that it has moved by."""
    top = sorted(result.detections, key=lambda item: -item.score)[:8]
    for item in best:
        lon, lat, _ = GEOD.fwd(item.lon, item.lat, *shift)
        assert min(GEOD.inv(lon, lat, other.lon, other.lat)[2] for other in top) < within_m


def searched_m2(result, first=0, last=math.inf):
    return sum(r.area_m2 for r in result.coverage if r.searched and first <= r.first_ping <= last - r.pings)


@pytest.mark.parametrize(
    ("header", "each"),
    [
        ({"sample_bytes": 4, "form": 5}, lambda i, v: both(v, lambda row: row.astype("<f4"))),
        ({"sample_bytes": 4, "form": 5}, lambda i, v: both(v, lambda row: (row / 65536).astype("<f4"))),
        ({}, lambda i, v: {"weight": -3}),
        (
            {"sample_bytes": 4, "form": 2},
            lambda i, v: both(v, lambda row: row.astype("<u4") << i % 3) | {"weight": i % 3},
        ),
        ({}, lambda i, v: {"weight": i * 7919 % 65536 - 32768}),
        ({}, lambda i, v: {"range_m": 30 + 0.002 * math.sin(i)}),
    ],
    ids=["floats", "floats below one", "a negative weight", "changing weights", "junk weights", "range jitter"],
)
def test_the_same_echoes_stored_another_way_give_the_same_detections(detect, plain, header, each):
    def good(result):
        return [(item.side, item.ping, item.sample, item.score) for item in result.detections if item.score > -0.5]

    assert good(detect(each, xtf_header(**header))) == [pytest.approx(item, abs=0.02) for item in good(plain)]


@pytest.mark.slow
def test_very_long_pings_give_the_same_objects(detect, best):
    assert_found(best, detect(lambda i, v: both(v, lambda row: row.repeat(20))), within_m=0.3)


@pytest.mark.parametrize(
    "each",
    [
        lambda i, v: {"date": (0, 0, 0, 0, 0, 0, 0)},
        lambda i, v: {"date": (2020, 0, 1, 0, 0, 0, 0)} if i % 5 == 0 else {},
        lambda i, v: {"time": math.floor(v["time"])},
        lambda i, v: {"time": v["time"] - 3600} if i % 97 == 5 or i > 800 else {},
        lambda i, v: {"x": 0, "y": 0} if i == 0 else {},
        lambda i, v: {"altitude": 0},
        lambda i, v: {"altitude": v["altitude"] * 0.8},
        lambda i, v: {"altitude": 25},
        lambda i, v: both(v, lambda row: np.where(np.arange(650) < 20, 60_000, row).astype("<u2")) | {"altitude": 0},
        lambda i, v: {"knots": 0, "heading": 0},
    ],
    ids=[
        "no date", "month 0 at times", "repeated times", "backward times", "first fix at 0, 0", "no altitude",
        "biased altitude", "junk altitude", "near-field noise", "no speed or heading",
    ],
)  # fmt: skip
def test_untidy_navigation_gives_the_same_objects_and_area(detect, plain, best, each):
    result = detect(each)
    assert_found(best, result)
    assert searched_m2(result) == pytest.approx(searched_m2(plain), rel=0.1)


def test_fixes_once_a_second_are_smoothed(detect, line, best):
    assert_found(best, detect(lambda i, v: {"x": line.lon[i - i % 20], "y": line.lat[i - i % 20]}))


@pytest.mark.parametrize("change", ["range", "samples"])
def test_positions_follow_a_change_within_the_line(detect, best, change):
    first = min(item.ping for item in best)
    at = first - 60 if first > 100 else first + 60

    def each(i, values):
        if change == "samples":
            return both(values, lambda row: row.repeat(2)) if i >= at else {}
        return both(values, lambda row: np.pad(row, (0, 130), "reflect")[::2]) | {"range_m": 36} if i >= at else {}

    assert_found([item for item in best if abs(item.ping - at) > 30], detect(each))


def test_with_no_position_objects_are_found_and_unplaced(detect, best):
    result = detect(lambda i, v: {"x": 0, "y": 0})
    assert {item.lat for item in result.detections} == {record.outline for record in result.coverage} == {None}
    for item in best:
        assert any(abs(item.ping - d.ping) + abs(item.sample - d.sample) < 12 for d in result.detections)


def test_projected_positions_are_null_until_the_crs_is_given(detect, best):
    utm = Transformer.from_crs(4326, 32629, always_xy=True)

    def each(i, values):
        return dict(zip("xy", utm.transform(values["x"], values["y"]), strict=True))

    with pytest.warns(InputWarning, match="--crs"):
        assert {item.lat for item in detect(each, xtf_header(nav_units=0)).detections} == {None}
    assert_found(best, detect(each, xtf_header(nav_units=0), crs="EPSG:32629"), within_m=0.01)


@pytest.mark.parametrize(
    ("values", "options", "shift"),
    [
        ({}, {"offset_forward_m": 3}, (40, 3)),
        ({}, {"offset_starboard_m": 2}, (130, 2)),
        ({}, {"layback_m": 12}, (220, 12)),
        ({"layback": 12}, {}, (220, 12)),
    ],
)
def test_lever_arm_and_layback_move_the_objects(detect, best, values, options, shift):
    assert_found(best, detect(lambda i, v: values, **options), shift=shift)


def test_declination_makes_a_magnetic_heading_true(detect, best):
    assert_found(best, detect(lambda i, v: {"heading": v["heading"] + 17}, declination_deg=-17), within_m=0.05)


def test_a_sonar_out_of_the_water_searches_nothing(detect, plain):
    rng = np.random.default_rng(0)

    def each(i, values):
        return both(values, lambda row: rng.rayleigh(30, 650).astype("<u2")) | {"altitude": 0} if i < 500 else {}

    result = detect(each)
    assert searched_m2(result, last=500) == 0
    assert searched_m2(result, first=600) > 0.7 * searched_m2(plain, first=600)


def test_a_side_with_a_shorter_range_is_searched_no_further_than_it_reaches(line, tmp_path):
    packets = [
        xtf_packet(i, [xtf_channel(0, line.port[i, 324::-1], 15), xtf_channel(1, line.starboard[i], 30)])
        for i in range(400)
    ]
    searched = [
        record for record in process_file(write(tmp_path / "a.xtf", xtf_header(), packets)).coverage if record.searched
    ]
    assert 12 < max(record.far_m for record in searched if record.side == "port") < 16
    assert max(record.far_m for record in searched if record.side == "starboard") > 27


def test_seabed_whose_pings_are_missing_from_the_file_is_not_searched(detect, plain):
    result = detect(pings=[*range(400), *range(800, 1200)])
    assert searched_m2(result) == pytest.approx(searched_m2(plain) * 2 / 3, rel=0.1)
    assert result.areas.not_searched_m2["lost pings"] > 0.25 * searched_m2(plain)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["xtf", "jsf"])
def test_mutated_logs_pass_through_the_detector_to_valid_output(cli, tmp_path, suffix):
    header, pings = parts_of(suffix, seabed(pings=60, samples=130))
    starts = [160, 256] + [len(header) + i * len(pings[0]) for i in range(60)]
    for seed in range(int(os.environ.get("AUVDETECT_MUTATIONS", 300)) // 6):
        path = write(tmp_path / f"a.{suffix}", mutated(header + b"".join(pings), np.random.default_rng(seed), starts))
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            status, out, err = cli("detect", path, "--all", "--format", "geojson", *["--coverage"][: seed % 2])
        assert (status, bool(out and json.loads(out))) in ((0, True), (2, False)), seed
        assert status == 0 or err.count("\n") == 1, seed
