"""From verdicts on single observations to a finding for each object: new, missing, unchanged or unknown."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from auvdetect.detect.fusion import fuse
from auvdetect.records import Contact, Detection
from auvdetect.survey.changes.observations import CURRENT, Observations, View
from auvdetect.survey.changes.pairs import pairs_within
from auvdetect.survey.changes.registration import Registration
from auvdetect.survey.changes.verdicts import (
    ABSENT,
    LOOKS_DIFFERENT,
    NOT_SEARCHED,
    SAME,
    Verdict,
)
from auvdetect.survey.ids import Register
from auvdetect.survey.ranking import ranked
from auvdetect.survey.survey import Survey

NO_POSITION = "no position"
# After registration, observations this close are of one object.
ONE_OBJECT_M = 2.0
# Most faint echoes are of pebbles, so one is listed only if it looks at least this much like a made object.
MIN_FAINT_MADE = 0.3


@dataclass(eq=False)
class Finding:
    """What the comparison found of one contact of survey number `survey`.

    rows: the contact's observations, the most telling first. There are none if it is not on the map.
    change, reason: as in a `Change`.
    before, after: where its place shows in a baseline, and in the current survey.
    duplicates: the baselines' findings of the same object, for which this one stands.
    """

    survey: int
    contact: Contact
    rows: list[int]
    change: str = "unknown"
    reason: str | None = None
    before: View | None = None
    after: View | None = None
    duplicates: list["Finding"] = field(default_factory=list)

    @property
    def is_current(self) -> bool:
        return self.survey == CURRENT


def contact_findings(surveys: Sequence[Survey], observations: Observations) -> list[Finding]:
    """A finding for every contact of every survey, with its strong observations. Each is unknown until `decide`d."""
    row_of_detection: dict[tuple[int, int], int] = {}
    # The contacts of a list need not have distinct ids, so they are told apart by identity.
    row_of_listed: dict[tuple[int, int], int] = {}
    for row, (number, record) in enumerate(zip(observations.survey.tolist(), observations.records, strict=True)):
        if isinstance(record, Detection):
            row_of_detection[number, record.id] = row
        else:
            row_of_listed[number, id(record)] = row

    findings = []
    for number, survey in enumerate(surveys):
        for contact in survey.contacts:
            if survey.candidates:
                found = [row_of_detection.get((number, detection_id)) for detection_id in contact.detections]
            else:
                found = [row_of_listed.get((number, id(contact)))]
            rows = [row for row in found if row is not None and observations.score_margin[row] >= 0]
            rows.sort(key=lambda row: -observations.score_margin[row])
            reason = NO_POSITION if contact.lat is None else NOT_SEARCHED
            findings.append(Finding(number, contact, rows, reason=reason))
    return findings


def faint_findings(current: Survey, registration: Registration, verdicts: dict[int, Verdict]) -> list[Finding]:
    """The new objects that scored a little under the threshold on every pass. They rank after the survey's contacts."""
    observations = registration.observations
    faint_rows, explained_rows = [], []
    for row, verdict in verdicts.items():
        if observations.survey[row] != CURRENT:
            continue
        if observations.score_margin[row] >= 0 or _may_have_been_seen(verdict):
            explained_rows.append(row)
        elif verdict.kind == ABSENT and _may_be_made(observations.records[row]):
            faint_rows.append(row)

    # A faint observation beside a contact, or beside something that the baseline saw, is only another look at that.
    beside_explained = pairs_within(registration.place[faint_rows], registration.place[explained_rows], ONE_OBJECT_M)
    detections, row_of_detection = [], {}
    for row in np.delete(faint_rows, beside_explained[:, 0]).tolist():
        record = observations.records[row]
        assert isinstance(record, Detection)  # The contacts of a list all count as strong.
        detections.append(record)
        row_of_detection[record.id] = row

    findings = []
    contacts = Register(current.contacts).assign_new(fuse(detections))
    for contact in ranked(contacts, detections, current.coverage, current.threshold):
        rank = len(current.contacts) + (contact.rank or 0)
        rows = [row_of_detection[detection_id] for detection_id in contact.detections]
        findings.append(Finding(CURRENT, replace(contact, rank=rank), rows))
    return findings


