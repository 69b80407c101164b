"""Games that end and have compiled rules, because Python could not list their states in time."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

import numpy as np

from fasp_envs.jit.rules import CompiledRules
from fasp_envs.model.game import Game
from fasp_envs.model.spec import CompiledSpec
from fasp_envs.tabular.agents import player_names
from fasp_envs.tabular.from_compiled import enumerate_legal_tables, survey
from fasp_envs.tabular.legal import LegalTables
from fasp_envs.tabular.tables import Tables
from fasp_envs.util.errors import TooLargeError
from fasp_envs.util.types import Array, Label

WIN_OR_LOSS = np.array([[0.0], [1.0], [-1.0]])  # the reward id of a win is 1 + the winner's seat


class CompiledTreeSpec(CompiledSpec):
    """A subclass supplies `compiled_rules` and what agents observe. Features lie between 0 and 1.

    Nature has no turns.
    """

    is_tree_by_design = has_masks = redraws_masked = True
    shares_observation = False
    feature_range = (0.0, 1.0)

    def legal_tables(self) -> LegalTables:
        return self._legal

    @cached_property
    def _legal(self) -> LegalTables:
        masks = [self.masks(agent) for agent in self.agents]
        return enumerate_legal_tables(cast(CompiledRules, self.compiled_rules), self.moves, masks)

    def _build_tables(self) -> Tables:
        if self.features_recall:
            raise TooLargeError(
                f"{self.name} has too many histories for tables; evaluate, best_response, exploitability and solve "
                "work without them"
            )
        return self.legal_tables().with_every_row([self.masks(agent) for agent in self.agents], self.name)

    def state_features(self, states: Array) -> Array | None:
        """The agents' features together give the state."""
        return None

    def replay(self, state: Array, choose: Callable[[int], int | None], label: Label) -> Array:
        """The state with this label, which is reached from `state` by each mover's next action until one has none."""
        rules, actions, rng = cast(Any, self.compiled_rules), np.zeros(len(self.agents), np.int64), np.zeros(1)
        dynamics, constants = rules.dynamics, rules.constants()
        while not dynamics.is_over(constants, state):
            if (action := choose(seat := dynamics.turn(constants, state, rng))) is None:
                break
            features = survey(rules, state[None], 2, self.feature_widths[seat])[-1][:, [seat]]
            if action not in np.flatnonzero(self.masks_from_features((seat,), features)):
                break
            actions[seat] = action
            dynamics.advance(constants, state, seat, actions, rng)
        if rules.label(state) != label:
            raise ValueError(f"{label!r} is not a state that this game can reach")
        return state


class TwoPlayerTreeGame(Game):
    """Two players take turns, until one of them wins 1 from the other or they draw."""

    discount: float = 1.0

    agents = player_names(2)
    turn_taking = True
    measure_names = ("first_player_wins",)

    @cached_property
    def reward_weights(self) -> Array:
        return np.array([[1.0], [-1.0]])
