"""`auvdetect detect`, from files to its output."""

import csv
import gc
import io
import json
import os
import pty
import re
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from PIL import Image
from pyproj import Geod

import auvdetect
from auvdetect.formats.gis.exports import export
from auvdetect.survey.loading.loader import SurveyLoader
from auvdetect.survey.loading.runner import process_file
from firmware_sim import simulate

SETTINGS = {"minutes": 1, "pattern": "line", "samples": 512, "ping_rate_hz": 15, "mines_per_km2": 1500}


@pytest.fixture(scope="module")
def dive(tmp_path_factory):
    """(path, truth) of a short log that crosses the antimeridian, with its objects on both sides."""
    path = tmp_path_factory.mktemp("dive") / "dive.xtf"
    return path, simulate(path, seed=1, lat=-16.5, lon=179.9996, heading_deg=90, **SETTINGS).truth


@pytest.fixture(scope="module")
def picture(dive):
    (swath,) = auvdetect.read(dive[0], 10**6)
    levels = np.hstack([swath.port[:, ::-1], swath.starboard])
    path = dive[0].parent.with_name(dive[0].parent.name + ".png")
    Image.fromarray(levels).save(path)
    return path


@pytest.fixture
def records(cli):
    def run(*args):
        status, out, err = cli("detect", *args, "--format", "jsonl")
        assert status == 0, err
        return [json.loads(line) for line in out.splitlines()]

    return run


def test_the_command_gives_what_the_python_detector_does(dive, records):
    detector = auvdetect.Detector()
    found = [item for swath in auvdetect.read(dive[0]) for item in detector.push(swath)] + detector.flush()
    assert found
    assert process_file(dive[0]).detections == found
    for size in (1, 7, "all"):
        printed = records(dive[0], "--swath-pings", size)
        assert [(row["id"], row["stream"], row["lat"], row["score"]) for row in printed] == [
            (item.id, str(dive[0]), item.lat, item.score) for item in found
        ]


def test_threshold_and_all_select_from_the_same_candidates(dive, records):
    candidates = records(dive[0], "--all")
    threshold = sorted(row["score"] for row in candidates)[-2]
    assert len(candidates) > 2
    assert records(dive[0], "--threshold", repr(threshold - 1e-6)) == [r for r in candidates if r["score"] >= threshold]


def test_the_navigations_error_widens_every_radius(dive, records):
    assert min(row["position_error_m"] for row in records(dive[0], "--all")) < 5
    assert min(row["position_error_m"] for row in records(dive[0], "--all", "--nav-error-m", 20)) >= 20


def test_an_images_detections_are_placed_in_its_pixels(picture, records):
    found = records(picture, "--all", "--ping-spacing-m", 0.1)
    assert {row["side"] for row in found} == {"port", "starboard"}
    for row in found:
        assert (row["x"], row["y"]) == (
            511 - row["sample"] if row["side"] == "port" else 512 + row["sample"],
            row["ping"],
        )
        assert row["lat"] is row["time"] is None


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="needs GDAL's ogrinfo")
@pytest.mark.parametrize("suffix", ["geojson", "kml"])
def test_gdal_finds_the_planted_objects_across_the_antimeridian(dive, cli, tmp_path, suffix):
    def ogrinfo(option):
        assert cli("detect", dive[0], option, "-o", tmp_path / f"out.{suffix}")[:2] == (0, "")
        run = subprocess.run(["ogrinfo", "-al", "-q", tmp_path / f"out.{suffix}"], capture_output=True, text=True)
        assert (run.returncode, run.stderr) == (0, "")
        return run.stdout

    points = [
        (float(lon), float(lat)) for lon, lat in re.findall(r"POINT (?:Z )?\((\S+) ([-\d.]+)", ogrinfo("--contacts"))
    ]
    geod = Geod(ellps="WGS84")
    found = [item for item in dive[1] if any(geod.inv(item.lon, item.lat, *point)[2] < 1.5 for point in points)]
    assert {item.lon > 0 for item in found} == {True, False}
    assert "MULTIPOLYGON" in ogrinfo("--coverage")


def test_contacts_are_fused_across_files_and_formats(records, tmp_path):
    place = {"lat": -16.5, "lon": 179.9996, "heading_deg": 90, "world_seed": 1}
    simulate(tmp_path / "first.xtf", seed=1, **place, **SETTINGS)
    simulate(tmp_path / "again.jsf", seed=2, date="2026-05-06", **place, **SETTINGS)
    contacts, detections = records(tmp_path, "--contacts"), records(tmp_path)
    assert sorted(number for row in contacts for number in row["detections"]) == sorted(row["id"] for row in detections)
    assert max(contacts, key=lambda row: row["score"])["looks"] == 2


def test_coverage_holds_every_ping_and_the_summary_adds_it_up(dive, cli):
    _, out, err = cli("detect", dive[0], "--coverage", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(out)))
    for side in ("port", "starboard"):
        spans = [(int(row["first_ping"]), int(row["pings"])) for row in rows if row["side"] == side]
        assert {first + i for first, count in spans for i in range(count)} == set(range(900))
    searched, unsearched = (sum(float(r["area_m2"]) for r in rows if r["searched"] == w) for w in ("true", "false"))
    alarms = len(process_file(dive[0]).detections)
    assert re.search(f"1 file, 900 pings: {alarms} detections? at threshold", err)
    assert f"Searched: {searched:,.0f} m²\nNot searched: {unsearched:,.0f} m² (nadir" in err
    assert f"Alarms: {alarms / searched * 1e6:,.0f} detections per km² searched" in err
    assert "assumed" not in err


