"""The game that is left once some seats' policies are fixed.

A *situation* is a state together with a joint observation that may occur in it: an entry of `tables.sensing`.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.function import reactive_probabilities
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.policies.product import Decisions, with_memories
from fasp_envs.solvers.chains import Chain
from fasp_envs.solvers.criterion import Criterion, smallest_reward, without_residue
from fasp_envs.solvers.mdp import MDP
from fasp_envs.tabular.clock import Clock, clocked
from fasp_envs.tabular.masks import redrawn, stand_ins
from fasp_envs.tabular.moves import Moves
from fasp_envs.util.csr import distinct_rows
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Sparse


class Choice(NamedTuple):
    """What some seats do in each situation."""

    seats: tuple[int, ...]
    table: Array  # (rows, the seats' joint actions) probabilities
    rows: Array  # (situations,) each one's row of the table

    def by_move(self, moves: Moves) -> Array:
        """(rows, moves): this choice's factor in the probability of each move."""
        if not moves.turn_taking:
            return self.table.take(moves.joint(self.seats), axis=1)
        factors = np.ones((len(self.table), moves.count))
        joint = self.table.reshape(-1, *(moves.action_counts[seat] for seat in self.seats))
        for axis, seat in enumerate(self.seats, 1):
            factors[:, moves.movers == seat] = joint.sum(tuple({*range(1, joint.ndim)} - {axis}))
        return factors


