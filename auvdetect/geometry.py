"""Slant range, height and position on WGS 84, with the error of a position. The seabed is taken to be flat."""

import math
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from auvdetect.records import Array

EQUATOR_M = 6_378_137.0
ECCENTRICITY2 = 0.00669437999014

# The radius that holds 95% of a round normal error, in standard deviations of one axis.
RADIUS_95 = math.sqrt(-2.0 * math.log(0.05))
# 95% radius of the slow navigation error, which leaves no trace in a log.
DRIFT_M = 2.5
# Standard deviations. Range is wrong in proportion, through the speed of sound.
ALTITUDE_ERROR_M = 0.2
RANGE_ERROR = 0.01
CENTRE_ERROR_M = 0.15

Point = tuple[float, float, float]
Degrees = TypeVar("Degrees", float, Array)


class Pose(NamedTuple):
    """Where the transducer was at one ping. Unknown is None.

    `error_m` is a 95% radius; errors of angles are standard deviations. `travelled_m` counts from the start of the
    stream, and `skipped_m` is the part of it passed while the sonar neither pinged nor counted pings. `chain`
    changes where the navigation jumps. `depth_m` is the transducer's, below the surface. `clock_s` is on a clock
    that only runs forward, and `fix_age_s` is the time to the nearest fix, if the position was fitted to several.
    """

    time: float | None = None
    lat: float | None = None
    lon: float | None = None
    heading_deg: float | None = None
    error_m: float | None = None
    heading_error_deg: float | None = None
    course_deg: float | None = None
    course_error_deg: float | None = None
    travelled_m: float | None = None
    skipped_m: float = 0.0
    chain: int = 0
    depth_m: float | None = None
    clock_s: float | None = None
    fix_age_s: float | None = None


def ground_range(slant_m: float, altitude_m: float) -> float:
    """Horizontal distance to an echo from the seabed; 0 in the water column."""
    return math.sqrt(max(slant_m * slant_m - altitude_m * altitude_m, 0.0))


def slant_range(ground_range_m: float, altitude_m: float) -> float:
    return math.hypot(ground_range_m, altitude_m)


def height_from_shadow(shadow_m: float, ground_range_m: float, altitude_m: float) -> float:
    """Height of an object on a flat seabed; `ground_range_m` is where its shadow starts."""
    return altitude_m * shadow_m / (ground_range_m + shadow_m) if shadow_m > 0.0 else 0.0


def to_earth(lat: float, lon: float) -> Point:
    """Earth-centred metres of a point on the ellipsoid. These have no seam at the antimeridian or the poles."""
    phi, lam = math.radians(lat), math.radians(lon)
    sin_phi = math.sin(phi)
    normal = EQUATOR_M / math.sqrt(1.0 - ECCENTRICITY2 * sin_phi**2)
    across = normal * math.cos(phi)
    return across * math.cos(lam), across * math.sin(lam), normal * (1.0 - ECCENTRICITY2) * sin_phi


def from_earth(x: float, y: float, z: float) -> tuple[float, float]:
    """Latitude and longitude of a point on the ellipsoid or within a metre of it."""
    return math.degrees(math.atan2(z, (1.0 - ECCENTRICITY2) * math.hypot(x, y))), math.degrees(math.atan2(y, x))


def distance_m(lat1: float, lon1: float, lat2: float, lon2: float) -> float:
    """Straight-line distance: within 2 mm of the geodesic up to 10 km."""
    return math.dist(to_earth(lat1, lon1), to_earth(lat2, lon2))


