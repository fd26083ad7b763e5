"""Fly simulated tasks with the real daemon and pilot, and against routes planned ashore. Exits 1 on a missed target.

python -m benchmarks.pilot.closed_loop [--pictures FOLDER]
"""

import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

import click

from auvdetect.route import track_length_m
from auvdetect.shore.rehearsal.dive import Dive
from auvdetect.shore.rehearsal.picture import draw_track
from auvdetect.shore.rehearsal.scenario import Scenario
from auvdetect.shore.rehearsal.summary import summarise
from auvdetect.survey.assessment import assess
from auvdetect.survey.loading.loader import SurveyLoader
from auvdetect.survey.loading.planting import load_planted
from benchmarks.pilot.fixed_routes import even_lanes, survey_and_fly_again, widest_spacing_m
from benchmarks.pilot.tasks import scenario_of

REPORTING_SEED, DEVELOPMENT_SEED = 730_000, 100
GOAL_SHARE, FOUND_WITHIN, ASSESS_WITHIN, SHORTER_BY = 0.9, 0.05, 0.01, 0.15
SPACINGS_M = [36.0, 30.0, 25.0, 21.0, 18.0, 15.0, 12.0]
# A single spacing is tried on this many of the tasks that cost the pilot most track for their area. The widest that
# serves them is at least as wide as the widest that serves all, so the comparison errs against the pilot.
HARDEST = 1


def piloted(scenario: Scenario, picture: Path | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        with Dive(scenario, folder) as dive:
            dive.fly()
        assessed = assess(load_planted(SurveyLoader(folder)), scenario.task.area).clearance
    summary = summarise(dive)
    if picture:
        draw_track(picture, scenario.task, summary)
    mines = len(summary.found) + len(summary.missed)
    return {
        "Ended": summary.ended,
        "Clearance": dive.pilot.clearance or 0.0,
        "assess": (assessed and assessed.clearance) or 0.0,
        "Mines": mines,
        "Found": len(summary.found) / mines,
        "Outside, m": round(summary.outside_m, 1),
        "Least room, m": round(summary.least_room_m, 1),
        "Track, m": round(summary.track_m),
    }


def verdict(text: str, is_met: bool) -> bool:
    click.echo(f"{'met   ' if is_met else 'MISSED'} {text}")
    return is_met


def judge_pilot(rows: list[dict[str, Any]]) -> list[bool]:
    left = sum(row["Outside, m"] > 0 for row in rows)
    at_goal = sum(row["Ended"] == "goal" for row in rows)
    over = [row["Clearance"] - row["Found"] for row in rows]
    apart = max(abs(row["Clearance"] - row["assess"]) for row in rows)
    return [
        verdict(f"Tracks that left safe water: {left} of {len(rows)}", not left),
        verdict(f"Ended at the goal: {at_goal} of {len(rows)}", at_goal >= GOAL_SHARE * len(rows)),
        verdict(f"Clearance less the share found: {min(over):+.3f} to {max(over):+.3f}", max(over) <= FOUND_WITHIN),
        verdict(f"The pilot's clearance is within {apart:.4f} of assess on its journal", apart <= ASSESS_WITHIN),
    ]


def judge_against_shore(rows: list[dict[str, Any]], scenarios: list[Scenario]) -> list[bool]:
    """Tracks are compared on the tasks where the pilot reached the goal."""
    done = [(row, scenario) for row, scenario in zip(rows, scenarios, strict=True) if row["Ended"] == "goal"]
    if not done:
        return [False]
    pilot_m = mean(row["Track, m"] for row, _ in done)
    again_m = mean(row["Fly again, m"] for row, _ in done)
    wins = sum(row["Track, m"] < row["Fly again, m"] for row, _ in done)
    text = f"Mean track {pilot_m:,.0f} m, against at least {again_m:,.0f} m to survey, assess and fly again"
    results = [verdict(f"{text}; shorter in {wins} of {len(done)}", pilot_m < again_m)]

    hardest = sorted(done, key=lambda pair: -pair[0]["Track, m"] / pair[1].task.area.area_m2)[:HARDEST]
    widest_m = widest_spacing_m([scenario for _, scenario in hardest], SPACINGS_M)
    # The true limit lies below the last spacing that failed, so that one is taken, to the pilot's cost again.
    failed_m = SPACINGS_M[max(SPACINGS_M.index(widest_m) - 1, 0)] if widest_m else SPACINGS_M[-1]
    even_m = mean(track_length_m(even_lanes(scenario, failed_m)) for _, scenario in done)
    text = f"Lanes {failed_m:g} m apart take {even_m:,.0f} m and {'fall' if failed_m != widest_m else 'may fall'} short"
    saving = 1 - pilot_m / even_m
    return [*results, verdict(f"{text}; the pilot's track is {saving:.0%} shorter", saving >= SHORTER_BY)]


@click.command(help=__doc__)
@click.option("--development", is_flag=True, help="Use the development seeds.")
@click.option("--tasks", type=click.IntRange(1), default=20)
@click.option("--skip", type=click.IntRange(0), default=0, help="Start at this task.")
@click.option("--pilot-only", is_flag=True, help="Fly no route planned ashore, which takes most of the time.")
@click.option("--pictures", type=click.Path(file_okay=False, exists=True, path_type=Path), help="Draw each track here.")
def main(development: bool, tasks: int, skip: int, pilot_only: bool, pictures: Path | None) -> None:
    first, rows, scenarios = (DEVELOPMENT_SEED if development else REPORTING_SEED) + skip, [], []
    for seed in range(first, first + tasks):
        description, scenario = scenario_of(seed)
        row = {"Task": description} | piloted(scenario, pictures and pictures / f"{seed}.png")
        if not pilot_only:
            track_m, dives, clearance = survey_and_fly_again(scenario, enough_m=1.05 * row["Track, m"])
            row |= {"Fly again, m": round(track_m), "Dives": dives, "Their clearance": clearance or "not flown"}
        if not rows:
            click.echo(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        click.echo(f"| {' | '.join(f'{v:.3g}' if isinstance(v, float) else str(v) for v in row.values())} |")
        rows.append(row)
        scenarios.append(scenario)
    results = judge_pilot(rows) + ([] if pilot_only else judge_against_shore(rows, scenarios))
    raise SystemExit(int(not all(results)))


if __name__ == "__main__":
    main()
