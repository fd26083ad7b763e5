"""`auvdetect plan`: the lines of the next dive."""

from auvdetect.survey.plans.files import write_plan, writer_for
from auvdetect.survey.plans.planner import USUAL_SPEED_MPS, Plan, make_plan
from auvdetect.survey.plans.sweep import Sweep

__all__ = ["USUAL_SPEED_MPS", "Plan", "Sweep", "make_plan", "write_plan", "writer_for"]
