import numpy as np
import pytest
import pyxtf

from auvdetect import InputError, InputWarning, read
from tests.formats.logfiles import (
    LAT,
    START_S,
    assert_echoes,
    channel_info,
    padded,
    seabed,
    whole,
    write,
    xtf_channel,
    xtf_header,
    xtf_other,
    xtf_packet,
    xtf_ping,
    xtf_pings,
)

ECHOES = seabed()
ROWS = list(enumerate(zip(*ECHOES, strict=True)))


@pytest.fixture
def log(tmp_path):
    return lambda *parts: write(tmp_path / "log.xtf", *parts)


def assert_equals_pyxtf(path):
    packets = pyxtf.xtf_read(str(path))[1][pyxtf.XTFHeaderType.sonar]
    swath = whole(path)
    assert_echoes(swath, ([p.data[0][::-1] for p in packets], [p.data[1] for p in packets]))
    assert swath.port.dtype == packets[0].data[0].dtype
    assert swath.range_m == packets[0].ping_chan_headers[0].SlantRange
    times = np.array([p.get_time() for p in packets], "datetime64[ms]").astype(float) / 1000
    np.testing.assert_allclose(swath.time, times, rtol=0, atol=1e-3)
    names = {"lat": "SensorYcoordinate", "lon": "SensorXcoordinate", "altitude_m": "SensorPrimaryAltitude"}
    for ours, theirs in (names | {"heading_deg": "SensorHeading"}).items():
        np.testing.assert_array_equal(np.nan_to_num(getattr(swath, ours)), [getattr(p, theirs) for p in packets])
    np.testing.assert_allclose(np.nan_to_num(swath.speed_mps), [p.SensorSpeed * 0.514444 for p in packets], 1e-5)
    return swath


@pytest.mark.parametrize(("name", "pings"), [("scotsman-iver2.xtf", 461), ("000_1236.xtf", 1446)])
def test_real_logs_equal_pyxtf(data, name, pings):
    assert assert_equals_pyxtf(data / "logs" / name).pings == pings


def test_a_built_log_equals_pyxtf_and_what_was_written(log):
    swath = assert_equals_pyxtf(log(xtf_header(), xtf_pings(ECHOES)))
    assert_echoes(swath, ECHOES)
    assert (swath.first_ping, swath.frequency_hz, swath.geometry, swath.amplitude) == (0, 600e3, "slant", "linear")


def test_a_real_multibeam_log_is_refused(data):
    with pytest.raises(InputError, match=r"bathymetry-only\.xtf: .*no side-scan channel"):
        read(data / "logs" / "bathymetry-only.xtf")


def test_a_log_of_sub_bottom_alone_is_refused(log):
    with pytest.raises(InputError, match="no side-scan channel"):
        read(log(xtf_header([channel_info(0)]), [xtf_packet(i, [xtf_channel(0, port)]) for i, (port, _) in ROWS]))


def test_sides_come_from_the_channel_type_and_not_from_the_order(log):
    header = xtf_header([channel_info(0), channel_info(2), channel_info(0), channel_info(1)])
    noise = np.arange(100, dtype=np.uint16)
    pings = [
        xtf_packet(i, [xtf_channel(3, port[::-1]), xtf_channel(0, noise), xtf_channel(1, starboard)])
        for i, (port, starboard) in ROWS
    ]
    assert_echoes(whole(log(header, pings)), ECHOES)


def test_channels_all_numbered_zero_are_taken_in_order(log):
    pings = [xtf_packet(i, [xtf_channel(0, port[::-1]), xtf_channel(0, starboard)]) for i, (port, starboard) in ROWS]
    assert_echoes(whole(log(xtf_header(), pings)), ECHOES)


def test_the_header_grows_beyond_six_channels(log):
    header = xtf_header([channel_info(0)] * 6 + [channel_info(1), channel_info(2)])
    assert len(header) == 2048
    pings = [xtf_packet(i, [xtf_channel(6, port[::-1]), xtf_channel(7, starboard)]) for i, (port, starboard) in ROWS]
    assert_echoes(whole(log(header, pings)), ECHOES)


