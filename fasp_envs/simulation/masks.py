"""The part of the step kernel that makes masks bind."""

from collections.abc import Callable, Collection
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline
from fasp_envs.jit.intrinsics import select
from fasp_envs.jit.queues import keep_flagged
from fasp_envs.jit.rules import Dynamics
from fasp_envs.jit.streams import below, bits
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.observations import mask_table, stack_padded
from fasp_envs.util.types import Array

REPORTS, REDRAWS = 1, 2  # bits


class Masking(NamedTuple):
    table: Array  # (agents, rows, most actions); a row is an observation, unless the rules have a `mask_row`
    duties: Array  # (agents,) what is done about each seat's masked actions
    flags: Array  # (envs, agents) whether a player's action in the present step was masked


def make_masking(spec: GameSpec, players: Collection[int], uniform: Collection[int], flags: Array) -> Masking:
    """A seat that is listed as `uniform` draws from all actions, and again from the legal ones if it must."""
    seats = range(len(spec.agents))
    duties = [REPORTS * (seat in players) + REDRAWS * (spec.redraws_masked or seat in uniform) for seat in seats]
    return Masking(spec.derived(legal_actions), np.array(duties, np.uint8), flags)


def legal_actions(spec: GameSpec) -> Array:
    """(agents, rows, most actions) int8, whose rows `row_finder` gives."""
    rules = spec.compiled_rules
    if not spec.has_masks:
        return stack_padded([np.ones((1, count), np.int8) for count in spec.action_counts])
    return np.array(mask_table(spec) if rules is None or rules.masks is None else rules.masks, np.int8, order="C")


def row_finder(dynamics: Dynamics, has_masks: bool) -> Callable[..., Any]:
    return (dynamics.mask_row or _observation_row) if has_masks else _only_row


@inline
def _no_masks(constants: Any, masking: Masking, batch: Any, queue: Any, actions: Array, queues: Any) -> None:
    pass


@inline
def _observation_row(constants: Any, state: Array, seat: int, observation: int) -> int:
    return observation


@inline
def _only_row(constants: Any, state: Array, seat: int, observation: int) -> int:
    return 0


@cache
def mask_binder(dynamics: Dynamics, turn_taking: bool, has_masks: bool) -> Callable[..., None]:
    """What the kernel calls on a queue of environments, once every mover has chosen."""
    row_of = row_finder(dynamics, has_masks)

    @inline
    def row(constants: Any, batch: Any, env: Any, seat: Any) -> Any:
        return np.uint64(row_of(constants, batch.states[env], np.int64(seat), batch.observations[env, seat]))

    @inline
    def bind_masks(constants: Any, masking: Masking, batch: Any, queue: Any, actions: Array, queues: Any) -> None:
        """Masked actions are listed, and then drawn again, so that no branch depends on chance."""
        (table, duties, flags), agents = masking, actions.shape[1]
        for own in range(1 if turn_taking else agents):
            for place in range(len(queue)):
                env = queue[place]
                mover = np.int64(batch.episodes[env].mover) if turn_taking else own
                seat = np.uint64(min(mover, agents - 1))
                mask = table[seat, row(constants, batch, env, seat)]
                is_masked = (mover < agents) & (mask[np.uint64(actions[env, seat])] == 0)
                if turn_taking:
                    keeps = (mover == agents) | (duties[seat] & REPORTS == 0)
                    for other in range(agents):
                        flags[env, other] = select(other == mover, is_masked, flags[env, other] & keeps)
                else:
                    flags[env, seat] = is_masked
                queues.flags[place] = is_masked & (duties[seat] & REDRAWS != 0)
            for queued in queues.masked[: keep_flagged(queue, queues.flags, queues.masked)]:
                seat = np.uint64(batch.episodes[queued].mover if turn_taking else own)
                mask, legal, chosen = table[seat, row(constants, batch, queued, seat)], 0, 0
                for flag in mask:
                    legal += flag
                left = below(bits(batch.rng[queued]), legal)
                for flag in mask:
                    left -= flag
                    chosen += left >= 0
                actions[queued, seat] = chosen

    return bind_masks if has_masks else _no_masks
