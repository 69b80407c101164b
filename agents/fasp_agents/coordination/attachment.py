"""Environment wrappers that tell an agent each joint action, for loops that only call `predict`."""

from typing import Any, Protocol

import gymnasium
import numpy as np
import pettingzoo
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

import fasp_envs as fasp


class Listener(Protocol):
    def observe_last(self, actions: Any, rows: Any = None) -> None: ...


def attach(listener: Listener, env: Any) -> Any:
    if isinstance(env, pettingzoo.ParallelEnv):
        return _Parallel(env, listener)
    if isinstance(env, pettingzoo.AECEnv):
        return _AEC(env, listener)
    inner = getattr(env, "unwrapped", None)
    view = inner.views[0] if hasattr(inner, "views") else inner  # type: ignore[union-attr]
    if not isinstance(view, fasp.gym_env | fasp.vector_env):
        raise TypeError(
            "attach takes a PettingZoo environment, or one of ours from gym.make, gym.make_vec or make_vec_env"
        )
    if isinstance(env, gymnasium.Env):
        return _Single(env, listener)
    if isinstance(env, gymnasium.vector.VectorEnv):
        return _Vector(env, listener)
    from fasp_agents.sb3.vec_env import AfterEachStep

    return AfterEachStep(env, lambda: listener.observe_last(view.last_actions))


class _Parallel(BaseParallelWrapper):  # type: ignore[misc]
    def __init__(self, env: Any, listener: Listener) -> None:
        super().__init__(env)
        self.listener = listener

    def step(self, actions: Any) -> Any:
        absent = {agent: None for agent in self.env.possible_agents if agent not in self.env.agents}
        result = self.env.step(actions)
        self.listener.observe_last(absent | actions)
        return result


class _AEC(BaseWrapper):  # type: ignore[misc]
    def __init__(self, env: Any, listener: Listener) -> None:
        super().__init__(env)
        self.listener, self.round = listener, dict[str, Any]()

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self.round = {}
        self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> None:
        agent = self.env.agent_selection
        self.env.step(action)
        if action is not None:
            self.round[agent] = action
        playing = (one for one in self.env.agents if not (self.env.terminations[one] or self.env.truncations[one]))
        if self.round and all(one in self.round for one in playing):
            self.listener.observe_last(dict.fromkeys(self.env.possible_agents) | self.round)
            self.round = {}


class _Single(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Any, listener: Listener) -> None:
        super().__init__(env)
        self.listener, self.view = listener, env.unwrapped

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.listener.observe_last(self.view.last_actions)
        return result


class _Vector(gymnasium.vector.VectorWrapper):
    def __init__(self, env: Any, listener: Listener) -> None:
        super().__init__(env)
        self.listener, self.view = listener, env.unwrapped

    def step(self, actions: Any) -> Any:
        playing = np.flatnonzero(~self.view.awaiting_reset)
        result = self.env.step(actions)
        self.listener.observe_last(self.view.last_actions, playing)
        return result
