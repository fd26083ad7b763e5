"""`auvdetect assess`: the Pd that coverage claims beside the Pd that planting measures, and an area's clearance.

counts   how many planted mines were found, with the interval of that Pd
figures  puts that beside the claim in an `Assessment`
output   gives that as JSON and as text
"""

from auvdetect.survey.assessment.counts import PlantedSurvey
from auvdetect.survey.assessment.figures import Assessment, assess

__all__ = ["Assessment", "PlantedSurvey", "assess"]
