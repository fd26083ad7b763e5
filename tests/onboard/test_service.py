"""Every stream fault, against the real detector and journal, without sockets."""

import math
import os
import shutil
import time
from pathlib import Path

import msgpack
import pytest

from auvdetect import Detector
from auvdetect.onboard import modem, wire
from auvdetect.onboard.journal import describe_journal
from auvdetect.onboard.synthetic import synthetic_swaths
from benchmarks.endurance import audit
from firmware_sim.playback.faults import FAULTS, Injector, parse_faults
from tests.onboard.helpers import Bench, assert_accounted, essence, of_type, pings_with, sonar, stretches

STREAM = "synthetic"


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.service.journal.close()


@pytest.fixture(scope="module")
def usual():
    detector = Detector()
    found = [one for swath in sonar() for one in detector.push(swath)] + detector.flush()
    assert len(found) == 4
    return essence(found)


def statuses(receipts):
    return [receipt["status"] for receipt in receipts]


def test_a_clean_stream_is_stored_as_it_was_published(bench, usual):
    receipts = bench.send(*sonar(), wire.End(STREAM))
    assert essence(bench.detections) == usual
    assert bench.journal == [body for body in bench.heard if "seq" in body]
    assert_accounted(bench.journal, STREAM, 1024)
    assert receipts[1].items() >= {"status": "done", "stream": STREAM, "first_ping": 32, "pings": 32}.items()
    assert receipts[-1]["end"] is True
    assert bench.health().items() >= {"swaths": 32, "lost_pings": 0, "contacts": 4, "sources": 0}.items()
    assert bench.health()["searched_m2"] == pytest.approx(1024 * 0.075 * 2 * 28, rel=0.15)


def test_a_swath_syncs_once_if_it_finds_something_and_else_not_at_all(bench, monkeypatch):
    first, *rest = sonar()
    bench.send(first)
    syncs, quiet = [], 0
    monkeypatch.setattr(os, "fdatasync", syncs.append)
    for swath in rest:
        syncs.clear()
        events = bench.service.handle(wire.encode(swath), 0.0)
        assert len(syncs) == any(topic == "detection" for topic, _ in events)
        events += bench.service.settle()
        assert len(syncs) <= 1 and bool(syncs) == (len(events) > 1)
        quiet += not syncs
    assert 20 < quiet < len(rest)


@pytest.mark.parametrize("then", ["idle", "end", "crash", "return", "third"])
def test_the_first_swath_of_a_stream_does_not_wait_for_the_check_of_the_last(bench, monkeypatch, then):
    first, second, third = ([swath.replace(stream=name) for swath in sonar()[:8]] for name in "abc")
    bench.send(*first[:7])
    with monkeypatch.context() as patched:
        patched.setattr(Detector, "work", lambda detector: pytest.fail("the swath waited for the check"))
        bench.hear(bench.service.handle(wire.encode(second[0]), 0.0))
    assert bench.service.has_work

    if then == "crash":
        bench.crash()
    elif then == "idle":
        bench.hear(bench.service.settle())
        assert_accounted(bench.journal, "a", 7 * 32)
        bench.crash()
    else:
        bench.send({"end": wire.End("a"), "return": first[7], "third": third[0]}[then])
    bench.hear(bench.service.finish())
    assert_accounted(bench.journal, "a", (7 + (then == "return")) * 32)
    assert_accounted(bench.journal, "b", 32)
    of_first = [body for body in of_type(bench.journal, "coverage") if body["stream"] == "a"]
    assert bool(pings_with(of_first, "crash")) == (then == "crash")
    assert not pings_with(of_first, "lost pings")
    assert any(body["searched"] for body in of_first) == (then != "crash")


def test_lost_swaths_and_a_lost_tail_are_not_searched(bench):
    swaths = sonar()
    bench.send(*swaths[:10], swaths[12])
    bench.hear(bench.service.settle())
    assert pings_with(bench.heard, "lost pings") == set(range(320, 384))
    bench.send(*swaths[13:30], wire.End(STREAM, 1024))
    assert pings_with(bench.heard, "lost pings") == {*range(320, 384), *range(960, 1024)}
    assert_accounted(bench.heard, STREAM, 1024)
    assert bench.health()["lost_pings"] == 128


def test_repeats_and_overlaps_change_nothing(bench, usual):
    swaths = sonar()
    again = bench.send(*swaths[:8], *swaths[:8])[8:]
    bench.send(swaths[8].part(0, 10), *swaths[8:], wire.End(STREAM), swaths[31], wire.End(STREAM))
    assert {(receipt["status"], receipt["reason"]) for receipt in again} == {("dropped", "repeated or late")}
    assert essence(bench.detections) == usual
    assert_accounted(bench.heard, STREAM, 1024)


