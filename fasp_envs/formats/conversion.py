"""From a parsed file to a game.

These formats observe O(o | a, s') and pay R(s, a, s', o), where a FASP observes its state alone. So a state here
is the file's state together with the distribution of what is seen there. Only where a reward depends on the observation
is the observation itself drawn with the transition.
"""

import itertools
from array import array
from collections.abc import Sequence

import numpy as np

from fasp_envs.formats.parser import ROW_TOLERANCE, FileEntry, ModelFile, NamedSet
from fasp_envs.model.finite import TabularGame
from fasp_envs.model.game import Game
from fasp_envs.model.scenarios import teams
from fasp_envs.tabular.agents import check_agents, player_names
from fasp_envs.tabular.moves import Moves
from fasp_envs.tabular.tables import LabelledTables, Tables, Transitions
from fasp_envs.util.csr import CSR, distinct_rows
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label

BLANK = None  # the label of the observation before the first action

SparseRow = tuple[float, dict[int, float]]  # the value of every cell, and the exceptions


def to_game(file: ModelFile) -> Game:
    size, moves = len(file.states), Moves(tuple(map(len, file.actions)), turn_taking=False)
    counts = list(map(len, file.observations))
    blank = int(np.prod(counts))
    steps, step_kinds = _probabilities(file, "T", size, moves)
    distributions, law_kinds = _probabilities(file, "O", blank, moves)
    steps = steps.take(step_kinds)[0]
    rows, targets, probabilities = steps.row_ids(), steps.indices, steps.probabilities
    kinds = law_kinds[targets.astype(np.int64) * moves.count + rows % moves.count]

    seen = np.zeros_like(rows)
    if any(_names_observations(entry) for entry in file.entries["R"]):
        step, drawn = distributions.expand(kinds)
        seen = distributions.indices[drawn]
        paid = _rewards(file, moves.count, rows[step], targets[step], seen)
        firsts = np.searchsorted(step, np.arange(len(rows)))
        varies = (np.maximum.reduceat(paid, firsts) != np.minimum.reduceat(paid, firsts))[step]
        varies &= np.diff(distributions.indptr)[kinds[step]] > 1
        kept = varies | (np.diff(step, prepend=-1) > 0)
        probabilities = (probabilities[step] * np.where(varies, distributions.probabilities[drawn], 1))[kept]
        kinds = np.where(varies, distributions.height + seen, kinds[step])[kept]
        rows, targets, paid = rows[step][kept], targets[step][kept], paid[kept]
    else:
        paid = _rewards(file, moves.count, rows, targets, seen)

    certain = CSR.certain(np.arange(blank + 1))  # a distribution for each observation, and one for the blank
    joined = (np.concatenate(pair) for pair in zip(distributions[1:], certain[1:]))
    distributions = CSR(np.append(distributions.indptr[:-1], distributions.indptr[-1] + certain.indptr), *joined)
    first = np.flatnonzero(file.start)
    first_kinds = law_kinds[first * moves.count] if file.is_mdp else np.full(len(first), distributions.height - 1)
    pairs, numbers = distinct_rows(np.column_stack([np.append(targets, first), np.append(kinds, first_kinds)]))
    limits.check("states", len(pairs), f"{file.words.path} needs {{}} states")
    own_rows = (pairs[:, :1] * moves.count + np.arange(moves.count)).ravel()
    positions, found = CSR.from_sorted(rows, targets, probabilities, size * moves.count).expand(own_rows)
    amounts, reward_ids = np.unique(file.sign * paid + 0.0, return_inverse=True)
    sensing = distributions.take(pairs[:, 1])[0]
    emitted, columns = np.unique(sensing.indices, return_inverse=True)
    signals = np.where(emitted[:, None] == blank, counts, np.column_stack(np.unravel_index(emitted % blank, counts)))
    tables = Tables.assemble(
        Transitions(positions, numbers[found], probabilities[found], reward_ids[found] + 1),
        states=[
            file.states.labels[state]
            if file.is_mdp
            else (file.states.labels[state], "start" if kind == distributions.height - 1 else kind)
            for state, kind in pairs.tolist()
        ],
        initial=np.bincount(numbers[len(targets) :], file.start[first], len(pairs)),
        terminal=np.zeros(len(pairs), bool),
        moves=moves,
        measures=np.append(0, amounts)[:, None],
        sensing=sensing._replace(indices=columns.astype(np.int32)),
        signals=signals.astype(np.int32),
    )
    agents = player_names(len(file.agents)) if isinstance(file.agents, range) else check_agents(file.agents)
    actions = tuple(names.labels for names in file.actions)
    observations = tuple((*names.labels, *[BLANK] * (not file.is_mdp)) for names in file.observations)
    model = LabelledTables(
        file.words.path.name,
        agents,
        actions,
        observations,
        ("reward",),
        tables.reachable(),
        has_folded_states=not file.is_mdp,
    )
    return TabularGame(model=model, discount=file.discount, rewards=teams({agents: "reward"}))


