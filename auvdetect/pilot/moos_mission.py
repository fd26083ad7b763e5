"""What a MOOS mission file says of its community: where its MOOSDB is, how fast its clock runs, and its local grid."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

from pyproj import Proj

from auvdetect.errors import InputError
from auvdetect.files import PathLike, decode_text, read_at_most
from auvdetect.settings import Count, Number

GRIDS = ("utm", "flat")

_MAX_BYTES = 2**20
_NUMBERS = {
    "ServerPort": Count("", "", 1, 65_535, default=9000),
    "MOOSTimeWarp": Number("", "", 0.01, 400, default=1.0),
    "LatOrigin": Number("", "degrees", -80, 84),
    "LongOrigin": Number("", "degrees", -180, 180),
}
# The ellipsoid of MOOS's flat grid.
_EQUATORIAL_M, _POLAR_M = 6_378_137.0, 6_356_752.0


@dataclass(frozen=True)
class Community:
    """The origin of the local grid is in degrees."""

    host: str
    port: int
    time_warp: float
    origin_lat: float
    origin_lon: float

    def to_local(self, lat: float, lon: float, grid: str) -> complex:
        """x + i y in metres. Which of `GRIDS` a MOOS has is chosen when it is built."""
        if grid == "utm":
            return complex(*self._utm(lon, lat)) - complex(*self._utm(self.origin_lon, self.origin_lat))
        sine, cosine = math.sin(math.radians(lat)), math.cos(math.radians(lat))
        radius_m = 1 / math.hypot(cosine / _EQUATORIAL_M, sine / _POLAR_M)
        east = math.sin(math.radians(lon - self.origin_lon)) * cosine
        return radius_m * complex(east, math.sin(math.radians(lat - self.origin_lat)))

    @cached_property
    def _utm(self) -> Proj:
        return Proj(proj="utm", zone=int((self.origin_lon + 180) // 6) % 60 + 1, ellps="WGS84")


def read_community(path: PathLike) -> Community:
    content = read_at_most(path, _MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise InputError(f"{path}: too large for a MOOS mission file; the limit is 1 MiB")
    without_comments = re.sub(r"//.*", "", decode_text(content))
    outside_blocks = re.sub(r"\{[^{}]*\}", "", without_comments)
    written: dict[str, str] = {}
    for line in outside_blocks.splitlines():
        name, _, value = (part.strip() for part in line.partition("="))
        written.setdefault(name.lower(), value)
    port, time_warp, lat, lon = (_number(written.get(name.lower()), name, path) for name in _NUMBERS)
    return Community(written.get("serverhost") or "localhost", int(port), time_warp, lat, lon)


def _number(text: str | None, name: str, path: PathLike) -> float:
    setting = _NUMBERS[name]
    if text is None:
        if setting.default is None:
            raise InputError(f"{path}: it sets no {name}; give the vehicle's .moos file")
        return float(setting.default)
    try:
        value = int(text) if isinstance(setting, Count) else float(text)
    except ValueError:
        value = math.nan
    return setting.check(value, f"{path}: {name}")
