import os
import subprocess
import sys

from auvdetect.cli import COMMANDS
from auvdetect.model import shipped


def test_every_command_has_help(cli):
    for name in COMMANDS:
        status, out, _ = cli(name, "--help")
        assert (status, out.startswith(f"Usage: auvdetect {name}")) == (0, True)


def test_a_closed_pipe_is_no_failed_check():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "auvdetect", "info", shipped("default.npz")]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (0, b"")
