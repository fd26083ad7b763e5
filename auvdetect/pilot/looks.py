"""The legs for the second looks that are due. One leg serves every contact that it passes well."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from auvdetect.onboard.modem import NEW
from auvdetect.pilot.contacts import Sighted
from auvdetect.route import Leg
from auvdetect.survey.plans import LateralRangeCurve
from auvdetect.survey.plans.lanes import RUN_IN_M
from auvdetect.survey.plans.second_looks import second_look
from auvdetect.survey.plans.water import SafeWater

# One choice orders no more looks than this. The others wait for a later one.
MAX_LOOKS = 25
# A leg passes a place well where its Pd is at least this share of the best.
WELL_SHARE = 0.75
# A look is from another side if its heading is more than about 45 degrees from the axis of each earlier one.
SAME_AXIS_COSINE = 0.7


class Look(NamedTuple):
    """`sighted` has first the contact that the leg was laid for."""

    leg: Leg
    sighted: list[Sighted]

    @property
    def reason(self) -> str:
        first, *others = self.sighted
        if first.status == NEW:
            cause = "is not in the baseline"
        elif first.contact.looks == 1:
            cause = "only one pass has seen"
        else:
            cause = "a pass has missed"
        also = f". The leg passes contact {', '.join(str(other.contact.id) for other in others)} too" if others else ""
        return f"A look from another side at contact {first.contact.id}, which {cause}{also}"


def looks_for(due: Sequence[Sighted], curve: LateralRangeCurve, water: SafeWater) -> tuple[list[Look], list[Sighted]]:
    """The looks, in the order of `due`, and the contacts that no safe leg passes."""
    looks: list[Look] = []
    unreachable = []
    for sighted in due:
        if shared := next((look for look in looks if _serves(look.leg, sighted, curve)), None):
            shared.sighted.append(sighted)
        elif len(looks) < MAX_LOOKS:
            leg = second_look(sighted.place, sighted.error_m, sighted.headings or [1j], curve, water)
            if leg is None:
                unreachable.append(sighted)
            else:
                looks.append(Look(leg, [sighted]))
    return looks, unreachable


def will_be_seen(place: complex, legs: Sequence[Leg], curve: LateralRangeCurve) -> bool:
    """Whether any of these legs passes the place well."""
    if not legs:
        return False
    starts, ends = np.array([(leg.start, leg.end) for leg in legs]).T
    lengths_m = abs(ends - starts)
    steps = (place - starts) * lengths_m / (ends - starts)  # As ahead + i to port.
    is_abreast = (steps.real > RUN_IN_M) & (steps.real < lengths_m - RUN_IN_M) & (abs(steps.imag) < curve.far_m)
    steps = steps[is_abreast]
    range_steps = (abs(steps.imag) / curve.far_m * curve.pd.shape[1]).astype(int)
    return bool((curve.pd[(steps.imag < 0).astype(int), range_steps] >= WELL_SHARE * curve.pd.max()).any())


def _serves(leg: Leg, sighted: Sighted, curve: LateralRangeCurve) -> bool:
    is_another_side = all(abs((leg.heading / heading).real) < SAME_AXIS_COSINE for heading in sighted.headings)
    return is_another_side and will_be_seen(sighted.place, [leg], curve)
