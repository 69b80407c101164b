"""Exact answers against closed forms, simulation, brute force and other solvers."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from quantecon.markov import DiscreteDP
from scipy import optimize, sparse
from support import assert_sample_fits, dense_chain, random_game, random_policies, seeds

import fasp_envs as fasp


def chain_game(matrix, rewards, **options):
    return fasp.from_arrays(np.asarray(matrix, float)[:, None], np.asarray(rewards, float)[:, None], **options)


def value(game, policies="random", **options):
    return next(iter(fasp.evaluate(game, policies, **options).values.values()))


@given(seeds, st.sampled_from([0, 0.5, 0.95, 0.9999]))
def test_discounted_and_finite_horizon_values(seed, discount):
    game, arrays = random_game(seed, discount=discount)
    policies = random_policies(game, seed)
    chain, rewards = dense_chain(arrays, policies)
    visits = np.linalg.solve(np.eye(len(chain)) - discount * chain.T, arrays["initial"])
    assert list(fasp.evaluate(game, policies).values.values()) == pytest.approx(rewards @ visits, rel=1e-9, abs=1e-10)
    visits = sum(arrays["initial"] @ np.linalg.matrix_power(discount * chain, step) for step in range(5))
    assert list(fasp.evaluate(game, policies, horizon=5).values.values()) == pytest.approx(rewards @ visits)


@given(seeds, st.sampled_from([{}, {"horizon": 4}, {"discount": 1}]))
def test_exact_values_fit_simulation(seed, criterion):
    game, _ = random_game(seed, terminal=True if "discount" in criterion else None)
    policies = random_policies(game, seed)
    assert_sample_fits(
        fasp.evaluate(game, policies, episodes=3000, **criterion), fasp.evaluate(game, policies, **criterion)
    )


def test_long_run_values_with_periods_and_several_classes():
    matrix = np.zeros((7, 7))
    matrix[0, [0, 1, 4, 6]] = 0.5, 0.1, 0.15, 0.25
    matrix[[1, 2, 3, 4, 5, 6], [2, 3, 1, 5, 4, 6]] = 1
    game = chain_game(matrix, [100, 3, 0, 0, 1, 5, -2])
    assert value(game, average=True) == pytest.approx(0.2 * 1 + 0.3 * 3 + 0.5 * -2)
    assert fasp.occupancy(game, "random", average=True).states == pytest.approx([0, *[0.2 / 3] * 3, 0.15, 0.15, 0.5])
    assert value("Boutilier", "optimal", average=True) == pytest.approx(10 / 3)


@pytest.mark.parametrize("size", [50, 4000])
def test_slowly_mixing_chains(size):
    walk = sparse.diags_array([np.full(size - 1, 0.5)] * 2, offsets=[-1, 1]).tolil()
    walk[0, 0] = walk[-1, -1] = 0.5
    ruin = fasp.from_arrays(walk.tocsr(), np.ones(size), actions=1, initial=10, terminal=[0, size - 1], discount=1)
    assert value(ruin) == pytest.approx(10 * (size - 11), rel=1e-8)
    assert value(fasp.from_arrays(walk.tocsr(), np.arange(size), actions=1), average=True) == pytest.approx(
        (size - 1) / 2, rel=1e-8
    )


def test_a_diverging_sum_raises():
    for options in ({}, {"episodes": 2}):
        with pytest.raises(fasp.DivergenceError, match="discount below 1"):
            fasp.evaluate("ShortCorridor", lambda seen: (0, 1), **options)
    with pytest.raises(fasp.DivergenceError):
        fasp.solve(fasp.game("Climbing", discount=1))
    assert value(chain_game([[0, 1, 0], [0, 1, 0], [0, 0, 1]], [4, 0, 9], discount=1)) == 4


def test_occupancy_serves_any_measure():
    solved = fasp.occupancy("Boutilier", "optimal", discount=0.5)
    assert solved.states.sum() == pytest.approx(2)
    assert (
        solved.value(lambda state: state == "s4") == pytest.approx(0.5 / (1 - 0.125)) == solved.value({"reward": 0.1})
    )
    with pytest.raises(ValueError, match="unknown measure"):
        solved.value("goals")


@given(seeds, st.sampled_from([0.3, 0.95, 0.9995]))
def test_the_team_optimum_fits_quantecon(seed, discount):
    game, arrays = random_game(seed, turns=False, observed=True, rewards="shared", terminal=False, discount=discount)
    size = len(arrays["initial"])
    expected = (
        DiscreteDP(
            arrays["measures"]["player_0"].reshape(size, -1),
            arrays["transitions"].reshape(size, -1, size),
            discount,
        )
        .solve()
        .v
    )
    solution = fasp.solve(game)
    assert np.asarray(solution.q).reshape(size, -1).max(1) == pytest.approx(expected, rel=1e-8)
    assert (
        value(game, solution.policies)
        == pytest.approx(arrays["initial"] @ expected, rel=1e-8)
        == solution.values["player_1"]
    )
    assert fasp.exploitability(game, "random").lower == pytest.approx(
        solution.values["player_0"] - value(game), rel=1e-7
    )


@given(seeds, st.sampled_from([0.5, 0.99, 1]))
def test_random_zero_sum_equilibria_cannot_be_exploited(seed, discount):
    game, _ = random_game(
        seed, observed=True, rewards="zero", terminal=True if discount == 1 else None, discount=discount
    )
    solution = fasp.solve(game)
    assert fasp.exploitability(game, solution.policies).upper < 1e-8
    assert value(game, solution.policies) == pytest.approx(solution.values["player_0"], abs=1e-8)
    worst = -fasp.best_response(game, "random", "player_1").value
    assert fasp.exploitability(game, {"player_0": "random"}).lower == pytest.approx(
        solution.values["player_0"] - worst, abs=1e-8
    )


@settings(max_examples=300)
@given(seeds, st.sampled_from([1e-200, 1e-9, 1, 1e12]), st.sampled_from([0, 1e-13, 1e-10, 1e-7, 1]))
def test_degenerate_matrices_have_no_duality_gap(seed, scale, noise):
    generator = np.random.default_rng(seed)
    core = generator.integers(-2, 3, generator.integers(1, 6, 2))
    matrix = core[generator.integers(len(core), size=generator.integers(1, 9))][
        :, generator.integers(core.shape[1], size=generator.integers(1, 9))
    ]
    matrix = (matrix + noise * generator.normal(size=matrix.shape)) * scale
    if matrix.any():
        rows, columns = fasp.solve(matrix).policies.values()
        assert (matrix @ columns).max() - (rows @ matrix).min() <= 1e-11 * abs(matrix).max()


def test_a_matrix_fits_linprog():
    matrix = np.random.default_rng(0).uniform(1, 2, (30, 40))
    assert fasp.solve(matrix).values["player_0"] == pytest.approx(
        -1 / optimize.linprog(-np.ones(40), matrix, np.ones(30)).fun
    )
    assert (
        fasp.solve(np.zeros((2, 3))).values["player_0"] == 0 and fasp.solve([[7, 7], [7, 7]]).values["player_1"] == -7
    )


def test_without_a_discount_stalling_can_beat_a_loss():
    moves = np.zeros((3, 2, 3))
    moves[0, 0, 0] = moves[0, 1, 1] = moves[1, :, 2] = 1
    for bill, best in ((-2, 0), (-0.5, 0.5)):
        game = fasp.from_arrays(moves, [[0, 1], [bill, bill], [0, 0]], terminal=[2], discount=1)
        assert fasp.solve(game).values["player_0"] == value(game, "optimal") == best


def test_states_that_look_and_act_alike_are_fully_observed():
    game = fasp.from_arrays(
        np.full((2, 2, 2, 2), 0.5),
        np.tile(np.eye(2), (2, 1, 1)),
        observations=[[0, 1], [[0.5, 0.5]] * 2],
        discount=0.5,
    )
    assert value(game, "optimal") == pytest.approx(2)
    with pytest.raises(ValueError, match="neither one shared reward nor two zero-sum sides"):
        fasp.solve(random_game(0, observed=True)[0])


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


@given(seeds, st.booleans())
def test_no_deviation_beats_the_upper_bound(seed, against_mixture):
    game, _ = random_game(seed, observed=False)
    generator, actions = np.random.default_rng(seed), game.action_counts[0]
    rival = random_policies(game, seed)["player_1"]
    others = {"player_1": fasp.mixture([rival, rival[::-1]], [1, 2]) if against_mixture else rival}
    found = fasp.best_response(game, others, "player_0")
    assert value(game, others | {"player_0": found.policy}) == pytest.approx(found.value, abs=1e-9)
    deviations = [np.eye(actions)[list(choice)] for choice in itertools.product(range(actions), repeat=2)]
    for choice in generator.integers(actions, size=(10, 2, 2)):
        deviations.append(
            fasp.controller(
                lambda memory, seen, choice=choice: np.eye(actions)[choice[memory, seen]],
                lambda memory, seen, action: seen,
                0,
            )
        )
    assert max(value(game, others | {"player_0": policy}) for policy in deviations) <= found.upper + 1e-9
    assert found.value <= found.upper and found.exact == (found.value == found.upper)


def test_the_upper_bound_uses_correlation_but_not_the_others_observation():
    match = np.tile(np.eye(2), (1, 1, 1))
    game = fasp.from_arrays(np.ones((1, 2, 2, 1)), match, joint_observations=[[[0.4, 0.1], [0.1, 0.4]]], discount=0)
    found = fasp.best_response(game, np.eye(2), "player_0")
    assert found.exact and found.upper == pytest.approx(0.8)


def test_kuhn_poker():
    assert value("KuhnPoker", "equilibrium") == pytest.approx(-1 / 18, abs=1e-14)
    assert fasp.exploitability("KuhnPoker", "equilibrium").upper < 1e-12
    found = fasp.exploitability("KuhnPoker", "random")
    assert found.exact and found.lower == pytest.approx(11 / 24)  # half the well-known NashConv of 11/12
    alone = fasp.exploitability("KuhnPoker", {"player_1": "random"})
    assert alone.exact and alone.lower == pytest.approx(1 / 18 + 1 / 2)


def test_a_tree_is_searched_over_histories_and_not_last_observations():
    class Recall(fasp.FASP):
        discount, actions, initial = 1.0, (0, 1), fasp.uniform([(0, 0), (0, 1)])

        def transition(self, state, action):
            return (1, state[1]) if state[0] == 0 else (2, action == state[1])

        def observation(self, state, agent):
            return state[1] if state[0] == 0 else -1

        def measures(self, state):
            return state == (2, True)

        def terminal(self, state):
            return state[0] == 2

    found = fasp.best_response(Recall(), {}, "player_0")
    assert (
        found.exact and found.value == value(Recall(), found.policy) == value(Recall(), found.policy, episodes=50) == 1
    )
    assert fasp.optimise(Recall()).value == pytest.approx(0.5)


def test_a_mixture_is_not_the_average_of_its_tables():
    always = [np.eye(2)[[action]] for action in range(2)]
    game = fasp.repeated_game(np.eye(2), -np.eye(2), discount=0.5)
    found = fasp.exploitability(game, {"player_0": fasp.mixture(always)})
    assert (found.lower, found.upper, found.exact) == (pytest.approx(0), pytest.approx(1), False)
    right = fasp.mixture([[[0.1, 0.9]], [[0.9, 0.1]]], [1, 3])
    expected = 0.25 * value("ShortCorridor", [[0.1, 0.9]]) + 0.75 * value("ShortCorridor", [[0.9, 0.1]])
    assert value("ShortCorridor", right) == pytest.approx(expected) != value("ShortCorridor", [[0.7, 0.3]])


@given(seeds)
def test_controllers_and_mixtures_fit_simulation(seed):
    game, _ = random_game(seed)
    first, second = random_policies(game, seed), random_policies(game, seed + 1)

    def switching(agent):
        return fasp.controller(
            lambda memory, seen: (first, second)[memory][agent][seen],
            lambda memory, seen, action: fasp.chance(0.9, action % 2, otherwise=memory),
            fasp.uniform([0, 1]),
        )

    policies = {
        "player_0": switching("player_0"),
        "player_1": fasp.mixture([switching("player_1"), "random"], [3, 1]),
    }
    assert_sample_fits(fasp.evaluate(game, policies, episodes=3000), fasp.evaluate(game, policies))
