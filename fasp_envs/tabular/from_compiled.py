"""Tables from compiled rules, by replaying every choice that they can make."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from fasp_envs.jit.choices import PROBABILITY, blank_tape, rewind
from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.jit.rules import CompiledRules, Dynamics
from fasp_envs.tabular.legal import LegalTables
from fasp_envs.tabular.moves import Moves
from fasp_envs.tabular.tables import Labels, Tables, Transitions
from fasp_envs.util.csr import CSR, distinct_rows
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

RECENT_SLOTS = 1 << 16
FIRST_STATE = -1  # the key that asks for the initial distribution


@inline
def _unpack(key: int, strides: Array, state: Array) -> None:
    for part in range(len(strides)):
        state[part] = key // strides[part]
        key -= state[part] * strides[part]


@kernel
def _unpack_all(keys: Array, strides: Array, states: Array) -> None:
    for index in range(len(keys)):
        _unpack(keys[index], strides, states[index])


@cache
def _kernels(dynamics: Dynamics) -> tuple[Callable[..., Any], Callable[..., Any]]:
    start, turn, advance, is_over, observe, encode, *_ = dynamics

    @kernel
    def survey(
        constants: Any, states: Array, tape: Array, turns: Array, over: Array, observations: Array, features: Array
    ) -> None:
        for index in range(len(states)):
            state = states[index]
            over[index] = is_over(constants, state)
            observe(constants, state, tape, observations[index])
            for seat in range(features.shape[1]):
                encode(constants, state, seat, features[index, seat])
            more = True
            while more:
                mover = turn(constants, state, tape)
                turns[index, mover] += tape[PROBABILITY]
                more = rewind(tape)

    @kernel
    def expand(constants: Any, jobs: Any, layout: Any, scratch: Any, found: Any) -> tuple[int, int]:
        """Fill `found` with whole rows. Returns how many jobs and entries that took."""
        keys, moves = jobs
        movers, actions, strides = layout
        tape, origin, state, recent = scratch
        jobs_of, next_states, probabilities, reward_ids = found
        count = 0
        for job in range(len(keys)):
            first, move, more = count, moves[job], True
            if job == 0 or keys[job] != keys[job - 1]:
                _unpack(max(keys[job], 0), strides, origin)
            while more:
                for part in range(len(state)):
                    state[part] = origin[part]
                if keys[job] == FIRST_STATE:
                    start(constants, state, tape)
                    reward_id = 0
                else:
                    reward_id = advance(constants, state, movers[move], actions[move], tape)
                key = 0
                for part in range(len(strides)):
                    key += state[part] * strides[part]
                slot = (key * 0x9E3779B1 >> 13) & (RECENT_SLOTS - 1)
                twin = recent[slot]
                if first <= twin < count and next_states[twin] == key and reward_ids[twin] == reward_id:
                    probabilities[twin] += tape[PROBABILITY]
                elif count == len(jobs_of):
                    return job, first
                else:
                    jobs_of[count], next_states[count], reward_ids[count] = job, key, reward_id
                    probabilities[count] = tape[PROBABILITY]
                    recent[slot] = count
                    count += 1
                more = rewind(tape)
        return len(keys), count

    return survey, expand


def survey(rules: CompiledRules, states: Array, agents: int, width: int = 0) -> tuple[Array, Array, Array, Array]:
    """Each state's turn probabilities, end flag and observation indices, and features if given their width."""
    count = len(states)
    found = (
        np.zeros((count, agents + 1)),
        np.zeros(count, bool),
        np.zeros((count, agents), np.int32),
        np.zeros((count, agents if width else 0, width), np.float32),
    )
    _kernels(rules.dynamics)[0](rules.constants(), states, blank_tape(), *found)
    return found


def enumerate_tables(rules: CompiledRules, moves: Moves, roots: Array | None = None) -> Tables:
    """Search from the first states, and from any other state vectors. States end up in the order of their vectors."""
    entries, parts = _search(rules, moves, roots, ())
    return Tables.assemble(entries, **parts)


