"""The `auvdetectd` command."""

import argparse
import gc
import io
import json
import logging
import os
import signal
import sys
import textwrap
from dataclasses import asdict
from typing import TYPE_CHECKING

from auvdetect import __version__
from auvdetect.arguments import Parser
from auvdetect.errors import InputError
from auvdetect.settings import Switch
from auvdetect.words import count, printable

if TYPE_CHECKING:
    from auvdetect.model import Model
    from auvdetect.onboard.config import Config

# The keys of the config file that are options too.
_OPTIONS = ("model", "threshold", "swaths", "events", "queries", "state_dir")
_HANGUP = getattr(signal, "SIGHUP", None)
log = logging.getLogger("auvdetect.onboard")


class _LogFormat(logging.Formatter):
    """Names of files and streams must not reach a terminal as escape codes."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def _epilog() -> str:
    from auvdetect.onboard.config import RELOADED, SETTINGS

    lines = [textwrap.fill(f"The config file has the keys {', '.join(_OPTIONS)}, and these:", 79), ""]
    for name, setting in SETTINGS.items():
        if name not in _OPTIONS:
            text = setting.help() + (" [default: false]" if isinstance(setting, Switch) else "")
            lines.append(textwrap.fill(text, 79, initial_indent=f"  {name}".ljust(24), subsequent_indent=" " * 24))
    signals = f"SIGTERM flushes and exits. SIGHUP reads these again: {', '.join(RELOADED)}."
    statuses = "Exit status: 0 done, 1 a check failed or records could not be stored, 2 bad input or usage."
    return "\n".join([*lines, "", textwrap.fill(f"{signals} {statuses}", 79)])


def _parser() -> argparse.ArgumentParser:
    from auvdetect.onboard.config import SETTINGS

    parser = Parser(
        prog="auvdetectd",
        description="Search side-scan swaths from ZeroMQ for mine-like objects, and publish them.",
        epilog=_epilog(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--config", metavar="FILE.toml", help="Settings, which options override. [default: $AUVDETECT_CONFIG]")
    for name in _OPTIONS:
        parser.add_setting(name, SETTINGS[name])
    once = parser.add_mutually_exclusive_group().add_argument
    once("--self-check", action="store_true", help="Measure speed against the budget on this computer, and exit.")
    once(
        "--check-config", action="store_true", help="Check the settings, model and keys, print the settings, and exit."
    )
    once("--warm-cache", action="store_true", help="Compile the kernels into the cache, and exit.")
    once("--make-keys", metavar="NAME", help="Write the CURVE keys NAME.key and NAME.key_secret, and exit.")
    add("--json", action="store_true", help="Print the result of --self-check as JSON.")
    add("--version", action="version", version=f"auvdetectd, version {__version__}")
    return parser


def _config(args: argparse.Namespace) -> "Config":
    from auvdetect.onboard.config import as_the_service_has_it, installed_config, load_config

    config = load_config(args.config or installed_config(), **{key: getattr(args, key) for key in _OPTIONS})
    return as_the_service_has_it(config) if args.check_config or args.self_check else config


def _model(config: "Config") -> "Model":
    from auvdetect.model import load_model

    return load_model(config.model)


def _warm_up(config: "Config", model: "Model", *, lean: bool = True) -> None:
    # Importing and compiling make many objects that live long; the usual collections would add a tenth to the time.
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        from auvdetect.jit import cache as jit_cache
        from auvdetect.onboard.warming import warm_up, warm_up_lean

        jit_cache.spare_folders[:] = [config.state_folder() / "jit"]
        (warm_up_lean if lean else warm_up)(model)
    finally:
        gc.set_threshold(*usual)
    counts = jit_cache.counts
    if counts["compiled"]:
        log.info("compiled %d kernels; %d files of the cache were damaged", counts["compiled"], counts["damaged"])
    if counts["unsaved"]:
        log.warning("no kernel cache can be written, so every start compiles: set AUVDETECT_CACHE_DIR")


def _serve(args: argparse.Namespace, config: "Config") -> int:
    from auvdetect.onboard.journal import lock_folder
    from auvdetect.onboard.sockets import Sockets, check_exposure

    # Whatever can be refused is refused before the slow part.
    check_exposure(config)
    model = _model(config)
    lock = lock_folder(config.state_folder())
    hangups: list[int] = []
    if _HANGUP:
        signal.signal(_HANGUP, lambda number, _: hangups.append(number))
    with Sockets(config) as sockets:
        _warm_up(config, model)
        from auvdetect.onboard.daemon import Daemon
        from auvdetect.onboard.service import Service

        def reload() -> tuple["Config", "Model"]:
            changed = _config(args)
            return changed, _model(changed)

        os.close(lock)
        with Service(config, model) as service:
            daemon = Daemon(sockets, service, int(config.queue_mib * 2**20), reload)
            daemon.reloading = bool(hangups)
            gc.collect()
            gc.freeze()
            log.info(
                "ready: model %s, threshold %g, swaths %s, events %s, queries %s, journal %s",
                *(model.hash, service.threshold, config.swaths, config.events, config.queries, service.journal.path),
            )
            daemon.run()
    if unstored := service.journal.unstored_records:
        cause = service.journal.error.strerror if service.journal.error else "the disk failed earlier in this run"
        log.error("stopped with %s not stored: %s", count(unstored, "record"), cause)
        return 1
    log.info("stopped")
    return 0


def _run(args: argparse.Namespace) -> int:
    from auvdetect.onboard import sockets

    if args.json and not args.self_check:
        raise InputError("--json goes with --self-check")
    if args.make_keys is not None:
        print(sockets.make_keys(args.make_keys))
        return 0
    config = _config(args)
    if args.check_config:
        sockets.check_exposure(config)
        _model(config)
        if config.secret_key_file:
            sockets.read_key(config.secret_key_file, secret=True)
        for key, value in (asdict(config) | {"state_dir": str(config.state_folder())}).items():
            text = repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
            print(f"# {key} is not set" if value is None else f"{key} = {text}")
        return 0
    if args.warm_cache or args.self_check:
        from auvdetect.jit import cache as jit_cache
        from auvdetect.onboard import measure

        model = _model(config)
        _warm_up(config, model, lean=args.self_check)
        if args.warm_cache:
            return 1 if jit_cache.counts["unsaved"] else 0
        result = measure.self_check(config, model)
        print(json.dumps(result) if args.json else measure.describe(result))
        return 0 if result["passed"] else 1
    # Nothing is held before the daemon is ready, and an exception could be lost inside the compiler.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    return _serve(args, config)


def run(argv: list[str] | None = None) -> int:
    """Run one command line and give its exit status."""
    try:
        return _run(_parser().parse_args(argv))
    except InputError as error:
        print(f"error: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def main() -> None:
    # The detector does no linear algebra, and each idle BLAS thread costs memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # numba loads scipy's BLAS wherever it is installed. Without it, this process is the same ashore as aboard.
    sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]
    if _HANGUP:
        signal.signal(_HANGUP, signal.SIG_IGN)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    everything = logging.getLogger("auvdetect")
    everything.addHandler(handler := logging.StreamHandler())
    everything.setLevel(logging.INFO)
    handler.setFormatter(_LogFormat())
    status = run()
    _ignore_signals()
    sys.exit(status)


def _ignore_signals() -> None:
    """As it exits, Python puts back the default for each signal that it handled, and a late one would kill it."""
    numbers = list(filter(None, (signal.SIGTERM, signal.SIGINT, _HANGUP)))
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    for number in numbers:
        signal.signal(number, signal.SIG_IGN)


if __name__ == "__main__":
    main()
