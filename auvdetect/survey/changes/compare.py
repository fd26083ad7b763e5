"""The contacts of a survey and its baselines as changes, ranked, and under the ids that they were exported with."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from auvdetect.errors import InputError
from auvdetect.geometry import Plane, distance_m
from auvdetect.records import Array, Change, Contact, Detection
from auvdetect.survey.changes.drift import align
from auvdetect.survey.changes.searched import Spot
from auvdetect.survey.changes.sightings import REACH_M, Sightings
from auvdetect.survey.changes.surveys import Survey
from auvdetect.survey.changes.ties import neighbours
from auvdetect.survey.changes.verdicts import ABSENT, NOT_SEARCHED, SAME, Verdict, judge, spot_of
from auvdetect.survey.ids import Register
from auvdetect.survey.ranking import ranked
from auvdetect.survey.weak_contacts import fuse_after
from auvdetect.words import count

# After alignment, sightings this close are of one object.
ONE_OBJECT_M = 2.0
_ORDER = (
    ("new", True),
    ("unknown", True),
    ("missing", False),
    ("unknown", False),
    ("unchanged", True),
    ("unchanged", False),
)

Look = tuple[int, Spot] | None


@dataclass(frozen=True)
class Comparison:
    """`changes` are in order of rank, and `of` finds them by the id that the survey's own contact has. A new
    object may have scored under the threshold, and is then no contact of the survey's.

    `looks` gives by a change's id where its place shows before and after, as a number in `surveys` and a spot.
    `notes` say how well the surveys were aligned, and what the baseline could not tell.
    """

    surveys: Sequence[Survey]
    changes: list[Change]
    of: dict[int, Change]
    looks: dict[int, tuple[Look, Look]]
    notes: list[str]

    def summary(self) -> str:
        kinds = Counter(change.change for change in self.changes)
        reasons = Counter(change.reason for change in self.changes if change.change == "unknown")
        why = ", ".join(f"{reason} {number:,}" for reason, number in reasons.most_common())
        counts = ", ".join(f"{kinds[kind]:,} {kind}" for kind in ("new", "missing", "unchanged", "unknown"))
        return "\n".join([counts + (why and f" ({why})"), *self.notes])


@dataclass
class _Item:
    """A contact on its way to being a change. `earlier` are the baselines' contacts of the same object."""

    survey: int
    contact: Contact
    rows: list[int]
    change: str = "unknown"
    reason: str | None = None
    other_look: Look = None
    own_look: Look = None
    earlier: list["_Item"] = field(default_factory=list)


def compare(survey: Survey, baselines: Sequence[Survey], register: Register | None = None) -> Comparison:
    """An object keeps the id that it has in the register, or else in the first baseline that holds it."""
    if not baselines:
        raise InputError("a comparison needs a baseline")
    if not (places := _places([survey])):
        raise InputError(f"{survey.name}: it has no positions, so it cannot be compared with another survey")
    surveys, local = [survey, *baselines], _map_for(places, _places(baselines))
    sightings = Sightings.of(surveys, local)
    items, notes = _items(surveys, sightings), []
    if len(sightings.rows):
        alignment = align(sightings.rows)
        verdicts = judge(surveys, sightings, alignment, local)
        notes = _alignment_notes(surveys, sightings.rows, alignment.ties)
        items += _faint_items(survey, sightings, verdicts, alignment.places)
    for item in items:
        if item.rows:
            _decide(item, sightings, verdicts, alignment.places)
        else:
            item.reason = "no position" if item.contact.lat is None else NOT_SEARCHED
    listed = _merged(items, verdicts, alignment.places) if len(sightings.rows) else items
    listed.sort(key=lambda item: (_ORDER.index((item.change, item.survey == 0)), item.contact.rank or item.contact.id))
    changes = _named(listed, items, surveys, register or Register())
    last_id = max((contact.id for contact in survey.contacts), default=0)
    pairs = list(zip(listed, changes, strict=True))
    return Comparison(
        surveys=surveys,
        changes=changes,
        of={item.contact.id: change for item, change in pairs if item.survey == 0 and item.contact.id <= last_id},
        looks={
            change.id: (item.own_look, item.other_look) if item.survey else (item.other_look, item.own_look)
            for item, change in pairs
        },
        notes=notes + _limits(surveys),
    )


