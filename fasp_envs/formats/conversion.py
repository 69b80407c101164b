"""From a parsed file to a game.

These formats observe O(o | a, s') and pay R(s, a, s', o), where a FASP observes its state alone. So a state here
is the file's state together with the *law* of what is seen there. Only where a reward depends on the observation
is the observation itself drawn with the transition.
"""

import math
from typing import Any

import numpy as np

from fasp_envs.formats import lexicon, overlay
from fasp_envs.formats.parser import ModelFile
from fasp_envs.model.finite import TabularGame
from fasp_envs.model.game import Game
from fasp_envs.model.scenarios import teams
from fasp_envs.tabular.agents import check_agents, player_names
from fasp_envs.tabular.tables import LabelledTables, Tables, Transitions
from fasp_envs.util.csr import CSR, distinct_rows, equal_rows
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

BLANK = None  # the label of the observation before the first action


def to_game(file: ModelFile) -> Game:
    agents = player_names(len(file.agents)) if isinstance(file.agents, range) else check_agents(file.agents)
    actions = tuple(names.labels for names in file.actions)
    observations = tuple((*names.labels, *[BLANK] * (not file.is_mdp)) for names in file.observations)
    entries, parts = _folded(file)
    tables = Tables.assemble(entries, **parts).reachable()
    model = LabelledTables(
        file.path.name, agents, actions, observations, ("reward",), tables, has_folded_states=not file.is_mdp
    )
    return TabularGame(model=model, discount=file.discount, rewards=teams({agents: "reward"}))


def _folded(file: ModelFile) -> tuple[Transitions, dict[str, Any]]:
    """The transitions between pairs of a state and a law, and the other fields of their tables."""
    moves, counts, first = file.moves, list(map(len, file.observations)), np.flatnonzero(file.start).astype(np.int32)
    steps, step_kinds = overlay.probabilities(file, lexicon.T)
    laws, law_kinds = _laws(file)
    steps, kinds, amounts, reward_ids = _outcomes(file, steps.normalised().take(step_kinds)[0], laws, law_kinds)

    blank = math.prod(counts)
    certain = CSR.certain(np.arange(blank + 1))  # a law for each observation, and one for the blank
    joined = (np.concatenate(pair) for pair in zip(laws[1:], certain[1:]))
    laws = CSR(np.append(laws.indptr[:-1], laws.indptr[-1] + certain.indptr), *joined)
    opening = law_kinds[first * moves.count] if file.is_mdp else np.full(len(first), laws.height - 1, np.int32)
    pairs, numbers = distinct_rows(np.column_stack([np.append(steps.indices, first), np.append(kinds, opening)]))
    limits.check("states", len(pairs), f"{file.path} needs {{}} states")

    rows, found = steps.expand((pairs[:, :1] * np.int64(moves.count) + np.arange(moves.count)).ravel())
    sensing, labels, blank_law = laws.take(pairs[:, 1])[0], file.states.labels, laws.height - 1
    emitted, columns = np.unique(sensing.indices, return_inverse=True)
    signals = np.where(emitted[:, None] == blank, counts, np.column_stack(np.unravel_index(emitted % blank, counts)))
    return Transitions(rows, numbers.astype(np.int32)[found], steps.probabilities[found], reward_ids[found]), {
        "states": [
            labels[state] if file.is_mdp else (labels[state], "start" if kind == blank_law else kind)
            for state, kind in zip(*pairs.T.tolist())
        ],
        "initial": np.bincount(numbers[len(kinds) :], file.start[first], len(pairs)),
        "terminal": np.zeros(len(pairs), bool),
        "moves": moves,
        "measures": np.append(0, amounts)[:, None],
        "sensing": sensing._replace(indices=columns.astype(np.int32)),
        "signals": signals.astype(np.int32),
    }


def _laws(file: ModelFile) -> tuple[CSR, Array]:
    """The distinct rows of O, and which one each (state, move) has."""
    if file.is_mdp:
        states = np.arange(len(file.states), dtype=np.int32)
        return CSR.certain(states), states.repeat(file.moves.count)
    rows, kinds = overlay.probabilities(file, lexicon.O)
    distinct, which = equal_rows(rows, exactly=True)
    return rows.take(distinct)[0].normalised(), which.astype(np.int32)[kinds]


def _outcomes(file: ModelFile, steps: CSR, laws: CSR, law_kinds: Array) -> tuple[CSR, Array, Array, Array]:
    """The steps, split by observation where that changes the reward; each one's law; the rewards, and each one's id.

    A law past the last of `laws` stands for one certain observation.
    """
    moves, rows = file.moves.count, steps.row_ids()
    kinds = law_kinds[steps.indices.astype(np.int64) * moves + rows % moves]
    if overlay.names_observations(file):
        step, drawn = laws.expand(kinds)
        seen = laws.indices[drawn]
        paid = overlay.rewards(file, rows[step], steps.indices[step], seen)
        firsts = np.searchsorted(step, np.arange(len(rows)))
        varies = (np.maximum.reduceat(paid, firsts) != np.minimum.reduceat(paid, firsts))[step]
        kept = varies | (np.diff(step, prepend=-1) > 0)
        probabilities = (steps.probabilities[step] * np.where(varies, laws.probabilities[drawn], 1))[kept]
        kinds, paid = np.where(varies, laws.height + seen, kinds[step])[kept], paid[kept]
        steps = CSR.from_sorted(rows[step[kept]], steps.indices[step[kept]], probabilities, steps.height)
    else:
        paid = overlay.rewards(file, rows, steps.indices, np.zeros_like(rows))
    amounts = np.unique(paid := file.sign * paid + 0.0)
    return steps, kinds, amounts, np.searchsorted(amounts, paid).astype(np.int32) + 1
