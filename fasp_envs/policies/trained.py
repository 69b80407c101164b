"""Reading trained models through their attributes, so that this package never imports torch."""

import contextlib
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasp_envs.model.errors import PolicyError
from fasp_envs.model.game import Game
from fasp_envs.model.types import Array
from fasp_envs.policies.behaviours import Function, Part, Predictor
from fasp_envs.policies.forms import Seating
from fasp_envs.policies.lens import Lens
from fasp_envs.policies.network import ACTIVATIONS, Network


def seating_of(model: Any) -> Seating | None:
    """Our environments write it on the observation space, which SB3 keeps in a model and its archive."""
    found = getattr(model, "seating", None) or getattr(getattr(model, "observation_space", None), "seating", None)
    return None if found is None else Seating(tuple(found[0]), found[1])


def seat_model(model: Any, normalizer: Any, game: Game, seats: tuple[int, ...]) -> list[Part]:
    lens = _lens(model, game, seats)
    normalizer = _normalizer(model, normalizer, lens)
    network = getattr(model, "policy", model)
    if hasattr(network, "lstm_actor") or not (hasattr(network, "get_distribution") or hasattr(network, "q_net")):
        return [Part(seats, Predictor(model, lens, normalizer))]
    return seat_function(Reader(network, normalizer), lens, takes_masks(network))


def seat_function(compute: Any, lens: Lens, masked: bool) -> list[Part]:
    if lens.is_flat:
        return [Part(lens.seats, Function(compute, lens, masked))]
    return [Part((seat,), Function(compute, lens, masked, head)) for head, seat in enumerate(lens.seats)]


def takes_masks(model: Any) -> bool:
    return "action_masks" in inspect.signature(model.predict).parameters


def _lens(model: Any, game: Game, seats: tuple[int, ...]) -> Lens:
    space = getattr(model, "observation_space", None)
    if space is None:
        return Lens(game, seats)
    parts = getattr(space, "spaces", None)
    mode = "index" if hasattr(space, "n") else "masked" if isinstance(parts, dict) else "features"
    shape = (int(space.n),) if mode == "index" else (parts.get("observation", space) if parts else space).shape
    own, sizes = Lens(game, seats, mode), game.observation_counts if mode == "index" else game.feature_widths
    needed = own.count if mode == "index" else own.width
    if shape != (needed,) and (len(seats) > 1 or shape != (max(sizes),)):
        raise PolicyError(f"the model takes observations of size {shape}, but {game.name} gives {needed}")
    return Lens(game, seats, mode, shape[0])


def _normalizer(model: Any, given: Any, lens: Lens) -> Any:
    """The VecNormalize to read a model through. A model that may need one is refused without it."""
    if given is False:
        return None
    normalizer = getattr(model, "_vec_normalize_env", None) if given is None else given
    if normalizer is None and lens.mode != "index" and _may_be_normalised(model, lens):
        raise PolicyError(
            "this model may have been trained under VecNormalize, and a grade without it would be wrong; "
            "pass fasp.policy(model, normalizer=the_vec_normalize), or normalizer=False if it had none"
        )
    return normalizer if normalizer is not None and normalizer.norm_obs else None


def _may_be_normalised(model: Any, lens: Lens) -> bool:
    """SB3 keeps the last observation as the network saw it. It keeps an original one too under VecNormalize,
    but off-policy algorithms always do."""
    seen, game = getattr(model, "_last_obs", None), lens.game
    if getattr(model, "_last_original_obs", None) is None:
        return False
    if seen is None:  # it was given another environment since
        return True
    seen = (seen["observation"] if isinstance(seen, dict) else seen)[:1]
    if not game.is_listable:
        low, high = game.feature_range
        return not hasattr(model, "replay_buffer") or not low <= seen.min() <= seen.max() <= high
    for agent in game.agents:
        with contextlib.suppress(ValueError):
            game.indices_of(agent, seen)
            return False
    return True


@dataclass(frozen=True)
class Reader:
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
            law = self.network.get_distribution(tensor, *(() if masks is None else (masks.astype(bool),)))
            heads = getattr(law, "distributions", None) or law.distribution
            rows = np.hstack(
                [head.probs.detach().cpu().numpy() for head in (heads if isinstance(heads, list) else [heads])]
            )
        self.network.set_training_mode(was_training)
        return np.asarray(rows)

    def as_network(self, lens: Lens) -> Network:
        """The same function in numpy, for SB3's MlpPolicy on features."""
        source, greedy = self.network, hasattr(self.network, "q_net")
        modules = list(source.q_net.q_net) if greedy else [*source.mlp_extractor.policy_net, source.action_net]
        extractor = source.q_net.features_extractor if greedy else source.pi_features_extractor
        kinds = [type(module).__name__ for module in modules]
        activation = kinds[1] if len(kinds) > 1 else "ReLU"
        is_plain = kinds == (["Linear", activation] * len(kinds))[: len(kinds)] and activation in ACTIVATIONS
        if not is_plain or lens.mode != "features" or type(extractor).__name__ != "FlattenExtractor":
            raise PolicyError("here only an MlpPolicy on features, with Tanh or ReLU, can be saved without pickle")
        layers = tuple(
            (m.weight.detach().cpu().numpy().T.copy(), m.bias.detach().cpu().numpy().copy()) for m in modules[::2]
        )
        scaling = None
        if self.normalizer is not None:
            seen = self.normalizer.obs_rms
            deviation = np.sqrt(seen.var + self.normalizer.epsilon)
            scaling = np.array([seen.mean, deviation, np.full_like(deviation, self.normalizer.clip_obs)])
        return Network(
            layers, activation, (len(layers[-1][1]),) if lens.is_flat else lens.action_counts, greedy, scaling
        )
