import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_counts_fit, random_policies, seeds

import fasp_envs as fasp

NORTH, SOUTH, EAST, WEST, HOLD = range(5)
WESTWARD = {"red_0": lambda label: (0.1, 0.1, 0.1, 0.6, 0.1), "blue_0": "random"}


def law(game, state, move):
    tables = game.tables()
    row = tables.transitions[[tables.index[state] * tables.moves.count + move]]
    return {tables.states[column]: share for column, share in zip(row.indices, row.data)}


@pytest.mark.parametrize("name", ["LittmanSoccer", "SyncSoccer"])
def test_equilibrium_values(name):
    solution = fasp.solve(name)
    assert solution.value(((1, 3), (2, 1), 0)) == pytest.approx(0.218484440443, abs=1e-9)
    assert solution.value(((1, 1), (1, 0), 0)) == pytest.approx(0.31521849, abs=1e-8)
    assert solution.policies["red_0"][fasp.game(name).labels("red_0").index(((1, 1), (1, 0), 0))].max() < 0.99


@pytest.mark.parametrize("name", ["LittmanSoccer", "SyncSoccer", "RoundSoccer"])
@pytest.mark.parametrize(
    "options", [{}, {"episodic": True, "kickoff": "fixed"}, {"rows": 3, "cols": 6, "goal_size": 1}]
)
def test_equilibrium_cannot_be_exploited(name, options):
    game = fasp.game(name, **options)
    found = fasp.exploitability(game, fasp.solve(game).policies)
    assert found.exact and found.upper < 1e-8


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("SyncSoccer", {}, 0.858076789581),
        ("LittmanSoccer", {}, 0.930614635149),
        ("LittmanSoccer", {"kickoff": "fixed", "episodic": True}, 0.553683735927),
        ("RoundSoccer", {}, 0.858076789581 * math.sqrt(0.9)),
    ],
)
def test_exploitability_of_uniform_play(name, options, expected):
    game = fasp.game(name, **options)
    for policies in ("random", {"red_0": "random"}, {"blue_0": "random"}):
        found = fasp.exploitability(game, policies)
        assert found.lower == found.upper == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("SyncSoccer", {}, 0.182390801377),
        ("RoundSoccer", {}, 0.173031106984),
        ("StaleSoccer", {}, 0.172943300187),
        ("StaleSoccer", {"turns": "fierce"}, 0.171612645662),
        ("StaleSoccer", {"turns": "patient"}, 0.171617747840),
        ("RoundSoccer", {"turns": "alternate"}, 0.181605310367),
    ],
)
def test_westward_against_uniform(name, options, expected):
    values = fasp.evaluate(fasp.game(name, **options), WESTWARD).values
    assert values == pytest.approx({"red_0": expected, "blue_0": -expected}, abs=1e-9)


@settings(max_examples=20)
@given(seeds, st.integers(1, 3), st.integers(2, 5), st.booleans(), st.integers(0, 12))
def test_formulation_4_is_formulation_2_round_for_round(seed, rows, cols, episodic, rounds):
    options = {"rows": rows, "cols": cols, "goal_size": 1 + seed % rows, "episodic": episodic}
    together, in_turn = fasp.game("SyncSoccer", **options), fasp.game("RoundSoccer", **options)
    policies = random_policies(together, seed)
    expected = fasp.evaluate(together, policies, horizon=rounds).values["red_0"] * math.sqrt(0.9)
    assert fasp.evaluate(in_turn, policies, horizon=2 * rounds).values["red_0"] == pytest.approx(expected, abs=1e-12)


def test_flattening_formulation_4_gives_formulation_2():
    flat, sync = fasp.flatten(fasp.game("RoundSoccer")), fasp.game("SyncSoccer")
    assert [state[0] for state in flat.tables().states] == list(sync.tables().states)
    assert abs(flat.tables().transitions - sync.tables().transitions).max() < 1e-15
    assert fasp.solve(flat).value(((1, 3), (2, 1), 0)) == pytest.approx(0.218484440443, abs=1e-9)


