"""`python -m auvdetect.training.cnn -o models/shapes.npz` trains the CNN afresh, or goes on from another."""

import click

from auvdetect.files import check_writable, write_atomic
from auvdetect.model import archive, load_model


@click.command()
@click.option("-o", "--output", required=True, help="The .npz to write.")
@click.option("--pictures", default=7000, show_default=True)
@click.option("--steps", default=28_000, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--start", metavar="MODEL.npz", help="Go on from the CNN of this model, and not from random weights.")
def main(output: str, pictures: int, steps: int, seed: int, start: str | None) -> None:
    """Train the CNN on simulated pictures. Needs PyTorch."""
    from auvdetect.training.cnn.patches import cut_patches
    from auvdetect.training.cnn.picture import picture
    from auvdetect.training.cnn.train import train_cnn

    def report(done: int, loss: float) -> None:
        if done % 1000 == 0:
            click.echo(f"step {done} of {steps}: loss {loss:.3f}", err=True)

    check_writable(output)
    cnn = load_model(start).cnn if start else None
    if start and not cnn:
        raise click.BadParameter(f"{start} holds no CNN", param_hint="--start")
    click.echo(f"drawing {pictures} pictures", err=True)
    patches = cut_patches(map(picture, range(seed * pictures, (seed + 1) * pictures)), seed)
    write_atomic(output, archive.pack(train_cnn(*patches, steps, seed, report, cnn).arrays))


if __name__ == "__main__":
    main()
