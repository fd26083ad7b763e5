"""Claimed Pd against the share of the simulator's own mines found, over many settings. Exits 1 if a target is missed.

python -m benchmarks.clearance.reliability --plot reliability.png
"""

import math
from typing import Any, NamedTuple

import click
import joblib
import numpy as np

import firmware_sim
from auvdetect.detect.detector import Detector, search_all
from auvdetect.model import Model, load_model
from auvdetect.model.pd import RANKS, predictor_of
from auvdetect.records import Swath
from auvdetect.survey.assessment.counts import MineCount, claim_at

# No choice of model, predictor or constant may be made on the reporting seeds.
REPORTING_SEED, DEVELOPMENT_SEED = 950_000, 300
SEABEDS = ("flat", "rippled", "rocky")
RANGES_M = (20, 30, 40, 50, 75, 100, 150)
TRACK_M, MINES = 1200.0, 200
HIT_ALONG_M, HIT_ACROSS_M = 2.0, 2.5
MEAN_TARGET, OVER_TARGET = 0.05, 0.10


class Result(NamedTuple):
    setting: dict[str, Any]
    threshold: float
    count: MineCount
    claims: list[float]
    found: list[bool]


def setting_for(seed: int) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    range_m = RANGES_M[seed % len(RANGES_M)]
    speed_mps = round(random.uniform(1.0, min(2.5, 0.45 * (750 // range_m))), 1)
    return {
        "seed": seed,
        "seabed": SEABEDS[seed % len(SEABEDS)],
        "range_m": range_m,
        "samples": int(random.choice([count for count in (256, 512, 1024, 2048) if range_m / count < 0.45])),
        "altitude_m": round(max(range_m * random.uniform(0.08, 0.22), 2.0), 1),
        "speed_mps": speed_mps,
        "minutes": TRACK_M / speed_mps / 60,
        "mines_per_km2": round(MINES * 1e6 / (1.6 * range_m * TRACK_M)),
        "pattern": "line",
    }


def fly(setting: dict[str, Any]) -> tuple[list[Swath], list[Any]]:
    mission = firmware_sim.simulate(**setting)
    return list(mission.swaths(1024)), [look for look in mission.looks if look.planted.mine_like]


def threshold_for(model: Model, seed: int) -> float:
    """The model's own for every other setting; else one that loses between 2% and 60% of all planted mines."""
    predictor = predictor_of(model)
    assert predictor
    rank = np.random.default_rng([seed, 1]).uniform(-4, 0.4)
    return model.threshold if seed % 2 else round(float(np.interp(rank, RANKS, predictor.scores)), 2)


def measure(setting: dict[str, Any], swaths: list[Swath], looks: list[Any], model: Model) -> Result:
    threshold = threshold_for(model, setting["seed"])
    return Result(setting, threshold, *count_found(swaths, looks, model, threshold, TRACK_M / sum(map(len, swaths))))


def count_found(
    swaths: list[Swath], looks: list[Any], model: Model, threshold: float | None, ping_m: float
) -> tuple[MineCount, list[float], list[bool]]:
    """The count, and each mine's claim and fate. Only mines in searched seabed count, as Pd is 0 elsewhere."""
    detections, coverage = search_all(Detector(model, threshold=threshold), swaths)
    sample_m = swaths[0].range_m / swaths[0].samples
    claims, found = [], []
    for look in looks:
        for record in coverage:
            beside = record.side == look.side and 0 <= look.ping - record.first_ping < record.pings
            if beside and record.searched and record.near_m <= look.ground_range_m < record.far_m:
                claims.append(claim_at(record, look.ground_range_m) or 0.0)
                found.append(
                    any(
                        seen.side == look.side
                        and abs(seen.ping - look.ping) * ping_m <= HIT_ALONG_M
                        and abs(seen.sample - look.sample) * sample_m <= HIT_ACROSS_M
                        for seen in detections
                    )
                )
    return MineCount(len(found), sum(found), float(np.mean(claims or [0.0]))), claims, found


def plot(results: list[Result], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5), layout="constrained")
    by_setting, by_mine = figure.subplots(1, 2, sharey=True)

    def show(axes: Any, counts: list[MineCount], **style: Any) -> None:
        errors = np.array([abs(np.array(count.interval) - count.pd) for count in counts]).T
        axes.errorbar([count.claimed for count in counts], [count.pd for count in counts], errors, lw=0.8, **style)

    for seabed, marker in zip(SEABEDS, "os^", strict=True):
        show(by_setting, [one.count for one in results if one.setting["seabed"] == seabed], fmt=marker, label=seabed)
    claims, found = (np.concatenate([getattr(one, name) for one in results]) for name in ("claims", "found"))
    groups = [np.minimum(claims // 0.1, 9) == tenth for tenth in range(10)]
    show(by_mine, [MineCount(own.sum(), found[own].sum(), claims[own].mean()) for own in groups if own.any()], fmt="ko")
    titles = f"{len(results)} simulated settings", f"Their {len(found):,} mines, by the claim where each lay"
    for axes, title in zip((by_setting, by_mine), titles, strict=True):
        axes.plot((0, 1), (0, 1), color="0.4", lw=0.8)
        axes.fill_between((OVER_TARGET, 1), 0, (0, 1 - OVER_TARGET), color="0.93", label="claim too high by over 0.1")
        axes.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="Claimed Pd", title=title)
    by_setting.set_ylabel("Share of the simulator's mines found, with 95% interval")
    by_setting.legend(loc="lower right")
    figure.savefig(path, dpi=90)


@click.command(help=__doc__)
@click.option("--development", is_flag=True, help="Use the development seeds.")
@click.option("--settings", type=click.IntRange(3), default=36)
@click.option("--model", "path", type=click.Path(exists=True, dir_okay=False))
@click.option("--cache", type=click.Path(file_okay=False), help="Keep the simulated pings here.")
@click.option("--plot", "picture", metavar="FILE.png")
def main(development: bool, settings: int, path: str | None, cache: str | None, picture: str | None) -> None:
    model, flown, results = load_model(path), joblib.Memory(cache, verbose=0).cache(fly), []
    first = DEVELOPMENT_SEED if development else REPORTING_SEED
    click.echo("seabed   range samples altitude speed threshold mines claimed  true")
    for setting in map(setting_for, range(first, first + settings)):
        results.append(result := measure(setting, *flown(setting), model))
        shown = "{seabed:8} {range_m:5} {samples:7} {altitude_m:8} {speed_mps:5}".format(**setting)
        count = result.count
        click.echo(
            f"{shown} {result.threshold:9.2f} {count.planted:5} {count.claimed:7.2f} {count.pd or math.nan:5.2f}"
        )
    results = [result for result in results if result.count.planted]
    errors = np.array([result.count.claimed - result.count.pd for result in results])
    over = max(result.count.claimed - result.count.interval[1] for result in results)
    click.echo(f"Mean error {abs(errors).mean():.3f} (target {MEAN_TARGET}); mean signed {errors.mean():+.3f}")
    click.echo(f"Errors from {errors.min():+.3f} to {errors.max():+.3f}")
    click.echo(f"Most over the true share's 95% interval: {over:+.3f} (target {OVER_TARGET})")
    if picture:
        plot(results, picture)
    raise SystemExit(int(abs(errors).mean() > MEAN_TARGET or over > OVER_TARGET))


if __name__ == "__main__":
    main()
