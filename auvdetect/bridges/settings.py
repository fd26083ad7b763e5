"""Every setting of a bridge. Each is a key of the config file and, with hyphens, an option."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from auvdetect.errors import InputError
from auvdetect.formats.options import PORT_ORDERS, ReadOptions
from auvdetect.onboard import wire
from auvdetect.onboard.config import check_setting
from auvdetect.onboard.sockets import ClientKeys
from auvdetect.records import AMPLITUDES, GEOMETRIES

BRIDGES = {
    "follow": "an XTF or JSF file, or a folder of them, while a logger writes it",
    "jsf": "EdgeTech's TCP stream",
    "imc": "LSTS DUNE, over UDP or TCP",
    "ros2": "ROS 2 topics, with no ROS installed",
    "omniscan": "Cerulean's Omniscan 450",
    "nmea": "navigation alone, from NMEA 0183",
    "mavlink": "navigation alone, from an autopilot",
}
_SONARS = "follow jsf imc ros2 omniscan"


def _setting(default: Any, kind: str, help: str, only: str = "", low: float = 0, high: float = 0, **more: Any) -> Any:
    """`only` names the bridges that have it, where not all do."""
    bridges = only.split() or list(BRIDGES)
    return field(
        default=default, metadata={"kind": kind, "help": help, "only": bridges, "low": low, "high": high} | more
    )


def _choice(default: str | None, choices: tuple[str, ...], help: str, only: str = "") -> Any:
    def check(value: Any, name: str) -> Any:
        if value not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}")
        return value

    return _setting(default, "text", help, only, check=check, metavar="|".join(choices))


def _texts(value: Any, name: str) -> tuple[str, ...]:
    text = {"kind": "text", "low": 0, "high": 0}
    return tuple(check_setting(text, item, name) for item in (value if isinstance(value, list) else [value]))


def _list(help: str, only: str, metavar: str, check: Callable[[Any, str], Any] = _texts) -> Any:
    return _setting((), "list", help, only, check=check, metavar=metavar)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """docs/reference/bridges.md describes them."""

    bridge: str = _choice(None, tuple(BRIDGES), "")
    path: str | None = _setting(None, "path", "the log, or the folder that logs are written in", "follow")
    address: tuple[str, ...] = _list("where the data comes from", "jsf imc omniscan nmea mavlink", "ADDRESS")

    skip_existing: bool = _setting(False, "switch", "at the first start, pass over all logs but the newest", "follow")
    share_navigation: bool = _setting(False, "switch", "send the pings' navigation for other sonars", "follow jsf")
    port_side: str | None = _setting(None, "text", "the device on the port side", "omniscan", metavar="HOST[:PORT]")
    starboard_side: str | None = _setting(None, "text", "the one to starboard", "omniscan", metavar="HOST[:PORT]")
    start_pinging: bool = _setting(False, "switch", "set the sonar pinging, and stop it on leaving", "jsf omniscan")
    range_m: float | None = _setting(None, "number", "with --start-pinging: the range", "jsf omniscan", 1, 1000)
    samples: int = _setting(1200, "count", "with --start-pinging: samples a ping", "omniscan", 200, 1200)
    ping_rate_hz: float = _setting(20.0, "number", "with --start-pinging: the highest rate", "omniscan", 1, 50)
    subsystem: int = _setting(21, "count", "with --start-pinging: 20 for low frequency, 21 for high", "jsf", 20, 29)
    command_port: int = _setting(1700, "count", "with --start-pinging: the port for commands", "jsf", 1, 65_535)
    system: int | None = _setting(None, "count", "whose navigation to use", "imc mavlink omniscan", 0, 65_535)
    own_system: int = _setting(0x40DE, "count", "the IMC address that contacts come from", "imc", 0, 65_534)
    reply: str | None = _setting(None, "text", "where contacts go over UDP; default: to the sender", "imc")
    no_contacts: bool = _setting(False, "switch", "publish nothing", "imc ros2")
    topic: tuple[str, ...] = _list("a topic to use where several could serve; repeat it", "ros2", "[ROLE=]NAME")
    datum: str | None = _setting(None, "text", "where the origin of the odometry lies", "ros2", metavar="LAT,LON")
    domain: int | None = _setting(None, "count", "the DDS domain; default: ROS_DOMAIN_ID, or 0", "ros2", 0, 232)
    interface: str | None = _setting(None, "text", "find topics on this network; default: on this computer", "ros2")
    dds_config: str | None = _setting(None, "path", "a Cyclone DDS file, in place of --interface", "ros2")

    nmea: str | None = _setting(None, "text", "also take NMEA navigation from here", _SONARS, metavar="ADDRESS")
    mavlink: str | None = _setting(None, "text", "also take MAVLink navigation from here", _SONARS, metavar="ADDRESS")
    clock: str = _choice("auto", ("auto", "host", "own"), "whose time JSF pings and NMEA fixes get", f"{_SONARS} nmea")

    frequency_khz: float | None = _setting(None, "number", "default: the highest", "follow jsf imc", 1, 10_000)
    amplitude: str | None = _choice(None, AMPLITUDES, "what the samples hold", "follow jsf imc ros2")
    geometry: str | None = _choice(None, GEOMETRIES, "ground if the water column is removed", "follow jsf imc ros2")
    port_order: str | None = _choice(None, PORT_ORDERS, "where it is not the system's usual", "follow jsf imc ros2")
    swap_sides: bool = _setting(False, "switch", "for transducers wired to each other's channels", _SONARS)
    swap_lat_lon: bool = _setting(False, "switch", "for latitude and longitude in each other's fields")
    crs: str | None = _setting(None, "text", "the system of projected positions; needs pyproj", "follow jsf")
    declination_deg: float = _setting(0.0, "number", "added to headings to make them true", "", -180, 180)
    ping_spacing_m: float | None = _setting(None, "number", "default: from the navigation", _SONARS, 0.001, 5)
    offset_forward_m: float = _setting(0.0, "number", "to the transducers; default: the daemon's", _SONARS, -1000, 1000)
    offset_starboard_m: float = _setting(0.0, "number", "likewise", _SONARS, -1000, 1000)
    layback_m: float | None = _setting(None, "number", "likewise", _SONARS, 0, 10_000)
    nav_error_m: float | None = _setting(None, "number", "95%% radius; default: the daemon's", _SONARS, 0.1, 1000)

    swaths: str = _setting(wire.SWATHS, "endpoint", "the daemon's socket for swaths")
    events: str = _setting(wire.EVENTS, "endpoint", "the daemon's socket for events")
    queries: str = _setting(wire.QUERIES, "endpoint", "the daemon's socket for queries")
    server_key_file: str | None = _setting(None, "path", "the daemon's public CURVE key")
    secret_key_file: str | None = _setting(None, "path", "this bridge's secret CURVE key")
    source: str | None = _setting(None, "text", "a name for this sonar; default: made from its address", _SONARS)
    backlog_mib: float = _setting(32.0, "number", "what is kept while the daemon is away", "", 1, 4096)
    state_dir: str | None = _setting(None, "path", "where the bridge keeps its place", metavar="DIR")

    def __post_init__(self) -> None:
        if bool(self.server_key_file) != bool(self.secret_key_file):
            raise InputError("server_key_file and secret_key_file must be set together")
        if self.start_pinging and self.range_m is None:
            raise InputError("start_pinging needs range_m")
        if self.range_m is not None and not self.start_pinging:
            raise InputError("range_m is sent to the sonar only with start_pinging")
        if len(self.source or "") > 200:
            raise InputError("source may have at most 200 characters")

    def one_address(self) -> str:
        if len(self.address) != 1:
            raise InputError(f"the {self.bridge} bridge needs one address")
        return self.address[0]

    def keys(self) -> ClientKeys | None:
        if self.server_key_file and self.secret_key_file:
            return ClientKeys(self.server_key_file, self.secret_key_file)
        return None

    def read_options(self) -> ReadOptions:
        names = {item.name for item in fields(ReadOptions)} & SETTINGS.keys() - {"range_m"}
        try:
            return ReadOptions(**{name: getattr(self, name) for name in names})
        except ImportError:
            raise InputError("crs needs the package pyproj, which the vehicle's bundle does not have") from None

    def identity(self) -> str:
        """What tells this bridge's sonar from another's."""
        path = self.path and os.path.realpath(self.path)
        parts = path, self.address, self.port_side, self.starboard_side, self.topic, self.domain, self.frequency_khz
        return repr((self.bridge, self.source, *parts))


SETTINGS = {item.name: item.metadata for item in fields(Settings)}
