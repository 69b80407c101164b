"""Best responses: exact where the responder has nothing to infer or the game is a finite tree, else bounded."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fasp_envs import catalogue
from fasp_envs.analysis.arena import Arena
from fasp_envs.analysis.ascent import Climber, linear
from fasp_envs.analysis.chains import PRECISION, Criterion, Slope
from fasp_envs.analysis.equilibria import own_tables
from fasp_envs.analysis.evaluation import seats_of
from fasp_envs.analysis.gradients import move_slopes
from fasp_envs.analysis.planning import optimise_process
from fasp_envs.analysis.process import Process, decision_process
from fasp_envs.analysis.profiles import as_table, seat_policies
from fasp_envs.analysis.trees import is_tree, respond_in_tree
from fasp_envs.model.errors import PolicyError
from fasp_envs.model.game import Game
from fasp_envs.model.types import Array
from fasp_envs.policies.behaviours import Part

CLOSED_GAP = 1e-10  # relative; bounds this close are one figure
CLIMB_TOLERANCE = 1e-5


@dataclass(frozen=True)
class BestResponse:
    policy: Any = field(repr=False)  # one agent's; for a team, a mapping from agent to policy
    value: float  # what that policy gets
    upper: float  # no policy gets more
    exact: bool  # whether the two are equal


def best_response(
    game: catalogue.GameLike, others: Any, agent: str | Sequence[str], *, discount: float | None = None
) -> BestResponse:
    """The best reply of an agent, or of a team for its mean reward, to everyone else's policies."""
    game = catalogue.game(game)
    seats = seats_of(game, agent)
    rest = [seat for seat in range(len(game.agents)) if seat not in seats]
    found = respond(game.discounted(discount), seat_policies(game, others, rest) if rest else [], seats)
    return replace(found, policy=found.policy[agent]) if isinstance(agent, str) else found


def respond(game: Game, others: Sequence[Part], seats: tuple[int, ...], present: Sequence[Part] = ()) -> BestResponse:
    """The policy is a mapping. A search also starts from the `present` policies, where they are tables."""
    model, factor = game.flattened() or (game, 1.0)
    arena, weights = Arena(model, others), model.reward_weights[list(seats)].mean(0)
    process = decision_process(arena, seats, weights)
    names, discount = [game.agents[seat] for seat in seats], model.discount
    points = _identified_points(process, [model.observation_counts[seat] for seat in seats])
    searches_tree = points is None and len(seats) == 1 and process.terminal.any() and is_tree(process)
    if searches_tree and (found := respond_in_tree(process, discount, model.observation_counts[seats[0]])):
        return BestResponse({names[0]: found[0]}, factor * found[1], factor * found[1], exact=True)
    plan = optimise_process(process, discount)
    upper = float(process.initial @ plan.values)
    if points is not None:
        return BestResponse(own_tables(model, process, plan, seats, points), factor * upper, factor * upper, exact=True)

    climber, rough = (Climber(arena, seats, Criterion(discount, precision=p)) for p in (PRECISION, CLIMB_TOLERANCE))
    objective = linear(weights)
    starts = [_imitate(climber, plan.values, weights), climber.uniform()]
    with contextlib.suppress(PolicyError):
        starts += [[as_table(game, part) for part in present]] if present else []
    closed = upper - CLOSED_GAP * max(abs(upper), abs(process.rewards).max())
    best = None
    for start in starts:
        point = climber.measure(start, objective)
        if point.value < closed:
            point = climber.measure(rough.climb(start, objective, CLIMB_TOLERANCE).tables, objective)
        best = point if best is None or point.value > best.value else best
        if best.value >= closed:
            break
    assert best is not None
    exact = best.value >= closed
    return BestResponse(
        dict(zip(names, best.tables)), factor * best.value, factor * (best.value if exact else upper), exact
    )


def _identified_points(process: Process, counts: Sequence[int]) -> list[Array] | None:
    """The point of each observation, if every decider can tell all points apart."""
    live = np.flatnonzero(~process.terminal[process.states()])
    points = [np.zeros(count, int) for count in counts]
    for own, seen in zip(points, process.seen[live].T):
        own[seen] = live
        if (own[seen] != live).any():
            return None
    return points


def _imitate(climber: Climber, informed_values: Array, weights: Array) -> list[Array]:
    """Each agent in turn plays what would be best if it could see the state from the next step on."""
    arena, tables = climber.arena, climber.uniform()
    visits = arena.chain(arena.play(climber.choices(tables)), climber.criterion).visits
    by_move = move_slopes(arena, [Slope(visits, 1, climber.criterion.discount * informed_values)], weights)
    for slot, table in enumerate(tables):
        tables[slot] = np.eye(table.shape[1])[climber.slopes(tables, by_move)[slot].argmax(1)]
    return tables
