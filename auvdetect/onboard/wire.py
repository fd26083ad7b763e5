"""Wire format, version 1: msgpack maps, checked against the schema and its limits."""

import re
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgpack
import numpy as np

from auvdetect.errors import InputError
from auvdetect.navigation.merging import Navigation
from auvdetect.records import DTYPES, MAX_PING, MAX_SAMPLES, PER_PING, SIDES, Swath

VERSION = 1
SWATHS = "tcp://127.0.0.1:5560"
EVENTS = "tcp://127.0.0.1:5561"
QUERIES = "tcp://127.0.0.1:5562"
RECORD_TOPICS = ("detection", "contact", "coverage")
TOPICS = (*RECORD_TOPICS, "receipt", "health", "modem")
MAX_PINGS = 4096
MAX_MESSAGE_BYTES = 16 * 2**20
MAX_SOURCES = 4
MAX_NAME_CHARS = 1024
# The optional keys of a swath whose defaults are settings.
MOUNTING = ("offset_forward_m", "offset_starboard_m", "layback_m", "nav_error_m")

_OPTIONS = ("start_m", "amplitude", "geometry", "ping_spacing_m", "frequency_hz", *MOUNTING)
_NUMBERS = {int, float, type(None)}
# The largest believable magnitude of a ping's values. Past it a value is unknown: bad navigation must not cost echoes.
_LIMITS = {
    "time": 1e11, "lat": 90.0, "lon": 360.0, "heading_deg": 720.0, "altitude_m": 1e4, "speed_mps": 1e3,
    "depth_m": 1.2e4,
}  # fmt: skip
_ARRAYS = (*PER_PING, "depth_m")
_BELIEVABLE = np.array([[_LIMITS[key]] for key in _ARRAYS])
_SMALL_BYTES = 32 * 1024
_MAX_VALUES = 100_000
_ECHOES = re.compile(rb"(port|starboard)\xc6(.{4})|(port|starboard)\xc5(.{2})", re.DOTALL)
# Of msgpack's ways to write these keys, the ones that with a binary's header fill a multiple of four bytes.
_ALIGNING_KEYS = {"port": b"\xda\x00\x04port", "starboard": b"\xd9\x09starboard"}
_TOKENS = {side: secrets.token_bytes(16) for side in SIDES}


class End(NamedTuple):
    """The end of a stream. Without `source`, it ends that stream of any source."""

    stream: str
    next_ping: int | None = None
    source: str | None = None


class BadMessage(InputError):
    """A message that breaks the schema. `known` holds what could be read of its stream and pings."""

    def __init__(self, reason: str, known: dict[str, Any] | None = None) -> None:
        super().__init__(reason)
        self.known = known or {}


def pack(kind: str, fields: Mapping[str, Any]) -> bytes:
    """The body of an event or a query."""
    return msgpack.packb({"v": VERSION, "type": kind, **fields}, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"cannot send a {type(value).__name__}")


def unpack(frame: bytes | memoryview) -> dict[str, Any]:
    """Any map of this version, with bounded work and memory."""
    return _versioned(unpack_any(frame))


def _versioned(body: Any) -> dict[str, Any]:
    if not isinstance(body, dict):
        raise BadMessage("the message is not a map")
    if type(body.get("v")) is not int or body["v"] != VERSION:
        raise BadMessage(f"v must be {VERSION}", _known(body))
    return body


def unpack_event(frame: bytes) -> dict[str, Any]:
    """An event or an answer. The daemon is trusted with longer arrays than a sonar, as a contact's `detections` are."""
    try:
        body = msgpack.unpackb(frame)
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException):
        raise BadMessage("the message is not valid msgpack") from None
    return _versioned(body)


def unpack_any(frame: bytes | memoryview) -> Any:
    """Any value, with bounded work and memory."""
    left = _MAX_VALUES

    def count(container: Any) -> Any:
        # One byte of msgpack can become 70 bytes of Python.
        nonlocal left
        left -= len(container) + 1
        if left < 0:
            raise BadMessage(f"the message holds more than {_MAX_VALUES} values")
        return container

    hook = count if len(frame) > _SMALL_BYTES else None
    try:
        return msgpack.unpackb(
            frame, max_array_len=MAX_PINGS, max_map_len=1024, strict_map_key=False, list_hook=hook, object_hook=hook
        )
    except BadMessage:
        raise
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException) as error:
        if "max_array_len" in str(error):
            raise BadMessage(f"an array is longer than the limit of {MAX_PINGS} pings") from None
        raise BadMessage("the message is not valid msgpack") from None


