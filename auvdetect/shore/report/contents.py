"""What a mission report shows, as plain data. Places are (lon, lat) in degrees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from auvdetect.detect.coverage import Totals
from auvdetect.records import Change, Chip, Contact, Coverage, Detection
from auvdetect.shore.waterfall import Waterfall

MAX_DETECTIONS = 20_000
# The reason given for seabed, between lanes or in the task area, that no record speaks of.
NEVER_REACHED = "never reached"
_YEAR_9999_S = 253_370_764_800

Ring = Sequence[tuple[float, float]]
# By a change's id, its place before and after.
ChangePictures = Mapping[int, tuple[Chip | None, Chip | None]]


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


@dataclass(frozen=True)
class Dropout:
    """Track along which a log holds no pings, between `last_ping` and `next_ping`."""

    last_ping: int
    next_ping: int
    seconds: float | None
    length_m: float

    def describe(self) -> str:
        length = f"{self.length_m:,.1f} m"
        return length if self.seconds is None else f"{self.seconds:,.1f} s and {length}"


@dataclass(frozen=True, kw_only=True)
class ReportedRecording:
    """A file, or one stream of a journal. A stream has no fingerprint and no waterfall.

    An image has `columns`: for each side, the x of its first sample and the step in x to the next.
    """

    stream: str
    fingerprint: str | None = None
    detections: Sequence[Detection] = ()
    coverage: Sequence[Coverage] = ()
    track: Sequence[TrackPoint] = ()
    dropouts: Sequence[Dropout] = ()
    waterfall: Waterfall = field(default_factory=lambda: Waterfall(()))
    columns: dict[str, tuple[int, int]] | None = None

    @property
    def file(self) -> str | None:
        """The file's name without its folder; None for a journal's stream."""
        return Path(self.stream).name if self.fingerprint else None

    @property
    def pings(self) -> int:
        first = min((record.first_ping for record in self.coverage), default=0)
        end = max((record.first_ping + record.pings for record in self.coverage), default=0)
        return end - first

    @property
    def times(self) -> tuple[float, ...]:
        """The first and the last time, or nothing where there is no clock."""
        stamps = [point.time for point in self.track] + [detection.time for detection in self.detections]
        known = [time for time in map(usable_time, stamps) if time is not None]
        return (min(known), max(known)) if known else ()


@dataclass(frozen=True)
class OverlayTile:
    """A grey picture for the map, clear where there is no data. `corners` are top left, top right and bottom left."""

    corners: tuple[tuple[float, float], ...]
    picture: bytes = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class TaskGap:
    """`inside` is a place in the gap. Its `rings` are its outline and then its holes."""

    kind: str
    area_m2: float
    inside: tuple[float, float]
    rings: Sequence[Ring]


@dataclass(frozen=True, kw_only=True)
class TaskResult:
    """The task area and how well it was searched. `gaps` are largest first, and `areas` add up to the whole."""

    name: str
    rings: Sequence[Ring]
    area_m2: float
    areas: Totals
    clearance: float | None
    never_seen: float
    gaps: Sequence[TaskGap]


@dataclass(frozen=True, kw_only=True)
class SeabedSearch:
    """The coverage of all passes together.

    Attributes:
        once: The areas with each place counted once, however many passes saw it.
        never_reached: The outlines of seabed that no record speaks of, in the task area or else between lanes.
        pd: Grey levels are the chance, in per cent, that some pass would have reported a reference mine.
    """

    once: Totals = field(default_factory=Totals)
    never_reached: Sequence[Ring] = ()
    pd: Sequence[OverlayTile] = ()
    task: TaskResult | None = None


class ClearanceStep(NamedTuple):
    """The task area's clearance if every contact from this score up is looked at. None where it is unknown."""

    threshold: float
    clearance: float | None


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What the vehicle chose to do and why, in `text`, and where it was then."""

    place: tuple[float, float] | None
    time: float | None
    text: str


@dataclass(frozen=True)
class ReportedChanges:
    """A comparison with a baseline."""

    records: Sequence[Change]
    pictures: ChangePictures
    summary: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class ReportContents:
    """All that the page is made from.

    Attributes:
        stem: Names the files that the page saves.
        threshold: Where the slider starts.
        lowest_score: Every detection from this score up is present.
        threshold_known: False for a journal that does not record its threshold; `threshold` is then its lowest score.
        journal: The journal's id, if the report is of journals alone.
        clearances: In rising order of threshold, one of which is `threshold`. Empty with no task area.
        routes: The lines that the vehicle was told to follow.
        facts: Rows of (label, text) for the summary.
        problems: Sentences for the banner of warnings.
    """

    title: str = "Mission report"
    stem: str = "mission"
    recordings: Sequence[ReportedRecording]
    contacts: Sequence[Contact]
    model: str
    threshold: float
    lowest_score: float
    threshold_known: bool = True
    journal: str | None = None
    seabed: SeabedSearch = field(default_factory=SeabedSearch)
    clearances: Sequence[ClearanceStep] = ()
    mosaic: Sequence[OverlayTile] = ()
    routes: Sequence[Ring] = ()
    decisions: Sequence[Decision] = ()
    changes: ReportedChanges | None = None
    facts: Sequence[tuple[str, str]] = ()
    problems: Sequence[str] = ()

    @property
    def detections(self) -> list[Detection]:
        return [seen for recording in self.recordings for seen in recording.detections]

    @property
    def coverage(self) -> list[Coverage]:
        return [record for recording in self.recordings for record in recording.coverage]

    @property
    def slider_range(self) -> tuple[float, float]:
        """From a threshold that shows every contact to one that hides them all."""
        scores = [contact.score for contact in self.contacts]
        return min([self.lowest_score, *scores]), max([self.threshold + 0.2, *scores]) + 0.01

    def is_listed(self, contact: Contact) -> bool:
        """Whether the page shows it from the start. What is new is shown however weak it is."""
        return contact.score >= self.threshold or (isinstance(contact, Change) and contact.change == "new")
