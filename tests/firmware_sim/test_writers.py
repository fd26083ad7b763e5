import csv
import os
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest

from auvdetect.formats import read
from firmware_sim import simulate

OPTIONS = {"seed": 7, "minutes": 0.25, "samples": 501, "lat": -33.9, "lon": 151.3, "navigation": "noisy"}


def test_pyxtf_reads_what_was_simulated(tmp_path):
    pyxtf = pytest.importorskip("pyxtf")
    (swath,) = simulate(tmp_path / "m.xtf", **OPTIONS).swaths(1000)
    header, packets = pyxtf.xtf_read(str(tmp_path / "m.xtf"))
    pings = packets[pyxtf.XTFHeaderType.sonar]
    assert header.NavUnits == 3
    assert [channel.TypeOfChannel for channel in header.sonar_info] == [1, 2]
    assert [ping.PingNumber for ping in pings] == list(range(300))
    np.testing.assert_array_equal([ping.data[0][::-1] for ping in pings], swath.port)
    np.testing.assert_array_equal([ping.data[1] for ping in pings], swath.starboard)
    np.testing.assert_array_equal([ping.SensorYcoordinate for ping in pings], swath.lat)
    np.testing.assert_array_equal([ping.SensorXcoordinate for ping in pings], swath.lon)
    np.testing.assert_allclose([ping.SensorHeading for ping in pings], swath.heading_deg, rtol=1e-6)
    np.testing.assert_allclose([ping.SensorPrimaryAltitude for ping in pings], swath.altitude_m, rtol=1e-6)
    np.testing.assert_allclose([ping.SensorSpeed * 0.514444 for ping in pings], swath.speed_mps, rtol=1e-5)
    last = pings[-1]
    clock = datetime(last.Year, last.Month, last.Day, last.Hour, last.Minute, last.Second, last.HSeconds * 10_000, UTC)
    assert clock.timestamp() == pytest.approx(swath.time[-1], abs=0.005)
    assert [channel.SlantRange for channel in last.ping_chan_headers] == [30, 30]


@pytest.mark.parametrize("name", ["m.xtf", "m.jsf", "plongée 1.JSF"])
def test_the_readers_give_back_what_was_simulated(tmp_path, name):
    (expected,) = simulate(tmp_path / name, **OPTIONS).swaths(1000)
    swaths = list(read(tmp_path / name))
    lost = 0 if name.endswith("xtf") else 1  # A JSF ping that is loud is stored halved.
    limits = {"port": lost, "starboard": lost, "time": 0.005, "lat": 1e-6, "lon": 1e-6, "heading_deg": 0.01}
    for field, limit in (limits | {"altitude_m": 0.001, "speed_mps": 0.03}).items():
        values = np.concatenate([getattr(swath, field) for swath in swaths])
        np.testing.assert_allclose(values, getattr(expected, field), rtol=0, atol=limit, err_msg=field)
    assert swaths[0].range_m == pytest.approx(30, abs=0.01)
    assert swaths[0].frequency_hz == pytest.approx(900e3)


def test_both_formats_hold_the_same_depth(tmp_path):
    for name in ("m.xtf", "m.jsf"):
        simulate(tmp_path / name, **OPTIONS, depth_m=17)
    xtf, jsf = (np.concatenate([swath.depth_m for swath in read(tmp_path / name)]) for name in ("m.xtf", "m.jsf"))
    np.testing.assert_allclose(jsf, xtf, rtol=0, atol=0.001)
    assert np.median(xtf) == pytest.approx(17, abs=1)


def test_jsf_messages_have_the_fixed_fields_and_no_sample_that_reads_as_negative(tmp_path):
    simulate(tmp_path / "m.jsf", **OPTIONS, mines_per_km2=10_000)
    words = np.fromfile(tmp_path / "m.jsf", "<i2").reshape(600, -1)[:, 8:]
    id_code, time_basis, packet_number = (set(words[:, offset // 2]) for offset in (28, 166, 220))
    assert (id_code, time_basis, packet_number) == ({1}, {3}, {1})
    assert set(words[:, 168 // 2]) == {0, -1} and words[:, 120:].min() >= 0


def test_the_command_writes_the_log_and_the_truth(cli, tmp_path):
    status, out, _ = cli("simulate", "-o", tmp_path / "a.b.xtf", "--seed", 3, "--minutes", 1, "--seabed", "rocky")
    mission = simulate(tmp_path / "same.xtf", seed=3, minutes=1, seabed="rocky")
    assert status == 0 and "1,200 simulated pings" in out
    assert (tmp_path / "a.b.xtf").read_bytes() == (tmp_path / "same.xtf").read_bytes()
    with open(tmp_path / "a.b.truth.csv", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert list(rows[0]) == ["kind", "mine_like", "lat", "lon", "length_m", "width_m", "height_m", "looks"]
    assert {row["mine_like"] for row in rows} == {"0", "1"}
    for row, item in zip(rows, mission.truth, strict=True):
        assert row.pop("kind") == item.kind
        for name, text in row.items():
            assert float(text) == pytest.approx(
                float(getattr(item, name)), abs=1e-8 if name in ("lat", "lon") else 1e-3
            )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.png", [], "must end in .xtf or .jsf"),
        ("missing/m.xtf", [], "does not exist"),
        ("m.xtf", ["--minutes", "-1"], "minutes must be"),
        ("m.xtf", ["--seabed", "mud"], "--seabed"),
        ("m.xtf", ["--minutes", "2880", "--samples", "32768", "--range-m", "10", "--ping-rate-hz", "75"], "are free"),
    ],
)
def test_the_command_refuses_in_one_line_and_writes_nothing(cli, tmp_path, monkeypatch, name, options, message):
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 10**9}))
    status, _, err = cli("simulate", "-o", tmp_path / name, *options)
    assert status == 2 and message in err and err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_the_kernels_load_where_no_cache_can_be_written():
    # With only the locator for notebooks, numba finds no cache folder, as in a read-only install with no home.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    code = "from firmware_sim.world import rays; assert rays.trace.stats.cache_path is None"
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
