"""Sources of joint-action values, and their common form: a function from a batch of observations."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fasp_envs as fasp
from fasp_agents.coordination.perception import Perception
from fasp_envs.analysis.observability import deciding_states
from fasp_envs.catalogue import GameLike
from fasp_envs.model.dice import streams
from fasp_envs.model.options import whole
from fasp_envs.model.types import Array
from fasp_envs.policies.behaviours import Function
from fasp_envs.policies.lens import Sight
from fasp_envs.policies.resolve import resolve
from fasp_envs.policies.trained import Reader
from fasp_envs.simulation.simulator import Simulator
from fasp_envs.simulation.table_rules import rules_of


class Values:
    """Takes a payoff array, a solution or its `q`, a learner, a function of one observation, or an SB3 model."""

    def __init__(self, source: Any, perception: Perception) -> None:
        self.perception, self.joint_count = perception, math.prod(perception.counts)
        source = getattr(source, "q", source)
        model = getattr(source, "source", source)  # inside fasp.policy
        self.read: Callable[[Any], Any]
        if hasattr(model, "predict"):
            if perception.game is None:
                raise ValueError("an SB3 model needs one of this package's games; elsewhere, wrap it in a function")
            source = (
                _QNetwork(source, perception.game) if hasattr(model, "q_net") else Lookahead(source, perception.game)
            )
        self.is_exact = bool(getattr(source, "is_exact", not callable(source)))
        if hasattr(source, "is_exact"):
            self.read = partial(source, agent=perception.agent)
        elif callable(source):
            self.read = partial(_one_by_one, source)
        else:
            table = np.array(source, float)
            is_constant = table.shape in (perception.counts, (self.joint_count,))
            if not is_constant and table.shape[1:] not in (perception.counts, (self.joint_count,)):
                raise ValueError(
                    f"values must have shape {perception.counts}, or that for each observation, not {table.shape}"
                )
            if (
                not is_constant
                and perception.game
                and len(table) != perception.game.observation_counts[perception.seat]
            ):
                raise ValueError(
                    f"values of shape {table.shape} do not have a row for each of {perception.agent}'s observations"
                )
            if not np.isfinite(table).all():
                raise ValueError("the values hold NaN or an infinity")
            self.read = partial(_constant, table[None]) if is_constant else partial(_by_index, table, perception)

    def __call__(self, batch: Any) -> Array:
        values = np.asarray(self.read(batch), float)
        if values.shape[1:] not in (self.perception.counts, (self.joint_count,)) or len(values) != len(batch):
            raise ValueError(
                f"an observation's values must have shape {self.perception.counts}, not {values.shape[1:]}"
            )
        return np.ascontiguousarray(values.reshape(len(values), -1))

    def __deepcopy__(self, memo: Any) -> "Values":
        return self  # a copy of an agent has its own history, and the same source


def _one_by_one(function: Callable[[Any], Any], batch: Any) -> Any:
    return [function(observation) for observation in batch]


def _constant(table: Array, batch: Any) -> Array:
    return table.repeat(len(batch), axis=0)


def _by_index(table: Array, perception: Perception, batch: Array) -> Array:
    return table.take(perception.indices(batch), axis=0)


class _ModelValues:
    is_exact = False

    def __init__(self, model: Any, game: GameLike) -> None:
        self.game = fasp.game(game)
        behaviour = resolve(self.game, model)[0].behaviour
        if not isinstance(behaviour, Function) or not isinstance(behaviour.compute, Reader):
            raise ValueError("this model has no values that can be read")
        self.reader, self.lens = behaviour.compute, behaviour.lens

    def _output(self, head: Callable[[Any], Any], observations: Any) -> Array:
        return np.asarray(head(self.reader.tensor(observations)).detach().cpu().numpy())


class _QNetwork(_ModelValues):
    def __call__(self, batch: Array, agent: str) -> Array:
        game = self.game
        if len(self.lens.seats) < len(game.agents) or not game.shares_observation:
            raise ValueError(
                "a DQN gives joint-action values only if it was trained with seat='all', and all see the same"
            )
        if game.is_listable:
            indices = batch if batch.ndim == 1 else game.indices_of(agent, batch)
            sight = Sight(indices[:, None].repeat(len(game.agents), axis=1))
        else:
            features = np.stack([game.translate(batch, agent, other) for other in game.agents], axis=1)
            sight = Sight(np.zeros((len(batch), 0)), features, self.lens.seats)
        return self._output(self.reader.network.q_net, self.lens.observe(sight))


class Lookahead(_ModelValues):
    """Joint-action values from one step of lookahead on a critic, such as PPO's: reward + discount * critic.

    The step is summed exactly in a finite game, and from `samples` draws in a continuous one. The critic is read
    afresh at each call.
    """

    def __init__(self, model: Any, game: GameLike, samples: int = 16) -> None:
        super().__init__(model, game)
        self.samples = whole("samples", samples, 1)
        self.unit = getattr(getattr(model, "source", model), "reward_unit", 1.0)
        if self.game.is_listable and self.game.derived(deciding_states) is None:
            raise ValueError(f"lookahead needs the state, and {self.game.name} is not fully observed")

    def _critic(self, sight: Sight) -> Array:
        values = self._output(self.reader.network.predict_values, self.lens.observe(sight))[:, 0]
        normalizer = self.reader.normalizer
        return np.asarray(self.unit * (values if normalizer is None else normalizer.unnormalize_reward(values)))

    def __call__(self, batch: Array, agent: str) -> Array:
        game, seat = self.game, self.game.seat(agent)
        standing = game.derived(deciding_states) if game.is_listable else None
        if standing is None:
            return self._sampled(batch, seat)
        tables = game.tables()
        steps = tables.entries(tables.rows(standing[seat][batch if batch.ndim == 1 else game.indices_of(agent, batch)]))
        reached, which = np.unique(steps.following, return_inverse=True)
        later = (
            self._critic(Sight(tables.signals[tables.sensing.columns[tables.sensing.starts[reached]]]))
            * ~tables.terminal[reached]
        )
        worth = game.payoffs[steps.outcomes, seat] + game.discount * later[which]
        return np.bincount(steps.rows, steps.probabilities * worth).reshape(len(batch), -1)

    def _sampled(self, batch: Array, seat: int) -> Array:
        """Every joint action meets the same noise, so that their differences are not lost in it."""
        game, trials = self.game, self.game.moves.count * self.samples
        simulator = Simulator(game, len(batch) * trials, range(len(game.agents)))
        simulator.copies.dice[:] = np.tile(streams(0, self.samples), (simulator.count // self.samples, 1))
        simulator.place(
            np.array([rules_of(game).vector(game.state_shown(row)) for row in batch]).repeat(trials, axis=0)
        )
        simulator.step(np.tile(game.moves.actions.repeat(self.samples, axis=0), (len(batch), 1)))
        out = simulator.out
        later = self._critic(Sight(simulator.copies.seen, out.features, simulator.players)) * ~out.terminated
        return np.asarray((out.rewards[:, seat] + game.discount * later).reshape(len(batch), -1, self.samples).mean(2))
