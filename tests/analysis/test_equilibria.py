import itertools

import numpy as np
import pytest
import quantecon.game_theory as qe
from hypothesis import given, settings
from scipy.optimize import linprog
from support import seeds

import fasp_envs as fasp

CHICKEN = np.array([[6, 2], [7, 0]])


def once(*payoffs):
    return fasp.repeated_game(*payoffs, discount=0)


def strategies(found):
    return sorted(tuple(np.hstack([table[0] for table in own.policies.values()]).round(7) + 0) for own in found)


def random_game(seed, states, actions, reach=None, discount=0.95, **parts):
    generator = np.random.default_rng(seed)
    weights = generator.random((states, *actions, states))
    weights *= weights >= np.sort(weights)[..., [-(reach or states)]]
    agents = len(parts.get("actions", actions))
    measures = {f"player_{seat}": generator.normal(size=(states, *actions)) for seat in range(agents)}
    return weights / weights.sum(-1, keepdims=True), measures, {"discount": discount, **parts}


def gap_by_value_iteration(transitions, measures, discount, tables):
    """The most that an agent gains in any state, worked out without this package."""
    states, letters = len(transitions), "abc"[: len(tables)]
    gaps = []
    for seat, rewards in enumerate(measures.values()):
        others = [table for other, table in enumerate(tables) if other != seat]
        rest = "".join(f",s{letter}" for other, letter in enumerate(letters) if other != seat)
        paid = np.einsum(f"s{letters}{rest}->s{letters[seat]}", rewards, *others)
        steps = discount * np.einsum(f"s{letters}t{rest}->s{letters[seat]}t", transitions, *others)
        own = tables[seat]
        best = present = np.linalg.solve(np.eye(states) - np.einsum("sa,sat->st", own, steps), (own * paid).sum(1))
        for _ in range(600):
            best = (paid + steps @ best).max(1)
        gaps.append((best - present).max())
    return max(gaps)


def test_the_stag_hunt_has_three_equilibria():
    assert strategies(fasp.equilibria("StagHunt")) == [(0, 1, 0, 1), (0.75, 0.25, 0.75, 0.25), (1, 0, 1, 0)]
    assert fasp.equilibria("StagHunt")[0].values == pytest.approx({"player_0": 80, "player_1": 80})


def test_chickens_correlated_equilibrium_beats_its_nash_equilibria():
    game = once(CHICKEN, CHICKEN.T)
    [best], nash = fasp.equilibria(game, "correlated"), fasp.equilibria(game)
    assert best.values == pytest.approx({"player_0": 5.25, "player_1": 5.25})
    assert fasp.evaluate(game, best, episodes=20_000).values == pytest.approx(best.values, abs=0.1)
    assert [sum(own.values.values()) for own in nash] == pytest.approx([28 / 3, 9, 9])


@given(seeds)
@settings(deadline=None)
def test_nash_equilibria_are_quantecons(seed):
    generator = np.random.default_rng(seed)
    first, second = generator.normal(size=(2, *generator.integers(1, 6, size=2)))
    theirs = qe.support_enumeration(qe.NormalFormGame([qe.Player(first), qe.Player(second.T)]))
    expected = sorted(tuple(np.hstack(pair).round(7) + 0) for pair in theirs)
    assert np.array(strategies(fasp.equilibria(once(first, second)))) == pytest.approx(np.array(expected), abs=2e-7)


def corners(payoffs):
    """Each strategy that some choice of equalities fixes, against which the rows of `payoffs` reply."""
    rows, count = payoffs.shape
    faces, found = np.block([[np.eye(count), np.zeros((count, 1))], [-payoffs, np.ones((rows, 1))]]), set()
    for chosen in itertools.combinations(faces, count):
        if abs(np.linalg.det(system := np.vstack([*chosen, [1] * count + [0]]))) > 1e-9:
            point = np.linalg.solve(system, np.eye(count + 1)[-1])
            found |= {tuple(point[:-1].round(12) + 0)} if (faces @ point > -1e-9).all() else set()
    return np.array(sorted(found))


@given(seeds)
def test_games_with_ties_give_every_extreme_equilibrium(seed):
    first, second = np.random.default_rng(seed).integers(3, size=(2, 3, 4))
    expected = {
        tuple(np.hstack([row, column]).round(7))
        for row in corners(second.T)
        for column in corners(first)
        if row @ first @ column > max(first @ column) - 1e-9 and row @ second @ column > max(row @ second) - 1e-9
    }
    assert strategies(fasp.equilibria(once(first, second))) == sorted(expected)


