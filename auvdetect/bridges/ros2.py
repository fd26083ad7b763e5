"""The bridge to ROS 2: pings and navigation in, contacts and health out."""

import json
import time
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from auvdetect.bridges.feed import LiveSonar, Message
from auvdetect.bridges.settings import Settings
from auvdetect.bridges.state import State
from auvdetect.errors import InputError
from auvdetect.formats.logs.vehicles import cdr
from auvdetect.formats.logs.vehicles.pings import Item
from auvdetect.formats.logs.vehicles.ros2 import Ros2
from auvdetect.formats.logs.vehicles.sides import LIVE_PATIENCE_S
from auvdetect.formats.logs.vehicles.topics import OWN_TOPICS, choose_topics, parse_topics
from auvdetect.geometry import RADIUS_95
from auvdetect.records import SIDES

CONTACTS, RECORDS, HEALTH = f"{OWN_TOPICS}contacts", f"{OWN_TOPICS}contact_records", "/diagnostics"
# Publishers that are running are all found within this time of each other.
_SETTLE_S = 0.3
# Until then, a choice that is not clear stops the bridge. In mid-mission it must go on with what it has.
_STARTING_S = 5.0
# DDS matches two ends well within this time of finding them.
_MATCH_S = 2.0
_KEPT_CONTACTS = 1000
_OK, _WARN, _ERROR = 0, 1, 2


