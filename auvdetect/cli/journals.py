"""The option of the commands that read a journal."""

import click

mission_option = click.option(
    "--mission", metavar="N|NAME|last", help="One mission of a journal; `auvdetect info` lists them. [default: all]"
)
