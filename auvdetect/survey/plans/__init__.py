"""The plan of the next dive: the lines that raise a task area's clearance to a goal.

It takes records and shapes, and opens no file. `planner` runs the steps:

1. `water` says where the vehicle may go, and `lateral_range` what one more pass is expected to find.
2. `second_looks` gives a short leg past each contact that wants one.
3. `choice` adds lines on a few `headings`. `lanes` knows what each line would gain on a `sample` of the area, and
   `spans` where it can be flown. A `line_set` starts from a regular `pattern` or from nothing, and grows to the goal.
4. `ordering` puts the legs in flying order, and `ways` joins them with `turns` and transits.
5. `water` checks the whole track again. Where the goal is out of reach, `advice` says what would help.

Places are complex numbers on the area's plane: east + i north, in metres. Multiplying by 1j turns one to port.
"""

from auvdetect.survey.plans.lateral_range import LateralRangeCurve
from auvdetect.survey.plans.planner import USUAL_SPEED_MPS, Plan, make_plan
from auvdetect.survey.plans.water import SafeWater

__all__ = ["USUAL_SPEED_MPS", "LateralRangeCurve", "Plan", "SafeWater", "make_plan"]
