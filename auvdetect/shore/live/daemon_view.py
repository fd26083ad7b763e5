"""What the live page shows of a daemon and, if there is one, its pilot. It has no socket and no clock."""

import math
import re
import threading
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from auvdetect.detect.coverage.reasons import explain
from auvdetect.detect.repeats import without_repeats
from auvdetect.errors import InputError
from auvdetect.shore.live.mission import MissionRecords
from auvdetect.shore.live.pieces import Showing
from auvdetect.shore.live.status import (
    CHANGE_OF_STATUS,
    Status,
    VehicleMark,
    ago,
    blind_alarm,
    duration,
    ending_alarms,
    silence_alarm,
    with_change,
)
from auvdetect.shore.report.assembly.journals import recordings_of_streams, track_of
from auvdetect.shore.report.assembly.seabed import seabed_of, unsearched
from auvdetect.shore.report.contents import ClearanceStep, ReportContents, SeabedSearch
from auvdetect.shore.report.page.data import page_data
from auvdetect.survey.loading.journals import JournalContents
from auvdetect.survey.ranking import ranked
from auvdetect.task_area import TaskArea, area_of
from auvdetect.words import count

# The daemon and the pilot each speak once a second.
SILENT_S = 5.0
# The strip says so when the clearance lags behind the coverage by this much.
LAGGING_S = 10.0
# The end of the track is drawn from this many of the latest records.
_LATEST_RECORDS = 40

Event = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class _Assessment:
    """The costly figures, which may lag behind the records. `ranks` has each contact's rank and chances by its id."""

    seabed: SeabedSearch = field(default_factory=SeabedSearch)
    ranks: dict[int, tuple[int | None, int | None]] = field(default_factory=dict)
    problems: tuple[str, ...] = ()


class DaemonView:
    """Events come in by `hear` and `hear_pilot`. Any thread may call any method.

    `assess` and `show` do the long work, each only if something has changed, and neither holds up the others.
    """

    def __init__(self, area: TaskArea | None = None) -> None:
        self._lock = threading.RLock()
        self._given_area = area
        self._mission: MissionRecords | None = None
        self._health: Event | None = None
        self._state: Event | None = None
        self._heard_at = self._state_at = self._track_at = -math.inf
        self._pilot_outline: Any = None
        self._pilot_area: TaskArea | None = None
        self._pilot_changes: dict[int, str] = {}
        self._track_end: tuple[float, float] | None = None
        self._assessment = _Assessment()
        # When the oldest event came that no assessment has been begun on, and the same for the one under way.
        self._unassessed_since: float | None = None
        self._assessing_since: float | None = None
        self._is_shown = self._is_catching_up = False
        self.link_fault: str | None = None

    def hear(self, body: Event, now: float) -> None:
        """Takes a record or a `health`. The first `health` must come after all the earlier records of its mission."""
        journal, number = body["journal"], body["mission"]
        with self._lock:
            mission = self._mission
            if mission is None or journal != mission.journal or number > mission.number:
                mission = self._mission = MissionRecords(journal, number)
                self._health, self._track_end, self._assessment = None, None, _Assessment()
                self._state, self._pilot_outline, self._pilot_area, self._pilot_changes = None, None, None, {}
            elif number < mission.number:
                return
            if mission.add(body):
                self._note_change(now)
            self._is_catching_up |= self._health is None or now - self._heard_at > SILENT_S
            self._heard_at, self.link_fault = now, None
            if body["type"] == "health":
                self._health, self._is_catching_up = body, False
            elif body["type"] == "coverage":
                # Coverage has no time of its own, and what is fetched late may be hours old.
                self._track_at = -math.inf if self._is_catching_up else now

    def hear_pilot(self, state: Event, now: float) -> None:
        """Takes a `state`. One of another mission than the daemon's is passed over."""
        with self._lock:
            mission = self._mission
            if mission is None or (state["journal"], state["mission"]) != (mission.journal, mission.number):
                return
            changes = {contact["id"]: CHANGE_OF_STATUS[contact["status"]] for contact in state["contacts"]}
            # With no baseline every contact is unknown, which is not worth saying of each.
            if set(changes.values()) <= {"unknown"}:
                changes = {}
            if changes != self._pilot_changes:
                self._pilot_changes, self._is_shown = changes, False
            if state["area"] != self._pilot_outline:
                polygons = [[np.array(ring)[:, ::-1] for ring in rings] for rings in state["area"]]
                self._pilot_area = area_of(polygons, "the pilot's task", may_nest=True)
                self._pilot_outline = state["area"]
                self._note_change(now)
            self._state, self._state_at = state, now

    def _note_change(self, now: float) -> None:
        self._is_shown = False
        if self._unassessed_since is None:
            self._unassessed_since = now

    @property
    def _area(self) -> TaskArea | None:
        return self._given_area or self._pilot_area

    def assess(self) -> None:
        """Work out the clearance, the gaps and the ranks afresh, with the code of `assess` and `report`."""
        with self._lock:
            if self._mission is None or self._health is None or self._unassessed_since is None:
                return
            current, mission, area = self._mission, self._mission.copy(), self._area
            self._assessing_since, self._unassessed_since = self._assessing_since or self._unassessed_since, None
        assessment = _assessment_of(mission, area)
        with self._lock:
            self._assessing_since = None
            if self._mission is current:
                self._assessment, self._is_shown = assessment, False

    def show(self) -> Showing | None:
        """What the page is to hold, or None if that has not changed. Nothing is shown of a mission half fetched."""
        with self._lock:
            if self._mission is None or self._health is None or self._is_shown:
                return None
            self._is_shown = True
            mission, assessment, changes = self._mission.copy(), self._assessment, self._pilot_changes
            track = list(track_of(list(mission.coverage.values())[-_LATEST_RECORDS:]))
            if track and track[-1].lat is not None and track[-1].lon is not None:
                self._track_end = track[-1].lat, track[-1].lon
        contents = _contents_of(mission, assessment)
        data = page_data(contents)
        # Each mission has its own verdicts.
        data["key"] += f"-{mission.number}"
        for row in data["contacts"]:
            row |= with_change(changes.get(row["id"], "unknown") if changes else None)
        return Showing(contents.title, data)

    def status(self, now: float) -> Status:
        with self._lock:
            status = Status(alarms=[self.link_fault] if self.link_fault else [])
            if self._health is None:
                status.facts.append(("Link", "fetching the mission" if self._mission else "waiting for the daemon"))
                status.is_stale = True
                return status

            silent_s = now - self._heard_at
            status.is_stale = silent_s > SILENT_S
            status.facts.append(("Link", f"last heard {ago(silent_s)}" if status.is_stale else "live"))
            if status.is_stale:
                status.alarms.append(silence_alarm("the daemon", silent_s))
            has_ended = self._state is not None and self._state["outcome"] is not None
            _add_health(status, self._health, has_ended)
            if self._state is not None:
                _add_pilot(status, self._state, now - self._state_at)
            is_pilot_fresher = status.vehicle is not None and self._state_at > self._track_at - SILENT_S
            if self._track_end is not None and not is_pilot_fresher:
                # Coverage is published some tens of metres behind the vehicle.
                lat, lon = self._track_end
                when = f" {ago(now - self._track_at)}" if math.isfinite(self._track_at) else ", at an unknown time"
                status.vehicle = VehicleMark(lat=lat, lon=lon, age=f"searched to here{when}")
            behind_since = self._assessing_since or self._unassessed_since
            if behind_since is not None and now - behind_since > LAGGING_S:
                status.facts.insert(1, ("Clearance and ranks", f"as of {ago(now - behind_since)}"))
            return status


def _add_health(status: Status, health: Event, has_ended: bool) -> None:
    blind_sides = health.get("blind_sides") or {}
    if not health.get("sources"):
        sonar = "no pings"
        if not has_ended:
            status.alarms.append("The sonar is sending no pings")
    elif blind_sides:
        sonar = f"blind: {', '.join(blind_sides)}"
    elif health.get("pd") is None or health.get("useful_range_m") is None:
        sonar = "pinging, Pd not yet known"
    else:
        sonar = f"Pd {health['pd']:.2f}, useful to {health['useful_range_m']:.0f} m"
    status.facts.append(("Sonar", sonar))
    status.alarms += [blind_alarm(side, explain(reason)) for side, reason in blind_sides.items()]
    if health.get("heading_fault"):
        status.alarms.append(f"The heading is at fault: {health['heading_fault']}")
    if health.get("journal_error"):
        status.alarms.append(f"The daemon cannot store its journal: {health['journal_error']}")


