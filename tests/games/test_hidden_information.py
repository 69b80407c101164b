"""Published figures, and play beside OpenSpiel's own games."""

import numpy as np
import pyspiel
import pytest
from support import assert_sample_fits, peak_gigabytes

import fasp_envs as fasp
from fasp_agents import CFR


def large(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("name", "options", "sets", "uniform", "value"),
    [
        ("KuhnPoker", {}, 12, 0.458333333, -1 / 18),
        ("LeducPoker", {}, 936, 2.373611111, -0.0856064241),
        ("Goofspiel", {"cards": 4}, 162, 0.708333333, 0),
        ("Goofspiel", {}, 2124, 0.775, 0),
        ("LiarsDice", {}, 24_576, 0.780744323, -0.0271317829),
        large("PhantomTicTacToe", {}, 5_990_669, 0.788731812, None),
        large("DarkHex", {}, 6_072_917, 0.916402116, None),
        large("PhantomTicTacToe", {"abrupt": True}, 23_310_269, 0.619334215, None),
        large("DarkHex", {"abrupt": True}, 27_325_277, 0.762604718, None),
    ],
)
def test_the_known_figures(name, options, sets, uniform, value):
    game = fasp.game(name).replace(**options)
    assert sum(map(game.information_sets, game.agents)) == sets
    for policy in ("random", fasp.policy(lambda features, masks: masks / masks.sum(1, keepdims=True))):
        grade = fasp.exploitability(game, policy)
        assert grade.exact and grade.lower == pytest.approx(uniform, abs=1e-8)
    if value is not None:
        solution = fasp.solve(game)
        assert solution.exact and solution.lower == solution.upper == pytest.approx(value, abs=1e-8)
        assert fasp.exploitability(game, {"player_1": "optimal"}).upper < 1e-9


@pytest.mark.slow
def test_dark_hex_is_won_by_the_first_player_and_its_solution_is_saved(tmp_path):
    game = fasp.game("DarkHex").replace()
    solution = fasp.solve(game, gap=0.02)
    # These are sums of millions of terms, so they hold to the certificates' 1e-9, not to the last digits.
    assert 0.98 <= solution.lower <= solution.values["player_0"] <= solution.upper == pytest.approx(1, abs=1e-9)
    fasp.save_policy(path := tmp_path / "hex.npz", game, solution.policies)
    assert fasp.exploitability(game, path).upper == pytest.approx((solution.upper - solution.lower) / 2, abs=1e-9)
    mixed = {"player_0": "random", "player_1": path}
    assert_sample_fits(fasp.evaluate(game, mixed, episodes=20_000), fasp.evaluate(game, mixed))
    with pytest.raises(fasp.PolicyError, match="no exact equilibrium"):
        fasp.evaluate(game, "optimal")


@pytest.mark.slow
def test_a_network_in_a_phantom_game_is_graded_as_it_plays():
    game, weights = fasp.game("PhantomTicTacToe"), np.random.default_rng(0).normal(size=(29, 9)).astype(np.float32)

    def network(features):
        scores = np.exp(features @ weights)
        return scores / scores.sum(1, keepdims=True)

    for policy in (fasp.policy(network, masked=True), fasp.policy(network, masked=False)):
        assert_sample_fits(fasp.evaluate(game, policy, episodes=100_000), fasp.evaluate(game, policy))
    with pytest.raises(fasp.PolicyError, match="not a table"):
        fasp.policy_table(game, policy, "player_0")


@pytest.mark.slow
def test_the_largest_grade_fits_in_memory():
    code = "import fasp_envs as f; f.exploitability(f.game('DarkHex', abrupt=True), 'random')"
    assert peak_gigabytes(code) < 8


def opened(state, ours):
    """Deal OpenSpiel's game the cards or the dice that ours holds."""
    from fasp_envs.games.leduc import DECK

    while state.is_chance_node():
        is_dice = isinstance(ours[0], tuple)
        outcomes = [face - 1 for face in ours[0] + ours[1]] if is_dice else ours[:3]
        outcome = outcomes[sum(step.player < 0 for step in state.full_history())]
        state.apply_action(outcome if is_dice else DECK.index(outcome))
    return state


@pytest.mark.parametrize(
    ("name", "options", "theirs"),
    [
        ("LeducPoker", {}, "leduc_poker"),
        ("LiarsDice", {}, "liars_dice"),
        ("LiarsDice", {"dice": 2, "faces": 3}, "liars_dice(numdice=2,dice_sides=3)"),
        ("LiarsDice", {"dice": 5}, "liars_dice(numdice=5)"),
        ("Goofspiel", {}, "goofspiel(num_cards=5,imp_info=True,points_order=descending)"),
        ("PhantomTicTacToe", {}, "phantom_ttt"),
        ("PhantomTicTacToe", {"abrupt": True}, "phantom_ttt(gameversion=abrupt)"),
        ("DarkHex", {}, "dark_hex"),
        ("DarkHex", {"abrupt": True}, "dark_hex(gameversion=adh)"),
    ],
)
def test_play_equals_openspiels(name, options, theirs):
    """Movers, legal actions and returns agree, and features tell apart just what its tensors do."""
    env, generator, theirs = fasp.decision_env(name, **options), np.random.default_rng(0), pyspiel.load_game(theirs)
    decision, state, waiting, seen = env.reset(0), theirs.new_initial_state(), [], set()
    for _ in range(4000):
        seat = opened(state, env.get_state().labels[0]).current_player()
        seat = len(waiting) if state.is_simultaneous_node() else seat
        assert decision.seat[0] == seat
        assert np.flatnonzero(decision.mask[0]).tolist() == state.legal_actions(seat)
        seen.add((decision.features.tobytes(), (seat, *state.information_state_tensor(seat))))
        waiting.append(generator.choice(state.legal_actions(seat)))
        decision = env.step(waiting[-1:])
        if not state.is_simultaneous_node():
            state.apply_action(waiting.pop())
        elif len(waiting) == 2:
            state.apply_actions([waiting.pop(0), waiting.pop()])
        assert decision.terminated[0] == state.is_terminal()
        if state.is_terminal():
            assert decision.final_rewards[0].tolist() == state.returns()
            state = theirs.new_initial_state()
    assert len(seen) == len({ours for ours, _ in seen}) == len({other for _, other in seen})


