"""The echo and the shadow of one object on a level seabed, as a side-scan sonar would record them.

The object is cut across track into thin slices, and each slice into facets. Each slice's echo and shadow are worked
out by rays. The beam then blurs them along track, and the pulse blurs them in range.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from auvdetect.detect.planting.shapes import Shape
from auvdetect.jit import inline, loops, step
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
# A Gaussian's full width at half maximum, in standard deviations, and how many of them a blur reaches.
FWHM_SIGMAS = 2.355
BLUR_SIGMAS = 3.5

# What the kernel must know of an object's place and of the sonar. Ranges are those of the first corner and sample.
_SCENE = np.dtype(
    [
        (name, "f8")
        for name in ("ground_m", "altitude_m", "below_m", "start_m", "sample_m", "strength", "glint")
    ]
)  # fmt: skip
Scene = Any  # one element of that type, whose fields a kernel reads as attributes


class View(NamedTuple):
    """Where an object lies and how the sonar samples it. `slant` says whether samples are in slant range."""

    ground_range_m: float
    altitude_m: float
    beam_m: float  # the width along track at half power
    start_m: float
    sample_m: float
    samples: int
    slant: bool

    def sample_of(self, ground_m: float) -> float:
        """Where the seabed at this ground range lies in a ping, in samples and their fractions."""
        return (math.hypot(ground_m, self.altitude_m if self.slant else 0.0) - self.start_m) / self.sample_m


class Echo(NamedTuple):
    """An object's mark on the pings, from `first_sample` outward."""

    first_sample: int
    power: Array  # (pings, samples) float32: the object's echo power over the seabed's
    hidden: Array  # (pings, samples) float32: the share of the seabed that it covers or shades, from 0 to 1


class _Relief(NamedTuple):
    """The corners of an object's facets, with a rim of seabed. Rows are slices, and columns run away from the sonar."""

    height_m: Array  # (slices, columns) above the seabed
    inside: Array  # (slices, columns) bool: whether it is on the object
    first_slice_m: float  # along track from its centre
    near_m: float  # the first and the last column, across track from its centre
    far_m: float
    top_m: float


def reach_m(shape: Shape, beam_m: float) -> float:
    """How far along track from its centre an object shows."""
    return shape.radius_m + beam_m


def render(shape: Shape, view: View, pings_m: Array) -> Echo:
    """The object's mark on pings at `pings_m`: (pings,) distances along track from its centre."""
    relief = _relief_of(shape)
    pulse = _pulse_weights(view.sample_m)
    margin = len(pulse) // 2
    first, stop = _samples_reached(relief, view, margin)
    scene = (
        view.ground_range_m + relief.near_m,
        view.altitude_m,
        view.altitude_m if view.slant else 0.0,
        view.start_m + (first - margin) * view.sample_m,
        view.sample_m,
        shape.reflectivity / _seabed_energy(view),
        GLINT if shape.is_mine else 0.0,
    )
    by_slice = np.zeros((2, len(relief.height_m), stop - first + 2 * margin), np.float32)
    _trace(np.array([scene], _SCENE), relief.height_m, relief.inside, by_slice)

    by_ping = np.zeros((2, len(pings_m), stop - first), np.float32)
    beam_sigma = max(view.beam_m / FWHM_SIGMAS / FACET_M, 1.0)
    scratch = np.empty(by_slice.shape[2], np.float32)
    _blur(by_slice, (pings_m - relief.first_slice_m) / FACET_M, beam_sigma, pulse, scratch, by_ping)
    return Echo(first, by_ping[0], by_ping[1])


@lru_cache(maxsize=128)
def _relief_of(shape: Shape) -> _Relief:
    half = math.ceil(shape.radius_m / FACET_M) + 1
    offsets_m = np.arange(-half, half + 1) * FACET_M
    height_m, inside = shape.surface(offsets_m[:, None], offsets_m[None, :])
    slices, columns = (_with_rim(inside.max(axis=axis)) for axis in (1, 0))
    near_m, far_m = offsets_m[[columns.start, columns.stop - 1]].tolist()
    height_m, inside = height_m[slices, columns].copy(), inside[slices, columns].copy()
    return _Relief(height_m, inside, float(offsets_m[slices.start]), near_m, far_m, float(height_m.max()))


def _with_rim(is_on_object: Array) -> slice:
    """From the element before the first true one to that after the last; everything if none is true."""
    first, from_end = int(is_on_object.argmax()), int(is_on_object[::-1].argmax())
    return slice(max(first - 1, 0), len(is_on_object) - max(from_end - 1, 0))


