"""Policies that have only SB3's `predict`: BAP, users' own, and recurrent ones that cannot be unrolled."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fasp_envs.policies.actions import checked_actions
from fasp_envs.policies.base import Draw, Keep, Policy
from fasp_envs.policies.observations import ObservationBatch, ObservationSpec
from fasp_envs.policies.repeatability import generators_of
from fasp_envs.policies.sb3_network import normalised, undisturbed
from fasp_envs.policies.table import TablePolicy
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.signatures import signature_of
from fasp_envs.util.types import Array

FED_WHILE_WAITING = (
    "took in other agents' turns, which no agent may count on, so it has no exact grade; "
    "train it on its own turns, as in fasp.gym_env and make_vec_env(seat=...)"
)


class NoProbabilitiesError(PolicyError):
    """A policy can only be sampled."""


@dataclass(eq=False)
class PredictPolicy(Policy):
    """Its state says only whether an episode has just begun, since the model keeps its memory in `hidden`.

    The model is always shown the whole batch, so that a row means the same environment from call to call. One that
    has `observe` is told each joint action.
    """

    model: Any
    obs_spec: ObservationSpec
    normalizer: Any
    turns: tuple[int, ...]  # the seats on whose turns it was fed in training
    _last_asked: tuple[Any, Array] | None = None  # what it was shown, and the environments in which it acted

    state_size = 1
    has_probabilities = False

    def __post_init__(self) -> None:
        self.observed_seats = self.obs_spec.seats

    @cached_property
    def _takes_masks(self) -> bool:
        return takes_masks(self.model)

    def initial_state(self, envs: Array, draw: Draw) -> Array:
        return np.ones((len(envs), 1))

    def act(self, state: Array, batch: ObservationBatch, draw: Draw) -> tuple[Array, Array]:
        obs_spec, whole = self.obs_spec, batch.whole or batch
        shown = normalised(self.normalizer, obs_spec.observe(whole))
        masks = {"action_masks": obs_spec.masks(whole).astype(bool)} if self._takes_masks else {}
        asked, starting = np.zeros((2, len(whole.indices)), bool)
        asked[batch.envs], starting[batch.envs] = True, state[:, 0]
        with self._contained(draw, batch.envs):
            chosen, hidden = self.model.predict(
                shown, state=self.hidden, episode_start=starting, deterministic=False, **masks
            )
        self.hidden = hidden if self.hidden is None or asked.all() else _merge(asked, hidden, self.hidden)
        self._last_asked = shown, batch.envs
        try:
            actions = obs_spec.split(checked_actions(chosen, len(asked), obs_spec, joint=True))
        except ValueError as error:
            raise PolicyError(f"{type(self.model).__name__}.predict: {error}") from error
        return actions[batch.envs], np.zeros_like(state)

    @contextlib.contextmanager
    def _contained(self, draw: Draw, envs: Array) -> Iterator[None]:
        """The game's seed fixes the model's draws, and the model and every generator stay as they were."""
        if hasattr(self.model, "seating"):  # one of our own, which has its own seed
            yield
            return
        seed = int(draw(envs[:1]).item() * 2**31)
        with generators_of(self.model).seeded(seed), undisturbed(getattr(self.model, "policy", self.model)):
            yield

    @property
    def woken_by(self) -> tuple[int, ...]:
        return self.turns

    def observe_actions(self, actions: Array) -> None:
        if self._last_asked and hasattr(self.model, "observe"):
            (shown, envs), self._last_asked = self._last_asked, None
            self.model.observe(shown, actions, rows=envs)

    @property
    def is_centralised(self) -> bool:
        return len(self.seats) > 1

    @property
    def state_kind(self) -> Any:
        return self.seats, type(self.model).__name__

    def detached(self) -> Policy:
        return replace(self, model=copy.deepcopy(self.model) if hasattr(self.model, "observe") else self.model)

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        if self.turns != self.seats:
            raise NoProbabilitiesError(
                f"this model's memory {FED_WHILE_WAITING}, or use fasp.evaluate(..., episodes=2000)"
            )
        raise NoProbabilitiesError(
            f"{type(self.model).__name__} gives actions but no probabilities{self._why_no_table()}, "
            "so it cannot be graded exactly; use fasp.evaluate(..., episodes=2000)"
        )

    def _why_no_table(self) -> str:
        return f" ({self.model.why_no_table()})" if hasattr(self.model, "why_no_table") else ""

    def tabulated(self) -> Policy:
        """A coordinating agent that is frozen has a table."""
        if not hasattr(self.model, "why_no_table") or self.model.why_no_table():
            return self
        return TablePolicy.checked(self.spec, self.seats, self.model.table(), "the agent's table")

    def to_record(self, keep: Keep) -> dict[str, Any]:
        if (table := self.tabulated()) is self:
            raise PolicyError(
                f"{type(self.model).__name__} gives no table{self._why_no_table()}, so it cannot be saved"
            )
        return table.to_record(keep)


def takes_masks(model: Any) -> bool:
    return "action_masks" in signature_of(model.predict).parameters


def _merge(asked: Array, new: Any, old: Any) -> Any:
    """Take the new memory only where the model was asked. SB3's is a tuple of (layers, environments, units)."""
    if isinstance(new, tuple | list):
        return tuple(_merge(asked, *pair) for pair in zip(new, old))
    return np.where(asked if np.ndim(new) == 1 else asked[:, None], new, old)
