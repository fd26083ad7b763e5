"""File calls that differ between systems. Vehicles run Linux, but `demo` and `bench` run the daemon's code ashore."""

import os
import sys
from contextlib import suppress

from auvdetect.files import PathLike

BINARY = getattr(os, "O_BINARY", 0)


def lock(file: int) -> None:
    """Lock an open file until it is closed. Raises BlockingIOError if it is locked already."""
    if sys.platform == "win32":
        import msvcrt

        try:
            msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            raise BlockingIOError from None
    else:
        with suppress(ImportError):
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def open_to_lock(folder: PathLike) -> int:
    """The folder itself where that is possible, so that its lock needs no free space."""
    if hasattr(os, "O_DIRECTORY"):
        return os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    return os.open(os.path.join(folder, ".lock"), os.O_RDWR | os.O_CREAT, 0o644)


def write_at(file: int, content: bytes, offset: int) -> int:
    if hasattr(os, "pwrite"):
        return os.pwrite(file, content, offset)
    os.lseek(file, offset, os.SEEK_SET)
    return os.write(file, content)


def sync(file: int) -> None:
    getattr(os, "fdatasync", os.fsync)(file)


def sync_folder(folder: PathLike) -> None:
    """Make new and changed names outlast a power cut. Windows has no call for it."""
    if hasattr(os, "O_DIRECTORY"):
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