def _places(surveys: Sequence[Survey]) -> list[tuple[float, float]]:
    """Longitude and latitude of what was searched and found."""
    places = [corner for survey in surveys for record in survey.coverage for corner in (record.outline or ())[:1]]
    contacts = (contact for survey in surveys for contact in survey.contacts)
    return places + [(c.lon, c.lat) for c in contacts if c.lat is not None and c.lon is not None]


def _map_for(ours: list[tuple[float, float]], theirs: list[tuple[float, float]]) -> Plane:
    """A season's journal may hold sites far apart, so the map is of the first one that the baselines share."""
    # One place in each tenth of a degree stands for the rest.
    sites, others = ({(round(lon, 1), round(lat, 1)): None for lon, lat in places} for places in (ours, theirs))

    def near(a: tuple[float, float], b: tuple[float, float]) -> bool:
        return distance_m(a[1], a[0], b[1], b[0]) < REACH_M / 2

    site = next((site for site in sites if any(near(site, other) for other in others)), next(iter(sites)))
    return Plane.around(*np.array([place for place in ours if near(site, place)]).T)


def _items(surveys: Sequence[Survey], sightings: Sightings) -> list[_Item]:
    numbers = sightings.rows["survey"].tolist()
    row_of = {
        (number, record.id if isinstance(record, Detection) else -id(record)): row
        for row, (number, record) in enumerate(zip(numbers, sightings.records, strict=True))
    }
    items = []
    for number, survey in enumerate(surveys):
        for contact in survey.contacts:
            keys = contact.detections if survey.candidates else (-id(contact),)
            rows = [row_of[number, key] for key in keys if (number, key) in row_of]
            rows = [row for row in rows if sightings.rows["margin"][row] >= 0]
            items.append(_Item(number, contact, sorted(rows, key=lambda row: -sightings.rows["margin"][row])))
    return items


def _faint_items(survey: Survey, sightings: Sightings, verdicts: dict[int, Verdict], places: Array) -> list[_Item]:
    """New objects that scored a little under the threshold on every pass."""
    rows, judged = sightings.rows, np.array([row for row in verdicts if sightings.rows["survey"][row] == 0], int)
    absent = np.array([verdicts[row].kind == ABSENT for row in judged.tolist()], bool)
    faint = judged[absent & (rows["margin"][judged] < 0)]
    unsearched = np.array([verdicts[row].kind == NOT_SEARCHED for row in judged.tolist()], bool)
    others = judged[(rows["margin"][judged] >= 0) | ~(absent | unsearched)]
    faint = np.delete(faint, neighbours(places[faint], places[others], ONE_OBJECT_M)[:, 0])
    found: dict[int, Any] = {row: sightings.records[row] for row in faint.tolist()}
    row_of = {seen.id: row for row, seen in found.items()}
    contacts = ranked(
        fuse_after(survey.contacts, list(found.values())), found.values(), survey.coverage, survey.threshold
    )
    return [
        _Item(
            0,
            replace(contact, rank=len(survey.contacts) + (contact.rank or 0)),
            [row_of[n] for n in contact.detections],
        )
        for contact in contacts
    ]


def _decide(item: _Item, sightings: Sightings, verdicts: dict[int, Verdict], places: Array) -> None:
    """Drift can fuse neighbours into one contact. So one absent look is a change, unless one at its place is not."""
    explained = [row for row in item.rows if verdicts[row].kind not in (ABSENT, NOT_SEARCHED)]
    absent = [
        row
        for row in item.rows
        if verdicts[row].kind == ABSENT and all(abs(places[row] - places[other]) > ONE_OBJECT_M for other in explained)
    ]
    same = [row for row in item.rows if verdicts[row].kind == SAME]
    row = (absent or same or explained or item.rows)[0]
    if absent:
        item.change = "missing" if item.survey else "new"
    elif same:
        item.change = "unchanged"
    else:
        item.reason = verdicts[row].kind
    item.own_look, item.other_look = spot_of(sightings, row), verdicts[row].spot


