"""An SB3 network as a policy. It is read through its attributes, so that this package never imports torch."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasp_envs.policies.network import Network, NetworkPolicy
from fasp_envs.policies.observations import ObservationBatch, ObservationSpec
from fasp_envs.policies.repeatability import AGREEMENT, PROBES
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array

LIBRARIES = ("stable_baselines3.", "sb3_contrib.")


def _is_inherited(owner: Any, method: str) -> bool:
    """Whether a method is SB3's own, and not a user's."""
    return str(getattr(getattr(owner, method, None), "__module__", "")).startswith(LIBRARIES)


def is_readable(model: Any) -> bool:
    """Whether a model is an SB3 one that acts as its library does, so that its probabilities are known."""
    network = getattr(model, "policy", model)
    acts_so = _is_inherited(model, "predict") and _is_inherited(network, "predict")
    plays_so = _is_inherited(network, "forward") or not hasattr(network, "lstm_actor")
    return acts_so and plays_so and _is_inherited(network, "_predict")


def normalised(normalizer: Any, observations: Any) -> Any:
    """Through a VecNormalize, a function or None."""
    return observations if normalizer is None else getattr(normalizer, "normalize_obs", normalizer)(observations)


def scaling_of(normalizer: Any) -> Array | None:
    """A VecNormalize as `scaled` takes it."""
    if normalizer is None:
        return None
    deviation = np.sqrt(normalizer.obs_rms.var + normalizer.epsilon)
    return np.array([normalizer.obs_rms.mean, deviation, np.full_like(deviation, normalizer.clip_obs)]).reshape(3, -1)


@contextlib.contextmanager
def undisturbed(network: Any) -> Iterator[None]:
    """Run a torch network for evaluation, and leave it as it was. Any other object is left alone."""
    if not hasattr(network, "modules"):
        yield
        return
    modes = [(layer, layer.training) for layer in network.modules()]
    distribution = getattr(getattr(network, "action_dist", None), "__dict__", {})
    before = dict(distribution)
    try:
        for layer, _ in modes:
            vars(layer)["training"] = False  # torch's own setter is slow
        with sys.modules["torch"].no_grad():
            yield
    finally:
        for layer, mode in modes:
            vars(layer)["training"] = mode
        distribution.clear()
        distribution.update(before)


@dataclass(frozen=True)
class SB3Network:
    """An SB3 policy's action distribution. One that has none, such as a Q-network, is greedy."""

    network: Any
    normalizer: Any
    shape: tuple[int, ...] | None = None  # that of the model's observation, if it is given flat

    def output(self, head: Callable[[Any], Any], observations: Any) -> Array:
        """What a function of the network's input gives."""
        observations = observations if self.shape is None else observations.reshape(-1, *self.shape)
        with undisturbed(self.network):
            return np.asarray(head(self.network.obs_to_tensor(normalised(self.normalizer, observations))[0]).cpu())

    def weights(self) -> list[bytes] | None:
        """All that its output depends on; or None if a user's own code, which might read anything, has a part in it."""
        found, layers = [], [self.network]
        for layer in layers:  # the list grows as it is read, which is many times quicker than `parameters()`
            if not type(layer).__module__.startswith((*LIBRARIES, "torch.", "fasp_agents.")):
                return None
            layers += layer._modules.values()
            for tensor in (*layer._parameters.values(), *layer._buffers.values()):
                found.append(b"" if tensor is None else tensor.numpy(force=True).tobytes())
        if self.normalizer is None:
            return found
        moments = getattr(self.normalizer, "obs_rms", None)
        return [*found, moments.mean.tobytes(), moments.var.tobytes()] if hasattr(moments, "var") else None  # type: ignore[union-attr]

    def __call__(self, observations: Any, masks: Array | None = None) -> Array:
        if hasattr(self.network, "get_distribution"):
            return self.output(
                lambda inputs: self._probabilities(inputs, () if masks is None else (masks,)), observations
            )
        best = self.output(lambda inputs: self.network._predict(inputs, deterministic=True), observations)
        return np.asarray(np.eye(self.network.action_space.n)[best])

    def _probabilities(self, inputs: Any, masks: tuple[Array, ...]) -> Any:
        distribution = self.network.get_distribution(inputs, *masks)
        heads = getattr(distribution, "distributions", None) or distribution.distribution
        rows = sys.modules["torch"].hstack([head.probs for head in (heads if isinstance(heads, list) else [heads])])
        if not _is_inherited(self.network, "forward"):  # which is what it plays by in training
            best = distribution.mode()
            expected = distribution.log_prob(best)
            actions, _, found = self.network(inputs, True, *masks)
            if (actions != best).any() or (found - expected).abs().max() > AGREEMENT:
                raise PolicyError("this network's forward and get_distribution disagree; override both alike")
        return rows

    def as_network(self, obs_spec: ObservationSpec) -> Network:
        """The same function in numpy, for SB3's MlpPolicy on features."""
        try:
            network = self.copy(obs_spec)
            low, high = obs_spec.spec.feature_range
            features = np.random.default_rng(0).uniform(low, high, (PROBES, obs_spec.width)).astype(np.float32)
            differing = abs(network(features) - self(features)).max(1) > AGREEMENT
        except AttributeError, KeyError, TypeError, ValueError:
            differing = np.ones(1, bool)
        if obs_spec.mode != "features" or differing.sum() > (len(differing) > 1 and network.greedy):  # one may be a tie
            raise PolicyError("here only an MlpPolicy on features, with Tanh or ReLU, can be saved without pickle")
        return network

    def copy(self, obs_spec: ObservationSpec) -> Network:
        source, greedy = self.network, not hasattr(self.network, "get_distribution")
        if not greedy:
            modules = [*source.mlp_extractor.policy_net, source.action_net]
        elif hasattr(source, "quantile_net"):
            modules = list(source.quantile_net.quantile_net)
        else:
            modules = list(source.q_net.q_net if hasattr(source, "q_net") else source.action_net)
        activation = type(modules[1]).__name__ if len(modules) > 1 else "ReLU"
        layers = [_weights(layer) for layer in modules[::2]]
        if hasattr(source, "quantile_net"):
            layers[-1] = tuple(own.reshape(*own.shape[:-1], source.n_quantiles, -1).mean(-2) for own in layers[-1])
        heads = (len(layers[-1][1]),) if obs_spec.is_flat else obs_spec.action_counts
        return Network(tuple(layers), activation, heads, greedy, scaling_of(self.normalizer))


