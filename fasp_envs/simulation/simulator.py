"""A batch of environments of one game, with some seats played by the caller and the rest by policies."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np

from fasp_envs.jit import threads
from fasp_envs.jit.alias import AliasTable
from fasp_envs.jit.decorators import specialise
from fasp_envs.jit.held import Held, hold
from fasp_envs.jit.streams import draw_uniforms, streams
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.simulation.actors import Actor
from fasp_envs.simulation.buffers import Recycler
from fasp_envs.simulation.details import Details
from fasp_envs.simulation.episodes import (
    OPENING,
    PLACE,
    RESTART,
    RESUME,
    SHOW,
    STEP,
    TRUNCATED,
    commands_for,
    has_ended,
    is_opening,
)
from fasp_envs.simulation.kernel_setup import choose_kernel, make_setup
from fasp_envs.simulation.layout import NO_SEQUEL, NONE, BatchState, Output, blank_batch, blank_queues
from fasp_envs.simulation.masks import make_masking
from fasp_envs.simulation.noise import measure_noise
from fasp_envs.simulation.opponents import Opponents, make_opponents
from fasp_envs.simulation.sole import Sole
from fasp_envs.simulation.step_kernel import MOST_TURNS, STALLED
from fasp_envs.simulation.table_rules import own_vectors, rules_of
from fasp_envs.util.checks import check_integer
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label

NO_LIMIT = 2**32  # a clock never gets there


def _writable(value: Any) -> Any:
    """joblib maps large arrays into a worker as read-only, and kernels write to theirs."""
    if isinstance(value, BatchState | Output | Opponents | AliasTable):
        return type(value)(*map(_writable, value))
    return np.array(value) if isinstance(value, np.ndarray) and not value.flags.writeable else value


def _on_threads(kernel: Callable[..., int], lasting: list[Held]) -> Callable[[Any], int]:
    """The kernel as a function of one call's arguments, given each thread's lasting ones."""

    def run(call: Any) -> int:
        counts = threads.run_all([partial(kernel, own, call) for own in lasting])
        return STALLED if STALLED in counts else sum(counts)

    return run if len(lasting) > 1 else partial(kernel, lasting[0])


class Simulator:
    """Steps `count` environments. After each call, `out` holds features, rewards and flags for the players.

    Args:
        spec: the game.
        count: how many environments.
        players: the seats whose actions the caller gives. A step runs until one of them must move again.
        others: policies for the remaining seats.
        max_cycles: rounds until truncation, or None for no limit.
        features: whether to write the players' features.
        masks: whether to write their masks.
        details: whether to keep each step's `measures` and the actions `played`.
        single_turns: make a step exactly one turn, even nature's.
    """

    def __init__(
        self,
        spec: GameSpec,
        count: int,
        players: Sequence[int],
        others: Sequence[Policy] = (),
        *,
        max_cycles: int | None = None,
        features: bool = True,
        masks: bool = False,
        details: bool = False,
        single_turns: bool = False,
    ) -> None:
        self.spec, self.players, self.single_turns = spec, tuple(players), single_turns
        self.count = check_integer("the number of environments", count, 1)
        agents, rules = len(spec.agents), rules_of(spec)
        self.width = max(spec.feature_widths) if features else 0
        each = 100 + rules.bounds.nbytes + agents * (60 + 12 * self.width) + 32 * len(spec.measure_names) * details
        limits.check("batch_bytes", self.count * each, f"{self.count:,} games at once need about {{}} bytes")
        self.is_noisy = not spec.compiled_rules and bool(spec.legal_tables().noise)
        self.batch = blank_batch(count, agents, rules.bounds)
        self.observation_indices = self.batch.observations
        self.actions = self.last_actions = np.zeros((count, agents), np.int64)
        self.commands = np.zeros(count, np.uint8)  # for `play_commands`
        self.measures = np.zeros((count, len(spec.measure_names) if details else 0))
        self.played = np.full((count, agents if details else 0), -1)
        self.masked = np.zeros((count, agents * spec.has_masks), bool)
        self._no_masks = np.empty((count, 0, max(spec.action_counts)), np.int8)
        self._writes_masks = masks
        self._blank_features = Recycler((count, len(self.players), self.width), np.float32)
        self.out = Output(*self._blank_output(self._blank_features(), masks))
        self.started = False
        self._max_cycles = max_cycles
        self.set_others(others)

    # Set-up

    def set_others(self, others: Sequence[Policy]) -> None:
        """A policy that the kernel cannot play by itself becomes an actor."""
        self._uniform_seats = [policy.seats[0] for policy in others if policy.is_uniform]
        self._opponents, rest = make_opponents(self.spec, others)
        self.actors = [Actor(policy, self.count) for policy in rest]
        # Equal for simulators that can go on from each other's `members`.
        self.mixtures = [
            (policy.seats, policy.state_kind) for policy in others if policy.state_size and policy not in rest
        ]
        self.max_cycles = self._max_cycles
        if self.started:
            self.restart_actors(np.arange(self.count))

    @property
    def max_cycles(self) -> int | None:
        return self._max_cycles

    @max_cycles.setter
    def max_cycles(self, cycles: int | None) -> None:
        most = 2**31 // len(self.spec.agents)
        self._max_cycles = None if cycles is None else check_integer("max_cycles", cycles, 1, most)
        self._bind()

    def _blank_output(self, features: Array, masks: bool) -> tuple[Array, ...]:
        """The fields of an `Output`."""
        (count, seats, _), none = features.shape, self._no_masks
        legal = np.empty((count, seats, none.shape[2]), np.int8) if masks else none
        return features, np.empty((count, seats)), np.empty(count, bool), np.empty(count, bool), legal

    def renew_output(self) -> Output:
        """Write to new arrays from now on, so that the last ones can be given away."""
        del self.out  # first, so that memory which is still in the cache is used again
        self.out = out = Output(*self._blank_output(self._blank_features(), self._writes_masks))
        return out

    def _bind(self) -> None:
        """Choose the kernel, and make its arguments. None of this is pickled."""
        spec, agents = self.spec, len(self.spec.agents)
        is_watched = any(actor.policy.woken_by != actor.policy.seats for actor in self.actors)
        details = Details(np.array(rules_of(spec).measures, float, order="C"), self.measures, self.played)
        pauses = spec.turn_taking and (self.is_noisy or self.single_turns or is_watched)
        limit = NO_LIMIT if self._max_cycles is None else self._max_cycles * (agents if spec.turn_taking else 1)
        self._setup = make_setup(
            spec,
            self.players,
            self.width > 0,
            last_tick=np.uint32(limit - 1),
            pauses=pauses,
            # A mixture draws its member before the deal.
            is_dealt=rules_of(spec).dealt is not None and not (pauses or self._opponents.mixtures),
            queues=None,  # each thread has its own
            opponents=self._opponents,
            masking=make_masking(spec, self.players, self._uniform_seats, self.masked),
            details=details,
        )
        self._to_all = {command: np.full(self.count, command, np.uint8) for command in (SHOW, STEP, PLACE, RESTART)}
        self._last_seen = np.empty_like(self.observation_indices)
        lasting, step = self._hold(self.players), hold(self._to_all[STEP], self.actions, self.out, NO_SEQUEL)
        self._kernel = specialise(choose_kernel(spec, self.players, self._setup.is_dealt), lasting[0], step)
        self._run_players = _on_threads(self._kernel, lasting)
        self._runners = {self.players: self._run_players}
        self.is_kernel_only = not (self.actors or self.is_noisy)
        self._is_waited_for = np.isin(np.arange(agents + 1), self.players) | self.single_turns
        if self.count == 1:
            self.sole = Sole(spec, self.players, self.batch, self.actions, self.out, self.masked, details)
            self.step_in_place = self._prepared(self._to_all[STEP])
        if self.single_turns:
            self.play_commands = self._prepared(self.commands)

    def _prepared(self, commands: Array) -> Callable[[], int]:
        """`play` for a caller who never renews `out`, as one call if the kernel needs no help. It may give STALLED."""
        if self.is_kernel_only:
            return partial(self._run_players, hold(commands, self.actions, self.out, NO_SEQUEL))
        return partial(self.play, commands, self.actions)

    def _hold(self, shown: tuple[int, ...]) -> list[Held]:
        """Each thread's lasting arguments, for output about these seats."""
        spec, agents = self.spec, len(self.spec.agents)
        constants: Any = rules_of(spec).dealt if self._setup.is_dealt else rules_of(spec).constants
        parts, held = threads.thread_count(self.count * agents), []
        for span in pairwise(self.count * part // parts for part in range(parts + 1)):
            queues = blank_queues(self.count, self._setup.prefetches)
            setup = self._setup._replace(shown=np.array(shown, np.uint64), queues=queues)
            held.append(hold(constants(), setup, self.batch, *span))
        return held

    def __getstate__(self) -> dict[str, Any]:
        bound: tuple[str, ...] = ("_setup", "_to_all", "_last_seen", "_runners", "_run_players", "_kernel", "sole")
        bound += ("step_in_place", "play_commands")
        return {name: value for name, value in vars(self).items() if name not in bound} | {
            "_checksum": self._checksum_now()
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: _writable(value) for name, value in state.items()})
        self.observation_indices = self.batch.observations
        rules = rules_of(self.spec)
        has_room = self.batch.states.shape[1] == len(rules.bounds) and (self.batch.states < rules.bounds).all()
        if not has_room or state["_checksum"] != self._checksum_now():
            raise ValueError(f"the rules of {self.spec.name} have changed since this environment was pickled")
        self._bind()

    def _checksum_now(self) -> str | None:
        return None if self.spec.compiled_rules else self.spec.legal_tables().checksum

    # What adapters call

    def seed(self, seed: int | Sequence[int | None] | None, where: Array | None = None) -> None:
        """One seed for the batch, or one for each environment. None leaves a stream as it is."""
        if seed is None:
            return
        rng = self.batch.rng
        if isinstance(seed, list | tuple):
            if len(seed) != self.count:
                raise ValueError(f"give one seed, or one for each of the {self.count} copies, not {len(seed)}")
            fresh = np.array([old if own is None else streams(own, 1)[0] for own, old in zip(seed, rng)])
        else:
            fresh = streams(cast(int, seed), self.count)
        np.copyto(rng, fresh, where=True if where is None else where[:, None])

    def share_streams(self, count: int) -> None:
        """Give environments that are `count` apart the same fixed stream: common random numbers."""
        self.batch.rng[:] = np.resize(streams(0, count), self.batch.rng.shape)

    def reset(self, where: Array | None = None) -> None:
        """Begin new episodes where the (environments,) flags say, or everywhere."""
        self.play(self._to_all[RESTART] if where is None else commands_for(where, RESTART, SHOW), self.actions)
        self.started = True

    def step(self, actions: Array, restart: Array | None = None) -> int:
        """Step with checked (environments, agents) actions, or `restart` in place of that. Returns how many ended.

        Actions that are drawn again are overwritten.
        """
        self.last_actions = actions
        return self.play(self._to_all[STEP] if restart is None else commands_for(restart, RESTART, STEP), actions)

    def step_and_restart(self, actions: Array) -> tuple[int, Any, Any]:
        """`step` and `restart_ended` at once. Only if `is_kernel_only`, and no details are kept.

        Returns how many ended, and a new `Output` and `Sequel` as plain tuples, which are quicker to make.
        """
        out: Any = self._blank_output(self._blank_features(), self._writes_masks)
        masks = np.empty_like(out[-1]) if self._writes_masks else self._no_masks
        turns = np.empty(self.count * self.spec.turn_taking, np.int64)
        sequel: Any = self._blank_features(), masks, np.empty(self.masked.shape, bool), self._last_seen, turns
        self.last_actions = actions
        ended = self._run_players(((self._to_all[STEP], actions, out, sequel), 0))
        return ended if ended >= 0 else self.checked(ended), out, sequel

    def restart_ended(self) -> Array:
        """Begin again where `out` shows an end, and return those flags. The step's own output is left as it was."""
        features, rewards, terminated, truncated, masks = self.out
        ended, fresh, flags = terminated | truncated, self._blank_features(), np.zeros((2, self.count), bool)
        if np.count_nonzero(ended) < self.count:
            np.copyto(fresh, features)
        self.out = Output(fresh, np.empty(rewards.shape), flags[0], flags[1], masks.copy())
        self.play(commands_for(ended, RESTART), self.actions)
        return ended

    def truncate(self, where: Array) -> None:
        """End some episodes by a time limit of the caller's own."""
        self.batch.status[where] |= TRUNCATED
        self.out.truncated[where] = True

    def movers(self) -> Array:
        """(environments,) whose turn it is."""
        return np.asarray(self.batch.movers, np.int64)

    def is_moving(self, seats: Sequence[int]) -> Array:
        """(environments, seats) whose action the next step will carry out."""
        is_due = self.movers()[:, None] == seats if self.spec.turn_taking else True
        return np.asarray(~has_ended(self.batch.status)[:, None] & is_due)

    def clock(self, env: int) -> int:
        """The joint steps, or the agents' turns, of an environment's episode so far."""
        return int(self.batch.clock[env])

    def elapsed(self) -> Array:
        """(environments,) the turns that the last step took."""
        return np.asarray(self.batch.elapsed * ~is_opening(self.batch.status), np.int64)

    def details(self) -> dict[str, Array]:
        """The last step's (environments, measures) sums, and its (environments, agents) actions or -1."""
        measures, actions = self.measures.copy(), self.played.copy()
        if self.spec.turn_taking:
            opening = is_opening(self.batch.status)
            measures[opening], actions[opening] = 0, -1
        return {"measures": measures, "actions": actions}

    def observe(self, seats: tuple[int, ...]) -> ObservationBatch:
        """What is observed now in every environment, with these seats' features if no table lists them."""
        if not seats or not rules_of(self.spec).encodes:
            return ObservationBatch(self.observation_indices)
        features = np.empty((self.count, len(seats), max(self.spec.feature_widths)), np.float32)
        self._run(self._to_all[SHOW], self.actions, seats, Output(*self._blank_output(features, False)))
        return ObservationBatch(self.observation_indices, features, seats)

    def label(self, env: int = 0) -> Label:
        """An environment's state as an ordinary value."""
        return rules_of(self.spec).label(self.batch.states[env])

    # Carrying out commands

    def place(self, vectors: Array, where: Array | None = None) -> None:
        """Begin episodes in states that `rules.vector` gave: everywhere, or where (environments,) flags say."""
        self.batch.states[slice(None) if where is None else where] = vectors
        self.play(self._to_all[PLACE] if where is None else commands_for(where, PLACE), self.actions)

    def show(self) -> int:
        return self._run(self._to_all[SHOW], self.actions)

    def catch_up(self) -> None:
        """A state from another view may have someone else to move. Play on, and hold that back for the next step."""
        status = self.batch.status
        behind = ~has_ended(status) & ~self._is_waited_for[self.batch.movers]
        if self.spec.turn_taking and behind.any():
            reported = behind & ~is_opening(status)
            self.batch.pending_rewards[reported] = self.measures[reported] = self.batch.elapsed[reported] = 0
            status[behind] = OPENING
            carry_on = self._run if self.is_kernel_only else self._play_others
            carry_on(commands_for(behind, RESUME), self.actions)

    def restart_actors(self, envs: Array) -> None:
        self.batch.members[envs] = NONE
        for actor in self.actors:
            actor.restart(envs, self.uniforms)

    def uniforms(self, envs: Array) -> Array:
        """A uniform number from each listed environment's own stream."""
        drawn = np.empty(len(envs))
        draw_uniforms(self.batch.rng, envs, drawn)
        return drawn

    def play(self, commands: Array, actions: Array) -> int:
        """Carry out (environments,) commands. Returns how many episodes ended."""
        if self.is_kernel_only:
            return self._run(commands, actions)
        status, turn_taking = self.batch.status, self.spec.turn_taking
        beginning, stepping = commands >= PLACE, commands == STEP
        if len(fresh := beginning.nonzero()[0]):
            self.restart_actors(fresh)
        moving = (stepping & ~has_ended(status) if turn_taking else stepping).nonzero()[0]
        self._ask_actors(moving, actions)
        ended = self._take_turn(commands, actions, moving)
        return ended + self._play_others(commands, actions) if turn_taking else ended

    def _play_others(self, commands: Array, actions: Array) -> int:
        """Take turns until each environment has ended or waits for a player."""
        status, ended = self.batch.status, 0
        for _ in range(MOST_TURNS // 10):
            pending = (commands > SHOW) & ~(has_ended(status) | self._is_waited_for[self.batch.movers])
            if not len(moving := pending.nonzero()[0]):
                return ended
            self._ask_actors(moving, actions)
            ended += self._take_turn(commands_for(pending, RESUME), actions, moving)
        return self.checked(STALLED)

    def _ask_actors(self, moving: Array, actions: Array) -> None:
        for actor in self.actors:
            policy, envs = actor.policy, moving
            if self.spec.turn_taking:
                envs = moving[(self.batch.movers[moving, None] == policy.woken_by).any(1)]
            if len(envs):
                batch = self.observe(policy.observed_seats)
                if policy.sees_state:
                    batch = batch._replace(states=own_vectors(self.spec, self.batch.states))
                actions[envs[:, None], policy.seats] = actor.act(batch.select(envs), self.uniforms)

    def _take_turn(self, commands: Array, actions: Array, moving: Array) -> int:
        ended = self._run(commands, actions)
        if not self.spec.turn_taking:
            for actor in self.actors:
                for leaf in actor.leaves:
                    leaf.observe_actions(actions)
        if self.is_noisy:
            self._add_noise(moving)
        return ended

    def _add_noise(self, moving: Array) -> None:
        spec, batch = self.spec, self.batch
        reward_ids = batch.reward_ids[moving]
        noise = measure_noise(spec, reward_ids, rules_of(spec).measures[reward_ids], moving, self.uniforms)
        reward_noise = noise @ spec.reward_weights.T
        if spec.turn_taking:
            batch.pending_rewards[moving] += reward_noise
        self.out.rewards[moving] += reward_noise[:, self.players] * ~is_opening(batch.status)[moving, None]
        self.measures[moving] += noise[:, : self.measures.shape[1]]

    def _run(self, commands: Array, actions: Array, shown: tuple[int, ...] = (), out: Output | None = None) -> int:
        if (shown := shown or self.players) not in self._runners:
            self._runners[shown] = _on_threads(self._kernel, self._hold(shown))
        ended = self._runners[shown](((commands, actions, out or self.out, NO_SEQUEL), 0))  # a Held that is not kept
        return ended and self.checked(ended)

    def checked(self, ended: int) -> int:
        if ended == STALLED:
            raise RuntimeError(f"in {self.spec.name}, the turn never comes back to a player and the game never ends")
        return ended
