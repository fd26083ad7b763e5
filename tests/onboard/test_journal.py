import contextlib
import errno
import itertools
import os
import random
import zlib

import msgpack
import pytest

from auvdetect.errors import InputError, InputWarning
from auvdetect.onboard.journal import Journal, describe_journal, is_journal, pages, read_journal
from auvdetect.onboard.journal import writer as module

# Damage that a test does not expect is a failure.
pytestmark = pytest.mark.filterwarnings("error")


def records(*names, size=0):
    return [("detection", {"id": name, "stream": "s", "chip": bytes(size)}) for name in names]


def bodies(events):
    return [msgpack.unpackb(body) for _, body in events]


def stored(folder):
    return [(body["seq"], body["id"]) for body in read_journal(folder)]


@pytest.fixture
def full_disk(monkeypatch):
    """`room[0]` is the size past which no file grows."""
    room, pwrite = [2**40], os.pwrite

    def write(file, content, at):
        if at >= room[0]:
            raise OSError(errno.ENOSPC, "No space left on device")
        return pwrite(file, content[: room[0] - at], at)

    monkeypatch.setattr(os, "pwrite", write)
    return room


def test_seq_and_id_carry_on_across_restarts_and_notes_stay_private(tmp_path):
    with Journal(tmp_path) as first:
        published = bodies(first.append(records(10, 11), [("stream", {"name": "s"})]))
        first.append([], [("modem", {"contacts": [1]})])
    recalled = []
    with Journal(tmp_path, recalled.append) as second:
        published += bodies(second.append(records(12)))
        assert msgpack.unpackb(second.since(0))["records"] == published
    assert [(body["seq"], body["journal"]) for body in published] == [(1, first.id), (2, first.id), (3, first.id)]
    assert list(read_journal(tmp_path)) == published
    assert [body["type"] for body in recalled] == ["detection", "detection", "stream", "modem"]


def test_a_commit_is_one_write_then_one_sync(tmp_path, monkeypatch):
    with Journal(tmp_path) as journal:
        calls, pwrite = [], os.pwrite
        monkeypatch.setattr(os, "pwrite", lambda *args: calls.append("write") or pwrite(*args))
        monkeypatch.setattr(os, "fdatasync", lambda file: calls.append("sync"))
        journal.append(records(1, 2, 3), [("stream", {})])
    assert calls == ["write", "sync"]


@pytest.mark.parametrize("filler", [b"", bytes(300)], ids=["cut", "zeroed"])
def test_a_tail_torn_at_any_byte_costs_only_its_own_commit(tmp_path, filler):
    with Journal(tmp_path) as journal:
        journal.append(records(1))
        sound = journal.path.stat().st_size
        journal.append(records(2, 3))
    whole = journal.path.read_bytes()
    for end in range(sound, len(whole)):
        journal.path.write_bytes(whole[:end] + filler)
        with Journal(tmp_path) as again:
            again.append(records(4))
        assert stored(tmp_path) == [(1, 1), (2, 4)]


def test_damage_in_the_middle_is_passed_over_and_no_seq_is_used_twice(tmp_path):
    with Journal(tmp_path) as journal:
        for name in range(1, 4):
            journal.append(records(name, size=100_000))
    with open(journal.path, "r+b") as stream:
        stream.seek(150_000)
        stream.write(b"rot")
    with Journal(tmp_path) as again:
        again.append(records(4))
        assert [body["seq"] for body in msgpack.unpackb(again.since(1))["records"]] == [3, 4]
    with pytest.warns(InputWarning, match="bytes are damaged"):
        assert stored(tmp_path) == [(1, 1), (3, 3), (4, 4)]


def test_a_damaged_header_starts_a_new_journal_and_keeps_the_old_readable(tmp_path):
    with Journal(tmp_path) as old:
        old.append(records(1))
    old.path.write_bytes(bytes(12) + old.path.read_bytes()[12:])
    with Journal(tmp_path) as new:
        assert (new.id != old.id, new.last_seq) == (True, 0)
    with pytest.warns(InputWarning):
        assert stored(tmp_path / "journal.damaged-1.auvj") == [(1, 1)]


def test_a_newer_journal_is_refused_and_left_alone(tmp_path):
    head = b"AUVDJRNL\3\0\0\0" + b"0" * 16
    content = head + zlib.crc32(head).to_bytes(4, "little") + b"future"
    (tmp_path / "journal.auvj").write_bytes(content)
    for attempt in (Journal, stored):
        with pytest.raises(InputError, match="version 3"):
            attempt(tmp_path)
    assert (tmp_path / "journal.auvj").read_bytes() == content


