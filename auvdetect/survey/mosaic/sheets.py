"""A sheet: a short piece of one pass's picture, with where it lies and how good a look it is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from auvdetect.detect.outlets import RowBlock
from auvdetect.model.recipe import CELL_M, CONTRAST_STEPS
from auvdetect.records import Array

# 8-bit grey levels, in which 0 is no data.
Greys = NDArray[np.uint8]

# The transducer at one row of a sheet. `row` may be fractional, and `chain` changes where the navigation jumps.
POSE = np.dtype([(name, "f8") for name in ("row", "ping", "lat", "lon", "heading_deg", "chain")])

# Indexed by the signed contrast read as an unsigned byte. Level seabed is 100, as in a detection's chip.
_CONTRASTS = np.arange(256).astype(np.int8)
_GREY_OF_CONTRAST = np.clip(100 * np.exp(0.8 * _CONTRASTS / CONTRAST_STEPS), 1, 255).astype(np.uint8)


@dataclass(frozen=True)
class Sheet:
    """About 30 m of one pass. The last row of one sheet is the first of the next.

    greys: (2, rows, columns) port and starboard, with columns in slant range from near to far.
    cell_m: the side of a cell of `greys`.
    altitude_m: (rows,) for the correction of slant range; 0 if the columns are in ground range already.
    poses: (P,) POSE. The first `track_poses` follow the pass. Each pair after them is a patch: see `patches`.
    quality: (2, P - 1, steps) uint8, by side, by span between two poses, and by step of ground range. Where looks
        overlap the higher quality wins, and 0 is not drawn. See `quality`.
    """

    greys: Greys
    cell_m: float
    altitude_m: Array
    poses: Array
    quality: NDArray[np.uint8]
    track_poses: int

    @property
    def range_m(self) -> float:
        return self.greys.shape[2] * self.cell_m

    @property
    def is_drawn(self) -> Array:
        """(P - 1,) bool, for each span of the track: whether it is drawn."""
        return self.quality[0, :, 0] > 0

    @property
    def start(self) -> tuple[float, float]:
        """Latitude and longitude of the first pose that is drawn."""
        pose = self.poses[np.argmax(self.is_drawn)]
        return float(pose["lat"]), float(pose["lon"])

    @property
    def nbytes(self) -> int:
        return self.greys.nbytes + self.altitude_m.nbytes + self.poses.nbytes + self.quality.nbytes

    def coarser(self) -> "Sheet":
        """The sheet with cells twice as large. Averaging first keeps speckle from aliasing into a coarse map."""
        track = np.unique([*range(0, self.track_poses, 2), self.track_poses - 1])
        patches = np.arange(self.track_poses, len(self.poses))
        if self.cell_m >= 3 * CELL_M:  # Once an object is a pixel or two, its patch adds nothing.
            patches = patches[:0]
        poses = self.poses[np.append(track, patches)]
        poses["row"] = (poses["row"] - 0.5) / 2

        # Two spans of track become one, of the lower quality.
        track_quality = np.minimum.reduceat(self.quality[:, : self.track_poses - 1], track[:-1], axis=1)
        quality = np.concatenate([track_quality, self.quality[:, patches - 1]], axis=1)
        return Sheet(
            greys=halved(self.greys),
            cell_m=2 * self.cell_m,
            altitude_m=self.altitude_m[::2].copy(),
            poses=poses,
            quality=quality[:, :, ::2].copy(),
            track_poses=len(track),
        )


def halved(greys: Greys) -> Greys:
    """(..., rows / 2, columns / 2), rounded up: the mean of the cells that hold data in each 2 x 2 block."""
    rows, columns = greys.shape[-2:]
    even = np.pad(greys, [(0, 0)] * (greys.ndim - 2) + [(0, rows % 2), (0, columns % 2)])
    corners = [even[..., row::2, column::2] for row in (0, 1) for column in (0, 1)]
    total = sum(corner.astype(np.uint16) for corner in corners)
    with_data = sum((corner > 0).view(np.uint8) for corner in corners)
    mean = total / np.maximum(with_data, 1, dtype=np.float32)
    return (mean + np.float32(0.5)).astype(np.uint8)


def greys_of(block: RowBlock) -> Greys:
    """(2, rows, columns) the block's levelled picture, with 0 where no seabed was heard."""
    greys = _GREY_OF_CONTRAST.take(block.picture().view(np.uint8))
    columns = np.arange(block.columns, dtype=np.int32)
    greys *= (columns >= block.first_columns()[..., None]) & (columns < block.far_columns()[:, None])
    return greys