@given(seeds)
def test_correlated_equilibria_agree_with_a_plain_linear_program(seed):
    payoffs, joints = np.random.default_rng(seed).normal(size=(3, 2, 3, 2)), list(np.ndindex(2, 3, 2))

    def gains(seat, action, told):
        swapped = [(*joint[:seat], action, *joint[seat + 1 :]) for joint in joints]
        own = payoffs[seat]
        return [(own[new] - own[old]) * (told in (None, old[seat])) for old, new in zip(joints, swapped)]

    for concept, advice in (("correlated", range(3)), ("coarse", [None])):
        rows = [
            gains(seat, own, told) for seat, count in enumerate((2, 3, 2)) for own in range(count) for told in advice
        ]
        best = -linprog(-payoffs.sum(0).ravel(), rows, np.zeros(len(rows)), [[1] * 12], [1]).fun
        [found] = fasp.equilibria(once(*payoffs), concept)
        assert sum(found.values.values()) == pytest.approx(best, abs=1e-7)
        assert (np.array(rows) @ found.distribution.ravel()).max() < 1e-9


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_payoffs_does_not_matter(scale):
    game = once(scale * CHICKEN, CHICKEN.T + 1000)
    assert strategies(fasp.equilibria(game)) == strategies(fasp.equilibria(once(CHICKEN, CHICKEN.T)))


@pytest.mark.parametrize(
    ("states", "actions", "reach"),
    [(1, (3, 3, 3), None), (5, (2, 3), 1), (30, (3, 3), 2), (20, (2, 2, 2), 3), (100, (2, 2), 1), (100, (3, 3), None)],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_random_stochastic_game_has_no_nash_gap_in_any_state(seed, states, actions, reach):
    transitions, measures, options = random_game(seed, states, actions, reach)
    game = fasp.from_arrays(transitions, measures, initial=np.full(states, 1 / states), **options)
    [found] = fasp.equilibria(game)
    assert found.gap < 1e-5
    assert gap_by_value_iteration(transitions, measures, 0.95, list(found.policies.values())) < 1e-5


class Toll(fasp.AMAFASP):
    """Turns at random, masks, nature's turns and an end."""

    agents, actions, initial = ("a", "b"), (0, 1, 2), 0

    def turn(self, place):
        return fasp.uniform([*self.agents, fasp.NATURE])

    def allowed(self, place, agent):
        return [action for action in self.actions if action != place % 3]

    def transition(self, place, agent, action):
        return fasp.chance(0.1, 12, otherwise=(5 * place + 3 * (action or 0) + (agent == "a")) % 12)

    def measures(self, place):
        return {"a": np.sin(3 * place), "b": np.cos(place) - 2 * np.sin(3 * place)}

    def terminal(self, place):
        return place == 12


@pytest.mark.parametrize("discount", [0.9, 1])
def test_the_homotopy_takes_turns_masks_and_ends(discount, monkeypatch):
    monkeypatch.setattr("fasp_envs.analysis.equilibria.stationary.ROUNDS", 0)
    [found] = fasp.equilibria(game := Toll(discount=discount))
    assert found.method == "homotopy"
    assert fasp.exploitability(game, found, sides="agents").upper < 1e-7
    assert not any((found.policies[agent] * (game.masks(agent) == 0)).any() for agent in game.agents)


@pytest.mark.slow
def test_the_homotopy_on_a_larger_sparse_game(monkeypatch):
    monkeypatch.setattr("fasp_envs.analysis.equilibria.stationary.ROUNDS", 0)
    transitions, measures, options = random_game(0, 310, (2, 2), 2, discount=0.8)
    [found] = fasp.equilibria(fasp.from_arrays(transitions, measures, **options))
    assert gap_by_value_iteration(transitions, measures, 0.8, list(found.policies.values())) < 1e-5


@pytest.mark.parametrize("name", ["PrisonersDilemma", "CoinGame", "Consensus", "KuhnPoker", "SyncSoccer"])
def test_a_built_in_games_equilibrium_is_certified(name):
    [found] = fasp.equilibria(name)
    assert found.exact and fasp.exploitability(name, found, sides="agents").upper < 1e-8


@pytest.mark.parametrize(
    ("game", "options", "error", "message"),
    [
        ("PrisonersDilemma", {"concept": "correlated"}, ValueError, "needs a one-shot game"),
        ("StagHunt", {"concept": "Nash!"}, ValueError, "concept"),
        ("StaleSoccer", {}, ValueError, "not fully observed"),
        ("CoinGame", {"seconds": 0}, fasp.ConvergenceError, "more time"),
        (once(np.eye(16)), {}, fasp.TooLargeError, "30 actions"),
        (once([[1, -1e12], [0, 2]]), {}, fasp.ConvergenceError, "could be missed"),
    ],
)
def test_what_cannot_be_answered_is_refused(game, options, error, message):
    with pytest.raises(error, match=message):
        fasp.equilibria(game, **options)
