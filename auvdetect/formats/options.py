"""What the user can say about an input that the file itself does not."""

from dataclasses import dataclass

from auvdetect import settings
from auvdetect.formats.projection import projection_of
from auvdetect.records import AMPLITUDES, GEOMETRIES, SIDES
from auvdetect.settings import Choice, Number, Repeated, Switch, Text, flag_of, settings_of

_ONLY_FOR_IMAGES = ("range_m", "invert", "side")
_ONLY_FOR_LOGS = (
    "crs", "frequency_khz", "port_order", "declination_deg", "offset_forward_m", "offset_starboard_m", "layback_m",
    "nav_error_m", "swap_lat_lon", "topic", "datum", "ignore_heading",
)  # fmt: skip


class _Assumed(float):
    """A default that can be told from the same number given by the user."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What every reader is given. None leaves a value to the file."""

    range_m: float = settings.RANGE_M.field(
        description="Range of each side of an image, or of a ROS 2 bag in place of its own.", default=_Assumed(30.0)
    )
    ping_spacing_m: float | None = settings.PING_SPACING_M.field(
        unset="from the navigation; square pixels for an image"
    )
    crs: str | None = Text(
        "Coordinate system of a log with projected positions. EPSG:4326 reads one that holds degrees but says metres.",
        metavar="EPSG:N",
    ).field()
    frequency_khz: float | None = Number(
        "Use the sonar's frequency that is nearest to this, within 35%.", "kHz", 1, 10_000, unset="the highest"
    ).field()
    declination_deg: float = Number(
        "Added to headings to make them true; east is positive.", "degrees", -180, 180, default=0.0
    ).field()
    ignore_heading: bool = Switch("For a compass that is wrong: the course stands in for the heading.").field()
    offset_forward_m: float = settings.OFFSET_FORWARD_M.field()
    offset_starboard_m: float = settings.OFFSET_STARBOARD_M.field()
    layback_m: float | None = settings.LAYBACK_M.field(unset="as logged, or from the cable out")
    nav_error_m: float | None = settings.NAV_ERROR_M.field()
    amplitude: str | None = Choice(
        "What the samples hold.", AMPLITUDES, unset="display for an 8-bit image, else linear unless clearly log"
    ).field()
    geometry: str | None = Choice(
        "Ground if the water column has been removed.", GEOMETRIES, unset="as logged; slant for an image"
    ).field()
    invert: bool = Switch("For an image whose shadows are white.").field()
    port_order: str | None = Choice(
        "Order of the port samples.", ("near-first", "far-first"), unset="found from the water column"
    ).field()
    side: str | None = Choice("For an image of one side. Port has its nadir on the right.", SIDES, unset="both").field()
    swap_sides: bool = Switch("For transducers wired to each other's channels.").field()
    swap_lat_lon: bool = Switch("For latitude and longitude in each other's fields.").field()
    topic: tuple[str, ...] = Repeated(
        "A ROS 2 topic to use, where several could serve; repeat it. ROLE is port, starboard, altitude, depth or "
        "heading.",
        unset="chosen by type",
        metavar="[ROLE=]NAME",
    ).field()
    datum: str | None = Text("Where the origin of ROS 2 odometry lies, in degrees.", metavar="LAT,LON").field()

    def __post_init__(self) -> None:
        for name, setting in SETTINGS.items():
            value = getattr(self, name)
            if isinstance(setting, Number | Choice) and value is not setting.default:
                setting.check(value, flag_of(name))
        if self.crs is not None:
            projection_of(self.crs)

    @property
    def given_range_m(self) -> float | None:
        """`range_m` if the user gave it."""
        return self.range_m if self._is_given("range_m") else None

    def missing_scale_flags(self) -> list[str]:
        """Of the two flags that give an image its scale, those that were not given."""
        return [flag_of(name) for name in ("range_m", "ping_spacing_m") if not self._is_given(name)]

    def ignored_by(self, kind: str, takes_range: bool = False) -> list[str]:
        """The flags that were given, but mean nothing for an input of this kind: "log" or "image"."""
        names: tuple[str, ...] = _ONLY_FOR_IMAGES if kind == "log" else _ONLY_FOR_LOGS
        if takes_range:
            names = tuple(name for name in names if name != "range_m")
        return [flag_of(name) for name in names if self._is_given(name)]

    def _is_given(self, name: str) -> bool:
        if name == "range_m":
            return not isinstance(self.range_m, _Assumed)
        return getattr(self, name) != SETTINGS[name].default


SETTINGS = settings_of(ReadOptions)
