"""Exact values, from the Markov chain that the policies induce."""

from fasp_envs.analysis.evaluations.problem import Evaluation, EvaluationProblem
from fasp_envs.analysis.induced import InducedGame
from fasp_envs.analysis.method import Method
from fasp_envs.analysis.occupancy import Occupancy


def _obstacle(problem: EvaluationProblem) -> str | None:
    return problem.spec.why_no_tables() if problem.episodes is None else "a number of episodes was asked for"


def _run(problem: EvaluationProblem) -> Evaluation:
    solved = Occupancy(InducedGame(problem.spec, problem.policies), problem.criterion)
    return Evaluation(solved.values(), solved.measures, exact=True)


MARKOV_CHAIN = Method("Markov chain", _obstacle, _run)
