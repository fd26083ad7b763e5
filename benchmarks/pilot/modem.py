"""How soon the ship hears of a newly laid mine: `python -m benchmarks.pilot.modem`.

The pilot, its comparison with the baseline, the modem's queue, the messages and the ship's view are the product's.
The records come from `stand_in`, not from the detector, and each object's `made` is drawn by chance. So this measures
the link, and says nothing of how well mines are told from rocks.
"""

import argparse
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from shapely import box

from auvdetect.onboard import modem
from auvdetect.onboard.briefing import briefing_in
from auvdetect.onboard.config import Config
from auvdetect.onboard.modem_link import ModemLink
from auvdetect.onboard.ship_view import ShipView
from auvdetect.pilot.briefing import briefing_of
from auvdetect.pilot.decisions import Pilot
from auvdetect.pilot.task import Task
from auvdetect.records import Contact, Coverage, Detection
from auvdetect.survey.survey import Survey
from benchmarks.pilot.stand_in import Seabed, StandIn, task_over

LENGTH_M, WIDTH_M = 500.0, 50.0
# A pass meets about five rocks in the time between two messages, far more than the link can carry.
ROCKS = 60
# The baseline lacks this share of them, so they too are new. Its navigation was off by this much, east + i north.
MISSED_SHARE, DRIFT_M = 0.1, 1.5 - 1j
# The parameters of the beta distributions of `made`. A ninth of the rocks look made, and a ninth of the mines do not.
ROCK_MADE, MINE_MADE = (2, 5), (5, 2)
LOSS, LIMIT_S = 0.3, 120.0
MINE_ID = ROCKS + 1
HEALTH = {"mission": 1, "pd": 0.96} | dict.fromkeys(modem.ALARMS, False)


class Dive(NamedTuple):
    """The times at which the mine was first published, and at which each message was sent."""

    detected_at: float
    messages: list[tuple[float, bytes]]


class Delays(NamedTuple):
    """From the mine's detection until the ship had it, and until it had it as new; infinite past `LIMIT_S`."""

    had_s: float
    had_as_new_s: float


def dive(seed: int, has_made: bool = True) -> Dive:
    """A dive along a rocky route, until `LIMIT_S` after the mine is detected."""
    rng = np.random.default_rng(seed)
    rocks = [complex(*place) for place in rng.uniform((0, 0), (LENGTH_M, WIDTH_M), (ROCKS, 2))]
    mine = complex(*rng.uniform((0.2 * LENGTH_M, 0), (0.8 * LENGTH_M, WIDTH_M)))
    made = [*rng.beta(*ROCK_MADE, ROCKS).tolist(), rng.beta(*MINE_MADE)]
    task = task_over(box(0, 0, LENGTH_M, WIDTH_M), margin_m=40)
    task = replace(task, baselines=[_baseline(task, [rock + DRIFT_M for rock in rocks[round(MISSED_SHARE * ROCKS) :]])])

    pilot, vehicle, link = Pilot(task), StandIn(task, Seabed(objects=[*rocks, mine])), ModemLink()
    config, detected_at, messages = Config(), math.inf, []
    while vehicle.now < detected_at + LIMIT_S and (pilot.outcome is None or detected_at < math.inf):
        for event in vehicle.step():
            if event["type"] == "contact":
                event["made"] = made[event["id"] - 1] if has_made else None
                link.outbox.update(Contact.from_dict(event))
                if event["id"] == MINE_ID:
                    detected_at = min(detected_at, vehicle.now)
            pilot.hear(event, vehicle.now)
        vehicle.obey(pilot.step(vehicle.now, vehicle.report()))
        state = {"journal": "stand-in", "mission": 1, **pilot.state(vehicle.now)}
        link.brief(briefing_in(briefing_of(state, pilot)), vehicle.now)
        if link.is_due(vehicle.now) and (message := link.message(vehicle.now, config, HEALTH)):
            link.sent(message[1], vehicle.now, config)
            messages.append((vehicle.now, message[0]))
    return Dive(detected_at, messages)


def _baseline(task: Task, rocks: list[complex]) -> Survey:
    earlier = StandIn(task, Seabed(objects=rocks))
    events = [event for strip in _strips() for event in earlier.strip_events(*strip)]

    def of_type(kind: str) -> Iterator[dict[str, Any]]:
        return (event for event in events if event["type"] == kind)

    return Survey.from_records(
        [*map(Detection.from_dict, of_type("detection"))],
        [*map(Coverage.from_dict, of_type("coverage"))],
        0.0,
        contacts=list({event["id"]: Contact.from_dict(event) for event in of_type("contact")}.values()),
    )


def _strips(strip_m: int = 40) -> Iterator[tuple[complex, complex, int]]:
    """The start, end and first ping of each strip of three lanes along the route."""
    for lane, north_m in enumerate((10, 25, 40)):
        for east_m in range(-strip_m, round(LENGTH_M) + strip_m, strip_m):
            yield complex(east_m, north_m), complex(east_m + strip_m, north_m), 10_000 * lane + 10 * (east_m + strip_m)


def delays(flown: Dive, rng: np.random.Generator) -> Delays:
    """With `LOSS` of the messages lost. Nothing is acknowledged."""
    ship, had_s, had_as_new_s = ShipView(), math.inf, math.inf
    for now, payload in flown.messages:
        if rng.random() >= LOSS:
            ship.hear(payload, now)
        if (mine := ship.contacts.get(MINE_ID)) and now - flown.detected_at <= LIMIT_S:
            had_s = min(had_s, now - flown.detected_at)
            if mine["status"] == modem.NEW:
                had_as_new_s = min(had_as_new_s, now - flown.detected_at)
    return Delays(had_s, had_as_new_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dives", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0, help="use 100 and up for work on the queue")
    parser.add_argument("--no-made", action="store_true", help="as with a model that cannot say what looks made")
    args = parser.parse_args()
    results = []
    for seed in range(args.first_seed, args.first_seed + args.dives):
        flown, rng = dive(seed, not args.no_made), np.random.default_rng([seed, 1])
        results.append([delays(flown, rng) for _ in range(100)])
        had, had_as_new = np.isfinite(results[-1]).mean(axis=0)
        print(f"dive {seed}: first draw {results[-1][0].had_s:.0f} s; in time {had:.0%}, and as new {had_as_new:.0%}")
    in_time = np.isfinite(results)
    print(f"Within {LIMIT_S:g} s in {in_time[:, 0, 0].sum()} of {args.dives} dives, with one draw of the losses each")
    print("Over 100 draws each: {:.1%}, and marked as new {:.1%}".format(*in_time.mean(axis=(0, 1))))


if __name__ == "__main__":
    main()
