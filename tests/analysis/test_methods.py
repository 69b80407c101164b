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
        (lambda: fasp.best_response(STALE, "random", "red_0", gap=0.1), "belief search", "more seconds"),
        (lambda: fasp.exploitability("KuhnPoker", "random"), "sequence form", None),
        (lambda: fasp.exploitability(STALE, "random", gap=0.1), "belief search", "more seconds"),
        (lambda: fasp.solve("DecTiger"), "multi-agent A*", None),
        (lambda: fasp.solve("KuhnPoker"), "linear program", None),
        (lambda: fasp.solve("Crossing"), "policy iteration", None),
        (lambda: fasp.solve("SyncSoccer"), "Shapley iteration", None),
        (lambda: fasp.solve(fasp.game("NavigationRoom", cells=10)), "grid", "continuous"),
    ],
)
def test_a_result_names_its_method_and_its_reason(call, method, reason):
    found = call()
    assert (found.method, found.exact) == (method, reason is None)
    assert found.reason is None if reason is None else reason in found.reason


def test_what_is_too_large_for_one_method_goes_to_the_next(monkeypatch):
    def refuse(*arguments):
        fasp.limits.check("entries", 10**9, "it needs {}")

    equilibrium, game = fasp.solve("KuhnPoker").policies, fasp.game("KuhnPoker").replace()
    monkeypatch.setattr(fasp.limits, "tree_nodes", 5)
    found = fasp.best_response(game, equilibrium, "player_0")
    assert found.method == "belief search" and found.exact and found.value == pytest.approx(-1 / 18)
    monkeypatch.setattr("fasp_envs.analysis.responses.beliefs.fold", refuse)
    found = fasp.best_response(game, equilibrium, "player_0")
    assert found.method == "gradient ascent" and "fasp.limits.tree_nodes" in found.reason
    assert found.value <= -1 / 18 + 1e-12 <= found.upper


def test_a_new_method_is_one_more_entry_in_the_list(monkeypatch):
    def give_up(problem):
        raise InapplicableError("it ran out of patience")

    mine = Method("mine", lambda problem: None, lambda problem: fasp.BestResponse({"red_0": 0}, 1, 2, exact=False))
    monkeypatch.setattr(respond, "METHODS", (Method("impatient", lambda problem: None, give_up), mine))
    found = fasp.best_response("SyncSoccer", "random", "red_0")
    assert (found.method, found.reason, found.upper) == ("mine", "it ran out of patience", 2)
