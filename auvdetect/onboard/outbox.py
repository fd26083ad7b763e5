"""The choice of which contacts the modem sends next."""

import heapq
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from auvdetect.geometry import distance_m
from auvdetect.onboard.modem import ID_BITS, KNOWN, MERGED, NEW, SLOTS, UNKNOWN, Slot
from auvdetect.records import Contact

# A contact is sent afresh once it lies this far from where the ship was told, or looks this much more or less made,
# or is seen again after so long that it must be another dive.
MOVED_M = 1.5
MADE_CHANGE = 0.3
ANOTHER_DIVE_S = 6 * 3600.0
# The pause before a repeat doubles each time, up to this many turns: an hour at the usual interval.
MAX_PAUSE_TURNS = 120
# With a pilot, a contact's first sendings compete by their worth. Of four, all are lost 0.8% of the time at this loss.
PRESSED_SENDINGS = 4
ASSUMED_LOSS = 0.3
_WORTH_OF_STATUS = {NEW: 1.0, UNKNOWN: 0.3, KNOWN: 0.005}
# A vehicle with no modem would otherwise carry a season's contacts. These take over four hours to send.
MAX_CARRIED = 1000
# A carried contact is stored as a row: its status, `refuted`, `into`, whether it was sent, and then these.
_CARRIED_FIELDS = ("id", "lat", "lon", "position_error_m", "score", "length_m", "width_m", "height_m", "looks", "made")

# What the pilot makes of a contact: its id, its status, and whether it is refuted.
Verdict = tuple[int, str, bool]


class News(NamedTuple):
    """What there is to tell of a contact. `into` is the id of the contact that it has merged into."""

    contact: Contact
    status: str = UNKNOWN
    refuted: bool = False
    into: int | None = None

    @property
    def worth(self) -> float:
        """Roughly the chance, from 0 to 1, that the ship would act on it."""
        made = self.contact.made
        if made is None:
            # The model cannot say, so the score stands in, on a logistic curve that passes 0.5 at a strong score of 2.
            made = 0.5 + 0.5 * math.tanh((self.contact.score - 2) / 2)
        worth = _WORTH_OF_STATUS[self.status] * max(made, 0.02)
        return 0.1 * worth if self.refuted or self.contact.lat is None else worth

    def corrects(self, told: "News") -> bool:
        now, then = self.contact, told.contact
        if (self.status, self.refuted, self.into) != (told.status, told.refuted, told.into):
            return True
        if now.made is not None and then.made is not None and abs(now.made - then.made) > MADE_CHANGE:
            return True
        if now.last_time is not None and then.last_time is not None and now.last_time > then.last_time + ANOTHER_DIVE_S:
            return True
        if now.lat is None or now.lon is None:
            return False
        return then.lat is None or then.lon is None or distance_m(now.lat, now.lon, then.lat, then.lon) > MOVED_M


@dataclass(slots=True)
class Queued:
    """A contact's place in the outbox.

    Attributes:
        told: What was last sent of it.
        corrected: What the ship may still believe, if the contact has changed since it was first sent.
        sendings: How often it was sent since it last changed, and `pause_turns` how long a repeat now waits.
        message, turn: Which message last held it, and when.
    """

    news: News
    is_of_earlier_mission: bool = False
    told: News | None = None
    corrected: News | None = None
    sendings: int = 0
    pause_turns: int = 0
    message: int = 0
    turn: float = -math.inf

    @property
    def id(self) -> int:
        return self.news.contact.id

    @property
    def merit(self) -> tuple[bool, bool, float]:
        """The order without a pilot."""
        return self.news.contact.lat is not None, not self.is_of_earlier_mission, self.news.contact.score

    @property
    def urgency(self) -> float:
        """Its worth, times the chance that the ship still lacks it. To take back an alarm is worth half of that."""
        worth = max(self.news.worth, self.corrected.worth / 2 if self.corrected else 0.0)
        return worth * (0.3 if self.is_of_earlier_mission else 1.0) * ASSUMED_LOSS**self.sendings

    def slot(self) -> Slot:
        contact, status, refuted, into = self.news
        if into is not None:
            return MERGED, {"id": contact.id, "into": into}
        return status, vars(contact) | {"refuted": refuted, "earlier_mission": self.is_of_earlier_mission}


