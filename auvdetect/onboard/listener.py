"""Following a daemon's events without losing a stored record."""

import warnings
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import zmq

from auvdetect.errors import InputError, InputWarning
from auvdetect.onboard import wire
from auvdetect.onboard.sockets import ClientKeys, client

PATIENCE_S = 5.0


class NoAnswer(InputError):
    """No daemon answered in time."""


def ask(
    queries: str, kind: str, *, keys: ClientKeys | None = None, timeout_s: float = PATIENCE_S, **fields: Any
) -> dict[str, Any]:
    """The daemon's answer to one query. An answer that is an error is raised as an `InputError`."""
    with asker(queries, keys, timeout_s) as ask_daemon:
        return ask_daemon(kind, fields)


@contextmanager
def asker(
    queries: str, keys: ClientKeys | None, timeout_s: float = PATIENCE_S
) -> Iterator[Callable[[str, dict[str, Any]], dict[str, Any]]]:
    """`ask` over one connection, as a function of the kind and the fields. It is of no use after a `NoAnswer`."""
    patience_ms = int(timeout_s * 1000)

    def ask_daemon(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
        try:
            sock.send(wire.pack(kind, fields))
            answer = wire.unpack_event(sock.recv())
        except zmq.Again:
            raise NoAnswer(f"{queries}: no daemon answered within {timeout_s:g} s") from None
        if "error" in answer:
            raise InputError(f"{queries}: {answer['error']}")
        return answer

    with (
        zmq.Context() as context,
        client(context, zmq.REQ, queries, keys, sndtimeo=patience_ms, rcvtimeo=patience_ms) as sock,
    ):
        yield ask_daemon


def records_since(
    queries: str, seq: int = 0, *, keys: ClientKeys | None = None, timeout_s: float = PATIENCE_S
) -> Iterator[dict[str, Any]]:
    """The journal's records above `seq`, page by page. A warning tells of any that it no longer holds."""
    with asker(queries, keys, timeout_s) as ask_daemon:
        while True:
            if "records" not in (page := ask_daemon("since", {"seq": seq})):
                raise InputError(f"{queries}: not an answer to the query")
            for record in page["records"]:
                if record["seq"] > seq + 1:
                    _warn_gone(seq + 1, record["seq"] - 1)
                seq = record["seq"]
                yield record
            if not page["more"] or not page["records"]:
                if seq < page.get("last_seq", 0):
                    _warn_gone(seq + 1, page["last_seq"])
                return


def _warn_gone(first: int, last: int) -> None:
    warnings.warn(f"records {first} to {last} are no longer in the journal: taken away, or damaged", InputWarning, 3)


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
    return follow(events, keys, Cursor(queries, since, keys), topics)


def stored(
    queries: str, seq: int, topics: Collection[str], keys: ClientKeys | None
) -> Generator[dict[str, Any], None, None]:
    return (record for record in records_since(queries, seq, keys=keys) if record["type"] in topics)


def next_health(events: str, keys: ClientKeys | None = None) -> dict[str, Any]:
    with zmq.Context() as context, client(context, zmq.SUB, events, keys, subscribe=b"health") as sock:
        if not sock.poll(int(PATIENCE_S * 1000)):
            raise NoAnswer(f"{events}: nothing from a daemon within {PATIENCE_S:g} s")
        return wire.unpack_event(sock.recv_multipart()[-1])


def follow(
    events: str, keys: ClientKeys | None, cursor: "Cursor", topics: Collection[str]
) -> Generator[dict[str, Any], None, None]:
    """`listen`, for a daemon whose two sockets may take different keys."""
    trouble = None
    # No heartbeats: libzmq aborts if one falls due while the queue is full. The client's keep-alives find a dead link.
    with zmq.Context() as context, client(context, zmq.SUB, events, keys, rcvhwm=20_000) as sock:
        # Every record moves the cursor, wanted or not.
        for topic in {*topics, *wire.RECORD_TOPICS, "health"}:
            sock.subscribe(topic)
        while True:
            if not sock.poll(int(PATIENCE_S * 1000)):
                warnings.warn(f"{events}: nothing from a daemon for {PATIENCE_S:g} s; still listening", InputWarning, 2)
                sock.poll()
            name, *frames = sock.recv_multipart()
            try:
                body = wire.unpack_event(frames[0] if frames else b"") | {"type": name.decode("ascii", "replace")}
            except InputError as error:
                warnings.warn(f"{events}: passed over an event: {error}", InputWarning, 2)
                continue
            if body["type"] == "health" and body.get("journal_error") != trouble:
                trouble = body.get("journal_error")
                if trouble:
                    warnings.warn(f"the daemon cannot store its journal: {trouble}", InputWarning, 2)
            yield from (event for event in cursor.follow(body) if event["type"] in topics)


class Cursor:
    """The last stored record that was given out.

    If the daemon does not answer for the records of a gap, a cursor that `may_miss` warns and goes on. Any other
    raises `NoAnswer`, and asks again at the next event.
    """

    def __init__(self, queries: str, seq: int | None, keys: ClientKeys | None, *, may_miss: bool = True) -> None:
        self._queries, self._seq, self._keys, self._may_miss = queries, seq, keys, may_miss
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
            if not self._may_miss:
                raise
            warnings.warn(f"records {self._seq + 1} to {until} were missed: {error}", InputWarning, 2)
        self._seq = max(self._seq, until)
