"""The reference learners really learn, by exact value."""

import pytest
from support import Relay

import fasp_envs as fasp
from fasp_agents import EmpiricalModel, MinimaxQ, PolicyGradient, QLearning

SOCCER = fasp.game("SyncSoccer")


def value_against_random(game, policies, agent):
    return fasp.evaluate(game, dict.fromkeys(game.agents, "random") | {agent: policies}).values[agent]


@pytest.mark.parametrize("name", ["SyncSoccer", "KuhnPoker"])
@pytest.mark.slow
def test_q_learning_nears_the_best_response(name):
    game = fasp.game(name)
    agent = game.agents[1]
    learned = QLearning(game, agent, seed=0).learn(1_500_000).policies
    assert value_against_random(game, learned, agent) > 0.9 * fasp.best_response(game, "random", agent).value


def test_q_learning_sums_rewards_between_its_own_turns():
    table = QLearning(Relay(script="abba", discount=0.5), "a", exploration=1, seed=0).learn(2000).table
    assert table[0, 3] == pytest.approx(1000, rel=1e-3)


def test_minimax_q_learns_to_mix():
    game = fasp.repeated_game([[3, -1], [-2, 1]], [[-3, 1], [2, -1]], discount=0.5)
    policies = MinimaxQ(game, seed=0).learn(20_000).policies
    assert policies["player_0"][0] == pytest.approx([3 / 7, 4 / 7], abs=1e-3) and policies["player_1"][
        0
    ] == pytest.approx([2 / 7, 5 / 7], abs=1e-3)


def test_the_empirical_model_nears_the_equilibrium_from_samples_alone():
    assert fasp.exploitability(SOCCER, EmpiricalModel(SOCCER, seed=0).learn(10**7).policies).upper <= 0.025
    episodic = fasp.game("LittmanSoccer", episodic=True)
    assert fasp.exploitability(episodic, EmpiricalModel(episodic, seed=0).learn(10**7).policies).upper <= 0.025


def test_policy_gradient_finds_the_short_corridors_mixture():
    assert PolicyGradient("ShortCorridor", seed=0).learn(3_000_000).policies["player_0"][0, 1] == pytest.approx(
        0.586, abs=0.05
    )


def test_a_learner_refuses_a_game_that_it_cannot_learn():
    for learner, name in (
        (MinimaxQ, "StaleSoccer"),
        (EmpiricalModel, "PeshkinSoccer"),
        (QLearning, "NavigationRoom"),
    ):
        with pytest.raises(ValueError, match=name):
            learner(name)
