"""The mission report: one HTML file that holds its own script, style and pictures."""

import base64
import hashlib
import json
import math
from dataclasses import replace
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from auvdetect import __version__
from auvdetect.shore.report.contents import ReportContents
from auvdetect.shore.report.page.data import Json, page_data

MAX_BYTES = 45_000_000
# One script is made of these, in this order.
_MODEL_SCRIPTS = [
    *("common", "canvas", "gestures", "recordings", "picture"),
    *("review", "matching", "ids", "merge", "files", "figures"),
]
_VIEW_SCRIPTS = [
    *("summary", "list", "threshold", "detail", "legend", "seabed", "map"),
    *("waterfall", "finder", "changes", "exports", "divers"),
]
_DRIVER_SCRIPTS = ["app", "keys", "main"]
_COMPACT_JSON: dict[str, Any] = {"separators": (",", ":"), "allow_nan": False}
_BASE64_GROWTH = 4 / 3


def render_report(contents: ReportContents, max_bytes: int = MAX_BYTES) -> str:
    """The page. To stay near `max_bytes` the waterfall loses resolution; contacts and coverage lose nothing."""
    data = page_data(contents)
    waterfall_bytes = _BASE64_GROWTH * sum(recording.waterfall.nbytes for recording in contents.recordings)
    other_bytes = len(json.dumps(data, **_COMPACT_JSON)) - waterfall_bytes
    room_bytes = max(max_bytes - other_bytes, max_bytes // 4)
    if waterfall_bytes > room_bytes:
        scale = 0.95 * math.sqrt(room_bytes / waterfall_bytes)
        recordings = [replace(part, waterfall=part.waterfall.scaled(scale)) for part in contents.recordings]
        data = page_data(replace(contents, recordings=recordings))
    return _render(contents, data, has_waterfall=waterfall_bytes > 0, is_live=False)


def render_live_page(title: str, data: Json) -> str:
    """The same page for `auvdetect watch`. It opens with `data`, and asks its server for the rest."""
    frame = ReportContents(title=title, recordings=(), contacts=(), model="", threshold=0.0, lowest_score=0.0)
    return _render(frame, data, has_waterfall=False, is_live=True)


def _render(contents: ReportContents, data: Json, *, has_waterfall: bool, is_live: bool) -> str:
    live = ["live"] if is_live else []
    scripts = [_template(f"{name}.js") for name in (*_MODEL_SCRIPTS, *_VIEW_SCRIPTS, *_DRIVER_SCRIPTS, *live)]
    script = "\n".join(['"use strict";', *scripts])
    style = "".join(_template(f"{name}.css") for name in ("report", *live, "print"))
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = _COMPACT_JSON
    return environment.from_string(_template("report.html")).render(
        report=contents,
        data=data,
        has_map=data["map"] is not None,
        has_waterfall=has_waterfall,
        is_live=is_live,
        script=script,
        script_hash=_policy_hash(script),
        style=style,
        style_hash=_policy_hash(style),
        version=__version__,
    )


def _template(name: str) -> str:
    return (files("auvdetect.shore.report.page") / "templates" / name).read_text(encoding="utf-8")


def _policy_hash(text: str) -> str:
    """Lets the browser run this text and no other, whatever a file name or a note may hold."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