@pytest.mark.parametrize("late", [0, 7])
def test_a_late_swath_is_dropped_and_its_pings_are_not_searched(bench, late):
    swaths = sonar()
    swaths[late], swaths[late + 1] = swaths[late + 1], swaths[late]
    assert statuses(bench.send(*swaths, wire.End(STREAM))).count("dropped") == 1
    assert pings_with(bench.heard, "lost pings") == set(range(32 * late, 32 * late + 32))
    assert_accounted(bench.heard, STREAM, 1024)


def test_a_new_stream_name_flushes_the_old(bench, usual):
    bench.send(*sonar(), sonar(stream="next")[0])
    assert essence(bench.detections) == usual
    bench.hear(bench.service.settle())
    assert_accounted(bench.heard, STREAM, 1024)


@pytest.mark.parametrize("clock_s", [1000, -1e6, math.nan], ids=["later", "reset", "unknown"])
def test_a_sonar_that_counts_from_zero_again_under_one_name_is_still_searched(bench, clock_s):
    timed = sonar() if clock_s == clock_s else sonar(time=None)
    bench.send(*timed, *(swath.replace(time=swath.time + clock_s) for swath in timed), wire.End(STREAM))
    assert [body["stream"] for body in bench.detections] == [STREAM] * 4 + [f"{STREAM}#2"] * 4
    assert len({body["id"] for body in bench.detections}) == 8
    assert_accounted(bench.heard, STREAM, 1024)
    assert_accounted(bench.heard, f"{STREAM}#2", 1024)


def test_one_wild_ping_number_does_not_end_the_search(bench):
    swaths = sonar()
    swaths[1] = swaths[1].replace(first_ping=2**52)
    bench.send(*swaths, wire.End(STREAM))
    assert len(bench.detections) == 4


def test_a_missing_side_is_not_searched_and_the_other_is(bench):
    bench.send(*sonar(starboard=None), wire.End(STREAM))
    assert [body["side"] for body in bench.detections] == ["port"] * 2
    assert pings_with(bench.heard, "side missing", "starboard") == set(range(1024))


def test_pings_of_nan_are_not_searched(bench):
    swaths = sonar(dtype="f4")
    swaths[20] = swaths[20].replace(port=swaths[20].port * math.nan)
    bench.send(*swaths, wire.End(STREAM))
    assert pings_with(bench.heard, "lost pings") >= set(range(640, 672))
    assert not pings_with(bench.heard, None) & set(range(640, 672))
    assert len(bench.detections) >= 3


def test_dense_clutter_is_not_searched_and_stays_far_inside_the_budget(bench):
    used_ms = []
    for step in Injector({"clutter": 1}).steps(sonar(48, 2048)):
        began = time.thread_time()
        bench.hear(bench.service.handle(step if isinstance(step, bytes) else wire.encode(step), 0.0))
        used_ms.append((time.thread_time() - began) * 1000)
        bench.hear(bench.service.settle())
    assert len(pings_with(bench.heard, "dense clutter")) > 1000
    assert sorted(used_ms)[-2] < 160 / 4


def test_two_sonars_do_not_disturb_each_other(bench, usual):
    pairs = zip(sonar(source="high"), sonar(source="low"), strict=True)
    bench.send(*(swath for pair in pairs for swath in pair), wire.End(STREAM))
    for stream in (STREAM, f"{STREAM}#2"):
        assert essence(body for body in bench.detections if body["stream"] == stream) == usual


def test_a_fifth_source_waits_for_a_place_but_the_unnamed_one_does_not(bench):
    first = {name: sonar(1, source=name, stream=f"of {name}")[0] for name in ("a", "b", "c", "d", "e", "")}
    assert statuses(bench.send(*(first[name] for name in "abcde"))) == ["done"] * 4 + ["rejected"]
    assert statuses(bench.send(wire.End("of b"), first["e"], first[""])) == ["done"] * 3
    assert_accounted(bench.heard, "of a", 32)


def test_silence_flushes_and_the_stream_carries_on(bench, monkeypatch):
    monkeypatch.setattr("auvdetect.onboard.service.time", type("Clock", (), {"monotonic": lambda: 100.0}))
    swaths = sonar()
    bench.send(*swaths[:13])
    assert bench.service.pause_silent(109.9) == []
    bench.hear(bench.service.pause_silent(110.0))
    assert len(bench.detections) == 2
    assert_accounted(bench.heard, STREAM, 416)
    bench.send(*swaths[14:], wire.End(STREAM))
    assert len(bench.detections) == 4
    assert pings_with(bench.heard, "lost pings") == set(range(416, 448))
    assert_accounted(bench.heard, STREAM, 1024)


