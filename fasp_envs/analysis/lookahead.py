"""Joint-action values from one step of a simultaneous game and an estimate of what follows it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fasp_envs.analysis.structure import observed_states
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.observations import ObservationBatch, seat_masks
from fasp_envs.simulation.simulator import Simulator
from fasp_envs.simulation.table_rules import rules_of
from fasp_envs.util.types import Array

type Critic = Callable[[ObservationBatch], Array]  # (n,) values


def as_everyone_sees(spec: GameSpec, agent: str, observations: Array) -> ObservationBatch:
    """From one agent's (n,) indices or (n, width) features, in a game where all share one observation."""
    if spec.has_finite_observations:
        return ObservationBatch(_indices(spec, agent, observations)[:, None].repeat(len(spec.agents), axis=1))
    features = np.stack([spec.translate(observations, agent, other) for other in spec.agents], axis=1)
    return ObservationBatch(np.zeros((len(observations), 0)), features, tuple(range(len(spec.agents))))


def legal_joint_actions(spec: GameSpec, agent: str, observations: Array) -> Array:
    """(n, joint actions) flags, as far as an agent can tell from its (n,) indices or (n, width) features."""
    legal = np.ones((len(observations), spec.moves.count), bool)
    if spec.has_masks:
        seats = tuple(range(len(spec.agents))) if spec.shares_observation else (spec.seat(agent),)
        masks = seat_masks(spec, as_everyone_sees(spec, agent, observations), seats)
        for slot, seat in enumerate(seats):
            legal &= masks[:, slot, spec.moves.actions[:, seat]] > 0
    return legal


def lookahead(spec: GameSpec, agent: str, observations: Array, critic: Critic, samples: int) -> Array:
    """(n, joint actions): E[reward + discount * critic(next observation)], in a fully observed game.

    The step is summed exactly in a finite game. In a continuous one, whose spec must offer `state_from_features`,
    it is the mean of `samples` draws.
    """
    seat = spec.seat(agent)
    if not spec.has_finite_observations or (states := observed_states(spec)) is None:
        return _sampled(spec, seat, observations, critic, samples)
    tables = spec.tables()
    steps = tables.entries(tables.rows(states[seat][_indices(spec, agent, observations)]))
    reached, which = np.unique(steps.next_states, return_inverse=True)
    later = critic(ObservationBatch(tables.shown_in(reached)))
    returns = spec.reward_table[steps.reward_ids, seat] + spec.discount * (later * ~tables.terminal[reached])[which]
    return np.bincount(steps.rows, steps.probabilities * returns).reshape(len(observations), -1)


def _indices(spec: GameSpec, agent: str, observations: Array) -> Array:
    return observations if observations.ndim == 1 else spec.indices_of(agent, observations)


def _sampled(spec: Any, seat: int, features: Array, critic: Critic, samples: int) -> Array:
    """Every joint action meets the same noise, so that their differences are not lost in it."""
    trials = spec.moves.count * samples
    simulator = Simulator(spec, len(features) * trials, range(len(spec.agents)))
    simulator.share_streams(samples)
    states = np.array([rules_of(spec).vector(spec.state_from_features(row)) for row in features])
    simulator.place(states.repeat(trials, axis=0))
    simulator.step(np.tile(spec.moves.actions.repeat(samples, axis=0), (len(features), 1)))
    out = simulator.out
    later = critic(ObservationBatch(simulator.observation_indices, out.features, simulator.players)) * ~out.terminated
    return np.asarray((out.rewards[:, seat] + spec.discount * later).reshape(len(features), -1, samples).mean(2))
