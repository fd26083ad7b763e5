"""Logs whose positions would be wrong or missing if only the ping headers were believed."""

import struct
from datetime import UTC, datetime
from functools import reduce
from operator import xor

import numpy as np
import pytest

from auvdetect import InputWarning, read
from tests.formats.logfiles import (
    LAT,
    LON,
    START_S,
    assert_echoes,
    block,
    jsf_message,
    jsf_trace,
    mutated,
    parts_of,
    seabed,
    whole,
    write,
    xtf_header,
    xtf_pings,
)
from tests.formats.test_feeding import outcome

ECHOES = seabed(pings=120, samples=130)
DEGREE_M = 111_195
STEP = 9e-7  # degrees of latitude a ping, at 1 m/s
LATS = LAT + STEP * np.arange(120)
NO_PLACE = {"xtf": {"x": 0, "y": 0}, "jsf": {"x": 0, "y": 0, "valid": 0b1001100}}
CABLE = {"xtf": {}, "jsf": {"valid": 0b101001001101}}


@pytest.fixture
def log(tmp_path):
    return lambda suffix, each: write(tmp_path / f"log.{suffix}", *parts_of(suffix, ECHOES, each))


def astern(metres):
    """The ship that far north of the sensor."""
    return lambda i: {"layback": 50, "ship_x": LON, "ship_y": LATS[i] + metres / DEGREE_M}


@pytest.mark.parametrize(
    ("each", "layback_m"),
    [
        (lambda i: {"layback": 50 + i % 2 / 10}, 50),
        (lambda i: {"layback": 50, "ship_x": LON, "ship_y": LATS[i], "x": 0, "y": 0}, 50),
        (lambda i: {"layback": 50, "ship_x": LON, "ship_y": np.float32(LATS[i])}, 50),
        (lambda i: {"layback": 50, "cable": 70}, 50),
        (astern(0), 50),
        (astern(0.01), 50),
        (astern(6), 50),
        (astern(47), 0),
        (lambda i: astern(48)(i) | {"layback": 0, "cable": 52}, 0),
    ],
)
def test_a_layback_applies_unless_the_sensor_already_lies_that_far_from_the_ship(log, each, layback_m):
    path = log("xtf", each)
    assert (whole(path).layback_m, whole(path).nav_error_m) == (layback_m, None)
    assert whole(path).lat[0] == LAT
    assert whole(path, layback_m=7).layback_m == 7


@pytest.mark.parametrize(
    ("suffix", "each", "layback_m"),
    [
        ("xtf", astern(25), 50),
        ("xtf", astern(200), 0),
        ("xtf", lambda i: {"layback": -50}, 50),
        ("jsf", lambda i: {"layback": -50}, 50),
    ],
)
def test_a_layback_in_doubt_gives_a_warning_and_a_radius_that_covers_both_readings(log, suffix, each, layback_m):
    with pytest.warns(InputWarning, match="--layback-m"):
        swath = whole(log(suffix, each))
    assert swath.layback_m == layback_m and 50 < swath.nav_error_m < 60
    settled = whole(log(suffix, each), layback_m=0)
    assert (settled.layback_m, settled.nav_error_m) == (0, None)


@pytest.mark.parametrize("suffix", CABLE)
@pytest.mark.parametrize(("depth", "layback_m", "true_m"), [(30, 40, (34, 40)), (0, 45, (31, 50)), (90, 45, (0, 50))])
def test_cable_out_gives_a_layback_and_a_radius_that_covers_its_sag(log, suffix, depth, layback_m, true_m):
    with pytest.warns(InputWarning, match="estimated from the cable out"):
        swath = whole(log(suffix, lambda i: CABLE[suffix] | {"cable": 50, "depth": depth}), nav_error_m=1)
    assert swath.layback_m == pytest.approx(layback_m)
    assert max(abs(layback_m - np.array(true_m))) < swath.nav_error_m < 60


def test_a_jsf_cable_without_its_flag_is_no_cable(log):
    assert whole(log("jsf", lambda i: {"cable": 50})).layback_m == 0


@pytest.mark.parametrize("suffix", CABLE)
def test_depth_is_read_where_it_is_logged(log, suffix):
    depth_m = whole(log(suffix, lambda i: CABLE[suffix] | {"depth": i / 4})).depth_m
    np.testing.assert_array_equal(depth_m, [np.nan, *np.arange(1, 120) / 4])


def xtf_stamped(kind, time, ticks, *fields, size=64):
    moment = datetime.fromtimestamp(time, UTC)
    fraction = (21, ticks[0], round(moment.microsecond / ticks[1]))
    return block(size, (0, "HB7xIH5B", 0xFACE, kind, size, *moment.timetuple()[:6]), fraction, *fields)


