import itertools

import numpy as np
import pytest
from hypothesis import given
from scipy import stats
from support import assert_mean_fits, seeds

import fasp_envs as fasp
from fasp_envs.games.navigation.walls import CLEARANCE, slide, zone, zones_of

NORTH, SOUTH, EAST, WEST = range(4)


def step_from(state, actions, name="NavigationRoom", **options):
    env = fasp.parallel_env(name, noise=0, **options)
    env.set_state(state)
    seen, rewards, terminated, *_ = env.step(dict(zip(env.agents, actions)))
    return pytest.approx(seen["robot_0"][:4].tolist(), abs=1e-5), rewards["robot_1"], terminated["robot_0"]


def test_moves_crashes_and_goals():
    assert step_from(((0.2, 0.1), (0.8, 0.1)), (NORTH, SOUTH)) == ([0.2, 0.4, 0.8, 0], 0, False)
    assert step_from(((0.2, 0.1), (0.85, 0.15)), (EAST, WEST)) == ([0.5, 0.1, 0.55, 0.15], -10, False)
    near = ((0.95, 0.8), (0.05, 0.8))
    assert step_from(near, (NORTH, NORTH)) == ([0.2, 0.1, 0.8, 0.1], 20, False)
    assert step_from(near, (NORTH, NORTH), after_goal="end") == ([0.95, 1, 0.05, 1], 20, True)
    assert step_from(((0.95, 0.8), (0.2, 0.65)), (WEST, NORTH), "NavigationCorridor")[0] == [
        0.9,
        0.8,
        0.2,
        0.7,
    ]


def test_the_noise_is_normal_even_in_its_tails():
    env = fasp.batch_env("NavigationRoom", 500_000, stride=0, starts=((0.3, 0.3), (0.7, 0.7)))
    before = env.reset(0)[:, 0, :4]
    slips = (env.step(np.zeros((500_000, 2), int))[0][:, 0, :4] - before) / 0.03
    assert stats.kstest(slips.ravel(), "norm").pvalue > 1e-3 and abs(np.corrcoef(slips.T) - np.eye(4)).max() < 0.006
    assert stats.binomtest(int((abs(slips) > 3.8).sum()), slips.size, 2 * stats.norm.sf(3.8)).pvalue > 1e-3


@given(seeds)
def test_no_robot_passes_a_wall_or_a_seam_between_two(seed):
    seam = np.random.default_rng(seed).uniform(0.1, 0.9)
    walls = [(0.5, 0, 0.5, seam), (0.5, seam, 0.51, 1), (0, seam, 0.1, seam)]
    env = fasp.batch_env("NavigationRoom", 50, walls=walls, noise=0.2, max_cycles=None)
    env.reset(seed)
    for actions in np.random.default_rng(seed).integers(4, size=(40, 50, 2)):
        seen = env.step(actions)[0][:, 0]
        assert (seen[:, 0] < 0.5).all() and (seen[:, 2] > 0.5).all() and 0 <= seen.min() <= seen.max() <= 1


@pytest.mark.parametrize(("name", "reference"), [("NavigationRoom", 51.9), ("NavigationCorridor", 64.9)])
def test_the_grid_optimum(name, reference):
    solution = fasp.solve(name)
    short, endless = (fasp.evaluate(name, solution.policies, horizon=horizon) for horizon in (50, None))
    assert not solution.exact and not short.exact and short.values["robot_0"] == pytest.approx(reference, rel=0.01)
    assert endless.values == pytest.approx(solution.values, rel=0.01)


def test_the_grid_without_noise_has_a_closed_form():
    options = {"noise": 0, "starts": ((0.95, 0.45), (0.05, 0.45)), "cells": 10}
    for after_goal, expected in (("end", 19), ("stay", 19 / 0.05), ("restart", 19 / (1 - 0.95**2))):
        assert fasp.solve(fasp.game("NavigationRoom", after_goal=after_goal, **options)).values[
            "robot_0"
        ] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"walls": [(0, 0, 1)]}, "a wall is"),
        ({"walls": [(0, 0, 1, 0.5)]}, "off the walls"),
        ({"starts": ((2, 0), (0, 0))}, "unit square"),
        ({"noise": -1}, "noise"),
    ],
)
def test_impossible_rooms(options, message):
    with pytest.raises(ValueError, match=message):
        fasp.game("NavigationRoom", **options)


def test_there_are_no_tables_or_indices():
    for call in (
        lambda: fasp.exploitability("NavigationRoom", "random"),
        lambda: fasp.gym_env("NavigationRoom", observations="index"),
    ):
        with pytest.raises(fasp.TooLargeError):
            call()


@pytest.mark.parametrize(("name", "noisy_axes"), [("NavigationRoom", 2), ("NavigationCorridor", 1)])
def test_a_sampled_first_step_fits_its_closed_form(name, noisy_axes):
    """One joint action in 16 meets in the middle. The corridor is too narrow for the robots to miss across it."""
    crash = (1 - 2 * stats.norm.sf(0.1, scale=0.03 * np.sqrt(2))) ** noisy_axes / 16
    sampled = fasp.evaluate(name, "random", horizon=1, episodes=2_000_000)
    assert stats.binomtest(round(sampled.measures["crashes"] * 2_000_000), 2_000_000, crash).pvalue > 1e-4
    assert sampled.values["robot_0"] == pytest.approx(-10 * sampled.measures["crashes"])


def test_sampled_returns_fit_a_second_simulator():
    generator, starts = np.random.default_rng(0), np.array([[0.2, 0.1], [0.8, 0.1]])
    policy = np.array([[0.45, 0.05, 0.45, 0.05], [0.45, 0.05, 0.05, 0.45]])
    headings, places, returns = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)]), np.tile(starts, (50_000, 1, 1)), 0
    for step in range(30):
        actions = np.column_stack([generator.choice(4, len(places), p=own) for own in policy])
        places = (places + 0.3 * headings[actions] + generator.normal(0, 0.03, places.shape)).clip(0, 1)
        goal = (abs(places - [[1, 1], [0, 1]]) <= 0.1).all((1, 2))
        returns += 0.95**step * (20 * goal - 10 * (abs(places[:, 0] - places[:, 1]) < 0.1).all(1))
        places[goal] = starts
    robots = fasp.policy(lambda features: policy[features[:, 4].astype(int)])
    assert returns.mean() > 5
    assert_mean_fits(returns, fasp.evaluate("NavigationRoom", robots, horizon=30, episodes=200_000).values["robot_0"])


@pytest.mark.parametrize("seed", range(10))
def test_zones_stop_a_robot_where_a_search_of_the_walls_does(seed):
    generator, ticks = np.random.default_rng(seed), np.arange(-2, 13) / 10
    walls = np.sort(generator.choice(ticks, (seed, 2, 2)), axis=1).reshape(-1, 4)
    zones, places = zones_of(walls), [*ticks[2:-2], *generator.random(10)]
    for axis, along, across in itertools.product((0, 1), places, places):
        in_line = walls[(walls[:, 1 - axis] <= across) & (across <= walls[:, 3 - axis])]
        low = max([0, *(far + CLEARANCE for far in in_line[:, 2 + axis] if far < along)])
        high = min([1, *(near - CLEARANCE for near in in_line[:, axis] if near > along)])
        own = zone(zones, axis, along), zone(zones, 1 - axis, across)
        assert [slide(zones, axis, *own, along, length) for length in (-2, 2)] == [low, high]
