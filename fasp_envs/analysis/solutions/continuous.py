"""The approximate optimum of a continuous game whose spec offers `grid()`."""

from functools import partial
from typing import Any

from fasp_envs.analysis.method import Method
from fasp_envs.analysis.solutions.problem import Solution, SolutionProblem
from fasp_envs.policies.features import FeaturePolicy
from fasp_envs.policies.greedy import first_best
from fasp_envs.solvers.grid import solve_grid


def _run(problem: SolutionProblem) -> Solution:
    return problem.spec.derived(_solve_on_grid)  # it takes seconds, and "optimal" asks once for each agent


def _solve_on_grid(spec: Any) -> Solution:
    q, residual = solve_grid(grid := spec.grid(), spec.discount)
    greedy = {agent: FeaturePolicy(partial(first_best, q, agent, seat)) for seat, agent in enumerate(spec.agents)}
    values, reason = dict.fromkeys(spec.agents, q.value(grid.starts)), "its states are continuous, so a grid stands in"
    rewards = spec.reward_table[:, 0]  # a grid certifies nothing, so the bounds are those that any play keeps to
    lower, upper = (float(own / (1 - spec.discount)) for own in (rewards.min(), rewards.max()))
    return Solution(greedy, values, residual, q, lower, upper, exact=False, reason=reason)


GRID = Method(
    "grid",
    lambda problem: None if hasattr(problem.spec, "grid") and problem.horizon is None else "it has no grid",
    _run,
)
