"""One simulated pass at the default threshold, by range, density and seabed. Exits 1 if a target is missed.

python -m benchmarks.ranges                  the figures that are reported
python -m benchmarks.ranges --development    other seeds, for work on the detector

A detection within 2 m of a mine finds it. Every other one in searched seabed is a false alarm, a second one on a mine
included. Version 1 is the model of release 0.1.0, on the same pings.
"""

import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

import firmware_sim
from auvdetect.detect.coverage import in_searched, totals
from auvdetect.detect.detector import search_all
from auvdetect.detect.searcher import Searcher
from auvdetect.model import Model, load_model
from auvdetect.records import Array, Swath

# No choice of model, threshold or constant may be made on the reporting seeds.
REPORTING_SEED = 860_000_000
DEVELOPMENT_SEED = 1_000_000
VERSION_1 = Path(__file__).parents[1] / "tests" / "fixtures" / "model-v1.npz"
MATCH_M = 2.0
LINE_KM2 = 0.025
LEAST_PD = {30: 0.9, 50: 0.9, 75: 0.9, 100: 0.9, 150: 0.7}
MOST_ALARMS_PER_KM2, MOST_DENSITY_GAP = 100.0, 0.03


@dataclass(frozen=True)
class Outcome:
    """The score that found each mine, or -inf; each false alarm's score; and the area searched."""

    mines: Array
    alarms: Array
    km2: float

    def pd(self, threshold: float) -> float:
        return float(np.mean(self.mines >= threshold))

    def per_km2(self, threshold: float) -> float:
        return float(np.sum(self.alarms >= threshold) / self.km2)

    def per_km2_at(self, pd: float) -> float:
        """False alarms at the highest threshold that finds this share of the mines."""
        return self.per_km2(np.sort(self.mines)[::-1][max(round(pd * len(self.mines)), 1) - 1])


def pooled(outcomes: Sequence[Outcome]) -> Outcome:
    mines, alarms = np.concatenate([own.mines for own in outcomes]), np.concatenate([own.alarms for own in outcomes])
    return Outcome(mines, alarms, sum(own.km2 for own in outcomes))


def one_pass(
    mission: firmware_sim.Mission, swaths: Iterable[Swath], model: Model, threshold: float = -math.inf
) -> Outcome:
    found, coverage = search_all(Searcher(model, threshold=threshold), swaths)
    settings, mines, finders = mission.settings, [], set()
    steps_m = settings.speed_mps / settings.ping_rate_hz, settings.range_m / settings.samples
    places = np.array([(item.ping, item.sample) for item in found]).reshape(-1, 2)
    for look in mission.looks:
        if look.planted.mine_like:
            close = np.flatnonzero(np.hypot(*((places - (look.ping, look.sample)) * steps_m).T) <= MATCH_M)
            best = max((found[i] for i in close if found[i].side == look.side), key=lambda d: d.score, default=None)
            mines.append(best.score if best else -math.inf)
            finders.add(best and best.id)
    alarms = [item.score for item in in_searched(found, coverage) if item.id not in finders]
    return Outcome(np.array(mines), np.array(alarms), totals(coverage).searched_m2 / 1e6)


def fly(models: Sequence[Model], base: int, km2: float, seabed: str, range_m: int, density: int) -> list[Outcome]:
    """Each model's outcome over straight lines that cover about this area."""
    first, passes = base + zlib.crc32(f"{seabed} {range_m} {density}".encode()) % 1000 * 1000, []
    click.echo(f"{seabed}, {range_m} m, {density} mines per km²: seeds from {first}", err=True)
    for seed in range(first, first + math.ceil(km2 / LINE_KM2)):
        minutes = LINE_KM2 * 1e6 / (1.7 * range_m * 1.5 * 60)
        mission = firmware_sim.simulate(
            seed=seed, pattern="line", minutes=minutes, seabed=seabed, range_m=range_m, mines_per_km2=density
        )
        swaths = list(mission.swaths(256))
        passes.append([one_pass(mission, swaths, model) for model in models])
    return [pooled(own) for own in zip(*passes, strict=True)]


