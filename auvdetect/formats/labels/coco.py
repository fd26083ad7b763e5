"""COCO labels: one JSON file for many images, with boxes in pixels."""

import json
import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import Any

from auvdetect.errors import InputError
from auvdetect.formats.images import size_of
from auvdetect.formats.labels.kinds import Box, Kinds, box_of
from auvdetect.formats.labels.text import is_set, number_of, read_text

MAX_BYTES = 256 << 20

Item = dict[str, Any]


def folded(name: str) -> str:
    """A file name as Windows and macOS compare it."""
    return unicodedata.normalize("NFKC", name).casefold()


class Coco:
    """An image that the file lists with no annotation holds no object."""

    def __init__(self, path: Path, document: Item) -> None:
        self.path = path
        self._names = {_id(item.get("id")): str(item.get("name", "")) for item in self._list(document, "categories")}
        self._images: dict[str, list[tuple[list[str], Item]]] = defaultdict(list)
        self._annotations: dict[str, list[tuple[int, Item]]] = defaultdict(list)
        ids = set()
        for number, item in enumerate(self._list(document, "images"), 1):
            if not isinstance(item.get("file_name"), str) or item.get("id") is None or _id(item["id"]) in ids:
                raise InputError(f"{path}: image {number}: it needs a file_name and an id of its own")
            ids.add(_id(item["id"]))
            parts = re.split(r"[/\\]+", folded(item["file_name"].strip()))
            self._images[parts[-1]].append((parts, item))
        for number, item in enumerate(self._list(document, "annotations"), 1):
            if _id(item.get("image_id")) not in ids:
                raise InputError(f"{path}: annotation {number}: its image_id is not among the images")
            self._annotations[_id(item["image_id"])].append((number, item))
        self._sole = len(self._names.keys() - self._headings(document)) == 1

    def _headings(self, document: Item) -> set[str]:
        """Categories that only group others and label nothing, as the root that Roboflow adds to every export."""
        categories = self._list(document, "categories")
        used = {_id(item.get("category_id")) for item in self._list(document, "annotations")}
        children = defaultdict(set)
        for item in categories:
            children[folded(str(item.get("supercategory")).strip())].add(_id(item.get("id")))
        return {key for key, name in self._names.items() if key not in used and children[folded(name.strip())] - {key}}

    def _list(self, document: Item, key: str) -> list[Item]:
        items = document.get(key) or []
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise InputError(f"{self.path}: {key} must be a list of {{...}}")
        return items

    def entries(self, image: Path) -> list[tuple[int, Item]]:
        """The entries with this image's name, each with how many trailing parts of its path agree."""
        own = [folded(part) for part in reversed(image.absolute().parts)]
        found = []
        for parts, item in self._images.get(own[0], ()):
            agree = [ours == theirs for ours, theirs in zip(own, reversed(parts), strict=False)]
            found.append(([*agree, False].index(False), item))
        return found

    def boxes(self, entry: Item, image: Path, kinds: Kinds) -> tuple[Box, ...]:
        width, height = (_number(entry.get(name)) or 0 for name in ("width", "height"))
        if min(width, height) <= 0:
            width, height = size_of(image)
        boxes = []
        for number, item in self._annotations.get(_id(entry["id"]), ()):
            where, listed = f"{self.path}: annotation {number}", item.get("bbox")
            values = [_number(value) for value in listed] if isinstance(listed, list) else []
            bbox = [value for value in values if value is not None]
            if not len(bbox) == len(values) == 4:
                raise InputError(f"{where}: bbox must be four numbers: x, y, width and height in pixels")
            if (name := self._names.get(_id(item.get("category_id")))) is None:
                raise InputError(f"{where}: its category_id is not among the categories")
            x, y, w, h = bbox
            kind = kinds.of(name, self.path, sole=self._sole)
            ignored = is_set(item.get("iscrowd")) or is_set(item.get("ignore"))
            boxes.append(box_of(x / width, y / height, (x + w) / width, (y + h) / height, kind, where, ignored))
        return tuple(boxes)


def read_coco(path: Path) -> Coco | None:
    """None for JSON of another kind."""
    text = read_text(path, MAX_BYTES)
    if not re.search(r"""["']file_name["']""", text, re.IGNORECASE):
        return None
    try:
        document = json.loads(text, object_pairs_hook=lambda pairs: {key.lower(): value for key, value in pairs})
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno}: not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: not valid JSON: it is nested too deeply or holds an endless number") from None
    # A list of images with no "annotations" key at all is an unlabelled set, not an empty seabed.
    if not isinstance(document, dict) or "images" not in document or "annotations" not in document:
        return None
    return Coco(path, document)


def _id(value: Any) -> str:
    """1, 1.0 and "1" are one id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _number(value: Any) -> float | None:
    return number_of(str(value)) if isinstance(value, int | float | str) else None
