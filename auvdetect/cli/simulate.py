from typing import Any

import click

from auvdetect.cli.progress import progress
from auvdetect.polygons import unproject
from auvdetect.words import count
from firmware_sim.world.settings import NAVIGATIONS, PATTERNS, SEABEDS, Settings


def _setting(name: str, kind: Any, text: str, default: str | None = None) -> Any:
    shown = default or getattr(Settings, name)
    return click.option(f"--{name.replace('_', '-')}", type=kind, help=f"{text}  [default: {shown}]")


@click.command("simulate")
@click.option("-o", "--output", required=True, metavar="NAME.xtf", help="The log to write, .xtf or .jsf.")
@_setting("seed", int, "The same seed and options give the same mission.")
@_setting("minutes", float, "Duration.")
@_setting("seabed", click.Choice(SEABEDS), "Kind of seabed.")
@_setting("mines_per_km2", float, "Density of mine-like objects.")
@_setting("rocks_per_km2", float, "Density of rocks.", "12000 if rocky, else 0")
@_setting("pattern", click.Choice(PATTERNS), "Parallel passes joined by turns, or one straight line.")
@_setting("line_length_m", float, "Length of a pass.", "a fifth of the distance, 60 to 400")
@_setting("line_spacing_m", float, "Distance between passes.", "2/3 of the range")
@_setting("lat", float, "Latitude of the start.")
@_setting("lon", float, "Longitude of the start.")
@_setting("heading_deg", float, "True heading of the first pass.", "from the seed")
@_setting("speed_mps", float, "Speed over the ground.")
@_setting("altitude_m", float, "Mean height over the seabed.", "2/15 of the range")
@_setting("depth_m", float, "Mean depth of the vehicle, where the surface echo lies.", "from the seed")
@_setting("navigation", click.Choice(NAVIGATIONS), "Log the true position, or drifting fixes once a second.")
@_setting("drift_m", float, "Standard deviation of the drift on each axis, with noisy navigation.")
@_setting("range_m", float, "Slant range of each side.")
@_setting("samples", int, "Samples a ping on each side.")
@_setting("ping_rate_hz", float, "Pings a second.", "20, or what the range allows")
@_setting("date", str, "Day or time of the first ping, such as 2026-03-14.", "2025-06-01T09:00Z")
@click.option("--route", metavar="NEXT.geojson", help="Fly these lines in order, in place of the pattern.")
@click.option("--world-seed", type=int, help="Missions with the same one fly over the same seabed and objects.")
@_setting("added_per_km2", float, "Density of mine-like objects newly laid in the world.", "0")
@_setting("moved_share", float, "Share of the world's mine-like objects that have moved by 10 to 25 m.", "0")
@_setting("removed_share", float, "Share of them that are gone.", "0")
@click.option("--add", multiple=True, metavar="LAT,LON[,KIND]", help="Lay a mine-like object here. May be repeated.")
@click.option(
    "--move", multiple=True, metavar="LAT,LON,LAT,LON", help="Move the object here to there. May be repeated."
)
@click.option("--remove", multiple=True, metavar="LAT,LON", help="Take away the object here. May be repeated.")
@click.option("--truth-area", metavar="AREA", help="Put every object of the world in this polygon in the truth, too.")
def command(output: str, truth_area: str | None, **settings: Any) -> None:
    """Simulate a mission with planted objects.

    Writes the log, and the objects' positions and sizes as NAME.truth.csv beside it.
    """
    from firmware_sim.world.mission import simulate, truth_path

    mission, outline = simulate(**settings), None
    if truth_area is not None:
        from auvdetect.survey.clearance.area import read_area

        task = read_area(truth_area)
        outline = unproject(task.shape, task.local)
    truth = mission.truth_over(outline)
    with progress("Simulating") as bar:
        mission.write(output, bar.update, area=outline)
    mines = sum(item.mine_like for item in truth)
    click.echo(f"{output}: {mission.pings:,} simulated pings over a {mission.settings.seabed} seabed")
    click.echo(f"{truth_path(output)}: {count(mines, 'mine-like object')}, {count(len(truth) - mines, 'rock')}")
