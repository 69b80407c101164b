"""The state machine: flags, turns, and what happens before a first step."""

import numpy as np
import pytest
from support import (
    Relay,
)
from views import AEC, Batch, Parallel, Shared, every_view, same

import fasp_envs as fasp


class Countdown(fasp.SMAFASP):
    length: int = 3
    agents = ("a_0", "b_0")
    actions = (0, 1)
    initial = 0

    def transition(self, time, actions):
        return time + 1

    def measures(self, time):
        return time

    def terminal(self, time):
        return time == self.length


@every_view
@pytest.mark.parametrize(
    ("length", "limit", "flags"),
    [(3, 5, (True, False)), (5, 3, (False, True)), (3, 3, (True, True)), (3, None, (True, False))],
)
def test_flags_for_a_goal_a_time_out_and_both(view, length, limit, flags):
    env = view(Countdown(length=length), max_cycles=limit)
    env.reset()
    last = (True, False) if view is Shared and all(flags) else flags  # SB3 must not bootstrap from a terminal state
    assert [env.step(0)[:3] for _ in range(3)] == [(1, False, False), (2, False, False), (3, *last)]


@pytest.mark.parametrize("view", [Parallel, AEC, Batch, Shared])
def test_max_cycles_counts_agents_turns_and_not_natures(view):
    env = view(Relay(script="anabnnbnaa"), max_cycles=2)
    env.reset()
    assert [env.step(0)[:3] for _ in range(4)] == [
        (11, False, False),
        (100, False, False),
        (111000, False, False),
        (11000000, False, True),
    ]


@every_view
@pytest.mark.parametrize("script", ["aaba", "baab", "nbanb", "anna"])
@pytest.mark.parametrize("details", [False, True])
def test_all_views_give_the_same_totals(view, script, details):
    env, total, over = view(Relay(script=script), details=details), 0, False
    env.reset()
    while not over:
        reward, over, *_ = env.step(1)
        total += reward
    assert total == int("1" * len(script))


def test_last_agrees_with_rewards_when_an_agent_moves_twice():
    env, order, totals = fasp.aec_env(Relay()), "", {"a": 0, "b": 0}
    env.reset()
    for agent in env.agent_iter():
        _, reward, terminated, *_ = env.last()
        order, totals[agent] = order + agent, totals[agent] + reward
        env.step(None if terminated else 1)
    assert order[:4] == "aaba" and totals == {"a": 1111, "b": 4}


@pytest.mark.parametrize("opponent", ["random", fasp.mixture(["random", "random"])])
@pytest.mark.parametrize(
    ("script", "steps"),
    [("bnab", [(1111, 4)]), ("bb", [(11, 2)]), ("n", [(1, 1)]), ("abnba", [(1111, 4), (10000, 1)])],
)
def test_the_gymnasium_view_keeps_an_opponents_first_and_last_moves(opponent, script, steps):
    env = fasp.gym_env(Relay(script=script), seat="a", others=opponent)
    assert env.reset()[1] == {"elapsed": 0}
    results = [env.step(0) for _ in steps]
    assert [(reward, info["elapsed"]) for _, reward, _, _, info in results] == steps
    assert [result[2] for result in results] == [False] * (len(steps) - 1) + [True]


def test_a_turn_that_never_comes_is_an_error():
    env = fasp.gym_env(fasp.game("TeamSoccer", timing="async", turns=[0, 1, 1, 1]), max_cycles=None)
    with pytest.raises(RuntimeError, match="never comes back"):
        env.reset()


@pytest.mark.parametrize("name", ["StaleSoccer", "RoundSoccer"])
def test_only_the_movers_action_counts(name):
    full, bare = fasp.parallel_env(name, details=True), fasp.parallel_env(name, details=True)
    infos = full.reset(seed=0)[1]
    bare.reset(seed=0)
    for pair in np.random.default_rng(0).integers(5, size=(150, 2)):
        mover = infos["red_0"]["turn"]
        result = full.step(dict(zip(full.agents, pair)))
        assert same(result, bare.step({bare.agents[mover]: pair[mover]}))
        infos = result[4]
        assert infos["blue_0"]["actions"].tolist() == [
            action if seat == mover else -1 for seat, action in enumerate(pair)
        ]
        assert infos["red_0"]["measures"][:2] @ [1, -1] == result[1]["red_0"]
