"""What a bridge sees, and the wiring mistakes that this shows. It needs no daemon."""

import math
import time
from collections import Counter, deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from auvdetect.bridges.feeds import Feeds
from auvdetect.geometry import Plane, bearing_deg, turn_deg
from auvdetect.navigation.merging import STALE_S, WAIT_S, Interpolator, Navigation
from auvdetect.records import SIDES, Array, Swath

_APART = ("sources", "notes", "problems")
_LEG_M = 3.0
_KEPT_BYTES = 32 * 2**20
_QUANTITIES = {"position": "lat", **{name: name for name in ("heading_deg", "altitude_m", "speed_mps", "depth_m")}}


class Watch:
    """Takes in a bridge's messages, and keeps the latest swaths."""

    def __init__(self) -> None:
        self.swaths: deque[Swath] = deque()
        self.interpolator, self.messages = Interpolator(), Counter[str]()
        self.latest: dict[str, tuple[float, ...]] = {}
        self.ages_s: deque[float] = deque(maxlen=10_000)
        self._fix_time, self._bytes = math.nan, 0

    def add(self, message: Any) -> None:
        if isinstance(message, Navigation):
            self.interpolator.add(message)
            self.latest |= (quantities := message.quantities())
            self.messages.update(list(quantities))
            self._fix_time = message.time if "position" in quantities else self._fix_time
        elif isinstance(message, Swath):
            if math.isnan(message.lat[-1]) and math.isfinite(age_s := message.time[-1] - self._fix_time):
                self.ages_s.append(age_s)
            self.swaths.append(message)
            self._bytes += 8 * message.pings * message.samples
            while self._bytes > _KEPT_BYTES and len(self.swaths) > 1:
                oldest = self.swaths.popleft()
                self._bytes -= 8 * oldest.pings * oldest.samples


def check(feeds: Feeds, seconds: float) -> dict[str, Any]:
    """Listen for so long. Gives JSON-ready values, with `problems` and `notes` in words."""
    watch, until = Watch(), time.monotonic() + seconds
    while time.monotonic() < until:
        for message in feeds.read():
            watch.add(message)
    for message in feeds.sonar.finish() if feeds.sonar else ():
        watch.add(message)
    seen = {name: text for feed in feeds.all for name, text in feed.seen().items()}
    report = assess(watch, seconds, wants_pings=feeds.sonar is not None)
    return {"sources": seen} | report | {"notes": feeds.troubles() + report["notes"]}


def assess(watch: Watch, seconds: float, wants_pings: bool = True) -> dict[str, Any]:
    problems: list[str] = []
    notes: list[str] = []
    rates = {name: round(watch.messages[name] / seconds, 1) for name in _QUANTITIES if watch.messages[name]}
    report: dict[str, Any] = {"navigation_hz": rates, "latest": {}}
    for name in rates:
        values = [round(value, 7 if name == "position" else 2) for value in watch.latest[name]]
        report["latest"][name] = values if name == "position" else values[0]
    if swaths := [watch.interpolator.fill(swath) for swath in watch.swaths if swath.stream == watch.swaths[-1].stream]:
        report |= _pings(swaths, problems, notes) | _navigation(swaths, watch, problems, notes)
        report |= _bottom(swaths, problems, notes)
    elif wants_pings:
        problems.append("no ping came")
    elif "position" not in rates:
        problems.append("no position came")
    return report | {"problems": problems, "notes": notes}


def _column(swaths: list[Swath], name: str) -> NDArray[np.float64]:
    columns = [(getattr(swath, name), swath.pings) for swath in swaths]
    return np.concatenate([np.full(pings, np.nan) if values is None else values for values, pings in columns])


def _median(values: Any, digits: int = 2) -> float | None:
    known = np.asarray(values, float)[np.isfinite(values)]
    return round(float(np.median(known)), digits) if len(known) else None


def _pings(swaths: list[Swath], problems: list[str], notes: list[str]) -> dict[str, Any]:
    last, pings, times = swaths[-1], sum(map(len, swaths)), _column(swaths, "time")
    made = last.first_ping + last.pings - swaths[0].first_ping
    rows = {side: [getattr(swath, side) for swath in swaths if getattr(swath, side) is not None] for side in SIDES}
    counts = {side: sum(int(np.isfinite(block).any(axis=1).sum()) for block in rows[side]) for side in SIDES}
    lost = made - min(count for count in counts.values() if count) if any(counts.values()) else made
    if lost > 0.02 * made + 1:
        problems.append(f"{lost} of {made} pings were lost, on one side or both")
    for side in SIDES:
        if not counts[side]:
            notes.append(f"there is no {side} side")
        elif all(np.nanmin(block) == np.nanmax(block) for block in rows[side] if np.isfinite(block).any()):
            problems.append(f"the {side} samples are all alike")
    both = [swath for swath in swaths if swath.port is not None and swath.starboard is not None]
    if both and all(np.array_equal(swath.port, swath.starboard) for swath in both):  # type: ignore[arg-type]
        problems.append("port and starboard hold the same samples")
    return {
        "pings": pings,
        "lost_pings": lost,
        "ping_rate_hz": round((made - 1) / (times[-1] - times[0]), 2) if times[-1] > times[0] else None,
        "range_m": round(last.range_m, 2),
        "samples": last.samples,
        "frequency_khz": last.frequency_hz and last.frequency_hz / 1000,
        "sides": [side for side in SIDES if counts[side]],
    }


