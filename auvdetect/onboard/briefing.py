"""The `pilot` query, by which the pilot tells the daemon what only it knows, for the modem."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from auvdetect.errors import InputError
from auvdetect.onboard import wire
from auvdetect.onboard.modem import KNOWN, NEW, UNKNOWN

STATUSES = (NEW, KNOWN, UNKNOWN)
_NUMBERS = ("time", "lat", "lon", "heading_deg", "clearance", "time_left_s")
_WORDS = ("journal", "phase", "outcome")


class Briefing(NamedTuple):
    """`time` is that of the position. `ids` has the packed ids of each status, and of those `looked_at` again."""

    mission: int
    journal: str | None
    phase: str | None
    outcome: str | None
    time: float | None
    lat: float | None
    lon: float | None
    heading_deg: float | None
    clearance: float | None
    time_left_s: float | None
    ids: dict[str, bytes]


def pack_ids(ids: Iterable[int]) -> bytes:
    """A binary, as a query's arrays are too short for a long dive's contacts."""
    return np.array(sorted(ids), "<u4").tobytes()


def unpack_ids(packed: bytes) -> list[int]:
    return list(np.frombuffer(packed, "<u4").tolist())


def briefing_in(body: dict[str, Any]) -> Briefing:
    """Raises `InputError` for a query that breaks the schema."""
    for key in _NUMBERS:
        if body.get(key) is not None and not (type(body[key]) in (int, float) and math.fabs(body[key]) < 1e12):
            raise InputError(f"{key} must be a number or nil")
    for key in _WORDS:
        if body.get(key) is not None and type(body[key]) is not str:
            raise InputError(f"{key} must be text or nil")
    ids = {key: body.get(key, b"") for key in (*STATUSES, "looked_at")}
    for key, packed in ids.items():
        if type(packed) is not bytes or len(packed) % 4:
            raise InputError(f"{key} must be a binary of 4-byte ids")
    mission = wire.whole(body, "mission", 0, 2**53)
    return Briefing(mission=mission, ids=ids, **{key: body.get(key) for key in (*_NUMBERS, *_WORDS)})