def test_pages_give_every_record_above_any_seq(tmp_path):
    rng = random.Random(0)
    with Journal(tmp_path) as journal:
        while journal.last_seq < 1500:
            journal.append(records(*range(rng.randrange(40)), size=rng.choice([0, 0, 3000])))
        for start in (0, 1, 777, journal.last_seq - 1, journal.last_seq, 2**63):
            seqs, page = [], {"more": True}
            while page["more"]:
                answer = journal.since(seqs[-1] if seqs else start)
                page = msgpack.unpackb(answer)
                assert len(answer) < pages.PAGE_BYTES + 4000 and page["journal"] == journal.id
                seqs += [body["seq"] for body in page["records"]]
            assert seqs == list(range(start + 1, journal.last_seq + 1))


def test_a_full_disk_gives_no_seq_and_stores_everything_once_there_is_room(tmp_path, full_disk):
    with Journal(tmp_path) as journal:
        journal.append(records(1))
        full_disk[0] = journal.path.stat().st_size + 30
        assert [body["seq"] for name in (2, 3) for body in bodies(journal.append(records(name)))] == [None, None]
        assert (journal.retry(), journal.error.errno, journal.last_seq) == ([], errno.ENOSPC, 1)
        assert stored(tmp_path) == [(1, 1)]
        full_disk[0] = 2**40
        assert [(body["seq"], body["id"]) for body in bodies(journal.retry())] == [(2, 2), (3, 3)]
        assert journal.error is None
        journal.append(records(4))
    assert stored(tmp_path) == [(1, 1), (2, 2), (3, 3), (4, 4)]


def test_it_starts_on_a_disk_that_is_already_full(tmp_path, full_disk):
    full_disk[0] = 0
    with Journal(tmp_path) as journal:
        assert bodies(journal.append(records(1)))[0]["seq"] is None
        assert msgpack.unpackb(journal.since(0))["records"] == []
        full_disk[0] = 2**40
        journal.retry()
    assert stored(tmp_path) == [(1, 1)]


def test_nothing_is_stored_after_something_had_to_be_left_out(tmp_path, full_disk, monkeypatch):
    monkeypatch.setattr(module, "BACKLOG_BYTES", 3000)
    with Journal(tmp_path) as journal:
        full_disk[0] = 0
        for name in range(1, 5):
            journal.append(records(name, size=1000))
        full_disk[0] = 2**40
        journal.retry()
        assert bodies(journal.append(records(5)))[0]["seq"] is None
        assert journal.retry() == [] and journal.error
    assert stored(tmp_path) == [(1, 1), (2, 2)]


def test_a_failed_sync_gives_no_seq(tmp_path, monkeypatch):
    with Journal(tmp_path) as journal:
        with monkeypatch.context() as patch:
            patch.setattr(os, "fdatasync", fail_to_sync)
            assert bodies(journal.append(records(1)))[0]["seq"] is None
        journal.retry()
    assert stored(tmp_path) == [(1, 1)]


def fail_to_sync(file):
    raise OSError(errno.EIO, "Input/output error")


def served(journal, seq=0):
    return [body["id"] for body in msgpack.unpackb(journal.since(seq))["records"]]


@pytest.mark.parametrize("mended", [False, True])
def test_a_commit_whose_sync_failed_is_not_served_by_the_next_run(tmp_path, monkeypatch, mended):
    with Journal(tmp_path) as journal:
        journal.append(records(1))
        monkeypatch.setattr(os, "fdatasync", fail_to_sync)
        journal.append(records(2))
        journal.retry()
        assert journal.unstored_records == 1
    if mended:
        monkeypatch.undo()
    with Journal(tmp_path) as again:
        assert 2 not in served(again)
        monkeypatch.undo()
        again.retry()
        assert (served(again), again.error) == ([1], None)


