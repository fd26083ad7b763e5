"""Comparing a survey with its baselines: the steps in order, and the result as ranked and numbered changes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from auvdetect.errors import InputError
from auvdetect.geometry import Plane, distance_m
from auvdetect.records import Change
from auvdetect.survey.changes.earlier import earlier_parts
from auvdetect.survey.changes.findings import Finding, contact_findings, decide, faint_findings, without_duplicates
from auvdetect.survey.changes.notes import Note, coverage_notes, limit_notes, registration_notes
from auvdetect.survey.changes.observations import MAP_RADIUS_M, View, gather_observations
from auvdetect.survey.changes.registration import estimate_registration
from auvdetect.survey.changes.verdicts import judge_observations
from auvdetect.survey.ids import Register
from auvdetect.survey.survey import Survey

# The order in which changes are listed, as (change, whether the contact is of the current survey).
LISTING_ORDER = (
    ("new", True),
    ("unknown", True),
    ("missing", False),
    ("unknown", False),
    ("unchanged", True),
    ("unchanged", False),
)

LonLat = tuple[float, float]


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    surveys: the current survey, then what its baselines hold from before it.
    changes: one for each object, in order of rank.
    by_contact_id: the change of each of the current survey's contacts, by the id that it has in that survey. A new
        object that scored under the threshold is no contact of the survey, and so is not here.
    views: by a change's id, where its place shows before and after. None where that side did not see the place.
    notes: how well the surveys were registered, how far they overlap, and what the baselines cannot tell.
    warnings: those of the notes that tell why the comparison may not be trusted.
    """

    surveys: Sequence[Survey]
    changes: list[Change]
    by_contact_id: dict[int, Change]
    views: dict[int, tuple[View | None, View | None]]
    notes: list[str]
    warnings: list[str]

    def summary(self) -> str:
        """The number of changes of each kind, then the notes, one to a line."""
        kinds = Counter(change.change for change in self.changes)
        counts = ", ".join(f"{kinds[kind]:,} {kind}" for kind in ("new", "missing", "unchanged", "unknown"))
        reasons = Counter(change.reason for change in self.changes if change.change == "unknown")
        if reasons:
            counts += " (" + ", ".join(f"{reason} {number:,}" for reason, number in reasons.most_common()) + ")"
        return "\n".join([counts, *self.notes])


def compare(survey: Survey, baselines: Sequence[Survey], register: Register | None = None) -> Comparison:
    """Find what is new, missing and unchanged in `survey` since the `baselines`. It opens no file.

    What the baselines hold of the survey itself, or of later dives, is left out.
    An object keeps the id that it has in `register`, or else in the first baseline that holds it. Every change is
    entered in `register`.
    """
    if not baselines:
        raise InputError("a comparison needs a baseline")
    baselines, left_out = earlier_parts(survey, baselines)
    surveys = [survey, *baselines]
    plane = _map_of_shared_site(survey, baselines)
    observations = gather_observations(surveys, plane)
    findings = contact_findings(surveys, observations)
    listed = list(findings)
    notes = [Note(text) for text in left_out]

    registration = None
    if baselines and len(observations) > 0:
        registration = estimate_registration(observations)
        verdicts = judge_observations(surveys, registration, plane)
        findings += faint_findings(survey, registration, verdicts)
        for finding in findings:
            if finding.rows:
                decide(finding, registration, verdicts)
        listed = without_duplicates(findings, registration, verdicts)
        notes += registration_notes(baselines, registration)
    notes += coverage_notes(survey, baselines, registration, plane) + limit_notes(survey, baselines)

    listed.sort(key=_listing_key)
    register = register or Register()
    baseline_ids = _register_baselines(findings, baselines, register)
    changes = _numbered_changes(listed, baseline_ids, register)

    contact_ids = {contact.id for contact in survey.contacts}
    by_contact_id, views = {}, {}
    for finding, change in zip(listed, changes, strict=True):
        views[change.id] = (finding.before, finding.after)
        if finding.is_current and finding.contact.id in contact_ids:
            by_contact_id[finding.contact.id] = change
    warnings = [note.text for note in notes if note.is_warning]
    return Comparison(surveys, changes, by_contact_id, views, [note.text for note in notes], warnings)


