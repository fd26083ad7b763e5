"""SIMD vectors as values inside numba kernels.

numba widens integer arithmetic to 64 bits and cannot keep a tile of sums in registers, which wastes most of a vector
unit. A `Vector` value keeps its element type: + - * / >> & work element-wise and wrap, and a scalar operand is
broadcast in that type. LLVM lowers the same code to AVX-512, AVX2 or NEON. Arrays are flat and contiguous; offsets
are not checked.
"""

import operator
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

# The vector length, in elements, with which kernels step through a row of the grid.
N = 32
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES  # type: ignore[attr-defined]
_HAS_AVX2 = _IS_X86 and "+avx2" in _FEATURES.split(",")
# x86 without AVX has only sixteen registers of 128 bits: half the room of AVX2 or NEON.
FEW_REGISTERS = _IS_X86 and "+avx" not in _FEATURES.split(",")
# In this order, `add_fours` need move nothing between the halves of a register, which AVX2 is slow to do.
GATHER_ORDER = (0, 4, 1, 5, 2, 6, 3, 7)
_INDEX = ir.IntType(32)
# Where the pointer to the data lies among the members of numba's value for an array.
_DATA_MEMBER = 4
# Callers leave out the first argument of an intrinsic, which a type checker cannot know.
intrinsic: Any = extending.intrinsic


