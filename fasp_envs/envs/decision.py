"""The view for self-play with turns: a step is one decision, by whoever is to move in each environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasp_envs.catalogue import spec_of
from fasp_envs.envs.base import METADATA, IllegalMode, RenderMode, View, ViewOptions, chosen_seats
from fasp_envs.envs.registration import GAME_DEFAULT
from fasp_envs.model.game import GameLike
from fasp_envs.policies.actions import checked_actions
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.simulation.decisions import Decider, Decision
from fasp_envs.simulation.states import State, capture, restore
from fasp_envs.util.types import Label


class DecisionEnv(View):
    """Many games at once, in which a step is one decision by whoever is to move in each.

    An agent is shown only its own turns, so a memory that is fed from here is one that can be graded. Agents who move
    at once decide in order, unseen by each other. An episode that ends is settled for every seat, and the next one
    begins in the same step. One in which no shown agent ever decides is passed over.

    Args:
        game: a game, an id or a model file.
        num_envs: how many environments.
        seats: let only these agents decide; by default, all.
        others: policies for the remaining agents.
        max_cycles: the rounds until truncation; by default, the game's own. None removes the limit.
        render_mode: "ansi", "rgb_array" or "human".
        illegal: "replace" carries out a masked action as a legal one, and sets `illegal_action`. "raise" makes it a
            ValueError.
        **options: the game's own.

    Attributes:
        agents: those who decide. A `Decision.seat` is a place in this tuple.
        feature_width: the widest of the agents' features, to which all are padded.
        action_count: the most actions that any agent has.

    Raises:
        ValueError: an option is unknown or impossible. `step` raises one for a bad action, and loses nothing.

    Example:
        >>> env = fasp.decision_env("KuhnPoker", num_envs=2)
        >>> decision = env.reset(seed=0)
        >>> env.step([1, 1]).seat  # the first player bets in both games
        array([1, 1])
        >>> env.step([0, 0]).final_rewards  # and the second folds
        array([[ 1., -1.],
               [ 1., -1.]])
    """

    metadata = METADATA

    def __init__(
        self,
        game: GameLike,
        num_envs: int = 1,
        *,
        seats: str | Sequence[str] | None = None,
        others: PolicyLike = "random",
        max_cycles: int | None = GAME_DEFAULT,
        render_mode: RenderMode | None = None,
        illegal: IllegalMode = "replace",
        **options: Any,
    ) -> None:
        spec = spec_of(game, **options)
        players = None if seats is None else chosen_seats(spec, seats)
        own = ViewOptions(max_cycles, "features", False, render_mode, illegal)
        super().__init__(spec, own, num_envs, players, others, single_turns=True, masks_in_info=False)
        self.num_envs, self.agents = num_envs, spec.names(self._players)
        self.feature_width, self.action_count = max(spec.feature_widths), max(spec.action_counts)
        self._counts = np.array([spec.action_counts[seat] for seat in self._players])
        self._widest, self._is_even = self._obs_specs[self._counts.argmax()], not np.ptp(self._counts)
        self._decider = Decider(self._simulator)

    def reset(self, seed: int | Sequence[int | None] | None = None) -> Decision:
        """Begin every episode. `seed` is one number, or one for each environment."""
        self._simulator.seed(seed)
        return self._decider.reset()

    def step(self, actions: ArrayLike) -> Decision:
        """Take each mover's action, as (envs,) whole numbers, and play on to the next decisions."""
        self._require_start()
        chosen, slots = checked_actions(actions, self.num_envs, self._widest, joint=True), self._decider.accounts.slots
        if self._is_strict or not self._is_even:
            is_valid = self._decider.is_legal(chosen) if self._is_strict else chosen < self._counts[slots]
            for env in np.flatnonzero(~is_valid)[:1].tolist():
                raise ValueError(f"{self.agents[slots[env]]} may not take action {chosen[env]} in environment {env}")
        decision = self._decider.step(chosen)
        if self.render_mode == "human":
            self.render()
        return decision

    def get_state(self) -> State:
        """The episodes so far, without their random streams."""
        self._require_start()
        return capture(self._simulator, accounts=self._decider.accounts, players=self._players)

    def set_state(self, state: State | Label, seed: int | None = None) -> Decision:
        """Continue from `get_state`'s result, or put every environment in one state."""
        restore(self._simulator, state, seed)
        is_ours = isinstance(state, State) and state.view.get("players") == self._players
        return self._decider.resume(state.view["accounts"] if is_ours else None)


decision_env = DecisionEnv
