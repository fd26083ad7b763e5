"""An open page takes new data, as it must to follow a dive."""

import json
from dataclasses import replace

from auvdetect.shore.report.contents import Decision
from auvdetect.shore.report.page.data import page_data
from tests.shore import synthetic
from tests.shore.figures import check_figures
from tests.shore.synthetic import OBJECTS, lon_lat, on_waterfall


def update(tab, mission):
    tab.run(f"app.update({json.dumps(page_data(mission))})")


def test_new_data_leaves_the_verdicts_the_note_being_typed_and_undo_as_they_were(show, tmp_path):
    tab = show(synthetic.mission(tmp_path, names=("south.xtf",), objects=OBJECTS[:1]))
    tab.click("#waterfall-scroll", on_waterfall(tab, 30, 20), times=2)
    tab.press("End", "2", "Enter")
    tab.type("half ")
    before = check_figures(tab)

    turn = Decision(place=lon_lat(90, 20), time=synthetic.START, text="Second look at contact 1")
    update(tab, synthetic.mission(tmp_path, routes=[[lon_lat(90, 20), lon_lat(20, 20)]], decisions=[turn]))
    tab.type("buried")
    assert tab.work() == {"M1": ("mine-like", ""), "1": ("other-object", "half buried")}
    after = check_figures(tab)
    assert (before["Contacts"], after["Contacts"], after["Searched"] > before["Searched"]) == ("2", "5", True)
    assert "on 2 passes" in tab.text("#facts") and "routes" in tab.text("#legend")
    tab.move(0, 0)
    tab.run("void views.map.showPlace({}, {})".format(*turn.place))
    assert tab.text("#map-readout") == f"Decision 1: {turn.text}"
    tab.press("Enter", "Control+z")
    assert tab.work()["1"] == ("other-object", "")

    # When the contacts are numbered anew, a verdict goes with its object and not with its number.
    update(tab, synthetic.mission(tmp_path, objects=[(5, -10, 3.0), OBJECTS[0]]))
    assert tab.work() == {"M1": ("mine-like", ""), "2": ("other-object", "")}
    assert "passed on from Contact 1" in tab.text("#status")


def test_a_contact_shows_how_made_it_looks_only_if_the_model_says(show, tmp_path):
    mission = synthetic.mission(tmp_path)
    first, *others = mission.contacts
    tab = show(replace(mission, contacts=[replace(first, made=0.87), *others]))
    assert "made 0.87" in tab.text("#row-1") and "0.87" in tab.text("#facts") and "made" not in tab.text("#row-2")
    tab.press("1")
    assert json.loads(tab.export("geojson").read_bytes())["features"][0]["properties"]["made"] == 0.87
