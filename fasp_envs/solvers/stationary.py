"""A stationary Nash equilibrium of a general-sum stochastic game, at the end of a path of perturbed games.

A barrier of weight μ keeps every action in play. The perturbed game's equilibrium has σ(a) (V − Q(a)) = μ w(a) for each
state, agent and action, where Q is against the others' strategies and the later V. For a large μ there is only one.
With random weights w it lies, almost surely, on a smooth path that leads to μ = 0, though μ may rise on the way. That
path is followed in log σ and log μ by pseudo-arclength continuation.

Where many states turn back at once, the path can be exponentially long. It is then left for a new one, whose weights
are the strategies at the lowest μ so far, so that most states have little left to do.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dgesv
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from fasp_envs.util.types import Array, Sparse

LARGEST_DENSE = 600  # states times agents
FIRST_OFFER, LAST_OFFER = 1e-7, 1e-13  # the barrier's weights between which strategies are offered
CORRECTIONS, SHORTEST_STEP = 6, 1e-6
PATIENCE, NOISE = 30, 1e-3  # steps without a new lowest μ; and what is added to the next path's weights


class StochasticGame(NamedTuple):
    """S states in which N agents choose one of J joint actions, the last agent's fastest."""

    transitions: Sparse  # (S * J, S) times the discount; what ends the game is left out
    rewards: Array  # (S, J, N)
    actions: Array  # (J, N) each agent's own

    @property
    def counts(self) -> Array:
        return np.asarray(self.actions[-1] + 1)


class _Equations:
    """A point is each state's log probabilities and values, and then log μ."""

    def __init__(self, game: StochasticGame) -> None:
        (self.states, joints, self.agents), counts = game.rewards.shape, game.counts
        ranges = np.ptp(game.rewards, axis=(0, 1))
        self.rewards, self.transitions = game.rewards / np.where(ranges, ranges, 1), game.transitions
        self.width = int(counts.sum())
        self.owners = np.eye(self.agents)[np.arange(self.agents).repeat(counts)]  # (width, N)
        self.columns = game.actions + np.cumsum(counts) - counts  # (J, N) each action's place among all agents'
        self.flags = np.eye(self.width)[self.columns].sum(1)  # (J, width)
        self.pairs = sparse.csr_array(np.einsum("ja,jb->jab", self.flags, self.flags).reshape(joints, -1))
        self.are_rivals = 1 - self.owners @ self.owners.T
        self.weights = self.normalised(np.ones((self.states, self.width)))
        self.metric = np.append(np.tile(np.repeat([1.0, 0], [self.width, self.agents]), self.states), 1)
        self.is_dense = self.states * self.agents <= LARGEST_DENSE
        if self.is_dense:
            self.dense = self.transitions.toarray().reshape(self.states, joints, self.states)

    def normalised(self, weights: Array) -> Array:
        return np.asarray(weights / (weights @ self.owners @ self.owners.T))

    def split(self, point: Array) -> tuple[Array, Array, float]:
        """Probabilities, values and μ."""
        by_state = point[:-1].reshape(self.states, -1)
        return np.exp(by_state[:, : self.width]), by_state[:, self.width :], math.exp(point[-1])

    def start(self) -> Array:
        values = np.zeros((self.states, self.agents))
        return np.append(np.hstack([np.log(self.weights), values]), math.log(100))

    def newton(self, point: Array) -> tuple[Array, Array, float]:
        """The step that solves the equations at this μ, their tangent for a unit of log μ, and the Jacobian's sign.

        Each state's own unknowns are eliminated, which leaves one system in the values.
        """
        (strategies, values, barrier), width, owners = self.split(point), self.width, self.owners
        own = strategies[:, self.columns]
        others = own.prod(2, keepdims=True) / own  # (S, J, N) the chance of the others' parts of each joint action
        # The values are measured without the barrier's own part, which is the same in all states.
        returns = self.rewards + (self.transitions @ values).reshape(self.rewards.shape) - values[:, None]
        terms = (others * returns).transpose(2, 0, 1)
        by_pair = np.zeros((self.states, width, width))
        for seat, mine in enumerate(owners.T > 0):
            by_pair[:, mine] = (terms[seat] @ self.pairs).reshape(-1, width, width)[:, mine]
        pressure = barrier * self.weights / strategies
        local = np.zeros((self.states, width + self.agents, width + self.agents))
        local[:, :width, :width] = by_pair * self.are_rivals - pressure[:, None] * np.eye(width)
        local[:, :width, width:] = -owners
        local[:, width:, :width] = strategies[:, None] * owners.T
        sources = np.zeros((self.states, width + self.agents, 2))
        sources[:, :width, 0] = barrier - by_pair.diagonal(0, 1, 2) - pressure
        sources[:, width:, 0] = 1 - strategies @ owners
        sources[:, :width, 1] = barrier - pressure
        inverse = np.linalg.inv(local)
        # (S, width + N, J, N): how each unknown answers to each agent's value after each joint action.
        answers = -inverse[:, :, self.columns] * others[:, None]
        steps = inverse @ sources
        changes, sign = self._solve_values(answers[:, width:], steps[:, width:])
        later = (self.transitions @ changes.reshape(self.states, -1)).reshape(self.states, -1, 2)
        steps = (steps + answers.reshape(*steps.shape[:2], -1) @ later).reshape(-1, 2)
        return np.append(steps[:, 0], 0), np.append(steps[:, 1], 1), sign * np.linalg.slogdet(local)[0].prod()

    def _solve_values(self, answers: Array, sources: Array) -> tuple[Array, float]:
        """The (S, N, 2) x with x = sources + answers · (transitions @ x), and that system's sign."""
        states, agents, joints = answers.shape[:3]
        size = states * agents
        if self.is_dense:
            mixed = self.dense.transpose(0, 2, 1)[:, None] @ answers
            factors, pivots, solved, zero = dgesv(np.eye(size) - mixed.reshape(size, size), sources.reshape(size, 2))
            if zero:
                raise np.linalg.LinAlgError("the values' system is singular")
            flips = (factors.diagonal() < 0).sum() + (pivots != np.arange(size)).sum()
            return solved.reshape(sources.shape), (-1.0) ** flips
        places = np.arange(states * joints * agents).reshape(states, 1, -1).repeat(agents, axis=1)
        mixing = sparse.csr_array((answers.ravel(), places.ravel(), np.arange(size + 1) * joints * agents))
        mixed = mixing @ sparse.kron(self.transitions, sparse.eye_array(agents), format="csr")
        lu = splu(sparse.csc_array(sparse.eye_array(size) - mixed))
        flips = (lu.U.diagonal() < 0).sum() + _swaps(lu.perm_r) + _swaps(lu.perm_c)
        return lu.solve(sources.reshape(size, 2)).reshape(sources.shape), (-1.0) ** flips


