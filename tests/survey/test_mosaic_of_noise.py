"""A logged altitude is no evidence of seabed."""

import numpy as np
import pytest

import auvdetect
from auvdetect.survey.mosaic.build import write_mosaic
from tests.formats.logfiles import xtf_header, xtf_pings


def test_a_log_of_bare_noise_gives_no_mosaic(tmp_path):
    noise = np.random.default_rng(0).rayleigh(2000, (2, 500, 400)).astype(np.uint16)
    (tmp_path / "noise.xtf").write_bytes(xtf_header() + b"".join(xtf_pings(noise)))
    with pytest.warns(auvdetect.InputWarning), pytest.raises(auvdetect.InputError, match="no seabed"):
        write_mosaic(tmp_path / "noise.xtf", tmp_path / "noise.tif")
