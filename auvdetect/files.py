"""Bounded reading and atomic writing of files, and guards on what an output may replace."""

import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from auvdetect.errors import InputError

PathLike = str | os.PathLike[str]

_LABELS = re.compile(r"(^|\.)(truth|positions)\.csv$", re.IGNORECASE)
_MARKS_OF_INPUTS = ('"auvdetect-review"', "rosbag2_bagfile_information")


def read_at_most(path: PathLike, size: int, failure: str = "cannot read") -> bytes:
    """The first `size` bytes. Asking for one more than a limit shows a file to be over it, without reading it all."""
    try:
        with open(path, "rb") as stream:
            return stream.read(size)
    except OSError as error:
        raise InputError(f"{path}: {failure}: {error.strerror}") from None


def decode_text(content: bytes, code_page: str | None = None) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, as text whose lines end in a line feed.

    Other content is read in `code_page`. Without one, the bytes that cannot be decoded become U+FFFD.
    """
    encoding = json.detect_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        text = content.decode(code_page or encoding, "replace")
    # DOS programs end a file with Ctrl-Z.
    return re.sub(r"\r*\n|\r", "\n", text.removesuffix("\x1a"))


def check_writable(path: PathLike) -> None:
    """Refuse an output path before any long work is spent on it."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path}: cannot write: it is a folder")
    if not target.parent.is_dir():
        raise InputError(f"{path}: cannot write: the folder {target.parent} does not exist")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InputError(f"{path}: cannot write: permission denied")


def check_not_input(output: PathLike, *inputs: PathLike | None) -> None:
    """Refuse an output that is one of the inputs, under any name."""
    for path in filter(None, inputs):
        is_same_file = os.path.exists(path) and os.path.exists(output) and os.path.samefile(path, output)
        if is_same_file or os.path.realpath(path) == os.path.realpath(output):
            raise InputError(f"{output}: the output would replace an input")


def head_of_existing(path: PathLike) -> bytes:
    """The first bytes of the file that writing to `path` would replace; none if nothing would be lost."""
    return read_at_most(path, 1024) if os.path.isfile(path) else b""


def check_text_output(path: PathLike) -> None:
    """Refuse a path that cannot be written, or where text would replace a log, a model, labels or a review."""
    check_writable(path)
    text = decode_text(head_of_existing(path))
    if "\0" in text:
        raise InputError(f"{path}: it exists and is not text, so it will not be replaced")
    if text and (_LABELS.search(Path(path).name) or any(mark in text for mark in _MARKS_OF_INPUTS)):
        raise InputError(f"{path}: it holds labels, a review or a bag's metadata, so it will not be replaced")


@contextmanager
def atomic_writer(path: PathLike) -> Iterator[BinaryIO]:
    """Open `path` for writing so that it holds either its old content or all of the new."""
    check_writable(path)
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A pipe or a device such as /dev/stdout must not be replaced by a file.
            with open(path, "wb") as stream:
                yield stream
            return
        target = Path(path).resolve()
        partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
        try:
            with open(partial, "wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror or error}") from error


def write_atomic(path: PathLike, content: bytes | str) -> None:
    """Replace `path` with `content`; text is written as UTF-8."""
    with atomic_writer(path) as stream:
        stream.write(content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content)
