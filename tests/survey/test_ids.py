"""An id that was exported stays with its object, and exported lists are read back whatever has been done to them."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from auvdetect.errors import InputError
from auvdetect.formats.gis.exports import export
from auvdetect.formats.gis.lists import read_list
from auvdetect.geometry import distance_m
from auvdetect.records import Change, Contact
from auvdetect.survey.id_file import load_register
from auvdetect.survey.ids import Register
from firmware_sim import simulate

CONTACT = Contact(
    id=3, lat=50.25, lon=-4.125, position_error_m=2.5, score=1.5, length_m=2.0, looks=2, detections=(2**53 - 1, 7),
    replaces=(5,), chances=3, first_time=1.7e9, last_time=1.7e9 + 60, depth_m=18.5,
)  # fmt: skip


@pytest.mark.slow
def test_ids_outlast_another_threshold_more_files_and_a_new_name(tmp_path, cli):
    for name, seed, lat in (("a", 1, 38.42), ("b", 2, 38.43)):
        simulate(tmp_path / f"{name}.xtf", seed=seed, lat=lat, minutes=0.7, seabed="rocky", mines_per_km2=4000)
    shutil.copy(tmp_path / "a.xtf", tmp_path / "renamed.xtf")

    def run(*names, options=()):
        logs, ids = [tmp_path / f"{name}.xtf" for name in names], tmp_path / "ids.jsonl"
        status, output, _ = cli("detect", *logs, "--contacts", "--format", "jsonl", "--ids", ids, *options)
        assert status == 0
        return {row["id"]: row for row in map(json.loads, output.splitlines())}

    first = run("a")
    cut = np.median([row["score"] for row in first.values()])
    runs = [first, run("a", options=["--threshold", cut]), run("b"), run("b", "a", options=["--all"]), run("renamed")]
    assert len(first) >= 4 and runs[1].keys() < first.keys() == runs[4].keys()
    assert not runs[2].keys() & first.keys() and runs[3].keys() > {*first, *runs[2]}
    places = {}
    for number, row in (item for rows in runs for item in rows.items()):
        assert distance_m(*places.setdefault(number, (row["lat"], row["lon"])), row["lat"], row["lon"]) < 1.5


def test_merged_and_split_contacts_and_neighbours():
    register = Register()
    a, b = (replace(CONTACT, id=n, detections=(n,), replaces=(), first_time=100.0 * n, last_time=None) for n in (1, 2))
    register.assign([a, b])
    [merged] = register.assign([replace(b, id=1, detections=(2, 1))])
    assert (merged.id, merged.replaces) == (1, (2,))
    neighbour = replace(a, detections=(9,), first_time=5000.0)
    assert [contact.id for contact in register.assign([neighbour, replace(b, id=2), replace(a, id=3)])] == [3, 2, 1]


def test_a_file_that_is_no_register_is_left_alone(tmp_path):
    export([CONTACT, CONTACT], Contact, "jsonl", tmp_path / "twice.jsonl")
    with pytest.raises(InputError, match="not a register of ids"):
        load_register(tmp_path / "twice.jsonl")


@pytest.mark.parametrize("form", ["csv", "jsonl", "geojson", "kml", "gpx"])
def test_every_field_comes_back_and_a_missing_object_keeps_only_its_id(tmp_path, form):
    path = tmp_path / f"a.{form}"
    changes = [Change(**vars(CONTACT), change="new", seen_in="survey")]
    export([*changes, replace(changes[0], id=40, change="missing")], Change, form, path)
    assert (read_list(path).contacts, read_list(path).last_id) == ([CONTACT], 40)
    export([], Contact, form, path)
    assert read_list(path).contacts == []


def test_a_list_from_a_spreadsheet_is_read(tmp_path):
    text = "Contacts, March\r\n\r\nID;Latitude;Longitude;Length (m)\r\n3;50°15'N;-4,125;2,0\r\nM1;50,3;-4,2;\r\n"
    (tmp_path / "a.csv").write_bytes(text.encode("cp1252"))
    found = [(c.id, c.lat, c.lon, c.length_m) for c in read_list(tmp_path / "a.csv").contacts]
    assert found == [(3, 50.25, -4.125, 2.0), (0, 50.3, -4.2, None)]


@pytest.mark.filterwarnings("ignore::auvdetect.errors.InputWarning")
@pytest.mark.parametrize("form", ["csv", "jsonl", "geojson", "kml", "gpx"])
def test_a_damaged_list_is_read_or_refused_by_name(tmp_path, form):
    path, random = tmp_path / f"a.{form}", np.random.default_rng(0)
    export([CONTACT, CONTACT], Contact, form, path)
    whole = path.read_bytes()
    for _ in range(300):
        start = random.integers(len(whole))
        insert = random.choice([b"", b"null", b"[]", b"{}", b'"', b",", b"-", b"1e999", b"\n"]).item()
        path.write_bytes(whole[:start] + insert + whole[start + random.integers(12) :])
        try:
            assert all(abs(contact.lat or 0) <= 90 for contact in read_list(path).contacts)
        except InputError as error:
            assert str(path) in str(error)


def test_a_new_contact_never_gets_an_id_that_ended_in_a_merge():
    fused = replace(CONTACT, id=1, detections=(8,), replaces=(), first_time=None, last_time=None)
    assert [contact.id for contact in Register([CONTACT]).assign_new([fused])] == [6]
    assert [contact.id for contact in Register([CONTACT]).assign_in_order([fused, CONTACT, CONTACT])] == [6, 3, 7]
