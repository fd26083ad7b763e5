"""One mission's pilot with its logbook. It has no socket or clock, so a rehearsal can step it at any speed."""

import logging
from typing import Any, Self

from auvdetect import __version__
from auvdetect.files import PathLike
from auvdetect.pilot.decisions import STOPPED, Pilot
from auvdetect.pilot.logbook import TAKEN, Decision, Logbook, logbook_path
from auvdetect.pilot.state import outlines_of
from auvdetect.pilot.task import Task
from auvdetect.pilot.vehicle import Order, Report

log = logging.getLogger(__name__)


class Flight:
    """Resumes the dive of this mission of the daemon's journal, if its logbook shows that one was begun.

    Give `pilot.hear` every record of the mission from its first, and the daemon's other events as they come.
    """

    def __init__(self, task: Task, state_folder: PathLike, journal: str, mission: int) -> None:
        self.journal, self.mission = journal, mission
        header = {"journal": journal, "mission": mission, "software": __version__, "task": vars(task.settings)}
        self._outlines = outlines_of(task)
        self.logbook = Logbook(logbook_path(state_folder, journal, mission), header | self._outlines)
        self.pilot = Pilot(task, self.logbook.earlier)

    def step(self, now: float, report: Report | None) -> Order | None:
        """Decide, store what was decided, and give the order for the vehicle if there is a new one."""
        decisions = self.pilot.step(now, report)
        self._record(decisions)
        return next((decision.order for decision in reversed(decisions) if decision.order), None)

    def state(self, now: float | None) -> dict[str, Any]:
        """The fields of the wire's `state` message."""
        return {"journal": self.journal, "mission": self.mission, **self.pilot.state(now), **self._outlines}

    def stop(self, now: float, reason: str = STOPPED) -> Order | None:
        """Before the process ends: store the last clearance, and give a hand-back if the pilot was steering."""
        decisions = self.pilot.stop(now, reason)
        self._record(decisions)
        return next((decision.order for decision in decisions if decision.order), None)

    def _record(self, decisions: list[Decision]) -> None:
        self.logbook.append(decisions)
        for decision in decisions:
            log.log(logging.DEBUG if decision.kind == TAKEN else logging.INFO, "%s: %s", decision.kind, decision.reason)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.logbook.close()
