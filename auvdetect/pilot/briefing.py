"""Telling the daemon what only the pilot knows, so that the modem can pass it on to the ship."""

import logging
import threading
from typing import TYPE_CHECKING, Any

from auvdetect.errors import InputError
from auvdetect.onboard import listener
from auvdetect.onboard.briefing import STATUSES, pack_ids
from auvdetect.onboard.sockets import ClientKeys

if TYPE_CHECKING:
    from auvdetect.pilot.decisions import Pilot

log = logging.getLogger(__name__)


def briefing_of(state: dict[str, Any], pilot: "Pilot") -> dict[str, Any]:
    """The fields of the daemon's `pilot` query, from those of the pilot's `state` message.

    A contact that has not been compared with the baseline yet is in no list. So the verdicts that the daemon holds
    stand while a restarted pilot reads the journal.
    """
    vehicle, statuses = state["vehicle"] or {}, pilot.chooser.contacts.statuses
    return {
        **{key: state[key] for key in ("journal", "mission", "phase", "outcome", "clearance", "time_left_s")},
        **{key: vehicle.get(key) for key in ("time", "lat", "lon", "heading_deg")},
        **{status: pack_ids(number for number in statuses if statuses[number] == status) for status in STATUSES},
        "looked_at": pack_ids(pilot.looked_at),
    }


class Briefer:
    """Passes the latest briefing on. `run` needs a thread of its own, as it waits on the daemon."""

    def __init__(self, queries: str, keys: ClientKeys | None) -> None:
        self._queries, self._keys = queries, keys
        self._latest: dict[str, Any] = {}
        self._is_waiting = threading.Event()

    def offer(self, briefing: dict[str, Any]) -> None:
        self._latest = briefing
        self._is_waiting.set()

    def run(self) -> None:
        last_failure = None
        while self._is_waiting.wait():
            try:
                # Connecting costs far more than a query does.
                with listener.asker(self._queries, self._keys) as ask:
                    while self._is_waiting.wait():
                        self._is_waiting.clear()
                        ask("pilot", self._latest)
                        last_failure = None
            except InputError as error:
                self._is_waiting.clear()
                if str(error) != last_failure:
                    log.warning("the modem cannot be told of the dive: %s", error)
                last_failure = str(error)
