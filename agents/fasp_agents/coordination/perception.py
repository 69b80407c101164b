"""What a coordinating agent knows of its environment: the agents, their actions, and its own observations."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pettingzoo
from gymnasium import spaces

import fasp_envs as fasp
from fasp_envs import Game
from fasp_envs.toolkit.basics import Array, check_choice
from fasp_envs.toolkit.games import Moves, spec_of

Setting: TypeAlias = fasp.GameLike | pettingzoo.ParallelEnv


class Perception:
    """From one of our games, or from any PettingZoo parallel environment with discrete actions."""

    def __init__(self, setting: Any, agent: str) -> None:
        self.agent, self.space = agent, None
        own = getattr(getattr(setting, "unwrapped", None), "game", None)
        is_foreign = hasattr(setting, "possible_agents") and not (
            isinstance(own, Game) and setting is setting.unwrapped
        )
        self.spec = None if is_foreign else spec_of(own or setting)
        if self.spec is None:
            self.agents = tuple(setting.possible_agents)
            actions = [setting.action_space(name) for name in self.agents]
            if not all(isinstance(space, spaces.Discrete) for space in actions):
                raise ValueError("coordination needs every agent's actions to be Discrete")
            self.counts, self.firsts = (
                tuple(int(space.n) for space in actions),
                np.array([space.start for space in actions]),
            )
            self.space = setting.observation_space(check_choice("agent", agent, self.agents))
        elif self.spec.turn_taking:
            raise ValueError(f"{self.spec.name} takes turns, so there is no joint action; see fasp.flatten")
        else:
            self.agents, self.counts = tuple(self.spec.agents), self.spec.action_counts
            self.firsts = np.zeros(len(self.agents), np.int64)
        self.seat = self.agents.index(check_choice("agent", agent, self.agents))
        fasp.limits.check("rule_states", math.prod(self.counts), "the team has {} joint actions")
        self.moves = Moves(self.counts, turn_taking=False)
        self._valid = [
            {first + a: a * stride for a in range(count)}
            for first, count, stride in zip(self.firsts.tolist(), self.counts, self.moves.offsets.tolist())
        ]

    def batch(self, observation: Any) -> tuple[Any, bool]:
        """The observations with a row for each, and whether there was only one, without that axis."""
        space = self.space
        if isinstance(observation, dict) and "observation" in observation:
            observation, space = observation["observation"], None if space is None else space["observation"]
        if space is not None and space.shape is None:
            return [observation], True
        given = np.asarray(observation)
        axes = int(given.dtype.kind == "f") if space is None else len(space.shape)
        if given.ndim not in (axes, axes + 1) or given.dtype.kind not in "fiub":
            raise ValueError(
                f"{self.agent} needs an observation or a batch of them, not an array of shape {given.shape}"
            )
        is_single = given.ndim == axes
        given = given[None] if is_single else given
        if self.spec is not None and axes:
            width = self.spec.feature_widths[self.seat]
            if given.shape[1] not in (width, max(self.spec.feature_widths)):
                raise ValueError(f"{self.agent}'s observations have {width} features, not {given.shape[1]}")
            return given[:, :width], is_single
        if self.spec is not None and not 0 <= given.min() <= given.max() < self.spec.observation_counts[self.seat]:
            raise ValueError(f"{observation} is not an observation index of {self.agent}")
        return given, is_single

    def features(self, batch: Any) -> Array:
        if isinstance(batch, list):
            return np.array([spaces.flatten(self.space, observation) for observation in batch])  # type: ignore[arg-type]
        if self.spec is not None and batch.ndim == 1:
            return np.asarray(self.spec.features(self.agent)[batch])
        return np.asarray(batch.reshape(len(batch), -1))

    def indices(self, batch: Array) -> Array:
        if batch.ndim == 1:
            return batch
        if self.spec is None:
            raise ValueError("values by observation index need Discrete observations")
        return self.spec.indices_of(self.agent, batch)

    def joint(self, actions: Any, rows: int) -> Array:
        """Flat joint actions, from a mapping by agent or from an array whose last axis is the agents."""
        if isinstance(actions, Mapping):
            if missing := [name for name in self.agents if name not in actions]:
                raise ValueError(f"observe needs every agent's action, and lacks {missing[0]}'s")
            actions = [actions[name] for name in self.agents]
            if rows == 1:
                with contextlib.suppress(KeyError, TypeError):
                    return np.array([sum(valid[action] for valid, action in zip(self._valid, actions))])
            actions = np.transpose(actions)
        given = np.asarray(actions)
        if (
            given.size != rows * len(self.agents)
            or given.shape[-1:] != (len(self.agents),)
            or given.dtype.kind not in "iuf"
        ):
            raise ValueError(
                f"observe needs {len(self.agents)} actions for each of {rows} observations, not {actions!r}"
            )
        shifted = given.reshape(rows, -1) - self.firsts
        if not ((shifted >= 0) & (shifted < self.counts) & (shifted % 1 == 0)).all():
            raise ValueError(f"the agents have {self.counts} actions, so {actions!r} is not a joint action")
        return self.moves.index(shifted.astype(np.int64))
