"""Being woken when a file grows, where the system can do that."""

import ctypes
import os
from contextlib import suppress

_IN_MODIFY = 0x2


class Growth:
    """`file` becomes readable when the path is written to. It is None without Linux's inotify.

    A write by another computer to a network share wakes nobody, so the caller must still look now and then.
    """

    def __init__(self, path: str) -> None:
        self.file: int | None = None
        self.has_woken = False
        with suppress(AttributeError, OSError, TypeError):
            library = ctypes.CDLL(None)
            if (file := library.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) >= 0:
                self.file = file
                library.inotify_add_watch(file, os.fsencode(path), _IN_MODIFY)

    def clear(self) -> None:
        if self.file is not None:
            with suppress(BlockingIOError):
                self.has_woken |= bool(os.read(self.file, 4096))

    def close(self) -> None:
        if self.file is not None:
            os.close(self.file)
