"""Searches logs and images: `search_file` takes one, and `run_files` runs a task over many, on one core or several."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, Generic, TypeVar

import numpy as np

from auvdetect.detect.coverage import Totals, in_searched
from auvdetect.detect.coverage.reasons import advice_for
from auvdetect.detect.detector import Detector, search
from auvdetect.detect.searcher import Searcher
from auvdetect.detect.speckle import Mark, marks_of
from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats import Input, InputOptions, is_image, open_input
from auvdetect.model import Model
from auvdetect.records import Coverage, Detection, Swath
from auvdetect.survey.dates import Stamp
from auvdetect.survey.loading.duplicates import DuplicateFilter, NothingNew, SearchedFiles
from auvdetect.words import count

SWATH_PINGS = 256
# Starting workers takes seconds, which less sonar than this does not repay.
PARALLEL_BYTES = 400 << 20
# An image is compressed, so it counts as the log that it would be.
_IMAGE_BYTES = 2 << 20

Item = TypeVar("Item")
# A callback that is told the work done so far and the work in all, in bytes of sonar.
OnProgress = Callable[[float, float], None]


def ignore(*_: Any) -> None:
    """The callback of a caller who does not want to know."""


@dataclass
class FileTally:
    """The counts of one searched file.

    Attributes:
        areas: The seabed that was searched, and that which was not.
        assumed_scale: Whether those areas rest on no logged position or speed.
        guessed_scale: Whether it is an image whose scale is a mere guess, so that its Pd is unknown.
        outside: The ids of the `alarms` that lie in seabed that was not searched.
        stamps: The time of one ping of each swath, which dates the coverage.
        marks: Those of its speckle, by which a journal of the same dive is recognised.
    """

    path: str
    pings: int = 0
    alarms: int = 0
    areas: Totals = field(default_factory=Totals)
    assumed_scale: bool = True
    guessed_scale: bool = False
    outside: set[int] = field(default_factory=set)
    stamps: list[Stamp] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    def note_swath(self, swath: Swath) -> None:
        self.marks += marks_of(swath)
        timed = np.flatnonzero(swath.time > 0)
        if len(timed):
            # The median, so that one bad time does no harm.
            row = int(timed[np.argsort(swath.time[timed])[len(timed) // 2]])
            self.stamps.append((swath.first_ping + row, float(swath.time[row])))


@dataclass
class FileResult(FileTally):
    """One file's records, with its counts."""

    detections: list[Detection] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)

    def add(self, record: Detection | Coverage) -> None:
        if isinstance(record, Detection):
            self.detections.append(record)
        else:
            self.coverage.append(record)


@dataclass(frozen=True)
class Reading:
    """One file's place in a run of many. `run_files` gives it to a task, which passes it on to `search_file`.

    `on_offset` is told how many bytes have been read, and `duplicates` knows the pings of the earlier files.
    Unless it `is_for_survey`, the tally keeps no stamps or marks, and so does not grow with the file.
    """

    on_offset: Callable[[int], None] = ignore
    duplicates: DuplicateFilter | None = None
    is_for_survey: bool = True


# What is done with each file of a run. It takes the file's path, and yields any items.
Task = Callable[[str, Reading], Iterable[Item]]


def process_file(
    path: PathLike, model: Model | None = None, threshold: float | None = None, inputs: InputOptions | None = None
) -> FileResult:
    """The detections, with their chips, and the coverage of one log or image. A bad file raises `InputError`."""
    result = FileResult(os.fspath(path))
    for record in search_file(result, Detector(model, threshold=threshold), inputs or InputOptions()):
        result.add(record)
    return result


def search_file(
    tally: FileTally,
    detector: Searcher,
    inputs: InputOptions,
    *,
    swath_pings: int = SWATH_PINGS,
    on_swath: Callable[[Swath], None] = ignore,
    reading: Reading | None = None,
) -> Iterator[Detection | Coverage]:
    """Every record of the file at `tally.path` as soon as it is finished, while `tally` keeps count.

    `on_swath` sees each swath just before the detector does. Detections in an image get their `x` and `y`.
    """
    reading = reading or Reading()
    source = open_input(tally.path, inputs)

    def counted(swaths: Iterable[Swath]) -> Iterator[Swath]:
        for swath in swaths:
            tally.pings += swath.pings
            tally.guessed_scale = swath.assumed_scale
            if tally.assumed_scale and (inputs.ping_spacing_m or logs_motion(swath)):
                tally.assumed_scale = False
            if reading.is_for_survey:
                tally.note_swath(swath)
            on_swath(swath)
            yield swath

    # A detection waits here for the coverage record that it lies in, which always comes after it.
    waiting: list[Detection] = []
    heading_fault = None
    for run in _runs_of_new_pings(source, swath_pings, reading):
        for record in search(detector, counted(run)):
            if isinstance(record, Coverage):
                tally.areas.add(record)
                tally.outside.difference_update(seen.id for seen in in_searched(waiting, [record]))
                waiting = [seen for seen in waiting if seen.side != record.side or seen.ping >= record.first_ping]
                yield record
            else:
                tally.alarms += 1
                tally.outside.add(record.id)
                waiting.append(record)
                pixel = source.pixel_of(record.side, record.ping, record.sample)
                yield record if pixel is None else replace(record, x=pixel[0], y=pixel[1])
        heading_fault = detector.heading_fault or heading_fault

    if heading_fault:
        message = f"positions are in doubt, and seabed is not searched, where {heading_fault.advice}"
        warnings.warn(f"{tally.path}: {message}", InputWarning, stacklevel=2)
    if reading.duplicates:
        reading.duplicates.finish(searched=tally.areas.searched_m2 > 0.0)
    for advice in advice_for(tally.areas):
        warnings.warn(f"{tally.path}: {advice}", InputWarning, stacklevel=2)


