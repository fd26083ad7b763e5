"""`auvdetect mosaic`: logs in, one GeoTIFF out."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyproj
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from auvdetect import __version__
from auvdetect.detect.outlets import Outlets
from auvdetect.detect.searcher import Searcher
from auvdetect.errors import InputError
from auvdetect.files import PathLike, atomic_writer, check_writable
from auvdetect.formats import InputOptions, find_inputs, is_image
from auvdetect.formats.folders import as_paths
from auvdetect.model import load_model
from auvdetect.model.recipe import CELL_M
from auvdetect.onboard.journal import is_journal
from auvdetect.records import Detection
from auvdetect.survey.loading.runner import FileTally, OnProgress, Reading, ignore, run_files, search_file
from auvdetect.survey.mosaic.canvas import Canvas, utm_at
from auvdetect.survey.mosaic.cog import write_cog
from auvdetect.survey.mosaic.cutter import SheetCutter
from auvdetect.survey.mosaic.patches import WEAK_SCORE_MARGIN
from auvdetect.survey.mosaic.sheets import Sheet

MIN_CELL_M, MAX_CELL_M = 0.03, 10.0


@dataclass(frozen=True)
class MosaicResult:
    """The raster's size and system, the seabed that it shows, and one line for each file that is missing from it."""

    width: int
    height: int
    crs: str
    seen_m2: float
    errors: tuple[str, ...]


def write_mosaic(
    paths: PathLike | Iterable[PathLike],
    output: PathLike,
    cell_m: float = CELL_M,
    *,
    crs: str | None = None,
    inputs: InputOptions | None = None,
    progress: OnProgress = ignore,
) -> MosaicResult:
    """Write a cloud-optimised GeoTIFF of logs and folders of them. `crs` defaults to the first position's UTM zone.

    A file that cannot be drawn is left out and named in the result. If none can, that is an `InputError`.
    """
    if not MIN_CELL_M <= cell_m <= MAX_CELL_M:
        raise InputError(f"--cell-m must be from {MIN_CELL_M:g} to {MAX_CELL_M:g}")
    logs = _find_logs(as_paths(paths))
    system = None if crs is None else _coordinate_system(crs)
    _check_output(output)
    try:
        # Beside the output, because the system's folder for temporary files may be held in memory.
        with tempfile.TemporaryDirectory(prefix=".mosaic-", dir=Path(output).parent) as folder:
            draft = Path(folder, "mosaic.tif")
            with open(Path(folder, "tiles"), "w+b") as store:
                painter = _Painter(system, cell_m, store, inputs or InputOptions())
                result = _draw_and_write(painter, logs, draft, progress)
            with open(draft, "rb") as source, atomic_writer(output) as destination:
                shutil.copyfileobj(source, destination)
    except (OSError, RasterioError) as error:
        raise InputError(f"{output}: cannot write: {getattr(error, 'strerror', None) or error}") from None
    return result


def _draw_and_write(painter: "_Painter", logs: list[str], path: Path, progress: OnProgress) -> MosaicResult:
    errors: list[str] = []
    names = list(run_files(painter.add_file, logs, on_error=errors.append, on_progress=progress))
    canvas = painter.canvas
    box = None if canvas is None else canvas.drawn_box()
    if canvas is None or box is None:
        if not errors:
            raise InputError(f"{logs[0]}: no seabed shows in it that can be placed on a map")
        others = f" (nor could {len(errors) - 1} more be used)" if len(errors) > 1 else ""
        raise InputError(errors[0] + others)

    write_cog(canvas, box, path, {"TIFFTAG_SOFTWARE": f"auvdetect {__version__}", "SOURCES": ascii(names)[:10_000]})
    return MosaicResult(box.width, box.height, canvas.crs.name, canvas.drawn_m2(), tuple(errors))


def _find_logs(paths: list[str]) -> list[str]:
    for path in paths:
        if is_journal(path):
            raise InputError(f"{path}: a journal holds no pings to make a mosaic of; give the logs")
    files = find_inputs(paths)
    # Pictures in a mission's folder, an earlier mosaic among them, have no positions.
    logs = [path for path in files if path in paths or not is_image(path)]
    return logs or files


def _check_output(path: PathLike) -> None:
    """Only a mosaic may be replaced. Another TIFF may be a waterfall or a chart, which no command can make again."""
    check_writable(path)
    if os.path.isfile(path) and os.path.getsize(path) > 0 and not _is_mosaic(path):
        raise InputError(f"{path}: it exists and is no mosaic that auvdetect made, so it will not be replaced")


def _is_mosaic(path: PathLike) -> bool:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(Path(path).absolute(), driver="GTiff") as raster,
        ):
            return raster.tags().get("TIFFTAG_SOFTWARE", "").startswith("auvdetect ")
    except RasterioError:
        return False


def _coordinate_system(name: str) -> pyproj.CRS:
    try:
        crs = pyproj.CRS.from_user_input(name).to_2d()
        pyproj.Transformer.from_crs("EPSG:4326", crs)
    except pyproj.exceptions.ProjError:
        raise InputError(f"{name}: not a known coordinate system; give one such as EPSG:32630") from None
    if not (crs.is_projected or crs.is_geographic):
        raise InputError(f"{name}: {crs.name} is neither a map projection nor latitude and longitude")
    return crs


class _Painter:
    """Draws file after file on a canvas, which it makes when it knows where the survey is."""

    def __init__(self, crs: pyproj.CRS | None, cell_m: float, store: BinaryIO, inputs: InputOptions) -> None:
        self._crs = crs
        self._cell_m = cell_m
        self._store = store
        self._inputs = inputs
        self._model = load_model()
        self._sheets_drawn = 0
        self.canvas: Canvas | None = None

    def add_file(self, path: str, reading: Reading) -> Iterator[str]:
        """A task for `run_files`: draw one log, and yield its name."""
        drawn_before = self._sheets_drawn
        cutter = SheetCutter(self._draw)
        lowest_score = self._model.threshold - WEAK_SCORE_MARGIN
        detector = Searcher(self._model, threshold=lowest_score, outlets=Outlets(rows=cutter.add_rows))
        for record in search_file(FileTally(path), detector, self._inputs, reading=reading):
            if isinstance(record, Detection):
                cutter.add_detection(record, weak=record.score < self._model.threshold)
            else:
                cutter.add_coverage(record)
        cutter.finish()
        if self._sheets_drawn == drawn_before:
            raise InputError(
                f"{path}: it has no positions and headings, or shows no seabed, so it cannot be put on a map"
            )
        yield os.path.basename(path)

    def _draw(self, sheet: Sheet) -> None:
        if self.canvas is None:
            lat, lon = sheet.start
            self.canvas = Canvas(self._crs or utm_at(lat, lon), self._cell_m, lat, lon, self._store)
        self.canvas.draw(sheet)
        self._sheets_drawn += 1