def test_several_dice_have_openspiels_chances():
    ours, theirs = fasp.game("LiarsDice", dice=2, faces=2), "openspiel:liars_dice(numdice=2,dice_sides=2)"
    assert fasp.solve(ours).lower == pytest.approx(fasp.solve(theirs).lower, abs=1e-9)
    assert fasp.exploitability(ours, "random").lower == pytest.approx(fasp.exploitability(theirs, "random").lower)


@pytest.mark.parametrize("options", [{"dice": 5}, {"dice": 2, "faces": 4}])
def test_liars_dice_past_the_limits_is_sampled_and_not_graded(options):
    game = fasp.game("LiarsDice", **options)
    assert fasp.evaluate(game, "random", episodes=None).method == "sampling"
    with pytest.raises(fasp.TooLargeError, match="states"):
        fasp.exploitability(game, "random")


def test_kuhns_equilibrium_is_the_one_that_never_opens_with_a_bet():
    """The leaderboard's returns against it would change with another."""
    table = fasp.policy_table("KuhnPoker", "equilibrium", "player_0")
    bets = dict(zip(fasp.game("KuhnPoker").labels("player_0"), table[:, 1]))
    assert [bets[card, betting] for betting in ("", "pb") for card in "JQK"] == pytest.approx([0, 0, 0, 0, 1 / 3, 1])


@pytest.mark.parametrize(("variant", "solver"), [("cfr", "CFRSolver"), ("cfr+", "CFRPlusSolver")])
def test_cfr_follows_openspiels_iteration_by_iteration(variant, solver):
    game = pyspiel.load_game("leduc_poker")
    theirs = getattr(pyspiel, solver)(game)
    for _ in range(8):
        theirs.evaluate_and_update_policy()
    grade = fasp.exploitability("LeducPoker", CFR("LeducPoker", variant).learn(8).policies)
    assert grade.lower == pytest.approx(pyspiel.exploitability(game, theirs.average_policy()), abs=1e-9)


@pytest.mark.parametrize("variant", ["dcfr+", "pdcfr+"])
def test_the_discounted_variants_converge(variant):
    assert fasp.exploitability("Goofspiel", CFR("Goofspiel", variant).learn(1000).policies).upper < 1e-3


def test_ctrl_c_gives_the_bounds_so_far(monkeypatch):
    from fasp_envs.solvers.regret import RegretMinimiser

    def iterate(self, carry_on=RegretMinimiser.iterate):
        if self.iterations == 35:
            raise KeyboardInterrupt
        carry_on(self)

    monkeypatch.setattr("fasp_envs.analysis.solutions.tree.PROGRAM_ENTRIES", 0)
    monkeypatch.setattr(RegretMinimiser, "iterate", iterate)
    found = fasp.solve(fasp.game("LeducPoker").replace(), gap=0)
    assert not found.exact and -0.3 < found.lower < -0.0856064241 < found.upper < 0.1


def test_no_time_still_gives_true_bounds():
    found = fasp.solve("LiarsDice", seconds=0)
    assert not found.exact and found.lower < -0.0271317829 < found.upper
    with pytest.raises(AttributeError, match="fully observed"):
        found.value(((1,), ()))


@pytest.mark.parametrize("name", ["LiarsDice", "PhantomTicTacToe", "DarkHex"])
def test_a_state_is_set_by_its_label(name):
    env = fasp.batch_env(name, 8)
    env.reset(0)
    for _ in range(3):
        features = env.step(env.action_masks().argmax(2))[0]
    label = env.get_state().labels[3]
    assert np.array_equal(env.set_state(label)[0], features[3])
    with pytest.raises(ValueError, match="not a state"):
        env.set_state((*label[:2], label[2][:1] * 2, *label[3:]))


@pytest.mark.parametrize(
    ("name", "state"),
    [("PhantomTicTacToe", ("xxxoo....", (0, 1, 2), (3, 4), "player_1")), ("LiarsDice", ((1,), (2,), ("1-1", "liar")))],
)
def test_a_game_that_begins_at_its_end_pays_nothing_more(name, state):
    env = fasp.batch_env(name, 2)
    env.set_state(state)
    _, rewards, terminated, _, _ = env.step(np.full((2, 2), 8))
    assert terminated.all()
    assert not rewards.any()
