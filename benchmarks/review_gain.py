"""What the review of one mission gains on other missions at a simulated rocky site.

python -m benchmarks.review_gain

The verdicts are model-labelled from the simulator's truth: each contact that the report lists at the default
threshold is mine-like if it lies on a planted mine-like object, and a false alarm if not. Nothing is marked as missed.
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
from auvdetect.shore.process import process_file
from auvdetect.shore.report import SCORE_MARGIN
from auvdetect.shore.report_contacts import contacts_around
from firmware_sim import simulate

REVIEWED_SEED, OTHER_SEEDS = 8100, (8101, 8102, 8103)
MINUTES = 30
ON_TARGET_M = 1.5
WANTED_CUT = 1 / 3


@dataclass(frozen=True)
class Dive:
    log: Path
    mines: KDTree

    @classmethod
    def simulated(cls, folder: Path, seed: int) -> "Dive":
        folder.mkdir()
        truth = simulate(folder / "dive.xtf", seed=seed, minutes=MINUTES, seabed="rocky").truth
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

    contacts = contacts_around(list(found.values()), model.threshold)
    return Review(tuple(judged(contact) for contact in contacts if contact.score >= model.threshold))


def false_contacts_finding(runs: Sequence[Run], mines: int) -> list[int] | None:
    """For each run, the false contacts at the highest threshold, common to all, that finds so many mines."""
    threshold = sorted((score for run in runs for score in run.mine_scores()), reverse=True)[mines - 1]
    return None if threshold == -math.inf else [run.false_contacts(threshold) for run in runs]


def main() -> int:
    shipped = auvdetect.load_model()
    with tempfile.TemporaryDirectory() as folder:
        reviewed = Dive.simulated(Path(folder, "reviewed"), REVIEWED_SEED)
        review = review_of(reviewed, shipped)
        review.save(reviewed.log.with_suffix(".review.json"))
        verdicts = [item.verdict for item in review.objects]
        print(f"Reviewed: {verdicts.count(MINE_LIKE)} mine-like contacts, {verdicts.count(FALSE_ALARM)} false alarms")
        models = {"shipped": shipped, "retrained": auvdetect.train([reviewed.log.parent])}
        runs: dict[str, list[Run]] = {name: [] for name in models}
        for seed in OTHER_SEEDS:
            dive = Dive.simulated(Path(folder, str(seed)), seed)
            for name, model in models.items():
                runs[name].append(Run(dive, process_file(dive.log, model, -math.inf).detections))
            dive.log.unlink()

    scores = {name: np.concatenate([run.mine_scores() for run in runs[name]]) for name in models}
    mines = len(scores["shipped"])
    print(f"Other missions: {len(OTHER_SEEDS)} of {MINUTES} minutes, with {mines} mine-like objects")
    for name, model in models.items():
        false = sum(run.false_contacts(model.threshold) for run in runs[name])
        print(f"  {name}, at its own threshold: Pd {np.mean(scores[name] >= model.threshold):.3f}, {false} false")

    print("\nFalse contacts at the same Pd (and on each mission). The first Pd is the shipped model's by default.")
    cuts = []
    for found in (int((scores["shipped"] >= shipped.threshold).sum()), *(math.ceil(pd * mines) for pd in (0.9, 0.8))):
        before, after = (false_contacts_finding(runs[name], found) for name in models)
        cuts.append(1 - sum(after) / sum(before) if before and after and sum(before) else math.nan)
        shown = [f"{sum(counts)} {counts}" if counts else "not reached" for counts in (before, after)]
        print(f"  Pd {found / mines:.3f}: shipped {shown[0]}, retrained {shown[1]}, cut {cuts[-1]:.0%}")
    print(f"\n{'ok  ' if cuts[0] >= WANTED_CUT else 'FAIL'} a cut of at least a third at the first Pd")
    return 0 if cuts[0] >= WANTED_CUT else 1


if __name__ == "__main__":
    sys.exit(main())