def jsf_stamped(kind, time, size, *fields):
    return jsf_message(kind, block(size, (0, "II", *divmod(round(time * 1000), 1000)), *fields), 101)


def sentence(form, lat, check=0):
    body = form.format(f"{int(lat):02}{lat % 1 * 60:09.6f},N,00400.000000,W").encode()
    return b"$%s*%02X\r\n" % (body, reduce(xor, body) ^ check)


def serial(time, text):
    return xtf_stamped(6, time, ("B", 10_000), (32, "96s", text), size=128)


def nmea(time, text):
    return jsf_stamped(2002, time, 108, (12, "96s", text))


GGA, RMC, GLL = "GPGGA,221320,{},1,08,0.9,5,M,,M,,", "GNRMC,221320,A,{},1.9,0.0,141123,,", "INGLL,{},221320,A"
PACKETS = {
    "xtf 42": lambda time, lat: xtf_stamped(42, time, ("I", 1), (33, "dd", lat, LON)),
    "xtf 107": lambda time, lat: xtf_stamped(107, time, ("H", 100), (23, "dd", lat, LON)),
    "xtf gga": lambda time, lat: serial(time, sentence(GGA, lat)),
    "jsf 2090": lambda time, lat: jsf_stamped(2090, time, 276, (12, "I", 7), (28, "dd", lat, LON)),
    "jsf 2091": lambda time, lat: jsf_stamped(2091, time, 100, (12, "I", 7), (28, "dd", lat, LON)),
    "jsf rmc": lambda time, lat: nmea(time, sentence(RMC, lat)),
    "jsf gll": lambda time, lat: nmea(time, sentence(GLL, lat)),
}


def with_packets(suffix, before, changes=None):
    """A log with `before(i)` ahead of each ping, and no position in the pings' headers."""
    header, pings = parts_of(suffix, ECHOES, lambda i: NO_PLACE[suffix] if changes is None else changes)
    return header + b"".join(before(i) + ping for i, ping in enumerate(pings))


def fixes(name, every=5, late=0, clock_s=0.0):
    """Fixes that reach the log `late` pings after they were true, stamped by a clock that is `clock_s` ahead."""
    return lambda i: b"" if i % every else PACKETS[name](START_S + (i - late) / 10 + clock_s, LAT + STEP * (i - late))


def lats_of(tmp_path, suffix, data):
    return np.concatenate([swath.lat for swath in read(write(tmp_path / f"a.{suffix}", data))])


@pytest.mark.parametrize("name", PACKETS)
def test_positions_in_packets_of_their_own_are_held_for_the_pings_after_them(tmp_path, name):
    swath = whole(write(tmp_path / f"a.{name[:3]}", with_packets(name[:3], fixes(name))))
    np.testing.assert_allclose(swath.lat, LATS[::5].repeat(5), rtol=0, atol=2e-8)
    assert (swath.lon == LON).all() and swath.nav_error_m is None


@pytest.mark.parametrize("name", ["xtf 42", "jsf 2090"])
@pytest.mark.parametrize(("late", "clock_s"), [(8, 0), (-8, 0), (8, 7200)])
def test_a_fix_that_is_logged_early_or_late_is_carried_to_its_pings_time(tmp_path, name, late, clock_s):
    lats = lats_of(tmp_path, name[:3], with_packets(name[:3], fixes(name, late=late, clock_s=clock_s)))
    np.testing.assert_allclose(lats[10::5], LATS[10::5], rtol=0, atol=2e-8)


def test_fixes_on_another_clock_give_a_warning_and_a_radius_that_covers_the_difference(tmp_path):
    with pytest.warns(InputWarning, match="stamped seconds away"):
        swath = whole(write(tmp_path / "a.xtf", with_packets("xtf", fixes("xtf 42", clock_s=18))))
    assert swath.lat[5] == LATS[5] and 18 < swath.nav_error_m < 23


def test_a_position_is_not_held_through_an_outage(tmp_path):
    lats = lats_of(tmp_path, "xtf", with_packets("xtf", lambda i: fixes("xtf 42")(i) if i <= 20 else b""))
    assert np.isfinite(lats[:70]).all() and np.isnan(lats[72:]).all()


def test_a_pings_own_position_comes_before_that_of_a_packet(tmp_path):
    np.testing.assert_array_equal(lats_of(tmp_path, "xtf", with_packets("xtf", fixes("xtf 42"), {})), LATS)


def test_a_vessels_receiver_does_not_take_turns_with_the_vehicles_navigation(tmp_path):
    data = with_packets("jsf", lambda i: fixes("jsf 2090")(i) + PACKETS["jsf rmc"](START_S + i / 10, 51))
    np.testing.assert_array_equal(lats_of(tmp_path, "jsf", data), LATS[::5].repeat(5))


