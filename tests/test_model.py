"""Writing games: distributions, rules, arrays, scenarios and mechanisms."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from support import (
    Relay,
    assert_counts_fit,
    assert_mean_fits,
    dense_chain,
    peak_gigabytes,
    random_game,
    random_policies,
    seeds,
)

import fasp_envs as fasp

RPS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
probabilities = st.floats(0, 1)


class Walk(fasp.FASP):
    length: int = 3
    actions = (-1, 1)
    initial = 0

    def transition(self, place, step):
        return min(max(place + step, 0), self.length)

    def measures(self, place):
        return place


def variant(base=Walk, **rules):
    return type("Broken", (base,), rules)()


def test_distributions_keep_the_mass_of_equal_values():
    assert fasp.chance(0.8, "wall", otherwise="wall")["wall"] == 1
    assert fasp.chance(0.5, fasp.uniform("ab"), otherwise="a") == fasp.weighted([("a", 3), ("b", 1)])
    assert fasp.independent(fasp.uniform("ab"), 7)["b", 7] == 0.5
    for make in (fasp.Distribution, fasp.weighted):
        with pytest.raises(fasp.ModelError, match="dict"):
            make({"a": 1})


def test_stochastic_maps():
    flip = fasp.StochasticMap(lambda x: fasp.chance(0.25, 1 - x, otherwise=x), (0, 1))
    assert flip(0)[1] == 0.25 and flip.then(flip)(0)[1] == 0.375
    assert (
        flip
        == fasp.StochasticMap({0: fasp.weighted([(1, 1), (0, 3)]), 1: fasp.uniform([0, 1, 1, 1])})
        != flip.then(flip)
    )
    assert fasp.union({"a": flip, "b": fasp.StochasticMap({0: "x"})})(("b", 0))["x"] == 1


def test_stochastic_functions():
    f = fasp.StochasticFunction(
        {
            "n": stats.norm(1, 2),
            "u": stats.uniform(0, 4),
            "e": stats.expon(scale=2),
            "b": stats.binom(4, 0.5),
            "c": 3,
        }
    )
    assert f.probability("n", -1, 3) == pytest.approx(math.erf(1 / math.sqrt(2)))
    assert f.probability("b", 1, 2) == pytest.approx(10 / 16) and f.probability("c", 3, 4) == 1
    for key in "nuebc":
        assert (-f).probability(key, -3, -1) == pytest.approx(f.probability(key, 1, 3))
    assert -(-f) == f != -f  # noqa: B002
    assert -fasp.StochasticFunction({0: stats.uniform(1, 2)}) == fasp.StochasticFunction(
        {0: stats.uniform(loc=-3, scale=2)}
    )
    assert (
        fasp.StochasticFunction({0: stats.gamma(2)})
        == fasp.StochasticFunction({0: stats.gamma(a=2)})
        != fasp.StochasticFunction({0: stats.gamma(3)})
    )
    assert fasp.StochasticFunction({0: stats.norm()}) != fasp.StochasticFunction({0: stats.logistic()})
    assert pickle.loads(pickle.dumps(f)) == f


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            {"transition": lambda self, s, a: fasp.Distribution([(0, 0.5), (1, 0.4)])},
            r"transition failed in state 0 with action -1: .* sum to 0.9",
        ),
        ({"transition": lambda self, s, a: {0: 0.8, 1: 0.2}}, "a dict is not a distribution"),
        ({"transition": lambda self, s, a: None}, "`return` missing"),
        ({"transition": lambda self, s, a: [s]}, "transition failed in state 0 .*unhashable"),
        (
            {"transition": lambda self, s, a: 1 // (s + a - 1) * 0},
            "transition failed in state 0 with action 1: ZeroDivisionError",
        ),
        ({"transition": lambda self, s, a: fasp.chance(1.2, 0, otherwise=1)}, "from 0 to 1, not 1.2"),
        ({"measures": lambda self, s: math.nan if s == 2 else 0}, "measures failed in state 2"),
        ({"measures": lambda self, s: stats.cauchy()}, "no finite mean"),
        ({"measures": lambda self, s: {}}, "measures nothing"),
        ({"observation": lambda self, s, agent: "abc"[s]}, "observation failed in state 3"),
        ({"terminal": lambda self, s: s.done}, "terminal failed in state 0"),
        ({"actions": "lr"}, "tuple of different actions"),
        ({"agents": ("a", "b")}, "one agent"),
        ({"allowed": lambda self, seen, agent: [7]}, "allowed failed in player_0's observation 0"),
    ],
)
def test_a_mistake_names_the_rule_the_state_and_the_action(rules, message):
    with pytest.raises(fasp.ModelError, match=message):
        variant(**rules).tables()


def test_a_turn_taking_mistake_names_the_mover():
    with pytest.raises(fasp.ModelError, match="in state 2 with action 0 for b"):
        variant(Relay, transition=lambda self, time, agent, action: {"a": time + 1}[agent]).tables()


def test_unclear_rewards_are_not_guessed():
    with pytest.raises(fasp.ModelError, match="set `rewards`"):
        fasp.evaluate(variant(Relay, transition_measures=lambda self, *_: {"a": 1}), "random")


def test_options_and_immutability():
    game = Walk(length=5, discount=0.5)
    assert game.tables().size == 6 and game.replace(length=2).discount == 0.5 and variant(discount=0.3).discount == 0.3
    with pytest.raises(AttributeError, match="replace"):
        game.length = 4
    for array in (game.tables().initial, game.tables().transitions.data, game.features("player_0")):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


def test_size_limits_are_adjustable(monkeypatch):
    monkeypatch.setattr(fasp.limits, "rule_states", 1000)
    with pytest.raises(fasp.TooLargeError, match="at least 1,001 states.*fasp.limits.rule_states"):
        variant(transition=lambda self, s, a: s + a).tables()
    assert Walk(length=999).tables().size == 1000


@pytest.mark.parametrize(
    "labels",
    [
        range(5),
        range(500),
        ["a", "b"],
        [(1, "x"), (2, "y"), (2, "x")],
        [(), (1,), (1, 2)],
        [(1, (2, 3)), ((1, 2), 3)],
    ],
)
def test_default_features_tell_observations_apart(labels):
    game = variant(length=len(labels) - 1, observation=lambda self, s, agent: labels[s])
    features = game.features("player_0")
    assert len(np.unique(features, axis=0)) == len(labels) and features.any(1).all() and 1 < features.shape[1] < 40


def test_correlated_observations():
    class Coin(fasp.SMAFASP):
        agents, actions, initial = ("a", "b"), (0, 1), 0

        def transition(self, state, actions):
            return int(actions[0] == actions[1])

        def joint_observation(self, state):
            return fasp.weighted([((0, 0), 4), ((1, 1), 5), ((0, 1), 1)])

        def measures(self, state):
            return state

    assert fasp.evaluate(Coin(), {"a": np.eye(2), "b": np.eye(2)}, horizon=1).values["a"] == pytest.approx(0.9)
    assert_counts_fit(
        np.bincount(fasp.batch_env(Coin(), 20_000, observations="index").reset(0) @ [2, 1]),
        np.array([0.4, 0.1, 0, 0.5]),
    )


@pytest.mark.parametrize("script", ["ab", "nab"])
def test_random_measures_follow_their_law_and_are_centred_after_sampling(script):
    game = variant(
        Relay,
        script=script,
        transition_measures=lambda self, *_: {"x": stats.expon(scale=2), "y": stats.norm(1, 3)},
    )
    game = game.replace(rewards=fasp.zero_sum({"a": "x", "b": "y"}))
    env, small = (fasp.batch_env(game, count, details=True) for count in (5000, 2))
    env.reset(0), small.reset(0)
    _, rewards, _, _, info = env.step(np.zeros((5000, 2), int))
    turns = len(script) - 1
    assert stats.kstest(info["measures"][:, 0], stats.gamma(turns, scale=2).cdf).pvalue > 1e-4
    assert np.allclose(rewards, info["measures"] - info["measures"].mean(1, keepdims=True))
    assert np.array_equal(small.step(np.zeros((2, 2), int))[1], rewards[:2])
    assert_mean_fits(rewards[:, 0], fasp.evaluate(game, "random", horizon=turns).values["a"])


def test_scenarios_are_interpreted_late():
    game = fasp.from_arrays(
        np.ones((1, 1, 1, 1, 1)),
        {"x": [6.0], "y": [3.0], "z": [0.0]},
        agents=list("abc"),
        rewards=fasp.teams({("a", "b", "c"): "x"}),
    )
    solved = fasp.occupancy(game, "random", horizon=1)
    for scenario, expected in (
        (None, [6, 6, 6]),
        (fasp.general_sum(dict(zip("abc", "xyz"))), [6, 3, 0]),
        (fasp.zero_sum(dict(zip("abc", "xyz"))), [3, 0, -3]),
        (fasp.teams({("a", "b"): "x", "c": {"y": 2, "x": -0.5}}), [6, 6, 3]),
        (fasp.teams({("a", "b"): "x", "c": "z"}, zero_sum=True), [3, 3, -3]),
    ):
        assert list(solved.values(scenario).values()) == expected
    with pytest.raises(fasp.ModelError, match="each of"):
        solved.values(fasp.general_sum({"a": "x"}))


@given(seeds)
def test_the_full_state_transition_function(seed):
    game, arrays = random_game(seed, terminal=False)
    policies = random_policies(game, seed)
    assert np.allclose(fasp.full_state_transitions(game, policies).toarray(), dense_chain(arrays, policies)[0])


def test_sparse_arrays_and_every_shape_of_measure():
    generator = np.random.default_rng(0)
    moves = generator.dirichlet(np.ones(3), (3, 2))
    named = {
        "state": generator.normal(size=3),
        "move": generator.normal(size=(3, 2)),
        "reward": generator.normal(size=(3, 2, 3)),
    }
    expected = {
        "state": moves[0].mean(0) @ named["state"],
        "move": named["move"][0].mean(),
        "reward": (moves * named["reward"])[0].sum() / 2,
    }
    for game in (
        fasp.from_arrays(moves, named),
        fasp.from_arrays(sparse.csr_array(moves.reshape(6, 3)), named, actions=2),
    ):
        assert fasp.evaluate(game, "random", horizon=1).measures == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"transitions": np.array([[[1, 0], [1, 0]], [[0, 1], [0.5, 0.4]]])},
            "state 1 with action 1 sum to 0.9",
        ),
        ({"transitions": np.full((2, 2, 2), np.nan)}, "state 0 with action 0 has the probability nan"),
        ({"transitions": np.tile([2, -1], (2, 2, 1))}, "probability -1"),
        ({"transitions": np.ones((3, 2, 2)) / 2}, "do not fit"),
        ({"measures": [0, np.inf]}, r"not finite at \[1\]"),
        ({"measures": [0, 1, 2]}, "must have shape"),
        ({"initial": [0.5, 0.6]}, "sum to 1.1"),
        ({"initial": 2}, "initial state"),
        ({"observations": [[0, -1]]}, "whole numbers from 0"),
        ({"observations": [[[1, 0], [0.2, 0.2]]]}, "state 1 sum to 0.4"),
        ({"agents": ["a", "b"]}, "2 are named"),
    ],
)
def test_bad_arrays_name_the_place(change, message):
    with pytest.raises(ValueError, match=message):
        fasp.from_arrays(**{"transitions": np.ones((2, 2, 2)) / 2, "measures": [0, 1]} | change)


def test_a_million_sparse_states_fit_in_two_gigabytes():
    code = """
