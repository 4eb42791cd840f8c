"""Sixteen float32 lanes as one value inside kernels.

The type is LLVM's generic <16 x float>, which LLVM lowers to whatever the processor has: one AVX-512
register, two of AVX2 or four of NEON. `+ - * /` work lane by lane. A mask is an integer with a bit a lane.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
BYTE_UNIT = 2**-10  # so a weight of one byte reaches almost 16, in steps of 0.06 near 1

intrinsic: Callable[..., Any] = extending.intrinsic  # untyped, since callers do not pass the first parameter

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_I32, LANES)
_MASK = ir.IntType(LANES)
_Typed = tuple[Signature, Callable[..., ir.Value | None]] | None  # None for types that it does not take


class Lanes(Protocol):
    """Sixteen floats, as kernels' annotations name them. No such object exists outside a kernel."""

    def __add__(self, other: Self) -> Self: ...
    def __sub__(self, other: Self) -> Self: ...
    def __mul__(self, other: Self) -> Self: ...
    def __truediv__(self, other: Self) -> Self: ...


class _Lanes(types.Type):
    """Numba's type for sixteen floats."""

    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    """Tells Numba to hold `_Lanes` in an LLVM vector."""

    def __init__(self, manager: object, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_lanes = _Lanes()


def aligned_zeros(count: int, dtype: type = np.float32) -> np.ndarray:
    """Return a flat array of zeros that fills `count` whole cache lines. A group of lanes fills one."""
    padded = np.zeros((count + 1) * 64, np.uint8)
    start = -padded.ctypes.data % 64
    return padded[start : start + count * 64].view(dtype)


def group_count(width: int) -> int:
    """Return how many groups of sixteen lanes it takes to hold `width` values."""
    return -(-width // LANES)


def _address(
    context: BaseContext,
    builder: ir.IRBuilder,
    array_type: types.Array,
    values: Sequence[ir.Value],
    pointee: ir.Type,
) -> ir.Value:
    """Emit a pointer to array[at], the first two `values`, with a bounds check if Numba checks them."""
    array, at = values[:2]
    view = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck and isinstance(pointee, ir.VectorType):
        for index in (at, builder.add(at, _I64(pointee.count - 1))):
            cgutils.do_boundscheck(context, builder, index, view.nitems)
    return builder.bitcast(builder.gep(view.data, [at]), pointee.as_pointer())


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call to the LLVM function of this name."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _larger(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """Emit the larger of two values, lane by lane."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@intrinsic
def load(_typing: object, array: types.Array, at: types.Type) -> _Typed:
    """Load array[at : at + 16] as floats.

    Beside float32, it takes two forms of weights: uint16 is a bfloat16, the upper half of a float32, and an
    int8 q stands for q * |q| * `BYTE_UNIT`.
    """

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        if array.dtype == types.float32:
            return builder.load(_address(context, builder, array, values, _FLOATS), align=4)
        if array.dtype == types.int8:
            small = builder.load(
                _address(context, builder, array, values, ir.VectorType(ir.IntType(8), LANES)), align=1
            )
            roots = builder.sitofp(small, _FLOATS)
            squares = builder.fmul(roots, _call(builder, "llvm.fabs.v16f32", _FLOATS, roots))
            return builder.fmul(squares, _FLOATS([BYTE_UNIT] * LANES))
        halves = ir.VectorType(ir.IntType(16), LANES)
        widened = builder.zext(
            builder.load(_address(context, builder, array, values, halves), align=2), _INTS
        )
        return builder.bitcast(builder.shl(widened, _INTS([16] * LANES)), _FLOATS)

    is_known = array.dtype in (types.float32, types.uint16, types.int8)
    return (_lanes(array, types.int64), generate) if is_known else None


@intrinsic
def as_float(_typing: object, weight: types.Type) -> _Typed:
    """Convert one weight, a bfloat16 or a byte as `load` takes them, to a float32."""

    def generate(
        _context: BaseContext, builder: ir.IRBuilder, _signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        if weight == types.uint16:
            return builder.bitcast(builder.shl(builder.zext(values[0], _I32), _I32(16)), ir.FloatType())
        root = builder.sitofp(values[0], ir.FloatType())
        square = builder.fmul(root, _call(builder, "llvm.fabs.f32", ir.FloatType(), root))
        return builder.fmul(square, ir.FloatType()(BYTE_UNIT))

    return (types.float32(weight), generate) if weight in (types.uint16, types.int8) else None


@intrinsic
def store(_typing: object, array: types.Array, at: types.Type, value: types.Type) -> _Typed:
    """Write sixteen lanes to array[at : at + 16]."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _signature: Signature, values: Sequence[ir.Value]
    ) -> None:
        builder.store(values[2], _address(context, builder, array, values, _FLOATS), align=4)

    return (types.void(array, types.int64, _lanes), generate) if array.dtype == types.float32 else None


@intrinsic
def copy_bytes(
    _typing: object, source: types.Array, start: types.Type, target: types.Array, at: types.Type
) -> _Typed:
    """Copy source[start : start + 16] to target[at : at + 16]. Both are of uint8."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _signature: Signature, values: Sequence[ir.Value]
    ) -> None:
        piece = ir.VectorType(ir.IntType(8), LANES)
        copied = builder.load(_address(context, builder, source, values, piece), align=1)
        builder.store(copied, _address(context, builder, target, values[2:], piece), align=1)

    typed = types.void(source, types.int64, target, types.int64), generate
    return typed if source.dtype == target.dtype == types.uint8 else None


@intrinsic
def matching(
    _typing: object, array: types.Array, at: types.Type, bits: types.Type, wanted: types.Type
) -> _Typed:
    """Return the mask of array[at : at + 8] & bits == wanted, of int64."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        line = builder.load(_address(context, builder, array, values, ir.VectorType(_I64, 8)), align=8)
        chosen = builder.and_(line, _splat(builder, values[2], 8))
        equal = builder.icmp_signed("==", chosen, _splat(builder, values[3], 8))
        return builder.zext(builder.bitcast(equal, ir.IntType(8)), _I64)

    return (types.int64(array, *[types.int64] * 3), generate) if array.dtype == types.int64 else None


@intrinsic
def below(_typing: object, array: types.Array, at: types.Type, limit: types.Type) -> _Typed:
    """Return the mask of array[at : at + 16] < limit, of uint32."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        numbers = builder.load(_address(context, builder, array, values, _INTS), align=4)
        less = builder.icmp_unsigned("<", numbers, _splat(builder, values[2]))
        return builder.zext(builder.bitcast(less, _MASK), _I64)

    return (types.int64(array, types.int64, types.uint32), generate) if array.dtype == types.uint32 else None


@intrinsic
def prefetch(_typing: object, array: types.Array, at: types.Type) -> _Typed:
    """Start fetching array[at]. It is only a hint, so any index is safe."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _signature: Signature, values: Sequence[ir.Value]
    ) -> None:
        address = _address(context, builder, array, values, ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.void(array, types.int64), generate


def _operation(signature: Signature, generate: Callable[..., ir.Value]) -> Callable[..., Any]:
    """Define an intrinsic of fixed types, whose code is `generate(builder, *arguments)`."""
    typed = signature, lambda _context, builder, _signature, values: generate(builder, *values)
    by_arity = (lambda _typing, a: typed, lambda _typing, a, b: typed, lambda _typing, a, b, c: typed)
    return intrinsic(by_arity[len(signature.args) - 1])


def _splat(builder: ir.IRBuilder, value: ir.Value, count: int = LANES) -> ir.Value:
    """Emit a vector with the value in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, count)([0] * count))


