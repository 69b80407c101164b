"""The minimax equilibrium of a fully observed game with two zero-sum sides."""

from functools import partial
from typing import Any

import numpy as np

from fasp_envs.analysis.induced import InducedGame
from fasp_envs.analysis.method import Method
from fasp_envs.analysis.occupancy import exact_values
from fasp_envs.analysis.solutions.problem import Solution, SolutionProblem
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.seating import resolve
from fasp_envs.policies.table import TeamPolicy
from fasp_envs.solvers.markov_games import solve_in_turns, solve_simultaneous
from fasp_envs.solvers.policy_iteration import solve_mdp
from fasp_envs.util.errors import ConvergenceError


def _obstacle(turn_taking: bool, problem: SolutionProblem) -> str | None:
    fits = problem.obstacle is None and problem.model.is_zero_sum and problem.model.turn_taking == turn_taking
    return None if fits else problem.obstacle or f"it is no zero-sum game {'in' if turn_taking else 'without'} turns"


def _in_turns(problem: SolutionProblem) -> Solution:
    model = problem.model
    signs = np.where(np.isin(np.arange(len(model.agents) + 1), model.sides[1]), -1.0, 1.0)
    found = solve_in_turns(problem.mdp, model.discount, signs)
    return problem.solution(found, _certified(model, problem.own_tables(found)))


def _simultaneously(problem: SolutionProblem) -> Solution:
    model = problem.model
    rows, columns = map(model.moves.joint, model.sides)
    layout = np.empty((rows.max() + 1, columns.max() + 1), np.int64)
    layout[rows, columns] = np.arange(model.moves.count)
    found, strategies = solve_simultaneous(problem.mdp, model.discount, layout)
    policies: dict[str, Any] = dict.fromkeys(model.agents)
    for side, strategy in zip(model.sides, strategies):
        agents, table = model.names(side), strategy[problem.states[side[0]]]
        policies |= dict.fromkeys(agents, table if len(side) == 1 else TeamPolicy(agents, table))
    return problem.solution(found, _certified(model, policies))


def _certified(spec: GameSpec, policies: dict[str, Any]) -> dict[str, Any]:
    """Without a discount, a fixed point need not be an equilibrium, so check that no side can do better."""
    if spec.discount == 1:
        values = exact_values(spec, resolve(spec, policies))
        for side in spec.sides:
            others = resolve(spec, policies, spec.other_seats(side))
            mdp = InducedGame(spec, others).mdp(side, spec.reward_weights[side[0]])
            if mdp.initial @ solve_mdp(mdp, 1).values - values[side[0]] > 1e-8 * abs(spec.reward_table).max():
                raise ConvergenceError("no undiscounted equilibrium was found; give the game a discount below 1")
    return policies


MINIMAX_IN_TURNS = Method("minimax in turns", partial(_obstacle, True), _in_turns)
SHAPLEY_ITERATION = Method("Shapley iteration", partial(_obstacle, False), _simultaneously)
