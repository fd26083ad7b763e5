"""What real sonars and links do to a stream, done on purpose."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from auvdetect.errors import InputError
from auvdetect.onboard import wire
from auvdetect.records import SIDES, Swath

FAULTS = {
    "lose": "a swath never arrives",
    "repeat": "a swath arrives twice",
    "reorder": "a swath arrives after the next one",
    "restart": "the sonar starts a new stream at ping 0, without ending the old one",
    "renumber": "the sonar goes back to ping 0 under the same stream name",
    "range": "the range setting changes between the whole and three quarters",
    "side": "one side is missing from a swath",
    "two-sonars": "a second source sends every swath too",
    "nan": "a swath is float32, with NaN and infinite samples",
    "clock": "the clock jumps by an hour, forward or back",
    "silence": "nothing is sent until the daemon has flushed",
    "overload": "swaths are sent all at once, without waiting for receipts",
    "clutter": "a swath is strewn with highlights and shadows",
    "garbage": "a damaged message comes before a swath",
}
USUAL_EVERY = 20
BURST_BYTES = 128 * 2**20


class Silence(NamedTuple):
    """Send nothing for longer than the daemon waits."""


class Burst(NamedTuple):
    """Send the following messages, up to this many bytes, without waiting."""

    size: int = BURST_BYTES


Step = Swath | wire.End | Silence | Burst | bytes


def parse_faults(texts: Iterable[str]) -> dict[str, int]:
    """`NAME` or `NAME:N`, for once in every N swaths."""
    faults = {}
    for text in texts:
        name, colon, every = text.strip().lower().partition(":")
        if name not in FAULTS:
            raise InputError(f"unknown fault {text!r}; the faults are {', '.join(FAULTS)}")
        if colon and not (every.isdecimal() and len(every) < 10 and int(every) > 0):
            raise InputError(f"fault {text!r}: after the colon comes a whole number of swaths, from 1")
        faults[name] = int(every or USUAL_EVERY)
    return faults


class Injector:
    """Each fault strikes once in every N swaths, at a seeded place, and never the first swath of a stream."""

    def __init__(self, faults: dict[str, int], seed: int = 0) -> None:
        self._faults, self._seed = faults, seed
        self._rng = np.random.default_rng(abs(seed))
        self.counts: Counter[str] = Counter()

    def _strikes(self, index: int) -> set[str]:
        struck = {
            name
            for name, every in self._faults.items()
            if index
            and (index - 1) % every == random.Random(f"{self._seed} {name} {(index - 1) // every}").randrange(every)
        }
        struck |= self._faults.keys() & {"two-sonars"}
        self.counts.update(struck)
        return struck

    def steps(self, swaths: Iterable[Swath]) -> Iterator[Step]:
        """The swaths with their faults, and an `end` for each stream."""
        sonars: dict[str, _Sonar] = {}
        for swath in swaths:
            sonar = sonars.get(swath.source)
            if sonar is None or sonar.stream != swath.stream:
                if sonar is not None:
                    yield from sonar.end()
                sonar = sonars[swath.source] = _Sonar(swath.stream, self._rng)
            yield from sonar.send(swath, self._strikes(sonar.swaths) if self._faults else set())
        for sonar in sonars.values():
            yield from sonar.end()


class _Sonar:
    """One stream, and the faults that last."""

    def __init__(self, stream: str, rng: np.random.Generator) -> None:
        self.stream, self.swaths, self._rng = stream, 0, rng
        self._restarts, self._zero_ping, self._clock_s, self._short_range = 0, 0, 0.0, False
        self._late: list[Swath] = []
        self._ends: dict[str, wire.End] = {}

    def send(self, swath: Swath, faults: set[str]) -> Iterator[Step]:
        self.swaths += 1
        if faults & {"restart", "renumber"}:
            yield from self._release()
            self._restarts += "restart" in faults
            self._zero_ping, self._ends = swath.first_ping, {}
        swath = self._spoil(swath, faults)
        copies = [swath]
        if "two-sonars" in faults:
            copies.append(swath.replace(source=f"{swath.source}second", stream=f"{swath.stream}+second"))
        for copy in copies:
            next_ping = max(copy.first_ping + copy.pings, self._ends.get(copy.source, wire.End("")).next_ping or 0)
            self._ends[copy.source] = wire.End(copy.stream, next_ping, copy.source or None)
        if "silence" in faults:
            yield Silence()
        if "overload" in faults:
            yield Burst()
        if "garbage" in faults:
            frame = wire.encode(swath)
            yield frame[: self._rng.integers(len(frame))]
        if "lose" in faults:
            return
        if "reorder" in faults and not self._late:
            self._late = copies
            return
        yield from copies * (2 if "repeat" in faults else 1)
        yield from self._release()

    def end(self) -> Iterator[Step]:
        yield from self._release()
        yield from self._ends.values()

    def _release(self) -> list[Swath]:
        late, self._late = self._late, []
        return late

    def _spoil(self, swath: Swath, faults: set[str]) -> Swath:
        rng = self._rng
        self._short_range ^= "range" in faults
        if "clock" in faults:
            self._clock_s += rng.choice([-3600.0, 3600.0])
        changes: dict[str, Any] = {}
        if self._restarts:
            changes["stream"] = f"{swath.stream}+{self._restarts}"
        if self._zero_ping:
            changes["first_ping"] = max(swath.first_ping - self._zero_ping, 0)
        if self._clock_s:
            changes["time"] = swath.time + self._clock_s
        sides = {side: echoes for side in SIDES if (echoes := getattr(swath, side)) is not None}
        if self._short_range and swath.samples >= 4 and swath.range_m - swath.start_m >= 1:
            kept = swath.samples * 3 // 4
            changes["range_m"] = swath.start_m + (swath.range_m - swath.start_m) * kept / swath.samples
            sides = {side: echoes[:, :kept] for side, echoes in sides.items()}
            changes |= sides
        for name, spoil in (("clutter", _clutter), ("nan", _holes)):
            if name in faults:
                sides = {side: spoil(echoes, rng) for side, echoes in sides.items()}
                changes |= sides
        if "side" in faults and len(sides) == 2:
            changes[SIDES[rng.integers(2)]] = None
        return swath.replace(**changes) if changes else swath


def _holes(echoes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    spoilt = echoes.astype(np.float32)
    places = rng.integers(spoilt.size, size=spoilt.size // 100 + 1)
    spoilt.flat[places] = rng.choice([math.nan, math.inf, -math.inf], len(places))
    spoilt[rng.integers(len(spoilt))] = math.nan
    return spoilt


def _clutter(echoes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    pings, samples = echoes.shape
    size = max(samples // 80, 1)
    gain = np.ones(echoes.shape, np.float32)
    for _ in range(pings + 8):
        row, column = int(rng.integers(-7, pings)), int(rng.integers(samples // 5, samples))
        rows = slice(max(row, 0), row + 8)
        gain[rows, column : column + size] = 4.0
        gain[rows, column + size : column + 4 * size] = 0.1
    top = np.inf if echoes.dtype.kind == "f" else np.iinfo(echoes.dtype).max
    return np.minimum(echoes * gain, top).astype(echoes.dtype)
