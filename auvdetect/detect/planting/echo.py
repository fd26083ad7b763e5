"""The echo and the shadow of one object on a level seabed, as a side-scan sonar would record them.

The object is cut across track into thin slices, and each slice into facets. Each slice's echo and shadow are worked
out by rays. The beam then blurs them along track, and the pulse blurs them in range.
"""

import math
from typing import NamedTuple

import numpy as np

from auvdetect.detect.planting.shapes import Shape
from auvdetect.detect.planting.smoothing import gaussian_filter1d
from auvdetect.records import Array

FACET_M = 0.05
# A surface scatters by Lambert's law, plus this much at any angle: no real one goes dark at grazing incidence.
ROUGHNESS = 0.1
# A casing also mirrors the sound where it faces the sonar: the strength, and the power of the cosine that narrows it.
GLINT = 2.0
GLINT_SHARPNESS = 20
# The standard deviation of the shortest pulse that is assumed, in range.
PULSE_M = 0.025
MIN_PULSE_SAMPLES = 0.4
# A steep facet spans many samples, so its echo is laid down at several points.
POINTS_PER_FACET = 4
# A Gaussian's full width at half maximum, in standard deviations.
FWHM_SIGMAS = 2.355


class View(NamedTuple):
    """Where an object lies and how the sonar samples it. `slant` says whether samples are in slant range."""

    ground_range_m: float
    altitude_m: float
    beam_m: float  # the width along track at half power
    start_m: float
    sample_m: float
    samples: int
    slant: bool

    def sample_of(self, ground_m: Array | float) -> Array:
        """Where the seabed at this ground range lies in a ping, in samples and their fractions."""
        return (np.hypot(ground_m, self.altitude_m if self.slant else 0.0) - self.start_m) / self.sample_m


class Echo(NamedTuple):
    """An object's mark on the pings, from `first_sample` outward."""

    first_sample: int
    power: Array  # (pings, samples): the object's echo power over the seabed's
    hidden: Array  # (pings, samples): the share of the seabed that it covers or shades, from 0 to 1


class _Surface(NamedTuple):
    """The corners of an object's facets. Rows are slices along track, and columns run away from the sonar."""

    ground_m: Array  # (columns,) ground range
    height_m: Array  # (slices, columns) above the seabed
    inside: Array  # (slices, columns) bool: whether it is on the object
    below_m: Array  # (slices, columns) below the sonar
    horizon: Array  # (slices, columns) the largest angle from the vertical up to here, in radians


def reach_m(shape: Shape, beam_m: float) -> float:
    """How far along track from its centre an object shows."""
    return shape.radius_m + beam_m


def render(shape: Shape, view: View, pings_m: Array) -> Echo:
    """The object's mark on pings at `pings_m`: (pings,) distances along track from its centre."""
    half = math.ceil(shape.radius_m / FACET_M) + 1
    offsets_m = np.arange(-half, half + 1) * FACET_M
    surface = _surface_of(shape, view, offsets_m)
    slices, arrivals, energy = _facet_echoes(shape, view, surface)
    hidden_from, hidden_to = _hidden_samples(view, surface)
    on_object = surface.inside.max(axis=1)  # (slices,) bool

    # The samples that the echo and the shadow reach, with room for the pulse to blur them.
    pulse_samples = max(PULSE_M / view.sample_m, MIN_PULSE_SAMPLES)
    nearest = arrivals.min(initial=hidden_from[on_object].min(initial=view.samples))
    farthest = hidden_to[on_object].max(initial=0)
    first = int(np.clip(nearest - 3 * pulse_samples, 0, view.samples - 1))
    count = int(np.clip(farthest + 3 * pulse_samples + 1, first + 1, view.samples)) - first

    samples = first + np.arange(count)
    overlap = np.minimum(hidden_to[:, None], samples + 1) - np.maximum(hidden_from[:, None], samples)
    hidden = on_object[:, None] * np.clip(overlap, 0, 1)

    columns = np.floor(arrivals).astype(int) - first
    point_energy = energy[:, None] / POINTS_PER_FACET * ((columns >= 0) & (columns < count))
    cells = slices[:, None] * count + np.clip(columns, 0, count - 1)
    power = np.bincount(cells.ravel(), point_energy.ravel(), hidden.size).reshape(hidden.shape) / _seabed_energy(view)

    beam = _beam_weights(view.beam_m, pings_m, offsets_m)
    power, hidden = gaussian_filter1d(beam @ np.array([power, hidden]), pulse_samples)
    return Echo(first, power, np.minimum(hidden, 1))


