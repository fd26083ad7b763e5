"""The counts and timings behind the `health` topic."""

import mmap
import sys
from collections import Counter, deque
from contextlib import suppress
from typing import Any

from auvdetect.detect.coverage.profile import RecentPd
from auvdetect.onboard.budget import percentiles
from auvdetect.records import Coverage

RECENT_SWATHS = 1000


class Tally:
    """Totals since the daemon started, and the latencies of its recent swaths."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.latencies_ms: deque[float] = deque(maxlen=RECENT_SWATHS)
        self._areas_m2 = {True: 0.0, False: 0.0}
        self._recent = RecentPd()

    def add_coverage(self, record: Coverage) -> None:
        self._areas_m2[record.searched] += record.area_m2 or 0.0
        self._recent.add(record)

    def fields(self) -> dict[str, Any]:
        return {
            **{name: self.counts[name] for name in ("swaths", "rejected", "dropped", "over_budget", "detections")},
            "clock_jumps": self.counts["clock_jumps"],
            **percentiles(self.latencies_ms),
            "searched_m2": self._areas_m2[True],
            "not_searched_m2": self._areas_m2[False],
            **self._recent.fields(),
            "rss_mib": resident_mib(),
        }


def resident_mib() -> float | None:
    """This process's resident memory; its peak, where the system tells only that; else None."""
    with suppress(OSError), open("/proc/self/statm", "rb", buffering=0) as stream:
        return int(stream.read().split()[1]) * mmap.PAGESIZE / 2**20
    with suppress(ImportError):
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return None
