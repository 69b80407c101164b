"""A team whose agents do not share what they see: its optimum to a horizon, and else bounds."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fasp_envs.analysis.induced import InducedGame
from fasp_envs.analysis.method import InapplicableError, Method
from fasp_envs.analysis.occupancy import Occupancy
from fasp_envs.analysis.responses.beliefs import BELIEF_SEARCH, legal_graph, search_beliefs
from fasp_envs.analysis.responses.bounds import GRADIENT_ASCENT
from fasp_envs.analysis.responses.problem import BestResponse, ResponseProblem
from fasp_envs.policies.seating import resolve
from fasp_envs.solvers.criterion import TOLERANCE, Criterion
from fasp_envs.solvers.dec_pomdp import TeamSearch
from fasp_envs.solvers.effort import Effort
from fasp_envs.solvers.pomdp import fold
from fasp_envs.tabular.moves import Moves
from fasp_envs.trees.from_tables import longest_play
from fasp_envs.util.csr import distinct_rows
from fasp_envs.util.errors import ConvergenceError, DivergenceError, TooLargeError
from fasp_envs.util.progress import progress

STARTS, ROUNDS, TURN_EFFORT = 4, 5, Effort(scale=0.01)
TURN_ENTRIES = 100_000  # the game's, times a teammate's nodes, past which the agents take no more turns
APART = "a team that shares no observations is solved exactly only with simultaneous moves, to a short horizon"


def _search_obstacle(problem: ResponseProblem) -> str | None:
    applies = len(problem.seats) > 1 and not problem.spec.turn_taking
    return None if applies and (problem.horizon is not None or longest_play(problem.mdp) is not None) else ""


def _search(problem: ResponseProblem) -> BestResponse:
    spec, seats, endless = problem.spec, problem.seats, replace(problem, horizon=None)
    mdp = endless.mdp
    horizon = min(own for own in (problem.horizon, longest_play(mdp)) if own is not None)
    parts = Moves(tuple(spec.action_counts[seat] for seat in seats), turn_taking=False).actions
    try:
        pomdp, points, *_ = fold(mdp, spec.discount, distinct_rows(mdp.observations)[1], endless.legal, False)
        search = TeamSearch(pomdp, mdp.observations[points], parts, horizon, mdp.unit)
    except TooLargeError as error:
        raise InapplicableError(str(error)) from error
    with progress(f"Searching the team's plans in {spec.name}") as report:
        search.run(problem.effort.share(0.7), report)
    if search.best is None:
        raise InapplicableError("the team's histories are too many to search")
    policies = {spec.agents[seat]: legal_graph(endless, seat, own) for seat, own in zip(seats, search.graphs())}
    value, upper, reason = search.best.value, search.upper, "the search stopped early; give it a gap or more seconds"
    found = BestResponse(policies, value, upper, exact=value == upper, reason=reason)
    is_done = found.exact or search.was_interrupted or upper - value <= (problem.effort.gap or 0)
    return found if is_done else _improved(problem, [found], upper, reason)


def _in_turn(problem: ResponseProblem) -> BestResponse:
    """Above is the team that shares its observations. No search need close the gap to that, so none is asked to."""
    upper, starts = search_beliefs(problem, problem.effort.share(0.4)._replace(gap=None, scale=0.5))[0].upper, []
    with contextlib.suppress(KeyboardInterrupt), progress("Climbing to the best reactive team"):
        starts += [GRADIENT_ASCENT.run(problem)] if problem.effort.left() else []
    return _improved(problem, starts, upper, APART)


def _improved(problem: ResponseProblem, starts: list[BestResponse], upper: float, reason: str) -> BestResponse:
    """The best of some teams, and of the controllers that best-respond to each other in turn from them and others."""
    teams = [(own.value, own.policy) for own in starts] or [
        _value_of(problem, dict.fromkeys(problem.spec.names(problem.seats), "random"))
    ]
    best, slack = max(teams, key=lambda team: team[0]), TOLERANCE * max(abs(upper), problem.mdp.unit)
    with contextlib.suppress(KeyboardInterrupt), progress("Letting the agents respond in turn"):
        for policies in [best[1], *_random_teams(problem)]:
            if upper - best[0] <= max(slack, problem.effort.gap or 0):
                break
            for team in _responses_in_turn(problem, policies):
                best = team if team[0] > best[0] + slack else best
    is_exact = upper - best[0] <= slack
    return BestResponse(best[1], best[0], best[0] if is_exact else upper, exact=is_exact, reason=reason)


def _value_of(problem: ResponseProblem, policies: dict[str, Any]) -> tuple[float, dict[str, Any]]:
    seated = [*problem.others, *resolve(problem.spec, policies, problem.seats)]
    induced = InducedGame(problem.spec, seated, clock=problem.clock)
    return Occupancy(induced, Criterion(problem.spec.discount)).weigh(problem.weights), policies


def _random_teams(problem: ResponseProblem) -> Iterator[dict[str, Any]]:
    """Reactive and deterministic."""
    generator = np.random.default_rng(0)
    for _ in range(STARTS):
        masks = {problem.spec.agents[seat]: problem.induced.masks(seat) for seat in problem.seats}
        yield {
            agent: np.eye(own.shape[1])[(generator.random(own.shape) * own).argmax(1)] for agent, own in masks.items()
        }


def _responses_in_turn(problem: ResponseProblem, policies: Any) -> Iterator[tuple[float, dict[str, Any]]]:
    spec, value, stalls = problem.spec, -np.inf, 0
    for seat in problem.seats * ROUNDS:
        mates = [other for other in problem.seats if other != seat]
        nodes = np.prod([getattr(policies[spec.agents[mate]], "nodes", 3) for mate in mates], dtype=float)
        if stalls == len(mates) or not problem.effort.left() or nodes * len(spec.tables().reward_ids) > TURN_ENTRIES:
            return
        others = [*problem.others, *resolve(spec, policies, mates)]
        try:
            found = BELIEF_SEARCH.run(
                replace(problem, others=others, seats=(seat,), paid=problem.seats, effort=TURN_EFFORT)
            )
        except InapplicableError, TooLargeError, ConvergenceError, DivergenceError:
            return
        stalls = 0 if found.value > value + 1e-6 * abs(found.value) else stalls + 1
        if not stalls:
            value, policies = found.value, {**policies, **found.policy}
            yield value, policies


TEAM_SEARCH = Method("multi-agent A*", _search_obstacle, _search)
RESPONSES_IN_TURN = Method("responses in turn", lambda problem: None if len(problem.seats) > 1 else "", _in_turn)
