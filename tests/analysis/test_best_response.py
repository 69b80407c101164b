"""Best responses and exploitability, against brute force and published values."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import random_game, random_policies, seeds, value

import fasp_envs as fasp


@given(seeds, st.booleans())
def test_no_deviation_beats_the_upper_bound(seed, against_mixture):
    game, _ = random_game(seed, observed=False)
    generator, actions = np.random.default_rng(seed), game.action_counts[0]
    rival = random_policies(game, seed)["player_1"]
    others = {"player_1": fasp.mixture([rival, rival[::-1]], [1, 2]) if against_mixture else rival}
    found = fasp.best_response(game, others, "player_0", gap=0.05)
    assert value(game, others | {"player_0": found.policy}) == pytest.approx(found.value, abs=1e-9)
    deviations = [np.eye(actions)[list(choice)] for choice in itertools.product(range(actions), repeat=2)]
    for choice in generator.integers(actions, size=(10, 2, 2)):
        deviations.append(
            fasp.controller(
                lambda memory, seen, choice=choice: np.eye(actions)[choice[memory, seen]],
                lambda memory, seen, action: seen,
                0,
            )
        )
    assert max(value(game, others | {"player_0": policy}) for policy in deviations) <= found.upper + 1e-9
    assert found.value <= found.upper and found.exact == (found.value == found.upper)


def test_the_upper_bound_uses_correlation_but_not_the_others_observation():
    match = np.tile(np.eye(2), (1, 1, 1))
    game = fasp.from_arrays(np.ones((1, 2, 2, 1)), match, joint_observations=[[[0.4, 0.1], [0.1, 0.4]]], discount=0)
    found = fasp.best_response(game, np.eye(2), "player_0")
    assert found.exact and found.upper == pytest.approx(0.8)


def test_kuhn_poker():
    assert value("KuhnPoker", "equilibrium") == pytest.approx(-1 / 18, abs=1e-14)
    assert fasp.exploitability("KuhnPoker", "equilibrium").upper < 1e-12
    found = fasp.exploitability("KuhnPoker", "random")
    assert found.exact and found.lower == pytest.approx(11 / 24)  # half the well-known NashConv of 11/12
    alone = fasp.exploitability("KuhnPoker", {"player_1": "random"})
    assert alone.exact and alone.lower == pytest.approx(1 / 18 + 1 / 2)


def test_a_tree_is_searched_over_histories_and_not_last_observations():
    class Recall(fasp.FASP):
        discount, actions, initial = 1.0, (0, 1), fasp.uniform([(0, 0), (0, 1)])

        def transition(self, state, action):
            return (1, state[1]) if state[0] == 0 else (2, action == state[1])

        def observation(self, state, agent):
            return state[1] if state[0] == 0 else -1

        def measures(self, state):
            return state == (2, True)

        def terminal(self, state):
            return state[0] == 2

    found = fasp.best_response(Recall(), {}, "player_0")
    assert (
        found.exact and found.value == value(Recall(), found.policy) == value(Recall(), found.policy, episodes=50) == 1
    )
    assert fasp.optimise(Recall()).value == pytest.approx(0.5)


def test_a_mixture_is_not_the_average_of_its_tables():
    always = [np.eye(2)[[action]] for action in range(2)]
    game = fasp.repeated_game(np.eye(2), -np.eye(2), discount=0.5)
    found = fasp.exploitability(game, {"player_0": fasp.mixture(always)})
    assert (found.lower, found.upper, found.exact) == (pytest.approx(0), pytest.approx(0), True)  # nobody sees a move
    right = fasp.mixture([[[0.1, 0.9]], [[0.9, 0.1]]], [1, 3])
    expected = 0.25 * value("ShortCorridor", [[0.1, 0.9]]) + 0.75 * value("ShortCorridor", [[0.9, 0.1]])
    assert value("ShortCorridor", right) == pytest.approx(expected) != value("ShortCorridor", [[0.7, 0.3]])
