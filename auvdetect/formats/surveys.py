"""Folders of labelled recordings, for training and evaluation."""

import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats.folders import as_paths, head_of, walk
from auvdetect.formats.labels.finder import LABEL_FOLDERS, LabelFinder, is_part_of_layout
from auvdetect.formats.labels.kinds import Box, KnownPosition
from auvdetect.formats.registry import (
    IMAGE_SUFFIXES,
    LOG_SUFFIXES,
    NO_SONAR,
    is_image,
    is_map,
    note_left_out,
    without_idle_logs,
)

__all__ = ["Box", "KnownPosition", "LabelledSurvey", "Recording", "find_surveys"]

_RUN = re.compile(r"run[-_ ]?([0-9]+)", re.IGNORECASE)
_BLOCK_FILES, _MIN_BLOCKS = 10, 5
_MASK_FOLDERS = (*LABEL_FOLDERS, "masks", "segmentationclass", "segmentationobject")
_HOW_TO_LABEL = "an image needs NAME.txt (empty for no object), NAME.xml or a COCO file, and a log NAME.positions.csv"


@dataclass(frozen=True)
class Recording:
    """An image with its boxes, or a log with its known positions.

    Only where `labels_path` is set do the labels claim to be complete, so that all else is empty seabed; without it,
    only the verdicts in `review_paths` are known. Positions shared by a survey may lie outside this log. Recordings of
    one `run` may overlap.
    """

    path: Path
    run: str
    boxes: tuple[Box, ...] = ()
    positions: tuple[KnownPosition, ...] = ()
    review_paths: tuple[Path, ...] = ()
    labels_path: Path | None = None


@dataclass(frozen=True)
class LabelledSurvey:
    name: str
    path: Path
    recordings: tuple[Recording, ...]


def find_surveys(paths: PathLike | Iterable[PathLike]) -> list[LabelledSurvey]:
    """Each folder as one survey, or as many if it is a folder of survey folders.

    Subfolders such as `images` and `train` are parts of a survey. A log given by itself is a survey, and images given
    one by one make a survey with those of their folder. A file with neither labels nor a review is left out, with a
    warning.
    """
    groups: dict[Path, tuple[LabelFinder, list[Path], list[Path]]] = {}
    seen: set[str] = set()
    given = {path: _groups_in(path) for path in map(Path, as_paths(paths))}
    for path, found in given.items():
        finder = LabelFinder(path if path.is_dir() else path.parent)
        for place, (files, reviews) in found.items():
            kept = groups.setdefault(place, (finder, [], reviews))[1]
            for file in files:
                if (real := os.path.realpath(file)) not in seen:
                    seen.add(real)
                    kept.append(file)
    labelled = {place: _recordings(*group) for place, group in groups.items()}
    for path, found in given.items():
        if not any(labelled[place] for place in found) and any(groups[place][1] for place in found):
            raise InputError(f"{path}: no labels: {_HOW_TO_LABEL} or a review file")
    for place, (_, files, _) in groups.items():
        _warn_of_unlabelled(place, files, labelled[place])
    names = {place: _name_of(place) for place, recordings in labelled.items() if recordings}
    repeats = Counter(names.values())
    return [
        LabelledSurvey(name if repeats[name] == 1 else str(place), place, labelled[place])
        for place, name in names.items()
    ]


def _name_of(place: Path) -> str:
    return Path(os.path.abspath(place)).name if place.is_dir() else place.stem


def _is_review(path: Path) -> bool:
    # A browser saves a second copy as "dive.review (1).json".
    return bool(re.search(r"(^|\.)review( ?\(\d+\))?\.json$", path.name, re.IGNORECASE))


def _groups_in(path: Path) -> dict[Path, tuple[list[Path], list[Path]]]:
    """For each survey that `path` gives: its sonar files, and its review files."""
    if not path.is_dir():
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not path.name.lower().endswith(IMAGE_SUFFIXES + LOG_SUFFIXES):
            raise InputError(f"{path}: not a log or an image; give the folder that holds the sonar files and labels")
        head_of(path)
        beside = sorted(file for file in path.parent.iterdir() if _is_review(file) and file.name[0] != ".")
        return {path.parent if is_image(path) else path: ([path], beside)}
    files, reviews = defaultdict(list), defaultdict(list)
    below = list(walk(path))
    note_left_out(below)
    logs = [file for file in below if file.lower().endswith(LOG_SUFFIXES)]
    idle = set(logs).difference(without_idle_logs(logs))
    for file in (Path(file) for file in below if file not in idle):
        *folders, name = file.relative_to(path).parts
        place = path / folders[0] if folders and not is_part_of_layout(folders[0]) else path
        if _is_review(file):
            reviews[place].append(file)
        elif is_map(file):
            continue
        elif name.lower().endswith(LOG_SUFFIXES) or (
            name.lower().endswith(IMAGE_SUFFIXES) and not any(folder.lower() in _MASK_FOLDERS for folder in folders)
        ):
            files[place].append(file)
    if not files:
        raise InputError(f"{path}: {NO_SONAR}")
    shared = [review for place, own in reviews.items() if place == path or place not in files for review in own]
    return {place: (own, list(dict.fromkeys(reviews.get(place, []) + shared))) for place, own in files.items()}


def _recordings(finder: LabelFinder, files: Sequence[Path], reviews: Sequence[Path]) -> tuple[Recording, ...]:
    recordings = []
    for file in files:
        recording = Recording(file, "", review_paths=tuple(reviews))
        if is_image(file):
            if boxes := finder.boxes(file):
                recording = replace(recording, labels_path=boxes[0], boxes=boxes[1])
        elif positions := finder.positions(file):
            recording = replace(recording, labels_path=positions[0], positions=positions[1])
        if recording.labels_path or reviews:
            recordings.append(recording)
    block = max(1, min(_BLOCK_FILES, len(recordings) // _MIN_BLOCKS))
    return tuple(replace(item, run=_run_of(item.path, index // block)) for index, item in enumerate(recordings))


def _run_of(path: Path, block: int) -> str:
    if match := _RUN.match(path.name):
        return f"run{match[1]}"
    return f"block{block}" if is_image(path) else path.name


def _warn_of_unlabelled(place: Path, files: Sequence[Path], recordings: Sequence[Recording]) -> None:
    kept = {recording.path for recording in recordings}
    if left := [file.name for file in files if file not in kept]:
        names = ", ".join(left[:3]) + (f" and {len(left) - 3} more" if len(left) > 3 else "")
        warnings.warn(f"{place}: left out for want of labels: {names}; {_HOW_TO_LABEL}", InputWarning, stacklevel=3)
