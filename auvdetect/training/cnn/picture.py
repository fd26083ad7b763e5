"""One side of a waterfall over a random seabed, through a random sonar at a range of 20 to 150 m."""

import io
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from auvdetect.jit import kernel
from auvdetect.records import Array, Swath
from auvdetect.training.cnn.noise import PIXEL_M, RANGE_M, SIZE, X, bell, field, spread, wobble
from auvdetect.training.cnn.seabed import MADE, wide_seabed

RANGES_M = (20.0, 150.0)
# This share of the pictures are screen images at 30 m, as labelled data mostly is. The rest are pings as logged.
DISPLAYED = 0.5
# This many pictures in a row view the same seabeds, from other altitudes and through other sonars.
FAMILY = 12


class Picture(NamedTuple):
    """`seen` has the class of object at each place, in pixels of `PIXEL_M` along track and in slant range."""

    swath: Swath
    seen: Array


@kernel
def _trace(height: Array, reflectivity: Array, label: Array, altitude: Array, sharpness: float) -> tuple[Array, Array]:
    """Echo power by slant range, 1 for a flat seabed; and the class of the object at each range."""
    power, seen, columns = np.zeros(height.shape, np.float32), np.zeros(height.shape, np.uint8), height.shape[1]
    for y in range(SIZE):
        horizon, before = 0.0, altitude[y] - height[y, 0]
        for x in range(1, columns):
            ground, below = x * PIXEL_M, max(altitude[y] - height[y, x], 0.2)
            slant = np.sqrt(ground * ground + below * below)
            if slant < (columns - 1) * PIXEL_M:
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
                    if at < columns - 1:
                        power[y, int(at)] += energy * (1 - at % 1) / 3
                        power[y, int(at) + 1] += energy * (at % 1) / 3
            before = slant
    return power, seen


def _ring(random: Generator, power: Array, seen: Array) -> None:
    """Hollow objects echo again into their own shadows, and strong echoes leak into the beam's side lobes."""
    made, lag, decay = power * (seen == MADE), random.integers(3, 10), random.uniform(0.2, 0.8)
    made *= spread(random, 1, 4)
    for k in range(1, random.integers(4, 8)):
        power[:, k * lag :] += (decay * random.uniform(0.8, 1.1)) ** k * made[:, : -k * lag]
    np.maximum(power, made, out=power)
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


def _surface(random: Generator, slant_m: Array) -> Array:
    depth = random.uniform(0.17, 0.97) * float(slant_m[-1]) + spread(random, 0.05, 1) * wobble(random, 40)
    echo = np.zeros((SIZE, len(slant_m)), np.float32)
    for _ in range(random.integers(1, 4)):
        line = depth + spread(random, 0.01, 0.2) * wobble(random, random.uniform(2, 8))
        strength = spread(random, 1, 20) * np.exp(random.random() * wobble(random, random.uniform(1, 8)))
        echo += strength * bell((slant_m - line) / spread(random, 0.03, 0.1))
    return echo


def _second_path(random: Generator, power: Array) -> None:
    """Sound that has bounced off the surface brings a late, blurred copy of the seabed, which fills the shadows."""
    late = int(random.integers(15, 200))
    copy = ndimage.uniform_filter(power[:, :-late], int(random.integers(2, 12)))
    power[:, late:] += spread(random, 0.03, 0.4) * copy


