"""The compiled game is the one that its author wrote."""

import contextlib
import itertools
import pickle
import random
from typing import Literal, NamedTuple

import numpy as np
import pytest
from scipy import sparse

import fasp_envs as fasp

pytestmark = [pytest.mark.usefixtures("scratch_folder")]


def test_an_attribute_may_have_any_ordinary_name():
    class Dilemma(fasp.SMAFASP):
        agents, actions, initial = ("a", "b"), (0, 1), 0
        payoffs = np.array([[3.0, 0.0], [5.0, 1.0]])
        sides: int = 6

        def transition(self, state, actions):
            return state

        def transition_measures(self, state, actions, following):
            return {"a": self.payoffs[actions], "b": self.payoffs[actions[::-1]]}

    env = fasp.parallel_env(Dilemma(sides=4))
    env.reset(seed=0)
    assert env.step({"a": 0, "b": 1})[1] == {"a": 0, "b": 5}


class Bet(fasp.FASP):
    odds = 0.5
    actions, initial, discount = ("go",), 0, 0.0

    def transition(self, state, action):
        return fasp.chance(self.odds, 1, otherwise=0)

    def measures(self, state):
        return state


def value(game):
    return fasp.evaluate(game, "random").values["player_0"]


def test_an_edit_counts_or_is_refused():
    game = Bet()
    value(game)
    with contextlib.suppress(AttributeError):
        game.odds = 0.9
    assert value(game) == game.odds


def test_an_edit_does_not_reach_other_users_of_an_id():
    with contextlib.suppress(AttributeError):
        fasp.game("Penalty").max_cycles = 3
    assert fasp.parallel_env("Penalty").max_cycles == 100


def test_a_constructor_of_ones_own(right_or_refused):
    class Own(Bet):
        def __init__(self, odds=0.5, **options):
            self.odds = odds
            super().__init__(**options)

    right_or_refused(lambda: value(Own(0.9).replace(discount=0.0)), 0.9)


def test_a_rule_that_draws_its_own_random_numbers():
    class Coin(Bet):
        def transition(self, state, action):
            return int(random.random() < 0.5)

    with pytest.raises(fasp.ModelError):
        value(Coin())


def test_a_rule_under_a_nearly_right_name():
    with pytest.raises(fasp.ModelError, match="terminal"):

        class Ends(Bet):
            def is_terminal(self, state):  # no rule calls it
                return state == 1

        value(Ends())


def test_true_is_not_the_state_one(right_or_refused):
    class Ruin(fasp.FASP):
        actions, initial, discount = ("bet",), 2, 1.0

        def transition(self, coins, action):
            return fasp.uniform([True if coins == 3 else coins + 1, False if coins == 1 else coins - 1])

        def terminal(self, coins):
            return isinstance(coins, bool)

        def measures(self, coins):
            return float(coins is True)

    right_or_refused(lambda: value(Ruin()), 0.5)


def test_default_features_tell_observations_apart():
    class Far(fasp.FASP):
        actions, initial = (0,), fasp.uniform((distance,) for distance in (0, 1, 2, 3, 10**9))

        def transition(self, state, action):
            return state

        def measures(self, state):
            return 0

    assert len(np.unique(Far().features("player_0"), axis=0)) == 5


def test_a_state_that_the_game_does_not_have():
    env = fasp.batch_env(fasp.game("LittmanSoccer", rows=6, cols=8), 1)
    with pytest.raises(ValueError):
        env.set_state("red scored")


OWN = np.random.default_rng(0)


@pytest.mark.parametrize(
    "rules",
    [
        {"transition": lambda self, state, action: int(OWN.random() < 1e-9)},
        {"transition": lambda self, state, action: int(np.random.default_rng().random() < 0.1)},
        {"measures": lambda self, state: np.random.default_rng().normal()},
        {"observation": lambda self, state, agent: random.random() < 1e-9},
        {"terminal": lambda self, state: np.random.rand() < 1e-9},  # noqa: NPY002
        {"initial": lambda self: random.SystemRandom().randrange(2)},
    ],
)
def test_randomness_in_any_rule_is_named(rules):
    with pytest.raises(fasp.ModelError, match=rf"\.{next(iter(rules))} .*return a distribution"):
        value(type("Drawn", (Bet,), rules)())


ANSWERS = {
    "measures": (0, 1),
    "transition": (0, 1),
    "transition_measures": (0, 1),
    "observation": (0, 1),
    "joint_observation": ((0,), (1,)),
    "encode": ([0], [1]),
    "allowed": (["a"], ["a", "b"]),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_rule_that_alternates_is_named(name):
    calls = itertools.count()
    rules = {
        "actions": ("a", "b"),
        "initial": 0,
        "transition": lambda self, *_: fasp.uniform([0, 1]),
        "measures": lambda self, state: 0,
        name: lambda self, *_: ANSWERS[name][next(calls) % 2],
    }
    with pytest.raises(fasp.ModelError, match=rf"\.{name} does not repeat itself in state [01]"):
        type("Fickle", (fasp.FASP,), rules)().tables()


def test_a_game_may_be_drawn_once_from_a_seed():
    class Seeded(Bet):
        def measures(self, state):
            return np.random.default_rng(state).random()

    assert value(Seeded()) == pytest.approx(np.mean([np.random.default_rng(state).random() for state in (0, 1)]))


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("observe", lambda self, state, agent: 0, "observation"),
        ("done", lambda self, state: True, "terminal"),
        ("termnial", lambda self, state: True, "terminal"),
        ("legal_actions", lambda self, state, agent: [], "allowed"),
        ("transition_measure", lambda self, *step: 1, "transition_measures"),
        ("gamma", 0.5, "discount"),
        ("max_steps", 5, "max_cycles"),
    ],
)
def test_other_names_that_nearly_match(name, written, meant):
    with pytest.raises(fasp.ModelError, match=f"{name}; did you mean `{meant}`"):
        value(type("Slip", (Bet,), {name: written})())


