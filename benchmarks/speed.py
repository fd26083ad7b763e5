"""The detector's speed beside its peers: one thread, one run, the same real 1024 x 1024 frames.

    AUVDETECT_DATA=... python -m benchmarks.speed

Times are processor time, the best of several rounds in which the contenders take turns. On x86 our kernels are also
compiled for AVX2 with nothing wider, and for 128-bit vectors alone, each in a process of its own. They are cached.
"""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import click
import cv2
import numpy as np
import onnxruntime
from threadpoolctl import threadpool_limits

import auvdetect
import firmware_sim
from auvdetect import Detector, Swath
from auvdetect.detect.detector import search_all
from auvdetect.detect.image import filters, rows
from auvdetect.detect.searcher import Searcher
from auvdetect.formats.images import load_grey, size_of, swaths_of_image
from auvdetect.model import recipe
from auvdetect.shore.bench import time_stages
from benchmarks.yolo_shape import yolo_shaped
from tests import naive

SIZE = 1024
_SSE = "+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt,+cmov"
VECTORS = {"AVX2": f"{_SSE},+avx,+avx2,+fma,+bmi,+bmi2", "SSE4.2, with 128-bit vectors alone": _SSE}
# A dive runs through the frames this many times. With 20 frames that is 6 km, or 67 minutes at 1.5 m/s.
DIVE_LAPS = 5
# The slow peers get this many of the frames. The network takes as long on any.
SLOW_FRAMES = 3
Work = Callable[[], object]


def race(contenders: dict[str, Work], rounds: int) -> dict[str, float]:
    """The least milliseconds that each took."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            began = time.thread_time()
            work()
            best[name] = min(best[name], 1000 * (time.thread_time() - began))
    return best


def detecting(streams: list[list[Swath]], *, checks_pd: bool = False) -> Work:
    detector = Detector() if checks_pd else Searcher()

    def work() -> None:
        for swaths in streams:
            search_all(detector, swaths)

    return work


def opencv_filters(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    window, box = (
        np.ones((recipe.FILTER_ROWS, recipe.RANGE_COLUMNS), np.uint8),
        (recipe.DEVIATION_COLUMNS, recipe.FILTER_ROWS),
    )
    mean, squares = cv2.boxFilter(image, cv2.CV_32F, box), cv2.sqrBoxFilter(image, cv2.CV_32F, box)
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, window), cv2.sqrt(cv2.absdiff(squares, cv2.multiply(mean, mean)))


def filter_stage(swath: Swath) -> tuple[Work, Work]:
    """Our filters and OpenCV's on the same smoothed contrast of one frame."""
    levels, _ = naive.grid([swath.port, swath.starboard], swath.range_m, swath.ping_spacing_m)
    first = naive.bottom(levels) + 1
    sides = np.array([naive.smooth(naive.contrast(level, first, np.ones(len(level))))[1:-1] for level in levels])
    count, columns = sides.shape[1:]
    state, ring = filters.allocate(columns), rows.allocate(columns)
    ring.smooth[:, :, rows.PAD : rows.PAD + columns] = sides[:, : rows.RING]
    image = np.hstack(sides + 128).astype(np.uint8)

    def ours() -> None:
        filters.clear(state)
        for start in range(0, count, rows.CHUNK):
            filters.apply(state, ring, start, min(start + rows.CHUNK, count))

    return ours, lambda: opencv_filters(image)


def row(name: str, ms: float, base: float) -> None:
    print(f"| {name} | {ms:.3g} | {ms / base:.3g} |")


def streams_of(frames: list[np.ndarray]) -> list[list[Swath]]:
    return [list(swaths_of_image(frame, "frame", 30.0, SIZE)) for frame in frames]


def dive_of(streams: list[list[Swath]]) -> list[Swath]:
    """The frames end to end, as one stream."""
    frames = DIVE_LAPS * [swath for swaths in streams for swath in swaths]
    return [swath.replace(stream="dive", first_ping=index * SIZE) for index, swath in enumerate(frames)]


def alone(paths: list[Path]) -> None:
    """For each line of standard input, search the frames and print the milliseconds that one took."""
    work = detecting(streams_of([load_grey(path) for path in paths]))
    for _ in sys.stdin:
        print(race({"ours": work}, 0)["ours"] / len(paths), flush=True)


def widths(frames: int, rounds: int) -> None:
    """The detector alone, compiled for each width of vector. The widths take turns, to share any noise."""
    command = [sys.executable, "-m", "benchmarks.speed", f"--frames={frames}", "--only=alone"]
    times = dict.fromkeys(VECTORS, float("inf"))
    with ExitStack() as stack:
        workers = {}
        for name, features in VECTORS.items():
            environment = os.environ | {"NUMBA_CPU_FEATURES": features, "NUMBA_CPU_NAME": "x86-64"}
            worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
            workers[name] = stack.enter_context(worker)
        for name, worker in 5 * rounds * [*workers.items()]:
            assert worker.stdin and worker.stdout
            worker.stdin.write(b"\n")
            worker.stdin.flush()
            times[name] = min(times[name], float(worker.stdout.readline()))
    print("\n| Kernels compiled for | ms a frame | Times the first |\n|---|---|---|")
    for name, ms in times.items():
        row(name, ms, next(iter(times.values())))