@pytest.mark.parametrize(
    "void",
    [
        nmea(START_S, sentence(GGA.replace(",1,08", ",0,00"), LAT)),
        nmea(START_S, sentence(RMC.replace(",A,", ",V,"), LAT)),
        nmea(START_S, sentence(GLL, LAT, check=1)),
        nmea(START_S, b"$HEHDT,12.5,T"),
        jsf_stamped(2090, START_S, 276, (12, "I", 1), (28, "dd", LAT, LON)),
        jsf_stamped(2090, START_S, 20, (12, "I", 7)),
    ],
    ids=range(6),
)
def test_a_void_or_damaged_fix_is_no_fix(tmp_path, void):
    assert np.isnan(lats_of(tmp_path, "jsf", with_packets("jsf", lambda i: void))).all()


def test_navigation_after_all_the_pings_is_not_passed_over_in_silence(tmp_path):
    with pytest.warns(InputWarning, match="navigation packets .* passed over"):
        lats_of(tmp_path, "xtf", with_packets("xtf", lambda i: b"") + fixes("xtf 42")(0))


@pytest.mark.parametrize(
    ("suffix", "packet", "expected"),
    [
        ("xtf", xtf_stamped(84, START_S, ("I", 1), (33, "f", 77)), {"heading_deg": 77}),
        ("xtf", block(64, (0, "HB7xI", 0xFACE, 3, 64), (50, "f", 77)), {"heading_deg": 77}),
        ("jsf", jsf_stamped(2020, START_S, 44, (34, "HI", 7700, 1 << 9)), {"heading_deg": 77}),
        ("jsf", jsf_stamped(2090, START_S, 276, (12, "I", 24), (44, "dd", 9, 77)), {"heading_deg": 77, "depth_m": 9}),
        ("jsf", jsf_stamped(2091, START_S, 100, (12, "I", 16), (44, "ff", 9, 4)), {"altitude_m": 4}),
    ],
    ids=range(5),
)
def test_other_values_come_from_packets_too(tmp_path, suffix, packet, expected):
    changes = {"heading": 0} if suffix == "xtf" else {"valid": 1}
    swath = whole(write(tmp_path / f"a.{suffix}", with_packets(suffix, lambda i: packet, changes)))
    assert {name: set(getattr(swath, name)) for name in expected} == {name: {value} for name, value in expected.items()}


def test_a_cable_counter_message_holds_until_the_next(tmp_path):
    data = jsf_stamped(2100, START_S, 32, (12, "f4xH", 50, 1)) + with_packets("jsf", lambda i: b"", {})
    with pytest.warns(InputWarning, match="cable out"):
        assert whole(write(tmp_path / "a.jsf", data)).layback_m == 45


@pytest.mark.parametrize(("counts", "words"), [(600_000, "as they stand"), (360_000, "360,000 counts")])
def test_navigation_under_a_zero_validity_word_is_used_with_a_warning(tmp_path, counts, words):
    def each(i):
        return {"valid": 0, "x": round(LON * counts), "y": round((LAT + STEP * i) * counts)}

    with pytest.warns(InputWarning, match=f"no validity flag .*{words}"):
        swath = whole(write(tmp_path / "a.jsf", *parts_of("jsf", seabed(pings=400, samples=130), each)))
    assert (swath.lat[0], swath.lon[0], swath.heading_deg[0], swath.altitude_m[0]) == pytest.approx((LAT, LON, 1, 6))


def test_a_zero_validity_word_among_flagged_pings_means_no_navigation(log):
    swath = whole(log("jsf", lambda i: {"valid": 0} if i == 7 else {}))
    assert np.isnan(swath.lat).nonzero()[0].tolist() == np.isnan(swath.heading_deg).nonzero()[0].tolist() == [7]


@pytest.mark.parametrize("suffix", CABLE)
@pytest.mark.parametrize("lon", [120.0, -150.0, -4.0])
def test_exchanged_coordinates_give_a_warning_and_can_be_read(tmp_path, suffix, lon):
    counts = (lambda degrees: round(degrees * 6e5)) if suffix == "jsf" else float
    parts = parts_of(suffix, seabed(pings=400, samples=130), lambda i: {"x": counts(LAT + STEP * i), "y": counts(lon)})
    path = write(tmp_path / f"a.{suffix}", *parts)
    with pytest.warns(InputWarning, match="look exchanged; if they are, give --swap-lat-lon") as caught:
        whole(path)
    assert len(caught) == 1
    swath = whole(path, swap_lat_lon=True)
    assert (swath.lat[0], swath.lon[0]) == pytest.approx((LAT, lon))


def test_exchanging_coordinates_that_were_right_gives_a_warning(log):
    with pytest.warns(InputWarning, match="leave out --swap-lat-lon"):
        whole(log("xtf", lambda i: {"x": 120.0}), swap_lat_lon=True)


