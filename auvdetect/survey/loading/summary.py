"""What a survey found and what it did not search, in the few lines that `auvdetect detect` prints."""

import math

from auvdetect.detect.coverage import Totals, totals
from auvdetect.survey.loading.journals import JournalContents
from auvdetect.survey.loading.loader import SurveyLoader
from auvdetect.survey.loading.runner import guessed_scale_notes
from auvdetect.survey.survey import Survey
from auvdetect.words import count


def summarise(loader: SurveyLoader, survey: Survey | None = None) -> str:
    """Ask after the loader has run. Give the `survey` if it was loaded; then contacts are counted, not detections."""
    if loader.journal is not None and survey is not None:
        lines = _lines_with_journal(loader.journal, len(loader.tallies), survey)
    else:
        lines = _lines_for_files(loader, survey)

    if assumed := sum(tally.assumed_scale for tally in loader.tallies):
        lines.append(f"Areas are assumed for {count(assumed, 'file')} with no position or speed")
    lines += guessed_scale_notes(loader.tallies, loader.settings.inputs)
    if survey is not None and (unplaced := sum(seen.lat is None for seen in survey.detections)):
        lines.append(f"Not fused, for want of a position: {count(unplaced, 'detection')}")
    if not loader.journal_paths and (repeated := len(loader.files) - len(loader.tallies) - loader.failures):
        lines.append(f"Given before, and counted once: {count(repeated, 'file')}")
    if loader.failures:
        lines.append(f"Not read, and not in these figures: {count(loader.failures, 'file')}")
    return "\n".join(lines)


def _lines_for_files(loader: SurveyLoader, survey: Survey | None) -> list[str]:
    """An alarm is a contact if there is a `survey`, and else a detection. Only those in searched seabed are rated."""
    tallies, threshold = loader.tallies, loader.settings.threshold
    alarms = sum(tally.alarms for tally in tallies)
    alarms_inside = alarms - sum(len(tally.outside) for tally in tallies)
    if threshold == -math.inf:
        noun = "candidate"
        found = count(alarms, noun)
    else:
        noun = "detection"
        found = f"{count(alarms, noun)} at threshold {threshold:.3g}"
    if survey is not None:
        noun, alarms = "contact", len(survey.contacts)
        outside = {detection_id for tally in tallies for detection_id in tally.outside}
        alarms_inside = sum(not outside.issuperset(contact.detections) for contact in survey.contacts)
        found = f"{count(alarms, noun)} from {found}"

    areas = sum((tally.areas for tally in tallies), Totals())
    pings = sum(tally.pings for tally in tallies)
    lines = [f"{count(len(tallies), 'file')}, {count(pings, 'ping')}: {found}", *areas.lines()]
    per_km2 = areas.per_km2(alarms_inside)
    if per_km2 is not None:
        decimals = 0 if per_km2 >= 100 else 1
        lines.append(f"Alarms: {per_km2:,.{decimals}f} {noun}s per km² searched")
        if alarms_inside < alarms:
            lines.append(f"Outside searched seabed, and not in that rate: {count(alarms - alarms_inside, noun)}")
    return lines


def _lines_with_journal(journal: JournalContents, files: int, survey: Survey) -> list[str]:
    if len(journal.missions) == 1:
        heading = f"Mission {journal.missions[0].label}"
    else:
        heading = count(len(journal.missions), "mission")
    if files:
        heading += f", and {count(files, 'file')} at threshold {survey.threshold:.3g}"
    heading += f": {count(len(survey.contacts), 'contact')} from {count(len(survey.detections), 'detection')}"
    if journal.threshold is not None:
        heading += f"; the vehicle's threshold was {journal.threshold:.3g}"
    return [heading, *totals(survey.coverage).lines(), *journal.problems]
