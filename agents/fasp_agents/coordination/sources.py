"""Sources of joint-action values, and their common form: a function from a batch of observations."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

import fasp_envs as fasp
from fasp_agents.coordination.perception import Perception
from fasp_envs import GameLike, PolicyLike
from fasp_envs.toolkit.basics import Array, check_integer
from fasp_envs.toolkit.games import SB3Policy, as_everyone_sees, is_fully_observed, lookahead, seat_policies, spec_of

# A payoff array, a solution or its `q`, a learner, a function of one observation, or an SB3 model.
ValuesLike: TypeAlias = fasp.Solution | PolicyLike


class Values:
    """Any source of values as a function from a batch of observations to (n, joint actions)."""

    def __init__(self, source: Any, perception: Perception) -> None:
        self.perception, self.joint_count = perception, math.prod(perception.counts)
        source = getattr(source, "q", source)
        model = getattr(source, "source", source)  # inside fasp.policy
        self.read: Callable[[Any], Any]
        if hasattr(model, "predict"):
            if perception.spec is None:
                raise ValueError("an SB3 model needs one of this package's games; elsewhere, wrap it in a function")
            source = (_QNetwork if hasattr(model, "q_net") else Lookahead)(source, perception.spec.game)
        self.is_exact = bool(getattr(source, "is_exact", not callable(source)))
        if hasattr(source, "is_exact"):
            self.read = partial(source, agent=perception.agent)
        elif callable(source):
            self.read = partial(_one_by_one, source)
        else:
            table = np.array(source, float)
            is_constant = table.shape in (perception.counts, (self.joint_count,))
            if not is_constant and table.shape[1:] not in (perception.counts, (self.joint_count,)):
                raise ValueError(
                    f"values must have shape {perception.counts}, or that for each observation, not {table.shape}"
                )
            if (
                not is_constant
                and perception.spec
                and len(table) != perception.spec.observation_counts[perception.seat]
            ):
                raise ValueError(
                    f"values of shape {table.shape} do not have a row for each of {perception.agent}'s observations"
                )
            if not np.isfinite(table).all():
                raise ValueError("the values hold NaN or an infinity")
            self.read = partial(_constant, table[None]) if is_constant else partial(_by_index, table, perception)

    def __call__(self, batch: Any) -> Array:
        values = np.asarray(self.read(batch), float)
        if values.shape[1:] not in (self.perception.counts, (self.joint_count,)) or len(values) != len(batch):
            raise ValueError(
                f"an observation's values must have shape {self.perception.counts}, not {values.shape[1:]}"
            )
        return np.ascontiguousarray(values.reshape(len(values), -1))

    def __deepcopy__(self, memo: Any) -> Values:
        return self  # a copy of an agent has its own history, and the same source


def _one_by_one(function: Callable[[Any], Any], batch: Any) -> Any:
    return [function(observation) for observation in batch]


def _constant(table: Array, batch: Any) -> Array:
    return table.repeat(len(batch), axis=0)


def _by_index(table: Array, perception: Perception, batch: Array) -> Array:
    return table.take(perception.indices(batch), axis=0)


class _ModelValues:
    is_exact = False

    def __init__(self, model: PolicyLike, game: GameLike) -> None:
        self.spec = spec_of(game)
        policy = seat_policies(self.spec, model)[0]
        if not isinstance(policy, SB3Policy):
            raise ValueError("this model has no values that can be read")
        self.policy = policy


class _QNetwork(_ModelValues):
    def __call__(self, batch: Array, agent: str) -> Array:
        if len(self.policy.observed_seats) < len(self.spec.agents) or not self.spec.shares_observation:
            raise ValueError(
                "a DQN gives joint-action values only if it was trained with seat='all', and all see the same"
            )
        return self.policy.q_values(as_everyone_sees(self.spec, agent, batch))


class Lookahead(_ModelValues):
    """Joint-action values from one step of lookahead on a critic: Q(s, a) = E[r + discount * V(s')].

    The critic is read afresh at each call. Call it with a batch of an agent's observations and that agent's name,
    or give it to `BAP` or `ABAP`.

    Args:
        model: an SB3 actor-critic, such as PPO.
        game: a fully observed simultaneous game.
        samples: draws of the step in a continuous game. In a finite one it is summed exactly.

    Raises:
        ValueError: the model has no critic, or the game is not fully observed.

    Example:
        >>> from fasp_agents.sb3 import train
        >>> model = train("ppo", "Climbing", steps=1).models["player_0"]
        >>> Lookahead(model, "Climbing")(fasp.game("Climbing").features("player_0"), "player_0").shape
        (1, 9)
    """

    def __init__(self, model: PolicyLike, game: GameLike, samples: int = 16) -> None:
        super().__init__(model, game)
        self.samples = check_integer("samples", samples, 1)
        self.unit = getattr(getattr(model, "source", model), "reward_unit", 1.0)
        if self.spec.has_finite_observations and not is_fully_observed(self.spec):
            raise ValueError(f"lookahead needs the state, and {self.spec.name} is not fully observed")

    def __call__(self, batch: Array, agent: str) -> Array:
        return lookahead(self.spec, agent, batch, lambda seen: self.unit * self.policy.state_values(seen), self.samples)