@pytest.mark.parametrize("side", [0, 1])
def test_one_side_only(log, side):
    pings = [xtf_packet(i, [xtf_channel(0, sides[side][:: 1 if side else -1])]) for i, sides in ROWS]
    swath = whole(log(xtf_header([channel_info(side + 1)]), pings))
    assert (swath.port, swath.starboard)[1 - side] is None
    np.testing.assert_array_equal((swath.port, swath.starboard)[side], ECHOES[side])


@pytest.mark.parametrize("counter", [lambda i, side: i, lambda i, side: 0, lambda i, side: 2 * i + side])
def test_sides_in_packets_of_their_own_are_paired(log, counter):
    pings = [
        xtf_packet(i, [xtf_channel(side, sides[side][:: 1 if side else -1])], counter=counter(i, side))
        for i, sides in ROWS
        for side in (0, 1)
    ]
    assert_echoes(whole(log(xtf_header(), pings)), ECHOES)


def test_a_lone_side_does_not_shift_the_pairing_when_the_counter_is_stuck(log):
    pings = xtf_pings(ECHOES, lambda i: {"counter": 0, "time": START_S})
    pings[10] = xtf_packet(10, [xtf_channel(1, ECHOES[1, 10])], counter=0, time=START_S)
    before, lone, after = read(log(xtf_header(), pings), 100)
    assert (before.pings, lone.port, after.first_ping) == (10, None, 11)
    assert_echoes(after, ECHOES[:, 11:])


def two_frequencies(khz, other, range_m=30.0, in_pings=False):
    """Channels 0 and 3 hold ECHOES at khz[0], and 1 and 2 hold `other` at khz[1]."""
    stated, repeated = ((0, 0), khz) if in_pings else (khz, (0, 0))
    header = xtf_header([channel_info(kind, khz=stated[band]) for kind, band in ((1, 0), (1, 1), (2, 1), (2, 0))])
    pings = [
        xtf_packet(
            i,
            [
                xtf_channel(0, port[::-1], khz=repeated[0]),
                xtf_channel(1, other[0, i, ::-1], range_m, khz=repeated[1]),
                xtf_channel(2, other[1, i], range_m, khz=repeated[1]),
                xtf_channel(3, starboard, khz=repeated[0]),
            ],
        )
        for i, (port, starboard) in ROWS
    ]
    return header, pings


@pytest.mark.parametrize(("khz", "in_pings"), [((900, 400), False), ((900_000, 400_000), False), ((900, 400), True)])
def test_the_highest_frequency_is_the_default_and_another_can_be_chosen(log, khz, in_pings):
    low = seabed(seed=1)
    path = log(*two_frequencies(khz, low, in_pings=in_pings))
    assert_echoes(whole(path), ECHOES)
    assert_echoes(whole(path, frequency_khz=410), low)
    assert whole(path, frequency_khz=410).frequency_hz == 400e3
    with pytest.raises(InputError, match="holds 400 and 900 kHz"):
        read(path, frequency_khz=100)


def test_a_frequency_that_is_switched_off_is_passed_over(log):
    assert_echoes(whole(log(*two_frequencies((400, 900), np.zeros_like(ECHOES)))), ECHOES)


def test_with_no_stated_frequency_the_shorter_range_is_taken(log):
    path = log(*two_frequencies((0, 0), seabed(seed=1), range_m=100))
    assert_echoes(whole(path), ECHOES)
    with pytest.raises(InputError, match="does not state its frequencies"):
        read(path, frequency_khz=100)


def test_a_ping_may_claim_four_channels_and_hold_two(log):
    header = xtf_header([channel_info(1), channel_info(2), channel_info(1, khz=900), channel_info(2, khz=900)])
    for pad in (1, 64, 1024):
        assert_echoes(whole(log(header, xtf_pings(ECHOES, lambda i, pad=pad: {"claimed": 4, "pad": pad}))), ECHOES)


