"""The renderer's kernels. They share one file because numba's cache does not notice a change in another."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from firmware_sim.world.scene import CONE, CYLINDER, WEDGE
from firmware_sim.world.seabed import BEDFORM_CELL_M, BROAD_CELL_M, GRAIN_CELL_M, TILE, Seabed, Tile

Array = NDArray[np.float64]
Image = NDArray[np.float32]

STRIDE = 16  # steps along a ray between readings of the broad layers
SPECKLE_BITS = 14
DIFFUSE = 0.12  # scattering at grazing incidence, where a rough surface is brighter than Lambert's law has it
GLINT = 3.0  # a casing's specular return at normal incidence, over its diffuse one


def _compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # no folder can hold the cache
        return numba.njit(nogil=True, error_model="numpy")(function)


@_compiled
def _read(tile: Tile, column: float, row: float) -> float:
    """Bilinear interpolation in a periodic tile."""
    i, j = math.floor(row), math.floor(column)
    down, right = row - i, column - j
    i0, i1, j0, j1 = i & (TILE - 1), (i + 1) & (TILE - 1), j & (TILE - 1), (j + 1) & (TILE - 1)
    upper = tile[i0, j0] + right * (tile[i0, j1] - tile[i0, j0])
    lower = tile[i1, j0] + right * (tile[i1, j1] - tile[i1, j0])
    return upper + down * (lower - upper)


@_compiled
def relief_under(relief_m: Tile, x: Array, y: Array, out: Array) -> None:
    for i in range(len(x)):
        out[i] = _read(relief_m, x[i] / BROAD_CELL_M, y[i] / BROAD_CELL_M)


@_compiled
def solid_height(solid: Any, x: float, y: float) -> float:
    """Height of a solid above the seabed at an offset from its centre; 0 beside it."""
    sin, cos = math.sin(solid.yaw), math.cos(solid.yaw)
    u, v = 2 * (x * sin + y * cos) / solid.length, 2 * (x * cos - y * sin) / solid.width
    if abs(u) >= 1 or abs(v) >= 1:
        return 0.0
    if solid.kind == CYLINDER:
        return solid.height - solid.width / 2 * (1 - math.sqrt(1 - v * v))
    if solid.kind == CONE:  # the top is half as wide as the base
        return solid.height * min(max(2 * (1 - math.hypot(u, v)), 0.0), 1.0)
    if solid.kind == WEDGE:  # a ramp that rises and widens towards a steep back, with sloping sides
        ramp = min(0.2 + 0.8 * (u + 1) / 1.6, 1.0, (1 - u) * 8)
        return solid.height * max(min(ramp, 3 * (0.8 + 0.2 * u - abs(v))), 0.0)
    # A rock is a dome cut by planes at uneven bearings.
    height = math.sqrt(max(1 - u * u - v * v, 0.0))
    for face in range(5):
        bearing = 1.257 * face + 0.5 * math.sin(solid.form * (face + 1))
        steepness = 1.8 + math.sin(solid.form * (face + 7))
        height = min(height, 1.0 - steepness * (u * math.sin(bearing) + v * math.cos(bearing) - 0.35))
    return solid.height * max(height, 0.0)


@_compiled
def _lay_seabed(seabed: Seabed, x: float, y: float, dx: float, dy: float, profile: Array) -> None:
    """Fill the rows of `profile` (height, reflectivity, slope along the track, glint) along one ray."""
    grain, bedform, strength_tile, relief_tile, reflectivity_tile = seabed
    height, reflectivity = profile[0], profile[1]
    profile[2:] = 0.0
    relief = _read(relief_tile, x / BROAD_CELL_M, y / BROAD_CELL_M)
    strength = _read(strength_tile, x / BROAD_CELL_M, y / BROAD_CELL_M)
    for start in range(0, len(height), STRIDE):
        column, row = (x + (start + STRIDE) * dx) / BROAD_CELL_M, (y + (start + STRIDE) * dy) / BROAD_CELL_M
        rise = (_read(relief_tile, column, row) - relief) / STRIDE
        growth = (_read(strength_tile, column, row) - strength) / STRIDE
        patch = _read(reflectivity_tile, column - dx * STRIDE / 2 / BROAD_CELL_M, row - dy * STRIDE / 2 / BROAD_CELL_M)
        for i in range(start, start + STRIDE):
            px, py = x + i * dx, y + i * dy
            fine = _read(grain, px * (1 / GRAIN_CELL_M), py * (1 / GRAIN_CELL_M))
            height[i] = relief + fine + strength * _read(bedform, px * (1 / BEDFORM_CELL_M), py * (1 / BEDFORM_CELL_M))
            reflectivity[i] = patch
            relief += rise
            strength += growth


@_compiled
def _lay_solids(solids: Any, relief_m: Tile, x: float, y: float, dx: float, dy: float, profile: Array) -> None:
    step = math.hypot(dx, dy)
    ux, uy = dx / step, dy / step
    for solid in solids:
        ox, oy = solid.x - x, solid.y - y
        radius = (solid.length + solid.width) / 2
        if abs(ox * uy - oy * ux) > radius:
            continue
        out = ox * ux + oy * uy
        base = _read(relief_m, solid.x / BROAD_CELL_M, solid.y / BROAD_CELL_M)
        for i in range(max(int((out - radius) / step), 0), min(int((out + radius) / step) + 1, profile.shape[1])):
            px, py = i * dx - ox, i * dy - oy
            height = solid_height(solid, px, py)
            if height > 0 and base + height > profile[0, i]:
                profile[0, i] = base + height
                profile[1, i] = solid.reflectivity
                profile[2, i] = (
                    solid_height(solid, px + dy / 2, py - dx / 2) - solid_height(solid, px - dy / 2, py + dx / 2)
                ) / step
                profile[3, i] = GLINT if solid.kind <= WEDGE else 0.0


@_compiled
def _echo(profile: Array, step_m: float, z: float, dip: float, beam: Array, bin_m: float, out: Image) -> None:
    """Sweep a ray outward over a profile, adding each lit facet's echo at its slant range.

    A facet intercepts the angle by which it rises over the horizon so far; what stays under that is shadow.
    `beam` is the two-way pattern over the sine of the angle off the axis, which points `dip` under the horizontal.
    """
    height, reflectivity, slope, glint = profile[0], profile[1], profile[2], profile[3]
    sin_dip, cos_dip = math.sin(dip), math.cos(dip)
    horizon_x, horizon_z = 0.0, -1.0
    last_bin = abs(z - height[0]) / bin_m
    for i in range(1, len(height)):
        across, up = i * step_m, height[i] - z
        slant = math.sqrt(across * across + up * up)
        ray_x, ray_z = across / slant, up / slant
        near, far = min(last_bin, slant / bin_m), max(last_bin, slant / bin_m) + 1e-6
        last_bin = slant / bin_m
        lit = horizon_x * ray_z - horizon_z * ray_x
        if lit <= 0:
            continue
        horizon_x, horizon_z = ray_x, ray_z
        rise = (height[i] - height[i - 1]) / step_m
        facing = (ray_x * rise - ray_z) / math.sqrt(1 + rise * rise + slope[i] * slope[i])
        scatter = DIFFUSE + facing + glint[i] * facing**32
        off_axis = -ray_z * cos_dip - ray_x * sin_dip
        energy = lit * scatter * reflectivity[i] * beam[int((off_axis + 1) * 0.5 * (len(beam) - 1))] / (far - near)
        for k in range(int(near), min(int(far) + 1, len(out))):
            out[k] += energy * (min(far, k + 1) - max(near, k))


@_compiled
def trace(
    seabed: Seabed, solids: Any, rays: Array, steps: int, step_m: float, beam: Array, bin_m: float, out: Image
) -> None:
    """Add the mean echo energy of each ray (x, y, z, bearing, dip) to its row of `out`. STRIDE divides `steps`."""
    profile = np.empty((4, steps))
    for ping in range(len(rays)):
        x, y, z, bearing, dip = rays[ping]
        dx, dy = step_m * math.sin(bearing), step_m * math.cos(bearing)
        _lay_seabed(seabed, x, y, dx, dy, profile)
        _lay_solids(solids, seabed.relief_m, x, y, dx, dy, profile)
        _echo(profile, step_m, z, dip, beam, bin_m, out[ping])


@_compiled
def receive(
    energy: Image, spread: Image, floor: Image, speckle: Image, keys: NDArray[np.uint64], out: NDArray[np.uint16]
) -> None:
    """Turn mean energy into amplitudes: widen the beam, add the noise floor, and draw the speckle.

    `energy` has len(spread) - 1 more rows than `out`. A ping's speckle depends only on its key.
    """
    samples = out.shape[1]
    mean = np.empty(samples, np.float32)
    for ping in range(len(out)):
        for k in range(samples):
            mean[k] = floor[k]
        for neighbour in range(len(spread)):
            row, weights = energy[ping + neighbour], spread[neighbour]
            for k in range(samples):
                mean[k] += row[k] * weights[k]
        state, last = keys[ping], np.float32(0.0)
        for k in range(samples):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            power = mean[k] * speckle[state >> np.uint64(64 - SPECKLE_BITS)]
            # The receiver's filter runs each sample into the next.
            mean[k] = np.float32(0.75) * power + np.float32(0.25) * last
            last = power
        for k in range(samples):
            out[ping, k] = np.uint16(min(np.sqrt(mean[k]) + np.float32(0.5), np.float32(65535.0)))
