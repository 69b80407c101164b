"""Laying out a game's tables for `table_dynamics.py`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fasp_envs.jit.alias import AliasBuilder, peek
from fasp_envs.jit.rules import CompiledRules
from fasp_envs.model.spec import GameSpec
from fasp_envs.simulation.deals import later_deals, opening_deal
from fasp_envs.simulation.table_dynamics import SIMULTANEOUS, TURN_TAKING, TableSampler
from fasp_envs.tabular.legal import LegalTables
from fasp_envs.tabular.tables import BaseTables
from fasp_envs.util.csr import CSR, distinct_rows
from fasp_envs.util.types import Array, Label

CACHED_BYTES = 250_000


def table_rules(spec: GameSpec) -> CompiledRules:
    tables = spec.legal_tables()
    steps, others, facts = AliasBuilder(), AliasBuilder(), np.zeros((tables.size, 1 + len(spec.agents)), np.int32)
    steps.add(tables.steps, tables.reward_ids)
    others.add(CSR.from_dense(tables.initial[None]))
    sensing_row = 0 if tables.sensing.is_certain else others.add(tables.sensing)
    turn_row, turn_rows = _add_turns(tables.turns, others)
    facts[:, 0] = 2 * turn_rows + tables.terminal
    if not sensing_row:
        facts[:, 1:] = tables.signals[tables.sensing.indices]
    places, offsets, moves = _layout(tables, has_one_mover=turn_row > 0)
    sampler = TableSampler(
        steps.finish(places),
        others.finish(),
        sensing_row,
        turn_row,
        facts,
        tables.signals.astype(np.int32).ravel() if sensing_row else np.zeros(0, np.int32),
        offsets,
        moves,
        np.append(tables.listed, tables.first_places) if isinstance(tables, LegalTables) else None,
    )
    rules = CompiledRules(
        SIMULTANEOUS if tables.turns is None else TURN_TAKING,
        lambda: sampler,
        np.array([tables.size], np.uint32),
        tables.measures,
        lambda state: tables.states[int(state[0])],
        partial(_vector, tables),
        outgrows_cache=sampler.steps.headers.nbytes > CACHED_BYTES and sampler.listed is None,
    )
    if not turn_row or sensing_row or (opening := opening_deal(tables)) is None:
        return rules
    # With these constants, a row that leads to a deal is that deal's own.
    dealt = sampler._replace(others=others.finish(_diverted(others, [0], tables, [opening], 0)))
    later = later_deals(spec)
    if later is None or peek(steps.finish(), moving := tables.places(later.moves))[2].any():
        return replace(rules, dealt=lambda: dealt)
    diverted = _diverted(steps, moving, tables, later.deals, dealt_id := len(tables.measures))
    dealt = dealt._replace(steps=steps.finish(diverted[places]))
    return replace(rules, dealt=lambda: dealt, dealt_id=dealt_id, measures=np.pad(tables.measures, ((0, 1), (0, 0))))


def _diverted(alias: AliasBuilder, own: Any, tables: BaseTables, deals: Any, reward_id: int) -> Array:
    """Add these deals' rows, and return the numbers of the earlier rows, with theirs in place of `own`."""
    distinct, which = np.unique(deals, return_inverse=True)
    rows = tables.steps.take(tables.places(distinct))[0]
    numbers = np.arange(first := alias.add(rows, np.full(len(rows.indices), reward_id)))
    numbers[own] = first + which
    return numbers


def _add_turns(turns: Array | None, others: AliasBuilder) -> tuple[int, Any]:
    """Returns `turn_row`, and each state's row."""
    if turns is None:
        return 0, 0
    if (np.count_nonzero(turns, axis=1) == 1).all():
        first = others.add(CSR.from_dense(np.eye(turns.shape[1])))
        return first, first + turns.argmax(1)
    # States share few distributions of the turn, which then stay in the cache.
    order = distinct_rows(np.unique(turns, return_inverse=True)[1].reshape(turns.shape))[1]
    _, firsts, uses = np.unique(order, return_index=True, return_counts=True)
    return 0, others.add(CSR.from_dense(turns[firsts]), uses=uses) + order


def _layout(tables: BaseTables, has_one_mover: bool) -> tuple[Array | slice, Array, int]:
    """Which row of the tables each row of `steps` is; and `offsets` and `moves`.

    With turns, nature's row comes once for each action that may be read. A state with one mover has only its rows.
    """
    moves = tables.moves
    if tables.turns is None or isinstance(tables, LegalTables):
        return slice(None), moves.offsets, moves.count
    if has_one_mover:
        lasts = np.append(moves.offsets[1:], moves.count) - 1
        own = np.minimum(moves.offsets[:, None] + np.arange(max(moves.action_counts)), lasts[:, None])
        chosen, offsets = own[tables.turns.argmax(1)], np.zeros_like(moves.offsets)
    else:
        chosen, offsets = np.arange(moves.count - 1 + moves.action_counts[-1]).clip(max=moves.count - 1), moves.offsets
    places = np.arange(tables.size)[:, None] * moves.count + chosen
    return places.ravel(), offsets, places.shape[1]


def _vector(tables: BaseTables, label: Label) -> Array:
    if label not in tables.index:
        raise ValueError(f"{label!r} is not a state that this game can reach")
    return np.array([tables.index[label]], np.uint32)


def rules_of(spec: GameSpec) -> CompiledRules:
    """What steps a game: its own compiled rules, or else its tables."""
    return spec.compiled_rules or spec.derived(table_rules)


def own_vectors(spec: GameSpec, states: Array) -> Array:
    """A batch's state vectors in the form of the game's own compiled rules, even if it steps by their tables."""
    return states if spec.compiled_rules else spec.tables().vectors(states[:, 0])