@pytest.mark.parametrize("heading", [35, 180, 300])
def test_a_heading_off_the_track_is_not_taken_for_exchanged_coordinates(tmp_path, heading):
    pings = xtf_pings(seabed(pings=400, samples=130), lambda i: {"heading": heading})
    assert whole(write(tmp_path / "a.xtf", xtf_header(), pings)).lat[0] == LAT


@pytest.mark.parametrize("resolution_s", [0.1, 1])
def test_time_that_runs_backwards_gives_a_warning_but_a_clock_that_is_set_does_not(log, resolution_s):
    with pytest.warns(InputWarning, match="time runs backwards"):
        whole(log("xtf", lambda i: {"time": START_S - i / 10 // resolution_s * resolution_s}))
    assert whole(log("xtf", lambda i: {"time": START_S + i / 10 - 60 * (i > 50)})).pings == 120


def in_parts(cuts, interleaved=False, weights=(0, 0, 0)):
    """For each ping, its messages."""
    edges, pings = [0, *cuts, 130], []
    for i in range(120):
        order = [(side, part) for side in (0, 1) for part in range(len(cuts) + 1)]
        pings.append([])
        for side, part in sorted(order, key=lambda item: item[::-1]) if interleaved else order:
            samples = ECHOES[side, i, edges[part] : edges[part + 1]] << weights[part]
            pings[-1].append(jsf_trace(i, side, samples, 30 * len(samples) / 130, weights[part], part=part + 1))
    return pings


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize(("cuts", "weights"), [([65], (0, 0)), ([60, 125], (0, 0, 0)), ([40, 90], (1, 0, 2))])
def test_a_jsf_ping_in_several_packets_is_one_ping(tmp_path, cuts, interleaved, weights):
    swath = whole(write(tmp_path / "a.jsf", *in_parts(cuts, interleaved, weights)))
    assert_echoes(swath, ECHOES)
    assert swath.range_m == pytest.approx(30, abs=1e-3)


def test_the_rest_of_a_trace_whose_first_packet_is_lost_is_not_read_as_near_range(tmp_path):
    pings = in_parts([65])
    del pings[50][0]
    with pytest.warns(InputWarning, match="left out 1 .* an earlier packet"):
        before, lone, after = read(write(tmp_path / "a.jsf", *pings), 1000)
    assert (before.pings, lone.port, after.first_ping) == (50, None, 51)


def test_a_packet_number_that_continues_nothing_is_ignored(log):
    assert_echoes(whole(log("jsf", lambda i: {"part": i + 2})), ECHOES)


@pytest.mark.parametrize(("offset", "form"), [(168, "H"), (170, "B"), (171, "B"), (172, "H"), (174, "B")])
def test_every_kind_of_channel_lengthens_an_xtf_header(tmp_path, offset, form):
    header = bytearray(xtf_header())
    struct.pack_into("<" + form, header, offset, 5)
    assert_echoes(whole(write(tmp_path / "a.xtf", bytes(header), bytes(1024), xtf_pings(ECHOES))), ECHOES)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["xtf 42", "xtf gga", "jsf 2090", "jsf parts"])
def test_none_of_this_depends_on_how_damaged_bytes_are_cut(kind):
    suffix = kind[:3]
    if kind == "jsf parts":
        sound = b"".join(b"".join(ping) for ping in in_parts([40, 90], interleaved=True)[:50])
    else:
        changes = NO_PLACE[suffix] | {"cable": 20, "depth": 5}
        sound = with_packets(suffix, fixes(kind, every=3, late=7), changes)[:70_000]
    for seed in range(12):
        rng = np.random.default_rng(seed)
        data = mutated(sound, rng, range(1024, len(sound), 97))
        cuts = sorted(rng.integers(len(data) + 1, size=rng.integers(1, 100)))
        assert outcome(suffix, data, cuts) == outcome(suffix, data, []), seed


def test_jsf_says_whether_its_layback_and_offsets_are_applied_already(log):
    def placing(valid, **options):
        swath = whole(
            log("jsf", lambda i: {"layback": 40, "cable": 50, "tow_cm": (1200, -350), "valid": valid}), **options
        )
        return swath.layback_m, swath.offset_forward_m, swath.offset_starboard_m, swath.nav_error_m

    antenna = 0b1001101 | 1 << 11
    assert placing(antenna) == (40, -12, -3.5, None)
    assert placing(antenna | 1 << 13) == placing(antenna, layback_m=0) == (0, 0, 0, None)
    assert placing(antenna, layback_m=60) == (60, 0, -3.5, None)
    assert placing(antenna, offset_forward_m=2) == (40, 2, 0, None)
