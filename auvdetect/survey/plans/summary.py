"""What a plan costs and gains, as JSON and as text."""

from typing import Any

from auvdetect.survey.plans.planner import Plan
from auvdetect.survey.plans.route import SECOND_LOOK, SURVEY, TRANSIT
from auvdetect.survey.plans.sweep import ASSUMED_PD
from auvdetect.words import count


def as_dict(plan: Plan) -> dict[str, Any]:
    return {
        "lines": sum(leg.kind == SURVEY for leg in plan.legs),
        "second_looks": sum(leg.kind == SECOND_LOOK for leg in plan.legs),
        "length_m": round(plan.length_m, 1),
        "lines_m": round(sum(leg.length_m for leg in plan.legs if leg.kind != TRANSIT), 1),
        "time_s": round(plan.seconds),
        "speed_mps": round(plan.speed_mps, 2),
        "altitude_m": round(plan.sweep.altitude_m, 1),
        "goal": plan.goal,
        "clearance": round(plan.before, 4),
        "expected_clearance": round(plan.after, 4),
        "pd_assumed": not plan.sweep.measured,
    }


def as_text(plan: Plan) -> str:
    if not plan.legs:
        met = plan.before >= plan.goal
        return f"nothing to fly: the clearance is {plan.before:.3f}" + met * f", which meets the goal of {plan.goal:g}"
    facts, minutes = as_dict(plan), max(round(plan.seconds / 60), 1)
    legs = (
        count(facts["lines"], "line")
        + bool(facts["second_looks"]) * f" and {count(facts['second_looks'], 'second look')}"
    )
    time = f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min"
    lines = [
        f"{legs}, {plan.length_m:,.0f} m with transits, about {time} at {plan.speed_mps:.2g} m/s",
        f"Clearance: {plan.before:.3f} now, {plan.after:.3f} expected after it (goal {plan.goal:g})",
    ]
    height = f"{plan.sweep.altitude_m:.1f} m over the seabed"
    if plan.sweep.measured:
        return "\n".join([*lines, f"Fly {height}, with the sonar set as before."])
    reach = (
        f"A Pd of {ASSUMED_PD} out to {plan.sweep.far_m:.0f} m is assumed, not measured; --like takes it from a dive."
    )
    return "\n".join([*lines, f"Fly {height}. {reach}"])
