"""Reading a journal from disk."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.onboard.journal import layout
from auvdetect.onboard.journal.missions import MissionFile, find_missions


def read_mission(mission: MissionFile) -> Iterator[dict[str, Any]]:
    """The records of one mission as they were published, and among them the daemon's notes, which have no `seq`."""
    try:
        with open(mission.path, "rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            sound = layout.HEADER_BYTES if mission.version else 0
            for frame in layout.frames(stream, end=size):
                sound += frame.end - frame.offset
                yield from frame.bodies()
    except OSError as error:
        raise InputError(f"{mission.path}: cannot read: {error.strerror}") from None
    if not sound:
        raise InputError(f"{mission.path}: {'not a journal' if size else 'the file is empty'}")
    if sound < size:
        warnings.warn(f"{mission.path}: {size - sound} bytes are damaged; their records are missing", InputWarning, 2)


def read_journal(path: PathLike, mission: int | str | None = None) -> Iterator[dict[str, Any]]:
    """Each record as it was published, with its `type` and `seq`. Damage is passed over, with a warning.

    `path` is a state folder or one file. `mission` is a number, a name or "last"; without it, all are read.
    """
    for file in find_missions(path, mission):
        yield from (body for body in read_mission(file) if "seq" in body)


def describe_journal(path: PathLike) -> dict[str, Any]:
    """What a journal holds, as JSON-ready values."""
    counts: Counter[str] = Counter()
    contacts: set[int] = set()
    streams: dict[str, None] = {}
    areas = {True: 0.0, False: 0.0}
    last: dict[str, Any] = {}
    for last in read_journal(path):
        counts[last["type"]] += 1
        if last["type"] == "contact":
            contacts.add(last["id"])
            contacts.difference_update(last["replaces"])
        elif last["type"] == "coverage":
            areas[last["searched"]] += last["area_m2"] or 0.0
        if "stream" in last:
            streams[last["stream"]] = None
    newest = find_missions(path)[-1]
    return {
        "kind": "journal",
        "version": newest.version,
        "journal": newest.journal or last.get("journal"),
        "last_seq": last.get("seq", 0),
        "streams": list(streams),
        "detections": counts["detection"],
        "contacts": len(contacts),
        "coverage_records": counts["coverage"],
        "searched_m2": round(areas[True], 1),
        "not_searched_m2": round(areas[False], 1),
    }
