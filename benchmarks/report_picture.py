"""Remake docs/report.png from a simulated mission: python -m benchmarks.report_picture"""

import io
import tempfile
from pathlib import Path

from PIL import Image

from auvdetect.shore.report.write import write_report
from benchmarks.report_browser import LAPTOP, chromium
from firmware_sim import simulate


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        log, report = Path(folder, "mission.xtf"), Path(folder, "report.html")
        simulate(log, seed=4, minutes=12, seabed="flat", rocks_per_km2=1500)
        write_report([log], report, title="Simulated mission")
        page = browser.new_page(viewport=LAPTOP)
        page.goto(report.as_uri())
        for key in 3 * ["1", "ArrowDown"]:
            page.keyboard.press(key)
        page.wait_for_timeout(3000)
        picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    small = picture.quantize(256, Image.Quantize.FASTOCTREE)
    small.save(Path(__file__).parents[1] / "docs" / "report.png", optimize=True)


if __name__ == "__main__":
    main()
