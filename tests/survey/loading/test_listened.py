"""What `listen` saved as JSON Lines gives what the journal gives."""

import json
import random
import warnings

import pytest
from shapely import box

from auvdetect.errors import InputError, InputWarning
from auvdetect.onboard.text import json_line
from auvdetect.survey.changes import load_baselines
from auvdetect.survey.loading.journals import load_journal
from tests.onboard.helpers import Bench, dive


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("state"))
    with bench.service:
        bench.send(*dive(1))
        bench.ask("start_mission")
        bench.send(*dive(2, lon=7.0))
    return bench


@pytest.fixture
def lines(bench):
    """Every topic, with the receipts among the records."""
    return [json_line(event) for event in bench.heard]


def saved(folder, lines, name="dive.jsonl", encoding="utf-8", end="\n"):
    (folder / name).write_bytes("".join(line + end for line in lines).encode(encoding))
    return folder / name


def essence(journal):
    survey = journal.survey()
    detections = [(one.id, one.score, one.chip, round(one.time, 2)) for one in survey.detections]
    return [(one.id, one.lat, one.detections) for one in survey.contacts], detections, survey.coverage


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\n\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("mission", [None, 1, "last"])
def test_it_holds_what_the_journal_holds(bench, lines, tmp_path, mission, encoding, end):
    heard = load_journal(saved(tmp_path, lines, "heard.txt", encoding, end), mission)
    assert essence(heard) == essence(load_journal(bench.folder, mission))
    assert heard.threshold is None and len(heard.problems) == 1


def test_files_that_overlap_and_records_that_waited_for_the_disk_count_once(bench, lines, tmp_path):
    unstored = [json.dumps(json.loads(line) | {"seq": None}) for line in lines[:30]]
    paths = [saved(tmp_path, lines[20:], "b.jsonl"), saved(tmp_path, unstored + lines[:60], "a.jsonl")]
    heard = load_journal(paths)
    assert essence(heard) == essence(load_journal(bench.folder)) and not heard.sent_twice


def test_missing_records_are_told_of_and_contacts_without_detections_are_refused(lines, tmp_path):
    without_detections = [line for line in lines if '"type": "detection"' not in line]
    with pytest.raises(InputError, match="contacts without their detections"):
        load_journal(saved(tmp_path, without_detections))
    with pytest.warns(InputWarning) as caught:
        heard = load_journal(saved(tmp_path, [line for line in lines if '"type": "coverage"' in line]), 1)
    assert "contacts may be missing" in str(caught[-1].message) and "may be missing" in heard.problems[-2]


def test_a_damaged_line_costs_only_its_own_record(bench, lines, tmp_path):
    rng = random.Random(0)
    records = [line for line in lines if '"seq"' in line]
    for _ in range(40):
        at = rng.randrange(len(records))
        event = json.loads(records[at])
        key = rng.choice([key for key in ("id", "score", "lat", "pings", "outline", "time", "seq") if key in event])
        damaged = rng.choice([records[at][: rng.randrange(1, 50)], json.dumps(event | {key: rng.choice(["x", [[]]])})])
        with warnings.catch_warnings(record=True, action="always") as caught:
            heard = load_journal(saved(tmp_path, [*records[:at], damaged, *records[at + 1 :]]))
        assert f"1 damaged line, the first at line {at + 1}" in str(caught[0].message)
        assert len(heard.survey().detections) == len(bench.detections) - (event["type"] == "detection")


def test_assess_report_and_a_baseline_take_it(bench, lines, tmp_path, cli):
    path, seen = saved(tmp_path, lines), bench.detections[0]
    area = box(seen["lon"] - 3e-4, seen["lat"] - 3e-4, seen["lon"] + 3e-4, seen["lat"] + 3e-4)
    (tmp_path / "area.geojson").write_text(json.dumps(area.__geo_interface__))
    heard, stored = (
        json.loads(cli("assess", given, "--mission", "1", "--area", tmp_path / "area.geojson", "--json")[1])
        for given in (path, bench.folder)
    )
    assert heard["clearance"] == stored["clearance"] > 0
    assert cli("report", path, "-o", tmp_path / "report.html")[0] == 0
    assert "saved does not tell the threshold" in (tmp_path / "report.html").read_text()
    assert len(load_baselines(path)[0].contacts) == len(load_journal(bench.folder).survey().contacts)
