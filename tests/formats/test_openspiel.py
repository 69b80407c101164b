"""Imported games, against OpenSpiel's own algorithms."""

import pickle

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import expected_game_score, exploitability
from pettingzoo.test import api_test, parallel_api_test
from support import assert_sample_fits

import fasp_envs as fasp

GAMES = [
    "kuhn_poker",
    "kuhn_poker(players=3)",
    "leduc_poker",
    "leduc_poker(suit_isomorphism=True)",
    "liars_dice(dice_sides=3)",
    "first_sealed_auction(max_value=4)",
    "sheriff(max_bribe=2,max_items=2,num_rounds=2)",
    "tiny_hanabi",
    "lewis_signaling",
    "trade_comm(num_items=2)",
    "battleship(board_width=2,board_height=2,ship_sizes=[1],ship_values=[1],num_shots=2)",
    "goofspiel(num_cards=3,imp_info=True)",
    "goofspiel(num_cards=3,players=3,imp_info=True,points_order=descending,returns_type=total_points)",
    "oshi_zumo(coins=3,size=1,horizon=3)",
    "matrix_bos",
    "matching_pennies_3p",
    "blotto(coins=4)",
]


def random_policy(game, seed=0):
    policy = spiel_policy.TabularPolicy(game)
    weights = np.random.default_rng(seed).random(policy.legal_actions_mask.shape) ** 3 * policy.legal_actions_mask
    policy.action_probability_array = weights / weights.sum(1, keepdims=True)
    return policy


class Hashed(spiel_policy.Policy):
    """Random too. A TabularPolicy would give one row to two players who see the same string."""

    def action_probabilities(self, state, player_id=None):
        seed = f"{player_id} {state.information_state_string(player_id)}".encode()
        legal = state.legal_actions(player_id)
        return dict(zip(legal, np.random.default_rng(list(seed)).dirichlet(np.ones(len(legal)))))


class InTurns(spiel_policy.Policy):
    """A simultaneous game's policy in its turn-based form, since OpenSpiel's best response takes only that."""

    def __init__(self, game, policy):
        super().__init__(game, list(range(game.num_players())))
        self.policy = policy

    def action_probabilities(self, state, player_id=None):
        inner, history = self.policy.game.new_initial_state(), state.history()
        while len(history) >= (size := inner.num_players() if inner.is_simultaneous_node() else 1):
            inner.apply_actions(history[:size]) if inner.is_simultaneous_node() else inner.apply_action(history[0])
            history = history[size:]
        return self.policy.action_probabilities(inner, state.current_player())


@pytest.mark.parametrize("name", GAMES)
def test_a_random_policy_is_graded_as_openspiel_grades_it(name):
    game = pyspiel.load_game(name)
    policy = theirs = Hashed(game, [0, 1]) if "oshi" in name else random_policy(game)
    if game.get_type().dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS:
        theirs = InTurns(pyspiel.convert_to_turn_based(game), policy)
    gains = exploitability.nash_conv(theirs.game, theirs, return_only_nash_conv=False).player_improvements
    grade, result = fasp.exploitability(game, policy, sides="agents"), fasp.evaluate(game, policy)
    assert grade.exact and [gain for gain, _ in grade.gains.values()] == pytest.approx(gains, abs=1e-10)
    values = expected_game_score.policy_value(theirs.game.new_initial_state(), [theirs] * game.num_players())
    assert list(result.values.values()) == pytest.approx(values, abs=1e-10)
    assert_sample_fits(fasp.evaluate(game, policy, episodes=4000), result)
    assert fasp.occupancy(game, policy).values() == pytest.approx(result.values, abs=1e-10)


def test_every_kind_of_openspiel_policy_is_read():
    game = pyspiel.load_game("leduc_poker")
    (solver := pyspiel.CFRPlusSolver(game)).evaluate_and_update_policy()
    solver.evaluate_and_update_policy()
    for policy in (solver.average_policy(), solver.tabular_average_policy(), pyspiel.UniformRandomPolicy(game)):
        assert fasp.exploitability(game, policy).lower == pytest.approx(pyspiel.exploitability(game, policy))
    for name in ("leduc_poker", "matrix_pd"):
        game = pyspiel.load_game(name)
        for policy in (spiel_policy.UniformRandomPolicy(game), pyspiel.UniformPolicy()):
            assert fasp.exploitability(game, policy).lower == pytest.approx(fasp.exploitability(game, "random").lower)


