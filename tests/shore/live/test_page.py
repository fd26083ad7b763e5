"""The live page in a real browser."""

import json
import math
import time
from contextlib import ExitStack
from dataclasses import asdict
from urllib.parse import urlsplit

import pytest
import shapely

from auvdetect import load_model
from auvdetect.onboard import modem
from auvdetect.onboard.health import resident_mib
from auvdetect.onboard.service import Service
from auvdetect.pilot.task import read_task
from auvdetect.polygons import unproject
from auvdetect.review import load_review
from auvdetect.shore.live.daemon_view import DaemonView
from auvdetect.shore.live.links import DaemonLinks
from auvdetect.shore.live.modem_view import ModemView
from auvdetect.shore.live.pieces import MAX_ANSWER_BYTES
from auvdetect.shore.live.watch import Watch
from auvdetect.shore.rehearsal.broadcast import Broadcast
from auvdetect.shore.rehearsal.dive import Dive
from auvdetect.shore.rehearsal.options import Endpoints
from auvdetect.shore.rehearsal.scenario import scenario_for
from auvdetect.survey.loading.journals import load_journal
from firmware_sim.replay_daemon import free_ports
from tests.shore import synthetic
from tests.shore.live import rig
from tests.shore.live.rig import health, live_tab, served, sighting, strip, tell, until

HOSTILE = "<img src=x onerror=alert(1)>"


def kept(folder):
    """(verdict, note) of each object in the server's review file."""
    return sorted(
        (item.verdict, item.note) for path in folder.glob("*.review.json") for item in load_review(path).objects
    )


@pytest.mark.filterwarnings("ignore::auvdetect.errors.InputWarning")
def test_it_follows_a_rehearsal_through_a_restart_of_the_daemon_and_a_reload(browser, open_page, cli, tmp_path):
    (area := tmp_path / "area.geojson").write_text(shapely.to_geojson(unproject(shapely.box(0, 0, 70, 60), rig.PLANE)))
    (tmp_path / "task.toml").write_text('area = "area.geojson"\nmargin_m = 30\ngoal = 0.9\nminutes = 4\n')
    scenario = scenario_for(read_task(tmp_path / "task.toml"), samples=512, ping_rate_hz=10, mines_per_km2=2000)
    endpoints = Endpoints(
        **dict(zip(asdict(Endpoints()), (f"tcp://127.0.0.1:{port}" for port in free_ports(3)), strict=True))
    )
    links = DaemonLinks(DaemonView(), **asdict(endpoints))
    (state := tmp_path / "state").mkdir()

    with (
        Watch(links.view, [links.follow_daemon, links.follow_pilot], tmp_path, 0) as watch,
        live_tab(browser, watch.url, tmp_path) as tab,
        Dive(scenario, state) as dive,
        ExitStack() as on_air,
    ):
        link = {"cast": None, "cut_at_seq": None, "judged": None}

        def connect():
            link["cast"] = on_air.enter_context(Broadcast(endpoints=endpoints))
            dive.on_events = link["cast"].publish

        def see(condition):
            """The vehicle stands still meanwhile, so the computer's load changes nothing."""
            until(lambda: tab.holds(condition), pause=lambda: link["cast"].linger(dive))

        def judge_and_crash():
            see(f"review.contacts[0]?.sightings[0].chip && {tab.says('live-facts', 'searching')}")
            link["judged"] = tab.run("review.contacts[0].id")
            tab.judge_contact(link["judged"], "1", HOSTILE)
            on_air.close()
            link.update(cast=None, cut_at_seq=dive.service.journal.last_seq)
            dive.on_events = lambda events: None
            dive.service.journal.close()
            tab.wait(tab.says("alarms", "The link is silent"))
            dive.service = Service(dive.service.config, load_model())

        def after_step():
            if link["cast"] is None:
                # The new daemon has stored records that nobody heard.
                if dive.service.journal.last_seq > link["cut_at_seq"] + 10:
                    connect()
                    tab.reload()
            elif link["judged"] is None and dive.detections and dive.coverage:
                judge_and_crash()
            else:
                link["cast"].keep_pace(dive)

        assert "waiting for the daemon" in until(lambda: tab.text("#live-facts"))
        connect()
        see("DATA.map?.task")
        dive.fly(after_step)
        assert link["judged"] and link["cast"], "the dive must outlast the break"

        contacts = sorted(contact.id for contact in load_journal(state).survey().contacts)
        clearance = json.loads(cli("assess", state, "--area", area, "--json")[1])["clearance"]
        text = "unknown" if clearance is None else f"{math.floor(1000 * clearance + 1e-6) / 10:.1f}%"
        see(f"`${{review.contacts.map(({{ id }}) => id).sort((a, b) => a - b)}}` === '{','.join(map(str, contacts))}'")
        see(f"$('clearance').textContent === '{text}' && {tab.says('live-facts', f'ended: {dive.ended}')}")
        see(f"!{tab.says('alarms', 'silent')}")
        work = tab.work()
        assert list(work.values()) == kept(tmp_path) == [("mine-like", HOSTILE)]

    assert cli("report", state, "-o", tmp_path / "report.html")[0] == 0
    report = open_page(tmp_path / "report.html")
    report.load(next(tmp_path.glob("*.review.json")))
    assert report.work() == work and report.run("review.marks.length") == 0