def test_silence_lasts_at_least_three_swaths(tmp_path, monkeypatch):
    monkeypatch.setattr("auvdetect.onboard.service.time", type("Clock", (), {"monotonic": lambda: 0.0}))
    bench = Bench(tmp_path, silence_s=1.0)
    with bench.service:
        bench.send(*sonar(4))
        assert not bench.service.pause_silent(4.7) and bench.service.pause_silent(4.9)


def test_shed_swaths_are_not_searched_and_an_end_among_them_counts(bench):
    swaths = sonar()
    bench.send(*swaths[:20])
    receipts = of_type(bench.hear(bench.service.shed([*map(wire.encode, [*swaths[20:], wire.End(STREAM)])])), "receipt")
    assert statuses(receipts) == ["dropped"] * 12 + ["done"]
    assert pings_with(bench.heard, "overload") == set(range(640, 1024))
    assert_accounted(bench.heard, STREAM, 1024)


@pytest.mark.parametrize("resume", [-3, 0, 2], ids=["resent", "next", "missed"])
@pytest.mark.parametrize("at", [1, 9, 14, 23])
def test_after_a_crash_every_ping_is_accounted_for_once(bench, at, resume):
    swaths = sonar()
    bench.send(*swaths[:at])
    bench.crash()
    bench.crash()
    bench.send(*swaths[max(at + resume, 0) :], wire.End(STREAM))
    figures = audit(bench.journal, [body for body in bench.heard if "seq" in body], 1024)
    assert figures["pings_lost_to_crashes"] > 0
    assert not any(list(figures.values())[4:]), figures
    assert not pings_with(bench.journal, "lost pings")


def test_the_audit_notices_each_fault(bench):
    bench.send(*sonar(), wire.End(STREAM))
    journal = bench.journal
    assert not any(list(audit(journal, journal, 1024).values())[4:])
    stray = of_type(journal, "coverage")[0] | {"first_ping": 1, "searched": False}
    spoilt = [*journal[1:], stray, *[of_type(journal, "detection")[0]] * 2]
    assert all(list(audit(spoilt, journal, 1025).values())[4:])


def test_an_end_after_a_crash_reveals_the_lost_tail(bench):
    bench.send(*sonar(20))
    bench.crash()
    bench.send(wire.End(STREAM, 1024))
    assert_accounted(bench.journal, STREAM, 1024)
    assert stretches(bench.journal)[STREAM, "port"][-1][2] == {"crash"}


def test_contacts_and_what_the_modem_sent_outlive_a_crash(bench):
    bench.send(*sonar(), wire.End(STREAM))
    (_, body), sent = bench.service.modem_message(0.0)
    bench.service.modem_sent(sent)
    scores = sorted((contact["score"], contact["id"]) for contact in of_type(bench.heard, "contact"))
    assert {one["id"] for one in modem.decode(msgpack.unpackb(body)["payload"])} == {pair[1] for pair in scores[2:]}
    assert bench.service.modem_message(29.0) is None
    bench.crash()
    assert set(bench.service.modem_message(0.0)[1]) == {1, 2, 3, 4} - set(sent)
    bench.heard.clear()
    bench.send(
        *(swath.replace(time=swath.time + 600) for swath in sonar(stream="second pass")), wire.End("second pass")
    )
    assert [(body["id"], body["looks"]) for body in of_type(bench.heard, "contact")] == [(1, 2), (2, 2), (3, 2), (4, 2)]
    assert {body["chances"] for body in of_type(bench.heard, "contact")} == {2}


