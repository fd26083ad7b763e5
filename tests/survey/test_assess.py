import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import firmware_sim
from auvdetect import load_model
from auvdetect.detect.planting import trial
from auvdetect.formats.gis.areas import read_area
from auvdetect.onboard.journal import Journal
from auvdetect.survey.assessment import PlantedSurvey, assess
from auvdetect.survey.assessment.counts import MineCount
from auvdetect.survey.assessment.output import as_dict
from auvdetect.survey.clearance import clearance_of
from auvdetect.survey.clearance.fringes import NADIR_RAMP
from auvdetect.survey.loading.loader import SurveyLoader
from auvdetect.survey.loading.planting import load_planted
from auvdetect.survey.loading.runner import process_file
from auvdetect.survey.survey import Survey
from tests.survey.lanes import area_file, box, lane

WORLD = {"world_seed": 3, "samples": 256, "ping_rate_hz": 8}


@pytest.fixture(autouse=True)
def few_plants(monkeypatch):
    monkeypatch.setattr(trial, "WANTED_PLANTS", 100)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    pattern = {"heading_deg": 0, "line_length_m": 80, "line_spacing_m": 70}
    firmware_sim.simulate(folder / "first.xtf", minutes=3, **pattern, **WORLD)
    area_file(folder, box(-30, 5, 100, 75))
    return folder


def json_of(cli, *arguments):
    status, out, error = cli(*arguments, "--json")
    assert status == 0, error
    return json.loads(out)


@pytest.mark.slow
def test_a_planned_dive_raises_the_clearance_to_the_goal(cli, site, tmp_path):
    area = "--area", site / "area.geojson"
    first = json_of(cli, "assess", site / "first.xtf", *area, "-o", tmp_path / "gaps.geojson")
    assert first["area_m2"] == pytest.approx(9100, abs=1) and first["never_seen"] == pytest.approx(0.22, abs=0.03)
    assert first["pd"] > 0.85 and first["clearance"] == pytest.approx(first["pd"] * (1 - first["never_seen"]), abs=0.04)
    assert first["pd"] == pytest.approx(first["planted_pd"], abs=0.1) and first["useful_range_m"] > 24
    assert sum(step["planted"] for step in first["by_range"]) == first["planted"] > 30
    assert len(json.loads((tmp_path / "gaps.geojson").read_text())["features"]) == first["gaps"] >= 3
    assert cli("assess", site / "first.xtf", *area, "--goal", 0.9)[0] == 1

    plan = json_of(cli, "plan", site / "first.xtf", *area, "-o", tmp_path / "next.geojson")
    assert plan["clearance"] == first["clearance"] and plan["time_s"] + 1 >= plan["length_m"] / 1.5 > 100
    firmware_sim.simulate(tmp_path / "second.xtf", seed=1, route=tmp_path / "next.geojson", **WORLD)
    after = json_of(cli, "assess", site / "first.xtf", tmp_path / "second.xtf", *area, "--goal", 0.9)
    assert after["clearance"] == pytest.approx(0.95, abs=0.03)


def test_assess_and_detect_state_the_same_pd_and_so_does_a_model_of_ones_own(site):
    area = read_area(site / "area.geojson")
    shipped = assess(load_planted(SurveyLoader(site / "first.xtf")), area)
    assert shipped.clearance.clearance == clearance_of(process_file(site / "first.xtf").coverage, area).clearance

    own_model = replace(load_model(), intercept=load_model().intercept + 1e-3)
    own = assess(load_planted(SurveyLoader(site / "first.xtf", own_model)), area)
    assert own.clearance.clearance == pytest.approx(shipped.clearance.clearance, abs=0.08)


@pytest.mark.slow
def test_a_good_dive_elsewhere_does_not_raise_the_clearance_of_a_poor_one(cli, site, tmp_path):
    firmware_sim.simulate(tmp_path / "poor.xtf", minutes=1, diffuse_path_db=0, pattern="line", heading_deg=0, **WORLD)
    firmware_sim.simulate(tmp_path / "far.xtf", minutes=2, lat=38.465, seed=4, samples=256, ping_rate_hz=8)
    area = "--area", area_file(tmp_path, box(8, 5, 26, 80))
    alone = json_of(cli, "assess", tmp_path / "poor.xtf", *area)["clearance"]
    assert json_of(cli, "assess", tmp_path / "far.xtf", tmp_path / "poor.xtf", *area)["clearance"] == alone < 0.8


