from typing import Any

import click

from auvdetect.cli.options import options_of
from auvdetect.cli.progress import progress
from auvdetect.polygons import unproject
from auvdetect.words import count
from firmware_sim.world.settings import Settings


@click.command("simulate")
@click.option("-o", "--output", required=True, metavar="NAME.xtf", help="The log to write, .xtf or .jsf.")
@options_of(Settings)
@click.option("--truth-area", metavar="AREA", help="Put every object of the world in this polygon in the truth, too.")
def command(output: str, truth_area: str | None, **settings: Any) -> None:
    """Simulate a mission with planted objects.

    Writes the log, and the objects' positions and sizes as NAME.truth.csv beside it.
    """
    from firmware_sim.world.mission import simulate, truth_path

    mission, outline = simulate(**settings), None
    if truth_area is not None:
        from auvdetect.formats.gis.areas import read_area

        task = read_area(truth_area)
        outline = unproject(task.shape, task.plane)
    truth = mission.truth_over(outline)
    with progress("Simulating") as bar:
        mission.write(output, bar.update, area=outline)
    mines = sum(item.mine_like for item in truth)
    click.echo(f"{output}: {mission.pings:,} simulated pings over a {mission.settings.seabed} seabed")
    click.echo(f"{truth_path(output)}: {count(mines, 'mine-like object')}, {count(len(truth) - mines, 'rock')}")
