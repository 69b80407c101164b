"""Nature's turns that a step can take together with what leads to them. The draws are the same, in fewer passes."""

from typing import Any, Literal, NamedTuple

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.observations import mask_table
from fasp_envs.tabular.tables import BaseTables, Transitions
from fasp_envs.util.types import Array


class Deals(NamedTuple):
    """Each row is `state * moves + move`."""

    moves: Array  # the rows of agents' moves after which nature deals
    deals: Array  # the row of each such deal


def opening_deal(tables: BaseTables) -> int | None:
    """The row of a deal that opens every episode, if it has several outcomes and measures nothing."""
    first, *others = np.flatnonzero(tables.initial).tolist()
    if others or tables.turns is None or tables.turns[first, -1] < 1 or tables.terminal[first]:
        return None
    reward_ids = tables.entries(np.array([row := _natures_row(tables, first)])).reward_ids
    return row if len(reward_ids) > 1 and not tables.measures[reward_ids].any() else None


def later_deals(spec: GameSpec) -> Deals | None:
    """Where nature deals in play, as it does poker's public card, if all its turns there are of this kind.

    Such a deal is one turn with several outcomes, after a move with only one. Neither measures anything.
    """
    tables = spec.legal_tables()
    rows, steps, by_nature = _played(spec)
    leads = ~by_nature & _is_natures(tables)[steps.next_states]
    moves, deals = rows[steps.rows[leads]], _natures_row(tables, steps.next_states[leads].astype(np.int64))
    dealt = tables.entries(np.unique(deals))
    if (
        not leads.any()
        or (steps.probabilities[leads] < 1).any()
        or np.bincount(dealt.rows).min() < 2
        or _is_natures(tables)[dealt.next_states].any()
        or tables.measures[steps.reward_ids[leads | by_nature]].any()
    ):
        return None
    return Deals(moves, deals)


def natures_part(spec: GameSpec) -> Literal["absent", "deals", "plays"]:
    """Nature only *deals* if all its turns come before any agent's, and measure nothing."""
    if spec.compiled_rules:
        return "plays" if spec.compiled_rules.has_nature else "absent"
    tables = spec.legal_tables()
    if tables.turns is None or not _is_natures(tables).any():
        return "absent"
    _, steps, by_nature = _played(spec)
    follows = _is_natures(tables)[steps.next_states[~by_nature]].any()
    return "plays" if follows or tables.noise or tables.measures[steps.reward_ids[by_nature]].any() else "deals"


def _is_natures(tables: BaseTables) -> Array:
    assert tables.turns is not None
    return np.asarray(tables.turns[:, -1] > 0)


def _natures_row(tables: BaseTables, states: Any) -> Any:
    return (states + 1) * tables.moves.count - 1


def _played(spec: GameSpec) -> tuple[Array, Transitions, Array]:
    """The rows that a simulator may read, their entries, and which of those are nature's."""
    tables = spec.legal_tables()
    owners, moves = tables.moves_in(live := np.flatnonzero(~tables.terminal))
    states, movers = live[owners], tables.moves.movers[moves]
    is_played = movers == len(spec.agents)
    if spec.redraws_masked and tables.sensing.is_certain:
        own = ~is_played
        seats, actions = movers[own], moves[own] - tables.moves.offsets[movers[own]]
        seen = tables.shown_in(states[own])[np.arange(len(seats)), seats]
        is_played[own] = mask_table(spec)[seats, seen, actions]
    else:
        is_played[:] = True
    steps = tables.entries(rows := (states * tables.moves.count + moves)[is_played])
    return rows, steps, movers[is_played][steps.rows] == len(spec.agents)
