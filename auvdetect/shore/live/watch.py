"""The threads behind the live page, and what they share with the server."""

import re
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol, Self

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike, check_writable
from auvdetect.shore.live.pieces import Pieces, Showing, to_json
from auvdetect.shore.live.server import PageServer
from auvdetect.shore.live.status import Status
from auvdetect.shore.live.verdicts import ChangedMeanwhile, VerdictFile
from auvdetect.shore.report.contents import ReportContents
from auvdetect.shore.report.page.data import page_data
from auvdetect.shore.report.page.render import render_live_page

# After each piece of work a thread rests at least this long, and as long again as the work took. So a long dive
# makes the page later, but never takes the whole computer.
LEAST_REST_S = 0.25
_STEM = re.compile(r"(mission|modem)-[\w-]{1,100}")
_NOTHING_YET = ReportContents(recordings=(), contacts=(), model="", threshold=0.0, lowest_score=0.0)

# Runs until the event is set.
Follower = Callable[[threading.Event], None]


class View(Protocol):
    """What is known of a dive over one kind of link."""

    def assess(self) -> None: ...
    def show(self) -> Showing | None: ...
    def status(self, now: float) -> Status: ...


class Watch:
    """Serves the page for the length of a `with` block. `followers` feed the view, and verdicts go in `folder`."""

    def __init__(self, view: View, followers: Iterable[Follower], folder: PathLike, port: int) -> None:
        self._view, self._folder = view, Path(folder).absolute()
        check_writable(self._folder / "mission.review.json")
        # A browser that is fetching pieces may still want those of the data before.
        self._pieces: Pieces | None = None
        self._earlier: Pieces | None = None
        self._faults: dict[Any, str] = {}
        self.stopping = threading.Event()
        self._server = PageServer(self, port)
        self.url = self._server.url
        jobs: list[Callable[[], None]] = [view.assess, self.refresh]
        self._threads = [
            *(threading.Thread(target=self._follow, args=[follower], daemon=True) for follower in followers),
            *(threading.Thread(target=self._repeat, args=[job], daemon=True) for job in jobs),
            threading.Thread(target=self._server.serve_forever, args=[LEAST_REST_S], daemon=True),
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()
        for thread in self._threads:
            # One may be waiting on standard input, which nothing can interrupt.
            thread.join(1.0)

    def _follow(self, follower: Follower) -> None:
        self._attempt(follower, self.stopping)

    def _repeat(self, job: Callable[[], None]) -> None:
        rest_s = 0.0
        while not self.stopping.wait(rest_s):
            began = time.monotonic()
            self._attempt(job)
            rest_s = max(time.monotonic() - began, LEAST_REST_S)

    def _attempt(self, job: Callable[..., None], *arguments: Any) -> None:
        """A thread that failed unseen would leave a page that looks live and is not."""
        try:
            job(*arguments)
        except Exception as error:
            fault = f"Part of this page may be out of date, as auvdetect watch met an error: {error}"
            if self._faults.get(job) != fault:
                warnings.warn(fault, InputWarning, stacklevel=1)
            self._faults[job] = fault

    def refresh(self) -> None:
        if (showing := self._view.show()) is not None:
            self._earlier, self._pieces = self._pieces, Pieces(showing)

    def page(self) -> str:
        pieces = self._pieces
        if pieces is None:
            return render_live_page("Waiting for the vehicle", page_data(_NOTHING_YET) | {"key": None})
        return render_live_page(pieces.title, pieces.empty)

    def status(self, version_held: str | None) -> bytes:
        """JSON. Until anything is heard it has the status alone, and an open page keeps what it holds."""
        status, pieces = self._view.status(time.time()), self._pieces
        status.alarms += self._faults.values()
        answer: dict[str, Any] = {"status": asdict(status)}
        if pieces is None:
            return to_json(answer)
        file = self.verdicts(pieces.empty["stem"])
        answer |= {"version": pieces.version, "review_file": str(file.path), "review_revision": None}
        with suppress(InputError):
            # The page is told why when it asks for the file.
            answer["review_revision"] = file.read()[0]
        if version_held == pieces.version:
            return to_json(answer)
        return to_json(answer).removesuffix(b"}") + b',"outline":' + pieces.outline + b"}"

    def pieces(self, names: Iterable[str]) -> bytes:
        if self._pieces is None:
            raise ChangedMeanwhile
        return self._pieces.answer(names, self._earlier)

    def verdicts(self, stem: str) -> VerdictFile:
        """The file of any dive, as a page may still hold verdicts on the mission before this one."""
        if not _STEM.fullmatch(stem):
            raise InputError("that is not the name of a dive")
        return VerdictFile(self._folder / f"{stem}.review.json")
