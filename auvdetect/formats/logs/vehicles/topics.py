"""Choosing among ROS 2 topics by their types, and by what the user has said."""

import re
from collections.abc import Mapping, Sequence

from auvdetect.errors import InputError
from auvdetect.formats.logs.vehicles import cdr
from auvdetect.records import SIDES

OWN_TOPICS = "/auvdetect/"
SONAR_ROLES = ("sidescan", *SIDES)
_ROLES = {cdr.SIDESCAN: "sidescan", cdr.NAV_SAT_FIX: "fix", cdr.ODOMETRY: "odometry", cdr.IMU: "imu"}
_SIDE_WORDS = {"port": {"port", "left"}, "starboard": {"starboard", "stbd", "stb", "right"}}
_GIVEN_ROLES = {
    **dict.fromkeys(SIDES, (cdr.RAW_SONAR_IMAGE,)),
    "altitude": (cdr.RANGE, cdr.FLOAT32, cdr.FLOAT64),
    "depth": (cdr.FLOAT32, cdr.FLOAT64),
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

    The roles are sidescan, port, starboard, fix, odometry, imu, altitude and depth.
    """
    named = parse_topics(entries)
    found: dict[str, list[str]] = {}
    for topic, kind in sorted(types.items()):
        given = named.get(topic)
        if not given:
            role = _role_of(topic, kind)
        elif kind in _GIVEN_ROLES[given]:
            role = given
        else:
            role = None
        if topic in named and role is None:
            raise InputError(f"--topic {topic}: its type, {kind}, cannot serve" + (f" as {given}" if given else ""))
        if role and (topic in named or not topic.startswith(OWN_TOPICS)):
            found.setdefault(role, []).append(topic)
    # A topic that is named shuts out its rivals, even before it has appeared.
    for rivals in ((*SONAR_ROLES, "one side"), ("odometry", "imu"), ("fix",), ("altitude",), ("depth",)):
        has_named_role = any(role in named.values() for role in rivals)
        has_named_topic = any(topic in named for role in rivals for topic in found.get(role, ()))
        if has_named_role or has_named_topic:
            found |= {role: [topic for topic in found.get(role, ()) if topic in named] for role in rivals}
    found = {role: topics for role, topics in found.items() if topics}
    if "odometry" in found and not any(topic in named for topic in found.get("imu", ())):
        found.pop("imu", None)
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


def _role_of(topic: str, kind: str) -> str | None:
    words = set(re.split(r"[^a-z]+", topic.lower()))
    if kind == cdr.RAW_SONAR_IMAGE:
        sides = [side for side, names in _SIDE_WORDS.items() if words & names]
        return sides[0] if len(sides) == 1 else "one side"
    if kind in (cdr.FLOAT32, cdr.FLOAT64):
        # A bare number could be anything, such as the set point of a controller.
        return next((role for role in ("altitude", "depth") if topic.endswith(f"/{role}")), None)
    return "altitude" if kind == cdr.RANGE else _ROLES.get(kind)
