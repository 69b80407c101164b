"""The solvers on bare arrays, against closed forms. The public calls hold them to other solvers too."""

import numpy as np
import pytest
from scipy import sparse

from fasp_envs.solvers.chains import Chain
from fasp_envs.solvers.criterion import Criterion
from fasp_envs.solvers.markov_games import solve_simultaneous
from fasp_envs.solvers.matrix_games import minimax, workspace
from fasp_envs.solvers.mdp import MDP
from fasp_envs.solvers.policy_iteration import solve_mdp
from fasp_envs.solvers.stage_games import StageGames
from fasp_envs.trees.cuts import choose_cut
from fasp_envs.trees.from_tables import graph_of_mdp, longest_play
from fasp_envs.trees.information import InformationTree
from fasp_envs.trees.sequence_form import sequence_form
from fasp_envs.trees.subsets import recall_of


def mdp_of(transitions, rewards, observations=None, initial=None):
    """From (states, actions, states) and (states, actions) arrays. A state without transitions is terminal."""
    transitions = np.array(transitions, float)
    size, actions = transitions.shape[:2]
    return MDP(
        sparse.csr_array(transitions.reshape(-1, size)),
        np.array(rewards, float).ravel(),
        np.arange(size + 1),
        np.array([0, actions]),
        np.reshape(observations or range(size), (size, 1)),
        np.array(initial or np.eye(size)[0]),
        ~transitions.any((1, 2)),
    )


def test_a_chain_of_two_states():
    matrix, start = sparse.csr_array([[0.75, 0.25], [0.5, 0.5]]), np.array([1.0, 0])
    assert Chain(matrix, start, Criterion(1, average=True)).visits == pytest.approx([2 / 3, 1 / 3])
    assert Chain(matrix, start, Criterion(0.5)).visits == pytest.approx([12 / 7, 2 / 7])


@pytest.mark.parametrize("discount", [0.5, 0.9999])
def test_an_mdp_waits_for_the_better_state(discount):
    found = solve_mdp(mdp_of([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 0], [3, 3]]), discount)
    assert found.values == pytest.approx(np.array([3 * discount, 3]) / (1 - discount)) and found.policy[0, 1] == 1


def test_a_repeated_matrix_game():
    found, (rows, columns) = solve_simultaneous(
        mdp_of(np.ones((1, 4, 1)), [3, -1, -2, 1]), 0.5, np.arange(4).reshape(2, 2)
    )
    assert [*found.values, rows[0, 0], columns[0, 0]] == pytest.approx([2 / 7, 3 / 7, 2 / 7])


def test_a_tree_with_a_hidden_coin():
    guess = mdp_of(
        [[[0, 0, 1]] * 2, [[0, 0, 1]] * 2, [[0, 0, 0]] * 2], [[1, 0], [0, 2], [0, 0]], [0, 0, 0], [0.6, 0.4, 0]
    )
    graph = graph_of_mdp(guess, 1)
    tree = InformationTree.unfolding(recall_of(graph, 0, "it"), "it")
    gradient = sequence_form(graph, [tree], choose_cut(graph, 1, "it")).gradient(0, [], np.append(0, guess.rewards))
    value, chosen = tree.treeplex.best_response(gradient)
    assert longest_play(guess) == 1 and value == pytest.approx(0.8) and chosen.tolist() == [0, 0, 1]


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (3, 1), (2, 2), (3, 4)])
def test_remembered_saddle_points_change_no_answer(shape):
    """Payoffs of 0 to 2 tie often, and a few change between solves."""
    generator, count = np.random.default_rng(0), 200
    layout = generator.permutation(np.prod(shape)).reshape(shape)
    stage, q, work = StageGames(layout, count, 1.0), np.zeros((count, layout.size)), workspace(*shape)
    values, policy = np.empty(count), np.empty(q.size)
    for _ in range(8):
        q = np.where(generator.random(q.shape) < 0.2, generator.integers(3, size=q.shape), q)
        stage.solve(q.ravel(), values, policy)
        for state in range(count):
            work.payoffs[:] = q[state, layout]
            assert values[state] == pytest.approx(np.mean(minimax(work)))
            assert np.allclose(policy.reshape(q.shape)[state, layout], np.outer(work.rows, work.columns))
            assert np.allclose(stage.rows[state], work.rows) and np.allclose(stage.columns[state], work.columns)
