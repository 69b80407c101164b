"""The policies that the step kernel plays by itself: tables, mixtures of tables, and the game's own scripts."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.alias import AliasBuilder, AliasTable, draw
from fasp_envs.jit.decorators import inline
from fasp_envs.jit.intrinsics import select
from fasp_envs.jit.rules import Dynamics
from fasp_envs.jit.streams import uniform
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.script import ScriptPolicy
from fasp_envs.simulation.layout import NONE, BatchState
from fasp_envs.tabular.masks import uniform_legal
from fasp_envs.util.csr import CSR
from fasp_envs.util.types import Array

# The rows of `Opponents.seats`.
IS_AUTOMATIC = 0  # 1 for nature, and for these policies
FIRST_ROW, ROW_STRIDE = 1, 2  # of a table in `alias`; the stride is 0 if one row serves every observation
WEIGHT_ROW, MEMBER_ROWS = 3, 4  # a mixture's weights in `alias`, and the rows that each member has there
SCRIPT = 5


class Opponents(NamedTuple):
    seats: Array  # (6, agents + 1), nature last
    alias: AliasTable
    policies: int
    mixtures: int
    scripts: int


def make_opponents(spec: GameSpec, others: Sequence[Policy]) -> tuple[Opponents, list[Policy]]:
    """What the kernel plays, and the policies that are left for Python."""
    seats, alias, rest = np.full((6, len(spec.agents) + 1), NONE), AliasBuilder(), []
    seats[[IS_AUTOMATIC, ROW_STRIDE, MEMBER_ROWS]], seats[IS_AUTOMATIC, -1] = 0, 1
    tables = [_tables(policy) for policy in others]
    # Python draws before the kernel does, so beside any other policy a script stays there, to keep the order of draws.
    has_scripts = spec.compiled_rules and all(own or isinstance(one, ScriptPolicy) for one, own in zip(others, tables))
    for policy, members in zip(others, tables):
        own = seats[:, policy.seats[0]]
        if members:
            stacked = np.stack(np.broadcast_arrays(*(table for table, _ in members)))
            own[FIRST_ROW] = alias.add(CSR.from_dense(stacked.reshape(-1, stacked.shape[2])))
            own[ROW_STRIDE] = stacked.shape[1] > 1
            if policy.weighted_members():
                own[WEIGHT_ROW] = alias.add(CSR.from_dense(np.array([[weight for _, weight in members]])))
                own[MEMBER_ROWS] = stacked.shape[1]
        elif has_scripts and isinstance(policy, ScriptPolicy):
            own[SCRIPT] = policy.script.number
        else:
            rest.append(policy)
            continue
        own[IS_AUTOMATIC] = 1
    counts = (seats[[WEIGHT_ROW, SCRIPT]] != NONE).sum(1).tolist()
    return Opponents(seats, alias.finish(), len(others) - len(rest), *counts), rest


def _tables(policy: Policy) -> list[tuple[Array, float]]:
    """The tables that one agent's policy chooses among, with their probabilities; or none, if it is anything else."""
    if policy.is_uniform:  # `masks.py` then draws again among the legal actions
        return [(uniform_legal(np.ones((1, *policy.action_counts))), 1.0)]
    members = policy.weighted_members()
    if len(policy.seats) > 1 or (members and not policy.has_few_observations):
        return []
    found: list[tuple[Any, float]] = [(own.as_table(), weight) for own, weight in members or [(policy, 1.0)]]
    return [] if any(table is None for table, _ in found) else found


@cache
def opponent_sampler(dynamics: Dynamics, multi_turn: bool) -> Callable[..., None]:
    """What the kernel calls on a queue of environments, to write these opponents' actions.

    With turns, an opponent chooses even when it is not the mover, which is quicker than asking. Its draw is undone.
    """
    script = dynamics.script

    @inline
    def undo_unless_moving(batch: BatchState, env: Any, seat: int, stream: Any) -> None:
        if multi_turn:
            batch.rng[env, 0] = select(batch.movers[env] == seat, batch.rng[env, 0], stream)

    @inline
    def play_row(
        alias: AliasTable, batch: BatchState, env: Any, seat: int, first: int, stride: int, actions: Array
    ) -> None:
        stream, row = batch.rng[env, 0], first + stride * batch.observations[env, np.uint64(seat)]
        actions[env, np.uint64(seat)] = draw(alias, row, batch.rng[env])[0]
        undo_unless_moving(batch, env, seat, stream)

    @inline
    def sample_opponents(constants: Any, opponents: Opponents, batch: BatchState, queue: Any, actions: Array) -> None:
        seats, alias, policies, _, scripts = opponents
        if script is not None:
            for seat in range(actions.shape[1] * (scripts > 0)):
                if seats[SCRIPT, seat] != NONE:
                    for env in queue:
                        stream, mark = batch.rng[env, 0], uniform(batch.rng[env])
                        actions[env, seat] = script(constants, batch.states[env], seat, seats[SCRIPT, seat], mark)
                        undo_unless_moving(batch, env, seat, stream)
        for seat in range(actions.shape[1] * (policies > scripts)):
            first, stride, member_rows = seats[FIRST_ROW, seat], seats[ROW_STRIDE, seat], seats[MEMBER_ROWS, seat]
            if member_rows:
                for env in queue:
                    if batch.members[env, seat] == NONE:
                        batch.members[env, seat] = draw(alias, seats[WEIGHT_ROW, seat], batch.rng[env])[0]
                    play_row(alias, batch, env, seat, first + batch.members[env, seat] * member_rows, stride, actions)
            elif first != NONE:
                for env in queue:
                    play_row(alias, batch, env, seat, first, stride, actions)

    return sample_opponents
