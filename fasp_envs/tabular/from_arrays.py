"""Tables from dense or sparse arrays."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fasp_envs.stochastic.distributions import SUM_TOLERANCE
from fasp_envs.stochastic.maps import StochasticFunction
from fasp_envs.tabular.agents import check_agents, player_names
from fasp_envs.tabular.moves import Moves
from fasp_envs.tabular.tables import LabelledTables, Tables, Transitions
from fasp_envs.util.checks import check_integer
from fasp_envs.util.csr import CSR, distinct_rows, side_by_side
from fasp_envs.util.errors import ModelError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array


def tables_from_arrays(
    transitions: Any,
    measures: Any,
    initial: Any,
    actions: int | Sequence[int] | None,
    observations: Sequence[Any] | None,
    joint_observations: Any,
    turns: Any,
    terminal: Any,
    agents: Sequence[str] | None,
) -> LabelledTables:
    """Check and assemble the arrays whose shapes `fasp.from_arrays` describes."""
    shape = np.shape(transitions)
    if len(shape) < 2 or 0 in shape:
        raise ModelError(f"transitions must have shape (states, actions..., states), not {shape}")
    if actions is None and (len(shape) == 2 or turns is not None):
        raise ModelError("sparse or turn-taking transitions need `actions`, each agent's number of actions")
    given = shape[1:-1] if actions is None else np.atleast_1d(actions).tolist()
    moves = Moves(tuple(check_integer("a number of actions", count, 1) for count in given), turns is not None)
    size, count = shape[-1], len(moves.action_counts)
    limits.check("states", size, "the game has {} states")
    limits.check("entries", max(size * moves.count, getattr(transitions, "nnz", 0)), "the tables need {} entries")
    names = check_agents(player_names(count) if agents is None else agents)
    if len(names) != count:
        raise ModelError(f"the arrays are for {count} agents, but {len(names)} are named")

    over = _terminal(terminal, size)
    turn_table = None if turns is None else _turns(turns, size, count, over)
    lacks_nature = turns is not None and np.shape(turns)[1] == count
    width = moves.count - 1 if lacks_nature else moves.count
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
    row_ids = steps.row_ids()
    measure_names, reward_ids, measuring = _measures(measures, steps, row_ids, size, width, moves)
    rows = row_ids if width == moves.count else row_ids + row_ids // width
    counts, sensing, signals = _observations(observations, joint_observations, size, count)
    tables = Tables.assemble(
        Transitions(rows, steps.indices, steps.probabilities * needed[row_ids], reward_ids),
        states=range(size),
        initial=_initial(initial, size),
        terminal=over,
        moves=moves,
        sensing=sensing,
        signals=signals,
        turns=turn_table,
        **measuring,
    )
    action_labels, observation_labels = tuple(map(range, moves.action_counts)), tuple(map(range, counts))
    return LabelledTables("arrays", names, action_labels, observation_labels, measure_names, tables)


def _in_state(row: int) -> str:
    return f"state {row}"


def _checked_csr(name: str, table: Any) -> Any:
    """scipy does not look at the indices that a matrix is built from, and kernels would read wherever they point."""
    try:
        matrix = table.copy()
        if hasattr(matrix, "check_format"):
            matrix.check_format()
        return matrix.tocsr()
    except ValueError as error:
        raise ModelError(f"{name} has an index outside its shape: {error}") from error


def _stochastic(name: str, table: Any, width: int, place: Callable[[int], str] = _in_state, needed: Any = True) -> CSR:
    if hasattr(table, "tocsr"):
        matrix = _checked_csr(name, table)
        rows = CSR(matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data.astype(float))
    else:
        rows = CSR.from_dense(np.asarray(table, float).reshape(-1, width))
    if len(wrong := np.flatnonzero(~(rows.probabilities >= 0))):
        value = rows.probabilities[wrong[0]]
        raise ModelError(f"{name}: {place(rows.row_ids()[wrong[0]])} has the probability {value}")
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
        return np.eye(1, size, check_integer("the initial state", initial, 0, size - 1)).ravel()
    _require_shape("initial", initial, (size,))
    _stochastic("initial", initial, size, lambda _: "the first state")
    return np.asarray(np.asarray(initial, float) / np.sum(initial, dtype=float))


def _terminal(terminal: Any, size: int) -> Array:
    over, given = np.zeros(size, bool), np.asarray([] if terminal is None else terminal)
    if given.dtype == bool:
        _require_shape("terminal", given, (size,))
        return given.copy()
    listed = [check_integer("a terminal state", state, 0, size - 1) for state in given.ravel().tolist()]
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
    given: Any, steps: CSR, row_ids: Array, size: int, width: int, moves: Moves
) -> tuple[tuple[str, ...], Array, dict[str, Any]]:
    named = dict(given) if isinstance(given, Mapping) else {"reward": given}
    if not named:
        raise ModelError("give at least one measure")
    by_move = (size, width) if moves.turn_taking else (size, *moves.action_counts)
    kinds, values, random = [], [], {}
    for column, (name, table) in enumerate(named.items()):
        if isinstance(table, StochasticFunction):
            random[column] = [table(state) for state in range(size)]
            table = [distribution.mean() for distribution in random[column]]
        if hasattr(table, "tocsr"):
            table = _checked_csr(f"the measure {name!r}", table)
            if table.shape == (size * width, size):  # like sparse transitions
                kinds.append("listed")
                values.append(_finite(name, np.asarray(table[row_ids, steps.indices], float)).ravel())
                continue
            limits.check("entries", math.prod(table.shape), f"the measure {name!r} has {{}} entries")
            table = table.toarray()
        shapes = {
            (size * width, size): "entry",
            (size * width, 1): "move",
            (size * width,): "move",
            (size, width): "move",
            (*by_move, size): "entry",
            by_move: "move",
            (size,): "state",
        }
        _require_shape(f"the measure {name!r}", table, *shapes)
        flat = _finite(name, np.asarray(table, float)).ravel()
        kinds.append(shapes[np.shape(table)])
        values.append(flat)
    cells = {"state": steps.indices, "move": row_ids}
    if len(set(kinds)) == 1 and kinds[0] in cells:
        reward_ids, reached = cells[kinds[0]], np.arange(size)
    else:
        cells |= {"entry": row_ids.astype(np.int64) * size + steps.indices, "listed": np.arange(len(row_ids))}
        values = [flat[cells[kind]] for kind, flat in zip(kinds, values)]
        reward_ids, reached = np.arange(len(row_ids), dtype=np.int32), steps.indices
    noise = {
        (reward_id, column): distributions[state]
        for column, distributions in random.items()
        for reward_id, state in enumerate(reached.tolist(), 1)
        if distributions[state].scale
    }
    arrival_ids = np.arange(1, size + 1) if set(kinds) == {"state"} else None
    measures = np.vstack([np.zeros(len(values)), np.column_stack(values)])
    return tuple(named), reward_ids + 1, {"measures": measures, "noise": noise, "arrival_ids": arrival_ids}


def _finite(name: str, table: Array) -> Array:
    if not np.isfinite(table).all():
        raise ModelError(f"the measure {name!r} is not finite at {np.argwhere(~np.isfinite(table))[0].tolist()}")
    return table


def _observations(
    separate: Sequence[Any] | None, joint: Any, size: int, count: int
) -> tuple[Sequence[int], CSR, Array]:
    states = np.arange(size, dtype=np.int32)
    if separate is None and joint is None:
        return [size] * count, CSR.certain(states), np.repeat(states[:, None], count, axis=1)
    if separate is None:
        if np.ndim(joint) != count + 1 or len(joint) != size:
            raise ModelError(f"joint_observations needs {size} rows and an axis for each agent, not {np.shape(joint)}")
        counts = list(np.shape(joint)[1:])
        distribution = _stochastic("joint_observations", joint, math.prod(counts))
        states, probabilities = distribution.row_ids(), distribution.probabilities
        seen = np.column_stack(np.unravel_index(distribution.indices, counts))
    elif joint is not None or len(separate) != count:
        raise ModelError(f"give a list of {count} agents' observations, or joint_observations, but not both")
    else:
        own = [_own_observations(f"observations[{seat}]", table, size) for seat, table in enumerate(separate)]
        pairs = np.prod([np.diff(rows.indptr).astype(float) for rows, _ in own], axis=0).sum()
        limits.check("entries", int(min(pairs, 1e300)) * (count + 1), "the joint observations need {} entries")
        counts = [options for _, options in own]
        states, seen, probabilities = side_by_side([rows for rows, _ in own], list(map(np.arange, counts)))
    possible = probabilities > 0
    signals, emitted = distinct_rows(seen[possible].astype(np.int32))
    return counts, CSR.from_sorted(states[possible], emitted, probabilities[possible], size).normalised(), signals


def _own_observations(name: str, table: Any, size: int) -> tuple[CSR, int]:
    _require_shape(name, table, (size,), (size, *np.shape(table)[1:2]))
    if np.ndim(table) == 2:
        return _stochastic(name, table, np.shape(table)[1]), np.shape(table)[1]
    indices = np.asarray(table)
    if indices.dtype.kind not in "iu" or indices.min() < 0:
        raise ModelError(f"{name} must hold whole numbers from 0, or a row of probabilities for each state")
    limits.check("states", int(indices.max()) + 1, f"{name} has {{}} observations")
    return CSR.certain(indices), int(indices.max()) + 1
