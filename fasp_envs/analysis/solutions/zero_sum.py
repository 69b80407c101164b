"""The minimax equilibrium of a fully observed game with two zero-sum sides."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fasp_envs.analysis.horizon import timed_game
from fasp_envs.analysis.method import Method
from fasp_envs.analysis.opposition import opposition
from fasp_envs.analysis.solutions.problem import Solution, SolutionProblem
from fasp_envs.analysis.structure import is_fully_observed
from fasp_envs.model.spec import own_spec
from fasp_envs.policies.controller import by_time
from fasp_envs.policies.table import TeamPolicy
from fasp_envs.solvers.markov_games import solve_in_turns, solve_simultaneous
from fasp_envs.tabular.clock import Clock


def _obstacle(turn_taking: bool, problem: SolutionProblem) -> str | None:
    fits = problem.obstacle is None and len(problem.model.sides) == 2 and problem.model.turn_taking == turn_taking
    return None if fits else problem.obstacle or f"it is no zero-sum game {'in' if turn_taking else 'without'} turns"


def _in_turns(problem: SolutionProblem) -> Solution:
    model = problem.model
    signs = np.where(np.isin(np.arange(len(model.agents) + 1), model.sides[1]), -1.0, 1.0)
    found = solve_in_turns(problem.mdp, model.discount, signs)
    return problem.solution(found, problem.own_tables(found))


def _simultaneously(problem: SolutionProblem) -> Solution:
    model = problem.model
    rows, columns = map(model.moves.joint, model.sides)
    layout = np.empty((rows.max() + 1, columns.max() + 1), np.int64)
    layout[rows, columns] = np.arange(model.moves.count)
    found, strategies = solve_simultaneous(problem.mdp, model.discount, layout)
    if model.has_masks:
        joint = problem.mdp.legal(found.policy)[:, layout]
        strategies = joint.sum(2), joint.sum(1)
    policies: dict[str, Any] = dict.fromkeys(model.agents)
    for side, strategy in zip(model.sides, strategies):
        agents, table = model.names(side), strategy[problem.states[side[0]]]
        policies |= dict.fromkeys(agents, table if len(side) == 1 else TeamPolicy(agents, table))
    return problem.solution(found, policies)


MINIMAX_IN_TURNS = Method("minimax in turns", partial(_obstacle, True), _in_turns)
SHAPLEY_ITERATION = Method("Shapley iteration", partial(_obstacle, False), _simultaneously)


def _timed_obstacle(problem: SolutionProblem) -> str | None:
    spec = problem.spec
    applies = problem.horizon is not None and not spec.turn_taking and len(spec.agents) == len(spec.sides) == 2
    return None if applies and is_fully_observed(spec) and opposition(spec, problem.horizon) else problem.obstacle or ""


def _timed(problem: SolutionProblem) -> Solution:
    """Agents who move at every step can count the time, so they may as well see it."""
    steps = problem.horizon or 0
    found = _simultaneously(SolutionProblem(own_spec(timed_game(problem.spec, Clock(steps))), problem.any_action))
    return replace(found, policies={agent: by_time(own, steps + 1) for agent, own in found.policies.items()}, _q=None)


SHAPLEY_TO_A_HORIZON = Method("Shapley iteration", _timed_obstacle, _timed)
