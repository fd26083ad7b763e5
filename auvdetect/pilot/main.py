"""The `auvdetect-pilot` command."""

import argparse
import gc
import logging
import signal
import sys
import textwrap
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING, Any

from auvdetect import __version__, console
from auvdetect.arguments import Parser
from auvdetect.errors import InputError
from auvdetect.pilot import messages
from auvdetect.pilot.moos import MoosOptions, MoosVehicle
from auvdetect.pilot.ros2 import Ros2Options, Ros2Vehicle
from auvdetect.settings import Choice, Endpoint, Setting, flag_of, settings_of

if TYPE_CHECKING:
    from auvdetect.onboard.config import Config
    from auvdetect.onboard.sockets import Server
    from auvdetect.pilot.vehicle import Vehicle

_DAEMON_OPTIONS = ("events", "queries", "state_dir")
# Each kind of vehicle but the wire: its options, and the class that takes them.
_LINKS: dict[str, tuple[type, Any]] = {"moos": (MoosOptions, MoosVehicle), "ros2": (Ros2Options, Ros2Vehicle)}
_OPTIONS: dict[str, Setting] = {
    "vehicle": Choice("How the vehicle is steered.", ("wire", *_LINKS), default="wire"),
    "states": Endpoint("Where the pilot publishes its state.", default=messages.STATES),
    "routes": Endpoint("Where it publishes routes, for a vehicle on the wire.", default=messages.ROUTES),
    "reports": Endpoint("Where it takes that vehicle's reports.", default=messages.REPORTS),
    **settings_of(MoosOptions),
    **settings_of(Ros2Options),
}


def _epilog() -> str:
    from auvdetect.pilot.task import TaskSettings

    lines = ["The task file has these keys, of which area and minutes are required:", ""]
    for name, setting in settings_of(TaskSettings).items():
        lines.append(
            textwrap.fill(setting.help(), 79, initial_indent=f"  {name}".ljust(18), subsequent_indent=" " * 18)
        )
    statuses = "It runs until SIGTERM. Exit status: 0 done, 1 a check failed, 2 bad input or usage."
    return "\n".join([*lines, "", textwrap.fill(statuses, 79)])


def _parser() -> argparse.ArgumentParser:
    from auvdetect.onboard.config import SETTINGS

    parser = Parser(
        prog="auvdetect-pilot",
        description="Steer the vehicle until its task area is clear. This has never been in water.",
        epilog=_epilog(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("task", metavar="TASK.toml", help="The task.")
    add("--check", action="store_true", help="Try the task, the daemon and the link, move nothing, and exit.")
    for name, setting in _OPTIONS.items():
        parser.add_setting(name, setting)
    add("--config", metavar="FILE.toml", help="The daemon's settings. [default: $AUVDETECT_CONFIG]")
    for name in _DAEMON_OPTIONS:
        parser.add_setting(name, SETTINGS[name])
    key_files = ("DAEMON.key", "OWN.key_secret")
    add("--keys", nargs=2, metavar=key_files, help="CURVE keys to reach the daemon. [default: the daemon's own]")
    add("--version", action="version", version=f"auvdetect-pilot, version {__version__}")
    return parser


def _option(args: argparse.Namespace, name: str) -> Any:
    value = getattr(args, name)
    return _OPTIONS[name].default if value is None else _OPTIONS[name].check(value, flag_of(name))


def _bind(server: "Server", config: "Config", args: argparse.Namespace, name: str, kind: int, **options: Any) -> Any:
    """Whoever can reach these sockets can mislead the pilot, so another computer needs the daemon's keys."""
    from auvdetect.onboard.sockets import is_local

    endpoint = _option(args, name)
    if not (is_local(endpoint) or config.secret_key_file or config.allow_unencrypted):
        raise InputError(
            f"{flag_of(name)} {endpoint} is not a loopback address: give the daemon's settings CURVE keys "
            "(secret_key_file and client_keys), or set allow_unencrypted = true in them"
        )
    return server.open(kind, endpoint, encrypted=not is_local(endpoint), maxmsgsize=4096, **options)


def _connect_vehicle(server: "Server", config: "Config", args: argparse.Namespace) -> "Vehicle":
    import zmq

    from auvdetect.pilot.wire import WireVehicle

    kind = _option(args, "vehicle")
    for other, (options, _) in _LINKS.items():
        given = [name for name in settings_of(options) if getattr(args, name) is not None]
        if given and other != kind:
            raise InputError(f"{flag_of(given[0])} goes with --vehicle {other}")
    if kind in _LINKS:
        options, link = _LINKS[kind]
        return link(options(**{name: _option(args, name) for name in settings_of(options)}))
    routes = _bind(server, config, args, "routes", zmq.XPUB, linger=1000)
    return WireVehicle(routes, _bind(server, config, args, "reports", zmq.SUB, subscribe=b""))


def _run(args: argparse.Namespace) -> int:
    import zmq

    from auvdetect.onboard.config import as_the_service_has_it, installed_config, load_config
    from auvdetect.onboard.sockets import Server, reach
    from auvdetect.pilot import check
    from auvdetect.pilot.loop import DaemonLink, Loop
    from auvdetect.pilot.task import read_task

    task = read_task(args.task)
    if task.settings.minutes is None:
        raise InputError(f"{args.task}: minutes is missing; give the time allowed, such as minutes = 90")
    overrides = {name: getattr(args, name) for name in _DAEMON_OPTIONS}
    config = as_the_service_has_it(load_config(args.config or installed_config(), **overrides))
    daemon = DaemonLink(reach(config, "events", args.keys), reach(config, "queries", args.keys))
    folder = config.state_folder()

    with Server(config) as server, closing(_connect_vehicle(server, config, args)) as vehicle:
        if args.check:
            has_failed = False
            findings = chain(
                check.check_task(task), check.check_daemon(daemon, folder), check.check_vehicle(task, vehicle)
            )
            for verdict, finding in findings:
                print(f"{verdict:6} {finding}", flush=True)
                has_failed |= verdict == check.FAILED
            return int(has_failed)

        states = _bind(server, config, args, "states", zmq.PUB, sndhwm=4)
        loop = Loop(task, folder, daemon, vehicle, lambda state: states.send_multipart([b"state", state]))
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: loop.stopping.set())
        logging.basicConfig(format="%(message)s", level=logging.INFO, stream=sys.stderr)
        logging.info("waiting for the vehicle to hand over")
        # Otherwise each full collection goes through all that the libraries have loaded.
        gc.freeze()
        loop.run()
    return 0


def run(argv: list[str] | None = None) -> int:
    """Run one command line and give its exit status."""
    with console.guarded():
        try:
            return _run(_parser().parse_args(argv))
        except InputError as error:
            return console.error(str(error))
        except KeyboardInterrupt:
            return 130


def main() -> None:
    sys.exit(run())


if __name__ == "__main__":
    main()
