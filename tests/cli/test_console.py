"""Closed pipes, and names that hold escape codes."""

import logging
import os
import subprocess
import sys

import pytest
from PIL import Image

from auvdetect import console
from auvdetect.onboard import main as daemon_main
from tests.training.frames import frame


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(frame(0)[0]).save("good.png")
    for name in ("junk.xtf", "junk2.xtf", "out.csv"):
        (tmp_path / name).write_text("old")
    return tmp_path


def unheard(*args):
    """The exit status, with both streams going to a reader that has gone."""
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        return subprocess.run([sys.executable, "-m", "auvdetect", *args], stdout=pipe, stderr=pipe).returncode


@pytest.mark.slow
def test_a_closed_pipe_costs_neither_the_output_nor_the_status(files):
    assert unheard("detect", "junk.xtf", "good.png", "junk2.xtf", "--contacts", "-o", "out.csv") == 2
    assert (files / "out.csv").read_text(encoding="utf-8-sig").startswith("id,")


@pytest.mark.slow
@pytest.mark.parametrize("args", [["detect", "--format", "csv"], ["info"]])
def test_a_closed_pipe_does_not_hide_a_bad_file(files, args):
    assert unheard(*args, "junk.xtf", "good.png") == 2


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_no_closed_pipe(files):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "auvdetect", "info", "good.png"], stdout=full, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1) and b"No space" in done.stderr


@pytest.mark.parametrize("code", ["\x1b]0;title\x07", "\x1b[2J", "\x9b2J", "\u202e", "\x08"])
def test_no_escape_code_in_a_name_reaches_the_terminal(cli, files, capsys, code):
    os.rename("good.png", good := f"good{code}.png")
    os.rename("junk.xtf", junk := f"junk{code}.xtf")
    commands = ["detect", good, junk], ["info", good, junk], ["report", good, "-o", f"r{code}.html"], [code]
    outputs = [out + err for _, out, err in (cli(*command) for command in commands)]
    assert daemon_main.run(["--config", junk]) == 2
    for text in (*outputs, capsys.readouterr().err):
        assert text.replace("\n", "").isprintable()
    assert f"junk{ascii(code)[1:-1]}.xtf" in outputs[0]


def test_a_letter_that_the_code_page_lacks_is_spelt_out(files):
    os.rename("good.png", "\u6d77.png")
    command = [sys.executable, "-m", "auvdetect", "info", "\u6d77.png"]
    assert subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).startswith(rb"\u6d77.png")


def test_compiling_shows_on_standard_error_while_a_command_runs(capsys):
    log = logging.getLogger("auvdetect.jit.cache")
    with console.guarded():
        log.info("compiling kernel %d", 2)
    log.info("compiling kernel %d", 3)
    assert capsys.readouterr() == ("", "compiling kernel 2\n")


def test_compiling_shows_in_the_daemons_log():
    code = (
        "import logging; from auvdetect.onboard import main\n"
        "main.run = lambda: logging.getLogger('auvdetect.jit.cache').info('compiling kernel 2'); main.main()"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == "compiling kernel 2\n"