@lru_cache(maxsize=16)
def _pulse_weights(sample_m: float) -> Array:
    sigma = max(PULSE_M / sample_m, MIN_PULSE_SAMPLES)
    radius = int(BLUR_SIGMAS * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return (weights / weights.sum()).astype(np.float32)


def _samples_reached(relief: _Relief, view: View, margin: int) -> tuple[int, int]:
    """The first sample that the echo or the shadow can reach, and the one after the last."""
    top_below_m = max(view.altitude_m - relief.top_m, 0.05)
    near_m = max(view.ground_range_m + relief.near_m, 0.0)
    first_echo_m = math.sqrt(max(near_m**2 + top_below_m**2 - view.altitude_m**2, 0.0))
    shadow_end_m = (view.ground_range_m + relief.far_m) * view.altitude_m / top_below_m
    first = min(max(int(view.sample_of(first_echo_m)) - margin, 0), view.samples - 1)
    return first, min(max(int(view.sample_of(shadow_end_m)) + margin + 1, first + 1), view.samples)


def _seabed_energy(view: View) -> float:
    """What one sample of level seabed returns at the object's range, in the units of a facet's energy."""
    slant_m = math.hypot(view.ground_range_m, view.altitude_m)
    ground_m = view.sample_m * (slant_m / view.ground_range_m if view.slant else 1.0)
    return ground_m * view.altitude_m / slant_m**2 * (ROUGHNESS + view.altitude_m / slant_m)


@loops
def _trace(scenes: Array, height_m: Array, inside: Array, out: Array) -> None:
    """Fill `out`, (2, slices, samples) zeros, with each slice's echo power and with the share that it hides."""
    scene = scenes[0]
    for row in range(1, len(height_m) - 1):
        # The tangent of the largest angle from the vertical so far. Whatever lies under it is in shadow.
        horizon = _ground_m(scene, 0) / _below_m(scene, height_m[row, 0])
        near_edge_m, hidden_to_m = math.inf, 0.0
        for column in range(1, height_m.shape[1]):
            ground_m = _ground_m(scene, column)
            tangent = ground_m / _below_m(scene, height_m[row, column])
            if tangent > horizon:
                if inside[row, column] or inside[row, column - 1]:
                    caught_rad = (tangent - horizon) / (1 + tangent * horizon)
                    _add_facet_echo(scene, height_m, row, column, caught_rad, out[0, row])
                horizon = tangent
            if inside[row, column]:
                near_edge_m = min(near_edge_m, ground_m - FACET_M)
                hidden_to_m = max(ground_m, scene.altitude_m * horizon)
        if hidden_to_m > 0:
            start, stop = _sample_of(scene, near_edge_m**2), _sample_of(scene, hidden_to_m**2)
            for sample in range(max(int(start), 0), min(int(stop) + 1, out.shape[2])):
                out[1, row, sample] = max(min(stop, sample + 1.0) - max(start, float(sample)), 0.0)


@step
def _add_facet_echo(scene: Scene, height_m: Array, row: int, column: int, caught_rad: float, power: Array) -> None:
    """Of the facet that ends at this corner, and catches the sound within the angle `caught_rad`."""
    ground_m, below_m = _ground_m(scene, column), _below_m(scene, height_m[row, column])
    far_slant_m = math.sqrt(ground_m**2 + below_m**2)
    near_slant_m = math.sqrt(_ground_m(scene, column - 1) ** 2 + _below_m(scene, height_m[row, column - 1]) ** 2)
    slope_across = (height_m[row, column] - height_m[row, column - 1]) / FACET_M
    slope_along = (height_m[row + 1, column] - height_m[row - 1, column]) / (2 * FACET_M)
    towards_sonar = (ground_m * slope_across + below_m) / far_slant_m
    cos_incidence = min(max(towards_sonar / math.sqrt(1 + slope_across**2 + slope_along**2), 0.0), 1.0)
    energy = caught_rad * scene.strength * (ROUGHNESS + cos_incidence + scene.glint * cos_incidence**GLINT_SHARPNESS)
    for point in range(POINTS_PER_FACET):
        slant_m = near_slant_m + (far_slant_m - near_slant_m) * (point + 0.5) / POINTS_PER_FACET
        # An echo lands in the sample of the seabed that has the same slant range.
        sample = _sample_of(scene, max(slant_m**2 - scene.altitude_m**2, 0.0))
        if 0 <= sample < len(power):
            power[int(sample)] += energy / POINTS_PER_FACET


@inline
def _ground_m(scene: Scene, column: int) -> float:
    return max(scene.ground_m + column * FACET_M, 0.01)


@inline
def _below_m(scene: Scene, height_m: float) -> float:
    return max(scene.altitude_m - height_m, 0.05)


@inline
def _sample_of(scene: Scene, squared_ground_m: float) -> float:
    return (math.sqrt(squared_ground_m + scene.below_m**2) - scene.start_m) / scene.sample_m


@loops
def _blur(by_slice: Array, centres: Array, beam_sigma: float, pulse: Array, scratch: Array, by_ping: Array) -> None:
    """Add to each ping the slices in its Gaussian beam, blurred by the pulse. `centres` and the beam are in slices."""
    for ping in range(len(centres)):
        first = max(int(centres[ping] - BLUR_SIGMAS * beam_sigma) + 1, 0)
        stop = min(int(centres[ping] + BLUR_SIGMAS * beam_sigma) + 1, by_slice.shape[1])
        for layer in range(2 if stop > first else 0):
            for sample in range(len(scratch)):
                scratch[sample] = 0
            for row in range(first, stop):
                weight = math.exp(-0.5 * ((row - centres[ping]) / beam_sigma) ** 2)
                _add_scaled(scratch, by_slice[layer, row], weight / (beam_sigma * math.sqrt(2 * math.pi)))
            for tap in range(len(pulse)):
                _add_scaled(by_ping[layer, ping], scratch[tap:], float(pulse[tap]))


@inline
def _add_scaled(total: Array, values: Array, factor: float) -> None:
    for i in range(len(total)):
        total[i] += np.float32(factor) * values[i]
