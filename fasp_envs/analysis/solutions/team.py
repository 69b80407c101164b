"""The optimum of a fully observed game with one shared reward."""

from fasp_envs.analysis.method import Method
from fasp_envs.analysis.solutions.problem import Solution, SolutionProblem
from fasp_envs.solvers.policy_iteration import solve_mdp


def _obstacle(problem: SolutionProblem) -> str | None:
    return problem.obstacle or (None if len(problem.model.sides) == 1 else "the agents' rewards differ")


def _run(problem: SolutionProblem) -> Solution:
    found = solve_mdp(problem.mdp, problem.model.discount)
    return problem.solution(found, problem.own_tables(found))


POLICY_ITERATION = Method("policy iteration", _obstacle, _run)
