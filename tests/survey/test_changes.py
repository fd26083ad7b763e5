"""Comparing surveys: on candidates laid out by hand, and through the command on a simulated world."""

import json
import math
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import auvdetect
from auvdetect.detect.fusion import fuse
from auvdetect.formats.gis.exports import export
from auvdetect.geometry import Plane, distance_m
from auvdetect.records import Contact, Coverage, Detection
from auvdetect.shore.report.assembly.change_pictures import ImagerySpool, before_and_after
from auvdetect.survey.changes import compare, load_baselines, load_survey
from auvdetect.survey.id_file import load_register, save_register
from auvdetect.survey.loading.journals import load_journal
from auvdetect.survey.ranking import ranked
from auvdetect.survey.survey import Survey
from firmware_sim import simulate
from tests.onboard.helpers import Bench

PLANE = Plane(-16.5, 179.9999)
THRESHOLD = 0.5
RANDOM = np.random.default_rng(0)
# Places beside a track that runs north, with their scores. They keep 3 m from each other and from two spots.
ROCKS = [(15 + 100j, 0), (15 + 200j, 0)]
for x, y, score in RANDOM.uniform((5, 0, -0.4), (28, 300, 1.1), (180, 3)):
    if all(abs(complex(x, y) - place) > 3 for place, _ in ROCKS):
        ROCKS.append((complex(x, y), score))
del ROCKS[:2]


def survey(name, objects, drift=lambda north: 0, searched=(0, 300), pd=None):
    """One starboard pass to the north at 1.5 m/s, logged `drift` away from where it was.

    Surveys are flown a day apart, in the order of their one-letter names. An object is its place and score, and may
    have a dict of other fields of its detection.
    """
    day = ord(name) - ord("a")
    found = [
        Detection(
            id=number, stream=name, side="starboard", ping=round(place.imag / 0.075), sample=9 * day, score=score,
            **dict(zip(("lat", "lon"), PLANE.lat_lon(place + drift(place.imag)), strict=True)),
            position_error_m=2.6, ground_range_m=place.real, time=1e9 + 86_400 * day + place.imag / 1.5,
            model="m", **{"length_m": 1.0, **dict(*fields)},
        )
        for number, (place, score, *fields) in enumerate(objects, 1)
        if searched[0] <= place.imag <= searched[1]
    ]  # fmt: skip
    coverage = [
        Coverage(
            stream=name, side="starboard", first_ping=round(y / 0.075), pings=133, near_m=4, far_m=29, area_m2=250,
            outline=PLANE.lon_lats([x + 1j * n + drift(n) for x, n in ((29, y), (29, y + 10), (4, y + 10), (4, y))]),
            searched=True, pd=pd,
        )
        for y in range(*searched, 10)
    ]  # fmt: skip
    strong = [seen for seen in found if seen.score >= THRESHOLD]
    contacts = ranked(fuse(strong), strong, coverage, THRESHOLD)
    return Survey(name=name, contacts=contacts, candidates=found, coverage=coverage, threshold=THRESHOLD, weak=True)


def wander(north):
    return 6 + 4 * math.sin(north / 50) + 5j * math.cos(north / 70)


def said_of(comparison, place):
    near = [c for c in comparison.changes if abs(PLANE.place(c.lat, c.lon) - place) < 0.5]
    return [(change.change, change.reason) for change in near]


def test_drift_of_many_metres_is_taken_out():
    before, after = survey("a", [*ROCKS, (15 + 200j, 1.0)], wander), survey("b", [*ROCKS, (15 + 100j, 1.0)])
    comparison = compare(after, [before])
    assert Counter(c.change for c in comparison.changes) == {
        "new": 1,
        "missing": 1,
        "unchanged": len(after.contacts) - 1,
    }
    assert said_of(comparison, 15 + 100j) == [("new", None)]
    assert said_of(comparison, 15 + 200j + wander(200)) == [("missing", None)]
    assert [change.change for change in comparison.changes[:2]] == ["new", "missing"]


@pytest.mark.parametrize(
    ("earlier", "options", "expected"),
    [
        ([(15.2 + 100j, 0.3)], {}, ("unchanged", None)),
        ([(15.2 + 100j, -0.3)], {}, ("unknown", "weak candidate")),
        ([(15.2 + 100j, -2.0)], {}, ("new", None)),
        ([], {"searched": (110, 300)}, ("unknown", "not searched")),
        ([], {"searched": (100, 300)}, ("unknown", "not searched")),
        ([], {"pd": 0.2}, ("unknown", "not searched")),
        ([], {"pd": 0.9}, ("new", None)),
    ],
)
def test_new_needs_a_good_search_that_found_nothing(earlier, options, expected):
    comparison = compare(survey("b", [*ROCKS, (15 + 100.1j, 1.0)]), [survey("a", ROCKS + earlier, wander, **options)])
    assert said_of(comparison, 15 + 100j) == [expected]


