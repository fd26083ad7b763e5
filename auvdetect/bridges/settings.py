"""Every setting of a bridge. Each is a key of the config file and, with hyphens, an option."""

import os
from dataclasses import dataclass, field, fields, replace
from typing import Any

from auvdetect.errors import InputError
from auvdetect.formats.options import SETTINGS as READING
from auvdetect.formats.options import ReadOptions
from auvdetect.onboard.config import SETTINGS as DAEMON
from auvdetect.onboard.sockets import ClientKeys
from auvdetect.settings import Choice, Count, FilePath, Number, Repeated, Setting, Switch, Text, settings_of

BRIDGES = {
    "follow": "an XTF or JSF file, or a folder of them, while a logger writes it",
    "jsf": "EdgeTech's TCP stream",
    "imc": "LSTS DUNE, over UDP or TCP",
    "ros2": "ROS 2 topics, with no ROS installed",
    "omniscan": "Cerulean's Omniscan 450",
    "nmea": "navigation alone, from NMEA 0183",
    "mavlink": "navigation alone, from an autopilot",
}
_ALL = " ".join(BRIDGES)
_SONARS = "follow jsf imc ros2 omniscan"


def _for(bridges: str, setting: Setting, **changes: Any) -> Any:
    """The field of a setting that these bridges have. `changes` suit a shared setting to them."""
    setting = replace(setting, **changes)
    return field(default=setting.default, metadata={"setting": setting, "bridges": bridges.split()})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of all the bridges. `names_for` gives those of one."""

    bridge: str = _for(_ALL, Choice("Which bridge to run.", tuple(BRIDGES)))
    path: str | None = _for("follow", FilePath("The log, or the folder that logs are written in, with its subfolders."))
    address: tuple[str, ...] = _for("jsf imc omniscan nmea mavlink", Repeated("Where the data comes from."))

    skip_existing: bool = _for("follow", Switch("At the first start, pass over all logs but the newest."))
    share_navigation: bool = _for("follow jsf", Switch("Send the pings' own navigation for other sonars too."))
    port_side: str | None = _for("omniscan", Text("The port device, in place of ADDRESS.", metavar="HOST[:PORT]"))
    starboard_side: str | None = _for(
        "omniscan", Text("The starboard device, in place of ADDRESS.", metavar="HOST[:PORT]")
    )
    start_pinging: bool = _for(
        "jsf omniscan", Switch("Set the sonar pinging on each connection, and stop it when the bridge stops.")
    )
    range_m: float | None = _for(
        "jsf omniscan ros2",
        Number("The range that --start-pinging sets, or that ROS 2 pings have in place of their own.", "m", 1, 1000),
    )
    samples: int = _for("omniscan", Count("With --start-pinging: samples a ping.", "", 200, 1200, default=1200))
    ping_rate_hz: float = _for("omniscan", Number("With --start-pinging: the highest rate.", "Hz", 1, 50, default=20.0))
    subsystem: int = _for(
        "jsf", Count("With --start-pinging: 20 for low frequency, 21 for high.", "", 20, 29, default=21)
    )
    command_port: int = _for("jsf", Count("With --start-pinging: the port for commands.", "", 1, 65_535, default=1700))
    system: int | None = _for(
        "imc mavlink omniscan",
        Count(
            "The IMC address or MAVLink system id whose navigation is used.", "", 0, 65_535, unset="found from the data"
        ),
    )
    own_system: int = _for(
        "imc", Count("The IMC address that contacts come from.", "", 0, 65_534, default=0x40DE, unset="0x40DE")
    )
    reply: str | None = _for(
        "imc", Text("The numeric address that contacts go to over UDP.", unset="the sender", metavar="HOST:PORT")
    )
    discovery_port: int | None = _for(
        "imc", Count("Over UDP, the port on which DUNE hears Announce.", "", 1, 65_535, unset="30100 to 30104")
    )
    no_contacts: bool = _for("imc ros2", Switch("Publish nothing."))
    topic: tuple[str, ...] = _for("ros2", READING["topic"])
    datum: str | None = _for("ros2", READING["datum"])
    domain: int | None = _for("ros2", Count("The DDS domain.", "", 0, 232, unset="$ROS_DOMAIN_ID, else 0"))
    interface: str | None = _for(
        "ros2", Text("Find topics on this network interface.", unset="on this computer alone", metavar="NAME")
    )
    dds_config: str | None = _for("ros2", FilePath("A Cyclone DDS file, in place of --interface."))

    nmea: str | None = _for(_SONARS, Text("Also take NMEA navigation from here.", metavar="ADDRESS"))
    mavlink: str | None = _for(_SONARS, Text("Also take MAVLink navigation from here.", metavar="ADDRESS"))
    clock: str = _for(
        f"{_SONARS} nmea",
        Choice(
            "Whose time JSF pings and NMEA fixes get: this computer's (host) or the device's (own). "
            "auto is own for JSF pings that have positions, and host otherwise.",
            ("auto", "host", "own"),
            default="auto",
        ),
    )

    frequency_khz: float | None = _for("follow jsf imc", READING["frequency_khz"])
    amplitude: str | None = _for("follow jsf imc ros2", READING["amplitude"], unset="as is usual for the system")
    geometry: str | None = _for("follow jsf imc ros2", READING["geometry"], unset="as the data says, else slant")
    port_order: str | None = _for("follow jsf imc ros2", READING["port_order"], unset="as is usual for the system")
    swap_sides: bool = _for(_SONARS, READING["swap_sides"])
    swap_lat_lon: bool = _for(_ALL, READING["swap_lat_lon"])
    crs: str | None = _for(
        "follow jsf",
        READING["crs"],
        description="Coordinate system of projected positions. It needs pyproj, which the vehicle's bundle lacks.",
    )
    declination_deg: float = _for(_ALL, READING["declination_deg"])
    ignore_heading: bool = _for(_ALL, READING["ignore_heading"])
    ping_spacing_m: float | None = _for(_SONARS, READING["ping_spacing_m"], unset="from the navigation")
    offset_forward_m: float = _for(_SONARS, READING["offset_forward_m"], unset="the daemon's, as with 0")
    offset_starboard_m: float = _for(_SONARS, READING["offset_starboard_m"], unset="the daemon's, as with 0")
    layback_m: float | None = _for(_SONARS, READING["layback_m"], unset="as logged, else the daemon's")
    nav_error_m: float | None = _for(_SONARS, READING["nav_error_m"], unset="the daemon's")

    swaths: str = _for(_ALL, DAEMON["swaths"])
    events: str = _for(_ALL, DAEMON["events"])
    queries: str = _for(_ALL, DAEMON["queries"])
    server_key_file: str | None = _for(_ALL, FilePath("The daemon's public CURVE key."))
    secret_key_file: str | None = _for(_ALL, FilePath("This bridge's secret CURVE key."))
    source: str | None = _for(
        _SONARS, Text("This sonar's name on the wire.", unset="made from its address", metavar="NAME")
    )
    backlog_mib: float = _for(
        _ALL, Number("Swaths that are kept while the daemon is away.", "MiB", 1, 4096, default=32.0)
    )
    state_dir: str | None = _for(_ALL, DAEMON["state_dir"], description="The bridge keeps its place in bridges/ here.")

    def __post_init__(self) -> None:
        if bool(self.server_key_file) != bool(self.secret_key_file):
            raise InputError("server_key_file and secret_key_file must be set together")
        if self.start_pinging and self.range_m is None:
            raise InputError("start_pinging needs range_m")
        if self.range_m is not None and not self.start_pinging and self.bridge != "ros2":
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
        names = READING.keys() & SETTINGS.keys()
        # In other bridges the range is an order to the sonar, whose pings then state it.
        if self.bridge != "ros2" or self.range_m is None:
            names.remove("range_m")
        try:
            return ReadOptions(**{name: getattr(self, name) for name in names})
        except ImportError:
            raise InputError("crs needs the package pyproj, which the vehicle's bundle does not have") from None

    def identity(self) -> str:
        """What tells this bridge's sonar from another's."""
        path = self.path and os.path.realpath(self.path)
        parts = path, self.address, self.port_side, self.starboard_side, self.topic, self.domain, self.frequency_khz
        return repr((self.bridge, self.source, *parts))


SETTINGS = settings_of(Settings)


def names_for(bridge: str) -> list[str]:
    """The settings that this bridge has."""
    return [item.name for item in fields(Settings) if bridge in item.metadata["bridges"]]
