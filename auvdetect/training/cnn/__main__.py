"""`python -m auvdetect.training.cnn -o models/shapes.npz` trains the CNN afresh."""

import click

from auvdetect.files import check_writable, write_atomic
from auvdetect.model import archive


@click.command()
@click.option("-o", "--output", required=True, help="The .npz to write.")
@click.option("--pictures", default=7000, show_default=True)
@click.option("--steps", default=28_000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(output: str, pictures: int, steps: int, seed: int) -> None:
    """Train the CNN on simulated pictures. Needs PyTorch."""
    from auvdetect.training.cnn.patches import cut_patches
    from auvdetect.training.cnn.train import train_cnn

    def report(done: int, loss: float) -> None:
        if done % 1000 == 0:
            click.echo(f"step {done} of {steps}: loss {loss:.3f}", err=True)

    check_writable(output)
    click.echo(f"drawing {pictures} pictures", err=True)
    patches = cut_patches(range(seed * pictures, (seed + 1) * pictures))
    write_atomic(output, archive.pack(train_cnn(*patches, steps, seed, report).arrays))


if __name__ == "__main__":
    main()
