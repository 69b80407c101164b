"""Losses by observation, from the performance difference lemma.

The difference between two profiles' values is the sum, over the states that one of them visits, of its moves'
advantages under the other's values.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fasp_envs.analysis.explanations.problem import Blame, ExplanationProblem, Situation, Split, chances
from fasp_envs.analysis.induced import InducedGame
from fasp_envs.analysis.method import InapplicableError, Method
from fasp_envs.analysis.occupancy import Occupancy
from fasp_envs.analysis.opposition import opposition
from fasp_envs.analysis.solutions.solve import solve_spec
from fasp_envs.analysis.structure import equivalent_game, observed_states
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.seating import resolve
from fasp_envs.solvers.criterion import Criterion
from fasp_envs.util.csr import distinct_rows
from fasp_envs.util.types import Array


def _flows(spec: GameSpec, policies: Sequence[Policy]) -> Array:
    """(states, moves): how often each is made, discounted."""
    return Occupancy(InducedGame(spec, policies), Criterion(spec.discount)).moves


def _advantages(spec: GameSpec, policies: Sequence[Policy], side: Sequence[int]) -> tuple[Array, Array]:
    """(states, moves): what each move gains the side over reactive policies, and how likely they are to make it."""
    weights = spec.reward_weights[list(side)].mean(0)
    moves, played, values = InducedGame(spec, policies).move_values(weights, spec.discount)
    return moves - values[:, None], played


def _blame(spec: GameSpec, side: Sequence[int], losses: Array, reach: Array, played: Array, better: Array) -> Blame:
    """From (states,) losses, and (states, moves) weights on what is reached, is played and would be better."""
    tables, moves, agents = spec.tables(), spec.moves, spec.names(side)
    if moves.turn_taking:
        own = np.flatnonzero(np.isin(moves.movers, side))
        parts = np.eye(moves.count)[:, own]
        actions = [
            (spec.agents[seat], label) if side[1:] else label for seat in side for label in spec.action_labels[seat]
        ]
    else:
        actions = [
            own if side[1:] else own[0] for own in itertools.product(*(spec.action_labels[seat] for seat in side))
        ]
        parts = np.eye(len(actions))[moves.joint(tuple(side))]
    visits = (reach @ parts).sum(1)
    states = np.flatnonzero(visits > 0)
    states = states[np.argsort(-visits[states], kind="stable")]  # so that each observation's first is its likeliest
    shown = side[:1] if spec.shares_observation else side
    seen, groups = distinct_rows(tables.shown_in(states)[:, shown])

    def grouped(weights: Array) -> Array:
        np.add.at(totals := np.zeros((len(seen), *weights.shape[1:])), groups, weights)
        return totals

    def conditional(weights: Array) -> Array:
        own = weights[states] @ parts
        own = grouped(own * (visits[states] / np.maximum(own.sum(1), 1e-300))[:, None])
        return np.asarray(own / np.maximum(own.sum(1, keepdims=True), 1e-300))

    labels, likeliest = [spec.labels(spec.agents[seat]) for seat in shown], states[np.unique(groups, True)[1]]
    columns = (
        seen,
        grouped(losses[states]),
        grouped(visits[states]),
        conditional(played),
        conditional(better),
        likeliest,
    )
    situations = []
    for indices, loss, count, now, instead, state in zip(*(column.tolist() for column in columns)):
        observation = tuple(own[index] for own, index in zip(labels, indices))
        choices = chances(actions, now), chances(actions, instead)
        situations.append(
            Situation(
                agents, observation if shown[1:] else observation[0], (), loss, count, *choices, tables.states[state]
            )
        )
    return Blame(situations, 0.0, float(losses.sum()))


def _observed(problem: ExplanationProblem) -> Split:
    """Against a perfect rival, a loss is what is given up of the game's value. Otherwise it is a regret."""
    (spec, _), blames = equivalent_game(problem.spec), []
    equilibrium = resolve(spec, solve_spec(spec).policies) if opposition(spec) else None
    for side in problem.sides:
        others = spec.other_seats(side)
        company = problem.response(others, spec) if equilibrium else problem.of(others)
        advantages, better = _advantages(spec, equilibrium or [*company, *problem.response(side, spec)], side)
        flows = _flows(spec, [*problem.of(side), *company])
        blames.append(_blame(spec, side, -(flows * advantages).sum(1), flows, flows, better))
    if spec is not problem.spec:
        blames = [blame._replace(situations=_in_own_states(problem.spec, blame.situations)) for blame in blames]
    return Split(blames, "against the best response" if equilibrium else "in the policies' own play", exact=True)


def _in_own_states(spec: GameSpec, situations: list[Situation]) -> list[Situation]:
    """In place of an equivalent game's states, the first of this one's that shows each observation."""
    tables, labels = spec.tables(), spec.labels(spec.agents[0])
    seen, firsts = np.unique(tables.signals[tables.sensing.indices, 0], return_index=True)
    states = dict(zip(map(labels.__getitem__, seen.tolist()), tables.sensing.row_ids()[firsts].tolist()))
    return [replace(own, state=tables.states[states[own.observation]]) for own in situations]


def _observed_obstacle(problem: ExplanationProblem) -> str | None:
    spec = equivalent_game(problem.spec)[0]
    is_plain = spec is problem.spec or not any(policy.state_size for policy in problem.policies)
    if not is_plain or observed_states(spec) is None or not spec.tables().sensing.is_certain:
        return ""
    responses = (policy for agents in problem.grade.responses for policy in problem.response(spec.seats(agents), spec))
    return None if opposition(spec) or not any(policy.state_size for policy in responses) else ""


def _along_deviations(problem: ExplanationProblem) -> Split:
    """Each side's deviation is followed, and credited with what it gains over the side's own policy."""
    spec, blames = problem.spec, []
    if len(problem.grade.agents) < len(spec.agents):
        raise InapplicableError(f"{spec.name} is not fully observed, so give a policy for every agent")
    if not spec.tables().sensing.is_certain or any(policy.state_size for policy in problem.policies):
        raise InapplicableError(
            f"{spec.name} is not fully observed, and has a team or need not end; such a game is explained only for "
            "policies without memory, and only if what is seen is not noisy"
        )
    for side in problem.sides:
        advantages, played = _advantages(spec, problem.policies, side)
        flows = _flows(spec, [*problem.of(spec.other_seats(side)), *problem.response(side)])
        blames.append(_blame(spec, side, (flows * advantages).sum(1), flows, played, flows))
    return Split(blames, "once that side has changed to its best response", exact=True)


BY_STATE = Method("advantages by state", _observed_obstacle, _observed)
ALONG_DEVIATIONS = Method("advantages along the best responses", lambda problem: None, _along_deviations)
