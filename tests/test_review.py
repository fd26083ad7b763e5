import json
import random
from pathlib import Path

import numpy as np
import pytest

from auvdetect.errors import InputError, InputWarning
from auvdetect.records import Swath
from auvdetect.review import load_review

FIXTURE = Path(__file__).parent / "fixtures" / "v1.review.json"
TEXT = FIXTURE.read_text(encoding="utf-8")
NINE_O_CLOCK = 1_777_885_200.0


def places(path, content, swaths=()):
    path.write_text(content)
    return [(s.verdict, s.side, s.ping, s.sample) for s in load_review(FIXTURE).sightings_in(path, swaths)]


def log(start=NINE_O_CLOCK, lat=48.3, times=None):
    times = start + np.arange(200) / 20 if times is None else times
    whole = Swath(range_m=30, port=np.ones((200, 64)), time=times, lat=lat, lon=-4.5)
    return (whole.part(first, first + 32) for first in range(0, 200, 32))


def test_version_1_reads_and_survives_a_round_trip(tmp_path):
    review = load_review(FIXTURE)
    assert [(item.verdict, item.missed) for item in review.objects] == [
        ("mine-like", False),
        ("other-object", True),
        ("false-alarm", False),
        (None, False),
    ]
    assert review.objects[0].note == "Cylinder, près du câble"
    assert review.objects[0].sightings[0].time == NINE_O_CLOCK + 12.05
    review.save(tmp_path / "copy.json")
    assert load_review(tmp_path / "copy.json") == review


@pytest.mark.parametrize("name", ["line1.xtf", "renamed.xtf"])
def test_a_file_is_known_by_its_content_and_a_note_is_no_verdict(tmp_path, name):
    assert places(tmp_path / name, "line one") == [("mine-like", "port", 241, 893)]


def test_another_file_of_the_same_name_gets_no_verdicts(tmp_path):
    with pytest.warns(InputWarning, match="another file of that name"):
        assert places(tmp_path / "line1.xtf", "another day") == []


def test_without_a_fingerprint_the_name_decides(tmp_path):
    assert places(tmp_path / "FRAME.PNG", "any") == [("other-object", "starboard", 10, 20)]


def test_a_journals_sighting_is_tied_to_a_log_by_time_and_place(tmp_path):
    path = tmp_path / "a.xtf"
    assert places(path, "a", log()) == [("false-alarm", "port", 100, 30)]
    assert places(path, "a", log(start=NINE_O_CLOCK + 0.21)) == [("false-alarm", "port", 96, 30)]
    assert places(path, "a", log(start=NINE_O_CLOCK + 60)) == []
    assert places(path, "a", log(lat=48.31)) == []
    assert places(path, "a", log(times=np.nan)) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encoding_line_ends_and_letter_case_do_not_matter(tmp_path, encoding):
    text = TEXT.replace("\n", "\r\n").replace("false-alarm", "False Alarm").replace('"port"', '"PORT"')
    (tmp_path / "r.json").write_bytes(text.encode(encoding))
    assert load_review(tmp_path / "r.json") == load_review(FIXTURE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "line 1: not a review file"),
        (TEXT.replace('"objects": [', '"objects" ['), "line 6: not a review file"),
        (TEXT[:-20], "the review is cut off"),
        ("[" * 100_000, "not a review file"),
        ('{"type": "FeatureCollection"}', "not a review file"),
        (TEXT.replace('"version": 1', '"version": 2'), "version 2 is newer"),
        (TEXT.replace("other-object", "rock"), "object 2: verdict must be one of mine-like, other-object"),
        (TEXT.replace('"ping": 77', '"ping": -1'), "object 1: sighting 2: ping must be a whole number"),
        (TEXT.replace("48.3002", "NaN"), "object 3: sighting 1: lat must be a number"),
        (TEXT.replace("2026-05-04T09:00:05", "noon"), "object 3: sighting 1: time must be"),
    ],
    ids=lambda value: value[:12],
)
def test_a_fault_is_named_with_its_file_and_place(tmp_path, text, cause):
    (tmp_path / "r.json").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=rf"r\.json: .*{cause}"):
        load_review(tmp_path / "r.json")


def test_any_value_in_any_place_gives_a_review_or_one_line(tmp_path):
    rng, refused = random.Random(0), 0
    for _ in range(400):
        document = json.loads(TEXT)
        item = rng.choice(document["objects"])
        holder = rng.choice([document, item, item["sightings"][0]])
        holder[rng.choice(list(holder))] = rng.choice([None, True, -1, 10**400, 1e308, "", "x\n", [], [1], {}, [{}]])
        (tmp_path / "r.json").write_text(json.dumps(document))
        try:
            review = load_review(tmp_path / "r.json")
        except InputError as error:
            assert "\n" not in str(error)
            refused += 1
        else:
            review.sightings_in(FIXTURE, log())
    assert 200 < refused < 400


def test_exported_ids_and_the_numbers_of_marks_outlive_a_save(tmp_path):
    review = load_review(Path(__file__).parent / "fixtures" / "v1.exported.review.json")
    assert [(item.id, item.sightings[0].ping) for item in review.exported] == [("12", 241), ("M2", 10)]
    assert [item.mark for item in review.objects] == [None, 2, None, None]
    review.save(tmp_path / "again.json")
    assert load_review(tmp_path / "again.json") == review
