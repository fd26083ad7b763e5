"""Getting every kernel ready before the first swath, without keeping the compiler's memory."""

import itertools
import json
import math
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from auvdetect.detect import detector
from auvdetect.detect.fusion import fuse
from auvdetect.jit import cache as jit_cache
from auvdetect.model import Model
from auvdetect.onboard import wire
from auvdetect.onboard.synthetic import TILE_PINGS, synthetic_swaths
from auvdetect.records import Swath


def warm_up(model: Model) -> None:
    """Load every kernel, then take a short stream through the real decoder, so that nothing is left to do later."""
    detector.warm_up()
    sent = itertools.islice(synthetic_swaths(64, samples=512), TILE_PINGS // 64)
    decoded = (message for swath in sent if isinstance(message := wire.decode(wire.encode(swath)), Swath))
    fuse(detector.search_all(detector.Detector(model, threshold=-math.inf), decoded)[0])


def warm_up_lean(model: Model) -> None:
    """`warm_up`, with any compiling done in a child process: the compiler never gives back its 100 MiB."""
    jit_cache.KernelCache.load_only = hasattr(os, "fork") and any(map(_writable, jit_cache.folders()))
    try:
        with suppress(jit_cache.NotCached):
            return warm_up(model)
    finally:
        jit_cache.KernelCache.load_only = False
    with suppress(OSError):
        _compile_in_child(model)
    return warm_up(model)


def _writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder.is_dir() and os.access(folder, os.W_OK)


def _compile_in_child(model: Model) -> None:
    counts, parent = jit_cache.counts, os.getpid()
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            # Should the parent be killed, neither its sockets and locks nor this work may outlive it.
            os.closerange(3, writer)
            os.closerange(writer + 1, 4096)
            threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
            counts.clear()
            warm_up(model)
            os.write(writer, json.dumps([counts["compiled"], counts["damaged"]]).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as stream:
        counts["compiled"], counts["damaged"] = json.loads(stream.read() or "[0, 0]")
    os.waitpid(child, 0)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(0)
