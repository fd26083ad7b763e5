"""The one loader of surveys: logs, images, folders and journals, mixed freely, become one `Survey`."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from auvdetect.detect.detector import BasisOutlet, Detector
from auvdetect.detect.outlets import Outlets
from auvdetect.detect.repeats import without_repeats
from auvdetect.detect.searcher import Searcher
from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats import InputOptions, find_inputs, is_image
from auvdetect.formats.folders import as_paths
from auvdetect.model import Model, load_model
from auvdetect.records import Coverage, Detection
from auvdetect.settings import MAX_AGE_DAYS
from auvdetect.survey.dates import PassDates, days_text, recent_passes, times_of
from auvdetect.survey.lane_drift import allowing_for_drift
from auvdetect.survey.loading.journals import JournalContents, load_journal, readable_journals, stands_for_journal
from auvdetect.survey.loading.runner import (
    PARALLEL_BYTES,
    SWATH_PINGS,
    FileResult,
    FileTally,
    Item,
    OnProgress,
    Reading,
    Task,
    ignore,
    run_files,
    search_file,
)
from auvdetect.survey.loading.simultaneous import twins_by_time_and_place
from auvdetect.survey.survey import Survey

Paths = PathLike | Iterable[PathLike]
# Gives, for a file's path, the outlets that tap its search.
OutletsFor = Callable[[str], Outlets]
Result = TypeVar("Result", bound=FileResult)
# A candidate further under the threshold than this is mere texture. Such are many, and their pictures large.
PICTURED_MARGIN = 1.0


@dataclass(frozen=True)
class SearchSettings:
    """How logs and images are searched. It is all that a worker process needs."""

    model: Model
    threshold: float
    inputs: InputOptions
    swath_pings: int = SWATH_PINGS

    def detector(
        self, lowest_score: float, outlets: Outlets | None = None, on_basis: BasisOutlet | None = None
    ) -> Detector:
        """One that gives candidates down to `lowest_score`. Nobody need look at those, so Pd stays the threshold's."""
        detector = Detector(self.model, threshold=lowest_score, outlets=outlets, on_basis=on_basis)
        detector.rate_at(self.threshold)
        return detector


