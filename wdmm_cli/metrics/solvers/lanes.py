"""Short vectors for Numba kernels: 4 doubles or 8 singles that are added, compared and stored as one.

Transport solvers spend their time finding the least entry of a short row, which Numba does not vectorise. These
operations are plain LLVM vector instructions, so each processor gets its own best code. They exist only inside kernels.
Arrays must be C-contiguous, positions count entries from the array's start, and nothing checks bounds.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

from wdmm_cli.compiled import kernel

DOUBLES, SINGLES = 4, 8  # lanes in a vector

intrinsic: Callable[[Any], Any] = extending.intrinsic  # its own annotation counts the typing context as an argument

# Kernels on lanes allocate nothing, so they can do without reference counts, which cost more than a short row does.
routine = kernel(_nrt=False)
inlined = kernel(_nrt=False, forceinline=True, no_cpython_wrapper=True)  # only kernels can call these


def padded(count: Any) -> Any:
    """`count` rounded up to whole vectors of either kind."""
    return (count + SINGLES - 1) // SINGLES * SINGLES


def scratch(count: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """An unfilled array of whole vectors, none of which straddles two cache lines."""
    spare = np.empty(padded(count) + 16, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + padded(count)]


class Lanes(types.Type):
    """Numba's type for a vector of float64 or float32."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 256 // dtype.bitwidth
        self.floats = ir.VectorType(ir.DoubleType() if self.count == DOUBLES else ir.FloatType(), self.count)
        self.integers = ir.VectorType(ir.IntType(dtype.bitwidth), self.count)
        super().__init__(f"Lanes({dtype})")


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.floats))


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order))


def _repeat(builder: Any, scalar: Any, count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, ir.IntType(32)(0))
    return _shuffle(builder, vector, vector, [0] * count)


def _address(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), Lanes(kind.dtype).floats.as_pointer())


def _lesser(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def _greater(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, first, second: getattr(builder, instruction)(first, second, flags=["contract"])


def _bitwise(instruction: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        integers = ir.VectorType(ir.IntType(256 // vectors[0].type.count), vectors[0].type.count)
        result = getattr(builder, instruction)(*(builder.bitcast(vector, integers) for vector in vectors))
        return builder.bitcast(result, vectors[0].type)

    return emit


def _define(function: Any, emit: Callable[..., Any]) -> Any:
    """Give `function` a meaning for two vectors of one kind."""
    type_callable(function)(lambda _: lambda a, b: a if isinstance(a, Lanes) and a == b else None)
    lower_builtin(function, Lanes, Lanes)(lambda context, builder, signature, args: emit(builder, *args))
    return function


_define(operator.add, _arithmetic("fadd"))
_define(operator.sub, _arithmetic("fsub"))
_define(operator.mul, _arithmetic("fmul"))
_define(operator.truediv, _arithmetic("fdiv"))
_define(operator.and_, _bitwise("and_"))
_define(operator.or_, _bitwise("or_"))
_define(operator.xor, _bitwise("xor"))


def _lanewise(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: (a(a, a), lambda context, builder, signature, args: emit(builder, *args)))


def _reduction(emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while (count := vector.type.count) > 1:
            halves = list(range(count // 2)), list(range(count // 2, count))
            vector = emit(builder, *(_shuffle(builder, vector, vector, half) for half in halves))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return intrinsic(lambda _, vector: (vector.dtype(vector), generate))


# Where either is NaN, these two give their second argument.
minimum, maximum = _lanewise(_lesser), _lanewise(_greater)
least, total = _reduction(_lesser), _reduction(_arithmetic("fadd"))


@intrinsic
def rolled(_: Any) -> Any:
    """Keep the enclosing loop from being unrolled, which doubles the mispredictions where its length varies."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        # LLVM does not unroll a loop that holds assembly, even an empty piece.
        builder.call(ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", True), [], attrs=["readnone", "nounwind"])

    return types.void(), generate


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """The vector that starts at `position`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=4)

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    """Write a vector from `position` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.intp, Lanes(array.dtype)), generate


@intrinsic
def spread(_: Any, scalar: Any) -> Any:
    """A float in every lane."""
    kind = Lanes(scalar)
    return kind(scalar), lambda context, builder, signature, args: _repeat(builder, args[0], kind.count)


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    """The square root of every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name, kind = f"llvm.sqrt.v{vector.count}f{vector.dtype.bitwidth}", vector.floats
        return builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name), args)

    return vector(vector), generate


@intrinsic
def narrow(_: Any, low: Any, high: Any) -> Any:
    """Two vectors of doubles as one of singles."""
    kind = Lanes(types.float32)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        both = _shuffle(builder, args[0], args[1], list(range(SINGLES)))
        return builder.fptrunc(both, kind.floats)

    return kind(low, high), generate


@intrinsic
def rough_exp2(_: Any, vector: Any) -> Any:
    """2^x to 6%, for singles within ±126: x is written into the exponent's bits (Schraudolph, 1999)."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scaled = _arithmetic("fmul")(builder, args[0], vector.floats([2.0**23] * SINGLES))
        biased = _arithmetic("fadd")(builder, scaled, vector.floats([127 * 2.0**23] * SINGLES))
        return builder.bitcast(builder.fptosi(biased, vector.integers), vector.floats)

    return vector(vector), generate


@intrinsic
def rough_log2(_: Any, vector: Any) -> Any:
    """The inverse of `rough_exp2`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        biased = builder.sitofp(builder.bitcast(args[0], vector.integers), vector.floats)
        scaled = _arithmetic("fmul")(builder, biased, vector.floats([2.0**-23] * SINGLES))
        return _arithmetic("fsub")(builder, scaled, vector.floats([127.0] * SINGLES))

    return vector(vector), generate


def _cast(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    return intrinsic(lambda _, value: (target(source), generate))


bits_of, from_bits = _cast(types.float64, types.int64), _cast(types.int64, types.float64)
bits_of_single, single_from_bits = _cast(types.float32, types.int32), _cast(types.int32, types.float32)


@inlined
def tag_mask(count: int) -> int:
    """The low bits that can hold any index below `count`.

    An index written over a float's low bits comes out of `least` along with the value, which makes an argmin.
    """
    mask = 1
    while mask < count - 1:
        mask = 2 * mask + 1
    return mask
