"""The one way that work is run over recorded files: one after another, or on several cores."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from auvdetect.detect.coverage import Totals, in_searched
from auvdetect.detect.coverage.reasons import advice_for
from auvdetect.detect.detector import Detector, search
from auvdetect.errors import InputError, InputWarning
from auvdetect.formats import InputOptions, is_image, open_input
from auvdetect.records import Coverage, Detection, Swath
from auvdetect.survey.recordings import Recordings, Repeated, Sieve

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
    """The counts of one file. `assumed_scale` says that its areas rest on no logged position or speed.

    `outside` has the ids of the alarms that lie in seabed that was not searched.
    """

    path: str
    pings: int = 0
    alarms: int = 0
    areas: Totals = field(default_factory=Totals)
    assumed_scale: bool = True
    outside: set[int] = field(default_factory=set)


@dataclass
class _Reading:
    """The `reached` that `run_files` gives a task. Through it `search_file` learns what the earlier files held."""

    report: Reached
    sieve: Sieve | None

    def __call__(self, offset: int) -> None:
        self.report(offset)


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

    `reached` is told how many bytes have been read. Detections in an image get their `x` and `y`. Given the
    `reached` of `run_files`, it passes over the pings that an earlier file of that run held.
    """
    source = open_input(tally.path, inputs)
    sieve = reached.sieve if isinstance(reached, _Reading) else None

    def read() -> Iterator[Swath]:
        for swath in source.swaths(swath_pings):
            yield swath
            reached(source.offset)

    def counted(swath: Swath) -> Swath:
        tally.pings += swath.pings
        tally.assumed_scale = tally.assumed_scale and not (inputs.ping_spacing_m or logs_motion(swath))
        on_swath(swath)
        return swath

    # Each run of new pings is searched by itself, so that the pings between are not taken for lost.
    runs = groupby(sieve.sift(read()) if sieve else ((0, swath) for swath in read()), itemgetter(0))
    # A detection waits here for the coverage record that it lies in, which always comes after it.
    waiting: list[Detection] = []
    for record in (record for _, run in runs for record in search(detector, (counted(swath) for _, swath in run))):
        if isinstance(record, Coverage):
            tally.areas.add(record)
            tally.outside.difference_update(seen.id for seen in in_searched(waiting, [record]))
            waiting = [seen for seen in waiting if seen.side != record.side or seen.ping >= record.first_ping]
        else:
            tally.alarms += 1
            tally.outside.add(record.id)
            waiting.append(record)
            if pixel := source.pixel_of(record.side, record.ping, record.sample):
                record = replace(record, x=pixel[0], y=pixel[1])
        yield record
    if sieve:
        sieve.finish(searched=tally.areas.searched_m2 > 0.0)
    for advice in advice_for(tally.areas):
        warnings.warn(f"{tally.path}: {advice}", InputWarning, stacklevel=2)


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

    If the task passes `reached` on to `search_file`, a recording is searched once however often it is given. A file
    that holds nothing new then gives a warning and no items.
    """
    sizes = [work_of(path) for path in paths]
    done, total = 0, sum(sizes)
    workers = _workers(jobs, len(paths), total >= parallel_bytes)
    if workers > 1:
        from joblib import Parallel, delayed

        finished = Parallel(workers, return_as="generator")(delayed(_in_worker)(task, path) for path in paths)
    recordings = Recordings()
    for index, (path, size) in enumerate(zip(paths, sizes, strict=True)):
        items, errors, messages, sieve = next(finished) if workers > 1 else ([], [], [], None)
        if original := recordings.original_of(path):
            errors, sieve = [], None
            warnings.warn(f"{path}: the same file as {original}, so it is not counted again", InputWarning, 2)
        elif sieve and not any(recordings.find(part)[1] for part in sieve.prints):
            for message in messages:
                warnings.warn(message, stacklevel=2)
            yield from items
        else:
            # This is also the way for a file whose worker could not know that it repeats another.
            errors, sieve = [], Sieve(recordings, remember=index + 1 < len(paths)) if len(paths) > 1 else None
            reading = _Reading(lambda at: on_progress(done + min(at, size), total), sieve)  # noqa: B023
            yield from _guarded(task, path, errors, reading)
        if sieve and sieve.repeats and not errors:
            warnings.warn(f"{path}: {sieve.repeats}", InputWarning, 2)
        if sieve and sieve.finished and not errors:
            recordings.add(path, sieve.prints)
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
    except Repeated:
        pass
    except InputError as error:
        errors.append(str(error) if path in str(error) else f"{path}: {error}")


def _in_worker(task: Callable[[str, Reached], Iterable[T]], path: str) -> tuple[list[T], list[str], list[Any], Sieve]:
    """A worker process cannot show warnings itself, so they travel back with its items and errors."""
    errors: list[str] = []
    sieve = Sieve(Recordings(), remember=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        items = list(_guarded(task, path, errors, _Reading(ignore, sieve)))
    return items, errors, [warning.message for warning in caught], sieve


def _workers(jobs: int | None, files: int, large: bool) -> int:
    if jobs == 1 or files < 2 or (jobs is None and not large):
        return 1
    from joblib import cpu_count

    return min(jobs if jobs and jobs > 0 else cpu_count(), files)
