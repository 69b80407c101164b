"""Stepping from one decision to the next, with each player's account of rewards since its own last one."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import kernel, specialise
from fasp_envs.jit.held import Held, contents, hold
from fasp_envs.jit.intrinsics import copy_items, select
from fasp_envs.jit.rules import Dynamics
from fasp_envs.policies.observations import ObservationSpec
from fasp_envs.simulation.buffers import Recycler
from fasp_envs.simulation.episodes import ENDED, RESTART, SHOW, SKIP, STEP, TERMINATED, TRUNCATED
from fasp_envs.simulation.features import NO_TABLE, WIDE, Features, copy_row, tabled_features
from fasp_envs.simulation.masks import distinct_masks, mask_finder
from fasp_envs.simulation.simulator import Simulator
from fasp_envs.simulation.step_kernel import MOST_TURNS
from fasp_envs.simulation.table_rules import rules_of
from fasp_envs.util.types import Array


class Decision(NamedTuple):
    """What `decision_env` gives for its n environments. The arrays are the caller's own.

    The first seven fields are of whoever is to move. The others tell of an episode that has just ended, in which
    case the first seven already belong to the next one.

    Attributes:
        seat: (n,) the mover's index in `env.agents`.
        features: (n, width) float32.
        mask: (n, actions) flags on the legal actions.
        index: (n,) its observation's place in `game.labels(agent)`, where observations can be listed.
        previous: (n,) that seat's last action, or -1 at its first decision of an episode.
        reward: (n,) what that seat got since its last decision, discounted to then; or since the start.
        discount: (n,) the factor on all later rewards, seen from that same moment.
        terminated: (n,) whether the game ended.
        truncated: (n,) whether its time ran out first.
        final_rewards: (n, seats) the same as `reward` for every seat, up to that end; and else 0.
        final_discounts: (n, seats) the same as `discount` where time ran out; and else 0.
        final_features: (n, seats, width) what each seat saw where time ran out; or None if it did nowhere.
        illegal_action: (n,) whether the last action was masked.

    Example:
        >>> decision = fasp.decision_env("KuhnPoker", 3).reset(seed=0)
        >>> decision.seat, decision.previous, decision.features.shape
        (array([0, 0, 0]), array([-1, -1, -1]), (3, 7))
    """

    seat: Array
    features: Array
    mask: Array
    index: Array  # type: ignore[assignment]
    previous: Array
    reward: Array
    discount: Array
    terminated: Array
    truncated: Array
    final_rewards: Array
    final_discounts: Array
    final_features: Array | None
    illegal_action: Array


class Accounts(NamedTuple):
    """Each is (envs, players) but the last."""

    rewards: Array
    discounts: Array
    previous: Array
    slots: Array  # (envs,) the player who is to move


class _Turn(NamedTuple):
    status: Array
    movers: Array
    slots: Array  # by mover: its place among the players, or -1
    discount: float
    commands: Array
    queue: Array  # (2, envs): those that have a command; and scratch
    paid: Array  # (envs, players)


class _Bound:
    """A kernel with its lasting arguments. Working out their types at each call would take as long as the call."""

    def __init__(self, function: Callable[..., Any], *lasting: Any) -> None:
        self._function, self._lasting = function, hold(*lasting)
        self.call: Callable[..., Any] = self._first_call

    def _first_call(self, *arguments: Any) -> Any:
        self.call = partial(specialise(self._function, self._lasting, *arguments), self._lasting)
        return self.call(*arguments)


class Decider:
    """Drives a simulator that takes single turns. Players who move at once decide in order."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator, spec, shape = simulator, simulator.spec, (simulator.count, len(simulator.players))
        self.accounts = Accounts(np.zeros(shape), np.ones(shape), np.full(shape, -1), np.zeros(shape[0], np.int64))
        self._blank_features = Recycler((shape[0], max(spec.feature_widths)), np.float32)
        self._legal = np.zeros((shape[0], max(spec.action_counts)), bool)
        self._bind()

    def _bind(self) -> None:
        """Give each kernel its lasting arguments. None of this is pickled."""
        simulator, accounts, spec = self.simulator, self.accounts, self.simulator.spec
        batch, seats, rules = simulator.batch, np.array(simulator.players), rules_of(spec)
        slots = np.full(len(spec.agents) + 1, -1 if spec.turn_taking else 0)
        slots[seats] = np.arange(len(seats)) * spec.turn_taking
        self._queue = queue = np.empty((2, simulator.count), np.uint32)
        paid = simulator.out.rewards
        turn = _Turn(batch.status, batch.movers, slots, float(spec.discount), simulator.commands, queue, paid)
        widths = max(spec.feature_widths), max(spec.action_counts)
        show = _shower(rules.dynamics, rules.encodes, spec.has_masks, *widths)
        self._take = _Bound(_take, accounts, seats, self._legal, simulator.actions)
        self._settle = _Bound(_settler(len(seats)), accounts, turn)
        self._write = _Bound(show, rules.constants(), batch, accounts, seats, _tables(spec), self._legal)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("_queue", "_take", "_settle", "_write")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays may have been mapped as read-only."""
        vars(self).update(state, accounts=Accounts(*map(np.array, state["accounts"])), _legal=np.array(state["_legal"]))
        self._bind()

    def reset(self) -> Decision:
        self._open(None)
        decision = self.go_on(RESTART)
        self.simulator.started = True
        return decision

    def resume(self, accounts: Accounts | None) -> Decision:
        """Go on from the simulator's state, with the accounts that were saved with it or else with new ones."""
        self._open(accounts)
        return self.go_on(SKIP if accounts else SHOW)

    def _open(self, accounts: Accounts | None) -> None:
        for own, saved in zip(self.accounts, accounts or (0, 1, -1, 0)):
            own[:] = saved

    def step(self, actions: Array) -> Decision:
        """Take (envs,) actions, each of which its mover has."""
        simulator, slots = self.simulator, self.accounts.slots
        self._take.call(actions, masked := np.empty(len(slots), bool))
        if simulator.spec.turn_taking or slots[0] == len(simulator.players) - 1:
            return self.go_on(STEP, masked)
        slots += 1
        return self.go_on(SKIP, masked)

    def go_on(self, command: int, masked: Array | None = None) -> Decision:
        """Carry out a command everywhere, and then take turns and begin episodes until a player is to move."""
        simulator, spec, (count, players) = self.simulator, self.simulator.spec, self.accounts.rewards.shape
        ending = np.zeros(count, bool), np.zeros(count, bool), np.zeros((count, players)), np.zeros((count, players))
        commands, final_features, active, turns = simulator.commands, None, count * (command != SKIP), 0
        commands.fill(command)
        self._queue[0] = simulator.batch.numbers
        while active:
            if (turns := turns + 1) > MOST_TURNS // 100:
                raise RuntimeError(f"in {spec.name}, the turn never comes to any of {spec.names(simulator.players)}")
            simulator.checked(simulator.play_commands())
            active, late = self._settle.call(ending, active)
            if late:
                final_features = self._final_features(final_features, ending[1] & (commands == RESTART))
        masked = np.zeros(count, bool) if masked is None else masked
        return Decision._make((*self._show(), *ending, final_features, masked))

    def _final_features(self, known: Array | None, where: Array) -> Array:
        simulator, spec = self.simulator, self.simulator.spec
        batch, width = simulator.observe(simulator.players), max(spec.feature_widths)
        seen = np.stack([ObservationSpec(spec, (seat,), pad_to=width).features(batch) for seat in simulator.players], 1)
        return np.where(where[:, None, None], seen, np.float32(0) if known is None else known)

    def _show(self) -> tuple[Array, ...]:
        count, features = self.simulator.count, self._blank_features()
        if len(set(self.simulator.spec.feature_widths)) > 1:
            features[:] = 0
        rest = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count), np.empty(count)
        self._write.call(features, *rest)
        return self.accounts.slots.copy(), features, self._legal.copy(), *rest

    def is_legal(self, actions: Array) -> Array:
        return np.asarray(self._legal[np.arange(len(actions)), actions])


