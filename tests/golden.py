"""Each model version's features and scores on simulated lines. A fixture is made once and never renewed."""

from pathlib import Path

import numpy as np

import firmware_sim

FIXTURES = Path(__file__).parent / "fixtures"
MODELS = {version: FIXTURES / f"model-v{version}.npz" for version in (1, 2, 3, 4)}
SETTINGS = {
    "flat-30": {"seabed": "flat", "range_m": 30},
    "rippled-50": {"seabed": "rippled", "range_m": 50, "samples": 512},
    "rocky-20": {"seabed": "rocky", "range_m": 20, "samples": 2048},
    "rocky-75": {"seabed": "rocky", "range_m": 75},
    "flat-150": {"seabed": "flat", "range_m": 150},
}
KEPT = 16


def swaths(name):
    return firmware_sim.simulate(seed=11, minutes=0.6, pattern="line", mines_per_km2=3000, **SETTINGS[name]).swaths(64)


def spread(scan):
    """Side, ping, sample, score and features of candidates from the best to the worst."""
    order = np.argsort(-scan.scores)
    chosen = np.unique([*order[: KEPT // 2], *order[np.linspace(0, len(order) - 1, KEPT // 2).astype(int)]])
    return np.column_stack([scan.places, scan.scores, scan.features])[chosen].astype(np.float32)
