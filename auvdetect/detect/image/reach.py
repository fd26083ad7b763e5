"""How far out a side's echoes are seabed and not noise."""

import math

from auvdetect.detect.image.evidence import Evidence, is_textured, mean_of
from auvdetect.detect.image.rows import TILE
from auvdetect.detect.image.signal import NOISE_AT, Record
from auvdetect.jit import step
from auvdetect.records import Array

# Noise never falls with range. So the water column, and the least level farther out, both bound it.
OVER_WATER = 2.5
OVER_TAIL = 2.0
DROWNED = 1.7
# A gain may raise the water column's noise by this power of range, or by this factor after the first return.
STEEPEST_GAIN, UNSEEN_GAIN = 2.0, 12.0
# An end that could be such noise counts as noise if its level has stopped falling, to within LEVEL, after a deep fall
# or after texture; or if it rises by RISE over each of its last sixths.
LEVEL, DEEP_FALL, RISE = 1.06, 8.0, 1.06


@step
def _levelling_off(evidence: Evidence, side: int, slab: Record, tiles: Array) -> int:
    """The first tile of a tail whose level has stopped falling or rises, as noise does; `far` if there is none."""
    near, far, smooth = int(slab.near), int(slab.far), evidence.smooth
    sixth = max((far - near) // 6, 1)
    start = far - sixth
    while start - sixth >= near:
        rises = RISE * mean_of(smooth, start - sixth, start) < mean_of(smooth, start, start + sixth)
        if not rises:
            break
        start -= sixth
    rising = start if start <= far - 3 * sixth else far
    # The seabed's own peak is the first from which the level falls well away. Amplified noise may be higher still.
    peak = least = near
    for t in range(near, far):
        if smooth[t] > smooth[peak] and OVER_TAIL * smooth[least] > smooth[peak]:
            peak = least = t
        elif smooth[t] < smooth[least]:
            least = t
    tail = peak
    while smooth[tail] > OVER_TAIL * smooth[least]:
        tail += 1
    quarter = (far - tail) // 4
    if tail == peak or 2 * quarter < sixth:
        return rising
    is_level = mean_of(smooth, far - 2 * quarter, far - quarter) < LEVEL * mean_of(smooth, far - quarter, far)
    if is_level and (smooth[peak] > DEEP_FALL * smooth[least] or is_textured(evidence, side, slab, tiles, near, tail)):
        return min(rising, tail)
    return rising


@step
def find_reach(evidence: Evidence, side: int, slab: Record, tiles: Array) -> int:
    """The first tile from which on the ping holds only noise."""
    near, far, smooth, recent = int(slab.near), int(slab.far), evidence.smooth, evidence.recent[side]
    half = max((far - near) // 24, 1)
    for t in range(near, far):
        low, high = max(t - half, near), min(t + half + 1, far)
        smooth[t] = 0.0
        for other in range(low, high):
            smooth[t] += recent[other].amplitude / (high - low)
    noise = slab.water
    for t in range(near, far):
        noise = min(noise, smooth[t])
    # A display's curve compresses every ratio.
    over_water = OVER_WATER if evidence.linear or evidence.decibels else math.sqrt(OVER_WATER)
    reach = far
    while reach > near and smooth[reach - 1] < over_water * noise:
        reach -= 1
    growth = (far * TILE / (NOISE_AT * slab.first)) ** min(slab.noise_slope, STEEPEST_GAIN)
    tail = _levelling_off(evidence, side, slab, tiles)
    if tail < reach:
        explained = not evidence.slant or smooth[far - 1] < slab.noise * max(OVER_TAIL * growth, UNSEEN_GAIN)
        if explained or smooth[far - 1] > OVER_TAIL * smooth[tail]:
            reach = tail
    # Texture is evidence of seabed, and moves the reach out again.
    stride = max((far - near) // 6, 4)
    while reach < far:
        low, high = max(min(reach, far - 2 * stride), near), min(reach + 2 * stride, far)
        if not is_textured(evidence, side, slab, tiles, low, high):
            break
        reach = min(reach + stride, far)
    # Texture still shows through noise that fills every shadow.
    while evidence.linear and reach > near and smooth[reach - 1] < DROWNED * noise:
        reach -= 1
    return reach
