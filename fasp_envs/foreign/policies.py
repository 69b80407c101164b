"""Whatever a user calls a policy, as one agent's in a foreign environment."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fasp_envs.foreign.environment import ForeignEnv
from fasp_envs.policies.features import FeaturePolicy
from fasp_envs.policies.forms import PolicyForm, by_agent
from fasp_envs.policies.predict import takes_masks
from fasp_envs.policies.probabilities import checked_rows
from fasp_envs.policies.repeatability import generators_of
from fasp_envs.policies.sb3 import may_have_lost_normalizer
from fasp_envs.policies.sb3_network import SB3Network, is_readable, normalised, undisturbed
from fasp_envs.policies.wrappers import is_normalizer, layers
from fasp_envs.tabular.masks import uniform_legal
from fasp_envs.util.checks import check_choice
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array


class Reactive:
    """`compute` takes n observations and their (n, actions) masks."""

    def __init__(self, agent: str, compute: Callable[[Sequence[Any], Array], Any]) -> None:
        self.agent, self.compute = agent, compute

    def probabilities(self, observations: Sequence[Any], masks: Array) -> Array:
        return checked_rows(self.compute(observations, masks), masks.shape, f"{self.agent}'s policy")

    def begin(self, generator: np.random.Generator) -> None:
        """Start an episode."""

    def act(self, observation: Any, mask: Array, generator: np.random.Generator) -> int:
        """An action's index."""
        totals = self.probabilities([observation], mask[None])[0].cumsum()
        return int(totals.searchsorted(generator.random() * totals[-1], "right"))

    def hear(self, actions: Mapping[str, Any]) -> None:
        """Be told the joint action."""


class Predicting:
    """Anything with SB3's `predict`. One that adapts plays each episode as a fresh copy."""

    def __init__(self, agent: str, model: Any, normalizer: Any, first: int) -> None:
        self.agent, self.source, self.normalizer, self.first = agent, model, normalizer, first
        self.takes_masks = takes_masks(model)

    def begin(self, generator: np.random.Generator) -> None:
        self.model = copy.deepcopy(self.source) if hasattr(self.source, "observe") else self.source
        self.state, self.is_first, self.shown = None, True, None
        if hasattr(self.model, "seating"):  # one of our own
            self.model.reseed(int(generator.integers(2**63)))

    def act(self, observation: Any, mask: Array, generator: np.random.Generator) -> int:
        model, self.shown = self.model, normalised(self.normalizer, observation)
        if hasattr(model, "seating"):
            return int(model.predict(self.shown)[0]) - self.first
        given = {"state": self.state, "episode_start": np.array([self.is_first]), "deterministic": False}
        with generators_of(model).seeded(int(generator.integers(2**31))), undisturbed(getattr(model, "policy", model)):
            action, self.state = model.predict(
                self.shown, **given, **({"action_masks": mask} if self.takes_masks else {})
            )
        self.is_first = False
        return int(np.asarray(action).item()) - self.first

    def hear(self, actions: Mapping[str, Any]) -> None:
        if hasattr(self.model, "observe"):
            self.model.observe(self.shown, actions)


def seat_foreign(env: ForeignEnv, policy: Any, seat: int) -> Reactive | Predicting:
    agent, count, first = env.agents[seat], env.action_counts[seat], env.firsts[seat]
    if (each := by_agent(policy)) is not None:
        for name in each:
            check_choice("agent", name, env.agents)
        if agent not in each:
            raise PolicyError(f"there is no policy for {agent}")
        return seat_foreign(env, each[agent], seat)
    if isinstance(policy, str) and policy == "random":
        return Reactive(agent, _random)
    form = FeaturePolicy(policy) if hasattr(policy, "predict") else policy
    if isinstance(form, FeaturePolicy) and form.stacking is None:
        return _model(env, form, seat) if hasattr(form.source, "predict") else Reactive(agent, _OfFeatures(form))
    if callable(policy) and not isinstance(policy, PolicyForm) and not hasattr(policy, "parameters"):
        return Reactive(agent, _OfObservation(policy, count, first))
    raise PolicyError(
        f"in {env.name}, a policy is 'random', a function of an observation, fasp.policy(network), or has `predict`; "
        f"{agent} was given {type(policy).__name__}"
    )