def guessed_scale_notes(tallies: Iterable[FileTally], inputs: InputOptions) -> list[str]:
    """One sentence if any of these files states no Pd for want of a scale."""
    if images := sum(tally.guessed_scale for tally in tallies):
        flags = " and ".join(inputs.missing_scale_flags())
        return [f"Pd is unknown for {count(images, 'image')} of unknown scale; give {flags}"]
    return []


def logs_motion(swath: Swath) -> bool:
    """Whether the spacing of these pings follows from logged positions or speed, and is not assumed."""
    return bool(np.isfinite(swath.lat).any() or (np.isfinite(swath.speed_mps) & np.isfinite(swath.time)).any())


def _runs_of_new_pings(source: Input, swath_pings: int, reading: Reading) -> Iterator[Iterable[Swath]]:
    """Unbroken runs of pings. Each is searched by itself, so that the duplicates between are not taken for lost."""

    def swaths() -> Iterator[Swath]:
        for swath in source.swaths(swath_pings):
            yield swath
            reading.on_offset(source.offset)

    if reading.duplicates is None:
        yield swaths()
        return
    for _, run in groupby(reading.duplicates.new_pings(swaths()), key=itemgetter(0)):
        yield (swath for _, swath in run)


def run_files(
    task: Task[Item],
    paths: Sequence[str],
    *,
    on_error: Callable[[str], None],
    on_progress: OnProgress = ignore,
    jobs: int | None = 1,
    parallel_bytes: int = PARALLEL_BYTES,
) -> Iterator[Item]:
    """All that `task(path, reading)` gives for each file, in file order and the same whatever `jobs` is.

    A fault in a file ends its items and goes to `on_error`; the other files go on. With one job nothing is held back,
    so memory does not grow with a file's length. `jobs=None` uses every core if there are `parallel_bytes` to read.

    A recording is searched once however often it is given. A file that holds nothing new gives a warning and no items.
    """
    sizes = [work_of(path) for path in paths]
    done_bytes, total_bytes = 0, sum(sizes)
    from_workers = _start_workers(task, paths, jobs, worth_it=total_bytes >= parallel_bytes)
    searched = SearchedFiles()

    def show_offset(done_before: int, size: int, offset: int) -> None:
        on_progress(done_before + min(offset, size), total_bytes)

    for index, (path, size) in enumerate(zip(paths, sizes, strict=True)):
        from_worker = next(from_workers, None)
        original = searched.identical_file(path)
        if original is not None:
            warnings.warn(f"{path}: the same file as {original}, so it is not counted again", InputWarning, 2)
        elif from_worker is not None and not from_worker.overlaps(searched):
            for message in from_worker.warned:
                warnings.warn(message, stacklevel=2)
            yield from from_worker.items
            _conclude(path, from_worker.errors, from_worker.duplicates, searched, on_error)
        else:
            # A worker cannot know the earlier files, so a file that overlaps them is searched again here.
            is_last = index == len(paths) - 1
            duplicates = DuplicateFilter(searched, remember=not is_last) if len(paths) > 1 else None
            errors: list[str] = []
            yield from _run_task(task, path, Reading(partial(show_offset, done_bytes, size), duplicates), errors)
            _conclude(path, errors, duplicates, searched, on_error)
        done_bytes += size
        on_progress(done_bytes, total_bytes)


def work_of(path: str) -> int:
    """About how many bytes of sonar a file holds."""
    if is_image(path):
        return _IMAGE_BYTES
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _run_task(task: Task[Item], path: str, reading: Reading, errors: list[str]) -> Iterator[Item]:
    """The task's items. A fault in the file ends them, and is added to `errors`."""
    try:
        yield from task(path, reading)
    except NothingNew:
        pass
    except InputError as error:
        errors.append(str(error) if path in str(error) else f"{path}: {error}")


def _conclude(
    path: str,
    errors: list[str],
    duplicates: DuplicateFilter | None,
    searched: SearchedFiles,
    on_error: Callable[[str], None],
) -> None:
    """Tell of a file's fault or of its duplicate pings, and remember a good file."""
    for error in errors:
        on_error(error)
    if errors or duplicates is None:
        return
    if message := duplicates.warning():
        warnings.warn(f"{path}: {message}", InputWarning, stacklevel=3)
    if duplicates.finished:
        searched.add(path, duplicates.fingerprints)


@dataclass
class _WorkerResult(Generic[Item]):
    """What a worker process made of one file. It cannot show warnings itself, so they travel back too."""

    items: list[Item]
    errors: list[str]
    warned: list[Warning | str]
    duplicates: DuplicateFilter

    def overlaps(self, searched: SearchedFiles) -> bool:
        return any((searched.find(block) >= 0).any() for block in self.duplicates.fingerprints)


def _start_workers(
    task: Task[Item], paths: Sequence[str], jobs: int | None, *, worth_it: bool
) -> Iterator[_WorkerResult[Item]]:
    """One result for each file, in order. None at all if the files are better searched in this process."""
    if jobs == 1 or len(paths) < 2 or (jobs is None and not worth_it):
        return iter(())
    from joblib import Parallel, cpu_count, delayed

    workers = min(jobs if jobs and jobs > 0 else cpu_count(), len(paths))
    if workers == 1:
        return iter(())
    return Parallel(workers, return_as="generator")(delayed(_run_in_worker)(task, path) for path in paths)


def _run_in_worker(task: Task[Item], path: str) -> _WorkerResult[Item]:
    errors: list[str] = []
    duplicates = DuplicateFilter(SearchedFiles(), remember=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        items = list(_run_task(task, path, Reading(duplicates=duplicates), errors))
    return _WorkerResult(items, errors, [warning.message for warning in caught], duplicates)
