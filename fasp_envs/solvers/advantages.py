"""A policy's values in an MDP, and each action's advantage over them, with bounds on their rounding."""

import itertools
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.solvers.chains import Chain
from fasp_envs.solvers.criterion import Criterion
from fasp_envs.solvers.mdp import MDP
from fasp_envs.util.types import Array

ROUNDING = 1e-13  # of a value or a sum, relative to the same for absolute rewards


class Valuation(NamedTuple):
    """(S,) arrays. The true value is `values + corrections`, within `errors`."""

    values: Array
    sizes: Array  # the value of the absolute rewards
    corrections: Array
    errors: Array

    def negated(self) -> Valuation:
        return self._replace(values=-self.values, corrections=-self.corrections)


class PolicyValues:
    """The values of a (P, A) policy, in the states that (S,) `scope` flags."""

    def __init__(self, mdp: MDP, discount: float, policy: Array, scope: Array) -> None:
        self.mdp, self.discount, self.policy, self.scope = mdp, discount, policy, scope
        matrix, rewards = mdp.under(policy.ravel())
        self.chain = Chain(matrix, scope, Criterion(discount))
        self.chain.require_finite(rewards * scope, mdp.by_state(policy.ravel() * abs(mdp.rewards)))
        values, sizes = self.chain.precise_values(rewards * scope)
        self.rough = Valuation(values, sizes, np.zeros(len(values)), ROUNDING * sizes)

    @cached_property
    def fine(self) -> Valuation:
        """With twice the digits in the differences between states, from the value of the rough one's residuals."""
        residuals = self.mdp.by_state(self.policy.ravel() * advantages(self.mdp, self.discount, self.rough)[0])
        corrections, sizes = self.chain.precise_values(residuals * self.scope)
        return self.rough._replace(corrections=corrections, errors=ROUNDING * sizes)


@kernel
def _advantages(mdp: Any, first_rows: Array, discount: float, valuation: Valuation, out: Array, noise: Array) -> None:
    """Sums differences between values, so that a rare change of state is not lost beside the value that stays."""
    indptr, indices, probabilities, rewards = mdp
    values, _, corrections, errors = valuation
    for state in range(len(values)):
        for row in range(first_rows[state], first_rows[state + 1]):
            total, size, unsure = rewards[row], abs(rewards[row]), 0.0
            for entry in range(indptr[row], indptr[row + 1]):
                target, probability = indices[entry], probabilities[entry]
                step = (values[target] - values[state]) + (corrections[target] - corrections[state])
                fading = (1 - discount) * (values[state] + corrections[state])
                total += probability * (discount * step - fading)
                size += probability * (abs(step) + abs(fading))
                unsure += probability * (errors[target] + errors[state]) * (target != state)
            out[row], noise[row] = total, ROUNDING * size + unsure


def advantages(mdp: MDP, discount: float, valuation: Valuation) -> tuple[Array, Array]:
    """(P * A,) Q - V for each action, weighted as its row is; and how far rounding may have moved that."""
    out, noise = np.empty((2, len(mdp.rewards)))
    _advantages(mdp.arrays(), mdp.first_points * mdp.action_count, discount, valuation, out, noise)
    return out, noise


def best_switches(mdp: MDP, policy: Array, advantage: Array, noise: Array) -> tuple[Array, Array]:
    """The (P, groups) gain of each group's surest action, and the (P, A) policy that takes those that surely gain."""
    advantage, noise, states = advantage.reshape(policy.shape), noise.reshape(policy.shape), mdp.point_states()
    present, unsure = (np.add.reduceat(policy * own, mdp.groups[:-1], axis=1) for own in (advantage, noise))
    # A state's present advantages sum to 0, so the other groups' give this one's too, and may give it more closely.
    rest, rest_unsure = (np.bincount(states, own.sum(1))[states, None] - own for own in (present, unsure))
    bar = np.where(rest_unsure < unsure, abs(rest_unsure) - rest, present + unsure)
    gains, improved = np.empty_like(bar), policy.copy()
    for group, (first, last) in enumerate(itertools.pairwise(mdp.groups)):
        sure = (advantage - noise)[:, first:last]
        gains[:, group] = np.maximum(sure.max(1) - bar[:, group], 0)
        better = np.flatnonzero(gains[:, group] > 0)
        improved[better, first:last] = np.arange(last - first) == sure[better].argmax(1)[:, None]
    return gains, improved
