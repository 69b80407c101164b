"""`with_history`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fasp_envs.catalogue import spec_of
from fasp_envs.model.derived import derive
from fasp_envs.model.game import Game, GameLike
from fasp_envs.policies.base import Policy
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.policies.product import with_memories
from fasp_envs.tabular.masks import uniform_legal, with_masked_rows
from fasp_envs.tabular.tables import Labels
from fasp_envs.util.checks import check_integer
from fasp_envs.util.csr import CSR, distinct_rows
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label


@dataclass(eq=False)
class _Recorder(Policy):
    """It takes any action. Its state is its last actions and the observations between, each plus 1, or else 0."""

    length: int

    has_numbered_states = True

    def __post_init__(self) -> None:
        self.state_size, masks = 2 * self.length - 1, self.spec.masks(self.spec.agents[self.seats[0]])
        self._table = uniform_legal(masks if self.spec.redraws_masked else np.ones_like(masks))

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        return np.asarray(self._table[batch.indices[:, self.seats[0]]])

    def next_state(self, state: Array, batch: ObservationBatch, actions: Array, uniforms: Array) -> Array:
        return np.column_stack([state, batch.indices[:, self.seats[0]] + 1, actions + 1])[:, 2:]


def with_history(game: GameLike, length: int) -> Game:
    """A game in which each agent sees its last observations and actions, from its own turns.

    A reactive policy for it is a policy with that much memory in the first game.

    Args:
        game: a finite game, an id or a model file.
        length: how many observations, the present one among them. Each comes with the action before it.

    Returns:
        The new game. A label is a tuple of up to `length` pairs `(action, observation)`, oldest first, in which an
        episode's first action is None. The features are each pair's one-hot action and features, with zeros for a
        pair that has not happened yet.

    Raises:
        TooLargeError: the histories are past `fasp.limits`.

    Example:
        >>> recalling = fasp.with_history("Tiger", 2)
        >>> (("listen", "hear-left"), ("listen", "hear-left")) in recalling.labels("player_0")
        True
    """
    spec, length = spec_of(game), check_integer("length", length, 1, 1000)
    seats = range(len(spec.agents))
    filling = (length - 1) * (len(seats) if spec.turn_taking else 1)
    product = with_memories(spec.tables(), [_Recorder(spec, (seat,), length) for seat in seats], True, filling)
    labels, features, masks, seen = [], [], [], []
    for seat, (agent, reader) in enumerate(zip(spec.agents, product.readers)):
        now = spec.tables().signals[product.signals, seat] + 1
        histories, own = distinct_rows(
            np.column_stack([reader.memories.array[product.memories[:, seat]].astype(int), now])
        )
        limits.check("entries", histories.size * spec.feature_widths[seat], "the histories' features need {} entries")
        parts = np.eye(spec.action_counts[seat], dtype=np.float32), spec.features(agent)
        parts = [np.vstack([0 * part[:1], part]) for part in parts] * length  # type: ignore[assignment]
        features.append(np.hstack([part[column] for part, column in zip(parts, histories.T)]))
        labels.append(Labels(histories, partial(_label, spec.action_labels[seat], spec.labels(agent))))
        masks.append(spec.masks(agent)[histories[:, -1] - 1])
        seen.append(own)
    signals, emitted = distinct_rows(np.column_stack(seen))
    states = Labels(np.column_stack([product.origins, *seen]), partial(_state, spec.tables().states, labels))
    tables = replace(product.tables, states=states, signals=signals.astype(np.int32), sensing=CSR.certain(emitted))
    if spec.redraws_masked:
        is_masked = np.zeros((tables.size, tables.moves.count), bool)
        for own, observations, actions in zip(masks, seen, tables.moves.actions.T):
            is_masked |= (own[observations][:, actions] == 0) & (actions >= 0)
        tables = with_masked_rows(tables, masks, ~is_masked.ravel())
    return derive(spec, f"a history of {length}", tables, (labels, features, masks))


def _label(actions: Sequence[Label], observations: Sequence[Label], history: Array) -> Label:
    pairs = history.reshape(-1, 2).tolist()
    return tuple((actions[action - 1] if action else None, observations[seen - 1]) for action, seen in pairs if seen)


def _state(states: Sequence[Label], labels: Sequence[Sequence[Label]], key: Array) -> Label:
    return states[int(key[0])], *(own[index] for own, index in zip(labels, key[1:].tolist()))
