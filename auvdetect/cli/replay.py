import json
from typing import TYPE_CHECKING, Any

import click

from auvdetect.cli.options import SwathPings, input_options, setting_option
from auvdetect.cli.progress import progress
from auvdetect.onboard import wire
from auvdetect.onboard.config import SETTINGS
from firmware_sim.world.settings import SEABEDS

if TYPE_CHECKING:
    from auvdetect.formats import InputOptions


@click.command("replay")
@click.argument("paths", nargs=-1, metavar="INPUT...")
@click.option("--simulate", "seabed", type=click.Choice(SEABEDS), help="Play a simulated mission over this seabed.")
@click.option("--minutes", type=float, default=2.0, show_default=True, help="Duration of the simulated mission.")
@click.option("--speed", default="1", metavar="X|max", show_default=True, help="Multiple of real time.")
@click.option("--swath-pings", type=SwathPings(), default=32, help="Pings a message.  [default: 32]")
@setting_option("swaths", SETTINGS["swaths"], default=wire.SWATHS)
@setting_option("events", SETTINGS["events"], default=wire.EVENTS)
@click.option(
    "--budget-ms",
    type=float,
    metavar="B",
    help="Latency budget in ms.  [default: 10% of the time that a swath covers, and at least 20]",
)
@click.option(
    "--fault",
    "faults",
    multiple=True,
    metavar="NAME[:N]",
    help="Inject a fault once in N swaths (default 20); repeat it for several: lose, repeat, reorder, restart, "
    "renumber, range, side, two-sonars, nan, clock, silence, overload, clutter, garbage.",
)
@click.option("--seed", type=int, default=0, help="Seed of the faults and of the simulated mission.  [default: 0]")
@click.option("--keys", nargs=2, metavar="DAEMON.key OWN.key_secret", help="CURVE keys, for an encrypted daemon.")
@click.option(
    "--as",
    "system",
    type=click.Choice(["follow", "jsf", "imc", "ros2", "omniscan"]),
    help="Stand in for this system, for its bridge to read, in place of sending to the daemon.",
)
@click.option(
    "--at",
    "places",
    multiple=True,
    metavar="WHERE",
    help="With --as: a folder for follow; a DDS domain for ros2; else an address, and for omniscan one a side.",
)
@click.option("--mavlink", metavar="udp:[HOST:]PORT", help="With --as: send the navigation there instead.")
@click.option("--nmea", metavar="udp:[HOST:]PORT", help="Likewise, as NMEA.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@input_options
def command(
    paths: tuple[str, ...],
    seabed: str | None,
    minutes: float,
    keys: tuple[str, str] | None,
    as_json: bool,
    system: str | None,
    places: tuple[str, ...],
    mavlink: str | None,
    nmea: str | None,
    inputs: "InputOptions",
    **settings: Any,
) -> None:
    """Play logs, images or a simulated mission to a running daemon, and time its receipts.

    With --as, play them as another system would, to try a bridge. Otherwise it exits with 1 when p99 latency is over
    the budget, or a sound swath is refused.
    """
    import firmware_sim
    from auvdetect.onboard.sockets import ClientKeys

    if not paths and not seabed:
        raise click.UsageError("give logs or images to play, or --simulate SEABED")
    missions = [firmware_sim.simulate(seed=settings["seed"], minutes=minutes, seabed=seabed)] if seabed else []
    if system:
        from firmware_sim.playback.systems import stand_in

        if settings["faults"]:
            raise click.UsageError("--fault is for the daemon's wire, and cannot go with --as")
        with progress("Pings played") as bar:
            where = {"mavlink": mavlink, "nmea": nmea}
            pings, errors = stand_in(
                system, places, [*paths, *missions], settings["speed"], inputs, bar.advance, **where
            )
        click.echo(json.dumps({"pings": pings}) if as_json else f"Played {pings:,} pings as {system}.")
        for error in errors:
            click.echo(f"error: {error}", err=True)
        raise click.exceptions.Exit(2 if errors else 0)
    if places or mavlink or nmea:
        raise click.UsageError("--at, --mavlink and --nmea go with --as SYSTEM")
    with progress("Pings replayed") as bar:
        result = firmware_sim.replay(
            [*paths, *missions],
            options=inputs,
            keys=ClientKeys(*keys) if keys else None,
            on_event=lambda topic, body: bar.advance(body.get("pings", 0)) if topic == "receipt" else None,
            **settings,
        )
    click.echo(json.dumps(result.summary()) if as_json else result.describe())
    for error in result.errors:
        click.echo(f"error: {error}", err=True)
    raise click.exceptions.Exit(2 if result.errors else 0 if result.passed else 1)
