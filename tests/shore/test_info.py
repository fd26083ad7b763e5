import json

import numpy as np
import pytest
from PIL import Image

import auvdetect
from auvdetect.onboard.journal import Journal
from tests.formats.logfiles import parts_of, seabed, write


@pytest.fixture
def info(cli):
    def run(*args):
        status, out, err = cli("info", *args, "--json")
        assert status == 0, err
        assert cli("info", *args)[1].startswith(f"{args[0]}\n  kind ")
        return json.loads(out)

    return run


@pytest.mark.parametrize("suffix", ["xtf", "jsf"])
def test_a_log(info, tmp_path, suffix):
    header, pings = parts_of(suffix, seabed(), lambda i: {"range_m": 30 if i < 30 else 50})
    found = info(write(tmp_path / f"a.{suffix}", header, pings, b"torn"))
    expected = {"kind": "log", "format": suffix.upper(), "pings": 40, "sides": ["port", "starboard"], "range_m": 30}
    expected |= {"start": "2023-11-14T22:13:20.000Z", "duration_s": 3.9, "lon": [-4, -4], "skipped_bytes": 4}
    assert {name: found[name] for name in expected} == expected
    assert [(setting["range_m"], setting["pings"]) for setting in found["settings"]] == [(30, 30), (50, 10)]


def test_a_log_across_the_antimeridian_or_with_no_navigation(info, tmp_path):
    across = write(tmp_path / "a.xtf", *parts_of("xtf", seabed(), lambda i: {"x": 179.5 if i < 9 else -179.75}))
    assert info(across)["lon"] == [179.5, -179.75]
    bare = info(write(tmp_path / "a.xtf", *parts_of("xtf", seabed(), lambda i: {"x": 0, "y": 0, "date": (0,) * 7})))
    assert [bare[name] for name in ("lat", "lon", "start", "duration_s")] == [None] * 4


def test_a_real_log(info, data):
    found = info(data / "logs" / "scotsman-iver2.xtf")
    assert (found["pings"], found["samples"], found["frequency_khz"], found["pings_with"]["lat"]) == (
        461,
        1024,
        600,
        460,
    )


def test_an_image(info, tmp_path):
    Image.fromarray(np.ones((50, 200), np.uint16)).save(tmp_path / "a.png")
    found = info(tmp_path / "a.png", "--range-m", 50)
    assert [found[name] for name in ("kind", "pings", "samples", "dtype", "ping_spacing_m")] == [
        "image",
        50,
        100,
        "u2",
        0.5,
    ]


@pytest.mark.parametrize("name", ["m.npz", "m.bin"])
def test_a_model(info, tmp_path, name):
    auvdetect.load_model().save(tmp_path / name)
    found = info(tmp_path / name)
    assert found["kind"] == "model"
    assert auvdetect.load_model().hash in found.values()


def test_a_journal(info, tmp_path):
    with Journal(tmp_path) as journal:
        journal.append([("detection", {"id": 1, "stream": "s"})])
    (file,) = tmp_path.glob("*.auvj")
    for path in (tmp_path, file):
        assert [info(path)[name] for name in ("kind", "journal", "detections")] == ["journal", journal.id, 1]


def test_a_bad_file_is_named_and_the_rest_described(cli, tmp_path):
    write(tmp_path / "good\x1b.xtf", *parts_of("xtf", seabed()))
    (tmp_path / "bad.xtf").write_text("hello")
    (tmp_path / "bad.npz").write_text("hello")
    status, out, err = cli("info", tmp_path / "bad.npz", tmp_path)
    assert (status, err.count("error: "), err.count("\n")) == (2, 2, 2)
    assert "good\\x1b.xtf\n" in out
