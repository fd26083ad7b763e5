import pytest

from tests.training.frames import survey


@pytest.fixture(scope="session")
def surveys(tmp_path_factory):
    """A folder of three surveys, each of four frames with two objects."""
    root = tmp_path_factory.mktemp("surveys")
    for i, name in enumerate("abc"):
        survey(root / name, range(4 * i, 4 * i + 4))
    return root