class Report:
    def __init__(self, models: Sequence[Model], base: int, size: float) -> None:
        self._models, self._base, self._size, self.passed = models, base, size, True
        self._new, self._old = (model.threshold for model in models)

    def _fly(self, km2: float, seabed: str, range_m: int, density: int) -> list[Outcome]:
        return fly(self._models, self._base, km2 * self._size, seabed, range_m, density)

    def _judged(self, text: str, met: bool) -> str:
        self.passed &= met
        return text if met else f"{text} (missed)"

    def ranges(self) -> None:
        print("| Simulated | Mines | Pd | False alarms per km² | Version 1: Pd | Per km² |\n" + "|---" * 6 + "|")
        for seabed in ("flat", "rippled"):
            for range_m, least in LEAST_PD.items():
                new, old = self._fly(0.2, seabed, range_m, 2000)
                pd, rate = new.pd(self._new), new.per_km2(self._new)
                cells = self._judged(f"{pd:.3f}", pd >= least), self._judged(f"{rate:.0f}", rate <= MOST_ALARMS_PER_KM2)
                before = f"{old.pd(self._old):.3f} | {old.per_km2(self._old):.0f}"
                print(f"| {seabed}, {range_m} m | {len(new.mines)} | {' | '.join(cells)} | {before} |", flush=True)

    def densities(self) -> None:
        print("\n| Pd (mines) | 300 per km² | 10,000 per km² | Difference | Version 1 |\n" + "|---" * 5 + "|")
        for seabed, range_m in (("flat", 30), ("rippled", 100)):
            (sparse, old_sparse), (dense, old_dense) = (
                self._fly(km2, seabed, range_m, density) for km2, density in ((1.25, 300), (0.2, 10_000))
            )
            gap = dense.pd(self._new) - sparse.pd(self._new)
            cells = [f"{own.pd(self._new):.3f} ({len(own.mines)})" for own in (sparse, dense)]
            cells.append(self._judged(f"{gap:+.3f}", abs(gap) <= MOST_DENSITY_GAP))
            before = f"{old_sparse.pd(self._old):.3f} and {old_dense.pd(self._old):.3f}"
            print(f"| {seabed}, {range_m} m | {' | '.join(cells)} | {before} |", flush=True)

    def rocks(self) -> None:
        print("\n| Rocky seabed | Mines | At Pd | False alarms per km² | Version 1 |\n" + "|---" * 5 + "|")
        for range_m in (30, 75):
            new, old = self._fly(0.4, "rocky", range_m, 1000)
            for pd, whose in ((old.pd(self._old), "version 1's"), (new.pd(self._new), "this model's")):
                rate, before = new.per_km2_at(pd), old.per_km2_at(pd)
                cells = f"{pd:.3f}, {whose} | {self._judged(f'{rate:.0f}', rate <= before)} | {before:.0f}"
                print(f"| {range_m} m | {len(new.mines)} | {cells} |", flush=True)


@click.command(help=__doc__)
@click.option("--development", is_flag=True, help="Use the development seeds.")
@click.option(
    "--size", type=click.FloatRange(0.05, 10), default=1.0, help="Scales every area. 1 takes about 4 minutes."
)
@click.option("--model", type=click.Path(exists=True, dir_okay=False))
@click.option("--only", type=click.Choice(["ranges", "densities", "rocks"]), multiple=True)
def main(development: bool, size: float, model: str | None, only: tuple[str, ...]) -> None:
    models = load_model(model), load_model(VERSION_1)
    print(f"Model {models[0].hash} at threshold {models[0].threshold:g}\n")
    report = Report(models, DEVELOPMENT_SEED if development else REPORTING_SEED, size)
    for part in only or ("ranges", "densities", "rocks"):
        getattr(report, part)()
    raise SystemExit(0 if report.passed else 1)


if __name__ == "__main__":
    main()
