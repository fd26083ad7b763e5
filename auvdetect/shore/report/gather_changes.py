"""A comparison with a baseline, and the register of ids, brought into a report's contacts."""

from dataclasses import replace

from auvdetect.shore.report.mission import Changes, Mission
from auvdetect.survey.changes import Comparison
from auvdetect.survey.changes.pictures import before_and_after
from auvdetect.survey.ids import Register

# Pairs of pictures. They go by rank, so what has changed is the last to lose them.
MAX_PICTURED = 3000


def with_changes(mission: Mission, comparison: Comparison, register: Register) -> Mission:
    """Contacts take the ids and the order of `auvdetect changes`; the weaker ones follow."""
    listed = {contact.id: contact for contact in mission.contacts}
    own = {
        change.id: listed[number].detections for number, change in comparison.by_contact_id.items() if number in listed
    }
    here = [change for change in comparison.changes if change.seen_in != "baseline"]
    # A new object may have scored under the threshold, and under all that the report would otherwise hold.
    faint = {number for change in here if change.id not in own for number in change.detections}
    lacking = faint - {seen.id for seen in mission.detections}
    extra = [seen for seen in comparison.surveys[0].candidates if seen.id in lacking]
    recordings = [
        replace(part, detections=[*part.detections, *(seen for seen in extra if seen.stream == part.stream)])
        for part in mission.recordings
    ]
    changed = [
        replace(change, detections=tuple(n for n in own[change.id] if n not in faint)) if change.id in own else change
        for change in here
    ]
    weaker = [
        contact
        for contact in mission.contacts
        if contact.id not in comparison.by_contact_id and faint.isdisjoint(contact.detections)
    ]
    ordered = sorted(weaker, key=lambda contact: contact.rank or 0)
    weaker = [replace(contact, rank=rank) for rank, contact in enumerate(ordered, len(comparison.changes) + 1)]
    pictures = before_and_after(comparison, [change.id for change in comparison.changes[:MAX_PICTURED]])
    return replace(
        mission,
        recordings=recordings,
        contacts=[*changed, *register.assign_in_order(weaker, beside=comparison.changes)],
        changes=Changes(comparison.changes, pictures, comparison.summary().splitlines()),
    )


def with_ids(mission: Mission, register: Register) -> Mission:
    """Contacts take the ids that `detect --contacts --ids` gives them; the weaker ones follow."""
    strong = register.assign([contact for contact in mission.contacts if contact.score >= mission.threshold])
    weaker = [contact for contact in mission.contacts if contact.score < mission.threshold]
    return replace(mission, contacts=[*strong, *register.assign_in_order(weaker, beside=strong)])
