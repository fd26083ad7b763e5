"""The detector's candidates in labelled recordings, matched with the labels and the operators' verdicts."""

import math
import os
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats import InputOptions, is_image
from auvdetect.formats.images import load_grey, pixel_of, place_of, swaths_of_image
from auvdetect.formats.labels.kinds import MILCO, NOMBO
from auvdetect.formats.surveys import LabelledSurvey, Recording, find_surveys
from auvdetect.model import Model
from auvdetect.records import SIDES, Array, Swath
from auvdetect.review import FALSE_ALARM, MINE_LIKE, VERDICTS, Review, ReviewedSighting, load_review
from auvdetect.training import fingerprint
from auvdetect.training.examples import NONE, Examples
from auvdetect.training.planted import RECORDINGS_A_SURVEY, planted_examples
from auvdetect.training.positions import passes_over
from auvdetect.training.scan import Scan, scan

OTHER_OBJECTS = ("labelled", "find", "reject")
# A log counts as one frame for each 60 m x 60 m that it covers.
FRAME_M2 = 3600.0
# How near a verdict a candidate must be to share it. A mark on the waterfall is less exact than a detection.
VERDICT_RADIUS_M, MARK_RADIUS_M = 1.0, 1.5

Progress = Callable[[float, float, str], None]
OnError = Callable[[str], None]
Alter = Callable[[Array, Recording], tuple[Array, Recording]]
Names = PathLike | Iterable[PathLike]
Verdict = tuple[Path, ReviewedSighting]


@dataclass(frozen=True)
class Target:
    """An object that should be found. `place` is its side, ping and sample.

    The looks at one contact that an operator confirmed share a value of `contact`.
    """

    kind: str
    place: tuple[int, int, int]
    near: Array  # (candidates,) bool: which lie on it
    contact: tuple[Path, int] | None = None


@dataclass(frozen=True)
class ScannedRecording:
    """One recording's candidates and targets. `empty` marks those known to be nothing, unless they lie on a target.

    `labelled` tells boxes or positions from a review alone. An `incomplete` one holds objects that have no label, so
    it has no false alarms and counts as no frames.
    """

    path: Path
    survey: str
    run: str
    scan: Scan
    targets: tuple[Target, ...]
    empty: Array  # (candidates,) bool
    labelled: bool
    frames: float
    fingerprint: Array
    labels: int = 0
    verdicts: frozenset[tuple[Path, int]] = frozenset()  # each reviewed object, by file and index
    incomplete: bool = False
    planted: Examples = NONE

    @property
    def inside(self) -> Array:
        """(candidates, targets) bool: which candidate lies on which target."""
        return np.array([target.near for target in self.targets], bool).reshape(len(self.targets), len(self.empty)).T


def _box_targets(
    recording: Recording, found: Scan, height: int, width: int, inputs: InputOptions
) -> tuple[list[Target], Array]:
    """The targets, and which candidates lie in a box that is to be ignored."""
    pixels = [pixel_of(SIDES[side], ping, at, width, inputs) for side, ping, at in found.places]
    x, y = np.array(pixels).reshape(-1, 2).T
    targets, ignored = [], np.zeros(len(x), bool)
    for box in recording.boxes:
        near = (box.x0 * width <= x) & (x <= box.x1 * width) & (box.y0 * height <= y) & (y <= box.y1 * height)
        if box.ignored:
            ignored |= near
        else:
            side, ping, at = place_of((box.x0 + box.x1) / 2 * width, (box.y0 + box.y1) / 2 * height, width, inputs)
            targets.append(Target(box.kind, (SIDES.index(side), ping, at), near))
    return targets, ignored


def _position_targets(recording: Recording, found: Scan, inputs: InputOptions) -> list[Target]:
    if recording.positions and len(found.scores) and np.isnan(found.positions).all():
        raise InputError(f"{recording.path}: it has known positions but no navigation; does it need --crs?")
    return [
        Target(known.kind, place, near)
        for known in recording.positions
        for place, near in passes_over(known, found, inputs.nav_error_m)
    ]


def _verdicts(recording: Recording, inputs: InputOptions, reviews: dict[Path, Review]) -> list[Verdict]:
    """Where two review files judge the same sighting, the newer one counts."""

    def swaths() -> Iterable:
        yield from inputs.read(recording.path, 256)

    latest = {}
    for path in sorted(recording.review_paths, key=lambda path: (path.stat().st_mtime, path)):
        if path not in reviews:
            reviews[path] = load_review(path)
        for seen in reviews[path].sightings_in(recording.path, swaths()):
            latest[seen.side, seen.ping, seen.sample] = path, seen
    return list(latest.values())


def _without_truth(recording: Recording) -> Recording:
    """Whoever reviews a simulated log means to train on the review, not on the truth that was written beside it."""
    if recording.labels_path is None or not recording.labels_path.name.lower().endswith(".truth.csv"):
        return recording
    message = f"{recording.labels_path}: not used, as {recording.path.name} has verdicts; remove its review to use it"
    warnings.warn(message, InputWarning, stacklevel=3)
    return replace(recording, labels_path=None, positions=())


