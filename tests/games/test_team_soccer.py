import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_counts_fit, assert_sample_fits, peak_gigabytes, random_policies, seeds

import fasp_envs as fasp
from fasp_agents import PolicyGradient

NORTH, SOUTH, EAST, WEST, HOLD, PASS = range(6)


@st.composite
def team_games(draw, **fixed):
    red, blue, cols = draw(st.integers(1, 11)), draw(st.integers(1, 11)), draw(st.integers(2, 9))
    rows = -(-max(red, blue) // (cols // 2)) + draw(st.integers(0, 2))
    options = {
        "view": draw(st.sampled_from(["neighbours", "walls"])),
        "timing": draw(st.sampled_from(["sync", "async"])),
    }
    return fasp.game(
        "TeamSoccer",
        red=red,
        blue=blue,
        rows=rows,
        cols=cols,
        goal_size=draw(st.integers(1, rows)),
        **options | fixed,
    )


def played(game, seed, steps=25, **view):
    env, generator = fasp.batch_env(game, 8, max_cycles=None, **view), np.random.default_rng(seed)
    env.reset(seed)
    for _ in range(steps):
        seen, rewards, *_ = env.step(generator.integers(6, size=(8, len(game.agents))))
        yield env, seen, rewards


def step_from(game, state, actions):
    env = fasp.parallel_env(game, details=True)
    env.set_state(state, seed=0)
    _, rewards, _, _, infos = env.step(dict(zip(game.agents, actions)))
    return (
        env.get_state().labels[0],
        list(rewards.values()),
        dict(zip(game.measure_names, infos["red_0"]["measures"])),
    )


def test_one_a_side_is_sync_soccer_with_pass_as_hold():
    team, sync = fasp.game("TeamSoccer", red=1, blue=1, view="full"), fasp.game("SyncSoccer")
    assert list(team.tables().states) == list(sync.tables().states)
    assert np.array_equal(team.features("blue_0"), sync.features("blue_0"))
    rows = sync.tables().rows(
        np.arange(762),
        np.array([5 * min(red, HOLD) + min(blue, HOLD) for red in range(6) for blue in range(6)]),
    )
    assert (team.tables().transitions != sync.tables().transitions[rows]).nnz == 0
    ours, theirs = (own.tables().outcome_matrix @ own.tables().measures @ own.reward_weights.T for own in (team, sync))
    assert np.array_equal(ours, theirs[rows])


@given(team_games(), seeds)
def test_players_never_share_a_square_and_one_has_the_ball(game, seed):
    for env, _, _ in played(game, seed):
        for position in map(game.position, env.get_state().labels):
            if not isinstance(position, str):
                *squares, holder = position
                assert len(set(squares)) == len(game.agents) > holder >= 0
                assert all(0 <= row < game.rows and 0 <= col < game.cols for row, col in squares)


@given(team_games(), seeds)
def test_observations_and_masks_hold_only_their_view(game, seed):
    labels = game.labels("red_0")
    for env, seen, _ in played(game, seed, 10, observations="index"):
        for state, indices, masks in zip(env.get_state().labels, seen, env.action_masks()):
            position = state[1] if game.turn_taking else state
            if isinstance(position, str):
                assert not masks[:, PASS].any()
                continue
            *squares, holder = position
            for seat, (row, col) in enumerate(squares):
                around = [(row - 1, col), (row + 1, col), (row, col + 1), (row, col - 1)]
                if game.view == "neighbours":
                    expected = tuple(square in squares for square in around), seat == holder
                else:
                    kinds = (
                        "occupied"
                        if (r, c) in squares
                        else "open"
                        if 0 <= r < game.rows and 0 <= c < game.cols
                        else "off"
                        for r, c in around
                    )
                    expected = (
                        tuple(kinds),
                        "me"
                        if seat == holder
                        else "teammate"
                        if (seat < game.red) == (holder < game.red)
                        else "opponent",
                    )
                assert labels[indices[seat]] == expected
                assert masks[seat].tolist() == [1] * 5 + [
                    seat == holder and (game.red if seat < game.red else game.blue) > 1
                ]


@given(team_games(rewards={"red": "roles", "blue": {"goals_for": 3, "possession": 0.5, "passes": 0.25}}), seeds)
def test_both_zero_sum_corrections(game, seed):
    for _, _, rewards in played(game.replace(zero_sum="agents"), seed, 10):
        assert abs(rewards.sum(1)).max() < 1e-12
    for _, _, rewards in played(game.replace(zero_sum="teams"), seed, 10):
        assert abs(rewards[:, : game.red].mean(1) + rewards[:, game.red :].mean(1)).max() < 1e-12


@given(team_games(timing="async"), seeds)
def test_the_mirrored_game_is_the_same_game(game, seed):
    other, count, generator = (
        game.replace(red=game.blue, blue=game.red),
        len(game.agents),
        np.random.default_rng(seed),
    )
    cells = generator.permutation(game.rows * game.cols)[:count].tolist()
    position = (*(divmod(cell, game.cols) for cell in cells), int(generator.integers(count)))

    def mirror(position):
        if isinstance(position, str):
            return {"red scored": "blue scored", "blue scored": "red scored"}[position]
        squares = [(row, game.cols - 1 - col) for row, col in position[:-1]]
        return (*squares[game.red :], *squares[: game.red], (position[-1] - game.red) % count)

    for mover in {int(generator.integers(count)), position[-1]}:
        for action, reflected in enumerate([NORTH, SOUTH, WEST, EAST, HOLD, PASS]):
            after = step_from(game.replace(turns=np.eye(count)[mover]), (position,) * 2, [action] * count)
            image = step_from(
                other.replace(turns=np.eye(count)[mover - game.red]),
                (mirror(position),) * 2,
                [reflected] * count,
            )
            assert mirror(after[0][0]) == image[0][0] and after[1][0] == image[1][-1]


def test_moves_run_in_a_uniformly_random_order():
    env = fasp.batch_env("TeamSoccer", 20_000)
    env.set_state(((1, 2), (3, 2), (2, 1), (2, 3), 0), seed=0)
    env.step(np.tile([SOUTH, NORTH, EAST, WEST], (20_000, 1)))
    assert_counts_fit(np.bincount([state.index((2, 2)) for state in env.get_state().labels]), np.full(4, 0.25))


def test_a_pass_goes_to_the_nearest_teammate_and_the_lowest_on_a_tie():
    game = fasp.game("TeamSoccer", red=4, blue=1)
    squares = ((0, 0), (2, 2), (2, 4), (4, 2), (2, 3))
    state, _, measures = step_from(game, (*squares, 1), [HOLD, PASS, HOLD, HOLD, HOLD])
    assert state == (*squares, 2) and measures["red_passes"] == measures["red_possession"] == 1
    state, _, measures = step_from(game, (*squares, 4), [PASS] * 5)
    assert state == (*squares, 4) and measures["blue_passes"] == measures["red_passes"] == 0


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 1, 1, -1, -1]),
        ({"rewards": "roles"}, [2, 2, 1, -1, -2]),
        ({"rewards": {"blue": "roles"}}, [1, 1, 1, -1, -2]),
        ({"rewards": {"red": {"goals_for": 5}, "blue": "opposite"}}, [5, 5, 5, -5, -5]),
        ({"rewards": {"blue": [{"goals_against": -7}, {}]}}, [1, 1, 1, -7, 0]),
        ({"zero_sum": "teams"}, [1, 1, 1, -1, -1]),
        ({"zero_sum": "agents"}, [0.8, 0.8, 0.8, -1.2, -1.2]),
    ],
)
def test_rewards_for_a_red_goal(options, expected):
    game = fasp.game("TeamSoccer", red=3, blue=2, **options)
    assert step_from(game, ((2, 0), (0, 1), (0, 2), (0, 3), (0, 4), 0), [WEST] + [HOLD] * 4)[1] == pytest.approx(
        expected
    )


