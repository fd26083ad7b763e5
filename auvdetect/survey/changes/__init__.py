"""What has changed on the seabed since an earlier survey.

`comparison.compare` runs these steps, on records alone:

1. `earlier`: take the survey itself, and later dives, out of the baselines.
2. `observations`: put the detections of all the surveys in one table.
3. `registration`: find the objects that the surveys share (`correspondences`), and from those remove the `drift`.
4. `verdicts`: for each observation, ask whether the other side saw its `likeness`, or else `searched` its place well.
5. `findings`: sum those up for each object, as new, missing, unchanged or unknown.

A detection is *strong* if its score reaches the threshold, and *weak* if not. A weak one that only just falls short
is *faint*. The *other side* of the current survey is all its baselines, and that of a baseline is the current survey.

The functions that read surveys from files are imported on first use, so that a vehicle loads no reader.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from auvdetect.survey.changes.comparison import Comparison, compare
from auvdetect.survey.changes.observations import View

if TYPE_CHECKING:
    from auvdetect.survey.changes.surveys import load_baselines, load_survey

__all__ = ["Comparison", "View", "compare", "load_baselines", "load_survey"]


def __getattr__(name: str) -> Any:
    if name not in ("load_baselines", "load_survey"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("auvdetect.survey.changes.surveys"), name)
