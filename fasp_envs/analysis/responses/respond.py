"""The methods of `best_response`, in the order in which they are tried."""

from dataclasses import replace

from fasp_envs.analysis.method import run_first
from fasp_envs.analysis.responses.beliefs import BELIEF_SEARCH
from fasp_envs.analysis.responses.bounds import GRADIENT_ASCENT
from fasp_envs.analysis.responses.observed import OBSERVED_MDP
from fasp_envs.analysis.responses.problem import BestResponse, ResponseProblem
from fasp_envs.analysis.responses.team import RESPONSES_IN_TURN, TEAM_SEARCH
from fasp_envs.analysis.responses.tree import SEQUENCE_FORM, TREE_SEARCH
from fasp_envs.analysis.structure import equivalent_game

METHODS = (SEQUENCE_FORM, OBSERVED_MDP, TREE_SEARCH, BELIEF_SEARCH, TEAM_SEARCH, RESPONSES_IN_TURN, GRADIENT_ASCENT)


def respond(problem: ResponseProblem) -> BestResponse:
    """`best_response` for seated policies. Its policy is always a mapping."""
    model, factor = equivalent_game(problem.spec, problem.horizon)
    if model is problem.spec:
        return run_first(METHODS, problem)
    found = run_first(METHODS, replace(problem, spec=model, present_value=[]))
    return replace(found, value=factor * found.value, upper=factor * found.upper)
