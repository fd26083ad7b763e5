import gc
import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from auvdetect.detect import fusion
from auvdetect.detect.fusion import Fuser, fuse
from auvdetect.records import Detection
from tests.detect.voyages import GEOD

IDS = iter(range(1, 10**9))


def seen(east, north=0.0, *, on=0, origin=(48.0, -68.0), **changes):
    """A detection on pass number `on`."""
    lon, lat, _ = GEOD.fwd(origin[1], origin[0], np.degrees(np.arctan2(east, north)), np.hypot(east, north))
    fields = {"stream": "dive", "side": "port", "ping": 4000 * on, "time": 1.7e9 + 200 * on, "sample": 9, "score": 1.0}
    fields |= {"lat": lat, "lon": lon, "position_error_m": 2.8, "length_m": 1.0, "model": "m"}
    return Detection(id=next(IDS), **fields | changes)


def apart(a, b):
    return GEOD.inv(a.lon, a.lat, b.lon, b.lat)[2]


@pytest.mark.parametrize(
    "second", [{"on": 1}, {"on": 1, "time": None}, {"stream": "other"}, {"time": 1.7e9 + 90, "ping": 99}]
)
def test_two_passes_give_one_contact_with_two_looks(second):
    fuser, a, b = Fuser(), seen(0, height_m=0.4), seen(2, score=2.0, length_m=2.0, **second)
    assert fuser.add(a).looks == 1
    contact = fuser.add(b)
    assert fuser.contacts() == [contact]
    assert (contact.id, contact.looks, contact.detections, contact.replaces) == (1, 2, (a.id, b.id), ())
    assert (contact.score, contact.length_m, contact.width_m, contact.height_m) == (2.0, 1.5, None, 0.4)
    assert apart(contact, seen(1)) < 0.001


@pytest.mark.parametrize("time", [None, 1.7e9 + 1, 1.7e9 + 3600])
def test_two_detections_of_one_pass_are_one_look_placed_by_the_better(time):
    weak, strong = seen(0), seen(1.2, score=2.0, ping=20, time=time)
    [contact] = fuse([weak, strong])
    assert (contact.looks, len(contact.detections), contact.position_error_m) == (1, 2, pytest.approx(2.8))
    assert apart(contact, strong) < 0.001


def test_objects_that_one_pass_saw_apart_stay_apart_however_poor_the_navigation():
    passes = [seen(east + on, on=on, position_error_m=9.0) for on in range(3) for east in (0, 3)]
    assert [(contact.looks, contact.replaces) for contact in fuse(passes)] == [(3, ()), (3, ())]


def test_looks_farther_apart_than_their_errors_allow_are_two_contacts():
    assert len(fuse([seen(0), seen(4.5, on=1)])) == 1
    assert len(fuse([seen(0), seen(5.5, on=1)])) == 2
    assert len(fuse([seen(0, position_error_m=90.0), seen(17, on=1)])) == 2


def test_a_look_between_two_contacts_merges_them_under_the_older_id():
    fuser = Fuser()
    assert [fuser.add(item).id for item in (seen(0), seen(5.5, on=1), seen(50))] == [1, 2, 3]
    merged = fuser.add(seen(3, on=2))
    assert (merged.id, merged.looks, merged.replaces) == (1, 3, (2,))
    assert fuser.add(seen(3, on=3)).replaces == (2,)
    assert fuser.add(seen(99)).id == 4
    assert [contact.id for contact in fuser.contacts()] == [1, 3, 4]


def test_more_looks_do_not_shrink_the_error_that_they_share():
    [contact] = fuse(seen(0, on=on, position_error_m=10.0) for on in range(100))
    assert (contact.looks, len(contact.detections)) == (100, 100)
    assert 9.8 <= contact.position_error_m < 10.0


@pytest.mark.parametrize(("shared", "low", "high"), [(1.0, 0.89, 0.95), (2 / 3, 0.93, 0.98)])
def test_the_radius_of_several_looks_holds_when_they_share_their_drift(shared, low, high):
    rng, inside = np.random.default_rng(0), []
    for _ in range(1500):
        errors = np.sqrt(shared) * rng.normal(size=2) + np.sqrt(1 - shared) * rng.normal(size=(4, 2))
        contact = fuse(seen(*error, on=on, position_error_m=2.6) for on, error in enumerate(errors))[0]
        inside.append(apart(contact, seen(0)) <= contact.position_error_m)
    assert low < np.mean(inside) < high


def test_a_precise_look_outweighs_a_vague_one():
    [contact] = fuse([seen(10, position_error_m=20.0), seen(0, on=1)])
    assert apart(contact, seen(0)) < 0.3
    assert 2.5 <= contact.position_error_m <= 2.8


@pytest.mark.parametrize("origin", [(-17.0, 180.0), (90.0, 0.0), (0.0, 0.0)])
def test_looks_fuse_across_the_antimeridian_and_the_pole(origin):
    [contact] = fuse([seen(-1, origin=origin), seen(1, on=1, origin=origin)])
    assert apart(contact, seen(0, origin=origin)) < 0.001


