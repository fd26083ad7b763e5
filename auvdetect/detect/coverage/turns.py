"""Whether a block of pings lies in a turn, which stretches the picture on one side and squeezes it on the other.

Yawing about a straight course can be as fast as a turn. So a block whose heading changes fast is judged by the net
change of heading and of course over a longer window around it.
"""

import math

from auvdetect.geometry import Pose, turn_deg

# The share by which yaw may stretch or squeeze the far edge of a block.
MAX_DISTORTION = 0.5
# The window reaches at least this far before and after the block, and a turn changes direction by this much over it.
WINDOW_REACH_M = 6.0
TURN_DEG = 12.0
# A swing of the heading that spoils the picture even if the vehicle keeps its course.
SWING_DEG = 35.0
# These keep the window within what the track remembers, however slowly the vehicle moves.
MAX_PINGS_PER_M = 200.0
MAX_PINGS_BEHIND = 4000.0


def distorts_picture(start: Pose, end: Pose, length_m: float, far_m: float) -> bool:
    """Whether the heading changes too fast over a block that is `length_m` long and reaches out to `far_m`."""
    if start.heading_deg is None or end.heading_deg is None:
        return False
    far_edge_stretch_m = math.radians(abs(_heading_change_deg(start, end))) * far_m
    return far_edge_stretch_m > MAX_DISTORTION * length_m


def window_around(first_ping: int, pings: int, length_m: float, far_m: float) -> tuple[float, float]:
    """The fractional pings at the two ends of a block's window."""
    pings_per_m = min(pings / max(length_m, 1e-3), MAX_PINGS_PER_M)
    # The gentlest turn that distorts the picture takes this much track to reach TURN_DEG.
    turn_length_m = math.radians(TURN_DEG) * far_m / MAX_DISTORTION
    behind_m = max(turn_length_m - WINDOW_REACH_M, WINDOW_REACH_M)
    return first_ping - min(behind_m * pings_per_m, MAX_PINGS_BEHIND), first_ping + pings + WINDOW_REACH_M * pings_per_m


def is_turn(start: Pose, end: Pose, before: Pose, after: Pose) -> bool:
    """Whether a distorted block, from `start` to `end`, is part of a turn over its window, `before` to `after`."""
    if before.heading_deg is None:
        before = start
    if after.heading_deg is None:
        after = end
    block_deg = _heading_change_deg(start, end)
    # Changes over the window count as positive if they are to the same side as the block's own.
    sign = math.copysign(1.0, block_deg)
    swing_deg = sign * _heading_change_deg(before, after)
    # With no compass, the course stands in for the heading.
    has_compass = start.heading_deg != start.course_deg
    if has_compass and max(swing_deg, abs(block_deg)) >= SWING_DEG:
        return True
    if before.course_deg is None or after.course_deg is None:
        return swing_deg >= 2.0 * TURN_DEG
    course_noise_deg = 3.0 * math.hypot(before.course_error_deg or 0.0, after.course_error_deg or 0.0)
    if has_compass and course_noise_deg > swing_deg >= 2.0 * TURN_DEG:
        return True  # The fixes are too poor to contradict the compass.
    course_change_deg = sign * turn_deg(before.course_deg, after.course_deg)
    return swing_deg >= TURN_DEG and course_change_deg >= max(TURN_DEG, course_noise_deg)


def _heading_change_deg(start: Pose, end: Pose) -> float:
    assert start.heading_deg is not None and end.heading_deg is not None
    return turn_deg(start.heading_deg, end.heading_deg)
