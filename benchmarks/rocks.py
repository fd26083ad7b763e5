"""False contacts on simulated rocky seabed, going down the list by rank until it has held 90% of the mines.

python -m benchmarks.rocks                  the figures that are reported
python -m benchmarks.rocks --development    other seeds, for work on the detector

Each model lists its contacts at its own threshold, on the same pings. The first contact within 2 m of a mine finds it,
and every other is false. Exits 1 unless the model needs at most half as many as version 2 does, over all cases.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import click
import numpy as np
from scipy.spatial import KDTree

import firmware_sim
from auvdetect.detect.detector import Detector, search_all
from auvdetect.detect.fusion import fuse
from auvdetect.geometry import Point, to_earth
from auvdetect.model import Model, load_model
from auvdetect.records import Contact, Coverage, Detection
from auvdetect.survey import ranking
from benchmarks.ranges import DEVELOPMENT_SEED, MATCH_M, REPORTING_SEED, VERSION_1

VERSION_2 = VERSION_1.with_name("model-v2.npz")
WANTED_SHARE = 0.9
MISSIONS = 4
SITE = {"seabed": "rocky", "mines_per_km2": 3000}
CASES = {
    "one pass, 30 m": {"pattern": "line", "minutes": 4},
    "lawn-mower, 30 m": {"minutes": 8},
    "lawn-mower, 60 m": {"minutes": 4, "range_m": 60},
}


def false_contacts_before(contacts: Iterable[Contact], mines: Sequence[Point], wanted: int) -> float:
    """How many of these contacts, in order, are false before `wanted` mines are found; infinite if they never are."""
    tree, found, false = KDTree(mines), set(), 0
    for contact in contacts:
        assert contact.lat is not None and contact.lon is not None
        apart_m, mine = tree.query(to_earth(contact.lat, contact.lon))
        if apart_m <= MATCH_M and mine not in found:
            found.add(mine)
        else:
            false += 1
        if len(found) >= wanted:
            return false
    return math.inf


@dataclass
class Findings:
    """One model's records from all the missions of a case, which make one list."""

    model: Model
    detections: list[Detection] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)

    def by_rank(self, made_weight: float) -> list[Contact]:
        with patch.object(ranking, "MADE_WEIGHT", made_weight):
            contacts = ranking.ranked(fuse(self.detections), self.detections, self.coverage, self.model.threshold)
        return sorted(contacts, key=lambda contact: contact.rank or 0)


def fly(models: Sequence[Model], seeds: range, options: dict) -> tuple[list[Point], list[Findings]]:
    """The mines, and what each model found. The missions lie apart."""
    mines, findings = [], [Findings(model) for model in models]
    for number, seed in enumerate(seeds):
        mission = firmware_sim.simulate(seed=seed, lat=30 + 0.1 * number, **SITE, **options)
        mines += [to_earth(item.lat, item.lon) for item in mission.truth if item.mine_like]
        swaths = list(mission.swaths(256))
        for own in findings:
            detections, coverage = search_all(Detector(own.model), swaths)
            own.detections += [replace(seen, chip=None) for seen in detections]
            own.coverage += coverage
    return mines, findings


@click.command(help=__doc__)
@click.option("--development", is_flag=True, help="Use the development seeds.")
@click.option("--size", type=click.FloatRange(0.25, 20), default=1.0, help="Scales the number of missions.")
@click.option("--model", type=click.Path(exists=True, dir_okay=False))
@click.option("--made-weight", type=float, multiple=True, help="Rank with this weight too; needs --development.")
def main(development: bool, size: float, model: str | None, made_weight: tuple[float, ...]) -> None:
    if made_weight and not development:
        raise click.UsageError("no constant may be chosen on the reporting seeds")
    models = load_model(model), load_model(VERSION_2)
    weights = {"By rank": ranking.MADE_WEIGHT, "Without made": 0.0} | {f"Weight {w:g}": w for w in made_weight}
    headings = ["Mines", "Contacts", *weights, "Version 2: contacts", "Version 2: by rank"]
    print(f"Model {models[0].hash} at threshold {models[0].threshold:g}; inf is a list that holds too few mines\n")
    print(f"| Simulated | {' | '.join(headings)} |\n" + "|---" * (len(headings) + 1) + "|")
    totals: Counter[str] = Counter()
    for number, (name, options) in enumerate(CASES.items()):
        first = (DEVELOPMENT_SEED if development else REPORTING_SEED) + 2_000_000 + 1000 * number
        mines, (new, old) = fly(models, range(first, first + round(MISSIONS * size)), options)
        wanted = math.ceil(WANTED_SHARE * len(mines))
        lists, old_list = [new.by_rank(weight) for weight in weights.values()], old.by_rank(0.0)
        row = [len(mines), len(lists[0]), *(false_contacts_before(own, mines, wanted) for own in lists)]
        row += [len(old_list), false_contacts_before(old_list, mines, wanted)]
        totals.update(dict(zip(headings, row, strict=True)))
        print(f"| {name} | {' | '.join(map(str, row))} |", flush=True)
    print(f"| all | {' | '.join(str(totals[heading]) for heading in headings)} |")
    now, before = totals["By rank"], totals["Version 2: by rank"]
    raise SystemExit(0 if np.isfinite([now, before]).all() and 2 * now <= before else 1)


if __name__ == "__main__":
    main()
