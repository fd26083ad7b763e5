"""How a setting is declared, and the settings that several programs share.

A group of settings is a dataclass, and each of its fields is declared once, with description, unit and bounds:

    @dataclass(frozen=True, kw_only=True)
    class Task:
        speed_mps: float = Number("Speed over the ground.", "m/s", 0.3, 5, default=1.5).field()

All else derives from `settings_of(Task)`: `config_file` reads it from TOML, `arguments` gives it argparse's options,
`cli.options` gives it click's, and both take their help from `Setting.help`.
"""

import dataclasses
import math
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

from auvdetect.errors import InputError


@dataclass(frozen=True)
class Setting:
    """What all kinds of setting have.

    `unset` says in words what applies when no value is given, where `default` does not show that.
    `metavar` stands for the value in the help.
    """

    description: str
    _: KW_ONLY
    default: Any = None
    unset: str = ""
    metavar: str = "TEXT"

    def check(self, value: Any, name: str) -> Any:
        """`value` as the program holds it. An unsuitable one raises an `InputError` that calls the setting `name`."""
        raise NotImplementedError

    def field(self, **changes: Any) -> Any:
        """This setting as a field of a dataclass. `changes` suit a shared setting to one program."""
        setting = dataclasses.replace(self, **changes)
        return dataclasses.field(default=setting.default, metadata={"setting": setting})

    def help(self) -> str:
        """The description, followed by the unit, the bounds and the default."""
        notes = [self._bounds_text()] if self._bounds_text() else []
        if default := self.unset or self._default_text():
            notes.append(f"default: {default}")
        return f"{self.description} [{'; '.join(notes)}]" if notes else self.description

    def _bounds_text(self) -> str:
        return ""

    def _default_text(self) -> str:
        return "" if self.default is None else str(self.default)


@dataclass(frozen=True)
class Number(Setting):
    """A float from `low` to `high`, both included. `unit` is empty for a pure number."""

    unit: str
    low: float
    high: float
    _: KW_ONLY
    metavar: str = "X"

    def check(self, value: Any, name: str) -> float:
        # Every swath comes through here, and testing for `float` is much quicker than testing for `Real`.
        if isinstance(value, (float, Real)) and not isinstance(value, bool):
            try:
                if self.low <= float(value) <= self.high:
                    return float(value)
            except OverflowError:
                pass
        advice = ", without quotes or unit" if isinstance(value, str) else ""
        raise InputError(f"{name} must be a number from {_plain(self.low)} to {_plain(self.high)}{advice}")

    def _bounds_text(self) -> str:
        if math.isinf(self.low):
            return self.unit
        bounds = f"{_plain(self.low)} to {_plain(self.high)}"
        return f"{bounds} {self.unit}" if self.unit else bounds

    def _default_text(self) -> str:
        return "" if self.default is None else _plain(self.default)


@dataclass(frozen=True)
class Count(Number):
    """A whole number."""

    _: KW_ONLY
    metavar: str = "N"

    def check(self, value: Any, name: str) -> int:
        if isinstance(value, Integral) and not isinstance(value, bool) and self.low <= int(value) <= self.high:
            return int(value)
        advice = ", without quotes" if isinstance(value, str) else ""
        raise InputError(f"{name} must be a whole number from {self.low} to {self.high}{advice}")


@dataclass(frozen=True, kw_only=True)
class Switch(Setting):
    """Off unless it is set. As an option it takes no value."""

    default: Any = False

    def check(self, value: Any, name: str) -> bool:
        if not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, without quotes")
        return value

    def _default_text(self) -> str:
        return ""


@dataclass(frozen=True)
class Choice(Setting):
    """One of a few words."""

    choices: tuple[str, ...]

    def check(self, value: Any, name: str) -> str:
        if not isinstance(value, str) or value not in self.choices:
            raise InputError(f"{name} must be one of {', '.join(self.choices)}")
        return value


class Text(Setting):
    """One printable line."""

    def check(self, value: Any, name: str) -> str:
        is_text = isinstance(value, str) and value.replace("\xa0", " ").isprintable()
        if not is_text or not value or value != value.strip():
            raise InputError(f"{name} must be text in quotes, with no control character and no space at either end")
        return value


@dataclass(frozen=True, kw_only=True)
class FilePath(Text):
    """The name of a file or a folder. In a config file it is relative to that file."""

    metavar: str = "FILE"