class SurveyLoader:
    """Loads one survey. A dive counts once however often, and in whatever forms, it is given.

    `load` gives the survey. `stream` gives its records without holding them. A caller who wants more from the pings
    than records, such as pictures, passes a task to `search_files` and its records to `assemble`.

    Args:
        threshold: By default the model's for logs and images, and for a journal all that the vehicle reported.
        mission: A number, a name or "last": which of the journals' missions to read. By default all.
        max_age_days: Coverage that is this much older than the newest is left out, though its contacts stay. By default
            none is.
        chips: Whether detections keep their pictures. Candidates far under the threshold never do.
        images_in_folders: If false, the `folder_images` are passed over.
        jobs: Files searched at once. None chooses by the work to do. The records are the same for any.
        on_error: Is told of each bad input, and the rest go on. Without it, or if no input is good, that raises
            `InputError`.

    Attributes:
        files: The logs and images, with folders expanded.
        folder_images: The images that were found in folders, if there are other files too.
        journal: What the journals hold, once they are read.
        tallies: The counts of each file that was read to its end.
        failures: How many inputs could not be read.
    """

    def __init__(
        self,
        paths: Paths,
        model: Model | None = None,
        threshold: float | None = None,
        inputs: InputOptions | None = None,
        *,
        mission: int | str | None = None,
        max_age_days: float | None = None,
        chips: bool = False,
        images_in_folders: bool = True,
        swath_pings: int = SWATH_PINGS,
        jobs: int | None = None,
        on_error: Callable[[str], None] | None = None,
        on_progress: OnProgress = ignore,
    ) -> None:
        names = as_paths(paths)
        self.name = ", ".join(names)
        self.journal_paths = [name for name in names if stands_for_journal(name)]
        self._folder_notes: list[str] = []
        self.files = find_inputs([name for name in names if name not in self.journal_paths], self._folder_notes.append)
        self.folder_images = {path for path in self.files if path not in names and is_image(path)}
        if len(self.folder_images) == len(self.files):
            self.folder_images = set()
        if not images_in_folders:
            self.files = [path for path in self.files if path not in self.folder_images]
        if mission is not None and not self.journal_paths:
            raise InputError("--mission goes with a journal, and no input is one")

        if max_age_days is not None:
            MAX_AGE_DAYS.check(max_age_days, "--max-age-days")
        self._max_age_days = max_age_days
        self.given_model, self.given_threshold = model, threshold
        model = model or load_model()
        threshold = float(model.threshold if threshold is None else threshold)
        self.settings = SearchSettings(model, threshold, inputs or InputOptions(), swath_pings)
        self._mission, self._chips, self._jobs = mission, chips, jobs
        self._on_error, self._on_progress = on_error, on_progress

        self.journal: JournalContents | None = None
        self.tallies: list[FileTally] = []
        self.failures = 0

    @property
    def has_only_journals(self) -> bool:
        """Then there are no pings, so no model or input option can have an effect."""
        return bool(self.journal_paths) and not self.files

    def load(self, *, weak: bool = False, outlets_for: OutletsFor | None = None) -> Survey:
        """The survey. With `weak`, the candidates of logs and images are kept however low they score."""
        lowest_score = -math.inf if weak else self.settings.threshold
        records = list(self._records((Detection, Coverage), lowest_score, outlets_for))
        candidates = [record for record in records if isinstance(record, Detection)]
        coverage = [record for record in records if isinstance(record, Coverage)]
        return self.assemble(candidates, coverage, weak=weak)

    def stream(self, kind: type[Detection | Coverage]) -> Iterator[Detection | Coverage]:
        """The detections or the coverage of logs and images, as they are found and in bounded memory.

        Whether a journal repeats a log is known only from all their records, so journals need `load`.
        """
        if self.journal_paths:
            raise ValueError("journals cannot be streamed")
        return self._records((kind,), self.settings.threshold, None)

    def search_files(self, task: Task[Result], parallel_bytes: int = PARALLEL_BYTES) -> list[Result]:
        """Read the journals, and give what `task` makes of each log and image."""
        results = list(self._read_inputs(task, parallel_bytes))
        self.tallies = list(results)
        return results

    def assemble(self, candidates: Sequence[Detection], coverage: Sequence[Coverage], *, weak: bool = False) -> Survey:
        """The survey of these records, which came from the logs and images, and of the journals."""
        threshold, journal = self.settings.threshold, self.journal
        detections = [seen for seen in candidates if seen.score >= threshold]
        if journal is None:
            coverage, dates = self._recent(coverage)
            survey = allowing_for_drift(
                Survey.from_records(detections, coverage, threshold, name=self.name, candidates=candidates, weak=weak)
            )
        elif not self.tallies:
            journal.coverage, dates = self._recent(journal.coverage)
            survey = journal.survey(self.given_threshold)
        else:
            # Of two records of one thing the first is kept. The logs come first, as only they have pings to check.
            marks = {tally.path: tally.marks for tally in self.tallies}
            marks |= {stream: own for stream, own in journal.marks.items() if stream not in marks}
            all_coverage = [*coverage, *journal.coverage]
            stamps = {tally.path: tally.stamps for tally in self.tallies}
            twins = twins_by_time_and_place(stamps, journal.stamps, all_coverage)
            without_copies = partial(without_repeats, coverage=all_coverage, marks=marks, known_twins=twins)
            reported = [*detections, *journal.detections_from(self.given_threshold)]
            detections, coverage = without_copies(_each_once(reported))
            coverage, dates = self._recent(coverage)
            # A log's weak candidate must not take the place of a detection that the vehicle reported.
            others, _ = without_copies(_each_once([*reported, *candidates, *journal.detections]))
            candidates = _each_once([*detections, *others])
            contacts = journal.fuse_under_published_ids(detections)
            survey = Survey.from_records(
                detections, coverage, threshold, name=self.name, contacts=contacts, candidates=candidates
            )
            survey = allowing_for_drift(survey, journal.fuse_under_published_ids)

        if survey.drift_radius_m is not None:
            message = f"overlapping passes show that the navigation may be {survey.drift_radius_m:.1f} m out"
            warnings.warn(f"{self.name}: {message}, so radii and clearance allow for that", InputWarning, stacklevel=2)
        return replace(survey, dates=dates)

    def _recent(self, coverage: Sequence[Coverage]) -> tuple[list[Coverage], PassDates]:
        """The coverage that is not too old to count, and its dates."""
        if self._max_age_days is None:
            return list(coverage), PassDates()
        times = times_of(coverage, {tally.path: tally.stamps for tally in self.tallies})
        if self.journal is not None:
            times |= self.journal.times
        outdated = self.journal.outdated if self.journal else ()
        recent, dates = recent_passes(coverage, times, self._max_age_days, outdated)
        if dates.left_out:
            reason = f"they are not known to be within {self._max_age_days:g} days of the newest (--max-age-days)"
            message = f"older passes ({days_text(dates.left_out)}) clear nothing, as {reason}"
            warnings.warn(f"{self.name}: {message}", InputWarning, stacklevel=3)
        return recent, dates

    def _records(
        self, kinds: tuple[type, ...], lowest_score: float, outlets_for: OutletsFor | None
    ) -> Iterator[Detection | Coverage]:
        self.tallies = []
        lowest_pictured = self.settings.threshold - PICTURED_MARGIN if self._chips else math.inf
        task = partial(_records_then_tally, self.settings, kinds, lowest_score, lowest_pictured, outlets_for)
        for item in self._read_inputs(task, PARALLEL_BYTES):
            if isinstance(item, FileTally):
                self.tallies.append(item)
            else:
                yield item

    def _read_inputs(self, task: Task[Item], parallel_bytes: int) -> Iterator[Item]:
        """Read the journals, and then give the task's items for each file."""
        self.failures, has_items = 0, False
        for note in self._folder_notes:
            warnings.warn(note, InputWarning, stacklevel=2)

        def fail(message: str) -> None:
            self.failures += 1
            # With no good input there is no survey. An empty one would read as "nothing found".
            nothing_is_good = self.failures == len(self.journal_paths) + len(self.files) and not has_items
            if self._on_error is None or nothing_is_good:
                raise InputError(message)
            self._on_error(message)

        if journal_paths := readable_journals(self.journal_paths, fail):
            self.journal = load_journal(journal_paths, self._mission, chips=self._chips)
            self._warn_of_lower_threshold(self.journal)
        run = partial(run_files, on_error=fail, on_progress=self._on_progress, jobs=self._jobs)
        for item in run(task, self.files, parallel_bytes=parallel_bytes):
            has_items = True
            yield item

    def _warn_of_lower_threshold(self, journal: JournalContents) -> None:
        if self.given_threshold is not None and journal.thresholds and self.given_threshold < journal.thresholds[-1]:
            message = f"the vehicle searched at threshold {journal.thresholds[-1]:.3g}, and kept nothing weaker"
            warnings.warn(f"{journal.name}: {message}", InputWarning, stacklevel=2)


def _records_then_tally(
    settings: SearchSettings,
    kinds: tuple[type, ...],
    lowest_score: float,
    lowest_pictured: float,
    outlets_for: OutletsFor | None,
    path: str,
    reading: Reading,
) -> Iterator[Detection | Coverage | FileTally]:
    """The task for one file: its records of these kinds, and last its counts."""
    tally = FileTally(path)
    # A stream is of one kind of record, and a survey needs both.
    reading = replace(reading, is_for_survey=len(kinds) > 1)
    outlets = outlets_for(path) if outlets_for else None
    if Coverage in kinds:
        detector: Searcher = settings.detector(lowest_score, outlets)
    else:
        detector = Searcher(settings.model, threshold=lowest_score, outlets=outlets)
    for record in search_file(tally, detector, settings.inputs, swath_pings=settings.swath_pings, reading=reading):
        if isinstance(record, Detection) and record.score < lowest_pictured:
            record = _without_chip(record)
        if type(record) in kinds:
            yield record
    yield tally


def _each_once(detections: Iterable[Detection]) -> list[Detection]:
    return list({(seen.stream, seen.id, seen.time): seen for seen in detections}.values())


def _without_chip(detection: Detection) -> Detection:
    return replace(detection, chip=None)
