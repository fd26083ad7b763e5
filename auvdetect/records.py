"""What goes into the detector and what comes out. Unknown is None in a record and NaN in an array."""

import math
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from auvdetect import settings
from auvdetect.errors import InputError

Array = NDArray[Any]

SIDES = ("port", "starboard")
AMPLITUDES = ("linear", "log", "display")
GEOMETRIES = ("slant", "ground")
DTYPES: dict[str, np.dtype[Any]] = {"u1": np.dtype("u1"), "u2": np.dtype("<u2"), "f4": np.dtype("<f4")}
PER_PING = ("time", "lat", "lon", "heading_deg", "altitude_m", "speed_mps")
MAX_SAMPLES = 32_768
MAX_RANGE_M = settings.RANGE_M.high
MAX_PING = 2**53
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_UNKNOWN = np.array([math.nan])


class Swath:
    """Consecutive pings at one range setting, under the wire's field names.

    `port` and `starboard` are pings x samples, near to far on both sides. Samples that are not uint8, uint16 or
    float32 are converted to float32. Each per-ping value may be an array, a list holding None, or one number.
    The offsets lead from the point whose position is logged to the transducers; `layback_m` trails along the track.
    `nav_error_m` is the 95% radius of the navigation's own error, where the user knows it.
    `depth_m` is that of the transducers below the surface, for each ping; it stays None if it is not given.
    With `assumed_scale`, the range or the spacing of the pings is a guess, so their search states no Pd.
    """

    time: NDArray[np.float64]
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    heading_deg: NDArray[np.float64]
    altitude_m: NDArray[np.float64]
    speed_mps: NDArray[np.float64]

    def __init__(
        self,
        *,
        range_m: float,
        port: ArrayLike | None = None,
        starboard: ArrayLike | None = None,
        stream: str = "stream",
        first_ping: int = 0,
        time: Any = None,
        samples: int | None = None,
        dtype: str | None = None,
        source: str = "",
        start_m: float = 0.0,
        amplitude: str = "linear",
        geometry: str = "slant",
        ping_spacing_m: float | None = None,
        frequency_hz: float | None = None,
        lat: Any = None,
        lon: Any = None,
        heading_deg: Any = None,
        altitude_m: Any = None,
        speed_mps: Any = None,
        offset_forward_m: float = 0.0,
        offset_starboard_m: float = 0.0,
        layback_m: float = 0.0,
        nav_error_m: float | None = None,
        depth_m: Any = None,
        assumed_scale: bool = False,
    ) -> None:
        self.port = _echoes("port", port, dtype)
        self.starboard = _echoes("starboard", starboard, dtype)
        present = [side for side in (self.port, self.starboard) if side is not None]
        if not present:
            raise InputError("a swath needs port or starboard samples")
        if present[0].shape != present[-1].shape or present[0].dtype != present[-1].dtype:
            raise InputError("port and starboard must have the same shape and type")
        self.pings: int = present[0].shape[0]
        self.samples: int = present[0].shape[1]
        self.dtype: str = _DTYPE_NAMES[present[0].dtype]
        if samples is not None and samples != self.samples:
            raise InputError(f"samples is {samples}, but a ping holds {self.samples}")
        if not isinstance(first_ping, int | np.integer) or not 0 <= first_ping < MAX_PING:
            raise InputError("first_ping must be a whole number from 0 to 2^53")
        self.stream, self.source, self.first_ping = stream, source, int(first_ping)
        self.range_m = settings.RANGE_M.check(range_m, "range_m")
        self.start_m = _within("start_m", start_m, 0.0, self.range_m - 0.25)
        self.amplitude = _one_of("amplitude", amplitude, AMPLITUDES)
        self.geometry = _one_of("geometry", geometry, GEOMETRIES)
        self.ping_spacing_m = _unless_unknown(settings.PING_SPACING_M, ping_spacing_m, "ping_spacing_m")
        self.frequency_hz = None if frequency_hz is None else _within("frequency_hz", frequency_hz, 0.0, 1e8)
        self.offset_forward_m = settings.OFFSET_FORWARD_M.check(offset_forward_m, "offset_forward_m")
        self.offset_starboard_m = settings.OFFSET_STARBOARD_M.check(offset_starboard_m, "offset_starboard_m")
        self.layback_m = settings.LAYBACK_M.check(layback_m, "layback_m")
        self.nav_error_m = _unless_unknown(settings.NAV_ERROR_M, nav_error_m, "nav_error_m")
        if not isinstance(assumed_scale, bool):
            raise InputError("assumed_scale must be true or false")
        self.assumed_scale = assumed_scale
        for name, values in zip(PER_PING, (time, lat, lon, heading_deg, altitude_m, speed_mps), strict=True):
            setattr(self, name, _per_ping(name, values, self.pings))
        self.depth_m = None if depth_m is None else _per_ping("depth_m", depth_m, self.pings)

    def __len__(self) -> int:
        return self.pings

    def __repr__(self) -> str:
        return f"Swath({self.stream!r}, pings {self.first_ping}+{self.pings}, {self.samples} x {self.dtype})"

    def replace(self, **changes: Any) -> "Swath":
        """A checked copy with some fields changed. Arrays are shared."""
        kept = {name: value for name, value in vars(self).items() if name not in ("pings", "samples", "dtype")}
        return Swath(**(kept | changes))

    def part(self, start: int, stop: int) -> "Swath":
        """Rows `start` to `stop` as a swath of their own. Arrays are shared."""
        arrays = {name: getattr(self, name) for name in (*SIDES, *PER_PING, "depth_m")}
        cut = {name: values[start:stop] for name, values in arrays.items() if values is not None}
        return self.replace(first_ping=self.first_ping + start, **cut)


