"""The mission as the ship knows it from the modem. There is no socket, file or clock here: times are passed in."""

from bisect import insort
from typing import Any

from auvdetect.errors import InputError
from auvdetect.geometry import distance_m
from auvdetect.onboard import modem

# A message whose number is up to this far behind the newest came late. Any other number is ahead, or of a new journal.
LATE_MESSAGES = 256
# About a week of messages at the usual rate.
MAX_TRACK_POINTS = 20_000
# No second look moves a contact this far. A new journal has given its id to another object.
ANOTHER_OBJECT_M = 100.0
_NUMBERS = 2**modem.NUMBER_BITS
# What a message of version 1 does not tell of a contact.
_UNTOLD = {"status": modem.UNKNOWN, "made": None, "refuted": False, "earlier_mission": False}


class ShipView:
    """Folds messages that may be lost, repeated, out of order or damaged. `now` is in seconds, on any one clock.

    Attributes:
        state: The newest state, as `modem.read` gives it; None until one comes, and so always without a pilot.
        contacts: The newest version of each contact by its id, with the time at which it was `heard`.
        merged: For each contact that proved to be part of another, that one's id.
        received, repeated, damaged: Counts of sound messages, of further copies of them, and of all else.
    """

    def __init__(self) -> None:
        self.state: dict[str, Any] | None = None
        self.contacts: dict[int, dict[str, Any]] = {}
        self.merged: dict[int, int] = {}
        self.received = self.repeated = self.damaged = 0
        self._heard_at: float | None = None
        self._state_heard_at = 0.0
        self._payloads: dict[int, bytes] = {}
        # A message's order is its number, counted on where the numbers wrap.
        self._newest_order: int | None = None
        self._state_order = 0
        self._contact_orders: dict[int, int] = {}
        self._track: list[tuple[int, float, float]] = []

    @property
    def track(self) -> list[tuple[float, float]]:
        """The vehicle's (lat, lon) in the latest mission, in the order in which they were sent."""
        return [(lat, lon) for _, lat, lon in self._track]

    def silence_s(self, now: float) -> float | None:
        """How long ago the last sound message came; None if none has."""
        return None if self._heard_at is None else now - self._heard_at

    def state_age_s(self, now: float) -> float | None:
        """How long ago `state` came. Any time that it spent on its way adds to that, as its `time_of_day_s` shows."""
        return None if self.state is None else now - self._state_heard_at

    def hear_line(self, line: str, now: float) -> bool:
        """Take one message in hex. A blank line is passed over. Gives whether the message was sound and no copy."""
        if not (line := line.lstrip("\ufeff").strip()):
            return False
        try:
            payload = bytes.fromhex(line)
        except ValueError:
            self.damaged += 1
            return False
        return self.hear(payload, now)

    def hear(self, payload: bytes, now: float) -> bool:
        """Take one message. Gives whether it was sound and no copy."""
        try:
            message = modem.read(payload)
        except InputError:
            self.damaged += 1
            return False
        if message.number is None:
            self._take_unnumbered(message.contacts, now)
        elif self._payloads.get(message.number) == payload[:32]:
            self.repeated += 1
            return False
        else:
            self._payloads[message.number] = payload[:32]
            self._take_numbered(message, self._order_of(message.number), now)
        self.received += 1
        self._heard_at = now
        return True

    def _order_of(self, number: int) -> int:
        if self._newest_order is None:
            self._newest_order = number
        behind = (self._newest_order - number) % _NUMBERS
        if behind <= LATE_MESSAGES:
            return self._newest_order - behind
        self._newest_order += _NUMBERS - behind
        return self._newest_order

    def _take_unnumbered(self, contacts: list[dict[str, Any]], now: float) -> None:
        """Version 1 has no numbers. But a contact's looks only grow, so they tell an older version from a newer."""
        for contact in contacts:
            self._forget_if_another_object(contact)
            held = self.contacts.get(contact["id"], _UNTOLD)
            more_looks = (contact["looks"] or 0) - (held.get("looks") or 0)
            is_newer = more_looks > 0 or (more_looks == 0 and contact["id"] not in self._contact_orders)
            if is_newer and contact["id"] not in self.merged:
                self.contacts[contact["id"]] = held | contact | {"refuted": False, "heard": now}

    def _take_numbered(self, message: modem.Message, order: int, now: float) -> None:
        for ended in message.merged:
            if self._is_newest_of(ended["id"], order):
                self.merged[ended["id"]] = ended["into"]
                self.contacts.pop(ended["id"], None)
        for contact in message.contacts:
            self._forget_if_another_object(contact)
            if self._is_newest_of(contact["id"], order):
                self.merged.pop(contact["id"], None)
                self.contacts[contact["id"]] = contact | {"heard": now}
        if message.state is not None:
            self._take_state(message.state, order, now)

    def _forget_if_another_object(self, contact: dict[str, Any]) -> None:
        held = self.contacts.get(contact["id"])
        if held is None or held["lat"] is None or contact["lat"] is None:
            return
        if distance_m(held["lat"], held["lon"], contact["lat"], contact["lon"]) > ANOTHER_OBJECT_M:
            del self.contacts[contact["id"]]
            self._contact_orders.pop(contact["id"], None)

    def _is_newest_of(self, contact_id: int, order: int) -> bool:
        self._contact_orders[contact_id] = max(order, self._contact_orders.get(contact_id, order))
        return self._contact_orders[contact_id] == order

    def _take_state(self, state: dict[str, Any], order: int, now: float) -> None:
        if self.state is None or order >= self._state_order:
            if self.state is not None and state["mission"] != self.state["mission"]:
                self._track.clear()
            self.state, self._state_order, self._state_heard_at = state, order, now
        if state["mission"] == self.state["mission"] and state["lat"] is not None and state["lon"] is not None:
            insort(self._track, (order, state["lat"], state["lon"]))
            del self._track[:-MAX_TRACK_POINTS]
