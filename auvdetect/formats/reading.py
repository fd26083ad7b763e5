"""The public way to read any input as swaths."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.formats.options import ReadOptions
from auvdetect.formats.registry import open_input
from auvdetect.records import Swath


@dataclass(frozen=True, kw_only=True)
class InputOptions(ReadOptions):
    """The keyword options of `read`. None leaves a value to the file."""

    def read(self, path: PathLike, swath_pings: int = 32) -> Iterator[Swath]:
        """`auvdetect.read` with these options."""
        if not isinstance(swath_pings, Integral) or swath_pings < 1:
            raise InputError("--swath-pings must be a whole number of at least 1")
        return open_input(path, self).swaths(swath_pings)


def read(path: PathLike, swath_pings: int = 32, **options: Any) -> Iterator[Swath]:
    """The pings of a sonar log or of a waterfall image, in swaths of at most `swath_pings`.

    `options` are the fields of `InputOptions`. The stream is named by `path` as given, and pings count from 0 in file
    order. A swath ends early where the sonar's setting changes; values never depend on `swath_pings`. A file that
    cannot be used raises `InputError` at once, and damage that is passed over gives an `InputWarning`.
    """
    return InputOptions(**options).read(path, swath_pings)
