"""A report's contents as the JSON that its script reads."""

import base64
import hashlib
import io
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from auvdetect.detect.coverage import in_searched, totals
from auvdetect.detect.coverage.reasons import MEANINGS, REMEDIES, reason_of
from auvdetect.onboard.ship_view import ANOTHER_OBJECT_M
from auvdetect.records import Change, Chip, Contact, Coverage, Detection
from auvdetect.shore.report.contents import (
    NEVER_REACHED,
    ReportContents,
    ReportedChanges,
    ReportedRecording,
    usable_time,
)
from auvdetect.shore.report.page.map import map_data
from auvdetect.shore.report.page.summary import summarise
from auvdetect.shore.waterfall import Tile

Json = dict[str, Any]

# Every other number keeps two decimals.
_DECIMALS = {"lat": 7, "lon": 7, "time": 3, "spacing_m": 6, "cell_m": 4, "range_m": 4, "start_m": 4}
_SIZES = ("length_m", "width_m", "height_m")
_CONTACT_FIELDS = ("id", "lat", "lon", "position_error_m", "score", *_SIZES, "looks", "chances", "depth_m", "made")
_SIGHTING_FIELDS = ("side", "ping", "sample", "x", "y", "score", "lat", "lon", "ground_range_m", "length_m", "height_m")
_CHANGE_FIELDS = ("id", "lat", "lon", *_SIZES, "change", "reason", "seen_in")
_BAND_FIELDS = ("side", "first_ping", "pings", "near_m", "far_m")
# A chip has its object this share of the way from its near edge, which leaves the more room for the shadow.
_CHIP_NEAR_SHARE = 24.5 / 64
_MEANINGS = MEANINGS | {
    NEVER_REACHED: "It lies between the swaths, or in a part of the task area that was not flown",
    "outside the swath": "It is beyond the sonar's range, or so near its end that a shadow has no room",
}


def recording_names(contents: ReportContents) -> list[str]:
    """The shortest names that tell the recordings apart: folders appear only where file names repeat."""
    uses = Counter(recording.file for recording in contents.recordings)
    paths = [Path(recording.stream).absolute().parts for recording in contents.recordings if recording.file]
    shared_folders = next((depth for depth, parts in enumerate(zip(*paths, strict=False)) if len(set(parts)) > 1), 0)
    names = []
    for recording in contents.recordings:
        if not recording.file:
            names.append(recording.stream)
        elif uses[recording.file] == 1:
            names.append(recording.file)
        else:
            names.append("/".join(Path(recording.stream).absolute().parts[shared_folders:]))
    return names


def page_data(contents: ReportContents) -> Json:
    """All that the page shows. An open page takes any of these keys anew, through its script's `app.update`."""
    names = recording_names(contents)
    reasons = {*map(reason_of, contents.coverage), NEVER_REACHED if contents.seabed.never_reached else None}
    return {
        "key": _storage_key(contents),
        "stem": contents.stem,
        "model": contents.model,
        "threshold": contents.threshold,
        "lowest_score": contents.lowest_score,
        "slider_range": contents.slider_range,
        "summary": asdict(summarise(contents, names)),
        "summed_searched_m2": totals(contents.coverage).searched_m2,
        "recordings": [_recording(recording, name) for recording, name in zip(contents.recordings, names, strict=True)],
        "contacts": _contacts(contents),
        "another_object_m": ANOTHER_OBJECT_M,
        "changes": _changes(contents.changes) if contents.changes else None,
        "reasons": sorted(reason for reason in reasons if reason),
        "meanings": _MEANINGS,
        "remedies": REMEDIES,
        "map": map_data(contents),
    }


def _storage_key(contents: ReportContents) -> str:
    """The browser keeps verdicts under this key, so a report made again from the same data finds them."""
    identity = contents.journal
    if not identity:
        identity = " ".join(sorted(recording.fingerprint or recording.stream for recording in contents.recordings))
    return hashlib.sha256(identity.encode()).hexdigest()[:16]


