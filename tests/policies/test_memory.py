"""Policies with memory are graded as they play."""

import numpy as np
import pytest
import torch
from gymnasium.wrappers import FrameStackObservation
from hypothesis import given
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from support import assert_mean_fits, assert_sample_fits, random_policies, random_tree, seeds

import fasp_envs as fasp
from fasp_agents.sb3 import load_archive, make_vec_env, train
from fasp_envs.util.archives import read_archive, write_archive


def small_network(game, seed, obeys_masks=True):
    generator, width, actions = (
        np.random.default_rng(seed),
        fasp.decision_env(game).feature_width,
        game.action_counts[0],
    )
    inputs, outputs = generator.normal(size=(4 + width + 1, 4)), 2 * generator.normal(size=(4, actions))

    def step(memory, features, masks, previous):
        memory = np.tanh(np.column_stack([memory, features, previous]) @ inputs[[*range(4 + features.shape[1]), -1]])
        weights = np.exp(memory @ outputs) * (masks if obeys_masks else 1)
        return weights / weights.sum(1, keepdims=True), memory

    return fasp.recurrent(step, np.zeros(4))


def remembering(depth, actions, forgets=0.0):
    """Its choice depends on all that it keeps of its last observations and actions."""

    def act(memory, observation):
        weights = np.random.default_rng(list(repr((memory, observation)).encode())).random(actions) ** 2
        return weights / weights.sum()

    def update(memory, observation, action):
        return fasp.chance(forgets, (), otherwise=(*memory, (observation, action))[-depth:])

    return fasp.controller(act, update, ())


@pytest.mark.parametrize("obeys_masks", [True, False])
@pytest.mark.parametrize("name", ["LeducPoker", "Goofspiel", "LiarsDice"])
def test_a_recurrent_policy_is_graded_as_it_plays_and_can_be_saved(name, obeys_masks, tmp_path):
    game = fasp.game(name, **{"faces": 3} if name == "LiarsDice" else {})
    policy = small_network(game, 0, obeys_masks)
    exact, grade = fasp.evaluate(game, policy), fasp.exploitability(game, policy)
    assert exact.exact and grade.exact
    assert_sample_fits(fasp.evaluate(game, policy, episodes=40_000), exact)
    reply = grade.responses["player_1",]
    played = fasp.evaluate(game, {"player_0": policy, **reply.policy}, episodes=40_000)
    assert abs(played.values["player_1"] - reply.value) < 4.5 * played.standard_errors["player_1"] + 1e-4
    fasp.save_policy(path := tmp_path / "mine.npz", game, policy)
    assert fasp.exploitability(game, path).lower == pytest.approx(grade.lower, abs=1e-12)
    assert_sample_fits(fasp.evaluate(game, path, episodes=40_000), exact)


@given(seeds)
def test_unrolling_a_controller_equals_its_markov_chain(seed):
    game = random_tree(seed, agents=2)
    member = remembering(1, game.action_counts[0], forgets=0.3)
    policies = random_policies(game, seed)
    policies["player_0"] = fasp.mixture([member, policies["player_0"]], [2, 1])
    by_chain = fasp.evaluate(game, policies)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fasp_envs.policies.controller.EAGER_CELLS", 0)
        unrolled = fasp.evaluate(game, policies)
    assert (by_chain.method, unrolled.method) == ("Markov chain", "sequence form")
    assert unrolled.values == pytest.approx(by_chain.values, abs=1e-12)


@pytest.mark.parametrize(("name", "depth"), [("KuhnPoker", 2), ("LeducPoker", 9)])
def test_a_controller_may_keep_its_whole_history(name, depth):
    game = fasp.game(name)
    policies = dict.fromkeys(game.agents, remembering(depth, game.action_counts[0], forgets=0.2))
    assert fasp.exploitability(game, policies).exact
    assert_sample_fits(fasp.evaluate(game, policies, episodes=40_000), fasp.evaluate(game, policies))


