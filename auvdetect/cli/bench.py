"""`auvdetect bench`."""

import json

import click


@click.command("bench")
@click.option("--model", metavar="MODEL.npz", help="The model file. [default: the shipped model]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(model: str | None, as_json: bool) -> None:
    """Measure speed, latency and memory on this computer."""
    from auvdetect.model import load_model
    from auvdetect.shore.bench import bench, describe

    result = bench(load_model(model))
    click.echo(json.dumps(result, indent=2) if as_json else describe(result))
    if not result["passed"]:
        raise click.exceptions.Exit(1)
