"""Track whose coverage has not come yet. The daemon reports a strip only when it ends, up to 40 m later.

The next leg is chosen before this one is over, so a plan must allow for that track. The clearance never does.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from auvdetect.geometry import Plane
from auvdetect.records import SIDES, Array, Coverage
from auvdetect.route import TRANSIT, TURN, Leg
from auvdetect.survey.clearance.bands import Bands
from auvdetect.survey.clearance.effort import SAME_ASPECT
from auvdetect.survey.plans import LateralRangeCurve
from auvdetect.survey.plans.choice import effort_of_legs
from auvdetect.survey.plans.lanes import RUN_IN_M

# Coverage that has not come this far after its track was flown is not coming.
MAX_DELAY_M = 70.0
# A record belongs to a leg if it was made this near the line, on about its heading.
ON_LINE_M = 8.0
SAME_HEADING_COSINE = 0.9


class UnreportedTrack:
    """Holds, for each side of the sonar, the parts of flown legs that no record has accounted for."""

    def __init__(self, plane: Plane) -> None:
        self._plane = plane
        # In the order flown, each with the odometer's reading at its end. That is infinite for the leg under way.
        self._legs: dict[str, list[tuple[Leg, float]]] = {side: [] for side in SIDES}
        self._current: Leg | None = None

    def follow(self, leg: Leg, odometer_m: float, is_patient: bool) -> None:
        """The vehicle is on this leg. With `is_patient`, earlier ones are kept however long ago they were flown."""
        is_new, self._current = leg != self._current, leg
        for side, legs in self._legs.items():
            if is_new:
                legs = [(earlier, min(end_m, odometer_m)) for earlier, end_m in legs]
                if leg.kind != TURN:
                    legs.append((leg, np.inf))
            self._legs[side] = [entry for entry in legs if is_patient or odometer_m - entry[1] < MAX_DELAY_M]

    def cut_current(self, leg: Leg) -> None:
        """A new route ends the leg under way at `leg.end`."""
        self._current = leg
        for legs in self._legs.values():
            if legs and legs[-1][1] == np.inf:
                legs[-1] = replace(legs[-1][0], end=leg.end), np.inf

    def account_for(self, record: Coverage) -> None:
        """Drop the track up to the end of this record, which has an outline."""
        legs = self._legs[record.side]
        band = Bands.of([record], self._plane)
        along, out = complex(band.along[0]), complex(band.out[0])
        if not (abs(along) > 0 and abs(out) > 0):
            return
        on_track = complex(band.near[0]) + along / 2 - (record.near_m or 0.0) * out / abs(out)
        for index, (leg, end_m) in enumerate(legs):
            heading = leg.heading
            step = (on_track - leg.start) / heading
            is_on_leg = abs(step.imag) < ON_LINE_M and 0 < step.real < leg.length_m + ON_LINE_M
            if is_on_leg and (along / abs(along) / heading).real > SAME_HEADING_COSINE:
                is_done = step.real > leg.length_m - RUN_IN_M
                # A leg's run-in counts for nothing, so the rest starts that much earlier.
                rest = replace(leg, start=leg.start + max(step.real - RUN_IN_M, 0) * heading)
                legs[: index + 1] = [] if is_done else [(rest, end_m)]
                return

    @property
    def has_lane(self) -> bool:
        """Whether any of it is a lane or a second look, and no mere transit."""
        return any(leg.kind != TRANSIT for legs in self._legs.values() for leg, _ in legs)

    def by_side(self, until: Sequence[Leg]) -> list[list[Leg]]:
        """For port and for starboard, what is unreported once these legs, from the current one on, are flown."""
        lists = []
        for legs in self._legs.values():
            flown = [leg if end_m < np.inf else replace(leg, end=until[0].end) for leg, end_m in legs]
            lists.append([*flown, *(leg for leg in until[1:] if leg.kind != TURN)])
        return lists


def expected_effort(
    places: Array,
    legs_by_side: Sequence[Sequence[Leg]],
    curve: LateralRangeCurve,
    quality_at: Callable[[Array, complex], Array],
) -> Array:
    """(N, 3) float32: the search effort that these legs are expected to give at (N,) complex `places`."""
    effort = np.zeros((len(places), 3), np.float32)
    for is_side, legs in zip(np.eye(len(SIDES)), legs_by_side, strict=True):
        one_side = replace(curve, pd=curve.pd * is_side[:, None])
        for leg in legs:
            usual = effort_of_legs([leg], places, one_side)
            if len(seen := np.flatnonzero(usual[:, 0])):
                effort[seen] += usual[seen] * quality_at(places[seen], leg.heading)[:, None] ** SAME_ASPECT
    return effort
