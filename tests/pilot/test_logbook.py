import json
import shutil
from pathlib import Path

import pytest
import shapely

from auvdetect.errors import InputError, InputWarning
from auvdetect.onboard.journal import find_missions
from auvdetect.pilot.decisions import Pilot
from auvdetect.pilot.logbook import Decision, Logbook, logbook_path, read_logbook
from auvdetect.shore.report.assembly.pilot import with_pilot_decisions
from auvdetect.shore.report.contents import ReportContents
from benchmarks.pilot.stand_in import task_over

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = FIXTURES / "pilot-logbook-v1.jsonl"


def test_a_logbook_of_version_1_opens_whole():
    header, decisions = read_logbook(STORED)
    lines = [json.loads(line) for line in STORED.read_text().splitlines()]
    assert header == lines[0] and header["version"] == 1
    assert [(one.time, one.kind, one.reason) for one in decisions] == [
        (line["time"], line["kind"], line["reason"]) for line in lines[1:]
    ]
    assert {"start", "lane", "taken", "second look", "looked", "return", "hand-back"} <= {one.kind for one in decisions}
    assert decisions[1].order.waypoints[0] == tuple(lines[2]["order"]["waypoints"][0])

    pilot = Pilot(task_over(shapely.box(0, 0, 90, 40), margin_m=40.0, minutes=30.0), decisions)
    assert (pilot.outcome, pilot.deadline, pilot.looked_at) == ("goal", decisions[0].time + 1800, {1})


def test_a_line_that_a_crash_cut_off_costs_no_other(tmp_path):
    path = tmp_path / "logbook.jsonl"
    path.write_bytes(STORED.read_bytes()[:-20])
    later = Decision(time=1.0, kind="resume", reason="Again", position=(1.0, 2.0))
    with pytest.warns(InputWarning, match="the decision is damaged"):
        logbook = Logbook(path, {})
        logbook.append([later])
        logbook.close()
        assert read_logbook(path)[1] == [*read_logbook(STORED)[1][:-1], later]


def test_a_newer_logbook_or_a_second_pilot_is_refused(tmp_path):
    path = tmp_path / "logbook.jsonl"
    first = Logbook(path, {})
    with pytest.raises(InputError, match="another pilot"):
        Logbook(path, {})
    first.close()
    path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(InputError, match="version 2; upgrade"):
        Logbook(path, {})


@pytest.mark.parametrize("is_cut_short", [False, True])
def test_the_report_shows_the_decisions_of_each_mission(tmp_path, is_cut_short):
    state = shutil.copytree(FIXTURES / "journal-v2", tmp_path / "state")
    missions = find_missions(state)
    path = logbook_path(state, missions[0].journal, missions[0].number)
    path.parent.mkdir()
    path.write_text("\n".join(STORED.read_text().splitlines()[: 4 if is_cut_short else None]))
    _, logged = read_logbook(path)

    empty = ReportContents(recordings=[], contacts=[], model="", threshold=0.0, lowest_score=0.0)
    contents = with_pilot_decisions(empty, missions)
    assert (contents.decisions[1].text, contents.decisions[1].place) == (logged[1].reason, logged[1].position[::-1])
    assert contents.routes[0][1] == logged[1].order.waypoints[0][::-1]
    assert len(contents.problems) == is_cut_short
    assert with_pilot_decisions(empty, missions[1:]).decisions == []


def test_the_reasons_are_in_the_page(tmp_path, cli):
    state = shutil.copytree(FIXTURES / "journal-v2", tmp_path / "state")
    [mission] = find_missions(state, "last")
    path = logbook_path(state, mission.journal, mission.number)
    path.parent.mkdir()
    shutil.copy(STORED, path)
    assert cli("report", state, "-o", tmp_path / "report.html")[0] == 0
    assert "A look from another side at contact 1" in (tmp_path / "report.html").read_text()