def _swaps(order: Array) -> int:
    """How many make up a permutation."""
    links = sparse.csr_array((np.ones(len(order)), order, np.arange(len(order) + 1)))
    return int(len(order) - csgraph.connected_components(links, directed=False)[0])


def approach_equilibrium(game: StochasticGame, goes_on: Callable[[], bool]) -> Iterator[list[Array]]:
    """Each agent's (S, actions) probabilities, again and again near an equilibrium. `goes_on` is asked at each step."""
    generator, equations, patience = np.random.default_rng(0), _Equations(game), float(PATIENCE)
    strategies = np.zeros((equations.states, equations.width))
    while True:
        equations.weights = equations.normalised(strategies + NOISE * generator.uniform(0.5, 1.5, strategies.shape))
        lowest, stalls, offer = math.inf, 0, FIRST_OFFER
        for point in _path(equations):
            if not goes_on():
                return
            now, _, barrier = equations.split(point)
            strategies, lowest, stalls = (now, barrier, 0) if barrier < lowest else (strategies, lowest, stalls + 1)
            if barrier < offer:
                kept, offer = now * (now > math.sqrt(barrier) / 10), barrier / 10
                yield np.split(equations.normalised(kept), np.cumsum(game.counts)[:-1], axis=1)
            if stalls > patience or offer < LAST_OFFER:
                break
        patience *= 1.05


def _path(equations: _Equations) -> Iterator[Array]:
    """The point after each attempt at a step, from a large μ on."""
    point, metric = equations.start(), equations.metric
    yield point
    with contextlib.suppress(np.linalg.LinAlgError, RuntimeError):  # a singular system
        for _ in range(CORRECTIONS):
            step, tangent, orientation = equations.newton(point)
            point = point + step
        tangent, length = -tangent / abs(tangent * metric).max(), 0.5
        while length > SHORTEST_STEP:
            found = _corrected(equations, point + length * tangent, tangent * metric, length)
            following = (
                0 * tangent if found is None else -orientation * found.tangent / abs(found.tangent * metric).max()
            )
            # A sharp turn may be a leap to another path.
            sizes = np.linalg.norm(following * metric) * np.linalg.norm(tangent * metric)
            if found is not None and (following * metric) @ tangent > sizes / 2:
                point, tangent, length = found.point, following, min(length * (1.6 if found.was_easy else 1), 2)
            else:
                length /= 2
            yield point


class _Correction(NamedTuple):
    point: Array
    tangent: Array  # times the Jacobian's sign, which keeps its direction where the path turns back
    was_easy: bool


@np.errstate(all="ignore")  # a step that overflows is not taken
def _corrected(equations: _Equations, point: Array, normal: Array, length: float) -> _Correction | None:
    """Newton's method back to the path, at right angles to the `normal`. None if it does not close in quickly."""
    last, tolerance = length, min(max(1e3 * math.exp(point[-1]), 1e-4), 1e-2)
    for count in range(CORRECTIONS):
        step, tangent, sign = equations.newton(point)
        step = step - tangent * (normal @ step) / (normal @ tangent)
        size = abs(step * equations.metric).max()
        if not size < max(0.7 * last, tolerance):
            return None
        point, last = point + step, size
        if size < tolerance:
            return _Correction(point, sign * tangent, count < 3)
    return None
