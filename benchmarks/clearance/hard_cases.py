"""Stated Pd against the share of the simulator's own mines found, in hard cases. Exits 1 if a target is missed.

python -m benchmarks.clearance.hard_cases
"""

import click
import numpy as np

import firmware_sim
from auvdetect.model import load_model
from benchmarks.clearance.multipath import delayed, noise_floor, tail, with_paths
from benchmarks.clearance.reliability import DEVELOPMENT_SEED, MEAN_TARGET, OVER_TARGET, REPORTING_SEED, count_found
from benchmarks.hard_cases import DULL, STEEP

LINE = {"pattern": "line", "heading_deg": 0, "samples": 512, "ping_rate_hz": 15, "mines_per_km2": 5000}
PING_M = 0.1
CLEAN = {
    "flat": {},
    "rippled": {"seabed": "rippled"},
    "rocky": {"seabed": "rocky"},
    "flat, 50 m": {"range_m": 50, "mines_per_km2": 3000},
}
HARD = {
    "second path at -3 dB": {"second_path_db": -3},
    "second path at 0 dB": {"second_path_db": 0},
    "second path at 0 dB, 3 m deep": {"second_path_db": 0, "depth_m": 3},
    "second path at 0 dB, rippled": {"second_path_db": 0, "seabed": "rippled"},
    "diffuse path at -3 dB": {"diffuse_path_db": -3},
    "diffuse path at 0 dB": {"diffuse_path_db": 0},
    "diffuse path at 0 dB, rippled": {"diffuse_path_db": 0, "seabed": "rippled"},
    "diffuse path at 0 dB, rocky": {"diffuse_path_db": 0, "seabed": "rocky"},
    "gamma 0.25": {"seabed": "rippled", "gamma": 0.25},
    "gamma 0.6": {"seabed": "rippled", "gamma": 0.6},
    "decibels": {"seabed": "rippled", "decibels": True},
    "dull": DULL,
    "steep ripples": STEEP,
    "dull on steep ripples": DULL | STEEP,
}
# Each is added to the pings of each of these clean cases.
ADDED = {
    "three delays": [delayed(-5, delay_m) for delay_m in (1.3, 3, 5.5)],
    "a delay that changes with time": [delayed(0, 3, swell_m=1)],
    "a delay that changes with range and time": [delayed(0, 0.5, swell_m=0.3, slope=0.12)],
    "reverberation": [tail(0, 2)],
    "a noise floor": [noise_floor(0, from_m=6)],
}
ADDED_TO = ("flat", "rippled", "rocky")


@click.command(help=__doc__)
@click.option("--development", is_flag=True, help="Use the development seeds.")
@click.option("--minutes", type=click.FloatRange(1), default=8.0, help="Of each line.")
def main(development: bool, minutes: float) -> None:
    model, errors = load_model(), {}
    click.echo("| Simulated | Mines | Stated Pd | Share found |\n|---|---|---|---|")
    for seed, (name, case) in enumerate((CLEAN | HARD).items(), DEVELOPMENT_SEED if development else REPORTING_SEED):
        mission = firmware_sim.simulate(seed=seed, minutes=minutes, **LINE | case)
        looks = [look for look in mission.looks if look.planted.mine_like]
        swath = next(mission.swaths(mission.pings))
        added = {f"{name}, with {kind}": paths for kind, paths in ADDED.items() if name in ADDED_TO}
        for label, paths in ({name: []} | added).items():
            count, _, _ = count_found([with_paths(swath, paths) if paths else swath], looks, model, None, PING_M)
            errors[label] = (count.claimed or 0.0) - (count.pd or 0.0)
            click.echo(f"| {label} | {count.planted} | {count.claimed:.2f} | {count.pd or 0.0:.2f} |")
    clean_error, most_over = np.mean([abs(errors[name]) for name in CLEAN]), max(errors.values())
    click.echo(f"Mean error in the clean cases {clean_error:.3f} (target {MEAN_TARGET})")
    click.echo(f"Most over the share found {most_over:+.3f} (target {OVER_TARGET})")
    click.echo(f"Most under it {min(errors.values()):+.3f}")
    raise SystemExit(int(clean_error > MEAN_TARGET or most_over > OVER_TARGET))


if __name__ == "__main__":
    main()