def _navigation(swaths: list[Swath], watch: Watch, problems: list[str], notes: list[str]) -> dict[str, Any]:
    columns = {name: _column(swaths, field) for name, field in _QUANTITIES.items()}
    shares = {name: round(float(np.isfinite(values).mean()), 2) for name, values in columns.items()}
    age_s = _median(watch.ages_s)
    if age_s is not None and abs(age_s) > 10 * STALE_S:
        problems.append(f"the navigation's clock is {abs(age_s):,.0f} s from the pings'; see --clock")
    elif age_s is not None and age_s > WAIT_S:
        problems.append(f"positions are {age_s:g} s behind the pings; raise the daemon's navigation_wait_s")
    elif shares["position"] < 0.5:
        problems.append("most pings have no position, unless another bridge gives it to the daemon")
    if shares["position"] >= 0.5 and shares["heading_deg"] < 0.5:
        notes.append("there is no heading, so the course over the ground stands in for it")
    placed = np.flatnonzero(np.isfinite(columns["position"]))
    lat, lon = columns["position"][placed], _column(swaths, "lon")[placed]
    off_deg = _off_course_deg(lat, lon, columns["heading_deg"][placed])
    if (size_deg := _median(np.abs(off_deg), 0)) is not None and size_deg > 35:
        problems.append(f"the heading is {size_deg:g} degrees off the course; check its axes and its unit")
    return {
        "share_of_pings_with": shares,
        "position": [round(lat[-1], 7), round(lon[-1], 7)] if len(placed) else None,
        "navigation_age_s": age_s,
        "oldest_navigation_s": round(max(watch.ages_s), 2) if watch.ages_s else None,
        "heading_off_course_deg": size_deg,
    }


def _off_course_deg(lat: Array, lon: Array, heading_deg: Array) -> list[float]:
    """For each leg of the track, the turn from its course to the heading at its middle."""
    if not len(lat):
        return []
    plane = Plane(lat[0], lon[0])
    places = [plane.place(*position) for position in zip(lat, lon, strict=True)]
    turns_deg, start = [], 0
    for end, place in enumerate(places):
        leg = place - places[start]
        if abs(leg) >= _LEG_M:
            turns_deg.append(turn_deg(bearing_deg(leg), heading_deg[(start + end) // 2]))
            start = end
    return turns_deg


def _tracked_m(swaths: list[Swath], side: str, backwards: bool = False) -> NDArray[np.float64]:
    """The detector's bottom at each ping, from one side's echoes alone; NaN where it found none."""
    from auvdetect.detect.detector import search_all
    from auvdetect.detect.outlets import Outlets, RowBlock
    from auvdetect.detect.searcher import Searcher

    tracked, first_ping, bare = np.full(sum(map(len, swaths)), np.nan), 0, []
    for swath in swaths:
        if (echoes := getattr(swath, side)) is not None:
            like = {name: getattr(swath, name) for name in ("range_m", "start_m", "amplitude")}
            # On a bench the vehicle stands still, which would give the detector no rows.
            like |= {"first_ping": first_ping, "ping_spacing_m": 0.25}
            bare.append(Swath(starboard=echoes[:, ::-1] if backwards else echoes, **like))
        first_ping += swath.pings

    def keep(block: RowBlock) -> None:
        tracked[block.pings()] = block.altitudes_m()

    search_all(Searcher(outlets=Outlets(rows=keep)), bare)
    return tracked


def _bottom(swaths: list[Swath], problems: list[str], notes: list[str]) -> dict[str, Any]:
    logged = _column(swaths, "altitude_m")
    if swaths[-1].geometry != "slant":
        return {"altitude_m": _median(logged)}
    tracked = {side: _tracked_m(swaths, side) for side in SIDES}
    found = {side: values for side, values in tracked.items() if np.isfinite(values).mean() > 0.5}
    if not found:
        notes.append("no bottom is found in the echoes, as is right out of the water")
    present = all(any(getattr(swath, side) is not None for swath in swaths) for side in SIDES)
    if present and found and not _agree(*tracked.values()):
        hint = ""
        if any(_agree(_tracked_m(swaths, one, True), tracked[other]) for one, other in (SIDES, SIDES[::-1])):
            hint = ", unless one is read backwards; see --port-order"
        (problems if hint else notes).append(f"the two sides do not find the same bottom{hint}")
    if found and np.isfinite(logged).mean() > 0.5 and not any(_agree(logged, values) for values in found.values()):
        problems.append("the altitude does not match the bottom in the echoes; check its unit, and the range")
    return {"altitude_m": _median(logged), "tracked_bottom_m": {side: _median(one) for side, one in tracked.items()}}


def _agree(one_m: NDArray[np.float64], other_m: NDArray[np.float64]) -> bool:
    """Real altimeters are off by up to a fifth, and a slope sets the sides apart."""
    return bool(np.mean(np.abs(one_m - other_m) <= 0.3 + 0.25 * np.fmax(one_m, other_m)) > 0.4)


def as_text(report: dict[str, Any]) -> str:
    values = report["sources"] | {name: value for name, value in report.items() if name not in _APART}
    width = max(map(len, values)) + 2
    lines = [f"{name:<{width}}{_text(value)}" for name, value in values.items()]
    lines += [f"note: {note}" for note in report["notes"]] + [f"PROBLEM: {problem}" for problem in report["problems"]]
    return "\n".join(lines if report["problems"] else [*lines, "No problem found."])


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_text(item)}" for name, item in value.items()) or "-"
    if isinstance(value, list | tuple):
        return " ".join(map(_text, value)) or "-"
    if isinstance(value, float):
        return f"{value:.9g}"
    return "-" if value is None else str(value)
