"""Detection on real surveys that the model has not seen, what each part of the model earns, and what
changes of the picture cost.

AUVDETECT_DATA=... python -m benchmarks.detection [--training-cost]
"""

import os
import resource
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image

import auvdetect
from auvdetect.formats.surveys import Recording, find_surveys
from auvdetect.model import LATEST, Model
from auvdetect.model.recipe import IN_DOUBT
from auvdetect.model.v1 import PLAINLY_NOTHING
from auvdetect.training.classifier import CandidateClassifier
from auvdetect.training.fit import Fitted, fit, fit_network
from auvdetect.training.recordings import ScannedRecording, by_survey, collect
from auvdetect.training.scan import scanner
from auvdetect.training.scoring import RATES, Curve, Matches, match

PEER_TEST = ("2010", "2018")
INCOMPLETE = ("2015",)
VERSION_1 = Path(__file__).parents[1] / "tests" / "fixtures" / "model-v1.npz"
Picture = tuple[np.ndarray, Recording]


class Linear(CandidateClassifier):
    """Every input goes straight to the output, under the same loss. The one hidden unit is a constant."""

    def blank_estimator(self) -> Any:
        settings = super().blank_estimator().get_params() | {"hidden_layer_sizes": 1, "n_cycles": 0}
        return type(super().blank_estimator())(**settings | {"init_scale": 1e-9, "passthrough": True})


class RealOnly(CandidateClassifier):
    @property
    def is_augmented(self) -> bool:
        return False


# None has a gate.
ABLATIONS = {
    "Without the gate": CandidateClassifier(),
    "Without the histogram": CandidateClassifier(without=LATEST.groups["contrast"]),
    "Without the CNN": CandidateClassifier(without=LATEST.cnn_features),
    "Without the look": CandidateClassifier(without=LATEST.groups["look"]),
    "A linear output alone": Linear(),
    "Without simulated or planted examples": RealOnly(),
    "Foreground score alone": CandidateClassifier("foreground"),
    "The paper's recipe": CandidateClassifier("paper"),
}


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


def score(fitted: Fitted, samples: list[ScannedRecording]) -> list[Matches]:
    return [match(sample, fitted.classifier.decision_function(sample.scan.features)) for sample in samples]


def pooled(folds: dict[str, Fitted], samples: list[ScannedRecording]) -> list[Matches]:
    return [outcome for name, own in by_survey(samples).items() for outcome in score(folds[name], own)]


def cells(outcomes: list[Matches], milco: bool = False, intervals: bool = False) -> str:
    curve = Curve(outcomes)
    return " | ".join(
        f"{curve.pd(rate, milco):.3f}" + " ({:.2f}-{:.2f})".format(*curve.interval(rate, milco) or (0, 1)) * intervals
        for rate in RATES
    )


def cnn_runs(samples: list[ScannedRecording], model: Model) -> int:
    """How often the CNN ran. The first run's odds are not kept, so the mean of both stands in for them."""
    odds = np.concatenate([sample.scan.features[:, model.recipe.features.index("object")] for sample in samples])
    low, high = {1: (PLAINLY_NOTHING, np.inf), 2: IN_DOUBT}.get(model.recipe.version, (IN_DOUBT[0], np.inf))
    return int(np.sum(odds != 0) + np.sum((odds != 0) & (low < odds) & (odds < high)))


def ablation(samples: list[ScannedRecording], blank: CandidateClassifier) -> str:
    def held_out(names: tuple[str, ...]) -> list[Matches]:
        network = fit_network([sample for sample in samples if sample.survey not in names], blank)
        return [match(s, network.decision_function(s.scan.features)) for s in samples if s.survey in names]

    each = [outcome for name in by_survey(samples) for outcome in held_out((name,))]
    return f"{cells(each)} | {cells(held_out(PEER_TEST))}"


def detection(folders: list[Path]) -> None:
    samples, blank = collect(folders, scanner(), incomplete=INCOMPLETE, plant=True), CandidateClassifier()
    peer = fit([sample for sample in samples if sample.survey not in PEER_TEST], blank)
    folds = {name: fit([sample for sample in samples if sample.survey != name], blank) for name in by_survey(samples)}
    results = pooled(folds, samples), score(peer, [sample for sample in samples if sample.survey in PEER_TEST])
    head = " | ".join(f"{rate:g}" for rate in RATES)
    print(f"| Pd by false alarms a frame | Leave one out, {head} | Peer split, {head} |\n" + "|---" * 9 + "|")
    print(f"| Default | {' | '.join(cells(own, intervals=True) for own in results)} |")
    print(f"| MILCO only | {' | '.join(cells(own, milco=True) for own in results)} |")
    for title, recipe in ABLATIONS.items():
        print(f"| {title} | {ablation(samples, recipe)} |", flush=True)

    print("\n| Left out | Objects | Pd at 1 | Pd at its threshold | False alarms a frame there |\n" + "|---" * 5 + "|")
    for name, own in by_survey(samples).items():
        curve, limit = Curve(score(folds[name], own)), folds[name].threshold
        at_one, rate = (
            (f"{curve.pd(1):.2f}", f"{np.sum(curve.alarms >= limit) / curve.frames:.2f}") if curve.frames else "--"
        )
        print(f"| {name} | {len(curve.found_at)} | {at_one} | {np.mean(curve.found_at >= limit):.2f} | {rate} |")
    print(f"\nObjects that reach a candidate: {np.mean([t.near.any() for s in samples for t in s.targets]):.3f}")
    models = auvdetect.load_model(), auvdetect.load_model(VERSION_1)
    runs = [cnn_runs(collect(folders, model), model) for model in models]
    print(f"The shipped model runs its CNN about {runs[0]} times, and version 1 {runs[1]}: {runs[0] / runs[1]:.0%}")

    print(f"\n| Test frames | Leave one out, {' | '.join(f'{rate:g}' for rate in RATES)} |\n" + "|---" * 5 + "|")
    for title, alter in CHANGES.items():
        altered = collect(folders, scanner(), alter=alter, incomplete=INCOMPLETE)
        print(f"| {title} | {cells(pooled(folds, altered))} |", flush=True)


def training_cost(gavia: Path) -> None:
    paths = [recording.path for survey in find_surveys(gavia) for recording in survey.recordings]
    auvdetect.train(paths[::8])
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
