"""What the review of one mission gains on other missions at a simulated rocky site.

python -m benchmarks.review_gain

Each of four missions, over different ground, is reviewed in turn, and the model trained on that review alone is scored
on the other three. The verdicts are model-labelled from the simulator's truth: a contact that the report lists at the
default threshold is mine-like if it lies on a planted mine-like object, and else a false alarm. Nothing is marked as
missed. Both models are compared at the Pd that the shipped one has at its default threshold.
"""

import math
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import auvdetect
from auvdetect.detect.fusion import fuse
from auvdetect.geometry import to_earth
from auvdetect.model import Model
from auvdetect.records import Contact, Detection
from auvdetect.review import FALSE_ALARM, MINE_LIKE, Review, ReviewedObject, Sighting, fingerprint
from auvdetect.shore.report.assembly.logs import SCORE_MARGIN
from auvdetect.survey.loading.runner import process_file
from auvdetect.survey.weak_contacts import with_weak_contacts
from firmware_sim import simulate

SEEDS = (8200, 8201, 8202, 8203)
SITE = {"seabed": "rocky", "depth_m": 20.0, "minutes": 30}
ON_TARGET_M = 1.5
WANTED_CUT = 1 / 3


@dataclass(frozen=True)
class Dive:
    log: Path
    mines: KDTree

    @classmethod
    def simulated(cls, folder: Path, seed: int) -> "Dive":
        folder.mkdir()
        truth = simulate(folder / "dive.xtf", seed=seed, **SITE).truth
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
    return Review(tuple(judged(contact) for contact in contacts if contact.score >= model.threshold))


def found_at(runs: Sequence[Run], threshold: float) -> int:
    return sum(score >= threshold for run in runs for score in run.mine_scores())


def false_contacts_finding(runs: Sequence[Run], mines: int) -> int:
    """False contacts at the highest threshold that finds so many mines; if none does, at the lowest."""
    threshold = sorted((score for run in runs for score in run.mine_scores()), reverse=True)[mines - 1]
    return sum(run.false_contacts(threshold) for run in runs)


def main() -> int:
    def run(dive: Dive, model: Model) -> Run:
        return Run(dive, process_file(dive.log, model, -math.inf).detections)

    shipped, totals = auvdetect.load_model(), np.zeros(2)
    print(f"Shipped model {shipped.hash}\n")
    print("      verdicts       on the other missions   false contacts       retrained, at its own threshold")
    print("seed  mine   false   objects   Pd            shipped  new   cut   Pd     false")
    with tempfile.TemporaryDirectory() as folder:
        dives = [Dive.simulated(Path(folder, str(seed)), seed) for seed in SEEDS]
        shipped_runs = [run(dive, shipped) for dive in dives]
        for seed, reviewed in zip(SEEDS, dives, strict=True):
            review = review_of(reviewed, shipped)
            review.save(reviewed.log.with_suffix(".review.json"))
            model = auvdetect.train([reviewed.log.parent])
            before = [other for other in shipped_runs if other.dive is not reviewed]
            after = [run(other.dive, model) for other in before]
            mines, found = sum(other.dive.mines.n for other in before), found_at(before, shipped.threshold)
            old, new = (false_contacts_finding(runs, found) for runs in (before, after))
            totals += old, new
            verdicts = [item.verdict for item in review.objects]
            print(
                f"{seed:<6}{verdicts.count(MINE_LIKE):<7}{verdicts.count(FALSE_ALARM):<8}{mines:<10}"
                f"{found / mines:<14.3f}{old:<9}{new:<6}{1 - new / max(old, 1):<6.0%}"
                f"{found_at(after, model.threshold) / mines:<7.3f}"
                f"{sum(other.false_contacts(model.threshold) for other in after)}",
                flush=True,
            )
    cut = 1 - totals[1] / max(totals[0], 1)
    print(f"\n{'ok  ' if cut >= WANTED_CUT else 'FAIL'} false contacts are cut by {cut:.0%} in all; a third is wanted")
    return 0 if cut >= WANTED_CUT else 1


if __name__ == "__main__":
    sys.exit(main())
