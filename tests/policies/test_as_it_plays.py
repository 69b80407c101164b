"""A trained model or a function is graded as it plays, or refused."""

import copy
import io
import random
import threading
import time

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
import torch
from sb3_contrib import QRDQN, RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecNormalize

import fasp_envs as fasp
from fasp_agents.sb3 import load_archive, make_vec_env, train

pytestmark = [pytest.mark.usefixtures("scratch_folder"), pytest.mark.slow]

QUICK = {"batch_size": 256, "n_epochs": 5, "learning_rate": 1e-2, "gamma": 0, "seed": 0}


class Say(fasp.FASP):
    """Name the state. The optimum is 20, and chance gets 10."""

    actions, initial = (0, 1), fasp.uniform([0, 1])

    def transition(self, state, action):
        return self.initial

    def transition_measures(self, state, action, following):
        return float(action == state)

    def encode(self, state, agent):
        return [20 + 5 * state]


def value(policy, game=None):
    return fasp.evaluate(game or Say(), {"player_0": policy}).values["player_0"]


def probabilities(model, inputs):
    with torch.no_grad():
        return model.policy.get_distribution(torch.tensor(inputs, dtype=torch.float32)).distribution.probs.numpy()


def test_gymnasiums_normaliser(right_or_refused):
    env = gym.wrappers.NormalizeObservation(fasp.gym_env(Say()))
    model = PPO("MlpPolicy", env, n_steps=256, **QUICK).learn(2000)
    right = value(probabilities(model, (Say().features("player_0") - env.obs_rms.mean) / env.obs_rms.var**0.5))
    right_or_refused(lambda: value(model), right, 1e-3)


@pytest.mark.parametrize("route", ["bare policy", "fresh normaliser"])
def test_ways_round_vec_normalize(right_or_refused, route):
    model = PPO("MlpPolicy", VecNormalize(make_vec_env(Say(), 32), norm_reward=False), n_steps=8, **QUICK).learn(2500)
    model.save("model.zip")
    other = model.policy if route == "bare policy" else PPO.load("model.zip", env=VecNormalize(make_vec_env(Say(), 1)))
    right_or_refused(lambda: value(other), value(model), 1e-3)


def test_model_from_another_pitch():
    model = PPO("MlpPolicy", make_vec_env(fasp.game("SyncSoccer", rows=2, cols=4), 2, seat="red_0"))
    with pytest.raises(fasp.PolicyError):  # a user who means to transfer it says so
        fasp.exploitability("SyncSoccer", model)


def test_model_shared_through_supersuit():
    supersuit = pytest.importorskip("supersuit")
    env = supersuit.pettingzoo_env_to_vec_env_v1(fasp.parallel_env("KuhnPoker"))
    model = PPO("MlpPolicy", supersuit.concat_vec_envs_v1(env, 1, base_class="stable_baselines3"))
    assert fasp.exploitability("KuhnPoker", model).agents == ("player_0", "player_1")


def test_model_trained_on_in_another_seat():
    PPO("MlpPolicy", make_vec_env("KuhnPoker", 2, seat="player_0"), n_steps=32, seed=0).save(file := io.BytesIO())
    file.seek(0)
    model = PPO.load(file, env=make_vec_env("KuhnPoker", 2, seat="player_1")).learn(64)
    assert fasp.exploitability("KuhnPoker", model).agents == ("player_1",)


class Sharp(ActorCriticPolicy):
    def _get_action_dist_from_latent(self, latent):
        return self.action_dist.proba_distribution(action_logits=200 * self.action_net(latent))


def test_saved_subclass_is_the_same_policy(right_or_refused):
    model = PPO(Sharp, make_vec_env("Boutilier", 2), seed=0)

    def through_a_file():
        fasp.save_policy("sharp.npz", "Boutilier", model)
        return fasp.evaluate("Boutilier", "sharp.npz").values["player_0"]

    right_or_refused(through_a_file, fasp.evaluate("Boutilier", model).values["player_0"], 1e-4)


def test_qrdqn_is_greedy():
    model = QRDQN("MlpPolicy", make_vec_env("KuhnPoker", 2), buffer_size=100, seed=0)
    greedy = fasp.policy(lambda features: np.eye(2)[model.predict(np.array(features), deterministic=True)[0]])
    assert fasp.exploitability("KuhnPoker", model).upper == fasp.exploitability("KuhnPoker", {"player_0": greedy}).upper


