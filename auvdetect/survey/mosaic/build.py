"""`auvdetect mosaic`: logs in, one GeoTIFF out."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyproj
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from auvdetect import __version__
from auvdetect.detect.detector import Detector
from auvdetect.detect.outlets import Outlets
from auvdetect.errors import InputError
from auvdetect.files import PathLike, atomic_writer, check_writable
from auvdetect.formats import InputOptions, find_inputs, is_image
from auvdetect.formats.folders import as_paths
from auvdetect.model import load_model
from auvdetect.model.recipe import CELL_M
from auvdetect.onboard.journal import is_journal
from auvdetect.records import Detection
from auvdetect.survey.mosaic.canvas import Canvas, utm_at
from auvdetect.survey.mosaic.cog import write_cog
from auvdetect.survey.mosaic.sheets import WEAK_SCORE, Sheet, SheetCutter
from auvdetect.survey.runner import FileTally, Progress, Reached, ignore, run_files, search_file

CELLS_M = (0.03, 10.0)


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
    progress: Progress = ignore,
) -> MosaicResult:
    """Write a cloud-optimised GeoTIFF of logs and folders of them. `crs` defaults to the first position's UTM zone."""
    if not CELLS_M[0] <= cell_m <= CELLS_M[1]:
        raise InputError(f"--cell-m must be from {CELLS_M[0]:g} to {CELLS_M[1]:g}")
    for path in filter(is_journal, given := as_paths(paths)):
        raise InputError(f"{path}: a journal holds no pings to make a mosaic of; give the logs")
    files, system = find_inputs(given), None if crs is None else _system(crs)
    # Pictures in a mission's folder, an earlier mosaic among them, have no positions.
    files = [path for path in files if path in given or not is_image(path)] or files
    _check_output(output)
    errors: list[str] = []
    try:
        # Beside the output, because the system's folder for temporary files may be held in memory.
        with tempfile.TemporaryDirectory(prefix=".mosaic-", dir=Path(output).parent) as folder:
            with open(Path(folder, "tiles"), "w+b") as store:
                painter = _Painter(system, cell_m, store, inputs or InputOptions())
                names = list(run_files(painter.add_file, files, on_error=errors.append, on_progress=progress))
                if painter.canvas is None or (window := painter.canvas.window()) is None:
                    others = f" (nor could {len(errors) - 1} more be used)" if len(errors) > 1 else ""
                    raise InputError(errors[0] + others if errors else f"{files[0]}: no seabed shows in it")
                canvas, made = painter.canvas, Path(folder, "mosaic.tif")
                tags = {"TIFFTAG_SOFTWARE": f"auvdetect {__version__}", "SOURCES": ascii(names)[:10_000]}
                write_cog(canvas, window, made, tags)
                seen = sum(int((greys > 0).sum()) for *_, greys in canvas.tiles())
            with open(made, "rb") as source, atomic_writer(output) as stream:
                shutil.copyfileobj(source, stream)
    except (OSError, RasterioError) as error:
        raise InputError(f"{output}: cannot write: {getattr(error, 'strerror', None) or error}") from None
    return MosaicResult(window[3], window[2], canvas.crs.name, seen * cell_m**2, tuple(errors))


def _check_output(path: PathLike) -> None:
    """A waterfall may be a TIFF too, and no command makes that again."""
    check_writable(path)
    if os.path.isfile(path) and os.path.getsize(path):
        quiet = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
        with suppress(RasterioError), quiet, rasterio.open(Path(path).absolute(), driver="GTiff") as existing:
            if existing.crs:
                return
        raise InputError(f"{path}: it exists and is no GeoTIFF, so it will not be replaced")


def _system(name: str) -> pyproj.CRS:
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
        self._crs, self._cell_m, self._store, self._inputs = crs, cell_m, store, inputs
        self._model, self._sheets = load_model(), 0
        self.canvas: Canvas | None = None

    def add_file(self, path: str, reached: Reached) -> Iterator[str]:
        cutter, before = SheetCutter(self._draw), self._sheets
        detector = Detector(
            self._model, threshold=self._model.threshold - WEAK_SCORE, outlets=Outlets(rows=cutter.add_rows)
        )
        for record in search_file(FileTally(path), detector, self._inputs, reached=reached):
            if isinstance(record, Detection):
                cutter.add_detection(record, weak=record.score < self._model.threshold)
            else:
                cutter.add_coverage(record)
        cutter.finish()
        if self._sheets == before:
            raise InputError(
                f"{path}: it has no positions and headings, or shows no seabed, so it cannot be put on a map"
            )
        yield os.path.basename(path)

    def _draw(self, sheet: Sheet) -> None:
        if self.canvas is None:
            self.canvas = Canvas(self._crs or utm_at(*sheet.place), self._cell_m, *sheet.place, self._store)
        self.canvas.draw(sheet)
        self._sheets += 1
