"""Walking folders, and telling what a file is from its first bytes."""

import os
import re
import stat
from collections.abc import Iterable, Iterator

from auvdetect.errors import InputError
from auvdetect.files import PathLike

_SYSTEM_FOLDERS = ("__macosx", "$recycle.bin", "system volume information", "lost+found", "@eadir")
_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "PNG image",
    b"\xff\xd8\xff": "JPEG image",
    b"II*\0": "TIFF image",
    b"MM\0*": "TIFF image",
    b"II+\0": "TIFF image",
    b"MM\0+": "TIFF image",
    b"PK\x03\x04": "ZIP archive",
    b"\x1f\x8b": "gzip archive",
    b"7z\xbc\xaf": "7-Zip archive",
    b"Rar!": "RAR archive",
    b"%PDF": "PDF document",
    b"\x89HDF": "HDF5 file",
    b"\xff\xff\xff\xff": "Klein SDF log",
    b"version https://git-lfs": "Git LFS pointer",
}


def head_of(path: PathLike, size: int = 1024) -> bytes:
    """The first bytes of a file that exists, can be read and is not empty."""
    try:
        mode = os.stat(path).st_mode
        if not stat.S_ISREG(mode):
            raise InputError(f"{path}: is {'a folder' if stat.S_ISDIR(mode) else 'a pipe or a device'}, not a file")
        with open(path, "rb") as stream:
            head = stream.read(size)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror or error}") from None
    if not head:
        raise InputError(f"{path}: the file is empty")
    return head


def content_of(head: bytes) -> str:
    """What a file with these first bytes is, in words for a message; empty when unknown."""
    for signature, name in _SIGNATURES.items():
        if head.startswith(signature):
            return name
    if not any(head):
        return "run of zeros"
    return "" if re.search(rb"[\x00-\x08\x0e-\x1f]", head) else "text file"


def natural_key(path: PathLike) -> tuple[list[str | int], str]:
    """Sorts line2 before line10, in any letter case."""
    name = os.fspath(path)
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name.lower()))], name


def walk(folder: PathLike, unreadable: list[str] | None = None) -> Iterator[str]:
    """Every file below `folder` in natural order, but for hidden ones and those that operating systems leave.

    A folder that cannot be listed is added to `unreadable`, or without that is an error.
    """

    def refuse(error: OSError) -> None:
        if unreadable is None:
            raise InputError(f"{error.filename}: cannot read: {error.strerror}")
        unreadable.append(error.filename)

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        kept = (name for name in folders if not name.startswith(".") and name.lower() not in _SYSTEM_FOLDERS)
        folders[:] = sorted(kept, key=natural_key)
        yield from (os.path.join(parent, name) for name in sorted(names, key=natural_key) if not name.startswith("."))


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
