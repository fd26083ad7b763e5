"""Choosing among ROS 2 topics by their types, and by what the user has said."""

import re
from collections.abc import Mapping, Sequence

from auvdetect.errors import InputError
from auvdetect.formats.logs.vehicles import cdr
from auvdetect.records import SIDES

OWN_TOPICS = "/auvdetect/"
SONAR_ROLES = ("sidescan", *SIDES)
_ROLES = {cdr.SIDESCAN: "sidescan", cdr.NAV_SAT_FIX: "fix", cdr.ODOMETRY: "odometry", cdr.IMU: "imu"}
_NUMBERS = (cdr.FLOAT32, cdr.FLOAT64)
# A bare number could be anything, such as the set point of a controller, so its name must end in one of these.
_NUMBER_ROLES = {"/altitude": "altitude", "/depth": "depth", "/smarc/heading": "heading", "/smarc/speed": "speed"}
_LONE_ROLES = (("odometry",), ("fix",), ("speed",), ("altitude",), ("depth",))
_SIDE_WORDS = {"port": {"port", "left"}, "starboard": {"starboard", "stbd", "stb", "right"}}
_GIVEN_ROLES = {
    **dict.fromkeys(SIDES, (cdr.RAW_SONAR_IMAGE,)),
    "altitude": (cdr.RANGE, *_NUMBERS),
    "depth": _NUMBERS,
    "heading": (cdr.IMU, cdr.ODOMETRY, *_NUMBERS),
}


def parse_topics(entries: Sequence[str]) -> dict[str, str | None]:
    """The topics of `--topic [ROLE=]NAME`, each with its role if that was given."""
    named: dict[str, str | None] = {}
    for entry in [entries] if isinstance(entries, str) else entries:
        role, _, name = entry.rpartition("=")
        if not name or (role and role not in _GIVEN_ROLES):
            raise InputError(f"--topic {entry}: give NAME, or ROLE=NAME with a role among {', '.join(_GIVEN_ROLES)}")
        named["/" + name.lstrip("/")] = role or None
    return named


def choose_topics(types: Mapping[str, str], entries: Sequence[str]) -> dict[str, str]:
    """The role of each topic to read, of the topics in `types`. Raises `InputError` where there is a choice to make.

    The roles are sidescan, port, starboard, fix, odometry, imu, heading, speed, altitude and depth.
    """
    named = parse_topics(entries)
    found: dict[str, list[str]] = {}
    for topic, kind in sorted(types.items()):
        given = named.get(topic)
        if not given:
            role = _role_of(topic, kind, topic in named)
        elif kind not in _GIVEN_ROLES[given]:
            role = None
        elif given == "heading":
            role = _ROLES.get(kind, given)
        else:
            role = given
        if topic in named and role is None:
            raise InputError(f"--topic {topic}: its type, {kind}, cannot serve" + (f" as {given}" if given else ""))
        if role and (topic in named or not topic.startswith(OWN_TOPICS)):
            found.setdefault(role, []).append(topic)
    # A topic that is named shuts out its rivals, even before it has appeared.
    for rivals in ((*SONAR_ROLES, "one side"), ("heading", "imu"), *_LONE_ROLES):
        has_named_role = any(role in named.values() for role in rivals)
        has_named_topic = any(topic in named for role in rivals for topic in found.get(role, ()))
        if has_named_role or has_named_topic:
            found |= {role: [topic for topic in found.get(role, ()) if topic in named] for role in rivals}
    _prefer_the_vehicles_own(found, types, named)
    found = {role: topics for role, topics in found.items() if topics}
    # Beside a side-scan, an image with no side in its name is another sonar's.
    sideless = found.pop("one side", [])
    if sideless and (sideless[0] in named or not found.keys() & set(SONAR_ROLES)):
        raise InputError(
            f"cannot tell the side of {', '.join(sideless)}; give --topic port=NAME and --topic starboard=NAME"
        )
    if "sidescan" in found and found.keys() & set(SIDES):
        found["sidescan"] += [topic for side in SIDES for topic in found.pop(side, ())]
    if rivalries := [f"as {role}: {', '.join(topics)}" for role, topics in found.items() if len(topics) > 1]:
        raise InputError(f"several topics could serve {'; '.join(rivalries)}; choose with --topic NAME")
    return {topics[0]: role for role, topics in found.items()}


def _prefer_the_vehicles_own(
    found: dict[str, list[str]], types: Mapping[str, str], named: Mapping[str, object]
) -> None:
    """Take out of `found` the topics that give way to a better one, so that the user need not choose."""
    # SMaRC's position and heading are the vehicle's best estimates, which go on under water.
    if estimates := [topic for topic in found.get("fix", ()) if types[topic] == cdr.GEO_POINT]:
        found["fix"] = estimates
    if found.get("heading"):
        found.pop("imu", None)
    # Beside a compass that is beyond doubt, odometry may add no more than a speed.
    has_compass = found.get("heading") or any(topic in named for topic in found.get("imu", ()))
    if has_compass and len(found.get("odometry", ())) > 1:
        found["odometry"] = [topic for topic in found["odometry"] if topic in named]
    # REP 145: an IMU's data_raw has no orientation.
    if filtered := [topic for topic in found.get("imu", ()) if not topic.endswith("raw") or topic in named]:
        found["imu"] = filtered


def _role_of(topic: str, kind: str, is_named: bool) -> str | None:
    words = set(re.split(r"[^a-z]+", topic.lower()))
    if kind == cdr.RAW_SONAR_IMAGE:
        sides = [side for side, names in _SIDE_WORDS.items() if words & names]
        return sides[0] if len(sides) == 1 else "one side"
    if kind in _NUMBERS:
        return next((role for ending, role in _NUMBER_ROLES.items() if topic.endswith(ending)), None)
    if kind == cdr.GEO_POINT:  # It could as well be a waypoint.
        return "fix" if is_named or topic.endswith("/smarc/latlon") else None
    return "altitude" if kind == cdr.RANGE else _ROLES.get(kind)
