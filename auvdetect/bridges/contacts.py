"""The daemon's contacts, on their way back to the vehicle."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from auvdetect.bridges.settings import Settings
from auvdetect.errors import InputError
from auvdetect.onboard.listener import PATIENCE_S, ask, listen

_MAX_WAITING = 10_000
# A whole mission's contacts must not flood the vehicle's network.
_EVERY_S = 0.02
log = logging.getLogger(__name__)


class Contacts:
    """The latest of each that is yet to be published. Fetching them may wait, so it has a thread of its own."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock, self._next_at = settings, threading.Lock(), 0.0
        self._waiting: dict[int, dict[str, Any]] = {}
        threading.Thread(target=self._collect, daemon=True).start()

    def offer(self, publish: Callable[[dict[str, Any]], bool], now: float) -> None:
        if self._waiting and now >= self._next_at:
            self._next_at = now + _EVERY_S
            with self._lock:
                if (contact := next(iter(self._waiting.values()), None)) and publish(contact):
                    del self._waiting[contact["id"]]

    def _collect(self) -> None:
        events, queries, keys = self._settings.events, self._settings.queries, self._settings.keys()
        while True:
            try:
                for contact in listen(events, queries, since=self._before_mission(), topics=["contact"], keys=keys):
                    self._add(contact)
            except InputError as error:
                log.warning("cannot fetch contacts: %s", error)
                time.sleep(PATIENCE_S)

    def _before_mission(self) -> int | None:
        """The record before those of the current mission; None, for only new ones, if the daemon does not say."""
        try:
            return ask(self._settings.queries, "missions", keys=self._settings.keys())["missions"][-1]["first_seq"] - 1
        except (InputError, LookupError, TypeError):
            return None

    def _add(self, contact: dict[str, Any]) -> None:
        with self._lock:
            for number in contact.get("replaces", ()):
                self._waiting.pop(number, None)
            self._waiting[contact["id"]] = contact
            if len(self._waiting) > _MAX_WAITING:
                del self._waiting[next(iter(self._waiting))]
