"""How sure a survey makes us that an area is clear: task areas, unions of coverage, clearance and gaps."""

from auvdetect.survey.clearance.area import TaskArea, read_area
from auvdetect.survey.clearance.measure import Clearance, Gap, clearance_of
from auvdetect.survey.clearance.unions import BETWEEN_LANES, Region, regions_of

__all__ = ["BETWEEN_LANES", "Clearance", "Gap", "Region", "TaskArea", "clearance_of", "read_area", "regions_of"]
