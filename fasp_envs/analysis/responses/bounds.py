"""Bounds for any finite game: the best reactive response that is found, and one that could see the state."""

import contextlib

import numpy as np

from fasp_envs.analysis.ascent import ProjectedAscent, linear
from fasp_envs.analysis.derivatives import move_gradient
from fasp_envs.analysis.method import Method
from fasp_envs.analysis.responses.problem import BestResponse, ResponseProblem
from fasp_envs.policies.table import own_table
from fasp_envs.solvers.chains import GradientTerm
from fasp_envs.solvers.criterion import Criterion
from fasp_envs.solvers.policy_iteration import solve_mdp
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array

CLOSED_GAP = 1e-10  # relative; bounds this close are one figure
ASCENT_TOLERANCE = 1e-5


def _run(problem: ResponseProblem) -> BestResponse:
    spec, mdp, objective = problem.spec, problem.mdp, linear(problem.weights)
    informed = solve_mdp(mdp, spec.discount)
    upper = mdp.start_value(informed.values)
    fine = ProjectedAscent(problem.induced, problem.seats, Criterion(spec.discount))
    rough = ProjectedAscent(problem.induced, problem.seats, Criterion(spec.discount, precision=ASCENT_TOLERANCE))
    starts = [_imitate(fine, np.nan_to_num(informed.values), problem.weights), fine.uniform()]
    with contextlib.suppress(PolicyError):
        starts += [fine.legal([own_table(policy) for policy in problem.present])] if problem.present else []
    closed = upper - CLOSED_GAP * max(mdp.start_value(informed.sizes), mdp.floor(np.array(upper)))
    reached = []
    for start in starts:
        iterate = fine.measure(start, objective)
        if iterate.value < closed and problem.effort.left():
            iterate = fine.measure(rough.climb(start, objective, ASCENT_TOLERANCE, problem.effort).tables, objective)
        reached.append(iterate)
        if iterate.value >= closed:
            break
    best = max(reached, key=lambda iterate: iterate.value)
    policies, exact = dict(zip(spec.names(problem.seats), best.tables)), bool(best.value >= closed)
    return BestResponse(policies, best.value, best.value if exact else upper, exact=exact)


def _imitate(ascent: ProjectedAscent, informed_values: Array, weights: Array) -> list[Array]:
    """Each agent in turn plays what would be best if it could see the state from the next step on."""
    induced, tables = ascent.induced, ascent.uniform()
    visits = induced.chain(induced.joint_policy(ascent.choices(tables)), ascent.criterion).visits
    by_move = move_gradient(induced, [GradientTerm(visits, 1, ascent.criterion.discount * informed_values)], weights)
    for slot, table in enumerate(tables):
        tables[slot] = np.eye(table.shape[1])[
            np.where(ascent.masks[slot], ascent.gradients(tables, by_move)[slot], -np.inf).argmax(1)
        ]
    return tables


GRADIENT_ASCENT = Method("gradient ascent", lambda problem: None, _run)
