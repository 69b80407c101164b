"""Users' random generators: noticing a draw from one, and lending them a seed for a while."""

import contextlib
import random
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

CONFIRMATIONS = 2


def generators_among(values: Iterable[Any]) -> list[Any]:
    """Those of Python, numpy and torch whose state can be read."""
    kinds: Any = (
        random.Random,
        np.random.RandomState,
        np.random.BitGenerator,
        *(type(own) for own in _torch_generator()),
    )
    found = [own.bit_generator if isinstance(own, np.random.Generator) else own for own in values]
    return [own for own in found if isinstance(own, kinds) and not isinstance(own, random.SystemRandom)]


def _torch_generator() -> list[Any]:
    return [sys.modules["torch"].default_generator] if hasattr(sys.modules.get("torch"), "default_generator") else []


class Generators:
    """The global generators and the listed ones, with the states that they have now."""

    def __init__(self, own: Iterable[Any] = ()) -> None:
        self.own = list(own)
        self.generators = [random, np.random, *_torch_generator(), *self.own]
        self.states = list(map(_state_of, self.generators))

    def have_drawn(self) -> bool:
        return any(_plain(_state_of(own)) != _plain(state) for own, state in zip(self.generators, self.states))

    def are_used_by(self, call: Callable[[], Any]) -> bool:
        """After a call that seemed to draw: whether it does so each time, and no other thread does. If so, undo it."""
        for _ in range(CONFIRMATIONS):
            began, present = time.perf_counter(), Generators(self.own)
            call()
            if not present.have_drawn():
                return False
            if threading.active_count() > 1:
                idle = Generators(self.own)
                time.sleep(min(time.perf_counter() - began, 1) + 0.01)
                if idle.have_drawn():
                    return False
        self.restore()
        return True

    def restore(self) -> None:
        for own, state in zip(self.generators, self.states):
            if isinstance(own, np.random.BitGenerator):
                own.state = state
            else:
                (getattr(own, "setstate", None) or own.set_state)(state)

    @contextlib.contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Give each a seed of its own, and afterwards put their states back."""
        for number, own in enumerate(self.generators, seed):
            if isinstance(own, np.random.BitGenerator):
                own.state = type(own)(number).state
            else:
                (getattr(own, "manual_seed", None) or own.seed)(number)
        try:
            yield
        finally:
            self.restore()


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.BitGenerator):
        return generator.state
    if generator is np.random or isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return (getattr(generator, "getstate", None) or generator.get_state)()


def _plain(state: Any) -> Any:
    if isinstance(state, dict):
        return [_plain(part) for part in state.values()]
    if hasattr(state, "shape"):
        return (state if isinstance(state, np.ndarray) else state.numpy()).tobytes()
    return state
