"""The task area, Pd and the strips between lanes."""

from dataclasses import replace

import numpy as np
import pytest

from auvdetect.shore.report.assembly.seabed import seabed_of
from auvdetect.shore.report.assembly.thresholds import PdSource, clearance_by_threshold
from auvdetect.shore.report.page.summary import summarise
from auvdetect.task_area import area_of
from tests.shore import synthetic
from tests.shore.figures import check_figures
from tests.shore.synthetic import coverage_of, lon_lat


def wide_lanes(folder, pd=None, with_area=False):
    """Swaths reach 29 m, and the lanes are 70 m apart. The area runs 10 m past the swath of the northern one."""
    recordings = [synthetic.recording(folder / f"{line_m}.xtf", line_m) for line_m in (0, 70)]
    recordings = [
        replace(part, coverage=[replace(record, pd=pd if record.searched else 0.0) for record in part.coverage])
        for part in recordings
    ]
    corners = np.array([lon_lat(*corner) for corner in [(10, -20), (90, -20), (90, 109), (10, 109)]])
    area = area_of([[corners]], "harbour.kml") if with_area else None
    seabed = seabed_of(coverage_of(recordings), area)
    source = PdSource(threshold_aboard=0.5)
    clearances = clearance_by_threshold(coverage_of(recordings), area, source, 0.5, 0.4, 0.8) if area else ()
    return synthetic.mission(folder, names=(), recordings=recordings, seabed=seabed, clearances=clearances)


def test_the_strip_between_lanes_counts_as_not_searched(tmp_path):
    missed = wide_lanes(tmp_path).seabed.once.not_searched_m2
    assert missed == pytest.approx({"nadir": 2 * 100 * 6, "never reached": 100 * 12}, rel=0.03)


@pytest.mark.parametrize("reason", [None, "turn"])
def test_each_place_once_is_never_more_than_the_sum_over_passes(tmp_path, reason):
    """Though the outline, of 520 m², is larger than the record says."""
    record = replace(synthetic.mission(tmp_path).coverage[1], searched=not reason, reason=reason, area_m2=400.0)
    assert seabed_of([record]).once.covered_m2 == 400


def test_coverage_with_no_pd_gives_an_unknown_clearance_and_no_map_of_it(tmp_path):
    mission = wide_lanes(tmp_path, with_area=True)
    assert {text for _, text in summarise(mission, ["a", "b"]).clearances} == {"unknown"}
    assert not mission.seabed.pd


def test_the_page_shows_clearance_pd_and_the_way_to_each_gap(show, tmp_path):
    tab = show(wide_lanes(tmp_path, pd=0.8, with_area=True))
    unseen = (12 + 10 + 2 * 6) / 129
    heading = check_figures(tab)
    clearance, never_seen = heading["Clearance"], heading["Never seen"]
    assert "960 m² (never seen)" in tab.of("#divers-search", "it.textContent")
    assert float(never_seen[:-1]) == pytest.approx(100 * unseen, abs=0.15)
    assert float(clearance[:-1]) == pytest.approx(80 * (1 - unseen), abs=2)
    assert tab.of("#map-mode", "it.value") == "pd"
    for threshold, shown in [(0.51, "unknown"), (0.4, f"≥ {clearance}")]:
        tab.slide(threshold)
        assert check_figures(tab)["Clearance"] == shown

    tab.click("#show-summary")
    assert tab.text("#gaps tr").split("\t")[:2] == ["never seen", "960 m²"]
    tab.of("#gaps button", "it.scrollIntoView()")
    tab.click("#gaps button")
    tab.move(0, 0)
    assert "Not searched: never reached" in tab.text("#map-readout")
    for east_m, north_m, state in [(50, 15, r"Searched, Pd 0\.(79|80)$"), (3, 15, "Searched .outside the task area")]:
        tab.run("void views.map.showPlace({}, {})".format(*lon_lat(east_m, north_m)))
        tab.wait(f"/{state}/.test($('map-readout').textContent)")
