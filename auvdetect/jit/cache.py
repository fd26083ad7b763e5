"""A cache of compiled kernels that heals itself.

Each signature of each kernel is one file that carries its own checksum and appears by a rename. There is no index to
damage or to race for: a file that fails its check is compiled again, and one that cannot be written is done without.
"""

import hashlib
import logging
import os
import pickle
import re
import secrets
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from auvdetect.jit.key import describe_signature, kernel_key

log = logging.getLogger(__name__)

KEPT_VERSIONS = 4
_MAGIC = b"AUVDJIT1"
_HEAD = len(_MAGIC) + hashlib.sha256().digest_size

counts: Counter[str] = Counter()
"""Signatures `loaded`, `compiled`, found `damaged` and left `unsaved` by this process."""

_begun: list[str] = []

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
        self._name = f"{function.__module__}.{function.__name__.strip('<>')}"

    @cached_property
    def _folder(self) -> str:
        # Not at import: the kernels that this one calls may be defined after it.
        return f"{self._name}-{kernel_key(self._function)}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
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
        _announce(self._name)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        counts["compiled"] += 1
        # Code that holds addresses of this process is of no use to another.
        if not cres.library.has_dynamic_globals and not cres.lifted:
            name, payload = self._file_name(sig, cres.codegen), dumps(cres._reduce())
            for root in folders():
                with suppress(OSError):
                    _write(root / self._folder / name, _head(name, payload) + payload)
                    _prune(root, self._name)
                    return
        counts["unsaved"] += 1

    def _file_name(self, signature: Any, codegen: Any) -> str:
        identity = repr((describe_signature(signature), codegen.magic_tuple()))
        return f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.nbc"


def _announce(kernel: str) -> None:
    """Show progress while the detector compiles. One kernel alone is done too soon to need a word."""
    if kernel.startswith(("auvdetect.detect.", "auvdetect.navigation.")):
        _begun.append(kernel)
        if len(_begun) == 2:
            log.info("first run on this computer: compiling the detector, which is then cached")
        if len(_begun) >= 2:
            log.info("compiling kernel %d: %s", len(_begun), ".".join(kernel.split(".")[-2:]))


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


def _prune(root: Path, kernel: str) -> None:
    """Keep the versions of one kernel that were used last. Several may be in use, by several installs."""
    ours = re.compile(re.escape(kernel) + "-[0-9a-f]{16}")
    with suppress(OSError):
        versions = sorted((path for path in root.iterdir() if ours.fullmatch(path.name)), key=os.path.getmtime)
        for old in versions[:-KEPT_VERSIONS]:
            shutil.rmtree(old, ignore_errors=True)