def _contacts(contents: ReportContents) -> list[Json]:
    """In order of rank, each with its sightings, best first."""
    detections: dict[int, Detection] = {}
    recording_of: dict[int, int] = {}
    searched_ids: set[int] = set()
    for index, recording in enumerate(contents.recordings):
        searched_ids.update(seen.id for seen in in_searched(recording.detections, recording.coverage))
        for detection in recording.detections:
            detections[detection.id], recording_of[detection.id] = detection, index

    rows = []
    in_order = sorted(contents.contacts, key=lambda contact: (contact.rank or 0, -contact.score, contact.id))
    for place, contact in enumerate(in_order, 1):
        best_first = sorted((detections[found] for found in contact.detections), key=lambda seen: -seen.score)
        row = _contact(contact)
        row["sightings"] = [_sighting(seen, recording_of[seen.id]) for seen in best_first]
        row["rank"] = contact.rank or place
        # The highest threshold at which it counts as an alarm in searched seabed.
        row["searched_score"] = next((float(seen.score) for seen in best_first if seen.id in searched_ids), None)
        if contents.changes and isinstance(contact, Change):
            before, after = contents.changes.pictures.get(contact.id, (None, None))
            row |= {"change": contact.change, "reason": contact.reason, "before": _chip(before), "after": _chip(after)}
        rows.append(row)
    return rows


def _contact(contact: Contact) -> Json:
    times = {"first_time": usable_time(contact.first_time), "last_time": usable_time(contact.last_time)}
    return _rounded(_fields(contact, _CONTACT_FIELDS) | times)


def _sighting(seen: Detection, recording_index: int) -> Json:
    values = _rounded(_fields(seen, _SIGHTING_FIELDS) | {"time": usable_time(seen.time)})
    return values | {"recording": recording_index, "chip": _chip(seen.chip)}


def _changes(changes: ReportedChanges) -> list[Json]:
    """All but what stayed the same."""
    rows = []
    for record in changes.records:
        if record.change != "unchanged":
            before, after = changes.pictures.get(record.id, (None, None))
            rows.append(_rounded(_fields(record, _CHANGE_FIELDS)) | {"before": _chip(before), "after": _chip(after)})
    return rows


def _chip(chip: Chip | None) -> Json | None:
    if chip is None:
        return None
    jpeg = io.BytesIO()
    Image.fromarray(chip.to_array()).save(jpeg, "JPEG", quality=85, optimize=True)
    near_m = round(_CHIP_NEAR_SHARE * chip.width * chip.cell_m, 3)
    return {"cell_m": chip.cell_m, "near_m": near_m, "jpeg": base64.b64encode(jpeg.getvalue()).decode()}


def _recording(recording: ReportedRecording, name: str) -> Json:
    # Poses and bands serve only to draw on the waterfall.
    poses, bands = [], []
    if recording.waterfall.tiles:
        poses = [_rounded(vars(point) | {"time": usable_time(point.time)}) for point in recording.track]
        bands = [_band(record) for record in recording.coverage]
    return {
        "name": name,
        "file": recording.file,
        "fingerprint": recording.fingerprint,
        "stream": None if recording.file else recording.stream,
        "times": recording.times,
        "poses": poses,
        "bands": bands,
        "columns": recording.columns,
        "dropouts": {dropout.next_ping: dropout.describe() for dropout in recording.dropouts},
        "tiles": [_tile(tile) for tile in recording.waterfall.tiles],
    }


def _tile(tile: Tile) -> Json:
    return _rounded(asdict(tile)) | {"jpeg": base64.b64encode(tile.jpeg).decode()}


def _band(record: Coverage) -> Json:
    return _rounded(_fields(record, _BAND_FIELDS)) | {"reason": reason_of(record)}


def _fields(record: object, names: Iterable[str]) -> Json:
    return {name: getattr(record, name) for name in names}


def _rounded(values: Json) -> Json:
    return {name: _json_value(name, value) for name, value in values.items()}


def _json_value(name: str, value: Any) -> Any:
    if isinstance(value, np.integer):
        return int(value)
    if not isinstance(value, float | np.floating):
        return value
    if not math.isfinite(value):
        return None
    if name == "score":
        return float(value)  # Exact, so that the slider and the detector agree on who passes.
    return round(float(value), _DECIMALS.get(name, 2))
