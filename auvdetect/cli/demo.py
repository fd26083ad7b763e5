"""`auvdetect demo`."""

import click

from firmware_sim.world.settings import SEABEDS


@click.command("demo")
@click.option("--out", default="auvdetect-demo", show_default=True, metavar="DIR", help="Where its files go.")
@click.option("--seed", default=0, show_default=True, help="Another seed gives another mission.")
@click.option("--seabed", type=click.Choice(SEABEDS), default="flat", show_default=True, help="Kind of seabed.")
def command(out: str, seed: int, seabed: str) -> None:
    """Run the whole chain on a simulated mission.

    Plants objects, starts a daemon, replays the mission to it, and shows what was found, missed and falsely reported.
    It needs no data and no network.
    """
    from auvdetect.shore.demo import run_demo

    click.echo(run_demo(out, seed=seed, seabed=seabed, say=lambda step: click.echo(step, err=True)).describe())
