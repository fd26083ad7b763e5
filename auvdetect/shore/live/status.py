"""What the strip over the live page says, as text ready to show. Times are seconds on this computer's clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from auvdetect.shore.report.contents import Ring

# What the page calls each status that the pilot gives a contact.
CHANGE_OF_STATUS = {"new": "new", "known": "unchanged", "unknown": "unknown"}


@dataclass(frozen=True, kw_only=True)
class VehicleMark:
    """Where the vehicle was last known to be. `age` says how long ago that was, once it matters."""

    lat: float
    lon: float
    heading_deg: float | None = None
    age: str = ""


@dataclass(kw_only=True)
class Status:
    """All that changes from second to second. Lines are of (lon, lat) in degrees.

    Attributes:
        facts: Rows of (label, text). The first is of the link, and only the last may be long.
        alarms: Sentences that the supervisor must read.
        is_stale: Whether the link is silent, so that the facts may no longer hold.
        route: From the vehicle on, the route that it was told to follow.
        planned: The legs that the pilot means to order next.
    """

    facts: list[tuple[str, str]] = field(default_factory=list)
    alarms: list[str] = field(default_factory=list)
    is_stale: bool = False
    vehicle: VehicleMark | None = None
    route: Ring = ()
    planned: Sequence[Ring] = ()


def duration(seconds: float) -> str:
    seconds = int(max(seconds, 0))
    if seconds < 120:
        return f"{seconds} s"
    if seconds < 7200:
        return f"{seconds // 60} min"
    return f"{seconds // 3600} h {seconds // 60 % 60} min"


def ago(seconds: float) -> str:
    return f"{duration(seconds)} ago"


def silence_alarm(speaker: str, seconds: float) -> str:
    return f"The link is silent: nothing from {speaker} for {duration(seconds)}. All that is shown is at least as old"


def blind_alarm(side: str, cause: str | None = None) -> str:
    """`side` is `port` or `starboard`, after `SOURCE:` if the sonar has a name."""
    source, _, side = side.rpartition(":")
    sentence = f"The {side} side{f' of {source}' if source else ''} is blind, and is searching nothing"
    return f"{sentence}. {cause[0].upper()}{cause[1:]}" if cause else sentence


def ending_alarms(outcome: str | None) -> list[str]:
    return [] if outcome in (None, "goal") else [f"The dive ended short of its goal: {outcome}"]


def with_change(change: str | None) -> dict[str, str | None]:
    """The fields by which the page marks a contact as new, unchanged or unknown."""
    return {"change": change, "reason": "not told aboard" if change == "unknown" else None}
