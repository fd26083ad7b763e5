"""A mission as the JSON that the report's script reads."""

import base64
import hashlib
import io
import math
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from auvdetect.detect.coverage.reasons import MEANINGS, REMEDIES, reason_of
from auvdetect.records import Change, Chip, Contact, Coverage, Detection
from auvdetect.shore.report.mission import Changes, Mission, Source, usable_time
from auvdetect.shore.report.page_map import map_data

_DECIMALS = {"lat": 7, "lon": 7, "time": 3, "spacing_m": 6, "cell_m": 4, "range_m": 4, "start_m": 4}
_SIZES = ("length_m", "width_m", "height_m")
_CONTACT_FIELDS = ("id", "lat", "lon", "position_error_m", "score", *_SIZES, "looks", "chances", "depth_m")
_SIGHTING_FIELDS = ("side", "ping", "sample", "x", "y", "score", "lat", "lon", "ground_range_m", "length_m", "height_m")
# A chip has its object this share of the way from its near edge, which leaves the more room for the shadow.
_CHIP_NEAR = 24.5 / 64
_MEANINGS = MEANINGS | {
    "between lanes": "No swath reached it: it lies between lanes, or in the task area beyond them",
    "outside the swath": "It is beyond the sonar's range, or so near its end that a shadow has no room",
}


def names_of(mission: Mission) -> list[str]:
    """The shortest names that tell the recordings apart: folders appear only where file names repeat."""
    counts = Counter(recording.file for recording in mission.recordings)
    paths = [Path(recording.stream).absolute().parts for recording in mission.recordings if recording.file]
    common = next((depth for depth, parts in enumerate(zip(*paths, strict=False)) if len(set(parts)) > 1), 0)
    return [
        (recording.file or recording.stream)
        if not recording.file or counts[recording.file] == 1
        else "/".join(Path(recording.stream).absolute().parts[common:])
        for recording in mission.recordings
    ]


def page_data(mission: Mission, names: list[str]) -> dict[str, Any]:
    """Everything but the waterfall's pictures, which are added once it is known what room is left for them."""
    sightings = {
        detection.id: (index, detection)
        for index, recording in enumerate(mission.recordings)
        for detection in recording.detections
    }
    ranked = sorted(mission.contacts, key=lambda contact: (contact.rank or 0, -contact.score, contact.id))
    contacts = [_contact(contact, sightings) | {"rank": contact.rank or rank} for rank, contact in enumerate(ranked, 1)]
    if changes := mission.changes:
        for contact, values in zip(ranked, contacts, strict=True):
            if isinstance(contact, Change):
                before = changes.pictures.get(contact.id, (None, None))[0]
                values |= {"change": contact.change, "reason": contact.reason, "before": before and _chip(before)}
    recorded = {reason_of(record) for record in mission.coverage}
    # The browser keeps verdicts under this key, so a report made again from the same data finds them.
    identity = mission.journal or " ".join(sorted(str(recording.fingerprint) for recording in mission.recordings))
    return {
        "key": hashlib.sha256(identity.encode()).hexdigest()[:16],
        "stem": mission.stem,
        "model": mission.model,
        "threshold": mission.threshold,
        "lowest_score": mission.lowest_score,
        "recordings": [_recording(recording, name) for recording, name in zip(mission.recordings, names, strict=True)],
        "contacts": contacts,
        "changes": changes and _changes(changes),
        "reasons": sorted(filter(None, {*recorded, *mission.seabed.unrecorded})),
        "meanings": _MEANINGS,
        "remedies": REMEDIES,
        "map": map_data(mission),
    }


def tile_data(recording: Source, scale: float) -> list[dict[str, Any]]:
    tiles = (recording.waterfall if scale == 1 else recording.waterfall.scaled(scale)).tiles
    return [_rounded(asdict(tile)) | {"jpeg": base64.b64encode(tile.jpeg).decode()} for tile in tiles]


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    """Scores stay exact, so that the slider and the detector agree on who passes."""

    def tidy(name: str, value: Any) -> Any:
        if not isinstance(value, float | np.floating):
            return int(value) if isinstance(value, np.integer) else value
        if not math.isfinite(value):
            return None
        return float(value) if name == "score" else round(float(value), _DECIMALS.get(name, 2))

    return {name: tidy(name, value) for name, value in values.items()}


def _contact(contact: Contact, sightings: dict[int, tuple[int, Detection]]) -> dict[str, Any]:
    found = sorted((sightings[number] for number in contact.detections), key=lambda pair: -pair[1].score)
    times = {"first_time": usable_time(contact.first_time), "last_time": usable_time(contact.last_time)}
    return _rounded({name: getattr(contact, name) for name in _CONTACT_FIELDS} | times) | {
        "sightings": [
            _rounded({name: getattr(seen, name) for name in _SIGHTING_FIELDS} | {"time": usable_time(seen.time)})
            | {"recording": index, "chip": seen.chip and _chip(seen.chip)}
            for index, seen in found
        ]
    }


def _changes(changes: Changes) -> list[dict[str, Any]]:
    """All but what stayed the same."""
    rows = []
    for record in changes.records:
        if record.change != "unchanged":
            before, after = (chip and _chip(chip) for chip in changes.pictures.get(record.id, (None, None)))
            names = ("id", "lat", "lon", *_SIZES, "change", "reason", "seen_in")
            rows.append(_rounded({name: getattr(record, name) for name in names}) | {"before": before, "after": after})
    return rows


def _chip(chip: Chip) -> dict[str, Any]:
    stream = io.BytesIO()
    Image.fromarray(chip.to_array()).save(stream, "JPEG", quality=85, optimize=True)
    near_m = round(_CHIP_NEAR * chip.width * chip.cell_m, 3)
    return {"cell_m": chip.cell_m, "near_m": near_m, "jpeg": base64.b64encode(stream.getvalue()).decode()}


def _recording(recording: Source, name: str) -> dict[str, Any]:
    drawn = bool(recording.waterfall.tiles)
    return {
        "name": name,
        "file": recording.file,
        "fingerprint": recording.fingerprint,
        "stream": None if recording.file else recording.stream,
        "times": recording.times,
        "poses": [_rounded(vars(point) | {"time": usable_time(point.time)}) for point in recording.track if drawn],
        "bands": [_band(record) for record in recording.coverage if drawn],
        "columns": recording.columns,
        "tiles": [],
    }


def _band(record: Coverage) -> dict[str, Any]:
    place = {name: getattr(record, name) for name in ("side", "first_ping", "pings", "near_m", "far_m")}
    return _rounded(place) | {"reason": reason_of(record)}
