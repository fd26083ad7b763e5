"""What `listen` saved as JSON Lines, read as the missions of the journal that it followed."""

import base64
import json
import math
import os
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike, decode_text, read_at_most
from auvdetect.onboard import wire
from auvdetect.onboard.journal import MissionFile
from auvdetect.records import Chip, Contact, Coverage, Detection
from auvdetect.words import count

MAX_BYTES = 2**30
# Enough for the first whole event, though it holds a picture and follows some warnings.
_HEAD_BYTES = 2**17
_KINDS: dict[str, Any] = {"detection": Detection, "contact": Contact, "coverage": Coverage}
_TIMES = ("time", "first_time", "last_time")
# Every other field of a record is a number.
_TYPES = {
    **dict.fromkeys(("stream", "side", "model", "reason", "journal"), str),
    **dict.fromkeys(("id", "ping", "sample", "first_ping", "pings", "looks", "seq", "mission"), int),
    **dict.fromkeys(("detections", "replaces", "outline", "pd_by_range"), list),
    "searched": bool,
    "chip": dict,
}
_NEVER_NULL = ("id", "stream", "side", "ping", "score", "first_ping", "pings", "searched", "looks", "detections")

Event = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class ListenedMission(MissionFile):
    """`records` are as they were published, each once and in order. `problems` tell what is missing among them."""

    records: list[Event] = field(repr=False)
    problems: list[str]


def is_listened(path: PathLike) -> bool:
    """Whether the file starts with a daemon's events, whatever its name."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    lines = decode_text(read_at_most(path, _HEAD_BYTES)).split("\n")
    return any(_event_in(line) for line in lines if '"type"' in line)


def listened_missions(paths: Sequence[str]) -> list[ListenedMission]:
    """The missions in these files, which may overlap. A damaged line is passed over with an `InputWarning`."""
    placed_records: dict[tuple[str | None, int], list[tuple[int, Event]]] = defaultdict(list)
    path_of = {}
    for path in paths:
        seq = 0
        for record in _records_in(path):
            # A record that the daemon could not store has no seq, and keeps its place after the one before.
            seq = record["seq"] or seq
            mission = record.get("journal"), record.get("mission") or 1
            placed_records[mission].append((seq, record))
            path_of[mission] = Path(path)

    missions = []
    last_seqs: dict[str | None, int] = {}
    for journal, number in sorted(placed_records, key=lambda mission: mission[1]):
        records = [record for _, record in sorted(placed_records[journal, number], key=lambda placed: placed[0])]
        seqs = sorted({record["seq"] for record in records if record["seq"]})
        missions.append(
            ListenedMission(
                path=path_of[journal, number],
                version=None,
                journal=journal,
                number=number,
                name=None,
                started=None,
                first_seq=seqs[0] if seqs else None,
                records=_each_once(records),
                problems=_gaps_in(seqs, last_seqs.get(journal, 0), number),
            )
        )
        last_seqs[journal] = max(seqs, default=0)
    return missions


def _records_in(path: str) -> list[Event]:
    if os.path.getsize(path) > MAX_BYTES:
        raise InputError(f"{path}: is over {MAX_BYTES // 2**30} GiB; split it, or give the journal itself")
    records, damaged = [], []
    for number, line in enumerate(decode_text(read_at_most(path, MAX_BYTES)).split("\n"), 1):
        event = _event_in(line)
        if event is None:
            damaged += [number] if line.strip() else []
        elif event["type"] in _KINDS:
            try:
                records.append(_as_published(event))
            except (ValueError, TypeError, KeyError):
                damaged.append(number)
    kinds = {record["type"] for record in records}
    if not kinds or ("contact" in kinds and "detection" not in kinds):
        lacking = "contacts without their detections" if kinds else "no detections and no coverage"
        raise InputError(f"{path}: holds {lacking}; save it with `listen --since 0 --format jsonl`, and no --topic")
    if damaged:
        message = f"{path}: passed over {count(len(damaged), 'damaged line')}, the first at line {damaged[0]}"
        warnings.warn(message, InputWarning, stacklevel=2)
    return records


def _event_in(line: str) -> Event | None:
    try:
        # Where files were joined, a byte-order mark may start any line.
        event = json.loads(line.lstrip("\ufeff"))
    except (ValueError, RecursionError):
        return None
    is_event = isinstance(event, dict) and event.get("v") == wire.VERSION and event.get("type") in wire.TOPICS
    return event if is_event else None


def _as_published(event: Event) -> Event:
    """The reverse of `text.json_line`. Raises `ValueError`, `TypeError` or `KeyError` for what is no record."""
    times = {key: _seconds(event[key]) for key in _TIMES if event.get(key) is not None}
    record: Event = {"seq": None, **event, **times}
    if chip := record.get("chip"):
        record["chip"] = chip | {"pixels": base64.b64decode(chip["pixels"], validate=True)}
        Chip.from_dict(record["chip"]).to_array()
    for name in (*vars(_KINDS[record["type"]].from_dict(record)), "seq", "journal", "mission"):
        if (value := record.get(name)) is None and name not in _NEVER_NULL:
            continue
        if not (type(value) is _TYPES[name] if name in _TYPES else _are_numbers([value])):
            raise TypeError(name)
    corners = [number for lon, lat in record.get("outline") or () for number in (lon, lat)]
    lists = (record.get(name) or () for name in ("detections", "replaces", "pd_by_range"))
    if not all(map(_are_numbers, (corners, *lists))):
        raise TypeError("a list holds what is no number")
    return record


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) and abs(value) < math.inf for value in values)


def _seconds(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _each_once(records: Sequence[Event]) -> list[Event]:
    """Files may overlap, and a record that waited for the disk is published twice, at first with no seq."""
    return list({repr(sorted((record | {"seq": 0, "chip": 0}).items())): record for record in records}.values())


def _gaps_in(seqs: Sequence[int], seq_before: int, mission: int) -> list[str]:
    problems = []
    if seqs and seqs[0] > seq_before + 1:
        problems.append(f"What was saved of mission {mission} starts at record {seqs[0]}, so it may lack earlier ones")
    if missing := sum(later - earlier - 1 for earlier, later in pairwise(seqs)):
        problems.append(
            f"What was saved of mission {mission} lacks {count(missing, 'record')}, "
            "so contacts may be missing from searched seabed"
        )
    return problems
