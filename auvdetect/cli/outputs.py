"""Guards on `-o`. A shell turns `-o *.xtf` into an order to write over the first log."""

import os

from auvdetect.errors import InputError
from auvdetect.files import check_writable


def check_output(path: str, *, model: bool = False) -> None:
    """Refuse a path that cannot be written, or that is named as something which no command makes again."""
    from auvdetect.formats.registry import IMAGE_SUFFIXES, LOG_SUFFIXES

    check_writable(path)
    if path.lower().endswith((*LOG_SUFFIXES, *IMAGE_SUFFIXES, ".auvj", ".review.json", *([] if model else [".npz"]))):
        raise InputError(f"{path}: that is the name of an input, and will not be written; choose another for -o")
    if model and os.path.isfile(path):
        with open(path, "rb") as stream:
            if stream.read(2) not in (b"PK", b""):
                raise InputError(f"{path}: it exists and is no model, so it will not be replaced")


def check_not_input(output: str, *inputs: str | None) -> None:
    if os.path.realpath(output) in {os.path.realpath(path) for path in inputs if path}:
        raise InputError(f"{output}: the output would replace an input")
