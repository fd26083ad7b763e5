"""LSF logs, svlogs and bags, written by other people's libraries."""

import gzip
import json
import math
import struct
import warnings

import imcpy
import numpy as np
import pytest
from brping import Omniscan450, PingMessage

import auvdetect
from auvdetect import InputError, InputWarning
from auvdetect.detect.detector import search_all
from auvdetect.formats import find_inputs
from auvdetect.geometry import distance_m
from tests.bridges import messages
from tests.bridges.messages import START, Fix, Ping, dive, image, imc, ros, ros_messages, steady, svlog, write_bag
from tests.bridges.rig import THRESHOLD, misses_m

KINDS = ["lsf", "lsf.gz", "svlog", "nmea.svlog", "mcap", "sqlite", "smarc"]
FIX, RANGE, ODOMETRY = "sensor_msgs/msg/NavSatFix", "sensor_msgs/msg/Range", "nav_msgs/msg/Odometry"


def record(folder, kind, swath):
    path = folder / f"dive.{kind}"
    if kind.endswith("svlog"):
        path.write_bytes(svlog(dive(swath), kind.partition(".")[0]))
    elif kind.startswith("lsf"):
        content = b"".join(map(imc, dive(swath, late_s=1.5)))
        path.write_bytes(gzip.compress(content, 1) if kind.endswith("gz") else content)
    else:
        found = [one for item in dive(swath, late_s=1.5) for one in ros_messages(item, kind == "smarc")]
        return write_bag(folder / "bag", found, "sqlite" if kind == "sqlite" else "mcap")
    return path


def whole(path, **options):
    (swath,) = auvdetect.read(path, 10_000, **options)
    return swath


def written(path, content):
    path.write_bytes(content)
    return path


