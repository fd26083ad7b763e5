"""What a log, an image, a journal or a model holds."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from auvdetect.files import PathLike
from auvdetect.formats import Input, InputOptions, find_inputs, is_image, is_log, open_input
from auvdetect.formats.folders import content_of, head_of, walk
from auvdetect.onboard.journal import describe_journal, is_journal
from auvdetect.onboard.text import missions_table
from auvdetect.records import PER_PING, SIDES
from auvdetect.words import iso_time, printable

# Of a log's settings of range and samples, the commonest are listed. Automatic ranging can make one for each ping.
_LISTED_SETTINGS = 16
_COUNTED_SETTINGS = 1024


def find_files(paths: list[str]) -> list[str]:
    """Paths with each folder replaced by its logs and images, unless it is a daemon's state folder."""
    files = []
    for path in paths:
        files += [path] if is_journal(path) else find_inputs(path)
    return files


def describe(path: PathLike, inputs: InputOptions | None = None) -> dict[str, Any]:
    """JSON-ready values, among them `path`, and `kind`: log, image, journal or model."""
    name, inputs = os.fspath(path), inputs or InputOptions()
    if is_journal(name):
        return {"path": name, "kind": "journal"} | describe_journal(name)
    if is_image(name):
        return {"path": name, "kind": "image"} | _describe_image(open_input(name, inputs))
    if _is_model(name):
        from auvdetect.model import load_model

        return {"path": name, "kind": "model"} | load_model(name).describe()
    return {"path": name, "kind": "log"} | _describe_log(open_input(name, inputs))


def _is_model(path: str) -> bool:
    if os.path.isdir(path) or is_log(path):
        return False
    return path.lower().endswith(".npz") or content_of(head_of(path)) == "ZIP archive"


def _describe_image(image: Input) -> dict[str, Any]:
    swath, facts = next(image.swaths(1)), image.facts()
    return facts | {
        "pings": facts["height"],
        "samples": swath.samples,
        "dtype": swath.dtype,
        "amplitude": swath.amplitude,
        "range_m": swath.range_m,
        "ping_spacing_m": swath.ping_spacing_m,
    }


class _Span:
    """The least and the greatest of one per-ping value, and how many pings have it."""

    def __init__(self) -> None:
        self.low, self.high, self.count = math.inf, -math.inf, 0

    def add(self, values: np.ndarray) -> None:
        known = values[np.isfinite(values)]
        self.low, self.high = float(known.min(initial=self.low)), float(known.max(initial=self.high))
        self.count += len(known)

    def ends(self, digits: int) -> list[float] | None:
        return [round(self.low, digits), round(self.high, digits)] if self.count else None


def _describe_log(log: Input) -> dict[str, Any]:
    spans = {name: _Span() for name in PER_PING}
    lon_from_0_to_360 = _Span()
    settings: Counter[tuple[float, int]] = Counter()
    sides: Counter[str] = Counter()
    for swath in log.swaths(256):
        for name in PER_PING:
            spans[name].add(getattr(swath, name))
        lon_from_0_to_360.add(swath.lon % 360)
        sides.update({side: swath.pings for side in SIDES if getattr(swath, side) is not None})
        setting = round(swath.range_m, 2), swath.samples
        if setting in settings or len(settings) < _COUNTED_SETTINGS:
            settings[setting] += swath.pings

    clock = spans["time"]
    commonest = [
        {"range_m": range_m, "samples": samples, "pings": pings}
        for (range_m, samples), pings in settings.most_common(_LISTED_SETTINGS)
    ]
    # Every log has these keys, in this order. Its reader fills in what only the format knows.
    common = {
        "format": None,
        "sonar": None,
        "bytes": _bytes_of(log.path),
        "pings": swath.first_ping + swath.pings,
        "sides": [side for side in SIDES if sides[side]],
        "frequency_khz": swath.frequency_hz / 1000 if swath.frequency_hz else None,
        "frequencies_khz": [swath.frequency_hz / 1000] if swath.frequency_hz else [],
        "range_m": commonest[0]["range_m"],
        "samples": commonest[0]["samples"],
        "settings": commonest,
        "dtype": swath.dtype,
        "geometry": swath.geometry,
        "port_order": None,
        "layback_m": swath.layback_m,
        "start": iso_time(clock.low),
        "end": iso_time(clock.high),
        "duration_s": round(clock.high - clock.low, 3) if clock.count else None,
        "pings_with": {name: spans[name].count for name in PER_PING if name != "lon"},
        "lat": spans["lat"].ends(7),
        "lon": _west_and_east(spans["lon"], lon_from_0_to_360),
        "altitude_m": spans["altitude_m"].ends(2),
        "speed_mps": spans["speed_mps"].ends(2),
        "skipped_bytes": 0,
    }
    return common | log.facts()


def _bytes_of(path: str) -> int:
    return sum(map(os.path.getsize, walk(path) if os.path.isdir(path) else [path]))


def _west_and_east(lon: _Span, lon_from_0_to_360: _Span) -> list[float] | None:
    """Across the antimeridian, west is the greater number."""
    if lon.high - lon.low > max(180, lon_from_0_to_360.high - lon_from_0_to_360.low):
        return [round(lon_from_0_to_360.low, 7), round(lon_from_0_to_360.high - 360, 7)]
    return lon.ends(7)


def as_text(description: dict[str, Any]) -> str:
    """A description for the terminal."""
    lines = list(_lines({name: value for name, value in description.items() if name not in ("path", "missions")}, "  "))
    if "missions" in description:
        lines += (f"  {line}" for line in missions_table(description["missions"]).splitlines())
    return "\n".join(map(printable, [description["path"], *lines]))


def _lines(values: dict[str, Any], indent: str) -> Iterator[str]:
    width = max(map(len, values), default=0) + 2
    for name, value in values.items():
        if isinstance(value, dict) and value:
            yield indent + name
            yield from _lines(value, indent + "  ")
        elif name in ("lat", "lon", "altitude_m", "speed_mps") and isinstance(value, list):
            yield f"{indent}{name:<{width}}{value[0]} to {value[1]}"
        else:
            yield f"{indent}{name:<{width}}{_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_text(item)}" for name, item in value.items()) or "-"
    if isinstance(value, list | tuple):
        separator = "; " if any(isinstance(item, dict) for item in value) else ", "
        return separator.join(map(_text, value)) or "-"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "-" if value is None else str(value)
