"""Files in a folder that may hold a dive but cannot be read. Each is named, so that no dive is missed in silence."""

import os
import zipfile
from collections.abc import Iterable

from auvdetect.errors import InputError
from auvdetect.formats.compression import is_compressed, plain_name
from auvdetect.formats.folders import content_of, head_of

_ARCHIVES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".7z", ".rar")
_OTHER_LOGS = {
    ".bag": "ROS 1 bag",
    ".sdf": "Klein SDF log",
    ".s7k": "Teledyne s7k log",
    ".hsx": "Hypack log",
    ".mst": "Marine Sonic log",
    ".sds": "Marine Sonic log",
    ".872": "Imagenex log",
    ".dvs": "DeepVision log",
    ".logdoc": "StarFish log",
    ".son": "Humminbird log",
    ".sl2": "Lowrance log",
    ".sl3": "Lowrance log",
    ".rsd": "Garmin log",
}


def why_left_out(path: str, log_suffixes: Iterable[str]) -> str:
    """Why a file that is not named as a log is worth telling of; empty for any other file of a project."""
    name, log_suffixes = plain_name(os.path.basename(path)).lower(), tuple(log_suffixes)
    if name.endswith(_ARCHIVES):
        return "an archive that may hold logs; unpack it" if _may_hold_logs(path, log_suffixes) else ""
    if kind := _OTHER_LOGS.get(os.path.splitext(name)[1]):
        return f"by its name a {kind}, which cannot be read; convert it to XTF, or a bag to ROS 2"
    # Such as dive.xtf.gz.gz or dive.xtf.Z.
    if any(f"{suffix}." in os.path.basename(path).lower() for suffix in log_suffixes) and _is_packed(path):
        return "a log that is packed twice, or in a way that cannot be read; unpack it"
    return ""


def _may_hold_logs(path: str, log_suffixes: tuple[str, ...]) -> bool:
    """Only a ZIP archive can be listed quickly."""
    try:
        head_of(path)
        with zipfile.ZipFile(path) as archive:
            names = [plain_name(name).lower() for name in archive.namelist()]
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return True
    return any(name.endswith((*log_suffixes, *_ARCHIVES, *_OTHER_LOGS)) for name in names)


def _is_packed(path: str) -> bool:
    try:
        head = head_of(path)
    except InputError:
        return False
    return is_compressed(head) or content_of(head).endswith("archive") or path.endswith((".Z", ".lzma", ".lz", ".br"))