def pings_of(swath=None):
    return [item for item in dive(swath or steady()) if isinstance(item, Ping)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_the_real_log_gives_its_objects_through_each_recording(kind, iver, tmp_path):
    swath, objects = iver
    swaths = list(auvdetect.read(record(tmp_path, kind, swath)))
    print(kind, misses := misses_m(objects, search_all(auvdetect.Detector(threshold=THRESHOLD), swaths)[0]))
    assert max(misses) <= 1.0
    assert sum(map(len, swaths)) == swaths[-1].first_ping + swaths[-1].pings == swath.pings


@pytest.mark.parametrize("kind", KINDS)
def test_every_value_comes_back_whatever_the_size_of_swath(kind, tmp_path):
    truth = steady()
    swath = whole(path := record(tmp_path, kind, truth))
    for side in ("port", "starboard"):
        scale, slack = (128, 64) if kind == "smarc" else (1, 0.6)
        assert np.allclose(getattr(swath, side) * float(scale), getattr(truth, side), rtol=2e-4, atol=slack)
    assert swath.range_m == pytest.approx(30) and swath.time == pytest.approx(truth.time, abs=0.002, rel=0)
    assert max(map(distance_m, swath.lat, swath.lon, truth.lat, truth.lon)) < 0.1
    assert swath.heading_deg == pytest.approx(truth.heading_deg, abs=0.01)
    assert swath.altitude_m == pytest.approx(truth.altitude_m, abs=0.02)
    if kind in ("lsf", "svlog"):
        assert swath.depth_m[9:] == pytest.approx(7) and swath.speed_mps == pytest.approx(1.5, abs=0.01)
    parts = list(auvdetect.read(path, 7))
    assert [len(part) for part in parts] == [7] * 18 + [2]
    assert np.array_equal(np.concatenate([part.lat for part in parts]), swath.lat)


@pytest.mark.parametrize("kind", ["lsf", "svlog", "mcap"])
def test_the_options_of_a_log_apply(kind, tmp_path):
    plain = whole(path := record(tmp_path, kind, steady()))
    other = whole(path, swap_sides=True, swap_lat_lon=True, declination_deg=-50, layback_m=3, nav_error_m=9)
    assert np.array_equal(other.port, plain.starboard) and other.lat == pytest.approx(plain.lon)
    assert (other.heading_deg[0], other.layback_m, other.nav_error_m) == (pytest.approx(355, abs=0.01), 3, 9)


def test_a_folder_is_searched_for_each_kind_and_a_bag_is_one_input(tmp_path, cli):
    paths = [str(record(tmp_path, kind, steady())) for kind in ("lsf.gz", "svlog", "mcap")]
    assert sorted(find_inputs(tmp_path)) == sorted(paths)
    status, out, _ = cli("info", tmp_path / "bag", "--json")
    assert status == 0 and '"port": "/sss/port"' in out


@pytest.mark.parametrize("kind", ["lsf", "lsf.gz", "svlog"])
def test_a_file_cut_short_gives_its_whole_pings_and_a_warning(kind, tmp_path):
    content = (path := record(tmp_path, kind, steady())).read_bytes()
    with pytest.warns(InputWarning, match="cut short"):
        assert 55 <= len(whole(written(path, content[: len(content) // 2]))) <= 66


def test_a_bag_that_was_never_closed_gives_its_whole_chunks(tmp_path):
    (path,) = record(tmp_path, "mcap", steady(640, 1024)).glob("*.mcap")
    content = path.read_bytes()
    with pytest.warns(InputWarning, match="cut short"):
        swath = next(iter(list(auvdetect.read(written(tmp_path / "CUT.MCAP", content[: -len(content) // 4]), 999))))
    assert 200 < len(swath) < 640 and np.isfinite(swath.lat[:150]).all()


@pytest.mark.parametrize("kind", ["lsf", "lsf.gz", "svlog", "mcap", "sqlite"])
def test_a_mutated_recording_gives_pings_or_one_clear_error(kind, tmp_path):
    path = record(tmp_path, kind, steady(32, 128))
    path = next(one for one in path.iterdir() if one.suffix != ".yaml") if path.is_dir() else path
    content, read = path.read_bytes(), 0
    for seed in range(25):
        path.write_bytes(messages.mutated(content, np.random.default_rng(seed)))
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", InputWarning)
            try:
                read += bool(list(auvdetect.read(path)))
            except InputError as error:
                assert str(error).startswith(str(path)) and "\n" not in str(error)
    assert read


def test_imc_pings_that_were_lost_leave_a_gap(tmp_path):
    kept = [ping for ping in pings_of() if ping.number not in (40, 70, 71, 72)]
    path = written(tmp_path / "a.lsf", b"".join(imc(ping) for ping in [*kept[:20], kept[19], *kept[20:]]))
    assert [(one.first_ping, one.pings) for one in auvdetect.read(path, 999)] == [(0, 40), (41, 29), (73, 55)]


def test_imc_in_the_other_byte_order_gives_the_same(tmp_path):
    layouts = {276: "BIHHBfHHffH", 350: "dd18f"}
    swapped = []
    for packet in map(imc, dive(steady())):
        layout = "HHHdHBHB" + layouts[struct.unpack_from("<H", packet, 2)[0]]
        body = struct.pack(">" + layout, *struct.unpack_from("<" + layout, packet))
        swapped.append(messages.with_crc(body + packet[len(body) : -2], "big"))
        assert imcpy.Packet.deserialize(swapped[-1]).timestamp == imcpy.Packet.deserialize(packet).timestamp
    one, other = whole(written(tmp_path / "big.lsf", b"".join(swapped))), whole(record(tmp_path, "lsf", steady()))
    assert np.array_equal(one.port, other.port) and np.array_equal(one.lat, other.lat)


def test_imc_takes_the_highest_frequency_and_the_sonars_own_vehicle(tmp_path):
    packets = []
    for item in dive(steady()):
        if isinstance(item, Fix):
            packets += imc(item._replace(lat=10.0), system=31), imc(item)
        else:
            packets += imc(item, frequency=100_000, max_range=75), imc(item)
    path = written(tmp_path / "a.lsf", b"".join(packets))
    swath = whole(path)
    assert (swath.pings, swath.range_m, swath.lat.min()) == (128, 30, pytest.approx(50))
    assert whole(path, frequency_khz=120).range_m == 75
    with pytest.raises(InputError, match="not near --frequency-khz 3000"):
        whole(path, frequency_khz=3000)


def test_an_imc_scale_that_changes_is_applied(tmp_path):
    packets = [imc(ping, scale_factor=0.5 if ping.number < 9 else 2.0) for ping in pings_of()]
    first, second = auvdetect.read(written(tmp_path / "a.lsf", b"".join(packets)), 999)
    assert np.array_equal(first.port, steady().port[:9]) and np.array_equal(second.port, 4.0 * steady().port[9:])


def test_an_lsf_log_without_pings_points_to_the_jsf_file(tmp_path):
    fixes = [item for item in dive(steady()) if isinstance(item, Fix)]
    with pytest.raises(InputError, match=r"no side-scan SonarData.*Data\.jsf"):
        whole(written(tmp_path / "Data.lsf", b"".join(map(imc, fixes))))


def test_omniscan_decibels_are_those_of_the_makers_library_and_so_is_the_time(tmp_path):
    device, frames = Omniscan450(), [messages.profile(ping, 1) for ping in pings_of()]
    device.server_address = None
    header = bytes(device.build_metadata_packet().msg_data)
    swath = whole(written(tmp_path / "a.svlog", header + b"".join(frames)))
    theirs = PingMessage(msg_data=frames[11])
    theirs.pwr_results = np.frombuffer(theirs.pwr_results, "<u2")
    assert swath.amplitude == "linear" and swath.port is None
    assert 20 * np.log10(swath.starboard[11]) == pytest.approx(Omniscan450.scale_power(theirs), abs=1e-3)
    stamp = json.loads(header[8:-2])["timestamp"]
    assert np.datetime64(round(swath.time[0]), "s") - np.datetime64(stamp[:19]) <= np.timedelta64(1, "s")


def test_a_lone_omniscan_is_on_the_side_that_it_faces_and_has_no_date_without_a_header(tmp_path):
    frames = [messages.profile(ping, 1, channel_number=0) for ping in pings_of()]
    swath = whole(written(tmp_path / "a.svlog", b"".join(frames)))
    assert swath.port is None and np.isnan(swath.time).all()
    frames = [messages.profile(ping, 0, transducer_heading_deg=0) for ping in pings_of()]
    with pytest.warns(InputWarning, match="--swap-sides"):
        assert whole(written(tmp_path / "a.svlog", b"".join(frames))).starboard is None


def test_omniscan_sides_stay_paired_while_each_loses_pings(tmp_path):
    rng, truth = np.random.default_rng(1), steady(400, 128)
    lose = {(ping, side) for ping in range(1, 399) for side in (0, 1) if rng.random() < 0.08}
    lose |= {(ping, 0) for ping in range(200, 211)}
    swaths = list(auvdetect.read(written(tmp_path / "a.svlog", svlog(dive(truth), lose=lose))))
    numbers = [swath.first_ping + row for swath in swaths for row in range(swath.pings)]
    assert numbers == [ping for ping in range(400) if not {(ping, 0), (ping, 1)} <= lose]
    for side, name in enumerate(("port", "starboard")):
        expected = np.where([[(ping, side) in lose] for ping in numbers], np.nan, getattr(truth, name)[numbers])
        got = np.concatenate([getattr(swath, name) for swath in swaths])
        assert np.allclose(got, expected, rtol=2e-4, atol=1, equal_nan=True)
    lat = np.concatenate([swath.lat for swath in swaths])
    assert np.abs(lat - truth.lat[numbers]).max() * 111_000 < 0.3


def test_one_omniscan_goes_on_alone_while_the_other_is_off(tmp_path):
    truth = steady(400, 128)
    path = written(tmp_path / "a.svlog", svlog(dive(truth), lose={(ping, 0) for ping in range(100, 300)}))
    swaths = list(auvdetect.read(path, 999))
    assert [(one.first_ping, one.pings, one.port is None) for one in swaths] == [
        (0, 100, False), (100, 200, True), (300, 100, False)
    ]  # fmt: skip
    assert np.allclose(swaths[2].port, truth.port[300:], rtol=2e-4, atol=1)
    assert np.abs(np.concatenate([one.lat for one in swaths]) - truth.lat).max() * 111_000 < 0.2


@pytest.mark.parametrize(
    ("side", "stalls"),
    [(1, [(0, 60)]), *((side, [(40, 51), (100, 130), (150, 550)]) for side in (0, 1))],
    ids=["at the start", "port", "starboard"],
)
def test_an_omniscan_that_stalls_and_then_delivers_loses_no_ping_and_no_position(side, stalls, tmp_path):
    truth, late = steady(600, 128), {(ping, side) for stall in stalls for ping in range(*stall)}
    swath = whole(written(tmp_path / "a.svlog", svlog(dive(truth), late=late)))
    assert np.allclose(swath.port, truth.port, 2e-4, 1) and np.allclose(swath.starboard, truth.starboard, 2e-4, 1)
    assert swath.time == pytest.approx(truth.time, abs=0.01, rel=0)
    assert np.abs(swath.lat - truth.lat).max() * 111_000 < 0.1


def test_a_pause_of_the_sonar_does_not_shift_its_navigation(tmp_path):
    truth = steady(400, 128)
    items = [item for item in dive(truth) if isinstance(item, Fix) or not 100 <= item.number < 300]
    last = list(auvdetect.read(written(tmp_path / "a.svlog", svlog(items)), 999))[-1]
    assert last.first_ping == 300 and np.abs(last.lat - truth.lat[300:]).max() * 111_000 < 0.1


def bag_with(tmp_path, *more, topics=("/sss/port", "/sss/starboard")):
    """Forty pings, and each of `more`, which is given a time, before and after them."""
    images = [image(topic, START + ping / 20, steady().port[ping]) for ping in range(40) for topic in topics]
    return write_bag(tmp_path / "bag", [make(time) for time in (START, START + 2) for make in more] + images)


@pytest.mark.parametrize("dtype", ["u1", "<i2", ">u2", "<u4", ">f4", "<f8"])
def test_an_image_of_any_type_is_placed_by_its_sample_rate(dtype, tmp_path):
    samples = np.arange(100).astype(dtype)
    images = [image("/stbd", START + n, samples, sample0=20, little_endian=n == 0) for n in range(2)]
    swath = whole(write_bag(tmp_path / "bag", images))
    assert (swath.start_m, swath.range_m) == pytest.approx((6, 36))
    assert swath.port is None and swath.starboard.tolist() == [list(range(100))] * 2


@pytest.mark.parametrize(("frame", "heading", "north_m", "east_m"), [("map", 60, 20, 100), ("odom_ned", 30, 100, 20)])
def test_odometry_is_placed_from_the_datum_in_its_own_axes(frame, heading, north_m, east_m, tmp_path):
    pose = {"pose": {"position": {"x": 100, "y": 20}, "orientation": messages.turned(30)}}
    bag = bag_with(tmp_path, lambda time: ros("/odom", ODOMETRY, time, frame, pose=pose))
    swath = whole(bag, datum="50,-4")
    assert swath.heading_deg == pytest.approx(heading)
    assert distance_m(swath.lat[0], swath.lon[0], 50 + north_m / 111_229, -4 + east_m / 71_696) < 0.01
    with pytest.warns(InputWarning, match="give --datum"):
        assert np.isnan(whole(bag).lat).all()


def yaw_of(topic, heading_deg, frame="map"):
    facing = {"orientation": messages.turned(90 - heading_deg)}
    if "imu" in topic:
        return lambda time: ros(topic, "sensor_msgs/msg/Imu", time, **facing)
    return lambda time: ros(topic, ODOMETRY, time, frame, pose={"pose": facing}, twist={"twist": {"linear": {"x": 2}}})


def fixed(time):
    return ros("/fix", FIX, time, latitude=50, longitude=4)


@pytest.mark.parametrize(("topic", "heading"), [((), 40), (("/odom",), 40), (("heading=/odom",), 70)])
def test_a_compass_comes_before_odometrys_yaw_unless_the_user_says_otherwise(topic, heading, tmp_path):
    bag = bag_with(tmp_path, fixed, yaw_of("/odom", 70), yaw_of("/imu/data", 40), yaw_of("/imu/data_raw", 10))
    swath = whole(bag, topic=topic)
    assert swath.heading_deg == pytest.approx(heading) and swath.speed_mps == pytest.approx(2)


def test_odometry_gives_the_heading_beside_an_imu_that_has_none(tmp_path):
    found = [one for item in dive(steady()) for one in ros_messages(item, smarc=True)]
    blank = [ros("/imu", "sensor_msgs/msg/Imu", START - 2, orientation={"w": 1})]
    assert whole(write_bag(tmp_path / "bag", blank + found)).heading_deg == pytest.approx(45)


def test_the_yaw_of_a_frame_that_may_point_anywhere_is_no_heading(tmp_path):
    bag = bag_with(tmp_path, fixed, yaw_of("/odom", 70, "auv/odom"))
    with pytest.warns(InputWarning, match="--topic heading=/odom"):
        assert np.isnan(whole(bag).heading_deg).all()
    assert whole(bag, topic=("heading=/odom",)).heading_deg == pytest.approx(70)


def test_smarcs_own_position_and_heading_come_before_its_raw_sensors(tmp_path):
    found = []
    for item in dive(steady()):
        if isinstance(item, Ping):
            found += ros_messages(item, smarc=True)
            continue
        found += fixed(item.time), yaw_of("/sam/core/imu", 10)(item.time)
        for name, place in (("smarc/latlon", item), ("waypoint", item._replace(lat=3.0))):
            found.append(
                ros(f"/sam/{name}", "geographic_msgs/msg/GeoPoint", 0, latitude=place.lat, longitude=place.lon)
            )
        for name, value in (("heading", item.heading_deg), ("speed", item.speed_mps)):
            found.append(ros(f"/sam/smarc/{name}", "std_msgs/msg/Float32", 0, data=value))
    swath = whole(write_bag(tmp_path / "bag", found))
    assert max(map(distance_m, swath.lat, swath.lon, steady().lat, steady().lon)) < 0.1
    assert swath.heading_deg == pytest.approx(45) and swath.speed_mps == pytest.approx(1.5)


@pytest.mark.parametrize("stated_m", [0, 22.5])
@pytest.mark.parametrize("smarc", [False, True])
def test_a_given_range_comes_before_a_bags_own(stated_m, smarc, tmp_path, recwarn):
    pings = [ping._replace(range_m=stated_m or (0 if smarc else math.inf)) for ping in pings_of()]
    bag = write_bag(tmp_path / "bag", [one for ping in pings for one in ros_messages(ping, smarc)])
    assert whole(bag, range_m=30).range_m == 30
    assert ["in place of" in str(one.message) for one in recwarn] == [True] * bool(stated_m)
    if not stated_m:
        with pytest.raises(InputError, match="--range-m"):
            whole(bag)


def test_ros_values_that_are_marked_as_absent_are_unknown(tmp_path):
    no_turn = {"orientation": messages.turned(9), "orientation_covariance": [-1] + [0] * 8}
    bag = bag_with(
        tmp_path,
        lambda time: ros("/fix", FIX, time, latitude=50, longitude=4, status={"status": -1}),
        lambda time: ros("/range", RANGE, time, range=math.inf, max_range=50),
        lambda time: ros("/imu", "sensor_msgs/msg/Imu", time, **no_turn),
    )
    with pytest.warns(InputWarning, match="no orientation"):
        swath = whole(bag)
    assert np.isnan([swath.lat, swath.altitude_m, swath.heading_deg]).all()


def test_rival_topics_are_listed_and_the_option_chooses(tmp_path):
    fixes = [lambda time, n=n: ros(f"/gps{n}", FIX, time, latitude=n, longitude=4) for n in (1, 2)]
    bag = bag_with(tmp_path, *fixes, topics=("/a", "/b"))
    sides = ("starboard=/a", "port=b")
    for topics, message in [
        ((), "side of /a, /b; give --topic port=NAME"),
        (sides, "as fix: /gps1, /gps2; choose with --topic"),
        (("/gps3",), r"no such topic; it has /a \(marine"),
        (("port=/gps1",), "cannot serve as port"),
        (("bow=/a",), "role among"),
    ]:
        with pytest.raises(InputError, match=message):
            whole(bag, topic=topics)
    assert whole(bag, topic=(*sides, "/gps2")).lat == pytest.approx(2)


def test_a_bag_without_a_sonar_lists_what_it_has(tmp_path):
    with pytest.raises(InputError, match=r"no RawSonarImage or Sidescan topic; it has /fix \(sensor_msgs"):
        whole(write_bag(tmp_path / "bag", [ros("/fix", FIX, START)]))
