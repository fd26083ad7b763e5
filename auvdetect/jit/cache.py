"""A cache of compiled kernels that heals itself.

Each signature of each kernel is one file that carries its own checksum and appears by a rename. There is no index to
damage or to race for: a file that fails its check is compiled again, and one that cannot be written is done without.
"""

import ast
import hashlib
import os
import pickle
import re
import secrets
import shutil
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

KEPT_VERSIONS = 4
_MAGIC = b"AUVDJIT1"
_HEAD = len(_MAGIC) + hashlib.sha256().digest_size

counts: Counter[str] = Counter()
"""Signatures `loaded`, `compiled`, found `damaged` and left `unsaved` by this process."""

spare_folders: list[Path] = []
"""Where to cache when the usual folder cannot be written."""


def folders() -> list[Path]:
    """Where kernels are looked for. They are saved in the first that can be written."""
    if chosen := os.environ.get("AUVDETECT_CACHE_DIR"):
        return [Path(chosen), *spare_folders]
    base = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [Path(base, "auvdetect"), *spare_folders] if os.path.isabs(base) else list(spare_folders)


class NotCached(Exception):
    """A kernel would have to be compiled, while `KernelCache.load_only` is set."""


class KernelCache(NullCache):
    """Stands in for numba's cache of one function."""

    load_only = False

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # Hashed at import: by the first call, the files may no longer be the code that is running.
        key = _source_key(function.__code__.co_filename, function.__module__)
        self._folder = key and f"{function.__module__}-{key}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        if not self._folder:
            return None
        name = self._file_name(sig, target_context.codegen())
        for root in folders():
            try:
                content = (root / self._folder / name).read_bytes()
            except OSError:
                continue
            if content[:_HEAD] != _head(name, content[_HEAD:]):
                counts["damaged"] += 1
                continue
            with suppress(OSError):
                os.utime(root / self._folder)
            counts["loaded"] += 1
            return CompileResult._rebuild(target_context, *pickle.loads(content[_HEAD:]))
        if self.load_only:
            raise NotCached
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        counts["compiled"] += 1
        # Code that holds addresses of this process is of no use to another.
        if self._folder and not cres.library.has_dynamic_globals and not cres.lifted:
            name, payload = self._file_name(sig, cres.codegen), dumps(cres._reduce())
            for root in folders():
                with suppress(OSError):
                    _write(root / self._folder / name, _head(name, payload) + payload)
                    _prune(root, self._function.__module__)
                    return
        counts["unsaved"] += 1

    def _file_name(self, signature: Any, codegen: Any) -> str:
        function = self._function
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        captured = [getattr(value, "py_func", value) for value in captured]
        identity = repr((str(signature), codegen.magic_tuple(), function.__code__.co_firstlineno)).encode()
        return f"{function.__name__.strip('<>')}-{hashlib.sha256(identity + dumps(captured)).hexdigest()[:16]}.nbc"


def _head(name: str, payload: bytes) -> bytes:
    return _MAGIC + hashlib.sha256(name.encode() + payload).digest()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{secrets.token_hex(4)}.partial")
    try:
        partial.write_bytes(content)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _prune(root: Path, module: str) -> None:
    """Keep the versions of one module that were used last. Several may be in use, by several installs."""
    ours = re.compile(re.escape(module) + "-[0-9a-f]{16}")
    with suppress(OSError):
        versions = sorted((path for path in root.iterdir() if ours.fullmatch(path.name)), key=os.path.getmtime)
        for old in versions[:-KEPT_VERSIONS]:
            shutil.rmtree(old, ignore_errors=True)


@cache
def _source_key(file: str, module: str) -> str | None:
    """A hash of the toolchain, a module, and all that it imports from its own project; None without the sources.

    Compiled code holds the functions and constants of the modules it imports, so a change in any must change the key.
    """
    path = Path(file)
    tools = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    options = tuple(getattr(numba.config, name, None) for name in ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE"))
    try:
        root = path.parents[module.count(".") + (path.name == "__init__.py")]
        found, waiting = {path}, [path]
        while waiting:
            new = set(_scan(waiting.pop(), root)[1]) - found
            found |= new
            waiting += new
        digests = sorted(_scan(source, root)[0] for source in found)
    except (OSError, IndexError, SyntaxError):
        return None
    return hashlib.sha256(repr((tools, options, digests)).encode()).hexdigest()[:16]


@cache
def _scan(path: Path, root: Path) -> tuple[str, list[Path]]:
    """A file's hash, and the files of its own package that it imports when it is loaded."""
    source = path.read_bytes()
    package = path.relative_to(root).parts[:-1]
    names: list[tuple[str, ...]] = []
    for node in ast.parse(source).body:
        for statement in ast.walk(node) if isinstance(node, ast.If | ast.Try) else [node]:
            if isinstance(statement, ast.Import):
                names += [tuple(alias.name.split(".")) for alias in statement.names]
            elif isinstance(statement, ast.ImportFrom):
                base = package[: len(package) + 1 - statement.level] if statement.level else ()
                base += tuple(statement.module.split(".")) if statement.module else ()
                names += [base, *((*base, alias.name) for alias in statement.names)]
    stems = [root.joinpath(*name) for name in names if name and (not package or name[0] == package[0])]
    files = [file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()]
    return hashlib.sha256(source).hexdigest(), files
