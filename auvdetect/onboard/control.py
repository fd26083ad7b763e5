"""The `auvdetectctl` command: looking at a daemon and its journal with the vehicle's packages alone."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from auvdetect import __version__, console
from auvdetect.arguments import Parser
from auvdetect.errors import InputError

if TYPE_CHECKING:
    from auvdetect.onboard.config import Config
    from auvdetect.onboard.sockets import ClientKeys


def _whole(low: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not (text.isascii() and text.isdecimal() and len(text) < 19 and int(text) >= low):
            raise argparse.ArgumentTypeError(f"must be a whole number from {low}")
        return int(text)

    return convert


def _parser() -> argparse.ArgumentParser:
    from auvdetect.onboard.wire import TOPICS

    parser = Parser(
        prog="auvdetectctl",
        description="Look at a running auvdetectd and its journal, and start missions.",
        epilog="Exit status: 0 done, 1 the daemon reports trouble, 2 bad input or no answer.",
    )
    parser.add_argument("--version", action="version", version=f"auvdetectctl, version {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, action: Callable[[argparse.Namespace], int | None], *, daemon: bool = True) -> Any:
        sub = commands.add_parser(name, help=action.__doc__, description=action.__doc__)
        sub.set_defaults(action=action, events=None, queries=None, keys=None)
        add = sub.add_argument
        add("--config", metavar="FILE.toml", help="the daemon's settings; default: $AUVDETECT_CONFIG")
        if daemon:
            add("--events", metavar="EP", help="where the daemon publishes events; default: from the settings")
            add("--queries", metavar="EP", help="where it serves its journal; default: from the settings")
            key_files = ("DAEMON.key", "OWN.key_secret")
            add("--keys", nargs=2, metavar=key_files, help="CURVE keys; default: the daemon's own")
        if name != "listen":
            add("--json", action="store_true", help="print JSON")
        return add

    command("status", _status)
    add = command("listen", _listen)
    add("--since", type=_whole(0), metavar="SEQ", help="start with the stored records above SEQ")
    add("--format", choices=("table", "jsonl"), default="table", help="how to print; default: table")
    add("--topic", choices=TOPICS, action="append", help="what to print; default: detection, contact, coverage")
    add("--count", type=_whole(1), metavar="N", help="exit after N events")
    add("--no-follow", action="store_true", help="print the stored records, and exit")
    command("info", _info, daemon=False)("paths", nargs="*", metavar="JOURNAL", help="default: the state folder")
    command("missions", _missions)
    command("start-mission", _start_mission)("name", nargs="?", metavar="NAME", help="its name")
    command("ack", _ack)("contacts", nargs="+", type=_whole(0), metavar="ID", help="a contact's id")
    command("decode", _decode, daemon=False)("messages", nargs="+", metavar="HEX", help="a message")
    return parser


def _config(args: argparse.Namespace) -> "Config":
    from auvdetect.onboard.config import as_the_service_has_it, installed_config, load_config

    return as_the_service_has_it(
        load_config(args.config or installed_config(), events=args.events, queries=args.queries)
    )


def _reach(args: argparse.Namespace, socket: str) -> tuple[str, "ClientKeys | None"]:
    """Where to connect to one of the daemon's sockets, and with which keys."""
    from auvdetect.onboard.sockets import reach

    return reach(_config(args), socket, args.keys)


def _ask(args: argparse.Namespace, kind: str, **fields: Any) -> dict[str, Any]:
    from auvdetect.onboard.listener import ask

    queries, keys = _reach(args, "queries")
    return ask(queries, kind, keys=keys, **fields)


def _status(args: argparse.Namespace) -> int:
    """Print the daemon's health in one line."""
    from auvdetect.onboard import listener, text

    health = listener.next_health(*_reach(args, "events"))
    print(text.json_line(health) if args.json else text.status_line(health))
    return 1 if text.troubles(health) else 0


def _listen(args: argparse.Namespace) -> None:
    """Print what the daemon publishes, until interrupted."""
    from auvdetect.onboard import listener, text, wire

    (events, keys), (queries, query_keys) = _reach(args, "events"), _reach(args, "queries")
    topics = args.topic or wire.RECORD_TOPICS
    if args.no_follow:
        heard = listener.stored(queries, args.since or 0, topics, query_keys)
    else:
        heard = listener.follow(events, keys, listener.Cursor(queries, args.since, query_keys), topics)
    text.print_events(heard, args.format, args.count)


def _info(args: argparse.Namespace) -> int:
    """Summarise a journal from its files. No daemon need run."""
    from auvdetect.onboard import text
    from auvdetect.onboard.journal import describe_journal

    for path in args.paths or [os.fspath(_config(args).state_folder())]:
        try:
            found = {"path": path} | describe_journal(path)
        except InputError as error:
            console.error(str(error))
        else:
            print(json.dumps(found) if args.json else text.journal_summary(found))
    return 2 if console.failed() else 0


def _print_missions(args: argparse.Namespace, answer: dict[str, Any]) -> None:
    from auvdetect.onboard import text

    missions = [text.json_ready(mission) for mission in answer["missions"]]
    print("\n".join(map(json.dumps, missions)) if args.json else text.missions_table(missions))


def _missions(args: argparse.Namespace) -> None:
    """List the daemon's missions. The last is the current one."""
    _print_missions(args, _ask(args, "missions"))


def _start_mission(args: argparse.Namespace) -> None:
    """End the current mission, and start one with no contacts."""
    from auvdetect.onboard.journal import check_name

    name = None if args.name is None else check_name(args.name)
    _print_missions(args, _ask(args, "start_mission", name=name, timeout_s=30.0))


def _ack(args: argparse.Namespace) -> None:
    """Tell the daemon that these contacts have reached the other end of the modem."""
    contacts = _ask(args, "ack", contacts=args.contacts)["contacts"]
    print(
        json.dumps({"contacts": contacts}) if args.json else f"acknowledged: {' '.join(map(str, contacts)) or 'none'}"
    )


def _decode(args: argparse.Namespace) -> int:
    """Print what modem messages tell."""
    from auvdetect.onboard import modem, text

    for message in args.messages:
        try:
            told = modem.read(bytes.fromhex(message))
        except ValueError as error:
            console.error(f"{message[:80]}: {error if isinstance(error, InputError) else 'not hexadecimal bytes'}")
        else:
            rows = [*told.contacts, *({"merged": ended} for ended in told.merged)]
            rows += [{"state": told.state}] if told.state else []
            print("\n".join(map(json.dumps, rows) if args.json else text.modem_lines(told)))
    return 2 if console.failed() else 0


def run(argv: list[str] | None = None) -> int:
    """Run one command line and give its exit status."""
    with console.guarded():
        try:
            args = _parser().parse_args(argv)
            status = args.action(args) or 0
            sys.stdout.flush()
            return status
        except InputError as error:
            return console.error(str(error))
        except OSError as error:
            return console.error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except KeyboardInterrupt:
            return 130


def main() -> None:
    sys.exit(run())


if __name__ == "__main__":
    main()
