"""Data sets, timing, tables and exit status for the learners' benchmarks."""

import csv
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits


class Table(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    columns: list[str]


def data_path(name: str) -> Path:
    folder = os.environ.get("AUVDETECT_DATA")
    if not folder:
        raise click.UsageError(f"set AUVDETECT_DATA to the folder that holds {name}")
    if not (path := Path(folder, name)).exists():
        raise click.UsageError(f"{path} does not exist")
    return path


def load_table(folder: str, name: str) -> Table:
    """A CSV file with a header, numeric columns and the target last."""
    with data_path(f"tabular/{folder}/{name}.csv").open(newline="") as stream:
        header, *rows = csv.reader(stream)
    values = np.array(rows, np.float64)
    return Table(values[:, :-1], values[:, -1], header[:-1])


def names_option(flag: str, known: Sequence[str]) -> Callable[[Any], Any]:
    """An option that takes some of `known`, separated by commas."""

    def parse(_context: click.Context, _parameter: click.Parameter, value: str | None) -> list[str]:
        names = list(known) if value is None else list(dict.fromkeys(value.split(",")))
        if unknown := [name for name in names if name not in known]:
            raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return names

    return click.option(flag, callback=parse, metavar="A,B", help=f"Run only some of: {', '.join(known)}.")


def timed(function: Callable[..., Any], *args: Any, **options: Any) -> tuple[Any, float]:
    """The result and the CPU seconds of a call. Warnings of an iteration cap are dropped: baselines run to theirs."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn")
        start = time.process_time()
        result = function(*args, **options)
        return result, time.process_time() - start


def scores_of(model: Any, X: np.ndarray) -> np.ndarray:
    """Scores that are positive for the second of two classes, from any of the compared models."""
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    return model.predict_proba(X)[:, 1] - 0.5 if hasattr(model, "predict_proba") else model.predict(X)


def progress(text: str) -> None:
    click.echo(text, err=True)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print as Markdown, aligned for the terminal."""
    lines = [list(header), *map(list, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    click.echo(f"\n{title}\n")
    for line in lines:
        click.echo("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |")


def finish(targets: dict[str, bool]) -> None:
    """Print each target, and exit with status 1 if one is missed."""
    click.echo()
    for claim, met in targets.items():
        click.echo(f"{'met   ' if met else 'MISSED'} {claim}")
    sys.exit(0 if all(targets.values()) else 1)


def run(command: click.Command) -> None:
    """Run on one thread, so that CPU time compares like with like."""
    with threadpool_limits(1):
        command()
