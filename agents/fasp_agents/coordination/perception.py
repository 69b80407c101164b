"""What a coordinating agent knows of its environment: the agents, their actions, and its own observations."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

import fasp_envs as fasp
from fasp_envs.toolkit.basics import Array, check_choice
from fasp_envs.toolkit.games import ForeignEnv, Moves, Setting, legal_joint_actions, setting_of


class Perception:
    """From one of our games, or from any PettingZoo parallel environment with discrete actions."""

    def __init__(self, game: Setting, agent: str) -> None:
        self.setting = setting = setting_of(game)
        self.spec = None if isinstance(setting, ForeignEnv) else setting
        self.env = setting if isinstance(setting, ForeignEnv) else None
        if self.spec and self.spec.turn_taking:
            raise ValueError(f"{self.spec.name} takes turns, so there is no joint action; see fasp.flatten")
        self.agent, self.agents, self.counts = agent, setting.agents, setting.action_counts
        self.seat = self.agents.index(check_choice("agent", agent, self.agents))
        self.firsts = np.array(self.env.firsts if self.env else [0] * len(self.agents))
        self.first = int(self.firsts[self.seat])
        self.space: Any = self.env and self.env.spaces[self.seat]
        self._has_masks = isinstance(self.space, spaces.Dict) and "observation" in self.space.spaces
        fasp.limits.check("rule_states", math.prod(self.counts), "the team has {} joint actions")
        self.moves = Moves(self.counts, turn_taking=False)
        self._valid = [
            {first + a: a * stride for a in range(count)} | ({None: 0} if self.env else {})
            for first, count, stride in zip(self.firsts.tolist(), self.counts, self.moves.offsets.tolist())
        ]

    def batch(self, observation: Any) -> tuple[Any, bool]:
        """The observations with a row for each, and whether there was only one, without that axis."""
        space = self.space
        if self._is_structured:
            if not (self._has_masks and np.ndim(observation.get("action_mask")) == 2):
                return [observation], True
            return [dict(zip(observation, row)) for row in zip(*observation.values())], False
        if isinstance(observation, dict) and "observation" in observation:
            observation = observation["observation"]
        given = np.asarray(observation)
        axes = int(given.dtype.kind == "f") if space is None else len(space.shape)
        if given.ndim not in (axes, axes + 1) or given.dtype.kind not in "fiub":
            raise ValueError(
                f"{self.agent} needs an observation or a batch of them, not an array of shape {given.shape}"
            )
        is_single = given.ndim == axes
        given = given[None] if is_single else given
        if space is not None and given.shape[1:] != space.shape:
            raise ValueError(f"{self.agent}'s observations have shape {space.shape}, not {given.shape[1:]}")
        if self.spec is not None and axes:
            width = self.spec.feature_widths[self.seat]
            if given.shape[1] not in (width, max(self.spec.feature_widths)):
                raise ValueError(f"{self.agent}'s observations have {width} features, not {given.shape[1]}")
            return given[:, :width], is_single
        if self.spec is not None and not 0 <= given.min() <= given.max() < self.spec.observation_counts[self.seat]:
            raise ValueError(f"{observation} is not an observation index of {self.agent}")
        return given, is_single

    def gather(self, observations: Sequence[Any]) -> Any:
        """A batch from single observations."""
        return [self.batch(own)[0][0] for own in observations] if self._is_structured else self.batch(observations)[0]

    @property
    def _is_structured(self) -> bool:
        return self.space is not None and self.space.shape is None

    def without_masks(self, batch: Any) -> Any:
        return [own["observation"] for own in batch] if self._has_masks else batch

    def masks(self, batch: Any) -> Array:
        """(n, actions) flags, in an environment that is not ours."""
        assert self.env is not None
        return np.array([self.env.mask(self.seat, own) for own in batch])

    def legal(self, batch: Any) -> Array:
        """(n, joint actions) flags, as far as the agent can tell."""
        if self.spec is not None:
            return legal_joint_actions(self.spec, self.agent, batch)
        if not self._has_masks:
            return np.ones((len(batch), self.moves.count), bool)
        return np.asarray(self.masks(batch).take(self.moves.actions[:, self.seat], axis=1))

    def features(self, batch: Any) -> Array:
        if self._is_structured:
            space = self.space["observation"] if self._has_masks else self.space
            if space.shape is None:
                return np.array([spaces.flatten(space, own) for own in self.without_masks(batch)])
            batch = np.array(self.without_masks(batch))
        if self.spec is not None and batch.ndim == 1:
            return np.asarray(self.spec.features(self.agent)[batch])
        return np.asarray(batch.reshape(len(batch), -1))

    def indices(self, batch: Array) -> Array:
        if self.spec is None:
            return np.asarray(np.subtract(self.without_masks(batch), self._listed.start))
        return batch if batch.ndim == 1 else self.spec.indices_of(self.agent, batch)

    @property
    def _listed(self) -> spaces.Discrete[Any]:
        if not isinstance(space := self.space["observation"] if self._has_masks else self.space, spaces.Discrete):
            raise ValueError("values by observation index need Discrete observations")
        return space

    def observation_count(self) -> int:
        return self.spec.observation_counts[self.seat] if self.spec else int(self._listed.n)

    def joint(self, actions: Any, rows: int) -> Array:
        """Flat joint actions, from a mapping by agent or from an array whose last axis is the agents."""
        if isinstance(actions, Mapping):
            if missing := [name for name in self.agents if name not in actions]:
                cure = "; give None for one that has left" * (self.env is not None)
                raise ValueError(f"observe needs every agent's action, and lacks {missing[0]}'s{cure}")
            actions = [actions[name] for name in self.agents]
            if rows == 1:
                actions = [own.item() if isinstance(own, np.ndarray) and own.size == 1 else own for own in actions]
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


def environment_of(perception: Perception) -> Any:
    """A parallel environment to play in: a new one of our game, or else the one that was given."""
    return perception.env.env if perception.env else fasp.parallel_env(perception.setting.game)  # type: ignore[union-attr]
