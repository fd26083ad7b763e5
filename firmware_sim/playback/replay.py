"""Playing sonar to a daemon, as a vehicle would, and timing its answers."""

import itertools
import math
import os
import secrets
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from auvdetect.errors import InputError, InputWarning
from auvdetect.onboard import budget, wire
from auvdetect.onboard.sockets import ClientKeys
from auvdetect.records import Swath
from firmware_sim.playback.faults import Burst, Injector, Silence, Step, parse_faults
from firmware_sim.playback.link import Link, Message
from firmware_sim.playback.result import ReplayResult

if TYPE_CHECKING:
    from auvdetect.formats import InputOptions

__all__ = ["ReplayResult", "replay"]


def replay(
    inputs: Any,
    *,
    speed: float | str = 1.0,
    swath_pings: int = 32,
    swaths: str = wire.SWATHS,
    events: str = wire.EVENTS,
    budget_ms: float | None = None,
    faults: Iterable[str] = (),
    seed: int = 0,
    options: "InputOptions | None" = None,
    keys: ClientKeys | None = None,
    timeout_s: float = 30.0,
    on_event: Callable[[str, dict[str, Any]], None] | None = None,
) -> ReplayResult:
    """Play a path, a simulated mission, or an iterable of paths, missions or swaths, to a running daemon.

    `speed` is a multiple of real time, or "max". A swath is sent when the one before it has its receipt, so nothing is
    lost at any speed, and no latency includes the time taken to read or simulate. Swaths over the wire's limits are
    split. A file that cannot be read is named in the result's `errors`, unless nothing at all could be played.
    """
    rate = rate_of(speed)
    if budget_ms is not None and not budget_ms >= 0:
        raise InputError("the budget must be 0 ms or more")
    if swath_pings < 1:
        raise InputError("a swath must have at least one ping")
    injector = Injector(parse_faults([faults] if isinstance(faults, str) else faults), seed)
    result = ReplayResult(suffix=f"@{secrets.token_hex(4)}")
    steps = injector.steps(read_inputs(inputs, swath_pings, options, result))
    if (first := next(steps, None)) is None:
        raise InputError("; ".join(result.errors) or "there is nothing to replay")

    def keep(topic: str, body: dict[str, Any]) -> None:
        result.events.append((topic, body))
        if on_event is not None:
            on_event(topic, body)

    with Link(swaths, events, keys, timeout_s, keep) as link:
        began = time.monotonic()
        _Player(link, result, rate, budget_ms).play(itertools.chain([first], steps))
        result.elapsed_s, result.health, result.resent = time.monotonic() - began, link.health, link.resent
    result.faults = dict(injector.counts)
    return result


def rate_of(speed: float | str) -> float:
    try:
        rate = math.inf if str(speed).lower() == "max" else float(speed)
    except ValueError:
        rate = math.nan
    if not rate > 0:
        raise InputError(f"the speed must be a multiple of real time above 0, or max, not {speed!r}")
    return rate


def read_inputs(inputs: Any, swath_pings: int, options: "InputOptions | None", result: ReplayResult) -> Iterator[Swath]:
    """Every input's swaths, each stream under a name that is new."""
    alone = isinstance(inputs, str | os.PathLike | Swath) or hasattr(inputs, "swaths")
    uses: dict[str, int] = defaultdict(int)
    has_warned = False
    for item in [inputs] if alone else inputs:
        if isinstance(item, Swath):
            yield _renamed(item, result.suffix)
            continue
        for reader in _readers(item, options):
            suffix = ""
            try:
                for swath in reader(swath_pings):
                    if not suffix:
                        uses[swath.stream] += 1
                        suffix = result.suffix + (f"-{uses[swath.stream]}" if uses[swath.stream] > 1 else "")
                    if swath.assumed_scale and not has_warned:
                        _warn_of_assumed_scale(options)
                        has_warned = True
                    yield _renamed(swath, suffix)
            except InputError as error:
                result.errors.append(str(error))


def _readers(item: Any, options: "InputOptions | None") -> list[Callable[[int], Iterable[Swath]]]:
    if hasattr(item, "swaths"):
        return [item.swaths]
    from auvdetect.formats import InputOptions, find_inputs

    return [partial((options or InputOptions()).read, path) for path in find_inputs([item])]


def _warn_of_assumed_scale(options: "InputOptions | None") -> None:
    from auvdetect.formats import InputOptions

    flags = " and ".join((options or InputOptions()).missing_scale_flags())
    warnings.warn(f"the daemon will state no Pd for an image of unknown scale; give {flags}", InputWarning, 2)


def _renamed(swath: Swath, suffix: str) -> Swath:
    name = swath.stream.encode("utf-8", "backslashreplace").decode()
    return swath.replace(stream=name[-(wire.MAX_NAME_CHARS - 64) :] + suffix)


class _Player:
    def __init__(self, link: Link, result: ReplayResult, rate: float, budget_ms: float | None) -> None:
        self._link, self._result, self._rate, self._budget_ms = link, result, rate, budget_ms
        self._paces: dict[str, budget.Pace] = defaultdict(budget.Pace)
        # For each source, when its last swath was due.
        self._clocks: dict[str, float] = {}
        self._due = time.monotonic()
        self._held: list[Message] = []
        self._burst_bytes = 0
        self._longest_s = 0.0

    def play(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if isinstance(step, Swath):
                most = wire.most_pings(step)
                for start in range(0, step.pings, most):
                    self._swath(step if step.pings <= most else step.part(start, start + most))
            elif isinstance(step, wire.End):
                self._paces.pop(step.stream, None)
                self._send(Message(wire.encode(step), step.stream))
            elif isinstance(step, Burst):
                self._burst_bytes = self._burst_bytes or step.size
            elif isinstance(step, Silence):
                self._release()
                self._link.idle(max(self._link.health.get("silence_s", 10.0), 3 * self._longest_s) + 0.5)
                self._due, self._clocks = time.monotonic(), {}
            else:
                self._send(Message(step))
        self._release()

    def _swath(self, swath: Swath) -> None:
        duration_s = self._paces[swath.stream].duration_s(swath)
        self._longest_s = max(self._longest_s, duration_s)
        self._result.swaths += 1
        self._result.pings += swath.pings
        self._result.covered_s += duration_s
        # A swath leaves the sonar when its last ping is made; the first is not waited for. Sources ping side by side.
        due = self._clocks[swath.source] + duration_s / self._rate if swath.source in self._clocks else self._due
        self._due = self._clocks[swath.source] = due
        self._send(Message(wire.encode(swath), swath.stream, swath.first_ping, duration_s))

    def _send(self, message: Message) -> None:
        self._held.append(message)
        self._burst_bytes = max(self._burst_bytes - len(message.frame), 0)
        if not self._burst_bytes:
            self._release()

    def _release(self) -> None:
        held, self._held, self._burst_bytes = self._held, [], 0
        if (wait_s := self._due - time.monotonic()) > 0:
            self._link.idle(wait_s)
        result = self._result
        for message, receipt, latency_ms in self._link.exchange(held):
            result.receipts.append(receipt)
            if not receipt.get("end"):
                result.statuses[receipt["status"]] += 1
            if receipt["status"] == "done" and message.duration_s is not None:
                result.latencies_ms.append(latency_ms)
                allowed_ms = budget.budget_ms(message.duration_s) if self._budget_ms is None else self._budget_ms
                result.budgets_ms.append(allowed_ms)
