"""SB3's VecEnv over the batch simulator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecFrameStack, VecMonitor

import fasp_envs as fasp
from fasp_envs import Game, GameLike, PolicyLike, batch_env, vector_env
from fasp_envs.toolkit.basics import Array
from fasp_envs.toolkit.games import GAME_DEFAULT, IllegalMode, ObservationMode, RenderMode, row_of

Step = tuple[Any, Array, Array, Array, dict[str, Array], Any]  # ending with the final observations


class _OneSeat:
    """A slot for each game."""

    def __init__(self, env: vector_env) -> None:
        self.env, self.slots, self.per_game = env, env.num_envs, 1
        self.agents, self.action_space = env.seats, env.single_action_space

    def reset(self, seed: int | None) -> Any:
        return self.env.reset(seed=seed)[0]

    def set_state(self, state: Any, seed: int | None) -> Any:
        return self.env.set_state(state, seed)[0]

    def masks(self) -> Array:
        return self.env.action_masks().astype(bool)

    def step(self, actions: Array) -> Step:
        final, rewards, terminated, truncated, info, ended = self.env.advance(actions)
        return self.env.restart()[1] if ended else final, rewards, terminated, truncated, info, final


class _EverySeat:
    """A slot for each learning agent of each game."""

    def __init__(self, env: batch_env) -> None:
        counts = {env.game_spec.action_counts[env.game_spec.seat(agent)] for agent in env.agents}
        if len(counts) > 1:
            raise ValueError(f"seat='shared' needs agents with equal numbers of actions, not {sorted(counts)}")
        self.env, self.agents, self.per_game = env, env.agents, len(env.agents)
        self.slots, self.action_space = env.num_envs * self.per_game, Discrete(counts.pop())

    def _flat(self, observations: Any) -> Any:
        if isinstance(observations, dict):
            return {name: self._flat(part) for name, part in observations.items()}
        return observations.reshape(self.slots, *observations.shape[2:])

    def reset(self, seed: int | None) -> Any:
        return self._flat(self.env.reset(seed))

    def set_state(self, state: Any, seed: int | None) -> Any:
        return self._flat(self.env.set_state(state, seed))

    def masks(self) -> Array:
        """An agent who waits has one action, so that its slot teaches the policy nothing."""
        masks, spec = self.env.action_masks().astype(bool), self.env.game_spec
        if spec.turn_taking and spec.redraws_masked:
            waiting = self.env.turn[:, None] != list(map(spec.seat, self.agents))
            masks[waiting] = np.eye(masks.shape[2], dtype=bool)[masks[waiting].argmax(1)]
        return masks

    def step(self, actions: Array) -> Step:
        if actions.shape != (self.slots,):
            raise ValueError(f"actions must have shape ({self.slots},), not {actions.shape}")
        observations, rewards, terminated, truncated, info = self.env.step(actions.reshape(-1, self.per_game))
        final = self._flat(info.pop("final_obs"))
        info = {
            name: rows.ravel() if name == "illegal_action" else rows.repeat(self.per_game, axis=0)
            for name, rows in info.items()
        }
        flags = terminated.repeat(self.per_game), truncated.repeat(self.per_game)
        return self._flat(observations), rewards.ravel(), *flags, info, final


def _joined(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], dict):
        return {name: _joined([part[name] for part in parts]) for name in parts[0]}
    return np.concatenate(parts)


class FaspVecEnv(VecEnv):
    """The slots of one or more batches of a game. Attributes and methods belong to a batch as a whole."""

    def __init__(self, *views: vector_env | batch_env) -> None:
        self.views, self.game = views, views[0].game
        self._blocks = [_EverySeat(view) if isinstance(view, batch_env) else _OneSeat(view) for view in views]
        self._owners = [(block.env, slot // block.per_game) for block in self._blocks for slot in range(block.slots)]
        self._edges = np.cumsum([block.slots for block in self._blocks[:-1]], dtype=int)
        space: Any = views[0].single_observation_space
        if len(views) > 1:
            space.seating = ([agent for block in self._blocks for agent in block.agents], False)
        super().__init__(len(self._owners), space, self._blocks[0].action_space)
        self.metadata["render_fps"] = views[0].metadata["render_fps"]

    def reset(self) -> Any:
        seeds = self._seeds[: len(self._blocks)]
        if len(seeds) > 1 and seeds[0] is not None:
            seeds = list(np.random.SeedSequence(seeds[0]).generate_state(len(seeds)).tolist())
        observations = _joined([block.reset(seed) for block, seed in zip(self._blocks, seeds)])
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = np.asarray(actions)

    def step_wait(self) -> tuple[Any, Array, Array, list[dict[str, Any]]]:
        if len(self._blocks) == 1:
            step = self._blocks[0].step(self._actions)
        else:
            steps = [block.step(own) for block, own in zip(self._blocks, np.split(self._actions, self._edges))]
            step = tuple(map(_joined, zip(*steps)))
        observations, rewards, terminated, truncated, extras, final = step
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for name, rows in extras.items():
            for info, value in zip(infos, rows.tolist() if rows.ndim == 1 else rows):
                info[name] = value
        dones = terminated | truncated
        for slot in dones.nonzero()[0].tolist():
            infos[slot]["terminal_observation"] = row_of(final, slot)
            infos[slot]["TimeLimit.truncated"] = not terminated[slot]
        return observations, rewards.astype(np.float32), dones, infos

    def action_masks(self) -> Array:
        return np.concatenate([block.masks().reshape(block.slots, -1) for block in self._blocks])

    def get_state(self) -> Any:
        (view,) = self.views
        return view.get_state()

    def set_state(self, state: Any, seed: int | None = None) -> Any:
        """Returns the observations."""
        (block,) = self._blocks
        return block.set_state(state, seed)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name in ("observation_space", "action_space"):  # a slot's, where a batch has its own
            return [getattr(self, attr_name) for _ in self._get_indices(indices)]
        return [getattr(self._owners[slot][0], attr_name) for slot in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        for view in self._whole_views(indices):
            setattr(view, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        if method_name == "get_wrapper_attr":
            return self.get_attr(*method_args, *method_kwargs.values(), indices=indices)  # type: ignore[misc]
        if method_name == "has_wrapper_attr":
            return [self.has_attr(*method_args, *method_kwargs.values()) for _ in self._get_indices(indices)]
        if method_name == "set_wrapper_attr":
            self.set_attr(*method_args[:2], indices=indices)  # type: ignore[misc]
            return [True for _ in self._get_indices(indices)]
        if method_name == "action_masks":
            masks = self.action_masks()
            return list(masks if indices is None else masks[list(self._get_indices(indices))])
        results = {
            id(view): getattr(view, method_name)(*method_args, **method_kwargs) for view in self._whole_views(indices)
        }
        return [results[id(self._owners[slot][0])] for slot in self._get_indices(indices)]

    def _whole_views(self, indices: Any) -> Sequence[Any]:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise ValueError("these slots are one batch, so they can only be changed all together")
        return self.views

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        return [view.render_env(env) for view, env in self._owners]

    def close(self) -> None:
        for view in self.views:
            view.close()


class AfterEachStep(VecEnvWrapper):
    """Calls a function after each step, and divides rewards by `unit`."""

    def __init__(self, env: VecEnv, call: Callable[[], None] | None = None, unit: float = 1.0) -> None:
        super().__init__(env)
        self.call, self.unit = call, unit

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        if self.call:
            self.call()
        return observations, rewards / self.unit, dones, infos


def make_vec_env(
    game: GameLike,
    n_envs: int = 1,
    *,
    seat: str | Sequence[str] | None = None,
    others: PolicyLike = "random",
    seed: int | None = None,
    max_cycles: int | None = GAME_DEFAULT,
    observations: ObservationMode = "features",
    details: bool = False,
    render_mode: RenderMode | None = None,
    illegal: IllegalMode = "replace",
    **options: Any,
) -> VecEnv:
    """Many games at once as a native SB3 `VecEnv`.

    Args:
        game: a game, an id or a model file.
        n_envs: how many games.
        seat: as for `fasp.gym_env`. "shared" gives a slot to every agent of every game, for self-play and parameter
            sharing, except to agents that a mapping in `others` names.
        others: policies for the remaining agents.
        seed: for the first reset.
        max_cycles: the rounds until truncation; by default, the game's own. None removes the limit.
        observations: "features", "index" or "masked".
        details: add each step's `measures` and `actions` to the infos.
        render_mode: "ansi", "rgb_array" or "human".
        illegal: "replace" carries out a masked action as a legal one, and sets `illegal_action` in the infos.
            "raise" makes it a ValueError.
        **options: the game's own.

    Returns:
        The environment under `VecMonitor`. Observations are (slots, features).

    Raises:
        ValueError: an option is impossible, or "shared" agents have different numbers of actions.

    Example:
        >>> make_vec_env("SyncSoccer", n_envs=4, seat="shared").reset().shape
        (8, 8)
    """
    made = fasp.game(game, **options)
    own: dict[str, Any] = {
        "max_cycles": max_cycles,
        "observations": observations,
        "details": details,
        "render_mode": render_mode,
        "illegal": illegal,
    }
    view: vector_env | batch_env
    if seat == "shared":
        view = batch_env(made, n_envs, seats=learners(made, others), others=others, **own)
    else:
        view = vector_env(made, n_envs, seat=seat, others=others, autoreset_mode=AutoresetMode.SAME_STEP, **own)
    env = VecMonitor(FaspVecEnv(view))
    if seed is not None:
        env.seed(seed)
    return env


def own_turns(game: Game, count: int, agent: str, **options: Any) -> vector_env:
    return vector_env(game, count, seat=agent, autoreset_mode=AutoresetMode.SAME_STEP, **options)


def stacked(env: VecEnv, frames: int) -> VecEnv:
    """`VecFrameStack`, whose space still says what it was made for, and now also how it stacks."""
    stack = VecFrameStack(env, frames)
    marks = {name: getattr(env.observation_space, name) for name in ("seating", "origin")}
    vars(stack.observation_space).update(marks, stacking=(frames, "zero"))
    return stack


def learners(game: Game, others: PolicyLike) -> list[str]:
    return [agent for agent in game.agents if not (isinstance(others, Mapping) and agent in others)]
