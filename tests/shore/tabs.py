"""A report open in Chromium or in Firefox, behind the same few actions, so that one test serves both."""

import io
import json
import re
import time

import numpy as np
from marionette_driver.keys import Keys
from PIL import Image

PATIENCE_S = 60


class Tab:
    """A subclass supplies `run`, `reload`, `move`, `click_at`, `key`, `type`, `upload`, `download`, `png`."""

    touch = False

    def settle(self):
        self.run("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(1))))")

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not self.run(f"Boolean({condition})"):
            assert time.monotonic() < deadline, condition
            time.sleep(0.05)

    def of(self, selector, expression):
        """The value of `expression`, in which `it` is the element."""
        return self.run(f"((it) => {expression})(document.querySelector({selector!r}))")

    def text(self, selector):
        self.settle()
        return self.of(selector, "it.innerText")

    def box(self, selector):
        return self.of(selector, "it.getBoundingClientRect().toJSON()")

    def point(self, selector, at=None):
        """Where on the screen: the element's middle, or `at` within it. Nothing may cover that point."""
        box = self.box(selector)
        x, y = at or (box["width"] / 2, box["height"] / 2)
        x, y = round(box["x"] + x), round(box["y"] + y)
        assert self.of(selector, f"it.contains(document.elementFromPoint({x}, {y}))"), f"{selector} is out of reach"
        return x, y

    def click(self, selector, at=None, times=1):
        self.click_at(*self.point(selector, at), times)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.key(key)
        self.settle()

    def judge(self, *keys):
        """Gives the chosen contact and those after it these verdicts."""
        self.press(*(pressed for key in keys for pressed in (key, "ArrowDown")))

    def slide(self, threshold):
        self.of("#threshold", f"(it.value = {threshold}, it.dispatchEvent(new Event('input')))")

    def rows(self):
        """(name, verdict) of the rows in view, from the top."""
        self.settle()
        cells = "[row.offsetTop, row.id.slice(4), row.dataset.verdict]"
        found = self.run(f"[...document.querySelectorAll('.row')].map((row) => {cells})")
        return [(name, verdict) for _, name, verdict in sorted(found)]

    def work(self):
        """Name to (verdict, note) of all that has been reviewed."""
        found = self.run(
            "[...review.marks, ...review.contacts].map((entry) => [entry.name, entry.verdict, entry.note])"
        )
        return {name: (verdict, note.strip()) for name, verdict, note in found if verdict or note.strip()}

    def answer(self, number=1):
        """Gives what the question says, and chooses one of its answers."""
        self.wait("$('question').open")
        text = self.text("#question")
        self.click(f"#question-answers :nth-child({number})")
        return text

    def load(self, path):
        """Loads a review file, and gives what the page says to that."""
        self.run("say('')")
        self.upload("#load-file", path)
        self.wait("$('status').textContent")
        return self.answer() if self.run("$('question').open") else self.text("#status")

    def export(self, kind):
        self.click("#show-export")
        return self.download(f"#export-{kind}")

    def picture(self, selector):
        self.settle()
        box = self.box(selector)
        screen = Image.open(io.BytesIO(self.png())).convert("RGB")
        return np.asarray(screen.crop([round(box[edge]) for edge in ("left", "top", "right", "bottom")])).astype(int)


class ChromiumTab(Tab):
    def __init__(self, page, folder, touch):
        self.page, self.folder, self.touch = page, folder, touch
        self.run, self.reload, self.png = page.evaluate, page.reload, page.screenshot
        self.move, self.key, self.type = page.mouse.move, page.keyboard.press, page.keyboard.type
        self.upload = page.set_input_files

    def click_at(self, x, y, times):
        if not self.touch:
            return self.page.mouse.click(x, y, click_count=times)
        # The times are stated, or on a busy machine the taps would be too slow to count as one double tap.
        session, start = self.page.context.new_cdp_session(self.page), time.time()
        for step, kind in enumerate(["touchStart", "touchEnd"] * times):
            points = [{"x": x, "y": y}] if kind == "touchStart" else []
            event = {"type": kind, "touchPoints": points, "timestamp": start + 0.05 * step}
            session.send("Input.dispatchTouchEvent", event)
        self.page.wait_for_timeout(400)

    def pinch(self, selector, factor):
        x, y = self.point(selector)
        session = self.page.context.new_cdp_session(self.page)
        for kind, reach in [("touchStart", 30), *(("touchMove", 30 * step) for step in np.linspace(1, factor, 4)[1:])]:
            points = [{"id": index, "x": x + side * reach, "y": y} for index, side in enumerate((-1, 1))]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        self.settle()

    def download(self, button):
        with self.page.expect_download() as pending:
            self.click(button)
        pending.value.save_as(path := self.folder / pending.value.suggested_filename)
        return path


class FirefoxTab(Tab):
    def __init__(self, driver, downloads, folder):
        self.driver, self.downloads, self.folder = driver, downloads, folder

    def run(self, expression):
        script = f"const [done] = arguments; (async () => ({expression}))().then("
        script += "(value) => done(JSON.stringify([value])), (error) => done(JSON.stringify([null, `${error}`])))"
        value, *errors = json.loads(self.driver.execute_async_script(script, sandbox=None))
        assert not errors, (expression, errors)
        return value

    def reload(self):
        self.driver.refresh()

    def png(self):
        return self.driver.screenshot(format="binary", full=False)

    def _mouse(self, x, y):
        return self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"}).pointer_move(int(x), int(y))

    def move(self, x, y):
        self._mouse(x, y).perform()

    def click_at(self, x, y, times):
        # Releasing makes Firefox forget the last click, which it would count with this one.
        self.driver.actions.release()
        actions = self._mouse(x, y)
        for _ in range(times):
            actions.click()
        actions.perform()

    def key(self, chord):
        names = [re.sub("(?<=[a-z])(?=[A-Z])", "_", name).upper() for name in chord.split("+")]
        keys = [getattr(Keys, name) if len(name) > 1 else name.lower() for name in names]
        actions = self.driver.actions.sequence("key", "keyboard")
        for key in keys:
            actions.key_down(key)
        for key in reversed(keys):
            actions.key_up(key)
        actions.perform()

    def type(self, text):
        self.driver.actions.sequence("key", "keyboard").send_keys(text).perform()

    def upload(self, selector, path):
        # The driver will fill only a field that is shown.
        self.of(selector, "it.hidden = false")
        self.driver.find_element("css selector", selector).send_keys(str(path))
        self.of(selector, "it.hidden = true")

    def download(self, button):
        self.click(button)
        deadline = time.monotonic() + PATIENCE_S
        while (
            len(files := list(self.downloads.iterdir())) != 1
            or files[0].suffix == ".part"
            or not files[0].stat().st_size
        ):
            assert time.monotonic() < deadline, files
            time.sleep(0.05)
        return files[0].replace(self.folder / files[0].name)
