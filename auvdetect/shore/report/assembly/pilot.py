"""The pilot's decisions in a report, from the logbooks that lie with the journal."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from auvdetect.errors import InputError, InputWarning
from auvdetect.onboard.journal import MissionFile
from auvdetect.pilot import logbook
from auvdetect.shore.report.contents import Decision, ReportContents, Ring

# The other kinds only confirm these.
_SHOWN = (logbook.START, logbook.RESUME, logbook.LANE, logbook.SECOND_LOOK, logbook.RETURN, logbook.HAND_BACK)


def with_pilot_decisions(contents: ReportContents, missions: Iterable[MissionFile]) -> ReportContents:
    """The same contents if no pilot flew any of these missions."""
    decisions, routes, facts, problems = [], [], [], []
    for mission in missions:
        if not (logged := _decisions_of(mission)):
            continue
        decisions += [
            Decision(place=one.position and one.position[::-1], time=one.time, text=one.reason)
            for one in logged
            if one.kind in _SHOWN
        ]
        routes += _routes_of(logged)
        outcome = next((one.outcome for one in reversed(logged) if one.kind == logbook.HAND_BACK), None)
        facts.append((f"Pilot, mission {mission.label}", f"ended: {outcome}" if outcome else "did not end its dive"))
        if outcome != "goal":
            last_cause = next((one.reason for one in logged if outcome and one.outcome == outcome), "It was stopped")
            problems.append(f"The pilot did not end mission {mission.label} at its goal. {last_cause}")
    return replace(
        contents,
        decisions=[*contents.decisions, *decisions],
        routes=[*contents.routes, *routes],
        facts=[*contents.facts, *facts],
        problems=[*contents.problems, *problems],
    )


def _decisions_of(mission: MissionFile) -> list[logbook.Decision]:
    """A logbook is in the state folder, or has been moved along with its mission's file."""
    folder = mission.path.absolute().parent
    usual = logbook.logbook_path(folder, mission.journal or "", mission.number)
    candidates: list[Path] = [usual, folder.parent / logbook.FOLDER / usual.name, folder / usual.name]
    path = next((path for path in candidates if path.is_file()), None)
    try:
        return logbook.read_logbook(path)[1] if path else []
    except InputError as error:
        warnings.warn(f"{error}, so the pilot's decisions are not shown", InputWarning, stacklevel=2)
        return []


def _routes_of(decisions: Sequence[logbook.Decision]) -> list[Ring]:
    """Each route up to the end of its leg. Only the last shows its way back, as the others' were replaced."""
    ordered = [(one.order, one.intended) for one in decisions if one.order and one.order.waypoints]
    routes: list[Ring] = []
    for number, (order, intended) in enumerate(ordered, 1):
        waypoints = order.waypoints[:intended] if intended and number < len(ordered) else order.waypoints
        routes.append(tuple(place[::-1] for place in (order.start, *waypoints) if place))
    return routes
