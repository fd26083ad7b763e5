"""Whether the logged heading can be believed, judged against the course made good.

A current sets the two apart, so only a large difference counts on one line. A smaller one counts where no current
explains it: if it keeps its side on opposite courses, or if the heading stands still while the course changes.
Directions are complex numbers of length 1, east + i north.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from auvdetect.geometry import Pose, bearing_deg, direction, turn_deg, wrap_deg

# Heading and course are averaged over legs of this length, so that noise in the fixes does not decide.
LEG_M = 10.0
# A leg whose course wanders makes good less than this share of its length, and is not judged.
MIN_STRAIGHTNESS = 0.8
# A crab angle of this size takes a cross current of 0.7 of the vehicle's speed.
MAX_CRAB_DEG = 45.0
# Where more than one leg shows a fault, a difference of this size belongs to it.
USUAL_CRAB_DEG = 25.0
# A single block, before its leg is complete, must be this far off.
PLAINLY_OFF_DEG = 60.0
# A fault is named if it goes on, or if it has cost this share of the track.
NOTABLE_SHARE = 0.05
# A cause is named if it explains this share of the legs that are off course, each to within USUAL_CRAB_DEG.
EXPLAINED_SHARE = 0.75
STUCK_WITHIN_DEG = 0.05
STUCK_OVER_TURN_DEG = 35.0
SECTORS = 12

_REMEDY = "check its source, or give --ignore-heading to use the course"
# For each mistake: the heading that it gives on a course, and its words.
_MISTAKES: dict[str, tuple[Callable[[float], float], str]] = {
    "reversed": (lambda course_deg: course_deg + 180.0, "reversed"),
    "from east": (lambda course_deg: 90.0 - course_deg, "counted anticlockwise from east, as a yaw is"),
    "anticlockwise": (lambda course_deg: -course_deg, "counted anticlockwise"),
}


class HeadingFault(NamedTuple):
    """`cause` is stuck, radians, turned, off course, or a key of `_MISTAKES`. `advice` is a clause for the user."""

    cause: str
    advice: str


class HeadingMonitor:
    """Is given the blocks of one stream in order, leaving out turns and rests. `fault` is its verdict so far."""

    def __init__(self) -> None:
        self.fault: HeadingFault | None = None
        # Over the open leg: its length, and the sums of each block's length times its heading and its course.
        self._leg_m, self._leg_heading, self._leg_course = 0.0, 0j, 0j
        self._legs = self._legs_off = self._latest_legs_off = 0
        self._explained = Counter[str]()
        self._offset_when_off = 0j
        # For each sector of the course, the sum of the legs' turns from course to heading, as directions.
        self._offsets = [0j] * SECTORS
        # A heading that has not changed since a leg with this course.
        self._held_heading_deg = self._held_course_deg = math.nan
        self._is_stuck = False

    @property
    def rules_out_sideways(self) -> bool:
        """Whether the fault has a cause that a vehicle which really moves sideways would not show."""
        return self.fault is not None and self.fault.cause != "off course"

    def is_off_course(self, pose: Pose, length_m: float, pose_ahead: Callable[[], Pose]) -> bool:
        """Judge a block that ends at `pose`. `pose_ahead` gives the latest pose that is known, and is seldom called."""
        if pose.heading_deg is None or pose.course_deg is None:
            return pose.heading_deg is not None and self._latest_legs_off > 0
        self._leg_m += length_m
        self._leg_heading += length_m * direction(pose.heading_deg)
        self._leg_course += length_m * direction(pose.course_deg)
        if self._leg_m >= LEG_M:
            if abs(self._leg_course) >= MIN_STRAIGHTNESS * self._leg_m:
                self._judge_leg(bearing_deg(self._leg_heading), bearing_deg(self._leg_course))
            self.break_leg()
        off_deg = _off_course_deg(pose)
        if self._latest_legs_off:
            return off_deg > USUAL_CRAB_DEG
        return off_deg > PLAINLY_OFF_DEG and _off_course_deg(pose_ahead()) > PLAINLY_OFF_DEG

    def break_leg(self) -> None:
        """The next block does not continue the last."""
        self._leg_m, self._leg_heading, self._leg_course = 0.0, 0j, 0j

    def _judge_leg(self, heading_deg: float, course_deg: float) -> None:
        offset_deg = turn_deg(course_deg, heading_deg)
        self._offsets[round(course_deg * SECTORS / 360.0) % SECTORS] += direction(offset_deg)
        if not abs(turn_deg(self._held_heading_deg, heading_deg)) < STUCK_WITHIN_DEG:
            self._held_heading_deg, self._held_course_deg = heading_deg, course_deg
        is_held = abs(turn_deg(self._held_course_deg, course_deg)) > STUCK_OVER_TURN_DEG
        turned_deg = self._offset_on_opposite_courses_deg()
        has_evidence = is_held or abs(turned_deg) > USUAL_CRAB_DEG or self.rules_out_sideways
        self._legs += 1
        if abs(offset_deg) > (USUAL_CRAB_DEG if has_evidence else MAX_CRAB_DEG):
            self._legs_off += 1
            self._latest_legs_off += 1
            self._is_stuck |= is_held
            self._offset_when_off += direction(offset_deg)
            self._explained.update(_mistakes_that_give(heading_deg, course_deg))
        else:
            self._latest_legs_off = 0
        is_notable = self._latest_legs_off or self._legs_off > NOTABLE_SHARE * self._legs
        self.fault = self._diagnosis(turned_deg) if is_notable else None

    def _offset_on_opposite_courses_deg(self) -> float:
        """The turn from course to heading that is the same on two opposite courses; 0 if there is none."""
        half = SECTORS // 2
        pairs = zip(self._offsets[:half], self._offsets[half:], strict=True)
        one, other = max(pairs, key=lambda pair: min(abs(pair[0]), abs(pair[1])))
        if min(abs(one), abs(other)) < 1.5:  # Each course needs two legs.
            return 0.0
        one_deg, other_deg = bearing_deg(one), bearing_deg(other)
        spread_deg = turn_deg(one_deg, other_deg)
        return wrap_deg(one_deg + spread_deg / 2) if abs(spread_deg) < 2 * USUAL_CRAB_DEG else 0.0

    def _diagnosis(self, turned_deg: float) -> HeadingFault:
        causes = {cause for cause, legs in self._explained.items() if legs >= EXPLAINED_SHARE * self._legs_off}
        if self._is_stuck:
            return HeadingFault(
                "stuck", f"the heading is stuck, as it stays the same when the course changes; {_REMEDY}"
            )
        if "radians" in causes:
            return HeadingFault("radians", f"the heading looks like radians, and not degrees; {_REMEDY}")
        if "reversed" in causes:
            advice = "the heading points astern; unless the vehicle went astern, give --declination-deg 180"
            return HeadingFault("reversed", advice)

        # On one line and its reciprocal, a mirrored heading and a turned one look the same, so both are named.
        mirror = next((cause for cause in _MISTAKES if cause in causes), None)
        as_if = f", as if it were {_MISTAKES[mirror][1]}" if mirror else ""
        if abs(self._offset_when_off) < EXPLAINED_SHARE * self._legs_off:
            return HeadingFault(mirror or "off course", f"the heading is far off the course{as_if}; {_REMEDY}")
        offset_deg = wrap_deg(bearing_deg(self._offset_when_off))
        fact = f"the heading is {abs(offset_deg):.0f} degrees off the course"
        if abs(turned_deg) > USUAL_CRAB_DEG:
            remedy = f"if only its north is wrong, give --declination-deg {-offset_deg:.0f}; else {_REMEDY}"
            return HeadingFault(mirror or "turned", f"{fact} both out and back{as_if}; {remedy}")
        return HeadingFault(mirror or "off course", f"{fact}{as_if}; unless the vehicle moved sideways, {_REMEDY}")


def _off_course_deg(pose: Pose) -> float:
    if pose.heading_deg is None or pose.course_deg is None:
        return 0.0
    return abs(turn_deg(pose.course_deg, pose.heading_deg))


def _mistakes_that_give(heading_deg: float, course_deg: float) -> list[str]:
    found = [
        cause
        for cause, (heading_on, _) in _MISTAKES.items()
        if abs(turn_deg(heading_on(course_deg), heading_deg)) < USUAL_CRAB_DEG
    ]
    number = wrap_deg(heading_deg)
    if abs(number) <= math.tau and abs(turn_deg(math.degrees(number), course_deg)) < USUAL_CRAB_DEG:
        found.append("radians")
    return found