class Vector(types.Type):
    """The numba type of a SIMD vector of `count` integers or float32."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.is_float = isinstance(dtype, types.Float)
        self.llvm = ir.VectorType(ir.FloatType() if self.is_float else ir.IntType(dtype.bitwidth), count)
        self.suffix = f"v{count}{'f' if self.is_float else 'i'}{dtype.bitwidth}"
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.llvm)


def _data_of(builder: Any, array: Any) -> Any:
    return builder.extract_value(array, _DATA_MEMBER)


def _shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    """The elements of `a` and `b`, numbered end to end, in the given order."""
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _joined(builder: Any, parts: list[Any]) -> Any:
    """A power of two of vectors, end to end."""
    while len(parts) > 1:
        order = list(range(2 * parts[0].type.count))
        parts = [_shuffle(builder, a, b, order) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _broadcast(context: Any, builder: Any, value: Any, given: Any, kind: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    value = context.cast(builder, value, given, kind.dtype)
    one = builder.insert_element(ir.Constant(kind.llvm, None), value, _INDEX(0))
    return _shuffle(builder, one, one, [0] * kind.count)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args)


def _pointer(builder: Any, array: Any, offset: Any, kind: Vector) -> Any:
    address = builder.gep(_data_of(builder, array), [offset])
    return builder.bitcast(address, kind.llvm.as_pointer())


def _convert(builder: Any, value: Any, old: Vector, new: Vector) -> Any:
    if old.is_float and new.is_float:
        return value
    if old.is_float:
        return builder.fptosi(value, new.llvm)
    if new.is_float:
        return builder.sitofp(value, new.llvm) if old.dtype.signed else builder.uitofp(value, new.llvm)
    if new.dtype.bitwidth == old.dtype.bitwidth:
        return value
    if new.dtype.bitwidth < old.dtype.bitwidth:
        return builder.trunc(value, new.llvm)
    return builder.sext(value, new.llvm) if old.dtype.signed else builder.zext(value, new.llvm)


def _define(function: Any, emit: Callable[[Any, Vector, Any, Any], Any]) -> None:
    """Overload a binary function for two vectors, and for a vector and a scalar."""

    @infer_global(function)
    class _Template(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            kinds = {arg for arg in args if not isinstance(arg, types.Number)}
            if len(args) != 2 or len(kinds) != 1:
                return None
            kind = kinds.pop()
            return kind(*args) if isinstance(kind, Vector) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = signature.return_type
        values = (_broadcast(context, builder, *pair, kind) for pair in zip(args, signature.args, strict=True))
        return emit(builder, kind, *values)

    for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *pair)(lower)


def _arithmetic(name: str) -> Callable[[Any, Vector, Any, Any], Any]:
    return lambda builder, kind, a, b: getattr(builder, f"f{name}" if kind.is_float else name)(a, b)


def _choice(sign: str) -> Callable[[Any, Vector, Any, Any], Any]:
    """The second value wins against NaN, on every processor."""

    def emit(builder: Any, kind: Vector, a: Any, b: Any) -> Any:
        if kind.is_float:
            first_wins = builder.fcmp_ordered(sign, a, b)
        elif kind.dtype.signed:
            first_wins = builder.icmp_signed(sign, a, b)
        else:
            first_wins = builder.icmp_unsigned(sign, a, b)
        return builder.select(first_wins, a, b)

    return emit


def lesser(a: Any, b: Any) -> Any:
    """The element-wise minimum."""
    raise TypeError("only for vectors, inside a kernel")


def greater(a: Any, b: Any) -> Any:
    """The element-wise maximum."""
    raise TypeError("only for vectors, inside a kernel")


_define(operator.add, _arithmetic("add"))
_define(operator.sub, _arithmetic("sub"))
_define(operator.mul, _arithmetic("mul"))
_define(operator.truediv, _arithmetic("div"))
_define(operator.and_, _arithmetic("and_"))
_define(operator.rshift, lambda builder, kind, a, b: (builder.ashr if kind.dtype.signed else builder.lshr)(a, b))
_define(lesser, _choice("<"))
_define(greater, _choice(">"))


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """`array[offset : offset + count]`, for a constant count."""
    kind = Vector(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(builder, args[0], args[1], kind), align=1)

    return kind(array, types.intp, count), emit


@intrinsic
def gather_fours(_: Any, array: Any, starts: Any, first: Any) -> Any:
    """Four floats from each of the eight `starts` at `first`, end to end in `GATHER_ORDER`."""
    four = Vector(array.dtype, 4)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table, parts = builder.gep(_data_of(builder, args[1]), [args[2]]), []
        for index in GATHER_ORDER:
            start = context.cast(builder, builder.load(builder.gep(table, [_INDEX(index)])), starts.dtype, types.intp)
            parts.append(builder.load(_pointer(builder, args[0], start, four), align=1))
        return _joined(builder, parts)

    return Vector(array.dtype, 32)(array, starts, types.intp), emit


@intrinsic
def add_fours(_: Any, values: Any) -> Any:
    """The sum (a + b) + (c + d) of each four that `gather_fours` gave, in the order of its `starts`."""

    def pair_sums(builder: Any, a: Any, b: Any) -> Any:
        first = [index + half for half in (0, 4) for index in (0, 2, 8, 10)]
        return builder.fadd(_shuffle(builder, a, b, first), _shuffle(builder, a, b, [index + 1 for index in first]))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, c, d = (_shuffle(builder, args[0], args[0], list(range(at, at + 8))) for at in range(0, 32, 8))
        return pair_sums(builder, pair_sums(builder, a, b), pair_sums(builder, c, d))

    return Vector(values.dtype, 8)(values), emit


@intrinsic
def view_as(_: Any, array: Any, dtype: Any) -> Any:
    """A flat array's memory as another type, for loads alone: its length stays that of the original."""
    kind = array.copy(dtype=dtype.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        old, new = context.make_array(array)(context, builder, args[0]), context.make_array(kind)(context, builder)
        new.data, new.shape, new.strides = builder.bitcast(old.data, new.data.type), old.shape, old.strides
        return new._getvalue()

    return kind(array, dtype), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, values: Any) -> Any:
    """`array[offset : offset + count] = values`, converted as by `cast`."""
    kind = Vector(array.dtype, values.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _pointer(builder, args[0], args[1], kind)
        builder.store(_convert(builder, args[2], values, kind), pointer, align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, values), emit


@intrinsic
def cast(_: Any, values: Any, dtype: Any) -> Any:
    """Integers wrap. Floats are cut toward zero, and must fit the signed type."""
    kind = Vector(dtype.dtype, values.count)
    return kind(values, dtype), lambda context, builder, signature, args: _convert(builder, args[0], values, kind)


@intrinsic
def float_bits(_: Any, values: Any) -> Any:
    """The bits of floats. For positive ones they rise with the logarithm, 2^23 to the octave."""
    kind = Vector(types.int32, values.count)
    return kind(values), lambda context, builder, signature, args: builder.bitcast(args[0], kind.llvm)


def _of_floats(name: str) -> Any:
    def typer(_: Any, values: Any) -> Any:
        function = f"{name}.{values.suffix}"
        return values(values), lambda context, builder, signature, args: _call(builder, function, values.llvm, *args)

    return intrinsic(typer)


sqrt, rint = _of_floats("sqrt"), _of_floats("rint")


@intrinsic
def add_product(_: Any, total: Any, factors: Any, array: Any, offset: Any) -> Any:
    """`total + factors * array[offset]`, fused where the processor can."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(builder.gep(_data_of(builder, args[2]), [args[3]]))
        spread = _broadcast(context, builder, value, array.dtype, total)
        return _call(builder, f"fmuladd.{total.suffix}", total.llvm, args[1], spread, args[0])

    return total(total, factors, array, types.intp), emit


@intrinsic
def columns_from(_: Any, first: Any) -> Any:
    """The int16 column numbers `first`, `first + 1`, ... of a row."""
    kind = Vector(types.int16, N)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = _broadcast(context, builder, args[0], types.intp, kind)
        return builder.add(start, ir.Constant(kind.llvm, list(range(N))))

    return kind(types.intp), emit


@intrinsic
def between(_: Any, values: Any, keys: Any, low: Any, high: Any) -> Any:
    """`values` where the signed integers `keys` are at least `low` and less than `high`; elsewhere 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lows, highs = (_broadcast(context, builder, arg, types.intp, keys) for arg in args[2:])
        inside = builder.and_(builder.icmp_signed(">=", args[1], lows), builder.icmp_signed("<", args[1], highs))
        return builder.select(inside, args[0], ir.Constant(values.llvm, None))

    return values(values, keys, types.intp, types.intp), emit


@intrinsic
def running_sum(_: Any, values: Any, before: Any) -> Any:
    """The prefix sum of integers, carried on from the last element of `before`.

    Most of it is done within each 128 bits, as AVX2 is slow to move anything further.
    """
    lane = 128 // values.dtype.bitwidth
    size = 2 * lane

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        carry, parts = _shuffle(builder, args[1], args[1], [values.count - 1] * size), []
        for first in range(0, values.count, size):
            part = _shuffle(builder, args[0], args[0], list(range(first, first + size)))
            for shift in (1 << power for power in range(lane.bit_length() - 1)):
                order = [i - shift if i % lane >= shift else size for i in range(size)]
                part = builder.add(part, _shuffle(builder, part, part.type(None), order))
            part = builder.add(part, _shuffle(builder, part, part.type(None), [size] * lane + [lane - 1] * lane))
            parts.append(builder.add(part, carry))
            carry = builder.add(carry, _shuffle(builder, part, part, [size - 1] * size))
        return _joined(builder, parts)

    return values(values, before), emit


@intrinsic
def largest(_: Any, values: Any) -> Any:
    """The largest of signed integers."""
    name, element = f"vector.reduce.smax.{values.suffix}", values.llvm.element
    return values.dtype(values), lambda context, builder, signature, args: _call(builder, name, element, *args)


@intrinsic
def equals(_: Any, values: Any, value: Any) -> Any:
    """1 where the integers have this value, and elsewhere 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(
            builder.icmp_signed("==", args[0], _broadcast(context, builder, args[1], value, values)), values.llvm
        )

    return values(values, value), emit


@intrinsic
def total_of(_: Any, values: Any) -> Any:
    """The sum of floats, added by halves, in the same order on every processor."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = args[0]
        while (half := total.type.count // 2) >= 1:
            total = builder.fadd(*(_shuffle(builder, total, total, list(range(at, at + half))) for at in (0, half)))
        return builder.extract_element(total, _INDEX(0))

    return values.dtype(values), emit


@intrinsic
def dot_pairs(_: Any, values: Any, factors: Any) -> Any:
    """Half as many int32: each the sum of two neighbouring products of int16."""
    kind = Vector(types.int32, values.count // 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if _IS_X86:
            # LLVM loses sight of this instruction when the factors are constants.
            name, size = ("x86.avx2.pmadd.wd", 16) if _HAS_AVX2 else ("x86.sse2.pmadd.wd", 8)
            orders = (list(range(at, at + size)) for at in range(0, values.count, size))
            parts = ([_shuffle(builder, arg, arg, order) for arg in args] for order in orders)
            return _joined(builder, [_call(builder, name, ir.VectorType(_INDEX, size // 2), *part) for part in parts])
        products = []
        for first in (0, 1):
            every_other = list(range(first, values.count, 2))
            a, b = (builder.sext(_shuffle(builder, arg, arg, every_other), kind.llvm) for arg in args)
            products.append(builder.mul(a, b))
        return builder.add(*products)

    return kind(values, factors), emit


@intrinsic
def interleave(_: Any, even: Any, odd: Any) -> Any:
    """Twice as many int16, taken in turn from two vectors of int32 that lie from 0 to 32767."""
    kind = Vector(types.int16, 2 * even.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.or_(args[0], builder.shl(args[1], even.llvm(16))), kind.llvm)

    return kind(even, odd), emit


@intrinsic
def nonzero_bits(_: Any, values: Any) -> Any:
    """An integer whose bit `i` is set if element `i` is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compare = builder.fcmp_unordered if values.is_float else builder.icmp_signed
        flags = compare("!=", args[0], ir.Constant(values.llvm, None))
        return builder.zext(builder.bitcast(flags, ir.IntType(values.count)), ir.IntType(64))

    return types.int64(values), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set. There must be one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring `array[offset]` into the processor's cache. It does no harm if that lies outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(builder.gep(_data_of(builder, args[0]), [args[1]]), cgutils.voidptr_t)
        to_read, to_keep, as_data = _INDEX(0), _INDEX(3), _INDEX(1)
        _call(builder, "prefetch.p0", ir.VoidType(), address, to_read, to_keep, as_data)
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


@intrinsic
def alternate(_: Any, even: Any, odd: Any) -> Any:
    """Twice as many elements, taken in turn from two vectors of one type."""
    order = [index + start for index in range(even.count) for start in (0, even.count)]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], args[1], order)

    return Vector(even.dtype, 2 * even.count)(even, odd), emit


@intrinsic
def by_parity(_: Any, values: Any) -> Any:
    """The elements in parity order: the even ones, and then the odd ones."""
    order = [*range(0, values.count, 2), *range(1, values.count, 2)]
    return values(values), lambda context, builder, signature, args: _shuffle(builder, args[0], args[0], order)


@intrinsic
def widen(_: Any, values: Any, factor: Any) -> Any:
    """`by_parity(cast(values, np.float32) * factor)` for int16. It is quicker, as no element leaves its 32 bits."""
    pairs, kind = Vector(types.int32, values.count // 2), Vector(types.float32, values.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        both = builder.bitcast(args[0], pairs.llvm)
        # Each is taken in the upper half of its 32 bits, and so 65536 times too great.
        upper = _joined(builder, [builder.shl(both, pairs.llvm(16)), builder.and_(both, pairs.llvm(-65536))])
        scale = builder.fmul(_broadcast(context, builder, args[1], factor, kind), kind.llvm(1 / 65536))
        return builder.fmul(builder.sitofp(upper, kind.llvm), scale)

    return kind(values, factor), emit


@intrinsic
def narrow(_: Any, values: Any) -> Any:
    """The reverse of `widen`: floats in parity order, cut toward zero, as int16 in their own order. They wrap."""
    half, kind = values.count // 2, Vector(types.int16, values.count)
    pairs = Vector(types.int32, half)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = (_shuffle(builder, args[0], args[0], list(range(at, at + half))) for at in (0, half))
        even, odd = (builder.fptosi(floats, pairs.llvm) for floats in halves)
        both = builder.or_(builder.and_(even, pairs.llvm(65535)), builder.shl(odd, pairs.llvm(16)))
        return builder.bitcast(both, kind.llvm)

    return kind(values), emit
