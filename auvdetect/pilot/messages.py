"""The pilot's messages on the wire. Like the daemon's, each is a msgpack map with `"v": 1` and a `type`."""

from typing import Any

from auvdetect.errors import InputError
from auvdetect.onboard import wire
from auvdetect.pilot.vehicle import Order, Report
from auvdetect.settings import Number, Switch
from auvdetect.words import printable

# The pilot binds all three.
STATES = "tcp://127.0.0.1:5563"
ROUTES = "tcp://127.0.0.1:5564"
REPORTS = "tcp://127.0.0.1:5565"

MAX_FAULT_CHARS = 300
_TIME = Number("", "s", -1e11, 1e11)
# A value outside these is unknown, and so counts as navigation that has stopped.
_BELIEVABLE = {
    "lat": (-90, 90),
    "lon": (-360, 360),
    "heading_deg": (-720, 720),
    "speed_mps": (0, 1e3),
    "nav_error_m": (0, 1e6),
}


def encode_order(order: Order) -> bytes:
    return wire.pack("route", vars(order))


def decode_order(frame: bytes) -> Order:
    body = wire.unpack_event(frame)
    return Order(
        **{name: body[name] for name in ("id", "issued", "expires", "speed_mps", "reason")},
        start=tuple(body["start"]) if body["start"] else None,
        waypoints=tuple(map(tuple, body["waypoints"])),
    )


def encode_report(report: Report) -> bytes:
    return wire.pack("vehicle", vars(report))


def decode_report(frame: bytes) -> Report:
    """Raises `InputError` for a message that breaks the schema."""
    body = wire.unpack(frame)
    if body.get("type") != "vehicle":
        raise InputError("type must be vehicle")
    return report_of(body)


def report_of(body: dict[str, Any]) -> Report:
    """The report with these fields. Raises `InputError` for one that is missing or of the wrong type."""
    return Report(
        time=_TIME.check(body.get("time"), "time"),
        handed_over=Switch("").check(body.get("handed_over"), "handed_over"),
        route=None if body.get("route") is None else wire.whole(body, "route", 0, 2**53),
        reached=0 if body.get("reached") is None else wire.whole(body, "reached", 0, 2**53),
        fault=None if body.get("fault") is None else printable(str(body["fault"])[:MAX_FAULT_CHARS]),
        **{name: _believable(body.get(name), name) for name in _BELIEVABLE},
    )


def _believable(value: Any, name: str) -> float | None:
    if value is None:
        return None
    if type(value) not in (int, float):
        raise InputError(f"{name} must be a number or nil")
    low, high = _BELIEVABLE[name]
    if name == "nav_error_m":
        # A vehicle that is lost may state a boundless error. Taken as unknown, that would pass for sound navigation.
        value = min(value, high)
    return float(value) if low <= value <= high else None
