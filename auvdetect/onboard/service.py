"""The daemon without its sockets: messages go in, and events come out once they are safely stored."""

import errno
import logging
import secrets
import time
from functools import partial
from typing import Any, Self

from auvdetect import __version__
from auvdetect.detect.detector import Detector
from auvdetect.detect.fusion import Fuser
from auvdetect.errors import InputError
from auvdetect.jit import cache as jit_cache
from auvdetect.model import Model
from auvdetect.onboard import modem, wire
from auvdetect.onboard.budget import budget_ms
from auvdetect.onboard.config import Config
from auvdetect.onboard.health import Tally
from auvdetect.onboard.journal import Entry, Event, Journal
from auvdetect.onboard.streams import Handled, Streams
from auvdetect.records import Contact, Detection

_LOG_EVERY_S = 10.0
log = logging.getLogger(__name__)


class Service:
    """Each method that changes something gives the events to publish, in order."""

    def __init__(self, config: Config, model: Model) -> None:
        self._config = config
        self._mounting = {key: value for key in wire.MOUNTING if (value := getattr(config, key))}
        self._streams = Streams(self._detectors(model, config.threshold), config.silence_s)
        self._fuser, self._outbox, self._tally = Fuser(), modem.Outbox(), Tally()
        self._run, self._started = secrets.token_hex(4), time.monotonic()
        self._modem_at = self._log_at = 0.0
        self._compiled = jit_cache.counts["compiled"] + jit_cache.counts["loaded"]
        self.journal = Journal(config.state_folder(), self._recall)
        self._streams.recover()
        self._commit()

    def _detectors(self, model: Model, threshold: float | None) -> "partial[Detector]":
        self.model_hash, self.threshold = model.hash, model.threshold if threshold is None else threshold
        return partial(Detector, model, threshold=threshold)

    def _recall(self, body: dict[str, Any]) -> None:
        if body["type"] == "detection":
            self._fuse(Detection.from_dict(body | {"chip": None}))
        elif body["type"] == "stream":
            self._streams.recall(body)
        elif body["type"] == "modem":
            self._outbox.mark_sent(body["contacts"])

    def _fuse(self, detection: Detection) -> Contact:
        contact = self._fuser.add(detection)
        self._outbox.update(contact)
        return contact

    def handle(self, frame: bytes | memoryview | wire.BadMessage, arrived: float) -> list[Event]:
        """Work through one message that was received at `arrived`, by `time.monotonic`."""
        began = time.monotonic()
        receipt, duration_s = self._work(frame, began, overloaded=False)
        # Coverage alone can wait for `settle`, which keeps the disk out of the receipt's way.
        events = self._commit(routine="end" in receipt)
        now = time.monotonic()
        receipt["compute_ms"] = (now - began) * 1000
        if duration_s is not None:
            latency_ms = (now - arrived) * 1000
            allowed_ms = budget_ms(duration_s, self._config.budget_percent, self._config.budget_min_ms)
            receipt["over_budget"] = latency_ms > allowed_ms
            self._tally.counts["over_budget"] += latency_ms > allowed_ms
            self._tally.latencies_ms.append(latency_ms)
        events.append(("receipt", wire.pack("receipt", receipt)))
        return events

    def shed(self, frames: list[bytes | memoryview | wire.BadMessage]) -> list[Event]:
        """Account for messages that there is no time to search, with one commit for them all."""
        now = time.monotonic()
        self._complain(now, "overload: %d messages were not searched", len(frames))
        receipts = [self._work(frame, now, overloaded=True)[0] for frame in frames]
        return self._commit() + [("receipt", wire.pack("receipt", receipt)) for receipt in receipts]

    def _work(
        self, frame: bytes | memoryview | wire.BadMessage, now: float, *, overloaded: bool
    ) -> tuple[dict[str, Any], float | None]:
        try:
            message = frame if isinstance(frame, wire.BadMessage) else wire.decode(frame, self._mounting)
        except wire.BadMessage as error:
            message = error
        if isinstance(message, wire.End):
            self._streams.end(message)
            return {"status": "done", "reason": None, "stream": message.stream, "end": True}, None
        if isinstance(message, wire.BadMessage):
            known, (status, reason, duration_s) = message.known, Handled("rejected", str(message))
        else:
            known = {"stream": message.stream, "first_ping": message.first_ping, "pings": message.pings}
            if message.source:
                known["source"] = message.source
            status, reason, duration_s = self._streams.swath(message, now, overloaded=overloaded)
        self._tally.counts["swaths" if status == "done" else status] += 1
        if status == "rejected":
            self._complain(now, "rejected a message: %s", reason)
        return {"status": status, "reason": reason, **known}, duration_s

    def _complain(self, now: float, text: str, *args: Any) -> None:
        """A stream of bad messages must not fill the disk with log lines."""
        if now >= self._log_at:
            self._log_at = now + _LOG_EVERY_S
            log.warning(text, *args)

    def _commit(self, *, routine: bool = True) -> list[Event]:
        if (findings := self._streams.take(routine=routine)) is None:
            return []
        records: list[Entry] = []
        for detection in findings.detections:
            records += ("detection", detection.to_dict()), ("contact", self._fuse(detection).to_dict())
        self._tally.counts["detections"] += len(findings.detections)
        for coverage in findings.coverage:
            records.append(("coverage", coverage.to_dict()))
            self._tally.add_coverage(coverage)
        return self.journal.append(records, [("stream", note) for note in findings.notes])

    def settle(self) -> list[Event]:
        """Store the coverage that is waiting."""
        return self._commit()

    def pause_silent(self, now: float) -> list[Event]:
        self._streams.pause_silent(now)
        return self._commit()

    def finish(self) -> list[Event]:
        """Flush every stream, before the daemon stops."""
        self._streams.finish_all()
        return self.journal.retry() + self._commit()

    def use_model(self, model: Model, threshold: float | None) -> list[Event]:
        self._streams.replace_detectors(self._detectors(model, threshold))
        return self._commit()

    def modem_message(self, now: float) -> tuple[Event, list[int]] | None:
        """The next message for the modem and its contacts, if one is due. Call `modem_sent` once it is published."""
        if now < self._modem_at or not self._outbox:
            return None
        self._modem_at = now + self._config.modem_interval_s
        contacts = self._outbox.best()
        return ("modem", wire.pack("modem", {"payload": modem.encode(contacts)})), [one.id for one in contacts]

    def modem_sent(self, contacts: list[int]) -> None:
        self._outbox.mark_sent(contacts)
        self.journal.append([], [("modem", {"contacts": contacts})])

    def answer(self, query: list[bytes]) -> bytes:
        try:
            if len(query) != 1:
                raise InputError("a query is one frame")
            return self.journal.since(wire.decode_query(query[0]))
        except (InputError, OSError) as error:
            return wire.pack("error", {"error": str(error)})

    def health(self, now: float, queue_bytes: int) -> Event:
        error = self.journal.error
        return "health", wire.pack("health", {
            **self._tally.fields(),
            "lost_pings": min(self._streams.lost_pings, 2**63 - 1),
            "contacts": len(self._fuser),
            "modem_unsent": len(self._outbox),
            "sources": self._streams.live,
            "silence_s": self._config.silence_s,
            "queue_bytes": queue_bytes,
            "journal": self.journal.id,
            "last_seq": self.journal.last_seq,
            "journal_error": error and (error.strerror or str(error)),
            "disk_full": error is not None and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG),
            "model": self.model_hash,
            "threshold": self.threshold,
            "compiled_since_ready": jit_cache.counts["compiled"] + jit_cache.counts["loaded"] - self._compiled,
            "run": self._run,
            "uptime_s": now - self._started,
            "version": __version__,
        })  # fmt: skip

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.journal.close()
