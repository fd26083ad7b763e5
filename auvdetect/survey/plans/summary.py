"""What a plan costs and gains, as JSON and as text."""

from typing import Any

from auvdetect.route import SECOND_LOOK, SURVEY
from auvdetect.survey.plans.lateral_range import ASSUMED_PD
from auvdetect.survey.plans.planner import Plan
from auvdetect.words import count


def as_dict(plan: Plan) -> dict[str, Any]:
    return {
        "lines": _legs_of_kind(plan, SURVEY),
        "second_looks": _legs_of_kind(plan, SECOND_LOOK),
        "length_m": round(plan.length_m, 1),
        "lines_m": round(sum(leg.length_m for leg in plan.legs if leg.kind in (SURVEY, SECOND_LOOK)), 1),
        "time_s": round(plan.duration_s),
        "speed_mps": round(plan.speed_mps, 2),
        "altitude_m": round(plan.curve.altitude_m, 1),
        "range_m": round(plan.curve.range_m),
        "standoff_m": round(plan.water.standoff_m, 1),
        "goal": plan.goal,
        "clearance": round(plan.before, 4),
        "expected_clearance": round(plan.after, 4),
        "pd_assumed": not plan.curve.measured,
        "advice": plan.advice,
    }


def as_text(plan: Plan) -> str:
    if not plan.legs:
        text = f"nothing to fly: the clearance is {plan.before:.3f}"
        if plan.before >= plan.goal:
            text += f", which meets the goal of {plan.goal:g}"
        return text
    clearance = f"Clearance: {plan.before:.3f} now, {plan.after:.3f} expected after it (goal {plan.goal:g})"
    return "\n".join([_cost(plan), clearance, _how_to_fly(plan), _safety(plan)])


def _legs_of_kind(plan: Plan, kind: str) -> int:
    return sum(leg.kind == kind for leg in plan.legs)


def _cost(plan: Plan) -> str:
    legs = count(_legs_of_kind(plan, SURVEY), "line")
    if second_looks := _legs_of_kind(plan, SECOND_LOOK):
        legs += f" and {count(second_looks, 'second look')}"
    hours, minutes = divmod(max(round(plan.duration_s / 60), 1), 60)
    time = f"{hours} h {minutes} min" if hours else f"{minutes} min"
    return f"{legs}, {plan.length_m:,.0f} m with turns and transits, about {time} at {plan.speed_mps:.2g} m/s"


def _how_to_fly(plan: Plan) -> str:
    fly = f"Fly {plan.curve.altitude_m:.1f} m over the seabed, with the sonar's range set to {plan.curve.range_m:.0f} m"
    if plan.curve.measured:
        return f"{fly}."
    assumption = f"A Pd of {ASSUMED_PD} out to {plan.curve.far_m:.0f} m is assumed, not measured"
    return f"{fly}. {assumption}; --like takes it from a dive."


def _safety(plan: Plan) -> str:
    water = plan.water
    return (
        f"The track keeps {water.standoff_m:.1f} m inside safe water, for a turn radius of {water.turn_radius_m:g} m "
        f"and a navigation error of {water.nav_error_m:.1f} m."
    )
