"""The daemon's settings, with their units and bounds, and the TOML file that holds them."""

import codecs
import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from auvdetect.errors import InputError
from auvdetect.files import PathLike, read_at_most
from auvdetect.navigation import merging
from auvdetect.onboard import budget, wire
from auvdetect.onboard.journal import check_name

SOCKETS = ("swaths", "events", "queries")
# The keys that a reload takes. Any other needs a restart.
RELOADED = (
    "model", "threshold", "mission", "mission_gap_s", "journal_limit_mib", "delete_old_missions", "modem_interval_s",
    "modem_repeat", "modem_ack",
)  # fmt: skip
_MAX_BYTES = 2**20
_Z85_KEY = re.compile(r"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")


def _setting(default: Any, kind: str, low: float = 0, high: float = 0) -> Any:
    return field(default=default, metadata={"kind": kind, "low": low, "high": high})


@dataclass(frozen=True, kw_only=True)
class Config:
    """Every key of the config file; docs/reference/daemon.md describes them."""

    model: str | None = _setting(None, "path")
    threshold: float | None = _setting(None, "number", -float("inf"), 1e9)
    state_dir: str | None = _setting(None, "path")
    mission: str | None = _setting(None, "name")
    mission_gap_s: float | None = _setting(None, "number", 1, 1e8)
    journal_limit_mib: float | None = _setting(None, "number", 0.1, 1e9)
    delete_old_missions: bool = _setting(False, "switch")
    swaths: str = _setting(wire.SWATHS, "endpoint")
    events: str = _setting(wire.EVENTS, "endpoint")
    queries: str = _setting(wire.QUERIES, "endpoint")
    connect_swaths: bool = _setting(False, "switch")
    offset_forward_m: float = _setting(0.0, "number", -1000, 1000)
    offset_starboard_m: float = _setting(0.0, "number", -1000, 1000)
    layback_m: float = _setting(0.0, "number", 0, 10_000)
    nav_error_m: float | None = _setting(None, "number", 0.1, 1000)
    silence_s: float = _setting(10.0, "number", 0.1, 3600)
    navigation_wait_s: float = _setting(merging.WAIT_S, "number", 0, 30)
    navigation_stale_s: float = _setting(merging.STALE_S, "number", 0.1, 60)
    queue_mib: float = _setting(32.0, "number", 0.1, 4096)
    budget_percent: float = _setting(budget.BUDGET_PERCENT, "number", 0, 100)
    budget_min_ms: float = _setting(budget.BUDGET_MIN_MS, "number", 0, 60_000)
    modem_interval_s: float = _setting(30.0, "number", 0.1, 86_400)
    modem_repeat: int = _setting(0, "count", 0, 1_000_000)
    modem_ack: bool = _setting(False, "switch")
    link_timeout_s: float = _setting(20.0, "number", 0.5, 3600)
    secret_key_file: str | None = _setting(None, "path")
    client_keys: tuple[str, ...] = _setting((), "keys")
    encrypted: tuple[str, ...] = _setting(SOCKETS, "sockets")
    allow_unencrypted: bool = _setting(False, "switch")

    def reloaded(self, changed: "Config") -> Self:
        return replace(self, **{key: getattr(changed, key) for key in RELOADED})

    def state_folder(self) -> Path:
        if chosen := self.state_dir or os.environ.get("STATE_DIRECTORY", "").split(":")[0]:
            return Path(chosen)
        return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "auvdetect")


_SETTINGS = {item.name: item.metadata for item in fields(Config)}


def load_config(path: PathLike | None = None, **overrides: Any) -> Config:
    """The defaults, then the file, then the `overrides` that are not None."""
    values = read_settings(path, _SETTINGS) if path is not None else {}
    for key, value in overrides.items():
        if value is not None:
            values[key] = check_setting(_SETTINGS[key], value, f"--{key.replace('_', '-')}")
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


