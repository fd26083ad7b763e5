"""A daemon's journal, or some of its missions, as detections, contacts and coverage."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from auvdetect.detect.coverage import totals
from auvdetect.detect.fusion import fuse
from auvdetect.detect.repeats import without_repeats
from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats import is_image, is_log
from auvdetect.formats.folders import walk
from auvdetect.onboard.journal import MissionFile, choose_missions, find_missions, is_journal, read_mission
from auvdetect.records import Contact, Coverage, Detection
from auvdetect.survey.ranking import ranked
from auvdetect.words import count

# The reasons of coverage records that mean that pings never reached a detector, or died with it.
_LOSSES = {
    "lost pings": "lost on the way or empty",
    "overload": "dropped under overload",
    "crash": "lost when the daemon died",
    "detector fault": "lost to a fault of the detector",
}
_FAULTS = {
    "clock_jumps": "The sonar's clock jumped {}, so times may be wrong",
    "rejected": "The daemon rejected a message {}",
    "repeated": "A swath came again or too late {}, and was dropped",
    "unstored": "A record could not be stored {}, and is missing here",
}


@dataclass(kw_only=True)
class JournalContents:
    """What `load_journal` gives.

    `thresholds` are those at which the vehicle searched, in rising order. `faults` counts `clock_jumps`, `rejected`
    messages, `repeated` swaths and `unstored` records. A journal of version 1 holds neither: then `noted` is false,
    and they tell of the other missions alone. `lost_pings` counts by reason the pings that no detector searched.
    """

    path: str
    journal: str
    missions: list[MissionFile]
    detections: list[Detection] = field(default_factory=list)
    contacts: list[Contact] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    thresholds: list[float] = field(default_factory=list)
    noted: bool = True
    sent_twice: bool = False
    faults: Counter[str] = field(default_factory=Counter)
    lost_pings: Counter[str] = field(default_factory=Counter)

    @property
    def threshold(self) -> float | None:
        """The lowest score that the vehicle would report; None if the journal does not say."""
        return self.thresholds[0] if self.thresholds and self.noted else None

    @property
    def problems(self) -> list[str]:
        """What an operator should know of the run, one sentence each."""
        lines = [f"{count(pings, 'ping')} {_LOSSES[reason]}" for reason, pings in self.lost_pings.items()]
        lines += [text.format(count(self.faults[name], "time")) for name, text in _FAULTS.items() if self.faults[name]]
        if len(self.thresholds) > 1:
            lines.append(f"The threshold changed, between {self.thresholds[0]:.3g} and {self.thresholds[-1]:.3g}")
        if self.sent_twice:
            lines.append("A recording was sent twice, and is counted once")
        if not self.noted:
            lines.append("A journal of version 1 does not record its threshold, clock jumps or rejected messages")
        return lines

    def summary(self) -> str:
        """What was found, what was not searched and what went wrong, in a few lines."""
        which = f"Mission {self.missions[0].label}" if len(self.missions) == 1 else count(len(self.missions), "mission")
        lines = [
            f"{which}: {count(len(self.contacts), 'contact')} from {count(len(self.detections), 'detection')}"
            + ("" if self.threshold is None else f"; the vehicle's threshold was {self.threshold:.3g}"),
            *totals(self.coverage).lines(),
        ]
        return "\n".join(lines + self.problems)


def are_journals(paths: Sequence[PathLike]) -> bool:
    """Whether these are journals, and not logs or images. A folder that holds both stands for its logs."""
    journals = [path for path in paths if is_journal(path) and not (os.path.isdir(path) and _holds_pings(path))]
    if 0 < len(journals) < len(paths):
        raise InputError(f"{journals[0]}: a journal cannot be mixed with logs or images; give one kind")
    return bool(journals)


def _holds_pings(folder: PathLike) -> bool:
    return any(is_log(path) or is_image(path) for path in walk(folder, []))


def load_journal(
    path: PathLike | Sequence[PathLike],
    mission: int | str | None = None,
    *,
    threshold: float | None = None,
    chips: bool = True,
) -> JournalContents:
    """Read a state folder, or files of it. `mission` is a number, a name or "last"; without it, all are read.

    Contacts have the ids that the vehicle published. An object seen in several missions is one contact, under its
    first id. `threshold` leaves out weaker detections. Damage is passed over with an `InputWarning`.
    """
    paths = [path] if isinstance(path, str | os.PathLike) else path
    found = {file.path.resolve(): file for one in paths for file in find_missions(one)}
    name = ", ".join(str(one) for one in paths)
    missions = choose_missions(list(found.values()), mission, name)
    contents = JournalContents(path=name, journal=missions[-1].journal or name, missions=missions)
    published = [contact for file in missions for contact in _add_mission(contents, file, chips)]
    # A swath that is sent again after a crash can give the same detection twice.
    stored = list({(seen.stream, seen.id): seen for seen in contents.detections}.values())
    fresh, coverage = without_repeats(stored, contents.coverage)
    contents.sent_twice = len(fresh) < len(stored) or len(coverage) < len(contents.coverage)
    contents.coverage = coverage
    contents.detections = [seen for seen in fresh if threshold is None or seen.score >= threshold]
    if len(missions) == 1 and len(contents.detections) == len(stored):
        contents.contacts = _mended(published, stored)
    else:
        contents.contacts = _under_published_ids(fuse(contents.detections), published)
    contents.models = list(dict.fromkeys([*contents.models, *(seen.model for seen in stored)]))
    contents.thresholds = sorted(set(contents.thresholds))
    in_use = max((value for value in (threshold, contents.threshold) if value is not None), default=None)
    contents.contacts = ranked(contents.contacts, contents.detections, contents.coverage, in_use)
    contents.lost_pings = _lost_pings(contents.coverage)
    if threshold is not None and contents.thresholds and threshold < contents.thresholds[-1]:
        message = f"{name}: the vehicle searched at threshold {contents.thresholds[-1]:.3g}, and kept nothing weaker"
        warnings.warn(message, InputWarning, 2)
    return contents


def _add_mission(contents: JournalContents, file: MissionFile, chips: bool) -> Iterable[Contact]:
    """Add all but the contacts, and give those as last published."""
    contacts: dict[int, dict] = {}
    settings, faults, in_use = None, {}, False
    for body in read_mission(file):
        match body["type"]:
            case "detection":
                contents.detections.append(Detection.from_dict(body if chips else body | {"chip": None}))
            case "coverage":
                contents.coverage.append(Coverage.from_dict(body))
            case "contact":
                contacts[body["id"]] = body
                for ended in body.get("replaces", ()):
                    contacts.pop(ended, None)
            case "settings":
                settings, in_use = body, False
            case "faults":
                faults = body["counts"]
        # Settings that were changed before a ping came say nothing of the search.
        if "seq" in body and not in_use:
            in_use = True
            contents.journal = body.get("journal") or contents.journal
            if settings is None:
                contents.noted = False
            else:
                contents.models.append(settings["model"])
                contents.thresholds.append(settings["threshold"])
    contents.faults.update(faults)
    return map(Contact.from_dict, contacts.values())


def _mended(published: Sequence[Contact], detections: Sequence[Detection]) -> list[Contact]:
    """Damage may have taken a contact and left its detections, or the reverse. No detection goes unshown."""
    unclaimed = {detection.id: detection for detection in detections}
    mended = []
    for contact in published:
        if found := tuple(number for number in contact.detections if unclaimed.pop(number, None)):
            mended.append(replace(contact, detections=found))
    last_id = _last_id(published)
    return mended + [replace(contact, id=last_id + contact.id, replaces=()) for contact in fuse(unclaimed.values())]


def _under_published_ids(fused: Sequence[Contact], published: Sequence[Contact]) -> list[Contact]:
    """An operator who heard of a contact by modem must find that object under that id, and no other object."""
    homes = {number: contact.id for contact in published for number in contact.detections}
    taken: set[int] = set()
    last_id, named = _last_id(published), []
    for contact in fused:
        ids = sorted({homes[number] for number in contact.detections if number in homes} - taken)
        if not ids:
            ids = [last_id := last_id + 1]
        taken.update(ids)
        named.append(replace(contact, id=ids[0], replaces=tuple(ids[1:])))
    return sorted(named, key=lambda contact: contact.id)


def _last_id(contacts: Sequence[Contact]) -> int:
    return max((number for contact in contacts for number in (contact.id, *contact.replaces)), default=0)


def _lost_pings(coverage: Sequence[Coverage]) -> Counter[str]:
    """A ping counts once, though it has a record on each side and may have several bands."""
    lost: Counter[str] = Counter()
    counted: dict[tuple[str, str], int] = {}
    for record in sorted((record for record in coverage if record.reason in _LOSSES), key=lambda one: one.first_ping):
        key, end = (record.stream, record.reason or ""), record.first_ping + record.pings
        if (pings := end - max(record.first_ping, counted.get(key, 0))) > 0:
            lost[key[1]] += pings
            counted[key] = end
    return lost
