"""What the live page shows of an acoustic modem's messages, and how a file of them is followed."""

import hashlib
import os
import re
import stat
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from io import FileIO
from typing import Any

from auvdetect.errors import InputError
from auvdetect.onboard import modem
from auvdetect.onboard.ship_view import ShipView
from auvdetect.records import SIDES, Contact, Detection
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
from auvdetect.shore.report.assembly.seabed import unsearched
from auvdetect.shore.report.contents import ClearanceStep, ReportContents, ReportedRecording, SeabedSearch, TrackPoint
from auvdetect.shore.report.page.data import page_data
from auvdetect.task_area import TaskArea

# A message names no ping. So a verdict is tied to a sighting in this stream whose ping is the contact's id, and a
# report knows it by that id and its position (`matching.js`).
STREAM = "(modem)"
_ALARMS = {
    "no_sonar": "The sonar is sending no pings",
    **{f"{side}_blind": blind_alarm(side) for side in SIDES},
    "heading_fault": "The heading is at fault",
    "not_stored": "The daemon cannot store its journal",
}
_LOOK_EVERY_S = 0.25
_MAX_LINE_BYTES = 1000
# Hex is ASCII, so without these it reads the same from UTF-8 and UTF-16, with or without a byte-order mark.
_NOT_TEXT = b"\x00\x1a\xef\xbb\xbf\xfe\xff"


class ModemView:
    """`path` is the file of messages, or `-`. After `silent_s` without one, the link counts as silent."""

    def __init__(self, path: str, area: TaskArea | None, silent_s: float) -> None:
        self._path, self._area, self._silent_s = path, area, silent_s
        self._lock, self._ship = threading.Lock(), ShipView()
        self._first_message = b""
        self._is_shown = False

    def hear_line(self, line: bytes, now: float) -> None:
        with self._lock:
            if self._ship.hear_line(line.decode("ascii", "replace"), now):
                self._first_message = self._first_message or line.strip().lower()
                self._is_shown = False

    def assess(self) -> None:
        """The vehicle has worked out the clearance itself."""

    def show(self) -> Showing | None:
        with self._lock:
            if self._is_shown:
                return None
            self._is_shown = True
            told, track, state = list(self._ship.contacts.values()), self._ship.track, self._ship.state
            name = self._dive_name()
        told.sort(key=lambda one: (one["status"] != modem.NEW, one["refuted"], -(one["score"] or 0.0)))
        contents = self._contents_of(name, told, track, state)
        data = page_data(contents)
        data["from_modem"] = True
        any_told = any(one["status"] != modem.UNKNOWN for one in told)
        for row, one in zip(data["contacts"], told, strict=True):
            row |= with_change(CHANGE_OF_STATUS[one["status"]] if any_told else None) | {"remark": _remark_on(one)}
        # The report's figures of the seabed would read as if nothing had been searched.
        data["summary"] |= {
            "subtitle": "By modem, which carries no pictures and no coverage",
            "facts": [("Input", f"modem messages from {'standard input' if self._path == '-' else self._path}")],
            "task": [("Source", "the pilot's own figure")] if state else [],
            "not_searched": "unknown",
            **{part: [] for part in ("headline", "areas", "recordings", "gaps")},
        }
        return Showing(contents.title, data)

    def _dive_name(self) -> str:
        """Verdicts are kept under it. A path may serve many dives, and their first messages tell them apart."""
        source = "-" if self._path == "-" else os.path.abspath(self._path)
        return f"modem-{hashlib.sha256(os.fsencode(source) + self._first_message).hexdigest()[:8]}"

    def _contents_of(
        self, name: str, told: list[dict[str, Any]], track: list[tuple[float, float]], state: dict[str, Any] | None
    ) -> ReportContents:
        lowest_score = min((one["score"] for one in told if one["score"] is not None), default=0.0)
        contacts, sightings = [], []
        for rank, one in enumerate(told, 1):
            known = {"score": lowest_score, "looks": 1} | {key: one[key] for key in one if one[key] is not None}
            values = one | known
            contacts.append(Contact.from_dict(values | {"detections": [one["id"]], "rank": rank}))
            place = {"stream": STREAM, "side": SIDES[0], "ping": one["id"], "sample": 0, "model": ""}
            sightings.append(Detection.from_dict(values | place))
        points = [TrackPoint(ping=index, lat=lat, lon=lon) for index, (lat, lon) in enumerate(track)]
        seabed = unsearched(self._area) if self._area else SeabedSearch()
        return ReportContents(
            title="Dive by modem",
            stem=name,
            recordings=[ReportedRecording(stream=STREAM, detections=sightings, track=points)],
            contacts=contacts,
            model="",
            threshold=lowest_score,
            lowest_score=lowest_score,
            journal=name,
            seabed=replace(seabed, never_reached=()),
            clearances=[ClearanceStep(lowest_score, state["clearance"])] if state else (),
        )

    def status(self, now: float) -> Status:
        with self._lock:
            ship = self._ship
            silent_s, state_age_s = ship.silence_s(now), ship.state_age_s(now)
            status = Status(is_stale=silent_s is None or silent_s > self._silent_s)
            status.facts.append(("Modem", "nothing yet" if silent_s is None else f"last heard {ago(silent_s)}"))
            status.facts.append(("Messages", f"{ship.received:,} sound, {ship.damaged:,} damaged"))
            if silent_s is not None and status.is_stale:
                status.alarms.append(silence_alarm("the modem", silent_s))
            if ship.state is not None and state_age_s is not None:
                _add_state(status, ship.state, state_age_s)
            return status


