"""Missions and the bound on the disk, against the real detector and journal, without sockets."""

import math
import os
import shutil
import time
from pathlib import Path

import pytest

from auvdetect.errors import InputError
from auvdetect.onboard import wire
from auvdetect.onboard.config import Config, load_config
from auvdetect.onboard.journal import describe_journal, find_missions, read_journal
from tests.onboard.helpers import Bench, assert_accounted, dive, of_type, sonar

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path, mission_gap_s=1e8)
    yield bench
    bench.service.journal.close()


def names(bench):
    return [(one["number"], one["name"]) for one in bench.ask("missions")["missions"]]


def test_a_query_starts_a_mission_and_an_old_client_need_not_know(bench):
    bench.send(*dive(1))
    (started,) = bench.ask("start_mission", name="north/east")["missions"]
    assert (started["number"], started["contacts"], bench.health()["contacts"]) == (2, 0, 0)
    bench.send(*dive(2))
    published = [body for body in bench.heard if "seq" in body]
    assert [body["seq"] for body in published] == list(range(1, len(published) + 1))
    assert len({body["journal"] for body in published}) == 1
    contacts = [(body["mission"], body["id"], body["looks"]) for body in of_type(published, "contact")]
    assert contacts == [(1 if number <= 4 else 2, number, 1) for number in range(1, 9)]
    bench.crash()
    for seq in range(len(published) + 1):
        assert bench.since(seq) == published[seq:]
    assert bench.journal == published
    for choice in (2, "2", "north/east", "last"):
        assert list(read_journal(bench.folder, choice)) == [body for body in published if body["mission"] == 2]
    with pytest.raises(InputError, match=r"no mission 3; it holds 1, 2 \(north/east\)"):
        find_missions(bench.folder, 3)
    bench.send(*dive(3))
    assert [(body["id"], body["looks"]) for body in of_type(bench.heard, "contact")[8:]] == [
        (n, 2) for n in range(5, 9)
    ]


def test_the_daemon_lists_what_a_reader_of_the_files_finds(bench):
    for number in (1, 2):
        bench.send(*dive(number), b"junk")
        bench.ask("start_mission")
    bench.send(*dive(3))
    bench.crash()
    listed, read = bench.ask("missions")["missions"], describe_journal(bench.folder)["missions"]
    assert [one | {"started": None} for one in listed] == [one | {"started": None} for one in read]
    assert [(one["detections"], one["faults"]) for one in listed] == [(4, {"rejected": 1})] * 2 + [(4, {})]


@pytest.mark.parametrize("crash", [False, True])
def test_a_stream_runs_on_through_a_change_of_mission(bench, crash):
    swaths = sonar()
    bench.send(*swaths[:16])
    bench.ask("start_mission")
    if crash:
        bench.crash()
    assert bench.send(swaths[15])[0]["status"] == "dropped"
    bench.send(*swaths[17:], wire.End("synthetic"))
    assert_accounted(list(read_journal(bench.folder, 1)), "synthetic", 512)
    assert_accounted(list(read_journal(bench.folder, 2)), "synthetic", 1024, first_ping=512)


def test_a_query_that_is_sent_twice_starts_one_mission(bench):
    assert bench.ask("start_mission", name="a") == bench.ask("start_mission", name="a")
    assert names(bench) == [(1, None), (2, "a")]


@pytest.mark.parametrize("name", ["", " a", "a\x1b[2J", "x" * 65, "last", "7", 7, b"a"])
def test_a_bad_name_starts_nothing(bench, name):
    assert "name" in bench.ask("start_mission", name=name)["error"]
    assert names(bench) == [(1, None)]


def test_a_name_in_the_config_starts_a_mission_once(tmp_path):
    bench = Bench(tmp_path, mission="a")
    bench.reload(mission="b")
    bench.reload()
    bench.ask("start_mission", name="by query")
    bench.reload()
    bench.crash()
    with bench.service:
        assert names(bench) == [(1, "a"), (2, "b"), (3, "by query")]
    bench = Bench(tmp_path, mission="c")
    with bench.service:
        assert names(bench)[3:] == [(4, "c")]


def test_a_sonar_that_comes_back_after_the_gap_starts_a_mission_but_a_clock_jump_does_not(bench):
    bench.reload(mission_gap_s=1.5 * 86_400)
    bench.send(*dive(1), *dive(2))
    bench.crash()
    bench.send(*dive(4)[:16], *dive(9)[16:32])
    assert len(names(bench)) == 2
    assert {body["mission"] for body in bench.journal if body.get("stream") == "dive 4"} == {2}


def test_by_default_a_long_silence_starts_a_mission_and_a_restart_in_mid_dive_does_not(bench):
    bench.reload(mission_gap_s=Config().mission_gap_s)
    bench.send(*dive(1)[:16])
    bench.crash()
    bench.send(*dive(1)[16:])
    assert len(names(bench)) == 1
    bench.send(*dive(29))
    assert len(names(bench)) == 2
    assert {body["looks"] for body in of_type(bench.heard, "contact")} == {1}


@pytest.mark.parametrize("clock", [None, 50.0])
def test_the_daemons_own_clock_tells_the_silence_of_a_sonar_that_has_no_date(bench, clock):
    bench.reload(mission_gap_s=3600)
    bench.send(*sonar(stream="a", time=clock), wire.End("a"))
    bench.crash()
    bench.send(*sonar(stream="b", time=clock), wire.End("b"))
    assert len(names(bench)) == 1
    os.utime(bench.folder / "journal.auvj", (0, time.time() - 7200))
    bench.crash()
    bench.send(*sonar(stream="c", time=clock))
    assert len(names(bench)) == 2


