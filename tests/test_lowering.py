"""Kernels that take the compiler's short ways, against the same functions run as plain Python."""

import itertools

import numpy as np

from auvdetect.jit import entry_point, loops

PLACE = np.dtype([("count", "i2"), ("range_m", "f8")])


@loops
def _walk(start, stop, step):
    total = count = 0
    for i in range(start, stop, step):
        if i == 3:
            continue
        for j in range(i):
            total += i * j
        if total > 150:
            break
        count += 1
    for i in range(stop, start, -2):
        total, count = count - i, total
    return total, count


@loops
def _cut(cube, start, stop, index):
    part, total = cube[index, start:stop], 0.0
    for row in range(len(part)):
        line = part[row, :stop]
        for column in range(len(line)):
            total = 0.5 * total + line[column]
    column = cube[:, -1, index][start:]
    for row in range(len(column)):
        column[row] = row - 2.5
    cube[-1, index, 0] += 1
    return total, part.size, part.shape[0], len(column), len(cube[0, 0][::2])


@loops
def _count(places, flags, index):
    place = places[index]
    place.count += 1
    places[-1].range_m = place.range_m / 2
    flags[np.uint8(1)] = not flags[index]
    return place.count


def test_ranges_run_as_in_python():
    for limits in itertools.product(range(-4, 9, 3), range(-5, 12, 4), (-3, -1, 1, 2)):
        assert _walk(*limits) == _walk.py_func(*limits)


def test_indices_wrap_and_slices_are_clipped_as_in_numpy():
    whole = np.random.default_rng(0).integers(-99, 99, (3, 5, 8), np.int16)
    for start, stop, index in itertools.product(range(-7, 8), range(-7, 8), (-3, -1, 0, 2)):
        for layout in (np.s_[:], np.s_[:, ::-1, ::2]):
            ours, theirs = whole.copy(), whole.copy()
            assert _cut(ours[layout], start, stop, index) == _cut.py_func(theirs[layout], start, stop, index)
            np.testing.assert_array_equal(ours, theirs)


def test_records_and_flags_are_changed_in_place_also_through_the_entry_point():
    places, flags = np.array([(1, 8.0), (5, 6.0), (0, 0.0)], PLACE), np.zeros(3, bool)
    assert _count(places, flags, -2) == 6 and flags.tolist() == [False, True, False]
    assert entry_point(_count, places, flags, 0)(places, flags, 1) == 7 and not flags.any()
    assert places.tolist() == [(1, 8.0), (7, 6.0), (0, 3.0)] and len(_count.overloads) == 1
