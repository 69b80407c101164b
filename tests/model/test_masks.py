"""Masks bind in the compiler, the simulator, the solvers and the learners."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_mean_fits, assert_sample_fits, random_policies, seeds, value
from views import every_view

import fasp_agents
import fasp_envs as fasp
from fasp_envs.analysis.induced import InducedGame
from fasp_envs.toolkit.games import seat_policies, spec_of

pytestmark = [pytest.mark.usefixtures("scratch_folder")]


class Shop(fasp.FASP):
    """No buying without a coin."""

    discount: float = 0.9
    actions, initial = ("work", "buy"), 0

    def allowed(self, coins, agent):
        return self.actions if coins else ["work"]

    def transition(self, coins, action):
        return 1 if action == "work" else 0

    def transition_measures(self, coins, action, following):
        return float(action == "buy")


class StrictShop(Shop):
    def transition(self, coins, action):
        assert coins or action == "work"
        return super().transition(coins, action)


@pytest.mark.parametrize("kind", [Shop, StrictShop])
def test_the_optimum_is_legal(kind):
    assert fasp.solve(kind()).values["player_0"] == pytest.approx(0.9 / 0.19)
    assert fasp.exploitability(kind(), {"player_0": [[1, 0], [0, 1]]}).upper < 1e-9


def test_random_play_is_legal():
    legal = fasp.evaluate(Shop(), {"player_0": [[1, 0], [0.5, 0.5]]}).values
    assert fasp.evaluate(Shop(), "random").values == pytest.approx(legal)


def test_a_masked_action_earns_nothing_in_the_environment():
    env = fasp.gym_env(Shop())
    env.reset(seed=0)
    assert env.step(1)[1] == 0


def masked_game(seed, turns, hidden, rewards="zero-sum"):
    """Four states, three actions each, and random masks. Its rules refuse a move that no observation allows."""
    generator = np.random.default_rng(seed)
    legal = generator.random((2, 4, 3)) < 0.5
    legal[np.arange(2)[:, None], np.arange(4), generator.integers(3, size=(2, 4))] = True
    steps, paid = generator.dirichlet(np.ones(4), (4, 3, 3)), generator.normal(size=(4, 3, 3))

    class Masked(fasp.AMAFASP if turns else fasp.SMAFASP):
        agents, actions, initial, discount = ("a", "b"), (0, 1, 2), 0, 0.6

        def observation(self, state, agent):
            return fasp.chance(0.7, state, otherwise=(state + 1) % 4) if hidden else state

        def allowed(self, observation, agent):
            return np.flatnonzero(legal[self.seat(agent), observation]).tolist()

        def cell(self, state, *move):
            taken = [(self.seat(move[0]), move[1])] if turns else enumerate(move[0])
            assert all(legal[seat, [state, (state + hidden) % 4], action].any() for seat, action in taken)
            return (state, self.seat(move[0]), move[1]) if turns else (state, *move[0])

        def transition(self, state, *move):
            return fasp.Distribution(enumerate(steps[self.cell(state, *move)]))

        def transition_measures(self, state, *move):
            gain = paid[self.cell(state, *move[:-1])]
            return {"a": gain, "b": -gain if rewards == "zero-sum" else gain}

    return Masked()


def is_legal(game, policies):
    return all(not (fasp.policy_table(game, policies, a) * (game.masks(a) == 0)).any() for a in policies)


def carried_out(game, policies):
    masks = {agent: game.masks(agent) for agent in policies}
    lost = {
        a: (own * (1 - masks[a])).sum(1, keepdims=True) / masks[a].sum(1, keepdims=True) for a, own in policies.items()
    }
    return {agent: (own + lost[agent]) * masks[agent] for agent, own in policies.items()}


masked_games = st.builds(masked_game, seeds, st.booleans(), st.booleans())


@settings(max_examples=20)
@given(masked_games, seeds)
def test_weight_on_masked_actions_is_graded_as_it_is_carried_out(game, seed):
    policies = random_policies(game, seed)
    exact = fasp.evaluate(game, policies)
    assert exact.values == pytest.approx(fasp.evaluate(game, carried_out(game, policies)).values)
    assert_sample_fits(fasp.evaluate(game, policies, episodes=4000, seed=seed), exact)
    remembering = {**policies, "a": fasp.mixture([policies["a"], "random"])}
    assert_sample_fits(fasp.evaluate(game, remembering, episodes=4000, seed=seed), fasp.evaluate(game, remembering))


@every_view
@pytest.mark.parametrize(("turns", "hidden"), list(itertools.product([False, True], repeat=2)))
def test_sampled_play_fits_the_exact_value_in_every_view(view, turns, hidden):
    game = masked_game(3, turns, hidden)
    env, always = view(game, max_cycles=None), np.tile([0, 0, 1], (4, 1))
    is_one_seat, means = view.__name__ in ("Single", "Vector"), []
    policies = {"a": always, "b": "random" if is_one_seat else always}
    env.reset(0)
    for _ in range(30):
        total = sum(env.step(2)[0] for _ in range(100))
        means.append(total / 100 / (2 if turns and is_one_seat else 1))  # each agent has half of the turns
    assert_mean_fits(np.array(means), fasp.evaluate(game, policies, average=True).values["a"])


@settings(max_examples=20)
@given(seeds, st.booleans(), st.sampled_from(["zero-sum", "shared"]))
def test_solutions_and_responses_are_the_best_legal_ones(seed, turns, rewards):
    game = masked_game(seed, turns, False, rewards)
    solution, other = fasp.solve(game), random_policies(game, seed)["b"]
    assert is_legal(game, solution.policies) and fasp.exploitability(game, solution.policies).upper < 1e-8
    pure = itertools.product(*map(np.flatnonzero, game.masks("a")))
    best = max(value(game, {"a": np.eye(3)[list(choice)], "b": other}) for choice in pure)
    found = fasp.best_response(game, {"b": other}, "a")
    assert found.value == pytest.approx(best) and is_legal(game, {"a": found.policy})


@settings(max_examples=10)
@given(seeds, st.booleans())
def test_searches_under_hidden_information_stay_legal(seed, turns):
    game = masked_game(seed, turns, True)
    found, climbed = (
        fasp.best_response(game, "random", "a", gap=0.1),
        fasp.optimise(game, "a", others="random", restarts=2),
    )
    assert not InducedGame(spec_of(game), seat_policies(spec_of(game), {"a": found.policy})).takes_masked_actions()
    assert is_legal(game, climbed.policies)
    assert value(game, {"a": found.policy, "b": "random"}) == pytest.approx(found.value)
    assert climbed.value <= found.upper + 1e-9


@settings(max_examples=10)
@given(masked_games, seeds)
def test_gradients_fit_finite_differences(game, seed):
    policies = random_policies(game, seed)
    direction = np.zeros((4, 3))
    direction[:, 0], direction[:, 2] = 1e-7, -1e-7
    change = value(game, {**policies, "a": policies["a"] + direction}) - value(game, policies)
    assert (fasp.gradient(game, policies)["a"] * direction).sum() == pytest.approx(change, rel=1e-3, abs=1e-12)


@every_view
def test_a_masked_action_can_be_an_error_that_loses_nothing(view):
    env = view(StrictShop(), illegal="raise")
    env.reset(0)
    with pytest.raises(ValueError, match=r"action 1 is masked.*0 \(work\)"):
        env.step(1)
    assert [env.step(action)[0] for action in (0, 1)] == [0, 1]


def test_infos_say_when_an_action_was_replaced():
    env, batch = fasp.gym_env(Shop(), details=True), fasp.batch_env(Shop(), 2)
    assert env.reset(seed=0)[1]["illegal_action"] is False
    infos = [env.step(1)[4] for _ in range(2)]
    assert [(info["illegal_action"], info["actions"][0]) for info in infos] == [(True, 0), (False, 1)]
    batch.reset(0)
    assert batch.step(actions := np.array([[1], [0]]))[4]["illegal_action"].tolist() == [[True], [False]]
    assert actions.tolist() == [[1], [0]]


@pytest.mark.parametrize("options", [{"view": "full", "red": 5, "blue": 5}, {}, {"timing": "async"}])
def test_soccer_reports_a_masked_pass_and_random_play_makes_none(options):
    env = fasp.batch_env("TeamSoccer", 200, seats="red_0", details=True, **options)
    env.reset(0)
    for _ in range(10):
        may_pass, is_due = env.action_masks()[:, 0, 5] > 0, env.turn == 0 if env.game.turn_taking else True
        assert (env.step(np.full((200, 1), 5))[4]["illegal_action"][:, 0] == (~may_pass & is_due)).all()
    env = fasp.batch_env("TeamSoccer", 2000, seats="red_0", details=True, **options | {"timing": "sync"})
    env.reset(0)
    assert (env.step(np.zeros((2000, 1), int))[4]["actions"] == 5).sum(1).max() == 1  # only the holder


def test_a_function_is_given_the_masks_or_must_say_what_happens_without():
    def prefers_buying(features):
        return np.tile([0.2, 0.8], (len(features), 1))

    game = masked_game(3, False, False)
    weights = np.tile([0.1, 0.2, 0.7], (4, 1))
    renormalised = weights * game.masks("a") / (weights * game.masks("a")).sum(1, keepdims=True)

    def graded(policy):
        return value(game, {"a": policy, "b": "random"})

    def blind(features):
        return weights[:1].repeat(len(features), 0)

    def sighted(features, masks):
        return blind(features) * masks / (blind(features) * masks).sum(1, keepdims=True)

    assert [graded(fasp.policy(sighted)), graded(fasp.policy(blind, masked=True))] == [
        pytest.approx(graded(renormalised))
    ] * 2
    assert (
        graded(fasp.policy(blind, masked=False))
        == pytest.approx(graded(weights))
        != pytest.approx(graded(renormalised))
    )
    with pytest.raises(fasp.PolicyError, match="masked=True"):
        value(Shop(), fasp.policy(prefers_buying))


@pytest.mark.parametrize(
    "name", ["QLearning", "MinimaxQ", "PolicyGradient", "EmpiricalModel", "ModelBasedQ", "SoftAggregationQ"]
)
def test_learners_keep_to_the_masks(name):
    game = masked_game(5, False, False, "shared" if name.endswith(("dQ", "nQ")) else "zero-sum")
    learner = getattr(fasp_agents, name)(game, seed=0)
    getattr(learner, "experience", learner).env._is_strict = True
    policies = learner.learn(100_000).policies
    assert is_legal(game, policies)
    assert name not in ("EmpiricalModel", "ModelBasedQ") or fasp.exploitability(game, policies).upper < 0.05


def test_bap_keeps_to_the_masks():
    game = masked_game(5, False, False, "shared")
    team = {agent: fasp_agents.BAP(fasp.solve(game), game, agent, exploration=1, seed=0) for agent in game.agents}
    env = fasp.parallel_env(game, illegal="raise", max_cycles=None)
    observations = env.reset(seed=0)[0]
    for _ in range(300):
        actions = {agent: member.predict(observations[agent])[0] for agent, member in team.items()}
        for agent, member in team.items():
            member.observe(observations[agent], actions)
        observations, *_, infos = env.step(actions)
    assert not infos["a"]["illegal_action"]


def test_an_agent_may_have_no_action_once_the_game_is_over():
    class Ends(Shop):
        def allowed(self, coins, agent):
            return [] if coins else ["work"]

        def terminal(self, coins):
            return coins == 1

    assert value(Ends()) == 0
    with pytest.raises(fasp.ModelError, match="no action in state 1"):
        value(type("Stuck", (Shop,), {"allowed": Ends.allowed})())


@pytest.mark.parametrize("kind", [bool, int, np.int8])
def test_flags_in_place_of_actions_are_refused(kind):
    class Flags(fasp.FASP):
        actions, initial = (0, 1), 0

        def allowed(self, coins, agent):
            return [kind(1), kind(coins)]

        def transition(self, coins, action):
            return 1 - action

        def measures(self, coins):
            return coins

    with pytest.raises(fasp.ModelError, match="not a flag for each"):
        value(Flags())