def _surface_of(shape: Shape, view: View, offsets_m: Array) -> _Surface:
    height_m, inside = shape.surface(offsets_m[:, None], offsets_m[None, :])
    ground_m = np.maximum(view.ground_range_m + offsets_m, 0.01)
    below_m = np.maximum(view.altitude_m - height_m, 0.05)
    horizon = np.maximum.accumulate(np.arctan2(ground_m, below_m), axis=1)
    return _Surface(ground_m, height_m, inside, below_m, horizon)


def _facet_echoes(shape: Shape, view: View, surface: _Surface) -> tuple[Array, Array, Array]:
    """Of each facet that the sound reaches: its slice (N,), the fractional samples at which its echo arrives
    (N, POINTS_PER_FACET), and its energy (N,)."""
    # A facet catches the sound between its own angle from the vertical and the largest one before it.
    caught = np.diff(surface.horizon, axis=1)
    slices, facets = np.nonzero((caught > 0) & (surface.inside[:, 1:] | surface.inside[:, :-1]))
    near_corner = slices, facets
    far_corner = slices, facets + 1

    slant_m = np.hypot(surface.ground_m, surface.below_m)
    slope_across = (np.diff(surface.height_m, axis=1) / FACET_M)[near_corner]
    slope_along = np.gradient(surface.height_m, FACET_M, axis=0)[far_corner]
    towards_sonar = (surface.ground_m[facets + 1] * slope_across + surface.below_m[far_corner]) / slant_m[far_corner]
    cos_incidence = np.clip(towards_sonar / np.sqrt(1 + slope_across**2 + slope_along**2), 0, 1)
    scattering = ROUGHNESS + cos_incidence
    if shape.is_mine:
        scattering += GLINT * cos_incidence**GLINT_SHARPNESS
    energy = caught[near_corner] * shape.reflectivity * scattering

    points = (np.arange(POINTS_PER_FACET) + 0.5) / POINTS_PER_FACET
    arrival_m = slant_m[near_corner][:, None] + (slant_m[far_corner] - slant_m[near_corner])[:, None] * points
    # An echo lands in the sample of the seabed that has the same slant range.
    arrivals = view.sample_of(np.sqrt(np.maximum(arrival_m**2 - view.altitude_m**2, 0)))
    return slices, arrivals, energy


def _hidden_samples(view: View, surface: _Surface) -> tuple[Array, Array]:
    """For each slice, in fractional samples: the object's near edge, and its far edge or the end of its shadow."""
    near_edge_m = surface.ground_m[surface.inside.argmax(axis=1)] - FACET_M
    far_edge_m = surface.ground_m[::-1][surface.inside[:, ::-1].argmax(axis=1)]
    shadow_end_m = view.altitude_m * np.tan(np.where(surface.inside, surface.horizon, 0).max(axis=1))
    return view.sample_of(near_edge_m), view.sample_of(np.maximum(shadow_end_m, far_edge_m))


def _beam_weights(beam_m: float, pings_m: Array, slices_m: Array) -> Array:
    """(pings, slices): the share of each ping's Gaussian beam that falls on each slice."""
    sigma_m = max(beam_m / FWHM_SIGMAS, FACET_M)
    return np.exp(-0.5 * ((pings_m[:, None] - slices_m) / sigma_m) ** 2) * FACET_M / (sigma_m * math.sqrt(2 * math.pi))


def _seabed_energy(view: View) -> float:
    """What one sample of level seabed returns at the object's range, in the units of a facet's energy."""
    slant_m = math.hypot(view.ground_range_m, view.altitude_m)
    ground_m = view.sample_m * (slant_m / view.ground_range_m if view.slant else 1.0)
    return ground_m * view.altitude_m / slant_m**2 * (ROUGHNESS + view.altitude_m / slant_m)