def _random(observations: Sequence[Any], masks: Array) -> Array:
    return uniform_legal(masks)


class _OfObservation:
    """A function that gives probabilities, or an action."""

    def __init__(self, function: Callable[[Any], Any], count: int, first: int) -> None:
        self.function, self.actions = function, np.arange(first, first + count)

    def __call__(self, observations: Sequence[Any], masks: Array) -> Any:
        rows = [self.function(observation) for observation in observations]
        return [1.0 * (self.actions == row) if np.ndim(row) == 0 else row for row in rows]


class _OfFeatures:
    def __init__(self, form: FeaturePolicy) -> None:
        self.form = form

    def __call__(self, observations: Sequence[Any], masks: Array) -> Any:
        seen = [own["observation"] if isinstance(own, Mapping) else own for own in observations]
        given = np.array(seen, np.float32).reshape(len(seen), -1), *[masks] * self.form.takes_masks
        rows = checked_rows(self.form.call(*given), masks.shape, "the policy's output")
        return uniform_legal(rows * masks) if self.form.masked else rows


class _OfNetwork:
    def __init__(self, network: SB3Network) -> None:
        self.network, self.is_masked = network, takes_masks(network.network)

    def __call__(self, observations: Sequence[Any], masks: Array) -> Array:
        return self.network(stacked(observations), masks if self.is_masked else None)


def stacked(observations: Sequence[Any]) -> Any:
    """As a batch for SB3."""
    first = observations[0]
    return (
        {key: np.array([own[key] for own in observations]) for key in first}
        if isinstance(first, Mapping)
        else np.array(observations)
    )


def _model(env: ForeignEnv, form: FeaturePolicy, seat: int) -> Reactive | Predicting:
    model, agent = form.source, env.agents[seat]
    if hasattr(model, "seating") and model.seating.agents != (agent,):
        raise PolicyError(f"this policy was made for {', '.join(model.seating.agents)}, not for {agent}")
    network = getattr(model, "policy", model)
    if not hasattr(network, "obs_to_tensor"):
        return Predicting(agent, model, form.normalizer or None, env.firsts[seat])
    found = foreign_network(env, form, seat, env.action_counts[seat])
    if is_readable(model) and not hasattr(network, "lstm_actor"):
        return Reactive(agent, _OfNetwork(found))
    return Predicting(agent, model, found.normalizer, env.firsts[seat])


def foreign_network(env: ForeignEnv, form: FeaturePolicy, seat: int, actions: int) -> SB3Network:
    """An SB3 model that takes an agent's observations and has so many actions, with what lay between."""
    model, given, space = form.source, form.normalizer, env.spaces[seat]
    if getattr(model.action_space, "n", None) != actions:
        raise PolicyError(f"this model's actions are {model.action_space}, but {env.agents[seat]} needs {actions}")
    if not callable(given) and _outline(model.observation_space) != _outline(space):
        raise PolicyError(f"this model observes {model.observation_space}, but {env.agents[seat]} observes {space}")
    if given is None:
        trained_in = list(layers(getattr(model, "env", None)))
        given = next((layer for layer in trained_in if is_normalizer(layer)), None)
        if given is None and may_have_lost_normalizer(model):
            raise PolicyError(
                "this model may have been trained under VecNormalize, and would play wrongly without it; "
                "pass fasp.policy(model, normalizer=...) with that, or with False if there was none"
            )
    return SB3Network(getattr(model, "policy", model), given if getattr(given, "norm_obs", given) else None)


def _outline(space: Any) -> Any:
    parts = getattr(space, "spaces", None)
    return (
        {key: _outline(own) for key, own in parts.items()}
        if isinstance(parts, Mapping)
        else (space.shape, np.ravel(getattr(space, "n", 0)).tolist())
    )
