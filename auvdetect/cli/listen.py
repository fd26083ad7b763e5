"""`auvdetect listen`."""

import click

from auvdetect.cli.options import setting_option
from auvdetect.onboard import wire
from auvdetect.onboard.config import SETTINGS


@click.command("listen")
@setting_option("events", SETTINGS["events"], default=wire.EVENTS)
@setting_option("queries", SETTINGS["queries"], default=wire.QUERIES)
@click.option("--since", type=click.IntRange(0, 2**63), metavar="SEQ", help="Start with the stored records above SEQ.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "jsonl"], case_sensitive=False),
    default="table",
    help="How to print.  [default: table]",
)
@click.option(
    "--topic",
    "topics",
    type=click.Choice(wire.TOPICS, case_sensitive=False),
    multiple=True,
    default=wire.RECORD_TOPICS,
    help="What to print; repeat it for several.  [default: detection, contact, coverage]",
)
@click.option("--count", type=click.IntRange(1, 2**62), metavar="N", help="Exit after N events.")
@click.option("--no-follow", is_flag=True, help="Print the stored records, and exit.")
@click.option("--keys", nargs=2, metavar="DAEMON.key OWN.key_secret", help="CURVE keys, for an encrypted daemon.")
def command(
    events: str,
    queries: str,
    since: int | None,
    form: str,
    topics: tuple[str, ...],
    count: int | None,
    no_follow: bool,
    keys: tuple[str, str] | None,
) -> None:
    """Print what a running daemon publishes, until interrupted."""
    from auvdetect.onboard import listener, text
    from auvdetect.onboard.sockets import ClientKeys

    own_keys = ClientKeys(*keys) if keys else None
    if no_follow:
        heard = listener.stored(queries, since or 0, topics, own_keys)
    else:
        heard = listener.listen(events, queries, since=since, topics=topics, keys=own_keys)
    text.print_events(heard, form, count)