def _probabilities(file: ModelFile, table: str, width: int, moves: Moves) -> tuple[CSR, Array]:
    """The distinct rows of T or O, and which one each (state, move) has. Later entries overwrite earlier ones."""
    size = len(file.states)
    # Rows that one entry fills share a dict, until another entry changes one of them.
    rows: list[SparseRow] = [(0.0, {})]
    current, lines = np.zeros((size, moves.count), np.int64), np.zeros((size, moves.count), np.int64)
    is_private = [False]
    work = 0

    def add(row: SparseRow, private: bool = False) -> int:
        rows.append(row)
        is_private.append(private)
        return len(rows) - 1

    for selections, value, line in file.entries[table]:
        actions, states, columns = (*selections, None, None)[:3]
        if columns is None:
            where = np.ix_(np.array(states or np.arange(size)), np.array(actions or np.arange(moves.count)))
            if isinstance(value, str) and value == "identity":
                current[where] = np.array([add((0.0, {state: 1.0})) for state in range(size)])[:, None]
            elif isinstance(value, float):
                current[where] = add((value, {}))
            else:
                given = np.atleast_2d(file.start if isinstance(value, str) else value)
                current[where] = np.array([add((0.0, _nonzero(row))) for row in given])[:, None]
            lines[where] = line
            continue
        changes = dict.fromkeys(columns, float(value))
        for state, move in itertools.product(states or range(size), actions or range(moves.count)):
            number = current.item(state, move)
            if not is_private[number]:
                work += 10 + len(rows[number][1])
                number = current[state, move] = add((rows[number][0], rows[number][1].copy()), private=True)
            rows[number][1].update(changes)
            lines[state, move] = line
            work += len(changes)
            if work > limits.entries // 5:
                limits.check("entries", 5 * work, f"{file.words.path}, line {line}, needs at least {{}} entries")

    used, first_use, kinds = np.unique(current, return_index=True, return_inverse=True)
    for number, cell in sorted(zip(used.tolist(), first_use.tolist()), key=lambda pair: pair[1]):
        default, exceptions = rows[number]
        total = default * (width - len(exceptions)) + sum(exceptions.values())
        if abs(total - 1) > ROW_TOLERANCE:
            state, move = divmod(cell, moves.count)
            action = _joint_label(file.actions, moves.actions[move])
            subject = f"{table} for action {action} and state {file.states.labels[state]}"
            line = lines.item(cell)
            cause = (
                f"the probabilities of {subject} sum to {total:.6g}, not 1"
                if line
                else f"the file ends without {subject}"
            )
            raise file.words.error(cause, line or file.words.lines[-1])
    lengths = np.array([width if rows[number][0] else len(rows[number][1]) for number in used.tolist()])
    limits.check(
        "entries",
        int(lengths[kinds].sum() if table == "T" else lengths.sum()),
        f"{file.words.path} needs {{}} entries",
    )
    distinct: dict[tuple[bytes, bytes], int] = {}
    merged = np.array([distinct.setdefault(_cells(rows[number], width), len(distinct)) for number in used.tolist()])
    columns_bytes, probability_bytes = zip(*distinct)
    starts = np.cumsum([0, *(len(part) // 4 for part in columns_bytes)], dtype=np.int32)
    found = CSR(starts, np.frombuffer(b"".join(columns_bytes), np.int32), np.frombuffer(b"".join(probability_bytes)))
    return found.normalised(), merged[kinds.ravel()]


def _nonzero(row: Array) -> dict[int, float]:
    columns = np.flatnonzero(row)
    return dict(zip(columns.tolist(), row[columns].tolist()))


def _cells(row: SparseRow, width: int) -> tuple[bytes, bytes]:
    default, exceptions = row
    every = dict.fromkeys(range(width), default) | exceptions if default else dict(sorted(exceptions.items()))
    kept = {column: probability for column, probability in every.items() if probability}
    return array("i", kept).tobytes(), array("d", kept.values()).tobytes()


def _joint_label(sets: Sequence[NamedSet], parts: Array) -> Label:
    return " ".join(str(names.labels[part]) for names, part in zip(sets, parts))


def _names_observations(entry: FileEntry) -> bool:
    return len(entry.selections) < 4 or entry.selections[3] is not None


def _rewards(file: ModelFile, width: int, rows: Array, targets: Array, seen: Array) -> Array:
    """R at each possible (row, next state, observation). Rows are in order, so an entry finds its own at once."""
    paid, size = np.zeros(len(rows)), len(file.states)
    index = CSR.from_sorted(rows, targets, paid, size * width)
    for selections, value, _ in file.entries["R"]:
        actions, states = (*selections, None)[:2]
        if actions and states and len(actions) == 1:
            row = states[0] * width + actions[0]
            cells = np.arange(index.indptr[row], index.indptr[row + 1])
        else:
            chosen = np.array(states or range(size))[:, None] * width + np.array(actions or range(width))
            cells = index.expand(chosen.ravel())[1]
        for selection, actual in zip(selections[2:], (targets, seen)):
            if selection is not None:
                cells = cells[
                    actual[cells] == selection[0] if len(selection) == 1 else np.isin(actual[cells], selection)
                ]
        if isinstance(value, np.ndarray):
            paid[cells] = value[(rows[cells] // width, targets[cells], seen[cells])[-value.ndim :]]
        else:
            paid[cells] = value
    return paid
