"""What a format must provide to be listed in the registry."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from auvdetect.formats.options import ReadOptions
from auvdetect.records import Swath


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

    `suffixes` are in lower case and may have several parts, as ".lsf.gz" has. `recognises` is given a file's first
    1024 bytes; unless the format `has_header`, a file of unknown content is also taken by its name. A format whose
    recordings are folders gives `recognises_folder`. `open` raises `InputError` for an input that it cannot use.
    A format that can be read as it arrives gives `reader`, which takes a stream name, options and the pings a swath.
    """

    name: str
    kind: Literal["log", "image"] = "log"
    suffixes: tuple[str, ...]
    has_header: bool = True
    recognises: Callable[[bytes], bool]
    recognises_folder: Callable[[str], bool] | None = None
    open: Callable[[str, ReadOptions], Input]
    reader: Callable[[str, ReadOptions, int], Reader] | None = None
