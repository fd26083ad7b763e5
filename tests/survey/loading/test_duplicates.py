"""A recording that is given twice is searched once, and `detect` says what it counted."""

import json
import re
import shutil
import warnings

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import zoom

import auvdetect
from auvdetect.errors import InputWarning
from auvdetect.records import SIDES
from auvdetect.survey.loading.duplicates import DuplicateFilter, SearchedFiles, fingerprints_of
from auvdetect.survey.loading.loader import SurveyLoader
from auvdetect.survey.loading.resampled import CoarseHasher
from firmware_sim import simulate

SETTINGS = {"seed": 1, "minutes": 1, "pattern": "line", "samples": 400, "ping_rate_hz": 15, "mines_per_km2": 2500}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dives")
    for name in ("dive.xtf", "dive.jsf"):
        simulate(folder / name, **SETTINGS)
    shutil.copy(folder / "dive.xtf", folder / "copy.xtf")
    content = (folder / "dive.xtf").read_bytes()
    ping_bytes = (len(content) - 1024) // 900
    (folder / "middle.xtf").write_bytes(content[:1024] + content[1024 + 300 * ping_bytes : 1024 + 600 * ping_bytes])
    return folder


@pytest.fixture(scope="module")
def dive(folder):
    [swath] = auvdetect.read(folder / "dive.xtf", 10**6)
    return swath


@pytest.mark.parametrize("again", ["copy.xtf", "dive.jsf", "middle.xtf"])
@pytest.mark.parametrize("option", ["--all", "--contacts", "--coverage"])
def test_a_second_copy_changes_no_export_and_no_figure(folder, cli, again, option):
    once, twice = (
        cli("detect", folder / "dive.xtf", *more, option, "--format", "csv") for more in ([], [folder / again])
    )
    assert once[1].count("\n") > 3
    assert twice[:2] == once[:2]
    assert once[2][once[2].index("1 file,") :] + "Given before, and counted once: 1 file\n" in twice[2]
    assert re.search(f"warning: .*{again}: the same (file|recording) as .*dive.xtf", twice[2])


def test_only_the_new_pings_of_an_overlapping_file_count_whatever_the_jobs_and_the_swaths(folder):
    def run(names, **options):
        loader = SurveyLoader([str(folder / name) for name in names], **options)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InputWarning)
            records = list(loader.stream(auvdetect.Coverage))
        return records, [result.pings for result in loader.tallies], [str(item.message) for item in caught]

    names = ["middle.xtf", "dive.jsf", "dive.xtf"]
    records, pings, messages = run(names)
    assert pings == [300, 600]
    assert "300 pings also in" in messages[0]
    assert sum(r.area_m2 for r in records) == pytest.approx(sum(r.area_m2 for r in run(["dive.xtf"])[0]), rel=0.01)
    assert run(names, jobs=2) == run(names, swath_pings=7) == (records, pings, messages)


def test_the_same_path_twice_and_a_copy_of_an_image_count_once(folder, dive, tmp_path):
    for name, levels in (("a.png", dive.port), ("b.png", dive.port), ("c.png", dive.starboard)):
        Image.fromarray(np.hstack([levels[:, ::-1], levels])).save(tmp_path / name)
    paths = [folder / "dive.xtf", folder / "dive.xtf", *(tmp_path / name for name in ("a.png", "b.png", "c.png"))]
    loader = SurveyLoader(paths)
    with pytest.warns(InputWarning) as caught:
        loader.load()
    assert [result.path for result in loader.tallies] == list(map(str, paths[::2]))
    assert sum("the same file" in str(item.message) for item in caught) == 1


def new_pings(first, second, swath_pings=10**6):
    searched = SearchedFiles()
    searched.add("first", [fingerprints_of(first, CoarseHasher())])
    swaths = [second.part(start, start + swath_pings) for start in range(0, second.pings, swath_pings)]
    return sum(len(swath) for _, swath in DuplicateFilter(searched, remember=False).new_pings(swaths))


RESAMPLINGS = {
    "averaged": lambda echoes: echoes.reshape(len(echoes), -1, 2).mean(axis=2),
    "thinned": lambda echoes: echoes[:, ::2],
    "peaks": lambda echoes: echoes.reshape(len(echoes), -1, 2).max(axis=2),
    "interpolated": lambda echoes: zoom(echoes.astype(float), (1, 1.37), order=1),
    "8 bits": lambda echoes: (np.sqrt(zoom(echoes / echoes.max(), (1, 0.64), order=1)) * 255).astype("u1"),
}


