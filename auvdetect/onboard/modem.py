"""Contacts for an acoustic modem: the 32-byte message and its decoder."""

import math
from binascii import crc_hqx
from collections.abc import Sequence
from typing import Any, NamedTuple

from auvdetect.errors import InputError
from auvdetect.records import Contact

VERSION = 1
CONTACTS_A_MESSAGE = 2
_CONTACT_BYTES = 14
ID_BITS = 20


class _Field(NamedTuple):
    """A value sent as `(value - low) / step`. All ones means unknown, and the code below it 'this or more'."""

    name: str
    bits: int
    low: float
    step: float


_FIELDS = (
    _Field("lat", 25, -90.0, 180 / (2**25 - 2)),
    _Field("lon", 26, -180.0, 360 / (2**26 - 2)),
    _Field("score", 8, -4.0, 0.05),
    _Field("length_m", 8, 0.0, 0.05),
    _Field("width_m", 7, 0.0, 0.05),
    _Field("height_m", 7, 0.0, 0.025),
    _Field("position_error_m", 7, 0.0, 0.5),
    _Field("looks", 4, 0, 1),
)


def encode(contacts: Sequence[Contact]) -> bytes:
    """One or two contacts, in 17 or 31 bytes."""
    if not 1 <= len(contacts) <= CONTACTS_A_MESSAGE:
        raise InputError(f"a modem message holds 1 to {CONTACTS_A_MESSAGE} contacts")
    message = bytes([VERSION << 4 | len(contacts)])
    for contact in contacts:
        bits = contact.id % 2**ID_BITS
        for field in _FIELDS:
            bits = bits << field.bits | _code(field, getattr(contact, field.name))
        message += bits.to_bytes(_CONTACT_BYTES)
    return message + crc_hqx(message, 0xFFFF).to_bytes(2)


def _code(field: _Field, value: float | None) -> int:
    unknown = 2**field.bits - 1
    if value is None or not math.isfinite(value):
        return unknown
    steps = (value - field.low) / field.step
    if field.name == "position_error_m":
        # A radius must never be understated.
        return min(math.ceil(steps), unknown)
    return min(max(round(steps), 0), unknown - 1)


def decode(payload: bytes) -> list[dict[str, Any]]:
    """The contacts of one message. Bytes after the checksum, which a modem may add as padding, are ignored."""
    if not payload or payload[0] >> 4 != VERSION:
        raise InputError(f"not a modem message of version {VERSION}")
    end = 1 + (payload[0] & 15) * _CONTACT_BYTES
    if len(payload) < end + 2 or crc_hqx(payload[:end], 0xFFFF) != int.from_bytes(payload[end : end + 2]):
        raise InputError("the modem message fails its checksum")
    contacts = []
    for start in range(1, end, _CONTACT_BYTES):
        bits, values = int.from_bytes(payload[start : start + _CONTACT_BYTES]), []
        for field in reversed(_FIELDS):
            bits, code = divmod(bits, 2**field.bits)
            values.append((field.name, None if code == 2**field.bits - 1 else round(field.low + code * field.step, 7)))
        contacts.append({"id": bits, **dict(reversed(values))})
    return contacts
