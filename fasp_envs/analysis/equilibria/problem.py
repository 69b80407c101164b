"""What the methods of `equilibria` take and give."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fasp_envs.analysis.exploitability import exploitability
from fasp_envs.analysis.induced import InducedGame
from fasp_envs.analysis.method import Answer
from fasp_envs.analysis.occupancy import exact_values
from fasp_envs.analysis.profiles import seat_everyone
from fasp_envs.analysis.structure import observed_states
from fasp_envs.model.spec import GameSpec
from fasp_envs.solvers.criterion import TOLERANCE
from fasp_envs.solvers.effort import Effort
from fasp_envs.solvers.stationary import StochasticGame
from fasp_envs.tabular.masks import stand_ins, uniform_legal
from fasp_envs.tabular.moves import Moves
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array


@dataclass(frozen=True)
class Equilibrium(Answer):
    """One result of `fasp.equilibria`. It serves wherever policies are taken.

    Attributes:
        policies: each agent's (observations, actions) probabilities. In a correlated equilibrium they all have one
            centralised policy, which draws the joint action.
        values: what they get each agent from the start.
        gap: the most that one agent gains by deviating alone.
        distribution: in a one-shot game, the probability of each joint action, with an axis for each agent.
        exact: whether the gap is only rounding.
        method: "vertex enumeration", "linear program", "best responses in turn", "homotopy", or one of `solve`'s.
        reason: why it is not exact, or None.

    Example:
        >>> [mixed] = [own for own in fasp.equilibria("StagHunt") if own.distribution.all()]
        >>> mixed.policies["player_0"], mixed.exact
        (array([[0.75, 0.25]]), True)
    """

    policies: dict[str, Any] = field(repr=False)
    values: dict[str, float]
    gap: float
    distribution: Array | None = field(default=None, repr=False)


def graded(spec: GameSpec, policies: dict[str, Any], method: str, gaps: Array | None = None) -> Equilibrium:
    """Policies with their values and their certificate. By default each agent's gap is that of its best response."""
    values, sizes = np.transpose(exact_values(spec, seat_everyone(spec, policies)))
    if gaps is None:
        gaps = np.array([upper for _, upper in exploitability(spec.game, policies, sides="agents").gains.values()])
    units = np.where(spec.reward_table, abs(spec.reward_table), np.inf).min(0)
    is_exact = bool((gaps <= TOLERANCE * np.maximum(sizes, units)).all())
    about = {"exact": is_exact, "method": method, "reason": None if is_exact else "rounding leaves a small gap"}
    return Equilibrium(policies, dict(zip(spec.agents, (values + 0.0).tolist())), float(gaps.max()), **about)  # type: ignore[arg-type]


@dataclass(frozen=True)
class EquilibriumProblem:
    spec: GameSpec
    effort: Effort

    @cached_property
    def only_state(self) -> int | None:
        """That of a one-shot game: play begins there for certain, and what follows does not depend on the actions."""
        spec = self.spec
        if spec.turn_taking or spec.why_no_tables() or np.count_nonzero(spec.tables().initial) > 1:
            return None
        tables, state = spec.tables(), int(spec.tables().initial.argmax())
        steps = tables.transitions[tables.rows(np.array([state]))] @ sparse.diags_array(1.0 * ~tables.terminal)
        stays = steps[:, [state]].toarray()
        is_last = not spec.discount or (steps.count_nonzero() == np.count_nonzero(stays) and np.ptp(stays) < 1e-14)
        is_seen_alike = np.diff(tables.sensing.indptr)[state] == 1
        return state if is_last and is_seen_alike and not tables.terminal[state] else None

    @cached_property
    def observed(self) -> list[Array] | None:
        """For each agent, the state that stands for each of its observations, if the game is fully observed."""
        return observed_states(self.spec)

    @cached_property
    def _leaders(self) -> tuple[Array, Array]:
        """The states that stand for those in which play goes on, and each agent's (n, agents) observation there."""
        assert self.observed is not None
        tables, states = self.spec.tables(), np.unique(self.observed[0])
        states = states[~tables.terminal[states]]
        return states, tables.shown_in(states)

    @cached_property
    def _stand_ins(self) -> list[Array]:
        return [stand_ins(self.spec.masks(agent))[seen] for agent, seen in zip(self.spec.agents, self._leaders[1].T)]

    def stochastic_game(self) -> StochasticGame:
        """With turns, every agent chooses and the mover's choice counts. A masked action repeats a legal one."""
        assert self.observed is not None
        spec, tables, (states, _) = self.spec, self.spec.tables(), self._leaders
        joint = Moves(spec.action_counts, turn_taking=False)
        limits.check(
            "entries", 4 * len(states) * joint.count * sum(spec.action_counts) ** 2, "the path needs {} entries"
        )
        chosen = np.stack([own[:, actions] for own, actions in zip(self._stand_ins, joint.actions.T)], axis=2)
        if tables.turns is None:
            moves, weights = chosen @ joint.offsets[:, None], np.ones((len(states), 1))
        else:
            moves, weights = np.pad(chosen, [(0, 0), (0, 0), (0, 1)]) + tables.moves.offsets, tables.turns[states]
        rows = (states[:, None, None] * tables.moves.count + moves).ravel()
        firsts = np.arange(0, moves.size + 1, moves.shape[2])
        chances = np.broadcast_to(weights[:, None], moves.shape).ravel()
        mixing = sparse.csr_array((chances, rows, firsts), (len(firsts) - 1, tables.steps.height))
        live = np.flatnonzero(~tables.terminal)
        seen = tables.shown_in(live)[:, 0]
        places = np.searchsorted(states, self.observed[0][seen])
        merging = sparse.csr_array((np.full(len(live), spec.discount), (live, places)), (tables.size, len(states)))
        rewards = mixing @ np.column_stack([InducedGame(spec, []).rewards(own).ravel() for own in spec.reward_weights])
        transitions = sparse.csr_array(mixing @ tables.transitions @ merging)
        return StochasticGame(transitions, rewards.reshape(len(states), joint.count, -1), joint.actions)

    def tables(self, strategies: list[Array]) -> dict[str, Array]:
        """Each agent's (observations, actions) probabilities, from its strategy in `stochastic_game`."""
        assert self.observed is not None
        found, (states, _) = {}, self._leaders
        for agent, strategy, legal, own in zip(self.spec.agents, strategies, self._stand_ins, self.observed):
            np.add.at(merged := np.zeros_like(strategy), (np.arange(len(states))[:, None], legal), strategy)
            found[agent], acts = uniform_legal(self.spec.masks(agent)), np.isin(own, states)
            found[agent][acts] = merged[np.searchsorted(states, own[acts])]
        return found
