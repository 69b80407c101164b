"""What a game's structure lets the solvers assume."""

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.tabular.observability import representative_states
from fasp_envs.util.types import Array


def equivalent_game(spec: GameSpec, horizon: int | None = None) -> tuple[GameSpec, float]:
    """The easiest game with the same policies, and the factor from its values to this game's.

    A turn-taking game whose rounds are the steps of a simultaneous one says so by `simultaneous_form` on its spec.
    """
    return (horizon is None and getattr(spec, "simultaneous_form", None)) or (spec, 1.0)


def observed_states(spec: GameSpec) -> list[Array] | None:
    """For each agent, a state that stands for each of its observations; or None if the game is not fully observed."""
    return spec.derived(_observed_states)


def seats_that_see_the_state(spec: GameSpec) -> set[int]:
    """Those each of whose observations occurs in only one state where play goes on."""
    tables = spec.legal_tables()
    states = tables.sensing.row_ids()
    live = ~tables.terminal[states]
    found = set()
    for seat, observations in enumerate(tables.signals[tables.sensing.indices[live]].T):
        (owners := np.zeros(spec.observation_counts[seat], int))[observations] = states[live]
        found |= {seat} if (owners[observations] == states[live]).all() else set()
    return found


def _observed_states(spec: GameSpec) -> list[Array] | None:
    if spec.is_tree_by_design and (len(seats_that_see_the_state(spec)) < len(spec.agents) or spec.why_no_tables()):
        return None
    masks = [spec.masks(agent) for agent in spec.agents] if spec.has_masks else []
    return representative_states(spec.tables(), spec.reward_table, spec.observation_counts, masks)


def is_fully_observed(spec: GameSpec) -> bool:
    """Whether each observation tells its agent all that matters about the state, in the game or its equivalent."""
    return observed_states(equivalent_game(spec)[0]) is not None


def acting_observations(spec: GameSpec, seat: int) -> Array:
    """The indices of those on which an agent may have to act."""
    tables = spec.legal_tables()
    is_due = ~tables.terminal & (True if tables.turns is None else tables.turns[:, seat] > 0)
    return np.unique(tables.signals[tables.sensing.indices[is_due[tables.sensing.row_ids()]], seat])
