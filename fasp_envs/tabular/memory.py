"""The product of a game's tables with a controller's memory."""

import numpy as np

from fasp_envs.solvers.automata import Automaton
from fasp_envs.tabular.moves import Moves
from fasp_envs.tabular.tables import Tables
from fasp_envs.util.limits import limits


def with_memory(tables: Tables, seat: int, automaton: Automaton) -> Tables:
    """States become (state, node), the agent sees (node, observation), and it chooses (action, successor)."""
    nodes, fan_out = automaton.successors.shape
    counts = list(tables.moves.action_counts)
    counts[seat] *= fan_out
    moves = Moves(tuple(counts), tables.moves.turn_taking)
    limits.check("entries", tables.size * nodes * moves.count, "the game with its controllers' memory needs {} entries")
    without_successor = moves.actions.copy()
    without_successor[:, seat] //= fan_out
    state, node = np.divmod(np.arange(tables.size * nodes), nodes)
    entries = tables.entries(tables.rows(state, tables.moves.index(without_successor)))
    own = moves.actions[:, seat]
    successors = np.where(own < 0, np.arange(nodes)[:, None], automaton.successors[:, own % fan_out]).ravel()
    parts = tables.per_state(state)
    sensing = parts["sensing"]
    signals = tables.signals.repeat(nodes, axis=0)
    signals[:, seat] += np.tile(np.arange(nodes, dtype=signals.dtype), len(tables.signals)) * automaton.choices.shape[1]
    return tables.with_entries(
        entries._replace(next_states=entries.next_states * nodes + successors[entries.rows % len(successors)]),
        **parts | {"sensing": sensing._replace(indices=sensing.indices * nodes + node[sensing.row_ids()])},
        signals=signals,
        moves=moves,
        states=range(len(state)),
        initial=np.outer(tables.initial, automaton.initial).ravel(),
    )
