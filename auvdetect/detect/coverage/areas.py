"""Areas summed over coverage records."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from auvdetect.records import Coverage
from auvdetect.words import area

# The reasons of pings that swept no new seabed, and so have no area.
NO_PROGRESS = STATIONARY, SIDEWAYS, RETRACED = "stationary", "moving sideways", "retraced"


@dataclass
class Totals:
    """Areas summed over coverage records. Seabed that two passes cover counts twice."""

    searched_m2: float = 0.0
    not_searched_m2: dict[str, float] = field(default_factory=dict)

    def add(self, record: Coverage) -> None:
        if record.searched:
            self.searched_m2 += record.area_m2 or 0.0
        else:
            reason = record.reason or "unknown"
            self.not_searched_m2[reason] = self.not_searched_m2.get(reason, 0.0) + (record.area_m2 or 0.0)

    @property
    def missed_m2(self) -> float:
        """All that was not searched, for any reason."""
        return sum(self.not_searched_m2.values())

    @property
    def covered_m2(self) -> float:
        return self.searched_m2 + self.missed_m2

    def __add__(self, other: "Totals") -> "Totals":
        missed = dict(self.not_searched_m2)
        for reason, area_m2 in other.not_searched_m2.items():
            missed[reason] = missed.get(reason, 0.0) + area_m2
        return Totals(self.searched_m2 + other.searched_m2, missed)

    def lines(self) -> list[str]:
        """What was searched and what was not, for a summary."""
        why = ", ".join(
            f"{reason} {area(area_m2) if area_m2 else 'of unknown area'}"
            for reason, area_m2 in sorted(self.not_searched_m2.items(), key=lambda item: -item[1])
            if reason not in NO_PROGRESS and (area_m2 or reason != "nadir")
        )
        lines = [f"Searched: {area(self.searched_m2)}", f"Not searched: {area(self.missed_m2)}" + (why and f" ({why})")]
        if idle := [reason for reason in NO_PROGRESS if reason in self.not_searched_m2]:
            lines.append(f"Some pings swept no new seabed: {', '.join(idle)}")
        return lines

    def per_km2(self, alarms: int) -> float | None:
        """Alarms for each km² searched; None if nothing was."""
        return alarms * 1e6 / self.searched_m2 if self.searched_m2 > 0.0 else None


def totals(records: Iterable[Coverage]) -> Totals:
    """The area searched, and the area not searched for each reason."""
    result = Totals()
    for record in records:
        result.add(record)
    return result
