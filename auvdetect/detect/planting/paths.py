"""Other paths, by which a sonar hears the seabed again, and what they do to an object's echo.

A path with the share f of the power fills a shadow to f. The darkest patches understate that, as the copy brings
shadows of its own. It also repeats a highlight, which confuses the detector further. So the copy itself is sought, by
`repeated_speckle` and `repeated_texture`, and a planted mine is heard by each path that they prove.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from auvdetect.detect.planting.echo import Echo, View
from auvdetect.records import Array

# The middle of a mine's shadow lies about this far behind it.
SHADOW_M = 1.0


class Path(NamedTuple):
    """What is heard at the range R comes from R - delay, where the delay is `delay_m` x (R / `at_m`) ^ `exponent`.

    A bounce off the surface has the exponent -1.
    """

    share: float  # of the whole echo's power
    delay_m: float
    exponent: float = 0.0
    at_m: float = 1.0

    def source_m(self, heard_m: Array) -> Array:
        return heard_m - self.delay_m * (heard_m / self.at_m) ** self.exponent

    def heard_m(self, source_m: float) -> float:
        heard_m = source_m * np.geomspace(1, 20, 60)
        return float(np.interp(source_m, self.source_m(heard_m), heard_m))


def with_paths(echo: Echo, view: View, paths: Sequence[Path]) -> Echo:
    """The echo as it is heard by the direct path and these."""
    if not paths:
        return echo
    range_m = max(view.start_m + view.sample_of(view.ground_range_m) * view.sample_m, view.sample_m)
    delays = [0, *(round((path.heard_m(range_m) - range_m) / view.sample_m) for path in paths)]
    # Near the track a path brings only the silence of the water column.
    seabed_m = view.altitude_m if view.slant else 0.0
    veil = sum(path.share for path in paths if path.source_m(np.array(range_m + SHADOW_M)) > seabed_m)
    shares = [1 - veil, *(path.share for path in paths)]
    pings, samples = echo.power.shape
    heard = np.zeros((2, pings, samples + max(delays)), np.float32)
    for delay, share in zip(delays, shares, strict=True):
        heard[:, :, delay : delay + samples] += share * np.array([echo.power, echo.hidden])
    power, hidden = heard[:, :, : view.samples - echo.first_sample].copy()
    return Echo(echo.first_sample, power, hidden)


def standardised(values: Array) -> Array:
    """With a mean of 0 and a deviation of 1 in each column. A constant column is all 0."""
    centred = values - values.sum(axis=0) / len(values)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(values))
    centred *= (spread > 1e-6) / np.maximum(spread, 1e-6)
    return centred
