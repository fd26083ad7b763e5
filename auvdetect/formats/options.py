"""What the user can say about an input that the file itself does not."""

from dataclasses import dataclass
from numbers import Real

from auvdetect.errors import InputError
from auvdetect.formats.projection import projection_of
from auvdetect.records import AMPLITUDES, GEOMETRIES, MAX_RANGE_M, SIDES

PORT_ORDERS = ("near-first", "far-first")

_BOUNDS = {
    "range_m": (0.5, MAX_RANGE_M),
    "ping_spacing_m": (0.001, 5.0),
    "frequency_khz": (1.0, 10_000.0),
    "declination_deg": (-180.0, 180.0),
    "offset_forward_m": (-1000.0, 1000.0),
    "offset_starboard_m": (-1000.0, 1000.0),
    "layback_m": (0.0, 10_000.0),
    "nav_error_m": (0.1, 1000.0),
}
_CHOICES = {"amplitude": AMPLITUDES, "geometry": GEOMETRIES, "port_order": PORT_ORDERS, "side": SIDES}
_ONLY_FOR = {
    "image": ("range_m", "invert", "side"),
    "log": (
        "crs", "frequency_khz", "port_order", "declination_deg", "offset_forward_m", "offset_starboard_m", "layback_m",
        "nav_error_m", "swap_lat_lon", "topic", "datum",
    ),
}  # fmt: skip


class _Assumed(float):
    """A default that can be told from the same number given by the user."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What every reader is given. None leaves a value to the file."""

    range_m: float = _Assumed(30.0)
    crs: str | None = None
    ping_spacing_m: float | None = None
    amplitude: str | None = None
    geometry: str | None = None
    invert: bool = False
    frequency_khz: float | None = None
    port_order: str | None = None
    declination_deg: float = 0.0
    offset_forward_m: float = 0.0
    offset_starboard_m: float = 0.0
    layback_m: float | None = None
    nav_error_m: float | None = None
    side: str | None = None
    swap_sides: bool = False
    swap_lat_lon: bool = False
    topic: tuple[str, ...] = ()
    datum: str | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _BOUNDS.items():
            value = getattr(self, name)
            if value is None and getattr(ReadOptions, name) is None:
                continue
            if not isinstance(value, Real) or not low <= float(value) <= high:
                raise InputError(f"{_flag(name)} must be a number from {low:g} to {high:g}")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"{_flag(name)} must be one of {', '.join(choices)}")
        if self.crs is not None:
            projection_of(self.crs)

    def ignored_by(self, kind: str) -> list[str]:
        """The flags that were given, but mean nothing for an input of this kind: "log" or "image"."""
        names = [name for only, names in _ONLY_FOR.items() if only != kind for name in names]
        return [_flag(name) for name in names if self._is_given(name)]

    def _is_given(self, name: str) -> bool:
        value = getattr(self, name)
        return not isinstance(value, _Assumed) if name == "range_m" else value != getattr(ReadOptions, name)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