def test_other_packets_are_passed_over_whatever_their_channel_count(log):
    mixed = [ping + xtf_other(3, 64, 60_000) + xtf_other(2, 5000, 7) for ping in xtf_pings(ECHOES)]
    assert_echoes(whole(log(xtf_header(), xtf_other(1, 256), mixed)), ECHOES)


@pytest.mark.parametrize("samples", [201, 250, 255])
@pytest.mark.parametrize(("each_channel", "packet"), [(1, 1), (1, 64), (64, 64)])
def test_padding_is_optional_and_may_follow_each_channel(log, samples, each_channel, packet):
    echoes = seabed(samples=samples)
    pings = [
        xtf_packet(i, [padded(xtf_channel(0, p[::-1]), each_channel), xtf_channel(1, s)], pad=packet)
        for i, (p, s) in enumerate(zip(*echoes, strict=True))
    ]
    assert_echoes(whole(log(xtf_header(), pings)), echoes)


def test_a_sample_count_of_zero_falls_back_on_the_file_header(log):
    pings = [xtf_packet(i, [xtf_channel(0, p[::-1], count=0), xtf_channel(1, s, count=0)]) for i, (p, s) in ROWS]
    assert_echoes(whole(log(xtf_header(samples=256), pings)), ECHOES)


def ibm(values):
    exponents = np.floor(np.log2(values) / 4).astype(np.int64) + 1
    return ((exponents + 64) << 24 | (values / 16.0**exponents * 2**24).astype(np.int64)).astype("<u4")


@pytest.mark.parametrize(
    ("form", "encode"),
    [
        (5, lambda values: values.astype("<f4")),
        (0, lambda values: values.astype("<f4")),
        (255, lambda values: values.astype("<f4")),
        (2, lambda values: values.astype("<u4")),
        (0, lambda values: values.astype("<u4")),
        (1, ibm),
    ],
)
def test_four_byte_samples(log, form, encode):
    swath = whole(log(xtf_header(sample_bytes=4, form=form), xtf_pings(encode(ECHOES))))
    assert swath.dtype == "f4"
    assert_echoes(swath, ECHOES)


@pytest.mark.parametrize(("dtype", "form"), [(np.uint8, 8), (np.uint16, 3)])
def test_samples_flagged_as_signed_are_unsigned(log, dtype, form):
    echoes = seabed(dtype=dtype)
    echoes[:, :, 100] = np.iinfo(dtype).max
    swath = whole(log(xtf_header(sample_bytes=echoes.itemsize, form=form, unipolar=0), xtf_pings(echoes)))
    assert swath.port.dtype == dtype
    assert_echoes(swath, echoes)


@pytest.mark.parametrize("weights", [[0, 1, 2, -1, -3], [3], [-4]])
def test_weights_scale_in_floating_point(log, weights):
    weights = np.resize(weights, 40)[:, None]
    stored = (ECHOES * 2.0 ** (weights - weights.max())).astype(np.uint16) | 1
    swath = whole(log(xtf_header(), xtf_pings(stored, lambda i: {"weight": int(weights[i, 0])})))
    assert_echoes(swath, stored * 2.0**-weights)


@pytest.mark.parametrize(("low", "high"), [(-32768, 32767), (-6, 6), (0, 1), (12345, 12345), (0, 60)])
def test_junk_weights_are_ignored(log, low, high):
    junk = np.random.default_rng(1).integers(low, high + 1, 40)
    swath = whole(log(xtf_header(), xtf_pings(ECHOES, lambda i: {"weight": int(junk[i])})))
    assert swath.dtype == "u2"
    assert_echoes(swath, ECHOES)


def test_one_junk_weight_among_true_ones_takes_its_neighbours_place(log):
    swath = whole(log(xtf_header(), xtf_pings(ECHOES, lambda i: {"weight": 9999 if i == 20 else 2})))
    assert_echoes(swath, ECHOES / 4)


