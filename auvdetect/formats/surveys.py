"""Folders of labelled recordings, for training and evaluation."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats.folders import as_paths, find_inputs, is_image


@dataclass(frozen=True)
class Box:
    x0: float
    y0: float
    x1: float
    y1: float
    kind: str


@dataclass(frozen=True)
class KnownPosition:
    lat: float
    lon: float
    radius_m: float
    kind: str


@dataclass(frozen=True)
class Recording:
    path: Path
    run: str
    boxes: tuple[Box, ...] = ()
    positions: tuple[KnownPosition, ...] = ()
    review_paths: tuple[Path, ...] = ()

    @property
    def review_path(self) -> Path | None:
        return self.review_paths[0] if self.review_paths else None


@dataclass(frozen=True)
class Survey:
    name: str
    path: Path
    recordings: tuple[Recording, ...]


def find_surveys(paths: PathLike | Iterable[PathLike]) -> list[Survey]:
    surveys = []
    for path in map(Path, as_paths(paths)):
        if not path.is_dir():
            raise InputError(f"{path}: no such folder")
        files = [Path(name) for name in find_inputs(path) if is_image(name)]
        for folder in dict.fromkeys(file.parent for file in files):
            recordings = []
            for index, file in enumerate(file for file in files if file.parent == folder):
                if not file.with_suffix(".txt").exists():
                    warnings.warn(f"{file}: no label file, so it is left out", InputWarning, stacklevel=2)
                    continue
                rows = [list(map(float, row.split())) for row in file.with_suffix(".txt").read_text().splitlines()]
                boxes = tuple(
                    Box(x - w / 2, y - h / 2, x + w / 2, y + h / 2, "nombo" if kind else "milco")
                    for kind, x, y, w, h in filter(None, rows)
                )
                run = re.match(r"run\d+", file.name)
                recordings.append(Recording(file, run[0] if run else f"block{index // 10}", boxes))
            surveys.append(Survey(folder.name, folder, tuple(recordings)))
    return surveys
