"""A result names its method, and says why if it is not exact."""

import pytest

import fasp_envs as fasp
from fasp_envs.analysis.method import InapplicableError, Method
from fasp_envs.analysis.responses import respond

STALE = fasp.game("StaleSoccer", rows=2, cols=3)


@pytest.mark.parametrize(
    ("call", "method", "reason"),
    [
        (lambda: fasp.evaluate("KuhnPoker", "random"), "Markov chain", None),
        (lambda: fasp.evaluate("KuhnPoker", "random", episodes=10), "sampling", "episodes was asked for"),
        (lambda: fasp.evaluate("TeamSoccer", "random", horizon=2), "sampling", "2,630,882 states"),
        (lambda: fasp.best_response("SyncSoccer", "random", "red_0"), "MDP", None),
        (lambda: fasp.best_response("RoundSoccer", "random", "red_0"), "MDP", None),
        (lambda: fasp.best_response("KuhnPoker", "random", "player_1"), "sequence form", None),
        (lambda: fasp.best_response(STALE, "random", "red_0"), "gradient ascent", "does not give the state"),
        (lambda: fasp.exploitability("KuhnPoker", "random"), "sequence form", None),
        (lambda: fasp.exploitability(STALE, "random"), "gradient ascent", "no finite tree"),
        (lambda: fasp.solve("Crossing"), "policy iteration", None),
        (lambda: fasp.solve("SyncSoccer"), "Shapley iteration", None),
        (lambda: fasp.solve(fasp.game("NavigationRoom", cells=10)), "grid", "continuous"),
    ],
)
def test_a_result_names_its_method_and_its_reason(call, method, reason):
    found = call()
    assert (found.method, found.exact) == (method, reason is None)
    assert found.reason is None if reason is None else reason in found.reason


def test_a_tree_that_is_too_large_says_which_limit_to_raise(monkeypatch):
    equilibrium = fasp.solve("KuhnPoker").policies
    monkeypatch.setattr(fasp.limits, "tree_nodes", 5)
    found = fasp.best_response(fasp.game("KuhnPoker").replace(), equilibrium, "player_0")
    assert found.method == "gradient ascent" and "fasp.limits.tree_nodes" in found.reason
    assert found.value <= -1 / 18 + 1e-12 <= found.upper


def test_a_new_method_is_one_more_entry_in_the_list(monkeypatch):
    def give_up(problem):
        raise InapplicableError("it ran out of patience")

    mine = Method("mine", lambda problem: None, lambda problem: fasp.BestResponse({"red_0": 0}, 1, 2, exact=False))
    monkeypatch.setattr(respond, "METHODS", (Method("impatient", lambda problem: None, give_up), mine))
    found = fasp.best_response("SyncSoccer", "random", "red_0")
    assert (found.method, found.reason, found.upper) == ("mine", "it ran out of patience", 2)
