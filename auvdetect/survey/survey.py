"""A survey: the records of one or more dives, with their contacts fused and ranked.

This module loads no reader. Records may come from files (see `survey.loading`) or straight from the wire.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from auvdetect.detect.fusion import fuse
from auvdetect.records import Contact, Coverage, Detection
from auvdetect.survey.dates import PassDates
from auvdetect.survey.ranking import ranked


@dataclass(kw_only=True)
class Survey:
    """What was found and what was searched.

    Attributes:
        name: Where the records came from, for messages.
        threshold: The lowest score that is reported. `-math.inf` if the records do not say.
        model_threshold: The model's own threshold, if known. It says which scores are weak if `threshold` was raised.
        contacts: One for each reported object.
        detections: The reported sightings, of which the contacts were fused. An exported list of contacts has none.
        candidates: Every sighting that was kept: the `detections`, and any weaker ones.
        coverage: The bands of seabed that were searched, and those that were not.
        weak: Whether candidates under the threshold were kept. Only then does a place with none show no weak echo.
        last_id: The highest id that an exported list has used, on rows that are no longer contacts too.
        dates: The days of the passes in `coverage`, and of those left out as too old. Set if it was loaded with a
            greatest age.
        drift_radius_m: The navigation's 95% radius, if overlapping passes showed it to be larger than was stated.
    """

    name: str = ""
    threshold: float = -math.inf
    model_threshold: float | None = None
    contacts: list[Contact] = field(default_factory=list)
    detections: list[Detection] = field(default_factory=list)
    candidates: list[Detection] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    weak: bool = False
    last_id: int = 0
    dates: PassDates = field(default_factory=PassDates)
    drift_radius_m: float | None = None

    @classmethod
    def from_records(
        cls,
        detections: Iterable[Detection],
        coverage: Iterable[Coverage],
        threshold: float = -math.inf,
        *,
        name: str = "",
        contacts: Iterable[Contact] | None = None,
        candidates: Iterable[Detection] | None = None,
        weak: bool = False,
    ) -> Self:
        """Fuse the detections into contacts, and rank those.

        Give `contacts` if the detections are fused already, as a vehicle's are, and `candidates` if sightings weaker
        than the detections were kept as well.
        """
        detections, coverage = list(detections), list(coverage)
        if contacts is None:
            contacts = fuse(detections)
        return cls(
            name=name,
            threshold=threshold,
            contacts=ranked(contacts, detections, coverage, threshold),
            detections=detections,
            candidates=detections if candidates is None else list(candidates),
            coverage=coverage,
            weak=weak,
        )
