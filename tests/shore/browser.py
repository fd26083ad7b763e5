"""Fixtures that open a report from a `file:` address. In Chromium, any console error or network request fails the test.

A test runs on a laptop's screen in Chromium, unless it is marked with other `screens`.
"""

import gc
import os
import shutil
from contextlib import ExitStack

import pytest
from marionette_driver.marionette import Marionette

from auvdetect.shore.report.page.render import render_report
from benchmarks.report_browser import LAPTOP, chromium, find_chromium
from tests.shore import synthetic
from tests.shore.tabs import PATIENCE_S, ChromiumTab, FirefoxTab

SIZES = {"laptop": LAPTOP, "desktop": {"width": 1920, "height": 1080}, "tablet": {"width": 768, "height": 1024}}
# Marionette's own settings turn off updates and telemetry. With no name resolution, nothing else gets out either.
_FIREFOX = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "app.update.disabledForTesting": True,
    "toolkit.telemetry.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "browser.download.always_ask_before_handling_new_types": False,
    "dom.ipc.processPrelaunch.enabled": False,
    # Headless, it would say that it has no mouse.
    "ui.primaryPointerCapabilities": 6,
}


def screens(*names):
    return pytest.mark.parametrize("screen", names)


every_size = screens(*SIZES)
everywhere = screens(*SIZES, "firefox")
both_browsers = screens("laptop", "firefox")


def _needs(program, path):
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {program} on PATH")
    return path


@pytest.fixture
def screen():
    return "laptop"


@pytest.fixture(scope="module")
def browser():
    _needs("chromium", find_chromium())
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """The driver, and the folder that downloads go to."""
    program = _needs("firefox-esr", shutil.which("firefox-esr") or shutil.which("firefox"))
    workspace, downloads = tmp_path_factory.mktemp("firefox"), tmp_path_factory.mktemp("downloads")
    files = {"workspace": str(workspace), "gecko_log": str(workspace / "gecko.log")}
    prefs = _FIREFOX | {"browser.download.dir": str(downloads)}
    driver = Marionette(port=0, app="fxdesktop", bin=program, headless=True, prefs=prefs, **files)
    try:
        driver.start_session()
        driver.timeout.script = PATIENCE_S
        frame = driver.execute_script("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        driver.set_window_rect(width=LAPTOP["width"] + frame[0], height=LAPTOP["height"] + frame[1])
        yield driver, downloads
    finally:
        driver.cleanup()
        # Left to the end of the process, the profile's own clean-up finds Python half shut down.
        driver.instance = None
        gc.collect()


@pytest.fixture
def open_page(request, screen, tmp_path):
    """Opens a file in a browser that holds no verdicts from other tests."""
    faults = []

    def in_firefox(path):
        driver, downloads = request.getfixturevalue("firefox")
        driver.navigate(path.as_uri())
        return FirefoxTab(driver, downloads, tmp_path)

    def in_chromium(path):
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        local = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda sent: None if sent.url.startswith(local) else faults.append(sent.url))
        page.goto(path.as_uri())
        return ChromiumTab(page, tmp_path, screen == "tablet")

    with ExitStack() as stack:
        if screen != "firefox":
            settings = {"viewport": SIZES[screen], "has_touch": screen == "tablet", "offline": True}
            context = stack.enter_context(request.getfixturevalue("browser").new_context(**settings))
            context.set_default_timeout(1000 * PATIENCE_S)
        yield in_firefox if screen == "firefox" else in_chromium
    assert faults == []


@pytest.fixture
def show(open_page, tmp_path):
    """Opens the report of a mission; by default, of the synthetic one."""

    def call(mission=None, name="report.html"):
        (tmp_path / name).write_text(render_report(mission or synthetic.mission(tmp_path)), encoding="utf-8")
        return open_page(tmp_path / name)

    return call