def _map_of_shared_site(survey: Survey, baselines: Sequence[Survey]) -> Plane:
    """A season's journal may hold sites far apart, so the map is of the first one that a baseline shares."""
    positions = _positions([survey])
    if not positions:
        raise InputError(f"{survey.name}: it has no positions, so it cannot be compared with another survey")
    sites, baseline_sites = _sites(positions), _sites(_positions(baselines))
    shared_sites = (site for site in sites if any(_fit_one_map(site, other) for other in baseline_sites))
    site = next(shared_sites, sites[0])
    lons, lats = np.array([position for position in positions if _fit_one_map(site, position)]).T
    return Plane.around(lons, lats)


def _positions(surveys: Sequence[Survey]) -> list[LonLat]:
    """One corner of each coverage record, then each contact."""
    positions = [record.outline[0] for survey in surveys for record in survey.coverage if record.outline]
    for survey in surveys:
        for contact in survey.contacts:
            if contact.lon is not None and contact.lat is not None:
                positions.append((contact.lon, contact.lat))
    return positions


def _sites(positions: list[LonLat]) -> list[LonLat]:
    """The distinct positions to a tenth of a degree, in the order in which they first come."""
    return list(dict.fromkeys((round(lon, 1), round(lat, 1)) for lon, lat in positions))


def _fit_one_map(a: LonLat, b: LonLat) -> bool:
    return distance_m(a[1], a[0], b[1], b[0]) < MAP_RADIUS_M / 2


def _listing_key(finding: Finding) -> tuple[int, int]:
    return LISTING_ORDER.index((finding.change, finding.is_current)), finding.contact.rank or finding.contact.id


def _register_baselines(
    findings: list[Finding], baselines: Sequence[Survey], register: Register
) -> dict[Finding, list[int]]:
    """Enter the baselines' contacts, so that what is new is numbered after them. Returns the ids of each."""
    ids = {}
    for number, baseline in enumerate(baselines, 1):
        own = [finding for finding in findings if finding.survey == number]
        contacts = register.assign([finding.contact for finding in own])
        for finding, contact in zip(own, contacts, strict=True):
            ids[finding] = [contact.id, *contact.replaces]
        register.reserve(baseline.last_id)
    return ids


def _numbered_changes(
    listed: list[Finding], baseline_ids: dict[Finding, list[int]], register: Register
) -> list[Change]:
    """The findings as changes, ranked in the order given and entered in the register."""
    # The survey's own ids may be out too, as by modem. So each stays with its contact, or else is not used at all.
    last_used = register.last_id
    register.reserve(max((finding.contact.id for finding in listed if finding.is_current), default=0))
    all_baseline_ids = {contact_id for ids in baseline_ids.values() for contact_id in ids}

    changes = []
    taken: set[int] = set()
    for rank, finding in enumerate(listed, 1):
        matched_ids: set[int] = set()
        for same_object in (finding, *finding.duplicates):
            matched_ids.update(baseline_ids.get(same_object, ()))
        if finding.is_current:
            # A baseline's id passes only to the contact that the comparison matched with it.
            matched_ids |= register.ids_of(finding.contact) - all_baseline_ids
        own_id_is_free = finding.is_current and finding.contact.id > last_used
        changes.append(register.assign_matched(_as_change(finding, rank), matched_ids, taken, own_id_is_free))
    return changes


def _as_change(finding: Finding, rank: int) -> Change:
    if not finding.is_current:
        seen_in = "baseline"
    elif finding.change == "unchanged":
        seen_in = "both"
    else:
        seen_in = "survey"
    contact = replace(finding.contact, rank=rank)
    return Change(**vars(contact), change=finding.change, reason=finding.reason, seen_in=seen_in)
