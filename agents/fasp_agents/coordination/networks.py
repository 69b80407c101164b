"""Joint-action values that are read from an SB3 model's Q-network or critic, afresh at each call."""

from typing import Any

from fasp_agents.coordination.perception import Perception
from fasp_envs import GameLike, PolicyLike
from fasp_envs.toolkit.basics import Array, check_integer
from fasp_envs.toolkit.games import (
    FeaturePolicy,
    SB3Policy,
    as_everyone_sees,
    foreign_network,
    is_fully_observed,
    lookahead,
    seat_policies,
    spec_of,
    stacked,
)


def has_joint_q_network(source: Any, perception: Perception) -> bool:
    """Whether it is a DQN with an output for each joint action."""
    model = getattr(source, "source", source)  # inside fasp.policy
    return hasattr(model, "q_net") and getattr(model.action_space, "n", None) == perception.moves.count


class _ModelValues:
    is_exact = False

    def __init__(self, model: PolicyLike, game: GameLike) -> None:
        self.spec = spec_of(game)
        policy = seat_policies(self.spec, model)[0]
        if not isinstance(policy, SB3Policy):
            raise ValueError("this model has no values that can be read")
        self.policy = policy


class QNetwork(_ModelValues):
    def __init__(self, model: PolicyLike, game: GameLike) -> None:
        super().__init__(model, game)
        if len(self.policy.observed_seats) < len(self.spec.agents) or not self.spec.shares_observation:
            raise ValueError(
                "a DQN gives joint-action values only if it was trained with seat='all', and all see the same"
            )

    def __call__(self, batch: Array, agent: str) -> Array:
        return self.policy.q_values(as_everyone_sees(self.spec, agent, batch))


class ForeignQNetwork:
    """One that was trained on an agent's observations in an environment that is not ours."""

    is_exact = False

    def __init__(self, model: Any, perception: Perception) -> None:
        assert perception.env is not None
        form = model if isinstance(model, FeaturePolicy) else FeaturePolicy(model)
        self.network = foreign_network(perception.env, form, perception.seat, perception.moves.count)

    def __call__(self, batch: Any, agent: str) -> Array:
        return self.network.output(self.network.network.q_net, stacked(batch))


class Lookahead(_ModelValues):
    """Joint-action values from one step of lookahead on a critic: Q(s, a) = E[r + discount * V(s')].

    The critic is read afresh at each call. Call it with a batch of an agent's observations and that agent's name,
    or give it to `BAP` or `ABAP`.

    Args:
        model: an SB3 actor-critic, such as PPO.
        game: a fully observed simultaneous game.
        samples: draws of the step in a continuous game. In a finite one it is summed exactly.

    Raises:
        ValueError: the model has no critic, or the game is not fully observed.

    Example:
        >>> from fasp_agents.sb3 import train
        >>> model = train("ppo", "Climbing", steps=1).models["player_0"]
        >>> Lookahead(model, "Climbing")(fasp.game("Climbing").features("player_0"), "player_0").shape
        (1, 9)
    """

    def __init__(self, model: PolicyLike, game: GameLike, samples: int = 16) -> None:
        super().__init__(model, game)
        self.samples = check_integer("samples", samples, 1)
        self.unit = getattr(getattr(model, "source", model), "reward_unit", 1.0)
        if self.spec.has_finite_observations and not is_fully_observed(self.spec):
            raise ValueError(f"lookahead needs the state, and {self.spec.name} is not fully observed")

    def __call__(self, batch: Array, agent: str) -> Array:
        return lookahead(self.spec, agent, batch, lambda seen: self.unit * self.policy.state_values(seen), self.samples)
