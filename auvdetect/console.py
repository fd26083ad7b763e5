"""Standard output and error for the commands. A closed pipe costs no work, and no name becomes an escape code."""

import errno
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from auvdetect.errors import InputWarning
from auvdetect.words import printable

# Control characters but for tabs and line ends, those that reorder text, and the bytes of a name that is not UTF-8.
_UNSAFE = re.compile("\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class _Guarded:
    """A text stream that goes on taking text once its reader has gone. Its `buffer`, for bytes, is not guarded."""

    def __init__(self, stream: TextIO, *, essential: bool) -> None:
        self.unguarded, self._essential = stream, essential
        self._failure: OSError | None = None
        self.gone = self.told_of_error = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unguarded, name)

    def write(self, text: str) -> int:
        with self._forgiving():
            safe = _UNSAFE.sub(lambda match: printable(match[0]), text)
            try:
                self.unguarded.write(safe)
            except UnicodeEncodeError:
                # A file or a pipe on Windows has a code page that lacks most letters.
                self.unguarded.write(safe.encode("ascii", "backslashreplace").decode())
        return len(text)

    def flush(self) -> None:
        with self._forgiving():
            self.unguarded.flush()

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        if self._failure:
            # The first may have met a library that only probed the stream, and passed over it.
            raise self._failure
        try:
            yield
        except OSError as failure:
            self.gone = True
            # What is still buffered must not fail again as Python exits.
            with suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self.unguarded.fileno())
            if self._essential and not is_closed_pipe(failure):
                self._failure = failure
                raise


def is_closed_pipe(failure: OSError) -> bool:
    return isinstance(failure, BrokenPipeError) or (sys.platform == "win32" and failure.errno == errno.EINVAL)


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar stands in for standard error, to keep lines above itself.
        print(record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def _showing_compilation() -> Iterator[None]:
    log, handler = logging.getLogger("auvdetect.jit"), _Lines()
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


@contextmanager
def guarded() -> Iterator[None]:
    """Run a command with guarded streams, with each warning as one line, and with the progress of compiling."""
    usual = sys.stdout, sys.stderr
    with open(os.devnull, "w") as nowhere, warnings.catch_warnings(), _showing_compilation():
        warnings.showwarning = lambda message, *_, **__: _tell("warning", str(message))
        warnings.simplefilter("always", InputWarning)
        sys.stdout = _Guarded(usual[0] or nowhere, essential=True)
        sys.stderr = _Guarded(usual[1] or nowhere, essential=False)
        try:
            yield
        finally:
            with suppress(OSError):
                sys.stdout.flush()
            sys.stdout, sys.stderr = usual


def unguarded(stream: TextIO) -> TextIO:
    """For a progress bar, whose own escape codes must pass."""
    return getattr(stream, "unguarded", stream)


def reader_gone() -> bool:
    """Whether nobody reads standard output any more. A command that has no other product may then stop."""
    sys.stdout.flush()
    return getattr(sys.stdout, "gone", False)


def _tell(kind: str, message: str) -> None:
    print(f"{kind}: {printable(' '.join(message.splitlines()))}", file=sys.stderr, flush=True)


def error(message: str) -> int:
    """Name a bad input on one line. Gives the exit status for it."""
    _tell("error", message)
    if isinstance(sys.stderr, _Guarded):
        sys.stderr.told_of_error = True
    return 2


def failed() -> bool:
    """Whether this command has called `error`."""
    return getattr(sys.stderr, "told_of_error", False)
