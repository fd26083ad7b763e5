"""No new mine is passed off as known: not beside a rock, not in its place, and not by a baseline that holds it."""

from dataclasses import replace

import numpy as np
import pytest

from auvdetect.detect.fusion import fuse
from auvdetect.geometry import distance_m
from auvdetect.records import Chip
from auvdetect.survey.changes import compare, load_survey
from auvdetect.survey.survey import Survey
from firmware_sim import simulate
from tests.survey.test_changes import ROCKS, THRESHOLD, said_of, survey, wander

SPOT = 15 + 100j
ROCK = {"length_m": 0.8, "width_m": 0.5, "height_m": 0.3, "made": 0.15}
DIFFERENT = [("unknown", "looks different")]


def resurvey(now, before, **fields):
    """The comparison of two surveys that have these objects among the usual rocks."""
    return compare(survey("b", ROCKS + now), [replace(survey("a", ROCKS + before, wander), **fields)])


@pytest.mark.parametrize(
    ("offset_m", "score", "fields", "expected"),
    [
        (0.2, 1.1, {"length_m": 0.9, "height_m": 0.32, "made": 0.2}, [("unchanged", None)]),
        (0.0, 0.6, {"length_m": 0.5, "made": 0.02}, [("unchanged", None)]),
        (0.0, 1.0, {"made": 0.9}, DIFFERENT),
        (0.0, 1.0, {"made": 0.35, "width_m": 0.9}, DIFFERENT),
        (0.0, 1.4, {"length_m": 1.8, "height_m": 0.5}, DIFFERENT),
        (1.0, 1.4, {"length_m": 1.0, "made": 0.5}, DIFFERENT),
        (0.5, 2.2, {"length_m": 2.0, "height_m": 0.45, "made": 1.0}, [("new", None)]),
    ],
)
def test_an_object_at_a_rocks_place_is_unchanged_only_if_it_is_like_it(offset_m, score, fields, expected):
    comparison = resurvey([(SPOT + offset_m, score, ROCK | fields)], [(SPOT, 1.0, ROCK)])
    assert said_of(comparison, SPOT + offset_m) == expected
    assert not any(change.change == "missing" for change in comparison.changes)


@pytest.mark.parametrize(
    ("made", "made_before", "expected"), [(0.1, 0.1, "unchanged"), (0.7, 0.7, "unknown"), (0.95, 0.95, "unchanged")]
)
def test_what_looks_made_must_match_more_closely_unless_it_clearly_did_before(made, made_before, expected):
    now = ROCK | {"made": made, "length_m": 1.1, "height_m": 0.36}
    assert said_of(resurvey([(SPOT, 1.0, now)], [(SPOT, 1.0, ROCK | {"made": made_before})]), SPOT)[0][0] == expected


def picture(shadow_rows):
    greys = np.full((41, 64), 100, np.uint8)
    greys[shadow_rows, 21:25], greys[shadow_rows, 26:40] = 220, 25
    return Chip(width=64, height=41, cell_m=0.1, pixels=greys.tobytes())


@pytest.mark.parametrize(
    ("rows", "heading_deg", "expected"),
    [(np.r_[17:24], 0, "unchanged"), (np.r_[12:16, 25:29], 0, "unknown"), (np.r_[12:16, 25:29], 90, "unchanged")],
)
def test_pictures_are_compared_if_they_are_from_one_direction(rows, heading_deg, expected):
    now = ROCK | {"made": 0.35, "chip": picture(rows), "heading_deg": heading_deg}
    comparison = resurvey([(SPOT, 1.2, now)], [(SPOT, 1.0, ROCK | {"chip": picture(np.r_[17:24]), "heading_deg": 0})])
    assert said_of(comparison, SPOT)[0][0] == expected


def test_a_mine_that_is_fused_with_a_known_rock_is_not_unchanged():
    comparison = resurvey([(SPOT, 1.0, ROCK), (SPOT + 1.3j, 0.9, ROCK | {"made": 0.7})], [(SPOT, 1.0, ROCK)])
    assert said_of(comparison, SPOT) == DIFFERENT


def test_a_clear_mine_on_a_faint_echo_heads_the_list():
    mine = (SPOT, 2.28, {"length_m": 1.55, "height_m": 0.36, "made": 0.99})
    comparison = resurvey([mine, (15 + 200j, 0.7)], [(SPOT + 0.4, -0.3, {"length_m": 0.5, "made": 0.1})])
    assert [(change.change, change.score) for change in comparison.changes[:2]] == [("new", 2.28), ("new", 0.7)]


