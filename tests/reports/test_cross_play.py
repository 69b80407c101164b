import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import linprog
from support import seeds

import fasp_envs as fasp
from fasp_agents import BAP, Team

BEATS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def pure(*actions, count=3):
    return {f"entry {place}": np.eye(count)[[action]] for place, action in enumerate(actions)}


def test_a_clone_shares_its_weight_and_changes_no_rating():
    table = fasp.cross_play(fasp.repeated_game(BEATS, -BEATS), pure(0, 1, 2, 2))
    assert table.nash_average == pytest.approx([1 / 3, 1 / 3, 1 / 6, 1 / 6], abs=1e-8)
    assert table.ratings == pytest.approx(np.zeros(4), abs=1e-6)
    assert table.exact and table.values[1] == pytest.approx([20, 0, -20, -20])


@pytest.mark.parametrize(
    ("share", "weights"), [(0.25, [5 / 12, 1 / 6, 5 / 12]), (0.49, [1.49 / 3, 0.02 / 3, 1.49 / 3]), (0.75, [1, 0, 0])]
)
def test_balduzzis_cycle_with_a_trend(share, weights):
    """The continuity example of *Re-evaluating evaluation*, whose equilibrium has a closed form."""
    lead = -BEATS + share * np.array([[0, 1, 2], [-1, 0, 1], [-2, -1, 0]])
    table = fasp.cross_play(fasp.repeated_game(lead, -lead, discount=0), pure(0, 1, 2))
    assert table.nash_average == pytest.approx(weights, abs=1e-7)


@given(seeds)
def test_no_maximin_mixture_has_more_entropy(seed):
    """Entropy is concave, so it is greatest where no direction within the maximin mixtures raises it."""
    generator = np.random.default_rng(seed)
    size = int(generator.integers(2, 7))
    game = fasp.repeated_game(*generator.integers(3, size=(2, size, size)), discount=0)
    table = fasp.cross_play(game, pure(*generator.integers(size, size=size + 1), count=size))
    scores, weights, ones = table.scores, table.nash_average, np.ones(size + 1)
    value = -linprog([0] * len(ones) + [-1], np.column_stack([-scores.T, ones]), 0 * ones, [[*ones, 0]], [1]).fun
    assert (weights @ scores).min() == pytest.approx(value, abs=1e-6)
    slope = np.log(np.maximum(weights, 1e-30))
    assert linprog(slope, -scores.T, -value * ones, [ones], [1]).fun == pytest.approx(slope @ weights, abs=1e-4)


def test_each_cell_is_what_evaluate_gives():
    entries = {"random": "random", "optimal": fasp.solve("KuhnPoker")}
    table = fasp.cross_play("KuhnPoker", entries)
    expected = fasp.evaluate("KuhnPoker", {"player_0": "random", "player_1": "optimal"}).values["player_0"]
    assert table.values[0, 1] == pytest.approx(expected) and table.values[1, 1] == pytest.approx(-1 / 18)
    assert table.scores == pytest.approx(-table.scores.T) and table.nash_average == pytest.approx([0, 1])


def test_a_row_plays_a_whole_side_and_a_large_game_is_sampled():
    table = fasp.cross_play("TeamSoccer", {"a": "random", "b": "scripted"}, episodes=50, horizon=30)
    assert table.seats == (("red_0", "red_1"), ("blue_0", "blue_1"))
    assert not table.exact and table.margins.all() and table.values[1, 0] > 0 > table.values[0, 1]


def test_strangers_in_a_team_and_only_the_cells_that_must_be_are_sampled():
    adaptive = {agent: BAP(np.eye(2), "Coordination", agent, seed=0) for agent in ("player_0", "player_1")}
    table = fasp.cross_play("Coordination", pure(0, 1, count=2) | {"adaptive": adaptive}, horizon=10, discount=1)
    assert table.values[:2, :2] == pytest.approx(100 * np.eye(2)) and not table.margins[:2, :2].any()
    assert table.values[2, :2] == pytest.approx([95, 95], abs=1) and table.nash_average.argmax() == 2


def test_prepare_lets_agents_practise():
    def practised(teams):
        team = Team(BAP(dict.fromkeys(teams, own), "Coordination", agent, seed=0) for agent, own in teams.items())
        team.practise(200, seed=0)
        return team.freeze()

    table = fasp.cross_play("Coordination", pure(0, 1, count=2), prepare=practised)
    assert table.exact and table.values == pytest.approx(np.full((2, 2), 200))


def test_the_picture_takes_any_names():
    table = fasp.cross_play("Coordination", {"a\nb" * 500: "random", "": "optimal", 3: "random"})
    assert max(table.picture().size) < 1000 and table._repr_html_().startswith("<img")


@pytest.mark.parametrize(
    ("game", "entries", "message"),
    [
        ("Tiger", {"a": "random"}, "another for the column"),
        ("Climbing", {}, "number of entries"),
        ("Climbing", {"a": "random", "half": {"player_0": "random"}}, "'a' meets 'half'.*no policy for player_1"),
    ],
)
def test_bad_entries(game, entries, message):
    with pytest.raises(ValueError, match=message):
        fasp.cross_play(game, entries)
