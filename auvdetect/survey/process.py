"""`auvdetect detect`: the records of many files, and a summary of what was and was not searched."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from types import UnionType

from auvdetect.detect.coverage import Totals
from auvdetect.detect.detector import Detector
from auvdetect.detect.fusion import fuse
from auvdetect.files import PathLike
from auvdetect.formats import InputOptions
from auvdetect.model import Model, load_model
from auvdetect.records import Contact, Coverage, Detection
from auvdetect.survey.ranking import ranked
from auvdetect.survey.runner import SWATH_PINGS, FileTally, Progress, Reached, ignore, run_files, search_file
from auvdetect.words import count

Kinds = type | UnionType


@dataclass
class FileResult(FileTally):
    detections: list[Detection] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)


def process_file(
    path: PathLike,
    model: Model | None = None,
    threshold: float | None = None,
    inputs: InputOptions | None = None,
    swath_pings: int = SWATH_PINGS,
) -> FileResult:
    """The detections, with their chips, and the coverage of one log or image. A bad file raises `InputError`."""
    result = FileResult(os.fspath(path))
    detector = Detector(model, threshold=threshold)
    for record in search_file(result, detector, inputs or InputOptions(), swath_pings=swath_pings):
        if isinstance(record, Detection):
            result.detections.append(record)
        else:
            result.coverage.append(record)
    return result


def _records_then_tally(
    model: Model,
    threshold: float,
    weak: bool,
    inputs: InputOptions,
    swath_pings: int,
    wanted: Kinds,
    path: str,
    reached: Reached,
) -> Iterator[Detection | Coverage | FileTally]:
    """A file's records of the wanted types, without chips."""
    tally, detector = FileTally(path), Detector(model, threshold=-math.inf if weak else threshold)
    if weak:
        detector.rate_at(threshold)
    for record in search_file(tally, detector, inputs, swath_pings=swath_pings, reached=reached):
        if isinstance(record, wanted):
            yield replace(record, chip=None) if isinstance(record, Detection) else record
    yield tally


class Batch:
    """The detector's run over many files. Records come in file order, and the same whatever `jobs` is.

    A bad file is passed to `on_error` and the rest go on. `on_progress` is given the work done and the work in all.
    `results` has the counts of each file that was read to its end. With `weak`, every candidate is given, and the
    threshold serves only to state Pd.
    """

    def __init__(
        self,
        paths: Sequence[str],
        model: Model | None = None,
        threshold: float | None = None,
        inputs: InputOptions | None = None,
        *,
        weak: bool = False,
        swath_pings: int = SWATH_PINGS,
        jobs: int | None = None,
        on_error: Callable[[str], None] = ignore,
        on_progress: Progress = ignore,
    ) -> None:
        model = model or load_model()
        self.threshold = model.threshold if threshold is None else threshold
        self.results: list[FileTally] = []
        self.failures = 0
        self._task = partial(_records_then_tally, model, self.threshold, weak, inputs or InputOptions(), swath_pings)
        self._paths, self._jobs, self._on_error, self._on_progress = paths, jobs, on_error, on_progress
        self._contacts: list[Contact] | None = None
        self._unplaced = 0

    def records(self, kind: type[Detection | Contact | Coverage]) -> Iterator[Detection | Contact | Coverage]:
        """Run, giving the records of one kind. Contacts are fused across all the files, and so come at the end."""
        if kind is not Contact:
            yield from self._run(kind)
            return
        detections, coverage = self.detections_and_coverage()
        self._unplaced = sum(seen.lat is None for seen in detections)
        self._contacts = ranked(fuse(detections), detections, coverage, self.threshold)
        yield from self._contacts

    def detections_and_coverage(self) -> tuple[list[Detection], list[Coverage]]:
        """Run once, and hold both kinds."""
        records = list(self._run(Detection | Coverage))
        return [r for r in records if isinstance(r, Detection)], [r for r in records if isinstance(r, Coverage)]

    def _run(self, wanted: Kinds) -> Iterator[Detection | Coverage]:
        self.results, self.failures = [], 0
        task = partial(self._task, wanted)
        for item in run_files(task, self._paths, jobs=self._jobs, on_error=self._fail, on_progress=self._on_progress):
            if isinstance(item, FileTally):
                self.results.append(item)
            else:
                yield item

    def _fail(self, message: str) -> None:
        self.failures += 1
        self._on_error(message)

    def summary(self) -> str:
        """What the run found and what it did not search, in a few lines."""
        good = self.results
        areas = sum((result.areas for result in good), Totals())
        alarms, noun = (
            sum(result.alarms for result in good),
            "candidate" if self.threshold == -math.inf else "detection",
        )
        found = count(alarms, noun) + ("" if noun == "candidate" else f" at threshold {self.threshold:.3g}")
        inside = alarms - sum(len(result.outside) for result in good)
        if self._contacts is not None:
            alarms, noun = len(self._contacts), "contact"
            found = f"{count(alarms, noun)} from {found}"
            outside = set[int]().union(*(result.outside for result in good))
            inside = sum(not outside.issuperset(contact.detections) for contact in self._contacts)
        lines = [
            f"{count(len(good), 'file')}, {count(sum(result.pings for result in good), 'ping')}: {found}",
            *areas.lines(),
        ]
        if (rate := areas.per_km2(inside)) is not None:
            lines.append(f"Alarms: {rate:,.{0 if rate >= 100 else 1}f} {noun}s per km² searched")
            if inside < alarms:
                lines.append(f"Outside searched seabed, and not in that rate: {count(alarms - inside, noun)}")
        if assumed := sum(result.assumed_scale for result in good):
            lines.append(f"Areas are assumed for {count(assumed, 'file')} with no position or speed")
        if self._unplaced:
            lines.append(f"Not fused, for want of a position: {count(self._unplaced, 'detection')}")
        if repeated := len(self._paths) - len(good) - self.failures:
            lines.append(f"Given before, and counted once: {count(repeated, 'file')}")
        if self.failures:
            lines.append(f"Not read, and not in these figures: {count(self.failures, 'file')}")
        return "\n".join(lines)
