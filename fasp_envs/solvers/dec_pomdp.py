"""The finite-horizon optimum of a team whose agents share no observations.

This is multi-agent A*, searched depth first under a falling threshold. A stage is a Bayesian game, whose *types* are
histories; those that give an agent the same beliefs about the state and the others are merged without loss. Its
payoffs are bounded by a team that shares its observations one step late, and those bounds are worked out on demand.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fasp_envs.solvers.automata import PolicyGraph
from fasp_envs.solvers.bayesian_games import FOUND, PAUSED, SLICE, WORK, RuleSearch, next_rule
from fasp_envs.solvers.criterion import TOLERANCE
from fasp_envs.solvers.effort import Effort
from fasp_envs.solvers.pomdp import POMDP, informed_sweep
from fasp_envs.util.errors import TooLargeError
from fasp_envs.util.limits import limits
from fasp_envs.util.progress import Report
from fasp_envs.util.types import Array

DEFAULT_WORK = 2 * 10**10  # a unit takes about a nanosecond
STAGE_WORK, BELIEF_WORK = 150_000, 40_000
MOST_JOINT_TYPES = 20_000
THRESHOLDS = (
    0.02,
    0.05,
    0.1,
    0.17,
    0.26,
    0.4,
    0.6,
    0.8,
    1.0,
)  # from the first upper bound down to the first plan's value

Call = Generator[Any, Any, Any]  # yields the calls that it makes, so that a long horizon needs no deep stack


class Stage(NamedTuple):
    beliefs: Array  # (J, C) not normalised
    types: Array  # (J, agents), numbered through all the agents in turn
    origins: list[tuple[Array, Array, Array]]  # for each agent: earlier types, observations, and the types they give


class Plan(NamedTuple):
    value: float
    rule: Array  # (types,) actions
    origins: list[tuple[Array, Array, Array]]  # those of the next stage
    rest: Plan | None


@dataclass
class _Estimate:
    """Upper values of each joint action, at a belief that everyone shares."""

    belief: Array
    steps: int
    values: Array
    is_final: Array


class _OutOfEffortError(Exception):
    pass


class TeamSearch:
    """`seen` has each agent's part of every observation but the start's, and `parts` its part of each joint action."""

    def __init__(self, pomdp: POMDP, seen: Array, parts: Array, horizon: int, unit: float) -> None:
        (cores, actions), self.horizon, self.unit = pomdp.rewards.shape, horizon, unit
        limits.check(
            "entries",
            max(cores * cores * len(seen) * actions, horizon * cores * actions) * 2,
            "the team's search needs {} entries",
        )
        columns = (pomdp.observations * cores + pomdp.cores)[pomdp.cells]
        steps = sparse.csr_array(
            (pomdp.weights, columns, pomdp.indptr.astype(int)), (cores * actions, len(seen) * cores)
        )
        self._steps = np.ascontiguousarray(steps.toarray().reshape(cores, actions, -1).transpose(1, 0, 2))
        self._rewards, self._seen, self._parts = pomdp.rewards, seen, np.ascontiguousarray(parts, np.int64)
        self._informed = np.zeros((horizon + 1, cores, actions))
        for later, now in zip(self._informed, self._informed[1:]):
            informed_sweep(pomdp, later, now, np.empty(actions))
        generator = np.random.default_rng(0)
        self._probes, self._marks = (
            generator.normal(size=(*shape, 2)) @ [1, 1j] for shape in ((cores,), (len(parts.T), MOST_JOINT_TYPES))
        )
        self._types: dict[bytes, Array] = {}
        self._estimates: dict[tuple[int, bytes], _Estimate] = {}
        self._solved: dict[Any, tuple[float, Plan | None]] = {}
        self._spend: Callable[[int], None] = lambda work: None
        start = Stage(np.eye(1, cores, cores - 1), np.arange(len(parts.T))[None], [])
        self._start = self._after(start, np.zeros(1, np.int64))
        self.best: Plan | None = None
        self.was_interrupted = False
        self.upper = float((self._start.beliefs @ self._informed[-1]).max(1).sum())

    @property
    def tolerance(self) -> float:
        return TOLERANCE * max(abs(self.upper), min(self.unit, abs(self._informed[-1]).max())) / (self.horizon + 1)

    def run(self, effort: Effort, report: Report) -> None:
        """Leaves the `best` plan, if one was found, and an `upper` bound. They are equal if the search finished."""
        spent, first_gap = 0, math.inf

        def spend(work: int) -> None:
            nonlocal spent
            spent, gap = spent + work, max(self.upper - self.best.value, 1e-300) if self.best else math.inf
            done = effort.progress(spent, DEFAULT_WORK, max(first_gap, gap), gap)
            if done >= 1 or len(self._estimates) * self._rewards.shape[0] > limits.entries:
                raise _OutOfEffortError
            report(done, 1)

        self._spend = spend
        try:
            self.best = _carry_out(self._dive(self._start, self.horizon))
            top, first_gap = self.upper, self.upper - self.best.value
            for share in THRESHOLDS:
                floor = max(top - share * first_gap, self.best.value + self.tolerance)
                if floor < self.upper and (found := _carry_out(self._solve(self._start, self.horizon, floor))):
                    self.best, floor = found, found.value
                self.upper = min(self.upper, floor)
                if self.upper <= self.best.value + 2 * self.tolerance:
                    self.upper = self.best.value
                    return
        except (_OutOfEffortError, TooLargeError, KeyboardInterrupt) as stop:
            self.was_interrupted = isinstance(stop, KeyboardInterrupt)

    # Stages

    def _after(self, stage: Stage, actions: Array) -> Stage:
        """The next stage, given each joint type's joint action."""
        self._spend(STAGE_WORK + len(actions) * self._steps[0].size)
        cores, seen = stage.beliefs.shape[1], self._seen
        beliefs = np.empty((len(actions), self._steps.shape[2]))
        for action in set(actions.tolist()):
            beliefs[actions == action] = stage.beliefs[actions == action] @ self._steps[action]
        beliefs = beliefs.reshape(-1, cores)
        kept = np.flatnonzero(masses := beliefs @ np.ones(cores))
        if len(kept) > MOST_JOINT_TYPES:
            raise TooLargeError("the histories do not merge")
        if not len(kept):
            return Stage(beliefs[kept], np.zeros((0, seen.shape[1]), np.int64), [])
        sources, observations = np.divmod(kept, len(seen))
        beliefs, keys = beliefs[kept], stage.types[sources] * (seen.max() + 1) + seen[observations]
        histories = [np.unique(own, True, True)[1:] for own in keys.T]
        types = self._merged([numbers for _, numbers in histories], masses[kept], beliefs @ self._probes)
        counts = [own.max() + 1 for own in types]
        numbered = np.column_stack(types) + np.cumsum([0, *counts[:-1]])
        origins = [
            (stage.types[sources[firsts], agent], seen[observations[firsts], agent], numbered[firsts, agent])
            for agent, (firsts, _) in enumerate(histories)
        ]
        _, firsts, joint = np.unique(np.ravel_multi_index(types, counts), True, True)
        np.add.at(merged := np.zeros((len(firsts), cores)), joint, beliefs)
        return Stage(merged, numbered[firsts], origins)

    def _merged(self, types: list[Array], masses: Array, probes: Array) -> list[Array]:
        """Types are equal if a random projection of their beliefs is, in two dimensions. The likeliest come first."""

        def means(numbers: Array, terms: Array) -> Array:
            sums = np.bincount(numbers, terms.real) + 1j * np.bincount(numbers, terms.imag)
            return np.asarray((sums / np.bincount(numbers, masses)).round(11))

        agent = unchanged = 0
        while unchanged < len(types):
            terms = math.prod(
                (self._marks[other][own] for other, own in enumerate(types) if other != agent), start=probes
            )
            distinct, numbers = np.unique(means(types[agent], terms), return_inverse=True)
            unchanged = 1 + unchanged * (len(distinct) == len(numbers))
            types[agent], agent = numbers[types[agent]], (agent + 1) % len(types)
        return [
            np.lexsort((means(own, probes).real, -np.bincount(own, masses).round(12))).argsort()[own] for own in types
        ]

    # Upper bounds

    def _estimates_of(self, beliefs: Array, steps: int) -> tuple[list[_Estimate], Array]:
        """Those of (n, C) beliefs, and each belief's weight."""
        masses = beliefs.sum(1)
        beliefs, found = beliefs / masses[:, None], []
        for belief, key in zip(beliefs, beliefs.round(13)):
            if (known := self._estimates.get((steps, key.tobytes()))) is None:
                values = belief @ self._informed[steps]
                known = self._estimates[steps, key.tobytes()] = _Estimate(
                    belief, steps, values, np.zeros(len(values), bool)
                )
            found.append(known)
        return found, masses

    def _rules(
        self, beliefs: Array, types: Array, steps: int, floor: Callable[[], float]
    ) -> tuple[RuleSearch, Callable[[], Call]]:
        """A stage's search, and a call that gives its next joint actions whose final estimates pass the floor."""
        estimates, masses = self._estimates_of(beliefs, steps) if steps > 1 else ([], np.zeros(0))
        payoffs = masses[:, None] * [own.values for own in estimates] if estimates else beliefs @ self._rewards
        search, rows = RuleSearch.of(payoffs, types, self._parts), np.arange(len(types))

        def following() -> Call:
            while True:
                before, actions = search.counters[WORK], np.empty(len(types), np.int64)
                outcome, _ = next_rule(search, floor(), actions)
                self._spend(search.counters[WORK] - before + 5000)
                if outcome == PAUSED:
                    continue
                if outcome != FOUND:
                    return None
                for row, (estimate, action) in enumerate(zip(estimates, actions.tolist())):
                    if not estimate.is_final[action]:
                        if payoffs[rows, actions].sum() <= floor():
                            break
                        yield self._finish(estimate, action)
                    payoffs[row, action] = masses[row] * estimate.values[action]
                if (value := payoffs[rows, actions].sum()) > floor():
                    return actions, float(value)

        return search, following

    def _finish(self, estimate: _Estimate, action: int) -> Call:
        """Work out an action's value for a team that learns each observation one step late."""
        self._spend(BELIEF_WORK + self._steps[0].size)
        beliefs, best = (estimate.belief @ self._steps[action]).reshape(len(self._seen), -1), 0.0
        if len(kept := np.flatnonzero(beliefs.any(1))):
            best = -math.inf
            _, following = self._rules(beliefs[kept], self._types_of(kept), estimate.steps - 1, lambda: best)
            while found := (yield following()):
                best = found[1]
        value = min(estimate.values[action], estimate.belief @ self._rewards[:, action] + best)
        estimate.values[action], estimate.is_final[action] = value, True

    def _types_of(self, observations: Array) -> Array:
        if (key := observations.tobytes()) not in self._types:
            types = np.column_stack([np.unique(own, return_inverse=True)[1] for own in self._seen[observations].T])
            self._types[key] = types + np.cumsum([0, *(types.max(0)[:-1] + 1)])
        return self._types[key]

    # Plans

    def _dive(self, stage: Stage, steps: int) -> Call:
        """A first plan: at each stage, the first rule that the search comes to."""
        if not steps or not len(stage.types):
            return NOTHING
        search, actions = (
            RuleSearch.of(stage.beliefs @ self._informed[steps], stage.types, self._parts),
            np.empty(len(stage.types), np.int64),
        )
        while next_rule(search, -math.inf, actions)[0] != FOUND:
            self._spend(SLICE)
        following = self._after(stage, actions) if steps > 1 else stage._replace(origins=[])
        rest = yield self._dive(following, steps - 1)
        return Plan(self._paid(stage, actions) + rest.value, search.rule, following.origins, rest)

    def _paid(self, stage: Stage, actions: Array) -> float:
        return float(np.einsum("jc,cj->", stage.beliefs, self._rewards[:, actions]))

    def _solve(self, stage: Stage, steps: int, floor: float) -> Call:
        """The best plan if its value is above the floor, and else None."""
        if not steps or not len(stage.types):
            return NOTHING if floor < 0 else None
        key = (
            steps,
            stage.types.tobytes(),
            (stage.beliefs * (1 / stage.beliefs.max())).round(12).tobytes(),
            f"{stage.beliefs.max():.11e}",
        )
        upper, best = self._solved.get(key, (math.inf, None))
        if best or upper <= floor:
            return best if upper > floor else None
        search, following = self._rules(stage.beliefs, stage.types, steps, lambda: floor)
        while found := (yield following()):
            paid, after = (
                self._paid(stage, found[0]),
                self._after(stage, found[0]) if steps > 1 else stage._replace(origins=[]),
            )
            if rest := (yield self._solve(after, steps - 1, floor - paid)):
                best = Plan(paid + rest.value, search.rule.copy(), after.origins, rest)
                floor = best.value + self.tolerance
                if stage is self._start and self.best and best.value > self.best.value:
                    self.best = best
        self._solved[key] = best.value if best else floor, best
        return best

    def graphs(self) -> list[PolicyGraph]:
        """Each agent's part of the best plan. Its nodes are the start, and then its types at each stage."""
        graphs = []
        for agent, origins in enumerate(self._start.origins):
            plan, links, first, count = self.best, [], -agent, 1
            while plan and plan is not NOTHING:
                earlier, observations, types = origins
                links.append((first + earlier, observations, plan.rule[types], count - types.min() + types))
                first, count = count - types.min(), count + np.ptp(types) + 1
                origins, plan = (plan.origins[agent], plan.rest) if plan.origins else (origins, None)
            nodes, *rest = map(np.concatenate, zip(*links))
            graphs.append(PolicyGraph(np.searchsorted(nodes, np.arange(count + 1)), *rest))
        return graphs


NOTHING = Plan(0.0, np.zeros(0, np.int64), [], None)


def _carry_out(call: Call) -> Any:
    stack, result = [call], None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as done:
            stack.pop()
            result = done.value
    return result
