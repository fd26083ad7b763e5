"""How long the kernels take to compile into an empty cache, beside another checkout's.

    git worktree add ../released 46e7244
    python -m benchmarks.cold_start ../released

Times are processor time, less that of a second start from the full cache.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

WARM_UP = "import time; from auvdetect.detect.detector import warm_up; warm_up(); print(time.process_time())"


def compile_s(checkout: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"AUVDETECT_CACHE_DIR": cache, "PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
        cold, warm = (
            float(subprocess.check_output([sys.executable, "-c", WARM_UP], cwd=checkout, env=environment))
            for _ in range(2)
        )
    return cold - warm


@click.command(help=__doc__)
@click.argument("other", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
def main(other: Path) -> None:
    ours, theirs = compile_s(Path(__file__).resolve().parents[1]), compile_s(other)
    print(f"This checkout compiles in {ours:.1f} s and the other in {theirs:.1f} s: a ratio of {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
