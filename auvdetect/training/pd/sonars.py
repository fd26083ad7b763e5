"""Simulated pings of many sonars, as backgrounds to plant in. The simulator's list of its own objects is never read."""

import math

import numpy as np
from scipy.ndimage import gaussian_filter

import firmware_sim
from auvdetect.records import SIDES, Array, Swath

# Apart from the seeds of every benchmark.
FIRST_SEED = 910_000
TRACK_M = 180.0
# One line in four crosses a minefield, whose peaks must not be taken for those of rocky ground.
MINEFIELD_PER_KM2 = 5000


def background(number: int) -> Swath:
    """One line, at a setting drawn from `number`.

    Two in five get a stronger texture than the simulator's seabeds have. Half are recorded as a poorer sonar or an
    image would be.
    """
    random = np.random.default_rng([FIRST_SEED, number])

    def log_uniform(low: float, high: float) -> float:
        return float(low * (high / low) ** random.random())

    range_m, speed_mps = min(log_uniform(14, 220), 200), log_uniform(0.8, 3.0)
    fastest_hz = min(750 / range_m, 40.0)
    speed_mps = min(speed_mps, 0.48 * fastest_hz)
    seabed = ("flat", "rippled", "rocky")[number % 3]
    mission = firmware_sim.simulate(
        seed=FIRST_SEED + number,
        pattern="line",
        minutes=TRACK_M / speed_mps / 60,
        seabed=seabed,
        range_m=range_m,
        samples=int(np.clip(log_uniform(180, 2400), range_m / 0.49, None)),
        altitude_m=float(np.clip(range_m * log_uniform(0.06, 0.3), 2, 50)),
        speed_mps=speed_mps,
        ping_rate_hz=max(min(fastest_hz, log_uniform(10, 30)), speed_mps / 0.48),
        mines_per_km2=max(random.choice((0, 500, 1500)), MINEFIELD_PER_KM2 * (number % 4 == 2)),
        rocks_per_km2=log_uniform(3000, 40_000) if seabed == "rocky" else 0,
    )
    swath = next(mission.swaths(mission.pings))
    if number % 5 < 2:
        swath = _textured(swath, TRACK_M / swath.pings, mission.settings.altitude_m, random)
    return _degraded(swath, random) if number % 2 else swath


def _textured(swath: Swath, ping_m: float, altitude_m: float, random: np.random.Generator) -> Swath:
    """Gravel, shell, weed or steep ripples, whose shadows deepen as the grazing angle falls."""
    size_m, strength = 0.04 * 10 ** random.random(), random.uniform(0.1, 0.9)
    sample_m, is_rippled, bearing = swath.range_m / swath.samples, random.random() < 0.35, random.uniform(0, math.pi)
    along, across = np.fft.fftfreq(swath.pings, ping_m)[:, None], np.fft.rfftfreq(swath.samples, sample_m)
    if is_rippled:
        crests = abs(along * math.cos(bearing) + across * math.sin(bearing)) * 5 * size_m
        sideways = (along * math.sin(bearing) - across * math.cos(bearing)) * 5 * size_m
        spectrum = np.exp(-(((crests - 1) / 0.3) ** 2) - (sideways / 0.3) ** 2)
    else:
        stretch = 3 ** random.random()
        spectrum = np.exp(-2 * (math.pi * size_m) ** 2 * (along**2 + (stretch * across) ** 2))
    # Cells coarser than the texture average it down.
    strength /= math.sqrt(max(ping_m / (3 * size_m), 1) * max(sample_m / (3 * size_m), 1))
    slant_m = np.maximum(np.arange(swath.samples) * sample_m, altitude_m)
    depth = strength * (1 - 0.8 * altitude_m / slant_m)

    def textured(samples: Array) -> Array:
        field = np.fft.irfft2(np.fft.rfft2(random.standard_normal(samples.shape)) * spectrum, samples.shape)
        return (samples * np.exp(depth * np.tanh(field / (2 * field.std() + 1e-30)) * 2)).astype(np.float32)

    return swath.replace(**{side: textured(getattr(swath, side)) for side in SIDES})


def _degraded(swath: Swath, random: np.random.Generator) -> Swath:
    """As a poorer sonar would record it: with fading, noise, blur, a display's curve and 8 bits, each by chance."""
    noise, growth = 10 ** random.uniform(-1.2, 0.1) * (random.random() < 0.6), random.choice((0.0, 1.0, 2.5))
    fading = random.uniform(0, 2.5) * (random.random() < 0.4)
    blur = random.uniform(0, (1.2, 2.0)) * (random.random() < 0.5)
    gamma = random.uniform(0.3, 1.3) if random.random() < 0.4 else 1.0
    grey = random.uniform(25, 150) if random.random() < 0.6 else None
    out = np.linspace(0, 1, swath.samples, dtype=np.float32)

    def recorded(samples: Array) -> Array:
        echoes = samples / np.float32(samples[:, swath.samples // 2 :].mean()) * np.exp(fading * (0.5 - out))
        hiss = random.rayleigh(noise / math.sqrt(2), echoes.shape).astype(np.float32) * (0.1 + 0.9 * out) ** growth
        echoes = gaussian_filter(np.hypot(echoes, hiss), blur) ** gamma
        return echoes.astype(np.float32) if grey is None else np.clip(echoes * grey + 0.5, 0, 255).astype(np.uint8)

    sides = {side: recorded(getattr(swath, side)) for side in SIDES}
    return swath.replace(**sides, amplitude="linear" if grey is None else "display")
