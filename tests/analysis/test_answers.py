"""The manual's table of which answers are exact."""

import numpy as np
import pytest

import fasp_envs as fasp

SMALL = fasp.game("SyncSoccer", rows=2, cols=2)


def kind(call, *arguments, **options):
    try:
        found = call(*arguments, **options)
    except ValueError, fasp.TooLargeError:
        return "refused"
    return "exact" if found.exact else "sampled" if "sampling" in found.method else "bounded"


def recurrent(game):
    count = fasp.game(game).action_counts[0]

    def step(memory, features, masks, previous):
        return np.full((len(memory), count), 1 / count), np.tanh(memory + 0.3 * features[:, 0] + 0.1 * previous)

    return fasp.recurrent(step, 0.0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "policy", "options", "expected"),
    [
        (SMALL, "random", {}, "exact exact"),
        ("RoundSoccer", "random", {}, "exact exact"),
        ("CoinGame", "random", {}, "exact exact"),
        ("Crossing", fasp.mixture(["random", "optimal"]), {}, "exact exact"),
        ("KuhnPoker", recurrent("KuhnPoker"), {}, "exact exact"),
        ("DecTiger", "random", {"horizon": 3}, "exact exact"),
        ("Tiger", recurrent("Tiger"), {}, "sampled sampled"),
        ("Tiger", recurrent("Tiger"), {"horizon": 3}, "exact exact"),
        (SMALL, recurrent(SMALL), {}, "sampled refused"),
        ("NavigationRoom", "random", {}, "sampled refused"),
        ("TeamSoccer", "random", {}, "sampled refused"),
    ],
)
def test_each_kind_of_game_and_policy(game, policy, options, expected):
    assert " ".join(kind(call, game, policy, **options) for call in (fasp.evaluate, fasp.exploitability)) == expected


@pytest.mark.slow
def test_a_rival_who_cannot_see_a_memory_gets_bounds():
    hidden = fasp.mixture(["random", "greedy"])
    assert fasp.best_response("SyncSoccer", {"red_0": hidden}, "blue_0", seconds=0.2).method == "belief search"
    assert kind(fasp.solve, "StaleSoccer") == kind(fasp.solve, "TeamSoccer") == "refused"
