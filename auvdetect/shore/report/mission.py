"""What a mission report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from auvdetect.records import Change, Chip, Contact, Coverage, Detection
from auvdetect.shore.report.overlay import OverlayTile
from auvdetect.shore.report.seabed import Seabed
from auvdetect.shore.waterfall import Waterfall

MAX_DETECTIONS = 20_000
_YEAR_9999_S = 253_370_764_800


def usable_time(time: float | None) -> float | None:
    """None for a clock so wrong that no calendar holds it."""
    return time if time is not None and 0 <= time < _YEAR_9999_S else None


@dataclass(frozen=True, kw_only=True)
class TrackPoint:
    """The transducer at one ping. `position_error_m` is the 95% radius of an object marked by hand beside it."""

    ping: int
    time: float | None = None
    lat: float | None = None
    lon: float | None = None
    heading_deg: float | None = None
    altitude_m: float | None = None
    water_depth_m: float | None = None
    position_error_m: float | None = None


@dataclass(frozen=True, kw_only=True)
class Source:
    """A file, or one stream of a journal. A stream has no fingerprint and no waterfall.

    An image has `columns`: for each side, the x of its first sample and the step in x to the next.
    """

    stream: str
    fingerprint: str | None = None
    detections: Sequence[Detection] = ()
    coverage: Sequence[Coverage] = ()
    track: Sequence[TrackPoint] = ()
    waterfall: Waterfall = field(default_factory=lambda: Waterfall(()))
    columns: dict[str, tuple[int, int]] | None = None

    @property
    def file(self) -> str | None:
        return Path(self.stream).name if self.fingerprint else None

    @property
    def pings(self) -> int:
        ends = [ping for record in self.coverage for ping in (record.first_ping, record.first_ping + record.pings)]
        return max(ends, default=0) - min(ends, default=0)

    @property
    def times(self) -> tuple[float, ...]:
        """The first and the last time, or nothing where there is no clock."""
        stamps = [point.time for point in self.track] + [detection.time for detection in self.detections]
        known = [time for time in map(usable_time, stamps) if time is not None]
        return (min(known), max(known)) if known else ()


@dataclass(frozen=True)
class Changes:
    """A comparison with a baseline. `pictures` has, by a change's id, its place before and after."""

    records: Sequence[Change]
    pictures: Mapping[int, tuple[Chip | None, Chip | None]]
    summary: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Mission:
    """Every detection from `lowest_score` up is present; the slider starts at `threshold`.

    `stem` names the files that the page saves, and `facts` and `problems` are shown to the operator.
    `threshold_known` is false for a journal that does not record its threshold; then `threshold` is its lowest score.
    """

    title: str = "Mission report"
    stem: str = "mission"
    recordings: Sequence[Source]
    contacts: Sequence[Contact]
    model: str
    threshold: float
    lowest_score: float
    threshold_known: bool = True
    journal: str | None = None
    seabed: Seabed = field(default_factory=Seabed)
    mosaic: Sequence[OverlayTile] = ()
    changes: Changes | None = None
    facts: Sequence[tuple[str, str]] = ()
    problems: Sequence[str] = ()

    @property
    def detections(self) -> list[Detection]:
        return [seen for recording in self.recordings for seen in recording.detections]

    @property
    def coverage(self) -> list[Coverage]:
        return [record for recording in self.recordings for record in recording.coverage]

    def lists(self, contact: Contact) -> bool:
        """Whether the page shows it from the start. What is new is shown however weak it is."""
        return contact.score >= self.threshold or (isinstance(contact, Change) and contact.change == "new")
