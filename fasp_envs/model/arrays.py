"""Games from dense or sparse arrays."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fasp_envs.model.distributions import SUM_TOLERANCE
from fasp_envs.model.errors import ModelError
from fasp_envs.model.finite import Definition, TabularGame, check_agents, player_names
from fasp_envs.model.game import Game
from fasp_envs.model.limits import limits
from fasp_envs.model.maps import StochasticFunction
from fasp_envs.model.moves import Moves
from fasp_envs.model.options import whole
from fasp_envs.model.rows import Rows, distinct_rows
from fasp_envs.model.scenarios import Scenario
from fasp_envs.model.tables import Entries, Tables
from fasp_envs.model.types import Array


def from_arrays(
    transitions: Any,
    measures: Any,
    *,
    initial: Any = 0,
    actions: int | Sequence[int] | None = None,
    observations: Sequence[Any] | None = None,
    joint_observations: Any = None,
    turns: Any = None,
    terminal: Any = None,
    agents: Sequence[str] | None = None,
    rewards: Scenario | None = None,
    discount: float = 0.95,
) -> Game:
    """A game over S numbered states.

    transitions: (S, A1, ..., An, S), or a scipy.sparse (S * moves, S) with `actions=(A1, ..., An)`. With
        `turns`, (S, A1 + ... + An, S), and one more move for nature if it has turns.
    measures: an array, or a mapping from names to arrays. Shape (S,) measures the state reached,
        (S, A1, ..., An) the move, and that of dense `transitions` the transition. A `StochasticFunction` of
        the state reached is random.
    initial: a state, or (S,) probabilities.
    observations: for each agent, (S,) indices or (S, O) probabilities. By default, the state.
    joint_observations: (S, O1, ..., On) probabilities, in place of `observations`, to correlate them.
    turns: (S, n) probabilities, or (S, n + 1) with nature last.
    terminal: (S,) flags, or a list of states.
    """
    shape = np.shape(transitions)
    if len(shape) < 2 or 0 in shape:
        raise ModelError(f"transitions must have shape (states, actions..., states), not {shape}")
    if actions is None and (len(shape) == 2 or turns is not None):
        raise ModelError("sparse or turn-taking transitions need `actions`, each agent's number of actions")
    given = shape[1:-1] if actions is None else np.atleast_1d(actions).tolist()
    moves = Moves(tuple(whole("a number of actions", count, 1) for count in given), turns is not None)
    size, count = shape[-1], len(moves.action_counts)
    limits.check("states", size, "the game has {} states")
    limits.check("entries", max(size * moves.count, getattr(transitions, "nnz", 0)), "the tables need {} entries")
    names = check_agents(player_names(count) if agents is None else agents)
    if len(names) != count:
        raise ModelError(f"the arrays are for {count} agents, but {len(names)} are named")

    over = _terminal(terminal, size)
    turn_table = None if turns is None else _turns(turns, size, count, over)
    width = moves.count - (turns is not None and np.shape(turns)[1] == count)
    if math.prod(shape[:-1]) != size * width or (len(shape) > 2 and shape[0] != size):
        raise ModelError(f"transitions of shape {shape} do not fit {size} states with {width} moves each")
    needed = (
        np.repeat(~over, width)
        if turn_table is None
        else (turn_table[:, moves.movers[:width]] * ~over[:, None]).ravel() > 0
    )

    def place(row: int) -> str:
        taken = moves.actions[row % width]
        mover = (*names, "nature")[moves.movers[row % width]]
        action = f"{taken.max()} of {mover}" if moves.turn_taking else tuple(taken.tolist()) if count > 1 else taken[0]
        return f"state {row // width} with action {action}"

    steps = _stochastic("transitions", transitions, size, place, needed)
    owners = steps.owners()
    measure_names, outcomes, measuring = _measures(measures, steps, owners, size, width, moves)
    rows = owners if width == moves.count else owners + owners // width
    counts, sensing, signals = _observations(observations, joint_observations, size, count)
    tables = Tables.assemble(
        Entries(rows, steps.columns, steps.probabilities * needed[owners], outcomes),
        states=range(size),
        initial=_initial(initial, size),
        terminal=over,
        moves=moves,
        sensing=sensing,
        signals=signals,
        turns=turn_table,
        **measuring,
    )
    labels = (tuple(map(range, numbers)) for numbers in (moves.action_counts, counts))
    definition = Definition("arrays", names, next(labels), next(labels), measure_names, tables)
    return TabularGame(definition=definition, rewards=rewards, discount=discount)


def repeated_game(*payoffs: Any, discount: float = 0.95) -> Game:
    """A payoff array with an axis for each agent, played over and over. Give one for all, or one for each."""
    arrays = [np.asarray(payoff, float) for payoff in payoffs]
    shapes = {array.shape for array in arrays}
    if len(shapes) != 1 or not arrays[0].ndim or len(arrays) not in (1, arrays[0].ndim):
        raise ModelError(f"give one payoff array, or one of the same shape for each axis, not shapes {shapes}")
    names = ("reward",) if len(arrays) == 1 else player_names(len(arrays))
    measures = {name: array[None] for name, array in zip(names, arrays)}
    return from_arrays(np.ones((1, *arrays[0].shape, 1)), measures, discount=discount)


def _in_state(row: int) -> str:
    return f"state {row}"


def _stochastic(name: str, table: Any, width: int, place: Callable[[int], str] = _in_state, needed: Any = True) -> Rows:
    if hasattr(table, "tocsr"):
        matrix = table.tocsr()
        rows = Rows(matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data.astype(float))
        if len(rows.columns) and not 0 <= rows.columns.min() <= rows.columns.max() < width:
            raise ModelError(f"{name} has a column outside its shape")
    else:
        rows = Rows.from_dense(np.asarray(table, float).reshape(-1, width))
    if len(wrong := np.flatnonzero(~(rows.probabilities >= 0))):
        value = rows.probabilities[wrong[0]]
        raise ModelError(f"{name}: {place(rows.owners()[wrong[0]])} has the probability {value}")
    sums = rows.sums()
    if len(wrong := np.flatnonzero(needed & (abs(sums - 1) > SUM_TOLERANCE))):
        raise ModelError(f"{name}: the probabilities of {place(wrong[0])} sum to {sums[wrong[0]]:.10g}, not 1")
    return rows


def _require_shape(name: str, table: Any, *shapes: tuple[int, ...]) -> None:
    if np.shape(table) not in shapes:
        wanted = " or ".join(map(str, dict.fromkeys(shapes)))
        raise ModelError(f"{name} must have shape {wanted}, not {np.shape(table)}")


def _initial(initial: Any, size: int) -> Array:
    if np.ndim(initial) == 0:
        return np.eye(1, size, whole("the initial state", initial, 0, size - 1)).ravel()
    _require_shape("initial", initial, (size,))
    _stochastic("initial", initial, size, lambda _: "the first state")
    return np.asarray(np.asarray(initial, float) / np.sum(initial, dtype=float))


def _terminal(terminal: Any, size: int) -> Array:
    over, given = np.zeros(size, bool), np.asarray([] if terminal is None else terminal)
    if given.dtype == bool:
        _require_shape("terminal", given, (size,))
        return given.copy()
    listed = [whole("a terminal state", state, 0, size - 1) for state in given.ravel().tolist()]
    if len(set(listed)) < len(listed):
        raise ModelError("terminal lists a state twice; if these are flags, give them as booleans")
    over[listed] = True
    return over


def _turns(turns: Any, size: int, count: int, over: Array) -> Array:
    _require_shape("turns", turns, (size, count), (size, count + 1))
    table = np.zeros((size, count + 1))
    table[:, : np.shape(turns)[1]] = turns
    table[over] = np.eye(1, count + 1)
    _stochastic("turns", table, count + 1)
    return np.asarray(table / table.sum(1, keepdims=True))


def _measures(
    given: Any, steps: Rows, owners: Array, size: int, width: int, moves: Moves
) -> tuple[tuple[str, ...], Array, dict[str, Any]]:
    named = dict(given) if isinstance(given, Mapping) else {"reward": given}
    if not named:
        raise ModelError("give at least one measure")
    by_move = (size, width) if moves.turn_taking else (size, *moves.action_counts)
    kinds, values, random = [], [], {}
    for column, (name, table) in enumerate(named.items()):
        if isinstance(table, StochasticFunction):
            random[column] = [table(state) for state in range(size)]
            table = [law.mean() for law in random[column]]
        shapes = {
            (size * width,): "move",
            (size, width): "move",
            (*by_move, size): "entry",
            by_move: "move",
            (size,): "state",
        }
        _require_shape(f"the measure {name!r}", table, *shapes)
        flat = np.asarray(table, float).ravel()
        if not np.isfinite(flat).all():
            where = np.argwhere(~np.isfinite(table))[0].tolist()
            raise ModelError(f"the measure {name!r} is not finite at {where}")
        kinds.append(shapes[np.shape(table)])
        values.append(flat)
    cells = {"state": steps.columns, "move": owners}
    if len(set(kinds)) == 1 and kinds[0] in cells:
        outcomes, reached = cells[kinds[0]], np.arange(size)
    else:
        cells["entry"] = owners.astype(np.int64) * size + steps.columns
        values = [flat[cells[kind]] for kind, flat in zip(kinds, values)]
        outcomes, reached = np.arange(len(owners), dtype=np.int32), steps.columns
    noise = {
        (outcome, column): laws[state]
        for column, laws in random.items()
        for outcome, state in enumerate(reached.tolist(), 1)
        if laws[state].scale
    }
    arrivals = np.arange(1, size + 1) if set(kinds) == {"state"} else None
    measures = np.vstack([np.zeros(len(values)), np.column_stack(values)])
    return tuple(named), outcomes + 1, {"measures": measures, "noise": noise, "arrivals": arrivals}


def _observations(
    separate: Sequence[Any] | None, joint: Any, size: int, count: int
) -> tuple[Sequence[int], Rows, Array]:
    states = np.arange(size, dtype=np.int32)
    if separate is None and joint is None:
        return [size] * count, Rows.certain(states), np.repeat(states[:, None], count, axis=1)
    if separate is None:
        if np.ndim(joint) != count + 1 or len(joint) != size:
            raise ModelError(f"joint_observations needs {size} rows and an axis for each agent, not {np.shape(joint)}")
        counts = list(np.shape(joint)[1:])
        law = _stochastic("joint_observations", joint, math.prod(counts))
        states, shares = law.owners(), law.probabilities
        seen = np.column_stack(np.unravel_index(law.columns, counts))
    elif joint is not None or len(separate) != count:
        raise ModelError(f"give a list of {count} agents' observations, or joint_observations, but not both")
    else:
        counts, shares, seen = [], np.ones(size), np.empty((size, 0), np.int32)
        for seat, table in enumerate(separate):
            law, options = _own_observations(f"observations[{seat}]", table, size)
            earlier, entries = law.expand(states)
            states, shares = states[earlier], shares[earlier] * law.probabilities[entries]
            seen = np.column_stack([seen[earlier], law.columns[entries]])
            counts.append(options)
    possible = shares > 0
    signals, emitted = distinct_rows(seen[possible].astype(np.int32))
    return counts, Rows.from_sorted(states[possible], emitted, shares[possible], size).normalised(), signals


def _own_observations(name: str, table: Any, size: int) -> tuple[Rows, int]:
    _require_shape(name, table, (size,), (size, *np.shape(table)[1:2]))
    if np.ndim(table) == 2:
        return _stochastic(name, table, np.shape(table)[1]), np.shape(table)[1]
    indices = np.asarray(table)
    if indices.dtype.kind not in "iu" or indices.min() < 0:
        raise ModelError(f"{name} must hold whole numbers from 0, or a row of probabilities for each state")
    limits.check("states", int(indices.max()) + 1, f"{name} has {{}} observations")
    return Rows.certain(indices), int(indices.max()) + 1
