"""The daemon without its sockets: messages go in, and events come out once they are safely stored."""

import errno
import logging
import math
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Self
from zlib import crc32

from auvdetect import __version__
from auvdetect.detect.detector import Detector
from auvdetect.errors import InputError
from auvdetect.jit import cache as jit_cache
from auvdetect.model import Model
from auvdetect.navigation.merging import Navigation
from auvdetect.onboard import wire
from auvdetect.onboard.budget import budget_ms
from auvdetect.onboard.config import Config
from auvdetect.onboard.health import Tally
from auvdetect.onboard.journal import Entry, Event, Journal, unwritten_for_s
from auvdetect.onboard.mission import MissionState
from auvdetect.onboard.modem_link import ModemLink
from auvdetect.onboard.queries import decode_query
from auvdetect.onboard.streams import Handled, Streams
from auvdetect.onboard.waiting import Message, Waiting
from auvdetect.records import Swath
from auvdetect.words import count

_LOG_EVERY_S = 10.0
# Counts of faults that find no other commit to join are stored this often, so that garbage cannot fill the disk.
_FAULTS_EVERY_S = 10.0
_NEARLY_FULL = 0.9
log = logging.getLogger(__name__)

Frame = bytes | memoryview | wire.BadMessage


class Service:
    """Each method that changes something gives the events to publish, in order.

    `heartbeat` is called between the parts of a long swath, with the events so far. It gives whether to go on.
    """

    def __init__(self, config: Config, model: Model) -> None:
        self.config = config
        self.reload_error: str | None = None
        self.heartbeat: Callable[[list[Event]], bool] | None = None
        self._mounting = {key: value for key in wire.MOUNTING if (value := getattr(config, key))}
        self._streams = Streams(self._detectors(model, config.threshold), config.silence_s)
        self._waiting = Waiting(config.navigation_wait_s, config.navigation_stale_s)
        self._mission, self._modem, self._tally = MissionState(), ModemLink(), Tally()
        self._run, self._started = secrets.token_hex(4), time.monotonic()
        self._log_at = self._faults_at = 0.0
        self._noted_settings: dict[str, Any] = {}
        self._noted_losses = 0
        self._nearly_full = False
        # Events that go out before those of the next commit.
        self._early: list[Event] = []
        self._compiled = jit_cache.counts["compiled"] + jit_cache.counts["loaded"]
        self._heard_at = self._started - unwritten_for_s(config.state_folder())
        self.journal = Journal(config.state_folder(), self._recall, config.mission)
        if self._modem.number is None:
            # The ship must not take the first messages of a new journal for late ones of the last.
            self._modem.number = crc32(self.journal.id.encode())
        self._streams.recover()
        self._commit()
        self._follow_config()

    def _detectors(self, model: Model, threshold: float | None) -> "partial[Detector]":
        self.model_hash, self.threshold = model.hash, model.threshold if threshold is None else threshold
        return partial(Detector, model, threshold=threshold)

    def _recall(self, body: dict[str, Any]) -> None:
        if body["type"] == "stream":
            self._streams.recall(body)
        elif body["type"] == "settings":
            self._noted_settings = {key: value for key, value in body.items() if key not in ("v", "type")}
        elif body["type"] == "modem":
            self._modem.recall(body)
        elif contact := self._mission.recall(body):
            self._modem.outbox.update(contact)

    def handle(self, frame: Frame, arrived: float) -> list[Event]:
        """Work through one message that was received at `arrived`, by `time.monotonic`."""
        began = time.monotonic()
        ready = self._waiting.admit(self._decode(frame), began)
        if len(ready) == 1:
            return self._search(ready[0], arrived, began)
        return self._search_released(ready)

    def release(self, now: float) -> list[Event]:
        """Search the swaths that have waited long enough for their navigation."""
        return self._search_released(self._waiting.release(now))

    def _search_released(self, messages: list[Message]) -> list[Event]:
        """The wait for navigation is no part of a swath's latency."""
        events: list[Event] = []
        for message in messages:
            self._early, now = events, time.monotonic()
            events = self._search(message, now, now)
        return events

    def _decode(self, frame: Frame) -> Message | Navigation:
        try:
            return frame if isinstance(frame, wire.BadMessage) else wire.decode(frame, self._mounting)
        except wire.BadMessage as error:
            return error

    def _search(self, message: Message, arrived: float, began: float) -> list[Event]:
        receipt, duration_s = self._work(message, began, lambda: not self.heartbeat or self.heartbeat(self._commit()))
        # Coverage alone can wait for `settle`, which keeps the disk out of the receipt's way.
        events = self._commit(routine="end" in receipt)
        now = time.monotonic()
        receipt["compute_ms"] = (now - began) * 1000
        if duration_s is not None:
            latency_ms = (now - arrived) * 1000
            allowed_ms = budget_ms(duration_s, self.config.budget_percent, self.config.budget_min_ms)
            receipt["over_budget"] = latency_ms > allowed_ms
            self._tally.counts["over_budget"] += latency_ms > allowed_ms
            self._tally.latencies_ms.append(latency_ms)
        events.append(("receipt", wire.pack("receipt", receipt)))
        return events

    def shed(self, frames: list[Frame]) -> list[Event]:
        """Account for messages that there is no time to search, with one commit for them all."""
        now = time.monotonic()
        self._complain(now, "overload: %d messages were not searched", len(frames))
        messages = [message for frame in frames for message in self._waiting.admit(self._decode(frame), now)]
        receipts = [self._work(message, now, None)[0] for message in messages + self._waiting.release(math.inf)]
        return self._commit() + [("receipt", wire.pack("receipt", receipt)) for receipt in receipts]

    def _work(
        self, message: Message, now: float, go_on: Callable[[], bool] | None
    ) -> tuple[dict[str, Any], float | None]:
        if isinstance(message, wire.End):
            self._streams.end(message)
            return {"status": "done", "reason": None, "stream": message.stream, "end": True}, None
        if isinstance(message, wire.BadMessage):
            known, (status, reason, duration_s) = message.known, Handled("rejected", str(message))
        else:
            known = {"stream": message.stream, "first_ping": message.first_ping, "pings": message.pings}
            if message.source:
                known["source"] = message.source
            if self._begins_a_dive(message, now):
                self._early = self._change_mission(None)
            status, reason, duration_s = self._streams.swath(message, now, go_on)
        self._tally.counts["swaths" if status == "done" else status] += 1
        if status == "rejected":
            self._mission.faults["rejected"] += 1
            self._complain(now, "rejected a message: %s", reason)
        return {"status": status, "reason": reason, **known}, duration_s

    def _complain(self, now: float, text: str, *args: Any) -> None:
        """A stream of bad messages must not fill the disk with log lines."""
        if now >= self._log_at:
            self._log_at = now + _LOG_EVERY_S
            log.warning(text, *args)

    def _commit(self, *, routine: bool = True) -> list[Event]:
        events, self._early = self._early, []
        if (findings := self._streams.take(routine=routine)) is None:
            return events
        records: list[Entry] = []
        for detection in findings.detections:
            contact = self._mission.fuse(detection)
            self._modem.outbox.update(contact)
            records += ("detection", detection.to_dict()), ("contact", contact.to_dict())
        self._tally.counts["detections"] += len(findings.detections)
        for coverage in findings.coverage:
            records.append(("coverage", coverage.to_dict()))
            self._tally.add_coverage(coverage)
            self._mission.cover(coverage)
        notes = [*(("stream", note) for note in findings.notes), *self._faults_note()]
        return events + self.journal.append(records, notes)

    def _faults_note(self) -> list[Entry]:
        if faults := self._streams.take_faults():
            self._mission.faults += faults
            self._tally.counts += faults
        return self._mission.faults_note()

    def _note(self, notes: list[Entry]) -> None:
        if notes:
            self.journal.append([], notes)

    @property
    def has_work(self) -> bool:
        """Whether coverage waits for the detector's check of itself."""
        return self._streams.has_work

    def work(self) -> None:
        """Do a few milliseconds of that check. It is for when no swath waits, and is no part of any one's latency."""
        self._streams.work()

    def settle(self, now: float = 0.0, *, wait: bool = True) -> list[Event]:
        """Store the coverage that is waiting. Without `wait`, only that which `work` has finished."""
        while wait and self.has_work:
            self.work()
        events = self._commit()
        if now > self._faults_at:
            self._faults_at = now + _FAULTS_EVERY_S
            self._note(self._faults_note())
        return events

    def pause_silent(self, now: float) -> list[Event]:
        self._streams.pause_silent(now)
        return self._commit()

    def finish(self) -> list[Event]:
        """Flush every stream, before the daemon stops."""
        return self.release(math.inf) + self._flush()

    def _flush(self) -> list[Event]:
        self._streams.finish_all()
        events = self._commit() + self.journal.retry()
        self._note(self._faults_note())
        return events

    def reload(self, config: Config, model: Model) -> list[Event]:
        """Take the model, and those settings that can change while the daemon runs."""
        events: list[Event] = []
        before = self.model_hash, self.threshold
        detectors = self._detectors(model, config.threshold)
        # New detectors cut each stream in two, and the seabed at the cut is searched less well.
        if (self.model_hash, self.threshold) != before:
            self._streams.replace_detectors(detectors)
            events = self._commit()
        self.config, self.reload_error = self.config.reloaded(config), None
        return events + self._follow_config()

    def _follow_config(self) -> list[Event]:
        config, journal = self.config, self.journal
        journal.limit_bytes = int(config.journal_limit_mib * 2**20) if config.journal_limit_mib else None
        journal.delete_old = config.delete_old_missions
        events = journal.retry()
        # The name starts a mission once, when it is first seen, and not again after a query has started another.
        configured = self._noted_settings.get("mission")
        if config.mission not in (None, configured, journal.mission.name):
            events += self.start_mission(config.mission)
        if config.mission in (None, journal.mission.name):
            configured = config.mission
        if (settings := self._settings(configured)) != self._noted_settings:
            self._noted_settings = settings
            self._note([("settings", settings)])
        return events

    def _settings(self, configured: str | None) -> dict[str, Any]:
        return {"model": self.model_hash, "threshold": self.threshold, "version": __version__, "mission": configured}

    def _begins_a_dive(self, swath: Swath, now: float) -> bool:
        silence_s, self._heard_at = now - self._heard_at, now
        begun = self.journal.last_seq >= (self.journal.mission.first_seq or 1)
        return begun and self._streams.begins_a_dive(swath, self.config.mission_gap_s, silence_s)

    def start_mission(self, name: str | None) -> list[Event]:
        """Flush every stream into the mission that ends. If the disk refuses, that mission goes on."""
        return self.release(math.inf) + self._change_mission(name)

    def _change_mission(self, name: str | None) -> list[Event]:
        events, journal, ended = self._flush(), self.journal, self.journal.mission
        self._mission.faults["unstored"] += journal.lost_records - self._noted_losses
        self._noted_losses = journal.lost_records
        mission = MissionState(self._mission.last_contact)
        settings = self._settings(name if name and name == self.config.mission else self._noted_settings.get("mission"))
        closing: list[Entry] = [("faults", {"counts": dict(+self._mission.faults)})]
        opening = [mission.opening_note(), ("settings", settings), *(("stream", one) for one in self._streams.notes())]
        outbox_note, left_behind = self._modem.opening_note(self.config, time.monotonic())
        events += journal.start_mission(name, closing, [*opening, outbox_note])
        if journal.mission is not ended:
            log.info("mission %s ended", ended.label)
            if left_behind:
                log.warning("the modem's queue is full, and leaves behind %s", count(left_behind, "unsent contact"))
            log.info("mission %s started", journal.mission.label)
            self._mission, self._noted_settings = mission, settings
            self._modem.start_mission(outbox_note)
        return events

    def modem_message(self, now: float) -> tuple[Event, list[int]] | None:
        """The next message for the modem and its contacts, if one is due. Call `modem_sent` once it is published."""
        if not self._modem.is_due(now):
            return None
        self._note(self._modem.refute(self._mission.was_missed_since))
        if (message := self._modem.message(now, self.config, self._health_for_modem())) is None:
            return None
        return ("modem", wire.pack("modem", {"payload": message[0]})), message[1]

    def _health_for_modem(self) -> dict[str, Any]:
        blind = {name.rpartition(":")[2] for name in self._streams.blind_sides()}
        return {
            "mission": self.journal.mission.number,
            "pd": self._tally.fields()["pd"],
            "no_sonar": not self._streams.live,
            "port_blind": "port" in blind,
            "starboard_blind": "starboard" in blind,
            "heading_fault": self._streams.heading_fault() is not None,
            "not_stored": self.journal.error is not None or self.journal.unstored_records > 0,
        }

    def modem_sent(self, contacts: list[int], now: float = 0.0) -> None:
        self._note(self._modem.sent(contacts, now, self.config))

    def modem_came(self) -> None:
        self._modem.driver_came()

    def modem_left(self, now: float) -> None:
        self._note(self._modem.driver_left(now, self.config))

    def answer(self, query: list[bytes]) -> tuple[bytes, list[Event]]:
        """The answer to a query, and the events that it caused."""
        events: list[Event] = []
        try:
            kind, argument = decode_query(query)
            if kind == "since":
                return self.journal.since(argument), events
            if kind == "ack":
                acknowledged, notes = self._modem.acknowledge(argument)
                self._note(notes)
                return wire.pack("ack", {"contacts": acknowledged}), events
            if kind == "pilot":
                if argument.journal != self.journal.id:
                    raise InputError("the pilot follows another journal")
                self._note(self._modem.brief(argument, time.monotonic()))
                return wire.pack("pilot", {}), events
            # A query that is sent again, because its answer was lost, must not start a second mission.
            if kind == "start_mission" and (argument is None or argument != self.journal.mission.name):
                ended, events = self.journal.mission, self.start_mission(argument)
                if self.journal.mission is ended:
                    raise InputError(f"cannot start a mission: {self._journal_error() or 'see the log'}")
            missions = self.journal.missions() if kind == "missions" else [self.journal.current()]
            return wire.pack("missions", {"journal": self.journal.id, "missions": missions}), events
        except (InputError, OSError) as error:
            return wire.pack("error", {"error": str(error)}), events

    def _journal_error(self) -> str | None:
        return (error.strerror or str(error)) if (error := self.journal.error) else None

    def health(self, now: float, queue_bytes: int) -> Event:
        journal, limit = self.journal, self.journal.limit_bytes
        nearly_full = limit is not None and not journal.delete_old and journal.used_bytes > _NEARLY_FULL * limit
        if nearly_full and not self._nearly_full:
            log.warning("the journal is near journal_limit_mib: take ended missions away, or raise the limit")
        self._nearly_full = nearly_full
        return "health", wire.pack("health", {
            **self._tally.fields(),
            **self._waiting.health(now),
            "lost_pings": min(self._streams.lost_pings, 2**63 - 1),
            "contacts": self._mission.contacts,
            "modem_unsent": len(self._modem.outbox),
            "modem_unacknowledged": self._modem.outbox.unacknowledged,
            "sources": self._streams.live,
            "blind_sides": self._streams.blind_sides(),
            "heading_fault": self._streams.heading_fault(),
            "silence_s": self.config.silence_s,
            "queue_bytes": queue_bytes,
            "journal": journal.id,
            "last_seq": journal.last_seq,
            "mission": journal.mission.number,
            "mission_name": journal.mission.name,
            "journal_mib": journal.used_bytes / 2**20,
            "journal_limit_mib": self.config.journal_limit_mib,
            "journal_error": self._journal_error(),
            "unstored": journal.unstored_records,
            "disk_full": journal.error is not None and journal.error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG),
            "model": self.model_hash,
            "threshold": self.threshold,
            "reload_error": self.reload_error,
            "compiled_since_ready": jit_cache.counts["compiled"] + jit_cache.counts["loaded"] - self._compiled,
            "run": self._run,
            "uptime_s": now - self._started,
            "version": __version__,
        })  # fmt: skip

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.journal.close()
