"""Finding what became of a log that was moved away from its path while nobody was reading it."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

Entry = tuple[str, os.stat_result]


def files_beside(path: str) -> list[Entry]:
    """The files in the folder of `path`, whatever their names."""
    found = []
    with suppress(OSError), os.scandir(os.path.dirname(path)) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.is_file():
                    found.append((entry.path, entry.stat()))
    return found


def moved_log(candidates: Iterable[Entry], inode: int, begins_alike: Callable[[str], bool]) -> Entry | None:
    """The log itself if it was renamed, or else a copy of it, as is left where the original is then emptied."""
    for path, status in sorted(candidates, key=lambda entry: (entry[1].st_ino != inode, -entry[1].st_mtime_ns)):
        with suppress(OSError):
            if begins_alike(path):
                return path, status
    return None


def rotated_after(moved: Entry, candidates: Iterable[Entry]) -> list[Entry]:
    """The logs that were rotated after this one: those that are newer, and are named like it but for a number."""

    def pattern_of(path: str) -> str:
        return re.sub(r"\d+", "0", os.path.basename(path))

    return [
        (path, status)
        for path, status in candidates
        if path != moved[0] and pattern_of(path) == pattern_of(moved[0]) and status.st_mtime_ns >= moved[1].st_mtime_ns
    ]
