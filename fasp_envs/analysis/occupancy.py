"""Where play goes under fixed policies."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasp_envs.analysis.induced import Choice, InducedGame
from fasp_envs.analysis.sequences import needs_sequence_form, values_in_sequence_form, why_no_sequence_form
from fasp_envs.analysis.structure import equivalent_game
from fasp_envs.model.scenarios import Measure, Scenario, measure_weights
from fasp_envs.model.spec import GameSpec
from fasp_envs.model.tree import tree_of
from fasp_envs.policies.base import Policy
from fasp_envs.solvers.criterion import PRECISION, TOLERANCE, Criterion
from fasp_envs.stochastic.maps import StochasticFunction
from fasp_envs.tabular.clock import Clock
from fasp_envs.util.errors import DivergenceError, TooLargeError
from fasp_envs.util.types import Array, Label


class Occupancy:
    """How much weight play gives to each state and transition: d = Σ_t discount^t P(s_t = ·). See `fasp.occupancy`.

    It is solved once. The value of any measure is then a dot product.

    Example:
        >>> solved = fasp.occupancy("Boutilier", "optimal", discount=0.5)
        >>> round(float(solved.states.sum()), 9), round(solved.value(lambda state: state == "s4"), 3)
        (2.0, 0.571)
    """

    def __init__(self, induced: InducedGame, criterion: Criterion, choices: Sequence[Choice] | None = None) -> None:
        self.spec, self._induced = induced.spec, induced
        self._joint_policy = induced.joint_policy(induced.choices if choices is None else choices)
        self.chain = induced.chain(self._joint_policy, criterion)

    @cached_property
    def states(self) -> Array:
        """(states,) the discounted number of steps taken from each of `game.tables()`, or their long-run share."""
        visits = self.chain.visits * ~self._induced.tables.terminal
        return np.bincount(self._induced.origins, visits, self.spec.tables().size)

    @property
    def moves(self) -> Array:
        """(states, moves): the same for each move."""
        tables, induced = self.spec.tables(), self._induced
        made = (self.chain.visits * ~induced.tables.terminal)[:, None] * self._joint_policy
        return np.column_stack([np.bincount(induced.origins, own, tables.size) for own in made.T])

    def _flows(self, visits: Array) -> Array:
        """(reward ids,) the weight of each."""
        return np.asarray((visits[:, None] * self._joint_policy).ravel() @ self._induced.tables.outcome_matrix)

    @cached_property
    def _swept_flows(self) -> Array:
        return self._flows(self.chain.visits)

    @cached_property
    def _precise_flows(self) -> Array:
        return self._flows(self.chain.precise_visits)

    def _needs_precision(self, size: float, largest: float) -> bool:
        """Whether the sweeps' error, were it all on the largest reward, could show beside what play reaches."""
        criterion = self.chain.criterion
        error = criterion.precision / (1 - criterion.discount) * largest if self.chain.is_swept else 0
        return criterion.precision <= PRECISION and error > TOLERANCE * size

    def state_rewards(self, weights: Array) -> Array:
        """(states,) the expected reward of a step from each, given (measures,) weights."""
        return np.asarray(np.einsum("sm,sm->s", self._joint_policy, self._induced.rewards(weights)))

    def weigh(self, weights: Array) -> float:
        """The value of the reward that has these (measures,) weights."""
        return self.weigh_with_size(weights)[0]

    def weigh_with_size(self, weights: Array) -> tuple[float, float]:
        """That value, and the one of the absolute rewards, beside which it is right."""
        if self.chain.criterion.is_endless:
            sizes = np.einsum("sm,sm->s", self._joint_policy, self._induced.reward_sizes(weights))
            self.chain.require_finite(self.state_rewards(weights), sizes)
        rewards, flows = (self._induced.tables.measures * weights).sum(1), self._swept_flows
        amounts: Array = abs(rewards)
        size = float(flows @ amounts)
        if self._needs_precision(size, amounts.max()) and self._needs_precision(size, amounts[self._paid].max()):
            flows = self._precise_flows
        return float(flows @ rewards), float(flows @ amounts)

    @cached_property
    def _paid(self) -> Array:
        """(reward ids,) flags: those that the policies are paid in any state."""
        return self._flows(np.ones(len(self._joint_policy))) > 0

    def value(self, measure: Measure | Callable[[Label], Any] | ArrayLike) -> float:
        """The value of a measure's name, of weights over names, or of a new measure of the state reached.

        A new measure is a function of the state's label, a `StochasticFunction`, or a (states,) array.
        """
        if isinstance(measure, str | Mapping):
            return self.weigh(measure_weights(measure, self.spec.measure_names))
        states = self.spec.tables().states
        if isinstance(measure, StochasticFunction):
            measure = [measure(state).mean() for state in states]
        on_arrival = np.array([measure(state) for state in states] if callable(measure) else measure, float)
        if on_arrival.shape != (len(states),) or not np.isfinite(on_arrival).all():
            raise ValueError(f"a measure of states needs a finite number for each of the {len(states)} states")
        on_arrival, live = on_arrival[self._induced.origins], ~self._induced.tables.terminal
        rewards, sizes = (self.chain.matrix @ own * live for own in (on_arrival, abs(on_arrival)))
        self.chain.require_finite(rewards, sizes)
        is_rough = self._needs_precision(self.chain.visits @ sizes, sizes.max())
        return float((self.chain.precise_visits if is_rough else self.chain.visits) @ rewards)

    def values(self, rewards: Scenario | None = None) -> dict[str, float]:
        """Each agent's value, under the game's own rewards or under another scenario."""
        spec = self.spec
        weights = spec.reward_weights if rewards is None else rewards.weights(spec.agents, spec.measure_names)
        return dict(zip(spec.agents, map(self.weigh, weights)))

    @cached_property
    def measures(self) -> dict[str, float]:
        """Each measure's value, without those whose undiscounted sum diverges."""
        totals = {}
        for name in self.spec.measure_names:
            with contextlib.suppress(DivergenceError):
                totals[name] = self.value(name)
        return totals


def occupancy_of(
    spec: GameSpec, policies: Sequence[Policy], criterion: Criterion, clock: Clock | None = None
) -> Occupancy:
    """A memory that is an array may take finitely many values only until the horizon."""
    if criterion.horizon and any(policy.needs_histories for policy in policies):
        clock = Clock(criterion.horizon)
    return Occupancy(InducedGame(spec, policies, clock=clock), criterion)


def exact_values(spec: GameSpec, policies: Sequence[Policy], horizon: int | None = None) -> list[tuple[float, float]]:
    """Each seat's value and its size, under the game's own discount, given a policy for every seat."""
    if needs_sequence_form(spec, policies) and not why_no_sequence_form(tree_of(spec, horizon), policies):
        with contextlib.suppress(TooLargeError):  # the memories may be few, though the histories are many
            return values_in_sequence_form(tree_of(spec, horizon), policies, spec.reward_table)
    model, factor = equivalent_game(spec, horizon)
    solved = occupancy_of(model, policies, Criterion(model.discount, horizon))
    return [(factor * value, factor * size) for value, size in map(solved.weigh_with_size, model.reward_weights)]


def weights_of(spec: GameSpec, target: Measure | Sequence[str]) -> Array:
    """(measures,) weights: a measure's own, or those of the mean reward of an agent or of a group."""
    if isinstance(target, Mapping) or (isinstance(target, str) and target not in spec.agents):
        return measure_weights(target, spec.measure_names)
    return np.asarray(spec.reward_weights[list(spec.seats(target))].mean(0))