def _echoes(name: str, values: ArrayLike | None, dtype: str | None) -> NDArray[Any] | None:
    """One side's samples as a contiguous (pings, samples) array of one of `DTYPES`."""
    if values is None:
        return None
    array = np.asarray(values)
    if array.ndim != 2 or array.dtype.kind not in "uif" or array.size == 0:
        raise InputError(f"{name} must be a pings x samples array of numbers, with at least one of each")
    if array.shape[1] > MAX_SAMPLES:
        raise InputError(f"{name} has {array.shape[1]} samples a ping; the limit is {MAX_SAMPLES}")
    if dtype is not None:
        return np.ascontiguousarray(array, DTYPES[_one_of("dtype", dtype, tuple(DTYPES))])
    if array.dtype in _DTYPE_NAMES:
        return np.ascontiguousarray(array)
    return np.ascontiguousarray(array, DTYPES.get(array.dtype.str[1:], DTYPES["f4"]))


def _unless_unknown(setting: settings.Number, value: Any, name: str) -> float | None:
    return None if value is None else setting.check(value, name)


def _within(name: str, value: Any, low: float, high: float) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not low <= value <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}")
    return float(value)


def _one_of(name: str, value: Any, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}")
    return value


def _per_ping(name: str, values: Any, pings: int) -> NDArray[np.float64]:
    """(pings,) with NaN for unknown. One number stands for every ping."""
    if values is None:
        return _UNKNOWN.repeat(pings)
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must hold numbers") from None
    if array.ndim == 0:
        return array.repeat(pings)
    if array.shape != (pings,):
        raise InputError(f"{name} must hold one value for each of the {pings} pings")
    return array


class _Record:
    """A frozen dataclass that can travel as a dict."""

    @classmethod
    @cache
    def _names(cls) -> tuple[str, ...]:
        return tuple(item.name for item in fields(cls))  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        """The record as plain Python values, as it travels on the wire."""
        return {name: getattr(self, name) for name in self._names()}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """The reverse of `to_dict`. Unknown keys are ignored."""
        return cls(**{name: _frozen(values[name]) for name in cls._names() if name in values})


def _frozen(value: Any) -> Any:
    """The value with every list in it made a tuple."""
    return tuple(_frozen(item) for item in value) if isinstance(value, list | tuple) else value


