"""Size and responsiveness of the report of a simulated 2-hour mission with over 2,000 contacts.

python -m benchmarks.report_size [REPORT.html] [--minutes N]

Given a report, it measures that one. Otherwise it needs 700 MB of temporary space for the log. A shorter
mission is a quick trial, and is not expected to have as many contacts.
"""

import argparse
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page

from auvdetect.detect.fusion import fuse
from auvdetect.model import load_model
from auvdetect.shore.report.write import write_report
from auvdetect.survey.loading.runner import process_file
from benchmarks.report_browser import LAPTOP, chromium
from firmware_sim import simulate

MAX_BYTES = 50_000_000
MINUTES = 120
MIN_CONTACTS = 2000
MAX_RESPONSE_MS = 100
REPEATS = 20


def make_report(folder: Path, minutes: float) -> Path:
    log, report = folder / "mission.xtf", folder / "report.html"
    mission = simulate(log, seed=8, minutes=minutes, seabed="rocky", mines_per_km2=10_000)
    # A threshold that lists enough contacts, however many the shipped model finds by default.
    threshold = load_model().threshold
    found = process_file(log, threshold=threshold - 1).detections
    for _ in range(20):
        if len(fuse(seen for seen in found if seen.score >= threshold)) < MIN_CONTACTS * minutes / MINUTES:
            threshold -= 0.05
    start = time.process_time()
    write_report([log], report, threshold=threshold)
    seconds, peak_mib = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Log: {mission.pings:,} pings, {log.stat().st_size / 1e6:.0f} MB")
    print(f"Written in {seconds:.0f} s of CPU time; peak memory {peak_mib:.0f} MiB")
    return report


def actions(page: Page) -> dict[str, Callable[[int], object]]:
    low, default = (page.evaluate(f"DATA.{name}") for name in ("lowest_score", "threshold"))
    verdicts = [f"button[data-verdict={verdict}]" for verdict in ("false-alarm", "mine-like")]
    slide = "(slider, value) => { slider.value = value; slider.oninput(); }"

    def wheel(selector: str, step: int) -> None:
        box = page.locator(selector).bounding_box()
        assert box
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.mouse.wheel(0, step)

    return {
        "Next contact": lambda _: page.keyboard.press("ArrowDown"),
        "Verdict, with every contact reviewed": lambda turn: page.dispatch_event(verdicts[turn % 2], "click"),
        "Undo": lambda _: page.keyboard.press("Control+z"),
        "Move the threshold": lambda turn: page.eval_on_selector("#threshold", slide, low if turn % 2 else default),
        "Scroll the list": lambda _: wheel("#list", 600),
        "Scroll the waterfall": lambda _: wheel("#waterfall", 600),
        "Zoom the map": lambda turn: wheel("#map", 100 if turn % 2 else -100),
        "Repaint the whole map": lambda _: page.dispatch_event("#map-fit", "click"),
    }


def measure(report: Path, least_contacts: int) -> bool:
    with chromium() as browser:
        page = browser.new_page(viewport=LAPTOP)
        page.set_default_timeout(120_000)
        session = page.context.new_cdp_session(page)

        def clock() -> tuple[float, float]:
            """After the next frames: elapsed seconds, and CPU seconds of the page's main thread."""
            page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
            metrics = {item["name"]: item["value"] for item in session.send("Performance.getMetrics")["metrics"]}
            return time.perf_counter(), metrics["ThreadTime"]

        start = time.perf_counter()
        page.goto(report.as_uri())
        session.send("Performance.enable")
        opened, _ = clock()
        contacts, size = int(page.inner_text("#count-contacts")), report.stat().st_size
        print(f"Report: {size / 1e6:.1f} MB, {contacts:,} contacts, {page.evaluate('DATA.contacts.length'):,} in all")
        print(f"Opens in {opened - start:.1f} s\n")
        page.evaluate("for (const entry of app.shown) entry.verdict = 'other-object'; app.changed()")

        print(f"{'Milliseconds':<38}{'CPU median':>12}{'CPU worst':>12}{'elapsed median':>16}")
        slowest = 0.0
        for name, action in actions(page).items():
            elapsed, cpu = [], []
            for turn in range(REPEATS):
                before = clock()
                action(turn)
                after = clock()
                elapsed.append(1000 * (after[0] - before[0]))
                cpu.append(1000 * (after[1] - before[1]))
            slowest = max(slowest, statistics.median(cpu))
            print(f"{name:<38}{statistics.median(cpu):>12.0f}{max(cpu):>12.0f}{statistics.median(elapsed):>16.0f}")
        stored = page.evaluate("!store.failed")
    checks = {
        f"under {MAX_BYTES / 1e6:.0f} MB": size < MAX_BYTES,
        f"at least {least_contacts:,} contacts": contacts >= least_contacts,
        f"each action's median under {MAX_RESPONSE_MS} ms of CPU time": slowest < MAX_RESPONSE_MS,
        "the browser keeps every verdict": stored,
    }
    print(*(f"\n{'ok  ' if passed else 'FAIL'} {name}" for name, passed in checks.items()), sep="")
    return all(checks.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", nargs="?", type=Path)
    parser.add_argument("--minutes", type=float, default=MINUTES)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report = given.report.resolve() if given.report else make_report(Path(folder), given.minutes)
        return 0 if measure(report, round(MIN_CONTACTS * given.minutes / MINUTES)) else 1


if __name__ == "__main__":
    sys.exit(main())
