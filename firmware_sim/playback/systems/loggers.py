"""A logger that writes XTF files, and an EdgeTech sonar's TCP stream."""

import dataclasses
import itertools
from pathlib import Path
from typing import BinaryIO

import numpy as np

from auvdetect.errors import InputError
from auvdetect.records import PER_PING, Swath
from firmware_sim.playback.systems.base import Sending, System
from firmware_sim.world import writers
from firmware_sim.world.settings import Settings


def _logged(ping: Swath) -> Swath:
    """Loggers write 0 for what they do not know."""
    known = {name: values for name in (*PER_PING, "depth_m") if (values := getattr(ping, name)) is not None}
    return ping.replace(**{name: np.nan_to_num(values) for name, values in known.items()})


class Logger(System):
    """Begins a new file for each recording, and never overwrites one."""

    def __init__(self, folder: str) -> None:
        self._folder, self._settings, self._stream = Path(folder), Settings.choose(), ""
        self._file: BinaryIO | None = None

    def ping(self, ping: Swath) -> None:
        try:
            if self._file is None or ping.stream != self._stream:
                self.close()
                self._folder.mkdir(parents=True, exist_ok=True)
                paths = (self._folder / f"line{number:03}.xtf" for number in itertools.count(1))
                self._file, self._stream = open(next(p for p in paths if not p.exists()), "xb"), ping.stream  # noqa: SIM115
                self._file.write(writers.xtf_header(dataclasses.replace(self._settings, samples=ping.samples)))
            self._file.writelines(writers.xtf_pings(_logged(ping), self._settings))
            self._file.flush()
        except OSError as error:
            raise InputError(f"{self._folder}: cannot write: {error.strerror}") from None

    def close(self) -> None:
        if self._file:
            self._file.close()


class EdgeTech(Sending):
    def __init__(self, place: str) -> None:
        super().__init__([place], 1701, "tcp")
        self._settings = Settings.choose()

    def ping(self, ping: Swath) -> None:
        self.outlets[0].send(b"".join(writers.jsf_pings(_logged(ping), self._settings)))
