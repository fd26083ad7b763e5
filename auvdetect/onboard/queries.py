"""Checking what arrives on the queries socket."""

from typing import Any

from auvdetect.errors import InputError
from auvdetect.onboard import wire
from auvdetect.onboard.briefing import briefing_in
from auvdetect.onboard.journal import check_name

KINDS = ("since", "missions", "start_mission", "ack", "pilot")


def decode_query(frames: list[bytes]) -> tuple[str, Any]:
    """The type of a query and its argument: a seq, nothing, a name or None, contacts' ids or a briefing."""
    if len(frames) != 1:
        raise InputError("a query is one frame")
    body = wire.unpack_any(frames[0])
    if not isinstance(body, dict) or body.get("type") not in KINDS:
        raise InputError(f'a query is a map whose "type" is one of {", ".join(KINDS)}')
    if body.get("v", wire.VERSION) != wire.VERSION:
        raise InputError(f"v must be {wire.VERSION}")
    match kind := body["type"]:
        case "since":
            return kind, wire.whole(body, "seq", 0, 2**64 - 1)
        case "start_mission" if body.get("name") is not None:
            return kind, check_name(body["name"])
        case "ack":
            ids = body.get("contacts")
            if type(ids) is not list or not all(type(number) is int and number >= 0 for number in ids):
                raise InputError("contacts must be an array of ids")
            return kind, ids
        case "pilot":
            return kind, briefing_in(body)
    return kind, None