def test_the_last_commit_of_a_killed_run_is_served_only_once_it_has_been_written_and_synced_again(
    tmp_path, monkeypatch
):
    with Journal(tmp_path) as journal:
        journal.append(records(1))
        start = journal.path.stat().st_size
        journal.append(records(2))
    monkeypatch.setattr(os, "fdatasync", fail_to_sync)
    with Journal(tmp_path) as again:
        again.append(records(3))
        assert (served(again), again.last_seq, again.error.errno) == ([1], 1, errno.EIO)
        monkeypatch.undo()
        offsets, pwrite = [], os.pwrite
        monkeypatch.setattr(os, "pwrite", lambda *args: offsets.append(args[2]) or pwrite(*args))
        again.retry()
        assert (served(again), offsets[0]) == ([1, 2, 3], start)


def sightings(journal, ids, first=1):
    """Contact 1 grows by one detection at a time. Gives the records as published."""
    contacts = [("contact", {"id": 1, "detections": ids[:count]}) for count in range(first, len(ids) + 1)]
    return [body for at in range(0, len(contacts), 50) for body in bodies(journal.append(contacts[at : at + 50]))]


def all_since(journal, seq=0):
    found, page = [], {"more": True}
    while page["more"]:
        page = msgpack.unpackb(journal.since(found[-1]["seq"] if found else seq))
        found += page["records"]
    return found


def test_a_contact_stores_each_id_once_and_is_given_back_as_published(tmp_path):
    ids = [2**52 + number for number in range(600)]
    with Journal(tmp_path) as journal:
        published = sightings(journal, ids[:300])
    with Journal(tmp_path) as journal:
        published += sightings(journal, ids, first=301)
        published += sightings(journal, ids[::-1], first=590)
        assert journal.path.stat().st_size < 150 * len(published)
        assert all_since(journal, 400) == published[400:]
        journal.start_mission(None, [], [])
        assert all_since(journal, 123) == published[123:]
    assert list(read_journal(tmp_path)) == published


def test_damage_takes_from_a_contact_only_the_ids_that_it_held(tmp_path):
    with Journal(tmp_path) as journal:
        sightings(journal, list(range(150)))
    content = bytearray(journal.path.read_bytes())
    content[len(content) // 2] ^= 1
    journal.path.write_bytes(content)
    with pytest.warns(InputWarning, match="damaged"):
        assert list(read_journal(tmp_path))[-1]["detections"] == [*range(50), *range(100, 150)]


@pytest.mark.parametrize("outcome", [OSError(errno.EIO, "Input/output error"), SystemExit()], ids=["fails", "dies"])
@pytest.mark.parametrize("step", range(12))
def test_a_change_of_mission_that_is_cut_short_at_any_step_loses_nothing(tmp_path, monkeypatch, step, outcome):
    calls = itertools.count()

    def cut_short(call):
        def maybe(*args):
            if next(calls) == step:
                raise outcome
            return call(*args)

        return maybe

    with Journal(tmp_path) as journal:
        journal.append(records(1))
        with monkeypatch.context() as patch, contextlib.suppress(SystemExit):
            for name in ("pwrite", "fdatasync", "fsync", "rename"):
                patch.setattr(os, name, cut_short(getattr(os, name)))
            journal.start_mission("next", [], [])
            assert next(calls) <= 11, "the change has more steps than are tried"
            patch.undo()
            journal.retry()
            journal.append(records(2))
            assert served(journal) == [1, 2]
    with Journal(tmp_path) as again:
        again.append(records(3))
        assert again.id == journal.id and served(again) in ([1, 3], [1, 2, 3])
        assert [one["number"] for one in again.missions()] in ([1], [1, 2])
    assert [seq for seq, _ in stored(tmp_path)] == list(range(1, again.last_seq + 1))


def test_a_start_opens_no_ended_mission(tmp_path, monkeypatch):
    with Journal(tmp_path) as journal:
        for name in range(3):
            journal.append(records(name))
            journal.start_mission(None, [], [])
    opened, usual = [], open
    monkeypatch.setattr("builtins.open", lambda path, *args: opened.append(path) or usual(path, *args))
    with Journal(tmp_path) as again:
        assert (again.mission.number, again.last_seq, set(opened)) == (4, 3, {again.path})


def test_a_folder_has_one_writer(tmp_path):
    with Journal(tmp_path), pytest.raises(InputError, match="another daemon"):
        Journal(tmp_path)


@pytest.mark.parametrize(("content", "cause"), [(None, "cannot read"), (b"", "empty"), (b"x" * 99, "not a journal")])
def test_other_files_are_named(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    assert not is_journal(tmp_path / "file")
    with pytest.raises(InputError, match=f"file: .*{cause}"):
        describe_journal(tmp_path / "file")
