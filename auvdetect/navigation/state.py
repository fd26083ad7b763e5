"""What the navigation kernels read and write, as numpy structured types.

Kernels take a single record as an array of length 1, which numba unboxes much faster than a scalar record.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Inside a kernel a record's fields are attributes, which a type checker cannot know.
Record = Any
Records = Any
Floats = NDArray[np.float64]

# Both histories are ring buffers that are only appended to: entry `i` is at `i & MASK`.
RING = 16_384
MASK = RING - 1
# Room after the ring of fixes for outliers, which wait there until they prove to be a real jump.
WAITING = 128
# The newest ping may be this far past a horizon before the rings lose anything that the horizon can see.
LEAD_PINGS = 2048
# How many pings, and fixes, before its horizon a pose can use. One ping can release all the waiting fixes.
HISTORY = RING - LEAD_PINGS - WAITING
assert RING & MASK == 0, "indices wrap by masking"
assert HISTORY >= 14_000, "Track.pose promises this many pings"

_XYZ = [("x", "f8"), ("y", "f8"), ("z", "f8")]  # earth-centred

# One ping's navigation as it was logged. Unknown is NaN.
LOGGED = np.dtype([(name, "f8") for name in ("time", "lat", "lon", "heading_deg", "speed_mps", "depth_m")])

SETTINGS = np.dtype(
    [
        ("spacing_m", "f8"),  # 0 unless the swath states it
        ("assumed_period_s", "f8"),  # for pings without times
        ("forward_m", "f8"),
        ("starboard_m", "f8"),
        ("layback_m", "f8"),
        ("drift_m", "f8"),  # 95% radius of the navigation's own error
    ]
)

# A monotonic clock that starts at 0. Every time but `stamp` is on it.
CLOCK = np.dtype(
    [
        ("now_s", "f8"),
        ("step_s", "f8"),  # since the ping before
        ("period_s", "f8"),
        ("period_pings", "f8"),  # how many pings the period was measured over
        ("stamp", "f8"),  # the latest logged time, with its ping and the clock's reading then
        ("stamp_ping", "f8"),
        ("stamp_s", "f8"),
        ("odd_steps", "i8"),  # consecutive steps of the logged time that suit `odd_period_s` and not `period_s`
        ("odd_period_s", "f8"),
        ("leap_s", "f8"),  # a leap of the logged time that no fix has yet shown to be a pause or a reset
        ("backward", "?"),  # whether the logged time runs steadily backward, and from which ping on it has or has not
        ("turned_ping", "f8"),
        ("odd_ping", "f8"),  # where the odd steps began
        ("disorder_ping", "f8"),  # the latest ping whose time stepped against that direction; 0 if none
    ],
    align=True,
)

# The filter over position fixes. A chain is a run of fixes with no jump in it.
FILTER = np.dtype(
    [
        ("count", "i8"),  # fixes accepted so far
        ("first", "i8"),  # the first that is still trusted
        ("chain_start", "i8"),
        ("waiting", "i8"),
        ("last_lat", "f8"),  # the latest fix logged
        ("last_lon", "f8"),
        ("kept_lat", "f8"),  # the latest fix accepted
        ("kept_lon", "f8"),
        ("interval_s", "f8"),  # between fixes
        ("scatter_m2", "f8"),  # their variance on one axis, and how many it was measured over
        ("scatter_count", "f8"),
        ("place", _XYZ),  # the straight line through the latest fixes: its end, slope and residual
        ("velocity", _XYZ),
        ("misfit_m", "f8"),
        ("speed_mps", "f8"),
        ("speed_variance", "f8"),
        ("settled_mps", "f8"),  # the last speed that was known well
        ("cruise_mps", "f8"),  # its peak over about a minute
        ("stopped", "?"),
        ("skipped_m", "f8"),  # track passed while the sonar neither pinged nor counted pings
    ],
    align=True,
)

# The logged speed, smoothed; how many values went into it; and the time of the last.
SPEED_LOG = np.dtype([("speed_mps", "f8"), ("count", "f8"), ("clock_s", "f8")])

# The position that was logged last, and the run of rows in which nothing has shown movement.
HOLD = np.dtype(
    [
        ("lat", "f8"),
        ("lon", "f8"),
        ("travelled_m", "f8"),  # when it was first logged
        ("seen_s", "f8"),  # when it was last logged
        ("since_s", "f8"),
        ("first_row", "i8"),
        ("marked", "i8"),  # the rows from `first_row` up to this are marked as still
    ]
)

# All that is carried from one ping to the next. It starts as zeros.
STATE = np.dtype(
    [
        ("rows", "i8"),
        ("last_ping", "f8"),
        ("travelled_m", "f8"),
        ("blind_until", "f8"),  # 1 + the first ping that had a fix or a heading; 0 while none has
        ("still_before", "f8"),  # no ping from this on is marked as still
        ("shuffled_ping", "f8"),  # the latest ping whose position jumped as its time stepped against the stream
        ("hold", HOLD),
        ("clock", CLOCK),
        ("filter", FILTER),
        ("speed_log", SPEED_LOG),
    ],
    align=True,
)

# The history of pings: what was known at each.
ROW = np.dtype(
    [
        ("ping", "f8"),
        ("time", "f8"),
        ("clock_s", "f8"),
        ("travelled_m", "f8"),
        ("skipped_m", "f8"),
        ("leap_s", "f8"),
        ("heading", "f8"),  # radians
        ("depth_m", "f8"),
        ("scatter_m", "f8"),
        ("forward_m", "f8"),
        ("starboard_m", "f8"),
        ("layback_m", "f8"),
        ("drift_m", "f8"),
        ("fix_start", "i8"),  # the range of trusted fixes
        ("fix_stop", "i8"),
        ("lat", "f8"),  # as logged
        ("lon", "f8"),
        ("still_from", "f8"),  # the horizons for which the vehicle counts as still at this ping
        ("still_until", "f8"),
        ("shuffled_ping", "f8"),
        ("turned_ping", "f8"),  # these three are the clock's
        ("disorder_ping", "f8"),
        ("backward", "i8"),
    ]
)

# The history of fixes. A chain is named by the index of its first fix.
FIX = np.dtype([*_XYZ, ("clock_s", "f8"), ("chain", "i8")])

# The result of `pose.locate`. Unknown is NaN. While it is worked out, angles are radians and errors are standard
# deviations; at the end the fields up to `fix_age_s` are in the units of `Pose`, and in its order.
ESTIMATE = np.dtype(
    [
        ("time", "f8"),
        ("lat", "f8"),  # on the logged track
        ("lon", "f8"),
        ("heading", "f8"),
        ("error_m", "f8"),
        ("heading_error", "f8"),
        ("course", "f8"),
        ("course_error", "f8"),
        ("travelled_m", "f8"),
        ("skipped_m", "f8"),
        ("chain", "i8"),
        ("depth_m", "f8"),
        ("clock_s", "f8"),
        ("fix_age_s", "f8"),
        ("east_m", "f8"),  # from `lat` and `lon` to the transducer
        ("north_m", "f8"),
    ]
)
