"""The part of the step kernel that makes masks bind."""

from collections.abc import Callable, Collection
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline
from fasp_envs.jit.rules import Dynamics
from fasp_envs.jit.streams import below, bits
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.observations import mask_table
from fasp_envs.util.types import Array

REPORTS, REDRAWS = 1, 2  # bits


class Masking(NamedTuple):
    table: Array  # (agents, rows, most actions); a row is an observation, unless the rules have a `mask_row`
    duties: Array  # (agents,) what is done about each seat's masked actions
    flags: Array  # (envs, agents) whether a player's action in the present step was masked


def make_masking(spec: GameSpec, players: Collection[int], uniform: Collection[int], flags: Array) -> Masking | None:
    """A seat that is listed as `uniform` draws from all actions, and again from the legal ones if it must."""
    if not spec.has_masks:
        return None
    seats = range(len(spec.agents))
    duties = [REPORTS * (seat in players) + REDRAWS * (spec.redraws_masked or seat in uniform) for seat in seats]
    return Masking(np.array(legal_actions(spec), np.int8), np.array(duties, np.uint8), flags)


def legal_actions(spec: GameSpec) -> Array:
    """(agents, rows, most actions), whose rows `row_finder` gives."""
    rules = spec.compiled_rules
    return spec.derived(mask_table) if rules is None or rules.masks is None else rules.masks


def row_finder(dynamics: Dynamics) -> Callable[..., Any]:
    return dynamics.mask_row or _observation_row


@inline
def _no_masks(constants: Any, masking: None, batch: Any, queue: Any, actions: Array) -> None:
    pass


@inline
def _observation_row(constants: Any, state: Array, seat: int, observation: int) -> int:
    return observation


@cache
def mask_binder(dynamics: Dynamics, turn_taking: bool, has_masks: bool) -> Callable[..., None]:
    """What the kernel calls on a queue of environments, once every mover has chosen."""
    row_of = row_finder(dynamics)

    @inline
    def bind_masks(constants: Any, masking: Masking, batch: Any, queue: Any, actions: Array) -> None:
        table, duties, flags = masking
        for env in queue:
            first = np.int64(batch.episodes[env].mover) if turn_taking else 0
            for seat in range(np.uint64(first), np.uint64(min(first + 1, len(duties)) if turn_taking else len(duties))):
                row = np.uint64(row_of(constants, batch.states[env], np.int64(seat), batch.observations[env, seat]))
                is_masked = table[seat, row, np.uint64(actions[env, seat])] == 0
                if turn_taking and duties[seat] & REPORTS:
                    for other in range(len(duties)):
                        flags[env, other] = False
                flags[env, seat] = is_masked
                if duties[seat] & REDRAWS and is_masked:
                    count = 0
                    for action in range(table.shape[2]):
                        count += table[seat, row, action]
                    left = below(bits(batch.rng[env]), count)
                    for action in range(table.shape[2]):
                        if table[seat, row, action] and left >= 0:
                            actions[env, seat], left = action, left - 1

    return bind_masks if has_masks else _no_masks
