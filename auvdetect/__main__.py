"""`python -m auvdetect`. A vehicle has none of the shore's libraries, and gets the commands of `auvdetectctl`."""

import sys
from importlib.util import find_spec

if __name__ == "__main__":
    if find_spec("click"):
        from auvdetect.cli import run
    else:
        from auvdetect.onboard.control import run  # type: ignore[assignment]
    sys.exit(run())