def _add_pilot(status: Status, state: Event, age_s: float) -> None:
    outcome, is_silent = state["outcome"], age_s > SILENT_S
    if outcome is None and state["time_left_s"] is not None:
        status.facts.append(("Time left", duration(state["time_left_s"])))
    status.facts.append(("Goal", f"{100 * state['goal']:g}%"))
    doing = f"ended: {outcome}" if outcome else ". ".join(filter(None, (state["phase"], state["reason"])))
    status.facts.append((f"Pilot, {ago(age_s)}" if is_silent else "Pilot", doing))
    status.alarms += ending_alarms(outcome)
    if outcome is None and state["fault"]:
        status.alarms.append(f"The pilot reports a fault: {state['fault']}")
    if outcome is None and is_silent and not status.is_stale:
        status.alarms.append(f"The pilot is silent: nothing from it for {duration(age_s)}")

    vehicle, route = state["vehicle"], state["route"]
    if vehicle and vehicle["lat"] is not None and vehicle["lon"] is not None:
        fix_age_s = age_s + max((state["time"] or vehicle["time"]) - vehicle["time"], 0.0)
        age = ago(fix_age_s) if fix_age_s > SILENT_S else ""
        status.vehicle = VehicleMark(
            lat=vehicle["lat"], lon=vehicle["lon"], heading_deg=vehicle["heading_deg"], age=age
        )
        if route and outcome is None:
            # The way back is always part of a route, but is flown only at the end.
            stop = route["intended"] if state["phase"] == "searching" else None
            ahead = [(vehicle["lat"], vehicle["lon"]), *route["waypoints"][route["reached"] : stop]]
            status.route = [(lon, lat) for lat, lon in ahead]
    status.planned = [[tuple(leg[end][::-1]) for end in ("start", "end")] for leg in state["planned"]]


def _assessment_of(mission: MissionRecords, area: TaskArea | None) -> _Assessment:
    detections, coverage = without_repeats(mission.detections.values(), list(mission.coverage.values()))
    problems = JournalContents(name="", journal_id=mission.journal, missions=[], coverage=coverage).problems
    seabed = unsearched(area) if area else SeabedSearch()
    if any(record.outline for record in coverage):
        try:
            seabed = seabed_of(coverage, area, warn=problems.append)
        except InputError as error:
            # As on the way out to the area.
            problems.append(f"Nothing counts toward the clearance: {error}")
    contacts = ranked(mission.contacts.values(), detections, coverage, None)
    ranks = {contact.id: (contact.rank, contact.chances) for contact in contacts}
    return _Assessment(seabed=seabed, ranks=ranks, problems=tuple(problems))


def _contents_of(mission: MissionRecords, assessment: _Assessment) -> ReportContents:
    contacts = []
    for contact in mission.contacts.values():
        rank, chances = assessment.ranks.get(contact.id, (None, contact.chances))
        contacts.append(replace(contact, rank=rank, chances=chances))
    # The threshold may have been lower before this page began to follow, and no contact may be hidden for that.
    threshold = min([mission.lowest_threshold, *(contact.score for contact in contacts)])
    threshold = threshold if math.isfinite(threshold) else 0.0

    problems = list(assessment.problems)
    if mission.contacts_let_go:
        problems.append(f"This page is full, and lacks the weakest {count(mission.contacts_let_go, 'contact')}")
    if mission.coverage_left_out:
        problems.append("This page is full, and lacks the latest coverage; the journal holds it all")
    task = assessment.seabed.task
    return ReportContents(
        title=f"Mission {mission.number}" + (f": {mission.name}" if mission.name else ""),
        stem=re.sub(r"[^\w-]", "_", f"mission-{mission.number}-{mission.journal}"),
        recordings=list(recordings_of_streams(mission.detections.values(), mission.coverage.values()).values()),
        contacts=contacts,
        model=mission.model,
        threshold=threshold,
        lowest_score=threshold,
        journal=mission.journal,
        seabed=assessment.seabed,
        clearances=[ClearanceStep(threshold, task.clearance)] if task else (),
        problems=problems,
    )
