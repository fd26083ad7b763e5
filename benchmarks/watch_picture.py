"""Remake docs/watch.png from the middle of a rehearsal: python -m benchmarks.watch_picture"""

import io
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from PIL import Image

from auvdetect.pilot.task import read_task
from auvdetect.shore.rehearsal.broadcast import Broadcast
from auvdetect.shore.rehearsal.dive import Dive
from auvdetect.shore.rehearsal.options import Endpoints
from auvdetect.shore.rehearsal.scenario import scenario_for
from benchmarks.report_browser import LAPTOP, chromium
from firmware_sim.replay_daemon import free_ports

ROOT = Path(__file__).parents[1]
SECONDS = 430


class FarEnough(Exception):
    pass


def fly_part(dive: Dive) -> None:
    def stop_in_time() -> None:
        if dive.vehicle.seconds > SECONDS:
            raise FarEnough

    with suppress(FarEnough):
        dive.fly(stop_in_time)


def screenshot(url: str, broadcast: Broadcast, dive: Dive) -> bytes:
    with chromium() as browser:
        page = browser.new_page(viewport=LAPTOP)

        def serve_until(condition: str) -> None:
            while not page.evaluate(f"Boolean({condition})"):
                broadcast.linger(dive)

        for _ in range(4):
            broadcast.linger(dive)
        page.goto(url)
        serve_until("window.DATA?.map?.task && DATA.map.pd.length && app.chosen")
        page.keyboard.press("1")
        broadcast.linger(dive)
        serve_until("!$('alarms').textContent && $('live-facts').textContent.includes('searching')")
        return page.screenshot()


def main() -> None:
    scenario = scenario_for(read_task(ROOT / "examples/task.toml"), samples=512, ping_rate_hz=10, mines_per_km2=300)
    events, queries, states = (f"tcp://127.0.0.1:{port}" for port in free_ports(3))
    endpoints = Endpoints(events=events, queries=queries, states=states)
    with tempfile.TemporaryDirectory() as folder, Dive(scenario, folder) as dive:
        fly_part(dive)
        command = [sys.executable, "-m", "auvdetect", "watch", "--port=0", f"--reviews={folder}"]
        command += [f"--{name}={endpoint}" for name, endpoint in asdict(endpoints).items()]
        with Broadcast(endpoints=endpoints) as broadcast, subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
            try:
                picture = screenshot(watch.stdout.readline().decode().strip(), broadcast, dive)
            finally:
                watch.terminate()
    small = Image.open(io.BytesIO(picture)).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    small.save(ROOT / "docs" / "watch.png", optimize=True)


if __name__ == "__main__":
    main()