def test_a_controller_need_only_know_what_can_occur():
    bets = {(None, ""): 0, ("", "pb"): 1}
    careful = fasp.controller(
        lambda last, seen: np.eye(2)[bets[last, seen[1]]], lambda last, seen, action: seen[1], None
    )
    assert fasp.evaluate("KuhnPoker", {"player_0": careful, "player_1": "random"}).values["player_0"] == 0
    with pytest.raises(KeyError):
        fasp.evaluate("KuhnPoker", {"player_1": careful, "player_0": "random"})


def test_a_horizon_and_a_discount_are_exact_for_a_memory():
    game = fasp.game("SyncSoccer", rows=2, cols=4)
    policies = {"red_0": small_network(game, 1), "blue_0": "random"}
    exact = fasp.evaluate(game, policies, horizon=3, discount=0.5)
    assert exact.method == "sequence form"
    assert_sample_fits(fasp.evaluate(game, policies, horizon=3, discount=0.5, episodes=50_000), exact)


@pytest.mark.parametrize(
    ("step", "initial", "words"),
    [
        (lambda m, f, masks, p: masks / 2, 0, "and the next memory"),
        (lambda m, f, masks, p: (masks / 2, m + 0.5), 0, "cannot hold"),
        (lambda m, f, masks, p: (masks / 2, m[:, :1]), [0, 0], "like `initial`"),
        (lambda m, f, masks, p: (np.random.default_rng().dirichlet([1, 1], len(m)), m), 0, "repeat itself"),
        (lambda m, f, masks, p: (masks / 2, m + np.random.default_rng().random(m.shape)), 0.0, "repeat itself"),
        (lambda m, f, masks, p: (masks / 2, m), "none", "array of numbers"),
    ],
)
def test_a_careless_step_is_refused(step, initial, words):
    with pytest.raises(fasp.PolicyError, match=words):
        fasp.exploitability("KuhnPoker", fasp.recurrent(step, initial))


