"""What goes over the modem, and when. There is no socket, file or clock here: times are passed in."""

import logging
import math
from collections import deque
from collections.abc import Callable
from typing import Any

from auvdetect.onboard import modem
from auvdetect.onboard.briefing import STATUSES, Briefing, unpack_ids
from auvdetect.onboard.config import Config
from auvdetect.onboard.journal import Entry
from auvdetect.onboard.outbox import PRESSED_SENDINGS, Outbox, Queued, Verdict
from auvdetect.records import Contact
from auvdetect.words import count

# After this long without a briefing, what only the pilot knows is sent as unknown.
PILOT_SILENT_S = 30.0
# A change in any of these is sent in the very next message.
_PRESSING_STATE = ("phase", "outcome", *modem.ALARMS)
_OUTCOME_GROUPS = dict.fromkeys(("route refused", "route expired"), "vehicle fault")
log = logging.getLogger(__name__)


class ModemLink:
    """Methods that change what must outlast a crash give the notes to store, and `recall` takes those back."""

    def __init__(self) -> None:
        self.outbox = Outbox()
        # That of the last message of version 2.
        self.number: int | None = None
        self._briefing: Briefing | None = None
        self._briefed_at = self._due_at = self._idle_until = -math.inf
        self._last_state: dict[str, Any] | None = None
        self._interval_s = 1.0
        self._recently_sent: deque[tuple[float, list[int]]] = deque()

    def recall(self, note: dict[str, Any]) -> None:
        self.outbox.recall(note)
        self.number = note.get("number", self.number)

    def opening_note(self, config: Config, now: float) -> tuple[Entry, int]:
        """The note that hands the outbox on to a new mission, and how many unsent contacts it has no room for."""
        carried, left_behind = self.outbox.to_carry(config.modem_ack)
        has_pilot = now < self._briefed_at + PILOT_SILENT_S
        return _note(carried=carried, pilot=has_pilot, number=self.number), left_behind

    def start_mission(self, opening_note: Entry) -> None:
        self.outbox = Outbox()
        self.recall(opening_note[1])

    def brief(self, briefing: Briefing, now: float) -> list[Entry]:
        earlier, self._briefing, self._briefed_at = self._briefing, briefing, now
        verdicts = []
        for status in STATUSES:
            if earlier is None or earlier.ids[status] != briefing.ids[status]:
                for contact_id in unpack_ids(briefing.ids[status]):
                    news = self.outbox.news_of(contact_id)
                    if news is not None and news.into is None and news.status != status:
                        verdicts.append((contact_id, status, news.refuted))
        if self.outbox.has_pilot and not verdicts:
            return []
        self.outbox.has_pilot = True
        self.outbox.judge(verdicts)
        return [_note(pilot=True, verdicts=verdicts)]

    def refute(self, was_missed_since: Callable[[Contact], bool]) -> list[Entry]:
        """Mark the contacts that one pass saw, if their second look has been flown and their place searched again."""
        verdicts: list[Verdict] = []
        for contact_id in unpack_ids(self._briefing.ids["looked_at"] if self._briefing else b""):
            news = self.outbox.news_of(contact_id)
            if news and not (news.refuted or news.into) and news.contact.looks == 1 and was_missed_since(news.contact):
                verdicts.append((contact_id, news.status, True))
        self.outbox.judge(verdicts)
        return [_note(verdicts=verdicts)] if verdicts else []

    def is_due(self, now: float) -> bool:
        """Whether to ask for a `message`."""
        return now >= self._due_at and (now >= self._idle_until or len(self.outbox) > 0)

    def message(self, now: float, config: Config, health: dict[str, Any]) -> tuple[bytes, list[int]] | None:
        """The next message and its contacts, if there is anything to say. Call `sent` once it is published.

        `health` has the number of the `mission`, the sonar's `pd`, and each of `modem.ALARMS`.
        """
        self._interval_s = config.modem_interval_s
        repeat = math.inf if config.modem_ack or config.modem_repeat is None else config.modem_repeat
        # Repeats that were asked for do not pause.
        has_pauses = config.modem_repeat is None and not config.modem_ack
        chosen = self.outbox.best(repeat, now / self._interval_s if has_pauses else math.inf)
        if self.outbox.has_pilot:
            payload, chosen = self._with_state(chosen, self._state(now, health["mission"]) | health)
        elif chosen:
            payload = modem.encode([one.news.contact for one in chosen])
        else:
            self._idle_until = now + self._interval_s
            return None
        self._due_at = now + self._interval_s
        return payload, [one.id for one in chosen]

    def _with_state(self, chosen: list[Queued], state: dict[str, Any]) -> tuple[bytes, list[Queued]]:
        """The state takes one slot. In every other message it gives way to a second contact that is pressing."""
        last = self._last_state
        can_wait = last is not None and all(state[key] == last[key] for key in _PRESSING_STATE)
        if can_wait and len(chosen) == modem.SLOTS and chosen[-1].sendings < PRESSED_SENDINGS:
            slots, self._last_state = [one.slot() for one in chosen], None
        else:
            chosen, self._last_state = chosen[:1], state
            unsent = len(self.outbox) - sum(one.sendings == 0 for one in chosen)
            slots = [(modem.STATE, state | {"unsent": unsent}), *(one.slot() for one in chosen)]
        self.number = (self.number or 0) + 1
        return modem.encode_slots(self.number, slots), chosen

    def _state(self, now: float, mission: int) -> dict[str, Any]:
        """What the pilot last told. If it has fallen silent, only the result of an ended dive still holds."""
        state: dict[str, Any] = dict.fromkeys(
            ("time_of_day_s", "lat", "lon", "heading_deg", "clearance", "time_left_s", "phase", "outcome")
        )
        if (told := self._briefing) is None:
            return state
        is_fresh = now < self._briefed_at + PILOT_SILENT_S
        if is_fresh or told.phase == "ended":
            outcome = told.outcome and _OUTCOME_GROUPS.get(told.outcome, told.outcome)
            outcome = outcome if outcome is None or outcome in modem.OUTCOMES else "other"
            state |= {"phase": told.phase, "outcome": outcome, "clearance": told.clearance}
        if told.mission != mission:
            # The pilot is still ending the last mission's dive, whose clearance is not this one's.
            state |= {"outcome": None, "clearance": None}
        if is_fresh:
            state |= {
                "time_of_day_s": _wrapped(told.time, 0, 86_400),
                "lat": told.lat,
                "lon": _wrapped(told.lon, -180, 360),
                "heading_deg": _wrapped(told.heading_deg, -6, 360),
                "time_left_s": told.time_left_s,
            }
        return state

    def sent(self, ids: list[int], now: float, config: Config) -> list[Entry]:
        self._forget_old_sendings(now, config)
        self._recently_sent.append((now, ids))
        was_unsent = self.outbox.mark_sent(ids, now / self._interval_s)
        if self.outbox.has_pilot:
            return [_note(contacts=ids, number=self.number)]
        return [_note(contacts=ids)] if was_unsent else []

    def driver_came(self) -> None:
        """The earlier subscriber may have been no modem, so repeats start afresh."""
        self._idle_until = -math.inf
        self.outbox.end_pauses()

    def driver_left(self, now: float, config: Config) -> list[Entry]:
        """If its link died, that happened a while ago, and what was sent since never arrived."""
        self._forget_old_sendings(now, config)
        doubted = self.outbox.doubt(number for _, ids in self._recently_sent for number in ids)
        self._recently_sent.clear()
        if not doubted:
            return []
        log.warning("the modem's subscriber has gone; %s will be sent again", count(len(doubted), "contact"))
        return [_note(doubted=doubted)]

    def _forget_old_sendings(self, now: float, config: Config) -> None:
        # The system gives up on a link only at one of its retransmissions, which come ever further apart.
        while self._recently_sent and self._recently_sent[0][0] < now - 2 * config.link_timeout_s - 1:
            self._recently_sent.popleft()

    def acknowledge(self, ids: list[int]) -> tuple[list[int], list[Entry]]:
        acknowledged = self.outbox.acknowledge(ids)
        return acknowledged, [_note(acknowledged=acknowledged)] if acknowledged else []


def _note(**fields: Any) -> Entry:
    return "modem", {"contacts": []} | fields


def _wrapped(value: float | None, low: float, period: float) -> float | None:
    return None if value is None else low + (value - low) % period
