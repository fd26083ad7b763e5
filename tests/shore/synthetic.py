"""A mission of hand-made records: two passes, 10 m apart, that run east across the antimeridian."""

from dataclasses import replace

import numpy as np
from pyproj import Geod

from auvdetect.detect.fusion import fuse
from auvdetect.records import SIDES, Chip, Coverage, Detection, Swath
from auvdetect.review import fingerprint
from auvdetect.shore.report.assembly.seabed import seabed_of
from auvdetect.shore.report.contents import ReportContents, ReportedRecording, TrackPoint
from auvdetect.shore.waterfall import Waterfall, make_waterfall

GEOD = Geod(ellps="WGS84")
PINGS, SAMPLES, RANGE_M, ALTITUDE_M, SPACING_M, START = 1000, 300, 30.0, 3.0, 0.1, 1_777_885_200.0
# East, north and score. Both passes see the first; the last two are under the threshold of 0.5.
OBJECTS = [(20, -12, 2.0), (55, 35, 1.5), (70, -25, 1.0), (40, -24, 0.7), (85, 33, 0.3), (10, -22, 0.1)]


def lon_lat(east_m, north_m):
    lon, lat, _ = GEOD.fwd(180.0, -17.0, 90, east_m - 50)
    return GEOD.fwd(lon, lat, 0, north_m)[:2]


def place(east_m, north_m, line_m=0):
    """(side, ping, sample) of a point, seen from the pass that runs `line_m` to the north."""
    slant_m = np.hypot(north_m - line_m, ALTITUDE_M)
    return "port" if north_m > line_m else "starboard", round(east_m / SPACING_M), int(slant_m / RANGE_M * SAMPLES)


def recording(path, line_m, objects=OBJECTS, dive=""):
    path.write_text(f"pass at {line_m}{dive}")
    stream, rng = str(path), np.random.default_rng(line_m)
    times = START + 20 * line_m + np.arange(PINGS) / 15
    echoes = {side: rng.gamma(8, 10, (PINGS, SAMPLES)) for side in SIDES}
    detections, coverage = [], []
    for number, (east, north, score) in enumerate(objects):
        if abs(north - line_m) < 29:
            side, ping, sample = place(east, north, line_m)
            echoes[side][ping - 4 : ping + 5, sample - 4 : sample + 5] = 1000
            pixels = np.tile(np.linspace(255, 0, 48).astype(np.uint8), (48, 1)).tobytes()
            lon, lat = lon_lat(east, north)
            where = {"side": side, "ping": ping, "sample": sample, "time": times[ping], "lat": lat, "lon": lon}
            sizes = {"length_m": 1.8, "width_m": 0.5, "height_m": 0.4, "ground_range_m": abs(north - line_m)}
            rest = {"stream": stream, "score": score - line_m / 100, "position_error_m": 2.5, "model": "m1"}
            chip = Chip(width=48, height=48, cell_m=0.12, pixels=pixels)
            detections.append(Detection(id=100 * line_m + number, chip=chip, **where, **sizes, **rest))
    for side, sign in zip(SIDES, (1, -1), strict=True):
        for east in range(0, 100, 20):
            lost = east == 60 and line_m == 10
            for near, far, reason in [(0, 29, "lost pings")] if lost else [(0, 3, "nadir"), (3, 29, None)]:
                corners = [(east, near), (east + 20, near), (east + 20, far), (east, far)]
                outline = tuple(lon_lat(x, line_m + sign * y) for x, y in corners)
                band = {"near_m": near, "far_m": far, "outline": outline, "area_m2": 20.0 * (far - near)}
                stretch = {"stream": stream, "side": side, "first_ping": 10 * east, "pings": 200}
                coverage.append(Coverage(**stretch, **band, searched=reason is None, reason=reason))
    track = []
    for ping in (*range(0, PINGS, 111),):
        lon, lat = lon_lat(ping * SPACING_M, line_m)
        pose = {"lat": lat, "lon": lon, "heading_deg": 90.0, "altitude_m": ALTITUDE_M, "position_error_m": 3.0}
        track.append(TrackPoint(ping=ping, time=times[ping], **pose))
    waterfall = make_waterfall([Swath(range_m=RANGE_M, ping_spacing_m=SPACING_M, **echoes)])
    records = {"detections": detections, "coverage": coverage, "track": track, "waterfall": waterfall}
    return ReportedRecording(stream=stream, fingerprint=fingerprint(path), **records)


def coverage_of(recordings):
    return [record for part in recordings for record in part.coverage]


def as_journal(mission):
    streams = [
        replace(part, stream=f"run-{index}", fingerprint=None, waterfall=Waterfall(()))
        for index, part in enumerate(mission.recordings)
    ]
    return replace(mission, recordings=streams, journal="j1")


def mission(folder, names=("south.xtf", "north.xtf"), objects=OBJECTS, dive="", **changes):
    recordings = [recording(folder / name, line_m, objects, dive) for name, line_m in zip(names, (0, 10), strict=False)]
    found = sorted((seen for part in recordings for seen in part.detections), key=lambda seen: -seen.score)
    settings = {"title": "Dive", "stem": "dive", "model": "m1", "threshold": 0.5, "lowest_score": 0.0}
    settings["seabed"] = seabed_of(coverage_of(recordings))
    return replace(ReportContents(recordings=recordings, contacts=fuse(found), **settings), **changes)


def on_waterfall(tab, east_m, north_m):
    """Scrolls a point of the first pass into view, and gives where it then is in the waterfall's box."""
    side, _, sample = place(east_m, north_m)
    scale, heading_m = tab.box("#ribbon")["width"] / (2 * RANGE_M), RANGE_M / 8
    x = (RANGE_M + (sample + 0.5) * RANGE_M / SAMPLES * (-1 if side == "port" else 1)) * scale
    y = (heading_m + east_m) * scale
    left, top = tab.of("#waterfall-scroll", f"(it.scrollTo({x - 100}, {y - 100}), [it.scrollLeft, it.scrollTop])")
    tab.settle()
    return x - left, y - top
