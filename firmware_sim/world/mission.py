"""A simulated mission: its truth, its pings, and its files."""

import shutil
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from auvdetect.errors import InputError
from auvdetect.files import PathLike, atomic_writer, check_writable, head_of_existing, write_atomic
from auvdetect.records import Swath
from firmware_sim.world import scene
from firmware_sim.world.ground import Ground, OwnGround, WorldGround
from firmware_sim.world.lasting import World
from firmware_sim.world.settings import FREQUENCY_HZ, Settings
from firmware_sim.world.sonar import Sonar
from firmware_sim.world.track import Track
from firmware_sim.world.writers import WRITERS, is_simulated

BLOCK_PINGS = 256
_TRUTH_COLUMNS = "kind,mine_like,lat,lon,length_m,width_m,height_m,looks"
Progress = Callable[[int, int], None]


class Mission:
    """Pings are rendered when asked for, so a mission of any length takes little memory."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.pings = settings.pings
        self._track = Track(settings)
        self.world = None if settings.world_seed is None else World(settings)
        self._ground: Ground = (
            WorldGround(settings, self._track, self.world) if self.world else OwnGround(settings, self._track)
        )
        self._sonar = Sonar(settings, self._ground)

    def __len__(self) -> int:
        return self.pings

    @cached_property
    def truth(self) -> list[scene.PlantedObject]:
        """Every planted object, the mine-like ones first."""
        ground = self._ground
        return ground.describe(scene.count_looks(ground.x, ground.y, self._track.lines(), self.settings))

    def truth_over(self, area: Any) -> list[scene.PlantedObject]:
        """The truth, and after it the world's other objects in a polygon of longitude and latitude, if one is given."""
        if area is None:
            return self.truth
        if self.world is None:
            raise InputError("only a lasting world has a truth beyond the mission; give world_seed")
        known = {item.id for item in self.truth}
        return self.truth + [item for item in self.world.objects(area) if item.id not in known]

    @cached_property
    def looks(self) -> list[scene.Look]:
        """Each object on each pass that saw it, in order of ping."""
        settings, ground, looks = self.settings, self._ground, []
        for line in self._track.lines():
            seen = np.flatnonzero(scene.in_view(ground.x, ground.y, line, settings))
            seconds, across = self._track.abeam(line, ground.x[seen], ground.y[seen])
            relief_m = self._sonar.relief_m(ground.solids["x"][seen], ground.solids["y"][seen])
            slant_m = np.hypot(across, self._track.poses(seconds).z - relief_m)
            looks += [
                scene.Look(
                    planted=self.truth[seen[i]],
                    side="starboard" if across[i] > 0 else "port",
                    ping=min(max(round(seconds[i] * settings.ping_rate_hz), 0), self.pings - 1),
                    sample=min(int(slant_m[i] / settings.range_m * settings.samples), settings.samples - 1),
                    ground_range_m=float(abs(across[i])),
                )
                for i in range(len(seen))
            ]
        return sorted(looks, key=lambda look: look.ping)

    def swaths(self, swath_pings: int = 32, stream: str | None = None) -> Iterator[Swath]:
        """The mission from its start. The pings are the same however they are cut."""
        if not isinstance(swath_pings, int | np.integer) or swath_pings < 1:
            raise InputError("swath_pings must be a whole number of at least 1")
        name = f"simulated-{self.settings.seabed}-{self.settings.seed}" if stream is None else stream
        block_pings = swath_pings * max(BLOCK_PINGS // swath_pings, 1)
        for first in range(0, self.pings, block_pings):
            block = self._render(first, min(block_pings, self.pings - first), name)
            for start in range(0, block.pings, swath_pings):
                yield block.part(start, start + swath_pings)

    def write(self, path: PathLike, progress: Progress | None = None, *, area: Any = None) -> None:
        """Write NAME.xtf or NAME.jsf, and NAME.truth.csv. `progress` gets the pings done and their total.

        The truth is that of `truth_over(area)`. Only the files of an earlier simulation are replaced.
        """
        if Path(path).suffix.lower() not in WRITERS:
            raise InputError(f"{path}: the name must end in .xtf or .jsf")
        header, pings = WRITERS[Path(path).suffix.lower()]
        check_writable(path)
        check_writable(truth_path(path))
        if (head := head_of_existing(path)) and not is_simulated(head):
            raise InputError(f"{path}: it exists and is no simulated log, so it will not be replaced")
        if (head := head_of_existing(truth_path(path))) and not head.startswith(_TRUTH_COLUMNS.encode()):
            raise InputError(f"{truth_path(path)}: it exists and is no simulation's truth, so it will not be replaced")
        size, free = self.pings * (4 * self.settings.samples + 512), shutil.disk_usage(Path(path).parent).free
        if size > free:
            raise InputError(f"{path}: cannot write: it needs {size / 1e6:,.0f} MB and {free / 1e6:,.0f} MB are free")
        with atomic_writer(path) as stream:
            stream.write(header(self.settings))
            for swath in self.swaths(BLOCK_PINGS):
                stream.writelines(pings(swath, self.settings))
                if progress:
                    progress(swath.first_ping + swath.pings, self.pings)
            # Before the log takes its place, so that a full disk does not leave a new log beside an old truth.
            stream.flush()
            write_atomic(truth_path(path), truth_table(self.truth_over(area), self.settings))

    def _render(self, first: int, count: int, stream: str) -> Swath:
        seconds = np.arange(first, first + count) / self.settings.ping_rate_hz
        port, starboard = self._sonar.ping(first, count)
        navigation: dict[str, Any] = self._track.navigation(seconds, self._sonar.altitude_m(seconds))
        return Swath(
            stream=stream,
            first_ping=first,
            port=port,
            starboard=starboard,
            range_m=self.settings.range_m,
            frequency_hz=FREQUENCY_HZ,
            **navigation,
        )


def truth_table(objects: list[scene.PlantedObject], settings: Settings) -> str:
    lasting, has_dull = settings.world_seed is not None, settings.dull_share > 0
    optional = (",id,change" if lasting else "") + (",dull" if has_dull else "")
    rows = [_TRUTH_COLUMNS + optional]
    rows += [
        f"{item.kind},{item.mine_like:d},{item.lat:.8f},{item.lon:.8f},"
        f"{item.length_m:.3f},{item.width_m:.3f},{item.height_m:.3f},{item.looks}"
        + (f",{item.id},{item.change or ''}" if lasting else "")
        + (f",{item.dull:d}" if has_dull else "")
        for item in objects
    ]
    return "\n".join(rows) + "\n"


def truth_path(log: PathLike) -> Path:
    return Path(log).with_suffix(".truth.csv")


def simulate(path: PathLike | None = None, *, progress: Progress | None = None, **settings: Any) -> Mission:
    """Make a mission from the fields of `Settings`, such as `seed`, `minutes` and `seabed`.

    Given a path that ends in .xtf or .jsf, write the log there and NAME.truth.csv beside it.
    """
    mission = Mission(Settings.choose(**settings))
    if path is not None:
        mission.write(path, progress)
    return mission
