"""Exact values, from the Markov chain that the policies induce."""

from fasp_envs.analysis.evaluations.problem import Evaluation, EvaluationProblem
from fasp_envs.analysis.method import InapplicableError, Method
from fasp_envs.analysis.occupancy import occupancy_of
from fasp_envs.util.errors import TooLargeError


def _obstacle(problem: EvaluationProblem) -> str | None:
    return problem.spec.why_no_tables() if problem.episodes is None else "a number of episodes was asked for"


def _run(problem: EvaluationProblem) -> Evaluation:
    try:
        solved = occupancy_of(problem.spec, problem.policies, problem.criterion, problem.clock)
    except TooLargeError as error:
        raise InapplicableError(str(error)) from error
    return Evaluation(solved.values(), solved.measures, exact=True)


MARKOV_CHAIN = Method("Markov chain", _obstacle, _run)
