"""Small games on which a solver that does not check its answer goes wrong."""

import numpy as np
import pytest

import fasp_envs as fasp

pytestmark = [pytest.mark.usefixtures("scratch_folder")]


class Trade(fasp.AMAFASP):
    """`a` may wait for ever, or capture (+1) and be recaptured (-3). The game is worth 0."""

    discount: float = 1.0
    agents, actions, initial = ("a", "b"), ("wait", "take"), "quiet"

    def turn(self, state):
        return "a" if state == "quiet" else "b"

    def transition(self, state, agent, action):
        if state == "quiet":
            return "taken" if action == "take" else "quiet"
        return "retaken" if action == "take" else "spared"

    def measures(self, state):
        gain = {"taken": 1, "retaken": -3}.get(state, 0)
        return {"a": gain, "b": -gain}

    def terminal(self, state):
        return state in ("retaken", "spared")


def test_undiscounted_game_with_a_free_wait():
    assert fasp.solve(Trade()).values["a"] == pytest.approx(0, abs=1e-9)


def test_nearly_certain_policy_without_a_discount(right_or_refused):
    policy = {"player_0": [[1e-17, 1.0]]}
    right_or_refused(lambda: fasp.evaluate("ShortCorridor", policy).values["player_0"], -2e17)


def test_state_that_the_start_does_not_reach():
    steps = np.zeros((2, 2, 2))
    steps[0, :, 0] = steps[1, 0, 0] = steps[1, 1, 1] = 1
    solution = fasp.solve(fasp.from_arrays(steps, [[1.0, 1.0], [0.0, 5.0]], discount=0.9999))
    assert solution.value(1) == pytest.approx(50_000)


class Recall(fasp.FASP):
    """Name the bit that was shown a step ago. The third action is never worth taking."""

    discount: float = 0.9
    actions, initial = (0, 1, "forbidden"), fasp.uniform([("show", 0), ("show", 1)])

    def transition(self, state, action):
        return ("ask", state[1]) if state[0] == "show" else self.initial

    def observation(self, state, agent):
        return state if state[0] == "show" else ("ask", -1)

    def transition_measures(self, state, action, following):
        return -1e9 if action == "forbidden" else 0.04 * (state == ("ask", action))


def test_huge_penalty_does_not_close_the_bounds():
    assert fasp.best_response(Recall(), {}, "player_0").upper >= 0.04 * 0.9 / (1 - 0.81) - 1e-9


def test_huge_penalty_on_a_dominated_row():
    assert fasp.solve([[2, -1], [-1, 1], [-1e13, -1e13]]).values["player_0"] == pytest.approx(0.2)


def test_optimal_means_optimal_under_the_discount_given():
    assert fasp.exploitability("SyncSoccer", "optimal", discount=0.5).upper < 1e-8


def test_constant_sum_is_zero_sum():
    wins = np.array([[1, 0], [0.25, 0.75]])
    assert fasp.solve(fasp.repeated_game(wins, 1 - wins, discount=0)).values["player_0"] == pytest.approx(0.5)


def test_interval_allows_for_a_slip_that_was_not_drawn():
    policies = {"player_0": [[1 - 1e-5, 1e-5, 0]], "player_1": [[1, 0, 0]]}
    right = fasp.evaluate("Climbing", policies, horizon=10).values["player_0"]
    intervals = [fasp.evaluate("Climbing", policies, horizon=10, episodes=2000, seed=s).intervals for s in range(40)]
    assert sum(low <= right <= high for low, high in (each["player_0"] for each in intervals)) >= 35


def test_a_gap_says_what_it_is_to():
    payoffs, second_best = np.array([[10.0, 0], [0, 5]]), {"player_0": [[0, 1]], "player_1": [[0, 1]]}
    team = fasp.exploitability(fasp.repeated_game(payoffs, discount=0), second_best)
    assert (team.upper, team.gap_to, team.gains) == (5, "optimum", {("player_0", "player_1"): (5, 5)})
    alone = fasp.exploitability(fasp.repeated_game(payoffs, discount=0), second_best, sides="agents")
    apart = fasp.exploitability(fasp.repeated_game(payoffs, payoffs + np.eye(2) * 1e-6, discount=0), second_best)
    assert alone.gains == apart.gains == {("player_0",): (0, 0), ("player_1",): (0, 0)}
    assert "optimum" in str(team) and "equilibrium" in str(apart)


def test_gains_sum_to_nash_conv():
    gains = fasp.exploitability("KuhnPoker", "random").gains
    assert sum(upper for _, upper in gains.values()) == pytest.approx(11 / 12)


@pytest.mark.parametrize("seed", range(3))
def test_a_large_matrix_with_huge_penalties_needs_no_long_decimals(seed, monkeypatch):
    monkeypatch.setattr("fasp_envs.solvers.stage_games._in_decimals", None)
    generator = np.random.default_rng(seed)
    payoffs = np.where(generator.random((100, 100)) < 0.02, -1e6, generator.normal(size=(100, 100)))
    rows, columns = fasp.solve(payoffs).policies.values()
    assert (payoffs @ columns).max() - (rows @ payoffs).min() < 1e-10
