"""ROS 2 bags: a rosbag2 folder, or one MCAP or SQLite file."""

import os
from collections.abc import Generator
from typing import Any

from auvdetect.errors import InputError
from auvdetect.formats.base import Format, NoSonar
from auvdetect.formats.databases import SQLITE
from auvdetect.formats.logs.vehicles.bag_storage import MCAP, SUFFIXES, files_of_bag, open_bag_files
from auvdetect.formats.logs.vehicles.pings import Item
from auvdetect.formats.logs.vehicles.ros2 import Ros2
from auvdetect.formats.logs.vehicles.topics import SONAR_ROLES, choose_topics, parse_topics
from auvdetect.formats.logs.vehicles.vehicle_log import VehicleLog
from auvdetect.formats.options import ReadOptions

_LISTED_TOPICS = 12


class _Bag(VehicleLog):
    name = "ROS 2 bag"
    no_ping = "the bag's side-scan topics hold no ping that can be read"

    def __init__(self, path: str, options: ReadOptions) -> None:
        self._files = open_bag_files(path)
        types = {topic: kind for file in self._files for topic, kind in file.types.items()}
        listing = ", ".join(f"{topic} ({kind})" for topic, kind in sorted(types.items())[:_LISTED_TOPICS]) or "none"
        listing += f" and {len(types) - _LISTED_TOPICS} more" if len(types) > _LISTED_TOPICS else ""
        try:
            if absent := sorted(parse_topics(options.topic).keys() - types.keys()):
                raise InputError(f"--topic {absent[0]}: the bag has no such topic; it has {listing}")
            self._roles = choose_topics(types, options.topic)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if not set(self._roles.values()) & set(SONAR_ROLES):
            raise NoSonar(path, f"the bag has no RawSonarImage or Sidescan topic; it has {listing}")
        self._bytes = sum(os.path.getsize(file.path) for file in self._files)
        super().__init__(path, options)

    def items(self) -> Generator[Item, None, None]:
        decoder = self.decoder = Ros2(self.options, self._roles)
        total, done = sum(file.counts[topic] for file in self._files for topic in self._roles), 0
        for file in self._files:
            if file.damage:
                decoder.note(file.damage)
            messages = file.messages(self._roles)
            while True:
                try:
                    topic, time_ns, data = next(messages)
                except StopIteration:
                    break
                except Exception:  # The libraries raise many kinds for damaged storage.
                    name = os.path.basename(file.path)
                    decoder.note(f"the bag is damaged or cut short after {done} of its messages, and {name} ends there")
                    break
                done += 1
                self.offset = self._bytes * done // max(total, done)
                yield from decoder.decode(topic, file.types[topic], data, time_ns * 1e-9)
        yield from decoder.flush()

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"topics": {role: topic for topic, role in self._roles.items()}}


BAG = Format(
    name="ROS 2",
    suffixes=SUFFIXES,
    recognises=lambda head: head.startswith((MCAP, SQLITE)),
    files_of_folder=files_of_bag,
    may_lack_sonar=True,
    open=_Bag,
)
