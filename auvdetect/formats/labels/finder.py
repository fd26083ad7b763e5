"""Finding each recording's labels in the usual folder layouts."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from auvdetect.errors import InputError
from auvdetect.formats.compression import plain_name
from auvdetect.formats.labels.coco import folded, read_coco
from auvdetect.formats.labels.kinds import Box, Kinds, KnownPosition
from auvdetect.formats.labels.positions import holds_positions, read_positions
from auvdetect.formats.labels.voc import read_voc
from auvdetect.formats.labels.yolo import NAME_FILES, ClassNames, read_class_names, read_yolo

IMAGE_FOLDERS = ("images", "image", "img", "imgs", "jpegimages", "pngimages")
LABEL_FOLDERS = ("labels", "label", "annotations", "annotation")
SURVEY_POSITIONS = ("positions.csv", "truth.csv", "targets.csv")
_PART = re.compile(r"(train|training|val|valid|validation|test|testing)[-_]?\d*|obj(_\w+_data)?|data|logs|xtf|jsf|raw")


def is_part_of_layout(name: str) -> bool:
    """Whether a folder of this name is a part of one survey, and not a survey."""
    return name.lower() in IMAGE_FOLDERS + LABEL_FOLDERS or bool(_PART.fullmatch(name.lower()))


class LabelFinder:
    """Looks up the labels of files below `root`, in any letter case. It reads each shared file once."""

    def __init__(self, root: Path) -> None:
        # Class names and COCO files lie at the top of a data set, which may be above the folder that the user gave.
        self._top = Path(os.path.abspath(root))
        while is_part_of_layout(self._top.name) or self._top.parent.name.lower() in IMAGE_FOLDERS:
            self._top = self._top.parent
        self._kinds = Kinds()
        self._listing, self._coco, self._names = cache(_listing), cache(read_coco), cache(read_class_names)
        self._coco_paths = cache(self._find_coco_paths)
        self._positions = cache(lambda path: read_positions(path, self._kinds))

    def boxes(self, image: Path) -> tuple[Path, tuple[Box, ...]] | None:
        """The label file and its boxes: YOLO, else Pascal VOC, else COCO. None if the image has no labels."""
        image = Path(os.path.abspath(image))
        for path in self._beside(image, ".txt"):
            return path, read_yolo(path, self._class_names(path), self._kinds)
        for path in self._beside(image, ".xml"):
            if (boxes := read_voc(path, image, self._kinds)) is not None:
                return path, boxes
        return self._coco_boxes(image)

    def positions(self, log: Path) -> tuple[Path, tuple[KnownPosition, ...]] | None:
        """The log's own file of known positions, else its survey's."""
        log = Path(os.path.abspath(log))
        for suffix in (".truth.csv", ".positions.csv", ".csv"):
            for path in self._beside(log, suffix):
                if suffix != ".csv" or holds_positions(path):
                    return path, self._positions(path)
        for folder in self._upwards(log.parent):
            for name in SURVEY_POSITIONS:
                if shared := self._find(folder, name):
                    return shared, self._positions(shared)
        return None

    def _find(self, folder: Path | None, *names: str) -> Path | None:
        for name in names:
            if folder is None:
                break
            spellings = self._listing(folder).get(folded(name), ())
            folder = folder / (name if name in spellings else spellings[0]) if spellings else None
        return folder

    def _upwards(self, folder: Path) -> list[Path]:
        return [above for above in (folder, *folder.parents) if above.is_relative_to(self._top)]

    def _beside(self, file: Path, suffix: str) -> Iterator[Path]:
        """Files of the same name in its folder, in a labels folder there, or in one that mirrors an images folder."""
        folders: list[Path | None] = [file.parent, *(self._find(file.parent, name) for name in LABEL_FOLDERS)]
        for above in self._upwards(file.parent):
            if above.name.lower() in (*IMAGE_FOLDERS, "logs"):
                below = file.parent.relative_to(above).parts
                folders += [self._find(above.parent, name, *below) for name in LABEL_FOLDERS]
        for folder in filter(None, folders):
            for name in (Path(plain_name(file.name)).stem, file.stem, file.name):
                if (path := self._find(folder, name + suffix)) and not path.is_dir():
                    yield path

    def _class_names(self, labels: Path) -> ClassNames | None:
        # A collection of surveys keeps one list of classes just above them.
        for folder in (*self._upwards(labels.parent), self._top.parent):
            for name in NAME_FILES:
                if (path := self._find(folder, name)) and (names := self._names(path)):
                    return names
        return None

    def _find_coco_paths(self, folder: Path) -> list[Path]:
        return [
            place / name
            for place in filter(None, (folder, *(self._find(folder, name) for name in LABEL_FOLDERS)))
            for key, names in sorted(self._listing(place).items())
            if key.endswith(".json") and not key.endswith(".review.json") and not key.startswith(".")
            for name in names
            if (place / name).is_file()
        ]

    def _coco_boxes(self, image: Path) -> tuple[Path, tuple[Box, ...]] | None:
        """The nearest file that lists the image. Among namesakes, the path decides, then the name of the split."""
        for folder in self._upwards(image.parent):
            splits = [part.lower() for part in image.parent.relative_to(folder).parts]
            found = [
                ((agreement, sum(split in path.stem.lower() for split in splits)), coco, entry)
                for path in self._coco_paths(folder)
                if (coco := self._coco(path))
                for agreement, entry in coco.entries(image)
            ]
            if found:
                best = max(rank for rank, _, _ in found)
                answers = {
                    coco.boxes(entry, image, self._kinds): coco.path for rank, coco, entry in found if rank == best
                }
                if len(answers) > 1:
                    names = " and ".join(sorted({str(path) for path in answers.values()}))
                    raise InputError(f"{names}: {image.name} is listed more than once, with different boxes")
                boxes, path = answers.popitem()
                return path, boxes
        return None


def _listing(folder: Path) -> dict[str, tuple[str, ...]]:
    """Each name in a folder, by its folded form."""
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return {}
    listing: dict[str, tuple[str, ...]] = {}
    for name in names:
        listing[folded(name)] = (*listing.get(folded(name), ()), name)
    return listing
