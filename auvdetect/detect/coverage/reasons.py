"""Why seabed was not searched, in words for an operator, and what to do about it."""

from auvdetect.detect.coverage.areas import Totals
from auvdetect.records import Coverage

MEANINGS = {
    "nadir": "The seabed under the vehicle is seen too steeply to show shadows",
    "before first sample": "The sonar records nothing this near the track",
    "turn": "The turn stretches or squeezes the picture too much",
    "lost pings": "Pings are missing or blank",
    "lost bottom": "The seabed could not be tracked",
    "dense clutter": "An object would not stand out",
    "large shadow": "The seabed is hidden, or its echo is too faint",
    "short stretch": "Too few pings lie between two gaps to hold an object and its surroundings",
    "side missing": "The sonar sent nothing for this side",
    "too coarse": "Pings or samples are more than 0.5 m apart",
    "stationary": "The vehicle was at rest or hovering, or its position did not change and no speed was logged",
    "moving sideways": "The vehicle moved more across its heading than along it, so it swept almost no new seabed",
    "wrong heading": "The heading is too far from the course to tell which seabed the beams swept",
    "retraced": "The vehicle went back over seabed that it had only just passed",
    "noise only": "This side shows no first return of its own: its echoes are noise",
    "no texture": "With no water column and no texture, seabed cannot be told from noise",
    "beyond reach": "The seabed's echo has faded into the noise at this range",
    "stuck buffer": "The sonar sent the same pings again and again",
    "constant samples": "The samples do not vary",
    "clipped": "The samples are saturated, so a highlight would not show",
    "copy of other side": "This side carries the other side's echoes",
    "samples reversed": "This side's samples run far to near",
    "decibels as linear": "The samples look like decibels but were not described as such",
    "linear as decibels": "The samples were described as decibels but look like linear amplitudes",
    "overload": "The daemon dropped the pings, as it had fallen behind",
    "crash": "The daemon stopped before it had searched the pings",
    "detector fault": "The daemon could not process the pings",
}

REMEDIES = {
    "lost bottom": "check the sonar; if the water column was removed, give --geometry ground",
    "noise only": "check the transducer and its cable",
    "no texture": "search a log that keeps the water column",
    "beyond reach": "set a shorter range, and close up the lanes",
    "stuck buffer": "restart the sonar",
    "constant samples": "check the sonar and its logger",
    "clipped": "lower the sonar's gain",
    "copy of other side": "check the transducers and which channels are sent",
    "samples reversed": "send both sides near to far; for a log, give --port-order",
    "decibels as linear": 'give --amplitude log, or send amplitude="log"',
    "linear as decibels": 'give --amplitude linear, or send amplitude="linear"',
}
# Every real survey loses a little for some of these reasons. This share of the swath is a fault.
NOTABLE_SHARE = 0.05
_DROPOUTS = ("lost pings", "overload", "crash", "detector fault")


def reason_of(record: Coverage) -> str | None:
    """Why it was not searched; None where it was."""
    if record.searched:
        return None
    return record.reason or "unknown"


def precedence(reason: str | None) -> tuple[bool, bool, bool, bool, str]:
    """A sort key: where passes overlap, a place has the first of their reasons. Searched comes before any other.

    A dropout comes next, so that it is never hidden. Where a turn or a nadir overlaps another fault, that plainer
    reason is given.
    """
    return reason is not None, reason not in _DROPOUTS, reason != "turn", reason != "nadir", reason or ""


def explain(reason: str) -> str:
    """What a reason means and, where there is one, its remedy, as a clause."""
    meaning = MEANINGS.get(reason, reason)
    clause = meaning[0].lower() + meaning[1:]
    return f"{clause}; {REMEDIES[reason]}" if reason in REMEDIES else clause


def advice_for(areas: Totals) -> list[str]:
    """A line for each fault of the signal that cost a notable part of a recording."""
    return [
        f"{area_m2 / areas.covered_m2:.0%} of the swath is not searched ({reason}): {explain(reason)}"
        for reason, area_m2 in areas.not_searched_m2.items()
        if reason in REMEDIES and area_m2 > NOTABLE_SHARE * areas.covered_m2
    ]
