"""Options that several commands share."""

import functools
import math
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]

_INPUT_OPTIONS: dict[str, dict[str, Any]] = {
    "range_m": {
        "type": float,
        "metavar": "R",
        "help": "Range of each side of an image. [default: 30]",
    },
    "ping_spacing_m": {
        "type": float,
        "metavar": "D",
        "help": "Distance between pings. [default: from navigation; square pixels for an image]",
    },
    "crs": {"metavar": "EPSG:N", "help": "Coordinate system of a log with projected positions."},
    "frequency_khz": {"type": float, "metavar": "F", "help": "Which frequency of a log. [default: the highest]"},
    "declination_deg": {
        "type": float,
        "default": 0.0,
        "metavar": "D",
        "help": "Added to logged headings to make them true; east is positive.",
    },
    "offset_forward_m": {
        "type": float,
        "default": 0.0,
        "metavar": "M",
        "help": "How far the transducers are ahead of the logged position.",
    },
    "offset_starboard_m": {
        "type": float,
        "default": 0.0,
        "metavar": "M",
        "help": "How far the transducers are to starboard of it.",
    },
    "layback_m": {
        "type": float,
        "metavar": "M",
        "help": "How far a tow-fish trails it. [default: as logged, or from the cable out]",
    },
    "nav_error_m": {"type": float, "metavar": "M", "help": "95% radius of the logged positions. [default: 2.5]"},
    "amplitude": {
        "type": click.Choice(["linear", "log", "display"], case_sensitive=False),
        "help": "What samples hold. [default: display for an 8-bit image, else linear unless clearly log]",
    },
    "geometry": {
        "type": click.Choice(["slant", "ground"], case_sensitive=False),
        "help": "Ground if the water column has been removed. [default: as logged; slant for an image]",
    },
    "invert": {"is_flag": True, "help": "For an image whose shadows are white."},
    "port_order": {
        "type": click.Choice(["near-first", "far-first"], case_sensitive=False),
        "help": "Order of a log's port samples. [default: found from the water column]",
    },
    "side": {
        "type": click.Choice(["port", "starboard"], case_sensitive=False),
        "help": "For an image of one side. Port has its nadir on the right.",
    },
    "swap_sides": {"is_flag": True, "help": "For transducers wired to each other's channels."},
    "swap_lat_lon": {"is_flag": True, "help": "For a log with latitude and longitude in each other's fields."},
    "topic": {
        "multiple": True,
        "metavar": "[ROLE=]NAME",
        "help": "A topic to use, where a ROS 2 bag has several of a type; repeat it. "
        "ROLE is port, starboard, altitude or depth.",
    },
    "datum": {"metavar": "LAT,LON", "help": "Where the origin of a ROS 2 bag's odometry lies."},
}


def input_options(command: Command) -> Command:
    """Adds the options of `auvdetect.read`; the command receives them as `inputs: InputOptions`."""

    @functools.wraps(command)
    def with_inputs(*args: Any, **values: Any) -> Any:
        from auvdetect.formats import InputOptions

        given = {name: value for name in _INPUT_OPTIONS if (value := values.pop(name)) is not None}
        inputs = InputOptions(**given)
        return command(*args, inputs=inputs, **values)

    decorated: Command = with_inputs
    for name, settings in reversed(_INPUT_OPTIONS.items()):
        decorated = click.option("--" + name.replace("_", "-"), **settings)(decorated)
    return decorated


class SwathPings(click.ParamType):
    """A number of pings, or `all`."""

    name = "N|all"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return 2**53 if str(value).lower() == "all" else click.IntRange(min=1).convert(value, param, ctx)


def _not_nan(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("it must be a number")
    return value


def model_options(command: Command) -> Command:
    """Adds --model and --threshold; the command receives `model: str | None` and `threshold: float | None`."""
    command = click.option(
        "--threshold", type=float, metavar="T", callback=_not_nan, help="Lowest score reported. [default: the model's]"
    )(command)
    return click.option("--model", metavar="MODEL.npz", help="[default: the shipped model]")(command)


def export_options(command: Command) -> Command:
    """Adds --format and -o; the command receives `form: str | None` and `output: str | None`."""
    command = click.option("-o", "--output", metavar="FILE", help="[default: standard output]")(command)
    return click.option(
        "--format",
        "form",
        type=click.Choice(["table", "jsonl", "csv", "geojson", "kml", "gpx"], case_sensitive=False),
        help="[default: by the extension of -o, else table]",
    )(command)


ids_option = click.option(
    "--ids", metavar="IDS.jsonl", help="The register that keeps each exported id with its object."
)
baseline_mission_option = click.option(
    "--baseline-mission", metavar="N|NAME|last", help="One mission of the baseline's journal. [default: all]"
)
