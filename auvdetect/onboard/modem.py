"""The messages of an acoustic modem, of at most 32 bytes.

Version 1 holds one or two contacts. Version 2, which is sent when there is a pilot, has a running number and two slots.
Each slot holds a contact with the pilot's verdict, the mission's state, or the news that two contacts were one object.
"""

import math
from binascii import crc_hqx
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from auvdetect.errors import InputError
from auvdetect.records import Contact

SLOTS = 2
ID_BITS = 20
NUMBER_BITS = 14
NEW, KNOWN, UNKNOWN = "new", "known", "unknown"
STATE, MERGED = "state", "merged"
PHASES = ("waiting", "searching", "returning", "ended")
OUTCOMES = (
    "goal", "time", "out of reach", "short of goal", "no pd", "blind sonar", "lost daemon", "new mission",
    "pilot fault", "stale navigation", "poor navigation", "takeover", "off route", "vehicle fault", "other",
)  # fmt: skip
ALARMS = ("no_sonar", "port_blind", "starboard_blind", "heading_fault", "not_stored")

_CONTACT_BYTES = 14
_VERSION_2_BYTES = 30
_KIND_BITS, _SLOT_BITS = 3, 108
# By their codes. A contact's kind is its status.
_KINDS = (None, STATE, MERGED, NEW, KNOWN, UNKNOWN)

# A slot's kind, and its values by name.
Slot = tuple[str, Mapping[str, Any]]


class Message(NamedTuple):
    """`number` is None in version 1. Each of `merged` has an `id`, and the id that it went `into`."""

    number: int | None
    contacts: list[dict[str, Any]]
    state: dict[str, Any] | None
    merged: list[dict[str, Any]]


def _down(steps: float) -> int:
    # In binary, 0.95 / 0.001 falls just short of 950.
    return math.floor(steps + 1e-9)


class _Number(NamedTuple):
    """A value sent as `(value - low) / step`. All ones means unknown, and the code below it 'this or more'."""

    name: str
    bits: int
    low: float
    step: float
    rounding: Callable[[float], int] = round

    def code(self, value: Any) -> int:
        unknown = 2**self.bits - 1
        if value is None or not math.isfinite(value):
            return unknown
        # What must never be understated, such as a radius, is unknown past the last code.
        highest = unknown if self.rounding is math.ceil else unknown - 1
        return min(max(self.rounding((value - self.low) / self.step), 0), highest)

    def value(self, code: int) -> Any:
        return None if code == 2**self.bits - 1 else round(self.low + code * self.step, 7)


class _Counter(NamedTuple):
    """A whole number, of which only the low bits are sent."""

    name: str
    bits: int

    def code(self, value: Any) -> int:
        return int(value % 2**self.bits)

    def value(self, code: int) -> Any:
        return code


class _Choice(NamedTuple):
    """One of the `choices`, by its place among them. All ones means unknown, unless a choice has that place."""

    name: str
    bits: int = 1
    choices: tuple[Any, ...] = (False, True)

    def code(self, value: Any) -> int:
        return self.choices.index(value) if value in self.choices else 2**self.bits - 1

    def value(self, code: int) -> Any:
        return self.choices[code] if code < len(self.choices) else None


_Layout = tuple[_Number | _Counter | _Choice, ...]

_ID_AND_PLACE: _Layout = (
    _Counter("id", ID_BITS),
    _Number("lat", 25, -90.0, 180 / (2**25 - 2)),
    _Number("lon", 26, -180.0, 360 / (2**26 - 2)),
)
_CONTACT_1: _Layout = (
    *_ID_AND_PLACE,
    _Number("score", 8, -4.0, 0.05),
    _Number("length_m", 8, 0.0, 0.05),
    _Number("width_m", 7, 0.0, 0.05),
    _Number("height_m", 7, 0.0, 0.025),
    _Number("position_error_m", 7, 0.0, 0.5, math.ceil),
    _Number("looks", 4, 0, 1),
)
_CONTACT_2: _Layout = (
    *_ID_AND_PLACE,
    _Number("score", 6, -4.0, 0.2),
    _Number("length_m", 6, 0.0, 0.1),
    _Number("width_m", 5, 0.0, 0.1),
    _Number("height_m", 5, 0.0, 0.05),
    _Number("position_error_m", 6, 0.0, 1.0, math.ceil),
    _Number("looks", 3, 0, 1),
    _Number("made", 4, 0.0, 1 / 14),
    _Choice("refuted"),
    _Choice("earlier_mission"),
)
_STATE: _Layout = (
    _Counter("mission", 5),
    _Number("time_of_day_s", 14, 0, 10, _down),
    _Number("lat", 22, -90.0, 180 / (2**22 - 2)),
    _Number("lon", 23, -180.0, 360 / (2**23 - 2)),
    _Number("heading_deg", 5, 0, 12),
    _Number("clearance", 10, 0.0, 0.001, _down),
    _Number("time_left_s", 9, 0, 60, _down),
    _Choice("phase", 3, PHASES),
    _Choice("outcome", 4, OUTCOMES),
    _Number("pd", 4, 0.0, 0.07, _down),
    _Number("unsent", 4, 0, 1),
    *map(_Choice, ALARMS),
)
_LAYOUTS: dict[str, _Layout] = {
    STATE: _STATE,
    MERGED: (_Counter("id", ID_BITS), _Counter("into", ID_BITS)),
    **dict.fromkeys((NEW, KNOWN, UNKNOWN), _CONTACT_2),
}


