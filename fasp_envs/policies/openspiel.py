"""OpenSpiel's policies, read into tables."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.forms import PolicyForm, Seater
from fasp_envs.policies.probabilities import checked_rows
from fasp_envs.policies.repeatability import repeated_rows
from fasp_envs.policies.table import TablePolicy
from fasp_envs.tabular.masks import uniform_legal
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array


@dataclass(frozen=True, eq=False)
class OpenSpielForm(PolicyForm):
    """Anything with `action_probabilities(state)`. It is asked once for each information state."""

    source: Any

    def is_shareable(self, seater: Seater) -> bool:
        return True

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        spec: Any = seater.spec
        if not hasattr(spec, "openspiel_states"):
            raise PolicyError(f"an OpenSpiel policy needs OpenSpiel's own game, not {spec.name}; pass the pyspiel game")
        table, states = uniform_legal(spec.masks(spec.agents[seat])), spec.openspiel_states(seat)
        if states:
            try:
                table[list(states)] = self._rows(spec, seat, states)
            except (LookupError, sys.modules["pyspiel"].SpielError) as error:
                raise PolicyError(f"this policy is not for {spec.agents[seat]} of {spec.name}: {error!r}") from error
        return [TablePolicy(spec, (seat,), table)]

    def _rows(self, spec: GameSpec, seat: int, states: dict[int, Any]) -> Array:
        source, labels, actions = self.source, spec.labels(spec.agents[seat]), spec.action_counts[seat]
        listed, what = [labels[number] for number in states], f"{spec.agents[seat]}'s policy"
        plain = getattr(sys.modules.get("open_spiel.python.policy"), "TabularPolicy", None)
        if type(source) is plain:
            rows = source.action_probability_array[[source.state_lookup[label] for label in listed]]
            if rows.shape[1] == actions:  # it gives only the legal actions' probabilities
                rows = rows * spec.masks(spec.agents[seat])[list(states)]
            return checked_rows(rows, (len(listed), actions), what, listed.__getitem__)
        by_label = dict(zip(listed, states.values()))

        def row(label: str) -> Array:
            found, probabilities = self._ask(by_label[label].clone(), seat), np.zeros(actions)
            probabilities[list(found)] = list(found.values())
            return probabilities

        return repeated_rows(row, listed, actions, what)

    def _ask(self, state: Any, seat: int) -> dict[int, float]:
        native = sys.modules["pyspiel"].Policy
        if not state.is_simultaneous_node():
            return dict(self.source.action_probabilities(state))
        if isinstance(self.source, native):
            return dict(native.get_state_policy(self.source, state, seat))
        return dict(self.source.action_probabilities(state, seat))
