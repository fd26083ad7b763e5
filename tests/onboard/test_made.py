"""`made` from a detection to the journal and to `listen`."""

import json

import msgpack

from auvdetect.detect.fusion import fuse
from auvdetect.onboard.journal import read_journal
from auvdetect.onboard.text import json_line, table_line
from auvdetect.records import Contact, Detection
from tests.test_stored_files import FIXTURES


def test_listen_shows_made_where_the_model_can_say():
    for made, ending in ((0.875, " m, made 0.88"), (None, " m")):
        seen = Detection(id=1, stream="a", side="port", ping=5, sample=9, score=1.0, model="m", made=made)
        for kind, record in (("detection", seen), ("contact", fuse([seen])[0])):
            event = msgpack.unpackb(msgpack.packb(record.to_dict() | {"type": kind}))
            assert type(record).from_dict(event) == record
            assert table_line(event).endswith(ending) and json.loads(json_line(event))["made"] == made


def test_a_journal_from_before_made_gives_it_as_unknown():
    kinds = {"detection": Detection, "contact": Contact}
    bodies = [body for body in read_journal(FIXTURES / "journal-v2") if body["type"] in kinds]
    assert {kinds[body["type"]].from_dict(body).made for body in bodies} == {None}
    assert not any("made" in table_line(body) for body in bodies)
