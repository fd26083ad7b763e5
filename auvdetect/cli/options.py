"""Options that several commands share."""

import functools
import math
from collections.abc import Callable
from typing import Any

import click

from auvdetect import settings
from auvdetect.formats import InputOptions
from auvdetect.settings import MODEL, THRESHOLD, Choice, Count, Number, Repeated, Setting, Switch, flag_of, settings_of

Command = Callable[..., Any]


def setting_option(name: str, setting: Setting, **more: Any) -> Callable[[Command], Command]:
    """The option of a declared setting. The command receives None, False or () unless it is given."""
    how: dict[str, Any] = {"metavar": setting.metavar}
    match setting:
        case Switch():
            how = {"is_flag": True}
        case Count():
            how["type"] = int
        case Number():
            how["type"] = float
        case Choice():
            how = {"type": click.Choice(setting.choices, case_sensitive=False)}
        case Repeated():
            how["multiple"] = True
    return click.option(flag_of(name), help=setting.help(), **how, **more)


max_age_option = setting_option("max_age_days", settings.MAX_AGE_DAYS, default=settings.MAX_AGE_DAYS.default)


def options_of(group: type) -> Callable[[Command], Command]:
    """Adds an option for each field of a dataclass of settings. The dataclass checks the values."""

    def decorate(command: Command) -> Command:
        for name, setting in reversed(settings_of(group).items()):
            command = setting_option(name, setting)(command)
        return command

    return decorate


def input_options(command: Command) -> Command:
    """Adds the options of `auvdetect.read`; the command receives them as `inputs: InputOptions`."""

    @functools.wraps(command)
    def with_inputs(*args: Any, **values: Any) -> Any:
        options = {name: values.pop(name) for name in settings_of(InputOptions)}
        given = {name: value for name, value in options.items() if value is not None}
        return command(*args, inputs=InputOptions(**given), **values)

    return options_of(InputOptions)(with_inputs)


class SwathPings(click.ParamType):
    """A number of pings, or `all`."""

    name = "N|all"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return 2**53 if str(value).lower() == "all" else click.IntRange(min=1).convert(value, param, ctx)


def _not_nan(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("it must be a number")
    return value


model_option = setting_option("model", MODEL)


def model_options(command: Command) -> Command:
    """Adds --model and --threshold; the command receives `model: str | None` and `threshold: float | None`."""
    return model_option(setting_option("threshold", THRESHOLD, callback=_not_nan)(command))


def export_options(command: Command) -> Command:
    """Adds --format and -o; the command receives `form: str | None` and `output: str | None`."""
    command = click.option("-o", "--output", metavar="FILE", help="The file to write. [default: standard output]")(
        command
    )
    return click.option(
        "--format",
        "form",
        type=click.Choice(["table", "jsonl", "csv", "geojson", "kml", "gpx"], case_sensitive=False),
        help="The form of the output. [default: by the extension of -o, else table]",
    )(command)


ids_option = click.option(
    "--ids", metavar="IDS.jsonl", help="The register that keeps each exported id with its object."
)
baseline_mission_option = click.option(
    "--baseline-mission", metavar="N|NAME|last", help="One mission of the baseline's journal. [default: all]"
)
