"""What is known of a parallel environment from outside, and playing its episodes one after another."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from fasp_envs.catalogue import spec_of
from fasp_envs.model.game import Game, GameLike
from fasp_envs.model.spec import GameSpec
from fasp_envs.util.types import Array


class ParallelEnv(Protocol):
    """PettingZoo's."""

    possible_agents: list[Any]

    def step(self, actions: Any, /) -> Any: ...


type Setting = GameLike | ParallelEnv


class ForeignEnv:
    """An environment with discrete actions. An action's *index* counts from 0, whatever its space starts at."""

    def __init__(self, env: Any) -> None:
        self.name = str(getattr(env, "metadata", {}).get("name", type(env).__name__))
        if hasattr(type(env), "agent_iter"):
            raise TypeError(f"{self.name} is an AEC environment; give its parallel_env, or use aec_to_parallel")
        self._env, self.agents = env, tuple(env.possible_agents)
        actions = [env.action_space(agent) for agent in self.agents]
        if not all(hasattr(space, "n") and space.shape == () for space in actions):
            raise ValueError(f"every agent's actions must be Discrete, but those of {self.name} are {actions}")
        self.action_counts = tuple(int(space.n) for space in actions)
        self.firsts = tuple(int(space.start) for space in actions)
        self.spaces = tuple(env.observation_space(agent) for agent in self.agents)

    @property
    def env(self) -> Any:
        if self._env is None:
            raise RuntimeError(f"{self.name} was left out when this object was pickled, so it cannot be played")
        return self._env

    def mask(self, seat: int, observation: Any, info: Any = None) -> Array:
        """(actions,) flags, from either place where PettingZoo puts them."""
        for holder in (observation, info):
            if isinstance(holder, Mapping) and np.any(holder.get("action_mask")):
                return np.asarray(holder["action_mask"], bool)
        return np.ones(self.action_counts[seat], bool)

    def __deepcopy__(self, memo: Any) -> ForeignEnv:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_env": None}


def setting_of(which: Any) -> GameSpec | ForeignEnv:
    """One of our environments stands for its game, unless a wrapper may have changed it."""
    if not hasattr(which, "possible_agents"):
        return spec_of(which)
    own = getattr(which, "game", None) if which is getattr(which, "unwrapped", None) else None
    return spec_of(own) if isinstance(own, Game) else ForeignEnv(which)


class Step(NamedTuple):
    rewards: Mapping[str, float]
    observations: Mapping[str, Any]  # after the step, and before any reset
    terminated: Mapping[str, bool]
    is_last: bool


class Episodes:
    """`observations` and `infos` are those of the agents who must act now."""

    def __init__(self, env: Any, seed: int | None) -> None:
        self.env = env
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        observations, infos = self.env.reset(seed=seed)
        self._show(observations, infos, set())
        if not self.observations:
            raise ValueError("this environment has no agents after a reset")

    def _show(self, observations: Mapping[str, Any], infos: Mapping[str, Any], done: set[str]) -> None:
        self.observations = {agent: observations[agent] for agent in self.env.agents if agent not in done}
        self.infos = infos

    def step(self, actions: Mapping[str, Any], resets: bool = True) -> Step:
        """The action of an agent that has left, or not yet come, is ignored. After the last step it `resets`."""
        observations, rewards, terminated, truncated, infos = self.env.step(
            {agent: actions[agent] for agent in self.observations}
        )
        self._show(observations, infos, {agent for flags in (terminated, truncated) for agent in flags if flags[agent]})
        step = Step(rewards, observations, terminated, not self.observations)
        if step.is_last and resets:
            self.reset()
        return step