@dataclass(frozen=True, kw_only=True)
class Endpoint(Text):
    """The address of a ZeroMQ socket."""

    metavar: str = "EP"

    def check(self, value: Any, name: str) -> str:
        return check_endpoint(super().check(value, name), name)

    def _bounds_text(self) -> str:
        return "tcp://HOST:PORT or ipc://PATH"


@dataclass(frozen=True)
class Parsed(Setting):
    """A value in a form of its own. `parse` does the work of `check`."""

    parse: Callable[[Any, str], Any]

    def check(self, value: Any, name: str) -> Any:
        return self.parse(value, name)


@dataclass(frozen=True)
class Repeated(Setting):
    """A tuple of values, each checked by `parse`: a list or a lone value in a file, or an option that is repeated."""

    parse: Callable[[Any, str], Any] = Text("").check
    _: KW_ONLY
    default: Any = ()

    def check(self, value: Any, name: str) -> tuple[Any, ...]:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(self.parse(item, name) for item in items)

    def _default_text(self) -> str:
        return ", ".join(self.default)


def settings_of(group: type) -> dict[str, Setting]:
    """The declaration of each field of a dataclass, by the field's name."""
    return {item.name: item.metadata["setting"] for item in dataclasses.fields(group)}


def flag_of(name: str) -> str:
    """The option that sets the setting `name`."""
    return "--" + name.replace("_", "-")


def check_endpoint(endpoint: str, name: str) -> str:
    """`endpoint`, if it has one of the two forms that are supported."""
    tcp = re.fullmatch(r"tcp://(?:[\w.*-]+|\[[\w:.%]+\]):(\d{1,5})", endpoint, re.ASCII)
    if tcp and 0 < int(tcp[1]) < 65_536:
        return endpoint
    if re.fullmatch(r"ipc://(?!\*)[^\0\ud800-\udfff]+", endpoint):
        return endpoint
    raise InputError(f"{name} must be tcp://HOST:PORT or ipc://PATH, not {endpoint[:200]!r}")


def _plain(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.12g}"


# A swath carries these, and so the readers, the bridges and the daemon can each set some of them.
RANGE_M = Number("Slant range of each side.", "m", 0.5, 1000.0)
PING_SPACING_M = Number("Distance between pings.", "m", 0.001, 5.0, unset="from the navigation")
OFFSET_FORWARD_M = Number("How far the transducers are ahead of the logged position.", "m", -1000, 1000, default=0.0)
OFFSET_STARBOARD_M = Number(
    "How far the transducers are to starboard of the logged position.", "m", -1000, 1000, default=0.0
)
LAYBACK_M = Number("How far a tow-fish trails the logged position.", "m", 0, 10_000)
NAV_ERROR_M = Number(
    "95% radius of the logged positions. Set it for dead reckoning, which drifts.", "m", 0.1, 1000, unset="2.5"
)

MODEL = FilePath("The model file.", unset="the shipped model", metavar="MODEL.npz")
THRESHOLD = Number("Lowest score reported.", "", -math.inf, 1e9, unset="the model's", metavar="T")

DESCENT_M = Number(
    "The depth to which an ArduSub dives first. From there its altimeter must see the seabed.",
    "m",
    0,
    6000,
    default=1.0,
)

# `plan` and the pilot's task file share these.
AREA = FilePath("The task area: the seabed to clear.", metavar="AREA")
OPERATING_AREA = FilePath(
    "The water that the vehicle may use, turns and transits included.",
    unset="the task area, widened by the margin",
    metavar="AREA",
)
MARGIN_M = Number("How far the vehicle may go beyond the task area's outline.", "m", 0, 10_000, default=0.0)
KEEP_OUT = FilePath("Where the vehicle may not go. The areas' holes are such places too.", metavar="AREA")
TURN_RADIUS_M = Number("The radius of the vehicle's tightest turn.", "m", 0.5, 500, default=8.0)
GOAL = Number("The clearance to reach.", "", 0.01, 0.9999, default=0.95, metavar="P")
MAX_AGE_DAYS = Number(
    "Passes this much older than the newest clear nothing.", "days", 0.01, 1e6, default=7.0, metavar="D"
)
FIRST_RANGE_M = Number("The sonar's range setting, until it has shown what it can do.", "m", 5, 1000, default=30.0)
BASELINE = FilePath("An earlier survey: a log, a folder, a journal, or exported contacts.", metavar="OLD")
SECOND_LOOK = Switch("Look again, from another side, at contacts that are new or in doubt.", default=True)
