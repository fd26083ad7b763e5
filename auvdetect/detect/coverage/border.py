"""The border between two blocks of pings: where the transducer was, half a ping before the later block."""

from auvdetect.geometry import Point, Pose, direction, to_earth

# Farther than this from a fix, a position is dead reckoning, and says nothing that the odometer does not.
MAX_FIX_AGE_S = 5.0


class Border:
    """A pose, with what both sides and both neighbouring blocks need of it worked out once.

    point: earth-centred metres, or None.
    ahead: one metre along the heading as east + i north, or None.
    travelled_m: the odometer's reading.
    has_fix: whether `point` rests on recent fixes.
    """

    __slots__ = ("ahead", "has_fix", "point", "pose", "travelled_m")

    def __init__(self, pose: Pose) -> None:
        self.pose = pose
        self.travelled_m = pose.travelled_m or 0.0
        self.point: Point | None = None if pose.lat is None or pose.lon is None else to_earth(pose.lat, pose.lon)
        self.ahead = None if pose.heading_deg is None else direction(pose.heading_deg)
        self.has_fix = self.point is not None and pose.fix_age_s is not None and pose.fix_age_s <= MAX_FIX_AGE_S
