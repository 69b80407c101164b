"""One agent's exact best response in a finite game tree, over its information sets."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.sparse import csgraph

from fasp_envs.solvers.automata import Automaton
from fasp_envs.solvers.mdp import MDP
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

Belief = dict[int, float]  # discounted chances of states, not normalised
Strategy = dict[int, tuple[int, Any]]  # observation -> (action, the strategy from there)


def is_tree(mdp: MDP) -> bool:
    """Whether no state can recur before the game ends."""
    live = ~mdp.terminal
    links = mdp.under(np.ones(len(mdp.rewards)))[0][live][:, live]
    return not links.diagonal().any() and csgraph.connected_components(links, connection="strong")[0] == live.sum()


def solve_tree(mdp: MDP, discount: float, observations: int) -> tuple[Array | Automaton, float]:
    """The one decider's best policy, as an (observations, actions) table where one will do, and its value.

    Raises:
        TooLargeError, RecursionError: the tree is too wide, or too deep.
    """
    start = {state: mdp.initial[state] for state in np.flatnonzero(mdp.initial).tolist()}
    value, strategy = _Search(mdp, discount).best(start)
    return _as_policy(strategy, observations, int(mdp.groups[1])), value


class _Search:
    def __init__(self, mdp: MDP, discount: float) -> None:
        self.mdp, self.discount, self.visited = mdp, discount, 0

    def _follow(self, row: int, mass: float, into: Belief) -> float:
        matrix = self.mdp.matrix
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        for state, probability in zip(matrix.indices[span].tolist(), matrix.data[span].tolist()):
            if not self.mdp.terminal[state]:
                into[state] = into.get(state, 0.0) + mass * probability * self.discount
        return float(mass * self.mdp.rewards[row])

    def best(self, belief: Belief) -> tuple[float, Strategy]:
        mdp, value = self.mdp, 0.0
        width, actions = mdp.action_count, int(mdp.groups[1])
        information_sets: dict[int, Belief] = defaultdict(dict)
        while belief:  # others move until it is this agent's turn
            self.visited += len(belief)
            limits.check("tree_nodes", self.visited, "the tree has over {} nodes")
            next_belief: Belief = {}
            for state, mass in belief.items():
                for point in range(mdp.first_points[state], mdp.first_points[state + 1]):
                    if mdp.matrix.indptr[point * width] < mdp.matrix.indptr[point * width + 1]:
                        own = information_sets[int(mdp.observations[point, 0])]
                        own[point] = own.get(point, 0.0) + mass
                    if width > actions:
                        value += self._follow(point * width + actions, mass, next_belief)
            belief = next_belief
        strategy: Strategy = {}
        for observation, points in information_sets.items():
            top = -np.inf
            legal = (
                range(actions) if mdp.stand_ins is None else np.unique(mdp.stand_ins[min(points), :actions]).tolist()
            )
            for action in legal:
                next_belief = {}
                now = sum(self._follow(point * width + action, mass, next_belief) for point, mass in points.items())
                future, plan = self.best(next_belief)
                if now + future > top:
                    top, strategy[observation] = now + future, (action, plan)
            value += top
        return value, strategy


def _as_policy(strategy: Strategy, observations: int, actions: int) -> Array | Automaton:
    nodes, decisions = [{}, strategy], []  # the first node is for histories that cannot occur
    for node, plan in enumerate(nodes):  # the list grows as it is read
        for slot, (observation, (action, subtree)) in enumerate(plan.items(), 1):
            decisions.append((node, observation, action, slot, len(nodes) if subtree else 0))
            nodes += [subtree] if subtree else []
    node, observation, action, slot, subtree = np.array(decisions, int).reshape(-1, 5).T
    chosen = np.zeros(observations, int)
    chosen[observation] = action
    if (chosen[observation] == action).all():
        return np.asarray(np.eye(actions)[chosen])
    automaton = Automaton.blank(len(nodes), observations, actions, int(np.max(slot)) + 1)
    automaton.initial[1], automaton.successors[:], automaton.choices[:, :, 0, 0] = 1, 0, 1
    automaton.successors[node, slot], automaton.choices[node, observation, 0, 0] = subtree, 0
    automaton.choices[node, observation, action, slot] = 1
    return automaton
