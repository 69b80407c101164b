"""Options, scenarios, and the names that an author may use."""

import pickle
import re

import numpy as np
import pytest
from support import (
    ROOT,
    Relay,
    Uneven,
    Walk,
    variant,
)

import fasp_envs as fasp
from fasp_agents import QLearning
from fasp_envs.toolkit.games import spec_of


def test_unclear_rewards_are_not_guessed():
    with pytest.raises(fasp.ModelError, match="set `rewards`"):
        fasp.evaluate(variant(Relay, transition_measures=lambda self, *_: {"a": 1}), "random")


def test_options_and_immutability():
    game = Walk(length=5, discount=0.5)
    assert game.tables().size == 6 and game.replace(length=2).discount == 0.5 and variant(discount=0.3).discount == 0.3
    with pytest.raises(AttributeError, match="replace"):
        game.length = 4
    for array in (game.tables().initial, game.tables().transitions.data, game.features("player_0")):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


def test_scenarios_are_interpreted_late():
    game = fasp.from_arrays(
        np.ones((1, 1, 1, 1, 1)),
        {"x": [6.0], "y": [3.0], "z": [0.0]},
        agents=list("abc"),
        rewards=fasp.teams({("a", "b", "c"): "x"}),
    )
    solved = fasp.occupancy(game, "random", horizon=1)
    for scenario, expected in (
        (None, [6, 6, 6]),
        (fasp.general_sum(dict(zip("abc", "xyz"))), [6, 3, 0]),
        (fasp.zero_sum(dict(zip("abc", "xyz"))), [3, 0, -3]),
        (fasp.teams({("a", "b"): "x", "c": {"y": 2, "x": -0.5}}), [6, 6, 3]),
        (fasp.teams({("a", "b"): "x", "c": "z"}, zero_sum=True), [3, 3, -3]),
    ):
        assert list(solved.values(scenario).values()) == expected
    with pytest.raises(fasp.ModelError, match="each of"):
        solved.values(fasp.general_sum({"a": "x"}))


def public_names(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


@pytest.mark.parametrize("kind", [fasp.FASP, fasp.SMAFASP, fasp.AMAFASP])
def test_an_authors_class_inherits_only_names_that_the_manual_shows(kind):
    manual = (ROOT / "docs" / "writing-games.md").read_text("utf-8")
    assert len(public_names(kind)) <= 30
    assert [name for name in public_names(kind) if not re.search(rf"`(game\.)?{name}[`(]", manual)] == []


RULES_AND_SETTINGS = {
    "agents",
    "discount",
    "max_cycles",
    "rewards",
    "check",
    "policies",
    "turn",
    "measures",
    "terminal",
}
RULES_AND_SETTINGS |= {"observation", "joint_observation", "encode", "allowed"}
ORDINARY_NAMES = {"payoffs", "sides", "grid", "moves", "rules", "name", "identity", "model", "spec", "is_symmetric"}


@pytest.mark.parametrize("base", [Relay, Uneven])
def test_every_other_name_is_the_authors_to_use(base, tmp_path):
    """The engine reads the spec, so even the conveniences that a game inherits may be shadowed."""
    names = (public_names(base.__base__) - RULES_AND_SETTINGS) | ORDINARY_NAMES
    shadowed = type(base.__name__, (base,), dict.fromkeys(names, "the author's own"))()

    def results(game):
        fasp.save_policy(tmp_path / "p.npz", game, "random")
        env = fasp.parallel_env(game, render_mode="ansi")
        env.reset(seed=0)
        grade = fasp.exploitability(game, tmp_path / "p.npz", discount=0.5)
        learned = QLearning(game, seed=0).learn(100).policies
        stale = fasp.with_stale_observations(fasp.game(game, discount=0.7))
        return (
            env.step(dict.fromkeys(game.agents, 1))[1],
            env.render(),
            str(grade),
            fasp.evaluate(stale, learned).values,
        )

    assert results(shadowed) == results(base())


def test_the_spec_is_built_once_and_frozen():
    spec = spec_of(game := Walk())
    assert spec is spec_of(game) and pickle.loads(pickle.dumps(spec)).identity == spec.identity
    with pytest.raises(AttributeError, match="never changes"):
        spec.discount = 0.5