def test_detections_without_a_position_are_each_a_contact():
    contacts = fuse([seen(0, lat=None, lon=None), seen(0, lat=None, lon=None), seen(0, lat=float("nan"))])
    assert [(c.id, c.lat, c.position_error_m, c.looks) for c in contacts] == [(i, None, None, 1) for i in (1, 2, 3)]


def test_a_repeated_detection_changes_nothing():
    a, b = seen(0), seen(1, on=1)
    assert fuse([a, b, a, b]) == fuse([a, b])


def crowd(seed, count, side_m):
    rng = np.random.default_rng(seed)
    return [
        seen(*rng.uniform(0, side_m, 2), on=i * 8 // count, position_error_m=rng.uniform(1, 12), score=rng.normal())
        for i in range(count)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_hash_a_rebuild_and_a_listener_all_give_the_same_contacts(seed, monkeypatch):
    detections, fuser, heard = crowd(seed, 300, 120), Fuser(), {}
    for detection in detections:
        contact = fuser.add(detection)
        assert detection.id in contact.detections
        heard = {key: value for key, value in heard.items() if key not in contact.replaces} | {contact.id: contact}
    contacts = fuser.contacts()
    assert any(contact.replaces for contact in contacts)
    assert contacts == [heard[key] for key in sorted(heard)]
    assert sorted(i for contact in contacts for i in contact.detections) == [item.id for item in detections]
    assert fuse(Detection.from_dict(json.loads(json.dumps(item.to_dict()))) for item in detections) == contacts
    monkeypatch.setattr(fusion, "CELL_M", 1e8)
    assert fuse(detections) == contacts


def test_work_and_memory_for_each_detection_are_small(monkeypatch):
    detections, calls, mismatch = crowd(0, 3000, 3000), [], fusion._Cluster.mismatch
    monkeypatch.setattr(fusion._Cluster, "mismatch", lambda a, b: calls.append(0) or mismatch(a, b))
    gc.collect()  # Empties Python's free lists, whose reused objects would not be traced.
    tracemalloc.start()
    fuser = Fuser()
    for detection in detections:
        fuser.add(detection)
    gc.collect()
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(calls) < 3 * len(detections)
    assert used < 1000 * len(detections)


def test_a_contact_says_when_it_was_first_and_last_seen_and_how_deep_the_water_is():
    [contact] = fuse([seen(0, on=2, depth_m=20.0), seen(0, on=5, time=None), seen(0, on=1, depth_m=21.0)])
    assert (contact.first_time, contact.last_time, contact.depth_m) == (1.7e9 + 200, 1.7e9 + 400, 20.5)
    unknown, unplaced = fuse([seen(0, time=None), seen(0, lat=None, depth_m=9.0)])
    assert (unknown.first_time, unknown.last_time, unknown.depth_m) == (None, None, None)
    assert (unplaced.first_time, unplaced.last_time, unplaced.depth_m) == (1.7e9, 1.7e9, 9.0)


@pytest.mark.parametrize(
    ("both", "shift_m", "second"),
    [({}, 0, {}), ({}, 0.2, {"time": 1.7e9 + 0.05, "ping": 7000}), ({"time": None}, 0, {}), ({"lat": None}, 0, {})],
)
def test_a_second_copy_of_a_recording_adds_no_look_and_shrinks_no_radius(both, shift_m, second):
    def dive(shift_m=0.0, **changes):
        return [
            seen(shift_m, **changes),
            seen(shift_m + 1.2, score=2.0, **changes),
            seen(shift_m + 9, sample=90, **changes),
        ]

    first, copy = dive(**both), dive(shift_m, stream="copy", **both | second)
    once, twice = fuse(first), fuse(first + copy)
    assert [replace(c, detections=(), last_time=0) for c in twice] == [
        replace(c, detections=(), last_time=0) for c in once
    ]
    assert sorted(i for contact in twice for i in contact.detections) == [item.id for item in first + copy]


@pytest.mark.parametrize("second", [{"on": 1}, {"side": "starboard"}, {"time": None, "score": 1.1}])
def test_another_stream_that_saw_the_same_spot_otherwise_is_a_look(second):
    assert fuse([seen(0), seen(0, stream="other", **second)])[0].looks == 2


def test_the_work_for_a_sighting_does_not_grow_with_the_sightings_before_it():
    class Counted(int):
        compared = 0
        __hash__ = int.__hash__

        def __eq__(self, other):
            Counted.compared += 1
            return int(self) == other

    fuser = Fuser()
    for on in range(500):
        contact = fuser.add(replace(seen(0, on=on), id=Counted(on)))
    assert (contact.looks, Counted.compared) == (500, 0)


def test_made_is_the_mean_log_odds_of_the_looks_that_can_say():
    def fused(*values):
        [contact] = fuse([seen(0, on=number, made=made) for number, made in enumerate(values)])
        return contact.made

    assert (fused(None, None), fused(None, 0.25)) == (None, 0.25)
    assert fused(0.9, None, 0.5) == pytest.approx(0.75)
    assert fused(0.0, 1.0) == pytest.approx(0.5)
    assert fuse([seen(0, lat=None, made=0.25)])[0].made == 0.25
