"""The seabed as one north-up picture: rows are cut into sheets, drawn on a tiled canvas, and written out."""
