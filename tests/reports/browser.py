"""Fixtures that open a report in headless Chromium, and fail on any console error or network request."""

import os

import pytest

from benchmarks.report_browser import LAPTOP, chromium, find_chromium


@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def open_page(browser):
    """Opens a file in a tab of a browser profile that is new for each test."""
    faults = []

    def call(path):
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        local = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda request: None if request.url.startswith(local) else faults.append(request.url))
        page.goto(path.as_uri())
        return page

    with browser.new_context(viewport=LAPTOP, offline=True) as context:
        context.set_default_timeout(60_000)
        yield call
    assert faults == []


def settle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def rows(page):
    """(name, verdict) of the rows in view, from the top."""
    settle(page)
    script = "(rows) => rows.map((row) => [row.offsetTop, row.id.slice(4), row.dataset.verdict])"
    return [(name, verdict) for _, name, verdict in sorted(page.locator(".row").evaluate_all(script))]


def download(page, button, folder):
    with page.expect_download() as pending:
        page.click(button)
    pending.value.save_as(path := folder / pending.value.suggested_filename)
    return path


def load(page, path):
    """Loads a review file, and gives what the page says to that."""
    page.evaluate("document.getElementById('toast').hidden = true")
    page.set_input_files("#load-file", path)
    return page.wait_for_selector("#toast").inner_text()