def _unpack_in_place(frame: memoryview) -> dict[str, Any] | None:
    """Unpack a swath, leaving its samples where they lie in `frame`; None if that cannot be done.

    msgpack copies every binary. So what looks like the samples is cut out and a random token put in its place. If the
    token then unpacks as the value of that key, the cut was right.
    """
    rest: list[bytes | memoryview] = []
    echoes: dict[str, memoryview] = {}
    at = 0
    for _ in SIDES:
        if not (match := _ECHOES.search(frame, at, at + 8 * _SMALL_BYTES)):
            break
        side, size = (match[1] or match[3]).decode(), match[2] or match[4]
        rest += frame[at : match.start() + len(side)], b"\xc4\x10", _TOKENS[side]
        at = match.end() + int.from_bytes(size)
        if at > len(frame) or side in echoes:
            return None
        echoes[side] = frame[match.end() : at]
    if not echoes:
        return None
    try:
        body = unpack(b"".join([*rest, frame[at:]]))
    except BadMessage:
        return None
    return body | echoes if all(body.get(side) == _TOKENS[side] for side in echoes) else None


def decode(frame: bytes | memoryview, defaults: Mapping[str, float] | None = None) -> Swath | End | Navigation:
    """Check one message of the swaths socket. The samples of a large swath are read-only views of `frame`.

    `defaults` gives the optional keys that the message leaves out.
    """
    if len(frame) > MAX_MESSAGE_BYTES:
        raise BadMessage(f"the message has {len(frame)} bytes; the limit is {MAX_MESSAGE_BYTES}")
    body = (len(frame) > _SMALL_BYTES and _unpack_in_place(memoryview(frame).toreadonly())) or unpack(frame)
    try:
        if body.get("type") == "swath":
            return _swath(body, defaults or {})
        if body.get("type") == "end":
            next_ping = None if body.get("next_ping") is None else whole(body, "next_ping", 0, MAX_PING - 1)
            return End(_name(body, "stream"), next_ping, _source(body))
        if body.get("type") == "navigation":
            return _navigation_message(body)
        raise InputError("type must be swath, navigation or end")
    except InputError as error:
        raise BadMessage(str(error), _known(body)) from None


def _swath(body: dict[str, Any], defaults: Mapping[str, float]) -> Swath:
    if type(body.get("time")) is not list or not body["time"]:
        raise InputError("time must be an array with one value a ping")
    pings = len(body["time"])
    samples = whole(body, "samples", 1, MAX_SAMPLES)
    if type(body.get("dtype")) is not str or body["dtype"] not in DTYPES:
        raise InputError(f"dtype must be one of {', '.join(DTYPES)}")
    dtype: Any = DTYPES[body["dtype"]]
    fields: dict[str, Any] = dict(defaults)
    for side in SIDES:
        if (echoes := body.get(side)) is None:
            continue
        if type(echoes) not in (bytes, memoryview) or len(echoes) != pings * samples * dtype.itemsize:
            raise InputError(f"{side} must be a binary of {pings} pings x {samples} samples x {dtype.itemsize} bytes")
        array = np.ndarray((pings, samples), dtype, echoes)
        fields[side] = array if array.flags.aligned else np.ndarray(array.shape, dtype, bytes(echoes))
    for key in ("range_m", *_OPTIONS):
        if (value := body.get(key)) is not None:
            if type(value) is bool:
                raise InputError(f"{key} must not be true or false")
            fields[key] = value
    fields.setdefault("range_m", None)
    if (assumed_scale := body.get("assumed_scale")) is not None:
        fields["assumed_scale"] = assumed_scale
    fields.update(zip(_ARRAYS, _navigation(body, pings), strict=True))
    if body.get("depth_m") is None:
        del fields["depth_m"]
    first_ping = whole(body, "first_ping", 0, MAX_PING - 1 - pings)
    return Swath(stream=_name(body, "stream"), source=_source(body) or "", first_ping=first_ping, **fields)


