"""Contacts against the truth on simulated lawn-mower missions. Exits 1 if a target is missed.

python -m benchmarks.missions                  the figures that are reported
python -m benchmarks.missions --development    other seeds, for work on the detector
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import click
import numpy as np
import pyproj
import shapely
from joblib import Parallel, delayed
from numpy.typing import NDArray

import firmware_sim
from auvdetect.detect.coverage import totals
from auvdetect.detect.detector import Detector, search_all
from auvdetect.detect.fusion import fuse
from auvdetect.model import load_model
from auvdetect.records import Contact, Coverage

# No choice of model, threshold or constant may be made on the reporting seeds.
REPORTING_SEED = 740_000
DEVELOPMENT_SEED = 100
SEABEDS = ("flat", "rippled")
# A contact finds an object within this distance: twice the error that is being measured, or more.
MATCH_M = {"exact": 3.0, "noisy": 7.0}
NEAR_M = 1.5

# Key, label, navigation, lowest and highest value that meets the target.
FIGURES = (
    ("objects", "Mine-like objects", "exact", None, None),
    ("found", "Share found", "exact", 0.9, None),
    ("false_per_km2", "False contacts per km² of seabed searched", "exact", None, 50.0),
    ("false_per_swept_km2", "The same, counting each pass's area", "exact", None, None),
    ("near", "Share of those found within 1.5 m", "exact", 0.95, None),
    ("median_miss_m", "Median position error, m", "exact", None, None),
    ("height_error", "Median relative error of height", "exact", None, 0.25),
    ("length_error", "Median relative error of length", "exact", None, None),
    ("width_error", "Median relative error of width", "exact", None, None),
    ("single", "Share of those on several passes that are one contact", "exact", 1.0, None),
    ("single", "The same, with noisy navigation", "noisy", None, None),
    ("inside", "Share inside the 95% radius, with noisy navigation", "noisy", 0.9, 0.99),
    ("median_radius_m", "Median 95% radius, m", "noisy", None, None),
)


@dataclass
class MissionScore:
    """One mission. `found` holds (object, its contact, metres between them, further contacts on it)."""

    found: list[tuple[Any, Contact, float, int]] = field(default_factory=list)
    missed: list[Any] = field(default_factory=list)
    false: list[Contact] = field(default_factory=list)
    seabed_m2: float = 0.0
    swept_m2: float = 0.0


def score(
    truth: Sequence[Any], contacts: Sequence[Contact], coverage: Sequence[Coverage], match_m: float
) -> MissionScore:
    """Pair objects and contacts, nearest first. Every other contact is false, a second one on an object included."""
    mines = [item for item in truth if item.mine_like]
    anchor = next((corner for record in coverage for corner in record.outline or ()), (0.0, 0.0))
    project = pyproj.Proj(proj="aeqd", lon_0=anchor[0], lat_0=anchor[1], ellps="WGS84")

    def places(items: Sequence[Any]) -> NDArray[np.complex128]:
        return np.array([math.inf if i.lat is None else complex(*project(i.lon, i.lat)) for i in items], complex)

    apart = abs(places(mines)[:, None] - places(contacts)[None, :])
    pairs: dict[int, int] = {}
    for mine, contact in sorted(zip(*np.nonzero(apart <= match_m), strict=True), key=lambda pair: apart[pair]):
        if mine not in pairs and contact not in pairs.values():
            pairs[mine] = contact
    spare = [i for i in range(len(contacts)) if i not in pairs.values()]
    return MissionScore(
        found=[(mines[m], contacts[c], apart[m, c], int(np.sum(apart[m, spare] <= match_m))) for m, c in pairs.items()],
        missed=[item for i, item in enumerate(mines) if i not in pairs],
        false=[contacts[i] for i in spare],
        seabed_m2=_union_m2([np.array(project(*np.array(r.outline).T)) for r in coverage if r.searched and r.outline]),
        swept_m2=totals(coverage).searched_m2,
    )


def _union_m2(rings: list[NDArray[np.float64]]) -> float:
    """The area under any of the rings (2 x corners, in metres)."""
    return shapely.union_all(shapely.make_valid([shapely.Polygon(ring.T) for ring in rings])).area if rings else 0.0


def fly(model_path: str | None = None, threshold: float | None = None, **settings: Any) -> MissionScore:
    """Simulate one mission with these settings, detect, fuse and score."""
    mission, detector = firmware_sim.simulate(**settings), Detector(load_model(model_path), threshold=threshold)
    detections, coverage = search_all(detector, mission.swaths(256))
    return score(mission.truth, fuse(detections), coverage, MATCH_M[mission.settings.navigation])


def summarise(outcomes: Sequence[MissionScore]) -> dict[str, float | None]:
    """Pooled figures; None where there is nothing to measure. A size that is not given counts as 100% wrong."""
    found = [match for outcome in outcomes for match in outcome.found]
    objects = len(found) + sum(len(outcome.missed) for outcome in outcomes)
    false = sum(len(outcome.false) for outcome in outcomes)

    def ratio(count: float, total: float) -> float | None:
        return float(count / total) if total else None

    def median(values: list[float]) -> float | None:
        return float(np.median(values)) if values else None

    def size_error(name: str) -> float | None:
        return median([abs((getattr(contact, name) or 0.0) / getattr(item, name) - 1) for item, contact, _, _ in found])

    repeated = [extra for item, _, _, extra in found if item.looks > 1]
    return {
        "objects": objects,
        "found": ratio(len(found), objects),
        "false_per_km2": ratio(false * 1e6, sum(outcome.seabed_m2 for outcome in outcomes)),
        "false_per_swept_km2": ratio(false * 1e6, sum(outcome.swept_m2 for outcome in outcomes)),
        "near": ratio(sum(miss <= NEAR_M for _, _, miss, _ in found), len(found)),
        "median_miss_m": median([miss for _, _, miss, _ in found]),
        "height_error": size_error("height_m"),
        "length_error": size_error("length_m"),
        "width_error": size_error("width_m"),
        "single": ratio(repeated.count(0), len(repeated)),
        "inside": ratio(sum(miss <= (contact.position_error_m or 0.0) for _, contact, miss, _ in found), len(found)),
        "median_radius_m": median([contact.position_error_m or 0.0 for _, contact, _, _ in found]),
    }


def table(results: dict[str, dict[str, dict[str, float | None]]]) -> tuple[str, bool]:
    """A Markdown table of `results[seabed][navigation]`, and whether every target is met."""
    lines, passed = [f"| Simulated | {' | '.join(results)} | Target |", "|---" * (len(results) + 2) + "|"], True
    for key, label, navigation, low, high in FIGURES:
        cells, target = [], " and ".join(f"{s} {v:g}" for s, v in ((">=", low), ("<=", high)) if v is not None)
        for figures in results.values():
            value = figures[navigation][key]
            met = not target or (value is not None and (low or 0.0) <= value <= (high or math.inf))
            passed &= met
            cells.append(("none" if value is None else f"{round(value, 3):g}") + ("" if met else " (missed)"))
        lines.append(f"| {label} | {' | '.join(cells)} | {target} |")
    return "\n".join(lines), passed


@click.command(help=__doc__)
@click.option("--development", is_flag=True, help="Use the development seeds.")
@click.option("--missions", type=click.IntRange(1, 1000), default=30, help="For each seabed and kind of navigation.")
@click.option("--minutes", type=click.FloatRange(1, 120), default=10.0)
@click.option("--model", type=click.Path(exists=True, dir_okay=False))
@click.option("--threshold", type=float)
@click.option("--jobs", type=click.IntRange(1), default=1)
@click.option("--json", "as_json", is_flag=True)
def main(
    development: bool,
    missions: int,
    minutes: float,
    model: str | None,
    threshold: float | None,
    jobs: int,
    as_json: bool,
) -> None:
    results: dict[str, dict[str, dict[str, float | None]]] = {}
    for index, seabed in enumerate(SEABEDS):
        first = (DEVELOPMENT_SEED if development else REPORTING_SEED) + 1000 * index
        for navigation in MATCH_M:
            click.echo(f"{seabed}, {navigation} navigation: seeds {first} to {first + missions - 1}", err=True)
            outcomes = Parallel(jobs)(
                delayed(fly)(model, threshold, seed=seed, minutes=minutes, seabed=seabed, navigation=navigation)
                for seed in range(first, first + missions)
            )
            results.setdefault(seabed, {})[navigation] = summarise(outcomes)
    text, passed = table(results)
    click.echo(json.dumps(results, indent=2) if as_json else text)
    raise SystemExit(0 if passed else 1)


if __name__ == "__main__":
    main()
