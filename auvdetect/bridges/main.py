"""The command `auvdetect-bridge`."""

import argparse
import dataclasses
import hashlib
import json
import logging
import signal
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from auvdetect import __version__, console
from auvdetect.arguments import Parser
from auvdetect.bridges.feeds import Feeds
from auvdetect.bridges.relay import Relay
from auvdetect.bridges.settings import BRIDGES, SETTINGS, Settings, names_for
from auvdetect.bridges.state import State
from auvdetect.config_file import read_settings
from auvdetect.errors import InputError
from auvdetect.onboard.config import Config
from auvdetect.onboard.sender import Sender
from auvdetect.settings import flag_of

_POSITIONAL = ("bridge", "path", "address")
_INSTRUMENT = "udp:[HOST:]PORT to listen on, tcp:HOST:PORT, or serial:DEVICE[:BAUD]; the default is 4800 baud."
_ADDRESSES = {
    "jsf": "HOST[:PORT] of the sonar's data; the default port is 1701.",
    "imc": "udp:[HOST:]PORT to listen on, or tcp:HOST[:PORT] to connect to; the default port is 6006.",
    "omniscan": "HOST[:PORT] of each device, which must say its side; the default port is 51200.",
    "nmea": _INSTRUMENT,
    "mavlink": _INSTRUMENT,
}


def _parser(names: Iterable[str], prog: str = "auvdetect-bridge", **texts: Any) -> Parser:
    """With the options of the command itself, and those of the settings in `names`."""
    parser = Parser(
        prog=prog, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, add_help=False, **texts
    )
    add = parser.add_argument
    add("-h", "--help", action="store_true", help="Show the options, of one bridge if it is named, and exit.")
    add("--version", action="version", version=f"auvdetect-bridge {__version__}")
    add("--config", metavar="FILE", help="A TOML file of settings, which options override.")
    add("--check", action="store_true", help="Print what the bridge sees, and exit. It needs no daemon.")
    add("--check-s", type=float, default=10.0, metavar="X", help="How long to check. [up to 3600 s; default: 10]")
    add("--json", action="store_true", help="Print the check as JSON.")
    for name in names:
        if name not in _POSITIONAL:
            parser.add_setting(name, SETTINGS[name])
    return parser


def help_text(bridge: str | None) -> str:
    """The options of one bridge, or the list of bridges."""
    epilog = "Settings are also keys of the config file, with underscores.\nNo bridge has met real hardware."
    if bridge is None:
        listing = "\n".join(f"  {name:<10}{text}" for name, text in BRIDGES.items())
        usage = "%(prog)s [OPTION...] BRIDGE ..."
        return _parser((), usage=usage, description=f"bridges:\n{listing}", epilog=epilog).format_help()
    metavar = {"follow": "PATH", "ros2": ""}.get(bridge, "ADDRESS")
    parser = _parser(
        names_for(bridge),
        f"auvdetect-bridge {bridge}",
        usage=f"%(prog)s [OPTION...] {metavar}",
        description=f"Carries {BRIDGES[bridge]}, to auvdetectd.",
        epilog=epilog,
    )
    if metavar:
        parser.add_argument(metavar, help=_ADDRESSES.get(bridge, SETTINGS["path"].description))
    return parser.format_help()


def parse(arguments: Sequence[str]) -> tuple[Settings, argparse.Namespace]:
    """The defaults, then the config file, then the command line."""
    # The config file may name the bridge, so the options of all are parsed, and those of the others refused later.
    parser = _parser(SETTINGS)
    parser.add_argument("words", nargs="*")
    options = parser.parse_intermixed_args(_with_datum_joined(arguments))
    values = read_settings(options.config, SETTINGS) if options.config else {}
    words = options.words
    bridge = words.pop(0) if words and words[0] in BRIDGES else values.get("bridge")
    if options.help:
        print(help_text(bridge), end="")
        parser.exit()
    if bridge is None:
        where = f"{options.config}: set bridge to" if options.config else "name a bridge:"
        raise InputError(f"{where} one of {', '.join(BRIDGES)}; see auvdetect-bridge --help")
    if foreign := [name for name in values if name not in names_for(bridge)]:
        raise InputError(f"{options.config}: {foreign[0]} is not a setting of the {bridge} bridge")
    for name, value in vars(options).items():
        if name not in SETTINGS or value is None:
            continue
        if name not in names_for(bridge):
            raise InputError(f"{flag_of(name)} is not an option of the {bridge} bridge")
        values[name] = SETTINGS[name].check(value, flag_of(name))
    if not 0 < options.check_s <= 3600:
        raise InputError("--check-s must be a number of seconds above 0 and up to 3600")
    return Settings(**values | _path_or_address(bridge, words) | {"bridge": bridge}), options


def _with_datum_joined(arguments: Sequence[str]) -> list[str]:
    """argparse would take a southern datum, which starts with a minus sign, for an option."""
    joined: list[str] = []
    for word in arguments:
        if joined[-1:] == ["--datum"]:
            joined[-1] = f"--datum={word}"
        else:
            joined.append(word)
    return joined


def _path_or_address(bridge: str, words: list[str]) -> dict[str, Any]:
    """The setting that the words after the bridge's name give."""
    if not words:
        return {}
    if bridge in _ADDRESSES:
        return {"address": SETTINGS["address"].check(words, "address")}
    if bridge == "follow" and len(words) == 1:
        return {"path": words[0]}
    raise InputError(f"unrecognized argument: {words[-1]}; see auvdetect-bridge {bridge} --help")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:8]


def _run(settings: Settings) -> int:
    # Another daemon has had none of the pings, so it gets a place of its own.
    name = f"{settings.bridge}-{_digest(settings.identity() + settings.swaths)}.json"
    path = Config(state_dir=settings.state_dir).state_folder() / "bridges" / name
    source = settings.source or f"{settings.bridge}-{_digest(settings.identity())}"
    with State(path) as state, Feeds(settings, state) as feeds:
        sender = Sender(settings.swaths, settings.events, keys=settings.keys(), backlog_mib=settings.backlog_mib)
        try:
            relay = Relay(settings, feeds, sender, source)
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: setattr(relay, "stopping", True))
            relay.run()
        finally:
            sender.close(2.0 if sender.connected else 0.0)
    return 0


def _check(settings: Settings, options: argparse.Namespace) -> int:
    from auvdetect.bridges.check import as_text, check

    print(f"Listening for {options.check_s:g} s", file=sys.stderr)
    with Feeds(dataclasses.replace(settings, no_contacts=True, skip_existing=True), State()) as feeds:
        report = check(feeds, options.check_s)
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