def _largest(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """Emit the largest of a vector's lanes."""
    for distance in (8, 4, 2, 1):
        swapped = builder.shuffle_vector(value, value, _INTS([lane ^ distance for lane in range(LANES)]))
        value = _larger(builder, value, swapped)
    return builder.extract_element(value, _I32(0))


def _greater(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """Emit the mask of the lanes in which a > b."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">", a, b), _MASK), _I64)


def _where(builder: ir.IRBuilder, mask: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """Emit a vector with a's lanes where the mask is set, and b's elsewhere."""
    return builder.select(
        builder.bitcast(builder.trunc(mask, _MASK), ir.VectorType(ir.IntType(1), LANES)), a, b
    )


def _to_bfloat(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """Emit a float32 rounded to its upper 16 bits."""
    rounded = builder.add(builder.bitcast(value, _I32), _I32(0x8000))
    return builder.trunc(builder.lshr(rounded, _I32(16)), ir.IntType(16))


splat = _operation(_lanes(types.float32), _splat)
maximum = _operation(_lanes(_lanes, _lanes), _larger)  # the second, where the first is NaN
absolute = _operation(_lanes(_lanes), lambda builder, a: _call(builder, "llvm.fabs.v16f32", _FLOATS, a))
sqrt = _operation(_lanes(_lanes), lambda builder, a: _call(builder, "llvm.sqrt.v16f32", _FLOATS, a))
largest = _operation(types.float32(_lanes), _largest)
lane = _operation(types.float32(_lanes, types.int32), lambda builder, a, at: builder.extract_element(a, at))
greater = _operation(types.int64(_lanes, _lanes), _greater)
where = _operation(_lanes(types.int64, _lanes, _lanes), _where)
first_lane = _operation(types.int64(types.int64), lambda builder, mask: builder.cttz(mask, ir.IntType(1)(1)))
lane_count = _operation(types.int64(types.int64), lambda builder, mask: builder.ctpop(mask))

to_bfloat = _operation(types.uint16(types.float32), _to_bfloat)


def _define(symbol: Callable[..., object], instruction: str) -> None:
    """Make a Python operator work on lanes, as this LLVM instruction."""
    type_callable(symbol)(lambda _context: lambda a, b: _lanes if a == b == _lanes else None)
    # "contract" lets a product and a sum fuse into one instruction, and allows nothing else.
    lower_builtin(symbol, _Lanes, _Lanes)(
        lambda _context, builder, _signature, values: getattr(builder, instruction)(
            *values, flags=["contract"]
        )
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