def fill(bench, dives):
    for number in range(dives):
        bench.send(*dive(number))
        bench.ask("start_mission")


def used(bench):
    return sum(path.stat().st_size for path in bench.folder.rglob("*") if path.is_file())


def test_at_its_limit_the_journal_deletes_nothing_and_stores_again_once_there_is_room(bench, caplog):
    bench.reload(journal_limit_mib=0.1)
    for number in range(20):
        bench.send(*dive(number))
        if bench.health()["disk_full"]:
            break
        bench.ask("start_mission")
    assert "journal_limit_mib" in bench.health()["journal_error"] and bench.health()["unstored"]
    assert used(bench) <= 0.1 * 2**20 and bench.since()[0]["seq"] == 1
    assert "cannot store" in caplog.text
    for path in sorted((bench.folder / "missions").iterdir())[:2]:
        path.unlink()
    bench.hear(bench.service.journal.retry())
    assert (bench.health()["journal_error"], bench.health()["unstored"]) == (None, 0)
    assert_accounted(bench.journal, f"dive {number}", 1024)


def test_a_full_journal_can_end_its_mission_but_cannot_grow_by_that_for_ever(bench):
    bench.reload(journal_limit_mib=0.1)
    fill(bench, 12)
    assert "journal_limit_mib" in bench.ask("start_mission")["error"]
    assert 0.1 < used(bench) / 2**20 < 0.15


def test_when_asked_the_oldest_missions_make_room(bench, caplog):
    bench.reload(journal_limit_mib=0.1, delete_old_missions=True)
    fill(bench, 12)
    bench.send(*dive(12))
    numbers = [number for number, _ in names(bench)]
    assert numbers == list(range(numbers[0], 14)) and 1 < numbers[0] < 13
    assert used(bench) <= 0.1 * 2**20 and not bench.health()["unstored"]
    assert bench.since() == bench.journal and "0001.auvj: deleted" in caplog.text


def test_health_follows_missions_that_are_taken_away_and_warns_before_the_limit(bench, caplog):
    fill(bench, 6)
    bench.reload(journal_limit_mib=1.05 * used(bench) / 2**20)
    assert bench.health()["journal_mib"] * 2**20 == used(bench) and "near journal_limit_mib" in caplog.text
    for path in (bench.folder / "missions").iterdir():
        path.unlink()
    assert bench.health()["journal_mib"] * 2**20 == used(bench)


def test_ended_missions_that_cannot_be_read_do_not_stop_the_search(bench, caplog):
    (bench.folder / "missions").symlink_to("missions")
    bench.crash()
    bench.reload(mission_gap_s=10)
    bench.send(*dive(1), *dive(2))
    assert len(of_type(bench.since(), "detection")) == 8
    assert "cannot read" in caplog.text and "cannot start a mission" in caplog.text


def test_deleting_needs_a_limit(tmp_path):
    (tmp_path / "a.toml").write_text("delete_old_missions = true")
    with pytest.raises(InputError, match="needs journal_limit_mib"):
        load_config(tmp_path / "a.toml")


def test_contacts_that_the_modem_never_had_go_on_through_new_missions_and_a_crash(bench):
    bench.send(*dive(0))
    bench.service.modem_sent(sent := bench.service.modem_message(0.0)[1])
    bench.ask("ack", contacts=sent[:1])
    bench.ask("start_mission")
    bench.ask("start_mission")
    bench.crash()
    assert bench.health().items() >= {"contacts": 0, "modem_unsent": 2, "modem_unacknowledged": 3}.items()
    bench.service.modem_sent(unsent := bench.service.modem_message(0.0)[1])
    assert set(unsent) == {1, 2, 3, 4} - set(sent)
    assert bench.service.modem_message(30.0)[1][0] == sent[1]


def test_a_journal_of_version_1_stays_one_until_it_ends_as_the_first_mission(tmp_path):
    shutil.copy(FIXTURES / "journal-v1.auvj", tmp_path / "journal.auvj")
    old = list(read_journal(tmp_path))
    bench = Bench(tmp_path, mission_gap_s=1e8)
    with bench.service:
        for number in range(1, 19):
            bench.send(*dive(number)[:8], wire.End(f"dive {number}"))
        assert max(len(body["detections"]) for body in of_type(bench.heard, "contact")) > 16
        assert b"earlier" not in (tmp_path / "journal.auvj").read_bytes()
        fill(bench, 2)
        assert bench.since() == bench.journal and bench.journal[: len(old)] == old
    assert [(one.number, one.version) for one in find_missions(tmp_path)] == [(1, 1), (2, 2), (3, 2)]


def test_a_journal_of_version_2_is_read_and_carried_on(tmp_path):
    """Mission 1 is one dive. In mission 2 one object is passed 18 times, and the daemon dies in the last pass."""
    shutil.copytree(FIXTURES / "journal-v2", tmp_path, dirs_exist_ok=True)
    found = describe_journal(tmp_path)
    listed = [[one[key] for key in ("number", "name", "detections", "contacts", "faults")] for one in found["missions"]]
    assert listed == [[1, None, 4, 4, {"rejected": 1}], [2, "second", 18, 1, {}]]
    records = list(read_journal(tmp_path, "second"))
    last = of_type(records, "contact")[-1]
    assert (last["id"], last["detections"]) == (5, [body["id"] for body in of_type(records, "detection")])
    bench = Bench(tmp_path, threshold=math.inf)
    with bench.service:
        expected = {"journal": found["journal"], "mission": 2, "contacts": 1, "modem_unacknowledged": 0}
        assert bench.health().items() >= expected.items()
        assert bench.since() == bench.journal
    assert of_type(bench.journal, "coverage")[-1]["reason"] == "crash"
