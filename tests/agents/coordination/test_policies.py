"""Wrapping policies, and the tables of frozen agents."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from support import seeds

import fasp_envs as fasp
from fasp_agents import ABAP, BAP, AdaptivePlay, FictitiousPlay, Playbook, Team
from fasp_agents.experiments import bap
from fasp_agents.sb3 import train

CLIMBING = np.array([[11, -30, 0], [-30, 7, 6], [0, 0, 5]])


def value(game, policies, **options):
    return next(iter(fasp.evaluate(game, policies, **options).values.values()))


def wrapped(game, *sources, kind=BAP, practice=1000, **options):
    agents = fasp.game(game).agents
    team = Team(kind(own, game, agent, seed=0, **options) for own, agent in zip(sources * len(agents), agents))
    team.practise(practice, seed=0)
    return team.freeze()


@cache
def ppo(name, seed=0, steps=None):
    return train("ppo", name, seed=seed, **{"steps": steps} if steps else {})


@given(seeds)
@settings(max_examples=15)
def test_wrapping_is_a_step_of_policy_iteration(seed):
    generator = np.random.default_rng(seed)
    transitions, rewards = generator.dirichlet([0.3] * 6, (6, 2, 3)), generator.integers(3, size=(6, 2, 3))
    game = fasp.from_arrays(transitions, rewards, initial=np.full(6, 1 / 6), discount=0.9)
    first, second = generator.dirichlet([1] * 2, 6), generator.dirichlet([1] * 3, 6)

    def values(joint):
        steps, paid = np.einsum("sab,sabt->st", joint, transitions), (joint * rewards).sum((1, 2))
        return np.linalg.solve(np.eye(6) - 0.9 * steps, paid)

    q = rewards + 0.9 * transitions @ values(first[:, :, None] * second[:, None])
    improved = values(np.eye(6)[q.reshape(6, 6).argmax(1)].reshape(q.shape)).mean()
    for kind, practice in ((BAP, 0), (BAP, 100), (ABAP, 100)):
        team = wrapped(game, {"player_0": first, "player_1": second}, kind=kind, practice=practice)
        assert value(game, team) == pytest.approx(improved)


COOPERATIVE = [
    *("Coordination", "Climbing", "Penalty", "Consensus", "Boutilier", "Crossing", "DecTiger"),
    *("ShortCorridor", "Tiger", "TMaze", "PeshkinSoccer", "NavigationRoom", "NavigationCorridor"),
]


@pytest.mark.parametrize("name", COOPERATIVE)
@pytest.mark.slow
def test_a_wrapped_ppo_keeps_what_it_had(name):
    trained = ppo(name, steps=300_000 if "Navigation" in name else 30_000)
    options = {"episodes": 2000, "horizon": 50} if "Navigation" in name else {}
    before, after = (value(name, own, **options) for own in (trained, wrapped(name, trained, kind=ABAP, practice=200)))
    assert after >= before - 0.05 * abs(before)


@pytest.mark.slow
def test_strangers_on_crossing_reach_their_self_play():
    teams = {seed: ppo("Crossing", seed) for seed in range(3)}
    alone = fasp.cross_play("Crossing", teams).values
    together = fasp.cross_play(
        "Crossing",
        teams,
        prepare=lambda own: wrapped("Crossing", *(dict.fromkeys(own, model) for model in own.values())),
    )
    assert together.exact and together.values.min() >= 0.85 * alone.diagonal().max() > alone.min()


@pytest.mark.parametrize(
    ("algorithm", "mode"), [("dqn", "shared"), ("dqn", "central"), ("ppo", "separate"), ("a2c", "central")]
)
@pytest.mark.slow
def test_every_form_of_a_trained_team_is_taken(algorithm, mode, tmp_path):
    trained = train(algorithm, "Crossing", mode=mode, steps=4000)
    path, before = trained.save(tmp_path / "team.npz")[0], value("Crossing", trained)
    for sources in ([trained], [trained.models], trained.models.values(), [path], [fasp.load_policy(path)]):
        assert value("Crossing", wrapped("Crossing", *sources, practice=50)) >= 0.95 * before


def test_a_central_model_plays_its_likeliest_joint_action_where_there_are_no_values():
    model = train("ppo", "NavigationRoom", mode="central", steps=1).models["robot_0"]
    features = np.random.default_rng(0).random((20, 5), np.float32) * np.float32([1, 1, 1, 1, 0])
    expected = model.predict(features, deterministic=True)[0]
    assert np.array_equal(wrapped("NavigationRoom", model, kind=ABAP, practice=5).predict(features)[0], expected)


def test_a_model_that_goes_on_learning_is_read_again():
    model = train("ppo", "Coordination", steps=1).models["player_0"]
    agent = BAP(model, "Coordination", "player_0").freeze()
    for action in (0, 1):
        model.policy.action_net.bias.data[action] += 50 * (1 + action)
        assert agent.predict(0)[0] == action


@pytest.mark.parametrize("discount", [0, 1])
def test_any_discount(discount):
    game = fasp.game("Penalty", discount=discount)
    assert value(game, wrapped(game, "random", practice=0), horizon=1) == 10


def test_a_playbook_adapts_in_each_row_of_a_batch():
    teams = [dict.fromkeys(("player_0", "player_1"), own[None]) for own in np.eye(3)]
    agent = BAP(Playbook(teams, "Penalty", steps=10), "Penalty", "player_1", seed=0)
    env = fasp.vector_env("Penalty", 6, seat="player_0", others=agent)
    env.reset(seed=0)
    rewards = [env.step(np.arange(6) % 3)[1] for _ in range(60)]
    assert rewards[-1].tolist() == [10, 2, 10] * 2
    assert [agent.freeze().table(row).argmax() for row in range(6)] == [0, 1, 2] * 2
    with pytest.raises(fasp.PolicyError, match="different conventions"):
        fasp.evaluate("Penalty", {"player_0": "random", "player_1": agent})


@pytest.mark.parametrize("kind", [BAP, ABAP, AdaptivePlay, FictitiousPlay])
@pytest.mark.parametrize("practice", [0, 30, 1000])
def test_a_frozen_agents_table_is_how_it_plays(kind, practice, tmp_path):
    team = wrapped("Crossing", fasp.solve("Crossing"), kind=kind, practice=practice)
    agent, features = team.members["player_1"], fasp.game("Crossing").features("player_1")
    played = np.eye(4)[[agent.predict(features)[0] for _ in range(30 if kind is FictitiousPlay else 400)]].mean(0)
    table = fasp.policy_table("Crossing", agent, "player_1")
    assert played == pytest.approx(table, abs=0.4 if kind is FictitiousPlay else 0.12) and not played[table == 0].any()
    fasp.save_policy(path := tmp_path / "team.npz", "Crossing", team)
    grade = fasp.exploitability("Crossing", team)
    assert grade.exact and not grade.centralised and grade.upper == fasp.exploitability("Crossing", path).upper


def test_an_agent_that_adapts_has_no_exact_grade():
    team = Team(BAP(CLIMBING, "Climbing", agent) for agent in ("player_0", "player_1"))
    with pytest.raises(fasp.PolicyError, match=r"freeze\(\)"):
        fasp.exploitability("Climbing", team)


def test_the_probe_costs_what_its_rate_says():
    for probe in (0, 0.25, 1):
        probes = 1 + probe * (np.arange(2, 101) ** -0.5).sum()
        assert bap.beside_a_fixed_partner(200, probe=probe) == pytest.approx(7 - 0.37 * probes, abs=0.3)
    assert bap.beside_a_fixed_partner(200) > 4 and bap.beside_a_fixed_partner(200, rule="paper") == -30
    assert np.isfinite(bap.steps_out_of_a_rut(200)).all() and np.isinf(bap.steps_out_of_a_rut(20, probe=0)).all()


def test_boltzmann_exploration_follows_its_distribution_and_fades():
    agent = BAP(CLIMBING, "Climbing", "player_0", temperature=5, seed=0)
    weights = np.exp(CLIMBING * np.log(2) / 5).sum(1)
    assert np.eye(3)[agent.predict(np.zeros(20_000, int))[0]].mean(0) == pytest.approx(
        weights / weights.sum(), abs=0.02
    )
    rewards = Team(BAP(CLIMBING, "Climbing", own, temperature=5, seed=0) for own in ("player_0", "player_1")).practise(
        3000, seed=0
    )
    assert rewards[:30].mean() < 10 < rewards[-1000:].mean()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: BAP(fasp.solve("Tiger"), "Tiger", "player_0"), "no memory"),
        (lambda: BAP({"player_1": "random"}, "Climbing", "player_0"), "no policy for player_0"),
        (lambda: BAP("scripted", "PeshkinSoccer", "red_0"), "sees more"),
        (lambda: FictitiousPlay(["random"], "Climbing", "player_0").predict(0), "needs joint-action values"),
        (lambda: BAP(CLIMBING, "Climbing", "player_0", rule="theirs"), "rule"),
        (lambda: BAP(Playbook(["random"], "Climbing"), "Penalty", "player_0"), "another game"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
