"""A day's folder as the field leaves it: compressed, cut short, and full of other programs' files."""

import bz2
import gzip
import json
import lzma
import re
import shutil
import sqlite3
import struct
import tempfile
import zipfile

import lz4.frame
import numpy as np
import pytest
import zstandard

import auvdetect
from auvdetect.errors import InputError, InputWarning
from auvdetect.formats import compression, find_inputs
from auvdetect.formats.surveys import find_surveys
from auvdetect.geometry import distance_m
from tests.bridges.messages import Fix, dive, imc, ros_messages, steady, svlog, text_frame, write_bag
from tests.formats.logfiles import parts_of, seabed, whole, write

PACKERS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress, ".zstd": zstandard.compress}
PACKERS[".lz4"] = lz4.frame.compress
PINGS = 40


def bag(folder, storage, packed=lambda data: data):
    found = [one for item in dive(steady(PINGS)) for one in ros_messages(item)]
    write_bag(folder, [(topic, kind, packed(bytes(data))) for topic, kind, data in found], storage)
    return next(file for file in folder.iterdir() if file.suffix != ".yaml")


def log(folder, kind):
    path = folder / f"dive.{kind}"
    if kind in ("xtf", "jsf"):
        return write(path, *parts_of(kind, seabed(PINGS)))
    if kind in ("mcap", "db3"):
        return bag(folder / "bag", "mcap" if kind == "mcap" else "sqlite")
    return write(path, svlog(dive(steady(PINGS))) if kind == "svlog" else map(imc, dive(steady(PINGS))))


def packed(path, ending):
    content = path.read_bytes()
    path.unlink()
    return write(path.with_name(path.name + ending), PACKERS[ending](content))