def test_dropout_left_on(right_or_refused):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(8, 16), torch.nn.Dropout(0.5), torch.nn.Linear(16, 5), torch.nn.Softmax(-1)]
    network = torch.nn.Sequential(*layers)

    def grade():
        return fasp.exploitability("SyncSoccer", fasp.policy(lambda features: network(torch.tensor(features)))).upper

    network.eval()
    right = grade()
    network.train()
    right_or_refused(grade, right)


class Match(fasp.SMAFASP):
    agents, actions, initial = ("a", "b"), (0, 1), fasp.uniform([0, 1])

    def transition(self, state, actions):
        return self.initial

    def transition_measures(self, state, actions, following):
        return float(actions == (state, state))

    def encode(self, state, agent):
        return [state == 0, state == 1]


def test_saved_network_after_encode_is_edited(right_or_refused, monkeypatch):
    model = PPO("MlpPolicy", make_vec_env(Match(), 32, seat="all"), n_steps=16, **QUICK).learn(3000)
    fasp.save_policy("team.npz", Match(), model)
    right = fasp.exploitability(Match(), "team.npz").upper
    monkeypatch.setattr(Match, "encode", lambda self, state, agent: [state == 1, state == 0])
    right_or_refused(lambda: fasp.exploitability(Match(), "team.npz").upper, right)


class Echo(fasp.AMAFASP):
    """A bit is on show only during b's turn, and then a must name it."""

    discount: float = 1.0
    agents, actions, initial = ("a_0", "b_0"), (0, 1), fasp.uniform([(0, 0), (0, 1)])

    def turn(self, state):
        return self.agents[state[0] % 2]

    def transition(self, state, agent, action):
        return (state[0] + 1, state[1]) if state[0] < 2 else (3, int(action == state[1]))

    def observation(self, state, agent):
        return f"bit {state[1]}" if state[0] == 1 else f"turn {state[0]}"

    def terminal(self, state):
        return state[0] == 3

    def measures(self, state):
        return float(state == (3, 1))


def test_recurrent_model_that_watched_every_turn(right_or_refused):
    small = {"lstm_hidden_size": 8, "net_arch": []}
    env = make_vec_env(Echo(), 32, seat="shared")
    model = RecurrentPPO(
        "MlpLstmPolicy", env, n_steps=6, batch_size=384, n_epochs=4, learning_rate=2e-2, policy_kwargs=small, seed=0
    ).learn(10_000)
    earned = np.mean([episode["r"] for episode in model.ep_info_buffer])
    right_or_refused(lambda: fasp.evaluate(Echo(), model, episodes=2000).values["a_0"], earned, 0.15)


def test_a_seed_fixes_a_recurrent_models_play():
    model = RecurrentPPO("MlpLstmPolicy", make_vec_env("KuhnPoker", 2), seed=0, policy_kwargs={"lstm_hidden_size": 4})
    before, policies = torch.get_rng_state(), {"player_0": model, "player_1": "random"}
    first, second = (fasp.evaluate("KuhnPoker", policies, episodes=200, seed=0).values for _ in range(2))
    assert first == second
    assert torch.equal(before, torch.get_rng_state())


def test_grading_leaves_the_model_as_it_was():
    model = PPO("MlpPolicy", gym.make("fasp/KuhnPoker-v0"))
    fasp.exploitability("KuhnPoker", model)
    assert copy.deepcopy(model.policy) is not model.policy


def test_train_obeys_or_refuses_a_setting():
    try:
        trained = train("dqn", "KuhnPoker", steps=2000, exploration_initial_eps=0.5, exploration_final_eps=0.5)
    except ValueError:
        return
    assert trained.models["player_0"].exploration_rate == 0.5


class Swapped(gym.ObservationWrapper):
    """Each observation that it gives is one of the game's own."""

    def observation(self, observation):
        return 45 - observation


class Reversed(gym.ActionWrapper):
    def action(self, action):
        return 1 - action


class Counted(gym.Wrapper):
    steps = 0

    def step(self, action):
        self.steps += 1
        return self.env.step(action)


class Halved(VecEnvWrapper):
    def reset(self):
        return self.venv.reset() / 2

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return observations / 2, *rest


@pytest.mark.parametrize(
    "make",
    [
        lambda: Swapped(fasp.gym_env(Say())),
        lambda: Reversed(fasp.gym_env(Say())),
        lambda: Halved(make_vec_env(Say(), 2)),
        lambda: VecNormalize(DummyVecEnv([lambda: Swapped(fasp.gym_env(Say()))])),
        lambda: SubprocVecEnv([lambda: Swapped(fasp.gym_env(Say()))], "fork"),
    ],
)
def test_a_wrapper_that_meddles_is_named(make):
    model = PPO("MlpPolicy", make())
    with pytest.raises(fasp.PolicyError, match=r"Swapped|Reversed|Halved"):
        value(model)
    model.env.close()


