"""Events as lines of text."""

import base64
import json
import math
from datetime import UTC, datetime
from typing import Any

from auvdetect.errors import InputError
from auvdetect.onboard import modem

HEADING = f"{'seq':>7}  {'type':<9}  {'score':>5}  {'lat':>11}  {'lon':>12}  details"


def json_line(event: dict[str, Any]) -> str:
    """As in files, `time` is ISO 8601. Binaries are base64, and a modem message comes with its decoded `contacts`."""
    fields: dict[str, Any] = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in event.items()
    }
    if fields.get("time") is not None:
        fields["time"] = _iso(fields["time"])
    if event["type"] == "modem":
        fields["contacts"] = _decoded(event)
    return json.dumps(fields, default=lambda binary: base64.b64encode(binary).decode())


def _iso(time: float) -> str | None:
    try:
        return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    except (ValueError, OverflowError, OSError):
        return None


def _decoded(event: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        return modem.decode(event.get("payload", b""))
    except InputError:
        return []


def table_line(event: dict[str, Any]) -> str:
    """One row under `HEADING`."""
    score, lat, lon = (
        _number(event.get(key), form) for key, form in (("score", ".2f"), ("lat", ".6f"), ("lon", ".6f"))
    )
    details = "".join(letter if letter.isprintable() else "?" for letter in _details(event))
    return f"{event.get('seq') or '-':>7}  {event['type']:<9}  {score:>5}  {lat:>11}  {lon:>12}  {details}"


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _details(event: dict[str, Any]) -> str:
    size = " x ".join(_number(event.get(key), ".1f") for key in ("length_m", "width_m", "height_m"))
    match event["type"]:
        case "detection":
            return "{stream} {side} ping {ping} sample {sample}, ".format_map(event) + f"{size} m"
        case "contact":
            ended = f", replaces {', '.join(map(str, event['replaces']))}" if event.get("replaces") else ""
            return f"contact {event['id']}, looks {event['looks']}, {size} m{ended}"
        case "coverage":
            band = "" if event["far_m"] is None else f", {_number(event['near_m'], '.1f')}-{event['far_m']:.1f} m"
            state = "searched" if event["searched"] else f"NOT SEARCHED ({event['reason']})"
            return "{stream} {side} pings {first_ping}+{pings}".format_map(event) + f"{band}: {state}"
        case "modem":
            return f"contacts {', '.join(str(one['id']) for one in _decoded(event))}: {event['payload'].hex()}"
    shown = {key: value for key, value in event.items() if key not in ("v", "type") and value is not None}
    return " ".join(f"{key}={round(value, 2) if isinstance(value, float) else value}" for key, value in shown.items())