class Outbox:
    """What the ship should hear of each contact. Each is sent as it stands when its turn comes.

    Time is counted in turns, of which one passes with each interval between messages.
    """

    def __init__(self) -> None:
        # Whether a pilot has spoken in this mission. Only then can a message tell of verdicts and merges.
        self.has_pilot = False
        self._queued: dict[int, Queued] = {}
        self._unacknowledged: dict[int, Queued] = {}
        self._unsent: set[int] = set()
        self._messages = 0

    def __len__(self) -> int:
        """How many have not been sent as they now stand, or were sent into a link that may have been dead."""
        return len(self._unsent)

    @property
    def unacknowledged(self) -> int:
        return len(self._unacknowledged)

    def news_of(self, contact_id: int) -> News | None:
        return queued.news if (queued := self._queued.get(contact_id)) else None

    def update(self, contact: Contact) -> None:
        """Take a contact that a detection has started or joined. So it is no longer refuted, if it was."""
        for ended in filter(None, map(self._queued.get, contact.replaces)):
            if self.has_pilot and ended.told is not None:
                self._revise(ended, ended.news._replace(into=ended.news.into or contact.id))
            else:
                self._settle([ended.id])
                del self._queued[ended.id]
        queued = self._queued.setdefault(contact.id, Queued(News(contact)))
        self._revise(queued, News(contact, queued.news.status))

    def judge(self, verdicts: Iterable[Verdict]) -> None:
        for contact_id, status, refuted in verdicts:
            if queued := self._queued.get(contact_id):
                self._revise(queued, queued.news._replace(status=status, refuted=refuted))

    def _revise(self, queued: Queued, news: News) -> None:
        queued.news = news
        if queued.told is None or news.corrects(queued.told):
            queued.corrected, queued.sendings, queued.pause_turns = queued.told, 0, 0
            self._unacknowledged[queued.id] = queued
            self._unsent.add(queued.id)

    def best(self, repeat: float = 0, turn: float = math.inf) -> list[Queued]:
        """What the next message should hold, the most urgent first.

        Without a pilot, that is the highest scores among the contacts with a position, and those never sent go before
        the others. Room that is left goes in turn to the best `repeat` of the rest, if their pause is over by `turn`.
        """
        unsent = [self._queued[number] for number in self._unsent]
        if self.has_pilot:
            sent = self._repeatable(repeat)
            pressed = unsent + [one for one in sent if one.sendings < PRESSED_SENDINGS]
            chosen = heapq.nlargest(SLOTS, pressed, lambda one: (one.urgency, *one.merit, -one.id))
            due = [one for one in sent if one.sendings >= PRESSED_SENDINGS]
        else:
            chosen = heapq.nlargest(SLOTS, unsent, lambda one: (one.told is None, *one.merit, -one.id))
            sent = self._repeatable(repeat) if len(chosen) < SLOTS else []
            due = [one for one in sent if one.turn + one.pause_turns <= turn + 0.5]
        return chosen + heapq.nsmallest(SLOTS - len(chosen), due, lambda one: one.message)

    def _repeatable(self, repeat: float) -> list[Queued]:
        count = int(min(repeat, len(self._unacknowledged)))
        best = heapq.nlargest(count, self._unacknowledged.values(), lambda one: one.merit)
        return [one for one in best if one.id not in self._unsent]

    def mark_sent(self, ids: Collection[int], turn: float = -math.inf) -> bool:
        """Gives whether any of them was still to be sent."""
        self._messages += 1
        for queued in filter(None, map(self._queued.get, ids)):
            queued.told, queued.message, queued.turn = queued.news, self._messages, turn
            queued.sendings += 1
            queued.pause_turns = min(2 * queued.pause_turns or 1, MAX_PAUSE_TURNS)
        was_unsent = not self._unsent.isdisjoint(ids)
        self._unsent.difference_update(ids)
        return was_unsent

    def end_pauses(self) -> None:
        for queued in self._unacknowledged.values():
            queued.pause_turns = 0

    def doubt(self, ids: Iterable[int]) -> list[int]:
        """Send these again. Gives those of them that still need it."""
        doubted = sorted(self._unacknowledged.keys() & set(ids))
        self._unsent.update(doubted)
        for number in doubted:
            self._queued[number].sendings = 0
        return doubted

    def acknowledge(self, ids: Iterable[int]) -> list[int]:
        """Send these no more, unless they change. Ids may be cut short, as in a message. Gives the full ids.

        An answer to an earlier version may still be on its way, so a correction must have been sent twice.
        """
        heard = {number % 2**ID_BITS for number in ids}
        known = [
            number
            for number, queued in self._unacknowledged.items()
            if number % 2**ID_BITS in heard and queued.told and (queued.corrected is None or queued.sendings > 1)
        ]
        self._settle(known)
        return known

    def _settle(self, ids: Iterable[int]) -> None:
        for number in ids:
            self._unacknowledged.pop(number, None)
            self._unsent.discard(number)

    def recall(self, note: dict[str, Any]) -> None:
        """Take in a `modem` note of an earlier run, or the one that opens a mission."""
        self.has_pilot |= note.get("pilot", False)
        self._take_carried(note.get("carried", ()))
        self.judge(note.get("verdicts", ()))
        self.mark_sent(note["contacts"])
        self.doubt(note.get("doubted", ()))
        self._settle(note.get("acknowledged", ()))

    def to_carry(self, until_acknowledged: bool) -> tuple[list[list[Any]], int]:
        """The contacts that go on into the next mission, and how many unsent ones there is no room for.

        Unless acknowledgements are expected, one that was carried already and has been sent often stays behind.
        """
        waiting = [
            one
            for one in self._unacknowledged.values()
            if until_acknowledged or not one.is_of_earlier_mission or one.sendings < PRESSED_SENDINGS
        ]
        waiting.sort(key=lambda one: (one.id in self._unsent, one.urgency, *one.merit), reverse=True)
        carried = []
        for one in waiting[:MAX_CARRIED]:
            contact, status, refuted, into = one.news
            values = (getattr(contact, name) for name in _CARRIED_FIELDS)
            carried.append([status, refuted, into, one.id not in self._unsent, *values])
        return carried, sum(one.id in self._unsent for one in waiting[MAX_CARRIED:])

    def _take_carried(self, carried: Sequence[Sequence[Any]]) -> None:
        for status, refuted, into, was_sent, *values in carried:
            contact = Contact(**dict(zip(_CARRIED_FIELDS, values, strict=False)), detections=())
            news = News(contact, status, refuted, into)
            if news.into is None or self.has_pilot:
                queued = self._queued[news.contact.id] = Queued(news, is_of_earlier_mission=True)
                self._revise(queued, news)
                if was_sent:
                    self.mark_sent([queued.id])
