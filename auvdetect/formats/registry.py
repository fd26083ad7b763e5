"""Every format that can be read, and telling which one a path holds. A new format needs only a line in `FORMATS`."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats.base import Format, Input, NoSonar
from auvdetect.formats.compression import ENDINGS, plain_name, unpacked_head
from auvdetect.formats.folders import as_paths, content_of, head_of, walk
from auvdetect.formats.left_out import why_left_out
from auvdetect.formats.logs.file import JSF, XTF
from auvdetect.formats.logs.vehicles.bags import BAG
from auvdetect.formats.logs.vehicles.files import LSF, SVLOG
from auvdetect.formats.options import ReadOptions


def _open_image(path: str, options: ReadOptions) -> Input:
    from auvdetect.formats.images import WaterfallImage  # A vehicle reads logs, and has no Pillow.

    return WaterfallImage(path, options)


IMAGE = Format(
    name="image",
    kind="image",
    suffixes=(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"),
    recognises=lambda head: content_of(head).endswith("image"),
    open=_open_image,
)
FORMATS: tuple[Format, ...] = (XTF, JSF, LSF, SVLOG, BAG, IMAGE)

IMAGE_SUFFIXES = IMAGE.suffixes
_PLAIN_LOG_SUFFIXES = tuple(suffix for entry in FORMATS if entry.kind == "log" for suffix in entry.suffixes)
LOG_SUFFIXES = tuple(suffix + ending for suffix in _PLAIN_LOG_SUFFIXES for ending in ("", *ENDINGS))
_LOG_NAMES = [entry.name for entry in FORMATS if entry.kind == "log"]
_ANY_LOG = f"{', '.join(_LOG_NAMES[:-1])} or {_LOG_NAMES[-1]} log"
NO_SONAR = f"the folder holds no {_ANY_LOG} and no PNG, JPEG, TIFF or BMP image"


def open_input(path: PathLike, inputs: ReadOptions | None = None) -> Input:
    """A log or an image, ready to give its swaths. One that cannot be used raises `InputError` here."""
    name, inputs = os.fspath(path), inputs or ReadOptions()
    entry = format_of(name)
    opened = entry.open(name, inputs)
    if flags := inputs.ignored_by(entry.kind, takes_range=entry is BAG):
        only = "images" if entry.kind == "log" else "logs"
        verb = "is ignored, as it is" if len(flags) == 1 else "are ignored, as they are"
        warnings.warn(f"{name}: {', '.join(flags)} {verb} only for {only}", InputWarning, stacklevel=2)
    return opened


def format_of(path: str) -> Format:
    """An image's name decides. Logs are often misnamed, so their content comes first."""
    if entry := _folder_format(path):
        return entry
    if os.path.isdir(path) and not any(map(_is_sonar, walk(path))):
        raise InputError(f"{path}: {NO_SONAR}")
    if is_image(path):
        return IMAGE
    head = unpacked_head(path)
    named = _named_format(path)
    for entry in sorted(FORMATS, key=lambda entry: entry is not named):
        if entry.kind == "log" and entry.recognises(head):
            return entry
    content = content_of(head)
    # A log with no file header may begin with damage, and is still worth searching.
    if named and not named.has_header and content in ("", "run of zeros"):
        return named
    if path.lower().endswith(".npz"):
        raise InputError(f"{path}: not an {_ANY_LOG}; if it is a model, give it with --model")
    if reason := why_left_out(path, _PLAIN_LOG_SUFFIXES):
        raise InputError(f"{path}: {reason}")
    raise InputError(f"{path}: not an {_ANY_LOG}{content and f' but a {content}'}")


def is_image(path: PathLike) -> bool:
    """Whether `path` is read as a waterfall image. The name decides; without a known extension, the content."""
    if named := _named_format(path):
        return named.kind == "image"
    try:
        return IMAGE.recognises(head_of(path))
    except InputError:
        return False


def is_log(path: PathLike) -> bool:
    """Whether `path` is named as a sonar log, or is a folder that makes up one."""
    entry = _named_format(path) or _folder_format(os.fspath(path))
    return entry is not None and entry.kind == "log"


