"""ROS 2 topics through Eclipse's Cyclone DDS, with no ROS installed."""

import logging
import os
import socket
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsPublication, BuiltinTopicDcpsSubscription
from cyclonedds.core import DDSException, InstanceState, ReadCondition, SampleState, ViewState, WaitSet
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.dynamic import get_types_for_typeid
from cyclonedds.idl import make_idl_struct, types
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from auvdetect.bridges import loopback
from auvdetect.errors import InputError
from auvdetect.files import decode_text, read_at_most
from auvdetect.formats.logs.vehicles import cdr

STRING, DIAGNOSTICS = cdr.STRING, "diagnostic_msgs/msg/DiagnosticArray"
DIAGNOSTIC, KEY_VALUE = "diagnostic_msgs/msg/DiagnosticStatus", "diagnostic_msgs/msg/KeyValue"
_ANGLES = (f"{side}_channel_angle_{half}" for side in ("port", "starboard") for half in ("high", "low"))
_MESSAGES = cdr.MESSAGES | {
    cdr.SIDESCAN: cdr.MESSAGES[cdr.SIDESCAN] | dict.fromkeys((*_ANGLES, "extra_channel"), "uint8[]"),
    KEY_VALUE: {"key": "string", "value": "string"},
    DIAGNOSTIC: {
        "level": "byte", "name": "string", "message": "string", "hardware_id": "string", "values": f"{KEY_VALUE}[]",
    },
    DIAGNOSTICS: {"header": cdr.HEADER, "status": f"{DIAGNOSTIC}[]"},
}  # fmt: skip

_THIS_COMPUTER = """<CycloneDDS><Domain>
<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
<AllowMulticast>false</AllowMulticast></General>
<Discovery><ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>60</MaxAutoParticipantIndex>
<Peers><Peer address="127.0.0.1"/></Peers></Discovery>
</Domain></CycloneDDS>"""
_NETWORK = (
    "<CycloneDDS><Domain><General><Interfaces><NetworkInterface name={}/></Interfaces></General></Domain></CycloneDDS>"
)
# From Kilted on, Fast DDS (vendor 1.15) describes its types in a way that Cyclone cannot resolve, and then nothing is
# matched. Without the descriptions, types are matched by name, as they are in Jazzy. This precedes every configuration.
_MATCH_BY_NAME = """<CycloneDDS><Domain>
<Compatibility><IgnoreTypeInformation>1.15</IgnoreTypeInformation></Compatibility>
</Domain></CycloneDDS>"""
_DEPTH = 256
# Messages come in bunches, and one turn for all of a bunch costs far less.
_GATHER_S = 0.003
_MAX_WAITING_BYTES = 16 * 2**20
_MAX_TOPICS = 4096
_ANY = SampleState.Any | ViewState.Any | InstanceState.Any
_SECOND = 10**9
log = logging.getLogger(__name__)


class Sample(NamedTuple):
    topic: str
    kind: str
    data: bytes
    arrival: float


def domain_of(given: int | None) -> int:
    """The domain that the user has given, or else that of ROS's own variable."""
    domain = str(os.environ.get("ROS_DOMAIN_ID") or 0 if given is None else given)
    if not (domain.isascii() and domain.isdecimal() and len(domain) < 4 and int(domain) <= 232):
        raise InputError("ROS_DOMAIN_ID must be a whole number from 0 to 232")
    return int(domain)


def configuration(interface: str | None, path: str | None) -> str:
    """Unless the user says otherwise, nothing leaves this computer and nothing is multicast."""
    if path:
        return decode_text(read_at_most(path, 2**20)).encode("ascii", "xmlcharrefreplace").decode()
    if interface:
        return _NETWORK.format(quoteattr(interface))
    return os.environ.get("CYCLONEDDS_URI") or _THIS_COMPUTER