def peers(paths: list[Path], rounds: int) -> None:
    frames, model = [load_grey(path) for path in paths], auvdetect.load_model()
    streams = streams_of(frames)
    graph, weights = yolo_shaped(SIZE)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    network = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    few = frames[:: -(-len(frames) // SLOW_FRAMES)]
    inputs = [{"image": np.repeat(frame[None, None] / np.float32(255), 3, axis=1)} for frame in few]
    copy, dive = np.empty_like(frames[0]), dive_of(streams)
    dive_km = sum(swath.pings * (swath.ping_spacing_m or 0.0) for swath in dive) / 1000
    yolo = f"YOLOv8n-shaped network ({weights / 1e6:.1f} M weights)"
    # Each with the count of frames that it works through.
    contenders: dict[str, tuple[Work, int]] = {
        "auvdetect, pings to detections and coverage": (detecting(streams), len(frames)),
        f"The same, with Pd checked by planting, as one dive of {dive_km:.2g} km": (
            detecting([dive], checks_pd=True),
            len(dive),
        ),
        "The same, with each frame a stream of its own": (detecting(streams, checks_pd=True), len(frames)),
        yolo: (lambda: [network.run(None, x) for x in inputs], len(few)),
        f"The same pipeline in scipy and scikit-image, on {len(few)} of the frames": (
            lambda: [naive.detect(model, s.port, s.starboard, s.range_m, s.ping_spacing_m) for (s,) in streams_of(few)],
            len(few),
        ),
        "OpenCV's two filters on the whole frame": (lambda: [opencv_filters(frame) for frame in frames], len(frames)),
        "Memory copy": (lambda: [np.copyto(copy, frame) for frame in frames], len(frames)),
    }
    totals = race({name: work for name, (work, _) in contenders.items()}, rounds)
    times = {name: totals[name] / count for name, (_, count) in contenders.items()}
    print(f"\n| {len(frames)} real frames | ms a frame | Times as fast as the network |\n|---|---|---|")
    for name, ms in times.items():
        print(f"| {name} | {ms:.3g} | {times[yolo] / ms:.3g} |")
    searched = [record for record in search_all(Detector(), dive)[1] if record.searched]
    with_pd = sum(record.area_m2 or 0.0 for record in searched if record.pd is not None)
    print(
        f"\nThe dive states a Pd for {with_pd / sum(record.area_m2 or 0.0 for record in searched):.0%} of its search."
    )

    ours, theirs = race(dict(zip("ab", filter_stage(streams[0][0]), strict=True)), 200).values()
    print("\n| Range and standard deviation on the grid | ms a frame | Times ours |\n|---|---|---|")
    row("auvdetect", ours, ours)
    row("OpenCV", theirs, ours)

    laps = [time_stages(streams, model) for _ in range(rounds)]
    stages = {stage: min(lap[stage] for lap in laps) for stage in laps[0]}
    print("\n| Stage | Share |\n|---|---|")
    for stage, spent in stages.items():
        print(f"| {stage} | {spent / sum(stages.values()):.0%} |")


def scaling(rounds: int) -> None:
    def mission(**changes: object) -> Work:
        settings = {"seed": 1, "minutes": 1, "pattern": "line", "samples": 2048} | changes
        return detecting([list(firmware_sim.simulate(**settings).swaths(32))])  # type: ignore[arg-type]

    contenders = {
        "1 minute, 2,048 samples, flat": mission(),
        "10 times the pings": mission(minutes=10),
        "10 times the samples": mission(samples=20_480),
        "Rippled": mission(seabed="rippled"),
        "Rocky": mission(seabed="rocky"),
        "Rocky, 100,000 rocks per km²": mission(seabed="rocky", rocks_per_km2=100_000),
    }
    times = race(contenders, rounds)
    print("\n| Simulated line, 32 pings a swath | ms | Times the first |\n|---|---|---|")
    for name, ms in times.items():
        row(name, ms, next(iter(times.values())))


@click.command(help=__doc__)
@click.option("--frames", default=20, help="How many frames, spread over all the surveys.")
@click.option("--rounds", default=4)
@click.option(
    "--only", type=click.Choice(["peers", "widths", "scaling", "alone"]), help="`alone` is what `widths` runs."
)
def main(frames: int, rounds: int, only: str | None) -> None:
    if not (data := os.environ.get("AUVDETECT_DATA")):
        raise click.UsageError("set AUVDETECT_DATA to the folder that holds gavia/")
    paths = [path for path in sorted(Path(data, "gavia").glob("*/*.jpg")) if size_of(path) == (SIZE, SIZE)]
    paths = [paths[i] for i in np.linspace(0, len(paths) - 1, frames).astype(int)]
    if only == "alone":
        alone(paths)
        return
    cv2.setNumThreads(1)
    print(f"{platform.machine()}, one thread; OpenCV {cv2.__version__}, ONNX Runtime {onnxruntime.__version__}")
    with threadpool_limits(1):
        if only in (None, "peers"):
            peers(paths, rounds)
        if only in (None, "widths") and platform.machine().lower() in ("x86_64", "amd64"):
            widths(frames, rounds)
        if only in (None, "scaling"):
            scaling(3 * rounds)


if __name__ == "__main__":
    main()
