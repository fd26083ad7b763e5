"""What the live page is given: of a daemon's events, and of a modem's messages."""

import json
import os
import threading
from contextlib import contextmanager

import pytest

from auvdetect.errors import InputWarning
from auvdetect.onboard import listener, modem
from auvdetect.records import Contact, Coverage
from auvdetect.shore.live import mission
from auvdetect.shore.live.daemon_view import DaemonView
from auvdetect.shore.live.links import usual_states
from auvdetect.shore.live.modem_view import ModemFile, ModemView
from auvdetect.shore.live.pieces import Pieces
from auvdetect.survey.clearance import clearance_of
from tests.shore.live.rig import area, health, sighting, strip, tell, until


def shown(view):
    view.assess()
    return view.show().data


def ids(data):
    return sorted(row["id"] for row in data["contacts"])


def test_the_clearance_is_that_of_assess_and_a_repeated_record_counts_once():
    view, records = DaemonView(task := area(100, 50)), [*strip(0), *strip(1)]
    tell(view, *records, *records)
    assert view.show() is None, "nothing is shown before the first health says that all has been fetched"
    tell(view, health())
    expected = clearance_of(map(Coverage.from_dict, records), task).clearance
    data = shown(view)
    assert 0.3 < expected < 0.7 and data["summed_searched_m2"] == 2 * 2 * 25 * 35
    assert float(data["summary"]["clearances"][0][1].rstrip("%")) == pytest.approx(100 * expected - 0.05, abs=0.05)


def test_seabed_searched_at_no_known_pd_gives_an_unknown_clearance():
    view = DaemonView(area(100, 50))
    tell(view, health())
    assert shown(view)["summary"]["clearances"] == [(0.5, "0.0%")]
    tell(view, *(record | {"pd": None} for record in strip(0)))
    assert shown(view)["summary"]["clearances"] == [(0.5, "unknown")]


def test_a_new_mission_starts_afresh_and_a_late_event_of_the_old_one_is_passed_over():
    view = DaemonView()
    tell(view, *sighting(1, 5j), health())
    first = shown(view)
    tell(view, *sighting(2, 9j, mission=2), health(), health(mission=2))
    second = shown(view)
    assert (ids(first), ids(second)) == ([1], [2]) and first["key"] != second["key"] and first["stem"] != second["stem"]


def test_past_its_limits_it_keeps_the_strongest_contacts_and_says_so(monkeypatch):
    monkeypatch.setattr(mission, "MAX_DETECTIONS", 10)
    monkeypatch.setattr(mission, "MAX_COVERAGE", 12)
    view = DaemonView()
    for number in range(1, 41):
        tell(view, *sighting(number, 10 * number, score=1 + (7 * number) % 40), *strip(number), health())
    data = shown(view)
    scores = sorted(row["score"] for row in data["contacts"])
    assert len(scores) <= 10 and scores[-9:] == list(range(32, 41))
    assert sum(len(layer["rings"]) for layer in data["map"]["layers"]) == 12
    assert sum("This page is full" in problem for problem in data["summary"]["problems"]) == 2


def test_a_blind_side_and_a_silent_link_raise_plain_alarms():
    view = DaemonView()
    assert view.status(0).facts == [("Link", "waiting for the daemon")]
    tell(view, health(), now=100)
    assert (view.status(101).alarms, view.status(101).is_stale) == ([], False)
    tell(view, health(blind_sides={"aft:port": "stuck buffer"}), now=102)
    (alarm,) = view.status(103).alarms
    assert alarm.startswith("The port side of aft is blind") and "restart the sonar" in alarm
    late = view.status(402)
    assert late.is_stale and "nothing from the daemon for 5 min" in late.alarms[0]
    assert ("Clearance and ranks", "as of 5 min ago") in late.facts
    tell(view, health(sources=0), now=403)
    assert view.status(403).alarms == ["The sonar is sending no pings"]


