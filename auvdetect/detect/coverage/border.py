"""The border between two blocks of pings."""

from auvdetect.geometry import Point, Pose, direction, to_earth


class Border:
    """A pose with what both sides and both neighbouring blocks need of it, worked out once.

    `point` is earth-centred and `ahead` is one metre along the heading; each is None where it is unknown.
    """

    __slots__ = ("ahead", "point", "pose", "travelled_m")

    def __init__(self, pose: Pose) -> None:
        self.pose, self.travelled_m = pose, pose.travelled_m or 0.0
        self.point: Point | None = None if pose.lat is None or pose.lon is None else to_earth(pose.lat, pose.lon)
        self.ahead = None if pose.heading_deg is None else direction(pose.heading_deg)