def offset_m(from_lat: ArrayLike, from_lon: ArrayLike, to_lat: ArrayLike, to_lon: ArrayLike) -> Array:
    """The step between nearby points, as east + i north in metres. Takes degrees, as numbers or as arrays.

    The earth is taken to be flat between them, which is true to 0.1% up to 5 km and 50 degrees of latitude.
    """
    phi = np.radians(from_lat)
    squashed = 1.0 - ECCENTRICITY2 * np.sin(phi) ** 2
    east_radius_m = EQUATOR_M / np.sqrt(squashed) * np.cos(phi)
    north_radius_m = EQUATOR_M * (1.0 - ECCENTRICITY2) / squashed**1.5
    east = east_radius_m * np.radians(wrap_deg(np.subtract(to_lon, from_lon, dtype=np.float64)))
    north = north_radius_m * np.radians(np.subtract(to_lat, from_lat, dtype=np.float64))
    return east + 1j * north


class Plane:
    """A map in metres: the plane that touches the ellipsoid at a point. Lengths are true to 0.01% within 90 km of it.

    Single places on it are complex numbers, east + i north. `to_m` and `to_lon_lat` convert whole arrays, in the form
    that `shapely.transform(shape, plane.to_m, interleaved=False)` takes.
    """

    __slots__ = ("_east", "_north", "_origin", "lat", "lon")

    def __init__(self, lat: float, lon: float) -> None:
        self.lat, self.lon = lat, lon
        phi, lam = math.radians(lat), math.radians(lon)
        self._origin = to_earth(lat, lon)
        sin_phi, sin_lam, cos_lam = math.sin(phi), math.sin(lam), math.cos(lam)
        self._east = (-sin_lam, cos_lam)
        self._north = (-sin_phi * cos_lam, -sin_phi * sin_lam, math.cos(phi))

    @classmethod
    def around(cls, lons: ArrayLike, lats: ArrayLike) -> "Plane":
        """The plane at the middle of these points, which may lie on both sides of the antimeridian."""
        lon = np.angle(np.exp(1j * np.radians(lons)).mean(), deg=True)
        lat = (np.min(lats) + np.max(lats)) / 2
        return cls(round(float(lat), 6), round(float(lon), 6))

    def to_m(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Array, Array]:
        """Metres east and north of points in degrees. Infinite on the far half of the globe, which has no place."""
        phi, lam = np.radians(lat, dtype=np.float64), np.radians(lon, dtype=np.float64)
        vertical = np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], axis=-1)
        normal_m = EQUATOR_M / np.sqrt(1.0 - ECCENTRICITY2 * np.sin(phi) ** 2)
        step = normal_m[..., None] * vertical * (1.0, 1.0, 1.0 - ECCENTRICITY2) - self._origin
        east, north, up = self._axes()
        is_far = vertical @ up <= 0.0
        return np.where(is_far, np.inf, step @ east), np.where(is_far, np.inf, step @ north)

    def to_lon_lat(self, east_m: ArrayLike, north_m: ArrayLike) -> tuple[Array, Array]:
        """The reverse of `to_m`: each place is dropped straight down from the plane onto the ellipsoid."""
        east, north, up = self._axes()
        on_plane = self._origin + np.multiply.outer(east_m, east) + np.multiply.outer(north_m, north)
        # Stretched along its axis, the ellipsoid is a sphere, and the drop is a root of a quadratic.
        stretch = np.array([1.0, 1.0, 1.0 / math.sqrt(1.0 - ECCENTRICITY2)])
        start, way = on_plane * stretch, up * stretch
        along = start @ way
        outside = (start**2).sum(axis=-1) - EQUATOR_M**2
        drop_m = outside / (along + np.sqrt(along**2 - (way @ way) * outside))
        x, y, z = np.moveaxis(on_plane - np.multiply.outer(drop_m, up), -1, 0)
        return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, (1.0 - ECCENTRICITY2) * np.hypot(x, y)))

    def _axes(self) -> tuple[Array, Array, Array]:
        """East, north and up, as earth-centred unit vectors."""
        east, north = np.array([*self._east, 0.0]), np.array(self._north)
        return east, north, np.cross(east, north)

    def place(self, lat: float, lon: float) -> complex:
        return self.step(self._origin, to_earth(lat, lon))

    def step(self, start: Point, end: Point) -> complex:
        """From one earth-centred point to another, as seen on the plane."""
        x, y, z, east, north = end[0] - start[0], end[1] - start[1], end[2] - start[2], self._east, self._north
        return complex(x * east[0] + y * east[1], x * north[0] + y * north[1] + z * north[2])

    def is_near(self, point: Point) -> bool:
        """Whether the plane's north holds at this point, as it does to a degree farther than 12 km from a pole."""
        return math.dist(self._origin, point) <= 200.0

    def lat_lon(self, place: complex) -> tuple[float, float]:
        return self.lon_lats((place,))[0][::-1]

    def lon_lats(self, places: Iterable[complex]) -> tuple[tuple[float, float], ...]:
        """Places as the corners of an outline, which have their longitude first."""
        (x, y, z), (east_x, east_y), (north_x, north_y, north_z) = self._origin, self._east, self._north
        corners = []
        for place in places:
            e, n = place.real, place.imag
            corners.append(
                from_earth(x + e * east_x + n * north_x, y + e * east_y + n * north_y, z + n * north_z)[::-1]
            )
        return tuple(corners)


