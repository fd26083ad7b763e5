"""Reading an SQLite file, such as a ROS 2 bag or a GeoPackage, without changing it or its folder."""

import os
import shutil
import sqlite3
from pathlib import Path

SQLITE = b"SQLite format 3\0"
# A writer that was cut off, or is still running, leaves its last changes in a file with one of these endings.
JOURNAL_ENDINGS = ("-wal", "-journal")


def has_journal(path: str) -> bool:
    return any(os.path.isfile(path + ending) and os.path.getsize(path + ending) for ending in JOURNAL_ENDINGS)


def apply_journal(original: str, copy: str) -> None:
    """Bring a copy of a database up to date with the journal that lies beside the original."""
    for ending in JOURNAL_ENDINGS:
        if os.path.isfile(original + ending):
            shutil.copyfile(original + ending, copy + ending)
    database = sqlite3.connect(copy)
    try:
        database.execute("PRAGMA journal_mode=DELETE")
    finally:
        database.close()


def open_database(path: str) -> sqlite3.Connection:
    """For reading. It takes no lock and ignores any journal, so it works on read-only media."""
    return sqlite3.connect(f"{Path(path).absolute().as_uri()}?immutable=1", uri=True, check_same_thread=False)


def table_names(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