def test_turn_weights():
    env = fasp.batch_env("TeamSoccer", 20_000, timing="async", turns={"red_1": 5, "blue_1": 0})
    env.reset(0)
    assert_counts_fit(np.bincount(env.turn, minlength=4), np.array([1, 5, 1, 0]) / 7)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"red": 11, "rows": 3, "cols": 5}, "too many players for the pitch"),
        ({"blue": 0}, "blue must be a whole number from 1 to 11"),
        ({"red": 12}, "red must be a whole number from 1 to 11"),
        ({"goal_size": 9}, "wider than the pitch"),
        ({"rewards": "solo"}, "unknown rewards"),
        ({"rewards": {"red": {"style": 1}}}, "unknown measure 'style'"),
        ({"rewards": {"red": [{}]}}, "2 players' weights"),
        ({"turns": [1, 2, 3, 4]}, "timing='async'"),
        ({"timing": "async", "turns": [0, 0, 0, 0]}, "positive weight"),
    ],
)
def test_impossible_options(options, cause):
    with pytest.raises(ValueError, match=cause):
        fasp.game("TeamSoccer", **options)


def test_beyond_tables_values_are_sampled_and_solve_refuses():
    with pytest.raises(fasp.TooLargeError, match="2,630,882 states"):
        fasp.solve("TeamSoccer")
    with pytest.raises(fasp.TooLargeError, match=r"e\+55 states"):
        fasp.solve(fasp.game("TeamSoccer", red=11, blue=11, view="full"))
    assert not fasp.evaluate("TeamSoccer", "random", episodes=None, horizon=5).exact


