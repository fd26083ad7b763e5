"""The verdicts given during a dive, in a review file that any later report can load."""

import hashlib
import threading
from pathlib import Path

from auvdetect.files import decode_text, read_at_most, write_atomic
from auvdetect.review import MAX_BYTES, parse_review

NO_FILE = "none"


class ChangedMeanwhile(Exception):
    """The file is not the one that the page last saw. The page must merge that before it may replace it."""


class VerdictFile:
    """A revision is a hash of the file's content, or `NO_FILE`. Failures of the disk raise `InputError`."""

    _lock = threading.Lock()

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> tuple[str, str | None]:
        """The revision and the text."""
        if not self.path.exists():
            return NO_FILE, None
        content = read_at_most(self.path, MAX_BYTES)
        return _revision_of(content), decode_text(content, "cp1252")

    def replace(self, revision: str, content: bytes) -> str:
        """Gives the new revision. Raises `InputError` unless `content` is a review."""
        parse_review(content, "the page's review")
        with self._lock:
            if self.read()[0] != revision:
                raise ChangedMeanwhile
            write_atomic(self.path, content)
        return _revision_of(content)


def _revision_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
