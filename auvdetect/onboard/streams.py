"""Routes swaths to one detector for each sonar, and accounts for every ping whatever the stream does."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from auvdetect.detect.coverage.heading import HeadingFault
from auvdetect.detect.coverage.reasons import explain
from auvdetect.onboard import wire
from auvdetect.onboard.stream_account import StreamAccount
from auvdetect.records import SIDES, Coverage, Detection, Swath

if TYPE_CHECKING:
    from auvdetect.detect.detector import Detector

REMEMBERED_STREAMS = 256
SILENT_SWATHS = 3
# The work of a swath grows with the seabed that it covers. One that may cover more than this on a side is searched
# in parts, so that the daemon can show signs of life between them.
PART_M2 = 100_000.0
_WIDEST_SPACING_M = 5.0
log = logging.getLogger(__name__)


class Handled(NamedTuple):
    status: str
    reason: str | None = None
    duration_s: float | None = None


class Findings(NamedTuple):
    """What must be stored together: detections, the coverage that they lie in, and the state that accounts for both."""

    detections: list[Detection]
    coverage: list[Coverage]
    notes: list[dict[str, Any]]


@dataclass
class _Sonar:
    detector: "Detector"
    account: StreamAccount | None = None
    # The stream before that one, while its last coverage waits for the detector's check. It stays open until then.
    closing: StreamAccount | None = None
    silent_at: float = 0.0
    blind: dict[str, str] = field(default_factory=dict)
    heading_fault: HeadingFault | None = None

    @property
    def live(self) -> bool:
        return self.account is not None and self.account.state == "open"


def _watch_sides(sonar: _Sonar, stream: str) -> None:
    before, sonar.blind = sonar.blind, sonar.detector.blind_sides()
    for side in SIDES:
        if (reason := sonar.blind.get(side)) == before.get(side):
            continue
        if reason:
            log.warning("stream %r: %s is blind (%s): %s", stream, side, reason, explain(reason))
        else:
            log.warning("stream %r: %s is no longer blind", stream, side)


def _watch_heading(sonar: _Sonar, stream: str) -> None:
    before, fault = sonar.heading_fault, sonar.detector.heading_fault
    sonar.heading_fault = fault
    if fault and not (before and before.cause == fault.cause):
        log.warning("stream %r: %s", stream, fault.advice)


def _work(detector: "Detector") -> list[Detection]:
    detector.work()
    return []


class Streams:
    """Has no clock, socket or file: times are passed in, and results wait for `take`."""

    def __init__(self, new_detector: Callable[[], "Detector"], silence_s: float) -> None:
        self._new_detector, self._silence_s = new_detector, silence_s
        self._sonars: dict[str, _Sonar] = {"": _Sonar(new_detector())}
        self._accounts: dict[tuple[str, str], StreamAccount] = {}
        self._detections: list[Detection] = []
        self._coverage: list[Coverage] = []
        self._changed: dict[StreamAccount, None] = {}
        self._state_changed = False
        self._faults: Counter[str] = Counter()
        self.lost_pings = self._lost_when_taken = 0

    @property
    def live(self) -> int:
        """How many sonars are sending."""
        return sum(sonar.live for sonar in self._sonars.values())

    def blind_sides(self) -> dict[str, str]:
        """Each side of a sending sonar that searches nothing, as `side` or `source:side`, with the reason."""
        sending = ((source, sonar) for source, sonar in self._sonars.items() if sonar.live)
        return {
            f"{source}:{side}" if source else side: reason
            for source, sonar in sending
            for side, reason in sonar.blind.items()
        }

    def heading_fault(self) -> str | None:
        """What is wrong with the heading of a sending sonar, in words."""
        faults = (sonar.heading_fault for sonar in self._sonars.values() if sonar.live)
        return next((fault.advice for fault in faults if fault), None)

    def begins_a_dive(self, swath: Swath, gap_s: float, silence_s: float) -> bool:
        """Whether a swath comes over `gap_s` after all others. The daemon has heard no swath for `silence_s`.

        The sonars' clocks decide if they can, as they run on while the daemon restarts, and through a replay.
        """
        if self.live:
            return False
        newest_by_source = {account.source: account for account in self._accounts.values()}
        verdicts = [account.is_over_by(swath.time.item(0), gap_s) for account in newest_by_source.values()]
        return bool(verdicts) and all(silence_s > gap_s if verdict is None else verdict for verdict in verdicts)

    def notes(self) -> list[dict[str, Any]]:
        """All that `recall` needs to carry on from here."""
        return [account.to_note() for account in self._accounts.values()]

    def take_faults(self) -> Counter[str]:
        """Counts of `repeated` swaths and `clock_jumps` since the last call."""
        faults, self._faults = self._faults, Counter()
        return faults

    def recall(self, note: dict[str, Any]) -> None:
        """Take in a note of an earlier run."""
        self._remember(StreamAccount.from_note(note))

    def recover(self) -> None:
        """After the last `recall`: the pings that a detector held when that run died were not searched."""
        for account in self._accounts.values():
            if account.state == "open":
                self.lost_pings += account.next_ping - min(account.covered.values())
                self._coverage += account.give_up(account.next_ping, "crash")
                self._set_state(account, "crashed")

    def take(self, *, routine: bool = True) -> Findings | None:
        """What has come about since the last call, if any of it must be stored.

        Without `routine`, the ordinary coverage of an unbroken stream is no reason to take anything yet.
        """
        gap = self.lost_pings != self._lost_when_taken
        if not (self._detections or self._state_changed or (self._coverage and (routine or gap))):
            return None
        self._lost_when_taken = self.lost_pings
        findings = Findings(self._detections, self._coverage, [account.take_note() for account in self._changed])
        self._detections, self._coverage, self._changed, self._state_changed = [], [], {}, False
        return findings

    def swath(self, swath: Swath, now: float, go_on: Callable[[], bool] | None) -> Handled:
        """Search a swath or, without `go_on`, only account for it. That is asked between the parts of a long one."""
        if (sonar := self._sonar_for(swath.source)) is None:
            return Handled("rejected", f"more than {wire.MAX_SOURCES} sources are sending")
        account = self._accounts.get((swath.source, swath.stream)) or self._begin(swath, swath.first_ping)
        if swath.first_ping < account.next_ping:
            if (restart := account.restarted_at(swath)) is not None:
                log.warning("stream %r: the ping numbers started again", swath.stream)
                self._finish(sonar)
                account = self._begin(swath, restart)
            else:
                if overtaken := account.overtaken(swath):
                    self.lost_pings += overtaken[0].pings
                    self._coverage += overtaken
                    self._changed[account] = None
                if swath.first_ping + swath.pings <= account.next_ping:
                    self._faults["repeated"] += 1
                    return Handled("dropped", "repeated or late")
                swath = swath.part(account.next_ping - swath.first_ping, swath.pings)
        self.lost_pings += swath.first_ping - account.next_ping
        if sonar.account is not account:
            self._finish(sonar, wait=sonar.closing is not None)
            self._pass_over(account, swath.first_ping)
            sonar.account = account
        self._set_state(account, "open")
        account.advance(swath)
        duration_s = account.pace.duration_s(swath)
        sonar.silent_at = now + max(self._silence_s, SILENT_SWATHS * duration_s)
        if jumps := account.clock_jumps(swath, duration_s / swath.pings):
            self._faults["clock_jumps"] += jumps
        swath.stream = account.label
        return Handled(*self._search(sonar, account, swath, go_on), duration_s)

    def _search(
        self, sonar: _Sonar, account: StreamAccount, swath: Swath, go_on: Callable[[], bool] | None
    ) -> tuple[str, str | None]:
        step = int(PART_M2 / (swath.range_m * (swath.ping_spacing_m or _WIDEST_SPACING_M)))
        for start in range(0, swath.pings, step):
            overloaded = go_on is None or (start and not go_on())
            # That may have stored the account, which the next part changes again.
            self._changed[account] = None
            if overloaded:
                left = swath.pings - start
                self.lost_pings += left
                self._run(sonar, sonar.detector.skip, swath.stream, swath.first_ping + start, left, "overload")
                return "dropped", "overload"
            part = swath if swath.pings <= step else swath.part(start, start + step)
            if not self._run(sonar, sonar.detector.push, part, wait=False):
                return "rejected", "the detector failed"
            _watch_sides(sonar, account.name)
            _watch_heading(sonar, account.name)
        return "done", None

    @property
    def has_work(self) -> bool:
        """Whether a detector has yet to check itself on pings that it has searched."""
        return any(sonar.account and sonar.detector.has_work for sonar in self._sonars.values())

    def work(self) -> None:
        """Do a few milliseconds of that."""
        for sonar in self._sonars.values():
            if sonar.account and sonar.detector.has_work:
                self._changed[sonar.account] = None
                self._run(sonar, _work, sonar.detector, wait=False)
                return

    def end(self, end: wire.End) -> None:
        for account in list(self._accounts.values()):
            if account.name != end.stream or end.source not in (None, account.source):
                continue
            until = max(end.next_ping or 0, account.next_ping)
            self.lost_pings += until - account.next_ping
            sonar = self._sonars.get(account.source)
            if sonar is not None and sonar.closing is account:
                self._run(sonar, _work, sonar.detector)
            if sonar is not None and sonar.account is account:
                account.next_ping = until
                self._finish(sonar)
            else:
                self._pass_over(account, until)

    def pause_silent(self, now: float) -> None:
        """Give out what the detectors of silent sonars hold."""
        for sonar in self._sonars.values():
            if (account := sonar.account) and sonar.live and now >= sonar.silent_at:
                log.warning("stream %r: silent after ping %d", account.name, account.next_ping - 1)
                self._run(sonar, sonar.detector.pause)
                self._set_state(account, "closed")

    def finish_all(self) -> None:
        for sonar in self._sonars.values():
            self._finish(sonar)

    def replace_detectors(self, new_detector: Callable[[], "Detector"]) -> None:
        """Flush every stream; each carries on with a new detector."""
        self.finish_all()
        self._new_detector = new_detector
        self._sonars = {"": _Sonar(new_detector())}

    def _sonar_for(self, source: str) -> _Sonar | None:
        sonar = self._sonars.get(source)
        if sonar is not None and sonar.live:
            return sonar
        if self.live >= wire.MAX_SOURCES:
            if source:
                return None
            # Stray names must not lock out a vehicle's only sonar, which gives none.
            sending = [other for other in self._sonars.values() if other.live]
            self._finish(min(sending, key=lambda other: other.silent_at))
        if sonar is not None:
            return sonar
        if len(self._sonars) < wire.MAX_SOURCES:
            sonar = _Sonar(self._new_detector())
        else:
            # The detector of a sonar that has stopped serves the new one.
            stopped = next(name for name, other in self._sonars.items() if not other.live)
            sonar = self._sonars.pop(stopped)
            self._finish(sonar)
        self._sonars[source] = sonar
        return sonar

    def _begin(self, swath: Swath, first_ping: int) -> StreamAccount:
        used = (other.number for other in self._accounts.values() if other.name == swath.stream)
        account = StreamAccount(
            source=swath.source,
            name=swath.stream,
            number=max(used, default=0) + 1,
            first_ping=first_ping,
            next_ping=first_ping,
            covered=dict.fromkeys(SIDES, first_ping),
        )
        self._remember(account)
        return account

    def _remember(self, account: StreamAccount) -> None:
        key = account.source, account.name
        self._accounts.pop(key, None)
        self._accounts[key] = account
        if len(self._accounts) > REMEMBERED_STREAMS:
            held = [sonar.account for sonar in self._sonars.values()]
            idle = (key for key, old in self._accounts.items() if old.state != "open" and old not in held)
            del self._accounts[next(idle, next(iter(self._accounts)))]

    def _pass_over(self, account: StreamAccount, until: int) -> None:
        """Account for pings that were missed while no detector had the stream."""
        if records := account.give_up(until, "crash" if account.state == "crashed" else "lost pings"):
            self._coverage += records
            self._changed[account] = None

    def _set_state(self, account: StreamAccount, state: str) -> None:
        self._changed[account] = None
        if account.state != state:
            account.state, self._state_changed = state, True
            account.stamp = None

    def _finish(self, sonar: _Sonar, *, wait: bool = True) -> None:
        """Without `wait`, the caller must give the sonar its next stream, whose `work` finishes this one's check."""
        if (account := sonar.account) is not None:
            self._run(sonar, sonar.detector.flush, account.next_ping, wait=wait)
            if sonar.detector.has_work:
                sonar.closing, self._changed[account] = account, None
            else:
                self._set_state(account, "closed")
            sonar.account, sonar.blind = None, {}

    def _run(self, sonar: _Sonar, call: Callable[..., list[Detection]], *args: Any, wait: bool = True) -> bool:
        """Without `wait`, the detector's check of itself is left to `work`, and so is the coverage that needs it."""
        account, closing = sonar.account, sonar.closing
        assert account is not None
        try:
            detections, coverage = call(*args), sonar.detector.take_coverage(wait=wait)
        except Exception:
            # Whatever one swath did to a detector, the rest of the dive must still be searched.
            log.exception("stream %r: the detector failed before ping %d", account.name, account.next_ping)
            for failed in filter(None, (closing, account)):
                self.lost_pings += failed.next_ping - min(failed.covered.values())
                self._coverage += failed.give_up(failed.next_ping, "detector fault")
                self._set_state(failed, "closed")
            sonar.detector, sonar.account, sonar.closing = self._new_detector(), None, None
            return False
        self._detections += detections
        self._coverage += coverage
        for record in coverage:
            owner = closing if closing and record.stream == closing.label else account
            owner.covered[record.side] = max(owner.covered[record.side], record.first_ping + record.pings)
            self._changed[owner] = None
        if closing and not sonar.detector.has_work:
            self._set_state(closing, "closed")
            sonar.closing = None
        return True
