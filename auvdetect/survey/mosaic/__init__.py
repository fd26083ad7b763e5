"""The seabed as one north-up picture.

1. `cutter` cuts the detector's levelled rows into `sheets` of about 30 m of track.
2. `quality` rates each part of a sheet, and `patches` raises the rating over each detected object.
3. `canvas` has the kernel in `paint` draw the sheets on tiles. The best-rated look wins; passes are never averaged.
4. `cog` writes the canvas as a GeoTIFF, for `build.write_mosaic`. `preview` makes the report's small picture instead.

Passes are not registered with each other, and a picture is no claim of a search.
"""
