"""The problem of a decider who does not see the state, with one step from each of its decisions to the next.

Decision points with the same rewards and the same futures are lumped into one *core*, so nothing is paid for states
that differ only in what they show. A *cell* is an observation with a core that can go with it. Observations that go
with the same cores form a *group*, and a belief is a vector over one group's cores. The start is the last core, with
the last observation to itself.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fasp_envs.jit.decorators import kernel
from fasp_envs.solvers.mdp import MDP
from fasp_envs.util.csr import CSR, distinct_rows, equal_rows
from fasp_envs.util.errors import TooLargeError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Sparse

NEGLIGIBLE = 1e-17  # the chance that others are still moving, at which their turns are followed no further


class POMDP(NamedTuple):
    """C cores, A actions and O observations. A row is `core * A + action`."""

    indptr: Array  # (C * A + 1,)
    cells: Array  # (entries,) in order within each row
    weights: Array  # (entries,) probabilities times the discount until then
    rewards: Array  # (C, A) discounted, until the next decision
    first_cells: Array  # (O + 1,)
    observations: Array  # (cells,)
    cores: Array  # (cells,)
    groups: Array  # (O,)
    leaders: Array  # (groups,) an observation of each


class Folded(NamedTuple):
    pomdp: POMDP
    points: Array  # (O - 1,) a decision point of the MDP at which each observation is made
    action_values: Callable[[Array], Array]  # from (S,) values of the MDP's states, to (C, A)
    legal: Array  # (C, A)


def fold(mdp: MDP, discount: float, views: Array, legal: Array, has_turns: bool) -> Folded:
    """`views` numbers what is seen at each of the MDP's P points, and `legal` is (P, its actions).

    With turns, the MDP's last group of actions is everyone else's move, and the decider knows which other one is due.
    """
    width, states, size = mdp.action_count, mdp.point_states(), len(mdp.initial)
    firsts, counts = mdp.groups[: -1 - has_turns], np.diff(mdp.groups)[: -1 if has_turns else None]
    chances = (mdp.matrix @ np.ones(size)).reshape(-1, width)[:, firsts] * ~mdp.terminal[states, None]
    points, movers = np.nonzero(chances)
    chances, actions = chances[points, movers], int(counts.max())
    offsets = np.arange(actions) * (np.arange(actions) < counts[movers, None])  # a mover with fewer repeats its first
    rows, live = (points * width + firsts[movers])[:, None] + offsets, sparse.diags_array(1.0 * ~mdp.terminal)
    steps = sparse.csr_array(sparse.diags_array(1 / chances.repeat(actions)) @ mdp.matrix[rows.ravel()] @ live)
    rewards, masks = mdp.rewards[rows] / chances[:, None], legal.ravel()[rows]
    futures = equal_rows(CSR(steps.indptr, steps.indices, steps.data))[1].reshape(rows.shape)
    kept, cores = equal_rows(CSR.from_dense(np.hstack([futures + 1, rewards, masks])))
    steps = discount * steps[(kept[:, None] * actions + np.arange(actions)).ravel()]
    steps = sparse.csr_array(sparse.vstack([steps, sparse.csr_array(mdp.initial[None] * ~mdp.terminal)[[0] * actions]]))
    rewards = np.vstack([rewards[kept], np.zeros(actions)])

    def action_values(values: Array) -> Array:
        return np.asarray(rewards + (steps @ values).reshape(-1, actions))

    seen = distinct_rows(np.column_stack([views[points], movers]))[1] if len(points) else points
    start = [seen.max(initial=-1) + 1, len(kept)]
    pairs, cells = distinct_rows(np.vstack([np.column_stack([seen, cores]), start]))
    arrivals = sparse.csr_array((chances, (states[points], cells[:-1])), (size, len(pairs)))
    visits, paid = steps, rewards
    if has_turns:
        waits = np.arange(1, len(states) + 1) * width - 1
        mixing = sparse.csr_array((1.0 * ~mdp.terminal[states], (states, waits)), (size, len(mdp.rewards)))
        visits = _through(steps, sparse.csr_array(discount * (mixing @ mdp.matrix @ live)))
        paid = rewards + (visits @ (mixing @ mdp.rewards)).reshape(-1, actions)
    limits.check("entries", int(np.diff(arrivals.indptr)[visits.indices].sum()), "the beliefs' steps need {} entries")
    (matrix := sparse.csr_array(visits @ arrivals)).sort_indices()
    supports = CSR.from_sorted(pairs[:, 0], pairs[:, 1], np.ones(len(pairs)), start[0] + 1)
    leaders, groups = equal_rows(supports)
    parts = supports.indptr, pairs[:, 0], pairs[:, 1], groups, leaders
    numbers = (np.array(part, np.uint32) for part in (matrix.indptr, matrix.indices))
    pomdp = POMDP._make((*numbers, matrix.data, paid, *(np.array(part, np.int64) for part in parts)))
    examples = points[np.unique(seen, return_index=True)[1]]
    return Folded(pomdp, examples, action_values, np.vstack([masks[kept], np.ones(actions, bool)]))


def _through(steps: Sparse, waits: Sparse) -> Sparse:
    """steps (I - waits)⁻¹: the discounted visits to each state, until the decider moves again."""
    size, pieces, done = steps.shape[1], [], 0
    room, scratch = max(4 * steps.nnz, size, 1 << 20), (np.zeros(size), np.zeros(size), np.zeros(size, np.uint32))
    given = [(own.indptr.astype(np.int64), own.indices.astype(np.uint32), own.data) for own in (steps, waits)]
    while done < steps.shape[0]:
        out = np.zeros(steps.shape[0] - done + 1, np.int64), np.empty(room, np.uint32), np.empty(room)
        if (rows := _follow(given[0], given[1], done, scratch, out)) < 0:
            raise TooLargeError("the others' turns go on too long to be folded into one step")
        used, done = out[0][rows], done + rows
        pieces.append(
            sparse.csr_array((out[2][:used], out[1][:used].astype(np.int32), out[0][: rows + 1]), (rows, size))
        )
        limits.check("entries", sum(piece.nnz for piece in pieces), "the beliefs' steps need over {} entries")
    return sparse.vstack(pieces, format="csr")


@kernel
def _follow(steps: Any, waits: Any, first: int, scratch: Any, out: Any) -> int:
    """Push each row's weight on through the waits. Returns how many rows there was room for, or -1."""
    (pending, totals, reached), (ends, columns, weights) = scratch, out
    for row in range(len(ends) - 1):
        count, left, rounds = 0, 0.0, 0
        for entry in range(steps[0][first + row], steps[0][first + row + 1]):
            if steps[2][entry] > 0:
                reached[count], pending[steps[1][entry]] = steps[1][entry], steps[2][entry]
                count, left = count + 1, 1.0
        while left > NEGLIGIBLE:
            place, left, rounds = 0, 0.0, rounds + 1
            while place < count:
                state, place = reached[place], place + 1
                weight = pending[state]
                totals[state], pending[state] = totals[state] + weight, 0
                for entry in range(np.uint64(waits[0][state]), np.uint64(waits[0][state + 1])):
                    target, added = waits[1][entry], weight * waits[2][entry]
                    if totals[target] == 0 and pending[target] == 0 and added > 0:
                        reached[count] = target
                        count += 1
                    pending[target] += added
            for state in reached[:count]:
                left += pending[state]
            if rounds > 100_000:
                return -1
        has_room = ends[row] + count <= len(columns)
        ends[row + 1] = ends[row] + count
        for place in range(count):
            if has_room:
                columns[ends[row] + place], weights[ends[row] + place] = reached[place], totals[reached[place]]
            totals[reached[place]] = pending[reached[place]] = 0
        if not has_room:
            return row
    return len(ends) - 1


@kernel
def informed_sweep(pomdp: POMDP, later: Array, out: Array, sums: Array) -> float:
    """A step of the fast informed bound, whose decider learns the state one step late. Returns the largest change.

    `later` and `out` are (C, A), and may be one array. `sums` is (A,) scratch.
    """
    indptr, cells, weights, rewards, _, observations, cores, _, _ = pomdp
    actions, change = len(sums), 0.0
    for row in range(len(indptr) - 2, -1, -1):
        total, entry, last = rewards[row // actions, row % actions], np.int64(indptr[row]), np.int64(indptr[row + 1])
        while entry < last:
            observation = observations[cells[entry]]
            for action in range(actions):
                sums[action] = 0
            while entry < last and observations[cells[entry]] == observation:
                values, weight = later[np.uint64(cores[cells[entry]])], weights[entry]
                for action in range(actions):
                    sums[action] += weight * values[action]
                entry += 1
            best = sums[0]
            for action in range(actions):
                best = max(best, sums[action])
            total += best
        change = max(change, abs(out[row // actions, row % actions] - total))
        out[row // actions, row % actions] = total
    return change