def _label(
    found: Scan, labelled: list[Target], empty: Array, verdicts: Sequence[Verdict], other_objects: str
) -> tuple[tuple[Target, ...], Array]:
    """A verdict overrules a label at the same place. Of two verdicts on one candidate, the graver counts."""
    targets = list(labelled)
    for path, seen in sorted(verdicts, key=lambda verdict: -VERDICTS.index(verdict[1].verdict)):
        near = found.near_place(seen.side, seen.ping, seen.sample, MARK_RADIUS_M if seen.missed else VERDICT_RADIUS_M)
        here = [i for i, target in enumerate(targets) if (target.near & near).any()]
        kind = MILCO if seen.verdict == MINE_LIKE else NOMBO
        contact = None if seen.missed else (path, seen.object_index)
        if seen.verdict == FALSE_ALARM:
            empty |= near
            targets = [target for i, target in enumerate(targets) if i not in here]
        elif here:
            targets[here[0]] = replace(targets[here[0]], kind=kind, contact=contact or targets[here[0]].contact)
        elif kind == MILCO or other_objects == "find":
            targets.append(Target(kind, (SIDES.index(seen.side), seen.ping, seen.sample), near, contact))
        else:
            empty |= near
    return tuple(target for target in targets if target.kind == MILCO or other_objects != "reject"), empty


@dataclass(frozen=True)
class _Collector:
    model: Model
    inputs: InputOptions
    other_objects: str
    alter: Alter | None

    def scan_recording(
        self, survey: str, recording: Recording, verdicts: list[Verdict], incomplete: bool, plant: bool
    ) -> ScannedRecording:
        path, inputs = recording.path, self.inputs
        if verdicts:
            recording = _without_truth(recording)
        grey = load_grey(path) if is_image(path) else None
        if grey is not None and self.alter:
            grey, recording = self.alter(grey, recording)

        def swaths() -> Iterable[Swath]:
            if grey is not None and self.alter:
                return swaths_of_image(grey, str(path), swath_pings=1024, options=inputs)
            return inputs.read(path, 1024)

        found, labelled = scan(swaths(), self.model), recording.labels_path is not None
        if grey is None:
            labels, ignored = _position_targets(recording, found, inputs), np.zeros(len(found.scores), bool)
            frames, own_fingerprint = found.areas.covered_m2 / FRAME_M2, fingerprint.of_log(path)
        else:
            labels, ignored = _box_targets(recording, found, grey.shape[0], grey.shape[1], inputs)
            frames, own_fingerprint = 1.0, fingerprint.of_image(grey)
        targets, empty = _label(found, labels, ~ignored & (labelled and not incomplete), verdicts, self.other_objects)
        planted = NONE
        if plant:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", InputWarning)  # the first reading gave them
                planted = planted_examples(swaths(), self.model, zlib.crc32(own_fingerprint.tobytes()))
        return ScannedRecording(
            path=path,
            survey=survey,
            run=recording.run,
            scan=found,
            targets=targets,
            empty=empty,
            labelled=labelled,
            frames=0.0 if incomplete else frames,
            fingerprint=own_fingerprint,
            labels=len(labels),
            verdicts=frozenset((review, seen.object_index) for review, seen in verdicts),
            incomplete=incomplete,
            planted=planted,
        )


def _named(surveys: Sequence[LabelledSurvey], names: Names) -> set[str]:
    """The surveys that go by these names. A folder's path serves as well as its name."""
    chosen = set()
    for name in [names] if isinstance(names, str | os.PathLike) else names:
        path = Path(name)
        own = {s.name for s in surveys if str(path) in (s.name, s.path.name) or path.resolve() == s.path.resolve()}
        if not own:
            known = ", ".join(survey.name for survey in surveys)
            raise InputError(f"{name}: no survey of this name can be taken as incomplete; there are {known}")
        chosen |= own
    return chosen


def collect(
    data: PathLike | Iterable[PathLike],
    model: Model,
    inputs: InputOptions | None = None,
    other_objects: str = "labelled",
    progress: Progress | None = None,
    on_error: OnError | None = None,
    *,
    alter: Alter | None = None,
    incomplete: Names = (),
    plant: bool = False,
) -> list[ScannedRecording]:
    """Scan every labelled or reviewed recording with `model`. `alter` changes an image and its labels first.

    With `plant`, some recordings of each survey are scanned again with objects planted in them.
    """
    if other_objects not in OTHER_OBJECTS:
        raise InputError(f"other_objects must be one of {', '.join(OTHER_OBJECTS)}")
    surveys, collector = find_surveys(data), _Collector(model, inputs or InputOptions(), other_objects, alter)
    partly_labelled = _named(surveys, incomplete)
    scanned = []
    reviews: dict[Path, Review] = {}
    faults: set[str] = set()
    recordings = []
    for survey in surveys:
        plant_every = math.ceil(len(survey.recordings) / RECORDINGS_A_SURVEY)
        for i, recording in enumerate(survey.recordings):
            recordings.append((survey.name, recording, plant and i % plant_every == 0))
    for done, (name, recording, planting) in enumerate(recordings):
        if progress:
            progress(done, len(recordings), "Finding candidates")
        try:
            verdicts = _verdicts(recording, collector.inputs, reviews)
            if recording.labels_path or verdicts:
                scanned.append(collector.scan_recording(name, recording, verdicts, name in partly_labelled, planting))
        except InputError as error:
            if on_error is None or len(recordings) == 1:
                raise
            if str(error) not in faults:
                on_error(str(error))
            faults.add(str(error))
    if not scanned and faults:
        raise InputError(f"{recordings[0][0]}: no recording could be used")
    if not scanned:
        raise InputError(f"{', '.join(map(str, reviews)) or data}: no verdict belongs to a recording beside it")
    return scanned


def by_survey(recordings: Iterable[ScannedRecording]) -> dict[str, list[ScannedRecording]]:
    surveys = defaultdict(list)
    for recording in recordings:
        surveys[recording.survey].append(recording)
    return dict(surveys)
