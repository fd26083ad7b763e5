"""The daemon's settings. Each is a key of its config file."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from auvdetect import settings
from auvdetect.config_file import read_settings
from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.navigation import merging
from auvdetect.onboard import budget, wire
from auvdetect.onboard.journal import check_name
from auvdetect.settings import Count, Endpoint, FilePath, Number, Parsed, Switch, flag_of, settings_of

SOCKETS = ("swaths", "events", "queries")
# The keys that a reload takes. Any other needs a restart.
RELOADED = (
    "model", "threshold", "mission", "mission_gap_s", "journal_limit_mib", "delete_old_missions", "modem_interval_s",
    "modem_repeat", "modem_ack",
)  # fmt: skip
_Z85_KEY = re.compile(r"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")


def _mission_name(value: Any, name: str) -> str:
    try:
        return check_name(value)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _public_keys(value: Any, name: str) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(key, str) and _Z85_KEY.fullmatch(key) for key in value):
        raise InputError(f"{name} must be a list of public keys of 40 characters")
    return tuple(value)


def _socket_names(value: Any, name: str) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(socket in SOCKETS for socket in value):
        raise InputError(f"{name} must be a list of names among {', '.join(SOCKETS)}")
    return tuple(value)


@dataclass(frozen=True, kw_only=True)
class Config:
    """Every key of the config file."""

    model: str | None = settings.MODEL.field()
    threshold: float | None = settings.THRESHOLD.field()

    state_dir: str | None = FilePath(
        "The folder of the journal. A second daemon on it is refused.",
        unset="$STATE_DIRECTORY, else ~/.local/state/auvdetect",
        metavar="DIR",
    ).field()
    mission: str | None = Parsed("A new name here starts a mission.", _mission_name, unset="none").field()
    mission_gap_s: float = Number(
        "A sonar that comes back after this long starts a mission.", "s", 1, 1e8, default=3600.0
    ).field()
    journal_limit_mib: float | None = Number(
        "The most that all missions may take. At the limit nothing more is stored.", "MiB", 0.1, 1e9, unset="none"
    ).field()
    delete_old_missions: bool = Switch("At that limit, delete the oldest missions.").field()

    swaths: str = Endpoint("Where the daemon takes swaths.", default=wire.SWATHS).field()
    events: str = Endpoint("Where the daemon publishes events.", default=wire.EVENTS).field()
    queries: str = Endpoint("Where the daemon serves its journal.", default=wire.QUERIES).field()
    connect_swaths: bool = Switch("Connect to a sonar's driver that binds its own socket.").field()

    offset_forward_m: float = settings.OFFSET_FORWARD_M.field()
    offset_starboard_m: float = settings.OFFSET_STARBOARD_M.field()
    layback_m: float = settings.LAYBACK_M.field(default=0.0)
    nav_error_m: float | None = settings.NAV_ERROR_M.field()

    silence_s: float = Number(
        "A silent stream is flushed after this, or after three swath durations if that is longer.", "s", 0.1, 3600
    ).field(default=10.0)
    navigation_wait_s: float = Number(
        "How long a swath waits for navigation that comes apart from it.", "s", 0, 30, default=merging.WAIT_S
    ).field()
    navigation_stale_s: float = Number(
        "Navigation is unknown across a longer gap between its messages.", "s", 0.1, 60, default=merging.STALE_S
    ).field()
    queue_mib: float = Number(
        "Swaths that may wait. ZeroMQ holds up to 8 more swaths from each sender.", "MiB", 0.1, 4096, default=32.0
    ).field()
    budget_percent: float = Number(
        "A swath's latency budget, as a share of the time that it covers.", "%", 0, 100, default=budget.BUDGET_PERCENT
    ).field()
    budget_min_ms: float = Number("The least latency budget.", "ms", 0, 60_000, default=budget.BUDGET_MIN_MS).field()

    modem_interval_s: float = Number("Least time between modem messages.", "s", 0.1, 86_400, default=30.0).field()
    modem_repeat: int | None = Count(
        "When nothing is new, the modem sends this many of the best contacts again, without a pause.",
        "",
        0,
        1_000_000,
        unset="all, at growing pauses",
    ).field()
    modem_ack: bool = Switch("The modem sends every contact again, without a pause, until it is acknowledged.").field()
    link_timeout_s: float = Number(
        "A TCP subscriber is dropped when its link has taken no data for this long.", "s", 0.5, 3600, default=20.0
    ).field()

    secret_key_file: str | None = FilePath("The daemon's secret CURVE key.", unset="none").field()
    client_keys: tuple[str, ...] = Parsed(
        "A list of the public keys of the clients let in, besides the daemon's own.", _public_keys, default=()
    ).field(unset="none")
    encrypted: tuple[str, ...] = Parsed(
        "A list of the sockets that use the keys.", _socket_names, default=SOCKETS, unset=", ".join(SOCKETS)
    ).field()
    allow_unencrypted: bool = Switch("Permit an address other than loopback without keys.").field()

    def reloaded(self, changed: "Config") -> Self:
        return replace(self, **{key: getattr(changed, key) for key in RELOADED})

    def state_folder(self) -> Path:
        if chosen := self.state_dir or os.environ.get("STATE_DIRECTORY", "").split(":")[0]:
            return Path(chosen)
        return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "auvdetect")


SETTINGS = settings_of(Config)


def load_config(path: PathLike | None = None, **overrides: Any) -> Config:
    """The defaults, then the file, then the `overrides` that are not None."""
    values = read_settings(path, SETTINGS) if path is not None else {}
    for key, value in overrides.items():
        if value is not None:
            values[key] = SETTINGS[key].check(value, flag_of(key))
    config = Config(**values)
    if bool(config.secret_key_file) != bool(config.client_keys):
        raise InputError(f"{path}: secret_key_file and client_keys must be set together")
    if config.delete_old_missions and config.journal_limit_mib is None:
        raise InputError(f"{path}: delete_old_missions needs journal_limit_mib")
    return config


def installed_config() -> str | None:
    """The file to read when none is given. The commands of a vehicle's installation name the service's own."""
    return os.environ.get("AUVDETECT_CONFIG") or None


def as_the_service_has_it(config: Config) -> Config:
    """With the state folder that the installed unit gives the service, unless the settings choose one."""
    return replace(config, state_dir=config.state_dir or os.environ.get("AUVDETECT_SERVICE_STATE") or None)
