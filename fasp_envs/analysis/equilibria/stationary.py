"""One Nash equilibrium of a game with several states or more than two agents."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from fasp_envs.analysis.best_response import best_response
from fasp_envs.analysis.equilibria.problem import Equilibrium, EquilibriumProblem, graded
from fasp_envs.analysis.method import InapplicableError, Method, NoMethodError
from fasp_envs.analysis.solutions.solve import solve_spec
from fasp_envs.solvers.stationary import approach_equilibrium
from fasp_envs.tabular.masks import uniform_legal
from fasp_envs.util.errors import ConvergenceError, DivergenceError, PolicyError
from fasp_envs.util.progress import progress

ROUNDS = 20  # of best responses
DEFAULT_WORK = 5 * 10**6  # steps along paths, times states; but for at least 100 states
NEAR = 1e-7  # of the largest reward: the widest gap that is still an answer
SETTLING = 8  # candidates after the first that is near, among which an exact one is looked for


def _by_solving(problem: EquilibriumProblem) -> Equilibrium:
    """A team's optimum, or the minimax strategies of two sides, leave no one agent anything to gain."""
    with contextlib.suppress(NoMethodError, PolicyError):  # the second is a team's centralised policy
        solution = solve_spec(problem.spec, effort=problem.effort)
        if solution.exact and (found := graded(problem.spec, solution.policies, solution.method)).exact:
            return found
    raise InapplicableError("")


def _obstacle(problem: EquilibriumProblem) -> str | None:
    if problem.observed is not None:
        return None
    return (
        f"{problem.spec.name} is not fully observed, and then an equilibrium is found only where fasp.solve is exact; "
        "fasp.exploitability(game, policies, sides='agents') gives the Nash gap of any policies"
    )


def _in_turn(problem: EquilibriumProblem) -> Equilibrium:
    """This is quick, and often ends in a pure equilibrium. It may also circle."""
    spec, unchanged = problem.spec, 0
    policies: dict[str, Any] = {agent: uniform_legal(spec.masks(agent)) for agent in spec.agents}
    with contextlib.suppress(DivergenceError, ConvergenceError):
        for agent in itertools.takewhile(lambda _: problem.effort.left(), spec.agents * ROUNDS):
            reply = best_response(spec.game, policies, agent).policy
            unchanged, policies[agent] = unchanged + 1 if np.array_equal(reply, policies[agent]) else 1, reply
            if unchanged == len(policies) and (found := graded(spec, policies, "")).exact:
                return found
    raise InapplicableError("")


def _candidates(problem: EquilibriumProblem) -> Iterator[Equilibrium]:
    game, steps = problem.stochastic_game(), itertools.count()
    with progress(f"Following paths to an equilibrium of {problem.spec.name}") as report:

        def goes_on() -> bool:
            report(done := problem.effort.progress(next(steps) * max(len(game.rewards), 100), DEFAULT_WORK, 1, 1), 1)
            return done < 1

        for strategies in approach_equilibrium(game, goes_on):
            yield graded(problem.spec, problem.tables(strategies), "")


def _by_homotopy(problem: EquilibriumProblem) -> Equilibrium:
    bar, near = NEAR * abs(problem.spec.reward_table).max(), list[Equilibrium]()
    for found in _candidates(problem):
        if found.exact:
            return found
        near += [found] * bool(near or found.gap <= bar)
        if len(near) > SETTLING:
            break
    if not near:
        raise ConvergenceError(f"no equilibrium of {problem.spec.name} was reached; give it more time with seconds=")
    return min(near, key=lambda own: own.gap)


METHODS = (
    Method("", lambda problem: None, _by_solving),
    Method("best responses in turn", _obstacle, _in_turn),
    Method("homotopy", _obstacle, _by_homotopy),
)
