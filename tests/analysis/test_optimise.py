"""Gradients, reactive optima and requirements, against finite differences, closed forms and linear programs."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize
from support import random_game, random_policies, seeds

import fasp_envs as fasp


@given(
    seeds,
    st.sampled_from([{}, {"horizon": 4}, {"average": True}, {"discount": 1}]),
    st.sampled_from(["probabilities", "logits"]),
)
def test_gradients_fit_finite_differences(seed, criterion, by):
    game, _ = random_game(seed, terminal=True if "discount" in criterion else None)
    policies = {agent: 0.9 * table + 0.1 / table.shape[1] for agent, table in random_policies(game, seed).items()}
    for agent, slopes in fasp.gradient(game, policies, by=by, **criterion).items():
        direction = np.random.default_rng(seed).normal(size=slopes.shape)
        direction -= direction.mean(1, keepdims=True)
        values = []
        for step in (1e-6, -1e-6):
            moved = policies[agent] * np.exp(step * direction) if by == "logits" else policies[agent] + step * direction
            values.append(
                fasp.evaluate(game, policies | {agent: moved / moved.sum(1, keepdims=True)}, **criterion).values[agent]
            )
        assert (slopes * direction).sum() == pytest.approx((values[0] - values[1]) / 2e-6, rel=1e-4, abs=1e-5)


def test_a_long_run_gradient_sees_the_choice_of_class():
    moves = np.zeros((3, 2, 3))
    moves[0, 0, 1] = moves[0, 1, 2] = moves[1, :, 1] = moves[2, :, 2] = 1
    assert fasp.gradient(fasp.from_arrays(moves, [0, 2, 7]), "random", average=True)["player_0"][0] == pytest.approx(
        [2, 7]
    )


def test_the_short_corridor():
    found = fasp.optimise("ShortCorridor")
    assert found.local and found.policies["player_0"][0, 1] == pytest.approx(2 - math.sqrt(2), abs=1e-6)
    assert found.value == pytest.approx(-(6 + 4 * math.sqrt(2)), abs=1e-10)


def test_restarts_find_a_teams_better_optimum():
    assert (
        fasp.optimise("Climbing", restarts=1, horizon=1).value
        < 11
        == pytest.approx(fasp.optimise("Climbing", restarts=40, horizon=1).value)
    )


@settings(max_examples=10)
@given(seeds, st.sampled_from([None, 0.1, 50]))
def test_requirements_fit_the_linear_program(seed, penalty):
    generator = np.random.default_rng(seed)
    moves, (reward, cost) = generator.dirichlet(np.ones(4), (4, 3)), generator.uniform(size=(2, 4, 3))
    game = fasp.from_arrays(moves, {"reward": reward, "cost": cost}, discount=0.8)
    budget = fasp.evaluate(game, "random").measures["cost"] - 0.1
    flow = np.column_stack([np.eye(4).repeat(3, axis=1) - 0.8 * moves.reshape(12, 4).T, np.zeros(4)])
    best = optimize.linprog([*-reward.ravel(), penalty or 1e6], [[*cost.ravel(), -1]], [budget], flow, np.eye(4)[0])
    required = [fasp.Requirement("cost", at_most=budget, penalty=penalty)]
    found = fasp.optimise(game, requirements=required, restarts=2)
    assert found.value - found.requirements.penalty == pytest.approx(-best.fun, abs=2e-3)
    assert fasp.check(game, found.policies, required).feasible
    assert fasp.check(game, "random", required).feasible == (penalty is not None)


def test_requirements_on_a_group_and_ones_that_cannot_be_met():
    (finding,) = fasp.check("KuhnPoker", "random", [fasp.Requirement(("player_0", "player_1"), at_least=1)]).findings
    assert (finding.value, finding.shortfall, finding.met) == (0, 1, False)
    with pytest.raises(fasp.ConvergenceError, match="no policy was found that meets"):
        fasp.optimise("Coordination", requirements=[fasp.Requirement("player_0", at_least=11)], horizon=1, restarts=1)