def enumerate_legal_tables(rules: CompiledRules, moves: Moves, masks: Sequence[Array]) -> LegalTables:
    """The same for legal moves only, given each agent's (observations, actions) masks."""
    entries, parts = _search(rules, moves, None, masks)
    return LegalTables.assemble(entries, **parts)


def _search(
    rules: CompiledRules, moves: Moves, roots: Array | None, masks: Sequence[Array]
) -> tuple[Transitions, dict[str, Any]]:
    agents, width = len(moves.action_counts), len(rules.bounds) - rules.recorded
    strides = np.append(np.cumprod(rules.bounds[width - 1 : 0 : -1], dtype=np.int64)[::-1], 1)
    legal = [(own[:, actions] > 0) | (actions < 0) for own, actions in zip(masks, moves.actions.T)]

    def vectors(keys: Array) -> Array:
        _unpack_all(keys, strides, states := np.zeros((len(keys), len(rules.bounds)), rules.bounds.dtype))
        return states

    opening = _follow(rules, moves, strides, np.array([FIRST_STATE]), np.zeros(1, np.int64), 0)
    known = frontier = np.union1d(opening.next_states, opening.next_states if roots is None else roots @ strides)
    layers, total = [], 0
    while len(frontier):
        turns, over, observations, _ = survey(rules, vectors(frontier), agents)
        is_open = (turns > 0)[:, moves.movers] & ~over[:, None]
        for own, seen in zip(legal, observations.T):
            is_open &= own[seen]
        states, chosen = np.nonzero(is_open)
        found = _follow(rules, moves, strides, frontier[states], np.ascontiguousarray(chosen), total)
        layers.append((frontier, (states * moves.count + chosen)[found.rows].astype(np.int32), found[1:]))
        total += len(found.rows)
        reached = np.sort(found.next_states)  # several times quicker than numpy's set routines
        reached = reached[np.diff(reached, prepend=-1) > 0]
        frontier = reached[known.take(np.searchsorted(known, reached), mode="clip") != reached]
        known = np.sort(np.concatenate([known, frontier]))
        limits.check("states", len(known), "the game has at least {} states")

    parts = []
    while layers:
        keys, rows, (next_states, probabilities, reward_ids) = layers.pop()
        renumbered = (np.searchsorted(known, keys)[:, None] * moves.count + np.arange(moves.count)).ravel()
        targets = np.searchsorted(known, next_states).astype(np.int32)
        parts.append((renumbered.astype(np.int32)[rows], targets, probabilities, reward_ids))
    entries = Transitions(*map(np.concatenate, zip(*parts)))
    del parts
    states = vectors(known)
    turns, over, observations, _ = survey(rules, states, agents)
    signals, emitted = distinct_rows(observations)
    return entries, {
        "states": Labels(states, rules.label),
        "initial": np.bincount(np.searchsorted(known, opening.next_states), opening.probabilities, len(known)),
        "terminal": over,
        "moves": moves,
        "measures": rules.measures,
        "sensing": CSR.certain(emitted),
        "signals": signals,
        "turns": turns if moves.turn_taking else None,
    }


def _follow(rules: CompiledRules, moves: Moves, strides: Array, keys: Array, chosen: Array, spent: int) -> Transitions:
    """The transitions of each (state key, move) job, with keys for next states and jobs for rows."""
    expand, constants = _kernels(rules.dynamics)[1], rules.constants()
    layout = (moves.movers, moves.actions, strides)
    pieces: list[list[Array]] = []
    done, room = 0, min(4 * len(keys) + 1024, 1 << 21)
    while done < len(keys) or not pieces:
        found: tuple[Array, ...] = tuple(np.empty(room, kind) for kind in (np.int32, np.int64, np.float64, np.int32))
        scratch = (blank_tape(), 0 * rules.bounds, 0 * rules.bounds, np.zeros(RECENT_SLOTS, np.int32))
        jobs, count = expand(constants, (keys[done:], chosen[done:]), layout, scratch, found)
        found[0][:count] += done
        pieces.append([column[:count] for column in found])
        done, spent = done + jobs, spent + count
        limits.check("entries", spent + (0 if jobs else room), "the tables need at least {} entries")
        room *= 2 if room < 1 << 21 or not jobs else 1
    return Transitions(*map(np.concatenate, zip(*pieces)))
