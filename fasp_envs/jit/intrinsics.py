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
def as_number(context: Any, flag: Any) -> Any:
    """0 or 1, whose origin is hidden from the compiler. It would turn arithmetic on a flag back into a branch."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = builder.zext(arguments[0], ir.IntType(64))
        return builder.asm(ir.FunctionType(number.type, [number.type]), "", "=r,0", [number], False)

    return types.int64(types.boolean), generate


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(context: Any, word: Any) -> Any:
    """The place of the lowest bit that is set, in a word that is not 0."""
    return types.uint64(types.uint64), lambda _, builder, __, arguments: builder.cttz(arguments[0], cgutils.true_bit)


@intrinsic  # type: ignore[untyped-decorator]
def copy_items(context: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """memcpy, which becomes one vector move where the count is constant. numba does not vectorise such loops."""
    if not (target.layout == source.layout == "C" and target.dtype == source.dtype):
        return None  # which numba reports as a typing error

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(at: int) -> Any:
            array = context.make_array(signature.args[at])(context, builder, arguments[at])
            return builder.gep(array.data, [arguments[at + 1]])

        cgutils.raw_memcpy(
            builder, address(0), address(2), arguments[4], context.get_abi_sizeof(context.get_data_type(target.dtype))
        )

    return types.void(target, types.intp, source, types.intp, types.intp), generate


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
