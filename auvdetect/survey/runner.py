"""The one way that work is run over recorded files: one after another, or on several cores."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from auvdetect.detect.coverage import Totals
from auvdetect.detect.detector import Detector, search
from auvdetect.errors import InputError
from auvdetect.formats import InputOptions, is_image, open_input
from auvdetect.records import Coverage, Detection, Swath

SWATH_PINGS = 256
# Starting workers takes seconds, which less sonar than this does not repay.
PARALLEL_BYTES = 400 << 20
# An image counts as the log that it would be.
_IMAGE_BYTES = 2 << 20

T = TypeVar("T")
Reached = Callable[[int], None]
Progress = Callable[[float, float], None]


def ignore(*_: Any) -> None:
    """The callback of a caller who does not want to know."""


def logs_motion(swath: Swath) -> bool:
    """Whether the spacing of these pings follows from logged positions or speed, and is not assumed."""
    return bool(np.isfinite(swath.lat).any() or (np.isfinite(swath.speed_mps) & np.isfinite(swath.time)).any())


@dataclass
class FileTally:
    """The counts of one file. `assumed_scale` says that its areas rest on no logged position or speed."""

    path: str
    pings: int = 0
    alarms: int = 0
    areas: Totals = field(default_factory=Totals)
    assumed_scale: bool = True


def search_file(
    tally: FileTally,
    detector: Detector,
    inputs: InputOptions,
    *,
    swath_pings: int = SWATH_PINGS,
    on_swath: Callable[[Swath], None] = ignore,
    reached: Reached = ignore,
) -> Iterator[Detection | Coverage]:
    """Every record of the file at `tally.path` as it is finished, while `tally` keeps count.

    `reached` is told how many bytes have been read. Detections in an image get their `x` and `y`.
    """
    source = open_input(tally.path, inputs)

    def swaths() -> Iterator[Swath]:
        for swath in source.swaths(swath_pings):
            tally.pings += swath.pings
            tally.assumed_scale = tally.assumed_scale and not (inputs.ping_spacing_m or logs_motion(swath))
            on_swath(swath)
            yield swath
            reached(source.offset)

    for record in search(detector, swaths()):
        if isinstance(record, Coverage):
            tally.areas.add(record)
        else:
            tally.alarms += 1
            if pixel := source.pixel_of(record.side, record.ping, record.sample):
                record = replace(record, x=pixel[0], y=pixel[1])
        yield record


def run_files(
    task: Callable[[str, Reached], Iterable[T]],
    paths: Sequence[str],
    *,
    on_error: Callable[[str], None],
    on_progress: Progress = ignore,
    jobs: int | None = 1,
    parallel_bytes: int = PARALLEL_BYTES,
) -> Iterator[T]:
    """All that `task(path, reached)` gives for each file, in file order and the same whatever `jobs` is.

    A fault in a file ends its items and goes to `on_error`; the other files go on. With one job nothing is held back,
    so memory does not grow with a file's length. `jobs=None` uses every core if there are `parallel_bytes` to read.
    """
    sizes = [work_of(path) for path in paths]
    done, total = 0, sum(sizes)
    workers = _workers(jobs, len(paths), total >= parallel_bytes)
    if workers > 1:
        from joblib import Parallel, delayed

        finished = Parallel(workers, return_as="generator")(delayed(_in_worker)(task, path) for path in paths)
    for path, size in zip(paths, sizes, strict=True):
        if workers > 1:
            items, errors, messages = next(finished)
            for message in messages:
                warnings.warn(message, stacklevel=2)
            yield from items
        else:
            errors = []
            yield from _guarded(task, path, errors, lambda at: on_progress(done + min(at, size), total))  # noqa: B023
        for error in errors:
            on_error(error)
        done += size
        on_progress(done, total)


def work_of(path: str) -> int:
    """About how many bytes of sonar a file holds."""
    return _IMAGE_BYTES if is_image(path) else os.path.getsize(path) if os.path.isfile(path) else 0


def _guarded(
    task: Callable[[str, Reached], Iterable[T]], path: str, errors: list[str], reached: Reached
) -> Iterator[T]:
    try:
        yield from task(path, reached)
    except InputError as error:
        errors.append(str(error) if path in str(error) else f"{path}: {error}")


def _in_worker(task: Callable[[str, Reached], Iterable[T]], path: str) -> tuple[list[T], list[str], list[Any]]:
    """A worker process cannot show warnings itself, so they travel back with its items and errors."""
    errors: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        items = list(_guarded(task, path, errors, ignore))
    return items, errors, [warning.message for warning in caught]


def _workers(jobs: int | None, files: int, large: bool) -> int:
    if jobs == 1 or files < 2 or (jobs is None and not large):
        return 1
    from joblib import cpu_count

    return min(jobs if jobs and jobs > 0 else cpu_count(), files)
