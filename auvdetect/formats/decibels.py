"""Recognising samples that hold decibels though nothing says so, and bringing them to a known scale.

Speckle multiplies the echo. In amplitudes it therefore grows with the level and has a long bright tail; in decibels
it is as wide in the dark as in the bright, and has no such tail.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from auvdetect.amplitude import DECIBELS_A_COUNT
from auvdetect.records import Array

# The standard deviation of speckle is 5.6 dB for one look and 2.3 dB for four; most sonars lie between.
_SPECKLE_DB, _PLAUSIBLE_DB = 4.0, (2.3, 6.5)
_LEVEL_DB = 60.0
_BINS, _RECENT_PINGS, _GAIN_ERROR = 32, 16, 0.05
_ROWS, _MIN_PIECES = 48, 100
# In amplitudes, the skewness of speckle is from 0.6 upward; in decibels it is from about 0 down to -1.1.
_MAX_SKEW, _DARK_TAIL_SKEW = 0.3, -0.2
# Speckle as a share of the level, which in amplitudes is 0.52 for one look and 0.25 for four.
_MAX_SPREAD, _NARROW_SPREAD = 0.25, 0.15


class Decibels(NamedTuple):
    """Decibels a count and the count of a typical echo, or a `gain` of None where the usual scale fits.

    If each ping has a scale of its own, `step_db` is the mean step between near samples that each is brought to.
    """

    gain: float | None
    level: float
    step_db: float | None

    def __str__(self) -> str:
        if self.step_db:
            assumed = f" rescaled on each ping, and each ping is scaled until its speckle is {_SPECKLE_DB:g} dB"
        elif self.gain:
            assumed = f", and are read at {self.gain:.3g} dB a count, which makes their speckle {_SPECKLE_DB:g} dB"
        else:
            assumed = ", and are read as --amplitude log reads them"
        return f"the samples look like decibels{assumed}; if they are not, give --amplitude linear"


class Restorer:
    """Takes the pings of one side in order, and gives them as `amplitude="log"` expects, however they are grouped."""

    def __init__(self, decibels: Decibels) -> None:
        self._decibels = decibels
        self._recent = np.empty((0, _BINS))

    def restored(self, rows: Array) -> Array:
        gain, level, step_db = self._decibels
        if gain is None:
            return rows
        values = rows.astype(np.float32, order="C")
        if step_db is None:
            return (values - np.float32(level)) * np.float32(gain) + np.float32(_LEVEL_DB)
        values = np.nan_to_num(values, copy=False, posinf=0, neginf=0)
        steps, count = _mean_steps(values), values.shape[1]
        # The level is taken from samples that are seabed even beside a wide water column, and are no bright object.
        values -= np.sort(values, axis=1)[:, count * 2 // 5 : count * 19 // 20].mean(axis=1, keepdims=True)
        values *= np.divide(step_db, steps, out=np.zeros_like(steps), where=steps > 0)[:, None]
        return (self._steadied(values) if count >= 4 * _BINS else values) + np.float32(_LEVEL_DB)

    def _steadied(self, values: Array) -> Array:
        """One ping's speckle gives its scale only roughly, which would stripe the image. So its level against range
        is also fitted to that of the pings before it, giving little weight to ranges where an object appears."""
        edges = np.arange(_BINS + 1) * values.shape[1] // _BINS
        own = np.add.reduceat(values, edges[:-1], axis=1, dtype=np.float64) / np.diff(edges)
        profiles = np.concatenate([self._recent if len(self._recent) else own[:1].repeat(_RECENT_PINGS, axis=0), own])
        self._recent = profiles[-_RECENT_PINGS:]
        usual = sum(profiles[back : back + len(own)] for back in range(_RECENT_PINGS)) / _RECENT_PINGS
        noise_db, excess = _SPECKLE_DB * (2 * _BINS / values.shape[1]) ** 0.5, own - usual
        gain_error = level_error = np.zeros((len(own), 1))
        for _ in range(3):
            weights = 1 / (1 + ((excess - gain_error * usual - level_error) / (2 * noise_db)) ** 2)
            total = weights.sum(axis=1, keepdims=True)
            centre, mean = ((weights * part).sum(axis=1, keepdims=True) / total for part in (usual, excess))
            # Where the level hardly changes with range, the speckle's own estimate stands.
            variance = (weights * (usual - centre) ** 2).sum(axis=1, keepdims=True) + (noise_db / _GAIN_ERROR) ** 2
            gain_error = (weights * (usual - centre) * excess).sum(axis=1, keepdims=True) / variance
            gain_error = gain_error.clip(-4 * _GAIN_ERROR, 4 * _GAIN_ERROR)
            level_error = mean - gain_error * centre
        return ((values - level_error) / (1 + gain_error)).astype(np.float32)


def recognise(excerpts: Sequence[Array]) -> Decibels | None:
    """How the samples hold decibels, or None unless they clearly do. Each excerpt is pings x samples of one side."""
    if not excerpts:
        return None
    commonest = max(
        {rows.shape[1] for rows in excerpts}, key=lambda n: sum(len(r) for r in excerpts if r.shape[1] == n)
    )
    chosen = [rows for rows in excerpts if rows.shape[1] == commonest]
    every = max(1, sum(map(len, chosen)) // _ROWS)
    stored = np.concatenate([rows[::every] for rows in chosen])
    stored = stored[np.isfinite(stored).all(axis=1)]
    # Most logs hold amplitudes, and a few rows show that.
    few = _pieces(stored[::5].astype(np.float64))
    if len(few.skew) >= _MIN_PIECES and np.median(few.skew) > _MAX_SKEW + 0.15:
        return None
    rows = stored.astype(np.float64)
    pieces = _pieces(rows)
    if len(pieces.level) < _MIN_PIECES or not _is_additive(pieces):
        return None
    speckle, typical = float(np.median(pieces.spread)), float(np.median(pieces.level))
    if _is_stretched(rows):
        return Decibels(_SPECKLE_DB / speckle, typical, float(np.median(_mean_steps(rows))) * _SPECKLE_DB / speckle)
    usual_db = speckle * DECIBELS_A_COUNT[stored.dtype.str[1:]]
    fits = _PLAUSIBLE_DB[0] <= usual_db <= _PLAUSIBLE_DB[1] and abs(typical * usual_db / speckle) < 200
    return Decibels(None if fits else _SPECKLE_DB / speckle, typical, None)


class _Pieces(NamedTuple):
    """For short pieces of the rows: the median, the standard deviation and skewness about a straight line, and the
    typical step between near samples, which an edge within the piece does not move."""

    level: Array
    spread: Array
    skew: Array
    step: Array


def _pieces(rows: Array) -> _Pieces:
    size = min(max(rows.shape[1] // 12, 24), 96)
    pieces = rows[:, : rows.shape[1] // size * size].reshape(-1, size)
    # Clipping cuts off the bright tail too.
    pieces = pieces[np.count_nonzero(pieces == pieces.max(axis=1, keepdims=True), axis=1) <= max(2, size // 20)]
    ramp = np.linspace(-1, 1, size)
    rest = pieces - pieces.mean(axis=1, keepdims=True) - np.outer(pieces @ ramp / (ramp @ ramp), ramp)
    squares = rest * rest
    spread = np.sqrt(squares.mean(axis=1))
    live = spread > 1e-6 * abs(pieces[:, 0])
    skew = np.einsum("ij,ij->i", squares, rest)[live] / size / spread[live] ** 3
    pieces = pieces[live]
    steps = np.sort(abs(pieces[:, 2:] - pieces[:, :-2]), axis=1)[:, : size * 2 // 3].mean(axis=1)
    return _Pieces(np.sort(pieces, axis=1)[:, size // 2], spread[live], skew, steps)


def _is_additive(pieces: _Pieces) -> bool:
    level = pieces.level
    skew, spread = np.median(pieces.skew), np.median(pieces.spread)
    relative_spread = spread / max(np.median(level), 1e-30) if level.min() >= 0 else 0.0
    if skew > _MAX_SKEW or relative_spread > _MAX_SPREAD:
        return False
    order, tenth = np.argsort(level), len(level) // 10
    bright, trials = order[-tenth:], [(order[:tenth], pieces.step)]
    if relative_spread < _NARROW_SPREAD:  # The darkest may have been too coarsely quantised to show its speckle.
        trials.append((order[2 * tenth : 4 * tenth], pieces.spread))
    verdicts = []
    for dark, speckle in trials:
        high, low = np.median(level[bright]), np.median(level[dark])
        if high - low > 2.5 * spread:
            # In amplitudes the speckle would grow in proportion to the level.
            most = min(1.35, (high / low) ** 0.7 if low > 0 else np.inf)
            verdicts.append(np.median(speckle[bright]) < most * np.median(speckle[dark]))
    # Echoes that are too even to compare the dark with the bright leave only the shape of the speckle.
    return any(verdicts) if verdicts else bool(skew < _DARK_TAIL_SKEW)


def _is_stretched(rows: Array) -> bool:
    """Whether every ping just touches one greatest value, or half of them do, as when both sides are stretched as one.

    Clipping is told from that by its varying number of touches.
    """
    touches = np.count_nonzero(rows == rows.max(), axis=1)
    if np.mean(touches > 0) >= 0.95:
        return bool(np.median(touches) <= 2)
    return bool(np.mean(touches > 0) >= 0.35 and np.mean(touches[touches > 0] == 1) >= 0.95)


def _mean_steps(rows: Array) -> Array:
    """Over several distances, for a steadier figure; but not between neighbours, which often share one echo."""
    return np.mean([np.abs(rows[:, apart:] - rows[:, :-apart]).mean(axis=1) for apart in (2, 3, 4, 5)], axis=0)
