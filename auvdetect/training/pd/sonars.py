"""Simulated pings of many sonars, as backgrounds to plant in. The simulator's list of its own objects is never read."""

import math

import numpy as np
from scipy.ndimage import gaussian_filter

import firmware_sim
from auvdetect.model.archive import Array
from auvdetect.records import SIDES, Swath

# Apart from the seeds of every benchmark.
FIRST_SEED = 910_000
TRACK_M = 180.0


def background(number: int) -> Swath:
    """One line, at a setting drawn from `number`. Half are then recorded as a poorer sonar or an image would be."""
    random = np.random.default_rng([FIRST_SEED, number])

    def spread(low: float, high: float) -> float:
        return float(low * (high / low) ** random.random())

    range_m, speed_mps = min(spread(14, 220), 200), spread(0.8, 3.0)
    fastest_hz = min(750 / range_m, 40.0)
    speed_mps = min(speed_mps, 0.48 * fastest_hz)
    seabed = ("flat", "rippled", "rocky")[number % 3]
    mission = firmware_sim.simulate(
        seed=FIRST_SEED + number,
        pattern="line",
        minutes=TRACK_M / speed_mps / 60,
        seabed=seabed,
        range_m=range_m,
        samples=int(np.clip(spread(180, 2400), range_m / 0.49, None)),
        altitude_m=float(np.clip(range_m * spread(0.06, 0.3), 2, 50)),
        speed_mps=speed_mps,
        ping_rate_hz=max(min(fastest_hz, spread(10, 30)), speed_mps / 0.48),
        mines_per_km2=random.choice((0, 500, 1500)),
        rocks_per_km2=spread(3000, 40_000) if seabed == "rocky" else 0,
    )
    swath = next(mission.swaths(mission.pings))
    return _degraded(swath, random) if number % 2 else swath


def _degraded(swath: Swath, random: np.random.Generator) -> Swath:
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
