"""What given policies are worth."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fasp_envs import catalogue
from fasp_envs.analysis.arena import Arena, Choice
from fasp_envs.analysis.chains import Criterion
from fasp_envs.analysis.profiles import seat_everyone
from fasp_envs.analysis.sampling import interval, sample_measures
from fasp_envs.model.errors import DivergenceError, PolicyError, TooLargeError
from fasp_envs.model.game import Game
from fasp_envs.model.maps import StochasticFunction
from fasp_envs.model.scenarios import Measure, Scenario, measure_weights
from fasp_envs.model.types import Array, Sparse
from fasp_envs.policies.behaviours import is_centralised

DEFAULT_EPISODES = 2000


@dataclass(frozen=True)
class Evaluation:
    values: dict[str, float]
    measures: dict[str, float]  # without those whose undiscounted sum diverges
    exact: bool
    intervals: dict[str, tuple[float, float]] | None = None  # 95%, where sampled
    episodes: int | None = None
    centralised: bool = False


class Occupancy:
    """How much weight play gives to each state and transition. It is solved once, for any measure."""

    def __init__(self, arena: Arena, choices: Sequence[Choice], criterion: Criterion) -> None:
        self.game, self._arena = arena.game, arena
        self._play = arena.play(choices)
        self.chain = arena.chain(self._play, criterion)

    @cached_property
    def states(self) -> Array:
        """The discounted number of steps taken from each state of `game.tables()`, or their long-run share."""
        visits = self.chain.visits * ~self._arena.tables.terminal
        return np.asarray(visits.reshape(-1, self._arena.memories).sum(1))

    @cached_property
    def _totals(self) -> Array:
        tables = self._arena.tables
        return np.asarray((self.chain.visits[:, None] * self._play).ravel() @ tables.outcome_matrix @ tables.measures)

    def state_rewards(self, weights: Array) -> Array:
        return np.asarray(np.einsum("sm,sm->s", self._play, self._arena.expected(weights)))

    def weigh(self, weights: Array) -> float:
        if self.chain.criterion.is_endless:
            self.chain.require_finite(self.state_rewards(weights))
        return float(self._totals @ weights)

    def value(self, measure: Any) -> float:
        """The value of a measure's name, of weights over names, or of a new measure of the state reached.

        A new measure is a function of the state's label, a `StochasticFunction`, or an array over states.
        """
        if isinstance(measure, str | Mapping):
            return self.weigh(measure_weights(measure, self.game.measure_names))
        states = self.game.tables().states
        if isinstance(measure, StochasticFunction):
            measure = [measure(state).mean() for state in states]
        on_arrival = np.array([measure(state) for state in states] if callable(measure) else measure, float)
        if on_arrival.shape != (len(states),) or not np.isfinite(on_arrival).all():
            raise ValueError(f"a measure of states needs a finite number for each of the {len(states)} states")
        rewards = self.chain.matrix @ on_arrival.repeat(self._arena.memories) * ~self._arena.tables.terminal
        self.chain.require_finite(rewards)
        return float(self.chain.visits @ rewards)

    def values(self, rewards: Scenario | None = None) -> dict[str, float]:
        """Each agent's value, under the game's own rewards or under another scenario."""
        game = self.game
        weights = game.reward_weights if rewards is None else rewards.weights(game.agents, game.measure_names)
        return dict(zip(game.agents, map(self.weigh, weights)))

    @cached_property
    def measures(self) -> dict[str, float]:
        totals = {}
        for name in self.game.measure_names:
            with contextlib.suppress(DivergenceError):
                totals[name] = self.value(name)
        return totals


def occupancy(
    game: catalogue.GameLike,
    policies: Any,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
) -> Occupancy:
    """Solve once for where play goes. Any measure's value is then a dot product."""
    game = catalogue.game(game)
    arena = Arena(game, seat_everyone(game, policies))
    return Occupancy(arena, arena.choices, Criterion.of(game.discount, discount, horizon, average))


def full_state_transitions(game: catalogue.GameLike, policies: Any) -> Sparse:
    """(states, states): the Markov chain that reactive policies induce (Definitions 4 and 7)."""
    solved = occupancy(game, policies)
    if solved.chain.matrix.shape[0] != solved.game.tables().size:
        raise PolicyError("policies with memory induce no chain over the game's own states")
    return solved.chain.matrix


def evaluate(
    game: catalogue.GameLike,
    policies: Any,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    episodes: int | None = None,
    seed: int | None = 0,
) -> Evaluation:
    """Each agent's value from the start: exact, unless `episodes` is given or the game has no tables.

    The discount and the horizon count every step, nature's too. `max_cycles` plays no part.
    """
    game = catalogue.game(game)
    parts, criterion = seat_everyone(game, policies), Criterion.of(game.discount, discount, horizon, average)
    centralised = any(map(is_centralised, parts))
    if episodes is None and has_tables(game):
        arena = Arena(game, parts)
        solved = Occupancy(arena, arena.choices, criterion)
        return Evaluation(solved.values(), solved.measures, exact=True, centralised=centralised)
    totals = sample_measures(game, parts, criterion, DEFAULT_EPISODES if episodes is None else episodes, seed)
    returns = dict(zip(game.agents, game.reward_weights @ totals.T))
    return Evaluation(
        {agent: float(own.mean()) for agent, own in returns.items()},
        dict(zip(game.measure_names, totals.mean(0).tolist())),
        exact=False,
        intervals={agent: interval(own) for agent, own in returns.items()},
        episodes=len(totals),
        centralised=centralised,
    )


def has_tables(game: Game) -> bool:
    """Whether the tables fit. A game that needs them to step raises if they do not."""
    try:
        game.tables()
    except TooLargeError:
        if game.rules is None:
            raise
        return False
    return True


def paid_to(game: Game, whom: Measure | Sequence[str]) -> Array:
    """Weights over the measures: a measure's own, or the mean reward of an agent or of a group."""
    if isinstance(whom, Mapping) or (isinstance(whom, str) and whom not in game.agents):
        return measure_weights(whom, game.measure_names)
    return np.asarray(game.reward_weights[list(seats_of(game, whom))].mean(0))


def seats_of(game: Game, agents: str | Sequence[str]) -> tuple[int, ...]:
    seats = tuple(sorted({game.seat(agent) for agent in ([agents] if isinstance(agents, str) else agents)}))
    if not seats:
        raise ValueError("name at least one agent")
    return seats
