"""Equilibria of a general-sum game that is played once."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from fasp_envs.util.errors import ConvergenceError, TooLargeError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Sparse

MOST_ACTIONS = 30  # of both players together; the number of vertices grows exponentially
TIE, FINEST = 1e-13, 1e-7  # beside the payoffs' range: what is only rounding, and what Qhull can tell apart
BINDING = 1e-10


def extreme_equilibria(first: Array, second: Array) -> list[tuple[Array, Array]]:
    """Both players' strategies in every extreme Nash equilibrium, from their (rows, columns) payoffs.

    They are the pairs of vertices of the best-response polytopes at which each action is unplayed or a best response.
    Any other equilibrium is a mixture of these, and only a game with ties has one.
    """
    if sum(first.shape) > MOST_ACTIONS:
        raise TooLargeError(f"equilibria are listed for up to {MOST_ACTIONS} actions in all, not {sum(first.shape)}")
    rows, row_unplayed, column_best = _vertices(second.T)
    columns, column_unplayed, row_best = _vertices(first)
    bits = 1 << np.arange(sum(first.shape), dtype=np.uint32)
    unmet = ~np.hstack([row_unplayed, column_best]) @ bits  # the actions that the other vertex must answer for
    unanswered = ~np.hstack([row_best, column_unplayed]) @ bits
    return [(row, column) for row, own in zip(rows, unmet) for column in columns[unanswered & own == 0]]


def _vertices(payoffs: Array) -> tuple[Array, Array, Array]:
    """The vertices of {x ≥ 0: payoffs @ x ≤ 1} as strategies, their unplayed actions, and the best replies to them."""
    from scipy.spatial import HalfspaceIntersection, QhullError

    count, losses = payoffs.shape[1], payoffs.max(0) - payoffs
    losses = losses / (losses.max() or 1)
    steps = np.diff(np.sort(losses, axis=0), axis=0)
    if ((steps > TIE) & (steps < FINEST)).any():
        raise ConvergenceError(f"some payoffs differ by under {FINEST:g} of their range, so equilibria could be missed")
    faces = np.block([[-np.eye(count), np.zeros((count, 1))], [2 - losses, -np.ones((len(payoffs), 1))]])
    try:
        inside = np.full(count, 1 / (4 * count))
        points = HalfspaceIntersection(faces, inside).intersections if count > 1 else np.array([[0.5]])
    except QhullError as error:
        raise ConvergenceError("the payoffs are too nearly tied for their equilibria to be listed") from error
    is_binding, firsts = np.unique(points @ faces[:, :-1].T + faces[:, -1] > -BINDING, True, axis=0)
    is_strategy = ~is_binding[:, :count].all(1)
    unplayed, best = np.split(is_binding[is_strategy], [count], axis=1)
    weights = np.where(unplayed, 0, points[firsts[is_strategy]])
    return weights / weights.sum(1, keepdims=True), unplayed, best


def deviation_gains(payoffs: Array, is_coarse: bool) -> Iterator[Sparse]:
    """For each agent, (deviations, joint actions): what each deviation gains, from (agents, A1, ..., An) payoffs.

    A deviation takes one action in place of one that was recommended; a coarse one in place of any. They are in the
    order of the action taken.
    """
    shape = payoffs.shape[1:]
    limits.check("entries", 4 * payoffs[0].size * sum(shape), "the deviations need {} entries")
    for seat, (own, told) in enumerate(zip(payoffs, np.indices(shape).reshape(len(shape), -1))):
        cells = told * (not is_coarse), np.arange(own.size)
        gains = ((own.take([action], axis=seat) - own).ravel() for action in range(shape[seat]))
        yield sparse.vstack([sparse.csr_array((gain, cells)) for gain in gains], format="csr")


def best_correlated(payoffs: Array, is_coarse: bool) -> Array:
    """(A1, ..., An) probabilities of the correlated equilibrium with the largest sum of payoffs."""
    from scipy.optimize import linprog

    gains, welfare = sparse.vstack(list(deviation_gains(payoffs, is_coarse))), payoffs.sum(0).ravel()
    scales = abs(gains).max(1).toarray().ravel()
    found = linprog(
        (welfare.max() - welfare) / (np.ptp(welfare) or 1) * 1e4,  # HiGHS's tolerances are absolute
        sparse.diags_array(1e4 / np.where(scales, scales, 1)) @ gains,
        np.zeros(len(scales)),
        np.ones((1, len(welfare))),
        [1.0],
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    if not found.success:
        raise ConvergenceError(f"the linear program did not finish: {found.message}")
    weights = found.x.clip(0)
    return np.asarray((weights / weights.sum()).reshape(payoffs.shape[1:]))
