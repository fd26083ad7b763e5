"""The totals of a mission, kept by the daemon as it goes and made again by a reader."""

from collections import Counter
from typing import Any

from auvdetect.onboard.journal.missions import MissionFile


class Summary:
    def __init__(self) -> None:
        self.streams: dict[str, None] = {}
        self._counts: Counter[str] = Counter()
        self._contacts: set[int] = set()
        self._areas_m2 = {True: 0.0, False: 0.0}
        self._threshold: float | None = None
        self._faults: dict[str, int] | None = None

    def add(self, kind: str, body: dict[str, Any]) -> None:
        """Take in a record or a note."""
        self._counts[kind] += 1
        if kind == "contact":
            self._contacts.add(body["id"])
            self._contacts.difference_update(body.get("replaces", ()))
        elif kind == "coverage":
            self._areas_m2[body["searched"]] += body["area_m2"] or 0.0
        elif kind == "settings":
            self._threshold, self._faults = body["threshold"], self._faults or {}
        elif kind == "faults":
            self._faults = body["counts"]
        if "stream" in body:
            self.streams[body["stream"]] = None

    def totals(self) -> dict[str, Any]:
        return {
            "detections": self._counts["detection"],
            "contacts": len(self._contacts),
            "coverage_records": self._counts["coverage"],
            "searched_m2": round(self._areas_m2[True], 1),
            "not_searched_m2": round(self._areas_m2[False], 1),
            "threshold": self._threshold,
            "faults": self._faults,
        }


def listing(mission: MissionFile, size: int, last_seq: int, totals: dict[str, Any] | None) -> dict[str, Any]:
    """One entry in a list of missions. Totals that are not known are None."""
    return {
        "number": mission.number,
        "name": mission.name,
        "started": mission.started,
        "file": mission.path.name,
        "bytes": size,
        "first_seq": mission.first_seq,
        "last_seq": last_seq,
        **(totals or dict.fromkeys(Summary().totals())),
    }
