"""Several floats as one value, and the bits of a float.

numba vectorises a loop but cannot keep a tile of sums in registers, which a convolution needs. LLVM lowers sixteen
lanes to one AVX-512 register, two of AVX2 or four of NEON. Offsets are not checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("auvdetect.Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = _Lanes()


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _spread(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.Constant(_VECTOR, None), value, _INDEX(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(_INDEX, LANES), None))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """`array[offset : offset + LANES]` of a flat float32 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, *args)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return _lanes(array, types.intp), emit


@intrinsic
def add_product(_: Any, total: Any, factors: Any, array: Any, offset: Any) -> Any:
    """`total + factors * array[offset]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = _spread(builder, builder.load(_address(context, builder, array, args[2], args[3])))
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(fused, [args[1], value, args[0]])

    return _lanes(_lanes, _lanes, array, types.intp), emit


@intrinsic
def store_at_least(_: Any, array: Any, offset: Any, values: Any, floor: Any) -> Any:
    """`array[offset : offset + LANES] = maximum(values, floor)`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        low = _spread(builder, args[3])
        result = builder.select(builder.fcmp_ordered(">", args[2], low), args[2], low)
        address = _address(context, builder, array, args[0], args[1])
        builder.store(result, builder.bitcast(address, _VECTOR.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, _lanes, types.float32), emit


@intrinsic
def dot_fours(_: Any, array: Any, offset: Any, weights: Any, at: Any, count: Any, out: Any, place: Any) -> Any:
    """`out[place : place + 4]` becomes four partial sums of `count` products, where `count` is a multiple of 4."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        four = ir.VectorType(ir.FloatType(), 4)

        def pointer(kind: Any, value: Any, index: Any) -> Any:
            return builder.bitcast(_address(context, builder, kind, value, index), four.as_pointer())

        def product(k: Any) -> Any:
            a = builder.load(pointer(array, args[0], builder.add(args[1], k)), align=4)
            return builder.fmul(a, builder.load(pointer(weights, args[2], builder.add(args[3], k)), align=4))

        total = cgutils.alloca_once_value(builder, product(args[4].type(0)))
        with cgutils.for_range_slice(builder, args[4].type(4), args[4], args[4].type(4)) as (k, _):
            builder.store(builder.fadd(builder.load(total), product(k)), total)
        builder.store(builder.load(total), pointer(out, args[5], args[6]), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, weights, types.intp, types.intp, out, types.intp), emit


@intrinsic
def float_bits(_: Any, value: Any) -> Any:
    """The bits of a float32. For a positive one they rise with its logarithm, 2^23 to the octave."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], _INDEX)

    return types.int32(types.float32), emit
