"""`auvdetect watch`."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from auvdetect.cli.options import setting_option
from auvdetect.errors import InputError
from auvdetect.onboard import wire
from auvdetect.onboard.config import SETTINGS
from auvdetect.settings import Endpoint, Number

if TYPE_CHECKING:
    from auvdetect.task_area import TaskArea

_STATES = Endpoint("Where the pilot publishes its state.", unset="its usual port, on the daemon's computer")
_SILENCE = Number("With --modem: the time without a message that raises the alarm.", "s", 1, 86_400, default=180)


@click.command("watch")
@click.option("--task", metavar="TASK.toml", help="The task, for its area.  [default: the pilot's, if there is one]")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, metavar="N", help="0 takes a free one.  [default: 8765]"
)
@click.option("--reviews", default=".", metavar="DIR", help="Where the verdicts are kept.  [default: this folder]")
@setting_option("events", SETTINGS["events"])
@setting_option("queries", SETTINGS["queries"])
@setting_option("states", _STATES)
@click.option("--keys", nargs=2, metavar="DAEMON.key OWN.key_secret", help="CURVE keys, for an encrypted daemon.")
@click.option("--modem", metavar="FILE", help="Follow modem messages instead: one in hex a line. - is standard input.")
@setting_option("modem_silence_s", _SILENCE, default=_SILENCE.default)
def command(
    task: str | None,
    port: int,
    reviews: str,
    events: str | None,
    queries: str | None,
    states: str | None,
    keys: tuple[str, str] | None,
    modem: str | None,
    modem_silence_s: float,
) -> None:
    """Serve a live page of a dive, until interrupted.

    It prints the page's address, which only this computer can reach. It changes nothing on the vehicle. Verdicts go
    into a review file, which the dive's report can load.
    """
    from auvdetect.onboard.sockets import ClientKeys
    from auvdetect.shore.live.daemon_view import DaemonView
    from auvdetect.shore.live.links import DaemonLinks, usual_states
    from auvdetect.shore.live.modem_view import ModemFile, ModemView
    from auvdetect.shore.live.watch import Watch

    area = None if task is None else _area_of(task)
    if modem is None:
        events, own_keys = events or wire.EVENTS, ClientKeys(*keys) if keys else None
        links = DaemonLinks(DaemonView(area), events, queries or wire.QUERIES, states or usual_states(events), own_keys)
        links.check()
        watch = Watch(links.view, [links.follow_daemon, links.follow_pilot], reviews, port)
    elif events or queries or states or keys:
        raise InputError("--modem takes the place of the daemon's endpoints and keys; give one or the other")
    else:
        view = ModemView(modem, area, _SILENCE.check(modem_silence_s, "--modem-silence-s"))
        watch = Watch(view, [ModemFile(modem, view).follow], reviews, port)

    with watch, suppress(KeyboardInterrupt):
        click.echo(watch.url)
        click.echo("Open that address in a browser. Ctrl-C ends.", err=True)
        # A wait with no limit cannot be interrupted on Windows.
        while not watch.stopping.wait(1.0):
            pass


def _area_of(task: str) -> "TaskArea":
    """The task's other files, such as a baseline, may be on the vehicle alone."""
    from auvdetect.config_file import read_settings
    from auvdetect.formats.gis.areas import read_area
    from auvdetect.pilot.task import TaskSettings
    from auvdetect.settings import settings_of

    if (area := read_settings(task, settings_of(TaskSettings)).get("area")) is None:
        raise InputError(f"{task}: area is missing")
    return read_area(area)
