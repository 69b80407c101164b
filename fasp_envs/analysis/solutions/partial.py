"""The optimum of one side that does not see the state, or that plays to a horizon: its best response to nobody."""

from fasp_envs.analysis.method import Method
from fasp_envs.analysis.responses.problem import ResponseProblem
from fasp_envs.analysis.responses.respond import respond
from fasp_envs.analysis.solutions.problem import Solution, SolutionProblem


def _run(problem: SolutionProblem) -> Solution:
    spec, everyone = problem.spec, tuple(range(len(problem.spec.agents)))
    found = respond(ResponseProblem(spec, [], everyone, (), problem.any_action, problem.effort, problem.horizon))
    values, bounds = dict.fromkeys(spec.agents, found.value), (found.value, found.upper)
    about = {"exact": found.exact, "method": found.method, "reason": found.reason}
    return Solution(dict(found.policy), values, found.upper - found.value, None, *bounds, **about)  # type: ignore[arg-type]


BEST_RESPONSE = Method("", lambda problem: None if len(problem.spec.sides) == 1 else problem.obstacle or "", _run)