def test_numbers_of_observations():
    assert len(fasp.game("LittmanSoccer").labels("red_0")) == 760
    for name in ("SyncSoccer", "StaleSoccer", "RoundSoccer"):
        game = fasp.game(name)
        assert game.labels("blue_0") == (
            *fasp.game("LittmanSoccer").labels("red_0"),
            "red scored",
            "blue scored",
        )
        assert len(np.unique([*game.features("red_0"), *game.features("blue_0")], axis=0)) == 2 * 762


@pytest.mark.parametrize(
    ("state", "red", "blue", "expected"),
    [
        (((1, 0), (3, 3), 0), WEST, NORTH, {"red scored": 1}),
        (((0, 0), (3, 3), 0), WEST, HOLD, {((0, 0), (3, 3), 0): 1}),
        (((1, 0), (3, 3), 1), WEST, HOLD, {((1, 0), (3, 3), 1): 1}),
        (((1, 4), (3, 3), 0), EAST, HOLD, {((1, 4), (3, 3), 0): 1}),
        (((1, 2), (1, 1), 0), WEST, HOLD, {((1, 2), (1, 1), 1): 1}),
        (((1, 2), (1, 1), 0), HOLD, EAST, {((1, 2), (1, 1), 0): 1}),
        (((1, 0), (0, 1), 0), EAST, SOUTH, {((1, 1), (0, 1), 0): 0.5, ((1, 0), (1, 1), 1): 0.5}),
        (((1, 3), (1, 4), 0), EAST, EAST, {"blue scored": 0.5, ((1, 3), (1, 4), 1): 0.5}),
    ],
)
def test_rules_of_a_step(state, red, blue, expected):
    assert law(fasp.game("SyncSoccer"), state, 5 * red + blue) == expected


def test_kickoffs():
    after_goal = law(fasp.game("SyncSoccer"), "red scored", 7)
    assert set(after_goal.values()) == {1 / 128} and all(red[1] > 2 > blue[1] for red, blue, _ in after_goal)
    assert law(fasp.game("LittmanSoccer"), ((1, 0), (3, 3), 0), 5 * WEST) == pytest.approx(after_goal)
    assert law(fasp.game("SyncSoccer", kickoff="fixed"), "blue scored", 0) == {
        ((1, 3), (2, 1), 0): 0.5,
        ((1, 3), (2, 1), 1): 0.5,
    }


def test_a_users_turn_function():
    def fierce(state):
        now = state[0]
        weights = (
            [1, 1] if isinstance(now, str) else [1 + (now[0] in ((1, 4), (2, 4))), 1 + (now[1] in ((1, 0), (2, 0)))]
        )
        return fasp.weighted(zip(("red_0", "blue_0"), weights))

    game = fasp.game("StaleSoccer", turns=fierce)
    assert fasp.evaluate(game, WESTWARD).values["red_0"] == pytest.approx(0.171612645662, abs=1e-9)
    env = fasp.batch_env(fasp.game("RoundSoccer", turns=lambda state: "blue_0"), 20)
    env.reset(0)
    assert [set(env.step(np.zeros((20, 2), int))[4]["turn"]) for _ in range(3)] == [{0}, {1}, {0}]
    with pytest.raises(fasp.ModelError, match="turn failed in state .*'green' is not an agent"):
        fasp.game("StaleSoccer", turns=lambda state: "green").tables()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LittmanSoccer", {}),
        ("SyncSoccer", {}),
        ("StaleSoccer", {"turns": "fierce"}),
        ("StaleSoccer", {"turns": "patient"}),
        ("RoundSoccer", {"turns": "alternate"}),
    ],
)
def test_mirroring_the_pitch_gives_the_opposite_value(name, options):
    game = fasp.game(name, **options)
    labels = game.labels("red_0")

    def mirror(label):
        if isinstance(label, str):
            return {"red scored": "blue scored", "blue scored": "red scored"}[label]
        red, blue, holder = label
        return (blue[0], 4 - blue[1]), (red[0], 4 - red[1]), 1 - holder

    rows, actions = [labels.index(mirror(label)) for label in labels], [NORTH, SOUTH, WEST, EAST, HOLD]
    red, blue = random_policies(game, 0).values()
    value = fasp.evaluate(game, {"red_0": red, "blue_0": blue}).values["red_0"]
    mirrored = fasp.evaluate(game, {"red_0": blue[rows][:, actions], "blue_0": red[rows][:, actions]})
    assert abs(value) > 1e-4 and mirrored.values["red_0"] == pytest.approx(-value, abs=1e-12)
    if not game.turn_taking:
        kernel = game.tables().transitions
        mirrored_rows = [25 * row + 5 * second + first for row in rows for first in actions for second in actions]
        assert abs(kernel[mirrored_rows][:, rows] - kernel).max() < 1e-15


