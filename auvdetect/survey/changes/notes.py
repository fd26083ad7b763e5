"""What an operator should know of a comparison: how well the surveys were registered, and what it cannot tell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from auvdetect.geometry import Plane
from auvdetect.survey.changes.observations import CURRENT
from auvdetect.survey.changes.pairs import separation_m
from auvdetect.survey.changes.registration import Registration
from auvdetect.survey.changes.searched import searched_seabed
from auvdetect.survey.survey import Survey
from auvdetect.words import count

# Two dives on the same lines differ by less than this share of their seabed, at the edges and the turns.
USUAL_SHARE_LEFT_OUT = 0.1


class Note(NamedTuple):
    """One sentence. A warning tells why the comparison may not be trusted."""

    text: str
    is_warning: bool = True


def registration_notes(baselines: Sequence[Survey], registration: Registration) -> list[Note]:
    """One for each baseline."""
    observations, correspondences = registration.observations, registration.correspondences
    notes = []
    for number, baseline in enumerate(baselines, 1):
        pairs = correspondences[observations.survey[correspondences[:, 1]] == number]
        if number in registration.failed_baselines:
            notes.append(Note(f"Not aligned with {baseline.name}: their objects do not match, so it tells nothing"))
        elif len(pairs) == 0:
            cause = "there are too few objects, so positions are taken as logged, and nothing is called unchanged"
            notes.append(Note(f"Not aligned with {baseline.name}: {cause}"))
        else:
            shared = count(len(np.unique(pairs[:, 0])), "shared sighting")
            logged_apart_m = separation_m(observations.place, pairs)
            apart = f"{np.median(logged_apart_m):.1f} m apart, and at most {logged_apart_m.max():.1f} m"
            notes.append(Note(f"Aligned with {baseline.name} on {shared}, which lay {apart}", is_warning=False))
    return notes


def coverage_notes(
    current: Survey, baselines: Sequence[Survey], registration: Registration | None, plane: Plane
) -> list[Note]:
    """How much of the baselines' seabed was not searched again. Nothing, unless both sides say what they searched."""
    if not current.coverage:
        return []
    before = searched_seabed(dict(enumerate(baselines, 1)), registration, plane)
    if before.is_empty:
        return []
    left_out_m2 = before.difference(searched_seabed({CURRENT: current}, registration, plane)).area
    share = left_out_m2 / before.area
    text = f"{share:.0%} of the baseline's seabed was not searched again: {left_out_m2:,.0f} of {before.area:,.0f} m²"
    return [Note(text, is_warning=share > USUAL_SHARE_LEFT_OUT)]


def limit_notes(current: Survey, baselines: Sequence[Survey]) -> list[Note]:
    """At most one: that no baseline is left, that none has coverage, or that some survey kept no weak candidates."""
    if not baselines:
        return [Note("Nothing was compared, as the baseline holds no other dive; give an earlier survey or mission")]
    if not any(baseline.coverage for baseline in baselines):
        names = ", ".join(baseline.name for baseline in baselines)
        remedy = "give that survey's logs or journal, or its coverage as a second baseline"
        return [Note(f"Nothing can be called new, as {names} does not say what was searched; {remedy}")]
    names = ", ".join(survey.name for survey in (current, *baselines) if not survey.weak)
    if names:
        return [Note(f"No weak candidates were kept in {names}, so an object near the threshold may be unknown")]
    return []