def test_the_summary_says_when_areas_are_assumed_and_nothing_can_be_fused(picture, cli):
    summary = cli("detect", picture, "--all", "--contacts")[2]
    assert "Areas are assumed for 1 file" in summary
    assert "Not fused" in summary


@pytest.mark.slow
def test_bad_files_are_named_and_the_rest_processed_the_same_on_two_cores(dive, picture, cli, tmp_path):
    (tmp_path / "empty.xtf").touch()
    (tmp_path / "torn.xtf").write_bytes(dive[0].read_bytes()[: dive[0].stat().st_size // 2 + 100])
    shutil.copy(picture, tmp_path / "z.png")
    outputs = [
        cli("detect", tmp_path, "gone.jsf", dive[0], "--all", "--format", "jsonl", "--jobs", jobs) for jobs in (1, 2)
    ]
    (status, out, err), other = ((s, o, re.sub("Detecting.*\n", "", e)) for s, o, e in outputs)
    assert (status, out, err) == other
    assert status == 2
    streams = dict.fromkeys(os.path.basename(json.loads(line)["stream"]) for line in out.splitlines())
    assert list(streams) == ["torn.xtf", "z.png", "dive.xtf"]
    for words in (
        "error: .*empty.xtf: the file is empty",
        "error: gone.jsf: no such",
        "warning: .*torn.xtf",
        "3 files,",
    ):
        assert re.search(f"^{words}", err, re.MULTILINE)


def test_with_no_readable_file_the_last_output_is_kept(cli, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    assert cli("detect", "gone.xtf", "-o", tmp_path / "out.csv") == (2, "", "error: gone.xtf: no such file\n")
    assert cli("detect", tmp_path, "--format", "kml")[:2] == (2, "")
    assert (tmp_path / "out.csv").read_text() == "old"


def test_nothing_found_is_a_valid_empty_export(dive, cli):
    status, out, err = cli("detect", dive[0], "--threshold", 99, "--format", "geojson")
    assert (status, json.loads(out)["features"]) == (0, [])
    assert "0 detections" in err


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--all", "--threshold", "0"], "not both"),
        (["--contacts", "--coverage"], "not both"),
        (["--threshold", "nan"], "--threshold"),
        (["--jobs", "0"], "--jobs"),
        (["--swath-pings", "0"], "--swath-pings"),
        (["--crs", "mars"], "--crs mars"),
        (["--range-m", "-1"], "--range-m"),
        (["--model", "gone.npz"], "gone.npz"),
        (["-o", "gone/out.csv"], "does not exist"),
        (["-o", "out.shp"], "--format"),
        (["-o", "LOG", "--format", "csv"], "would replace"),
    ],
)
def test_bad_usage_gets_one_line(dive, cli, args, words):
    status, out, err = cli("detect", dive[0], *(dive[0] if arg == "LOG" else arg for arg in args))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert words in err


@pytest.mark.slow
def test_a_terminal_gets_a_bar_and_results_stay_on_standard_output(dive):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "auvdetect", "detect", dive[0], "--format", "jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as run:
        os.close(theirs)
        shown = b""
        while b"km" not in shown:
            shown += os.read(ours, 65536)
        lines = run.stdout.readlines()
    os.close(ours)
    assert b"Detecting" in shown
    assert [json.loads(line)["id"] for line in lines] == [item.id for item in process_file(dive[0]).detections]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [auvdetect.Detection, auvdetect.Coverage])
def test_a_log_ten_times_as_long_takes_no_more_memory(tmp_path, kind, monkeypatch):
    monkeypatch.setattr("auvdetect.formats.logs.file._CHUNK_BYTES", 1 << 17)

    def clear_pythons_caches(*_):
        # numba looks attributes up by names made anew for each call, and Python's cache of lookups keeps the last
        # 4,096 of them. That is no leak, but it takes minutes of log to fill, to about 230 kB.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        gc.collect()  # likewise its free lists, which keep up to 2,000 spent tuples of each length

    def peak_bytes(minutes):
        simulate(
            tmp_path / "log.xtf",
            **SETTINGS | {"minutes": minutes, "samples": 256, "ping_rate_hz": 10, "mines_per_km2": 500},
        )
        gc.freeze()  # so that collecting is quick
        tracemalloc.start()
        try:
            loader = SurveyLoader([str(tmp_path / "log.xtf")], threshold=-np.inf, on_progress=clear_pythons_caches)
            export(loader.stream(kind), kind, "geojson", tmp_path / "out")
            assert loader.tallies[0].pings == minutes * 600
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
            gc.unfreeze()

    # The first run loads every kernel. The peak depends on how swaths fall across the reader's chunks, and the short
    # log must be long enough to come near the worst case.
    _, short, long = map(peak_bytes, (1, 2, 20))
    assert long - short < 100_000


@pytest.mark.parametrize(("name", "pings"), [("scotsman-iver2.xtf", "461"), ("000_1236.xtf", "1,446")])
def test_real_logs_run_with_no_option_and_no_warning(data, cli, name, pings):
    status, _, err = cli("detect", data / "logs" / name)
    assert status == 0
    assert f"1 file, {pings} pings" in err
    assert "warning" not in err
