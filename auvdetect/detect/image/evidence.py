"""What the slabs so far have shown of each side, and whether that amounts to texture."""

import math

import numpy as np

from auvdetect.detect.image.rows import TILE, record, width_of
from auvdetect.detect.image.signal import TEXTURE_COLUMNS, Record
from auvdetect.jit import Struct, step
from auvdetect.model.recipe import GAIN_NEAR_COLUMNS
from auvdetect.records import Array

# Each slab's share in the running means that weak evidence needs.
RECENT = 0.3
# Texture is a correlation of at least this, and of several standard errors.
LEAST_TEXTURE = 0.06
# Next to the first return, an error of the gain is alike from ping to ping too.
UNSURE_TILES = GAIN_NEAR_COLUMNS // TILE + 1
_CLEARED = ("verdict", "failed", "failure_rate", "slabs", "knee", "windows", "spread", "skew")


class Evidence(Struct):
    slant: bool
    linear: bool  # the samples were described as linear amplitudes
    decibels: bool  # they were described as decibels
    undoes_curve: bool  # the detector finds objects in decibels that were not described as such
    sample_cells: float  # the width of a sample
    nearest: int  # the first column that holds samples
    profile: Array  # scratch space for `onset`
    profile_sums: Array
    recent: Array  # by side and tile: running means of the measurements
    smooth: Array  # by tile: scratch space for amplitudes
    # By side: the last bad `verdict`, whether the last slab `failed`, and the recent `failure_rate`; running means of
    # `knee` over so many `slabs`, and of `spread` and `skew` over so many `windows`; and the `alarm`, with the count
    # of `bad_slabs` that raises it.
    sides: Array


def allocate(
    columns: int, slant: bool, amplitude: str, sample_cells: float, nearest: int, undoes_curve: bool
) -> Evidence:
    tiles = width_of(columns) // TILE
    return Evidence(
        slant=slant,
        linear=amplitude == "linear",
        decibels=amplitude == "log",
        undoes_curve=undoes_curve,
        sample_cells=sample_cells,
        nearest=nearest,
        profile=np.zeros(tiles * TILE, np.float32),
        profile_sums=np.zeros(tiles * TILE + 1),
        recent=np.tile(record("amplitude", "apart", "adjacent", "power"), (2, tiles)),
        smooth=np.zeros(tiles),
        sides=np.repeat(record(*_CLEARED, "alarm", "bad_slabs"), 2),
    )


def clear(evidence: Evidence) -> None:
    """The alarms stay: a sonar is no less blind after a gap."""
    for name in _CLEARED:
        evidence.sides[name] = 0


@step
def update(evidence: Evidence, side: int, slab: Record, tiles: Array) -> None:
    """Add one slab's measurements to a side's running means."""
    state, recent = evidence.sides[side], evidence.recent[side]
    state.slabs += 1
    share = max(1.0 / state.slabs, RECENT)
    for t in range(len(tiles)):
        recent[t].amplitude += share * (tiles[t].amplitude - recent[t].amplitude)
        recent[t].apart += share * (tiles[t].apart - recent[t].apart)
        recent[t].adjacent += share * (tiles[t].adjacent - recent[t].adjacent)
        recent[t].power += share * (tiles[t].power - recent[t].power)
    state.knee += share * (slab.knee - state.knee)
    if slab.spread > 0.0:
        # Skew is the noisiest measurement, and the scale of the samples does not change.
        state.windows += 1
        share = max(1.0 / state.windows, RECENT / 8)
        state.spread += share * (slab.spread - state.spread)
        state.skew += share * (slab.skew - state.skew)


@step
def _is_significant(now: float, lately: float, least: float, error: float, slabs: float) -> bool:
    """Whether a correlation is significant: in this slab alone, or in the recent mean if this slab agrees.

    `error` is the standard error for one slab, and `slabs` the count of them so far.
    """
    lately_error = error / math.sqrt(min(slabs, 2 / RECENT - 1))
    if now > max(least, 4.0 * error):
        return True
    return lately > max(least, 3.0 * lately_error) and now > lately - 3.0 * error


@step
def is_textured(evidence: Evidence, side: int, slab: Record, tiles: Array, near: int, far: int) -> bool:
    """Whether these tiles are alike from ping to ping."""
    apart = adjacent = power = recent_apart = recent_adjacent = recent_power = 0.0
    near = max(near, min(int(slab.near) + UNSURE_TILES * evidence.slant, (int(slab.near) + far) // 2))
    for t in range(near, far):
        tile, recent = tiles[t], evidence.recent[side, t]
        apart, adjacent, power = apart + tile.apart, adjacent + tile.adjacent, power + tile.power
        recent_apart, recent_adjacent = recent_apart + recent.apart, recent_adjacent + recent.adjacent
        recent_power += recent.power
    error = math.sqrt(max(TEXTURE_COLUMNS, evidence.sample_cells) / (slab.pings * TILE * max(far - near, 1)))
    slabs = evidence.sides[side].slabs
    if _is_significant(adjacent / power, recent_adjacent / recent_power, LEAST_TEXTURE, error, slabs):
        return True
    # Short ripples make a correlation negative. So does an error in the overlap, which is exact only before the log.
    least = LEAST_TEXTURE + 0.25 * slab.overlap
    if _is_significant(-adjacent / power, -recent_adjacent / recent_power, least, error, slabs):
        return True
    return _is_significant(abs(apart) / power, abs(recent_apart) / recent_power, LEAST_TEXTURE, error, slabs)


@step
def mean_of(values: Array, start: int, stop: int) -> float:
    total = 0.0
    for t in range(start, stop):
        total += values[t]
    return total / (stop - start)
