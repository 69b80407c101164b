"""An SB3 network as a policy. It is read through its attributes, so that this package never imports torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasp_envs.policies.network import ACTIVATIONS, Network, NetworkPolicy
from fasp_envs.policies.observations import ObservationBatch, ObservationSpec
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array


@dataclass(frozen=True)
class SB3Network:
    """An SB3 policy's action distribution, which is greedy for a Q-network."""

    network: Any
    normalizer: Any

    def tensor(self, observations: Any) -> Any:
        self.network.set_training_mode(False)
        shown = observations if self.normalizer is None else self.normalizer.normalize_obs(observations)
        return self.network.obs_to_tensor(shown)[0]

    def __call__(self, observations: Any, masks: Array | None = None) -> Array:
        was_training = self.network.training
        tensor = self.tensor(observations)
        if hasattr(self.network, "q_net"):
            values = self.network.q_net(tensor).detach().cpu().numpy()
            rows = np.eye(values.shape[1])[values.argmax(1)]
        else:
            distribution = self.network.get_distribution(tensor, *(() if masks is None else (masks.astype(bool),)))
            heads = getattr(distribution, "distributions", None) or distribution.distribution
            rows = np.hstack(
                [head.probs.detach().cpu().numpy() for head in (heads if isinstance(heads, list) else [heads])]
            )
        self.network.set_training_mode(was_training)
        return np.asarray(rows)

    def as_network(self, obs_spec: ObservationSpec) -> Network:
        """The same function in numpy, for SB3's MlpPolicy on features."""
        source, greedy = self.network, hasattr(self.network, "q_net")
        modules = list(source.q_net.q_net) if greedy else [*source.mlp_extractor.policy_net, source.action_net]
        extractor = source.q_net.features_extractor if greedy else source.pi_features_extractor
        kinds = [type(module).__name__ for module in modules]
        activation = kinds[1] if len(kinds) > 1 else "ReLU"
        is_plain = kinds == (["Linear", activation] * len(kinds))[: len(kinds)] and activation in ACTIVATIONS
        if not is_plain or obs_spec.mode != "features" or type(extractor).__name__ != "FlattenExtractor":
            raise PolicyError("here only an MlpPolicy on features, with Tanh or ReLU, can be saved without pickle")
        layers = tuple(
            (m.weight.detach().cpu().numpy().T.copy(), m.bias.detach().cpu().numpy().copy()) for m in modules[::2]
        )
        scaling = None
        if self.normalizer is not None:
            last = self.normalizer.obs_rms
            deviation = np.sqrt(last.var + self.normalizer.epsilon)
            scaling = np.array([last.mean, deviation, np.full_like(deviation, self.normalizer.clip_obs)])
        return Network(
            layers, activation, (len(layers[-1][1]),) if obs_spec.is_flat else obs_spec.action_counts, greedy, scaling
        )


@dataclass(eq=False)
class SB3Policy(NetworkPolicy):
    compute: SB3Network

    def as_network(self) -> Network:
        return self.compute.as_network(self.obs_spec)

    def q_values(self, batch: ObservationBatch) -> Array:
        """(n, joint actions), from a Q-network."""
        return self._output(self.compute.network.q_net, batch)

    def state_values(self, batch: ObservationBatch) -> Array:
        """(n,) from a critic, in the units of the rewards before any normaliser."""
        values, normalizer = self._output(self.compute.network.predict_values, batch)[:, 0], self.compute.normalizer
        return np.asarray(values if normalizer is None else normalizer.unnormalize_reward(values))

    def _output(self, head: Callable[[Any], Any], batch: ObservationBatch) -> Array:
        return np.asarray(head(self.compute.tensor(self.obs_spec.observe(batch))).detach().cpu().numpy())
