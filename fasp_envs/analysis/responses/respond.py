"""The methods of `best_response`, in the order in which they are tried."""

from dataclasses import replace

from fasp_envs.analysis.method import run_first
from fasp_envs.analysis.responses.beliefs import BELIEF_SEARCH, search_beliefs
from fasp_envs.analysis.responses.bounds import GRADIENT_ASCENT
from fasp_envs.analysis.responses.observed import OBSERVED_MDP
from fasp_envs.analysis.responses.problem import BestResponse, ResponseProblem
from fasp_envs.analysis.responses.team import RESPONSES_IN_TURN, TEAM_SEARCH
from fasp_envs.analysis.responses.tree import SEQUENCE_FORM, TREE_SEARCH
from fasp_envs.analysis.structure import equivalent_game
from fasp_envs.solvers.policy_iteration import solve_mdp

METHODS = (SEQUENCE_FORM, OBSERVED_MDP, TREE_SEARCH, BELIEF_SEARCH, TEAM_SEARCH, RESPONSES_IN_TURN, GRADIENT_ASCENT)


def respond(problem: ResponseProblem) -> BestResponse:
    """`best_response` for seated policies. Its policy is always a mapping."""
    model, factor = equivalent_game(problem.spec, problem.horizon)
    if model is problem.spec:
        return run_first(METHODS, problem)
    found = run_first(METHODS, replace(problem, spec=model, present_value=[]))
    return replace(found, value=factor * found.value, upper=factor * found.upper)


def bounds_with_privilege(problem: ResponseProblem, found: BestResponse) -> tuple[float, float]:
    """Bounds on what responders get who know as much as their present policies, which may be more than agents do."""
    if found.method != OBSERVED_MDP.name and any(policy.sees_state for policy in problem.present):
        return found.value, problem.mdp.start_value(solve_mdp(problem.mdp, problem.spec.discount).values)
    if found.method != OBSERVED_MDP.name and any(policy.is_centralised for policy in problem.present):
        lower, upper, _ = search_beliefs(problem, problem.effort)[0]
        is_one_controller = all(set(policy.observed_seats) == set(problem.seats) for policy in problem.present)
        return max(lower, found.value) if is_one_controller else found.value, max(upper, found.value)
    return found.value, found.upper
