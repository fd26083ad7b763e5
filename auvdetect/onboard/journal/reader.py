"""Reading a journal from disk."""

import os
import warnings
from collections.abc import Iterator
from typing import Any

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.onboard.journal import layout
from auvdetect.onboard.journal.id_lists import IdLists
from auvdetect.onboard.journal.missions import MissionFile, find_missions
from auvdetect.onboard.journal.summary import Summary, listing
from auvdetect.onboard.text import json_ready


def read_mission(mission: MissionFile) -> Iterator[dict[str, Any]]:
    """The records of one mission as they were published, and among them the daemon's notes, which have no `seq`."""
    lists = IdLists()
    try:
        with open(mission.path, "rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            sound = layout.HEADER_BYTES if mission.version else 0
            if (first := next(layout.frames(stream), None)) and mission.first_seq not in (None, first.first_seq):
                raise InputError(f"{mission.path}: a new mission began while the journal was being read; try again")
            for frame in layout.frames(stream, end=size):
                sound += frame.end - frame.offset
                for body in frame.bodies():
                    lists.learn(body)
                    yield lists.restore(body)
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
    """What a journal holds, in all and for each mission, as JSON-ready values."""
    missions, listings = find_missions(path), []
    streams: dict[str, None] = {}
    last: dict[str, Any] = {}
    for mission in missions:
        summary, last_seq = Summary(), (mission.first_seq or 1) - 1
        for body in read_mission(mission):
            summary.add(body["type"], body)
            if "seq" in body:
                last, last_seq = body, body["seq"]
        streams |= summary.streams
        listings.append(json_ready(listing(mission, mission.path.stat().st_size, last_seq, summary.totals())))
    return {
        "kind": "journal",
        "version": missions[-1].version,
        "journal": missions[-1].journal or last.get("journal"),
        "last_seq": last_seq,
        "streams": list(streams),
        **{key: sum(one[key] for one in listings) for key in ("detections", "contacts", "coverage_records")},
        **{key: round(sum(one[key] for one in listings), 1) for key in ("searched_m2", "not_searched_m2")},
        "missions": listings,
    }
