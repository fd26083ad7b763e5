"""Kernel state by reference, and the parts of the lean compiler that replace numba's own."""

import copy
import dataclasses
import math

import numpy as np
import pytest

from auvdetect.jit import Struct, entry_point, loops, step


class Inner(Struct):
    table: np.ndarray
    scale: float


class Outer(Struct):
    on: bool
    count: int
    strided: np.ndarray
    inner: Inner


@step
def _scaled(inner, row, column):
    return inner.table[row, column] * inner.scale


@loops
def _fill(outer):
    for i in range(outer.count if outer.on else 0):
        outer.strided[i] = _scaled(outer.inner, i, 2) + len(outer.inner.table)


def outer():
    return Outer(True, 2, np.zeros(6)[::2], Inner(np.arange(12, dtype=np.int16).reshape(3, 4), -0.5))


def test_a_kernel_reads_every_kind_of_field_and_writes_to_the_arrays():
    on, off = outer(), dataclasses.replace(outer(), on=False)
    _fill(on), _fill(off)
    assert on.strided.base.tolist() == [2, 0, 0, 0, 0, 0]
    assert not off.strided.any()
    assert len(_fill.signatures) == 1


def test_a_deep_copy_has_memory_of_its_own():
    first = outer()
    second = copy.deepcopy(first)
    _fill(second)
    assert second.strided[0] == 2
    assert not first.strided.any()


def test_another_field_is_another_type():
    kinds = {str(Inner(np.zeros(shape, dtype), 1.0)._numba_type_) for shape in (1, (1, 1)) for dtype in "fd"}
    assert len(kinds) == 4


def test_a_step_is_not_for_python_to_call():
    with pytest.raises(TypeError, match="only a kernel"):
        _scaled(outer().inner, 0, 0)


@loops
def _extremes(a, b, c):
    return min(a, b), max(a, b), min(a, b, c), max(c, 2)


@pytest.mark.parametrize("values", [(1.5, -2.0, 3), (math.nan, 1.0, 0), (1.0, math.nan, 7), (0.0, 0.0, -1)])
def test_min_and_max_are_pythons_own(values):
    np.testing.assert_array_equal(_extremes(*values), _extremes.py_func(*values))


@loops
def _double(values, index):
    values[index] *= 2
    return values[index]


def test_an_entry_point_runs_the_code_that_its_kernel_compiled():
    values = np.array([1.0, 3.0])
    assert _double(values, -1) == 6
    assert entry_point(_double, values, 0)(values, 1) == 12
    assert values.tolist() == [1, 12] and len(_double.overloads) == 1