@cache
def message_type(kind: str) -> Any:
    """The class of a message, under the name that ROS 2 gives it on DDS."""
    if kind.endswith("]"):
        element, _, size = kind[:-1].partition("[")
        idl: Any = types
        return idl.array[message_type(element), int(size)] if size else idl.sequence[message_type(element)]
    if kind not in _MESSAGES:
        return {"string": str, "bool": bool}.get(kind) or getattr(types, kind)
    package, _, name = kind.split("/")
    fields = {field: message_type(of) for field, of in _MESSAGES[kind].items()}
    return make_idl_struct(name, f"{package}::msg::dds_::{name}_", fields)


def message(kind: str, fields: Any) -> Any:
    """A message from plain values."""
    if kind.endswith("]") and kind.partition("[")[0] in _MESSAGES:
        return [message(kind.partition("[")[0], item) for item in fields]
    if kind not in _MESSAGES:
        return fields
    return message_type(kind)(**{name: message(of, fields[name]) for name, of in _MESSAGES[kind].items()})


class Node:
    """A thread waits on DDS, and makes `fileno` readable when `take` has something to give."""

    def __init__(self, domain: int, config: str) -> None:
        earlier_sockets = loopback.open_sockets()
        try:
            self._domain = Domain(domain, f"{_MATCH_BY_NAME},{config}")
            self._participant = DomainParticipant(domain)
        except (DDSException, UnicodeError):
            raise InputError(f"cannot join DDS domain {domain}; check --interface or --dds-config") from None
        try:
            loopback.confine_if_loopback(loopback.open_sockets() - earlier_sockets)
        except OSError as error:
            log.warning("DDS listens on every interface, as this system cannot keep it to loopback: %s", error.strerror)
        self._publications = BuiltinDataReader(self._participant, BuiltinTopicDcpsPublication)
        self._subscriptions = BuiltinDataReader(self._participant, BuiltinTopicDcpsSubscription)
        # The topic of each subscriber to a topic that this node publishes, by the subscriber's key.
        self._subscribers: dict[Any, str] = {}
        self._waitset = WaitSet(self._participant)
        self._has_publications = ReadCondition(self._publications, _ANY)
        self._waitset.attach(self._has_publications)
        self._readers: dict[str, tuple[str, Any, Any]] = {}
        self._writers: dict[str, Any] = {}
        self._type_ids: dict[str, Any] = {}
        self._samples: deque[Sample] = deque()
        self._put_bytes = self._taken_bytes = 0
        self._wakeup, self._waker = socket.socketpair()
        self._wakeup.setblocking(False)
        self._waker.setblocking(False)
        # Both are replaced whole, never changed, as two threads use them.
        self.topics: Mapping[str, str] = {}
        self._wanted: Mapping[str, str] = {}
        self.refused: dict[str, None] = {}
        self._stopping = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def fileno(self) -> int:
        return self._wakeup.fileno()

    def subscribe(self, topics: Mapping[str, str]) -> None:
        """To these topics of these types, and no others."""
        self._wanted = topics

    def take(self) -> list[Sample]:
        if not self._thread.is_alive():
            raise RuntimeError("the DDS thread has failed")
        with suppress(BlockingIOError):
            self._wakeup.recv(4096)
        samples = [self._samples.popleft() for _ in range(len(self._samples))]
        self._taken_bytes += sum(len(sample.data) for sample in samples)
        return samples

    def advertise(self, topic: str, kind: str, kept: int = 0) -> None:
        """The last `kept` messages wait for subscribers that come later. Writing never waits for a slow one."""
        durability = Policy.Durability.TransientLocal if kept else Policy.Durability.Volatile
        history = Policy.History.KeepLast(kept or 1)
        qos = Qos(
            Policy.Reliability.Reliable(0), durability, history, Policy.DurabilityService(0, history, -1, -1, -1),
            Policy.DataRepresentation(use_cdrv0_representation=True),
        )  # fmt: skip
        dds_topic = Topic(self._participant, f"rt{topic}", message_type(kind))
        self._writers[topic] = kind, DataWriter(self._participant, dds_topic, qos)

    def publish(self, topic: str, fields: Mapping[str, Any]) -> bool:
        kind, writer = self._writers[topic]
        try:
            writer.write(message(kind, fields))
        except DDSException:
            return False
        return True

    def is_read(self, topic: str) -> bool:
        """Whether anything subscribes to a topic that this node publishes."""
        return bool(self._writers[topic][1].get_matched_subscriptions())

    def unmatched_publishers(self) -> set[str]:
        """The topics that this node subscribes to, and on which DDS has matched it with no publisher."""
        return {topic for topic, (_, reader, _) in list(self._readers.items()) if not reader.get_matched_publications()}

    def unmatched_subscribers(self) -> set[str]:
        """The topics that this node publishes and others subscribe to, and on which DDS has matched none of those."""
        for endpoint in self._subscriptions.take(_MAX_TOPICS):
            topic = (endpoint.topic_name or "").removeprefix("rt")
            if endpoint.sample_info.instance_state != InstanceState.Alive:
                self._subscribers.pop(endpoint.key, None)
            elif topic in self._writers:
                self._subscribers[endpoint.key] = topic
        return {topic for topic in set(self._subscribers.values()) if not self.is_read(topic)}

    def close(self) -> None:
        self._stopping = True
        self._thread.join(5)
        if not self._thread.is_alive():
            self._domain.__del__()  # The library has no other way to leave a domain.
        self._wakeup.close()
        self._waker.close()

    def _serve(self) -> None:
        while not self._stopping:
            if self._waitset.wait(_SECOND // 10):
                time.sleep(_GATHER_S)
                self._collect()
                if self._has_publications.triggered:
                    self._discover()
            if self._readers.keys() != self._wanted.keys() - self.refused.keys():
                self._follow(self._wanted)

    def _discover(self) -> None:
        for endpoint in self._publications.take(64):
            name, parts = endpoint.topic_name or "", (endpoint.type_name or "").split("::")
            if name.startswith("rt/") and len(parts) == 4 and len(self.topics) < _MAX_TOPICS:
                self._type_ids[name[2:]] = endpoint.type_id
                if name[2:] not in self.topics:
                    self.topics = {**self.topics, name[2:]: f"{parts[0]}/{parts[1]}/{parts[3].removesuffix('_')}"}

    def _follow(self, wanted: Mapping[str, str]) -> None:
        for topic in self._readers.keys() - wanted.keys():
            self._waitset.detach(self._readers.pop(topic)[2])
        # A reliable reader gets nothing from a best-effort publisher, and could make a reliable one wait.
        qos = Qos(
            Policy.Reliability.BestEffort, Policy.History.KeepLast(_DEPTH), Policy.TypeConsistency.AllowTypeCoercion()
        )
        for topic in wanted.keys() - self._readers.keys() - self.refused.keys():
            try:
                reader = DataReader(self._participant, Topic(self._participant, f"rt{topic}", self._raw(topic)), qos)
            except DDSException:
                self.refused[topic] = None
                continue
            self._readers[topic] = wanted[topic], reader, ReadCondition(reader, _ANY)
            self._waitset.attach(self._readers[topic][2])

    def _raw(self, topic: str) -> Any:
        """The topic's type, made to give bytes, so that the decoder of bags serves here too.

        DDS matches a publisher that describes its type only with that very type, and releases of ROS differ in some.
        """
        described = None
        if self._type_ids.get(topic) is not None:
            with suppress(Exception):
                described = get_types_for_typeid(self._participant, self._type_ids[topic], _SECOND)[0]
        found: Any = described or message_type(self.topics[topic])
        found.deserialize = staticmethod(lambda data, *_, **__: SimpleNamespace(raw=data))
        return found

    def _collect(self) -> None:
        now, before = time.time(), self._put_bytes
        for topic, (kind, reader, has_samples) in self._readers.items():
            for sample in reader.take(_DEPTH) if has_samples.triggered else ():
                if (data := getattr(sample, "raw", None)) and self._put_bytes - self._taken_bytes < _MAX_WAITING_BYTES:
                    self._samples.append(Sample(topic, kind, data, now))
                    self._put_bytes += len(data)
        if self._put_bytes != before:
            with suppress(BlockingIOError):
                self._waker.send(b"!")
