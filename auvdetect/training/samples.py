"""The detector's candidates in labelled recordings, matched with the labels and the operators' verdicts."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats import InputOptions, is_image
from auvdetect.formats.images import load_grey, pixel_of, swaths_of_image
from auvdetect.formats.labels.kinds import MILCO, NOMBO
from auvdetect.formats.surveys import KnownPosition, Recording, find_surveys
from auvdetect.geometry import Plane
from auvdetect.model import Model
from auvdetect.model.archive import Array
from auvdetect.records import SIDES
from auvdetect.review import FALSE_ALARM, MINE_LIKE, VERDICTS, Review, ReviewedSighting, load_review
from auvdetect.training import fingerprint
from auvdetect.training.scan import Scan, scan

OTHER_OBJECTS = ("labelled", "find", "reject")
# A log counts as one frame for each 60 m x 60 m that it covers.
FRAME_M2 = 3600.0
# How near a verdict a candidate must be to share it. A mark on the waterfall is less exact than a detection.
VERDICT_RADIUS_M, MARK_RADIUS_M = 1.0, 1.5

Progress = Callable[[float, float, str], None]
OnError = Callable[[str], None]
Alter = Callable[[Array, Recording], tuple[Array, Recording]]
Verdict = tuple[Path, ReviewedSighting]


@dataclass(frozen=True)
class Target:
    """An object that should be found. `place` is its side, ping and sample, where known.

    The looks at one contact that an operator confirmed share a value of `contact`.
    """

    kind: str
    place: tuple[int, int, int] | None
    near: Array  # by candidate
    contact: tuple[Path, int] | None = None


@dataclass(frozen=True)
class Sample:
    """One recording. `empty` marks the candidates that are known to be nothing, unless they are near a target."""

    path: Path
    survey: str
    run: str
    scan: Scan
    targets: tuple[Target, ...]
    empty: Array
    complete: bool
    frames: float
    fingerprint: Array
    labels: int = 0
    verdicts: frozenset[tuple[Path, int]] = frozenset()  # each reviewed object, by file and index

    @property
    def inside(self) -> Array:
        """Candidates x targets."""
        return np.array([target.near for target in self.targets], bool).reshape(len(self.targets), len(self.empty)).T


def _box_targets(recording: Recording, found: Scan, height: int, width: int) -> list[Target]:
    x, y = np.array([pixel_of(SIDES[side], ping, at, width) for side, ping, at in found.places]).reshape(-1, 2).T
    targets = []
    for box in recording.boxes:
        near = (box.x0 * width <= x) & (x <= box.x1 * width) & (box.y0 * height <= y) & (y <= box.y1 * height)
        across = (box.x0 + box.x1 - 1) / 2 * width
        place = int(across > 0), int((box.y0 + box.y1) / 2 * height), int(abs(across))
        targets.append(Target(box.kind, place, near))
    return targets


def _passed_over(known: KnownPosition, found: Scan) -> list[tuple[int, int, int]]:
    """Roughly the side, ping and sample of each pass that searched a position."""
    plane, places = Plane(known.lat, known.lon), []
    for record in found.searched:
        if record.outline and abs(record.outline[0][1] - known.lat) < 0.01:
            corners = [plane.place(lat, lon) for lon, lat in record.outline]
            if shapely.contains_xy(shapely.Polygon([(corner.real, corner.imag) for corner in corners]), 0, 0):
                places.append((SIDES.index(record.side), record.first_ping + record.pings // 2, 0))
    return places


def _position_targets(recording: Recording, found: Scan) -> list[Target]:
    """One target for each pass over a known position, since each is a chance to find it."""
    if recording.positions and len(found.scores) and np.isnan(found.positions).all():
        raise InputError(f"{recording.path}: it has known positions but no navigation; does it need --crs?")
    targets = []
    for known in recording.positions:
        near = found.near_position(known.lat, known.lon, known.radius_m)
        passes: list[tuple[int, int, int]] = []
        for i, (side, ping, at) in enumerate([*found.places[near].tolist(), *_passed_over(known, found)]):
            # A candidate has an exact ping; a searched stretch gives only its middle.
            reach = (2 * known.radius_m if i < near.sum() else 30.0) / found.ping_m
            if not any(side == other[0] and abs(ping - other[1]) <= reach for other in passes):
                passes.append((side, ping, at))
                here = near & (found.places[:, 0] == side) & (np.abs(found.places[:, 1] - ping) <= reach)
                targets.append(Target(known.kind, (side, ping, at) if i < near.sum() else None, here))
    return targets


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
    recording: Recording, found: Scan, labelled: list[Target], verdicts: Sequence[Verdict], other_objects: str
) -> tuple[tuple[Target, ...], Array]:
    """A verdict overrules a label at the same place. Of two verdicts on one candidate, the graver counts."""
    targets = list(labelled)
    empty = np.full(len(found.scores), recording.labels_path is not None)
    for path, seen in sorted(verdicts, key=lambda verdict: -VERDICTS.index(verdict[1].verdict)):
        near = found.near_place(seen.side, seen.ping, seen.sample, MARK_RADIUS_M if seen.missed else VERDICT_RADIUS_M)
        here = [i for i, target in enumerate(targets) if (target.near & near).any()]
        kind, contact = (
            MILCO if seen.verdict == MINE_LIKE else NOMBO,
            None if seen.missed else (path, seen.object_index),
        )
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


def _sample(
    survey: str,
    recording: Recording,
    verdicts: list[Verdict],
    model: Model,
    inputs: InputOptions,
    other_objects: str,
    alter: Alter | None,
) -> Sample:
    path = recording.path
    if verdicts:
        recording = _without_truth(recording)
    grey = load_grey(path) if is_image(path) else None
    if grey is not None and alter:
        grey, recording = alter(grey, recording)
        found = scan(swaths_of_image(grey, str(path), inputs.range_m, 1024), model)
    else:
        found = scan(inputs.read(path, 1024), model)
    labelled = _position_targets(recording, found) if grey is None else _box_targets(recording, found, *grey.shape)
    targets, empty = _label(recording, found, labelled, verdicts, other_objects)
    frames = found.areas.covered_m2 / FRAME_M2 if grey is None else 1.0
    mark = fingerprint.of_log(path) if grey is None else fingerprint.of_image(grey)
    complete = recording.labels_path is not None
    judged = frozenset((review, seen.object_index) for review, seen in verdicts)
    return Sample(path, survey, recording.run, found, targets, empty, complete, frames, mark, len(labelled), judged)


def collect(
    data: PathLike | Iterable[PathLike],
    model: Model,
    inputs: InputOptions | None = None,
    other_objects: str = "labelled",
    progress: Progress | None = None,
    on_error: OnError | None = None,
    alter: Alter | None = None,
) -> list[Sample]:
    """Scan every labelled or reviewed recording with `model`. `alter` changes an image and its labels first."""
    if other_objects not in OTHER_OBJECTS:
        raise InputError(f"other_objects must be one of {', '.join(OTHER_OBJECTS)}")
    inputs, samples = inputs or InputOptions(), []
    reviews: dict[Path, Review] = {}
    faults: set[str] = set()
    recordings = [(survey.name, recording) for survey in find_surveys(data) for recording in survey.recordings]
    for done, (survey, recording) in enumerate(recordings):
        if progress:
            progress(done, len(recordings), "Finding candidates")
        try:
            verdicts = _verdicts(recording, inputs, reviews)
            if recording.labels_path or verdicts:
                samples.append(_sample(survey, recording, verdicts, model, inputs, other_objects, alter))
        except InputError as error:
            if on_error is None or len(recordings) == 1:
                raise
            if str(error) not in faults:
                on_error(str(error))
            faults.add(str(error))
    if not samples and faults:
        raise InputError(f"{recordings[0][0]}: no recording could be used")
    if not samples:
        raise InputError(f"{', '.join(map(str, reviews)) or data}: no verdict belongs to a recording beside it")
    return samples


def by_survey(samples: Iterable[Sample]) -> dict[str, list[Sample]]:
    surveys = defaultdict(list)
    for sample in samples:
        surveys[sample.survey].append(sample)
    return dict(surveys)
