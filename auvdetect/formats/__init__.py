"""Readers of sonar logs, waterfall images and labels. Vendor knowledge ends here."""

from auvdetect.formats.base import Input
from auvdetect.formats.reading import InputOptions, read
from auvdetect.formats.registry import find_inputs, is_image, is_log, open_input

__all__ = ["Input", "InputOptions", "find_inputs", "is_image", "is_log", "open_input", "read"]
