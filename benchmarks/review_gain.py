"""What the review of one mission gains on other missions at a simulated rocky site.

python -m benchmarks.review_gain                  the figures that are reported
python -m benchmarks.review_gain --development    other seeds, for work on training

Each mission, over ground of its own, is reviewed in turn, and the model trained on that review alone is scored on the
others. The verdicts are model-labelled from the simulator's truth: a contact that the report lists at the default
threshold is mine-like if it lies on a planted mine-like object, and else a false alarm. Nothing is marked as missed.
False contacts are counted with both models at the Pd that the shipped one has at its default threshold: in all, and
going down those lists by rank to 90% of the mines. Exits 1 unless a third of them all go.
"""

import math
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click
from scipy.spatial import KDTree

import auvdetect
from auvdetect.detect.fusion import fuse
from auvdetect.geometry import to_earth
from auvdetect.model import Model
from auvdetect.records import Contact, Coverage, Detection
from auvdetect.review import FALSE_ALARM, MINE_LIKE, Review, ReviewedObject, Sighting, fingerprint
from auvdetect.shore.report.assembly.logs import SCORE_MARGIN
from auvdetect.survey.loading.runner import process_file
from auvdetect.survey.ranking import ranked
from auvdetect.survey.weak_contacts import with_weak_contacts
from benchmarks.ranges import DEVELOPMENT_SEED, REPORTING_SEED
from benchmarks.rocks import WANTED_SHARE, false_contacts_before
from firmware_sim import simulate

SITE = {"seabed": "rocky", "depth_m": 20.0, "minutes": 15, "mines_per_km2": 2000}
ON_TARGET_M = 1.5
WANTED_CUT = 1 / 3


@dataclass(frozen=True)
class Dive:
    log: Path
    mines: KDTree

    @classmethod
    def simulated(cls, folder: Path, seed: int, lat: float) -> "Dive":
        folder.mkdir()
        truth = simulate(folder / "dive.xtf", seed=seed, lat=lat, **SITE).truth
        # Training would take this for labels, and must have the verdicts alone.
        (folder / "dive.truth.csv").unlink()
        return cls(folder / "dive.xtf", KDTree([to_earth(item.lat, item.lon) for item in truth if item.mine_like]))

    def mine_at(self, seen: Detection) -> int | None:
        if seen.lat is None or seen.lon is None:
            return None
        apart_m, index = self.mines.query(to_earth(seen.lat, seen.lon))
        return int(index) if apart_m <= ON_TARGET_M else None


@dataclass(frozen=True)
class Run:
    """Every candidate of one model on one dive."""

    dive: Dive
    detections: list[Detection]
    coverage: list[Coverage]

    @classmethod
    def of(cls, dive: Dive, model: Model) -> "Run":
        result = process_file(dive.log, model, -math.inf)
        return cls(dive, result.detections, result.coverage)

    def mine_scores(self) -> list[float]:
        best = [-math.inf] * self.dive.mines.n
        for seen in self.detections:
            if (mine := self.dive.mine_at(seen)) is not None:
                best[mine] = max(best[mine], seen.score)
        return best

    def false_contacts(self, threshold: float) -> int:
        kept = [seen for seen in self.detections if seen.score >= threshold]
        true = {seen.id for seen in kept if self.dive.mine_at(seen) is not None}
        return sum(true.isdisjoint(contact.detections) for contact in fuse(kept))


def review_of(dive: Dive, model: Model) -> Review:
    """The file that the report would save once every listed contact has its verdict."""
    found = {seen.id: seen for seen in process_file(dive.log, model, model.threshold - SCORE_MARGIN).detections}
    file = {"file": dive.log.name, "fingerprint": fingerprint(dive.log)}

    def judged(contact: Contact) -> ReviewedObject:
        looks = [found[number] for number in contact.detections]
        is_mine = any(dive.mine_at(seen) is not None for seen in looks)
        names = ("side", "ping", "sample", "time", "lat", "lon")
        return ReviewedObject(
            verdict=MINE_LIKE if is_mine else FALSE_ALARM,
            lat=contact.lat,
            lon=contact.lon,
            sightings=tuple(Sighting(**file, **{name: getattr(seen, name) for name in names}) for seen in looks),
        )

    strong = fuse(seen for seen in found.values() if seen.score >= model.threshold)
    contacts = with_weak_contacts(strong, (seen for seen in found.values() if seen.score < model.threshold))
    return Review(
        tuple(judged(contact) for contact in contacts if contact.score >= model.threshold), models=(model.hash,)
    )