def test_a_failing_detector_costs_only_the_pings_that_it_held(bench, monkeypatch):
    swaths = sonar()
    bench.send(*swaths[:10])
    with monkeypatch.context() as patch:
        patch.setattr(Detector, "push", lambda self, swath: 1 / 0)
        assert statuses(bench.send(swaths[10])) == ["rejected"]
    bench.send(*swaths[11:], wire.End(STREAM))
    assert max(pings_with(bench.heard, "detector fault")) == 351
    assert [body["ping"] // 512 for body in bench.detections[-2:]] == [1, 1]
    assert_accounted(bench.heard, STREAM, 1024)


@pytest.mark.parametrize("faults", [*([name] for name in FAULTS), list(FAULTS)], ids=[*FAULTS, "all"])
def test_under_each_injected_fault_the_search_goes_on_and_every_ping_is_accounted_for(bench, faults):
    injector = Injector(parse_faults(f"{name}:{12 if len(faults) == 1 else 40}" for name in faults), seed=3)
    steps = [step for step in injector.steps(sonar(96)) if type(step).__name__ not in ("Silence", "Burst")]
    receipts = bench.send(*steps)
    assert set(injector.counts) == set(faults)
    assert statuses(receipts).count("rejected") == injector.counts["garbage"]
    assert len(bench.detections) >= 6
    spans = stretches(bench.journal)
    for stream, _ in spans:
        assert_accounted(bench.journal, stream, spans[stream, "port"][-1][1], spans[stream, "port"][0][0])
    if len(faults) == 1:
        pings = sum(last - first for (_, side), runs in spans.items() if side == "port" for first, last, _ in runs)
        assert pings == 96 * 32 * (2 if faults == ["two-sonars"] else 1)


def test_a_swath_that_covers_much_seabed_is_searched_in_parts_with_the_same_result(bench, usual, monkeypatch):
    monkeypatch.setattr("auvdetect.onboard.streams.PART_M2", 30 * 5 * 100)
    heartbeats = []
    bench.service.heartbeat = lambda events: heartbeats.append(bench.hear(events)) or True
    assert statuses(bench.send(next(synthetic_swaths(1024, 1024)), wire.End(STREAM))) == ["done"] * 2
    assert (len(heartbeats), essence(bench.detections)) == (10, usual)
    assert any(of_type(events, "detection") for events in heartbeats)
    assert_accounted(bench.journal, STREAM, 1024)


def test_a_crash_between_the_parts_of_a_swath_leaves_no_ping_unaccounted(bench, monkeypatch):
    monkeypatch.setattr("auvdetect.onboard.streams.PART_M2", 30 * 5 * 100)
    lives = iter(range(7))
    bench.service.heartbeat = lambda events: next(lives) is not None
    with pytest.raises(StopIteration):
        bench.send(next(synthetic_swaths(1024, 1024)))
    bench.crash()
    assert_accounted(bench.journal, STREAM, 1024)


def test_a_reload_that_changes_nothing_does_not_cut_the_stream(bench, usual):
    for swath in sonar():
        bench.send(swath)
        if swath.first_ping in (160, 352):
            bench.reload()
    bench.send(wire.End(STREAM))
    assert essence(bench.detections) == usual


def test_with_acknowledgements_contacts_go_until_they_are_heard_also_after_a_crash(bench):
    bench.reload(modem_ack=True)
    bench.send(*sonar(), wire.End(STREAM))
    for now in (0.0, 30.0, 60.0):
        bench.service.modem_sent(bench.service.modem_message(now)[1], now)
    assert bench.ask("ack", contacts=[1, 2, 4])["contacts"] == [1, 2, 4]
    bench.crash()
    assert (bench.service.modem_message(0.0)[1], bench.health()["modem_unacknowledged"]) == ([3], 1)
    bench.ask("ack", contacts=[3])
    assert bench.service.modem_message(99.0) is None


def test_only_what_was_sent_shortly_before_a_subscriber_went_is_sent_again_also_after_a_crash(bench):
    bench.send(*sonar(), wire.End(STREAM))
    for now in (0.0, 100.0):
        bench.service.modem_sent(last := bench.service.modem_message(now)[1], now)
    bench.service.modem_left(121.0)
    bench.crash()
    assert (bench.health()["modem_unsent"], bench.service.modem_message(0.0)[1]) == (2, last)


def test_a_journal_of_version_1_is_read_and_carried_on(tmp_path):
    """Written by a daemon that died 31 swaths into `sonar()`, after one modem message."""
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "journal-v1.auvj", tmp_path / "journal.auvj")
    assert (
        describe_journal(tmp_path).items()
        >= {
            "kind": "journal",
            "version": 1,
            "journal": "31346dd91e2af382",
            "last_seq": 10,
            "streams": ["synthetic"],
            "detections": 3,
            "contacts": 3,
            "coverage_records": 4,
            "searched_m2": 2115.0,
            "not_searched_m2": 344.7,
        }.items()
    )
    bench = Bench(tmp_path)
    with bench.service:
        assert bench.health().items() >= {"contacts": 3, "modem_unsent": 1}.items()
        bench.send(wire.End(STREAM, 1024))
    assert_accounted(bench.journal, STREAM, 1024)
