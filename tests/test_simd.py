"""Each SIMD helper against numpy. A few kernels hold them all, so that they compile quickly."""

import numpy as np
import pytest

from auvdetect.jit import loops, simd
from auvdetect.jit.simd import N


@loops
def _integers(a, b, octets, out, narrow, floats):
    x, y, u = simd.load(a, 1, N), simd.load(b, 1, N), simd.load(octets, 1, N)
    simd.store(out[0], 0, x + y)
    simd.store(out[1], 0, 7 - x)
    simd.store(out[2], 0, x * y)
    simd.store(out[3], 0, (x >> 3) & y)
    simd.store(out[4], 0, u >> 1)
    simd.store(out[5], 0, simd.lesser(x, y))
    simd.store(out[6], 0, simd.greater(u, 100))
    simd.store(out[7], 0, simd.cast(x, np.int32) * simd.cast(y, np.int32))
    simd.store(out[8], 0, simd.between(x, simd.columns_from(-3), 2, 20))
    simd.store(out[9], 0, simd.running_sum(x, y))
    simd.store(out[10], 0, simd.running_sum(simd.cast(x, np.int32), simd.cast(y, np.int32)))
    simd.store(out[11], 0, simd.equals(x & 3, 2))
    products = simd.dot_pairs(x, y)
    simd.store(out[12], 0, products)
    simd.store(out[13], 0, simd.interleave(products & 255, (products >> 8) & 32767))
    simd.store(narrow, 1, x)
    simd.store(floats, 0, x)
    simd.store(floats, N, u)
    return simd.largest(x)


@loops
def _floats(a, b, out, whole):
    x, y = simd.load(a, 0, N), simd.load(b, 0, N)
    simd.store(out[0], 0, (x - 1.5) / y)
    simd.store(out[1], 0, simd.sqrt(x * x + 1))
    simd.store(out[2], 0, simd.rint(x))
    simd.store(out[3], 0, simd.lesser(y, x))
    simd.store(out[4], 0, simd.greater(y, x))
    simd.store(out[5], 0, simd.add_product(x, y, a, 3))
    simd.store(out[6], 0, simd.add_fours(x))
    simd.store(whole, 0, x)
    simd.store(whole, N, simd.float_bits(x))
    return simd.total_of(x)


@pytest.mark.parametrize("seed", range(5))
def test_integer_vectors_keep_their_type_and_agree_with_numpy(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(-(2**15), 2**15, (2, N + 1), np.int16)
    octets = rng.integers(0, 256, N + 1, np.uint8)
    out, narrow, floats = np.zeros((14, N), np.int32), np.full(N + 2, 9, np.uint8), np.zeros(2 * N, np.float32)
    x, y, u, columns = a[1:], b[1:], octets[1:], np.arange(N) - 3
    assert _integers(a, b, octets, out, narrow, floats) == x.max()
    expected = [x + y, 7 - x, x * y, (x >> 3) & y, u >> 1, np.minimum(x, y), np.maximum(u, 100), x.astype(int) * y]
    expected += [x * ((columns >= 2) & (columns < 20)), np.cumsum(x, dtype=np.int16) + y[-1]]
    products = (x.astype(int) * y).reshape(-1, 2).sum(axis=1)
    expected += [np.cumsum(x) + y[-1], x & 3 == 2, np.pad(products, (0, N // 2))]
    expected += [np.column_stack([products & 255, (products >> 8) & 32767]).ravel()]
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(narrow, np.r_[9, x.astype(np.uint8), 9])
    np.testing.assert_array_equal(floats, np.r_[x, u])


@pytest.mark.parametrize("seed", range(5))
def test_float_vectors_agree_with_numpy_and_sum_in_a_fixed_order(seed):
    x, y = np.random.default_rng(seed).normal(0, 50, (2, N)).astype(np.float32)
    x[:3], y[7] = (0.5, 1.5, -2.5), np.nan
    out, whole = np.zeros((7, N), np.float32), np.zeros(2 * N, np.int32)
    total = x
    while len(total) > 1:
        total = np.add(*np.split(total, 2))
    assert _floats(x, y, out, whole) == total[0]
    np.testing.assert_array_equal(
        out[:5], [(x - 1.5) / y, np.sqrt(x * x + 1), np.rint(x), np.fmin(y, x), np.fmax(y, x)]
    )
    np.testing.assert_allclose(out[5], x + y * x[3], atol=2e-3)
    a, b, c, d = x.reshape(8, 4)[np.argsort(simd.GATHER_ORDER)].T
    np.testing.assert_array_equal(out[6], np.r_[(a + b) + (c + d), np.zeros(24)])
    np.testing.assert_array_equal(whole, np.r_[x.astype(np.int32), x.view(np.int32)])


@loops
def _reads(values, starts, raw, out):
    simd.prefetch(values, 2**40)
    simd.store(out[0], 0, simd.gather_fours(values, starts, 1))
    simd.store(out[1], 0, simd.load(simd.view_as(raw, np.uint16), 2, N))


def test_gathered_and_reinterpreted_loads_agree_with_numpy():
    random, out = np.random.default_rng(0), np.zeros((2, N), np.float32)
    values, starts = random.random(99).astype(np.float32), random.integers(0, 95, 10).astype(np.uint32)
    words = random.integers(0, 65536, 40).astype(np.uint16)
    _reads(values, starts, words.view(np.uint8), out)
    fours = values[starts[1:9, None] + np.arange(4)][list(simd.GATHER_ORDER)]
    np.testing.assert_array_equal(out, [fours.ravel(), words[2 : 2 + N]])


@loops
def _reorders(words, floats, out):
    x, y = simd.load(words, 0, N), simd.load(floats, 0, N)
    simd.store(out[0], 0, simd.widen(x, 0.3))
    simd.store(out[1], 0, simd.by_parity(y))
    simd.store(out[2], 0, simd.narrow(simd.by_parity(y)))
    simd.store(out[3], 0, simd.alternate(simd.load(floats, 0, 16), simd.load(floats, 16, 16)))
    return simd.nonzero_bits(x), simd.nonzero_bits(y), simd.lowest_bit(simd.nonzero_bits(x))


@pytest.mark.parametrize("seed", range(5))
def test_reordered_vectors_and_their_bits_agree_with_numpy(seed):
    random, out = np.random.default_rng(seed), np.zeros((4, N), np.float32)
    x = random.integers(-(2**15), 2**15, N, np.int16) * (random.random(N) < 0.4)
    y = random.normal(0, 5000, N).astype(np.float32) * (random.random(N) < 0.7)
    bits = [sum(1 << int(i) for i in np.flatnonzero(values)) for values in (x, y)]
    assert _reorders(x, y, out) == (*bits, np.flatnonzero(x)[0])
    parity = np.r_[0:N:2, 1:N:2]
    expected = [(x * np.float32(0.3))[parity], y[parity], y.astype(np.int16), y.reshape(2, -1).T.ravel()]
    np.testing.assert_array_equal(out, expected)
