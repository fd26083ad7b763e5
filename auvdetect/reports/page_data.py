"""A mission as the JSON that the report's script reads."""

import base64
import hashlib
import io
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from auvdetect.records import Chip, Contact, Detection
from auvdetect.reports.mission import Mission, Source, usable_time
from auvdetect.reports.seabed import centre_of, layers_of, reason_of

_DECIMALS = {"lat": 7, "lon": 7, "time": 3, "spacing_m": 6, "cell_m": 4, "range_m": 4, "start_m": 4}
_CONTACT_FIELDS = ("id", "lat", "lon", "position_error_m", "score", "length_m", "width_m", "height_m", "looks")
_SIGHTING_FIELDS = ("side", "ping", "sample", "x", "y", "score", "lat", "lon", "ground_range_m")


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
    contacts = [_contact(contact, sightings) for contact in sorted(mission.contacts, key=lambda c: (-c.score, c.id))]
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
        "map": _map(mission),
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
    return _rounded({name: getattr(contact, name) for name in _CONTACT_FIELDS}) | {
        "sightings": [
            _rounded({name: getattr(seen, name) for name in _SIGHTING_FIELDS} | {"time": usable_time(seen.time)})
            | {"recording": index, "chip": seen.chip and _chip(seen.chip)}
            for index, seen in found
        ]
    }


def _chip(chip: Chip) -> dict[str, Any]:
    stream = io.BytesIO()
    Image.fromarray(chip.to_array()).save(stream, "JPEG", quality=85, optimize=True)
    return {"cell_m": chip.cell_m, "jpeg": base64.b64encode(stream.getvalue()).decode()}


def _recording(recording: Source, name: str) -> dict[str, Any]:
    drawn = bool(recording.waterfall.tiles)
    return {
        "name": name,
        "file": recording.file,
        "fingerprint": recording.fingerprint,
        "stream": None if recording.file else recording.stream,
        "times": recording.times,
        "poses": [_rounded(vars(point) | {"time": usable_time(point.time)}) for point in recording.track if drawn],
        "gaps": list(_gaps(recording)) if drawn else [],
        "tiles": [],
    }


def _gaps(recording: Source) -> Iterator[dict[str, Any]]:
    """What was not searched, in the waterfall's slant range. The nadir is plain to see, and is left out."""
    known = [(point.ping, point.altitude_m) for point in recording.track if point.altitude_m is not None]
    pings, altitudes = np.array(known or [(0, 0.0)]).T
    for record in recording.coverage:
        if reason_of(record) not in (None, "nadir"):
            altitude_m = float(np.interp(record.first_ping + record.pings / 2, pings, altitudes))
            range_m = recording.waterfall.tiles[recording.waterfall.tile_index(record.first_ping)].range_m
            near_m = min(math.hypot(record.near_m, altitude_m), range_m) if record.near_m else 0.0
            far_m = min(math.hypot(record.far_m, altitude_m), range_m) if record.far_m else range_m
            place = {"side": record.side, "first_ping": record.first_ping, "pings": record.pings}
            yield _rounded(place | {"near_m": near_m, "far_m": far_m, "reason": reason_of(record)})


def _map(mission: Mission) -> dict[str, Any] | None:
    layers = layers_of(record for recording in mission.recordings for record in recording.coverage)
    tracks: list[Any] = [
        [(point.lon, point.lat) for point in run]
        for recording in mission.recordings
        for placed, run in groupby(recording.track, lambda point: point.lat is not None and point.lon is not None)
        if placed
    ]
    points = [ring[0] for rings in layers.values() for ring in rings] + [track[0] for track in tracks]
    centre = centre_of(points + [(c.lon, c.lat) for c in mission.contacts if c.lat is not None and c.lon is not None])
    if centre is None:
        return None

    def short(shape: Any) -> Any:
        return np.round(shape, 7).tolist()

    return {
        "centre": centre,
        "layers": [{"reason": reason, "rings": [short(ring) for ring in rings]} for reason, rings in layers.items()],
        "tracks": [short(track) for track in tracks],
    }