def direction(bearing_deg: float) -> complex:
    """One metre on a true bearing, as a place on a `Plane`."""
    bearing = math.radians(bearing_deg)
    return complex(math.sin(bearing), math.cos(bearing))


def abeam(heading_deg: float, side: str) -> complex:
    """One metre along the beam, which is square to the heading whichever way the vehicle moves."""
    return direction(heading_deg + (90.0 if side == "starboard" else -90.0))


def bearing_deg(step: complex) -> float:
    """The true bearing of a step on a `Plane`, from 0 to 360."""
    return math.degrees(math.atan2(step.real, step.imag)) % 360.0


def wrap_deg(degrees: Degrees) -> Degrees:
    """An angle or a longitude, brought into -180 to 180."""
    return (degrees + 180.0) % 360.0 - 180.0


def turn_deg(from_deg: float, to_deg: float) -> float:
    """The shorter turn between two bearings, positive to starboard."""
    return wrap_deg(to_deg - from_deg)


def position(
    pose: Pose, side: str, ground_range_m: float, altitude_m: float | None = None, extent_m: float | None = None
) -> tuple[float, float, float] | tuple[None, None, None]:
    """Latitude, longitude and 95% radius of an echo. `extent_m` is the object's longest side.

    Leave `altitude_m` out where the samples were in ground range already.
    """
    if pose.lat is None or pose.lon is None:
        return None, None, None
    across = math.hypot(RANGE_ERROR * ground_range_m, _range_error_m(ground_range_m, altitude_m or 0.0))
    # The brightest part may lie anywhere on the object.
    centre = math.hypot(CENTRE_ERROR_M, (extent_m or 0.0) / 6.0)
    both = math.hypot((pose.error_m or 0.0) / RADIUS_95, centre)
    if pose.heading_deg is None:
        return pose.lat, pose.lon, ground_range_m + radius_95(both, math.hypot(both, across))
    along = ground_range_m * math.radians(pose.heading_error_deg or 0.0)
    lat, lon = Plane(pose.lat, pose.lon).lat_lon(ground_range_m * abeam(pose.heading_deg, side))
    return lat, lon, radius_95(math.hypot(both, along), math.hypot(both, across))


def radius_95(sigma_a: float, sigma_b: float) -> float:
    """The radius that holds 95% of a normal error with these deviations on its two axes, to within 1%."""
    major, minor = max(sigma_a, sigma_b), min(sigma_a, sigma_b)
    return major * (1.96 + (RADIUS_95 - 1.96) * (minor / major) ** 2.9) if major > 0.0 else 0.0


def _range_error_m(ground_range_m: float, altitude_m: float) -> float:
    """What an error of altitude does to ground range. The usual altitude / range factor has no bound at nadir."""
    return math.sqrt(ground_range_m**2 + 2.0 * max(altitude_m, 0.0) * ALTITUDE_ERROR_M) - ground_range_m
