"""The plan of the next dive: the lines that raise a task area's clearance to a goal.

It takes records and shapes, and opens no file. `planner` runs the steps:

1. `lateral_range` says what one more pass is expected to find.
2. `second_looks` adds a short leg past each doubtful contact.
3. `lanes` chooses parallel lines, for each of a few `headings`.
4. `ordering` puts the legs in flying order, and `detours` leads the ways between them around the area's holes.

Places are complex numbers on the area's plane: east + i north, in metres. Multiplying by 1j turns one to port.
"""

from auvdetect.survey.plans.lateral_range import LateralRangeCurve
from auvdetect.survey.plans.planner import USUAL_SPEED_MPS, Plan, make_plan

__all__ = ["USUAL_SPEED_MPS", "LateralRangeCurve", "Plan", "make_plan"]
