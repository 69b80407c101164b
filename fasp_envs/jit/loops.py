"""A loop over environments. numba's `range` keeps two counters, which in a short pass cost as much as the work."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model


class _Each(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, envs: Any) -> None:
        self.envs = envs
        super().__init__(f"each({envs})", types.UniTuple(types.uint64, 2))


@register_model(_Each)
class _Model(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Each) -> None:
        parts = [("envs", kind.envs), ("count", types.intp), ("place", types.EphemeralPointer(types.intp))]
        super().__init__(manager, kind, parts)


@intrinsic  # type: ignore[untyped-decorator]
def each(context: Any, envs: Any, count: Any) -> Any:
    """Yields `(place, env)`, both unsigned, for `count` items of a queue or `count` numbers from `envs` up."""
    if isinstance(envs, types.Array) and envs != types.uint32[::1]:
        return None  # which numba reports as a typing error
    kind = _Each(envs if isinstance(envs, types.Array) else types.intp)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loop = context.make_helper(builder, kind)
        loop.envs, loop.count = arguments
        loop.place = cgutils.alloca_once_value(builder, cgutils.intp_t(0))
        return loop._getvalue()

    return kind(kind.envs, types.intp), generate


@lower_builtin("iternext", _Each)  # type: ignore[untyped-decorator]
@iternext_impl(RefType.UNTRACKED)  # type: ignore[untyped-decorator]
def _next(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    kind = signature.args[0]
    loop = context.make_helper(builder, kind, arguments[0])
    place = builder.load(loop.place)
    result.set_valid(is_valid := builder.icmp_signed("<", place, loop.count))
    builder.store(builder.add(place, place.type(1), flags=["nsw"]), loop.place)
    if isinstance(kind.envs, types.Array):
        before, items = builder.block, context.make_array(kind.envs)(context, builder, loop.envs).data
        with builder.if_then(is_valid):
            item, inside = builder.zext(builder.load(builder.gep(items, [place])), place.type), builder.block
        env = builder.phi(place.type)
        env.add_incoming(item, inside)
        env.add_incoming(place.type(ir.Undefined), before)
    else:
        env = builder.add(loop.envs, place, flags=["nsw"])
    result.yield_(context.make_tuple(builder, kind.yield_type, [place, env]))
