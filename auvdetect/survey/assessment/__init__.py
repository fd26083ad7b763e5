"""`auvdetect assess`: the Pd that coverage claims beside the Pd that planting measures, and an area's clearance."""

from auvdetect.survey.assessment.dives import Dives, read_dives
from auvdetect.survey.assessment.summary import Assessment, assess

__all__ = ["Assessment", "Dives", "assess", "read_dives"]
