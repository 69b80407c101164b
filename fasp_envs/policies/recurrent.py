"""`fasp.recurrent`: policies whose memory is an array."""

import contextlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasp_envs.policies.base import Branches, Draw, Policy, sample
from fasp_envs.policies.forms import PolicyForm, Seater
from fasp_envs.policies.observations import ObservationBatch, ObservationSpec
from fasp_envs.policies.probabilities import as_array, checked_rows
from fasp_envs.policies.repeatability import AGREEMENT, RepeatGuard
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array

# (memory, observations, masks, previous actions) -> (probabilities, memory)
type Step = Callable[[Any, Any, Any, Any], tuple[Any, Any]]


@dataclass(eq=False)
class RecurrentPolicy(Policy):
    """Its state is its last action, and then its flat memory. `step` takes and gives (n, size) float64 memories."""

    step: Step
    initial: Array  # (size,)
    obs_spec: ObservationSpec

    needs_histories, most_memories = True, 100_000
    recalls_actions = True  # if not, the last action is 0 whatever it was, so that fewer states differ

    def __post_init__(self) -> None:
        self.observed_seats, self.state_size = self.obs_spec.seats, 1 + len(self.initial)
        self._guard = RepeatGuard(getattr(self.step, "function", self.step))

    def initial_state(self, envs: Array, draw: Draw) -> Array:
        return np.tile(np.append(-1.0, self.initial), (len(envs), 1))

    def _stepped(self, state: Array, batch: ObservationBatch) -> tuple[Array, Array]:
        """The probabilities, and the next state but for its action."""
        memories = []

        def ask(chosen: Array | None) -> Array:
            own, seen = (state, batch) if chosen is None else (state[chosen], batch.rows(chosen))
            shown, masks = self.obs_spec.observe(seen), self.obs_spec.masks(seen).astype(bool)
            rows, memory = self.step(own[:, 1:].copy(), shown, masks, own[:, 0].astype(np.int64))
            memories.append(memory)
            if chosen is not None and not np.allclose(memory, memories[0][chosen], AGREEMENT, AGREEMENT, True):
                raise PolicyError("this policy's memory does not repeat itself; it must draw no random numbers")
            return checked_rows(rows, masks.shape, "the policy's output")

        rows = self._guard.rows(ask, len(state))
        return rows, np.concatenate([state[:, :1], memories[0]], axis=1)

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        return self._stepped(state, batch)[0]

    def next_state(self, state: Array, batch: ObservationBatch, actions: Array, uniforms: Array) -> Array:
        return _after(
            self._stepped(state, batch)[1], np.arange(len(state)), actions * self.recalls_actions, slice(None)
        )

    def act(self, state: Array, batch: ObservationBatch, draw: Draw) -> tuple[Array, Array]:
        rows, state = self._stepped(state, batch)
        actions = sample(rows, draw(batch.envs))
        state[:, 0] = actions * self.recalls_actions
        return self.obs_spec.split(actions), state

    def branches(self, state: Array, batch: ObservationBatch) -> Branches:
        probabilities, state = self._stepped(state, batch)
        rows, actions = np.nonzero(probabilities)
        return Branches(
            rows, actions, probabilities[rows, actions], partial(_after, state, rows, actions * self.recalls_actions)
        )


def _after(state: Array, rows: Array, actions: Array, chosen: Array | slice) -> Array:
    following = state.take(rows[chosen], axis=0)
    following[:, 0] = actions[chosen]
    return following


@dataclass(frozen=True, eq=False)
class _UserStep:
    """A user's step, with memory in the shape and the type of its `initial`."""

    function: Step
    initial: Array
    uses_torch: bool

    def flat(self, memory: Array) -> Array:
        """Floats would round the largest whole numbers, so those keep their bits."""
        rows = np.ascontiguousarray(memory, self.initial.dtype).reshape(len(memory), self.initial.size)
        return rows.view(float) if rows.itemsize == 8 else rows.astype(float)

    def __call__(self, memory: Array, *seen: Array) -> tuple[Any, Array]:
        kind, shape = self.initial.dtype, (len(memory), *self.initial.shape)
        given = [(memory.view(kind) if kind.itemsize == 8 else memory.astype(kind)).reshape(shape), *seen]
        torch = sys.modules["torch"] if self.uses_torch else None
        with torch.no_grad() if torch else contextlib.nullcontext():
            result = self.function(*(map(torch.tensor, given) if torch else given))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise PolicyError("`step` must return the probabilities and the next memory")
        memory = np.asarray(as_array(result[1]))
        if memory.shape != shape:
            raise PolicyError(f"`step` must return a memory like `initial` for each row: {shape}, not {memory.shape}")
        if not (kind.kind == "f" == memory.dtype.kind or np.array_equal(memory.astype(kind), memory)):
            raise PolicyError(f"`step` returns a memory of {memory.dtype}, which `initial`'s {kind} cannot hold")
        return result[0], self.flat(memory)


@dataclass(frozen=True, eq=False)
class Recurrent(PolicyForm):
    step: _UserStep

    def is_shareable(self, seater: Seater) -> bool:
        return True

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        initial = self.step.flat(self.step.initial[None])[0]
        return [RecurrentPolicy(seater.spec, (seat,), self.step, initial, ObservationSpec(seater.spec, (seat,)))]


def recurrent(step: Callable[..., tuple[Any, Any]], initial: ArrayLike) -> Recurrent:
    """A policy whose memory is an array, such as a recurrent network. It is called on its agent's own turns only.

    In a game that ends it is graded exactly, by unrolling it over the histories that it can reach.

    Args:
        step: `step(memory, features, masks, previous)` returns (n, actions) probabilities and the next memory. It gets
            n memories, (n, width) float32 features, (n, actions) boolean masks, and each row's last action or -1.
            These are torch tensors if `step` is a torch module or `initial` is a tensor.
        initial: one array, which is the memory at the start of an episode. Every memory has its shape and type.

    Returns:
        A policy. It may stand for every agent, each with a memory of its own.

    Raises:
        PolicyError: `step` is no function, or `initial` is no array of numbers.

    Example:
        >>> def bet_late(turns, features, masks, previous):  # passes at its first turn, and bets at its second
        ...     return np.eye(2)[turns], turns + 1
        >>> print(fasp.exploitability("KuhnPoker", fasp.recurrent(bet_late, initial=0)))
        0.666667 (exact) from an equilibrium
    """
    if not callable(step):
        raise PolicyError(f"fasp.recurrent takes a function and its first memory, not {type(step).__name__}")
    if isinstance(initial, tuple) and any(map(np.ndim, initial)):
        raise PolicyError("`initial` must be one array; stack an LSTM's two, and split them again in `step`")
    if (memory := np.array(as_array(initial))).dtype.kind not in "biuf":
        raise PolicyError(f"`initial` must be an array of numbers, not {initial!r}")
    return Recurrent(_UserStep(step, memory, hasattr(initial, "detach") or hasattr(step, "modules")))
