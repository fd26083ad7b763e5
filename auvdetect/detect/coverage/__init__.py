"""What was searched, what was not and why, and the totals."""

from auvdetect.detect.coverage.areas import Totals, totals
from auvdetect.detect.coverage.searched import in_searched

__all__ = ["Totals", "in_searched", "totals"]
