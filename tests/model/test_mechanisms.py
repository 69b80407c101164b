"""Events, nature, broken actuators, stale observations and flattening."""

import numpy as np
import pytest
from hypothesis import given
from support import (
    Relay,
    Walk,
    assert_mean_fits,
    random_game,
    random_policies,
    seeds,
)

import fasp_envs as fasp

RPS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def test_a_broken_actuator_makes_rock_paper_scissors_worth_minus_a_sixth():
    game = fasp.with_broken_actuator(
        fasp.repeated_game(RPS, -RPS, discount=0),
        "player_0",
        lambda action: fasp.chance(0.5, 1, otherwise=action),
    )
    assert fasp.solve(game).values["player_0"] == pytest.approx(-1 / 6, abs=1e-12)


@given(seeds)
def test_a_broken_actuator_is_a_change_of_policy(seed):
    game, _ = random_game(seed)
    slips, policies = (
        np.random.default_rng(seed).dirichlet(np.ones(game.action_counts[1]), game.action_counts[1]),
        random_policies(game, seed),
    )
    broken = fasp.with_broken_actuator(game, "player_1", lambda action: fasp.Distribution(enumerate(slips[action])))
    expected = fasp.evaluate(game, policies | {"player_1": policies["player_1"] @ slips}).values
    assert fasp.evaluate(broken, policies).values == pytest.approx(expected)


def test_events_come_between_observation_and_action():
    windy = fasp.with_events(Walk(), lambda place: fasp.chance(0.25, 3, otherwise=place))
    assert fasp.evaluate(windy, lambda seen: (1, 0) if seen == 0 else (0, 1), horizon=1).values["player_0"] == 0.25 * 2


def test_an_event_may_lead_to_new_states_only_where_rules_exist():
    game = fasp.with_nature(Walk(), lambda place: -5, rate=0.5)
    assert fasp.evaluate(game, lambda seen: (0, 1), horizon=1).values["player_0"] == 0.5 * -5 + 0.5
    with pytest.raises(fasp.ModelError, match="'moon' is not a state"):
        fasp.with_events(fasp.game("SyncSoccer"), lambda state: "moon")


def test_a_null_agent_takes_turns_of_its_own():
    game = fasp.with_nature(Relay(script="ab"), lambda time: time, rate=0.75)
    solved = fasp.occupancy(game, "random")
    assert solved.states.sum() == pytest.approx(8) and solved.values()["a"] == pytest.approx(11)
    env = fasp.gym_env(game, seat="b")
    env.reset(seed=0)
    assert_mean_fits([(env.reset(), env.step(0))[1][4]["elapsed"] for _ in range(2000)], 8)


def test_stale_observations():
    game = fasp.with_stale_observations(Walk())
    env = fasp.gym_env(game, observations="index")
    assert [env.reset()[0], *(env.step(1)[0] for _ in range(4))] == [0, 0, 1, 2, 3]
    half = fasp.with_stale_observations(fasp.game("Boutilier"), ["player_1"])
    env = fasp.parallel_env(half, observations="index")
    env.reset()
    assert env.step({"player_0": 1, "player_1": 0})[0] == {"player_0": 2, "player_1": 0}
    assert fasp.evaluate(half, "random").values == pytest.approx(fasp.evaluate("Boutilier", "random").values)


def test_flatten_refuses_what_it_cannot_flatten():
    for name, cause in (("Crossing", "already simultaneous"), ("KuhnPoker", "nature")):
        with pytest.raises(fasp.ModelError, match=cause):
            fasp.flatten(fasp.game(name))
