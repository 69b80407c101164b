import numpy as np
import pytest
from support import random_game, random_policies, random_tree

import fasp_envs as fasp
from fasp_envs.reports import explanation

SMALL = {"rows": 2, "cols": 3}
GAMES = [
    fasp.game("SyncSoccer", **SMALL),
    fasp.game("RoundSoccer", **SMALL),
    *map(fasp.game, ("KuhnPoker", "LeducPoker", "Boutilier", "Crossing", "PrisonersDilemma", "CoinGame")),
    *(random_tree(seed, agents=2, zero_sum=True) for seed in range(3)),
    random_tree(3, agents=3),
    *(random_game(seed, observed=True)[0] for seed in range(3)),
]


@pytest.fixture
def before_scaling(monkeypatch):
    """Each side's sum as its method found it. The rows are scaled to the grade, so their own sum cannot be far off."""
    sums, scaled = [], explanation._scaled
    monkeypatch.setattr(explanation, "_scaled", lambda blame, *rest: sums.append(blame.total) or scaled(blame, *rest))
    return sums


def solved_tables(game):
    return {agent: np.array(table) for agent, table in fasp.solve(game).policies.items()}


@pytest.mark.parametrize("game", GAMES, ids=lambda game: type(game).__name__)
def test_the_rows_add_up_to_the_grade(game, before_scaling):
    found = fasp.explain(game, policies := random_policies(game, 0))
    grade = fasp.exploitability(game, policies)
    losses = [row.loss for row in found.rows]
    assert sum(losses) == pytest.approx(grade.lower, abs=1e-9) and losses == sorted(losses, reverse=True)
    assert min(losses) >= 0 and all(sum(row.played.values()) == pytest.approx(1) for row in found.rows)
    if found.reached == "against the best response":
        assert np.mean(before_scaling) >= grade.lower - 1e-8  # an exploiter may pay to reach a mistake
    else:
        assert before_scaling == pytest.approx([low for low, _ in grade.gains.values()], abs=1e-7)


def test_folding_a_king_costs_what_it_does_by_hand():
    # A king is dealt a third of the time, and folding it to a bet turns a gain of 2 into a loss of 1.
    tables = solved_tables(game := fasp.game("KuhnPoker"))
    tables["player_1"][game.labels("player_1").index(("K", "b"))] = 1, 0
    found = fasp.explain(game, {"player_1": tables["player_1"]})
    worst = found.rows[0]
    assert (worst.observation, worst.played, worst.better) == (("K", "b"), {"pass": 1}, {"bet": 1})
    assert worst.reach == pytest.approx(1 / 3) and worst.loss == pytest.approx(found.grade.lower)
    assert found.grade.lower > 0.5


@pytest.mark.parametrize("game", GAMES[:6], ids=lambda game: type(game).__name__)
def test_a_policy_spoiled_in_one_situation_has_it_first(game):
    rng, agent, tried = np.random.default_rng(0), game.agents[0], 0
    for place in rng.permutation(len(labels := game.labels(agent))):
        tables = solved_tables(game)
        legal = np.flatnonzero(game.masks(agent)[place])
        tables[agent][place] = np.eye(tables[agent].shape[1])[legal[tables[agent][place, legal].argmin()]]
        if fasp.exploitability(game, tables).lower > 1e-5:
            assert fasp.explain(game, tables).rows[0].observation == labels[place]
            if (tried := tried + 1) == 4:
                break
    assert tried


def test_an_optimal_policy_has_nothing_to_explain():
    found = fasp.explain("KuhnPoker", "optimal")
    assert max(row.loss for row in found.rows) < 1e-9 and "Nothing is lost" in found.page()


@pytest.mark.slow
def test_a_grade_with_bounds_is_explained_to_its_lower_one():
    found = fasp.explain(fasp.game("StaleSoccer", **SMALL), "random")
    assert sum(row.loss for row in found.rows) == pytest.approx(found.grade.lower, abs=1e-9)
    assert found.exact == found.grade.exact


def test_a_very_large_tree_lists_its_worst_rows(monkeypatch):
    whole = fasp.explain("LeducPoker", policies := random_policies(fasp.game("LeducPoker"), 1))
    monkeypatch.setattr("fasp_envs.analysis.explanations.sequences.LARGEST_LISTED", 10)
    part = fasp.explain("LeducPoker", policies)
    assert len(part.rows) == 42 and sum(row.loss for row in part.rows) == pytest.approx(whole.grade.lower, abs=1e-9)
    assert [(row.observation, pytest.approx(row.reach)) for row in part.rows[:9]] == [
        (row.observation, row.reach) for row in whole.rows[:9]
    ]


def test_what_cannot_be_explained_says_why(tmp_path):
    with pytest.raises(ValueError, match="not noisy"):
        fasp.explain("Tiger", "random")
    with pytest.raises(ValueError, match=r"must end in \.html"):
        fasp.explain("Climbing", "random").save(tmp_path / "policy.npz")


def test_the_command(run, tmp_path):
    found = run("explain", "KuhnPoker", "random", "--out", "why.html", "--json")
    assert sum(row["loss"] for row in found["rows"]) == pytest.approx(11 / 24)
    assert "All other situations" in run("explain", "KuhnPoker", "random", "--top", "2", "--out", "why.html")
    (tmp_path / "mine.html").write_text("my own page")
    assert "mine.html" in run("explain", "KuhnPoker", "random", "--out", "mine.html", code=1)
    assert (tmp_path / "mine.html").read_text() == "my own page"
