"""One simulated pass in each of the simulator's hard cases, at the default threshold, beside the version 2 model.

python -m benchmarks.hard_cases                  the figures that are reported
python -m benchmarks.hard_cases --development    other seeds, for work on the detector

Mines and false alarms are counted as in `ranges`, so a mine in seabed that was refused counts as missed. Every case has
the same seeds. The pings go straight to the detector, as they do on the wire, and declare no display curve.
"""

import click

import firmware_sim
from auvdetect.model import load_model
from benchmarks.ranges import DEVELOPMENT_SEED, REPORTING_SEED, one_pass, pooled
from benchmarks.rocks import VERSION_2

# One line for each angle between the ripples' crests and the track. Crests along it cast the most shadow.
CRESTS_DEG = (45, 15, 75)
LINES = len(CRESTS_DEG)
LINE = {"pattern": "line", "heading_deg": 0, "minutes": 2, "mines_per_km2": 5000}
DULL = {"dull_share": 1, "long_share": 0.5}
STEEP = {"seabed": "rippled", "ripple_length_m": 1, "ripple_steepness": 0.15}
HIGH_AND_COARSE = {"range_m": 50, "altitude_m": 12, "samples": 500}
CASES = {
    "easy": {},
    "dull": DULL,
    "steep ripples": STEEP,
    "dull on steep ripples": DULL | STEEP,
    "altitude 12 m in 30": {"altitude_m": 12},
    "dull, high and coarse": DULL | HIGH_AND_COARSE,
    "dull, high and coarse on steep ripples": DULL | HIGH_AND_COARSE | STEEP,
    "second path at -3 dB": {"second_path_db": -3},
    "diffuse path at -3 dB": {"diffuse_path_db": -3},
    "gamma 0.25": {"seabed": "rippled", "gamma": 0.25},
    "gamma 1.5": {"seabed": "rippled", "gamma": 1.5},
    "decibels": {"seabed": "rippled", "decibels": True},
}


@click.command(help=__doc__)
@click.option("--development", is_flag=True, help="Use the development seeds.")
@click.option("--size", type=click.FloatRange(0.3, 20), default=1.0, help="Scales the number of lines.")
@click.option("--model", type=click.Path(exists=True, dir_okay=False))
@click.option("--only", metavar="WORD", default="", help="Run the cases whose name holds this.")
def main(development: bool, size: float, model: str | None, only: str) -> None:
    models = load_model(model), load_model(VERSION_2)
    first = (DEVELOPMENT_SEED if development else REPORTING_SEED) + 3_000_000
    print(f"Model {models[0].hash} at threshold {models[0].threshold:g}\n")
    print("| Simulated | Mines | Pd | False alarms | km² searched | Version 2: Pd | False alarms | km² |")
    print("|---" * 8 + "|")
    for name in (name for name in CASES if only in name):
        passes = []
        for seed in range(first, first + round(LINES * size)):
            crests = {"ripple_crests_deg": CRESTS_DEG[(seed - first) % LINES]} if "seabed" in CASES[name] else {}
            mission = firmware_sim.simulate(seed=seed, **LINE, **CASES[name], **crests)
            swaths = list(mission.swaths(256))
            passes.append([one_pass(mission, swaths, own, own.threshold) for own in models])
        outcomes = [pooled(own) for own in zip(*passes, strict=True)]
        cells = [
            f"{outcome.pd(own.threshold):.2f} | {len(outcome.alarms)} | {outcome.km2:.3f}"
            for own, outcome in zip(models, outcomes, strict=True)
        ]
        print(f"| {name} | {len(outcomes[0].mines)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
