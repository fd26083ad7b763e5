"""Synthetic events of a daemon, and a live page on a free port."""

import json
import math
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import shapely

from auvdetect.geometry import Plane
from auvdetect.records import SIDES, Chip, Contact, Coverage, Detection
from auvdetect.shore.live.watch import Watch
from auvdetect.task_area import TaskArea
from tests.shore.tabs import PATIENCE_S, ChromiumTab

PLANE, START = Plane(38.42, -9.12), 1_777_885_200.0
LANE_M, SPACING_M, STRIP_M, SPEED_MPS = 1400, 50, 35, 1.5


def area(east_m, north_m):
    return TaskArea("area", PLANE, shapely.box(0, 0, east_m, north_m))


def event(kind, fields, mission=1):
    return fields | {"type": kind, "journal": "j1", "mission": mission}


def health(mission=1, **changes):
    return event("health", {"sources": 1, "blind_sides": {}, "threshold": 0.5, "model": "m1"} | changes, mission)


def sighting(number, place, score=1.0, mission=1, **changes):
    """The events of a detection and its contact, which share this number. `place` is east + i north."""
    lat, lon = PLANE.lat_lon(place)
    shared = {"id": number, "lat": lat, "lon": lon, "score": score, "position_error_m": 3.0}
    pixels = np.random.default_rng(number).gamma(8, 12, 64 * 64).clip(0, 255).astype(np.uint8).tobytes()
    chip = Chip(width=64, height=64, cell_m=0.1, pixels=pixels)
    where = {"stream": "s", "side": "port", "ping": 100 * number, "sample": 50, "time": START + 10 * number}
    detection = Detection(**shared, **where, model="m1", chip=chip)
    contact = Contact(**shared | {"looks": 1, "detections": (number,)} | changes)
    return [event("detection", detection.to_dict(), mission), event("contact", contact.to_dict(), mission)]


def strip(number):
    """The coverage of one stretch of a lawnmower survey, whose track wanders a little."""
    lane, step = divmod(number, LANE_M // STRIP_M)
    ahead = -1 if lane % 2 else 1
    along_m = lane % 2 * LANE_M + ahead * STRIP_M * np.array([step, step + 1])
    start, end = along_m + 1j * (SPACING_M * (lane + 0.5) + np.sin(along_m / 90 + lane))
    stretch = {"stream": "s", "first_ping": 350 * number, "pings": 350, "position_error_m": 3.0}
    for side, out in zip(SIDES, (1j * ahead, -1j * ahead), strict=True):
        for near, far, reason in [(0, 3, "nadir"), (3, 28, None), (28, 30, "far margin")]:
            corners = [start + near * out, end + near * out, end + far * out, start + far * out]
            outline = tuple(PLANE.lat_lon(corner)[::-1] for corner in corners[:: 1 if side == "port" else -1])
            band = {"near_m": near, "far_m": far, "outline": outline, "area_m2": STRIP_M * (far - near)}
            pd = {None: 0.85 + 0.1 * math.sin(number), "far margin": 0.2}.get(reason)
            record = Coverage(**stretch, **band, side=side, searched=reason is None, reason=reason, pd=pd)
            yield event("coverage", record.to_dict())


def tell(view, *events, now=None):
    for body in events:
        view.hear(body, time.time() if now is None else now)


def until(condition, pause=lambda: time.sleep(0.05)):
    deadline = time.monotonic() + 3 * PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline
        pause()
    return result


def ask(url, path, method="GET", body=None, **headers):
    """The status and the content of the answer."""
    link = HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE_S)
    try:
        link.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        answer = link.getresponse()
        return answer.status, answer.read()
    finally:
        link.close()


def news(url, have=""):
    return json.loads(ask(url, f"/status?have={have}")[1])


@contextmanager
def served(view, folder, port=0):
    with Watch(view, [], folder, port) as watch:
        until(lambda: "outline" in news(watch.url))
        yield watch


@contextmanager
def live_tab(browser, url, folder):
    """In a browser of its own. An error of the script, or a request for anything but the server, fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        context.set_default_timeout(1000 * PATIENCE_S)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        # The page warns of whatever it catches. A server that is away is no fault of the script.
        page.on("console", lambda said: said.type == "warning" and _is_fault(said.text) and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith((url, "data:", "blob:")) or faults.append(sent.url))
        page.goto(url)
        yield LiveTab(page, folder, touch=False)
    assert faults == []


def _is_fault(warning):
    return "Error" in warning and not any(cause in warning for cause in ("Failed to fetch", "Timeout", "meanwhile"))


class LiveTab(ChromiumTab):
    def wait(self, condition):
        """The page may reload itself meanwhile."""
        self.page.wait_for_load_state()
        until(lambda: self.holds(condition))

    def holds(self, condition):
        try:
            return self.run(f"Boolean(window.review && ({condition}))")
        except Exception as error:
            if "destroyed" not in str(error):
                raise
            return False

    def says(self, element_id, text):
        return f"$('{element_id}').textContent.includes({json.dumps(text)})"

    def judge_contact(self, number, key, note=""):
        self.run(f"void app.choose(review.contacts.find((entry) => entry.id === {number}))")
        self.press(key)
        if note:
            self.press("Enter")
            self.type(note)
            self.press("Enter")
