"""Command lines of the vehicle's programs, which have argparse and not click."""

import argparse
from typing import Any, NoReturn

from auvdetect.errors import InputError
from auvdetect.settings import Choice, Count, Number, Repeated, Setting, Switch, flag_of


class Parser(argparse.ArgumentParser):
    """Bad usage is one line and status 2, like any other bad input."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")

    def add_setting(self, name: str, setting: Setting) -> None:
        """Add an option that is None unless it is given. Its value has the right type, but is not yet checked."""
        how: dict[str, Any] = {"metavar": setting.metavar}
        match setting:
            case Switch():
                how = {"action": "store_true"}
            case Count():
                how["type"] = integer
            case Number():
                how["type"] = float
            case Choice():
                how["metavar"] = "|".join(setting.choices)
            case Repeated():
                how["action"] = "append"
        self.add_argument(flag_of(name), default=None, help=setting.help().replace("%", "%%"), **how)


def integer(text: str) -> int:
    """Decimal, or hexadecimal as IMC addresses are written."""
    return int(text, 16 if text.lower().startswith("0x") else 10)