def test_such_a_name_is_fine_if_a_rule_uses_it():
    class Used(fasp.FASP):
        actions, initial, gamma = ("go",), 0, 2

        def done(self, state):
            return self.gamma

        def transition(self, state, action):
            return self.done(state)

        def measures(self, state):
            return state

    assert value(Used()) == pytest.approx(40)
    with pytest.raises(fasp.ModelError, match="discount"):
        value(type("Unused", (Used,), {"done": lambda self, state: 2})())


def test_an_edit_of_a_class_or_in_place_counts():
    paid = [0, 1]

    class Edited(Bet):
        weights = np.ones(2)

        def measures(self, state):
            return paid[state] * self.weights[state]

    game, values = Edited(), []
    for edit in (
        lambda: 0,
        lambda: setattr(Edited, "odds", 1),
        lambda: paid.insert(1, 3),
        lambda: game.weights.fill(2),
    ):
        edit()
        values.append(value(game))
    assert values == [0.5, 1, 3, 6] and game.tables() is game.tables()


def test_a_constructor_keeps_its_arguments():
    class Own(Bet):
        def __init__(self, odds):
            super().__init__()
            self.odds = odds

    assert value(Own(0.9).replace(odds=0.3)) == pytest.approx(0.3)
    assert fasp.best_response(Own(0.9), {}, "player_0", discount=0.5).value == pytest.approx(1.8)


class Playing(NamedTuple):
    score: int


class Finished(NamedTuple):
    score: int


@pytest.mark.parametrize(
    "rules",
    [
        {
            "initial": Playing(0),
            "transition": lambda self, state, action: Finished(0),
            "measures": lambda self, state: isinstance(state, Finished),
        },
        {
            "transition": lambda self, state, action: fasp.uniform([(1,), (True,)]),
            "measures": lambda self, state: repr(state) == "(True,)",
        },
        {"observation": lambda self, state, agent: True if state else 1},
    ],
)
def test_labels_that_are_equal_by_accident(rules):
    with pytest.raises(fasp.ModelError, match="Python takes"):
        value(type("Twins", (Bet,), rules)())


def test_equal_states_that_no_rule_tells_apart_are_one():
    assert value(type("Alike", (Bet,), {"transition": lambda self, state, action: fasp.uniform([1, True, 1.0])})()) == 1


@pytest.mark.parametrize(
    ("result", "advice"),
    [
        (lambda: [0, 1], "use a tuple"),
        (lambda: fasp.uniform([[0], [1]]), "use a tuple"),
        (lambda: (0, fasp.uniform([0, 1])), "fasp.independent"),
        (lambda: fasp.weighted([(3, "a"), (1, "b")]), "value first"),
        (lambda: fasp.weighted([(0.75, 1), (0.25, 2)]), r"\(value, weight\)"),
        (lambda: fasp.chance("a", 0.5, otherwise="b"), "probability first"),
    ],
)
def test_natural_slips_get_advice(result, advice):
    with pytest.raises(fasp.ModelError, match=advice):
        value(type("Slip", (Bet,), {"transition": lambda self, state, action: result()})())


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(("indices", "indptr"), [([0, 7], [0, 1, 2]), ([0, 1], [0, 9, 2])])
def test_sparse_indices_that_point_anywhere(layout, indices, indptr):
    with pytest.raises(fasp.ModelError, match="outside its shape"):
        fasp.from_arrays(layout((np.ones(2), indices, indptr), shape=(2, 2)), [0, 1], actions=1)


def test_a_pickled_environment_whose_rules_have_changed(monkeypatch):
    env = fasp.gym_env(Bet())
    env.reset(seed=0)
    saved = pickle.dumps(env)
    monkeypatch.setattr(Bet, "odds", 0)
    with pytest.raises(ValueError, match="have changed"):
        pickle.loads(saved)


def test_annotations_may_name_what_only_a_type_checker_imports():
    type Odds = float | Fraction  # noqa: F821
    type Side = Literal["heads", "tails"]

    class Coin(fasp.FASP):
        actions, initial = (0, 1), 0
        prizes: Sequence[float] = (1.0, 2.0)  # noqa: F821
        colour: ClassVar[str] = "gold"  # noqa: F821
        odds: Odds = 0.5
        side: Side = "heads"

        def __init__(self, scale: Fraction = 1, **options):  # noqa: F821
            super().__init__(**options)
            self.scale = scale

        def transition(self, state, action):
            return 0

        def transition_measures(self, state, action, reached):
            return self.scale * self.prizes[action]

    def second(features: Tensor, masks: Tensor):  # noqa: F821
        return np.tile([0.0, 1.0], (len(features), 1))

    game = Coin(2, odds=0.25).replace(prizes=(1.0, 3.0))
    assert fasp.evaluate(game, fasp.policy(second), horizon=1).values["player_0"] == 6
    with pytest.raises(ValueError, match="side must be 'heads' or 'tails'"):
        Coin(side="edge")
    with pytest.raises(ValueError, match="unknown Coin option 'colour'"):
        Coin(colour="red")
