"""A function can be graded only if it gives the same probabilities whenever it is asked."""

import contextlib
import inspect
import sys
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fasp_envs.policies.probabilities import checked_rows
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.generators import Generators, generators_among
from fasp_envs.util.types import Array, Label

PROBES = 256  # observations that are asked for again
AGREEMENT = 1e-4  # admits float32 sums whose order depends on the size of the batch
ADVICE = "it must return the probabilities themselves, which depend on its observation alone"
MODAL_LAYERS = ("_DropoutNd", "_BatchNorm", "RReLU")


def generators_of(*functions: Any) -> Generators:
    """Those that some functions or objects refer to, and the global ones."""
    values: list[Any] = []
    for function in functions:
        for owner in (function, getattr(function, "__self__", None)):
            values += getattr(owner, "__dict__", {}).values()
        if inspect.isfunction(function):
            values += map(function.__globals__.get, function.__code__.co_names)
            for cell in function.__closure__ or ():
                with contextlib.suppress(ValueError):  # it is still empty
                    values.append(cell.cell_contents)
    return Generators(generators_among(values))


def _refuse_training_mode(thread: int, layer: Any, inputs: Any) -> None:
    is_modal = any(kind.__name__ in MODAL_LAYERS for kind in type(layer).__mro__)
    if is_modal and layer.training and getattr(layer, "p", 1) and threading.get_ident() == thread:
        raise PolicyError(f"this network's {type(layer).__name__} is in training mode; call network.eval() first")


def watched[Result](call: Callable[[], Result], functions: Sequence[Any], what: str) -> Result:
    """Refuse functions that draw a random number during the call, or run a layer that is still in training."""
    generators = generators_of(*functions)
    with contextlib.ExitStack() as stack:
        if layers := sys.modules.get("torch.nn.modules.module"):
            hook = partial(_refuse_training_mode, threading.get_ident())
            stack.enter_context(layers.register_module_forward_pre_hook(hook))
        try:
            return call()
        finally:
            if generators.have_drawn() and generators.are_used_by(partial(_quietly, call)):
                raise PolicyError(f"{what} draws random numbers; {ADVICE}")


def _quietly(call: Callable[[], Any]) -> None:
    with contextlib.suppress(PolicyError):
        call()


def repeating(first: Array, ask: Callable[[Array], Array], what: str) -> Array:
    """`ask` takes some row numbers, and must give those rows of `first` again, in any company."""
    batches, rows = _probes(len(first))
    if abs(np.concatenate(list(map(ask, batches))) - first.take(rows, axis=0)).max() > AGREEMENT:
        raise PolicyError(f"{what} does not repeat itself; {ADVICE}")
    return first


@lru_cache
def _probes(count: int) -> tuple[Sequence[Array], Array]:
    """Batches of row numbers, and all of them in one array."""
    rows = np.arange(PROBES) * (count - 1) // (PROBES - 1)
    return (batches := (rows[::-1].copy(), rows[: PROBES // 4], rows[-1:])), np.concatenate(batches)


class RepeatGuard:
    """Checks a function of batches when it is first called, and again on larger batches, which can show more."""

    def __init__(self, function: Any) -> None:
        self.function, self.is_watched, self._largest = function, False, 0

    def rows(self, ask: Callable[[Array | None], Array], count: int) -> Array:
        """`ask` takes some row numbers, or None for all `count` of them, and gives their probabilities."""
        if count <= 4 * self._largest or self._largest >= PROBES:
            return ask(None)
        rows = under_guard(lambda: repeating(ask(None), ask, "this policy"), [self])
        self._largest = count
        return rows


def under_guard[Result](call: Callable[[], Result], guards: Sequence[RepeatGuard]) -> Result:
    """Watch the functions that are not yet watched. One watch serves several, and costs as much as a small grade."""
    if not (idle := [guard for guard in guards if not guard.is_watched]):
        return call()
    try:
        for guard in idle:
            guard.is_watched = True
        return watched(call, [guard.function for guard in idle], "this policy")
    finally:
        for guard in idle:
            guard.is_watched = False


def repeated_rows(function: Callable[[Label], Any], labels: Sequence[Label], actions: int, what: str) -> Array:
    """(observations, actions) from a function of labels, which is checked."""

    def ask(chosen: Sequence[Label]) -> Array:
        return checked_rows([function(label) for label in chosen], (len(chosen), actions), what, chosen.__getitem__)

    def twice() -> Array:
        return repeating(ask(labels), lambda rows: ask([labels[row] for row in rows.tolist()]), what)

    return watched(twice, [function], what)
