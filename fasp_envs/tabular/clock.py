"""Tables of a game that is stopped after some time."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fasp_envs.tabular.numbering import Numbering
from fasp_envs.tabular.tables import BaseTables, Labels, Transitions
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label


class Clock(NamedTuple):
    """A limit on steps. One that does not count nature's stops as an environment does: when an agent is next due."""

    steps: int
    counts_nature: bool = True


def clocked[Kind: BaseTables](tables: Kind, clock: Clock) -> Kind:
    """The same game until time is up. A state is `(state, time)`, and `vectors` gives those two numbers.

    Observations do not show the time. A state past the limit stands for one in which the turn was drawn for an agent.
    """
    size, width, (limit, counts_nature) = tables.size, tables.moves.count, clock
    limits.check("states", limit, "a horizon of {} needs more states than that")
    natural = np.zeros(size) if counts_nature or tables.turns is None else tables.turns[:, -1]
    numbering, layers, parts, first, total = Numbering(), [np.flatnonzero(tables.initial)], [], 0, 0
    numbering.add(layers[0])
    while len(layers[-1]):
        times, states = np.divmod(layers[-1], size)
        live = np.flatnonzero(~tables.terminal[states] & ((times < limit) | ((times == limit) & (natural[states] > 0))))
        owners, moves = tables.moves_in(states[live])
        is_free = (moves == width - 1) & (natural[states[live[owners]]] > 0)
        owners, moves, is_free = (
            own[is_free | (times[live[owners]] < limit)] for own in (live[owners], moves, is_free)
        )
        rows, targets, chances, reward_ids = tables.entries(states[owners] * width + moves)
        keys, sources = (times[owners] + ~is_free)[rows] * size + targets, owners[rows]
        chances = chances * np.where(times[sources] == limit, natural[states[sources]], 1)
        late = live[(times[live] == limit) & (natural[states[live]] < 1)]
        rows = np.append((first + owners)[rows] * width + moves[rows], (first + late + 1) * width - 1)
        numbers, new = numbering.add(keys := np.append(keys, layers[-1][late] + size))
        parts.append((rows, numbers, np.append(chances, 1 - natural[states[late]]), np.append(reward_ids, 0 * late)))
        first, total = first + len(states), total + len(rows)
        limits.check("states", numbering.count, f"to a horizon of {limit}, the game has at least {{}} states")
        limits.check("entries", total, f"to a horizon of {limit}, the tables need at least {{}} entries")
        layers.append(keys[new])
    times, states = np.divmod(np.concatenate(layers), size)
    own = tables.per_state(states)
    own["terminal"] = own["terminal"] | (times > limit) | ((times == limit) & (natural[states] == 0))
    if own["turns"] is not None:
        own["turns"][(times == limit) & ~own["terminal"]] = np.eye(own["turns"].shape[1])[-1]
    return tables.with_entries(
        Transitions(*map(np.concatenate, zip(*parts))),
        states=Labels(np.column_stack([states, times]), partial(_timed, tables.states)),
        initial=np.append(tables.initial[layers[0]], np.zeros(len(states) - len(layers[0]))),
        **own,
    )


def _timed(states: Sequence[Label], key: Array) -> Label:
    return states[int(key[0])], int(key[1])


def count_paths(tables: BaseTables, steps: int, most: float) -> float:
    """The sequences of states and moves of so many steps, or a number past `most` if there are more."""
    owners, moves = tables.moves_in(live := np.flatnonzero(~tables.terminal))
    entries = tables.entries(live[owners] * tables.moves.count + moves)
    sources, paths = live[owners][entries.rows], 1.0 * (tables.initial > 0)
    for _ in range(steps):
        paths = 1.0 * np.bincount(entries.next_states, paths[sources], tables.size)
        if not 0 < paths.sum() <= most:
            break
    return float(paths.sum())
