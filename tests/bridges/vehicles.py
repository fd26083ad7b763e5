"""The other end of each bridge. `send` takes a ping or a fix; `leave` and `come_back` are the system's restart."""

import os
import select
import socket
import time
from contextlib import suppress
from functools import cache

from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import make_idl_struct, types
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from auvdetect import Swath
from firmware_sim.replay_daemon import free_ports
from firmware_sim.world import writers
from firmware_sim.world.settings import Settings
from tests.bridges import messages
from tests.bridges.messages import Ping
from tests.bridges.rig import LOOPBACK_DDS, PATIENCE_S, until


class Server:
    def __init__(self):
        self.port, self.client = 0, None
        self.listen()

    def listen(self):
        self.listener = socket.create_server(("127.0.0.1", self.port))
        self.port = self.listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def accept(self):
        self.listener.settimeout(PATIENCE_S)
        self.hang_up()
        self.client = self.listener.accept()[0]
        self.client.settimeout(PATIENCE_S)
        self.client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, data):
        with suppress(ConnectionError):
            self.client.sendall(data)

    def received(self):
        """All until the other end closes."""
        return b"".join(iter(lambda: self.client.recv(4096), b""))

    def hang_up(self):
        if self.client:
            self.client.close()

    def close(self):
        self.hang_up()
        self.listener.close()


class Datagrams:
    def __init__(self):
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        (self.port,) = free_ports(1)
        self.address = f"udp:127.0.0.1:{self.port}"

    def send(self, data):
        self.socket.sendto(data, ("127.0.0.1", self.port))

    def waiting(self):
        while select.select([self.socket], [], [], 0)[0]:
            yield self.socket.recv(65_536)


class Vehicle:
    servers, udp = (), None
    # How long after its time a fix is sent.
    late_s = 0.0
    # If so, the clocks are set by the first ping, which must not be hurried.
    timed_by_arrival = False

    def meet(self, bridge):
        for server in self.servers:
            server.accept()
        if self.udp:
            until(lambda: f"{self.udp.address}: open" in bridge.log())

    def leave(self):
        for server in self.servers:
            server.close()

    def come_back(self):
        for server in self.servers:
            server.listen()

    def close(self):
        self.leave()
        if self.udp:
            self.udp.socket.close()


class Dune(Vehicle):
    late_s = 0.7

    def __init__(self, tcp=False):
        self.link = Server() if tcp else Datagrams()
        self.servers, self.udp = ([self.link], None) if tcp else ((), self.link)
        self.discovery = Datagrams()
        self.arguments = ["imc", self.link.address, "--discovery-port", self.discovery.socket.getsockname()[1]]

    def close(self):
        super().close()
        self.discovery.socket.close()

    def send(self, item):
        self.link.send(messages.imc(item))


class BlueBoat(Vehicle):
    timed_by_arrival = True

    def __init__(self):
        self.servers, self.udp = [Server(), Server()], Datagrams()
        self.arguments = ["omniscan", *(one.address for one in self.servers[::-1]), "--mavlink", self.udp.address]

    def meet(self, bridge):
        super().meet(bridge)
        for server in self.servers:
            until(lambda server=server: f"{server.address}: open" in bridge.log())

    def send(self, item):
        if isinstance(item, Ping):
            for side, server in enumerate(self.servers):
                server.send(messages.profile(item, side))
        else:
            self.udp.send(messages.mavlink_bytes(item))


@cache
def writer_settings():
    return Settings.choose()


def unplaced(ping):
    """A swath for the simulator's writers, from a sonar that is given no navigation."""
    zeros = dict.fromkeys(("lat", "lon", "heading_deg", "altitude_m", "speed_mps", "depth_m"), 0.0)
    sides = {"port": ping.port[None], "starboard": ping.starboard[None]}
    return Swath(first_ping=ping.number, time=ping.time, range_m=ping.range_m, **sides, **zeros)


def jsf(ping):
    return b"".join(writers.jsf_pings(unplaced(ping), writer_settings()))


class EdgeTech(Vehicle):
    """Its clock is true, and its navigation comes as NMEA."""

    late_s = 0.3

    def __init__(self):
        self.servers, self.udp = [Server()], Datagrams()
        self.arguments = ["jsf", self.servers[0].address, "--nmea", self.udp.address, "--clock", "own"]

    def send(self, item):
        if isinstance(item, Ping):
            self.servers[0].send(jsf(item))
        else:
            self.udp.send(messages.nmea(item))


@cache
def dds_domain():
    """One for this process, which tests that run beside it will hardly share."""
    number = 10 + os.getpid() % 90
    return number, Domain(number, LOOPBACK_DDS)


@cache
def dds_type(kind):
    """Cyclone's class for a message, made from the definition that rosbags has of it."""

    def of(node, detail):
        if node.name == "NAME":
            return dds_type(detail)
        if node.name == "BASE":
            return {"string": str, "bool": bool}.get(detail[0]) or getattr(types, detail[0])
        return types.array[of(*detail[0]), detail[1]] if node.name == "ARRAY" else types.sequence[of(*detail[0])]

    package, _, name = kind.split("/")
    fields = {field: of(*node) for field, node in messages.typestore().fielddefs[kind][1]}
    return make_idl_struct(name, f"{package}::msg::dds_::{name}_", fields)


class RosVehicle(Vehicle):
    late_s, starts, matched = 0.7, 0, frozenset()

    def __init__(self, smarc=False):
        self.smarc, self.arguments = smarc, ["ros2", "--domain", str(dds_domain()[0])]
        self.come_back()

    def come_back(self):
        self.participant, self.writers = DomainParticipant(dds_domain()[0]), {}
        for item in messages.dive(messages.steady())[:2]:
            for topic, kind, _ in messages.ros_messages(item, self.smarc):
                self.advertise(topic, kind)

    def advertise(self, topic, kind):
        qos = Qos(Policy.Reliability.BestEffort, Policy.DataRepresentation(use_cdrv0_representation=True))
        self.writers[topic] = DataWriter(self.participant, Topic(self.participant, f"rt{topic}", dds_type(kind)), qos)

    def subscribe(self, topic, kind, *policies):
        qos = Qos(Policy.Reliability.Reliable(10**9), Policy.History.KeepLast(1000), *policies)
        return DataReader(self.participant, Topic(self.participant, f"rt{topic}", dds_type(kind)), qos)

    def meet(self, bridge):
        # A bridge that was killed stays matched until its lease runs out.
        old = self.matched if bridge.starts > self.starts else set()
        until(lambda: all(set(writer.get_matched_subscriptions()) - old for writer in self.writers.values()))
        self.matched = {one for writer in self.writers.values() for one in writer.get_matched_subscriptions()}
        self.starts = bridge.starts
        time.sleep(0.5)  # The reader may learn of a new writer a moment after the writer learns of it.

    def send(self, item):
        for topic, kind, data in messages.ros_messages(item, self.smarc):
            self.writers[topic].write(dds_type(kind).deserialize(data))

    def leave(self):
        self.participant.__del__()