def _tables(spec: Any) -> tuple[Features, Array, Array]:
    kinds, masks, _ = spec.derived(distinct_masks)
    return NO_TABLE if rules_of(spec).encodes else spec.derived(tabled_features), kinds, masks.view(bool)


@kernel
def _take(lasting: Held, chosen: Array, masked: Array) -> None:
    accounts, seats, legal, actions = contents(lasting)
    for env in range(len(chosen)):
        slot, action = np.uint64(accounts.slots[env]), chosen[env]
        accounts.rewards[env, slot], accounts.discounts[env, slot], accounts.previous[env, slot] = 0, 1, action
        actions[env, np.uint64(seats[slot])], masked[env] = action, not legal[env, np.uint64(action)]


@cache
def _settler(players: int) -> Callable[..., tuple[int, int]]:
    @kernel
    def settle(lasting: Held, ending: Any, active: int) -> tuple[int, int]:
        """Book what the commands of the queue's first `active` environments did, and write and queue the next ones.

        Returns how many there are, and how many episodes ran out of time. The first loop has no branch that chance
        decides.
        """
        accounts, (statuses, movers, slots, discount, commands, queue, paid) = contents(lasting)
        (rewards, discounts, previous, _), (terminated, truncated, final_rewards, final_discounts) = accounts, ending
        if not players == rewards.shape[1] == discounts.shape[1] == previous.shape[1] == paid.shape[1]:
            return 0, 0  # never, but the compiler learns the shapes
        pending, ended, late, factors = 0, 0, 0, (1.0, discount)
        for env in queue[0, :active]:
            steps, is_over = commands[env] == STEP, statuses[env] & ENDED != 0
            factor, accounts.slots[env] = factors[np.uint64(steps)], slots[movers[env]]
            for slot in range(players):
                rewards[env, slot] += discounts[env, slot] * paid[env, slot] * steps
                discounts[env, slot] *= factor
            commands[env] = select(is_over, RESTART, STEP * (accounts.slots[env] < 0))
            queue[0, np.uint64(pending)] = queue[1, np.uint64(ended)] = env
            pending, ended = pending + (commands[env] != SKIP), ended + is_over
        for env in queue[1, :ended]:
            latest, status = -1, statuses[env]
            for slot in range(players):
                latest = max(latest, previous[env, slot])
            if latest >= 0:
                terminated[env], truncated[env] = status & TERMINATED, status & ENDED == TRUNCATED
                late += truncated[env]
                for slot in range(players):
                    final_rewards[env, slot] = rewards[env, slot]
                    final_discounts[env, slot] = discounts[env, slot] * truncated[env]
            for slot in range(players):
                rewards[env, slot], discounts[env, slot], previous[env, slot] = 0, 1, -1
        return pending, late

    return settle


