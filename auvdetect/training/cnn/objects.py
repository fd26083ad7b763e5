"""Things that lie on a simulated seabed: made objects, and the rocks, pits and stains that are mistaken for them."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from auvdetect.records import Array
from auvdetect.training.cnn.noise import PIXEL_M, SIZE, X, Y, bell, spread

SEABED, PEBBLE, ROCK, MADE = range(4)
# How often each kind is drawn.
KINDS = {
    "cylinder": 12, "rod": 1, "pipe": 0.6, "cone": 3, "ball": 0.5, "ring": 1, "box": 1, "wedge": 2, "frame": 1,
    "debris": 1.2, "rock": 8, "pit": 2.5, "stain": 5,
}  # fmt: skip
# A smooth casing mirrors the sound away, and shows only by its shadow. These shares scatter less than the seabed.
DULL_SHARES = {"cylinder": 0.5, "pipe": 0.3, "cone": 0.4, "wedge": 0.4, "ball": 0.2, "box": 0.2, "rock": 0.05}
DULL_REFLECTIVITY = (0.02, 0.5)
# An object that is nearly buried, flat or open throws little shadow, and shows only by its echo.
LOW_SHARES = {"cylinder": 0.12, "ring": 0.15, "box": 0.15, "wedge": 0.05, "cone": 0.05, "frame": 0.3, "debris": 0.6}
LOW_HEIGHT, LOW_REFLECTIVITY = (0.08, 0.5), (8, 40)
# This share of made objects trails a rope or a drag mark.
TETHERED = 0.08

Window = tuple[slice, slice]


@dataclass
class Seabed:
    """Each array is (rows, columns), in pixels of `PIXEL_M`."""

    height: Array  # m
    reflectivity: Array  # 1 for the usual seabed
    label: Array  # SEABED, PEBBLE, ROCK or MADE


def _cylinder(random: Generator, length: float, radius: float, u: Array, v: Array) -> Array:
    """Sunk by up to half its diameter."""
    inside = (np.abs(u) < length / 2) & (np.abs(v) < radius)
    return inside * (radius * random.random() + np.sqrt(np.maximum(radius**2 - v * v, 0)))


def _debris(random: Generator, u: Array, v: Array) -> Array:
    """A bar with shorter ones joined to it, as on an anchor or a mooring."""
    length = random.uniform(1.0, 2.4)
    height = _cylinder(random, length, random.uniform(0.1, 0.25), u, v)
    for _ in range(random.integers(1, 4)):
        turn, arm = random.uniform(0, 2 * np.pi), random.uniform(0.4, 1.2)
        from_joint = u - random.uniform(-0.5, 0.5) * length
        along, across = from_joint * np.cos(turn) + v * np.sin(turn), v * np.cos(turn) - from_joint * np.sin(turn)
        height = np.maximum(height, _cylinder(random, arm, random.uniform(0.06, 0.15), along - 0.3 * arm, across))
    return height


def _made(random: Generator, kind: str, u: Array, v: Array, lumps: Array) -> Array:
    """The height of a made object, at `u` metres along its axis and `v` across it."""
    r = np.hypot(u, v)
    if kind in ("cylinder", "rod", "pipe"):
        length = random.uniform(1.6, 3.1) if random.random() < 0.6 else spread(random, 0.65, 2.4)
        if kind == "pipe":
            length = random.uniform(2.8, 5.5)
        radius = float(np.clip(min(length, 1.8) * spread(random, 0.06, 0.1 if kind == "rod" else 0.18), 0.08, 0.3))
        return _cylinder(random, length, radius, u, v)
    if kind == "debris":
        return _debris(random, u, v)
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


def _mark(random: Generator, bed: Seabed, kind: str, near: Window, u: Array, v: Array, lumps: Array) -> None:
    """A pit, or a stain of mud, weed or shell."""
    radius = spread(random, 0.25, 1.3)
    dome = _dome(random, radius, u, v * random.uniform(1, 1.5 if kind == "pit" else 2.5), lumps)
    inside = np.minimum(random.uniform(1, 4) * dome, 1)
    if kind == "pit":
        bed.height[near] -= radius * random.uniform(0.1, 0.4) * dome
        # Mud gathers in some, and hides the bright far wall.
        bed.reflectivity[near] *= np.exp(-max(random.uniform(-3, 3), 0) * inside)
    else:
        bed.reflectivity[near] *= np.exp(random.choice((-1, -1, -1, -1, 0.3)) * random.uniform(1, 4.5) * inside)


def _tether(random: Generator, bed: Seabed, y: int, x: int) -> None:
    """A rope or a drag mark that runs from pixel (y, x) for a few metres."""
    near = np.s_[max(y - 80, 0) : y + 81, max(x - 80, 0) : x + 81]
    offset = (X[near] - x * PIXEL_M + 1j * (Y[near] - y * PIXEL_M)) * np.exp(1j * random.uniform(0, 2 * np.pi))
    along, across = offset.real, offset.imag - random.normal(0, 0.06) * offset.real**2
    line = bell(across / spread(random, 0.03, 0.1)) * (along > 0) * (along < random.uniform(2, 4.5))
    bed.height[near] += random.uniform(-0.06, 0.08) * line
    bed.reflectivity[near] *= np.exp(random.uniform(-1.5, 1.5) * line)


def place(random: Generator, bed: Seabed, kind: str, y: int, x: int, glint: float, lumps: Array) -> None:
    """Lay one thing at pixel (y, x). `glint` is the site's usual reflectivity of objects, and `lumps` unit noise."""
    half = {"pebble": 8, "pipe": 50}.get(kind, 30)
    if not (0 <= y < SIZE and 0 <= x < SIZE):
        return
    near = np.s_[max(y - half, 0) : y + half + 1, max(x - half, 0) : x + half + 1]
    # A rod is a thin cylinder that lies nearly across track, where it shows least.
    turn, lumps = random.normal(0, 0.3) if kind == "rod" else random.uniform(0, 2 * np.pi), lumps[near]
    dy, dx = Y[near] - (y + random.random()) * PIXEL_M, X[near] - (x + random.random()) * PIXEL_M
    u, v = dx * np.cos(turn) + dy * np.sin(turn), dy * np.cos(turn) - dx * np.sin(turn)
    if kind in ("pit", "stain"):
        _mark(random, bed, kind, near, u, v, lumps)
        return

    label = {"pebble": PEBBLE, "rock": ROCK}.get(kind, MADE)
    if label == MADE:
        if random.random() < TETHERED:
            _tether(random, bed, y, x)
        relief = _made(random, kind, u, v, lumps) * (1 + spread(random, 0.005, 0.12) * lumps)
        glint *= spread(random, 2, 12) if kind == "frame" else spread(random, 0.4, 2)
    else:
        radius = spread(random, 0.05, 0.25) if label == PEBBLE else spread(random, 0.27, 1.2)
        top = min(radius, 0.55) * random.uniform(0.5, 1.7)
        relief = top * _dome(random, radius, u, v, lumps) ** random.uniform(0.4, 1)
    on = (relief > 0.02) & (bed.label[near] <= label)

    chance = random.random()
    if chance < DULL_SHARES.get(kind, 0.0):
        reflectivity = spread(random, *DULL_REFLECTIVITY)
    elif chance > 1 - LOW_SHARES.get(kind, 0.0):
        reflectivity = spread(random, *LOW_REFLECTIVITY)
        relief = relief * spread(random, *LOW_HEIGHT)
    else:
        reflectivity = glint * spread(random, 0.5, 2.2)
    if label != PEBBLE and on.any():
        # It rests on the crests, and does not take on the shape of the ripples.
        under = bed.height[near][on]
        bed.height[near][on] = under.mean() + 0.5 * under.std()
    grain = random.uniform(0, 0.7) if label == MADE else random.uniform(0.1, 1)
    bed.height[near] += relief
    bed.reflectivity[near][on] = reflectivity * np.exp(grain * lumps[::-1][on])
    bed.label[near][on] = label