@pytest.mark.parametrize(("size", "view"), [(1, "full"), (2, "neighbours"), (5, "full"), (11, "walls")])
def test_the_scripted_team_is_a_yardstick_at_any_size(size, view):
    game = fasp.game("TeamSoccer", red=size, blue=size, view=view)
    for side, rival in (("red", "random"), ("blue", "random"), ("red", "greedy")):
        policies = {agent: "scripted" if agent.startswith(side) else rival for agent in game.agents}
        found = fasp.evaluate(game, policies, episodes=300, horizon=80)
        assert found.values[f"{side}_0"] > 2 * found.standard_errors[f"{side}_0"]


def test_a_team_may_need_to_mix_jointly():
    game = fasp.game("TeamSoccer", red=2, blue=1, rows=2, cols=4, view="full", zero_sum="agents")
    solution = fasp.solve(game)
    found = fasp.exploitability(game, solution.policies)
    assert found.upper < 1e-8 and found.centralised
    assert solution.values["blue_0"] == pytest.approx(-2 * solution.values["red_0"])
    assert_sample_fits(fasp.evaluate(game, solution.policies, episodes=1000), solution)


@pytest.mark.parametrize("opponent", ["random", "greedy", "defensive"])
@pytest.mark.slow
def test_peshkins_learners_beat_each_opponent_and_samples_fit(opponent):
    game = fasp.game("PeshkinSoccer", opponent=opponent).replace()
    policies = PolicyGradient(game, seed=0).learn(3_000_000).policies
    exact = fasp.evaluate(game, policies)
    assert game.tables().size == 73_080 + 2 and exact.exact and exact.values["red_0"] > 0.3
    assert_sample_fits(fasp.evaluate(game, policies, episodes=2000), exact)


def test_peshkin_in_turns_moves_its_opponent_as_nature():
    game = fasp.game("PeshkinSoccer", timing="async", rows=2, cols=4, goal_size=2)
    assert np.allclose(game.tables().turns, 1 / 3)
    for policies in (random_policies(game, 0), "scripted"):
        assert_sample_fits(fasp.evaluate(game, policies, episodes=3000), fasp.evaluate(game, policies))


@pytest.mark.slow
def test_peshkins_tables_fit_in_two_gigabytes():
    assert peak_gigabytes("import fasp_envs as f; f.game('PeshkinSoccer', opponent='random').tables()") < 2
