"""A rehearsal and the folder of files that it leaves."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from auvdetect.errors import InputError
from auvdetect.files import PathLike, atomic_writer, head_of_existing, write_atomic
from auvdetect.model import Model
from auvdetect.shore.rehearsal.broadcast import Broadcast
from auvdetect.shore.rehearsal.dive import Dive
from auvdetect.shore.rehearsal.picture import draw_track
from auvdetect.shore.rehearsal.scenario import Scenario
from auvdetect.shore.rehearsal.summary import Summary, summarise
from auvdetect.shore.report import write_report
from firmware_sim.world.mission import truth_table
from firmware_sim.world.writers import is_simulated, xtf_header, xtf_pings

FILES = {
    "Log": "dive.xtf",
    "Truth": "dive.truth.csv",
    "Journal": "state",
    "Picture": "track.png",
    "Report": "report.html",
}
# In the state folder. It tells a rehearsal's files, which may be replaced, from a real dive's.
MARK = "simulated.txt"
_MARK_TEXT = "This journal is of a simulated dive. The next rehearsal into this folder replaces it.\n"


@dataclass(frozen=True)
class Rehearsal:
    """`files` has the path of each file that it left, by what that file is."""

    summary: Summary
    files: dict[str, Path]

    def describe(self) -> str:
        parts = (self.summary.as_rows(), self.files)
        return "\n\n".join("\n".join(f"{name:<14}{value}" for name, value in part.items()) for part in parts)


def rehearse(
    scenario: Scenario,
    out: PathLike,
    model: Model | None = None,
    threshold: float | None = None,
    *,
    broadcast: Broadcast | None = None,
    progress: Callable[[Dive], None] = lambda dive: None,
) -> Rehearsal:
    """Fly the scenario's task, and write `FILES` in the folder `out`. `progress` is called after each step."""
    task, settings, broadcast = scenario.task, scenario.settings, broadcast or Broadcast()
    files = _cleared(Path(out), task.settings.baseline)

    with Dive(scenario, files["Journal"], model, threshold) as dive, atomic_writer(files["Log"]) as log:
        log.write(xtf_header(settings))
        dive.on_swath = lambda swath: log.writelines(xtf_pings(swath, settings))
        dive.on_events = broadcast.publish

        def after_step() -> None:
            progress(dive)
            broadcast.keep_pace(dive)

        dive.fly(after_step)
        broadcast.linger(dive)

    summary = summarise(dive)
    write_atomic(files["Truth"], truth_table(summary.truth, settings))
    draw_track(files["Picture"], task, summary)
    write_report(
        [files["Journal"]],
        files["Report"],
        title=f"Simulated dive over {Path(task.area.name).stem}",
        area=task.settings.area if summary.searched else None,
        baselines=[task.settings.baseline] if task.settings.baseline and summary.searched else (),
    )
    return Rehearsal(summary, files)


def _cleared(folder: Path, baseline: str | None) -> dict[str, Path]:
    """The paths of `FILES`, with those of an earlier rehearsal taken away. Nothing else is ever replaced."""
    files = {what: folder / name for what, name in FILES.items()}
    mark = files["Journal"] / MARK
    existing = [path for path in files.values() if path.exists()]
    if existing and not mark.is_file():
        raise InputError(f"{existing[0]}: it exists and is no rehearsal's, so it will not be replaced")
    if (head := head_of_existing(files["Log"])) and not is_simulated(head):
        raise InputError(f"{files['Log']}: it exists and is not simulated, so it will not be replaced")
    if baseline is not None:
        old = Path(baseline).resolve()
        if any(old.is_relative_to(path.resolve()) or path.resolve().is_relative_to(old) for path in files.values()):
            raise InputError(f"{folder}: a rehearsal here would change the task's baseline; choose another folder")
    try:
        for path in existing:
            if path == files["Journal"]:
                shutil.rmtree(path)
            else:
                path.unlink()
        files["Journal"].mkdir(parents=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make the folder ready: {error.strerror or error}") from None
    write_atomic(mark, _MARK_TEXT)
    return files
