"""Areas summed over coverage records."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from auvdetect.records import Coverage
from auvdetect.words import area

# The reasons of pings that swept no new seabed, and so have no area.
STATIONARY = "stationary"
SIDEWAYS = "moving sideways"
RETRACED = "retraced"
NO_PROGRESS = (STATIONARY, SIDEWAYS, RETRACED)


@dataclass
class Totals:
    """Areas summed over coverage records. Seabed that two passes cover counts twice."""

    searched_m2: float = 0.0
    not_searched_m2: dict[str, float] = field(default_factory=dict)  # by reason

    def add(self, record: Coverage) -> None:
        area_m2 = record.area_m2 or 0.0
        if record.searched:
            self.searched_m2 += area_m2
        else:
            reason = record.reason or "unknown"
            self.not_searched_m2[reason] = self.not_searched_m2.get(reason, 0.0) + area_m2

    @property
    def missed_m2(self) -> float:
        """All that was not searched, for any reason."""
        return sum(self.not_searched_m2.values())

    @property
    def covered_m2(self) -> float:
        """All that the swaths passed over, searched or not."""
        return self.searched_m2 + self.missed_m2

    def __add__(self, other: "Totals") -> "Totals":
        not_searched_m2 = dict(self.not_searched_m2)
        for reason, area_m2 in other.not_searched_m2.items():
            not_searched_m2[reason] = not_searched_m2.get(reason, 0.0) + area_m2
        return Totals(self.searched_m2 + other.searched_m2, not_searched_m2)

    def lines(self) -> list[str]:
        """What was searched and what was not, for a summary."""
        not_searched = f"Not searched: {area(self.missed_m2)}"
        if reasons := self._reasons_with_areas():
            not_searched += f" ({', '.join(reasons)})"
        lines = [f"Searched: {area(self.searched_m2)}", not_searched]
        no_progress = [reason for reason in NO_PROGRESS if reason in self.not_searched_m2]
        if no_progress:
            lines.append(f"Some pings swept no new seabed: {', '.join(no_progress)}")
        return lines

    def per_km2(self, alarms: int) -> float | None:
        """Alarms for each km² searched; None if nothing was."""
        return alarms * 1e6 / self.searched_m2 if self.searched_m2 > 0.0 else None

    def _reasons_with_areas(self) -> list[str]:
        """Such as "turn 120 m²", largest first."""
        phrases = []
        for reason, area_m2 in sorted(self.not_searched_m2.items(), key=lambda item: -item[1]):
            if reason in NO_PROGRESS:
                continue
            if area_m2:
                phrases.append(f"{reason} {area(area_m2)}")
            elif reason != "nadir":
                phrases.append(f"{reason} of unknown area")
        return phrases


def totals(records: Iterable[Coverage]) -> Totals:
    """The area searched, and the area not searched for each reason."""
    result = Totals()
    for record in records:
        result.add(record)
    return result
