"""The comparison runs on records alone, as it must on a vehicle."""

import pickle
import subprocess
import sys

import pytest

from tests.survey.test_changes import ROCKS, survey, wander

PROGRAM = """
import pickle, sys
from auvdetect.survey.changes import compare
after, before = pickle.load(sys.stdin.buffer)
print(compare(after, [before]).changes[0].change, *sys.modules)
"""


@pytest.mark.slow
def test_comparing_loads_no_reader_and_no_gdal():
    surveys = survey("b", [*ROCKS, (15 + 100j, 1.0)]), survey("a", ROCKS, wander)
    ran = subprocess.run([sys.executable, "-c", PROGRAM], input=pickle.dumps(surveys), capture_output=True, check=True)
    first_change, *modules = ran.stdout.decode().split()
    assert first_change == "new"
    assert not {"rasterio", "pyogrio", "auvdetect.formats", "auvdetect.onboard.journal"} & set(modules)
