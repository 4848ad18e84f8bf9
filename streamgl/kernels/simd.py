"""Explicit vectors for Numba kernels, which LLVM maps to the host's SIMD registers.

Vectors take the usual arithmetic and comparison operators, and mix with scalars. The functions here accept
plain floats too, so one kernel serves a 1-D array (one problem) and an array with `LANES` columns (one
problem a column). Nothing is bounds-checked, and every array must be C-contiguous float64.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from streamgl.arrays import Floats

LANES = (
    8
    if "+avx512f" in (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
    else 4
)
TILE_ROWS = 8  # enough independent sums to keep two multiply-add units busy

# Kernels filter this many items into the bits of an integer, and then copy those that passed. Storing each
# item at a running count instead makes every load wait for the last test, and is six times slower.
WORD = 64
LANE_NUMBERS = np.arange(float(LANES))

_WORTH_ALIGNING = 512  # values
_DOUBLE = ir.DoubleType()
_INDEX = ir.IntType(32)


def aligned_empty(*shape: int) -> Floats:
    """An uninitialised array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    if size < _WORTH_ALIGNING:
        return np.empty(shape)
    spare = np.empty(size + 8)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + size].reshape(shape)


class Vector(types.Type):  # type: ignore[misc]
    """The Numba type of `width` floats, or of as many truth values."""

    def __init__(self, width: int, is_mask: bool = False) -> None:
        self.width, self.is_mask = width, is_mask
        super().__init__(name=f"{'Mask' if is_mask else 'Vector'}{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.IntType(1) if kind.is_mask else _DOUBLE, kind.width))


_ROW, _TILE = Vector(LANES), Vector(LANES * TILE_ROWS)


def _shuffle(builder: Any, first: Any, picks: Sequence[int], second: Any = None) -> Any:
    order = ir.Constant(ir.VectorType(_INDEX, len(picks)), list(picks))
    return builder.shuffle_vector(first, first if second is None else second, order)


def _splat(builder: Any, value: Any, like: Any) -> Any:
    """`value`, repeated to fill the Numba type `like` if it does not already."""
    if isinstance(value.type, ir.VectorType) or not isinstance(like, Vector):
        return value
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _INDEX(0))
    return _shuffle(builder, single, [0] * like.width)


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [_shuffle(builder, a, both, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _widest(*kinds: Any) -> Any:
    return next((Vector(kind.width) for kind in kinds if isinstance(kind, Vector)), types.float64)


def _define_operator(function: Any, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    def result_type(left: Any, right: Any) -> Any:
        widest = _widest(left, right)
        return Vector(widest.width, gives_mask) if isinstance(widest, Vector) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *(_splat(builder, value, signature.return_type) for value in arguments))

    type_callable(function)(lambda context: result_type)
    for pair in ((Vector, Vector), (Vector, types.float64), (types.float64, Vector)):
        lower_builtin(function, *pair)(lower)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


for _function in (operator.add, operator.iadd):
    _define_operator(_function, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
_define_operator(operator.and_, ir.IRBuilder.and_, gives_mask=True)
_define_operator(operator.or_, ir.IRBuilder.or_, gives_mask=True)
for _function, _symbol in {
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
}.items():
    _define_operator(_function, _comparison(_symbol), gives_mask=True)


def _primitive(result_type: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make a kernel-only function from `emit(builder, result type, *values)`; arrays arrive as pointers."""

    def define(emit: Callable[..., Any]) -> Any:
        def typed(context: Any, *kinds: Any) -> Any:
            def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
                values = [
                    _Memory(context, builder, kind, value) if isinstance(kind, types.Array) else value
                    for kind, value in zip(kinds, cgutils.unpack_tuple(builder, arguments[0]), strict=True)
                ]
                made = emit(builder, signature.return_type, *values)
                return context.get_dummy_value() if made is None else made

            return result_type(*kinds)(types.StarArgTuple.from_types(kinds)), lower

        typed.__name__, typed.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typed)

    return define


class _Memory:
    """An array inside a kernel, addressed by flat position."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        if kind.layout != "C" or kind.dtype != types.float64:
            raise TypeError(f"vectors need a C-contiguous float64 array, not {kind}")
        self.builder, self.data = builder, context.make_array(kind)(context, builder, value).data
        self.row_width = LANES if kind.ndim == 2 else 1

    def pointer(self, width: int, *terms: tuple[Any, int]) -> Any:
        """The address of `width` floats at the sum of `value * factor` over `terms`."""
        address = self.data
        for value, factor in terms:
            wide = self.builder.zext(value, cgutils.intp_t) if value.type != cgutils.intp_t else value
            address = self.builder.gep(
                address, [self.builder.mul(wide, cgutils.intp_t(factor))], inbounds=True
            )
        return (
            self.builder.bitcast(address, ir.VectorType(_DOUBLE, width).as_pointer())
            if width > 1
            else address
        )

    def read(self, width: int, *terms: tuple[Any, int]) -> Any:
        return self.builder.load(self.pointer(width, *terms), align=8)

    def write(self, value: Any, *terms: tuple[Any, int]) -> None:
        self.builder.store(value, self.pointer(getattr(value.type, "count", 1), *terms), align=8)


def _row_type(array: Any, *_: Any) -> Any:
    return _ROW if array.ndim == 2 else types.float64


@_primitive(_row_type)
def load(builder: Any, kind: Any, array: _Memory, row: Any) -> Any:
    """`load(array, row)`: a float from a 1-D array, a vector from one with `LANES` columns."""
    return array.read(array.row_width, (row, array.row_width))


@_primitive(lambda *_: types.none)
def store(builder: Any, kind: Any, array: _Memory, row: Any, value: Any) -> None:
    """`store(array, row, value)`: the inverse of `load`."""
    array.write(_splat(builder, value, _ROW) if array.row_width > 1 else value, (row, array.row_width))


@_primitive(_row_type)
def row_of(builder: Any, kind: Any, array: _Memory, value: Any) -> Any:
    """`row_of(array, value)`: what `load` would give if the array were full of `value`."""
    return _splat(builder, value, kind)


@_primitive(lambda *_: _ROW)
def load_run(builder: Any, kind: Any, array: _Memory, start: Any) -> Any:
    """`load_run(array, start)`: `LANES` consecutive values, from a flat position."""
    return array.read(LANES, (start, 1))


@_primitive(lambda *_: types.none)
def store_run(builder: Any, kind: Any, array: _Memory, start: Any, value: Any) -> None:
    """`store_run(array, start, vector)`: the inverse of `load_run`."""
    array.write(value, (start, 1))


@_primitive(lambda *_: _ROW)
def vector_of(builder: Any, kind: Any, value: Any) -> Any:
    """`vector_of(value)`: `LANES` copies."""
    return _splat(builder, value, kind)


@_primitive(lambda *_: _TILE)
def tile_of(builder: Any, kind: Any, value: Any) -> Any:
    """`tile_of(value)`: a tile of `TILE_ROWS` x `LANES` copies."""
    return _splat(builder, value, kind)


@_primitive(lambda *_: _TILE)
def down_tile(builder: Any, kind: Any, array: _Memory, start: Any) -> Any:
    """`down_tile(array, start)`: a tile whose every column is the run of values from a flat position."""
    values = [array.read(1, (start, 1), (_INDEX(row), 1)) for row in range(TILE_ROWS)]
    return _join(builder, [_splat(builder, value, _ROW) for value in values])


@_primitive(lambda *_: _TILE)
def across_tile(builder: Any, kind: Any, array: _Memory, start: Any) -> Any:
    """`across_tile(array, start)`: a tile whose every row is the run of values from a flat position."""
    return _join(builder, [array.read(LANES, (start, 1))] * TILE_ROWS)


@_primitive(lambda *_: _TILE)
def load_tile(builder: Any, kind: Any, array: _Memory, start: Any, stride: Any) -> Any:
    """`load_tile(array, start, stride)`: a tile whose rows lie `stride` apart."""
    return _join(builder, [array.read(LANES, (start, 1), (stride, row)) for row in range(TILE_ROWS)])


@_primitive(lambda *_: types.none)
def store_tile(builder: Any, kind: Any, array: _Memory, start: Any, stride: Any, tile: Any) -> None:
    """`store_tile(array, start, stride, tile)`: the inverse of `load_tile`."""
    for row in range(TILE_ROWS):
        array.write(_shuffle(builder, tile, range(row * LANES, (row + 1) * LANES)), (start, 1), (stride, row))


@_primitive(lambda *_: types.none)
def prefetch_tile(builder: Any, kind: Any, array: _Memory, start: Any, stride: Any) -> None:
    """`prefetch_tile(array, start, stride)`: start bringing what `load_tile` would read into the cache."""
    for row in range(TILE_ROWS):
        address = array.pointer(1, (start, 1), (stride, row))
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(2), _INDEX(1)])


@_primitive(_widest)
def where(builder: Any, kind: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`where(mask, chosen, otherwise)`, lane by lane."""
    return builder.select(mask, _splat(builder, chosen, kind), _splat(builder, otherwise, kind))


def _pick(builder: Any, kind: Any, symbol: str, first: Any, second: Any) -> Any:
    first, second = _splat(builder, first, kind), _splat(builder, second, kind)
    return builder.select(builder.fcmp_ordered(symbol, first, second), first, second)


@_primitive(_widest)
def maximum(builder: Any, kind: Any, first: Any, second: Any) -> Any:
    """`maximum(first, second)`: `second` where either is NaN."""
    return _pick(builder, kind, ">", first, second)


@_primitive(_widest)
def minimum(builder: Any, kind: Any, first: Any, second: Any) -> Any:
    """`minimum(first, second)`: `second` where either is NaN."""
    return _pick(builder, kind, "<", first, second)


def _call(builder: Any, name: str, *values: Any) -> Any:
    shape = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)


@_primitive(_widest)
def sqrt(builder: Any, kind: Any, value: Any) -> Any:
    """`sqrt(value)`, lane by lane."""
    return _call(
        builder, f"llvm.sqrt.v{kind.width}f64" if isinstance(kind, Vector) else "llvm.sqrt.f64", value
    )


@_primitive(lambda _: types.int64)
def bits(builder: Any, kind: Any, mask: Any) -> Any:
    """`bits(mask)`: an integer with one bit a lane, so zero if no lane is true."""
    packed = builder.bitcast(mask, ir.IntType(getattr(mask.type, "count", 1)))
    return builder.zext(packed, ir.IntType(64)) if packed.type.width < 64 else packed


@_primitive(lambda _: types.int64)
def lowest_bit(builder: Any, kind: Any, value: Any) -> Any:
    """`lowest_bit(value)`: the position of the lowest bit that is set."""
    return _call(builder, "llvm.cttz.i64", value, cgutils.true_bit)


def _running_sums(builder: Any, value: Any, direction: int) -> Any:
    zeros = ir.Constant(value.type, None)
    for doubling in range(LANES.bit_length() - 1):
        sources = [lane - direction * 2**doubling for lane in range(LANES)]
        picks = [source if 0 <= source < LANES else LANES for source in sources]
        value = builder.fadd(value, _shuffle(builder, value, picks, zeros))
    return value


@_primitive(_widest)
def sums_up_to(builder: Any, kind: Any, value: Any) -> Any:
    """`sums_up_to(vector)`: in each lane, the sum of it and those before."""
    return _running_sums(builder, value, 1)


@_primitive(_widest)
def sums_from(builder: Any, kind: Any, value: Any) -> Any:
    """`sums_from(vector)`: in each lane, the sum of it and those after."""
    return _running_sums(builder, value, -1)


@_primitive(lambda *_: types.float64)
def lane(builder: Any, kind: Any, value: Any, index: Any) -> Any:
    """`lane(vector, index)`: one of its floats."""
    return builder.extract_element(value, index)


def _reduce(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    if not isinstance(value.type, ir.VectorType):
        return value
    while (half := value.type.count // 2) >= 1:
        value = combine(
            _shuffle(builder, value, range(half)), _shuffle(builder, value, range(half, 2 * half))
        )
    return builder.extract_element(value, _INDEX(0))


@_primitive(lambda _: types.float64)
def total(builder: Any, kind: Any, value: Any) -> Any:
    """`total(value)`: the sum of its lanes."""
    return _reduce(builder, value, builder.fadd)


@_primitive(lambda _: types.float64)
def highest(builder: Any, kind: Any, value: Any) -> Any:
    """`highest(value)`: the largest of its lanes, none of which is NaN."""
    return _reduce(builder, value, lambda first, second: _pick(builder, None, ">", first, second))
