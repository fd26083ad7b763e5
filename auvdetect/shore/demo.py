"""The whole chain with no data: simulate a mission, replay it to a daemon, and compare with what was planted."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from auvdetect.errors import InputError
from auvdetect.files import PathLike, check_writable
from auvdetect.geometry import distance_m
from auvdetect.records import Contact
from auvdetect.shore.report import write_report
from auvdetect.shore.waterfall import make_waterfall
from auvdetect.shore.waterfall_png import Mark, write_marked_png
from auvdetect.text_table import text_table
from firmware_sim.playback.replay import ReplayResult, replay
from firmware_sim.replay_daemon import running_daemon
from firmware_sim.world.mission import Mission, simulate, truth_path
from firmware_sim.world.scene import PlantedObject

MINUTES = 5.0
# A contact this near to a planted object has found it.
MATCH_M = 2.0
_HEADINGS = ("result", "object", "contact", "score", "looks", "off by", "height", "true height")


@dataclass(frozen=True)
class DemoScore:
    """A planted mine-like object, a contact, or both. `error_m` is the distance between the two."""

    planted: PlantedObject | None
    contact: Contact | None
    error_m: float | None = None

    @property
    def kind(self) -> str:
        if self.contact is None:
            return "missed"
        if self.planted is None:
            return "false"
        return "found"


@dataclass(frozen=True)
class Demo:
    """What `run_demo` gives. `files` has the path of each file that it left, by what that file is."""

    mission: Mission
    replayed: ReplayResult
    outcomes: list[DemoScore]
    files: dict[str, Path]

    def describe(self) -> str:
        settings, replayed = self.mission.settings, self.replayed
        kinds = [outcome.kind for outcome in self.outcomes]
        found, missed, false = (kinds.count(kind) for kind in ("found", "missed", "false"))
        verdict = "within" if replayed.within_budget else f"{replayed.over_budget} of {replayed.swaths} swaths over"
        return "\n".join(
            [
                f"A simulated mission: {settings.minutes:g} minutes over a {settings.seabed} seabed, "
                f"{self.mission.pings:,} pings, seed {settings.seed}",
                "",
                text_table(_HEADINGS, map(_row, self.outcomes), left_aligned=2),
                "",
                f"Found             {found} of {found + missed} mine-like objects",
                f"Missed            {missed}",
                f"Falsely reported  {false}",
                f"Latency           p50 {replayed.p50_ms:.1f} ms, p99 {replayed.p99_ms:.1f} ms, "
                f"worst {replayed.worst_ms:.1f} ms: {verdict} the budget of {replayed.budget_ms:.0f} ms",
                "",
                *(f"{name:<18}{path}" for name, path in self.files.items()),
            ]
        )


def run_demo(
    out: PathLike, *, seed: int = 0, seabed: str = "flat", say: Callable[[str], None] = lambda _: None
) -> Demo:
    """Run the demo and leave its files in the folder `out`. `say` is told of each step."""
    mission = simulate(seed=seed, seabed=seabed, minutes=MINUTES, mines_per_km2=1500)
    try:
        Path(out).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: cannot make the folder: {error.strerror}") from None
    log, picture, report = (Path(out, name) for name in ("mission.xtf", "waterfall.png", "report.html"))
    files = {"Log": log, "Truth": truth_path(log), "Marked waterfall": picture, "Report": report}
    for path in files.values():
        check_writable(path)

    say("Simulating a mission")
    mission.write(log)
    say("Starting the daemon (the first start compiles its kernels, which can take a minute)")
    with running_daemon() as daemon:
        say("Replaying the mission to it")
        replayed = replay([log], speed="max", swaths=daemon.swaths, events=daemon.events)
    outcomes = compare(mission.truth, replayed.contacts)
    say("Drawing the waterfall and writing the report")
    title = f"Simulated mission, {seabed} seabed, seed {seed}"
    write_marked_png(picture, make_waterfall(mission.swaths(256)), _marks(outcomes, mission, replayed), title)
    write_report([log], report, title=title)
    return Demo(mission, replayed, outcomes, files)


def compare(truth: Sequence[PlantedObject], contacts: Sequence[Contact]) -> list[DemoScore]:
    """Best contact first, each finds the nearest mine-like object still unfound within MATCH_M, or else is false."""
    unfound = [item for item in truth if item.mine_like]
    found, false = [], []
    for contact in sorted(contacts, key=lambda contact: -contact.score):
        distances_m = []
        if contact.lat is not None and contact.lon is not None:
            distances_m = [distance_m(contact.lat, contact.lon, item.lat, item.lon) for item in unfound]
        if distances_m and min(distances_m) <= MATCH_M:
            nearest = unfound.pop(distances_m.index(min(distances_m)))
            found.append(DemoScore(nearest, contact, min(distances_m)))
        else:
            false.append(DemoScore(None, contact))
    return [*found, *(DemoScore(item, None) for item in unfound), *false]


def _marks(outcomes: list[DemoScore], mission: Mission, replayed: ReplayResult) -> Iterator[Mark]:
    """One for each detection, and one for each pass of an object that was missed."""
    detections = {detection.id: detection for detection in replayed.detections}
    for outcome in outcomes:
        if outcome.contact:
            for detection_id in outcome.contact.detections:
                seen = detections[detection_id]
                yield Mark(seen.side, seen.ping, seen.sample, outcome.kind, str(outcome.contact.id))
        else:
            for look in mission.looks:
                if look.planted is outcome.planted:
                    yield Mark(look.side, look.ping, look.sample, "missed", _name_of(look.planted))


def _row(outcome: DemoScore) -> list[str]:
    planted, contact = outcome.planted, outcome.contact
    return [
        outcome.kind,
        _name_of(planted) if planted else "-",
        str(contact.id) if contact else "-",
        f"{contact.score:.2f}" if contact else "-",
        str(contact.looks) if contact else "-",
        _metres(outcome.error_m, digits=1),
        _metres(contact.height_m if contact else None),
        _metres(planted.height_m if planted else None),
    ]


def _name_of(planted: PlantedObject) -> str:
    return planted.kind.replace("_", " ")


def _metres(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f} m"
