"""Running the detector over files, one after another or on several cores."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from auvdetect.detect.coverage import Totals
from auvdetect.detect.detector import Detector
from auvdetect.detect.fusion import Fuser
from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.formats import InputOptions, is_image, open_input
from auvdetect.formats.images import pixel_of, size_of
from auvdetect.model import Model, load_model
from auvdetect.records import Contact, Coverage, Detection, Swath
from auvdetect.words import count

SWATH_PINGS = 256
# Starting workers takes seconds, which less sonar than this does not repay. An image counts as the log it would be.
_PARALLEL_BYTES, _IMAGE_BYTES = 400 << 20, 2 << 20


@dataclass
class FileResult:
    """What one file gave. `assumed_scale` says that its areas rest on no logged position or speed."""

    path: str
    detections: list[Detection] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    pings: int = 0
    alarms: int = 0
    areas: Totals = field(default_factory=Totals)
    assumed_scale: bool = True
    error: str | None = None

    def keep(self, records: Iterable[Detection | Coverage]) -> None:
        for record in records:
            if isinstance(record, Detection):
                self.detections.append(record)
            else:
                self.coverage.append(record)


@dataclass(frozen=True)
class _Job:
    model: Model | None
    threshold: float | None
    inputs: InputOptions
    swath_pings: int

    def scan(
        self, result: FileResult, reached: Callable[[int], None] = lambda _: None
    ) -> Iterator[Detection | Coverage]:
        """Every record of a file as it is finished, while `result` keeps count. `reached` is told a byte offset."""
        path, detector = result.path, Detector(self.model, threshold=self.threshold)
        log = None if is_image(path) or os.path.isdir(path) else open_input(path, self.inputs)
        swaths = log.swaths(self.swath_pings) if log else self.inputs.read(path, self.swath_pings)
        width = None if log else size_of(path)[0]

        def finished(detections: list[Detection]) -> Iterator[Detection | Coverage]:
            result.alarms += len(detections)
            yield from detections if width is None else (_in_pixels(found, width) for found in detections)
            for record in detector.take_coverage():
                result.areas.add(record)
                yield record

        for swath in swaths:
            result.pings += swath.pings
            result.assumed_scale = result.assumed_scale and not _has_scale(swath, self.inputs)
            yield from finished(detector.push(swath))
            reached(log.offset if log else 0)
        yield from finished(detector.flush())

    def records(
        self, result: FileResult, wanted: type, reached: Callable[[int], None] = lambda _: None
    ) -> Iterator[Detection | Coverage]:
        """The records of one type, without chips. A fault in the file ends them and is left in `result`."""
        try:
            for record in self.scan(result, reached):
                if isinstance(record, wanted):
                    yield replace(record, chip=None) if isinstance(record, Detection) else record
        except InputError as error:
            result.error = str(error) if result.path in str(error) else f"{result.path}: {error}"

    def in_worker(self, path: str, wanted: type) -> tuple[FileResult, list[Warning | str]]:
        result = FileResult(path)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            result.keep(self.records(result, wanted))
        return result, [warning.message for warning in caught]


def _in_pixels(detection: Detection, width: int) -> Detection:
    x, y = pixel_of(detection.side, detection.ping, detection.sample, width)
    return replace(detection, x=x, y=y)


def _has_scale(swath: Swath, inputs: InputOptions) -> bool:
    moves = np.isfinite(swath.lat).any() or (np.isfinite(swath.speed_mps) & np.isfinite(swath.time)).any()
    return bool(moves or inputs.ping_spacing_m)


def process_file(
    path: PathLike,
    model: Model | None = None,
    threshold: float | None = None,
    inputs: InputOptions | None = None,
    swath_pings: int = SWATH_PINGS,
) -> FileResult:
    """The detections, with their chips, and the coverage of one log or image. A bad file raises `InputError`."""
    result = FileResult(os.fspath(path))
    result.keep(_Job(model, threshold, inputs or InputOptions(), swath_pings).scan(result))
    return result


class Batch:
    """The detector's run over many files. Records come in file order, and the same whatever `jobs` is.

    A bad file is passed to `on_error` and the rest go on. `on_progress` is given the work done and the work in all.
    With one job nothing is held back, so memory does not grow with a file's length.
    """

    def __init__(
        self,
        paths: Sequence[str],
        model: Model | None = None,
        threshold: float | None = None,
        inputs: InputOptions | None = None,
        *,
        swath_pings: int = SWATH_PINGS,
        jobs: int | None = None,
        on_error: Callable[[str], None] = lambda _: None,
        on_progress: Callable[[float, float], None] = lambda *_: None,
    ) -> None:
        model = model or load_model()
        self.threshold = model.threshold if threshold is None else threshold
        self.results: list[FileResult] = []
        self._job = _Job(model, self.threshold, inputs or InputOptions(), swath_pings)
        self._paths, self._jobs, self._on_error, self._on_progress = paths, jobs, on_error, on_progress
        self._contacts: int | None = None
        self._unplaced = 0

    @property
    def failures(self) -> int:
        return sum(result.error is not None for result in self.results)

    def records(self, kind: type[Detection | Contact | Coverage]) -> Iterator[Detection | Contact | Coverage]:
        """Run, giving the records of one kind. Contacts are fused across all the files, and so come at the end."""
        if kind is not Contact:
            yield from self._run(kind)
            return
        fuser, self._unplaced = Fuser(), 0
        for record in self._run(Detection):
            if isinstance(record, Detection):
                fuser.add(record)
                self._unplaced += record.lat is None
        self._contacts = len(fuser)
        yield from fuser.contacts()

    def _run(self, wanted: type) -> Iterator[Detection | Coverage]:
        work = [_work_of(path) for path in self._paths]
        done, total = 0, sum(work)
        self.results = []
        for size, (result, records) in zip(work, self._files(wanted, total, lambda: done), strict=True):  # noqa: B023
            yield from records
            self.results.append(result)
            if result.error:
                self._on_error(result.error)
            done += size
            self._on_progress(done, total)

    def _files(
        self, wanted: type, total: int, done: Callable[[], int]
    ) -> Iterator[tuple[FileResult, Iterable[Detection | Coverage]]]:
        workers = self._workers(total)
        if workers == 1:
            for result in map(FileResult, self._paths):
                yield result, self._job.records(result, wanted, lambda at: self._on_progress(done() + at, total))
            return
        from joblib import Parallel, delayed

        tasks = (delayed(self._job.in_worker)(path, wanted) for path in self._paths)
        for result, messages in Parallel(n_jobs=workers, return_as="generator")(tasks):
            for message in messages:
                warnings.warn(message, stacklevel=2)
            yield replace(result, detections=[], coverage=[]), [*result.detections, *result.coverage]

    def _workers(self, work: int) -> int:
        if self._jobs == 1 or len(self._paths) < 2 or (self._jobs is None and work < _PARALLEL_BYTES):
            return 1

        from joblib import cpu_count

        return min(self._jobs if self._jobs and self._jobs > 0 else cpu_count(), len(self._paths))

    def summary(self) -> str:
        """What the run found and what it did not search, in a few lines."""
        good = [result for result in self.results if result.error is None]
        areas = Totals(sum(result.areas.searched_m2 for result in good))
        for reason, area_m2 in (item for result in good for item in result.areas.not_searched_m2.items()):
            areas.not_searched_m2[reason] = areas.not_searched_m2.get(reason, 0.0) + area_m2
        alarms, noun = (
            sum(result.alarms for result in good),
            "candidate" if self.threshold == -math.inf else "detection",
        )
        found = count(alarms, noun) + ("" if noun == "candidate" else f" at threshold {self.threshold:.3g}")
        if self._contacts is not None:
            alarms, noun, found = self._contacts, "contact", f"{count(self._contacts, 'contact')} from {found}"
        reasons = sorted(areas.not_searched_m2.items(), key=lambda item: -item[1])
        why = ", ".join(f"{reason} {_area(area_m2) if area_m2 else 'of unknown area'}" for reason, area_m2 in reasons)
        lines = [
            f"{count(len(good), 'file')}, {count(sum(result.pings for result in good), 'ping')}: {found}",
            f"Searched: {_area(areas.searched_m2)}",
            f"Not searched: {_area(sum(areas.not_searched_m2.values()))}" + (why and f" ({why})"),
        ]
        if (rate := areas.per_km2(alarms)) is not None:
            lines.append(f"Alarms: {rate:,.{0 if rate >= 100 else 1}f} {noun}s per km² searched")
        if assumed := sum(result.assumed_scale for result in good):
            lines.append(f"Areas are assumed for {count(assumed, 'file')} with no position or speed")
        if self._unplaced:
            lines.append(f"Not fused, for want of a position: {count(self._unplaced, 'detection')}")
        if self.failures:
            lines.append(f"Not read, and not in these figures: {count(self.failures, 'file')}")
        return "\n".join(lines)


def _work_of(path: str) -> int:
    return _IMAGE_BYTES if is_image(path) else os.path.getsize(path) if os.path.isfile(path) else 0


def _area(area_m2: float) -> str:
    return f"{area_m2 / 1e6:,.3f} km²" if area_m2 >= 1e5 else f"{area_m2:,.0f} m²"