@pytest.mark.parametrize(
    ("score", "made", "expected"),
    [
        (0.6, None, ("unknown", "near threshold")),
        (0.6, 0.95, ("new", None)),
        (1.2, None, ("new", None)),
        (1.2, 0.1, ("unknown", "near threshold")),
    ],
)
def test_a_baseline_without_weak_candidates_cannot_rule_out_a_marginal_rock(score, made, expected):
    assert said_of(resurvey([(SPOT, score, {"made": made})], [], weak=False), SPOT) == [expected]


def together(*surveys, **fields):
    """One baseline of several dives, as a folder or a journal gives it. `fields` change the last dive's detections."""
    found = [replace(seen, id=1000 * n + seen.id) for n, one in enumerate(surveys) for seen in one.candidates]
    found = [replace(seen, **fields) if seen.stream == surveys[-1].name else seen for seen in found]
    strong = [seen for seen in found if seen.score >= THRESHOLD]
    coverage = [record for one in surveys for record in one.coverage]
    return Survey.from_records(strong, coverage, THRESHOLD, name="all", candidates=found, weak=True)


MARCH, APRIL, MAY = survey("a", ROCKS), survey("b", [*ROCKS, (SPOT, 1.5)]), survey("c", [*ROCKS, (SPOT, 1.5)])


@pytest.mark.parametrize(
    ("baseline", "note"),
    [
        (together(MARCH, APRIL), "the survey itself"),
        (together(MARCH, APRIL, model="another", score=1.0), "the survey itself"),
        (together(MARCH, survey("b", [*ROCKS, (SPOT, 1.5)], lambda _: 7)), "the survey itself"),
        (together(MARCH, APRIL, time=5e8), "the survey itself"),
        (replace(together(MARCH, APRIL), candidates=[], weak=False), "the survey itself"),
        (together(MARCH, MAY), "after the survey"),
    ],
    ids=["as it is", "another model", "renavigated", "redated", "listed", "a later dive"],
)
def test_only_what_came_before_the_survey_is_its_baseline(baseline, note):
    comparison = compare(APRIL, [baseline])
    assert said_of(comparison, SPOT) == [("new", None)] and note in comparison.warnings[0]
    assert {change.change for change in comparison.changes[1:]} == {"unchanged"}


def test_a_stream_that_runs_on_into_the_survey_keeps_its_earlier_part():
    both = together(MARCH, APRIL)

    def run_on(record, field):
        return replace(record, stream="a", **{field: getattr(record, field) + 5000 * (record.stream == "b")})

    found = [run_on(seen, "ping") for seen in both.candidates]
    journal = replace(both, candidates=found, coverage=[run_on(record, "first_ping") for record in both.coverage])
    comparison = compare(APRIL, [replace(journal, contacts=fuse(seen for seen in found if seen.score >= THRESHOLD))])
    assert said_of(comparison, SPOT) == [("new", None)]
    assert len(comparison.surveys[1].coverage) == len(MARCH.coverage)


@pytest.mark.parametrize(("searched", "share", "is_warning"), [((0, 300), 0, False), ((0, 60), 80, True)])
def test_the_summary_says_how_much_was_not_searched_again(searched, share, is_warning):
    comparison = compare(survey("b", ROCKS, searched=searched), [survey("a", ROCKS, wander)])
    (note,) = (line for line in comparison.summary().splitlines() if "not searched again" in line)
    assert int(note.split("%")[0]) == pytest.approx(share, abs=3) and (note in comparison.warnings) == is_warning


def test_a_simulated_mine_that_is_laid_against_a_rock_is_not_unchanged(tmp_path):
    laid = 38.42063061, -9.11982823
    world = {"world_seed": 7, "seabed": "rocky", "mines_per_km2": 0, "pattern": "line", "heading_deg": 0}
    simulate(tmp_path / "old.xtf", seed=1, minutes=1.5, samples=512, **world)
    simulate(tmp_path / "new.xtf", seed=2, minutes=1.5, samples=512, add=[laid], **world)
    comparison = compare(load_survey(tmp_path / "new.xtf"), [load_survey(tmp_path / "old.xtf")])
    here = [change for change in comparison.changes if change.seen_in != "baseline"]
    mine = min(here, key=lambda change: distance_m(change.lat, change.lon, *laid))
    assert distance_m(mine.lat, mine.lon, *laid) < 1.5
    assert mine.change == "new" or mine.reason in ("looks different", "weak candidate")
    assert any(seen.chip for seen in comparison.surveys[1].candidates)
