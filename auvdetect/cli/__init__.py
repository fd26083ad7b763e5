"""The `auvdetect` command. Each subcommand is a module that defines `command`, loaded when it is asked for."""

import sys
from importlib import import_module
from typing import Any

import click

from auvdetect import __version__, console
from auvdetect.errors import InputError

COMMANDS = (
    "demo", "detect", "report", "changes", "mosaic", "info", "train", "evaluate", "calibrate", "simulate", "replay",
    "listen", "bench", "assess", "plan", "rehearse", "watch",
)  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"auvdetect.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except OSError as error:
            if not console.is_closed_pipe(error):
                raise
            # An export to a reader such as `head`, which has all that it wants. Click would call that a failed check.
            return 2 if console.failed() else 0
        return result


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="auvdetect")
def cli() -> None:
    """Find mine-like objects in side-scan sonar.

    Exit status: 0 done, 1 a check failed, 2 bad input or usage.
    """


def run(args: list[str] | None = None) -> int:
    """Run one command line and give its exit status. A command ends early with `click.exceptions.Exit(status)`."""
    with console.guarded():
        try:
            return cli.main(args, prog_name="auvdetect", standalone_mode=False) or 0
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            return 2
        except click.ClickException as error:
            return console.error(error.format_message())
        except InputError as error:
            return console.error(str(error))
        except click.Abort:
            return 130
        except OSError as error:
            return console.error(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def main() -> None:
    sys.exit(run())
