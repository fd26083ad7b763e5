"""The echo and the shadow of one object on a level seabed, as a side-scan sonar would record them."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from auvdetect.detect.planting.shapes import Shape
from auvdetect.records import Array

FACET_M = 0.05
# A surface scatters by Lambert's law, plus this much at any angle: no real one goes dark at grazing incidence.
ROUGHNESS = 0.1
# A casing also mirrors the sound where it faces the sonar: the strength, and the power of the cosine that narrows it.
GLINT, GLINT_SHARPNESS = 2.0, 20
# The standard deviation of the shortest pulse that is assumed, in range.
PULSE_M = 0.025
# A steep facet spans many samples, so its echo is laid down at several points.
_POINTS = (np.arange(4) + 0.5) / 4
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
    """Pings x samples from `first_sample`: the object's echo power over the seabed's, and the seabed's hidden share."""

    first_sample: int
    power: Array
    hidden: Array


def reach_m(shape: Shape, beam_m: float) -> float:
    """How far along track from its centre an object shows."""
    return shape.radius_m + beam_m


def render(shape: Shape, view: View, pings_m: Array) -> Echo:
    """`pings_m` are the pings' distances along track from the object's centre."""
    altitude_m, half = view.altitude_m, math.ceil(shape.radius_m / FACET_M) + 1
    offsets = np.arange(-half, half + 1) * FACET_M
    height, inside = shape.surface(offsets[:, None], offsets[None, :])
    ground = np.maximum(view.ground_range_m + offsets, 0.01)
    below = np.maximum(altitude_m - height, 0.05)
    slant = np.hypot(ground, below)

    # A facet catches the sound between its own angle from the vertical and the largest one before it.
    horizon = np.maximum.accumulate(np.arctan2(ground, below), axis=1)
    caught = np.diff(horizon, axis=1)
    rise, tilt = np.diff(height, axis=1) / FACET_M, np.gradient(height, FACET_M, axis=0)[:, 1:]
    slices, facets = np.nonzero((caught > 0) & (inside[:, 1:] | inside[:, :-1]))
    lit, ends = (slices, facets), (slices, facets + 1)
    facing = (ground[facets + 1] * rise[lit] + below[ends]) / slant[ends] / np.sqrt(1 + rise[lit] ** 2 + tilt[lit] ** 2)
    facing = np.clip(facing, 0, 1)
    energy = caught[lit] * shape.reflectivity * (ROUGHNESS + facing + shape.is_mine * GLINT * facing**GLINT_SHARPNESS)

    arrives = slant[lit][:, None] + (slant[ends] - slant[lit])[:, None] * _POINTS
    places = view.sample_of(np.sqrt(np.maximum(arrives**2 - altitude_m**2, 0)))
    # The seabed is hidden from the object's near edge to its far edge or to the end of its shadow.
    near = view.sample_of(ground[inside.argmax(axis=1)] - FACET_M)
    shadow_end = altitude_m * np.tan(np.where(inside, horizon, 0).max(axis=1))
    far = view.sample_of(np.maximum(shadow_end, ground[len(ground) - 1 - inside[:, ::-1].argmax(axis=1)]))
    crossed = inside.max(axis=1)

    pulse = max(PULSE_M / view.sample_m, 0.4)
    first = int(np.clip(places.min(initial=near[crossed].min(initial=view.samples)) - 3 * pulse, 0, view.samples - 1))
    count = int(np.clip(far[crossed].max(initial=0) + 3 * pulse + 1, first + 1, view.samples)) - first
    edges = first + np.arange(count)
    hidden = crossed[:, None] * np.clip(np.minimum(far[:, None], edges + 1) - np.maximum(near[:, None], edges), 0, 1)
    columns = np.floor(places).astype(int) - first
    shares = energy[:, None] / len(_POINTS) * ((columns >= 0) & (columns < count))
    cells = slices[:, None] * count + np.clip(columns, 0, count - 1)
    power = np.bincount(cells.ravel(), shares.ravel(), hidden.size).reshape(hidden.shape) / _seabed_energy(view)

    sigma_m = max(view.beam_m / FWHM_SIGMAS, FACET_M)
    beam = np.exp(-0.5 * ((pings_m[:, None] - offsets) / sigma_m) ** 2) * FACET_M / (sigma_m * math.sqrt(2 * math.pi))
    power, hidden = gaussian_filter1d(beam @ np.array([power, hidden]), pulse, axis=2, mode="nearest")
    return Echo(first, power, np.minimum(hidden, 1))


def _seabed_energy(view: View) -> float:
    """What one sample of level seabed returns at the object's range, in the units of a facet's energy."""
    slant_m = math.hypot(view.ground_range_m, view.altitude_m)
    ground_m = view.sample_m * (slant_m / view.ground_range_m if view.slant else 1.0)
    return ground_m * view.altitude_m / slant_m**2 * (ROUGHNESS + view.altitude_m / slant_m)