@dataclass(frozen=True, kw_only=True)
class Chip(_Record):
    """A small 8-bit grey image on the metric grid: rows follow the track and columns run near to far."""

    width: int
    height: int
    cell_m: float
    pixels: bytes = field(repr=False)

    def to_array(self) -> NDArray[np.uint8]:
        """(height, width), read-only."""
        return np.frombuffer(self.pixels, np.uint8).reshape(self.height, self.width)


@dataclass(frozen=True, kw_only=True)
class Detection(_Record):
    """One sighting of an object. `time` is UTC seconds since 1970; `x` and `y` are set for images only.

    `depth_m` is the depth of the water under the vehicle, and `heading_deg` is the vehicle's.
    `made` is how much more like a made object than a rock it looks, from 0 to 1; None if the model cannot say.
    """

    id: int
    stream: str
    side: str
    ping: int
    sample: int
    x: int | None = None
    y: int | None = None
    score: float
    time: float | None = None
    lat: float | None = None
    lon: float | None = None
    position_error_m: float | None = None
    ground_range_m: float | None = None
    length_m: float | None = None
    width_m: float | None = None
    height_m: float | None = None
    model: str
    depth_m: float | None = None
    heading_deg: float | None = None
    made: float | None = None
    chip: Chip | None = None

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"chip": self.chip.to_dict() if self.chip else None}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        chip = values.get("chip")
        return super().from_dict(values | {"chip": Chip.from_dict(chip) if chip else None})


@dataclass(frozen=True, kw_only=True)
class Contact(_Record):
    """One object, fused from its detections. `replaces` lists the contacts that ended by merging into it.

    `looks` passes saw it, of the `chances` that searched its place. `depth_m` is the depth of the water.
    `rank` is its place among a survey's contacts, from 1; it is known only ashore.
    `made` is that of its detections, fused over the looks.
    """

    id: int
    lat: float | None
    lon: float | None
    position_error_m: float | None
    score: float
    length_m: float | None = None
    width_m: float | None = None
    height_m: float | None = None
    looks: int
    detections: tuple[int, ...]
    replaces: tuple[int, ...] = ()
    chances: int | None = None
    first_time: float | None = None
    last_time: float | None = None
    depth_m: float | None = None
    rank: int | None = None
    made: float | None = None


@dataclass(frozen=True, kw_only=True)
class Change(Contact):
    """A contact of a survey or of its baseline: `new`, `unchanged`, `missing`, or `unknown` for the given `reason`.

    `seen_in` is `survey`, `baseline` or `both`. The other fields are the baseline's only for one of the baseline alone.
    """

    change: str
    reason: str | None = None
    seen_in: str


@dataclass(frozen=True, kw_only=True)
class Coverage(_Record):
    """One band of ground range, on one side, over a stretch of pings.

    `outline` is a ring of (lon, lat) corners that does not repeat its first one. `pd` is the chance that this pass
    would report a reference mine lying in the band, and `pd_by_range` the same in equal steps from `near_m` to `far_m`.
    `position_error_m` is the largest 95% radius of the transducer's position, where there is an outline.
    """

    stream: str
    side: str
    first_ping: int
    pings: int
    near_m: float | None
    far_m: float | None
    outline: tuple[tuple[float, float], ...] | None
    area_m2: float | None
    searched: bool
    reason: str | None = None
    pd: float | None = None
    pd_by_range: tuple[float, ...] | None = None
    position_error_m: float | None = None

    @classmethod
    def of_gap(
        cls, stream: str, side: str, first_ping: int, pings: int, reason: str, far_m: float | None = None
    ) -> Self:
        """Pings that were not searched, and whose place is unknown. `far_m` is their reach, if that is known."""
        return cls(
            stream=stream,
            side=side,
            first_ping=first_ping,
            pings=pings,
            near_m=None if far_m is None else 0.0,
            far_m=far_m,
            outline=None,
            area_m2=None,
            searched=False,
            reason=reason,
            pd=0.0,
            pd_by_range=(0.0,),
        )
