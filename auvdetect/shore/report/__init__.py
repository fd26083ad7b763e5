"""The mission report: logs, images and journals in, one HTML file out.

write      runs the steps below, and checks the arguments
assembly/  makes the contents from a survey
contents   says what a report shows, as plain data
page/      turns the contents into HTML
"""

from auvdetect.shore.report.write import ReportResult, write_report

__all__ = ["ReportResult", "write_report"]
