"""A journal that was begun by release 0.1.0 states a Pd for only a part of what it searched."""

from dataclasses import replace

from auvdetect.survey.assessment import PlantedSurvey, assess
from auvdetect.survey.assessment.output import as_text
from auvdetect.survey.survey import Survey
from tests.survey.lanes import lane


def test_the_claimed_pd_is_not_stretched_over_seabed_that_states_none():
    rated = lane(0, 100j, (0.9, 0.9))
    unrated = [replace(record, pd=None, pd_by_range=None) for record in lane(200, 200 + 100j, (0.9, 0.9))]
    said = [
        "does not hold" in as_text(assess(PlantedSurvey(Survey(coverage=part))))
        for part in (rated, unrated, rated + unrated)
    ]
    assert said == [False, False, True]
