"""Readers of sonar logs, waterfall images and labels. Vendor knowledge ends here."""

from auvdetect.formats.folders import find_inputs, is_image, is_log
from auvdetect.formats.options import InputOptions
from auvdetect.formats.reading import read

__all__ = ["InputOptions", "find_inputs", "is_image", "is_log", "read"]
