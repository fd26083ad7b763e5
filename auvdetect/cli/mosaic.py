"""`auvdetect mosaic`."""

from typing import TYPE_CHECKING

import click

from auvdetect.cli.options import input_options
from auvdetect.cli.outputs import check_not_input
from auvdetect.cli.progress import Failures, progress
from auvdetect.words import area

if TYPE_CHECKING:
    from auvdetect.formats import InputOptions


@click.command("mosaic")
@click.argument("paths", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="MOSAIC.tif", help="The GeoTIFF to write.")
@click.option("--cell-m", type=float, default=0.12, show_default=True, metavar="C", help="Side of a pixel.")
@click.option("--output-crs", metavar="EPSG:N", help="The mosaic's system. [default: --crs, else the local UTM zone]")
@input_options
def command(paths: tuple[str, ...], output: str, cell_m: float, output_crs: str | None, inputs: "InputOptions") -> None:
    """Make a north-up picture of the seabed for a GIS.

    Each INPUT is a log with positions, or a folder of them. The result is a cloud-optimised GeoTIFF.
    """
    from auvdetect.errors import InputError
    from auvdetect.survey.mosaic.build import write_mosaic

    if not output.lower().endswith((".tif", ".tiff")):
        raise InputError(f"{output}: the mosaic is a GeoTIFF; give it a name that ends in .tif")
    check_not_input(output, *paths)
    with progress("Drawing") as bar:
        mosaic = write_mosaic(paths, output, cell_m, crs=output_crs or inputs.crs, inputs=inputs, progress=bar.update)
    failures = Failures()
    for error in mosaic.errors:
        failures(error)
    size = f"{mosaic.width:,} x {mosaic.height:,} cells of {cell_m:g} m"
    click.echo(f"{output}: {size} in {mosaic.crs}; {area(mosaic.seen_m2)} seen")
    failures.exit_if_any()