def _curved(random: Generator, amplitude: Array, usual: tuple[float, float]) -> Array:
    """The echoes in decibels, through a gamma, or raised to a power within the `usual` bounds."""
    chance = random.random()
    if chance < 0.1:
        typical = float(np.median(amplitude[::4, amplitude.shape[1] // 3 :: 4]))
        return np.maximum(20 * np.log10(amplitude / typical + 1e-6) + random.uniform(18, 45), 0)
    return amplitude ** (spread(random, 0.25, 1.5) if chance < 0.35 else spread(random, *usual))


def _displayed(random: Generator, power: Array) -> Array:
    """Speckle, the display's curve and saturation, coarse sampling and compression."""
    grain = 0.3 if random.random() < 0.6 else 0.7
    speckle = (field(random, grain) ** 2 + field(random, grain) ** 2) / 2
    grey = _curved(random, np.sqrt(np.maximum(power * (1 + (speckle - 1) / spread(random, 1, 3.5)), 0)), (0.7, 1.7))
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


def _resized(values: Array, columns: int, how: Image.Resampling) -> Array:
    return np.array(Image.fromarray(values.astype(np.float32)).resize((columns, len(values)), how))


def _logged(random: Generator, power: Array, range_m: float) -> tuple[Array, float]:
    """Pings and their spacing. The beam widens with range, and the echo's return limits the rate of pings."""
    spacing_m = min(random.uniform(1, 2.2) / (min(750 / range_m, 25) * random.uniform(0.75, 1)), 0.45)
    samples = int(random.choice([count for count in (256, 512, 512, 1024, 1024, 2048) if range_m / count <= 0.45]))
    power = _resized(power, min(samples, power.shape[1]), Image.Resampling.BOX)
    opening, aperture_m = np.radians(spread(random, 0.15, 0.6)), spread(random, 0.04, 0.2)
    pings = np.arange(int(RANGE_M / spacing_m))
    offsets_m = ((np.arange(SIZE) + 0.5) * PIXEL_M - (pings[:, None] + 0.5) * spacing_m).astype(np.float32)
    bands = []
    for i, band in enumerate(np.array_split(power, 4, axis=1)):
        weights = bell(offsets_m / float(np.hypot(aperture_m, opening * range_m * (i + 0.5) / 4) / 2.355 + 0.01))
        bands.append(weights / weights.sum(axis=1, keepdims=True) @ band)
    power = _resized(np.hstack(bands), samples, Image.Resampling.BILINEAR)
    # A sonar that averages before it logs has less speckle, and one that samples finer than its pulse has coarser.
    looks, grain = 1 if random.random() < 0.6 else spread(random, 1, 5), (random.uniform(0, 0.8), random.uniform(0, 1))
    waves = random.standard_normal((2, *power.shape), np.float32)
    if random.random() < 0.4:
        waves = ndimage.gaussian_filter(waves, (0, *grain), truncate=2)
    speckle = (waves**2).sum(axis=0)
    amplitude = np.sqrt(np.maximum(power * (1 + (speckle / speckle.mean() - 1) / looks**0.5), 0))
    amplitude = _curved(random, amplitude, (0.85, 1.2))
    amplitude *= 3000 / float(np.median(amplitude[::4, samples // 3 :: 4]))
    return np.minimum(amplitude, 65535).astype(np.uint16), spacing_m


def picture(seed: int, share_displayed: float = DISPLAYED) -> Picture:
    """30 m of track."""
    random = np.random.default_rng(seed)
    displayed = random.random() < share_displayed
    columns = (
        SIZE
        if displayed
        else round(RANGES_M[0] * (RANGES_M[1] / RANGES_M[0]) ** random.triangular(0, 0.3, 1.2) / PIXEL_M)
    )
    columns = min(columns, round(RANGES_M[1] / PIXEL_M))
    bed, range_m = wide_seabed(random, seed // FAMILY, columns), columns * PIXEL_M
    slant_m, scale = np.arange(columns, dtype=np.float32) * np.float32(PIXEL_M), columns / SIZE
    altitude = scale * spread(random, 2.2, 11 if random.random() < 0.6 else 6) + spread(random, 0.02, 0.3) * wobble(
        random, 30
    )
    altitude = np.maximum(altitude + spread(random, 0.01, 0.1) * wobble(random, random.uniform(3, 9)), 1.5)
    power, seen = _trace(bed.height, bed.reflectivity, bed.label, altitude[:, 0].copy(), random.uniform(0, 0.7))
    if random.random() < 0.25:
        _ring(random, power, seen)
    power *= _resized(_beam(random, altitude / scale), columns, Image.Resampling.BILINEAR)
    if random.random() < 0.15:
        _second_path(random, power)
    if random.random() < 0.3:
        power += _surface(random, slant_m)
    if random.random() < 0.4:
        # Yaw stretches and squeezes the far range.
        shift = spread(random, 0.5, 5) * wobble(random, random.uniform(3, 12)) * (slant_m / range_m)
        rows = np.clip(np.arange(SIZE)[:, None] + np.rint(shift).astype(int), 0, SIZE - 1)
        power, seen = np.take_along_axis(power, rows, 0), np.take_along_axis(seen, rows, 0)
    in_water = np.where(altitude < slant_m, np.float32(1), np.float32(0.3))
    power += spread(random, 0.003, 0.25 if displayed else 0.12) * (0.3 + (slant_m / scale / 20) ** 2) * in_water
    if displayed:
        blur = spread(random, 0.3, 1.5), spread(random, 0.3, 0.9)
        echoes = _displayed(random, ndimage.gaussian_filter(power, blur, truncate=2.5))
        spacing_m = RANGE_M / len(echoes)
    else:
        echoes, spacing_m = _logged(random, power, range_m)
    return Picture(Swath(port=echoes, range_m=range_m, ping_spacing_m=spacing_m), seen)
