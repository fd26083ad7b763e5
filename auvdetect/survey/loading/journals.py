"""A daemon's journal, or some of its missions, as a survey under the ids that the vehicle published."""

import math
import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from auvdetect.detect.fusion import fuse
from auvdetect.detect.passes import is_dated
from auvdetect.detect.repeats import without_repeats
from auvdetect.detect.speckle import Mark
from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats import is_image, is_log
from auvdetect.formats.folders import as_paths, walk
from auvdetect.onboard.journal import MissionFile, choose_missions, find_missions, is_journal, read_mission
from auvdetect.onboard.stream_account import StreamAccount
from auvdetect.records import Contact, Coverage, Detection
from auvdetect.survey.dates import Stamp, times_of
from auvdetect.survey.ids import Register
from auvdetect.survey.lane_drift import allowing_for_drift
from auvdetect.survey.loading.listened import ListenedMission, is_listened, listened_missions
from auvdetect.survey.survey import Survey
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
    """What the chosen missions of one or more journals hold.

    Attributes:
        name: The paths that were given, for messages.
        journal_id: What the last journal calls itself, or else `name`.
        published: The contacts as the vehicle last published them, mission by mission.
        models: The hashes of the models that were used.
        thresholds: Those at which the vehicle searched, in rising order.
        faults: How often each of `_FAULTS` happened.
        has_settings: False if a mission is of version 1 or was saved by `listen`, and so has neither thresholds nor
            faults. Those then tell of the other missions alone.
        sent_twice: Whether a second copy of a recording was left out.
        marks: By stream, those of its speckle. Older journals have none.
        stamps: By stream, the times of some of its pings.
        times: When each coverage record was made, where the sonar's clock tells.
        outdated: The coverage that came before a journal's last dive, if that has no date and so may be much later.
    """

    name: str
    journal_id: str
    missions: list[MissionFile]
    detections: list[Detection] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    published: list[Contact] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    thresholds: list[float] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)
    has_settings: bool = True
    sent_twice: bool = False
    marks: dict[str, list[Mark]] = field(default_factory=dict)
    stamps: dict[str, list[Stamp]] = field(default_factory=dict)
    times: dict[Coverage, float] = field(default_factory=dict)
    outdated: set[Coverage] = field(default_factory=set)

    @property
    def threshold(self) -> float | None:
        """The lowest score that the vehicle would report; None if the journal does not say."""
        return self.thresholds[0] if self.thresholds and self.has_settings else None

    @property
    def lost_pings(self) -> Counter[str]:
        """The pings that no detector searched, by reason. Each counts once, though it has a record on each side."""
        lost: Counter[str] = Counter()
        counted_up_to: dict[tuple[str, str], int] = {}
        for record in sorted(self.coverage, key=lambda record: record.first_ping):
            if record.reason is None or record.reason not in _LOSSES:
                continue
            start = max(record.first_ping, counted_up_to.get((record.stream, record.reason), 0))
            stop = record.first_ping + record.pings
            if stop > start:
                lost[record.reason] += stop - start
                counted_up_to[record.stream, record.reason] = stop
        return lost

    @property
    def problems(self) -> list[str]:
        """What an operator should know of the run, one sentence each."""
        lines = [f"{count(pings, 'ping')} {_LOSSES[reason]}" for reason, pings in self.lost_pings.items()]
        for fault, sentence in _FAULTS.items():
            if self.faults[fault]:
                lines.append(sentence.format(count(self.faults[fault], "time")))
        if len(self.thresholds) > 1:
            lines.append(f"The threshold changed, between {self.thresholds[0]:.3g} and {self.thresholds[-1]:.3g}")
        if self.sent_twice:
            lines.append("A recording was sent twice, and is counted once")
        listened = [file for file in self.missions if isinstance(file, ListenedMission)]
        if listened:
            lines += [problem for file in listened for problem in file.problems]
            lines.append("What `listen` saved does not tell the threshold, clock jumps or rejected messages")
        elif not self.has_settings:
            lines.append("A journal of version 1 does not record its threshold, clock jumps or rejected messages")
        return lines

    def detections_from(self, threshold: float | None) -> list[Detection]:
        """Those that reach `threshold`, or with None all that the vehicle reported."""
        return [seen for seen in self.detections if threshold is None or seen.score >= threshold]

    def survey(self, threshold: float | None = None) -> Survey:
        """The journal's survey, in which detections under `threshold` are candidates only."""
        detections = self.detections_from(threshold)
        if len(self.missions) == 1 and not self.sent_twice and len(detections) == len(self.detections):
            contacts = _repair(self.published, detections)
        else:
            contacts = self.fuse_under_published_ids(detections)
        in_use = max((value for value in (threshold, self.threshold) if value is not None), default=-math.inf)
        survey = Survey.from_records(
            detections, self.coverage, in_use, name=self.name, contacts=contacts, candidates=self.detections
        )
        return allowing_for_drift(survey, self.fuse_under_published_ids)

    def fuse_under_published_ids(self, detections: Sequence[Detection]) -> list[Contact]:
        """An operator who heard of a contact by modem must find that object under that id, and no other object.

        An object that was seen in several missions is one contact, under its first id.
        """
        contacts = Register(self.published).assign_in_order(fuse(detections))
        return sorted(contacts, key=lambda contact: contact.id)


def stands_for_journal(path: PathLike) -> bool:
    """Whether a given path is read as a journal. A state folder that holds logs too stands for its logs."""
    if not is_journal(path):
        return is_listened(path)
    return not (os.path.isdir(path) and any(is_log(file) or is_image(file) for file in walk(path, [])))