def warn_of_input(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


def find_inputs(paths: PathLike | Iterable[PathLike], on_note: Callable[[str], None] = warn_of_input) -> list[str]:
    """Paths as given, each file once, with every folder replaced by the logs and images below it.

    `on_note` is told of the files in folders that look like dives and are not in the list. A path that does not exist,
    or a folder that is unreadable or holds no sonar, stays in the list: `read` then names the fault, and a caller with
    many inputs can carry on with the rest.
    """
    found: dict[str, str] = {}
    for path in as_paths(paths):
        unreadable: list[str] = []
        below = list(_recordings_and_files(path, unreadable)) if os.path.isdir(path) else []
        note_left_out(below, on_note)
        sonar = [name for name in below if _is_sonar(name)]
        for name in without_idle_logs(sonar, on_note) + unreadable or [path]:
            found.setdefault(os.path.realpath(name), name)
    return list(found.values())


def note_left_out(paths: Iterable[str], on_note: Callable[[str], None] = warn_of_input) -> None:
    """Name each of a folder's files that may hold a dive, but is not named as a log."""
    for path in paths:
        if _named_format(path) or os.path.isdir(path):
            continue
        if reason := why_left_out(path, _PLAIN_LOG_SUFFIXES) or _why_misnamed(path):
            on_note(f"{path}: left out: {reason}")


def without_idle_logs(paths: list[str], on_note: Callable[[str], None] = warn_of_input) -> list[str]:
    """All but the files that never held sonar. If that is all of them they stay, and reading each will say so."""
    kept, passed_over = [], defaultdict(list)
    for path in paths:
        if len(paths) > 1 and (reason := _why_no_sonar(path)):
            passed_over[reason].append(path)
        else:
            kept.append(path)
    if not kept:
        return paths
    for reason, (first, *others) in passed_over.items():
        on_note(f"{first}{f' and {len(others):,} more' if others else ''}: passed over: {reason}")
    return kept


def _recordings_and_files(top: str, unreadable: list[str]) -> Iterator[str]:
    """Every file below `top`. A folder that is one recording stands for its own files and for any pictures in it."""
    for folder, group in groupby(walk(top, unreadable), os.path.dirname):
        entry = _folder_format(folder)
        if entry is None or entry.files_of_folder is None:
            yield from group
            continue
        yield top if os.path.samefile(folder, top) else folder
        own = {plain_name(os.path.basename(file)) for file in entry.files_of_folder(folder)}
        yield from (file for file in group if plain_name(os.path.basename(file)) not in own and not is_image(file))


def _why_no_sonar(path: str) -> str:
    entry = _folder_format(path) or _named_format(path)
    if entry is None:
        return ""
    try:
        if entry.check_header and format_of(path) is entry:
            entry.check_header(path)
        if not entry.may_lack_sonar:
            return ""
        if os.path.isfile(path) and not os.path.getsize(path):
            return "the file is empty"
        if entry.has_header:
            entry = format_of(path)
        with warnings.catch_warnings(action="ignore"):
            entry.open(path, ReadOptions())
    except NoSonar as error:
        return error.reason
    except InputError:
        pass  # It is told when the file is read.
    return ""


def _why_misnamed(path: str) -> str:
    """For a name such as dive.mcap.active or dive.xtf.001."""
    stem = os.path.splitext(path.lower())[0]
    try:
        if stem.endswith(LOG_SUFFIXES) and any(
            entry.recognises(unpacked_head(path)) for entry in FORMATS if entry.kind == "log"
        ):
            return "a log under another extension; to have it read, give it by name"
    except InputError:
        pass
    return ""


def _is_sonar(path: str) -> bool:
    return bool(_named_format(path) or _folder_format(path)) and not is_map(path)


def is_map(path: PathLike) -> bool:
    """Whether this is a GeoTIFF, such as the mosaic that lies in a mission's folder beside its logs."""
    if not os.fspath(path).lower().endswith((".tif", ".tiff")) or not os.path.isfile(path):
        return False
    from auvdetect.formats.images import is_geotiff

    return is_geotiff(path)


def _named_format(path: PathLike) -> Format | None:
    name = os.fspath(path).lower()
    if name.endswith(LOG_SUFFIXES):
        name = plain_name(name)
    return next((entry for entry in FORMATS if name.endswith(entry.suffixes)), None)


def _folder_format(path: str) -> Format | None:
    tests = ((entry, entry.files_of_folder) for entry in FORMATS)
    return next((entry for entry, test in tests if test and os.path.isdir(path) and test(path)), None)
