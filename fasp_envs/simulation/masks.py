"""The part of the step kernel that writes masks, and makes them bind."""

from collections.abc import Callable, Collection
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline
from fasp_envs.jit.intrinsics import copy_items
from fasp_envs.jit.loops import each
from fasp_envs.jit.queues import keep_flagged
from fasp_envs.jit.rules import Dynamics
from fasp_envs.jit.streams import below, bits
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.observations import mask_table, stack_padded
from fasp_envs.simulation.layout import BatchState, Queues
from fasp_envs.util.csr import distinct_rows
from fasp_envs.util.types import Array

REPORTS, REDRAWS = 1, 2  # bits


class Masking(NamedTuple):
    kinds: Array  # (agents, rows) which of the distinct masks; a row is an observation, unless there is a `mask_row`
    masks: Array  # (distinct, most actions)
    choices: Array  # (distinct, 1 + most actions): how many actions are legal, and then those actions
    duties: Array  # (agents + 1,) what is done about each seat's masked actions; nature is last
    flags: Array  # (envs, agents) whether a player's action in the present step was masked


def make_masking(spec: GameSpec, players: Collection[int], uniform: Collection[int], flags: Array) -> Masking:
    """A seat that is listed as `uniform` draws from all actions, and again from the legal ones if it must."""
    seats = range(len(spec.agents))
    duties = [REPORTS * (seat in players) + REDRAWS * (spec.redraws_masked or seat in uniform) for seat in seats]
    return Masking(*spec.derived(distinct_masks), np.array([*duties, 0], np.uint8), flags)


def distinct_masks(spec: GameSpec) -> tuple[Array, Array, Array]:
    """The first three fields of `Masking`. Few masks are distinct, so those stay in the cache."""
    table = _legal_actions(spec)
    masks, kinds = distinct_rows(table.reshape(-1, table.shape[2]))
    choices = np.column_stack([masks.sum(1), np.argsort(-masks, axis=1, kind="stable")])
    return kinds.reshape(table.shape[:2]).astype(np.uint32), masks, np.array(choices, np.uint32, order="C")


def _legal_actions(spec: GameSpec) -> Array:
    """(agents, rows, most actions) int8."""
    rules = spec.compiled_rules
    if not spec.has_masks:
        return stack_padded([np.ones((1, count), np.int8) for count in spec.action_counts])
    return np.array(mask_table(spec) if rules is None or rules.masks is None else rules.masks, np.int8, order="C")


@inline
def _observation_row(constants: Any, state: Array, seat: Any, observation: int) -> int:
    return observation


@inline
def _only_row(constants: Any, state: Array, seat: Any, observation: int) -> int:
    return 0


@cache
def mask_finder(dynamics: Dynamics, has_masks: bool) -> Callable[..., Any]:
    """What gives the number of a seat's mask, among the distinct ones."""
    row_of = (dynamics.mask_row or _observation_row) if has_masks else _only_row

    @inline
    def find_mask(constants: Any, kinds: Array, batch: BatchState, env: Any, seat: Any) -> Any:
        row = row_of(constants, batch.states[env], np.int64(seat), batch.observations[env, seat])
        return kinds[seat, np.uint64(row)]

    return find_mask


@cache
def mask_writer(dynamics: Dynamics, has_masks: bool) -> Callable[..., None]:
    find_mask = mask_finder(dynamics, has_masks)

    @inline
    def write_masks(
        constants: Any, masking: Masking, seats: Array, batch: BatchState, queue: Array, out: Array
    ) -> None:
        shown, width = out.shape[1:]
        for slot in range(shown):
            for _, env in each(queue, len(queue)):
                kind = np.int64(find_mask(constants, masking.kinds, batch, env, seats[slot]))
                copy_items(out, (np.int64(env) * shown + slot) * width, masking.masks, kind * width, width)

    return write_masks


@cache
def mask_binder(dynamics: Dynamics, turn_taking: bool, has_masks: bool, everyone: int) -> Callable[..., None]:
    """What the kernel calls on some environments, once every mover has chosen.

    `everyone` is the number of agents if all are players, or 0.
    """
    find_mask = mask_finder(dynamics, has_masks)

    @inline
    def bind_masks(
        constants: Any, masking: Masking, batch: BatchState, envs: Any, queue: Array, actions: Array, queues: Queues
    ) -> None:
        """Masked actions are listed, and then drawn again, so that no branch depends on chance."""
        if not has_masks:
            return
        (kinds, masks, choices, duties, flags), agents = masking, everyone or actions.shape[1]
        players_duty = duties[0]
        for own in range(1 if turn_taking else agents):
            for place, env in each(envs, len(queue)):
                seat = np.uint64(min(batch.movers[env], agents - 1) if turn_taking else own)
                queues.flags[place] = masks[
                    find_mask(constants, kinds, batch, env, seat), np.uint64(actions[env, seat])
                ]
            for place, env in each(envs, len(queue)):
                mover = np.uint16(batch.movers[env] if turn_taking else own)
                duty = np.uint8(players_duty * (mover < everyone) if everyone else duties[mover])
                is_masked, reports = queues.flags[place] == 0, duty & REPORTS != 0
                if turn_taking:
                    for other in range(agents):
                        flags[env, other] = (is_masked & (mover == other) & reports) | (flags[env, other] > reports)
                else:
                    flags[env, np.uint64(own)] = is_masked
                queues.flags[place] = is_masked & (duty >= REDRAWS)
            for _, queued in each(queues.drawing, keep_flagged(queue, queues.flags, queues.drawing)):
                seat = np.uint64(batch.movers[queued] if turn_taking else own)
                legal = choices[find_mask(constants, kinds, batch, queued, seat)]
                actions[queued, seat] = legal[np.uint64(1 + below(bits(batch.rng[queued]), legal[0]))]

    return bind_masks
