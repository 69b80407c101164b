"""One agent's exact response in a finite tree, over its information sets."""

from typing import Any

from fasp_envs.analysis.method import InapplicableError, Method
from fasp_envs.analysis.responses.problem import BestResponse, ResponseProblem
from fasp_envs.policies.controller import AutomatonForm
from fasp_envs.solvers.automata import Automaton
from fasp_envs.solvers.tree_search import is_tree, solve_tree
from fasp_envs.tabular.masks import redrawn
from fasp_envs.util.errors import TooLargeError


def _obstacle(problem: ResponseProblem) -> str | None:
    if len(problem.seats) > 1:
        return "a tree is searched for one responder only"
    is_finite = problem.mdp.terminal.any() and is_tree(problem.mdp)
    return None if is_finite else "a state can recur, so the game is no finite tree"


def _run(problem: ResponseProblem) -> BestResponse:
    spec, (seat,) = problem.spec, problem.seats
    try:
        found, value = solve_tree(problem.mdp, spec.discount, spec.observation_counts[seat])
    except TooLargeError as error:
        raise InapplicableError(str(error)) from error
    except RecursionError as error:
        raise InapplicableError("the tree is too deep to search") from error
    masks = problem.induced.masks(seat)  # for the observations that the search never met
    if isinstance(found, Automaton):
        policy: Any = AutomatonForm(found._replace(choices=redrawn(found.choices, masks[..., None], axis=-2)))
    else:
        policy = redrawn(found, masks)
    return BestResponse({spec.agents[seat]: policy}, value, value, exact=True)


TREE_SEARCH = Method("tree search", _obstacle, _run)
