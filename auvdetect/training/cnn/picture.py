"""One side of a waterfall over a random seabed, through a random sonar."""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from auvdetect.jit import kernel
from auvdetect.training.cnn.noise import PIXEL_M, RANGE_M, SIZE, Array, X, bell, field, spread, wobble
from auvdetect.training.cnn.seabed import MADE, random_seabed


@kernel
def _trace(height: Array, reflectivity: Array, label: Array, altitude: Array, sharpness: float) -> tuple[Array, Array]:
    """Echo power by slant range, 1 for a flat seabed; and the class of the object at each range."""
    power, seen = np.zeros((SIZE, SIZE), np.float32), np.zeros((SIZE, SIZE), np.uint8)
    for y in range(SIZE):
        horizon, before = 0.0, altitude[y] - height[y, 0]
        for x in range(1, SIZE):
            ground, below = x * PIXEL_M, max(altitude[y] - height[y, x], 0.2)
            slant = np.sqrt(ground * ground + below * below)
            if slant < RANGE_M - PIXEL_M:
                seen[y, int(slant / PIXEL_M)] = max(seen[y, int(slant / PIXEL_M)], label[y, x])
            if ground / below > horizon:
                across = (height[y, x] - height[y, x - 1]) / PIXEL_M
                along = (height[min(y + 1, SIZE - 1), x] - height[max(y - 1, 0), x]) / (2 * PIXEL_M)
                facing = max((across * ground + below) / slant / np.sqrt(1 + across**2 + 0.3 * along**2), 0.0)
                # A facet returns in proportion to the angle that it fills, and more when it faces the sonar.
                energy = (ground / below - horizon) * below**2 / altitude[y] / PIXEL_M * max(ground / slant, 0.1)
                energy *= reflectivity[y, x] * (
                    1 - sharpness + sharpness * (facing + 0.1) / (altitude[y] / slant + 0.1)
                )
                horizon = ground / below
                for part in (0.17, 0.5, 0.83):
                    at = (slant + (before - slant) * part) / PIXEL_M - 0.5
                    if at < SIZE - 1:
                        power[y, int(at)] += energy * (1 - at % 1) / 3
                        power[y, int(at) + 1] += energy * (at % 1) / 3
            before = slant
    return power, seen


def _ring(random: Generator, power: Array, seen: Array) -> None:
    """Hollow objects echo again into their own shadows, and strong echoes leak into the beam's side lobes."""
    made, lag = power * (seen == MADE), random.integers(3, 10)
    for k in (1, 2, 3):
        power[:, k * lag :] += random.uniform(0.2, 0.6) ** k * made[:, : -k * lag]
    power += spread(random, 0.02, 0.3) * ndimage.uniform_filter1d(made, random.integers(15, 60), axis=0)


def _beam(random: Generator, altitude: Array) -> Array:
    """Side lobes near nadir, the first return, and what roll and gain do to them."""
    roll = spread(random, 0.003, 0.06) * wobble(random, random.uniform(2, 10))
    off_nadir = np.arccos(np.minimum(altitude / (X + PIXEL_M / 2), 1)) + roll
    steep = np.cos(off_nadir)
    lobes = np.sin(off_nadir * random.uniform(5, 16) + random.uniform(0, 3)) ** 2
    lobes *= random.uniform(0, 0.9) * np.clip((random.uniform(0.7, 1.15) - off_nadir) * 4, 0, 1)
    level = random.uniform(-1, 2) * steep + roll * (random.uniform(-8, 8) + random.uniform(-15, 15) * steep)
    level += random.uniform(-1.5, 2) * bell(off_nadir / random.uniform(0.2, 0.45))
    level += spread(random, 0.01, 0.25) * wobble(random, random.uniform(0.5, 3)) * (1 + 0.5 * field(random, 25))
    level += spread(random, 0.02, 0.4) * wobble(random, random.uniform(2, 7)) * bell((steep - 0.6) / 0.2)
    return (1 - lobes) * np.exp(level)


def _surface(random: Generator) -> Array:
    depth, echo = random.uniform(5, 29) + spread(random, 0.05, 1) * wobble(random, 40), np.zeros_like(X)
    for _ in range(random.integers(1, 4)):
        line = depth + spread(random, 0.01, 0.2) * wobble(random, random.uniform(2, 8))
        strength = spread(random, 1, 20) * np.exp(random.random() * wobble(random, random.uniform(1, 8)))
        echo += strength * bell((X - line) / spread(random, 0.03, 0.1))
    return echo


def _record(random: Generator, power: Array) -> Array:
    """Speckle, the display's curve and saturation, coarse sampling and compression."""
    grain = 0.3 if random.random() < 0.6 else 0.7
    speckle = (field(random, grain) ** 2 + field(random, grain) ** 2) / 2
    grey = np.maximum(power * (1 + (speckle - 1) / spread(random, 1, 3.5)), 0) ** spread(random, 0.35, 0.85)
    grey *= spread(random, 25, 110) / float(np.median(grey[::4, 160::4]))
    image = Image.fromarray(np.minimum(grey, 255).astype(np.uint8))
    if random.random() < 0.5:
        coarse = int(random.integers(170, 280))
        size = (coarse, coarse) if random.random() < 0.7 else (SIZE, int(random.integers(130, 300)))
        image = image.resize(size, Image.Resampling.BILINEAR)
    if random.random() < 0.6:
        packed = io.BytesIO()
        image.save(packed, "JPEG", quality=int(random.integers(65, 95)))
        return np.array(Image.open(packed))
    return np.array(image)


def picture(seed: int) -> tuple[Array, Array]:
    """An 8-bit picture of 30 m by 30 m, near to far; and the class of object at each of `SIZE` x `SIZE` places."""
    random = np.random.default_rng(seed)
    bed = random_seabed(random)
    altitude = spread(random, 2.2, 7) + spread(random, 0.02, 0.3) * wobble(random, 30)
    altitude = np.maximum(altitude + spread(random, 0.01, 0.1) * wobble(random, random.uniform(3, 9)), 1.5)
    power, seen = _trace(bed.height, bed.reflectivity, bed.label, altitude[:, 0].copy(), random.uniform(0, 0.7))
    if random.random() < 0.25:
        _ring(random, power, seen)
    power *= _beam(random, altitude)
    if random.random() < 0.3:
        power += _surface(random)
    if random.random() < 0.4:
        # Yaw stretches and squeezes the far range.
        shift = spread(random, 0.5, 5) * wobble(random, random.uniform(3, 12)) * (X / RANGE_M)
        rows = np.clip(np.arange(SIZE)[:, None] + np.rint(shift).astype(int), 0, SIZE - 1)
        power, seen = np.take_along_axis(power, rows, 0), np.take_along_axis(seen, rows, 0)
    power = ndimage.gaussian_filter(power, (spread(random, 0.3, 1.5), spread(random, 0.3, 0.9)), truncate=2.5)
    in_water = np.where(altitude < X, np.float32(1), np.float32(0.3))
    power += spread(random, 0.003, 0.25) * (0.3 + (X / 20) ** 2) * in_water
    return _record(random, power), seen
