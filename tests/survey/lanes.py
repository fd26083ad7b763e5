"""Coverage and areas drawn in metres, for tests whose right answer is plain geometry."""

import json
from itertools import pairwise

import numpy as np
from pyproj import Proj

from auvdetect.records import Coverage

LAT, LON = 38.42, -9.12


def degrees(places, lat=LAT, lon=LON):
    to_map = Proj(proj="aeqd", lat_0=lat, lon_0=lon, ellps="WGS84")
    return [to_map(place.real, place.imag, inverse=True) for place in map(complex, places)]


def metres(points):
    to_map = Proj(proj="aeqd", lat_0=LAT, lon_0=LON, ellps="WGS84")
    return np.array([complex(*to_map(lon, lat)) for lon, lat in points])


def box(west, south, east, north, **origin):
    corners = [west + south * 1j, east + south * 1j, east + north * 1j, west + north * 1j, west + south * 1j]
    return [list(point) for point in degrees(corners, **origin)]


def area_file(folder, *rings, name="area.geojson"):
    (folder / name).write_text(json.dumps({"type": "Polygon", "coordinates": rings}))
    return folder / name


def lane(start, end, pd=(0.8,), *, stream=None, error_m=0.01, near_m=4.0, far_m=30.0, sides=(1, -1), **origin):
    """The records of a straight pass, in stretches of up to 40 m."""
    start, end, records = complex(start), complex(end), []
    stops = np.linspace(start, end, int(np.ceil(abs(end - start) / 40)) + 1)
    for number, (a, b) in enumerate(pairwise(stops)):
        for sign in sides:
            out = sign * 1j * (b - a) / abs(b - a)
            for near, far, reason in ((0.0, near_m, "nadir"), (near_m, far_m, None)):
                ring = [a + near * out, b + near * out, b + far * out, a + far * out][::sign]
                steps = (0.0,) if reason else pd
                record = Coverage(
                    stream=stream or f"{start} {end}",
                    side="port" if sign > 0 else "starboard",
                    first_ping=500 * number,
                    pings=500,
                    near_m=near,
                    far_m=far,
                    outline=tuple(degrees(ring, **origin)),
                    area_m2=(far - near) * abs(b - a),
                    searched=not reason,
                    reason=reason,
                    pd=steps and float(np.mean(steps)),
                    pd_by_range=steps,
                    position_error_m=error_m,
                )
                records.append(record)
    return records
