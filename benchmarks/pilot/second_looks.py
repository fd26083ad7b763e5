"""Survey a simulated rocky route, lay mines, and fly it again with the first dive as the baseline.

The navigation drifts on both dives. Exits 1 on a missed target.

python -m benchmarks.pilot.second_looks
"""

import tempfile
from collections import Counter
from pathlib import Path

import click
import numpy as np
import shapely

from auvdetect.shore.rehearsal.dive import Dive
from auvdetect.shore.rehearsal.picture import draw_track
from auvdetect.shore.rehearsal.scenario import scenario_for
from auvdetect.shore.rehearsal.summary import MATCH_M, summarise
from auvdetect.survey.changes import load_baselines
from benchmarks.pilot.stand_in import PLANE, task_over
from benchmarks.pilot.tasks import SONAR

REPORTING_SEED, DEVELOPMENT_SEED = 740_000, 200
ROUTE = shapely.box(-150, -35, 150, 35)
ADDED_PER_KM2 = 500
MINES_TARGET, ROCKS_TARGET = 0.9, 0.1


def true_places(dive: Dive, contact_ids: set[int]) -> np.ndarray:
    """Complex: where these contacts' detections truly lay, once the drift is taken out."""
    contacts = dive.pilot.chooser.contacts.contacts
    wanted = {number for contact_id in contact_ids & contacts.keys() for number in contacts[contact_id].detections}
    seen = [(one.lon, one.lat, one.time) for one in dive.detections if one.id in wanted and one.lat is not None]
    if not seen:
        return np.zeros(0, complex)
    return np.array([PLANE.place(lat, lon) for lon, lat in dive.vehicle.without_drift(*np.array(seen).T)])


def one_route(seed: int, picture: Path | None) -> Counter[str]:
    world = {"world_seed": seed, "seabed": "rocky", "mines_per_km2": 0, **SONAR}
    with tempfile.TemporaryDirectory() as before, tempfile.TemporaryDirectory() as after:
        with Dive(
            scenario_for(task_over(ROUTE, margin_m=45.0, second_look=False), seed=seed, **world), before
        ) as first:
            first.fly()
        task = task_over(ROUTE, load_baselines(before), margin_m=45.0)
        with Dive(scenario_for(task, seed=seed + 500, added_per_km2=ADDED_PER_KM2, **world), after) as second:
            second.fly()
    summary = summarise(second)
    if picture:
        draw_track(picture, task, summary)

    known = true_places(first, set(first.pilot.chooser.contacts.contacts))
    seen = true_places(second, set(second.pilot.chooser.contacts.contacts))
    looked_at = true_places(second, second.pilot.looked_at)
    counts = Counter({"Looks": second.pilot.second_looks, "Track, m": round(summary.track_m)})
    for item in summary.truth:
        is_known, is_seen, is_looked_at = (
            bool((abs(places - PLANE.place(item.lat, item.lon)) <= MATCH_M).any())
            for places in (known, seen, looked_at)
        )
        if item.change == "added":
            counts.update({"New mines": 1, "Found": is_seen, "Mines looked at": is_looked_at})
        elif is_known:
            counts.update({"Known rocks": 1, "Rocks looked at": is_looked_at})
    return counts


@click.command(help=__doc__)
@click.option("--development", is_flag=True, help="Use the development seeds.")
@click.option("--routes", type=click.IntRange(1), default=3)
@click.option("--pictures", type=click.Path(file_okay=False, exists=True, path_type=Path), help="Draw each track here.")
def main(development: bool, routes: int, pictures: Path | None) -> None:
    first, total = DEVELOPMENT_SEED if development else REPORTING_SEED, Counter[str]()
    for seed in range(first, first + routes):
        counts = one_route(seed, pictures and pictures / f"{seed}.png")
        click.echo(", ".join(f"{name}: {int(number)}" for name, number in counts.items()))
        total.update(counts)
    mines, rocks = total["Mines looked at"] / total["New mines"], total["Rocks looked at"] / total["Known rocks"]
    click.echo(f"A second look at {mines:.0%} of {total['New mines']} new mines (target: at least {MINES_TARGET:.0%})")
    click.echo(f"and at {rocks:.0%} of {total['Known rocks']} known rocks (target: at most {ROCKS_TARGET:.0%})")
    raise SystemExit(int(mines < MINES_TARGET or rocks > ROCKS_TARGET))


if __name__ == "__main__":
    main()
