"""Navigation that a log holds in packets of its own, for the pings whose headers lack it.

This is not the merging of `navigation.merging`, which interpolates on one clock and lets a ping wait. A log's packets
may be stamped by another clock than its pings, so here the order in the file decides.
"""

import numpy as np

from auvdetect.formats.logs.pings import NO_FIXES, stacked
from auvdetect.records import Array

# A value is held for the pings that follow it, as loggers do in ping headers, but for no longer than this.
MAX_AGE_S = 5.0
# Up to this, a fix that is stamped before or after its ping is moved along the track to the ping's time.
MAX_LAG_S = 2.0
_VALUES = ("heading_deg", "altitude_m", "depth_m", "speed_mps", "cable_m")
_HISTORY = 64
# The two clocks may be in different time zones, all of which are whole quarters of an hour apart.
_ZONE_S = 900.0


class FixMerger:
    """Gives each trace the last values before it in the log, so that no ping waits for a later packet."""

    def __init__(self) -> None:
        self._fixes, self._rank = NO_FIXES, 0
        self.has_positions = False

    def merge(self, traces: Array, fixes: Array) -> None:
        """Fills in `traces`. Both tables continue those of the last call."""
        if not (len(fixes) or len(self._fixes)):
            return
        fixes = stacked([self._fixes, self._of_the_best_instrument(fixes)])
        # A fix counts as arriving at the time of the first trace after it in the file.
        following = np.searchsorted(traces["offset"], fixes["offset"])
        new = np.isinf(fixes["arrived"]) & (following < len(traces))
        fixes["arrived"][new] = traces["time"][following[new]]
        kept = np.zeros(len(fixes), bool)
        for name in ("x", *_VALUES):
            rows = np.isfinite(fixes[name]).nonzero()[0]
            if len(rows):
                history = _HISTORY if name == "x" else 1
                kept[rows[-history:]] = True
                _fill(traces, fixes.take(rows), name)
        self._fixes = fixes.take(kept.nonzero()[0])

    def _of_the_best_instrument(self, fixes: Array) -> Array:
        """A copy in which x is NaN, unless the position comes from the highest rank that has given one so far.

        A vessel's receiver and a vehicle's own navigation must not take turns.
        """
        placed = np.isfinite(fixes["x"] + fixes["y"]) & ((fixes["x"] != 0) | (fixes["y"] != 0))
        best_rank = np.maximum.accumulate(np.append(self._rank, np.where(placed, fixes["rank"], 0)))
        self._rank = best_rank[-1]
        self.has_positions = bool(self._rank)
        chosen = fixes.copy()
        chosen["x"][~placed | (fixes["rank"] < best_rank[1:])] = np.nan
        return chosen


def _fill(traces: Array, fixes: Array, name: str) -> None:
    """Give the traces that lack the value `name` that of the latest fix before them. "x" stands for the position."""
    lacking = np.isnan(traces[name]) | (traces[name] == 0)
    if name == "x":
        lacking = (lacking & ~(abs(traces["y"]) > 0)) | traces["unflagged"]
    latest = np.searchsorted(fixes["offset"], traces["offset"]) - 1
    # A winch reports only when the length changes.
    stale = (abs(traces["time"] - fixes["arrived"][latest]) > MAX_AGE_S) & (name != "cable_m")
    rows = (lacking & (latest >= 0) & ~stale).nonzero()[0]
    if name != "x":
        traces[name][rows] = fixes[name][latest[rows]]
    elif len(rows):
        for column, values in _carried(fixes).items():
            traces[column][rows] = values[latest[rows]]
        traces["unflagged"][rows] = False


def _carried(fixes: Array) -> dict[str, Array]:
    """Each position moved to the time of the first ping after it, at the velocity that led up to it."""
    time, index = fixes["time"], np.arange(len(fixes))
    lag_s = np.nan_to_num((fixes["arrived"] - time + _ZONE_S / 2) % _ZONE_S - _ZONE_S / 2)
    # A baseline shorter than the lag would magnify the fixes' noise.
    steps = np.nan_to_num(np.ceil(abs(lag_s) / np.diff(time, prepend=np.nan)), nan=1).clip(1, _HISTORY - 1)
    before = np.maximum(index - steps.astype(int), 0)
    baseline_s = time - time[before]
    east, north = fixes["x"] - fixes["x"][before], fixes["y"] - fixes["y"][before]
    usable = (abs(lag_s) <= MAX_LAG_S) & (baseline_s > abs(lag_s) / 2) & (baseline_s <= MAX_AGE_S)
    usable &= (abs(east) < 180) & (fixes["rank"] == fixes["rank"][before])
    return {
        "x": fixes["x"] + np.where(usable, east * lag_s / baseline_s, 0),
        "y": fixes["y"] + np.where(usable, north * lag_s / baseline_s, 0),
        "projected": fixes["projected"],
        "fix_lag_s": np.where(abs(lag_s) > MAX_LAG_S, abs(lag_s), 0),
    }
