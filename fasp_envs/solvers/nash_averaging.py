"""The maximin strategy of greatest entropy, which copies of a row or of a column do not sway."""

import numpy as np
from scipy.optimize import linprog, minimize
from scipy.special import logsumexp, softmax

from fasp_envs.util.errors import ConvergenceError
from fasp_envs.util.types import Array

ROUNDING, UNPLAYED, SLACK = 1e-11, 1e-6, 1e-9  # beside payoffs whose range is 1
TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def most_even_maximin(payoffs: Array) -> Array:
    """(rows,) probabilities, from the row player's (rows, columns) payoffs."""
    if np.ptp(payoffs) <= ROUNDING * abs(payoffs).max():
        return np.full(len(payoffs), 1 / len(payoffs))
    payoffs = (payoffs - payoffs.min()) / np.ptp(payoffs)
    rows, columns = payoffs.shape
    # The variables are the probabilities, and what they are sure of.
    rules = {"A_ub": np.column_stack([-payoffs.T, np.ones(columns)]), "b_ub": np.zeros(columns)}
    rules |= {"A_eq": [[1] * rows + [0]], "b_eq": [1], "options": TIGHT}  # type: ignore[dict-item]
    best = linprog(-np.eye(rows + 1)[-1], **rules).x
    value, is_played = best[-1], best[:-1] > UNPLAYED
    while True:  # find each row that some maximin strategy plays
        other = linprog(-np.append(~is_played, 0.0), bounds=[(0, None)] * rows + [(value - ROUNDING, None)], **rules)
        if not other.success or not (more := (other.x[:-1] > UNPLAYED) & ~is_played).any():
            break
        is_played |= more
    # The entropy's dual: the strategy is the softmax of a weighted sum of the columns.
    margins = payoffs[is_played] - value
    margins /= np.maximum(abs(margins).max(0), UNPLAYED)
    found = minimize(
        lambda weights: (
            logsumexp(scores := margins @ weights) + SLACK * weights.sum(),
            softmax(scores) @ margins + SLACK,
        ),
        np.zeros(columns),
        jac=True,
        bounds=[(0, None)] * columns,
        method="L-BFGS-B",
        options={"ftol": 0, "gtol": 1e-12, "maxiter": 20_000, "maxfun": 50_000, "maxcor": 50},
    )
    (strategy := np.zeros(rows))[is_played] = softmax(margins @ found.x)
    if (strategy @ payoffs).min() < value - 10 * UNPLAYED:
        raise ConvergenceError("the Nash average failed its certificate")
    return strategy
