import msgpack
import numpy as np
import pytest
from matplotlib.path import Path

from auvdetect.detect.coverage import totals
from auvdetect.detect.coverage.builder import CoverageBuilder
from auvdetect.navigation.track import Track
from auvdetect.records import SIDES
from tests.detect.voyages import GEOD, follow, held, moved, scattered, voyage

BLOCK = 64
CLEAR = [(0.0, 3.0, "nadir"), (3.0, 30.0, None)]
TRIP = voyage(2560)
BEND = voyage(2560, turn=np.where(abs(np.arange(2560) - 1280) < 300, 6.0, 0.0))


def cover(*swaths, bands=lambda side, ping: CLEAR, ahead=100):
    track, builder, records, next_ping = follow(*swaths)[0], None, [], swaths[0].first_ping
    builder, spacing = CoverageBuilder("dive", track), iter(follow(*swaths)[1])
    for swath in swaths:
        if swath.first_ping > next_ping:
            records += builder.add_gap(next_ping, swath.first_ping - next_ping, "overload", 30.0, swath.first_ping)
        next_ping = swath.first_ping + len(swath)
        for first in range(swath.first_ping, next_ping, BLOCK):
            pings = min(BLOCK, next_ping - first)
            length_m = sum(next(spacing) for _ in range(pings))
            for side in SIDES:
                records += builder.add(side, first, pings, length_m, bands(side, first), first + pings + ahead)
    records += builder.flush()
    check_partition(records, swaths[0].first_ping, next_ping)
    return records


def check_partition(records, first_ping, next_ping):
    """Each side's stretches follow on, the bands of each meet, and each outline is simple and anticlockwise."""
    for side in SIDES:
        ping, last = first_ping, None
        for record in (record for record in records if record.side == side):
            if last and record.first_ping == last.first_ping:
                assert (record.pings, record.near_m) == (last.pings, last.far_m)
            else:
                assert (record.first_ping, record.near_m) == (ping, 0.0)
                ping += record.pings
            assert record.searched == (record.reason is None)
            assert record.outline is None or (area(record) > 0 and not crossed(record.outline))
            last = record
        assert ping == next_ping
    msgpack.packb([record.to_dict() for record in records])


def area(record):
    return GEOD.polygon_area_perimeter(*zip(*record.outline, strict=True))[0]


def crossed(ring):
    points = 1e5 * (np.array(ring) - ring[0] + 180) % 360e5
    sides = [Path([points[i - 1], points[i]]) for i in range(len(ring))]
    return len(ring) == 4 and any(sides[i].intersects_path(sides[i + 2], filled=False) for i in (0, 1))


def painted(records, lat, lon):
    """Which points lie in an outline."""
    points = np.column_stack([np.ravel(lon), np.ravel(lat)])
    return np.any([Path(record.outline).contains_points(points) for record in records if record.outline], axis=0)


def searched(records):
    return [record for record in records if record.searched]


def pings_of(records, reason):
    return {ping for r in records if r.reason == reason for ping in range(r.first_ping, r.first_ping + r.pings)}


@pytest.mark.parametrize("trip", [TRIP, voyage(2560, lat=-17, lon=179.9995, course=70)])
def test_a_straight_run_gives_few_records_whose_areas_are_those_of_their_outlines(trip):
    records = cover(trip.swath())
    assert len(records) == 4 * 4
    assert all(record.area_m2 == pytest.approx(area(record), rel=0.01) for record in records)
    assert {record.position_error_m for record in records} == {2.5}
    summed = totals(records)
    assert summed.searched_m2 == pytest.approx(2 * 27 * 153.6, rel=0.005)
    assert summed.not_searched_m2 == {"nadir": pytest.approx(2 * 3 * 153.6, rel=0.005)}
    assert summed.per_km2(2) == pytest.approx(2e6 / (2 * 27 * 153.6), rel=0.005)
    assert totals([]).per_km2(2) is None