def found_at(runs: Sequence[Run], threshold: float) -> int:
    return sum(score >= threshold for run in runs for score in run.mine_scores())


def threshold_finding(runs: Sequence[Run], mines: int) -> float:
    """The highest that finds so many mines, or -inf if none does."""
    return sorted((score for run in runs for score in run.mine_scores()), reverse=True)[mines - 1]


def false_contacts(runs: Sequence[Run], threshold: float) -> int:
    return sum(run.false_contacts(threshold) for run in runs)


def false_contacts_by_rank(runs: Sequence[Run], threshold: float) -> float:
    """Those that rank above `WANTED_SHARE` of the mines, in one list of all the dives."""
    kept = [seen for run in runs for seen in run.detections if seen.score >= threshold]
    contacts = ranked(fuse(kept), kept, [record for run in runs for record in run.coverage], threshold)
    mines = [tuple(point) for run in runs for point in run.dive.mines.data]
    in_order = sorted(contacts, key=lambda contact: contact.rank or 0)
    return false_contacts_before(in_order, mines, math.ceil(WANTED_SHARE * len(mines)))


def measured(reviewed: Dive, shipped: Model, before: Sequence[Run]) -> dict[str, float]:
    """Counts for the model that one dive's review gives. `before` holds the shipped model's runs on the other dives."""
    review = review_of(reviewed, shipped)
    review.save(reviewed.log.with_suffix(".review.json"))
    model = auvdetect.train([reviewed.log.parent])
    after = [Run.of(run.dive, model) for run in before]
    found = found_at(before, shipped.threshold)
    old_threshold, new_threshold = (threshold_finding(runs, found) for runs in (before, after))
    return {
        "Verdicts": len(review.objects),
        "Other dives' mines": sum(run.dive.mines.n for run in before),
        "Found": found,
        "False: shipped": false_contacts(before, old_threshold),
        "False: retrained": false_contacts(after, new_threshold),
        "By rank: shipped": false_contacts_by_rank(before, old_threshold),
        "By rank: retrained": false_contacts_by_rank(after, new_threshold),
        "At its own threshold: found": found_at(after, model.threshold),
        "At its own threshold: false": false_contacts(after, model.threshold),
    }


@click.command(help=__doc__)
@click.option("--development", is_flag=True, help="Use the development seeds.")
@click.option("--missions", type=click.IntRange(2, 20), default=3, show_default=True)
def main(development: bool, missions: int) -> None:
    shipped, first = auvdetect.load_model(), (DEVELOPMENT_SEED if development else REPORTING_SEED) + 4_000_000
    print(f"Shipped model {shipped.hash}\n")
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        dives = [Dive.simulated(Path(folder, str(i)), first + i, lat=30 + 0.1 * i) for i in range(missions)]
        runs = [Run.of(dive, shipped) for dive in dives]
        for seed, reviewed in enumerate(dives, first):
            counts = measured(reviewed, shipped, [run for run in runs if run.dive is not reviewed])
            if not totals:
                print(f"| Reviewed seed | {' | '.join(counts)} |\n" + "|---" * (len(counts) + 1) + "|")
            print(f"| {seed} | {' | '.join(map(str, counts.values()))} |", flush=True)
            totals.update(counts)
    print(f"| all | {' | '.join(map(str, totals.values()))} |")
    cut = 1 - totals["False: retrained"] / max(totals["False: shipped"], 1)
    print(f"\nAt the same Pd, a review cuts false contacts by {cut:.0%}")
    raise SystemExit(0 if cut >= WANTED_CUT else 1)


if __name__ == "__main__":
    main()
