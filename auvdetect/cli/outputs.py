"""Guards on `-o`. A shell turns `-o *.xtf` into an order to write over the first log."""

import zipfile

from auvdetect.errors import InputError
from auvdetect.files import check_not_input, check_text_output, check_writable, head_of_existing

__all__ = ["check_not_input", "check_output", "check_page_output"]


def check_output(path: str, *, model: bool = False) -> None:
    """Refuse a path that cannot be written, or that is named as, or holds, something which no command makes again."""
    from auvdetect.formats.registry import IMAGE_SUFFIXES, LOG_SUFFIXES

    check_writable(path)
    if path.lower().endswith((*LOG_SUFFIXES, *IMAGE_SUFFIXES, ".auvj", ".review.json", *([] if model else [".npz"]))):
        raise InputError(f"{path}: that is the name of an input, and will not be written; choose another for -o")
    if not model:
        check_text_output(path)
    elif head_of_existing(path) and not _is_model(path):
        raise InputError(f"{path}: it exists and is no model, so it will not be replaced")


def check_page_output(path: str) -> None:
    """Only another page may be replaced by one."""
    if not path.lower().endswith((".html", ".htm")) and (head := head_of_existing(path)) and b"<html" not in head:
        raise InputError(f"{path}: it exists and is no HTML file, so it will not be replaced")


def _is_model(path: str) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "format_version.npy" in archive.namelist()
    except zipfile.BadZipFile:
        return False
