"""Pascal VOC labels: an XML file for each image, with boxes in pixels."""

import re
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from auvdetect.errors import InputError
from auvdetect.formats.images import size_of
from auvdetect.formats.labels.kinds import Box, Kinds, box_of
from auvdetect.formats.labels.text import is_set, number_of, read_text

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def read_voc(path: Path, image: Path, kinds: Kinds) -> tuple[Box, ...] | None:
    """None for XML of another kind, such as a sonar program's metadata."""
    text = read_text(path)
    # The text is decoded already, so a declaration can only be wrong about the encoding, or out of place.
    text = re.sub(r"^(\s*)<\?xml[^>\n]*\?>", r"\1", text)
    try:
        root = ElementTree.fromstring(text)
    except ParseError as error:
        raise InputError(f"{path}: line {error.position[0]}: not valid XML: {str(error).split(':')[0]}") from None
    except DefusedXmlException:
        raise InputError(f"{path}: XML entity declarations are not allowed in labels") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        return None
    width, height = (number_of(root.findtext(f"size/{name}", "")) or 0 for name in ("width", "height"))
    if min(width, height) <= 0:
        width, height = size_of(image)
    boxes = []
    for index, item in enumerate(root.iter("object")):
        try:
            boxes.append(_box_of(item, width, height, kinds, path))
        except InputError as error:
            raise InputError(f"{path}: line {_line_of(text, index)}{error}") from None
    return tuple(boxes)


def _box_of(item: Element, width: float, height: float, kinds: Kinds, path: Path) -> Box:
    edges = [edge for name in _EDGES if (edge := number_of(item.findtext(f"bndbox/{name}", ""))) is not None]
    if len(edges) < 4 or not (name := item.findtext("name", "").strip()):
        raise InputError(": an object needs a name, and a bndbox with numbers for xmin, ymin, xmax and ymax")
    (left, right), (top, bottom) = sorted(edges[::2]), sorted(edges[1::2])
    # Pixels count from 1, and the box includes both edges. Some tools count from 0.
    x0, y0, x1, y1 = max(left - 1, min(left, 0)), max(top - 1, min(top, 0)), right or 1, bottom or 1
    difficult = is_set(item.findtext("difficult"))
    return box_of(x0 / width, y0 / height, x1 / width, y1 / height, kinds.of(name, path), "", difficult)


def _line_of(text: str, index: int) -> int:
    starts = (match.start() for match in re.finditer(r"<(\w+:)?object[\s/>]", text, re.IGNORECASE))
    return text.count("\n", 0, next(islice(starts, index, None), 0)) + 1
