"""Progress on standard error: a bar on a terminal, and an occasional line anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from auvdetect import console
from auvdetect.words import printable

_LINE_EVERY_S = 5.0


class Progress:
    """What `progress` gives. Calling it is the same as `update`."""

    def __init__(self, description: str, total: float | None, show: Callable[["Progress"], None]) -> None:
        self.description, self.total, self.done, self._show = description, total, 0.0, show

    def update(self, done: float, total: float | None = None, description: str | None = None) -> None:
        self.done, self.total, self.description = done, total or self.total, description or self.description
        self._show(self)

    __call__ = update

    def advance(self, amount: float = 1) -> None:
        self.update(self.done + amount)


@contextmanager
def progress(description: str, total: float | None = None, *, bar: bool = True) -> Iterator[Progress]:
    """`with progress("Reading", len(files)) as bar: ... bar.advance()`, or `bar.update(done, total, description)`.

    `bar=False` is for a command that prints results to the terminal as it goes.
    """
    if not (bar and sys.stderr.isatty()):
        yield Progress(description, total, _line_printer())
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
    )
    with rich.Progress(
        *columns, console=Console(file=console.unguarded(sys.stderr)), transient=True, redirect_stdout=False
    ) as live:
        task = live.add_task(printable(description), total=total)
        yield Progress(
            description,
            total,
            lambda state: live.update(
                task, completed=state.done, total=state.total, description=printable(state.description)
            ),
        )


def report_error(message: str) -> None:
    """Name one bad file among many, on one line, and go on."""
    console.error(message)


class Failures:
    """Names each bad file as it is met, and at the end sets the exit status."""

    def __init__(self) -> None:
        self._any = False

    def __call__(self, message: str) -> None:
        self._any = True
        report_error(message)

    def exit_if_any(self) -> None:
        if self._any:
            raise click.exceptions.Exit(2)


def _line_printer() -> Callable[[Progress], None]:
    last = time.monotonic()

    def show(state: Progress) -> None:
        nonlocal last
        if time.monotonic() - last >= _LINE_EVERY_S:
            last = time.monotonic()
            amount = f"{state.done / state.total:.0%}" if state.total else f"{state.done:g}"
            print(f"{state.description}: {amount}", file=sys.stderr, flush=True)

    return show
