import numpy as np
import pytest

from auvdetect import InputError, InputWarning, read
from tests.formats.logfiles import (
    LAT,
    LON,
    START_S,
    assert_echoes,
    jsf_message,
    jsf_pings,
    jsf_trace,
    seabed,
    whole,
    write,
)

ECHOES = seabed()


@pytest.fixture
def log(tmp_path):
    return lambda *parts: write(tmp_path / "log.jsf", *parts)


def test_a_plain_log_gives_what_was_written(log):
    echoes = ECHOES.copy()
    echoes[:, :, 100] = 60_000
    swath = whole(log(jsf_message(182, bytes(40)), [ping + jsf_message(2020, bytes(44)) for ping in jsf_pings(echoes)]))
    assert_echoes(swath, echoes)
    assert (swath.dtype, swath.frequency_hz, swath.range_m) == ("u2", 600e3, pytest.approx(30, abs=1e-3))
    np.testing.assert_allclose(swath.time, START_S + np.arange(40) / 10, rtol=0, atol=1e-6)
    first = swath.lat[0], swath.lon[0], swath.heading_deg[0], swath.altitude_m[0], swath.speed_mps[0]
    assert first == pytest.approx((LAT, LON, 1, 6, 1.9 * 1852 / 3600))


def test_sides_are_paired_by_ping_number_in_any_order(log):
    order = [(i + j, side) for i in range(0, 40, 4) for side in (1, 0) for j in range(4)]
    assert_echoes(whole(log([jsf_trace(i, side, ECHOES[side, i]) for i, side in order])), ECHOES)


def test_a_missing_message_costs_one_side_of_one_ping(log):
    pings = jsf_pings(ECHOES)
    pings[10] = jsf_trace(10, 1, ECHOES[1, 10])
    before, lone, after = read(log(pings), 100)
    assert (before.pings, lone.port, after.first_ping) == (10, None, 11)
    assert_echoes(after, ECHOES[:, 11:])


def test_a_log_cut_between_the_sides_ends_with_its_last_whole_ping(log):
    with pytest.warns(InputWarning, match="last ping has only one"):
        assert_echoes(whole(log(jsf_pings(ECHOES), jsf_trace(40, 0, ECHOES[0, 0]))), ECHOES)


def test_one_side_only(log):
    swath = whole(log([jsf_trace(i, 1, row) for i, row in enumerate(ECHOES[1])]))
    assert swath.port is None
    np.testing.assert_array_equal(swath.starboard, ECHOES[1])


def test_the_highest_frequency_is_the_default_beyond_sixteen_bits_too(log):
    low = seabed(seed=1)
    bands = (
        jsf_pings(low, lambda i: {"subsystem": 20, "khz": 600}),
        jsf_pings(ECHOES, lambda i: {"subsystem": 21, "khz": 1600}),
        jsf_pings(low, lambda i: {"subsystem": 0, "khz": 5, "form": 1}),
    )
    path = log([b"".join(messages) for messages in zip(*bands, strict=True)])
    assert_echoes(whole(path), ECHOES)
    assert whole(path).frequency_hz == 1600e3
    assert_echoes(whole(path, frequency_khz=600), low)


def test_one_message_with_a_damaged_subsystem_does_not_take_over_the_log(log):
    stray = jsf_trace(5, 0, ECHOES[1, 0], subsystem=22, khz=1600)
    assert_echoes(whole(log(stray, jsf_pings(ECHOES))), ECHOES)


def test_a_stretch_with_only_the_other_frequency_gives_a_warning(log):
    low = jsf_pings(ECHOES, lambda i: {"subsystem": 20, "khz": 100})
    with pytest.warns(InputWarning, match="only another frequency"):
        assert_echoes(whole(log(low, jsf_pings(ECHOES))), ECHOES)


def test_each_message_has_its_own_weight(log):
    weights = np.random.default_rng(0).integers(-3, 4, (2, 40, 1))
    path = log([jsf_trace(i, s, ECHOES[s, i], weight=weights[s, i, 0]) for i in range(40) for s in (0, 1)])
    assert_echoes(whole(path), ECHOES * 2.0**-weights)


def test_analytic_samples_give_their_magnitude(log):
    parts = (ECHOES[..., None] // 4 * np.array([3, -4])).astype("<i2")
    assert_echoes(whole(log(jsf_pings(parts, lambda i: {"form": 1}))), ECHOES // 4 * 5)


@pytest.mark.parametrize(
    ("form", "words"), [(2, "matched filter"), (9, "matched filter"), (256, "proprietary"), (4, "not")]
)
def test_other_data_formats_are_refused_by_name(log, form, words):
    with pytest.raises(InputError, match=f"log.jsf: .*format {form}, .*{words}"):
        read(log(jsf_pings(ECHOES, lambda i: {"form": form})))


def test_the_old_side_scan_message_is_refused_by_name(log):
    with pytest.raises(InputError, match="type 82"):
        read(log([jsf_message(82, bytes(600), 20, 0)] * 4))


def test_sub_bottom_alone_is_refused(log):
    with pytest.raises(InputError, match="no whole side-scan ping"):
        read(log(jsf_pings(ECHOES, lambda i: {"subsystem": 0})))


def test_a_count_beyond_sixteen_bits_is_averaged_down_to_the_limit(log):
    echoes = seabed(pings=3, samples=23_000)
    swath = whole(log(jsf_pings(echoes.repeat(3, axis=2))))
    assert swath.range_m == pytest.approx(30, rel=1e-3)
    assert_echoes(swath, echoes)


@pytest.mark.parametrize("sound", [0, 1450])
def test_range_follows_the_window_offset_and_the_sound_speed(log, sound):
    swath = whole(log(jsf_pings(ECHOES, lambda i: {"skipped": 64, "range_m": 50, "sound": sound})))
    assert (swath.start_m, swath.range_m) == pytest.approx((10, 50), abs=1e-3)


@pytest.mark.parametrize(("bit", "name"), [(0, "lat"), (2, "speed_mps"), (3, "heading_deg"), (6, "altitude_m")])
def test_a_value_without_its_validity_bit_is_unknown(log, bit, name):
    swath = whole(log(jsf_pings(ECHOES, lambda i: {"valid": 0b1001101 & ~(1 << bit)})))
    unknown = [
        field for field in ("lat", "speed_mps", "heading_deg", "altitude_m") if np.isnan(getattr(swath, field)[0])
    ]
    assert unknown == [name]


@pytest.mark.parametrize(("unit", "per_m"), [(1, 1000), (3, 10), (4, 100)])
def test_projected_units(log, unit, per_m):
    path = log(jsf_pings(ECHOES, lambda i: {"unit": unit, "x": 500_000 * per_m, "y": 1_105_412 * per_m}))
    swath = whole(path, crs="EPSG:32630")
    assert (swath.lat[0], swath.lon[0]) == pytest.approx((10, -3), abs=1e-5)
    with pytest.warns(InputWarning, match="--crs"):
        assert np.isnan(whole(path).lat).all()


def test_time_falls_back_on_the_day_of_the_year(log):
    assert whole(log(jsf_pings(ECHOES, lambda i: {"seconds": 0, "date": (2023, 318)}))).time[0] == START_S
    assert np.isnan(whole(log(jsf_pings(ECHOES, lambda i: {"seconds": 0}))).time).all()
