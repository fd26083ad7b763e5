"""The review file: an operator's verdicts, tied to the sonar data and not to one model's ids."""

import hashlib
import json
import math
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike, decode_text, read_at_most, write_atomic
from auvdetect.geometry import distance_m
from auvdetect.records import MAX_PING, MAX_SAMPLES, SIDES, Swath
from auvdetect.words import iso_time

FORMAT = "auvdetect-review"
VERSION = 1
MINE_LIKE, OTHER_OBJECT, FALSE_ALARM = VERDICTS = ("mine-like", "other-object", "false-alarm")
MAX_BYTES = 64 * 2**20
_FINGERPRINT_BYTES = 2**18
_SAME_PING_S = 0.25


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """Where an object shows in the data. From a journal, `file` is None and `stream` names the stream."""

    file: str | None = None
    fingerprint: str | None = None
    stream: str | None = None
    side: str
    ping: int
    sample: int
    time: float | None = None
    lat: float | None = None
    lon: float | None = None


@dataclass(frozen=True, kw_only=True)
class ReviewedObject:
    """A contact, or an object that the operator marked as `missed`. With a note alone, `verdict` is None.

    `mark` is the number under which the report shows a mark.
    """

    verdict: str | None
    note: str = ""
    missed: bool = False
    mark: int | None = None
    lat: float | None = None
    lon: float | None = None
    sightings: tuple[Sighting, ...]


@dataclass(frozen=True, kw_only=True)
class ExportedId:
    """An id that has left a report in a list or an export, and the object that it must go on meaning."""

    id: str
    sightings: tuple[Sighting, ...]


@dataclass(frozen=True, kw_only=True)
class ReviewedSighting:
    """One verdict at one place of one recording. Sightings of the same object share `object_index`."""

    verdict: str
    missed: bool
    object_index: int
    side: str
    ping: int
    sample: int
    lat: float | None
    lon: float | None


@dataclass(frozen=True)
class Review:
    """`models` holds the hashes of the models whose contacts the report listed, where the file says."""

    objects: tuple[ReviewedObject, ...]
    path: str = field(default="review", compare=False)
    exported: tuple[ExportedId, ...] = ()
    models: tuple[str, ...] = ()

    def sightings_in(self, path: PathLike, swaths: Iterable[Swath] = ()) -> list[ReviewedSighting]:
        """The verdicts that fall in the recording at `path`, in its own ping numbers.

        A file is known by its fingerprint, so it may have been moved or renamed. `swaths` are the recording's own, and
        are read only for a review made from a journal, whose sightings are tied to a log by time and position.
        """
        name, content = Path(path).name, fingerprint(path)
        judged = [(i, item, seen) for i, item in enumerate(self.objects) if item.verdict for seen in item.sightings]
        named = {seen.fingerprint for *_, seen in judged if (seen.file or "").casefold() == name.casefold()}
        if named and not named & {content, None}:
            message = f"{self.path}: its verdicts on {name} are for another file of that name, not for {path}"
            warnings.warn(message, InputWarning, stacklevel=2)
        pings = _pings_by_time([seen for *_, seen in judged if seen.file is None and seen.time is not None], swaths)
        for *_, seen in judged:
            by_name = seen.fingerprint is None and (seen.file or "").casefold() == name.casefold()
            if by_name or seen.fingerprint == content:
                pings[seen] = seen.ping
        return [
            ReviewedSighting(
                verdict=str(item.verdict),
                missed=item.missed,
                object_index=index,
                side=seen.side,
                ping=pings[seen],
                sample=seen.sample,
                lat=seen.lat,
                lon=seen.lon,
            )
            for index, item, seen in judged
            if seen in pings
        ]

    def save(self, path: PathLike) -> None:
        objects, exported = [asdict(item) for item in self.objects], [asdict(item) for item in self.exported]
        for seen in (seen for item in objects + exported for seen in item["sightings"] if seen["time"] is not None):
            seen["time"] = iso_time(seen["time"])
        model = {"model": ", ".join(self.models)} if self.models else {}
        document = {"format": FORMAT, "version": VERSION, **model, "exported": exported, "objects": objects}
        write_atomic(path, json.dumps(document, indent=1) + "\n")


def fingerprint(path: PathLike) -> str:
    """A hash of an image, or of the first 256 KiB of a log, so that a copy cut short is still that log.

    A log that is a folder is known by the start of its largest file.
    """
    try:
        if Path(path).is_dir() and (files := sorted(part for part in Path(path).iterdir() if part.is_file())):
            start = read_at_most(max(files, key=lambda part: part.stat().st_size), _FINGERPRINT_BYTES)
            return hashlib.sha256(start).hexdigest()[:16]
        with open(path, "rb") as stream:
            if Path(path).suffix.lower() in (".xtf", ".jsf"):
                return hashlib.sha256(stream.read(_FINGERPRINT_BYTES)).hexdigest()[:16]
            return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from error


def _pings_by_time(sightings: list[Sighting], swaths: Iterable[Swath]) -> dict[Sighting, int]:
    """For each sighting, the ping sent at its time by a sonar within range of its position."""
    if not sightings:
        return {}
    times = np.array([seen.time for seen in sightings])
    best: dict[Sighting, tuple[float, int, int]] = {}
    for swath in swaths:
        timed = np.flatnonzero(np.isfinite(swath.time))
        if not len(timed):
            continue
        clock = swath.time[timed]
        for index in np.flatnonzero((times >= clock.min() - _SAME_PING_S) & (times <= clock.max() + _SAME_PING_S)):
            seen, lags = sightings[index], np.abs(clock - times[index]).round(3)
            for row in timed[lags <= min(lags.min(), _SAME_PING_S)]:
                # A coarse clock gives several pings one time; then the sighting's own number decides.
                ping = swath.first_ping + int(row)
                rank = float(lags.min()), abs(ping - seen.ping), ping
                if _within_range(seen, swath, row) and rank < best.get(seen, (math.inf, 0, 0)):
                    best[seen] = rank
    return {seen: rank[2] for seen, rank in best.items()}


