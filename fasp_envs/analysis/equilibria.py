"""Minimax equilibria and team optima of fully observed games."""

import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from fasp_envs import catalogue
from fasp_envs.analysis.arena import Arena
from fasp_envs.analysis.evaluation import evaluate
from fasp_envs.analysis.grid import first_best, solve_grid
from fasp_envs.analysis.observability import deciding_states
from fasp_envs.analysis.planning import Plan, best_options, iterate, matrix_stage, optimise_process
from fasp_envs.analysis.process import Process, decision_process
from fasp_envs.analysis.profiles import seat_policies
from fasp_envs.analysis.stage_values import StageValues
from fasp_envs.model.arrays import repeated_game
from fasp_envs.model.errors import ConvergenceError
from fasp_envs.model.game import Game
from fasp_envs.model.types import Array, Label
from fasp_envs.policies.forms import FeaturePolicy, TeamPolicy


@dataclass(frozen=True)
class Solution:
    policies: dict[str, Any] = field(repr=False)
    values: dict[str, float]  # from the start
    residual: float  # the largest Bellman error
    q: Any = field(repr=False)  # observation -> the first agent's value of each joint action
    exact: bool = True  # False for a continuous game, which is solved on a grid
    observation_values: Array = field(default_factory=lambda: np.zeros(0), repr=False)

    def value(self, observation: Label) -> float:
        """The first agent's value of one of its observations, given as a label."""
        if not self.exact:
            return float(self.q(np.ravel(observation)).max())
        game = self.q.game
        return float(self.observation_values[game.labels(game.agents[0]).index(observation)])


def solve(game: "catalogue.GameLike | Array | list[list[float]]") -> Solution:
    """The minimax equilibrium of two zero-sum sides, or the optimum of one shared reward.

    A matrix stands for a one-shot game in which the row player gets the entry, and the column player pays it.
    """
    if isinstance(game, np.ndarray | list | tuple):
        if np.ndim(game) != 2:
            raise ValueError(f"a payoff matrix has two axes, not shape {np.shape(game)}")
        solution = _solve(repeated_game(game, -np.asarray(game, float), discount=0))
        return replace(solution, policies={agent: table[0] for agent, table in solution.policies.items()})
    made = catalogue.game(game)
    solution = _solve(made) if made.is_listable else made.derived(_solve)
    return replace(solution, policies=copy.copy(solution.policies), values=dict(solution.values))


def _solve(game: Game) -> Solution:
    if (grid := game.grid()) is not None:
        q, residual = solve_grid(grid, game.discount)
        greedy = {agent: FeaturePolicy(partial(first_best, q, agent, seat)) for seat, agent in enumerate(game.agents)}
        return Solution(greedy, dict.fromkeys(game.agents, float(q(grid.starts).max())), residual, q, exact=False)
    model, factor = game.flattened() or (game, 1.0)
    model.tables()
    if len(model.sides) != 1 and not model.is_zero_sum:
        raise ValueError(
            f"{game.name} has neither one shared reward nor two zero-sum sides, so it has no single solution; "
            "call fasp.best_response, fasp.optimise or fasp.exploitability"
        )
    if (states := model.derived(deciding_states)) is None:
        raise ValueError(
            f"{game.name} is not fully observed; call fasp.optimise for the best reactive policy, "
            "or fasp.best_response and fasp.exploitability"
        )
    arena = Arena(model, [])
    process = decision_process(arena, range(len(model.agents)), model.reward_weights[0], blind=True)
    if model.is_zero_sum and not model.turn_taking:
        plan, policies = _play_simultaneously(model, process, states)
    else:
        plan = _take_turns(model, process) if model.is_zero_sum else optimise_process(process, model.discount)
        policies = own_tables(model, process, plan, range(len(model.agents)), states)
    if model.is_zero_sum and model.discount == 1:
        _certify(model, policies)
    peak = int(abs(model.payoffs[:, 0]).argmax())
    shares = model.payoffs[peak] / (model.payoffs[peak, 0] or 1)
    values = factor * shares * (process.initial @ plan.values)

    def by_state() -> Array:
        later = (arena.steps @ plan.values).reshape(len(plan.values), -1)
        return np.asarray(factor * (arena.expected(model.reward_weights[0]) + model.discount * later))

    return Solution(
        policies,
        dict(zip(game.agents, (values + 0.0).tolist())),
        plan.residual,
        StageValues(game, by_state, states),
        observation_values=factor * plan.values[states[0]],
    )


def own_tables(game: Game, process: Process, plan: Plan, seats: Any, points: list[Array]) -> dict[str, Array]:
    """Each decider's policy, given the point that stands for each of its observations."""
    counts, tables = [game.action_counts[seat] for seat in seats], {}
    for slot, (seat, own) in enumerate(zip(seats, points)):
        if game.turn_taking:
            table = plan.weights[own, process.groups[slot] : process.groups[slot + 1]]
        else:
            joint = plan.weights.take(own, axis=0).reshape(len(own), *counts)
            table = joint.sum(tuple({*range(1, joint.ndim)} - {slot + 1}))
        tables[game.agents[seat]] = table
    return tables


def _take_turns(game: Game, process: Process) -> Plan:
    signs = np.where(np.isin(np.arange(len(game.agents) + 1), game.sides[1]), -1.0, 1.0)
    return iterate(process, game.discount, best_options(process, signs))


def _play_simultaneously(game: Game, process: Process, states: list[Array]) -> tuple[Plan, dict[str, Any]]:
    rows, columns = map(game.moves.joint, game.sides)
    layout = np.empty((rows.max() + 1, columns.max() + 1), np.int64)
    layout[rows, columns] = np.arange(game.moves.count)
    strategies = (
        np.empty((len(process.initial), len(layout))),
        np.empty((len(process.initial), layout.shape[1])),
    )
    plan = iterate(process, game.discount, matrix_stage(layout, strategies))
    policies: dict[str, Any] = {}
    for side, strategy in zip(game.sides, strategies):
        agents, table = tuple(game.agents[seat] for seat in side), strategy[states[side[0]]]
        policies |= dict.fromkeys(agents, table if len(side) == 1 else TeamPolicy(agents, table))
    return plan, {agent: policies[agent] for agent in game.agents}


def _certify(game: Game, policies: dict[str, Any]) -> None:
    """Without a discount, a fixed point need not be an equilibrium, so check that no side can do better."""
    values = evaluate(game, policies).values
    for side in game.sides:
        others = seat_policies(game, policies, [seat for seat in range(len(game.agents)) if seat not in side])
        process = decision_process(Arena(game, others), side, game.reward_weights[side[0]])
        best = process.initial @ optimise_process(process, 1).values
        if best - values[game.agents[side[0]]] > 1e-8 * abs(game.payoffs).max():
            raise ConvergenceError("no undiscounted equilibrium was found; give the game a discount below 1")
