"""Every kind of policy behind the one interface."""

import numpy as np
import pytest
from support import assert_sample_fits, random_policies

import fasp_envs as fasp
from fasp_envs.policies.base import Policy, sample
from fasp_envs.policies.forms import PolicyForm
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.toolkit.games import seat_policies, spec_of

GAME = fasp.game("Boutilier")
TABLE = random_policies(GAME, 0)["player_0"]
FORGETFUL = fasp.controller(
    lambda memory, state: (0.9, 0.1) if memory else (0.3, 0.7),
    lambda memory, state, action: fasp.chance(0.8, action, otherwise=memory),
    fasp.uniform([0, 1]),
)
FORMS = {
    "table": TABLE,
    "function": fasp.policy(lambda features: features[:, :6] @ TABLE),
    "controller": FORGETFUL,
    "mixture": fasp.mixture([TABLE, FORGETFUL, fasp.mixture(["random", FORGETFUL])]),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_acting_is_sampling_the_probabilities_and_then_the_next_state(form):
    (policy,), generator, envs = seat_policies(spec_of(GAME), form, [0]), np.random.default_rng(0), np.arange(200)
    state = policy.initial_state(envs, lambda envs: generator.random(len(envs)))
    for uniforms in generator.random((5, 200)):
        batch = ObservationBatch(generator.integers(6, size=(200, 1)).repeat(2, axis=1)).select(envs)
        acted, acted_state = policy.act(state, batch, uniforms.take)
        actions = sample(policy.probabilities(state, batch), uniforms)
        state = policy.next_state(state, batch, actions, uniforms)
        assert state.shape == (200, policy.state_size)
        assert np.array_equal(acted[:, 0], actions) and np.array_equal(acted_state, state)


class Alternating(Policy):
    state_size = 1

    def probabilities(self, state, batch):
        return np.eye(2)[state[:, 0].astype(int)]

    def next_state(self, state, batch, actions, uniforms):
        return 1 - state


class Reactive(Policy):
    def probabilities(self, state, batch):
        return TABLE[batch.indices[:, self.seats[0]]]


def form_of(kind):
    return type("Form", (PolicyForm,), {"seated": lambda self, seater, seat: [kind(seater.spec, (seat,))]})()


def test_a_new_kind_needs_only_the_interface():
    twin = fasp.controller(lambda memory, state: np.eye(2)[memory], lambda memory, *_: 1 - memory, 0)
    sampled = fasp.evaluate(GAME, {"player_0": form_of(Alternating), "player_1": TABLE}, episodes=4000)
    assert_sample_fits(sampled, fasp.evaluate(GAME, {"player_0": twin, "player_1": TABLE}))
    new, old = (fasp.exploitability(GAME, {"player_0": own, "player_1": TABLE}) for own in (form_of(Reactive), TABLE))
    assert new.exact and new.upper == pytest.approx(old.upper)
    new, old = (fasp.evaluate(GAME, {"player_0": own, "player_1": TABLE}) for own in (form_of(Alternating), twin))
    assert new.exact and new.values == pytest.approx(old.values)