def test_a_journal_is_assessed_and_planned_from_without_planting(cli, tmp_path):
    with Journal(tmp_path / "state") as journal:
        journal.append([("coverage", record.to_dict()) for record in lane(0, 100j, (0.9, 0.3))])
    area = "--area", area_file(tmp_path, box(-30, 0, 30, 100))
    result = json_of(cli, "assess", tmp_path / "state", *area)
    assert (result["pd"], result["planted_pd"], result["useful_range_m"]) == (0.6, None, 17)
    assert result["clearance"] == pytest.approx((0.6 * 52 + 0.9**2 * np.mean(NADIR_RAMP) * 8) / 60, abs=0.01)
    assert [step["pd"] for step in result["by_range"]][::4] == [None, 0.9, 0.3]
    assert json_of(cli, "plan", tmp_path / "state", *area, "--goal", 0.8, "-o", tmp_path / "n.gpx")["lines"]
    status, _, error = cli("assess", tmp_path / "state", "--threshold", 0)
    assert status == 2 and "threshold aboard" in error


def test_a_journal_from_before_pd_has_an_unknown_clearance():
    result = as_dict(assess(PlantedSurvey(Survey(coverage=lane(0, 100j, None)))))
    assert (result["pd"], result["useful_range_m"]) == (None, None)


def test_an_image_states_a_pd_only_if_its_scale_is_given(cli, tmp_path):
    swath = next(firmware_sim.simulate(minutes=0.4, samples=256).swaths(999))
    Image.fromarray(np.hstack([swath.port[:, ::-1], swath.starboard])).save(image := tmp_path / "frame.tif")
    guessed = json_of(cli, "assess", image)
    assert (guessed["pd"], guessed["planted_pd"], guessed["useful_range_m"]) == (None, None, None)
    assert "--range-m" in guessed["notes"][0]
    _, out, error = cli("detect", image, "--coverage", "--format", "jsonl")
    assert {row["pd"] for row in map(json.loads, out.splitlines()) if row["searched"]} == {None}
    assert "--range-m" in error
    assert json_of(cli, "assess", image, "--range-m", 30, "--ping-spacing-m", 0.075)["pd"] > 0.7


@pytest.mark.parametrize(
    ("samples", "given", "missing"),
    [
        (512, ("--range-m", 30), None),
        (2048, ("--range-m", 30), "--ping-spacing-m"),
        (256, ("--ping-spacing-m", 0.075), None),
        (256, ("--ping-spacing-m", 0.2), "--range-m"),
    ],
)
def test_half_a_scale_gives_a_pd_only_if_the_assumed_half_is_believable(cli, tmp_path, samples, given, missing):
    swath = next(firmware_sim.simulate(minutes=0.4, samples=samples).swaths(999))
    Image.fromarray(np.hstack([swath.port[:, ::-1], swath.starboard])).save(image := tmp_path / "frame.tif")
    result = json_of(cli, "assess", image, *given)
    assert (result["pd"] is None) == bool(missing)
    assert not missing or result["notes"][0].endswith(f"give {missing}.")


def test_bad_input_gets_one_line_and_replaces_nothing(cli, site, tmp_path):
    swath = next(firmware_sim.simulate(minutes=0.3, samples=256).swaths(999))
    Image.fromarray(np.hstack([swath.port[:, ::-1], swath.starboard])).save(tmp_path / "frame.tif")
    log, area, far = site / "first.xtf", site / "area.geojson", area_file(tmp_path, box(9000, 0, 9100, 100))
    files = {path: path.read_bytes() for path in (area, tmp_path / "frame.tif")}
    for arguments, cause in [
        (("assess", tmp_path / "frame.tif", "--area", area), "frame.tif: no searched seabed has a position"),
        (("plan", tmp_path / "frame.tif", "--range-m", 30, "--area", area, "-o", tmp_path / "n.gpx"), "has a position"),
        (("assess", log, "--area", far), "km from the track"),
        (("assess", tmp_path / "none.xtf"), "no such file"),
        (("assess", log, "-o", tmp_path / "frame.tif"), "will not be replaced"),
        (("assess", log, "--area", area, "-o", area), "replace an input"),
        (("assess", log, "-o", tmp_path / "map.png"), "must end in"),
        (("plan", "--area", area, "-o", area), "replace an input"),
        (("plan", "--area", area, "-o", tmp_path / "n.kml"), "must end in"),
        (("plan", "--area", area, "--goal", 95, "-o", tmp_path / "n.gpx"), "between 0 and 1"),
        (("plan", "--area", area, "--second-look", "-o", tmp_path / "n.gpx"), "needs an INPUT"),
    ]:
        status, out, error = cli(*arguments)
        lines = [line for line in error.splitlines() if not line.endswith("%")]
        assert (status, out, len(lines)) == (2, "", 1) and cause in error
    assert files == {path: path.read_bytes() for path in files} and not (tmp_path / "n.gpx").exists()


def test_the_interval_is_wilsons():
    assert MineCount(40, 17, None).interval == pytest.approx((0.2851, 0.5780), abs=1e-4)
    assert MineCount(40, 0, None).interval == pytest.approx((0, 0.0876), abs=1e-4)