class Bridge(LiveSonar):
    decoder: Ros2
    gather_s = 0.0  # The node's thread has done that.

    def __init__(self, settings: Settings, state: State) -> None:
        super().__init__(settings, state, Ros2(settings.read_options(), {}))
        try:
            from auvdetect.bridges import dds
        except ImportError:
            raise InputError("the ros2 bridge needs the package cyclonedds: pip install 'auvdetect[ros2]'") from None
        self.decoder.pairer.patience_s = 0.0  # Until there is a topic for each side.
        self._named = parse_topics(settings.topic)
        self._node = dds.Node(
            dds.domain_of(settings.domain), dds.configuration(settings.interface, settings.dds_config)
        )
        self.publishes = not settings.no_contacts
        if self.publishes:
            self._node.advertise(CONTACTS, cdr.NAV_SAT_FIX, _KEPT_CONTACTS)
            self._node.advertise(RECORDS, dds.STRING, _KEPT_CONTACTS)
            self._node.advertise(HEALTH, dds.DIAGNOSTICS)
        self._topics: Mapping[str, str] = {}
        self._choose_at: float | None = None
        self._began = time.monotonic()
        self._losses: tuple[Any, ...] | None = None
        self._chosen_at = self._began
        self._heard: set[str] = set()

    def files(self) -> list[int]:
        return [self._node.fileno()]

    def receive(self, now: float) -> list[Message]:
        self._choose()
        by_topic: dict[str, list[Any]] = {}
        for sample in self._node.take():
            by_topic.setdefault(sample.topic, []).append(sample)
        self._heard.update(by_topic)
        # After a delay, each topic's messages come in a block. Taking turns keeps the two sides together.
        samples = (sample for turn in zip_longest(*by_topic.values()) for sample in turn if sample)
        items: list[Item] = [item for sample in samples for item in self.decoder.decode(*sample)]
        return self.messages_of(items)

    def _choose(self) -> None:
        now = time.monotonic()
        if self._node.topics is not self._topics:
            self._topics, self._choose_at = self._node.topics, self._choose_at or now + _SETTLE_S
        if self._choose_at is None or now < self._choose_at:
            return
        self._choose_at = None
        try:
            self.decoder.roles = choose_topics(self._topics, self.settings.topic)
        except InputError as error:
            if now - self._began < _STARTING_S:
                raise
            self.decoder.note(str(error))
            self.decoder.roles = self._with_what_is_clear()
        self._node.subscribe({topic: self._topics[topic] for topic in self.decoder.roles})
        self._chosen_at = now
        if set(SIDES) <= set(self.decoder.roles.values()):
            self.decoder.pairer.patience_s = self.pause_s = LIVE_PATIENCE_S

    def _with_what_is_clear(self) -> Mapping[str, str]:
        """The topics in use, and each other whose type has no rival and that leaves the choice clear."""
        types = {topic: self._topics[topic] for topic in self.decoder.roles}
        roles, kinds = self.decoder.roles, list(self._topics.values())
        for topic, kind in self._topics.items():
            if kinds.count(kind) == 1 or kind == cdr.RAW_SONAR_IMAGE or topic in self._named:
                try:
                    roles = choose_topics(types | {topic: kind}, self.settings.topic)
                    types[topic] = kind
                except InputError:
                    continue
        return roles

    def publish_contact(self, contact: Mapping[str, Any]) -> bool:
        if contact["lat"] is not None:
            variance_m2 = ((contact["position_error_m"] or 0.0) / RADIUS_95) ** 2
            depth_m = contact.get("depth_m")
            fix = {
                "header": _header(f"contact_{contact['id']}"),
                "status": {"status": 0, "service": 0},
                "latitude": contact["lat"],
                "longitude": contact["lon"],
                "altitude": float("nan") if depth_m is None else -depth_m,
                "position_covariance": [variance_m2, 0, 0, 0, variance_m2, 0, 0, 0, 0],
                "position_covariance_type": 1 if variance_m2 else 0,  # Approximated, or unknown
            }
            if not self._node.publish(CONTACTS, fix):
                return False
        return self._node.publish(RECORDS, {"data": json.dumps(contact)})

    def publish_health(self, daemon: Mapping[str, Any] | None, bridge: Mapping[str, Any]) -> None:
        losses = None if daemon is None else (daemon.get("lost_pings"), daemon.get("rejected"))
        if daemon is None:
            level, text = _ERROR, "the daemon is silent"
        elif daemon.get("journal_error"):
            level, text = _ERROR, f"the journal cannot be stored: {daemon['journal_error']}"
        elif daemon.get("heading_fault"):
            level, text = _WARN, daemon["heading_fault"]
        elif unmatched := self._unmatched():
            level, text = _WARN, unmatched[0]
        elif not daemon.get("sources"):
            level, text = _WARN, "no sonar is sending"
        elif self._losses not in (None, losses):
            level, text = _WARN, "pings are being lost"
        else:
            level, text = _OK, "taking pings"
        self._losses = losses
        if not self._node.is_read(HEALTH):
            return  # Serialising it costs as much as a ping or two.
        values = {**(daemon or {}), **{f"bridge_{key}": value for key, value in bridge.items()}}
        pairs = [{"key": key, "value": str(value)} for key, value in values.items() if key not in ("v", "type")]
        status = {"level": level, "name": "auvdetect", "message": text, "hardware_id": "", "values": pairs}
        self._node.publish(HEALTH, {"header": _header(""), "status": [status]})

    def troubles(self) -> list[str]:
        absent = self._named.keys() - self._topics.keys() if time.monotonic() - self._began > 3.0 else ()
        return [
            *super().troubles(),
            *(f"nothing publishes {topic} yet" for topic in absent),
            *(f"DDS refuses a subscription to {topic}" for topic in list(self._node.refused)),
            *self._unmatched(),
            *(f"nothing has come on {topic}, though it has a publisher" for topic in self._silent_topics()),
        ]

    def _unmatched(self) -> list[str]:
        """The topics on which nothing can pass, in words."""
        if time.monotonic() - self._chosen_at < _MATCH_S:
            return []
        cause = "its type or its QoS does not fit"
        found = [
            f"no publisher of {topic} is matched: it has stopped, or {cause}"
            for topic in self._node.unmatched_publishers()
        ]
        found += [f"no subscriber to {topic} is matched: {cause}" for topic in self._node.unmatched_subscribers()]
        return sorted(found)

    def _silent_topics(self) -> set[str]:
        """A publisher can refuse a match that this end has made, and that shows only as silence."""
        if time.monotonic() - self._chosen_at < _STARTING_S:
            return set()
        return self.decoder.roles.keys() - self._heard - self._node.unmatched_publishers()

    def seen(self) -> dict[str, str]:
        used = {role: f"{topic} ({self._topics[topic]})" for topic, role in self.decoder.roles.items()}
        others = sorted(self._topics.keys() - self.decoder.roles.keys())
        listing = ", ".join(others[:20]) or "none"
        if len(others) > 20:
            listing += " ..."
        return used | {"other topics": listing}

    def close(self) -> None:
        self._node.close()


def _header(frame: str) -> dict[str, Any]:
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return {"stamp": {"sec": seconds, "nanosec": nanoseconds}, "frame_id": frame}
