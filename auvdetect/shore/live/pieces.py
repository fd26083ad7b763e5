"""The page's data in pieces that are named by their content, so that a browser fetches only those that it lacks.

The `outline` is the data with each long list replaced by `{"pieces": [name, ...]}`. A piece is a JSON list, and the
pieces joined end to end give the long list back. Records only add to a list's end, so most pieces never change.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from auvdetect.shore.report.page.data import Json

# An answer ends with the piece that takes it past this size.
MAX_ANSWER_BYTES = 500_000
_RINGS_A_PIECE, _POINTS_A_PIECE = 100, 400


class Showing(NamedTuple):
    """`data` is what `page_data` gives."""

    title: str
    data: Json


class Pieces:
    """It does not change once made. `version` names the whole, and `empty` is the data with no long list filled."""

    def __init__(self, showing: Showing) -> None:
        self.title, self._pieces = showing.title, dict[str, bytes]()
        data = showing.data
        # A contact's rank is its place in the list. Left in, one new contact would change every piece.
        contacts = [{name: value for name, value in row.items() if name != "rank"} for row in data["contacts"]]
        outline = data | {"contacts": self._cut(contacts, 1), "map": data["map"] and self._cut_map(data["map"])}
        self.outline = to_json(outline)
        self.version = _name_of(self.outline)
        self.empty: Json = json.loads(self.outline, object_hook=lambda value: [] if "pieces" in value else value)
        # A recording comes with its contacts, and a line with its points.
        self.empty["recordings"] = []
        if self.empty["map"]:
            self.empty["map"]["tracks"] = []

    def _cut_map(self, parts: Json) -> Json:
        def cut_layer(layer: Json, size: int) -> Json:
            return layer | {"rings": self._cut(layer["rings"], size)}

        task = parts["task"]
        return parts | {
            "layers": [cut_layer(layer, _RINGS_A_PIECE) for layer in parts["layers"]],
            "never_reached": cut_layer(parts["never_reached"], _RINGS_A_PIECE),
            "tracks": [self._cut(line, _POINTS_A_PIECE) for line in parts["tracks"]],
            "pd": self._cut(parts["pd"], 1),
            "task": task and {name: self._cut(rings, _RINGS_A_PIECE) for name, rings in task.items()},
        }

    def _cut(self, items: Sequence[Any], size: int) -> Json:
        pieces = [to_json(items[start : start + size]) for start in range(0, len(items), size)]
        names = [_name_of(piece) for piece in pieces]
        self._pieces.update(zip(names, pieces, strict=True))
        return {"pieces": names}

    def answer(self, names: Iterable[str], earlier: "Pieces | None" = None) -> bytes:
        """A JSON object of the first of these pieces. One that neither this nor the `earlier` data holds is null."""
        members, size = [], 0
        for name in names:
            piece = self._pieces.get(name) or (earlier._pieces.get(name) if earlier else None) or b"null"
            members.append(to_json(name) + b":" + piece)
            size += len(piece)
            if size > MAX_ANSWER_BYTES:
                break
        return b"{" + b",".join(members) + b"}"


def to_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def _name_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:14]
