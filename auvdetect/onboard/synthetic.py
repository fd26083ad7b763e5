"""Made-up sonar for warming up and timing the detector where the simulator is not installed."""

import itertools
from collections.abc import Iterator

import numpy as np

from auvdetect.geometry import offset_m
from auvdetect.records import Swath

RANGE_M = 30.0
ALTITUDE_M = 4.0
PING_RATE_HZ = 20.0
SPEED_MPS = 1.5
TILE_PINGS = 512
_LAT, _LON = 50.0, -4.0
_METRES_A_DEGREE = float(offset_m(_LAT, _LON, _LAT + 1, _LON).imag)


def _tile(samples: int, ground_m: float, row: int, rng: np.random.Generator) -> np.ndarray:
    """Speckled flat seabed under a quiet water column, with one object: a highlight, then its shadow."""
    slant = (np.arange(samples) + 0.5) * RANGE_M / samples
    ground = np.sqrt(np.maximum(slant**2 - ALTITUDE_M**2, 0.0))
    level = np.where(slant < ALTITUDE_M, 150.0, 4000.0 * (ALTITUDE_M / np.maximum(slant, ALTITUDE_M)) ** 0.5)
    echoes = rng.standard_gamma(6.0, (TILE_PINGS, samples), np.float32)
    echoes *= level / 6
    rows = slice(row, row + round(1.1 / SPEED_MPS * PING_RATE_HZ))
    echoes[rows, (ground > ground_m) & (ground <= ground_m + 0.45)] *= 3.5
    echoes[rows, (ground > ground_m + 0.45) & (ground <= ground_m * 1.12 + 0.45)] *= 0.1
    return np.minimum(echoes, 65_535, out=echoes).astype(np.uint16)


def synthetic_swaths(
    swath_pings: int = 32, samples: int = 2048, seed: int = 0, stream: str = "synthetic"
) -> Iterator[Swath]:
    """An endless straight run of uint16 pings, with an object on each side in every `TILE_PINGS`."""
    rng = np.random.default_rng(seed)
    port, starboard = _tile(samples, 12.0, 150, rng), _tile(samples, 19.0, 350, rng)
    for first_ping in itertools.count(0, swath_pings):
        pings = first_ping + np.arange(swath_pings)
        yield Swath(
            stream=stream,
            first_ping=first_ping,
            port=port[pings % TILE_PINGS],
            starboard=starboard[pings % TILE_PINGS],
            range_m=RANGE_M,
            time=1.8e9 + pings / PING_RATE_HZ,
            lat=_LAT + pings * (SPEED_MPS / PING_RATE_HZ / _METRES_A_DEGREE),
            lon=_LON,
            heading_deg=0.0,
            altitude_m=ALTITUDE_M,
            speed_mps=SPEED_MPS,
        )