@cache
def _shower(dynamics: Dynamics, encodes: bool, has_masks: bool, width: int, actions: int) -> Callable[..., None]:
    encode, find_mask = dynamics.encode, mask_finder(dynamics, has_masks)

    @kernel
    def show(lasting: Held, features: Array, indices: Array, previous: Array, rewards: Array, discounts: Array) -> None:
        constants, batch, accounts, seats, (table, kinds, masks), legal = contents(lasting)
        if features.shape[1] != width:
            return  # never, as in `settle`
        for env in range(len(features)):
            slot = np.uint64(accounts.slots[env])
            seat = seats[slot]
            indices[env] = observation = batch.observations[env, np.uint64(seat)]
            if encodes:
                encode(constants, batch.states[env], seat, features[env])
            elif width >= WIDE and len(table.small):
                copy_row(table, seat * table.rows + observation, features, env, width, WIDE)
            else:
                copy_row(table, seat * table.rows + observation, features, env, width, 0)
            kind = np.int64(find_mask(constants, kinds, batch, env, np.uint64(seat)))
            copy_items(legal, env * actions, masks, kind * actions, actions)
            previous[env] = accounts.previous[env, slot]
            rewards[env], discounts[env] = accounts.rewards[env, slot], accounts.discounts[env, slot]

    return show
