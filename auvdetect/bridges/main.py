"""The command `auvdetect-bridge`."""

import argparse
import dataclasses
import hashlib
import json
import logging
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from auvdetect import __version__, console
from auvdetect.bridges.relay import Relay
from auvdetect.bridges.settings import BRIDGES, SETTINGS, Settings
from auvdetect.bridges.sources import Sources
from auvdetect.bridges.state import State
from auvdetect.errors import InputError
from auvdetect.onboard.config import Config, check_setting, read_settings
from auvdetect.onboard.sender import Sender

_POSITIONAL = ("bridge", "path", "address")
_ADDRESSES = {
    "jsf": "HOST[:PORT] of the sonar's data; the port is 1701",
    "imc": "udp:[HOST:]PORT to listen on, or tcp:HOST[:PORT] to connect to; the port is 6006",
    "omniscan": "HOST[:PORT] of each device, which must say its side; the port is 51200",
    **dict.fromkeys(("nmea", "mavlink"), "udp:[HOST:]PORT to listen on, tcp:HOST:PORT, or serial:DEVICE:BAUD"),
}
_METAVARS = {"number": "X", "count": "N", "endpoint": "EP", "path": "FILE"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def _parser(bridge: str | None) -> _Parser:
    listing = "\n".join(f"  {name:<10}{text}" for name, text in BRIDGES.items())
    parser = _Parser(
        prog=f"auvdetect-bridge {bridge}" if bridge else "auvdetect-bridge",
        usage="%(prog)s [OPTION...]" + " BRIDGE ..." * (not bridge),
        description=f"Carries {BRIDGES[bridge]}, to auvdetectd." if bridge else f"bridges:\n{listing}",
        epilog="Each option is also a key of the config file, with underscores. None has met real hardware.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"auvdetect-bridge {__version__}")
    parser.add_argument("--config", metavar="FILE", help="a TOML file of settings; options override it")
    parser.add_argument("--check", action="store_true", help="print what the bridge sees, and exit; needs no daemon")
    parser.add_argument("--check-s", type=float, default=10.0, metavar="X", help="for so long; default: 10")
    parser.add_argument("--json", action="store_true", help="print the check as JSON")
    for name, setting in SETTINGS.items():
        if bridge not in setting["only"] or name == "bridge":
            continue
        kind, flag, text = setting["kind"], "--" + name.replace("_", "-"), setting["help"]
        if name == "path":
            parser.add_argument(name, nargs="?", metavar="FILE|FOLDER", help=text)
        elif name == "address":
            parser.add_argument(name, nargs="*", metavar="ADDRESS", help=_ADDRESSES[bridge or ""])
        elif kind == "switch":
            parser.add_argument(flag, action="store_true", default=None, help=text)
        else:
            convert: Any = {"number": float, "count": _whole}.get(kind, str)
            metavar = setting.get("metavar") or _METAVARS.get(kind, "TEXT")
            parser.add_argument(
                flag, action="append" if kind == "list" else "store", type=convert, metavar=metavar, help=text
            )
    return parser


def _whole(text: str) -> int:
    return int(text, 16 if text.lower().startswith("0x") else 10)


def parse(arguments: Sequence[str]) -> tuple[Settings, argparse.Namespace]:
    """The defaults, then the config file, then the command line."""
    early = _Parser(prog="auvdetect-bridge", add_help=False, allow_abbrev=False)
    early.add_argument("--config")
    path = early.parse_known_args(arguments)[0].config
    values = read_settings(path, SETTINGS) if path else {}
    rest, bridge = list(arguments), values.get("bridge")
    valued = {"--config", *("--" + name.replace("_", "-") for name, one in SETTINGS.items() if one["kind"] != "switch")}
    at = next((at for at, word in enumerate(rest) if word in BRIDGES and (not at or rest[at - 1] not in valued)), None)
    if at is not None:
        bridge = rest.pop(at)
    if bridge is None:
        _parser(None).parse_known_args(rest)
        where = f"{path}: set bridge to" if path else "name a bridge:"
        raise InputError(f"{where} one of {', '.join(BRIDGES)}; see auvdetect-bridge --help")
    if foreign := [name for name in values if bridge not in SETTINGS[name]["only"]]:
        raise InputError(f"{path}: {foreign[0]} is not a setting of the {bridge} bridge")
    # argparse would take a southern datum for an option.
    for at in reversed([at for at, word in enumerate(rest[:-1]) if word == "--datum"]):
        rest[at : at + 2] = [f"--datum={rest[at + 1]}"]
    options = _parser(bridge).parse_intermixed_args(rest)
    for name, value in vars(options).items():
        if name in SETTINGS and value not in (None, []):
            flag = name if name in _POSITIONAL else "--" + name.replace("_", "-")
            values[name] = value if name == "path" else check_setting(SETTINGS[name], value, flag)
    if not 0 < options.check_s <= 3600:
        raise InputError("--check-s must be a number of seconds above 0 and up to 3600")
    return Settings(**values | {"bridge": bridge}), options


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:8]


def _run(settings: Settings) -> int:
    # Another daemon has had none of the pings, so it gets a place of its own.
    name = f"{settings.bridge}-{_digest(settings.identity() + settings.swaths)}.json"
    path = Config(state_dir=settings.state_dir).state_folder() / "bridges" / name
    source = settings.source or f"{settings.bridge}-{_digest(settings.identity())}"
    with State(path) as state, Sources(settings, state) as sources:
        sender = Sender(settings.swaths, settings.events, keys=settings.keys(), backlog_mib=settings.backlog_mib)
        try:
            relay = Relay(settings, sources, sender, source)
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: setattr(relay, "stopping", True))
            relay.run()
        finally:
            sender.close(2.0 if sender.connected else 0.0)
    return 0


def _check(settings: Settings, options: argparse.Namespace) -> int:
    from auvdetect.bridges.check import as_text, check

    print(f"Listening for {options.check_s:g} s", file=sys.stderr)
    with Sources(dataclasses.replace(settings, no_contacts=True, skip_existing=True), State()) as sources:
        report = check(sources, options.check_s)
    print(json.dumps(report) if options.json else as_text(report))
    return 1 if report["problems"] else 0


def main(arguments: Sequence[str] | None = None) -> int:
    with console.guarded():
        for level in (logging.INFO, logging.WARNING):
            logging.addLevelName(level, logging.getLevelName(level).lower())
        logging.basicConfig(level=logging.INFO, format="%(levelname)s: %(message)s")
        try:
            settings, options = parse(sys.argv[1:] if arguments is None else arguments)
            return _check(settings, options) if options.check else _run(settings)
        except InputError as error:
            return console.error(str(error))
        except KeyboardInterrupt:
            return 130


if __name__ == "__main__":
    sys.exit(main())
