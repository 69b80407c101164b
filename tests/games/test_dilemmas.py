import numpy as np
import pytest

import fasp_envs as fasp

DILEMMA = np.array([[-1, -3], [0, -2]])


@pytest.mark.parametrize(
    ("name", "each_step", "gap"), [("tit-for-tat", -1, 0), ("grim", -1, 0), ("defect", -2, 0), ("cooperate", -1, 25)]
)
def test_the_prisoners_named_policies(name, each_step, gap):
    assert fasp.evaluate("PrisonersDilemma", name).values["player_1"] == pytest.approx(each_step / 0.04)
    assert fasp.exploitability("PrisonersDilemma", name, sides="agents").upper == pytest.approx(gap, abs=1e-9)


@pytest.mark.parametrize("memory", [1, 2])
@pytest.mark.parametrize("seats", [("player_0", "player_1"), ("player_1", "player_0")])
def test_tit_for_tat_is_cheated_once(memory, seats):
    game = fasp.game("PrisonersDilemma", memory=memory)
    values = fasp.evaluate(game, dict(zip(seats, ("tit-for-tat", "defect")))).values
    assert [values[agent] for agent in seats] == pytest.approx([-51, -48])


def test_tit_for_tat_needs_patience():
    assert fasp.exploitability(fasp.game("PrisonersDilemma", discount=0.4), "tit-for-tat").lower > 0.1


def test_a_repeated_game_with_memory_is_the_prisoners_dilemma(tmp_path):
    game, built_in = fasp.repeated_game(DILEMMA, DILEMMA.T, memory=1, discount=0.96), fasp.game("PrisonersDilemma")
    tables = dict(zip(game.agents, np.random.default_rng(0).dirichlet([1, 1], (2, 5))))
    assert fasp.evaluate(game, tables).values == pytest.approx(fasp.evaluate(built_in, tables).values)
    assert np.array_equal(game.features("player_1"), built_in.features("player_1"))
    fasp.save_policy(path := tmp_path / "policy.npz", game, tables)
    with pytest.raises(fasp.PolicyError, match="payoffs"):
        fasp.evaluate(fasp.repeated_game(DILEMMA, DILEMMA, memory=1, discount=0.96), path)


def test_memory_takes_any_shape_and_one_shared_payoff():
    game = fasp.repeated_game(np.arange(12).reshape(2, 3, 2), memory=2, discount=0.5)
    assert len(np.unique(game.features("player_2"), axis=0)) == 1 + 12 + 144
    assert fasp.solve(game).values["player_2"] == pytest.approx(22)
    with pytest.raises(fasp.TooLargeError, match="memory of 30 rounds"):
        fasp.repeated_game(DILEMMA, memory=30)


def test_two_who_take_every_coin_get_nothing():
    greedy, polite = (fasp.evaluate("CoinGame", name, average=True).values["player_0"] for name in ("greedy", "polite"))
    assert greedy == pytest.approx(0, abs=1e-9) and polite > 0.3
    assert fasp.exploitability("CoinGame", "polite").lower > 1


@pytest.mark.parametrize(
    ("actions", "rewards"), [(("west", "south"), [1, -2]), (("south", "south"), [0, 0]), (("west", "north"), [1, -1])]
)
def test_a_coin_across_the_edge(actions, rewards):
    env = fasp.batch_env("CoinGame")
    env.set_state(((0, 0), (1, 2), (0, 2), 1))
    assert env.step([[*map(env.game.actions.index, actions)]])[1].tolist() == [rewards]