def load_journal(
    paths: PathLike | Iterable[PathLike], mission: int | str | None = None, *, chips: bool = True
) -> JournalContents:
    """Read state folders, files of them, or what `listen` saved as JSON Lines.

    `mission` is a number, a name or "last"; without it, all are read. Damage is passed over with an `InputWarning`.
    """
    names = as_paths(paths)
    name = ", ".join(names)
    missions = _chosen_missions(names, mission)
    contents = JournalContents(name=name, journal_id=missions[-1].journal or name, missions=missions)
    coverage_by_journal: dict[str | None, list[list[Coverage]]] = defaultdict(list)
    for file in missions:
        for problem in file.problems if isinstance(file, ListenedMission) else ():
            warnings.warn(f"{file.path}: {problem}", InputWarning, stacklevel=2)
        if own := _add_mission(contents, file, chips):
            coverage_by_journal[file.journal].append(own)
    for by_mission in coverage_by_journal.values():
        contents.outdated.update(_before_an_undated_dive(by_mission, contents.times))

    # A swath that is sent again after a crash can give the same detection twice.
    stored = list({(seen.stream, seen.id): seen for seen in contents.detections}.values())
    detections, coverage = without_repeats(stored, contents.coverage, contents.marks)
    return replace(
        contents,
        detections=detections,
        coverage=coverage,
        sent_twice=len(detections) < len(stored) or len(coverage) < len(contents.coverage),
        models=list(dict.fromkeys([*contents.models, *(seen.model for seen in stored)])),
        thresholds=sorted(set(contents.thresholds)),
    )


def readable_journals(paths: Sequence[str], on_error: Callable[[str], None]) -> list[str]:
    """The paths whose missions can be opened. `on_error` is told of each other one."""
    readable = []
    for path in paths:
        try:
            for file in () if is_listened(path) else find_missions(path):
                if file.version is None:
                    # Only a record can show whether this is a journal with a damaged header, or none at all.
                    next(read_mission(file), None)
        except InputError as error:
            on_error(str(error))
        else:
            readable.append(path)
    return readable


def _chosen_missions(paths: Sequence[str], mission: int | str | None) -> list[MissionFile]:
    """Each file once. Of several vehicles' journals, "last" is the last mission of each."""
    listened = [path for path in paths if is_listened(path)]
    stored = {file.path.resolve(): file for path in paths if path not in listened for file in find_missions(path)}
    files = [*stored.values(), *listened_missions(listened)]
    if mission == "last":
        return list({file.journal: file for file in files}.values())
    return choose_missions(files, mission, ", ".join(paths))


def _add_mission(contents: JournalContents, file: MissionFile, chips: bool) -> list[Coverage]:
    """Gives the mission's own coverage."""
    coverage: list[Coverage] = []
    stamps: dict[str, list[Stamp]] = defaultdict(list)
    latest: dict[str, float] = {}
    contacts: dict[int, dict] = {}
    settings: dict | None = None
    settings_are_counted = False
    faults: dict[str, int] = {}
    for body in file.records if isinstance(file, ListenedMission) else read_mission(file):
        match body["type"]:
            case "detection":
                contents.detections.append(Detection.from_dict(body if chips else body | {"chip": None}))
                if body.get("time") is not None:
                    stamps[body["stream"]].append((body["ping"], body["time"]))
            case "coverage":
                coverage.append(Coverage.from_dict(body))
            case "stream":
                account = StreamAccount.from_note(body)
                contents.marks.setdefault(account.label, []).extend(map(tuple, body.get("marks", ())))
                # The time is the latest so far. It is that of the last ping only when it has just risen.
                if latest.get(account.label) != account.latest:
                    latest[account.label] = account.latest
                    stamps[account.label].append((account.next_ping - 1, account.latest))
            case "contact":
                contacts[body["id"]] = body
                for ended in body.get("replaces", ()):
                    contacts.pop(ended, None)
            case "settings":
                settings, settings_are_counted = body, False
            case "faults":
                faults = body["counts"]

        # Settings count from the first record made under them. Any that were changed before a ping came say nothing.
        is_record = "seq" in body
        if is_record and not settings_are_counted:
            settings_are_counted = True
            contents.journal_id = body.get("journal") or contents.journal_id
            if settings is None:
                contents.has_settings = False
            else:
                contents.models.append(settings["model"])
                contents.thresholds.append(settings["threshold"])
    contents.faults.update(faults)
    contents.published += map(Contact.from_dict, contacts.values())
    contents.coverage += coverage
    for stream, own in stamps.items():
        contents.stamps.setdefault(stream, []).extend(own)
    contents.times |= times_of(coverage, stamps)
    return coverage


def _before_an_undated_dive(by_mission: Sequence[Sequence[Coverage]], times: dict[Coverage, float]) -> list[Coverage]:
    """A journal's order shows which dive is the newest. If that has no date, the age of all others is unknown."""
    *earlier, last = by_mission
    last_stream_began = next(index for index, record in enumerate(last) if record.stream == last[-1].stream)
    dated = [record for record in last if is_dated(times.get(record, 0.0))]
    if not set(dated).isdisjoint(last[last_stream_began:]):
        return []
    return [*(record for mission in earlier for record in mission), *dated]


def _repair(published: Sequence[Contact], detections: Sequence[Detection]) -> list[Contact]:
    """Damage may have taken a contact and left its detections, or the reverse. No detection goes unshown."""
    unclaimed = {detection.id: detection for detection in detections}
    contacts = []
    for contact in published:
        surviving = tuple(detection_id for detection_id in contact.detections if unclaimed.pop(detection_id, None))
        if surviving:
            contacts.append(replace(contact, detections=surviving))
    return contacts + Register(published).assign_new(fuse(unclaimed.values()))
