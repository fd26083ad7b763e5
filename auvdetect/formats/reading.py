"""One entry point for every kind of sonar file."""

import os
from collections.abc import Iterator
from numbers import Integral
from typing import Any

from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.formats.folders import IMAGE_SUFFIXES, LOG_SUFFIXES, is_image, walk
from auvdetect.formats.options import InputOptions
from auvdetect.records import Swath


def read(path: PathLike, swath_pings: int = 32, **options: Any) -> Iterator[Swath]:
    """The pings of an XTF or JSF log or of a waterfall image, in swaths of at most `swath_pings`.

    `options` are the fields of `InputOptions`. The stream is named by `path` as given, and pings count from 0 in file
    order. A swath ends early where the sonar's setting changes; values never depend on `swath_pings`. A file that
    cannot be used raises `InputError` at once, and damage that is passed over gives an `InputWarning`.
    """
    inputs, name = InputOptions(**options), os.fspath(path)
    if not isinstance(swath_pings, Integral) or swath_pings < 1:
        raise InputError("--swath-pings must be a whole number of at least 1")
    if os.path.isdir(name) and not any(file.lower().endswith(IMAGE_SUFFIXES + LOG_SUFFIXES) for file in walk(name)):
        raise InputError(f"{name}: the folder holds no XTF or JSF log and no PNG, JPEG, TIFF or BMP image")
    if is_image(name):
        from auvdetect.formats.images import read_image

        return read_image(name, swath_pings, inputs)
    from auvdetect.formats.logs import Log

    return Log(name, inputs).swaths(swath_pings)
