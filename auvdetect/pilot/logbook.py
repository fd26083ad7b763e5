"""The pilot's decisions on disk: one file for each mission, in the folder `pilot` of the daemon's state folder.

A logbook is JSON Lines. Its first line is the header, and each other line is one `Decision`. A line is synced to disk
before its order goes to the vehicle, so after a crash the logbook holds every order that the vehicle may have.
"""

import json
import logging
import os
import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike, read_at_most, write_atomic
from auvdetect.onboard import portable
from auvdetect.pilot.vehicle import LatLon, Order

FORMAT, VERSION = "auvdetect pilot logbook", 1
FOLDER = "pilot"
MAX_BYTES = 256 * 2**20

# The kinds of decision. These give the vehicle an order:
LANE, SECOND_LOOK, RETURN, HAND_BACK = "lane", "second look", "return", "hand-back"
# These note what happened:
START, RESUME, TAKEN, LOOKED, TALLY = "start", "resume", "taken", "looked", "tally"

log = logging.getLogger(__name__)


class LogbookInUse(InputError):
    """Another pilot has the logbook open."""


@dataclass(frozen=True, kw_only=True)
class Decision:
    """One line of a logbook.

    Attributes:
        time: Seconds on the vehicle's clock.
        reason: A sentence for the operator.
        position: Where the vehicle was.
        clearance: That of the coverage which had come by then.
        intended: How many of the order's waypoints the pilot means to fly. The others are the way back.
        outcome: Why the dive ends, for a return and a hand-back.
        contacts: The id, latitude and longitude of each contact that a second look is for.
    """

    time: float
    kind: str
    reason: str
    position: LatLon | None = None
    clearance: float | None = None
    order: Order | None = None
    intended: int = 0
    outcome: str | None = None
    contacts: tuple[tuple[int, float, float], ...] = ()


def logbook_path(state_folder: PathLike, journal: str, mission: int) -> Path:
    """The journal's id is in the name, as a new journal numbers its missions from 1 again."""
    return Path(state_folder, FOLDER, f"{mission:04d}-{journal}.jsonl")


def read_logbook(path: PathLike) -> tuple[dict[str, Any], list[Decision]]:
    """The header and the decisions. A line that is damaged, or was cut off by a crash, is passed over."""
    content = read_at_most(path, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: too large for a logbook; the limit is {MAX_BYTES >> 20} MiB")
    first, *lines = content.split(b"\n")
    try:
        header = json.loads(first)
        is_logbook, is_newer = header["format"] == FORMAT, header["version"] > VERSION
    except (ValueError, TypeError, KeyError):
        is_logbook = is_newer = False
    if not is_logbook:
        raise InputError(f"{path}: not a pilot's logbook")
    if is_newer:
        raise InputError(f"{path}: the logbook is of version {header['version']}; upgrade auvdetect to read it")

    decisions = []
    for number, line in enumerate(lines, 2):
        try:
            if line.strip():
                decisions.append(_decision_of(json.loads(line)))
        except (ValueError, TypeError, KeyError):
            warnings.warn(f"{path}, line {number}: the decision is damaged, and is left out", InputWarning, 2)
    return header, decisions


def dive_under_way(state_folder: PathLike) -> tuple[str, int] | None:
    """The journal and mission of the latest logbook, if its last order is a route, which the vehicle may still hold."""
    try:
        latest = max(Path(state_folder, FOLDER).glob("*.jsonl"), key=os.path.getmtime)
        header, decisions = read_logbook(latest)
    except (ValueError, OSError, InputError):
        return None
    orders = [decision.order for decision in decisions if decision.order]
    return (header["journal"], header["mission"]) if orders and orders[-1].waypoints else None


def _decision_of(values: dict[str, Any]) -> Decision:
    known = {item.name: _with_tuples(values[item.name]) for item in fields(Decision)}
    if order := known["order"]:
        known["order"] = Order(**{item.name: _with_tuples(order[item.name]) for item in fields(Order)})
    return Decision(**known)


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


class Logbook:
    """Adds to a logbook, which is begun with `header` if it is new. `earlier` are the decisions that it held."""

    def __init__(self, path: Path, header: dict[str, Any]) -> None:
        self.path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                write_atomic(path, json.dumps({"format": FORMAT, "version": VERSION, **header}))
                portable.sync_folder(path.parent)
            _, self.earlier = read_logbook(path)
            self._file = os.open(path, os.O_WRONLY | os.O_APPEND | portable.BINARY)
        except OSError as error:
            raise InputError(f"{path}: cannot write: {error.strerror}") from None
        try:
            portable.lock(self._file)
        except BlockingIOError:
            self.close()
            raise LogbookInUse(f"{path}: another pilot is flying this mission") from None

    def append(self, decisions: Iterable[Decision]) -> None:
        """A failing disk costs the record, but must not keep an order from the vehicle."""
        # Each line begins with the line feed, so that one which was cut off does not spoil the next.
        text = "".join("\n" + json.dumps(asdict(decision)) for decision in decisions)
        if not text:
            return
        try:
            os.write(self._file, text.encode())
            portable.sync(self._file)
        except OSError as error:
            log.error("%s: a decision was not stored: %s", self.path, error.strerror)

    def close(self) -> None:
        os.close(self._file)
