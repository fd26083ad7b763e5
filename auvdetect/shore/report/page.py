"""The mission report: one HTML file that holds its own script, style and pictures."""

import base64
import hashlib
import json
import math
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from auvdetect import __version__
from auvdetect.shore.report.mission import Mission
from auvdetect.shore.report.page_data import names_of, page_data, tile_data
from auvdetect.shore.report.page_summary import summarise

MAX_BYTES = 45_000_000
# One script is made of these, in this order: the model, then the views, then what drives them.
_SCRIPTS = [
    *("common", "canvas", "gestures", "recordings", "picture", "review", "matching", "ids", "merge", "files"),
    *("list", "threshold", "detail", "legend", "seabed", "map", "waterfall", "finder", "changes", "exports", "divers"),
    *("app", "keys", "main"),
]


def render_report(mission: Mission, max_bytes: int = MAX_BYTES) -> str:
    """The page. To stay near `max_bytes` the waterfall loses resolution; contacts and coverage lose nothing."""
    names = names_of(mission)
    data = page_data(mission, names)
    compact = {"separators": (",", ":"), "allow_nan": False}
    room = max(max_bytes - len(json.dumps(data, **compact)), max_bytes // 4)  # type: ignore[arg-type]
    needed = 4 / 3 * sum(recording.waterfall.nbytes for recording in mission.recordings)
    scale = 1.0 if needed <= room else 0.95 * math.sqrt(room / needed)
    for recording, values in zip(mission.recordings, data["recordings"], strict=True):
        values["tiles"] = tile_data(recording, scale)

    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = compact
    script = "\n".join(['"use strict";', *(_source(f"{name}.js") for name in _SCRIPTS)])
    style = _source("report.css") + _source("print.css")
    return environment.from_string(_source("report.html")).render(
        mission=mission,
        summary=summarise(mission, names),
        data=data,
        has_map=data["map"] is not None,
        has_waterfall=needed > 0,
        script=script,
        script_hash=_policy_hash(script),
        style=style,
        style_hash=_policy_hash(style),
        version=__version__,
    )


def _source(name: str) -> str:
    return (files("auvdetect.shore.report") / "templates" / name).read_text(encoding="utf-8")


def _policy_hash(text: str) -> str:
    """Lets the browser run this text and no other, whatever a file name or a note may hold."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
