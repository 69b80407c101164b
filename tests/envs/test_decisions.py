import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from support import Relay, Uneven, assert_mean_fits, every_id, random_policies, random_tree, seeds

import fasp_envs as fasp


def sampled(rows, generator):
    return (rows.cumsum(1) < generator.random((len(rows), 1)) * rows.sum(1, keepdims=True)).sum(1)


def first_returns(env, choose, seed=0):
    """(envs, seats): each seat's discounted return in its first episode, as a learner would add it up."""
    decision, envs = env.reset(seed), np.arange(env.num_envs)
    returns, weights = np.zeros_like(decision.final_rewards), np.ones_like(decision.final_rewards)
    while weights.any():
        returns[envs, decision.seat] += weights[envs, decision.seat] * decision.reward
        weights[envs, decision.seat] *= decision.discount
        decision = env.step(choose(decision))
        returns += weights * decision.final_rewards
        weights[decision.terminated | decision.truncated] = 0
    return returns


@given(seeds)
def test_rewards_and_discounts_add_up_to_the_exact_value(seed):
    game, generator = random_tree(seed, opens_with_nature=False), np.random.default_rng(seed)
    tables = np.array(list((policies := random_policies(game, seed)).values()))
    returns = first_returns(fasp.decision_env(game, 4000), lambda now: sampled(tables[now.seat, now.index], generator))
    for own, value in zip(returns.T, fasp.evaluate(game, policies).values.values()):
        assert_mean_fits(own, value)


@pytest.mark.parametrize("others", ["random", fasp.policy(lambda f, masks: masks / masks.sum(1, keepdims=True))])
def test_one_seat_may_play_against_policies(others):
    generator, env = np.random.default_rng(0), fasp.decision_env("LeducPoker", 20_000, seats="player_1", others=others)
    returns = first_returns(env, lambda now: sampled(now.mask, generator))
    assert_mean_fits(returns, fasp.evaluate("LeducPoker", "random").values["player_1"])


def test_each_turn_is_discounted_from_the_seats_own_last_decision():
    env = fasp.decision_env(Relay(script="nanbnna", discount=0.5))
    steps = [env.reset(0), env.step([1]), env.step([1]), env.step([0])]
    assert [(one.seat[0], one.previous[0]) for one in steps] == [(0, -1), (1, -1), (0, 1), (0, -1)]
    assert [(one.reward[0], one.discount[0]) for one in steps[:2]] == [(1, 0.5), (0.5, 0.125)]
    assert (steps[2].reward[0], steps[2].discount[0]) == (sum(10 * 5**turn for turn in range(5)), 0.5**5)
    assert steps[3].terminated[0] and steps[3].final_rewards.tolist() == [[10**6, 1]]
    assert not steps[3].final_discounts.any() and steps[3].final_features is None


def test_a_time_limit_gives_what_bootstrapping_needs():
    env, twin = fasp.decision_env("SyncSoccer", 3, max_cycles=1), fasp.batch_env("SyncSoccer", 3, max_cycles=1)
    env.reset(0), twin.reset(0), env.step([1, 2, 3])
    last, final = env.step([0, 0, 4]), twin.step([[1, 0], [2, 0], [3, 4]])[4]["final_obs"]
    assert last.truncated.all() and not last.terminated.any() and (last.final_discounts == 0.9).all()
    assert np.array_equal(last.final_features, final)


@every_id
def test_it_shows_the_mover_what_the_aec_view_does(name):
    env, aec = fasp.decision_env(name), fasp.aec_env(name, observations="masked")
    decision, generator = env.reset(3), np.random.default_rng(0)
    aec.reset(seed=3)
    for _ in range(30):
        seen = aec.last()[0]
        assert env.agents[decision.seat[0]] == aec.agent_selection
        assert np.array_equal(decision.features[0], seen["observation"])
        assert np.array_equal(decision.mask[0], seen["action_mask"])
        decision = env.step(action := sampled(decision.mask, generator))
        aec.step(action[0])
        assert decision.terminated[0] == any(aec.terminations.values())
        if decision.terminated[0]:
            break


def test_bad_actions_raise_and_lose_nothing():
    env = fasp.decision_env(Uneven(), 2)
    with pytest.raises(RuntimeError, match="reset"):
        env.step([0, 0])
    env.reset(0)
    assert env.step([2, 2]).mask.tolist() == [[True, True, False]] * 2
    twin = copy.deepcopy(env)
    for bad in ([2, 0], [0], [0.5, 0], [-1, 0]):
        with pytest.raises(ValueError, match="action"):
            env.step(bad)
    assert all(map(np.array_equal, env.step([1, 0]), twin.step([1, 0])))


def test_a_masked_action_is_reported_or_refused():
    lenient, strict = (fasp.decision_env("LeducPoker", 2, illegal=mode) for mode in ("replace", "raise"))
    lenient.reset(0), strict.reset(0)
    assert lenient.step([0, 1]).illegal_action.tolist() == [True, False]
    with pytest.raises(ValueError, match="player_0 may not take action 0 in environment 0"):
        strict.step([0, 1])


@pytest.mark.parametrize("name", ["Goofspiel", "DarkHex"])
def test_it_goes_on_from_a_pickle_or_a_saved_state(name):
    env, other = fasp.decision_env(name, 5), fasp.decision_env(name, 5)
    decision = env.reset(0)
    for _ in range(3):
        decision = env.step(decision.mask.argmax(1))
    assert all(map(np.array_equal, other.set_state(env.get_state())[:7], decision))
    steps = [own.step(decision.mask.argmax(1)) for own in (pickle.loads(pickle.dumps(env)), other, env)]
    assert all(np.array_equal(*pair) for step in steps[:2] for pair in zip(step, steps[2]))