def test_each_side_lies_on_its_side_square_to_the_heading_and_crab_narrows_it():
    records = searched(cover(TRIP.swath(heading_deg=60.0)))
    for side, bearing in (("port", -30), ("starboard", 150)):
        points = moved(TRIP.lat[5], TRIP.lon[5], bearing, [2.5, 3.5, 29.5, 30.5, -10])
        assert list(painted([r for r in records if r.side == side], *points)) == [False, True, True, False, False]
    assert all(record.area_m2 == pytest.approx(area(record), rel=0.01) for record in records)


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_shown_as_searched_that_a_block_did_not_search(seed):
    rng, blocks = np.random.default_rng(seed), {}

    def bands(side, ping):
        near, far, edge = 3 + rng.uniform(0, 1), 29 + rng.uniform(0, 1), 10 + rng.choice([0, 0.5, 1])
        cluttered = [(0, near, "nadir"), (near, edge, None), (edge, 15, "dense clutter"), (15, far, None)]
        kinds = [[(0, near, "nadir"), (near, far, None)], cluttered, [(0, far, "lost bottom")]]
        blocks[side, ping] = kinds[(ping // 320 + (rng.random() < 0.1)) % 3]
        return blocks[side, ping]

    records = cover(TRIP.swath(), bands=bands)
    assert any(record.pings > BLOCK for record in searched(records))
    for record in searched(records):
        for ping in range(record.first_ping, record.first_ping + record.pings, BLOCK):
            assert any(a <= record.near_m and record.far_m <= b and not why for a, b, why in blocks[record.side, ping])
    given = sum(b - a for block in blocks.values() for a, b, why in block if not why) * BLOCK * 0.06
    assert 0.95 * given < totals(records).searched_m2 <= 1.002 * given


def test_outlines_follow_a_gentle_curve():
    trip = voyage(2560, turn=0.8)
    records = cover(trip.swath())
    assert not pings_of(records, "turn")
    at = slice(10, -10)
    for turn in (-90, 90):
        for range_m, inside in ((2.4, False), (3.6, True), (29.4, True), (30.6, False)):
            points = moved(trip.lat[at], trip.lon[at], trip.heading_deg[at] + turn, range_m)
            assert (painted(searched(records), *points) == inside).all()


@pytest.mark.parametrize("fault", ["none", "no heading", "no fixes", "noisy"])
@pytest.mark.parametrize("ahead", [0, 100])
def test_a_turn_is_not_searched(fault, ahead):
    lat, lon = (held(values, 20) for values in scattered(BEND, 0.3))
    faults = {"no heading": {"heading_deg": None}, "no fixes": {"lat": None}, "noisy": {"lat": lat, "lon": lon}}
    turning = pings_of(cover(BEND.swath(**faults.get(fault, {})), ahead=ahead), "turn")
    assert set(range(1024 if ahead else 1088, 1580)) <= turning <= set(range(896, 1664))


def test_the_same_bend_is_a_turn_at_long_range_only():
    swath = voyage(2560, turn=0.9).swath()
    assert not pings_of(cover(swath), "turn")
    assert len(pings_of(cover(swath, bands=lambda side, ping: [(0, 8, "nadir"), (8, 75, None)]), "turn")) > 2300


@pytest.mark.parametrize("period_s", [3, 7, 20])
def test_a_heading_that_wobbles_is_no_turn(period_s):
    lat, lon = (held(values, 20) for values in scattered(TRIP, 0.3))
    heading = TRIP.heading_deg + 8 * np.sin(2 * np.pi * TRIP.time / period_s)
    assert not pings_of(cover(TRIP.swath(heading_deg=heading, lat=lat, lon=lon)), "turn")


def test_beams_that_cross_in_a_wobble_leave_out_what_lies_beyond_the_crossing():
    heading = TRIP.heading_deg + np.interp(np.arange(2560), [640, 704, 768], [0, 14, 0])
    records = searched(cover(TRIP.swath(heading_deg=heading)))
    assert [(r.side, r.first_ping) for r in records if len(r.outline) == 3] == [("starboard", 640), ("port", 704)]


def test_noisy_fixes_without_a_heading_are_no_turn():
    lat, lon = (held(values, 20) for values in scattered(TRIP, 0.5))
    assert not pings_of(cover(TRIP.swath(heading_deg=None, lat=lat, lon=lon)), "turn")


def test_without_navigation_there_are_areas_and_no_outlines():
    records = cover(TRIP.swath(lat=None, lon=None, heading_deg=None, ping_spacing_m=0.05))
    assert {record.outline for record in records} == {None}
    assert totals(records).searched_m2 == pytest.approx(2 * 27 * 128)


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("hold", [1, 20, None])
@pytest.mark.parametrize("first", [1000, 1024])
@pytest.mark.parametrize("lost", [15, 400])
def test_seabed_passed_with_no_pings_is_outlined_as_not_searched(counted, hold, first, lost):
    swath = TRIP.swath(lat=held(TRIP.lat, hold or 20), lon=held(TRIP.lon, hold or 20))
    if hold is None:
        swath.lat[np.arange(2560) % 20 > 0] = np.nan
    after = swath.part(first + lost, 2560).replace(first_ping=first + lost * counted)
    if counted:
        records = cover(swath.part(0, first), after)
    else:
        kept = np.r_[:first, first + lost : 2560]
        records = cover(type(TRIP)(*(getattr(swath, name)[kept] for name in vars(TRIP))).swath())
    at = slice(first + 2, first + lost - 2)
    points = moved(TRIP.lat[at], TRIP.lon[at], 120, 15.0)
    assert not painted(searched(records), *points).any()
    assert painted([r for r in records if r.reason == ("overload" if counted else "lost pings")], *points).all()
    assert sum(record.area_m2 for record in records) == pytest.approx(60 * 153.6, rel=0.02)


def test_a_gap_that_hides_a_turn_has_an_area_and_no_outline():
    swath = BEND.swath()
    gaps = [r for r in cover(swath.part(0, 900), swath.part(1700, 2560)) if r.reason == "overload"]
    assert [(r.outline, r.area_m2) for r in gaps] == [(None, pytest.approx(30 * 48, rel=0.02))] * 2


def test_a_gap_of_unknown_range_or_absurd_length_has_no_area():
    track = follow(TRIP.swath())[0]
    for builder, pings, far_m in ((track, 100, None), (track, 2**50, 30.0), (Track(), 100, 30.0)):
        records = CoverageBuilder("dive", builder).add_gap(2560, pings, "crash", far_m, 2559)
        assert [(r.side, r.pings, r.far_m, r.area_m2, r.outline, r.reason) for r in records] == [
            (side, pings, far_m, None, None, "crash") for side in SIDES
        ]


@pytest.mark.parametrize("bearing", [30, 120])
@pytest.mark.parametrize("metres", [6, 200])
def test_a_jump_of_the_navigation_paints_no_seabed(bearing, metres):
    lat, lon = moved(TRIP.lat, TRIP.lon, bearing, np.where(np.arange(2560) >= 1000, metres, 0))
    records = cover(TRIP.swath(lat=lat, lon=lon))
    assert [record.pings for record in searched(records) if not record.outline] == [BLOCK, BLOCK]
    assert all(area(record) < 1.02 * record.area_m2 for record in records if record.outline)


@pytest.mark.parametrize("first_fix", [0, 300, 330, 360])
def test_records_do_not_depend_on_how_far_the_track_has_run_ahead(first_fix):
    swath = BEND.swath()
    swath.lat[:first_fix] = swath.heading_deg[:first_fix] = np.nan

    def records(lead):
        track, pushed, found = Track(), 0, []
        builder = CoverageBuilder("dive", track)
        for first in range(0, 2000, BLOCK):
            horizon = first + BLOCK + 30
            track.push(swath, pushed, pushed := horizon + 1 + lead)
            for side in SIDES:
                found += builder.add(side, first, BLOCK, 3.84, CLEAR, horizon)
        return found

    assert any(record.outline for record in records(0))
    assert records(0) == records(256)