@pytest.mark.parametrize("port_step", [1, -1])
@pytest.mark.parametrize("starboard_step", [1, -1])
@pytest.mark.parametrize("water", [0.07, 0.2, 0.55])
def test_each_sides_direction_is_found_from_the_water_column(log, port_step, starboard_step, water):
    echoes = seabed(water=water)
    stored = echoes[0, :, ::-port_step], echoes[1, :, ::starboard_step]
    assert_echoes(whole(log(xtf_header(), xtf_pings(stored))), echoes)


@pytest.mark.parametrize("name", ["scotsman-iver2.xtf", "000_1236.xtf"])
@pytest.mark.parametrize("steps", [(-1, 1), (1, -1), (-1, -1)])
def test_direction_is_found_in_real_echoes(data, log, name, steps):
    real = whole(data / "logs" / name)
    stored = real.port[:, :: steps[0]], real.starboard[:, :: steps[1]]
    assert_echoes(
        whole(log(xtf_header(sample_bytes=real.port.itemsize), xtf_pings(stored))), (real.port, real.starboard)
    )


@pytest.mark.parametrize("chunk_bytes", [1 << 22, 1 << 16], ids=["read whole", "probed"])
def test_direction_is_not_decided_by_a_start_on_deck(log, monkeypatch, chunk_bytes):
    monkeypatch.setattr("auvdetect.formats.logs.file._CHUNK_BYTES", chunk_bytes)
    echoes = seabed(pings=400)
    echoes[:, :120] = seabed(pings=120, water=1)
    assert_echoes(whole(log(xtf_header(), xtf_pings((echoes[0, :, ::-1], echoes[1])))), echoes)


@pytest.mark.parametrize("sides", [[0], [1], [0, 1]])
def test_a_long_shadow_at_far_range_does_not_turn_a_side_round(log, sides):
    echoes = seabed()
    echoes[sides, :, 150:] = 3
    assert_echoes(whole(log(xtf_header(), xtf_pings(echoes))), echoes)


def test_with_no_water_column_port_is_far_first_unless_the_user_says(log):
    echoes = seabed(water=0)
    path = log(xtf_header(), xtf_pings(echoes))
    assert_echoes(whole(path), echoes)
    assert_echoes(whole(path, port_order="near-first"), (echoes[0, :, ::-1], echoes[1]))


def test_corrected_channels_are_in_ground_range(log):
    pings = [
        xtf_packet(i, [xtf_channel(0, p[::-1], ground_m=29), xtf_channel(1, s, ground_m=29)]) for i, (p, s) in ROWS
    ]
    swath = whole(log(xtf_header(flags=2), pings))
    assert (swath.geometry, swath.range_m) == ("ground", 29)


@pytest.mark.parametrize("sound", [0, 750, 1500])
def test_range_and_start_come_from_times_where_needed(log, sound):
    times = {"range_m": 0, "delay_s": 0.004, "duration_s": 0.04}
    pings = [xtf_packet(i, [xtf_channel(1, s, **times)], sound=sound) for i, (_, s) in ROWS]
    swath = whole(log(xtf_header(), pings))
    assert (swath.start_m, swath.range_m) == pytest.approx((3, 33))


def test_pings_with_no_range_are_refused_by_name(log):
    with pytest.raises(InputError, match="no range"):
        read(log(xtf_header(), xtf_pings(ECHOES, lambda i: {"range_m": 0})))
    with pytest.warns(InputWarning, match="left out 2 .* no range"):
        assert whole(log(xtf_header(), xtf_pings(ECHOES, lambda i: {"range_m": 30 * (i != 7)}))).pings == 39


def test_sides_with_different_sample_counts_share_the_finer_grid(log):
    swath = whole(log(xtf_header(), xtf_pings((ECHOES[0, :, ::2], ECHOES[1]))))
    assert_echoes(swath, (ECHOES[0, :, ::2].repeat(2, axis=1), ECHOES[1]))


def test_sides_with_different_ranges_keep_their_scale(log):
    pings = [xtf_packet(i, [xtf_channel(0, p[127::-1], 15), xtf_channel(1, s, 30)]) for i, (p, s) in ROWS]
    swath = whole(log(xtf_header(), pings))
    assert swath.range_m == 30
    assert_echoes(swath, (np.where(np.arange(256) < 128, ECHOES[0], 0), ECHOES[1]))