@pytest.mark.parametrize("name", ["LittmanSoccer", "SyncSoccer", "StaleSoccer", "RoundSoccer"])
def test_a_large_pitch_steps_by_its_rules_and_fits_its_tables(name, monkeypatch):
    monkeypatch.setattr(fasp.limits, "entries", 50_000)  # room for the batch, but not for the tables
    game = fasp.game(name, rows=5, cols=7).replace()
    env = fasp.batch_env(game, 20_000, observations="index")
    env.reset(0)
    for _ in range(3):
        seen = env.step(np.tile([WEST, EAST], (20_000, 1)))[0][:, 0]
    with pytest.raises(fasp.TooLargeError):
        game.tables()
    monkeypatch.undo()
    tables = game.tables()
    chain = fasp.full_state_transitions(game, {"red_0": lambda _: np.eye(5)[WEST], "blue_0": lambda _: np.eye(5)[EAST]})
    expected = tables.initial @ chain @ chain @ chain @ tables.observations[0]
    assert_counts_fit(np.bincount(seen, minlength=len(expected)), expected)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("SyncSoccer", {"rows": 0}, "rows must be a whole number"),
        ("SyncSoccer", {"cols": 2.5}, "cols must be a whole number"),
        ("SyncSoccer", {"goal_size": 5}, "wider than the pitch"),
        ("SyncSoccer", {"kickoff": "fixed", "rows": 5}, "4 by 5"),
        ("SyncSoccer", {"kickoff": "sideways"}, "kickoff must be 'random' or 'fixed'"),
        ("SyncSoccer", {"episodic": "no"}, "True or False"),
        ("SyncSoccer", {"discount": 1.5}, "discount"),
        ("SyncSoccer", {"kick_off": "fixed"}, "did you mean 'kickoff'"),
        ("StaleSoccer", {"turns": "alternate"}, "turns"),
        ("StaleSoccer", {"turns": 3}, "turns"),
        ("RoundSoccer", {"turns": "fierce"}, "turns"),
        ("SinkSoccer", {}, "unknown game"),
    ],
)
def test_impossible_options(name, options, cause):
    with pytest.raises(ValueError, match=cause):
        fasp.game(name, **options)


def test_stale_bounds_are_not_shown_as_exact():
    game = fasp.game("StaleSoccer", rows=2, cols=4, goal_size=2)
    found = fasp.exploitability(game, "random")
    assert 0.3 < found.lower < found.upper and not found.exact and "bounds" in str(found)
    reply = found.responses[("red_0",)]
    assert fasp.evaluate(game, {"blue_0": "random", **reply.policy}).values["red_0"] == pytest.approx(
        reply.value, abs=1e-10
    )
    with pytest.raises(ValueError, match="not fully observed.*call fasp.best_response"):
        fasp.solve(game)
