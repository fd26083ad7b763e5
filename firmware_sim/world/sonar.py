"""A 900 kHz side-scan sonar: beam, gain, noise, multipath and surface echo around the ray tracer."""

import math

import numpy as np
from numpy.typing import NDArray

from auvdetect.records import SIDES
from firmware_sim.world import rays
from firmware_sim.world.ground import Ground
from firmware_sim.world.settings import Settings, random_source
from firmware_sim.world.track import Wander

Array = NDArray[np.float64]

TILT_DEG = 22.0
FIRST_NULL_DEG = 58.0  # off the axis; the main lobe is 44 degrees wide at half power, one way
SIDE_LOBE_FLOOR = 0.012
BEAM_WIDTH_DEG = 0.35  # along the track, two-way, at half power
NEAR_FIELD_WIDTH_M = 0.08
SEABED_COUNTS = 6000.0  # rms amplitude of level sand at half range
NOISE_DB = -15.0  # receiver noise against level sand, at full range
SURFACE_DB = 3.0
MAX_NEIGHBOURS = 12
FULL_SCALE = 65_535


class Sonar:
    def __init__(self, settings: Settings, ground: Ground) -> None:
        self._settings, self._ground, self._seabed = settings, ground, ground.seabed
        self._bin_m = settings.range_m / settings.samples
        self._slant_m = (np.arange(settings.samples) + 0.5) * self._bin_m
        self._step_m = min(max(self._bin_m, 0.025), 0.05)
        self._steps = math.ceil(settings.range_m / self._step_m / rays.STRIDE) * rays.STRIDE
        self._beam = _beam_pattern(np.linspace(-1, 1, 2049))

        # As in real sonars, the time-varied gain makes up for only part of the fall with range.
        gain = self._slant_m**1.6
        level = self._level_seabed(self._slant_m)
        gain *= SEABED_COUNTS**2 / (gain * level)[settings.samples // 2]
        self._gain, self._level = gain, level * gain
        noise = self._level[-1] * 10 ** (NOISE_DB / 10) * (0.03 + 0.97 * (self._slant_m / settings.range_m) ** 3)
        # Multipath arrives after the direct echo, so none of it gives the bottom away early.
        late = np.clip(self._slant_m / settings.altitude_m - 1.3, 0, 1)
        transmit = (6 * SEABED_COUNTS) ** 2 * np.exp(-self._slant_m / 0.04)
        multipath = late * self._level * 10 ** (settings.diffuse_path_db / 10)
        # A weak transducer loses its echoes, and keeps the receiver's noise.
        sensitivities = [10 ** (-settings.weak_side_db / 10) if side == settings.weak_side else 1.0 for side in SIDES]
        self._floors = [(noise + transmit + multipath * each).astype(np.float32) for each in sensitivities]
        self._spreads = [(self._along_track_weights() * gain * each).astype(np.float32) for each in sensitivities]

        levels = 2**rays.SPECKLE_BITS
        self._speckle = -np.log((np.arange(levels, dtype=np.float32) + 0.5) / levels)
        random = random_source(settings.seed, "sonar")
        self._waves = Wander.swaying(random, 0.12, 2, 7)
        self._surface_fading = Wander.swaying(random, 0.7, 0.3, 4)
        self._key = random.integers(2**63, dtype=np.uint64)
        self._curve = _display_curve(settings)

    def relief_m(self, x: Array, y: Array) -> Array:
        relief = np.empty(len(x))
        rays.relief_under(self._seabed.relief_m, x, y, relief)
        return relief

    def altitude_m(self, seconds: Array) -> Array:
        poses = self._ground.poses(seconds)
        return poses.z - self.relief_m(poses.x, poses.y)

    def ping(self, first: int, count: int) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
        """Port and starboard samples, near to far. A ping is the same whichever call renders it."""
        halo = len(self._spreads[0]) // 2
        seconds = np.arange(first - halo, first + count + halo) / self._settings.ping_rate_hz
        poses = self._ground.poses(seconds)
        reach_m = self._settings.range_m + 3
        near = self._ground.solids
        for axis, along in (("x", poses.x), ("y", poses.y)):
            near = near[(near[axis] > along.min() - reach_m) & (near[axis] < along.max() + reach_m)]
        depth_m = self._settings.depth_m + self._settings.altitude_m - poses.z + self._waves(seconds)
        sides = []
        for side, sign in enumerate((-1, 1)):
            aim = poses.yaw + sign * math.pi / 2, math.radians(TILT_DEG) + sign * poses.roll
            fan = np.column_stack([poses.x, poses.y, poses.z, *aim])
            energy = np.zeros((len(seconds), self._settings.samples), np.float32)
            rays.trace(self._seabed, near, fan, self._steps, self._step_m, self._beam, self._bin_m, energy)
            self._add_second_path(energy, depth_m, depth_m + poses.z)
            self._add_surface(energy, seconds, depth_m, sign * poses.roll)
            echoes = np.empty((count, self._settings.samples), np.uint16)
            keys = _scramble(self._key + np.arange(2 * first + side, 2 * (first + count), 2, dtype=np.uint64))
            rays.receive(energy, self._spreads[side], self._floors[side], self._speckle, keys, echoes)
            sides.append(echoes if self._curve is None else self._curve[echoes])
        return sides[0], sides[1]

    def _level_seabed(self, slant_m: Array) -> Array:
        """Energy in each sample from level, even sand at the planned altitude; held constant in the water column."""
        slant_m = np.maximum(slant_m, 1.1 * self._settings.altitude_m)
        grazing = np.arcsin(self._settings.altitude_m / slant_m)
        beam = _beam_pattern(np.sin(grazing - math.radians(TILT_DEG)))
        return np.tan(grazing) * self._bin_m / slant_m * (rays.DIFFUSE + np.sin(grazing)) * beam

    def _along_track_weights(self) -> Array:
        """How much of its neighbours' ground a ping hears, at each range."""
        spacing_m = self._settings.speed_mps / self._settings.ping_rate_hz
        sigma = np.hypot(NEAR_FIELD_WIDTH_M, self._slant_m * math.radians(BEAM_WIDTH_DEG)) / 2.355 / spacing_m
        halo = min(math.ceil(2 * sigma[-1]), MAX_NEIGHBOURS)
        weights = np.exp(-0.5 * (np.arange(-halo, halo + 1)[:, None] / sigma) ** 2)
        return weights / weights.sum(axis=0)

    def _add_second_path(self, energy: NDArray[np.float32], depth_m: Array, water_m: Array) -> None:
        """The seabed again, by one direct leg and one that the surface mirrors. It fills shadows, and brings its own.

        `energy` is (pings, samples); the vehicle's `depth_m` and the depth of the water are (pings,). Seabed at slant
        range r is at s = sqrt(r² + 4 depth water) from the vehicle's mirror image, and is heard at R = (r + s) / 2.
        So r = R - depth water / R, and nothing comes before R = water.
        """
        if self._settings.second_path_db is None:
            return
        source_m = self._slant_m - (depth_m * water_m)[:, None] / self._slant_m
        sources = np.clip(source_m / self._bin_m, 0, self._settings.samples - 1).astype(int)
        level = self._level / self._gain
        against_sand = np.take_along_axis(energy / level, sources, axis=1)
        energy += 10 ** (self._settings.second_path_db / 10) * against_sand * level

    def _add_surface(self, energy: NDArray[np.float32], seconds: Array, depth_m: Array, dip: Array) -> None:
        """The sea surface, heard through the side lobes: a wavering line at the vehicle's depth, with a short tail."""
        columns = (depth_m / self._bin_m).astype(int)[:, None] + np.arange(math.ceil(0.6 / self._bin_m))
        rows, taps = np.nonzero((columns >= 0) & (columns < self._settings.samples))
        columns = columns[rows, taps]
        strength = 10 ** (SURFACE_DB / 10) * np.exp(self._surface_fading(seconds) - 10 * dip)
        tail = np.exp(-taps * self._bin_m / 0.12)
        energy[rows, columns] += strength[rows] * tail * (self._level / self._gain)[columns]


def _beam_pattern(sine_off_axis: Array) -> Array:
    """Two-way power of a line array's vertical beam. Mounting and hull fill its nulls."""
    return np.sinc(sine_off_axis / math.sin(math.radians(FIRST_NULL_DEG))) ** 4 + SIDE_LOBE_FLOOR


def _display_curve(settings: Settings) -> NDArray[np.uint16] | None:
    """The level that is logged for each amplitude, or None if that is the amplitude. Full scale stays full scale."""
    amplitudes = np.arange(FULL_SCALE + 1)
    if settings.decibels:
        shares = np.log(np.maximum(amplitudes, 1)) / math.log(FULL_SCALE)
    elif settings.gamma != 1:
        shares = (amplitudes / FULL_SCALE) ** settings.gamma
    else:
        return None
    return np.round(FULL_SCALE * shares).astype(np.uint16)


def _scramble(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64, so that consecutive pings start unrelated random sequences."""
    keys = keys * np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ keys >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> np.uint64(31)
