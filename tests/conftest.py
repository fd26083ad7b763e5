import os
from pathlib import Path

import pytest

from auvdetect.cli import run


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """A browser takes seconds to start, so every test that opens one is slow."""
    for item in items:
        if {"open_page", "browser", "firefox"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def data():
    """The folder of real data. Unset, the test skips; set, a missing file fails it."""
    folder = os.environ.get("AUVDETECT_DATA")
    if not folder:
        pytest.skip("needs real data: set AUVDETECT_DATA")
    assert Path(folder).is_dir(), f"AUVDETECT_DATA={folder} is not a folder"
    return Path(folder).resolve()


@pytest.fixture
def cli(capsys):
    """Run `auvdetect ARGS...` in this process; gives (status, standard output, standard error)."""

    def call(*args):
        capsys.readouterr()
        status = run([str(arg) for arg in args])
        return (status, *capsys.readouterr())

    return call
