"""A random seabed: relief and reflectivity, with objects and the things that are mistaken for them.

The ranges are far wider than any one site's. What stays the same across all of them is the geometry of an object.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from auvdetect.records import Array
from auvdetect.training.cnn.noise import PIXEL_M, SIZE, X, Y, bell, field, spread

SEABED, PEBBLE, ROCK, MADE = range(4)
KINDS = {
    "cylinder": 8, "rod": 1, "pipe": 0.6, "cone": 2.5, "ball": 0.5, "ring": 1, "box": 1, "wedge": 2, "frame": 1,
    "rock": 6, "pit": 2, "stain": 5,
}  # fmt: skip
BOULDER_FIELDS = 0.2
RIPPLED, BLOTCHED = 0.6, 0.4
# Drawing a seabed takes longer than viewing it, so a family of pictures shares this many square ones.
TILES = 6
# A smooth casing mirrors the sound away, and shows only by its shadow. These shares scatter less than the seabed.
DULL = {MADE: 0.45, ROCK: 0.05, PEBBLE: 0.0}
DULL_REFLECTIVITY = (0.02, 0.5)


@dataclass
class Seabed:
    height: Array
    reflectivity: Array
    label: Array


def _relief(random: Generator) -> Array:
    grains = 0.4 * field(random, 0.7) + random.random() * field(random, 1.5) + 1.5 * random.random() * field(random, 4)
    height = spread(random, 0.001, 0.025) * grains
    if random.random() < 0.4:
        height *= np.exp(0.5 * field(random, random.choice((8, 25))))
    return height + random.random() * (0.06 * field(random, 25) + 0.02 * field(random, 8))


def _ripple(random: Generator, height: Array, level: Array) -> None:
    """Sand ripples. Waves sort the grains, so crests and troughs may differ in reflectivity too."""
    wavelength, turn = random.triangular(0.3, 0.8, 2.0), random.uniform(0, np.pi)
    phase = (X * float(np.cos(turn)) + Y * float(np.sin(turn))) * (2 * np.pi / wavelength)
    phase += random.uniform(0.5, 3) * field(random, 8 if random.random() < 0.4 else 25)
    phase += 0.5 * random.random() * field(random, 4)
    wave = np.sin(phase) * np.clip(1 + random.random() * field(random, 25), 0, 1.5)
    height += wavelength * spread(random, 0.012, 0.11) * wave
    if random.random() < 0.35:
        level += random.uniform(-1.2, 1.2) * wave


def _texture(random: Generator) -> Array:
    """The logarithm of reflectivity: grain, streaks, and patches of mud, weed or shell."""
    level = np.zeros((SIZE, SIZE), np.float32)
    for sigma, most in ((0.7, 0.9), (1.5, 0.55), (4, 0.25), (25, 0.3)):
        level += spread(random, 0.03, most) * field(random, sigma)
    if random.random() < 0.3:
        level += spread(random, 0.05, 0.4) * field(random, 1, random.choice((3, 8)))
    for _ in range(random.poisson(0.8)):
        edge = field(random, random.choice((2.5, 4, 8, 25))) + 0.35 * field(random, 4) + 0.25 * field(random, 1.5)
        inside = np.clip((edge - random.uniform(1.2, 3)) * random.uniform(1, 6), 0, 1)
        level += float(random.choice((-1.5, -1, -1, 0.8))) * random.uniform(0.7, 2.5) * inside
    return level


def _blotch(random: Generator, level: Array) -> None:
    """Scattered patches of mud or weed, as dark and as large as a shadow, but with ragged outlines."""
    grain = field(random, random.choice((4, 8)), random.choice((4, 8, 8)))
    edge = grain + random.uniform(0.15, 0.4) * field(random, 2.5) + 0.15 * field(random, 1.5)
    level -= random.uniform(2, 5) * np.clip((edge - random.uniform(2.1, 2.8)) * random.uniform(3, 10), 0, 1)


def _scour(random: Generator, height: Array, level: Array) -> None:
    """A trawl mark, or now and then a cable."""
    turn = random.uniform(0, np.pi)
    cos, sin = float(np.cos(turn)), float(np.sin(turn))
    u, v = X - random.uniform(5, 28), Y - random.uniform(2, 28)
    off = u * cos + v * sin + spread(random, 0.01, 0.5) * field(random, 25) + 0.03 * field(random, 4)
    off /= spread(random, 0.06, 0.4)
    depth = bell(off) * np.clip(random.uniform(4, 25) - np.abs(v * cos - u * sin), 0, 1)
    depth *= np.clip(1 + 0.4 * field(random, 4), 0, 2)
    height += (
        spread(random, 0.02, 0.15) * float(random.choice((1, 1, 1, -1))) * (random.random() * off * off - 1) * depth
    )
    level -= random.uniform(-0.3, 2.5) * depth


def _made(random: Generator, kind: str, u: Array, v: Array, lumps: Array) -> Array:
    r = np.hypot(u, v)
    if kind in ("cylinder", "rod", "pipe"):
        length = random.uniform(1.6, 3.0) if random.random() < 0.5 else spread(random, 0.65, 2.8)
        if kind == "pipe":
            length = random.uniform(2.8, 5.5)
        radius = float(np.clip(min(length, 1.8) * spread(random, 0.07, 0.1 if kind == "rod" else 0.2), 0.08, 0.3))
        inside = (np.abs(u) < length / 2) & (np.abs(v) < radius)
        return inside * (radius * random.random() + np.sqrt(np.maximum(radius**2 - v * v, 0)))
    if kind == "cone":
        radius = random.uniform(0.35, 0.65)
        return random.uniform(0.2, 0.55) * np.clip((radius - r) / (radius * random.uniform(0.2, 0.6)), 0, 1)
    if kind == "ball":
        radius = random.uniform(0.35, 0.55)
        return (r < radius) * (radius * random.random() + np.sqrt(np.maximum(radius**2 - r * r, 0)))
    if kind == "ring":
        radius = random.uniform(0.3, 0.65)
        return random.uniform(0.12, 0.35) * np.sqrt(np.clip(1 - ((r / radius - 0.75) / 0.25) ** 2, 0, 1))
    length = spread(random, 0.65, 2.0)
    width = max(0.4, length * random.uniform(0.35, 0.9))
    top = random.uniform(0.2, 0.9 if kind == "frame" else 0.6)
    if kind == "wedge":
        inside = (np.abs(u) < length / 2) & (np.abs(v) < (1 + random.random() * u / length) * width / 2)
        return top * (0.6 + 0.9 * u / length) * inside
    inside = (np.abs(u) < length / 2) & (np.abs(v) < width / 2)
    return top * inside * (np.clip(0.7 + 0.5 * lumps, 0.1, 1) if kind == "frame" else 1)


def _dome(random: Generator, radius: float, u: Array, v: Array, lumps: Array) -> Array:
    """A lumpy mound, 1 at its middle."""
    bulge = spread(random, 0.04, 0.45) * lumps * (np.hypot(u, v) < 1.3 * radius)
    dome = 1 - (u / radius) ** 2 - (v / radius / random.uniform(0.5, 1)) ** 2 + bulge
    # Broken stone has flat faces.
    for turn in random.uniform(0, 2 * np.pi, random.choice((0, 0, 2, 4))):
        dome = np.minimum(dome, random.uniform(0.6, 1.2) - (u * np.cos(turn) + v * np.sin(turn)) / radius)
    return np.clip(dome, 0, 2)


def _plant(random: Generator, bed: Seabed, kind: str, y: int, x: int, glint: float, lumps: Array) -> None:
    half = {"pebble": 8, "pipe": 50}.get(kind, 30)
    if not (0 <= y < SIZE and 0 <= x < SIZE):
        return
    near = np.s_[max(y - half, 0) : y + half + 1, max(x - half, 0) : x + half + 1]
    # A rod is a thin cylinder that lies nearly across track, where it shows least.
    turn, lumps = random.normal(0, 0.3) if kind == "rod" else random.uniform(0, 2 * np.pi), lumps[near]
    dy, dx = Y[near] - (y + random.random()) * PIXEL_M, X[near] - (x + random.random()) * PIXEL_M
    u, v = dx * np.cos(turn) + dy * np.sin(turn), dy * np.cos(turn) - dx * np.sin(turn)
    if kind in ("pit", "stain"):
        radius = spread(random, 0.25, 1.3)
        dome = _dome(random, radius, u, v * (1 if kind == "pit" else random.uniform(1, 2.5)), lumps)
        if kind == "pit":
            bed.height[near] -= radius * random.uniform(0.1, 0.4) * dome
        else:
            inside = np.minimum(random.uniform(1, 4) * dome, 1)
            bed.reflectivity[near] *= np.exp(random.choice((-1, -1, -1, 0.5)) * random.uniform(1, 4.5) * inside)
        return
    label = {"pebble": PEBBLE, "rock": ROCK}.get(kind, MADE)
    if label == MADE:
        relief = _made(random, kind, u, v, lumps) * (1 + spread(random, 0.005, 0.12) * lumps)
        glint *= spread(random, 2, 12) if kind == "frame" else spread(random, 0.4, 1.5)
    else:
        radius = spread(random, 0.05, 0.27) if label == PEBBLE else spread(random, 0.27, 1.2)
        relief = (
            min(radius, 0.55) * random.uniform(0.5, 1.7) * _dome(random, radius, u, v, lumps) ** random.uniform(0.4, 1)
        )
    on = (relief > 0.02) & (bed.label[near] <= label)
    grain = random.uniform(0, 0.7) if label == MADE else random.uniform(0.1, 1)
    is_dull = random.random() < DULL[label]
    reflectivity = spread(random, *DULL_REFLECTIVITY) if is_dull else glint * spread(random, 0.5, 2.2)
    if label != PEBBLE and on.any():
        # It rests on the crests, and does not take on the shape of the ripples.
        under = bed.height[near][on]
        bed.height[near][on] = under.mean() + 0.5 * under.std()
    bed.height[near] += relief
    bed.reflectivity[near][on] = reflectivity * np.exp(grain * lumps[::-1][on])
    bed.label[near][on] = label


def random_seabed(random: Generator) -> Seabed:
    height, level = _relief(random), _texture(random)
    if random.random() < RIPPLED:
        _ripple(random, height, level)
    if random.random() < BLOTCHED:
        _blotch(random, level)
    for _ in range(random.poisson(1.1)):
        _scour(random, height, level)
    bed = Seabed(height.astype(np.float32), np.exp(level), np.zeros((SIZE, SIZE), np.uint8))
    glint, lumps = spread(random, 0.4, 3.5), field(random, 1.5)
    for _ in range(random.poisson(0.6)):
        heap = random.integers(0, SIZE, 2) + random.normal(0, spread(random, 5, 40), (int(spread(random, 3, 60)), 2))
        for y, x in heap.astype(int):
            _plant(random, bed, "pebble", y, x, glint, lumps)
    for y, x in random.integers(0, SIZE, (int(spread(random, 2, 80)), 2)):
        _plant(random, bed, "pebble", y, x, glint, lumps)
    if random.random() < BOULDER_FIELDS:
        for y, x in random.integers(0, SIZE, (int(spread(random, 8, 60)), 2)):
            _plant(random, bed, "rock" if random.random() < 0.4 else "pebble", y, x, glint, lumps)
    shares = np.array(list(KINDS.values())) / sum(KINDS.values())
    for row in range(random.integers(0, 50), SIZE, 52):
        # Some crowd toward nadir, so that enough of them break the first return.
        nearest = random.integers(5, 150 if random.random() < 0.8 else 50)
        for x in (nearest, random.integers(180, 310), random.integers(350, SIZE - 20)):
            if random.random() < 0.75:
                _plant(
                    random,
                    bed,
                    random.choice(list(KINDS), p=shares),
                    row + int(random.integers(-9, 10)),
                    int(x),
                    glint,
                    lumps,
                )
    return bed


@lru_cache(maxsize=TILES)
def _tile(family: int, number: int) -> Seabed:
    return random_seabed(np.random.default_rng([family, number, TILES]))


def wide_seabed(random: Generator, family: int, columns: int) -> Seabed:
    """Square seabeds of one family side by side, each facing either way. A seam looks like the edge of a bank."""
    tiles = []
    for number in random.permutation(TILES)[: -(-columns // SIZE)]:
        tile, facing = _tile(family, int(number)), random.choice((1, 1, -1))
        tiles.append([layer[:, ::facing] for layer in (tile.height, tile.reflectivity, tile.label)])
    return Seabed(*(np.ascontiguousarray(np.hstack(layer)[:, :columns]) for layer in zip(*tiles, strict=True)))