def _merged(items: list[_Item], verdicts: dict[int, Verdict], places: Array) -> list[_Item]:
    """All but the baselines' contacts that another item stands for."""
    owners = {row: item for item in items for row in item.rows}
    listed, spoken_for = [item for item in items if item.survey == 0], set[int]()
    for item in sorted(
        (item for item in listed if item.change == "unchanged"), key=lambda item: item.contact.rank or 0
    ):
        for partner in (partner for row in item.rows for partner in verdicts[row].partners):
            if (other := owners.get(partner)) and other.change == "unchanged" and id(other) not in spoken_for:
                spoken_for.add(id(other))
                item.earlier.append(other)
    alone: list[_Item] = []
    at = np.zeros(len(items), complex)
    for item in (item for item in items if item.survey and id(item) not in spoken_for):
        place = places[item.rows[0]] if item.rows else np.nan
        twins = (alone[index] for index in np.flatnonzero(abs(at[: len(alone)] - place) <= ONE_OBJECT_M))
        if twin := next((twin for twin in twins if twin.survey != item.survey), None):
            twin.earlier.append(item)
        else:
            at[len(alone)] = place
            alone.append(item)
    return listed + alone


def _named(listed: list[_Item], items: list[_Item], surveys: Sequence[Survey], register: Register) -> list[Change]:
    """Each baseline is entered in the register first, so that what is new is numbered after all that they exported."""
    ids: dict[int, list[int]] = {}
    for number, survey in enumerate(surveys[1:], 1):
        own = [item for item in items if item.survey == number]
        for item, contact in zip(own, register.assign([item.contact for item in own]), strict=True):
            ids[id(item)] = [contact.id, *contact.replaces]
        register.reserve(survey.last_id)
    # The survey's own numbers may be out too, as by modem. Each stays with its contact, or else is not used at all.
    used = register.last_id
    register.reserve(max((item.contact.id for item in items if item.survey == 0), default=0))
    changes, taken = [], set[int]()
    promised = {number for numbers in ids.values() for number in numbers}
    for rank, item in enumerate(listed, 1):
        known = [number for one in (item, *item.earlier) for number in ids.get(id(one), ())]
        if item.survey == 0:
            known += sorted(register.ids_of(item.contact) - promised)
        is_free = item.survey == 0 and item.contact.id > used
        seen_in = "baseline" if item.survey else "both" if item.change == "unchanged" else "survey"
        change = Change(**vars(item.contact), change=item.change, reason=item.reason, seen_in=seen_in)
        changes.append(register.assign_matched(replace(change, rank=rank), known, taken, is_free))
    return changes


def _alignment_notes(surveys: Sequence[Survey], rows: Array, ties: Array) -> list[str]:
    notes = []
    for number, survey in enumerate(surveys[1:], 1):
        own = ties[rows["survey"][ties[:, 1]] == number]
        if len(own):
            apart_m = abs(np.subtract(*rows["place"][own.T]))
            notes.append(
                f"Aligned with {survey.name} on {count(len(set(own[:, 0])), 'shared sighting')}, "
                f"which lay {np.median(apart_m):.1f} m apart, and at most {apart_m.max():.1f} m"
            )
        else:
            notes.append(
                f"Not aligned with {survey.name}: they share too few objects, so positions are taken as logged"
            )
    return notes


def _limits(surveys: Sequence[Survey]) -> list[str]:
    def names(chosen: Iterable[Survey]) -> str:
        return ", ".join(survey.name for survey in chosen)

    if not any(survey.coverage for survey in surveys[1:]):
        return [
            f"Nothing can be called new, as {names(surveys[1:])} does not say what was searched; "
            "give that survey's logs or journal, or its coverage as a second baseline"
        ]
    if strong_only := names(survey for survey in surveys if not survey.weak):
        return [
            f"No weak candidates were kept in {strong_only}, so an object near the threshold may seem to have changed"
        ]
    return []
