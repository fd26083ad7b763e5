"""The link to MOOS-IvP, against a stand-in for its client. test_moos_helm.py has the real helm."""

from dataclasses import replace

import pytest
from pymoos2 import MOOSMsg

from auvdetect.errors import InputError
from auvdetect.pilot import moos
from auvdetect.pilot.moos_mission import Community, read_community
from auvdetect.pilot.vehicle import Order

LAT, LON = 38.42, -11.9
MISSION = f"// Büyükada trial\nServerPort = 9321\nLatOrigin  = {LAT}\nlongorigin = {LON} // west\n"
ROUTE = Order(
    id=1, issued=0, expires=100, start=(LAT, LON), waypoints=((LAT, LON), (38.421, LON)), speed_mps=1.5, reason=""
)
HAND_BACK = replace(ROUTE, id=2, waypoints=())


class Helm:
    """Stands in for pymoos2's client, and for the clock."""

    is_connected = True

    def __init__(self):
        self.now, self.inbox, self.posted = 0.0, [], []

    def register(self, name=None):
        pass

    start = stop = register

    def notify(self, name, value):
        self.posted.append((name, value))

    def fetch(self):
        mail, self.inbox = self.inbox, []
        return mail

    def post(self, **values):
        for name, value in values.items():
            self.inbox.append(MOOSMsg(key=name, time=self.now, **{"sval" if type(value) is str else "val": value}))

    def answer(self, result="success"):
        update = next(value for name, value in reversed(self.posted) if name == moos.UPDATE)
        self.post(IVPHELM_UPDATE_RESULT=f"bhv=auvdetect,var={moos.UPDATE},time=1,result={result},val={update}")

    def names_posted_by(self, vehicle):
        self.now, self.posted = self.now + 3, []
        vehicle.poll()
        return [name for name, _ in self.posted]


@pytest.fixture
def helm():
    helm = Helm()
    helm.post(NAV_LAT=LAT, NAV_LONG=LON, NAV_X=0.0, NAV_Y=0.0, NAV_HEADING=0.0, NAV_SPEED=0.0)
    helm.post(IVPHELM_STATE="DRIVE", IVPHELM_ALLSTOP="clear", AUVDETECT_STEER="true")
    return helm


@pytest.fixture
def vehicle(helm, tmp_path, monkeypatch):
    (tmp_path / "a.moos").write_text(MISSION)
    monkeypatch.setattr("pymoos2.MOOSCommClient", lambda *_: helm)
    monkeypatch.setattr(moos.MoosVehicle, "now", lambda _: helm.now)
    monkeypatch.setattr(moos, "CHECK_S", 0)
    return moos.MoosVehicle(moos.MoosOptions(moos_mission=str(tmp_path / "a.moos")))


@pytest.fixture
def steered(vehicle, helm):
    vehicle.poll()
    vehicle.send(ROUTE)
    helm.answer()
    helm.post(AUVDETECT_STATUS="vname=a,behavior-name=auvdetect,index=1,hits=1/1", AUVDETECT_STEERING="true")
    report = vehicle.poll()
    assert (report.route, report.reached, report.handed_over) == (1, 1, True)
    return vehicle


def test_it_beats_only_for_a_route_that_the_helm_has_taken(vehicle, helm):
    assert vehicle.check() == [] and helm.names_posted_by(vehicle) == []
    vehicle.send(ROUTE)
    assert helm.posted == [(moos.UPDATE, "points=0.00,0.00:3.49,110.99#speed=1.50")]
    assert helm.names_posted_by(vehicle) == [moos.UPDATE]
    helm.answer()
    assert helm.names_posted_by(vehicle) == [moos.BEAT]
    assert vehicle.poll().route is None


def test_a_refused_route_is_a_fault(vehicle, helm):
    vehicle.poll()
    vehicle.send(ROUTE)
    helm.answer("param_error")
    assert "refused route 1" in vehicle.poll().fault
    assert helm.names_posted_by(vehicle) == []


@pytest.mark.parametrize(
    ("name", "away", "back"),
    [
        ("AUVDETECT_STEER", "false", "true"),
        ("AUVDETECT_STEERING", "false", "true"),
        ("IVPHELM_STATE", "PARK", "DRIVE"),
        ("IVPHELM_ALLSTOP", "ManualOverride", "clear"),
        ("BHV_ERROR", "opregion: too deep", "none"),
    ],
)
def test_the_briefest_takeover_lasts_until_a_new_hand_over(steered, helm, name, away, back):
    helm.post(**{name: away})
    helm.post(**{name: back})
    assert helm.names_posted_by(steered) == [] and not steered.poll().handed_over
    steered.send(HAND_BACK)
    assert helm.posted == [] and not steered.poll().handed_over
    helm.post(AUVDETECT_STEER="true")
    assert steered.poll().handed_over and helm.names_posted_by(steered) == []


def test_an_expired_route_is_handed_back(steered, helm):
    helm.now, helm.posted = ROUTE.expires, []
    assert not steered.poll().handed_over
    assert helm.posted == [(moos.STEER, "false")]


def test_the_end_of_the_route_is_reported_with_the_hand_back(steered, helm):
    helm.post(AUVDETECT_STATUS="behavior-name=auvdetect,completed", AUVDETECT_STEER="false")
    report = steered.poll()
    assert (report.route, report.reached, report.handed_over) == (1, 2, False)


def test_a_grid_that_disagrees_with_the_helms_is_a_fault(steered, helm):
    helm.post(NAV_LAT=38.421, NAV_Y=111.2)
    assert "--moos-grid flat" in steered.poll().fault
    helm.post(NAV_X=3.5)
    assert steered.poll().fault is None


def test_the_check_names_what_is_missing(vehicle, helm):
    helm.inbox = [message for message in helm.inbox if message.key not in ("NAV_X", moos.STEER)]
    navigation, behaviours = vehicle.check()
    assert "NAV_X" in navigation and "auvdetect.bhv" in behaviours
    helm.is_connected = False
    assert vehicle.check() == ["no MOOSDB answers at localhost:9321"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_mission_file_is_read_however_it_was_saved(tmp_path, encoding):
    text = "ProcessConfig = pShare\n{\n  ServerPort = 1\n}\n" + MISSION
    (tmp_path / "a.moos").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_community(tmp_path / "a.moos") == Community("localhost", 9321, 1.0, LAT, LON)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "sets no LatOrigin"), (MISSION.replace("38.42", "38,42"), "LatOrigin"), ("ServerPort=$(PORT)", "ServerPort")],
)
def test_a_bad_mission_file_is_refused(tmp_path, text, message):
    (tmp_path / "a.moos").write_text(text)
    with pytest.raises(InputError, match=message):
        read_community(tmp_path / "a.moos")


def test_a_report_is_as_old_as_its_heading(steered, helm):
    helm.now = 20.0
    helm.post(NAV_LAT=LAT, NAV_LONG=LON, NAV_X=0.0, NAV_Y=0.0)
    assert steered.poll().time == 0.0
    helm.post(NAV_HEADING=0.0)
    assert steered.poll().time == 20.0
