"""What the daemon knows of the current mission: its contacts, its searched seabed and its faults."""

from collections import Counter
from dataclasses import replace
from typing import Any

from auvdetect.detect.coverage.chances import ChanceCounter
from auvdetect.detect.fusion import Fuser
from auvdetect.onboard.journal import Entry
from auvdetect.records import Contact, Coverage, Detection


class MissionState:
    """Contacts are numbered on from `last_contact`, so that an id means one object in the whole journal."""

    def __init__(self, last_contact: int = 0) -> None:
        self.faults: Counter[str] = Counter()
        self.last_contact = self._base = last_contact
        self._fuser, self._chances = Fuser(), ChanceCounter()
        self._noted_faults = 0

    @property
    def contacts(self) -> int:
        return len(self._fuser)

    def opening_note(self) -> Entry:
        return "numbering", {"last_contact": self._base}

    def recall(self, body: dict[str, Any]) -> Contact | None:
        """Take in a record or a note of an earlier run. Gives the contact that a detection started or joined."""
        match body["type"]:
            case "numbering":
                self.last_contact = self._base = body["last_contact"]
            case "detection":
                return self.fuse(Detection.from_dict(body | {"chip": None}))
            case "contact":
                self.last_contact = max(self.last_contact, body["id"])
            case "coverage":
                self.cover(Coverage.from_dict(body))
            case "faults":
                self.faults = Counter(body["counts"])
                self._noted_faults = self.faults.total()
        return None

    def fuse(self, detection: Detection) -> Contact:
        contact = self._chances.counted(self._fuser.add(detection), detection)
        if base := self._base:
            contact = replace(contact, id=base + contact.id, replaces=tuple(base + ended for ended in contact.replaces))
        self.last_contact = max(self.last_contact, contact.id)
        return contact

    def cover(self, record: Coverage) -> None:
        self._chances.add_coverage(record)

    def was_missed_since(self, contact: Contact) -> bool:
        """Whether a pass has searched this contact's place since its latest detection, and not seen it."""
        chances = self._chances.chances_of(contact) if contact.detections else None
        return chances is not None and contact.chances is not None and chances > contact.chances

    def faults_note(self) -> list[Entry]:
        """The counts of faults, if they have changed since the last call."""
        if self.faults.total() == self._noted_faults:
            return []
        self._noted_faults = self.faults.total()
        return [("faults", {"counts": dict(+self.faults)})]
