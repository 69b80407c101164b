"""Compiling Python rules to tables."""

import math

import numpy as np
import pytest
from scipy import stats
from support import (
    Relay,
    Walk,
    assert_counts_fit,
    assert_mean_fits,
    variant,
)

import fasp_envs as fasp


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
        ({"measures": lambda self, s: next(iter([1] * (s != 2)))}, "measures failed in state 2: StopIteration"),
        ({"transition": lambda self, s, a: next(iter([0] * -a))}, "failed in state 0 with action 1: StopIteration"),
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


def test_measures_are_named_in_the_order_of_a_depth_first_walk():
    class Path(fasp.FASP):
        actions, initial = ("on",), 0

        def transition(self, state, action):
            return min(state + 1, 2)

        def transition_measures(self, state, action, following):
            return {("first", "reward", "last")[state]: 1}

    assert Path().measure_names == ("last", "reward", "first")  # as in the first release, whose files record it


def test_a_long_narrow_game_is_listed_whole():
    class Ladder(fasp.FASP):
        actions, initial = ("up", "off"), 0

        def allowed(self, rung, agent):
            return self.actions[: 1 + rung % 2]

        def transition(self, rung, action):
            assert action in self.allowed(rung, "player_0") and not self.terminal(rung)
            return rung + 1 if action == "up" else -rung

        def terminal(self, rung):
            return not 0 <= rung < 3000

        def measures(self, rung):
            return rung == 3000

    assert set(Ladder().tables().states) == {*range(3001), *range(-1, -3000, -2)}


@pytest.mark.parametrize(
    "labels",
    [
        [5, -3, 2**31 - 1, -(2**31), 0],
        [(1, -2), (-1, 7), (1, -3), (300, 0)],
        [((2, 1), 0), ((1, 9), 5), ((1, 9), -5)],
        [(1, 2), (1,), (0, 5, 5), (1, 1)],  # as many parts in all as if each had two
        [((1,), 2), ((1, 0), 1), ((), 3)],
        [(2**40, 1), (3, 2), (-(2**40), 0)],
        [(1, 0.5), (1, 0), (0, 2)],
        [tuple(range(30)), (-1,) * 30],
    ],
)
def test_states_are_sorted_as_python_sorts_them(labels):
    class Tour(fasp.FASP):
        actions, initial = ("on",), labels[0]

        def transition(self, state, action):
            return labels[labels.index(state) - 1]

        def measures(self, state):
            return 1

    assert Tour().tables().states == tuple(sorted(labels))
