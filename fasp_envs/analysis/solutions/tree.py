"""Games that end and are not fully observed: one agent's optimum, or two zero-sum agents' equilibrium."""

import math

import numpy as np
from scipy import sparse

from fasp_envs.analysis.method import InapplicableError, Method
from fasp_envs.analysis.opposition import Opposition, opposition
from fasp_envs.analysis.sequences import FoundPolicies
from fasp_envs.analysis.solutions.problem import Solution, SolutionProblem
from fasp_envs.analysis.structure import is_fully_observed
from fasp_envs.model.spec import GameSpec
from fasp_envs.model.tree import GameTree, tree_of
from fasp_envs.solvers.criterion import smallest_reward
from fasp_envs.solvers.saddle_points import Guarantees, linear_program, minimise_regret
from fasp_envs.util.errors import TooLargeError
from fasp_envs.util.progress import progress
from fasp_envs.util.types import Sparse

PROGRAM_ENTRIES, PROGRAM_SEQUENCES = 400_000, 120_000  # the linear program takes up to about a minute there
NEARLY_EXACT = 1e-7  # of uniform play's gap, which is closer than regret minimisation comes
DEFAULT_WORK, MOST_ITERATIONS = 2 * 10**9, 20_000  # the work is that on sequences and on stored payoffs


def program_payoffs(game: GameTree) -> Sparse | None:
    """The first agent's (sequences, sequences) payoffs, or None if the linear program is too large."""
    form, rewards = game.form, game.spec.reward_table[:, 0].copy()
    sizes = [tree.size for tree in form.trees]
    if sum(sizes) > PROGRAM_SEQUENCES or (form.blocks and math.prod(sizes) > PROGRAM_ENTRIES):
        return None
    if form.blocks:
        return sparse.csr_array(np.column_stack([form.gradient(0, [unit] * 2, rewards) for unit in np.eye(sizes[1])]))
    payoffs = form.payoffs(rewards)
    return payoffs if payoffs.nnz <= PROGRAM_ENTRIES else None


def is_zero_sum_tree(game: GameTree) -> bool:
    return len(game.spec.agents) == 2 and not game.obstacle and opposition(game.spec, game.horizon) is not None


def _obstacle(problem: SolutionProblem) -> str | None:
    if not is_zero_sum_tree(problem.tree):
        return problem.obstacle
    if problem.horizon is not None and is_fully_observed(problem.spec):
        try:
            _ = problem.tree.form
        except TooLargeError as error:  # the other obstacle has the cure
            return f"{error}, and {problem.obstacle}"
    return None


def _guarantees(game: GameTree) -> Guarantees:
    form, first = game.form, game.spec.reward_table[:, 0]
    return Guarantees([tree.treeplex for tree in form.trees], form.paying([first, -first]), smallest_reward(first))


def _solution(game: GameTree, known: Guarantees, reason: str | None = None) -> Solution:
    spec, weights = game.spec, [own for _, own in known.best]
    plans = [treeplex.plan(own.astype(float)) for treeplex, own in zip(known.treeplexes, weights)]
    value = float(known.gradient(0, plans, None) @ plans[0]) + 0.0
    values = dict(zip(spec.agents, (value, (opposition(spec, game.horizon) or Opposition(1, 0)).convert(value, 0, 1))))
    policies = FoundPolicies(spec, dict(enumerate(zip(game.form.trees, weights))))
    lower, upper = (value, value) if known.is_exact else known.bounds
    return Solution(dict(policies), values, abs(known.gap), None, lower, upper, exact=known.is_exact, reason=reason)


def _program(game: GameTree, seconds: float = math.inf) -> Solution:
    if (payoffs := program_payoffs(game)) is None:
        raise InapplicableError("the linear program is too large")
    spec, known = game.spec, _guarantees(game)
    with progress(f"Solving the linear program of {spec.name}"):
        if (plans := linear_program(known.treeplexes, payoffs, seconds)) is None:
            raise InapplicableError("the linear program did not finish")
    first_gap = known.gap
    known.offer(plans)
    if not known.is_exact and known.gap > NEARLY_EXACT * first_gap:
        raise InapplicableError("the linear program's answer failed its certificate")
    return _solution(game, known, "rounding in the linear program leaves a small gap")


def _whole_program(spec: GameSpec) -> Solution:
    return _program(tree_of(spec))


def _by_program(problem: SolutionProblem) -> Solution:
    """With a deadline, half of the time is kept for the next method."""
    left = problem.effort.left()
    is_kept = left == math.inf and problem.horizon is None
    return problem.spec.derived(_whole_program) if is_kept else _program(problem.tree, left / 2)


def _by_regret(problem: SolutionProblem) -> Solution:
    spec, form = problem.spec, problem.tree.form
    work = sum(tree.size for tree in form.trees) + len(form.paid.weights)
    with progress(f"Minimising regret in {spec.name}") as report:
        known = _guarantees(problem.tree)
        minimise_regret(known, problem.effort, min(math.ceil(DEFAULT_WORK / work), MOST_ITERATIONS), report)
    return _solution(
        problem.tree, known, "regret minimisation only approaches an equilibrium; give it a gap or more seconds"
    )


LINEAR_PROGRAM = Method("linear program", _obstacle, _by_program)
REGRET_MINIMISATION = Method("discounted CFR+", _obstacle, _by_regret)
