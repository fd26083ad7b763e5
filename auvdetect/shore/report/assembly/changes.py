"""A comparison with a baseline, and the register of ids, brought into a report's contacts."""

from dataclasses import replace

from auvdetect.shore.report.contents import ChangePictures, ReportContents, ReportedChanges, ReportedRecording
from auvdetect.survey.changes import Comparison
from auvdetect.survey.ids import Register


def with_changes(
    contents: ReportContents, comparison: Comparison, pictures: ChangePictures, register: Register
) -> ReportContents:
    """Contacts take the ids and the order of `auvdetect changes`; the weaker ones follow."""
    # The report's contacts list their weak detections too, which the comparison's do not.
    detections_by_change = {
        comparison.by_contact_id[contact.id].id: contact.detections
        for contact in contents.contacts
        if contact.id in comparison.by_contact_id
    }
    changes_here = [change for change in comparison.changes if change.seen_in != "baseline"]
    # A new object may have scored under the threshold, and is then no contact of the survey's.
    faint_ids: set[int] = set()
    for change in changes_here:
        if change.id not in detections_by_change:
            faint_ids.update(change.detections)

    changed = []
    for change in changes_here:
        if change.id in detections_by_change:
            own_ids = tuple(found for found in detections_by_change[change.id] if found not in faint_ids)
            change = replace(change, detections=own_ids)
        changed.append(change)

    weaker = [
        contact
        for contact in sorted(contents.contacts, key=lambda contact: contact.rank or 0)
        if contact.id not in comparison.by_contact_id and faint_ids.isdisjoint(contact.detections)
    ]
    weaker = [replace(contact, rank=rank) for rank, contact in enumerate(weaker, len(comparison.changes) + 1)]
    return replace(
        contents,
        recordings=_with_detections(contents, comparison, faint_ids),
        # The operator may confirm and export a weaker contact, so those are registered too.
        contacts=[*changed, *register.assign_in_order(weaker, beside=comparison.changes)],
        changes=ReportedChanges(comparison.changes, pictures, comparison.summary().splitlines()),
        problems=[*contents.problems, *comparison.warnings],
    )


def with_registered_ids(contents: ReportContents, register: Register) -> ReportContents:
    """Contacts take the ids that `detect --contacts --ids` gives them; the weaker ones follow."""
    strong = register.assign([contact for contact in contents.contacts if contact.score >= contents.threshold])
    weaker = [contact for contact in contents.contacts if contact.score < contents.threshold]
    return replace(contents, contacts=[*strong, *register.assign_in_order(weaker, beside=strong)])


def _with_detections(contents: ReportContents, comparison: Comparison, ids: set[int]) -> list[ReportedRecording]:
    """The recordings with these candidates of the survey added, where they are too weak to be there already."""
    lacking_ids = ids - {seen.id for seen in contents.detections}
    lacking = [seen for seen in comparison.surveys[0].candidates if seen.id in lacking_ids]
    recordings = []
    for recording in contents.recordings:
        added = [seen for seen in lacking if seen.stream == recording.stream]
        recordings.append(replace(recording, detections=[*recording.detections, *added]))
    return recordings