def test_a_wrong_datum_is_found_and_unrelated_seabeds_are_not_aligned():
    comparison = compare(survey("b", [*ROCKS, (15 + 100j, 1.0)]), [survey("a", ROCKS, lambda _: 45 - 30j)])
    assert {change.change for change in comparison.changes[1:]} == {"unchanged"}
    assert said_of(comparison, 15 + 100j) == [("new", None)]
    others = [(complex(*RANDOM.uniform((5, 0), (28, 300))), score) for _, score in ROCKS]
    unrelated = compare(survey("b", ROCKS), [survey("a", others)])
    assert "Not aligned" in unrelated.warnings[0]
    assert {(c.change, c.reason) for c in unrelated.changes} - {("unknown", "not searched")} == {
        ("unknown", "not aligned")
    }


def test_a_neighbour_that_is_still_there_does_not_hide_a_new_object():
    rock = (15.9 + 100j, 1.0)
    comparison = compare(survey("b", [*ROCKS, rock, (14.2 + 100j, 1.0)]), [survey("a", [*ROCKS, rock], wander)])
    assert said_of(comparison, 14.2 + 100j) == [("new", None)]


def test_a_faint_object_is_listed_only_if_it_is_new():
    after = survey("b", [*ROCKS, (15 + 100j, 0.3), (15 + 200j, 0.3)])
    comparison = compare(after, [survey("a", [*ROCKS, (15 + 200j, -0.6)], wander)])
    assert (said_of(comparison, 15 + 100j), said_of(comparison, 15 + 200j)) == ([("new", None)], [])
    assert comparison.by_contact_id.keys() == {contact.id for contact in after.contacts}


def test_what_the_survey_did_not_search_is_not_missing():
    comparison = compare(survey("b", ROCKS, searched=(0, 150)), [survey("a", ROCKS, wander)])
    assert {(c.change, c.seen_in) for c in comparison.changes} == {("unchanged", "both"), ("unknown", "baseline")}


def test_any_baseline_may_hold_an_object_or_have_searched_its_place():
    gone = (15 + 200j, 1.0)
    baselines = [survey("a", [*ROCKS, gone], wander, (150, 300)), survey("b", [*ROCKS, gone], lambda _: -5)]
    comparison = compare(survey("c", [*ROCKS, (15 + 100j, 1.0)]), baselines)
    kinds = Counter(change.change for change in comparison.changes)
    assert (kinds["new"], kinds["missing"], kinds["unknown"]) == (1, 1, 0)
    assert len({change.id for change in comparison.changes}) == len(comparison.changes)


@pytest.mark.parametrize("earlier", [[], [(15 + 200j, 1.0)]])
def test_a_bare_seabed_shows_what_is_new_without_alignment_but_nothing_as_unchanged(earlier):
    comparison = compare(survey("b", [(15 + 100j, 1.0), *earlier]), [survey("a", earlier, lambda _: 1.5)])
    assert [change.change for change in comparison.changes] == ["new"] + ["unknown"] * 2 * len(earlier)
    assert "Not aligned" in comparison.notes[0]
    assert [c.change for c in compare(survey("b", []), [survey("a", earlier)]).changes] == ["missing"] * len(earlier)


def test_a_baseline_of_another_place_tells_nothing():
    far = survey("a", ROCKS)
    moved = [replace(contact, lat=16.5, lon=0.0) for contact in far.contacts]
    comparison = compare(survey("b", ROCKS), [Survey(name="a", contacts=moved, threshold=-math.inf)])
    assert {change.change for change in comparison.changes} == {"unknown"}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "geojson", "kml", "gpx", "txt"])
def test_an_exported_list_keeps_its_ids_and_needs_coverage_to_show_what_is_new(tmp_path, suffix):
    before, after = survey("a", [*ROCKS, (15 + 200j, 1.0)], wander), survey("b", [(15 + 100j, 1.0), *ROCKS[::-1]])
    contacts, coverage = (
        tmp_path / f"old.{suffix}",
        tmp_path / f"searched.{'csv' if suffix in ('gpx', 'txt') else suffix}",
    )
    export(before.contacts, Contact, "table" if suffix == "txt" else suffix, contacts)
    export(before.coverage, Coverage, coverage.suffix[1:], coverage)
    alone = compare(after, load_baselines([contacts]))
    assert said_of(alone, 15 + 100j) == [("unknown", "no coverage")] and "Nothing can be called new" in alone.summary()

    comparison, exported = compare(after, load_baselines([contacts, coverage])), {c.id: c for c in before.contacts}
    assert said_of(comparison, 15 + 100j) == [("new", None)]
    assert Counter(c.change for c in comparison.changes) == {"new": 1, "missing": 1, "unchanged": len(exported) - 1}
    for change in comparison.changes:
        assert (
            change.id > max(exported)
            if change.change == "new"
            else change.score == pytest.approx(exported[change.id].score, abs=1e-3)
        )


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder, there = tmp_path_factory.mktemp("changes"), [PLANE.lat_lon(0)[::-1], PLANE.lat_lon(150j)[::-1]]
    common = {
        "world_seed": 2,
        "seabed": "rocky",
        "navigation": "noisy",
        "drift_m": 3,
        "mines_per_km2": 0,
        "depth_m": 100,
    }
    gone, laid = PLANE.lat_lon(-15 + 50j), PLANE.lat_lon(16 + 100j)
    simulate(folder / "before.xtf", seed=1, route=[there], add=[gone], **common)
    simulate(folder / "after.xtf", seed=2, route=[there[::-1]], add=[laid], date="2025-07-01", **common)
    return folder / "before.xtf", folder / "after.xtf", gone, laid


