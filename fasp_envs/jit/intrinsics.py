"""Machine instructions that numba does not emit by itself."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numba.np.arrayobj import populate_array

from fasp_envs.jit.decorators import compiled_as


@intrinsic  # type: ignore[untyped-decorator]
def _select(context: Any, condition: Any, chosen: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        selected = builder.select(*arguments)
        selected.set_metadata("unpredictable", builder.module.add_metadata([]))
        return selected

    return types.int64(types.boolean, types.int64, types.int64), generate


def select(condition: Any, chosen: Any, other: Any) -> int:
    """`chosen if condition else other`. Compiled, it has no branch to mispredict where chance decides."""
    return int(chosen if condition else other)


@compiled_as(select)
def _compiled_select(condition: Any, chosen: Any, other: Any) -> Any:
    return lambda condition, chosen, other: _select(condition, chosen, other)


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(context: Any, word: Any) -> Any:
    """The place of the lowest bit that is set, in a word that is not 0."""
    return types.uint64(types.uint64), lambda _, builder, __, arguments: builder.cttz(arguments[0], cgutils.true_bit)


@intrinsic  # type: ignore[untyped-decorator]
def flag_word(context: Any, flags: Any, first: Any) -> Any:
    """The 64 bytes from `first` on, each of which is 0 or 1, as the bits of a word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), 64)
        address = builder.bitcast(_address(context, builder, flags, *arguments), kind.as_pointer())
        return builder.bitcast(builder.icmp_unsigned("!=", builder.load(address, align=1), kind(None)), ir.IntType(64))

    return types.uint64(flags, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """Begin to bring an item into the cache, without waiting for it. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read and keep, as data

    return types.void(array, types.intp), generate


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


@intrinsic  # type: ignore[untyped-decorator]
def copy_items(context: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """memcpy, which becomes one vector move where the count is constant. numba does not vectorise such loops."""
    if not (target.layout == source.layout == "C" and target.dtype == source.dtype):
        return None  # which numba reports as a typing error

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, start = (
            _address(context, builder, target, *arguments[:2]),
            _address(context, builder, source, *arguments[2:4]),
        )
        size = context.get_abi_sizeof(context.get_data_type(target.dtype))
        cgutils.raw_memcpy(builder, to, start, arguments[4], size)

    return types.void(target, types.intp, source, types.intp, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def copy_widened(context: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    """Copy 16 of int8 into float32."""
    if not (target.layout == source.layout == "C" and (target.dtype, source.dtype) == (types.float32, types.int8)):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        small, floats = ir.VectorType(ir.IntType(8), 16), ir.VectorType(ir.FloatType(), 16)
        to = builder.bitcast(_address(context, builder, target, *arguments[:2]), floats.as_pointer())
        start = builder.bitcast(_address(context, builder, source, *arguments[2:]), small.as_pointer())
        builder.store(builder.sitofp(builder.load(start, align=1), floats), to, align=4)

    return types.void(target, types.intp, source, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def matrix_at(context: Any, cells: Any, first: Any, rows: Any, columns: Any) -> Any:
    """`cells[first:].reshape(rows, columns)`, without the call and the checks that cost more than a small matrix."""
    kind = cells.copy(ndim=2)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flat, matrix = (
            context.make_array(cells)(context, builder, arguments[0]),
            context.make_array(kind)(context, builder),
        )
        strides = [builder.mul(arguments[3], flat.itemsize), flat.itemsize]
        populate_array(matrix, builder.gep(flat.data, [arguments[1]]), arguments[2:], strides, flat.itemsize, None)
        return matrix._getvalue()

    return kind(cells, types.intp, types.intp, types.intp), generate


def multiply(left: Any, right: Any, out: Any) -> None:
    """A product of contiguous matrices, by BLAS."""
    np.dot(left, right, out)


# numba's own `dot` needs the reference counts that kernels do without.
register_jitable(_nrt=True)(multiply)