def test_a_wrapper_can_be_given_as_a_function():
    model = PPO("MlpPolicy", Swapped(fasp.gym_env(Say())), n_steps=256, **QUICK).learn(512)
    right = value(probabilities(model, 45 - Say().features("player_0")))
    assert value(fasp.policy(model, normalizer=lambda features: 45 - features)) == pytest.approx(right)


def test_a_wrapper_that_only_watches_is_let_through_and_left_alone():
    model = PPO("MlpPolicy", env := Counted(fasp.gym_env(Say())), n_steps=256, **QUICK).learn(256)
    assert value(model) == pytest.approx(value(probabilities(model, Say().features("player_0")))) and env.steps == 256


@pytest.mark.parametrize("wrap", [gym.wrappers.NormalizeObservation, lambda env: Halved(DummyVecEnv([lambda: env]))])
def test_an_archive_shows_that_it_had_a_wrapper(wrap):
    PPO("MlpPolicy", wrap(fasp.gym_env(Say())), n_steps=256, **QUICK).learn(256).save("model.zip")
    with pytest.raises(fasp.PolicyError, match="normalizer="):
        value(PPO.load("model.zip"))


@pytest.mark.parametrize("other", [fasp.game("SyncSoccer", rows=6), "LittmanSoccer", "StaleSoccer"])
def test_a_transfer_must_be_asked_for(other):
    model = PPO("MlpPolicy", make_vec_env("SyncSoccer", 2, seat="red_0"), n_steps=32).learn(64)
    with pytest.raises(fasp.PolicyError, match="transfer=True"):
        fasp.policy_table(other, model, "red_0")
    for agent in ("red_0", "blue_0"):
        found = fasp.policy_table(other, fasp.policy(model, transfer=True), agent)
        assert found == pytest.approx(probabilities(model, np.array(fasp.game(other).features(agent))), abs=1e-6)


def test_a_model_after_encode_is_edited(monkeypatch):
    model = PPO("MlpPolicy", make_vec_env(Say(), 2))
    monkeypatch.setattr(Say, "encode", lambda self, state, agent: [25 - 5 * state])
    with pytest.raises(fasp.PolicyError, match="other rules or features"):
        value(model)


@pytest.mark.parametrize("name", ["A2C", "PPO", "DQN", "QRDQN", "TRPO", "MaskablePPO", "ARS"])
def test_every_algorithm_is_graded_as_it_predicts(name):
    kind, game = getattr(stable_baselines3, name, None) or getattr(sb3_contrib, name), fasp.game("Boutilier")
    small = {"buffer_size": 100} if "DQN" in name else {}
    model = kind("MlpPolicy", make_vec_env(game, 1), seed=0, **small)
    model.save("model.zip")
    fasp.save_policy("model.npz", game, model)
    env, is_greedy = fasp.vector_env(game, 4000, max_cycles=None), name in ("DQN", "QRDQN", "ARS")
    observations, returns = env.reset(seed=0)[0], np.zeros(4000)
    for step in range(4):
        observations, rewards, *_ = env.step(model.predict(observations, deterministic=is_greedy)[0])
        returns += game.discount**step * rewards
    for policy in (model, "model.npz", load_archive("model.zip")):
        found = fasp.evaluate(game, policy, horizon=4)
        assert found.exact and found.values["player_0"] == pytest.approx(returns.mean(), abs=1e-5 + returns.std() / 15)


def test_batch_norm_in_training_is_refused_before_it_learns():
    network = torch.nn.Sequential(torch.nn.BatchNorm1d(1), torch.nn.Linear(1, 2), torch.nn.Softmax(-1))
    with pytest.raises(fasp.PolicyError, match=r"eval\(\)"):
        value(fasp.policy(network))
    assert network[0].num_batches_tracked == 0 and 0 < value(fasp.policy(network.eval())) < 20


OWN = np.random.default_rng(0)


@pytest.mark.parametrize(
    "policy",
    [
        lambda label: (1, 0) if random.random() < 0.999999 else (0, 1),
        lambda label: (1, 0) if OWN.random() < 0.999999 else (0, 1),
        lambda label: np.eye(2)[np.random.default_rng().integers(2)],
        fasp.policy(lambda features: np.eye(2)[np.random.default_rng().integers(2, size=len(features))]),
        fasp.policy(lambda features: np.eye(2)[(features[:, 0] > features.mean()).astype(int)]),
        fasp.controller(lambda memory, label: (0.5, 0.5), lambda memory, label, action: random.randrange(2), 0),
    ],
)
def test_a_function_that_does_not_repeat_itself(policy):
    before = random.getstate()
    with pytest.raises(fasp.PolicyError, match="probabilities themselves"):
        value(policy)
    assert random.getstate() == before