def test_the_command_finds_the_mine_among_the_rocks(world, cli):
    before, after, gone, laid = world
    status, output, errors = cli(
        "changes", after, "--baseline", before, "--format", "jsonl", "--only", "new", "--only", "missing"
    )
    changes = {row["change"]: row for row in reversed(list(map(json.loads, output.splitlines())))}
    assert status == 0 and "Aligned with" in errors and changes.keys() == {"new", "missing"}
    assert len(output.splitlines()) < int(re.search(r"(\d+) unchanged", errors)[1]) / 2
    assert distance_m(changes["new"]["lat"], changes["new"]["lon"], *laid) < 10
    assert distance_m(changes["missing"]["lat"], changes["missing"]["lon"], *gone) < 10
    assert changes["missing"]["last_time"] < "2025-07" < changes["new"]["first_time"]


def test_pictures_show_the_place_with_and_without_the_object(world, tmp_path):
    earlier, later = ImagerySpool(tmp_path / "earlier"), ImagerySpool(tmp_path / "later")
    survey = load_survey(world[1], outlets_for=later.outlets_for)
    comparison = compare(survey, load_baselines(world[0], outlets_for=earlier.outlets_for))
    pictures = before_and_after(comparison, earlier, later)
    new = comparison.changes[0]
    before, after = (chip.to_array().astype(float) for chip in pictures[new.id])
    own = next(seen for seen in survey.candidates if seen.id in new.detections)
    assert comparison.views[new.id][0].ground_range_m == pytest.approx(own.ground_range_m, abs=1)
    assert comparison.views[new.id][0].ping == pytest.approx(100 / 0.075, abs=15)
    assert after[18:23, 28:36].mean() < 65 < 80 < before[18:23, 28:36].mean()


def test_bad_input_is_named(world, cli, tmp_path):
    before, after = world[:2]
    (tmp_path / "bad.csv").write_text("id,lat,lon\n1,50.2,-4.1\n2,north,-4.1\n")
    (tmp_path / "bad.kml").write_text("<kml><Placemark>")
    for baseline, message in [
        ("bad.csv", "line 3: lat must be"),
        ("bad.kml", "not valid XML"),
        ("none.xtf", "no such"),
    ]:
        status, output, errors = cli("changes", after, "--baseline", tmp_path / baseline)
        assert (status, output) == (2, "") and message in errors and baseline in errors
    assert (
        "would replace an input"
        in cli("changes", after, "--baseline", tmp_path / "bad.csv", "-o", tmp_path / "bad.csv")[2]
    )
    assert "must be logs or a journal" in cli("changes", tmp_path / "bad.csv", "--baseline", before)[2]


def test_two_missions_of_one_journal_are_compared(world, cli, tmp_path):
    bench = Bench(tmp_path)
    with bench.service:
        for log in world[:2]:
            bench.ask("start_mission", name=log.stem)
            bench.send(*auvdetect.read(log))
    options = "--mission", "after", "--baseline", bench.folder, "--baseline-mission", "before", "--format", "jsonl"
    status, output, errors = cli("changes", bench.folder, *options)
    changes = [json.loads(line) for line in output.splitlines()]
    assert status == 0 and "No weak candidates were kept" in errors
    assert any(row["change"] == "new" and distance_m(row["lat"], row["lon"], *world[3]) < 10 for row in changes)
    # Each id is one that the vehicle gave to that very object.
    published = {
        c.id: set(c.detections) for name in ("before", "after") for c in load_journal(bench.folder, name).published
    }
    assert all(row["change"] == "unchanged" or published[row["id"]] == set(row["detections"]) for row in changes)


def test_a_register_gives_the_same_ids_again_and_none_of_them_to_a_later_object(tmp_path):
    def ids(after, before):
        register = load_register(tmp_path / "ids.jsonl")
        changes = compare(after, [before], register).changes
        save_register(register, tmp_path / "ids.jsonl")
        return {(change.change, round(change.lat, 7)): change.id for change in changes}

    def dive(name, objects, day):
        made = survey(name, objects)
        found = [replace(seen, id=seen.id + 1000 * day) for seen in made.candidates]
        return replace(made, candidates=found, contacts=fuse(seen for seen in found if seen.score >= THRESHOLD))

    march, april = dive("a", ROCKS, 0), dive("b", [(15 + 100j, 1.0), *ROCKS], 1)
    first = ids(april, march)
    assert ids(april, march) == first
    later = ids(dive("c", [(15 + 200j, 1.0), *ROCKS], 2), april)
    changed = {kind: number for (kind, _), number in later.items()}
    assert changed["new"] > changed["missing"] == max(first.values())
    assert all(first[key] == number for key, number in later.items() if key[0] == "unchanged")
