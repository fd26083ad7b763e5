"""Storing each detection id of a contact once, though every record of that contact is published with them all."""

from typing import Any

KEY = "earlier"
# A list up to this long is stored whole, so that a usual record can be read by itself.
WHOLE_IDS = 16


class IdLists:
    """The long lists of one mission.

    A shortened record holds only its new ids, and under `KEY` the seq at which its list began and how many ids
    came before. A list only ever grows, so its latest state gives back every earlier record.
    """

    def __init__(self) -> None:
        self._lists: dict[int, list[int | None]] = {}
        self._latest: dict[int, int] = {}
        self._damaged: set[int] = set()

    def shorten(self, contact: dict[str, Any]) -> dict[str, Any]:
        """The record as it is stored."""
        if len(ids := contact.get("detections", ())) <= WHOLE_IDS:
            return contact
        began = self._latest.get(contact["id"], 0)
        known = self._lists.get(began)
        if known is None or list(ids[: len(known)]) != known:
            began, known = contact["seq"], []
        stored = contact | {"detections": ids[len(known) :], KEY: (began, len(known))}
        self.learn(stored)
        return stored

    def learn(self, stored: dict[str, Any]) -> None:
        """Take in the next stored record."""
        if KEY in stored:
            began, before = stored[KEY]
            known = self._lists.setdefault(began, [])
            if len(known) < before:
                self._damaged.add(began)
                known += [None] * (before - len(known))
            known += stored["detections"][len(known) - before :]
            self._latest[stored["id"]] = began

    def restore(self, stored: dict[str, Any]) -> dict[str, Any]:
        """The record as it was published, less any ids that damage took. It must have been learnt."""
        if KEY not in stored:
            return stored
        began, before = stored[KEY]
        ids = self._lists.get(began, [])[:before] + stored["detections"]
        if began in self._damaged:
            ids = [number for number in ids if number is not None]
        return {key: value for key, value in stored.items() if key != KEY} | {"detections": ids}
