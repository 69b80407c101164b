"""PettingZoo's AEC API."""

import copy
from typing import Any

import pettingzoo

from fasp_envs.envs.multi import MultiAgentView
from fasp_envs.simulation.states import State, capture, restore
from fasp_envs.util.types import Label

# Each of these is replaced, never changed, so a caller may keep it.
BOOKKEEPING = (
    "agents",
    "agent_selection",
    "rewards",
    "_cumulative_rewards",
    "terminations",
    "truncations",
    "infos",
)


class AECEnv(MultiAgentView, pettingzoo.AECEnv):  # type: ignore[misc]
    """A game in PettingZoo's AEC API.

    The turn-taking function picks each mover. In a simultaneous game agents are asked in order, and none sees an
    earlier choice.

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
        >>> env = fasp.aec_env("KuhnPoker")
        >>> env.reset(seed=0)
        >>> for agent in env.agent_iter():
        ...     observation, reward, terminated, truncated, info = env.last()
        ...     env.step(None if terminated or truncated else 1)
        >>> abs(reward)  # both bet
        2.0
    """

    rewards: dict[str, float]
    _cumulative_rewards: dict[str, float]
    terminations: dict[str, bool]
    truncations: dict[str, bool]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._simulator.seed(seed)
        self._simulator.reset()
        self._begin()

    def get_state(self) -> State:
        self._require_start()
        return capture(self._simulator, aec={name: getattr(self, name) for name in BOOKKEEPING})

    def set_state(self, state: State | Label, seed: int | None = None) -> None:
        """Continue from `get_state`'s result or a state's label."""
        restore(self._simulator, state, seed)
        self._begin()
        if isinstance(state, State) and "aec" in state.view:
            for name, value in copy.deepcopy(state.view["aec"]).items():
                setattr(self, name, value)

    def _begin(self) -> None:
        self.agents = list(self._seats)
        self.rewards, self._cumulative_rewards = (
            dict.fromkeys(self.agents, 0.0),
            dict.fromkeys(self.agents, 0.0),
        )
        self._read_flags()
        self._select()

    def _read_flags(self) -> None:
        sole = self._simulator.sole
        self.terminations = dict.fromkeys(self.agents, sole.terminated[0])
        self.truncations = dict.fromkeys(self.agents, sole.truncated[0])

    def _select(self) -> None:
        self.agent_selection = self.possible_agents[self._simulator.sole.mover[0]]
        self.infos = self._infos()
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> Any:
        self._require_start()
        seat = self._seats[agent] if agent in self._seats else self.game_spec.seat(agent)
        return self._simulator.sole.observers[self.mode][seat]()

    def last(self, observe: bool = True) -> Any:
        if not self.agents:
            raise self._no_episode()
        agent = self.agent_selection
        observation = self._simulator.sole.observers[self.mode][self._seats[agent]]() if observe else None
        return (
            observation,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def step(self, action: Any) -> None:
        if not self.agents:
            raise self._no_episode()
        agent, simulator = self.agent_selection, self._simulator
        if self.terminations[agent] or self.truncations[agent]:
            self._leave(agent, action)
            return
        seat = self._seats[agent]
        simulator.sole.actions[seat] = self._action(seat, action)
        if self._is_strict:
            self._require_legal(simulator.actions, [seat])
        totals = {**self._cumulative_rewards, agent: 0.0}
        if self.game_spec.turn_taking or seat == len(totals) - 1:
            ended = simulator.step_in_place()
            self.rewards = rewards = {}
            for own, name, _ in self._order:
                rewards[name] = reward = simulator.sole.rewards[own]
                totals[name] += reward
            if ended and simulator.checked(ended):
                self._read_flags()
            earlier = self.infos
            self._select()
            if self.game_spec.has_masks and self.game_spec.turn_taking:  # each agent reads its own at its next turn
                for name, info in self.infos.items():
                    if name != agent:
                        info["illegal_action"] = earlier[name]["illegal_action"]
        else:
            self.rewards = self._nothing.copy()
            self.agent_selection = self.possible_agents[seat + 1]
        self._cumulative_rewards = totals

    def _leave(self, agent: str, action: Any) -> None:
        if action is not None:
            raise ValueError(f"the episode has ended, so the only action for {agent} is None, not {action!r}")
        self.agents = [name for name in self.agents if name != agent]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        for name in ("_cumulative_rewards", "terminations", "truncations", "infos"):
            setattr(self, name, {kept: getattr(self, name)[kept] for kept in self.agents})
        self.agent_selection = self.agents[0] if self.agents else agent


def from_registry(max_cycles: int | None = None, **options: Any) -> AECEnv:
    """PettingZoo leaves `max_cycles` out when it is told -1, which removes the limit."""
    return AECEnv(max_cycles=max_cycles, **options)


aec_env = AECEnv