@pytest.mark.parametrize(
    ("kind", "ending"),
    [
        *(("xtf", ending) for ending in PACKERS),
        ("jsf", ".gz"),
        ("lsf", ".bz2"),
        ("svlog", ".xz"),
        ("mcap", ".zstd"),
        ("db3", ".zstd"),
    ],
)
def test_a_compressed_log_is_found_and_read_as_the_plain_one_and_leaves_no_copy(tmp_path, monkeypatch, kind, ending):
    (temporary := tmp_path / ".tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    plain = whole(path := log(tmp_path, kind))
    path = packed(path, ending)
    assert np.array_equal(whole(*find_inputs(tmp_path)).port, plain.port)
    (path.parent / "metadata.yaml").unlink(missing_ok=True)
    assert find_inputs(tmp_path) == [str(path)]
    assert np.array_equal(whole(path).lat, plain.lat) and len(plain) == PINGS
    assert not list(temporary.iterdir())


def test_a_compressed_log_that_is_cut_short_gives_its_pings_and_a_warning(tmp_path):
    path = packed(log(tmp_path, "xtf"), ".gz")
    with pytest.warns(InputWarning) as said:
        assert 15 <= len(whole(write(path, path.read_bytes()[: path.stat().st_size // 2]))) <= 21
    assert any("compressed data is damaged or cut short" in str(one.message) for one in said)


def test_a_log_that_unpacks_without_end_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "_ALWAYS_ALLOWED_BYTES", 0)
    path = write(tmp_path / "a.xtf.bz2", bz2.compress(parts_of("xtf", seabed(1))[0] + bytes(1 << 20)))
    with pytest.raises(InputError, match="200 times its size"):
        auvdetect.read(path)


@pytest.mark.parametrize("storage", ["mcap", "sqlite"])
def test_compressed_messages_are_read_without_the_metadata_that_tells_of_them(tmp_path, storage):
    assert len(whole(bag(tmp_path / "bag", storage, zstandard.compress))) == PINGS


def test_a_bags_write_ahead_file_is_read_and_left_as_it_is(tmp_path):
    recorder = sqlite3.connect(bag(tmp_path / "live", "sqlite"), isolation_level=None)
    recorder.executescript("CREATE TABLE kept AS SELECT * FROM messages; DELETE FROM messages; PRAGMA journal_mode=WAL")
    recorder.execute("INSERT INTO messages SELECT * FROM kept")
    cut = shutil.copytree(tmp_path / "live", tmp_path / "cut #1?", ignore=shutil.ignore_patterns("*-shm"))
    recorder.close()
    before = {file: file.read_bytes() for file in cut.iterdir()}
    assert len(whole(*find_inputs(cut))) == len(whole(cut / "live.db3")) == PINGS
    assert {file: file.read_bytes() for file in cut.iterdir()} == before


def test_a_log_in_a_bags_folder_is_found_too(tmp_path):
    bag(tmp_path / "bag", "mcap")
    beside = log(tmp_path / "bag", "xtf")
    assert find_inputs(tmp_path) == [str(tmp_path / "bag"), str(beside)]


def test_a_projects_own_files_are_passed_over_with_a_note(tmp_path):
    good = log(tmp_path, "xtf")
    idle = b"".join(imc(item) for item in dive(steady()) if isinstance(item, Fix))
    write(tmp_path / "idle1.lsf.gz", gzip.compress(idle)[:-20])
    write(tmp_path / "idle2.lsf", idle)
    write(tmp_path / "idle3.lsf", b"")
    broken = write(tmp_path / "lost.lsf", bytes(5000))
    database = sqlite3.connect(tmp_path / "Contacts.db3")
    database.execute("CREATE TABLE contacts (name)")
    database.close()
    notes = []
    assert find_inputs(tmp_path, notes.append) == [str(good), str(broken)]
    causes = [
        "Contacts.db3: passed over: .*no ROS 2 bag",
        "idle1.lsf.gz and 1 more: passed over",
        "idle3.lsf: .* empty",
    ]
    assert all(re.search(cause, note) for cause, note in zip(causes, notes, strict=True))
    with pytest.raises(InputError, match="no ROS 2 bag"):
        auvdetect.read(tmp_path / "Contacts.db3")


def test_what_may_be_a_dive_and_cannot_be_read_is_named(tmp_path):
    content = (good := log(tmp_path, "xtf")).read_bytes()
    for name, member in (("day.zip", "a/b.XTF"), ("notes.zip", "notes.txt")):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(member, content)
    named = {"a.tar.gz": b"?", "a.sdf": b"?", "a.bag": b"?", "a.xtf.gz.gz": gzip.compress(b"?"), "a.xtf.part": content}
    for name, data in (named | {"a.xtf.json": b"{}"}).items():
        write(tmp_path / name, data)
    notes = []
    assert find_inputs(tmp_path, notes.append) == [str(good)]
    assert {note.partition(": left out: ")[0] for note in notes} == {
        str(tmp_path / name) for name in [*named, "day.zip"]
    }


def test_a_multibeams_log_beside_a_dive_is_passed_over_with_a_note(tmp_path, data):
    good, notes = log(tmp_path, "xtf"), []
    shutil.copy(data / "logs" / "bathymetry-only.xtf", tmp_path / "multibeam.xtf")
    assert find_inputs(tmp_path, notes.append) == [str(good)]
    assert len(notes) == 1 and "multibeam.xtf: passed over" in notes[0] and "only bathymetry" in notes[0]


def test_a_compressed_log_keeps_its_labels(tmp_path):
    packed(log(tmp_path, "xtf"), ".gz")
    (tmp_path / "dive.positions.csv").write_text("lat,lon\n1,2\n")
    assert len(find_surveys(tmp_path)[0].recordings[0].positions) == 1


@pytest.mark.parametrize("boot_ms", [0, 123_456])
def test_an_svlog_whose_autopilot_clock_has_stopped_is_placed_by_the_order_of_its_messages(tmp_path, boot_ms):
    truth = steady()
    content, frames = svlog(dive(truth)), []
    while content:
        size, kind = struct.unpack_from("<HH", content, 2)
        frame, content = content[: size + 10], content[size + 10 :]
        if kind == 150:
            body = json.loads(frame[8:-2].rstrip(b"\0"))
            body["message"]["time_boot_ms"] = boot_ms
            frame = text_frame(150, json.dumps(body))
        frames.append(frame)
    swath = whole(write(tmp_path / "a.svlog", frames))
    assert np.max(list(map(distance_m, swath.lat, swath.lon, truth.lat, truth.lon))) < 0.5
