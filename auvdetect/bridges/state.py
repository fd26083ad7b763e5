"""Where a bridge had come to, kept in a small JSON file so that a restart repeats nothing and hides no loss."""

import json
import logging
import os
import threading
from pathlib import Path
from typing import Any, Self

from auvdetect.errors import InputError
from auvdetect.files import read_at_most, write_atomic
from auvdetect.onboard import portable

VERSION = 1
_MAX_BYTES = 16 * 2**20
# The file is rewritten at no more than this rate, to spare a flash card.
_BYTES_A_SECOND = 50_000
log = logging.getLogger(__name__)


class State:
    """`saved` is what the last run left. Writing has a thread of its own, as a slow disk must not hold up pings.

    Without a path, nothing is kept.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._lock = path, -1
        self.saved: dict[str, Any] = {}
        self._latest: dict[str, Any] | None = None
        self._changed, self._closing = threading.Event(), threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, daemon=True)
        if path is not None:
            self._claim(path)
            self.saved = self._load(path)
            self._writer.start()

    def _claim(self, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(path.with_suffix(".lock"), os.O_RDWR | os.O_CREAT, 0o644)
            portable.lock(self._lock)
        except BlockingIOError:
            raise InputError(f"{path}: a bridge for the same sonar and daemon is running already") from None
        except OSError as error:
            raise InputError(f"{path.parent}: cannot write: {error.strerror}; choose another --state-dir") from None

    def _load(self, path: Path) -> dict[str, Any]:
        if not path.exists():
            return {}
        try:
            saved = json.loads(read_at_most(path, _MAX_BYTES))
            if saved["version"] <= VERSION:
                return dict(saved)
        except (ValueError, TypeError, KeyError, RecursionError):
            self.distrust()
            return {}
        raise InputError(f"{path}: written by a later release; upgrade, or move the file away")

    def distrust(self) -> None:
        log.warning("%s: damaged; starting as if for the first time", self._path)

    def save(self, values: dict[str, Any]) -> None:
        """Returns at once. `values` must not be changed afterwards."""
        self._latest = values
        self._changed.set()

    def _keep_writing(self) -> None:
        written, trouble = None, ""
        while not (self._closing.is_set() and self._latest is written):
            self._changed.wait()
            self._changed.clear()
            if self._path is None or (values := self._latest) is None or values is written:
                continue
            text, written = json.dumps({"version": VERSION, **values}), values
            try:
                write_atomic(self._path, text)
            except InputError as error:
                if str(error) != trouble:
                    log.warning("%s; after a restart, pings may be sent again or go unaccounted for", error)
                trouble = str(error)
            self._closing.wait(max(0.25, len(text) / _BYTES_A_SECOND))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._path is not None:
            self._closing.set()
            self._changed.set()
            self._writer.join(10)
            os.close(self._lock)
