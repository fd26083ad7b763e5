"""Stated Pd against the share of labelled mine-like objects found, on real sonar. Exits 1 if it is too high.

AUVDETECT_DATA=... python -m benchmarks.clearance.real

Pd is stated for searched seabed, so objects outside that are counted apart. An object is smaller than the reference
mines if its box, with highlight, shadow and margin, is shorter across track than any of them with its shadow.
"""

import os
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from auvdetect import Detector, load_model
from auvdetect.detect.detector import search_all
from auvdetect.detect.outlets import Outlets, TrackPose
from auvdetect.detect.planting.shapes import REFERENCE_SIZES_M
from auvdetect.formats import InputOptions
from auvdetect.formats.images import pixel_of, place_of, size_of
from auvdetect.formats.labels.kinds import MILCO
from auvdetect.formats.surveys import Recording, find_surveys
from auvdetect.geometry import ground_range
from auvdetect.model import Model
from auvdetect.records import Coverage
from auvdetect.survey.assessment.counts import MineCount

SURVEYS = ("2010", "2015", "2017", "2018", "2021")
# The frames do not state their range. This is the one that training takes.
RANGE_M = 30.0


class Labelled(NamedTuple):
    is_found: bool
    is_searched: bool
    is_small: bool


def search_frame(frame: Recording, model: Model) -> tuple[list[Coverage], list[Labelled]]:
    """Its searched records, and what became of its mine-like objects."""
    width, height = size_of(frame.path)
    pixel_m = 2 * RANGE_M / width
    poses: list[TrackPose] = []
    swaths = InputOptions(range_m=RANGE_M, ping_spacing_m=pixel_m).read(frame.path, 1024)
    detections, coverage = search_all(Detector(model, outlets=Outlets(poses=poses.append)), swaths)
    searched = [record for record in coverage if record.searched]
    pixels = [pixel_of(seen.side, seen.ping, seen.sample, width) for seen in detections]

    objects = []
    for box in frame.boxes:
        if box.kind != MILCO:
            continue
        side, ping, sample = place_of((box.x0 + box.x1) / 2 * width, (box.y0 + box.y1) / 2 * height, width)
        altitude_m = poses[int(np.argmin([abs(pose.ping - ping) for pose in poses]))].below_m
        ground_m = ground_range(sample * pixel_m, altitude_m or 0.0)
        is_found = any(box.x0 <= x / width <= box.x1 and box.y0 <= y / height <= box.y1 for x, y in pixels)
        is_searched = any(holds(record, side, ping, ground_m) for record in searched)
        near_m, far_m = sorted(abs(x - 0.5) * 2 * RANGE_M for x in (box.x0, box.x1))
        is_small = bool(altitude_m and far_m < end_of_least_shadow_m(near_m, altitude_m))
        objects.append(Labelled(is_found, is_searched, is_small))
    return searched, objects


def holds(record: Coverage, side: str, ping: int, ground_m: float) -> bool:
    is_beside = record.side == side and 0 <= ping - record.first_ping < record.pings
    return is_beside and (record.near_m or 0.0) <= ground_m < (record.far_m or 0.0)


def end_of_least_shadow_m(near_m: float, altitude_m: float) -> float:
    """The slant range to which a reference mine's shadow reaches at least, if its echo starts at `near_m`."""
    ground_m = ground_range(near_m, altitude_m)
    end_m = min(
        (ground_m + width_m / 2) * altitude_m / (altitude_m - height_m)
        for _, width_m, height_m in REFERENCE_SIZES_M.values()
    )
    return min(float(np.hypot(end_m, altitude_m)), RANGE_M - 1)


def count_of(objects: list[Labelled]) -> MineCount:
    return MineCount(len(objects), sum(one.is_found for one in objects), 0.0)


def shown(count: MineCount) -> str:
    return f"{count.found} of {count.planted}"


@click.command(help=__doc__)
@click.option("--model", "path", type=click.Path(exists=True, dir_okay=False))
@click.option("--frames", type=click.IntRange(1), default=14, help="About how many of each survey give the stated Pd.")
def main(path: str | None, frames: int) -> None:
    model, passed = load_model(path), True
    click.echo("| Real | Claimed Pd | Found in searched seabed (95%) | Of which smaller | Found elsewhere |")
    click.echo("|---|---|---|---|---|")
    for survey in find_surveys(Path(os.environ["AUVDETECT_DATA"], "gavia", name) for name in SURVEYS):
        rated, objects = [], []
        for index, frame in enumerate(survey.recordings):
            is_sampled = index % max(len(survey.recordings) // frames, 1) == 0
            if is_sampled or any(box.kind == MILCO for box in frame.boxes):
                searched, own = search_frame(frame, model)
                rated += [(record.pd, record.area_m2) for record in searched if is_sampled and record.pd is not None]
                objects += own
        pds, areas_m2 = np.transpose(rated)
        stated = float(np.average(pds, weights=areas_m2))

        inside = count_of([one for one in objects if one.is_searched])
        small = count_of([one for one in objects if one.is_searched and one.is_small])
        outside = count_of([one for one in objects if not one.is_searched])
        low, high = inside.interval or (0.0, 1.0)
        counts = f"{shown(inside)} ({low:.2f}-{high:.2f}) | {shown(small)} | {shown(outside)}"
        click.echo(f"| Gavia {survey.name} | {stated:.2f} | {counts} |")
        passed &= stated <= high
    raise SystemExit(int(not passed))


if __name__ == "__main__":
    main()
