"""One agent's exact best response in a finite game tree, over its information sets."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.sparse import csgraph

from fasp_envs.analysis.process import Process
from fasp_envs.model.errors import TooLargeError
from fasp_envs.model.limits import limits
from fasp_envs.model.types import Array
from fasp_envs.policies.behaviours import Memory
from fasp_envs.policies.controllers import blank_memory

Belief = dict[int, float]  # discounted chances of states, not normalised
Strategy = dict[int, tuple[int, Any]]  # observation -> (action, the strategy from there)


def is_tree(process: Process) -> bool:
    """Whether no state can recur before the game ends."""
    live = ~process.terminal
    links = process.summed(np.ones(len(process.rewards)))[0][live][:, live]
    return not links.diagonal().any() and csgraph.connected_components(links, connection="strong")[0] == live.sum()


def respond_in_tree(process: Process, discount: float, observations: int) -> tuple[Array | Memory, float] | None:
    """A table where one will do, else a controller; and its value. None if the tree is too large."""
    try:
        value, strategy = _Search(process, discount).best(
            {state: process.initial[state] for state in np.flatnonzero(process.initial).tolist()}
        )
        return _as_policy(strategy, observations, int(process.groups[1])), value
    except (TooLargeError, RecursionError):
        return None


class _Search:
    def __init__(self, process: Process, discount: float) -> None:
        self.process, self.discount, self.visited = process, discount, 0

    def _follow(self, row: int, mass: float, into: Belief) -> float:
        matrix = self.process.matrix
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        for state, share in zip(matrix.indices[span].tolist(), matrix.data[span].tolist()):
            if not self.process.terminal[state]:
                into[state] = into.get(state, 0.0) + mass * share * self.discount
        return float(mass * self.process.rewards[row])

    def best(self, belief: Belief) -> tuple[float, Strategy]:
        process, value = self.process, 0.0
        width, actions = process.width, int(process.groups[1])
        sets: dict[int, Belief] = defaultdict(dict)
        while belief:  # others move until it is this agent's turn
            self.visited += len(belief)
            limits.check("tree_nodes", self.visited, "the tree has over {} nodes")
            later: Belief = {}
            for state, mass in belief.items():
                for point in range(process.starts[state], process.starts[state + 1]):
                    if process.matrix.indptr[point * width] < process.matrix.indptr[point * width + 1]:
                        own = sets[int(process.seen[point, 0])]
                        own[point] = own.get(point, 0.0) + mass
                    if width > actions:
                        value += self._follow(point * width + actions, mass, later)
            belief = later
        strategy: Strategy = {}
        for seen, points in sets.items():
            top = -np.inf
            for action in range(actions):
                later = {}
                now = sum(self._follow(point * width + action, mass, later) for point, mass in points.items())
                future, plan = self.best(later)
                if now + future > top:
                    top, strategy[seen] = now + future, (action, plan)
            value += top
        return value, strategy


def _as_policy(strategy: Strategy, observations: int, actions: int) -> Array | Memory:
    nodes, decisions = [{}, strategy], []  # the first node is for histories that cannot occur
    for node, plan in enumerate(nodes):  # the list grows as it is read
        for slot, (seen, (action, following)) in enumerate(plan.items(), 1):
            decisions.append((node, seen, action, slot, len(nodes) if following else 0))
            nodes += [following] if following else []
    node, seen, action, slot, following = np.array(decisions, int).reshape(-1, 5).T
    chosen = np.zeros(observations, int)
    chosen[seen] = action
    if (chosen[seen] == action).all():
        return np.asarray(np.eye(actions)[chosen])
    memory = blank_memory(len(nodes), observations, actions, int(np.max(slot)) + 1)
    memory.initial[1], memory.successors[:], memory.choices[:, :, 0, 0] = 1, 0, 1
    memory.successors[node, slot], memory.choices[node, seen, 0, 0] = following, 0
    memory.choices[node, seen, action, slot] = 1
    return memory
