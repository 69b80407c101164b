"""PettingZoo's parallel API."""

from collections.abc import Mapping
from typing import Any

import pettingzoo

from fasp_envs.envs.multi import MultiAgentView
from fasp_envs.simulation.states import State, restore
from fasp_envs.util.types import Label

ByAgent = dict[str, Any]


class ParallelEnv(MultiAgentView, pettingzoo.ParallelEnv):  # type: ignore[misc]
    """A game in PettingZoo's parallel API.

    A step is a joint action. In a turn-taking game it is one turn, and `info["turn"]` says whose is next.

    Args:
        game: a game, an id or a model file.
        max_cycles: the rounds until truncation; by default, the game's own. None removes the limit.
        observations: "features" is a flat float32 `Box`, "index" is `Discrete` in the order of `game.labels(agent)`,
            and "masked" is a dict of `observation` and `action_mask`.
        details: add each step's `measures` and `actions` to the infos.
        render_mode: "ansi", "rgb_array" or "human".
        illegal: "replace" carries out a masked action as a legal one, and sets `illegal_action` in the infos.
            "raise" makes it a ValueError.
        **options: the game's own.

    Raises:
        ValueError: an option is unknown or impossible. `step` raises one for a bad action, and loses nothing.

    Example:
        >>> env = fasp.parallel_env("Climbing")
        >>> observations, infos = env.reset(seed=0)
        >>> observations, rewards, terminated, truncated, infos = env.step({"player_0": 0, "player_1": 0})
        >>> rewards
        {'player_0': 11.0, 'player_1': 11.0}
    """

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        self._simulator.seed(seed)
        self._simulator.reset()
        return self._begin(ended=0)

    def set_state(self, state: State | Label, seed: int | None = None) -> tuple[ByAgent, ByAgent]:
        """Continue from `get_state`'s result or a state's label. Returns what `reset` does."""
        return self._begin(restore(self._simulator, state, seed))

    def _begin(self, ended: int) -> tuple[ByAgent, ByAgent]:
        self.agents = [] if ended else list(self._seats)
        if self.render_mode == "human":
            self.render()
        observers = self._simulator.sole.observers[self.mode]
        return {agent: observers[seat]() for agent, seat in self._seats.items()}, self._infos()

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        simulator, sole, order = self._simulator, self._simulator.sole, self._order
        if not self.agents:
            raise self._no_episode()
        chosen = sole.actions
        try:
            for seat, agent, valid in order:
                chosen[seat] = valid[actions[agent]]
            is_usual = len(actions) == len(order)
        except LookupError, TypeError:
            is_usual = False
        if not is_usual:
            self._read(actions)
        if self._is_strict:
            self._require_legal(simulator.actions, self._players)
        ended = simulator.step_in_place()
        observers, paid = sole.observers[self.mode], sole.rewards
        observations, rewards = {}, {}
        infos: ByAgent = {}
        for seat, agent, _ in order:
            observations[agent] = observers[seat]()
            rewards[agent] = paid[seat]
            infos[agent] = {}
        if self._has_extras:
            infos = self._infos()
        if self.render_mode == "human":
            self.render()
        if not ended:
            return observations, rewards, self._nobody.copy(), self._nobody.copy(), infos
        simulator.checked(ended)
        self.agents = []
        terminated, truncated = dict.fromkeys(rewards, sole.terminated[0]), dict.fromkeys(rewards, sole.truncated[0])
        return observations, rewards, terminated, truncated, infos

    def _read(self, actions: Any) -> None:
        if not isinstance(actions, Mapping):
            raise ValueError(f"actions must be a dict from agent to action, not {type(actions).__name__}")
        for agent in actions.keys() - self._seats.keys():
            self.game_spec.seat(agent)
        mover = self._simulator.sole.mover[0] if self.game_spec.turn_taking else None
        for agent, seat in self._seats.items():
            if actions.get(agent) is not None:
                self._simulator.actions[0, seat] = self._action(seat, actions[agent])
            elif mover in (None, seat):
                raise ValueError(f"the action of {agent} is missing")


def from_registry(max_cycles: int | None = None, **options: Any) -> ParallelEnv:
    """PettingZoo leaves `max_cycles` out when it is told -1, which removes the limit."""
    return ParallelEnv(max_cycles=max_cycles, **options)


parallel_env = ParallelEnv
