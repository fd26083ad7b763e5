"""What a format must provide to be listed in the registry."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from auvdetect.errors import InputError
from auvdetect.formats.options import ReadOptions
from auvdetect.records import Swath


class NoSonar(InputError):
    """A sound file that never held pings, such as a vehicle's log of an idle spell. In a folder it is passed over."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class Input(Protocol):
    """An opened log or image."""

    path: str

    @property
    def offset(self) -> int:
        """How many of the input's bytes `swaths` has reached."""

    def swaths(self, swath_pings: int) -> Iterator[Swath]:
        """Every ping from the start, in swaths of at most `swath_pings`, as the stream named `path`."""

    def pixel_of(self, side: str, ping: int, sample: int) -> tuple[int, int] | None:
        """The (x, y) in an image of a sample counted from nadir; None for a log."""

    def facts(self) -> dict[str, Any]:
        """What `auvdetect info` shows that the swaths do not tell, as JSON-ready values. Ask after reading them."""


class Reader(Protocol):
    """A log that is fed with its bytes, cut anywhere."""

    def feed(self, data: bytes) -> list[Swath]:
        """The swaths that these bytes complete."""

    def flush(self) -> list[Swath]:
        """The pings that wait only to fill a swath. Feeding may go on."""

    def finish(self) -> list[Swath]:
        """The last swaths."""


@dataclass(frozen=True, kw_only=True)
class Format:
    """One kind of input.

    `suffixes` are in lower case. `recognises` is given a file's first 1024 bytes, unpacked; unless the format
    `has_header`, a file of unknown content is also taken by its name. A format whose recordings are folders gives
    `files_of_folder`, which is empty for any other folder. `open` raises `InputError` for an input that it cannot use,
    and `NoSonar` if the format `may_lack_sonar` and this file does. Where the header alone shows that, as for a
    multibeam's log, `check_header` raises `NoSonar` without the cost of opening the file.
    A format that can be read as it arrives gives `reader`, which takes a stream name, options and the pings a swath.
    """

    name: str
    kind: Literal["log", "image"] = "log"
    suffixes: tuple[str, ...]
    has_header: bool = True
    recognises: Callable[[bytes], bool]
    files_of_folder: Callable[[str], list[str]] | None = None
    may_lack_sonar: bool = False
    check_header: Callable[[str], object] | None = None
    open: Callable[[str, ReadOptions], Input]
    reader: Callable[[str, ReadOptions, int], Reader] | None = None
