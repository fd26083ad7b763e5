"""The choice of which contacts the modem sends next."""

import heapq
import itertools
from collections.abc import Collection, Iterable
from typing import Any

from auvdetect.onboard.modem import ID_BITS, SLOTS
from auvdetect.records import Contact


def _worth(contact: Contact) -> tuple[bool, float]:
    return contact.lat is not None, contact.score


class Outbox:
    """The contacts that nobody has acknowledged. Each is sent as it stands when its turn comes."""

    def __init__(self) -> None:
        self._contacts: dict[int, Contact] = {}
        self._acknowledged: set[int] = set()
        # For each contact that has been sent, the number of the last message that held it.
        self._sent_in: dict[int, int] = {}
        self._messages = itertools.count(1)
        self._unsent: set[int] = set()

    def __len__(self) -> int:
        """How many have not been sent, or were sent into a link that may have been dead."""
        return len(self._unsent)

    @property
    def unacknowledged(self) -> int:
        return len(self._contacts)

    def update(self, contact: Contact) -> None:
        self._forget(contact.replaces)
        if contact.id not in self._acknowledged:
            self._contacts[contact.id] = contact
            if contact.id not in self._sent_in:
                self._unsent.add(contact.id)

    def best(self, repeat: float = 0) -> list[Contact]:
        """What the next message should hold: the highest scores, among the contacts with a position first.

        Those never sent go before those in doubt. Room that is left goes in turn to the best `repeat` of the others.
        """
        unsent = (self._contacts[number] for number in self._unsent)
        chosen = heapq.nlargest(
            SLOTS, unsent, lambda one: (one.id not in self._sent_in, *_worth(one), -one.id)
        )
        if repeat and (room := SLOTS - len(chosen)):
            best = heapq.nlargest(int(min(repeat, len(self._contacts))), self._contacts.values(), _worth)
            sent = (one for one in best if one.id not in self._unsent)
            chosen += heapq.nsmallest(room, sent, lambda one: self._sent_in[one.id])
        return chosen

    def mark_sent(self, ids: Collection[int]) -> bool:
        """Gives whether any of them was still to be sent."""
        self._sent_in.update(dict.fromkeys(ids, next(self._messages)))
        news = not self._unsent.isdisjoint(ids)
        self._unsent.difference_update(ids)
        return news

    def doubt(self, ids: Iterable[int]) -> list[int]:
        """Send these again. Gives those of them that still need it."""
        doubted = sorted(self._contacts.keys() & set(ids))
        self._unsent.update(doubted)
        return doubted

    def acknowledge(self, ids: Iterable[int]) -> list[int]:
        """Never send these again. Ids may be cut short, as in a message. Gives the full ids that were news."""
        heard = {number % 2**ID_BITS for number in ids}
        known = [number for number in self._contacts if number % 2**ID_BITS in heard and number in self._sent_in]
        self._acknowledged.update(known)
        self._forget(known)
        return known

    def recall(self, note: dict[str, Any]) -> None:
        """Take in a `modem` note of an earlier run."""
        self.mark_sent(note["contacts"])
        self.doubt(note.get("doubted", ()))
        self._acknowledged.update(note.get("acknowledged", ()))
        self._forget(note.get("acknowledged", ()))

    def _forget(self, ids: Iterable[int]) -> None:
        for number in ids:
            self._contacts.pop(number, None)
            self._unsent.discard(number)