import numpy as np, fasp_envs as fasp
from scipy import sparse
size, generator = 10**6, np.random.default_rng(0)
parts = np.full(12 * size, 1 / 3), generator.integers(size, size=12 * size), np.arange(0, 12 * size + 1, 3)
moves = sparse.csr_array(parts, shape=(4 * size, size))
value = fasp.evaluate(fasp.from_arrays(moves, np.ones(size), actions=(2, 2)), "random").values["player_0"]
assert abs(value - 20) < 1e-9"""
    assert peak_gigabytes(code) < 2


@given(probabilities, probabilities, probabilities)
def test_appendix_a(p, q, r):
    crossing = fasp.game("Crossing", p=p, q=q, r=r)
    start = ((1, 0), (0, 1))

    class InTurns(fasp.AMAFASP):
        agents, actions, initial = crossing.agents, crossing.actions, start

        def turn(self, state):
            return fasp.chance(min(max(r, 1e-15), 1 - 1e-15), "player_0", otherwise="player_1")

        def transition(self, state, agent, action):
            return crossing.attempt(state, self.seat(agent), action)

        def measures(self, state):
            return 0

    for game in (crossing.covering([start]), fasp.flatten(InTurns())):
        tables = game.tables()
        row = tables.transitions[[16 * tables.index[start] + 4 * 2 + 1]]
        found = {tables.states[column]: share for column, share in zip(row.indices, row.data)}
        shares = [found.get(state, 0) for state in (((1, 1), (0, 1)), ((1, 0), (1, 1)), start)]
        assert shares == pytest.approx([(1 - p) * (r + q * (1 - r)), (1 - q) * (p * r + 1 - r), p * q], abs=1e-12)


def test_crossing_has_72_positions():
    assert fasp.game("Crossing").tables().size == 72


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
