"""YOLO labels: a text file for each image, with a line `class cx cy w h` for each box."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from auvdetect.errors import InputError
from auvdetect.formats.labels.kinds import KINDS, Box, Kinds, box_of
from auvdetect.formats.labels.text import number_of, read_text

NAME_FILES = (
    "classes.txt", "data.yaml", "data.yml", "dataset.yaml", "dataset.yml", "obj.names", "classes.names",
    "_darknet.labels",
)  # fmt: skip
_MAX_NAMES_BYTES = 1 << 20


@dataclass(frozen=True)
class ClassNames:
    path: Path
    names: Mapping[int, str]


def read_class_names(path: Path) -> ClassNames | None:
    """From a list with a name on each line, or the `names` of a YAML file. None if it names no class."""
    text = read_text(path, _MAX_NAMES_BYTES)
    names = _yaml_names(path, text) if path.suffix.lower() in (".yaml", ".yml") else _listed_names(text)
    return ClassNames(path, names) if names else None


def _listed_names(text: str) -> dict[int, str]:
    lines = [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")]
    if len(lines) == 1:
        lines = [name for name in re.split(r"\s*[,;\t]\s*", lines[0]) if name]
    numbered = [match for line in lines if (match := re.fullmatch(r"([0-9]{1,6})[\s:,;=]+(\S.*)", line))]
    return {int(match[1]): match[2] for match in numbered} if len(numbered) == len(lines) else dict(enumerate(lines))


def _yaml_names(path: Path, text: str) -> dict[int, str]:
    import yaml

    try:
        # The base loader builds only strings, lists and maps, and leaves a class named "no" alone.
        document = yaml.load(text.expandtabs(2), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}: line {mark.line + 1}" if mark else path
        raise InputError(f"{where}: not valid YAML: {getattr(error, 'problem', 'it cannot be parsed')}") from None
    items = document.items() if isinstance(document, dict) else ()
    names: object = next((value for key, value in items if key.strip().lower() == "names"), [])
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        re.fullmatch("[0-9]{1,6}", number) and isinstance(name, str) for number, name in names.items()
    ):
        raise InputError(f"{path}: names must be a list of class names, or a map from class number to name")
    return {int(number): name for number, name in names.items()}


def read_yolo(path: Path, classes: ClassNames | None, kinds: Kinds) -> tuple[Box, ...]:
    """A confidence after the box is ignored, and a polygon or a rotated box gives its bounding box."""
    boxes = []
    lines = enumerate((line.split("#")[0].strip() for line in read_text(path).split("\n")), 1)
    rows = [(number, fields) for number, line in lines if any(fields := _fields_of(line))]
    if rows and _is_header(rows[0][1]):
        del rows[0]
    for number, (name, *fields) in rows:
        where = f"{path}: line {number}"
        values = [value for field in fields if (value := number_of(field)) is not None]
        if len(values) < max(4, len(fields)):
            raise InputError(f"{where}: expected a class and four numbers: class cx cy w h")
        values = values[: len(values) // 2 * 2]
        if not all(-0.5 <= value <= 1.5 for value in values):
            raise InputError(f"{where}: cx cy w h must be fractions of the image, from 0 to 1, not pixels")
        if len(values) == 4:
            x, y, width, height = values
            values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        xs, ys = values[::2], values[1::2]
        boxes.append(box_of(min(xs), min(ys), max(xs), max(ys), _kind_of(name, classes, kinds, path, where), where))
    return tuple(boxes)


def _fields_of(line: str) -> list[str]:
    """A comma separates only where nothing else does; otherwise it is a decimal comma."""
    fields = re.split(r"[\s;|]+", line.strip(";| \t"))
    if len(fields) < 5:
        fields = re.findall(r'"[^"]*"|[^,\s]+', line)
    return [field for field in (field.strip(",").strip("\"'") for field in fields) if field]


def _is_header(fields: list[str]) -> bool:
    return [field.lower()[:1] for field in fields[3:5]] == ["w", "h"]


def _kind_of(name: str, classes: ClassNames | None, kinds: Kinds, path: Path, where: str) -> str:
    number = number_of(name)
    if number is None:
        return kinds.of(name, path)
    if not number.is_integer():
        raise InputError(f"{where}: the class must come first, and be a whole number")
    if classes is None:
        if number not in (0, 1):
            raise InputError(f"{where}: class {name} is neither 0 (MILCO) nor 1 (NOMBO); name it in classes.txt")
        return KINDS[int(number)]
    if int(number) not in classes.names:
        raise InputError(f"{where}: class {name} is not in {classes.path}")
    return kinds.of(classes.names[int(number)], classes.path, sole=len(classes.names) == 1)