def _weights(layer: Any) -> Any:
    weights = layer.weight.numpy(force=True).T.copy()
    biases = np.zeros(weights.shape[1], np.float32) if layer.bias is None else layer.bias.numpy(force=True).copy()
    return weights, biases


@dataclass(eq=False)
class SB3Policy(NetworkPolicy):
    compute: SB3Network

    _known: tuple[list[bytes], Array] | None = None  # its weights, and what they gave for each observation or else NaN

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        """In play, an observation's row is kept for as long as the weights stay as they are."""
        is_kept = len(batch.envs) and self.has_few_observations and not (self.is_centralised or self.needs_histories)
        weights = self.compute.weights() if is_kept else None
        if weights is None:
            return super().probabilities(state, batch)
        if self._known is None or self._known[0] != weights:
            self._known = weights, np.full((self.obs_spec.count, *self.action_counts), np.nan)
        table, indices = self._known[1], self.obs_spec.index(batch)
        if len(new := np.flatnonzero(np.isnan(table[indices, 0]))):
            table[indices[new]] = super().probabilities(state[new], batch.rows(new))
        return table.take(indices, axis=0)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": None}

    def as_network(self) -> Network:
        return self.compute.as_network(self.obs_spec)

    def q_values(self, batch: ObservationBatch) -> Array:
        """(n, joint actions), from a Q-network."""
        return self.compute.output(self.compute.network.q_net, self.obs_spec.observe(batch))

    def state_values(self, batch: ObservationBatch) -> Array:
        """(n,) from a critic, in the units of the rewards before any normaliser."""
        values = self.compute.output(self.compute.network.predict_values, self.obs_spec.observe(batch))[:, 0]
        normalizer = self.compute.normalizer
        return np.asarray(normalizer.unnormalize_reward(values) if hasattr(normalizer, "norm_obs") else values)