def test_a_recurrent_model_is_fed_every_turn_that_it_watched():
    env = make_vec_env(Echo(), 32, seat="shared")
    small = {"lstm_hidden_size": 8, "net_arch": []}
    model = RecurrentPPO(
        "MlpLstmPolicy", env, n_steps=6, batch_size=384, n_epochs=4, learning_rate=2e-2, policy_kwargs=small, seed=0
    ).learn(10_000)
    assert fasp.evaluate(Echo(), {"a_0": model, "b_0": "random"}, episodes=500).values["a_0"] > 0.9
    env = fasp.batch_env(Echo(), 500, seats="b_0", others=model)
    env.reset(0)
    assert env.step(np.zeros((500, 1), int))[1].mean() > 0.9


@pytest.mark.parametrize("by_features", [False, True])
def test_a_function_in_others_is_asked_each_time(by_features):
    row = [1, 0, 0]
    other = fasp.policy(lambda features: np.tile(row, (len(features), 1))) if by_features else lambda label: row
    env = fasp.gym_env("Climbing", seat="player_0", others=other)
    env.reset(seed=0)
    assert env.step(0)[1] == 11
    row[:] = 0, 1, 0
    assert env.step(0)[1] == -30


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("dqn", {"sharpness": 2}),
        ("ppo", {"pool_size": 2}),
        ("ppo", {"tensorboard_log": "logs"}),
        ("a2c", {"entropy": 0.1}),
    ],
)
def test_train_refuses_what_it_would_not_obey(algorithm, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        train(algorithm, "KuhnPoker", steps=1, **settings)


def test_train_obeys_its_settings(capsys):
    model = train("a2c", "Climbing", steps=600, entropy=[0, 0], learning_rate=lambda left: 0.5, verbose=1).models[
        "player_0"
    ]
    assert (model.ent_coef, model.policy.optimizer.param_groups[0]["lr"]) == (
        0,
        0.5,
    ) and "fps" in capsys.readouterr().out
    model = train("dqn", "Climbing", steps=2000, exploration_fraction=10).models["player_0"]
    assert model.exploration_rate > 0.9


def test_another_threads_draws_are_not_blamed_on_a_function():
    done = threading.Event()

    def draw():
        while not done.wait(0.001):
            random.random()

    (thread := threading.Thread(target=draw)).start()
    try:
        assert value(lambda label: time.sleep(0.0002) or (0.5, 0.5)) == pytest.approx(10)
    finally:
        done.set()
        thread.join()


def test_an_archive_whose_space_was_replaced_keeps_to_the_seat_that_it_saw():
    env = gym.wrappers.FlattenObservation(fasp.gym_env("KuhnPoker", seat="player_1"))
    PPO("MlpPolicy", env, n_steps=256, **QUICK).learn(256).save("model.zip")
    assert fasp.exploitability("KuhnPoker", PPO.load("model.zip")).agents == ("player_1",)


def test_a_normaliser_that_is_given_must_be_the_models_own():
    model = PPO("MlpPolicy", VecNormalize(make_vec_env(Say(), 32)), n_steps=8, **QUICK).learn(256)
    (fresh := VecNormalize(make_vec_env(Say(), 2))).reset()
    with pytest.raises(fasp.PolicyError, match="seen too little"):
        value(fasp.policy(model, normalizer=fresh))


def test_a_model_in_others_plays_as_it_is_now():
    model = PPO("MlpPolicy", make_vec_env("Climbing", 1, seat="player_1"))
    env = fasp.gym_env("Climbing", seat="player_0", others=model)
    env.reset(seed=0)
    for action, reward in ((0, 11), (1, -30), (2, 0)):
        model.policy.action_net.bias.data.copy_(100 * torch.eye(3)[action])
        assert [env.step(0)[1] for _ in range(3)] == [reward] * 3


def test_a_harmless_wrapper_does_not_vouch_for_another_of_its_class():
    inner = gym.wrappers.TransformObservation(fasp.gym_env(Say()), lambda seen: 45 - seen, None)
    model = PPO("MlpPolicy", gym.wrappers.TransformObservation(inner, lambda seen: seen, None))
    with pytest.raises(fasp.PolicyError, match="TransformObservation"):
        value(model)