def test_coverage_that_was_fetched_late_does_not_look_fresh():
    view = DaemonView()

    def age_at(now):
        view.show()
        return view.status(now).vehicle.age

    tell(view, *strip(0), health(), now=100)
    assert age_at(101) == "searched to here, at an unknown time"
    tell(view, *strip(1), now=101)
    assert age_at(103) == "searched to here 2 s ago"
    tell(view, *strip(2), health(), now=4000)
    assert age_at(4001) == "searched to here, at an unknown time"


def test_an_update_needs_only_the_pieces_that_changed():
    view = DaemonView()
    for number in range(1, 61):
        tell(view, *sighting(number, 10 * number), *strip(number), health())
    before = Pieces(view.show())
    tell(view, *sighting(99, 5j, score=3.0))
    after = Pieces(view.show())
    old, new = (json.loads(pieces.outline)["contacts"]["pieces"] for pieces in (before, after))
    assert new[1:] == old and json.loads(after.answer(new[:1]))[new[0]][0]["id"] == 99


def test_a_cursor_that_may_not_miss_asks_again(monkeypatch):
    records = [{"journal": "j1", "seq": seq} for seq in (1, 2, 3)]

    def broken_link(queries, seq, keys):
        yield records[seq]
        if seq == 0:
            raise listener.NoAnswer("no answer")

    monkeypatch.setattr(listener, "records_since", broken_link)
    cursor, heard = listener.Cursor("", 0, None, may_miss=False), []
    with pytest.raises(listener.NoAnswer):
        heard.extend(cursor.follow(records[2]))
    heard.extend(cursor.follow(records[2]))
    assert heard == records
    with pytest.warns(InputWarning, match="records 2 to 2 were missed"):
        assert list(listener.Cursor("", 0, None).follow(records[2])) == [records[0], records[2]]


def test_the_pilot_is_looked_for_beside_the_daemon():
    assert usual_states("tcp://[::1]:5561") == "tcp://[::1]:5563"


def line(number):
    return modem.encode([Contact.from_dict(sighting(number, 10 * number)[1])]).hex()


@contextmanager
def following(path):
    view, stopping = ModemView(str(path), None, 180), threading.Event()
    (reader := threading.Thread(target=ModemFile(str(path), view).follow, args=[stopping])).start()
    try:
        yield view
    finally:
        stopping.set()
        reader.join()


def counts(view):
    return dict(view.status(0).facts)["Messages"]


@pytest.mark.parametrize(("encoding", "end"), [("ascii", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_damaged_modem_lines_are_counted_and_old_ones_look_old(tmp_path, encoding, end):
    lines = [line(1), "", "NO CARRIER", line(2)[:-2], "f" * 100_000, line(3).upper()]
    (path := tmp_path / "modem.hex").write_bytes(end.join(lines).encode(encoding))
    os.utime(path, (1000, 1000))
    with following(path) as view:
        until(lambda: counts(view) == "2 sound, 3 damaged")
    status = view.status(1600)
    assert ids(view.show().data) == [1, 3] and status.is_stale and "modem for 10 min" in status.alarms[0]


def test_a_modem_file_is_followed_as_it_grows_and_when_it_is_replaced(tmp_path):
    (path := tmp_path / "modem.hex").write_text(f"{line(1)}\n{line(2)[:9]}")
    with following(path) as view:
        until(lambda: counts(view) == "1 sound, 0 damaged")
        with open(path, "a") as stream:
            stream.write(f"{line(2)[9:]}\n")
        until(lambda: counts(view) == "2 sound, 0 damaged")
        path.rename(tmp_path / "old.hex")
        path.write_text(f"{line(3)}\n")
        until(lambda: counts(view) == "3 sound, 0 damaged")


def test_each_dive_by_modem_has_its_own_verdicts_though_the_file_has_the_same_name():
    def names_after(*lines):
        view = ModemView("-", None, 180)
        for text in lines:
            view.hear_line(text.encode(), 0)
        data = view.show().data
        return {data["stem"], data["key"]}

    first_dive = names_after(line(1))
    assert names_after("NO CARRIER", line(1).upper(), line(2)) == first_dive
    assert names_after(line(2), line(1)).isdisjoint(first_dive)