def _remark_on(contact: dict[str, Any]) -> str | None:
    if contact["refuted"]:
        return "A second look missed it"
    return "Of an earlier mission" if contact["earlier_mission"] else None


def _add_state(status: Status, state: dict[str, Any], age_s: float) -> None:
    outcome = state["outcome"]
    told = ago(age_s)
    if state["time_of_day_s"] is not None:
        told += f", sent at {time.strftime('%H:%M:%S', time.gmtime(state['time_of_day_s']))} UTC"
    status.facts.append(("State heard", told))
    if state["no_sonar"]:
        sonar = "no pings"
    elif blind_sides := [side for side in SIDES if state[f"{side}_blind"]]:
        sonar = f"blind: {', '.join(blind_sides)}"
    else:
        sonar = "pinging, Pd not yet known" if state["pd"] is None else f"Pd {state['pd']:.2f}"
    status.facts.append(("Sonar", sonar))
    if outcome is None and state["time_left_s"] is not None:
        status.facts.append(("Time left", duration(state["time_left_s"])))
    if state["unsent"]:
        status.facts.append(("Contacts still to come", f"at least {state['unsent']:.0f}"))
    status.facts.append(("Pilot", f"ended: {outcome}" if outcome else state["phase"] or "silent"))

    expected = {"no_sonar"} if outcome else set()
    status.alarms += [sentence for name, sentence in _ALARMS.items() if state[name] and name not in expected]
    status.alarms += ending_alarms(outcome)
    if state["phase"] is None:
        status.alarms.append("The pilot is silent")
    if state["lat"] is not None and state["lon"] is not None:
        place = {name: state[name] for name in ("lat", "lon", "heading_deg")}
        status.vehicle = VehicleMark(**place, age=ago(age_s))


class ModemFile:
    """A file that grows, a pipe, or `-` for standard input. It is read from its start, and again if it is replaced."""

    def __init__(self, path: str, view: ModemView) -> None:
        self._path, self._view = path, view
        self._unfinished = b""
        if path != "-" and (os.path.isdir(path) or not os.access(path, os.R_OK)):
            raise InputError(f"{path}: cannot read: it is a folder, does not exist, or permission is denied")

    def follow(self, stopping: threading.Event) -> None:
        if self._path == "-":
            with FileIO(sys.stdin.fileno(), closefd=False) as stream:
                return self._read(stream, stopping)
        while not stopping.is_set():
            with suppress(FileNotFoundError), FileIO(self._path) as stream:
                self._read(stream, stopping)
            stopping.wait(_LOOK_EVERY_S)

    def _read(self, stream: FileIO, stopping: threading.Event) -> None:
        """Until a pipe ends, or a file is cut short or replaced."""
        while not stopping.is_set():
            chunk, facts = stream.read(2**16), os.fstat(stream.fileno())
            is_file = stat.S_ISREG(facts.st_mode)
            # Lines that were there at the start must not look fresh.
            now = min(facts.st_mtime, time.time()) if is_file else time.time()
            if chunk:
                *lines, unfinished = re.split(b"[\r\n]", self._unfinished + chunk.translate(None, _NOT_TEXT))
                self._unfinished = unfinished[:_MAX_LINE_BYTES]
                for line in lines:
                    self._view.hear_line(line, now)
                continue
            has_ended = not is_file or facts.st_size < stream.tell() or self._is_replaced(facts)
            if has_ended or _is_whole_message(self._unfinished):
                self._view.hear_line(self._unfinished, now)
                self._unfinished = b""
            if has_ended:
                return
            stopping.wait(_LOOK_EVERY_S)

    def _is_replaced(self, facts: os.stat_result) -> bool:
        return self._path != "-" and os.path.exists(self._path) and not os.path.samestat(facts, os.stat(self._path))


def _is_whole_message(line: bytes) -> bool:
    """For a last line with no line end, which may be whole or still being written."""
    try:
        modem.read(bytes.fromhex(line.decode("ascii")))
    except ValueError:
        return False
    return True
