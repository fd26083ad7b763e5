"""The mission report: logs, images or a journal in, one HTML file out."""

from auvdetect.shore.report.write import ReportResult, write_report

__all__ = ["ReportResult", "write_report"]