@pytest.mark.parametrize(
    "date",
    [
        (0, 0, 0, 0, 0, 0, 0),
        (2020, 0, 5, 1, 1, 1, 0),
        (2021, 2, 30, 1, 1, 1, 0),
        (2020, 1, 1, 25, 0, 0, 0),
        (9999,) + (1,) * 6,
    ],
)
def test_an_impossible_date_is_unknown_and_the_ping_is_kept(log, date):
    swath = whole(log(xtf_header(), xtf_pings(ECHOES, lambda i: {"date": date} if i == 3 else {})))
    assert np.flatnonzero(np.isnan(swath.time)).tolist() == [3]
    assert_echoes(swath, ECHOES)


def test_repeated_and_backward_times_are_passed_on_in_file_order(log):
    times = START_S + np.resize([5, 5, 4, 6.25], 40)
    swath = whole(log(xtf_header(), xtf_pings(ECHOES, lambda i: {"time": times[i], "counter": 99 - i})))
    np.testing.assert_array_equal(swath.time, times)
    assert_echoes(swath, ECHOES)


@pytest.mark.parametrize("values", [{"x": 0, "y": 0}, {"y": 91}, {"x": np.inf}, {"y": np.nan}])
def test_an_impossible_fix_is_unknown(log, values):
    swath = whole(log(xtf_header(), xtf_pings(ECHOES, lambda i: values if i == 0 else {})))
    assert np.flatnonzero(np.isnan(swath.lat)).tolist() == np.flatnonzero(np.isnan(swath.lon)).tolist() == [0]


def test_fields_left_at_zero_are_unknown(log):
    zeros = dict.fromkeys(("x", "y", "knots", "heading", "altitude"), 0)
    swath = whole(log(xtf_header(), xtf_pings(ECHOES, lambda i: zeros)))
    assert np.isnan([swath.lat, swath.lon, swath.speed_mps, swath.heading_deg, swath.altitude_m]).all()


def test_north_is_a_heading_but_zero_throughout_is_not(log):
    assert whole(log(xtf_header(), xtf_pings(ECHOES, lambda i: {"heading": i % 2}))).heading_deg[0] == 0
    assert np.isnan(whole(log(xtf_header(), xtf_pings(ECHOES, lambda i: {"heading": 0}))).heading_deg).all()


@pytest.mark.parametrize("nav_units", [0, 3])
def test_projected_positions_need_a_crs_whatever_the_header_says(log, nav_units):
    path = log(xtf_header(nav_units=nav_units), xtf_pings(ECHOES, lambda i: {"x": 500_000, "y": 5_538_630.703}))
    with pytest.warns(InputWarning, match="--crs") as caught:
        assert np.isnan(whole(path).lat).all()
    assert len(caught) == 1
    swath = whole(path, crs="EPSG:32630")
    assert (swath.lat[0], swath.lon[0]) == pytest.approx((50, -3), abs=1e-7)


def test_a_crs_leaves_degrees_alone_and_can_say_that_metres_are_degrees(log):
    assert whole(log(xtf_header(), xtf_pings(ECHOES)), crs="EPSG:32630").lat[0] == LAT
    assert whole(log(xtf_header(nav_units=0), xtf_pings(ECHOES)), crs="epsg:4326").lat[0] == LAT


def test_positions_outside_the_crs_give_a_warning(log):
    path = log(xtf_header(nav_units=0), xtf_pings(ECHOES, lambda i: {"x": 500_000, "y": 5_538_630}))
    with pytest.warns(InputWarning, match="outside --crs"):
        assert np.isnan(whole(path, crs="EPSG:4326").lat).all()


def test_longitude_from_0_to_360(log):
    assert whole(log(xtf_header(), [xtf_ping(0, *ECHOES[:, 0], x=356.0)])).lon[0] == -4