def test_features_are_its_tensors():
    game, tabular = fasp.from_openspiel("leduc_poker"), spiel_policy.TabularPolicy(pyspiel.load_game("leduc_poker"))
    for agent, keys in zip(game.agents, tabular.states_per_player):
        rows, theirs = list(map(game.labels(agent).index, keys)), [tabular.state_lookup[key] for key in keys]
        assert np.array_equal(game.features(agent)[rows], tabular.state_in[theirs])
        assert np.array_equal(game.masks(agent)[rows], tabular.legal_actions_mask[theirs])


@pytest.mark.parametrize(
    ("name", "value"),
    [("leduc_poker", -0.0856064241), ("matrix_brps", 0), ("catch(rows=4,columns=3)", 1), ("nim(pile_sizes=1;2)", 1)],
)
def test_solving(name, value):
    solution = fasp.solve(f"openspiel:{name}")
    assert solution.exact and solution.lower == pytest.approx(value, abs=1e-9)


EARLY_END = """EFG 2 R "" { "a" "b" } ""
c "" 1 "" { "over" 1/4 "play" 3/4 } 0
t "" 1 "" { 8 -8 }
p "" 1 1 "" { "l" "r" } 0
t "" 2 "" { 1 -1 }
t "" 3 "" { 3 -3 }
"""


def test_chance_may_end_a_game_before_anyone_moves():
    game = pyspiel.load_efg_game(EARLY_END)
    assert fasp.evaluate(game, "random").values["player_0"] == 2 + 1.5
    assert fasp.solve(game).values["player_0"] == 2 + 2.25
    other = pyspiel.load_efg_game(EARLY_END.replace("8 -8", "4 -4"))
    assert fasp.evaluate(other, "random").values["player_0"] == 1 + 1.5


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["kuhn_poker(players=3)", "goofspiel(num_cards=3,imp_info=True)"])
def test_it_is_an_environment_like_any_other(name, tmp_path):
    game = pyspiel.load_game(name)
    api_test(fasp.aec_env(game), 100)
    parallel_api_test(fasp.parallel_env(game), 100)
    env = fasp.gym_env(game, others=random_policy(game), render_mode="ansi")
    env.reset(seed=0)
    assert pickle.loads(pickle.dumps(env)).step(1)[1] == env.step(1)[1] and env.render()
    fasp.save_policy(path := tmp_path / "mine.npz", game, policy := random_policy(game))
    assert fasp.evaluate(f"openspiel:{name}", path).values == pytest.approx(fasp.evaluate(game, policy).values)
    with pytest.raises(fasp.PolicyError, match="saved for"):
        fasp.evaluate("openspiel:kuhn_poker", path)


@pytest.mark.parametrize(
    ("name", "error", "words"),
    [
        ("chess", fasp.TooLargeError, "histories"),
        ("phantom_ttt", fasp.TooLargeError, "histories"),
        ("negotiation", fasp.ModelError, "its own random numbers"),
        ("mfg_garnet", fasp.ModelError, "mean-field"),
        ("kuhn", ValueError, "no game 'kuhn'"),
        ("kuhn_poker(plyers=3)", ValueError, "plyers"),
    ],
)
def test_a_game_is_refused_with_the_reason(name, error, words):
    with pytest.raises(error, match=words):
        fasp.from_openspiel(name)


def test_a_policy_for_another_game_is_refused():
    policy = random_policy(pyspiel.load_game("kuhn_poker"))
    with pytest.raises(fasp.PolicyError, match="not for player_0"):
        fasp.exploitability("openspiel:leduc_poker", policy)
    with pytest.raises(fasp.PolicyError, match="sums to"):
        fasp.exploitability(game := pyspiel.load_game("oshi_zumo(coins=3,size=1,horizon=3)"), random_policy(game))
    with pytest.raises(fasp.PolicyError, match="pass the pyspiel game"):
        fasp.exploitability("KuhnPoker", policy)