class InducedGame:
    """A game's tables together with fixed policies, each of which has become a reactive `Choice`.

    To make that so, the states of `tables` also hold the fixed policies' memories, and with a clock the time. `origins`
    has each one's state in the game. The free seats keep to their masks, unless `any_action` is set.
    """

    def __init__(
        self, spec: GameSpec, policies: Sequence[Policy], any_action: bool = False, clock: Clock | None = None
    ) -> None:
        self.spec, self.tables, self.is_masked = spec, spec.tables(), spec.has_masks and not any_action
        self.origins, self.times = np.arange(self.tables.size), np.zeros(self.tables.size, int)
        if clock is not None:
            self.tables = clocked(self.tables, clock)
            self.origins, self.times = self.tables.vectors(np.arange(self.tables.size)).T
        policies = [policy.tabulated() for policy in policies]
        remembered: list[Choice] = []
        self._readers: list[Decisions] = []
        if stateful := [policy for policy in policies if policy.state_size]:
            self.tables, sources, _, decisions, _, self._readers = with_memories(self.tables, stateful)
            self.origins, self.times = self.origins[sources], self.times[sources]
            remembered = [
                Choice(own.policy.seats, own.table.array, rows) for own, rows in zip(self._readers, decisions.T)
            ]
        size = len(self.tables.sensing.indices) * self.tables.moves.count
        limits.check("entries", size, "the analysis needs {} entries")
        self.intended = [self._choice(policy) for policy in policies if not policy.state_size]  # the first of `choices`
        self.choices = [*(map(self._redrawn, self.intended) if spec.redraws_masked else self.intended), *remembered]

    def masks(self, seat: int) -> Array:
        """(observations, actions): what a free seat may do."""
        spec = self.spec
        shape = spec.observation_counts[seat], spec.action_counts[seat]
        return spec.masks(spec.agents[seat]) if self.is_masked else np.broadcast_to(np.int8(1), shape)

    def _redrawn(self, choice: Choice) -> Choice:
        """What is carried out in place of a choice. Each seat's action has an axis."""
        spec, seats = self.spec, choice.seats
        cases = np.column_stack([choice.rows * (len(choice.table) > 1), *map(self.observations, seats)])
        cases, rows = distinct_rows(cases)
        table = choice.table[cases[:, 0]].reshape(len(cases), *(spec.action_counts[seat] for seat in seats))
        for axis, seat in enumerate(seats, 1):
            masks = spec.masks(spec.agents[seat])[cases[:, axis]]
            table = redrawn(table, np.expand_dims(masks, tuple({*range(1, table.ndim)} - {axis})), axis)
        return Choice(seats, table.reshape(len(cases), -1), rows)

    def takes_masked_actions(self) -> bool:
        """Whether some fixed policy puts weight on one."""
        pairs = ((choice, self._redrawn(choice)) for choice in self.intended if self.spec.has_masks)
        return any(reader.takes_masked for reader in self._readers) or any(
            (own.table.take(own.rows, axis=0, mode="clip") > 1e-12)[legal.table[legal.rows] == 0].any()
            for own, legal in pairs
        )

    @cached_property
    def states(self) -> Array:
        """(situations,) each one's state."""
        return self.tables.sensing.row_ids()

    def observations(self, seat: int) -> Array:
        """(situations,) an agent's observation in each."""
        return self.tables.signals[:, seat].take(self.tables.sensing.indices)

    def _choice(self, policy: Policy) -> Choice:
        seats, tables = policy.seats, self.tables
        if (table := policy.as_table()) is not None:
            return Choice(seats, table, self.observations(seats[0]))
        if not policy.sees_state:
            return Choice(seats, reactive_probabilities(policy, tables.signals), tables.sensing.indices)
        own = self.spec.tables()
        nothing = np.zeros((own.size, 0))
        batch = ObservationBatch(nothing, states=own.vectors(np.arange(own.size)))
        return Choice(seats, policy.probabilities(nothing, batch), self.origins[self.states])

    def move_weights(self, choices: Sequence[Choice]) -> Array:
        """(situations, moves): the probability of the observation, of the mover, and of what these choices decide."""
        tables, observed = self.tables, self.tables.sensing.probabilities[:, None]
        if tables.turns is None:
            weights = np.repeat(observed, tables.moves.count, axis=1)
        else:
            weights = (tables.turns[self.states] * observed).take(tables.moves.movers, axis=1)
        for choice in choices:
            factors = choice.by_move(tables.moves)
            weights *= factors if len(factors) == 1 else factors.take(choice.rows, axis=0)
        return weights

    def joint_policy(self, choices: Sequence[Choice]) -> Array:
        """(states, moves): the probability of each move, given a choice for every seat."""
        weights, sensing = self.move_weights(choices), self.tables.sensing
        return weights if sensing.is_certain else np.add.reduceat(weights, sensing.indptr[:-1])

    @cached_property
    def transitions(self) -> Sparse:
        """(states * moves, states)."""
        return self.tables.steps.matrix(self.tables.size)

    def chain(self, joint_policy: Array, criterion: Criterion) -> Chain:
        """The full state transition function (Definitions 4 and 7 of the FASP paper)."""
        (states, moves), cells = joint_policy.shape, np.arange(joint_policy.size + 1, dtype=np.int32)
        mixing = sparse.csr_array((joint_policy.flatten(), cells[:-1], cells[::moves].copy()), (states, states * moves))
        mixing.eliminate_zeros()
        return Chain(mixing @ self.transitions, self.tables.initial, criterion)

    def rewards(self, weights: Array) -> Array:
        """(states, moves): the expected reward, given (measures,) weights."""
        return np.asarray(self.tables.outcome_matrix @ (self.tables.measures @ weights)).reshape(self.tables.size, -1)

    def reward_sizes(self, weights: Array) -> Array:
        """(states, moves): the same for the absolute value of each term."""
        sizes = abs(self.tables.measures) @ abs(weights)
        return np.asarray(self.tables.outcome_matrix @ sizes).reshape(self.tables.size, -1)

    def mdp(self, seats: Sequence[int], weights: Array, by_state: bool = False) -> MDP:
        """The decision process of the free seats, paid by (measures,) weights.

        With turns, the last group of actions is everyone else's move. With `by_state`, observations are ignored,
        and each state is one decision point.
        """
        tables, moves = self.tables, self.tables.moves
        if moves.turn_taking:
            own = np.isin(moves.movers, seats)
            actions = np.where(own, np.cumsum(own) - 1, own.sum())
            groups = np.cumsum([0, *(moves.action_counts[seat] for seat in seats), 1])
        else:
            actions = moves.joint(tuple(seats))
            groups = np.array([0, actions.max() + 1])
        states, observations = self.states, np.column_stack([self.observations(seat) for seat in seats])
        rewards = self.rewards(weights).ravel()
        ends = tables.initial, tables.terminal, smallest_reward(tables.measures @ weights)
        # Without a discount, what rounding leaves of rewards that cancel would add up for ever.
        sizes = self.reward_sizes(weights).ravel() if self.spec.discount == 1 else None
        rewards = rewards if sizes is None else without_residue(rewards, sizes)
        if not self.choices and not moves.turn_taking and (by_state or tables.sensing.is_certain):
            first = observations[tables.sensing.indptr[:-1]]
            return self._masked(MDP(self.transitions, rewards, np.arange(tables.size + 1), groups, first, *ends), seats)
        others = self.move_weights(self.choices)
        if not tables.sensing.is_certain:
            keys = observations[tables.sensing.indptr[states]] if by_state else observations
            points, which = distinct_rows(np.column_stack([states, keys]))
            others = sparse.csr_array((np.ones(len(which)), (which, np.arange(len(which))))) @ others
            states, observations = points[:, 0], points[:, 1:]
        # A row of `mixing` is a decision point and an action, and weighs the moves in which that action is taken.
        order = np.argsort(actions, kind="stable").astype(np.int32)
        firsts = np.arange(len(states))[:, None] * moves.count + np.searchsorted(actions[order], np.arange(groups[-1]))
        indices, indptr = tables.rows(states, order).astype(np.int32), np.append(firsts, others.size).astype(np.int32)
        mixing = sparse.csr_array((others.take(order, axis=1).ravel(), indices, indptr), (firsts.size, len(rewards)))
        mixing.eliminate_zeros()
        first_points = np.searchsorted(states, np.arange(tables.size + 1))
        rewards = mixing @ rewards if sizes is None else without_residue(mixing @ rewards, mixing @ sizes)
        return self._masked(MDP(mixing @ self.transitions, rewards, first_points, groups, observations, *ends), seats)

    def stand_ins(self, mdp: MDP, seats: Sequence[int]) -> Array:
        """(points, the MDP's actions): each legal action itself, and for a masked one its agents' first legal ones."""
        own = [
            stand_ins(self.spec.masks(agent))[seen] for agent, seen in zip(self.spec.names(seats), mdp.observations.T)
        ]
        if self.spec.turn_taking:
            return np.hstack([*map(np.add, own, mdp.groups), np.full((len(own[0]), 1), mdp.groups[-2])])
        joint = own[0]
        for part in own[1:]:
            joint = (joint[:, :, None] * part.shape[1] + part[:, None]).reshape(len(part), -1)
        return np.asarray(joint)

    def _masked(self, mdp: MDP, seats: Sequence[int]) -> MDP:
        """Give each masked action the row of its stand-in, so that no solver need know of masks."""
        if not self.is_masked:
            return mdp
        joint = self.stand_ins(mdp, seats)
        rows = (joint + np.arange(len(joint))[:, None] * mdp.action_count).ravel()
        return mdp._replace(matrix=mdp.matrix[rows], rewards=mdp.rewards[rows], stand_ins=joint)

    def own_tables(self, mdp: MDP, policy: Array, seats: Sequence[int], points: Sequence[Array]) -> dict[str, Array]:
        """Each decider's table from an MDP's (points, actions) policy, given the point of each of its observations."""
        counts, tables, policy = [self.spec.action_counts[seat] for seat in seats], {}, mdp.legal(policy)
        for slot, (agent, own) in enumerate(zip(self.spec.names(seats), points)):
            if self.spec.turn_taking:
                tables[agent] = policy[own, mdp.groups[slot] : mdp.groups[slot + 1]]
            else:
                joint = policy.take(own, axis=0).reshape(len(own), *counts)
                tables[agent] = joint.sum(tuple({*range(1, joint.ndim)} - {slot + 1}))
            if self.is_masked:  # an observation that has no point of its own
                tables[agent] = redrawn(tables[agent], np.resize(self.masks(seats[slot]), tables[agent].shape))
        return tables

    def move_values(self, weights: Array, discount: float) -> tuple[Array, Array, Array]:
        """With a policy in every seat: each move's value and probability as (states, moves), and each state's value."""
        played, rewards = self.joint_policy(self.choices), self.rewards(weights)
        values = self.chain(played, Criterion(discount)).values((played * rewards).sum(1))
        return rewards + discount * (self.transitions @ values).reshape(rewards.shape), played, values
