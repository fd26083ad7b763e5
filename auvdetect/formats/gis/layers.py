"""The readers of shapefiles and GeoPackages. They raise ValueError for bad input, and the caller adds the name."""

import sqlite3
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from io import BytesIO
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import shapely

from auvdetect.files import decode_text
from auvdetect.formats.databases import JOURNAL_ENDINGS, apply_journal, open_database, table_names
from auvdetect.formats.gis.features import MAX_RECORDS, TOO_MANY_RECORDS, Feature, feature_of

SHAPEFILE = b"\0\0\x27\x0a"
# Bytes of the envelope in a GeoPackage geometry's header, by the code in its flags.
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)
_UNDEFINED_SYSTEMS = (-1, 0)

# Gives the content of a layer's other file with this ending, or None if there is none.
Companion = Callable[[str], bytes | None]


def shapefile_features(content: bytes, companion: Companion) -> list[Feature]:
    """Without a `.prj`, the positions must be WGS 84 degrees."""
    import shapefile

    table, system = companion(".dbf"), companion(".prj")
    crs = decode_text(system, "cp1252") if system else None
    if len(content) < 2 * int.from_bytes(content[24:28], "big"):
        raise ValueError("the shapefile is cut short")
    try:
        with warnings.catch_warnings(action="ignore"):
            # Names and numbers are all that is used, so the table's code page does not matter.
            reader = shapefile.Reader(
                shp=BytesIO(content), dbf=BytesIO(table) if table else None, encodingErrors="replace"
            )
            shapes = list(islice(reader.iterShapes(), MAX_RECORDS + 1))
            geometries = [dict(shape.__geo_interface__) if shape.points else None for shape in shapes]
            rows = [reader.record(number) if table else None for number in range(len(shapes))]
    except (shapefile.ShapefileException, shapefile.GeoJSON_Error, struct.error, LookupError, ValueError) as error:
        raise ValueError(f"the shapefile is damaged, or of a kind that is not read: {error}") from None
    if len(shapes) > MAX_RECORDS:
        raise ValueError(TOO_MANY_RECORDS)
    if crs is None and any(abs(value) > 360 for shape in shapes for point in shape.points for value in point[:2]):
        raise ValueError("its positions are not degrees, and no .prj file beside it names their system")
    # The table has no row for a feature that was deleted.
    return [
        feature_of({} if row is None else row.as_dict(), geometry, crs)
        for geometry, row in zip(geometries, rows, strict=True)
        if row is not None or not table
    ]


def geopackage_features(content: bytes, companion: Companion) -> list[Feature]:
    """The features of every layer, with the edits that a running GIS still holds in its journal."""
    with TemporaryDirectory(prefix="auvdetect-") as folder:
        saved, current = f"{folder}/saved", f"{folder}/current"
        try:
            Path(current).write_bytes(content)
            for ending in JOURNAL_ENDINGS:
                if journal := companion(ending):
                    Path(saved + ending).write_bytes(journal)
            apply_journal(saved, current)
            with closing(open_database(current)) as database:
                features = list(islice(_features_of_layers(database), MAX_RECORDS + 1))
        except (sqlite3.Error, OSError, LookupError, TypeError) as error:
            raise ValueError(f"cannot read the GeoPackage: {error}") from None
    if len(features) > MAX_RECORDS:
        raise ValueError(TOO_MANY_RECORDS)
    return features


def _features_of_layers(database: sqlite3.Connection) -> Iterator[Feature]:
    tables = table_names(database)
    if not {"gpkg_geometry_columns", "gpkg_spatial_ref_sys"} <= tables:
        raise ValueError("this SQLite file is no GeoPackage of points or polygons")
    layers = database.execute(
        "SELECT table_name, column_name, srs_id, organization, organization_coordsys_id, definition"
        " FROM gpkg_geometry_columns LEFT JOIN gpkg_spatial_ref_sys USING (srs_id)"
    )
    for table, column, system, authority, code, definition in layers.fetchall():
        if table not in tables:
            raise ValueError(f"the layer {table!r} is a view, or is missing; export it as a layer of its own")
        crs = None
        if system not in _UNDEFINED_SYSTEMS:
            crs = f"EPSG:{code}" if str(authority).upper() == "EPSG" else str(definition)
        rows = database.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
        names = [name.lower() for name, *_ in rows.description]
        for row in rows:
            properties = dict(zip(names, row, strict=True))
            geometry = _geometry(properties.pop(column.lower()), table)
            yield feature_of(properties, geometry, crs)


def _geometry(blob: bytes | None, layer: str) -> dict[str, Any] | None:
    if blob is None:
        return None
    try:
        shape = shapely.from_wkb(blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :])
    except (shapely.errors.ShapelyError, NotImplementedError):
        raise ValueError(
            f"a shape in the layer {layer!r} is damaged or has arcs; save it with straight sides"
        ) from None
    return None if shape.is_empty else shape.__geo_interface__
