"""What an operator should know of a comparison: how well the surveys were registered, and what it cannot tell."""

from collections.abc import Sequence

import numpy as np

from auvdetect.survey.changes.pairs import separation_m
from auvdetect.survey.changes.registration import Registration
from auvdetect.survey.survey import Survey
from auvdetect.words import count


def registration_notes(baselines: Sequence[Survey], registration: Registration) -> list[str]:
    """One sentence for each baseline."""
    observations, correspondences = registration.observations, registration.correspondences
    notes = []
    for number, baseline in enumerate(baselines, 1):
        pairs = correspondences[observations.survey[correspondences[:, 1]] == number]
        if len(pairs) == 0:
            notes.append(
                f"Not aligned with {baseline.name}: they share too few objects, so positions are taken as logged"
            )
            continue
        shared = count(len(np.unique(pairs[:, 0])), "shared sighting")
        logged_apart_m = separation_m(observations.place, pairs)
        notes.append(
            f"Aligned with {baseline.name} on {shared}, "
            f"which lay {np.median(logged_apart_m):.1f} m apart, and at most {logged_apart_m.max():.1f} m"
        )
    return notes


def limit_notes(current: Survey, baselines: Sequence[Survey]) -> list[str]:
    """At most one sentence: that no baseline has coverage, or else that some survey kept no weak candidates."""
    if not any(baseline.coverage for baseline in baselines):
        names = ", ".join(baseline.name for baseline in baselines)
        return [
            f"Nothing can be called new, as {names} does not say what was searched; "
            "give that survey's logs or journal, or its coverage as a second baseline"
        ]
    names = ", ".join(survey.name for survey in (current, *baselines) if not survey.weak)
    if names:
        return [f"No weak candidates were kept in {names}, so an object near the threshold may seem to have changed"]
    return []
