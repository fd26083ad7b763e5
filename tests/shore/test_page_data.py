from dataclasses import replace

import pytest

from auvdetect.detect.coverage import Totals, totals
from auvdetect.shore.report.assembly.seabed import seabed_of
from auvdetect.shore.report.contents import SeabedSearch
from auvdetect.shore.report.page.data import recording_names
from auvdetect.shore.report.page.render import render_report
from auvdetect.shore.report.page.summary import summarise
from tests.shore import synthetic


def test_seabed_that_one_pass_missed_and_another_searched_is_searched_once(tmp_path):
    coverage = [record for part in synthetic.mission(tmp_path).recordings for record in part.coverage]
    lost = 20 * (10 + 6)
    once = seabed_of(coverage).once
    assert once.searched_m2 == pytest.approx(100 * 68 - lost, abs=2)
    assert once.not_searched_m2 == pytest.approx({"lost pings": lost}, abs=2)
    assert totals(coverage) == Totals(180 * 52, {"lost pings": 20 * 58, "nadir": 180 * 6})


def test_a_gap_of_unknown_size_is_not_shown_as_nothing(tmp_path):
    mission = synthetic.mission(tmp_path, names=("a.xtf",))
    (part,) = mission.recordings
    gap = replace(part.coverage[0], outline=None, area_m2=None, reason="crash")
    summary = summarise(replace(mission, recordings=[replace(part, coverage=[*part.coverage, gap])]), ["a.xtf"])
    assert dict(summary.headline)["Not searched"].startswith("≥ ")
    assert ("· crash", "0 m² and an unknown area", "0 m² and an unknown area") in summary.areas


def test_folders_show_only_where_file_names_repeat(tmp_path):
    for day in ("day1", "day2"):
        (tmp_path / day).mkdir()
    assert recording_names(synthetic.mission(tmp_path, names=("day1/a.xtf", "day2/a.xtf"))) == [
        "day1/a.xtf",
        "day2/a.xtf",
    ]
    mission = synthetic.mission(tmp_path, names=("day1/a.xtf", "day2/b.xtf"))
    assert recording_names(mission) == ["a.xtf", "b.xtf"]
    assert str(tmp_path) not in render_report(mission)


def test_the_waterfall_gives_way_to_the_size_limit(tmp_path):
    mission = synthetic.mission(tmp_path)
    whole, reduced = render_report(mission), render_report(mission, max_bytes=300_000)
    assert len(whole) > 500_000 and "300 samples a side" not in whole
    assert len(reduced) < 380_000 and "300 samples a side" in reduced


def test_the_heading_gives_all_areas_in_one_unit(tmp_path):
    mission = synthetic.mission(tmp_path, seabed=SeabedSearch(once=Totals(250_000, {"nadir": 900})))
    assert summarise(mission, ["a", "b"]).headline == [("Searched", "250,000 m²"), ("Not searched", "900 m²")]
