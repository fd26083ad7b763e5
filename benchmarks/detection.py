"""Detection on real surveys that the model has not seen, and what changes of the picture cost.

AUVDETECT_DATA=... python -m benchmarks.detection [--training-cost]
"""

import os
import resource
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from PIL import Image

import auvdetect
from auvdetect.formats.surveys import Recording, find_surveys
from auvdetect.training.fit import Fitted, fit, scanner
from auvdetect.training.samples import Sample, by_survey, collect
from auvdetect.training.scoring import RATES, Curve, Matches, match

PEER_TEST = ("2010", "2018")
RECIPES = {"full": "Default", "foreground": "Foreground score alone", "paper": "The paper's recipe"}
Picture = tuple[np.ndarray, Recording]


def halve_gain(grey: np.ndarray, recording: Recording) -> Picture:
    return grey // 2, recording


def shrink(grey: np.ndarray, recording: Recording) -> Picture:
    return np.array(Image.fromarray(grey).resize((416, 416), Image.Resampling.BILINEAR)), recording


def flip(grey: np.ndarray, recording: Recording) -> Picture:
    boxes = tuple(replace(box, y0=1 - box.y1, y1=1 - box.y0) for box in recording.boxes)
    return grey[::-1], replace(recording, boxes=boxes)


CHANGES: dict[str, Callable[[np.ndarray, Recording], Picture]] = {
    "Half the gain": halve_gain,
    "Every frame at 416 px": shrink,
    "Flipped along track": flip,
}


def score(fitted: Fitted, samples: list[Sample]) -> list[Matches]:
    return [match(sample, fitted.classifier.decision_function(sample.scan.features)) for sample in samples]


def pooled(folds: dict[str, Fitted], samples: list[Sample]) -> list[Matches]:
    return [outcome for name, own in by_survey(samples).items() for outcome in score(folds[name], own)]


def cells(outcomes: list[Matches], milco: bool = False) -> str:
    curve = Curve(outcomes)
    return " | ".join(
        f"{curve.pd(rate, milco):.3f}" + " ({:.2f}-{:.2f})".format(*curve.interval(rate, milco) or (0, 1)) * (rate == 1)
        for rate in RATES
    )


def detection(folders: list[Path]) -> None:
    samples = collect(folders, scanner())
    print(
        "| Pd by false alarms a frame | Peer split, 0.25 | 1 | 4 | Leave one out, 0.25 | 1 | 4 |\n" + "|---" * 7 + "|"
    )
    all_folds = {}
    for features, title in RECIPES.items():
        peer = fit([sample for sample in samples if sample.survey not in PEER_TEST], features, "explicit-mlp")
        folds = all_folds[features] = {
            name: fit([sample for sample in samples if sample.survey != name], features, "explicit-mlp")
            for name in by_survey(samples)
        }
        results = score(peer, [sample for sample in samples if sample.survey in PEER_TEST]), pooled(folds, samples)
        print(f"| {title} | {' | '.join(map(cells, results))} |", flush=True)
        if features == "full":
            print(f"| {title}, MILCO only | {' | '.join(cells(result, milco=True) for result in results)} |")

    folds = all_folds["full"]
    print("\n| Left out | Objects | Pd at 1 | Pd at its threshold | False alarms a frame there |\n" + "|---" * 5 + "|")
    for name, own in by_survey(samples).items():
        curve, limit = Curve(score(folds[name], own)), folds[name].threshold
        there = f"{np.mean(curve.found_at >= limit):.2f} | {np.sum(curve.alarms >= limit) / curve.frames:.2f}"
        print(f"| {name} | {len(curve.found_at)} | {curve.pd(1):.2f} | {there} |")
    print(f"\nObjects that reach a candidate: {np.mean([t.near.any() for s in samples for t in s.targets]):.3f}")

    print("\n| Test frames | Leave one out, Pd at 1 |\n|---|---|")
    print(f"| As they are | {Curve(pooled(folds, samples)).pd(1):.3f} |")
    for title, alter in CHANGES.items():
        print(f"| {title} | {Curve(pooled(folds, collect(folders, scanner(), alter=alter))).pd(1):.3f} |", flush=True)


def training_cost(gavia: Path) -> None:
    paths = [recording.path for survey in find_surveys(gavia) for recording in survey.recordings]
    auvdetect.train(paths[::2])
    print("| Frames | Seconds | Peak MiB so far |\n|---|---|---|")
    for every in (4, 2, 1):
        began = time.perf_counter()
        auvdetect.train(paths[::every])
        peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"| {len(paths[::every])} | {time.perf_counter() - began:.1f} | {peak_mib:.0f} |")


@click.command(help=__doc__)
@click.option("--training-cost", "cost", is_flag=True, help="Time training on a quarter, half and all of the frames.")
def main(cost: bool) -> None:
    if not (data := os.environ.get("AUVDETECT_DATA")):
        raise click.UsageError("set AUVDETECT_DATA to the folder that holds gavia/")
    gavia = Path(data, "gavia")
    training_cost(gavia) if cost else detection(sorted(gavia.glob("20*")))


if __name__ == "__main__":
    main()
