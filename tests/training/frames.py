"""Small labelled surveys of made-up waterfall images."""

import numpy as np
from PIL import Image

from tests.detect.pictures import plant, seabed

PINGS, SAMPLES = 400, 375


def frame(seed, objects=2):
    """A picture with square pixels, and its YOLO lines. Stones that carry no label lie about too."""
    random = np.random.default_rng(seed)
    sides = [seabed(PINGS, SAMPLES, seed=2 * seed + i) * random.uniform(0.9, 1.1, (PINGS, 1)) for i in range(2)]
    lines = []
    for i in range(8):
        side, ping, slant_m = i % 2, 30 + 47 * i, random.uniform(8, 24)
        plant(sides[side], ping, slant_m, *((1.4, 2.0) if i < objects else (0.25, 0.5)))
        if i < objects:
            x = 0.5 + (2 * side - 1) * (slant_m + 0.7) / 60
            lines.append(f"{i % 2} {x:.5f} {ping / PINGS:.5f} {3.2 / 60:.5f} {24 / PINGS:.5f}")
    return np.minimum(np.hstack([sides[0][:, ::-1], sides[1]]), 255).astype(np.uint8), lines


def survey(folder, seeds, objects=2):
    folder.mkdir(parents=True)
    for seed in seeds:
        grey, lines = frame(seed, objects)
        Image.fromarray(grey).save(folder / f"run{seed}.png", compress_level=1)
        (folder / f"run{seed}.txt").write_text("\n".join(lines))
    return folder
