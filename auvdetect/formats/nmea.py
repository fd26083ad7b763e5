"""NMEA 0183 sentences as navigation."""

import math
import operator
import re
from datetime import UTC, datetime
from functools import reduce

from auvdetect.navigation.merging import COMPASS, MAGNETIC, Navigation

KNOT_MPS = 1852 / 3600
_DAY_S = 86_400
_MAX_LINE = 512
_SENTENCE = re.compile(rb"\$([A-Z]{2}([A-Z]{3}),([ -#%-)+-~]*))(?:\*([0-9A-Fa-f]{2}))?[ \0]*$")


class Nmea:
    """A message's time is the sentence's own in seconds of the day, or NaN if it has none.

    Each talker is a source of its own, so that whoever merges them follows one at a time.
    """

    def __init__(self) -> None:
        self._rest = b""
        self._checksummed = False
        self._last_dated: float | None = None
        self.damaged = 0

    def feed(self, data: bytes, last: bool = False) -> list[Navigation]:
        *lines, rest = re.split(rb"[\r\n]+", self._rest + data + (b"\n" if last else b""))
        self._rest, messages = rest[-_MAX_LINE:], []
        for line in filter(None, lines):
            try:
                message = self._decode(line[-_MAX_LINE:])
            except (ValueError, IndexError):
                self.damaged += 1
                continue
            if message and message.quantities():
                messages.append(message)
        return messages

    def dated(self, seconds: float, now: float) -> float:
        """Seconds of the day as UTC seconds, on the day that puts them nearest the last RMC, or else nearest `now`."""
        near = now if self._last_dated is None else self._last_dated
        return seconds + round((near - seconds) / _DAY_S) * _DAY_S

    def _decode(self, line: bytes) -> Navigation | None:
        if not (match := _SENTENCE.search(line)):
            if line.startswith((b"$P", b"!")):  # A maker's own sentences, and AIS
                return None
            raise ValueError("not a sentence")
        # From a talker that sends checksums, a sentence without one has been cut short.
        if int(match[4], 16) != reduce(operator.xor, match[1]) if match[4] else self._checksummed:
            raise ValueError("bad checksum")
        self._checksummed |= bool(match[4])
        message = self._message_of(match[2], match[3].decode().split(","))
        return message and message._replace(source=f"nmea {match[1][:2].decode()}{message.source}")

    def _message_of(self, kind: bytes, fields: list[str]) -> Navigation | None:
        if kind == b"GGA" and fields[5] not in ("", "0"):
            return Navigation(_time(fields[0]), *_position(fields[1:5]))
        if kind == b"GLL" and fields[5] == "A":
            return Navigation(_time(fields[4]), *_position(fields[:4]))
        if kind == b"RMC" and fields[1] == "A":
            if fields[8] and math.isfinite(seconds := _time(fields[0])):
                self._last_dated = datetime.strptime(fields[8], "%d%m%y").replace(tzinfo=UTC).timestamp() + seconds
            return Navigation(_time(fields[0]), *_position(fields[2:6]), speed_mps=_number(fields[6]) * KNOT_MPS)
        if kind == b"VTG":
            return Navigation(math.nan, speed_mps=_number(fields[4]) * KNOT_MPS)
        if kind == b"HDT" or (kind == b"THS" and fields[1] != "V"):
            return Navigation(math.nan, heading_deg=_number(fields[0]))
        if kind == b"HDG":
            corrections = (_signed(fields[at], fields[at + 1], "E", "W") for at in (1, 3) if fields[at])
            source = COMPASS if fields[3] else MAGNETIC  # Only the variation makes it true.
            return Navigation(math.nan, heading_deg=_number(fields[0]) + sum(corrections), source=source)
        if kind in (b"DBT", b"DPT"):  # The water below the transducer
            return Navigation(math.nan, altitude_m=_number(fields[2 if kind == b"DBT" else 0]))
        return None


def _number(text: str) -> float:
    return float(text) if text else math.nan


def _signed(text: str, letter: str, plus: str, minus: str) -> float:
    return float(text) * (1, -1)[(plus, minus).index(letter)]


def _time(text: str) -> float:
    if not re.fullmatch(r"[0-2]\d[0-5]\d[0-6]\d(\.\d*)?", text):
        return math.nan
    return int(text[:2]) * 3600 + int(text[2:4]) * 60 + float(text[4:])


def _position(fields: list[str]) -> tuple[float, float]:
    """From degrees and minutes, written as one number."""
    position = []
    for value in (_signed(fields[0], fields[1], "N", "S"), _signed(fields[2], fields[3], "E", "W")):
        degrees, minutes = divmod(abs(value), 100)
        if not minutes < 60:
            raise ValueError("not degrees and minutes")
        position.append(math.copysign(degrees + minutes / 60, value))
    return position[0], position[1]
