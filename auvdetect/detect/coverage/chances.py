"""How many chances a contact had to be seen: the passes that saw it, and those that searched its place and missed."""

from collections.abc import Sequence
from dataclasses import replace

from auvdetect.detect.coverage.index import PlaceIndex
from auvdetect.detect.passes import Visit, same_pass
from auvdetect.records import Contact, Coverage, Detection


def missed_passes(searched: PlaceIndex, contact: Contact, detected_at: Sequence[Visit]) -> list[Coverage] | None:
    """One record for each pass that searched a contact's place and made none of its detections.

    None if the contact has no position.
    """
    if contact.lat is None or contact.lon is None:
        return None
    # On the inside of a bend the swath folds, and several records of one pass cover the place.
    passes: dict[Visit, Coverage] = {}
    for record in searched.containing(contact.lat, contact.lon):
        visit = Visit.of_coverage(record)
        if not any(same_pass(visit, earlier) for earlier in passes):
            passes[visit] = record
    return [record for visit, record in passes.items() if not any(same_pass(visit, seen) for seen in detected_at)]


class ChanceCounter:
    """Fills in `chances` aboard. To bound its memory, it keeps only the latest `records` and `detections`."""

    def __init__(self, records: int = 4096, detections: int = 16_384) -> None:
        self._searched = PlaceIndex(limit=records)
        self._max_detections = detections
        self._visits: dict[int, Visit] = {}  # by the detection's id, oldest first

    def add_coverage(self, record: Coverage) -> None:
        # The index would drop any other record, and the copy that saves memory is slow to make.
        if record.searched and record.outline:
            self._searched.add(replace(record, pd_by_range=None))

    def counted(self, contact: Contact, detection: Detection) -> Contact:
        """The contact that `detection` has just started or joined, with its chances up to now if they are known."""
        self._visits[detection.id] = Visit.of_detection(detection)
        if len(self._visits) > self._max_detections:
            del self._visits[next(iter(self._visits))]
        chances = self.chances_of(contact)
        return contact if chances is None else replace(contact, chances=chances)

    def chances_of(self, contact: Contact) -> int | None:
        """Its chances up to now; None if they are not known."""
        if any(number not in self._visits for number in contact.detections):
            # The pass of a forgotten detection would count as a miss.
            return None
        missed = missed_passes(self._searched, contact, [self._visits[number] for number in contact.detections])
        return None if missed is None else contact.looks + len(missed)
