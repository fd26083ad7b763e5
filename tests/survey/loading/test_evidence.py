"""Only recent passes clear the seabed, and the same pings count once in a journal as they do in logs."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import auvdetect
from auvdetect.detect.repeats import without_repeats
from auvdetect.detect.speckle import marks_of
from auvdetect.errors import InputWarning
from auvdetect.onboard import wire
from auvdetect.records import Coverage, Swath
from auvdetect.survey.dates import recent_passes, times_of
from auvdetect.survey.loading.journals import load_journal
from auvdetect.survey.loading.loader import SurveyLoader
from firmware_sim import simulate
from firmware_sim.playback.replay import ReplayResult, read_inputs
from tests.onboard.helpers import Bench

SETTINGS = {"world_seed": 7, "pattern": "line", "heading_deg": 0, "samples": 400, "ping_rate_hz": 15}
DAY_S = 86_400
MARCH_1 = 1_709_294_400.0  # 2024, at noon


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A whole dive in March, one cut short in April, and the area that the first one clears."""
    folder = tmp_path_factory.mktemp("site")
    simulate(folder / "march.xtf", seed=1, minutes=1, date="2024-03-14", mines_per_km2=2500, **SETTINGS)
    simulate(folder / "april.xtf", seed=2, minutes=0.25, date="2024-04-11", mines_per_km2=2500, **SETTINGS)
    west, east, south, north = -9.11991, -9.11975, 38.42005, 38.4207
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    (folder / "area.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    return folder


def pings_of(path):
    [swath] = auvdetect.read(path, 10**6)
    return swath


def journal_of(folder, *recordings, **settings):
    bench = Bench(folder, **settings)
    with bench.service:
        for whole in recordings:
            bench.send(*(whole.part(start, start + 50) for start in range(0, whole.pings, 50)), wire.End(whole.stream))
    return folder


def days(stamps, max_age_days=7):
    """The days that count and those left out, with one record of 100 pings at each stamp."""
    band = {"side": "port", "pings": 100, "near_m": 0, "far_m": 30, "area_m2": 1, "searched": True}
    stamps = {stream: [(100 * n, time) for n, time in enumerate(times)] for stream, times in stamps.items()}
    outline = ((0, 0), (0, 1), (1, 1))
    coverage = [Coverage(stream=s, first_ping=ping, outline=outline, **band) for s in stamps for ping, _ in stamps[s]]
    dates = recent_passes(coverage, times_of(coverage, stamps), max_age_days, ())[1]
    return dates.counted, dates.left_out


@pytest.mark.parametrize(
    ("other", "counted", "left_out"),
    [
        ([MARCH_1 - 7 * DAY_S], ("2024-02-23", "2024-03-01"), ()),
        ([MARCH_1 - 8 * DAY_S], ("2024-03-01",), ("2024-02-22",)),
        ([MARCH_1 - 30 * DAY_S, MARCH_1], ("2024-03-01",), ("2024-01-31",)),  # One stream, two dives.
        ([0.0], ("2024-03-01",), (None,)),
        ([500.0], ("2024-03-01",), ("1970-01-01",)),
        ([7.3e9], ("2024-03-01",), ("2201-04-30",)),
        ([500.0, MARCH_1], ("2024-03-01",), ()),  # The clock was set in mid-dive.
        ([MARCH_1, MARCH_1 + 90 * DAY_S, MARCH_1], ("2024-03-01",), ()),  # It leapt and came back.
    ],
)
def test_a_pass_counts_if_it_is_known_to_be_within_a_week_of_the_newest(other, counted, left_out):
    assert days({"dive": [MARCH_1], "other": other}) == (counted, left_out)


def test_with_no_true_date_the_passes_are_judged_by_what_their_clocks_say():
    assert days({"a": [0.0], "b": [0.0]}) == ((None,), ())
    assert days({"a": [7.3e9], "b": [7.3e9 - 30 * DAY_S]}) == (("2201-04-30",), ("2201-03-31",))


@pytest.mark.parametrize("april_clock", ["true", "none"])
def test_march_does_not_clear_april_in_a_journal_of_one_mission_but_its_contacts_stay(site, tmp_path, april_clock):
    april = pings_of(site / "april.xtf")
    april = april if april_clock == "true" else april.replace(time=None)
    folder = journal_of(tmp_path, pings_of(site / "march.xtf"), april, mission_gap_s=1e8)
    with pytest.warns(InputWarning, match=r"older passes \(2024-03-14\)"):
        survey = SurveyLoader(folder, max_age_days=7).load()
    assert {record.stream for record in survey.coverage} == {april.stream}
    assert len(survey.contacts) == len(SurveyLoader(folder).load().contacts) > 0


def test_assess_plan_and_report_say_which_dates_count(site, cli, tmp_path):
    folder = journal_of(tmp_path / "state", pings_of(site / "march.xtf"), pings_of(site / "april.xtf"))
    area = "--area", site / "area.geojson"
    recent, alone, both = (
        json.loads(cli("assess", folder, *area, "--json", *more)[1])
        for more in ([], ["--mission", "last"], ["--max-age-days", 30])
    )
    assert recent["clearance"] == alone["clearance"] < 0.5 < both["clearance"]
    assert (recent["dates"], recent["dates_left_out"]) == (["2024-04-11"], ["2024-03-14"])
    assert "Passes that count: 2024-03-14, 2024-04-11" in cli("assess", folder, "--max-age-days", 30)[1]
    for command, *more in (
        ("plan", "--margin-m", 40, "-o", tmp_path / "p.geojson"),
        ("report", "-o", tmp_path / "r.html"),
    ):
        assert "Passes that count: 2024-04-11\n" in cli(command, folder, *area, *more)[1]
    assert "Passes left out" in (tmp_path / "r.html").read_text()
    assert cli("assess", folder, "--max-age-days", -1)[0] == 2


def test_an_old_log_clears_nothing(site):
    with pytest.warns(InputWarning, match="older passes"):
        survey = SurveyLoader([site / "april.xtf", site / "march.xtf"], max_age_days=7).load()
    assert {record.stream for record in survey.coverage} == {str(site / "april.xtf")}


def test_an_image_of_unknown_scale_states_no_pd_aboard_and_the_log_after_it_does(site, tmp_path):
    log, other = pings_of(site / "april.xtf"), pings_of(site / "march.xtf").part(0, 300)
    Image.fromarray(np.hstack([other.port[:, ::-1], other.starboard])).save(path := tmp_path / "frame.tif")
    with pytest.warns(InputWarning, match="give --range-m and --ping-spacing-m"):
        [image] = read_inputs(path, 10**6, None, ReplayResult(suffix=""))
    coverage = load_journal(journal_of(tmp_path / "state", image, log)).coverage
    rated = {(record.stream, record.pd is not None) for record in coverage if record.searched}
    assert rated == {(image.stream, False), (log.stream, True)}


def altered(swath):
    """Trimmed, renumbered, re-clocked, moved by 9 m and rounded to 8 bits."""
    sides = {side: getattr(swath, side) / swath.port.mean() * 40 for side in ("port", "starboard")}
    coarse = {side: echoes.clip(0, 255).astype("u1") for side, echoes in sides.items()}
    moved = swath.replace(stream="copy", time=swath.time + 1234, lon=swath.lon + 1e-4, **coarse)
    return moved.part(111, 850).replace(first_ping=0)


def test_an_altered_copy_in_a_journal_adds_nothing_to_its_log_or_to_its_original(site, tmp_path):
    march = pings_of(site / "march.xtf")
    once = SurveyLoader(site / "march.xtf").load()
    with_log = [journal_of(tmp_path / "copy", altered(march)), site / "march.xtf"]
    for paths in (with_log, journal_of(tmp_path / "both", march, altered(march))):
        twice = SurveyLoader(paths).load()
        assert len(twice.coverage) == len(once.coverage)
        assert [contact.looks for contact in twice.contacts] == [contact.looks for contact in once.contacts] != []


@pytest.mark.parametrize(("east_deg", "later_s", "recordings"), [(0, 0, 1), (3e-4, 0, 2), (0, 20, 2)])
def test_a_resampled_dive_in_a_journal_is_its_log_if_it_was_there_then(tmp_path, east_deg, later_s, recordings):
    simulate(log := tmp_path / "bare.xtf", seed=3, minutes=1.2, mines_per_km2=0, **SETTINGS)
    dive = pings_of(log)
    sides = {side: getattr(dive, side).reshape(dive.pings, -1, 2).mean(axis=2) for side in ("port", "starboard")}
    copy = dive.replace(stream="copy", lon=dive.lon + east_deg, time=dive.time + later_s, **sides)
    survey = SurveyLoader([log, journal_of(tmp_path / "state", copy.part(37, dive.pings).replace(first_ping=0))]).load()
    assert len({record.stream for record in survey.coverage if record.searched}) == recordings


def test_a_journal_without_marks_is_known_by_its_times_in_a_renavigated_log(site, tmp_path):
    march = pings_of(site / "march.xtf")
    first = load_journal(journal_of(tmp_path / "a", march))
    moved = load_journal(journal_of(tmp_path / "b", march.replace(stream="moved", lon=march.lon + 1e-4)))
    records = first.detections + moved.detections, first.coverage + moved.coverage
    assert without_repeats(*records) == (first.detections, first.coverage)
    later = [replace(seen, time=seen.time + 600) for seen in moved.detections]
    assert without_repeats(first.detections + later, records[1])[1] == records[1]


def test_marks_stay_as_journals_stored_them():
    echoes = [[(ping * 7919 + sample * sample * (ping + 3)) % 251 for sample in range(400)] for ping in range(200)]
    assert marks_of(Swath(range_m=30, port=echoes))[0] == (118, 12873093985546530776)