def encode(contacts: Sequence[Contact]) -> bytes:
    """A message of version 1: one or two contacts, in 17 or 31 bytes."""
    if not 1 <= len(contacts) <= SLOTS:
        raise InputError(f"a modem message holds 1 to {SLOTS} contacts")
    parts = (_packed(_CONTACT_1, vars(one), 8 * _CONTACT_BYTES).to_bytes(_CONTACT_BYTES) for one in contacts)
    return _with_checksum(bytes([1 << 4 | len(contacts)]) + b"".join(parts))


def encode_slots(number: int, slots: Sequence[Slot]) -> bytes:
    """A message of version 2, in 32 bytes."""
    if not 1 <= len(slots) <= SLOTS:
        raise InputError(f"a modem message fills 1 to {SLOTS} slots")
    bits = 2 << NUMBER_BITS | number % 2**NUMBER_BITS
    for kind, values in slots:
        bits = (bits << _KIND_BITS | _KINDS.index(kind)) << _SLOT_BITS | _packed(_LAYOUTS[kind], values, _SLOT_BITS)
    bits <<= (SLOTS - len(slots)) * (_KIND_BITS + _SLOT_BITS)
    return _with_checksum(bits.to_bytes(_VERSION_2_BYTES))


def _packed(layout: _Layout, values: Mapping[str, Any], room_bits: int) -> int:
    bits = 0
    for field in layout:
        room_bits -= field.bits
        bits |= field.code(values[field.name]) << room_bits
    return bits


def _with_checksum(message: bytes) -> bytes:
    return message + crc_hqx(message, 0xFFFF).to_bytes(2)


def decode(payload: bytes) -> list[dict[str, Any]]:
    """The contacts of one message, of which there may be none."""
    return read(payload).contacts


def read(payload: bytes) -> Message:
    """All that one message holds. Bytes after the checksum, which a modem may add as padding, are ignored."""
    version = payload[0] >> 4 if payload else None
    if version not in (1, 2):
        raise InputError("not a modem message of version 1 or 2")
    end = 1 + (payload[0] & 15) * _CONTACT_BYTES if version == 1 else _VERSION_2_BYTES
    if payload[: end + 2] != _with_checksum(payload[:end]) or len(payload) < end + 2:
        raise InputError("the modem message fails its checksum")
    if version == 2:
        return _read_slots(int.from_bytes(payload[:end]))
    parts = (int.from_bytes(payload[start : start + _CONTACT_BYTES]) for start in range(1, end, _CONTACT_BYTES))
    return Message(None, [_unpacked(_CONTACT_1, bits, 8 * _CONTACT_BYTES) for bits in parts], None, [])


def _read_slots(bits: int) -> Message:
    """A slot of a kind that a later release adds is passed over."""
    slots = []
    for _ in range(SLOTS):
        bits, slot = divmod(bits, 2 ** (_KIND_BITS + _SLOT_BITS))
        code = slot >> _SLOT_BITS
        if code < len(_KINDS) and (kind := _KINDS[code]):
            slots.append((kind, _unpacked(_LAYOUTS[kind], slot, _SLOT_BITS)))
    slots.reverse()
    return Message(
        number=bits % 2**NUMBER_BITS,
        contacts=[values | {"status": kind} for kind, values in slots if kind not in (STATE, MERGED)],
        state=next((values for kind, values in slots if kind == STATE), None),
        merged=[values for kind, values in slots if kind == MERGED],
    )


def _unpacked(layout: _Layout, bits: int, room_bits: int) -> dict[str, Any]:
    values = {}
    for field in layout:
        room_bits -= field.bits
        values[field.name] = field.value((bits >> room_bits) % 2**field.bits)
    return values
