"""`best_response`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fasp_envs.analysis.method import run_first
from fasp_envs.analysis.profiles import seat_others
from fasp_envs.analysis.responses.bounds import GRADIENT_ASCENT
from fasp_envs.analysis.responses.observed import OBSERVED_MDP
from fasp_envs.analysis.responses.problem import BestResponse, ResponseProblem
from fasp_envs.analysis.responses.tree import SEQUENCE_FORM, TREE_SEARCH
from fasp_envs.analysis.structure import equivalent_game
from fasp_envs.catalogue import spec_of
from fasp_envs.model.game import GameLike
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.solvers.criterion import Criterion

METHODS = (SEQUENCE_FORM, OBSERVED_MDP, TREE_SEARCH, GRADIENT_ASCENT)


def best_response(
    game: GameLike, others: PolicyLike, agent: str | Sequence[str], *, discount: float | None = None
) -> BestResponse:
    """The policy that maximises an agent's value, or a team's mean value, against everyone else's policies.

    Args:
        game: a finite game, an id or a model file.
        others: policies for all the other agents. One that is given for a responder is ignored.
        agent: who responds: an agent, or a list of them.
        discount: in place of the game's own.

    Returns:
        A `BestResponse`. It is exact if the responders' observations give the state, or if one responds in a
        game that always ends. Otherwise `.value` and `.upper` are bounds, and `.reason` says why.

    Raises:
        PolicyError: a policy is missing, does not fit, or gives no probabilities.
        TooLargeError: the game's tables do not fit.

    Example:
        >>> found = fasp.best_response("KuhnPoker", "random", "player_0")
        >>> round(found.value, 9), found.method
        (0.5, 'sequence form')
    """
    spec = spec_of(game)
    seats = spec.seats(agent)
    seated = seat_others(spec, others, seats, Criterion.of(spec.discount, discount))
    found = respond(ResponseProblem(spec.with_discount(discount), seated, seats))
    return replace(found, policy=found.policy[agent]) if isinstance(agent, str) else found


def respond(problem: ResponseProblem) -> BestResponse:
    """`best_response` for seated policies. Its policy is always a mapping."""
    model, factor = equivalent_game(problem.spec)
    if model is problem.spec:
        return run_first(METHODS, problem)
    found = run_first(METHODS, replace(problem, spec=model, present_value=[]))
    return replace(found, value=factor * found.value, upper=factor * found.upper)
