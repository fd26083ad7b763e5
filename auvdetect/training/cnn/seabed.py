"""A random seabed: relief and reflectivity, with `objects` strewn over it.

The ranges are far wider than any one site's. What stays the same across all of them is the geometry of an object.
"""

from functools import lru_cache

import numpy as np
from numpy.random import Generator

from auvdetect.records import Array
from auvdetect.training.cnn.noise import SIZE, X, Y, bell, field, spread
from auvdetect.training.cnn.objects import KINDS, Seabed, place

# The share of seabeds that have each of these.
RIPPLED, BLOTCHED, GRAVEL, SHELLS, LEDGES, BOULDER_FIELDS = 0.58, 0.35, 0.2, 0.2, 0.15, 0.25
# Drawing a seabed takes longer than viewing it, so a family of pictures shares this many square ones.
TILES = 6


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


def _gravel(random: Generator, height: Array, level: Array) -> None:
    """Stones or tufts of weed that cover the seabed, but for bare holes whose rims throw shadows."""
    grain = field(random, random.choice((0.7, 1.5, 1.5)))
    holes = field(random, random.choice((4, 8)), random.choice((4, 8))) + random.uniform(0.1, 0.35) * field(random, 2.5)
    cover = np.clip((random.uniform(1.9, 2.9) - holes) * random.uniform(3, 10), 0, 1)
    height += cover * (spread(random, 0.004, 0.025) * grain + spread(random, 0.02, 0.25))
    level += cover * random.uniform(0.3, 1.0) * grain - (1 - cover) * random.uniform(0.5, 3.5)


def _shells(random: Generator, level: Array) -> None:
    """Bright points with no shadow."""
    points = field(random, random.choice((0.7, 0.7, 1.5)))
    level += random.uniform(1.5, 3.5) * np.clip((points - random.uniform(2, 3.2)) * 3, 0, 1)


def _ledges(random: Generator, height: Array, level: Array) -> None:
    """Flat outcrops and mats, whose ragged edges throw shadows of changing length."""
    edge = field(random, 25) + random.uniform(0.1, 0.4) * field(random, 8) + 0.08 * field(random, 2.5)
    raised = np.clip((edge - random.uniform(0.8, 1.8)) * spread(random, 5, 30), 0, 1)
    height += spread(random, 0.05, 0.35) * raised * np.clip(0.7 + 0.7 * field(random, 8), 0, 2)
    level += raised * (random.uniform(-0.5, 0.7) + random.uniform(0, 0.6) * field(random, 1.5))


def _scour(random: Generator, height: Array, level: Array) -> None:
    """A trawl mark, or now and then a cable."""
    turn = random.uniform(0, np.pi)
    cos, sin = float(np.cos(turn)), float(np.sin(turn))
    u, v = X - random.uniform(5, 28), Y - random.uniform(2, 28)
    off = u * cos + v * sin + spread(random, 0.01, 0.5) * field(random, 25) + 0.03 * field(random, 4)
    off /= spread(random, 0.06, 0.45)
    depth = bell(off) * np.clip(random.uniform(4, 25) - np.abs(v * cos - u * sin), 0, 1)
    depth *= np.clip(1 + random.uniform(0.2, 0.6) * field(random, random.choice((2.5, 4, 8))), 0, 2.5)
    deepest_m = spread(random, 0.02, 0.2) * float(random.choice((1, 1, 1, -1)))
    height += deepest_m * (1.5 * random.random() * off * off - 1) * depth
    level -= random.uniform(-0.3, 2.5) * depth


def _ground(random: Generator) -> Seabed:
    height, level = _relief(random), _texture(random)
    if random.random() < RIPPLED:
        _ripple(random, height, level)
    elif random.random() < GRAVEL / (1 - RIPPLED):
        _gravel(random, height, level)
    if random.random() < BLOTCHED:
        _blotch(random, level)
    if random.random() < SHELLS:
        _shells(random, level)
    if random.random() < LEDGES:
        _ledges(random, height, level)
    for _ in range(random.poisson(1.2)):
        _scour(random, height, level)
    return Seabed(height.astype(np.float32), np.exp(level), np.zeros((SIZE, SIZE), np.uint8))


def random_seabed(random: Generator) -> Seabed:
    bed = _ground(random)
    glint, lumps = spread(random, 0.4, 3.5), field(random, 1.5)
    for _ in range(random.poisson(0.6)):
        heap = random.integers(0, SIZE, 2) + random.normal(0, spread(random, 5, 40), (int(spread(random, 3, 60)), 2))
        for y, x in heap.astype(int):
            place(random, bed, "pebble", y, x, glint, lumps)
    for y, x in random.integers(0, SIZE, (int(spread(random, 2, 80)), 2)):
        place(random, bed, "pebble", y, x, glint, lumps)
    if random.random() < BOULDER_FIELDS:
        for y, x in random.integers(0, SIZE, (int(spread(random, 8, 60)), 2)):
            place(random, bed, "rock" if random.random() < 0.4 else "pebble", y, x, glint, lumps)

    shares = np.array(list(KINDS.values())) / sum(KINDS.values())
    filled = random.uniform(0.35, 0.8)
    for row in range(random.integers(0, 50), SIZE, 52):
        # Some crowd toward nadir, so that enough of them break the first return.
        nearest = random.integers(5, 150 if random.random() < 0.8 else 50)
        for x in (nearest, random.integers(180, 310), random.integers(350, SIZE - 20)):
            if random.random() < filled:
                kind = random.choice(list(KINDS), p=shares)
                place(random, bed, kind, row + int(random.integers(-9, 10)), int(x), glint, lumps)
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