def _may_be_made(record: Detection | Contact) -> bool:
    return record.made is None or record.made >= MIN_FAINT_MADE


def decide(finding: Finding, registration: Registration, verdicts: dict[int, Verdict]) -> None:
    """Fill in the change, the reason and the views of a finding that has rows."""
    row, finding.change = _deciding_row(finding, registration, verdicts)
    finding.reason = verdicts[row].kind if finding.change == "unknown" else None
    if finding.reason == ABSENT:  # The other side has part of this contact, and lacks another part.
        finding.reason = LOOKS_DIFFERENT
    own_view, other_view = registration.observations.view(row), verdicts[row].other_view
    if finding.is_current:
        finding.before, finding.after = other_view, own_view
    else:
        finding.before, finding.after = own_view, other_view


def _deciding_row(finding: Finding, registration: Registration, verdicts: dict[int, Verdict]) -> tuple[int, str]:
    """The observation that settles a finding, and the change that it shows."""
    same_rows = [row for row in finding.rows if verdicts[row].kind == SAME]

    # Drift can fuse neighbours into one contact. So one absent observation is a change, unless another at the same
    # place was seen again, or is more telling and may have been.
    for position, row in enumerate(finding.rows):
        more_telling = [better for better in finding.rows[:position] if _may_have_been_seen(verdicts[better])]
        is_apart = all(registration.distance_m(row, seen) > ONE_OBJECT_M for seen in (*same_rows, *more_telling))
        if verdicts[row].kind == ABSENT and is_apart:
            return row, "new" if finding.is_current else "missing"

    # A current contact may hold a new mine as well as a known rock, so each of its observations must be known.
    doubtful_rows = [row for row in finding.rows if row not in same_rows]
    if same_rows and not (finding.is_current and doubtful_rows):
        return same_rows[0], "unchanged"
    return next((row for row in doubtful_rows if _may_have_been_seen(verdicts[row])), doubtful_rows[0]), "unknown"


def _may_have_been_seen(verdict: Verdict) -> bool:
    """Whether the other side may have seen it: not if it searched there in vain, or is known not to have searched."""
    return verdict.kind not in (ABSENT, NOT_SEARCHED)


def without_duplicates(
    findings: list[Finding], registration: Registration, verdicts: dict[int, Verdict]
) -> list[Finding]:
    """One finding for each object: all of the current survey's, then the baselines' that nothing else stands for.

    Each finding that is left out is added to the `duplicates` of the one that stands for it.
    """
    current = [finding for finding in findings if finding.is_current]
    finding_of_row = {row: finding for finding in findings for row in finding.rows}

    # Where two current contacts match one of a baseline, the better ranked one gets it, and so its id.
    claimed: set[Finding] = set()
    unchanged = [finding for finding in current if finding.change == "unchanged"]
    for finding in sorted(unchanged, key=lambda finding: finding.contact.rank or 0):
        for row in finding.rows:
            for same_row in verdicts[row].same_rows:
                earlier = finding_of_row.get(same_row)
                if earlier is not None and earlier.change == "unchanged" and earlier not in claimed:
                    claimed.add(earlier)
                    finding.duplicates.append(earlier)

    unclaimed = [finding for finding in findings if not finding.is_current and finding not in claimed]
    return current + _merged_across_baselines(unclaimed, registration)


def _merged_across_baselines(findings: list[Finding], registration: Registration) -> list[Finding]:
    """Where several baselines hold an object at one place, the first of their findings stands for the others."""
    kept: list[Finding] = []
    kept_places = np.zeros(len(findings), complex)
    for finding in findings:
        place = registration.place[finding.rows[0]] if finding.rows else np.nan
        near = np.flatnonzero(abs(kept_places[: len(kept)] - place) <= ONE_OBJECT_M)
        of_other_baselines = [kept[index] for index in near if kept[index].survey != finding.survey]
        if of_other_baselines:
            of_other_baselines[0].duplicates.append(finding)
        else:
            kept_places[len(kept)] = place
            kept.append(finding)
    return kept