def _navigation(body: dict[str, Any], pings: int) -> Any:
    table = np.empty((len(_ARRAYS), pings))
    for row, key in enumerate(_ARRAYS):
        values = body.get(key)
        if values is None:
            table[row] = np.nan
        elif type(values) is list and len(values) == pings and _NUMBERS.issuperset(map(type, values)):
            table[row] = values
        else:
            raise InputError(f"{key} must be an array of {pings} numbers or nils")
    table[np.abs(table) > _BELIEVABLE] = np.nan
    return table


def _navigation_message(body: dict[str, Any]) -> Navigation:
    values: dict[str, Any] = {key: body.get(key) for key in Navigation._fields if key != "source"}
    for key, value in values.items():
        if type(value) not in _NUMBERS:
            raise InputError(f"{key} must be a number or nil")
    if values["time"] is None or not abs(values["time"]) <= _LIMITS["time"]:
        raise InputError("time must be a number of seconds")
    return Navigation(**values, source=_source(body) or "")


def whole(body: dict[str, Any], key: str, low: int, high: int) -> int:
    value = body.get(key)
    if type(value) is not int or not low <= value <= high:
        raise InputError(f"{key} must be a whole number from {low} to {high}")
    return value


def _name(body: dict[str, Any], key: str, shortest: int = 1) -> str:
    value = body.get(key)
    if type(value) is not str or not shortest <= len(value) <= MAX_NAME_CHARS:
        raise InputError(f"{key} must be text of {shortest} to {MAX_NAME_CHARS} characters")
    return value


def _source(body: dict[str, Any]) -> str | None:
    return None if body.get("source") is None else _name(body, "source", 0)


def _known(body: dict[str, Any]) -> dict[str, Any]:
    known: dict[str, Any] = {}
    if type(body.get("stream")) is str:
        known["stream"] = body["stream"][:MAX_NAME_CHARS]
    if type(body.get("first_ping")) is int:
        known["first_ping"] = body["first_ping"]
    if type(body.get("time")) is list:
        known["pings"] = len(body["time"])
    return known


def most_pings(swath: Swath) -> int:
    """How many pings of this size fit in one message."""
    sides = [side for side in (swath.port, swath.starboard) if side is not None]
    ping_bytes = len(sides) * swath.samples * sides[0].itemsize + 9 * len(_ARRAYS)
    return min(MAX_PINGS, (MAX_MESSAGE_BYTES - 16 * MAX_NAME_CHARS) // ping_bytes)


def encode(message: Swath | End | Navigation) -> bytes:
    """One message of the swaths socket. Samples come first and aligned, so that `decode` need not move them."""
    if isinstance(message, End | Navigation):
        kind = "end" if isinstance(message, End) else "navigation"
        return pack(kind, {key: value for key, value in message._asdict().items() if value is not None})
    fields = {key: getattr(message, key) for key in ("stream", "first_ping", "samples", "dtype", "range_m")}
    fields["type"] = "swath"
    fields |= {key: value for key in ("source", "assumed_scale", *_OPTIONS) if (value := getattr(message, key))}
    for key in _ARRAYS:
        if (array := getattr(message, key)) is None:
            continue
        values = [value if value == value else None for value in array.tolist()]
        if key == "time" or values.count(None) < len(values):
            fields[key] = values
    sides = {side: array for side in SIDES if (array := getattr(message, side)) is not None}
    parts: list[Any] = [b"\xdf" + (len(fields) + len(sides) + 1).to_bytes(4), b"\xa1v", bytes([VERSION])]
    for side, array in sides.items():
        parts += _ALIGNING_KEYS[side], b"\xc6" + array.nbytes.to_bytes(4), array.data.cast("B")
    # The other fields join that map, so the header of their own is cut off.
    packer = msgpack.Packer()
    return b"".join([*parts, packer.pack(fields).removeprefix(packer.pack_map_header(len(fields)))])
