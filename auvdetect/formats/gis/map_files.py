"""The features of a map file of any format, which is known by its content.

The parsers are `json`, expat, pyshp and SQLite, which open only what they are given. GDAL's drivers are not used.
They fetch a `crs` link from the network, drop a hole or a polygon that has one bad coordinate without a word, read a
mistyped KML longitude as 0, and cut the ids in a GPX extension to 32 bits.

Everything here raises ValueError for bad input, and the caller adds the file's name.
"""

import os
import zipfile
import zlib
from collections.abc import Callable, Collection
from io import BytesIO
from pathlib import Path, PurePosixPath

from auvdetect.files import PathLike, decode_text, read_at_most
from auvdetect.formats.databases import JOURNAL_ENDINGS, SQLITE
from auvdetect.formats.gis.features import MAX_RECORDS, TOO_MANY_RECORDS, Feature, json_features
from auvdetect.formats.gis.layers import SHAPEFILE, geopackage_features, shapefile_features
from auvdetect.formats.gis.xml_features import xml_features

ZIP = b"PK\x03\x04"
_ARCHIVES = (".kmz", ".zip")
_LAYERS = (".kml", ".shp", ".gpkg", ".geojson", ".gpx")
_PARTS_OF_A_SHAPEFILE = (".dbf", ".shx", ".prj", ".cpg")
_MAX_MEMBERS, _MAX_NESTING = 10_000, 3


def is_binary_map(path: PathLike) -> bool:
    """Whether this is a KMZ or another ZIP archive, a GeoPackage, or any file of a shapefile."""
    is_part = Path(path).suffix.lower() in _PARTS_OF_A_SHAPEFILE
    return is_part or read_at_most(path, len(SQLITE)).startswith((ZIP, SHAPEFILE, SQLITE))


def binary_map_features(path: PathLike, max_bytes: int) -> list[Feature]:
    """The features of every layer. `max_bytes` limits all that is read, as it is when unpacked."""
    if Path(path).suffix.lower() in _PARTS_OF_A_SHAPEFILE:
        raise ValueError("this is one part of a shapefile; give its .shp file")
    folder, reader = Path(path).parent, _Reader(max_bytes)

    def read(name: str) -> bytes:
        return reader.counted(read_at_most(folder / name, reader.bytes_left + 1))

    return reader.features(Path(path).name, os.listdir(folder), read, nesting=0)


def features_in(text: str, layers: Collection[str] = ()) -> list[Feature]:
    """The features of GeoJSON, JSON Lines, KML or GPX, in the order of the file."""
    if not text.strip():
        raise ValueError("the file is empty")
    return xml_features(text, layers) if text.lstrip().startswith("<") else json_features(text)


class _Reader:
    """Reads files from a folder or an archive, and keeps count of their bytes."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = self.bytes_left = max_bytes

    def counted(self, content: bytes) -> bytes:
        self.bytes_left -= len(content)
        if self.bytes_left < 0:
            raise ValueError(f"it holds more than the limit of {self._max_bytes >> 20} MiB")
        return content

    def features(self, name: str, beside: list[str], read: Callable[[str], bytes], nesting: int) -> list[Feature]:
        """Of the file `name`. `read` gives its content, or that of any of the files `beside` it."""

        def companion(ending: str) -> bytes | None:
            wanted = (name if ending in JOURNAL_ENDINGS else os.path.splitext(name)[0]) + ending
            return next((read(other) for other in beside if other.lower() == wanted.lower()), None)

        content = read(name)
        if content.startswith(ZIP):
            return self._features_of_archive(content, nesting + 1)
        if content.startswith(SHAPEFILE):
            return shapefile_features(content, companion)
        if content.startswith(SQLITE):
            return geopackage_features(content, companion)
        return features_in(decode_text(content, "cp1252"), beside)

    def _features_of_archive(self, content: bytes, nesting: int) -> list[Feature]:
        if nesting > _MAX_NESTING:
            raise ValueError(f"archives lie within archives more than {_MAX_NESTING} deep, which is the limit")
        try:
            with zipfile.ZipFile(BytesIO(content)) as archive:
                # macOS adds a hidden twin of each file.
                names = [name for name in archive.namelist() if not PurePosixPath(name).name.startswith("._")]
                if len(names) > _MAX_MEMBERS:
                    raise ValueError(f"the archive holds more than {_MAX_MEMBERS:,} files, which is the limit")
                layers = [name for name in dict.fromkeys(names) if name.lower().endswith(_LAYERS + _ARCHIVES)]
                if not layers:
                    raise ValueError("the archive holds no KML, GeoJSON, GPX, shapefile or GeoPackage")
                features: list[Feature] = []
                for layer in layers:
                    try:
                        features += self.features(layer, names, lambda name: self._unpack(archive, name), nesting)
                    except ValueError as error:
                        raise ValueError(f"{layer[:80]!r}: {error}") from None
                    if len(features) > MAX_RECORDS:
                        raise ValueError(TOO_MANY_RECORDS)
                return features
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
            raise ValueError(f"the archive is damaged or has a password: {error}") from None

    def _unpack(self, archive: zipfile.ZipFile, name: str) -> bytes:
        # `zipfile` bounds what it unpacks at a time for these two methods alone, and KMZ allows no other.
        if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is packed with bzip2, LZMA or the like; pack it as a plain ZIP (deflate)")
        with archive.open(name) as member:
            return self.counted(member.read(self.bytes_left + 1))
