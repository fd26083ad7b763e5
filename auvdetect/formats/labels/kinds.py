"""The labels themselves, and what people call their two kinds."""

import re
import warnings
from dataclasses import dataclass

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike

MILCO, NOMBO = KINDS = ("milco", "nombo")

_MINE_WORDS = frozenset(
    [
        "milco",
        "milec",
        "mine",
        "minelike",
        "mlo",
        "uxo",
        "ordnance",
        "munition",
        "target",
        "cylinder",
        "cone",
        "wedge",
        "manta",
        "rockan",
    ]
)
_OTHER_WORDS = frozenset(
    ["nombo", "nonmine", "nonmilco", "non", "not", "no", "other", "rock", "boulder", "stone", "clutter", "debris"]
)
_OVERHANG = 0.02


@dataclass(frozen=True)
class Box:
    """Edges as fractions of the image's width and height. `kind` is "milco" or "nombo".

    An `ignored` box marks a crowd or a doubtful object: it need not be found, and a detection in it is no false alarm.
    """

    x0: float
    y0: float
    x1: float
    y1: float
    kind: str
    ignored: bool = False


@dataclass(frozen=True)
class KnownPosition:
    """An object on the seabed, in WGS 84 degrees. A detection within `radius_m` is of this object."""

    lat: float
    lon: float
    radius_m: float
    kind: str


def box_of(x0: float, y0: float, x1: float, y1: float, kind: str, where: str, ignored: bool = False) -> Box:
    """A box cut to the image, from opposite corners in either order."""
    (x0, x1), (y0, y1) = sorted((x0, x1)), sorted((y0, y1))
    if not (x0 < x1 and y0 < y1):
        raise InputError(f"{where}: the box has no width or no height")
    middles = (x0 + x1) / 2, (y0 + y1) / 2
    box = Box(max(x0, 0.0), max(y0, 0.0), min(x1, 1.0), min(y1, 1.0), kind, ignored)
    if not (all(-_OVERHANG <= middle <= 1 + _OVERHANG for middle in middles) and box.x0 < box.x1 and box.y0 < box.y1):
        raise InputError(f"{where}: the box lies outside the image")
    return box


class Kinds:
    """Sorts class names into the two kinds, and warns once of each name that it has to guess."""

    def __init__(self) -> None:
        self._guessed: set[str] = set()

    def of(self, name: str, path: PathLike, sole: bool = False) -> str:
        """`sole` says that the labels have no other class, so that this one is what is being looked for."""
        name = name.strip()
        words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
        words |= {word.removesuffix("s") for word in words}
        if name == "1" or words & _OTHER_WORDS:
            return NOMBO
        if name == "0" or words & _MINE_WORDS or sole:
            return MILCO
        if name.lower() not in self._guessed:
            self._guessed.add(name.lower())
            message = f"{path}: class {name[:40]!r} is taken as NOMBO; name it MILCO if it is mine-like"
            warnings.warn(message, InputWarning, stacklevel=2)
        return NOMBO