def test_verdicts_outlast_a_merge_a_restart_a_second_browser_and_a_new_mission(browser, tmp_path):
    events = [*sighting(1, 10j), *sighting(2, 2 + 10j), *sighting(3, 30 + 10j), *strip(0)]
    events.append(health(mission_name=HOSTILE, blind_sides={f"{HOSTILE}:port": "noise only"}))
    with ExitStack() as stack, ExitStack() as server:
        tell(view := DaemonView(), *events)
        url = server.enter_context(served(view, tmp_path)).url
        tab = stack.enter_context(live_tab(browser, url, tmp_path))
        tab.wait("review.contacts.length === 3")
        assert HOSTILE in tab.text("h1") and f"The port side of {HOSTILE} is blind" in tab.text("#alarms")
        tab.judge_contact(1, "1", "round")
        tab.judge_contact(2, "3", "rock")

        events += sighting(4, 1 + 10j, id=1, looks=2, detections=(1, 2, 4), replaces=(2,))
        tell(view, *events[-2:])
        merged = ("mine-like", "round\nrock\nJudged a false alarm as well, before two contacts merged.")
        until(lambda: kept(tmp_path) == [merged])

        server.close()
        tab.wait(tab.says("alarms", "no news from auvdetect watch"))
        tab.judge_contact(3, "2")
        tell(view := DaemonView(), *events, *sighting(5, 50 + 10j))
        server.enter_context(served(view, tmp_path, urlsplit(url).port))
        until(lambda: kept(tmp_path) == [merged, ("other-object", "")])

        other = stack.enter_context(live_tab(browser, url, tmp_path))
        until(lambda: other.work() == {"1": merged, "3": ("other-object", "")})
        other.judge_contact(5, "3")
        tab.judge_contact(3, "0")
        tab.answer()
        until(lambda: tab.work() == other.work() == {"1": merged, "5": ("false-alarm", "")})
        assert kept(tmp_path) == [("false-alarm", ""), merged]

        # A verdict that was given while the server was away reaches its file, though the next mission has begun.
        server.close()
        tab.judge_contact(3, "1")
        tell(view := DaemonView(), *sighting(6, 10j, mission=2), health(mission=2))
        server.enter_context(served(view, tmp_path, urlsplit(url).port))
        tab.wait("review.contacts[0]?.id === 6")
        assert tab.work() == {} and kept(tmp_path) == [("false-alarm", ""), ("mine-like", ""), merged]


def test_it_draws_what_a_modem_tells_and_its_verdicts_load_into_the_report(browser, show, tmp_path):
    mission = synthetic.as_journal(synthetic.mission(tmp_path))
    first, second = (vars(contact) | {"refuted": False, "earlier_mission": False} for contact in mission.contacts[:2])
    lon, lat = synthetic.lon_lat(40, 0)
    state = dict.fromkeys(modem.ALARMS, False) | {"starboard_blind": True, "mission": 1, "time_of_day_s": 3600}
    state |= {"lat": lat, "lon": lon, "heading_deg": 90, "clearance": 0.42, "time_left_s": 1800, "phase": "searching"}
    state |= {"outcome": None, "pd": 0.9, "unsent": 2}
    messages = [[("state", state), ("new", second)], [("known", first | {"refuted": True})]]
    view = ModemView("-", None, 180)
    for number, slots in enumerate(messages):
        view.hear_line(modem.encode_slots(number, slots).hex().encode(), time.time() - 600)
    with served(view, tmp_path) as watch, live_tab(browser, watch.url, tmp_path) as tab:
        tab.wait("review.contacts.length === 2")
        assert [name for name, _ in tab.rows()] == [str(second["id"]), str(first["id"])]
        assert tab.text("#clearance") == "42.0%" and "A second look missed it" in tab.text("#rows")
        assert "modem for 10 min" in tab.text("#alarms") and "starboard side is blind" in tab.text("#alarms")
        tab.judge_contact(second["id"], "1")
        until(lambda: kept(tmp_path))

    report = show(mission)
    report.load(next(tmp_path.glob("*.review.json")))
    assert report.work() == {str(second["id"]): ("mine-like", "")}


def test_after_eight_hours_of_synthetic_records_updates_are_small_and_the_page_responds(browser, tmp_path):
    strips = int(8 * 3600 * rig.SPEED_MPS / rig.STRIP_M)
    lanes = math.ceil(strips * rig.STRIP_M / rig.LANE_M)
    view, before_mib = DaemonView(rig.area(rig.LANE_M, lanes * rig.SPACING_M)), resident_mib()

    def fly(numbers):
        for number in numbers:
            records = list(strip(number))
            east_m, north_m = rig.PLANE.to_m(*records[1]["outline"][2])
            tell(view, *sighting(number, complex(east_m, north_m), score=0.5 + number % 97 / 40), *records, health())

    fly(range(strips))
    view.assess()
    with served(view, tmp_path) as watch, live_tab(browser, watch.url, tmp_path) as tab:
        sizes = []
        tab.page.on("response", lambda answer: sizes.append((answer.url, int(answer.headers["content-length"]))))
        tab.wait(f"review.contacts.length === {strips} && DATA.map.pd.length")
        assert max(size for _, size in sizes) < 2 * MAX_ANSWER_BYTES

        sizes.clear()
        fly([strips])
        # A contact has its chances once the clearance has been worked out again.
        tab.wait(f"review.contacts.some((entry) => entry.id === {strips} && entry.chances !== null)")
        assert max(size for url, size in sizes if "status" in url) < 50_000
        assert sum(size for url, size in sizes if "pieces" in url) < MAX_ANSWER_BYTES
        tab.judge_contact(strips, "1")
        until(lambda: kept(tmp_path) == [("mine-like", "")])
        assert resident_mib() - before_mib < 400
