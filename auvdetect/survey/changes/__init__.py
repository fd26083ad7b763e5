"""What has changed since an earlier survey: both are loaded, aligned on what they share, and judged."""

from auvdetect.survey.changes.compare import Comparison, compare
from auvdetect.survey.changes.pictures import before_and_after
from auvdetect.survey.changes.surveys import Survey, load_baselines, load_survey

__all__ = ["Comparison", "Survey", "before_and_after", "compare", "load_baselines", "load_survey"]
