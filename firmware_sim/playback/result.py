"""What a replay measured and received."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from auvdetect.onboard.budget import percentiles
from auvdetect.records import Contact, Coverage, Detection


@dataclass
class ReplayResult:
    """Latencies run from send to receipt, one for each swath that was searched.

    `events` holds all that the daemon published meanwhile; `detections`, `contacts` and `coverage` are this replay's.
    """

    suffix: str
    events: list[tuple[str, dict[str, Any]]] = field(default_factory=list, repr=False)
    receipts: list[dict[str, Any]] = field(default_factory=list, repr=False)
    latencies_ms: list[float] = field(default_factory=list, repr=False)
    budgets_ms: list[float] = field(default_factory=list, repr=False)
    health: dict[str, Any] = field(default_factory=dict, repr=False)
    statuses: Counter[str] = field(default_factory=Counter)
    faults: dict[str, int] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    swaths: int = 0
    pings: int = 0
    resent: int = 0
    covered_s: float = 0.0
    elapsed_s: float = 0.0

    def _own(self, topic: str) -> list[dict[str, Any]]:
        return [body for name, body in self.events if name == topic and self.suffix in body["stream"]]

    @property
    def detections(self) -> list[Detection]:
        # One published while the disk was full comes again once it is stored.
        return [Detection.from_dict(body) for body in {body["id"]: body for body in self._own("detection")}.values()]

    @property
    def coverage(self) -> list[Coverage]:
        return list(dict.fromkeys(Coverage.from_dict(body) for body in self._own("coverage")))

    @property
    def contacts(self) -> list[Contact]:
        """Each contact as it stood at the end."""
        ids, contacts = {body["id"] for body in self._own("detection")}, {}
        for topic, body in self.events:
            if topic == "contact" and not ids.isdisjoint(body["detections"]):
                contacts[body["id"]] = Contact.from_dict(body)
                for ended in body["replaces"]:
                    contacts.pop(ended, None)
        return list(contacts.values())

    @property
    def p50_ms(self) -> float | None:
        return percentiles(self.latencies_ms)["p50_ms"]

    @property
    def p99_ms(self) -> float | None:
        return percentiles(self.latencies_ms)["p99_ms"]

    @property
    def worst_ms(self) -> float | None:
        return percentiles(self.latencies_ms)["worst_ms"]

    @property
    def budget_ms(self) -> float | None:
        """The median of the swaths' budgets."""
        return percentiles(self.budgets_ms)["p50_ms"]

    @property
    def over_budget(self) -> int:
        return sum(latency > budget for latency, budget in zip(self.latencies_ms, self.budgets_ms, strict=True))

    @property
    def within_budget(self) -> bool:
        """Whether p99 is within the budget: at most one swath in a hundred is over its own."""
        return bool(self.latencies_ms) and self.over_budget <= len(self.latencies_ms) // 100

    @property
    def passed(self) -> bool:
        """Within the budget, with nothing refused unless faults were injected."""
        refused = self.statuses["rejected"] or self.statuses["dropped"] > self.resent
        return self.within_budget and (bool(self.faults) or not refused)

    def summary(self) -> dict[str, Any]:
        """The figures, ready for JSON."""
        not_searched: Counter[str] = Counter()
        coverage = self.coverage
        for record in coverage:
            if not record.searched:
                not_searched[record.reason or "unknown"] += record.area_m2 or 0.0  # type: ignore[assignment]
        return {
            "swaths": self.swaths,
            "pings": self.pings,
            **{status: self.statuses[status] for status in ("done", "rejected", "dropped")},
            "resent": self.resent,
            "detections": len(self.detections),
            "contacts": len(self.contacts),
            "searched_m2": sum(record.area_m2 or 0.0 for record in coverage if record.searched),
            "not_searched_m2": dict(not_searched),
            **percentiles(self.latencies_ms),
            "budget_ms": self.budget_ms,
            "over_budget": self.over_budget,
            "within_budget": self.within_budget,
            "passed": self.passed,
            "covered_s": self.covered_s,
            "elapsed_s": self.elapsed_s,
            "faults": self.faults,
            "errors": self.errors,
        }

    def describe(self) -> str:
        """The figures, for a person."""
        figures = self.summary()
        lines = [
            "{swaths:,} swaths, {pings:,} pings: {covered_s:,.0f} s of sonar in {elapsed_s:,.1f} s",
            "receipts: {done:,} done, {rejected:,} rejected, {dropped:,} dropped",
            "{detections:,} detections, {contacts:,} contacts, {searched_m2:,.0f} m2 searched",
        ]
        if self.latencies_ms:
            lines.append("latency: p50 {p50_ms:.2f} ms, p99 {p99_ms:.2f} ms, worst {worst_ms:.2f} ms")
            verdict = "held" if self.within_budget else "BROKEN"
            lines.append("budget {budget_ms:.4g} ms: " + verdict + ", {over_budget:,} swaths over")
        text = [line.format(**figures) for line in lines]
        if self.faults:
            text.insert(1, "faults: " + ", ".join(f"{name} x {count}" for name, count in self.faults.items()))
        return "\n".join(text)
