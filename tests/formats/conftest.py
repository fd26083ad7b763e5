import warnings

import pytest


@pytest.fixture(autouse=True)
def no_unexpected_warning():
    """A clean file must be read in silence."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield
