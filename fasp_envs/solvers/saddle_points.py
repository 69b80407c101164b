"""The equilibrium of two zero-sum agents in sequence form, with bounds that best responses certify."""

import contextlib
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from fasp_envs.solvers.criterion import TOLERANCE
from fasp_envs.solvers.effort import Effort
from fasp_envs.solvers.regret import VARIANTS, RegretMinimiser
from fasp_envs.solvers.treeplex import Gradient, Treeplex
from fasp_envs.util.progress import Report
from fasp_envs.util.types import Array, Sparse

ROUNDED_SEQUENCES = 1_000_000  # past this, a policy is kept as float32, which halves its file
LARGEST_PAYOFF = 1e4  # as HiGHS sees it, since it drops entries below 1e-9
CHECKS = 10  # iterations between two certificates, each of which costs about one


class Guarantees:
    """For each agent, the policy that is sure of the most among those offered, and how much that is."""

    def __init__(self, treeplexes: Sequence[Treeplex], gradient: Gradient, unit: float) -> None:
        """`unit` is the smallest reward."""
        self.treeplexes, self.gradient = treeplexes, gradient
        self.best = [(-np.inf, np.zeros(own.size)) for own in treeplexes]
        uniform = [own.plan(weights) for own, (_, weights) in zip(treeplexes, self.best)]
        self._floor = min(unit, abs(gradient(0, uniform, None)).sum())
        self.offer(uniform)

    def offer(self, weights: Sequence[Array]) -> None:
        for seat, (treeplex, rival) in enumerate(zip(self.treeplexes, self.treeplexes[::-1])):
            policy = treeplex.behaviour(weights[seat])
            policy = policy.astype(np.float32) if len(policy) > ROUNDED_SEQUENCES else policy
            plans = [treeplex.plan(policy.astype(float, copy=False))] * 2
            if (sure := -rival.best_response(self.gradient(1 - seat, plans, None))[0]) > self.best[seat][0]:
                self.best[seat] = sure, policy

    @property
    def bounds(self) -> tuple[float, float]:
        """On the first agent's value."""
        return self.best[0][0] + 0.0, 0.0 - self.best[1][0]

    @property
    def gap(self) -> float:
        return -self.best[0][0] - self.best[1][0]

    @property
    def is_exact(self) -> bool:
        return bool(abs(self.gap) <= TOLERANCE * max(min(map(abs, self.bounds)), self._floor))


def linear_program(treeplexes: Sequence[Treeplex], payoffs: Sparse, seconds: float) -> list[Array] | None:
    """Both agents' plans from the first one's (sequences, sequences) payoffs, or None if HiGHS stops short.

    The variables are the first agent's plan, and the value of each of the second's information sets. The second's plan
    is the dual solution.
    """
    from scipy.optimize import linprog

    own, theirs = map(_constraints, treeplexes)
    size, sets = own.shape[1], theirs.shape[0]
    found = linprog(
        -np.eye(1, size + sets, size)[0],
        sparse.hstack([-payoffs.T * (LARGEST_PAYOFF / (abs(payoffs).max() or 1)), theirs.T]),
        np.zeros(theirs.shape[1]),
        sparse.hstack([own, sparse.csr_array((own.shape[0], sets))]),
        np.eye(1, own.shape[0])[0],
        np.repeat([[0, np.inf], [-np.inf, np.inf]], [size, sets], axis=0),
        options={"time_limit": seconds, "primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9},
    )
    return [found.x[:size].copy(), -found.ineqlin.marginals] if found.success else None


def nearest_guarantee(treeplexes: Sequence[Treeplex], payoffs: Sparse, plan: Array, behaviour: Array) -> Array | None:
    """Among the first agent's plans that are sure of as much as `plan`, the one that departs least from a behaviour.

    The variables are the plan's departures up and down, and the values of the rival's information sets.
    """
    from scipy.optimize import linprog

    (own, theirs), (parents, sets, sequences) = map(_constraints, treeplexes), treeplexes[0].information_sets()
    size, count, scale = own.shape[1], theirs.shape[0], LARGEST_PAYOFF / (abs(payoffs).max() or 1)
    kept = sparse.csr_array((behaviour[sequences], (sequences, parents[sets])), (size, size))
    departures, sure = (sparse.eye_array(size) - kept).tocsr()[1:], -treeplexes[1].best_response(-payoffs.T @ plan)[0]
    steps = sparse.eye_array(size - 1)
    found = linprog(
        np.repeat([0, 0, 1], [size, count, 2 * size - 2]),
        sparse.hstack([-payoffs.T * scale, theirs.T, sparse.csr_array((theirs.shape[1], 2 * size - 2))]),
        np.zeros(theirs.shape[1]),
        sparse.block_array(
            [[own, sparse.csr_array((own.shape[0], count)), None, None], [departures, None, -steps, steps]]
        ),
        np.eye(1, own.shape[0] + size - 1)[0],
        np.repeat(
            [[0, np.inf], [sure * scale - 1e-6, np.inf], [-np.inf, np.inf], [0, np.inf]],
            [size, 1, count - 1, 2 * size - 2],
            axis=0,
        ),
        method="highs-ipm",
    )
    return found.x[:size].clip(0) if found.success else None


def _constraints(treeplex: Treeplex) -> Sparse:
    """Times a plan, it gives 1 and then zeros: the sequences of each information set add up to its parent."""
    parents, sets, sequences = treeplex.information_sets()
    rows = np.concatenate([[0], 1 + sets, 1 + np.arange(len(parents))])
    signs = np.repeat([1.0, -1.0], [1 + len(sets), len(parents)])
    return sparse.csr_array((signs, (rows, np.concatenate([[0], sequences, parents]))))


def minimise_regret(known: Guarantees, effort: Effort, iterations: int, report: Report) -> None:
    """Improve the guarantees by discounted CFR+, by default for so many iterations. Ctrl-C ends it early."""
    learner, first_gap = RegretMinimiser(known.treeplexes, known.gradient, VARIANTS["dcfr+"]), known.gap
    with contextlib.suppress(KeyboardInterrupt):
        while (
            not known.is_exact and (done := effort.progress(learner.iterations, iterations, first_gap, known.gap)) < 1
        ):
            report(done, 1, "{:.6f} to {:.6f}".format(*known.bounds))
            for _ in range(CHECKS):
                learner.iterate()
                if not effort.left():
                    break
            known.offer(learner.averages)
