"""Exact navigation for tests, placed by pyproj so that it shares no geometry with the product."""

from dataclasses import dataclass

import numpy as np
import pyproj
from scipy.signal import lfilter

from auvdetect.navigation.track import Track
from auvdetect.records import Swath

GEOD = pyproj.Geod(ellps="WGS84")
START = 1.7e9


@dataclass
class Voyage:
    time: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    heading_deg: np.ndarray
    speed_mps: np.ndarray

    def swath(self, **changes):
        fields = {name: values.copy() for name, values in vars(self).items()}
        return Swath(**{"range_m": 30.0, "port": np.zeros((len(self.time), 1), "u1")} | fields | changes)

    def miss_m(self, ping, pose):
        return GEOD.inv(self.lon[ping], self.lat[ping], pose.lon, pose.lat)[2]


def voyage(pings=1200, *, rate_hz=20.0, speed=1.2, turn=0.0, lat=48.0, lon=-68.0, course=30.0, lead=0):
    """`speed` (m/s) and `turn` (degrees a second) may vary by ping. Ping `lead` is at `lat`, `lon`."""
    speed, turn = np.broadcast_to(speed, pings).astype(float), np.broadcast_to(turn, pings)
    lat, lon = moved(lat, lon, course, -lead * speed[0] / rate_hz)
    places = []
    for i in range(pings):
        places.append((lat, lon, course % 360))
        lon, lat, back = GEOD.fwd(lon, lat, course + turn[i] / rate_hz / 2, speed[i] / rate_hz)
        course = back + 180 + turn[i] / rate_hz / 2
    return Voyage(START + np.arange(pings) / rate_hz, *np.array(places).T, speed)


def moved(lat, lon, bearing_deg, metres):
    lon, lat, _ = GEOD.fwd(*(np.array(a, float) for a in np.broadcast_arrays(lon, lat, bearing_deg, metres)))
    return lat, lon


def scattered(trip, sigma_m, seed=0):
    east, north = np.random.default_rng(seed).normal(0, sigma_m, (2, len(trip.time)))
    return moved(trip.lat, trip.lon, np.degrees(np.arctan2(east, north)), np.hypot(east, north))


def held(values, pings):
    return values[np.arange(len(values)) // pings * pings]


def follow(*swaths):
    track = Track()
    return track, np.concatenate([track.push(swath, 0, len(swath)) for swath in swaths])


def along(ahead_m, aside_m=0.0, rate_hz=20.0, **changes):
    """A swath from a vehicle that heads 30° throughout, at these distances ahead and to starboard. It logs no speed."""
    ahead_m, aside_m = np.broadcast_arrays(ahead_m, aside_m)
    lat, lon = moved(48.0, -68.0, 30 + np.degrees(np.arctan2(aside_m, ahead_m)), np.hypot(ahead_m, aside_m))
    count = len(lat)
    return Voyage(START + np.arange(count) / rate_hz, lat, lon, np.full(count, 30.0), np.full(count, np.nan)).swath(
        **changes
    )


def noisily(ahead_m, aside_m=0.0, *, scatter_m=0.0, wander_m=0.0, hold=1, seed=0, **changes):
    """As `along`, with fixes that scatter, wander over about 10 s, and are held for some pings."""
    rng, count = np.random.default_rng(seed), len(ahead_m)
    error = lfilter([0.1], [1, -0.995], rng.normal(0, wander_m, (2, count + 1000)))[:, 1000:]
    error += rng.normal(0, scatter_m, (2, count))
    return along(held(ahead_m + error[0], hold), held(aside_m + error[1], hold), **changes)
