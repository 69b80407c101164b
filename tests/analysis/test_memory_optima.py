"""Optima of agents and teams with memory, against published values and brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from support import (
    Relay,
    assert_mean_fits,
    assert_sample_fits,
    best_by_histories,
    random_game,
    random_policies,
    seeds,
)

import fasp_envs as fasp

few = settings(max_examples=15)
LISTEN, LEFT, RIGHT = np.eye(3)


def count_to_two(count, sound):
    return count + (sound == "hear-left") - (sound == "hear-right") if count is not None else 0


OPTIMAL_TIGER = fasp.controller(
    act=lambda count, sound: {2: RIGHT, -2: LEFT}.get(count_to_two(count, sound), LISTEN),
    update=lambda count, sound, action: count_to_two(count, sound) if action == "listen" else None,
    initial=None,
)


def test_tiger():
    solution = fasp.solve("Tiger")
    assert solution.exact and 19.3713 < solution.lower < 19.3714 and solution.policies["player_0"].nodes < 10
    assert fasp.exploitability("Tiger", OPTIMAL_TIGER).upper < 1e-7
    assert fasp.exploitability("Tiger", [LISTEN] * 3).lower == pytest.approx(39.3714, abs=1e-4)
    assert 1.93339 < fasp.solve(fasp.game("Tiger", discount=0.75)).lower < 1.93349


@pytest.mark.parametrize("length", [1, 4, 30])
def test_the_maze_needs_a_memory_longer_than_its_corridor(length):
    game = fasp.game("TMaze", length=length)
    assert fasp.solve(game).lower == pytest.approx(4 * 0.98**length)
    assert fasp.solve(game.replace(discount=1)).lower == pytest.approx(4)


def test_a_fixed_cycle_is_fully_exploited():
    payoffs = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
    cycle = fasp.controller(lambda turn, seen: np.eye(3)[turn], lambda turn, seen, action: (turn + 1) % 3, 0)
    grade = fasp.exploitability(fasp.repeated_game(payoffs, -payoffs), {"player_0": cycle})
    assert grade.exact and grade.lower == pytest.approx(20)


@few
@given(seeds)
def test_a_response_to_a_horizon_equals_brute_force(seed):
    game, _ = random_game(seed)
    policies, agent = random_policies(game, seed), game.agents[seed % 2]
    found = fasp.best_response(game, policies, agent, horizon=3)
    assert found.exact and found.value == pytest.approx(best_by_histories(game, policies, seed % 2, 3), abs=1e-9)
    played = fasp.evaluate(game, policies | {agent: found.policy}, horizon=3)
    assert played.values[agent] == pytest.approx(found.value, abs=1e-10)


@few
@given(seeds)
def test_endless_bounds_hold_brute_force_and_the_controller_earns_the_lower(seed):
    game, arrays = random_game(seed, observed=False, discount=0.15)
    policies, agent = random_policies(game, seed), game.agents[seed % 2]
    found = fasp.best_response(game, policies, agent, gap=1e-5)
    tail = abs(arrays["measures"][agent]).max() * 0.15**4 / 0.85
    assert found.value - tail <= best_by_histories(game, policies, seed % 2, 4) <= found.upper + tail
    assert found.upper - found.value <= 1e-5


@few
@given(seeds)
def test_a_found_controller_earns_its_value_exactly_in_play_and_from_a_file(tmp_path_factory, seed):
    game, _ = random_game(seed, observed=False)
    policies, path = random_policies(game, seed), tmp_path_factory.mktemp("graph") / "found.npz"
    policies["player_1"] = fasp.mixture([policies["player_1"], "random"])
    found = fasp.best_response(game, policies, "player_0", gap=0.01)
    fasp.save_policy(path, game, policies | {"player_0": found.policy})
    exact = fasp.evaluate(game, path)
    assert exact.exact and exact.values["player_0"] == pytest.approx(found.value, abs=1e-9)
    assert_sample_fits(fasp.evaluate(game, path, episodes=3000), exact)
    assert fasp.optimise(game, "player_0", others=policies, restarts=1).value <= found.upper + 1e-9


class Locks(fasp.FASP):
    """Which actions are legal depends on a noisy light."""

    discount, actions, initial = 0.8, (0, 1, 2), 0

    def transition(self, place, action):
        return fasp.chance(0.7, (place + action) % 3, otherwise=0)

    def observation(self, place, agent):
        return fasp.chance(0.8, place % 2, otherwise=1 - place % 2)

    def allowed(self, light, agent):
        return [1, 2] if light else [0, 1]

    def measures(self, place):
        return place**2


def test_a_controller_keeps_to_the_masks():
    solution, env = fasp.solve(Locks(), gap=0.01), fasp.batch_env(Locks(), 1, illegal="raise")
    graph = solution.policies["player_0"].graph
    assert env.game.masks("player_0")[graph.observations, graph.actions].all()
    assert fasp.evaluate(Locks(), solution.policies).values["player_0"] == pytest.approx(solution.lower, abs=1e-9)


@pytest.mark.parametrize(("horizon", "value"), [(2, -4), (3, 5.1908125), (4, 4.8027552), (5, 7.0264510)])
def test_dec_tiger(horizon, value):
    game = fasp.game("DecTiger", horizon=horizon)
    for solution in (fasp.solve(game), fasp.solve(game.replace(horizon=9), horizon=horizon)):
        assert solution.exact and solution.lower == pytest.approx(value, abs=1e-6)
        assert fasp.evaluate(game, solution.policies).values["player_0"] == pytest.approx(value, abs=1e-6)


def best_team_by_enumeration(arrays):
    """Every pair of two-step policies: an action for each first observation, and for each pair of observations."""
    seen, paid, counts = arrays["joint_observations"], arrays["measures"]["player_0"], arrays["actions"]
    best = -np.inf
    for first, second in itertools.product(*(itertools.product(range(count), repeat=2) for count in counts)):
        reach = np.einsum("s,sxy->sxy", arrays["initial"], seen)
        chosen = np.ix_(range(len(seen)), first, second)
        later = np.einsum("sxy,sxyt,tuv,tab->xuyvab", reach, arrays["transitions"][chosen], seen, paid)
        later = later.reshape(4, 4, *counts)
        replies = (
            later[range(4), :, rule].sum(0).max(1).sum() for rule in itertools.product(range(counts[0]), repeat=4)
        )
        best = max(best, (reach * paid[chosen]).sum() + arrays["discount"] * max(replies))
    return best


@few
@given(seeds)
def test_a_team_equals_enumeration_and_its_endless_bounds_hold(seed):
    game, arrays = random_game(seed, turns=False, observed=False, rewards="shared", terminal=False, discount=0.3)
    short, endless = fasp.solve(game, horizon=2), fasp.solve(game, gap=0.05, seconds=2)
    assert short.exact and short.lower == pytest.approx(best_team_by_enumeration(arrays), abs=1e-9)
    assert fasp.evaluate(game, short.policies, horizon=2).values == pytest.approx(short.values, abs=1e-10)
    assert fasp.evaluate(game, endless.policies).values == pytest.approx(endless.values, abs=1e-9)
    assert fasp.evaluate(game, short.policies).values["player_0"] <= endless.upper + 1e-9


@few
@given(seeds)
def test_a_team_with_turns_has_bounds(seed):
    game, _ = random_game(seed, turns=True, observed=False, rewards="shared", discount=0.5)
    found = fasp.solve(game, horizon=3)
    assert fasp.evaluate(game, found.policies, horizon=3).values == pytest.approx(found.values, abs=1e-9)
    for seat in range(2):
        assert best_by_histories(game, random_policies(game, seed), seat, 3) <= found.upper + 1e-9


def test_a_team_past_what_can_be_solved_has_bounds():
    found = fasp.solve(game := fasp.game("DecTiger", horizon=12), seconds=1)
    assert not found.exact and found.lower <= 20.7636 <= found.upper  # the published optimum
    assert fasp.evaluate(game, found.policies).values == pytest.approx(found.values)


@few
@given(seeds)
def test_rivals_to_a_horizon(seed):
    game, _ = random_game(seed, rewards="zero", turns=bool(seed % 2))
    solution = fasp.solve(game, horizon=3)
    assert solution.exact and fasp.exploitability(game, solution.policies, horizon=3).upper < 1e-8
    assert fasp.evaluate(game, solution.policies, horizon=3).values == pytest.approx(solution.values, abs=1e-9)
    policies = random_policies(game, seed)
    alone = fasp.exploitability(game, {"player_0": policies["player_0"]}, horizon=3)
    assert alone.lower == pytest.approx(solution.lower + best_by_histories(game, policies, 1, 3), abs=1e-8)


def test_a_constant_sum_follows_the_horizon():
    pennies = np.eye(2)
    solution = fasp.solve(fasp.repeated_game(pennies, 1 - pennies, discount=1), horizon=6)
    assert solution.values == pytest.approx({"player_0": 3, "player_1": 3})


@pytest.mark.slow
@pytest.mark.parametrize(("turns", "policy"), [("fair", "scripted"), ("fierce", "random"), ("patient", "random")])
def test_stale_soccer_is_graded_within_a_hundredth(turns, policy):
    grade = fasp.exploitability(fasp.game("StaleSoccer", turns=turns), {"red_0": policy})
    assert 0.7 < grade.lower <= grade.upper < grade.lower + 0.01
    assert turns != "fair" or grade.upper <= 0.7602  # the fast informed bound


def test_ctrl_c_leaves_true_bounds(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    for place in ("BeliefSearch._close_loops", "informed_sweep"):
        monkeypatch.setattr(f"fasp_envs.solvers.beliefs.{place}", interrupt)
        found = fasp.solve("Tiger")
        assert found.lower < 19.3713 < 19.3714 < found.upper
        assert fasp.evaluate("Tiger", found.policies).values == pytest.approx(found.values)


def logged_returns(game, policies, count=4000, **options):
    env, agent = fasp.vector_env(game, count, seat=game.agents[0], others=policies, **options), game.agents[0]
    generator, totals, playing = np.random.default_rng(0), np.zeros(count), np.ones(count, bool)
    seen = env.reset(seed=0)[0]
    while playing.any():
        actions = (policies[agent][seen].cumsum(1) < generator.random((count, 1))).sum(1)
        seen, rewards, terminated, truncated, _ = env.step(actions)
        totals, playing = totals + rewards * playing, playing & ~(terminated | truncated)
    return totals


@few
@given(seeds)
def test_the_episode_return_is_what_a_log_shows(seed):
    game, _ = random_game(seed)
    policies = random_policies(game, seed)
    exact = fasp.episode_return(game, policies, max_cycles=3)
    assert_mean_fits(logged_returns(game, policies, max_cycles=3, observations="index"), exact.values["player_0"])
    assert_sample_fits(fasp.episode_return(game, policies, max_cycles=3, episodes=4000), exact)
    timed = fasp.with_horizon(game, 3)
    lifted = {agent: lambda label, own=own: own[label[0]] for agent, own in policies.items()}
    assert fasp.evaluate(timed, lifted, discount=1).values == pytest.approx(exact.values, abs=1e-10)


def test_a_round_is_a_turn_for_each_agent():
    game = fasp.game("RoundSoccer")
    policies = {"red_0": "greedy", "blue_0": "random"}
    assert fasp.episode_return(game, policies).values == fasp.evaluate(game, policies, discount=1, horizon=200).values
    assert fasp.episode_return(Relay(script="nanbnna"), "random", max_cycles=1).values["a"] == 111_111


def test_a_horizon_is_a_true_end_with_a_clock():
    env = fasp.gym_env(fasp.with_horizon("Tiger", 150))
    steps = [env.reset(seed=0), *(env.step(0) for _ in range(150))]
    assert [step[0][-1] for step in steps[::75]] == [1, 0.5, 0] and steps[-1][2:4] == (True, False)
    assert fasp.solve(fasp.with_horizon("Tiger", 5)).lower == pytest.approx(fasp.solve("Tiger", horizon=5).lower)


@pytest.mark.parametrize("name", ["Tiger", "KuhnPoker", "DecTiger", Locks()])
def test_a_table_over_histories_is_a_controller(name):
    game, longer = fasp.game(name), fasp.with_history(name, 2)

    def act(history):
        weights = np.random.default_rng(list(repr(history).encode())).random(game.action_counts[0])
        weights *= game.masks(game.agents[0])[game.labels(game.agents[0]).index(history[-1][1])] if name == game else 1
        return weights / weights.sum()

    controller = fasp.controller(
        lambda memory, seen: act((*memory[0], (memory[1], seen))),
        lambda memory, seen, action: (((memory[1], seen),), action),
        ((), None),
    )
    exact = fasp.evaluate(longer, dict.fromkeys(game.agents, act))
    assert exact.values == pytest.approx(fasp.evaluate(game, dict.fromkeys(game.agents, controller)).values)
    assert_sample_fits(fasp.evaluate(longer, "random", episodes=4000), fasp.evaluate(game, "random"))
    features = longer.features(game.agents[0])
    assert len(np.unique(features, axis=0)) == len(features)


def test_a_small_array_memory_is_exact_and_an_endless_one_is_sampled():
    def third(turns, features, masks, previous):
        return np.eye(3)[(turns % 3 == 2) * 1], turns + 1

    cyclic = fasp.recurrent(lambda turns, *seen: (third(turns, *seen)[0], (turns + 1) % 3), 0)
    exact, sampled = fasp.exploitability("Tiger", cyclic), fasp.exploitability("Tiger", fasp.recurrent(third, 0))
    assert exact.exact and not sampled.exact and sampled.lower < exact.lower < sampled.upper
    assert "95%" in str(sampled) and sampled.sampled and not exact.sampled
    assert fasp.exploitability("Tiger", fasp.recurrent(third, 0), horizon=40).exact
    with pytest.raises(fasp.TooLargeError, match="horizon"):
        fasp.exploitability("Climbing", fasp.recurrent(third, 0), sides="agents")


def test_a_centralised_controller_is_graded_against_the_team_that_shares_what_it_sees():
    from fasp_envs.policies.forms import PolicyForm
    from fasp_envs.policies.function import FunctionPolicy
    from fasp_envs.policies.observations import ObservationSpec

    game = fasp.game("DecTiger", horizon=2)
    left, right = map(game.labels("player_0").index, ("hear-left", "hear-right"))
    table = np.eye(9)[np.zeros(9, int)]
    table[[4 * left, 4 * right]] = np.eye(9)[[8, 4]]  # both open the other door if they heard the same

    class Together(PolicyForm):
        def made_for(self, spec):
            return 0, 1

        def seated(self, seater, seat):
            return [
                FunctionPolicy(seater.spec, (0, 1), table.__getitem__, ObservationSpec(seater.spec, (0, 1), "index"))
            ]

    assert fasp.evaluate(game, Together()).values["player_0"] == pytest.approx(10.815)  # apart, the best is -4
    grade = fasp.exploitability(game, Together())
    assert grade.centralised and grade.upper < 1e-9


@pytest.mark.slow
def test_one_side_of_a_lopsided_hidden_game_is_shown_to_be_exploitable():
    game = fasp.game("StaleSoccer", rows=2, cols=4, turns=lambda state: fasp.chance(0.6, "red_0", otherwise="blue_0"))
    grade = fasp.exploitability(game, {"red_0": "random"}, gap=0.05)
    assert 0 < grade.lower < grade.upper


def test_a_controller_is_refused_in_a_game_of_another_shape():
    with pytest.raises(fasp.PolicyError, match="not for player_0's 4 observations and 4 actions"):
        fasp.evaluate("TMaze", fasp.solve("Tiger").policies)


@pytest.mark.parametrize(("name", "length"), [("StaleSoccer", 6), ("Tiger", 40)])
def test_histories_that_are_far_too_many_are_refused_before_they_are_listed(name, length):
    with pytest.raises(fasp.TooLargeError, match="the rate at which they grow"):
        fasp.with_history(name, length)
