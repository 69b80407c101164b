"""The sequence form, against brute force over histories and against itself at every cut."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from support import best_by_histories, random_policies, random_tree, seeds

import fasp_envs as fasp
from fasp_envs.catalogue import spec_of
from fasp_envs.model.tree import tree_of
from fasp_envs.trees.cuts import choose_cut
from fasp_envs.trees.sequence_form import sequence_form


@given(seeds)
def test_a_best_response_equals_brute_force_and_earns_its_value(seed):
    game = random_tree(seed)
    policies, seat = random_policies(game, seed), seed % len(game.agents)
    found = fasp.best_response(game, policies, agent := game.agents[seat])
    assert found.exact and found.value == pytest.approx(best_by_histories(game, policies, seat), abs=1e-12)
    played = policies | {agent: found.policy}
    assert fasp.evaluate(game, played).values[agent] == pytest.approx(found.value, abs=1e-12)
    assert fasp.occupancy(game, played).values()[agent] == pytest.approx(found.value, abs=1e-12)


@given(seeds)
def test_the_merged_form_equals_the_plain_one_at_every_cut(seed):
    spec, generator = spec_of(random_tree(seed, agents=2, layers=4)), np.random.default_rng(seed)
    graph, plain = tree_of(spec).graph, tree_of(spec).form
    plans = [tree.treeplex.plan(generator.random(tree.size)) for tree in plain.trees]
    merged = [sequence_form(graph, plain.trees, choose_cut(graph, 2, "", depth)) for depth in range(1, 9)]
    assert not plain.blocks and any(form.blocks for form in merged)
    for seat, rewards in enumerate(spec.reward_table.T.copy()):
        for form in merged:
            assert form.gradient(seat, plans, rewards) == pytest.approx(plain.gradient(seat, plans, rewards), abs=1e-13)


@given(seeds)
def test_a_zero_sum_solution_cannot_be_exploited_and_regret_brackets_it(seed):
    game = random_tree(seed, agents=2, zero_sum=True)
    solution = fasp.solve(game)
    assert solution.exact and fasp.exploitability(game, solution.policies).upper < 1e-9
    assert fasp.evaluate(game, solution.policies).values == pytest.approx(solution.values, abs=1e-12)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fasp_envs.analysis.solutions.tree.PROGRAM_ENTRIES", 0)
        rough = fasp.solve(game.replace(), gap=0.01)
    assert rough.lower - 1e-9 <= solution.lower <= rough.upper + 1e-9 <= rough.lower + 0.01 + 1e-9
    assert fasp.exploitability(game, rough.policies).upper == pytest.approx((rough.upper - rough.lower) / 2, abs=1e-8)


class Rope(fasp.AMAFASP):
    """Either agent may stop for a prize that grows, without seeing how far the game has gone."""

    length: int = 3000
    discount, agents, actions, initial = 1.0, ("a", "b"), ("stop", "go"), (0, False)

    def turn(self, state):
        return self.agents[state[0] % 2]

    def transition(self, state, agent, action):
        return state[0] + 1, action == "stop"

    def observation(self, state, agent):
        return "fog"

    def measures(self, state):
        return {"a": state[0] * state[1] * (state[0] % 2), "b": 0}

    def terminal(self, state):
        return state[1] or state[0] == self.length


def test_a_tree_may_be_of_any_depth():
    found = fasp.best_response(Rope(), {"b": [[0, 1]]}, "a")
    assert (found.value, found.method) == (2999, "sequence form")
    assert fasp.evaluate(Rope(), {"a": found.policy, "b": [[0, 1]]}).values["a"] == 2999
    assert Rope().information_sets("a") == 1500


def test_a_tree_that_cannot_fit_is_refused_before_it_is_built():
    class Noisy(Rope):
        def observation(self, state, agent):
            return fasp.uniform("xy")

    with pytest.raises(fasp.TooLargeError, match="fasp.limits"):
        Noisy(length=200).information_sets("a")
    assert fasp.exploitability(Noisy(length=200), "random").exact


def test_a_centralised_team_is_answered_by_a_search():
    from fasp_envs.policies.table import TeamPolicy

    game = random_tree(5, agents=3, turns=False)
    policies = random_policies(game, 0) | {"player_2": np.tile([0.25, 0.75], (game.observation_counts[2], 1))}
    joint = np.einsum("oa,b->oab", policies["player_1"], [0.25, 0.75]).reshape(-1, 4)
    team = TeamPolicy(("player_1", "player_2"), joint)
    found = fasp.best_response(game, dict.fromkeys(team.agents, team), "player_0")
    assert found.method == "tree search" and found.value == pytest.approx(best_by_histories(game, policies, 0))
    assert fasp.evaluate(game, policies | {"player_0": found.policy}).values["player_0"] == pytest.approx(found.value)


def test_results_can_be_pickled():
    grade = pickle.loads(pickle.dumps(fasp.exploitability("KuhnPoker", "random")))
    reply = grade.responses["player_0",]
    assert fasp.evaluate("KuhnPoker", {**reply.policy, "player_1": "random"}).values["player_0"] == pytest.approx(0.5)
