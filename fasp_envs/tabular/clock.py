"""Tables of a game that is stopped after some time."""

from typing import TypeVar

import numpy as np

from fasp_envs.tabular.tables import BaseTables, Labels, Transitions
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

Kind = TypeVar("Kind", bound=BaseTables)


def clocked(tables: Kind, steps: int) -> Kind:
    """The same game, ended after so many steps. A state is `(state, time)`, and observations do not show the time."""
    layers, parts, first, total = [np.flatnonzero(tables.initial)], [], 0, 0
    while len(states := layers[-1]) and len(layers) <= steps:
        live = np.flatnonzero(~tables.terminal[states])
        owners, moves = tables.moves_in(states[live])
        entries = tables.entries(states[live[owners]].astype(np.int64) * tables.moves.count + moves)
        reached, targets = np.unique(entries.next_states, return_inverse=True)
        rows = ((first + live[owners]) * tables.moves.count + moves)[entries.rows]
        first, total = first + len(states), total + len(rows)
        limits.check("states", first + len(reached), f"to a horizon of {steps}, the game has at least {{}} states")
        limits.check("entries", total, f"to a horizon of {steps}, the tables need at least {{}} entries")
        parts.append(entries._replace(rows=rows, next_states=first + targets))
        layers.append(reached)
    states, times = np.concatenate(layers), np.repeat(np.arange(len(layers)), list(map(len, layers)))
    nothing: tuple[Array, ...] = (np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0, int))
    own = tables.per_state(states)
    return tables.with_entries(
        Transitions(*map(np.concatenate, zip(nothing, *parts))),
        states=Labels(np.column_stack([states, times]), lambda key: (tables.states[int(key[0])], int(key[1]))),
        initial=tables.initial[states] * (times == 0),
        **own | {"terminal": own["terminal"] | (times == steps)},
    )
