"""A game's own scripted players, which see its whole state."""

from dataclasses import dataclass

from fasp_envs.model.spec import StateScript
from fasp_envs.policies.base import Policy
from fasp_envs.policies.forms import PolicyForm, Seater
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.util.types import Array


@dataclass(eq=False)
class ScriptPolicy(Policy):
    script: StateScript

    sees_state = True

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        return self.script.act(batch.states, self.seats[0])


@dataclass(frozen=True)
class ScriptForm(PolicyForm):
    script: StateScript

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        return [ScriptPolicy(seater.spec, (seat,), self.script)]