def _within_range(seen: Sighting, swath: Swath, row: int) -> bool:
    lat, lon = swath.lat[row], swath.lon[row]
    if getattr(swath, seen.side) is None or seen.sample >= swath.samples:
        return False
    if seen.lat is None or seen.lon is None or not np.isfinite(lat + lon) or lat == lon == 0:
        return True
    offset_m = swath.layback_m + math.hypot(swath.offset_forward_m, swath.offset_starboard_m)
    return distance_m(lat, lon, seen.lat, seen.lon) <= swath.range_m + offset_m + 25


def load_review(path: PathLike) -> Review:
    """Read a review file, as the report saves it. Keys that this version does not know are ignored."""
    return parse_review(read_at_most(path, MAX_BYTES + 1), path)


def parse_review(content: bytes, path: PathLike) -> Review:
    """The review in these bytes. `path` names them in messages."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: not a review file: it is larger than {MAX_BYTES >> 20} MiB")
    try:
        document = json.loads(decode_text(content, "cp1252"))
    except json.JSONDecodeError as error:
        if FORMAT in error.doc and error.doc.count("{") > error.doc.count("}"):
            raise InputError(f"{path}: line {error.lineno}: the review is cut off or damaged; copy it again") from None
        raise InputError(f"{path}: line {error.lineno}: not a review file: {error.msg}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: not a review file: it is not JSON text") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'{path}: not a review file: it lacks "format": "{FORMAT}"')
    top = _Fields(document, str(path))
    if (version := top.whole("version", 1, 10**6)) > VERSION:
        raise InputError(f"{path}: review version {version} is newer than this auvdetect reads ({VERSION}); upgrade it")
    exported = top.each("exported", "exported id") if document.get("exported") is not None else ()
    objects = tuple(_object(item) for item in top.each("objects", "object"))
    models = re.findall(r"[^,\s]+", model) if isinstance(model := document.get("model"), str) else ()
    return Review(objects, str(path), tuple(map(_exported_id, exported)), tuple(models))


def _sightings(item: "_Fields") -> tuple[Sighting, ...]:
    if not (sightings := tuple(_sighting(seen) for seen in item.each("sightings", "sighting"))):
        raise item.fault("sightings", "a list of at least one")
    return sightings


def _exported_id(item: "_Fields") -> ExportedId:
    if not re.fullmatch("M?[0-9]{1,15}", name := item.text("id") or ""):
        raise item.fault("id", 'like "12" or "M3"')
    return ExportedId(id=name, sightings=_sightings(item))


def _object(item: "_Fields") -> ReviewedObject:
    sightings, mark = _sightings(item), item.values.get("mark")
    if not isinstance(missed := item.values.get("missed", False), bool):
        raise item.fault("missed", "true or false")
    return ReviewedObject(
        verdict=None if item.values.get("verdict") is None else item.choice("verdict", VERDICTS),
        note=item.text("note") or "",
        missed=missed,
        mark=mark if type(mark) is int and mark > 0 else None,
        lat=item.degrees("lat", 90),
        lon=item.degrees("lon", 180),
        sightings=sightings,
    )


def _sighting(seen: "_Fields") -> Sighting:
    if seen.text("file") is None and seen.text("stream") is None:
        raise seen.fault("file", "given, or else stream")
    return Sighting(
        file=seen.text("file"),
        fingerprint=seen.text("fingerprint"),
        stream=seen.text("stream"),
        side=seen.choice("side", SIDES),
        ping=seen.whole("ping", 0, MAX_PING),
        sample=seen.whole("sample", 0, MAX_SAMPLES),
        time=seen.time("time"),
        lat=seen.degrees("lat", 90),
        lon=seen.degrees("lon", 180),
    )


@dataclass(frozen=True)
class _Fields:
    """One JSON object, and where it stands in the file for the sake of messages."""

    values: dict[str, Any]
    where: str

    def fault(self, key: str, expected: str) -> InputError:
        return InputError(f"{self.where}: {key} must be {expected}")

    def each(self, key: str, noun: str) -> Iterator["_Fields"]:
        items = self.values.get(key)
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise self.fault(key, "a list of {...}")
        return (_Fields(item, f"{self.where}: {noun} {number}") for number, item in enumerate(items, 1))

    def text(self, key: str) -> str | None:
        if not isinstance(value := self.values.get(key), str | None):
            raise self.fault(key, "text")
        return value

    def choice(self, key: str, choices: tuple[str, ...]) -> str:
        value = "-".join(str(self.values.get(key)).lower().replace("_", " ").split())
        if value not in choices:
            raise self.fault(key, f"one of {', '.join(choices)}")
        return value

    def whole(self, key: str, low: int, high: int) -> int:
        if type(value := self.values.get(key)) is not int or not low <= value <= high:
            raise self.fault(key, f"a whole number from {low} to {high}")
        return value

    def degrees(self, key: str, limit: int) -> float | None:
        if (value := self.values.get(key)) is None:
            return None
        if type(value) not in (int, float) or not -limit <= value <= limit:
            raise self.fault(key, f"a number from -{limit} to {limit}")
        return float(value)

    def time(self, key: str) -> float | None:
        if (value := self.values.get(key)) is None:
            return None
        try:
            moment = datetime.fromisoformat(value)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (TypeError, ValueError, OverflowError):
            raise self.fault(key, "an ISO 8601 time") from None