def test_a_torch_module_gets_tensors():
    class Cell(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.cell, self.head = torch.nn.GRUCell(7, 4), torch.nn.Linear(4, 2)

        def forward(self, memory, features, masks, previous):
            return (5 * self.head(memory := self.cell(features, memory))).softmax(1), memory

    torch.manual_seed(0)
    policy = fasp.recurrent(Cell(), torch.zeros(4))
    assert_sample_fits(fasp.evaluate("KuhnPoker", policy, episodes=20_000), fasp.evaluate("KuhnPoker", policy))


def sharpened(model):
    """Large weights make every part of its input matter."""
    with torch.no_grad():
        for weights in model.policy.parameters():
            weights.normal_(std=0.6)
    return model


def returns_in_sb3(model, env, steps=60):
    """SB3's own loop. Only each slot's first episodes count, since the last ones would favour the short."""
    observations, state, starts = env.reset(), None, np.ones(env.num_envs, bool)
    totals, counts = np.zeros((2, env.num_envs))
    for _ in range(steps):
        actions, state = model.predict(observations, state, starts)
        observations, rewards, starts, _ = env.step(actions)
        totals, counts = totals + rewards * (counts < steps // 4), counts + starts
    return totals / (steps // 4)


def leduc(count=1024):
    return make_vec_env("LeducPoker", count, seat="player_1", seed=0)


def normalised(env):
    return VecNormalize(env, norm_reward=False)


def stacked_singly(padding):
    return DummyVecEnv(
        [lambda: FrameStackObservation(fasp.gym_env("LeducPoker", seat="player_1"), 3, padding_type=padding)] * 128
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "make"),
    [
        (RecurrentPPO, leduc),
        (PPO, lambda: VecFrameStack(leduc(), 3)),
        (PPO, lambda: VecFrameStack(normalised(leduc()), 2)),
        (PPO, lambda: normalised(VecFrameStack(leduc(), 2))),
        (PPO, lambda: stacked_singly("reset")),
        (PPO, lambda: stacked_singly("zero")),
    ],
)
def test_an_sb3_model_with_memory_is_graded_as_sb3_plays_it(kind, make, tmp_path):
    options = {"lstm_hidden_size": 8, "n_lstm_layers": 2} if kind is RecurrentPPO else {}
    name, env = "MlpLstmPolicy" if options else "MlpPolicy", make()
    model = kind(name, env, n_steps=4, batch_size=512, n_epochs=1, seed=0, policy_kwargs={"net_arch": [16], **options})
    sharpened(model.learn(1))
    if normalizer := model.get_vec_normalize_env():
        normalizer.training = False
    exact = fasp.evaluate("LeducPoker", {"player_0": "random", "player_1": model})
    assert exact.exact and fasp.exploitability("LeducPoker", model).agents == ("player_1",)
    assert_mean_fits(returns_in_sb3(model, env, 200), exact.values["player_1"])
    fasp.save_policy(path := tmp_path / "mine.npz", "LeducPoker", model)
    assert read_archive(path, "fasp-policy")[0]["parts"][0]["kind"] == ("lstm" if options else "stack")
    saved = fasp.evaluate("LeducPoker", {"player_0": "random", "player_1": path})
    assert saved.values == pytest.approx(exact.values, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Tiger", "KuhnPoker", "DecTiger", "LeducPoker"])
@pytest.mark.parametrize(
    ("algorithm", "options"), [("recurrent-ppo", {}), ("ppo", {"frames": 3}), ("dqn", {"frames": 2})]
)
def test_training_with_memory(name, algorithm, options, tmp_path):
    trained = train(algorithm, name, steps=3000, **options)
    path, archive = trained.save(tmp_path / "mine.npz")
    result = fasp.evaluate(name, trained.models)
    assert result.exact == (algorithm != "recurrent-ppo" or name != "Tiger")
    for saved in (path, load_archive(archive)):
        assert fasp.evaluate(name, saved).values == pytest.approx(
            result.values, rel=0.02 * (not result.exact), abs=1e-3
        )
    assert_sample_fits(fasp.evaluate(name, path, episodes=3000, horizon=4), fasp.evaluate(name, path, horizon=4))


def test_a_loaded_stack_must_be_described(tmp_path):
    model = sharpened(PPO("MlpPolicy", VecFrameStack(leduc(16), 2), n_steps=4, seed=0).learn(1))
    model.save(tmp_path / "model")
    loaded = PPO.load(tmp_path / "model")
    with pytest.raises(fasp.PolicyError, match="frames=2"):
        fasp.exploitability("LeducPoker", {"player_1": loaded})
    described = fasp.policy(loaded, frames=2, padding="zero", normalizer=False)
    assert (
        fasp.exploitability("LeducPoker", {"player_1": described}).lower
        == fasp.exploitability("LeducPoker", model).lower
    )
    with pytest.raises(fasp.PolicyError, match="padding='zero'"):
        fasp.exploitability("LeducPoker", fasp.policy(model, frames=2, padding="reset"))


def test_a_stack_of_other_agents_turns_is_refused():
    env = VecFrameStack(make_vec_env("KuhnPoker", 8, seat="shared"), 2)
    with pytest.raises(fasp.PolicyError, match="other agents' turns"):
        fasp.exploitability("KuhnPoker", PPO("MlpPolicy", env, n_steps=4, seed=0).learn(1))


@given(seeds)
def test_a_damaged_tree_is_refused_or_is_still_a_policy(tmp_path_factory, seed):
    path, generator = tmp_path_factory.mktemp("tree") / "mine.npz", np.random.default_rng(seed)
    fasp.save_policy(path, "KuhnPoker", small_network(fasp.game("KuhnPoker"), 0))
    header, arrays = read_archive(path, "fasp-policy")
    name = generator.choice(sorted(arrays))
    arrays[name] = damaged = arrays[name].copy()
    damaged[generator.integers(len(damaged))] = generator.choice([-1, 0, 1, 5, 30, 2**30])
    write_archive(path, "fasp-policy", header, arrays)
    try:
        assert 0 <= fasp.exploitability("KuhnPoker", path).lower <= 2
    except fasp.PolicyError as error:
        assert "damaged" in str(error)
