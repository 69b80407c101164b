"""Arguments that are converted for a kernel only once. Converting thirty arrays takes longer than a game's step."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, make_attribute_wrapper, models, register_model, typeof_impl, unbox

from fasp_envs.jit.decorators import compiled_as
from fasp_envs.util.types import Array

ROOM = 4096  # bytes


class Held(NamedTuple):
    """A kernel opens this with `contents`. It sees later writes to the arrays, but no other change."""

    value: Any  # arrays and numbers, in nested tuples
    address: int = 0  # of `memory`; with 0, the value is converted at each call
    memory: Array | None = None  # the converted value, and then a flag that it is there


def hold(*values: Any) -> Held:
    memory = np.zeros(ROOM // 8 + 1, np.uint64)
    return Held(values, memory.ctypes.data, memory)


def contents(held: Held) -> Any:
    return held.value


class HeldType(types.Type):  # type: ignore[misc]
    def __init__(self, inner: Any) -> None:
        self.inner = inner
        super().__init__(f"Held({inner})")


@register_model(HeldType)
class _Model(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: HeldType) -> None:
        super().__init__(manager, kind, [("value", kind.inner)])


make_attribute_wrapper(HeldType, "value", "value")
typeof_impl.register(Held)(lambda held, context: HeldType(typeof_impl(held.value, context)))


@compiled_as(contents)
def _contents(held: Any) -> Any:
    return lambda held: held.value


@unbox(HeldType)  # type: ignore[untyped-decorator]
def _unbox(kind: HeldType, held: Any, c: Any) -> Any:
    builder, layout = c.builder, c.context.get_value_type(kind)
    if c.context.get_abi_sizeof(layout) > ROOM:
        raise TypeError(f"{kind} is too large to hold")
    address = c.pyapi.long_as_voidptr(c.pyapi.tuple_getitem(held, 1))
    is_kept, failed = cgutils.is_not_null(builder, address), cgutils.alloca_once_value(builder, cgutils.false_bit)
    value = builder.select(is_kept, builder.bitcast(address, layout.as_pointer()), cgutils.alloca_once(builder, layout))
    flag = builder.select(
        is_kept,
        builder.gep(address, [cgutils.intp_t(ROOM)]),
        cgutils.alloca_once_value(builder, cgutils.false_byte),
    )
    with builder.if_then(cgutils.is_null(builder, builder.load(flag))):
        native = c.unbox(kind.inner, c.pyapi.tuple_getitem(held, 0))
        builder.store(builder.insert_value(layout(None), native.value, 0), value)
        builder.store(native.is_error, failed)
        builder.store(builder.zext(builder.not_(native.is_error), cgutils.int8_t), flag)
    return NativeValue(builder.load(value), is_error=builder.load(failed))
