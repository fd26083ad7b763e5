"""What was searched, what was not and why, and the totals."""

from auvdetect.detect.coverage.areas import Totals, totals

__all__ = ["Totals", "totals"]
