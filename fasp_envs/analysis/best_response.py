"""`best_response`."""

from collections.abc import Sequence
from dataclasses import replace

from fasp_envs.analysis.profiles import seat_others
from fasp_envs.analysis.responses.problem import BestResponse, ResponseProblem
from fasp_envs.analysis.responses.respond import respond
from fasp_envs.catalogue import spec_of
from fasp_envs.model.game import GameLike
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.solvers.criterion import Criterion, checked_horizon
from fasp_envs.solvers.effort import Effort


def best_response(
    game: GameLike,
    others: PolicyLike,
    agent: str | Sequence[str],
    *,
    discount: float | None = None,
    horizon: int | None = None,
    gap: float | None = None,
    seconds: float | None = None,
) -> BestResponse:
    """The policy that maximises an agent's value, or a team's mean value, against everyone else's policies.

    A responder may remember all its own observations and actions.

    Args:
        game: a finite game, an id or a model file.
        others: policies for all the other agents. One that is given for a responder is ignored.
        agent: who responds: an agent, or a list of them.
        discount: in place of the game's own.
        horizon: sum only this many steps.
        gap: go on until the bounds are this close. By default the effort is a fixed amount of work.
        seconds: stop after about this long. Ctrl-C also gives the bounds so far.

    Returns:
        A `BestResponse`. Its `.policy` gets `.value`, and no policy gets more than `.upper`. If those differ,
        `.reason` says why.

    Raises:
        PolicyError: a policy is missing, does not fit, or gives no probabilities.
        TooLargeError: the game's tables do not fit, or they do not with the others' memories.

    Example:
        >>> found = fasp.best_response("KuhnPoker", "random", "player_0")
        >>> round(found.value, 9), found.method
        (0.5, 'sequence form')
    """
    spec, effort, horizon = spec_of(game), Effort.of(gap, seconds), checked_horizon(horizon)
    seats = spec.seats(agent)
    seated = seat_others(spec, others, seats, Criterion.of(spec.discount, discount, horizon))
    found = respond(ResponseProblem(spec.with_discount(discount), seated, seats, effort=effort, horizon=horizon))
    return replace(found, policy=found.policy[agent]) if isinstance(agent, str) else found
