"""The exact response where observations give the state, so that the responders face an MDP."""

from fasp_envs.analysis.method import Method
from fasp_envs.analysis.responses.problem import BestResponse, ResponseProblem
from fasp_envs.policies.controller import by_time
from fasp_envs.solvers.policy_iteration import solve_mdp


def _obstacle(problem: ResponseProblem) -> str | None:
    return "the responder's observation does not give the state" if problem.identified_points is None else None


def _run(problem: ResponseProblem) -> BestResponse:
    mdp, points = problem.mdp, problem.identified_points or []
    solution = solve_mdp(mdp, problem.spec.discount)
    value = mdp.start_value(solution.values)
    tables = problem.induced.own_tables(mdp, solution.policy, problem.seats, points)
    return BestResponse(
        {agent: by_time(own, problem.known_times) for agent, own in tables.items()}, value, value, exact=True
    )


OBSERVED_MDP = Method("MDP", _obstacle, _run)