def read_settings(path: PathLike, settings: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """The values of a flat TOML file. `settings` describes each key as `check_setting` needs."""
    text = _text(path)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.fullmatch(r"(.*) \(at line (\d+), column \d+\)", str(error))
        cause, line = place.groups() if place else (str(error), len(text.rstrip().split("\n")))
        raise InputError(f"{path}, line {line}: not valid TOML: {cause}") from None
    values = {}
    for key, value in table.items():
        found = re.search(rf"^[ \t\[\"']*{re.escape(key)}[\"' \t]*[=.\]]", text, re.MULTILINE)
        line = text.count("\n", 0, found.start()) + 1 if found else None
        where = f"{path}, line {line}" if line else str(path)
        if key not in settings:
            close = difflib.get_close_matches(key.lower(), settings, 1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(settings)}"
            if isinstance(value, dict):
                hint = "the file has no [sections]"
            raise InputError(f"{where}: unknown key {key!r}; {hint}")
        values[key] = check_setting(settings[key], value, f"{where}: {key}")
        if settings[key]["kind"] == "path":
            # Under an ASCII locale, as a service may have, the name still means its UTF-8 bytes.
            name = os.path.expanduser(os.fsdecode(value.encode()))
            values[key] = os.path.join(os.path.dirname(os.path.abspath(path)), name)
    return values


def _text(path: PathLike) -> str:
    content = read_at_most(path, _MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise InputError(f"{path}: too large for a config file; the limit is 1 MiB")
    encoding = "utf-8-sig"
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in content[:2]:
        encoding = "utf-16-be" if content[0] == 0 else "utf-16-le"
    lines = re.split(r"\r*\n|\r", content.decode(encoding, "replace").removesuffix("\x1a"))
    for number, line in enumerate(lines, 1):
        # A legacy code page does no harm in a comment. In a path, a guess would name another file.
        if "\ufffd" in re.sub(r"""("(?:\\.|[^"\\])*"|'[^']*')|#.*""", r"\1", line):
            raise InputError(f"{path}, line {number}: cannot decode the text; save the file as UTF-8")
    return "\n".join(lines)


def check_setting(setting: Mapping[str, Any], value: Any, name: str) -> Any:
    """`value`, if it suits the setting's `kind`, `low` and `high`. A setting may bring a `check` of its own."""
    if "check" in setting:
        return setting["check"](value, name)
    kind, low, high = (setting[part] for part in ("kind", "low", "high"))
    if kind == "number":
        if type(value) not in (int, float) or not low <= value <= high or -1e300 > value > -float("inf"):
            raise InputError(f"{name} must be a number from {low:g} to {high:g}, without quotes or unit")
        return float(value)
    if kind == "count":
        if type(value) is not int or not low <= value <= high:
            raise InputError(f"{name} must be a whole number from {low} to {high}, without quotes")
        return value
    if kind == "switch":
        if type(value) is not bool:
            raise InputError(f"{name} must be true or false, without quotes")
        return value
    if kind in ("keys", "sockets"):
        allowed = _Z85_KEY.fullmatch if kind == "keys" else SOCKETS.__contains__
        if type(value) is not list or not all(type(item) is str and allowed(item) for item in value):
            wanted = "public keys of 40 characters" if kind == "keys" else f"names among {', '.join(SOCKETS)}"
            raise InputError(f"{name} must be a list of {wanted}")
        return tuple(value)
    if type(value) is not str or not value or not value.replace("\xa0", " ").isprintable() or value != value.strip():
        raise InputError(f"{name} must be text in quotes, with no control character and no space at either end")
    if kind == "name":
        try:
            return check_name(value)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return check_endpoint(value, name) if kind == "endpoint" else value


def check_endpoint(endpoint: str, name: str) -> str:
    """`endpoint`, if it has one of the two forms that are supported."""
    tcp = re.fullmatch(r"tcp://(?:[\w.*-]+|\[[\w:.%]+\]):(\d{1,5})", endpoint, re.ASCII)
    if not (0 < int(tcp[1]) < 65_536 if tcp else re.fullmatch(r"ipc://(?!\*)[^\0\ud800-\udfff]+", endpoint)):
        raise InputError(f"{name} must be tcp://HOST:PORT or ipc://PATH, not {endpoint[:200]!r}")
    return endpoint
