"""Logs that were compressed whole, with gzip, bzip2, xz, Zstandard or LZ4. The content says which."""

import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from io import BufferedReader, BytesIO

from auvdetect.errors import InputError
from auvdetect.formats.folders import head_of

ENDINGS = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4")
ZSTANDARD = b"\x28\xb5\x2f\xfd"
# The module whose `open` reads a file that begins so.
_MODULES = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ\0": "lzma",
    ZSTANDARD: "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    b"\x04\x22\x4d\x18": "lz4.frame",
}
_CHUNK_BYTES = 1 << 16
# Sonar packs to no less than a tenth of its size. A file that grows past both of these would only fill the disk.
_MAX_RATIO, _ALWAYS_ALLOWED_BYTES = 200, 256 << 20


def plain_name(name: str) -> str:
    """Without the ending that compression added."""
    stem, ending = os.path.splitext(name)
    return stem if ending.lower() in ENDINGS else name


def is_compressed(head: bytes) -> bool:
    return head.startswith(tuple(_MODULES))


def unpacked_head(path: str, size: int = 1024) -> bytes:
    """The first bytes of what a file holds. There may be fewer if its compression is damaged."""
    if not is_compressed(head := head_of(path, size)):
        return head
    head = b""
    for data, _ in unpacked_chunks(path, lambda _: None):
        if len(head := head + data) >= size:
            break
    if not head:
        raise InputError(f"{path}: it is a compressed archive that is empty or damaged")
    return head[:size]


def unpacked_chunks(path: str, on_damage: Callable[[str], None]) -> Iterator[tuple[bytes, int]]:
    """What a file holds, compressed or not, each chunk with how many of the file's own bytes have been read.

    Damage to the compression ends the chunks, and `on_damage` is told.
    """
    try:
        with open(path, "rb") as file:
            bytes_left = max(_MAX_RATIO * os.fstat(file.fileno()).st_size, _ALWAYS_ALLOWED_BYTES)
            for data in _chunks(file, on_damage):
                if (bytes_left := bytes_left - len(data)) < 0:
                    raise InputError(f"{path}: it unpacks to over {_MAX_RATIO} times its size, which is the limit")
                yield data, file.tell()
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror or error}") from None
    except ImportError as error:
        raise InputError(f"{path}: unpacking it needs the package {error.name}") from None


def unpacked_message(data: bytes, max_bytes: int) -> bytes:
    """One Zstandard frame, cut off at `max_bytes`."""
    with import_module(_MODULES[ZSTANDARD]).open(BytesIO(data)) as stream:
        return stream.read(max_bytes)


def _chunks(file: BufferedReader, on_damage: Callable[[str], None]) -> Iterator[bytes]:
    head = file.peek(8)
    module = next((name for signature, name in _MODULES.items() if head.startswith(signature)), None)
    stream = import_module(module).open(file) if module else file
    try:
        while data := stream.read1(_CHUNK_BYTES):
            yield data
    except Exception as error:  # Each library has its own errors for damage.
        if isinstance(error, OSError) and error.errno:
            raise
        on_damage(f"the compressed data is damaged or cut short near offset {file.tell()}, and ends there")


class PlainFile:
    """A file that can be read at any offset. `path` is the given file, or else a temporary copy that is unpacked.

    With `always_copy` it is a copy in any case, and may be changed. A copy lasts as long as this object. `damage` says
    why it ends early, or is empty.
    """

    def __init__(self, path: str, *, always_copy: bool = False) -> None:
        self.path, self.damage = path, ""
        if not (always_copy or is_compressed(head_of(path, 8))):
            return
        try:
            descriptor, self.path = tempfile.mkstemp(prefix="auvdetect-")
            weakref.finalize(self, _remove, self.path)
            with open(descriptor, "wb") as copy:
                copy.writelines(data for data, _ in unpacked_chunks(path, self._note_damage))
        except OSError as error:
            folder = tempfile.gettempdir()
            raise InputError(f"{path}: cannot unpack it in {folder}: {error.strerror}; set TMPDIR") from None

    def _note_damage(self, damage: str) -> None:
        self.damage = damage


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