@pytest.mark.parametrize("resample", RESAMPLINGS.values(), ids=RESAMPLINGS)
def test_a_resampled_copy_is_known_whatever_its_clock_and_positions(dive, resample):
    sides = {"port": resample(dive.port), "starboard": resample(dive.starboard)}
    copy = dive.replace(time=dive.time + 600, lon=dive.lon + 1e-4, **sides)
    assert new_pings(dive, copy.part(123, 900), 7) == new_pings(copy, dive, 256) == 0
    assert new_pings(dive.part(200, 600), copy, 256) == 500


@pytest.mark.parametrize(("length_m", "crests_deg"), [(0.7, 45), (1.0, 30)])
def test_a_second_pass_along_the_same_line_over_steep_ripples_is_no_copy(length_m, crests_deg):
    ripples = {"ripple_steepness": 0.17, "ripple_length_m": length_m, "ripple_crests_deg": crests_deg}
    line = {"world_seed": 3, "seabed": "rippled", "pattern": "line", "heading_deg": 0, "minutes": 1, "ping_rate_hz": 5}
    first, second = (next(simulate(seed=seed, **line, **ripples).swaths(300)) for seed in (1, 2))
    averaged = second.replace(**{side: RESAMPLINGS["averaged"](getattr(second, side)) for side in SIDES})
    assert new_pings(first, second) == new_pings(first, averaged) == 300


def test_a_recording_is_known_through_other_rounding_and_without_positions(dive):
    coarse = {
        side: (getattr(dive, side) / dive.port.mean() * 60).clip(0, 255).astype("u1") for side in ("port", "starboard")
    }
    assert new_pings(dive, dive.replace(time=np.floor(dive.time), lat=None, first_ping=77, **coarse)) == 0


def test_the_same_pings_are_known_whatever_their_clock_and_positions_and_however_they_were_trimmed(dive):
    copies = [
        {"time": dive.time + 600},
        {"time": None},
        {"lat": dive.lat + 0.005},
        {"time": dive.time - 9e7, "lon": dive.lon + 1e-3},
    ]
    assert [new_pings(dive, dive.replace(**changes).part(123, 800)) for changes in copies] == [0] * 4
    assert new_pings(dive.part(200, 500), dive.replace(time=dive.time + 600, lon=dive.lon + 1e-3)) == 600


def test_another_sonar_is_another_recording_and_pings_without_positions_do_not_stand_for_those_with(dive):
    speckle = np.random.default_rng(0).rayleigh(size=dive.port.shape)
    assert new_pings(dive, dive.replace(port=dive.port * speckle, starboard=dive.starboard * speckle)) == 900
    assert new_pings(dive.replace(lat=None), dive) == new_pings(dive, dive.replace(lat=55.0)) == 900
    blank = dive.replace(port=dive.port * 0, starboard=dive.starboard * 0)
    assert new_pings(blank, blank) == 900


def test_the_report_counts_a_second_copy_once(folder, cli, tmp_path):
    status, _, err = cli("report", folder / "dive.xtf", folder / "dive.jsf", "-o", tmp_path / "twice.html")
    assert status == 0
    assert "the same recording as" in err
    page = (tmp_path / "twice.html").read_text()
    assert page.count("dive.jsf") == page.count("dive.jsf: the same recording as") > 0


@pytest.mark.slow
@pytest.mark.parametrize("noun", ["candidate", "contact"])
def test_the_alarm_rate_leaves_out_alarms_in_seabed_that_was_not_searched(cli, tmp_path, noun):
    simulate(tmp_path / "turn.xtf", **SETTINGS | {"pattern": "lawnmower", "minutes": 3, "ping_rate_hz": 10})

    def rows(*options):
        _, out, err = cli("detect", tmp_path / "turn.xtf", "--all", "--format", "jsonl", *options)
        return [json.loads(line) for line in out.splitlines()], err

    bands = [row for row in rows("--coverage")[0] if row["searched"]]
    inside = {
        row["id"]
        for row in rows()[0]
        for band in bands
        if row["side"] == band["side"]
        and 0 <= row["ping"] - band["first_ping"] < band["pings"]
        and band["near_m"] <= (row["ground_range_m"] or -1) <= band["far_m"]
    }
    listed, err = rows(*["--contacts"] * (noun == "contact"))
    counted = sum(not inside.isdisjoint(row.get("detections", [row["id"]])) for row in listed)
    assert 0 < counted < len(listed)
    assert f"Alarms: {counted * 1e6 / sum(band['area_m2'] for band in bands):,.0f} {noun}s per km²" in err
    assert f"not in that rate: {len(listed) - counted} {noun}" in err
