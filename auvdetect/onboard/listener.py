"""Following a daemon's events without losing a stored record."""

import warnings
from collections.abc import Collection, Generator, Iterator
from typing import Any

import zmq

from auvdetect.errors import InputError, InputWarning
from auvdetect.onboard import wire
from auvdetect.onboard.sockets import ClientKeys, client

PATIENCE_S = 5.0


class NoAnswer(InputError):
    """No daemon answered in time."""


def records_since(
    queries: str, seq: int = 0, *, keys: ClientKeys | None = None, timeout_s: float = PATIENCE_S
) -> Iterator[dict[str, Any]]:
    """The journal's records above `seq`, page by page."""
    with zmq.Context() as context, client(context, zmq.REQ, queries, keys, sndtimeo=int(timeout_s * 1000)) as sock:
        while True:
            try:
                sock.send(wire.pack("since", {"seq": seq}))
                answered = sock.poll(int(timeout_s * 1000))
            except zmq.Again:
                answered = False
            if not answered:
                raise NoAnswer(f"{queries}: no daemon answered within {timeout_s:g} s")
            page = wire.unpack(sock.recv())
            if "records" not in page:
                raise InputError(f"{queries}: {page.get('error', 'not an answer to the query')}")
            yield from page["records"]
            if not page["more"] or not page["records"]:
                return
            seq = page["records"][-1]["seq"]


def listen(
    events: str = wire.EVENTS,
    queries: str = wire.QUERIES,
    *,
    since: int | None = None,
    topics: Collection[str] = wire.RECORD_TOPICS,
    keys: ClientKeys | None = None,
) -> Generator[dict[str, Any], None, None]:
    """Events for ever, each with its `type`: first the stored records above `since`, if given, then the live ones.

    A stored record comes once and in order. Those missed, as while the daemon restarts, are fetched from `queries`.
    """
    cursor = _Cursor(queries, since, keys)
    trouble = None
    with zmq.Context() as context, client(context, zmq.SUB, events, keys, rcvhwm=20_000, heartbeat_ivl=5000) as sock:
        # Every record moves the cursor, wanted or not.
        for topic in {*topics, *wire.RECORD_TOPICS, "health"}:
            sock.subscribe(topic)
        while True:
            if not sock.poll(int(PATIENCE_S * 1000)):
                warnings.warn(f"{events}: nothing from a daemon for {PATIENCE_S:g} s; still listening", InputWarning, 2)
                sock.poll()
            name, *frames = sock.recv_multipart()
            try:
                body = wire.unpack(frames[0] if frames else b"") | {"type": name.decode("ascii", "replace")}
            except InputError as error:
                warnings.warn(f"{events}: passed over an event: {error}", InputWarning, 2)
                continue
            if body["type"] == "health" and body.get("journal_error") != trouble:
                trouble = body.get("journal_error")
                if trouble:
                    warnings.warn(f"the daemon cannot store its journal: {trouble}", InputWarning, 2)
            yield from (event for event in cursor.follow(body) if event["type"] in topics)


class _Cursor:
    """The last stored record that was given out."""

    def __init__(self, queries: str, seq: int | None, keys: ClientKeys | None) -> None:
        self._queries, self._seq, self._keys = queries, seq, keys
        self._journal: str | None = None

    def follow(self, body: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """The records missed before `body`, then `body` unless it has been given already."""
        seq = body.get("seq")
        before = body.get("last_seq") if seq is None else seq - 1
        if before is None:
            yield body
            return
        if self._journal not in (None, body.get("journal")):
            warnings.warn("the daemon has a new journal; following it from its start", InputWarning, 2)
            self._seq = 0
        elif self._journal is None and self._seq is not None and self._seq > (seq or before):
            warnings.warn(f"the journal ends at seq {seq or before}, before {self._seq}", InputWarning, 2)
            self._seq = None
        self._journal = body.get("journal")
        if self._seq is None:
            self._seq = before
        if self._seq < before:
            yield from self._fetch(before)
        if seq is None or seq > self._seq:
            self._seq = seq or self._seq
            yield body

    def _fetch(self, until: int) -> Iterator[dict[str, Any]]:
        assert self._seq is not None
        try:
            for record in records_since(self._queries, self._seq, keys=self._keys):
                if record["journal"] != self._journal:
                    raise NoAnswer(f"{self._queries} belongs to another daemon")
                self._seq = record["seq"]
                yield record
        except NoAnswer as error:
            warnings.warn(f"records {self._seq + 1} to {until} were missed: {error}", InputWarning, 2)
        self._seq = max(self._seq, until)
