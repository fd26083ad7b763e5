"""A published import path. The code is in `auvdetect.survey.report`."""

from auvdetect.survey.report import ReportResult, write_report

__all__ = ["ReportResult", "write_report"]
