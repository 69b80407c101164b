"""Many copies of one game, with some seats played by the caller and the rest by policies."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from fasp_envs.model.compiled import specialise
from fasp_envs.model.dice import streams
from fasp_envs.model.game import Game
from fasp_envs.model.limits import limits
from fasp_envs.model.options import whole
from fasp_envs.model.rows import Rows
from fasp_envs.model.types import Array, Label
from fasp_envs.policies.behaviours import Part, Table
from fasp_envs.policies.lens import Lens, Sight
from fasp_envs.simulation import driver, workers
from fasp_envs.simulation.actors import Actor, make_actor, quickest
from fasp_envs.simulation.alias import UrnBuilder
from fasp_envs.simulation.driver import (
    ENDED,
    OPENING,
    PLACE,
    RESTART,
    RESUME,
    SHOW,
    SKIP,
    STEP,
    Copies,
    Output,
)
from fasp_envs.simulation.noise import surprises
from fasp_envs.simulation.table_rules import feature_table, rules_of

NO_LIMIT = 2**62


def _lacks_nature(game: Game) -> bool:
    turns = game.tables().turns
    return turns is None or not turns[:, -1].any()


class Simulator:
    """Steps `count` copies. After each call, `out` holds features, rewards and flags for the `players`.

    A step runs until a player must move again. With `single_turns` it is exactly one turn, even nature's.
    """

    def __init__(
        self,
        game: Game,
        count: int,
        players: Sequence[int],
        others: Sequence[Part] = (),
        *,
        max_cycles: int | None = None,
        features: bool = True,
        details: bool = False,
        single_turns: bool = False,
    ) -> None:
        self.game, self.players, self.single_turns = game, tuple(players), single_turns
        self.count = whole("the number of environments", count, 1)
        agents, rules = len(game.agents), rules_of(game)
        limits.check("entries", self.count * agents, "the batch has {} agents")
        self.width = max(game.feature_widths) if features else 0
        self.is_noisy = not game.rules and bool(game.tables().noise)
        self.keeps_details = details or self.is_noisy
        self.copies = Copies(
            np.zeros((count, len(rules.bounds)), rules.bounds.dtype),
            streams(None, count),
            np.zeros(count, driver.BOOK),
            np.zeros((count, agents), np.int32),
            np.zeros((count, agents)),
            np.zeros((3, count), np.uint32),
        )
        self.actions = self.last_actions = np.zeros((count, agents), np.int64)
        self.measures = np.zeros((count, len(game.measure_names) * self.keeps_details))
        self.played = np.full((count, agents * self.keeps_details), -1)
        self.out = self.blank_output()
        self.started = False
        self._max_cycles = max_cycles
        self.set_others(others)

    # Set-up

    def set_others(self, others: Sequence[Part]) -> None:
        seated = [Part(part.seats, quickest(part.behaviour, self.game)) for part in others]
        self.pilots = {
            seats[0]: table.probabilities for seats, table in seated if isinstance(table, Table) and len(seats) == 1
        }
        self.actors: list[Actor] = [
            make_actor(behaviour, Lens(self.game, seats), self.count)
            for seats, behaviour in seated
            if seats[0] not in self.pilots
        ]
        self.max_cycles = self._max_cycles
        for actor in self.actors if self.started else ():
            actor.restart(self, np.arange(self.count))

    @property
    def max_cycles(self) -> int | None:
        return self._max_cycles

    @max_cycles.setter
    def max_cycles(self, cycles: int | None) -> None:
        self._max_cycles = None if cycles is None else whole("max_cycles", cycles, 1, 2**31 // len(self.game.agents))
        self._bind()

    def blank_output(self, seats: int | None = None, width: int | None = None) -> Output:
        shape = (self.count, len(self.players) if seats is None else seats)
        features = np.empty((*shape, self.width if width is None else width), np.float32)
        return Output(features, np.empty(shape), np.empty(self.count, bool), np.empty(self.count, bool))

    def renew_output(self) -> Output:
        """Write to new arrays from now on, so that the last ones can be given away."""
        del self.out  # first, so that memory which is still in the cache is used again
        self.out = out = self.blank_output()
        return out

    def _bind(self) -> None:
        game, rules, agents = self.game, rules_of(self.game), len(self.game.agents)
        seats = np.zeros((2, agents + 1), np.int64)
        seats[driver.PILOT_ROW, :agents] = driver.NO_PILOT
        features = np.zeros((0, 0, 0), np.float32)
        if self.width and not rules.describes:
            features = game.derived(feature_table)
        pilots = UrnBuilder()
        for seat, table in self.pilots.items():
            seats[driver.PILOT_ROW :, seat] = pilots.add(Rows.from_dense(table)), len(table) > 1
        pauses = game.turn_taking and (self.keeps_details or self.single_turns)
        shown = np.array(self.players, np.uint64)
        self._setup = driver.Setup(
            np.array(game.payoffs, order="C"),
            features.ravel(),
            seats,
            features.shape[1],
            pilots.finish(),
            shown,
            bool(self.pilots),
            pauses,
        )
        self._limit = NO_LIMIT if self._max_cycles is None else self._max_cycles * (agents if game.turn_taking else 1)
        self._orders = {order: np.full(self.count, order, np.uint8) for order in (SHOW, STEP, PLACE, RESTART)}
        self._constants = [rules.constants() for _ in range(workers.thread_count(self.count * agents))]
        fixed = agents if agents <= 2 and not game.rules else 0
        shows_all = bool(fixed) and self.players == tuple(range(agents))
        runs_on = game.turn_taking and not (shows_all and game.derived(_lacks_nature))
        kernel = driver.driver(rules.verbs, game.turn_taking, runs_on, fixed, shows_all)
        arguments = (self._constants[0], self._setup, self.copies, self._orders[STEP], self.actions, self.out)
        self._kernel = specialise(kernel, *arguments, 0, 0, 0)
        self._is_plain = not (self.actors or self.keeps_details)
        self._is_waited_for = np.isin(np.arange(agents + 1), self.players) | self.single_turns
        # For one copy whose outputs are read at once: the whole step as a single call.
        self.step_in_place: Callable[[], int] = self._step_in_place
        if self._is_plain and self.count == 1 and not game.turn_taking:
            self.step_in_place = partial(self._kernel, *arguments, 0, 1, self._limit)

    def __getstate__(self) -> dict[str, Any]:
        bound = ("_setup", "_orders", "_constants", "_kernel", "step_in_place")
        return {name: value for name, value in vars(self).items() if name not in bound}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    # Play

    def seed(self, seed: int | Sequence[int | None] | None, where: Array | None = None) -> None:
        """One seed for the batch, or one for each copy. None leaves a stream as it is."""
        if seed is None:
            return
        dice = self.copies.dice
        if isinstance(seed, list | tuple):
            if len(seed) != self.count:
                raise ValueError(f"give one seed, or one for each of the {self.count} copies, not {len(seed)}")
            fresh = np.array([old if own is None else streams(own, 1)[0] for own, old in zip(seed, dice)])
        else:
            fresh = streams(cast(int, seed), self.count)
        np.copyto(dice, fresh, where=True if where is None else where[:, None])

    def reset(self, where: Array | None = None, rest: int = SHOW) -> None:
        """Start new episodes in some copies, or in all. `rest` is the order for the others."""
        orders = (
            self._orders[RESTART] if where is None else where.view(np.uint8) * np.uint8(RESTART - rest) + np.uint8(rest)
        )
        self.play(orders, self.actions)
        self.started = True

    def step(self, actions: Array, restart: Array | None = None) -> int:
        """Step with checked (copies, agents) actions, or restart in place of that. Returns how many ended."""
        self.last_actions = actions
        if restart is None:
            return self.play(self._orders[STEP], actions)
        return self.play(restart.view(np.uint8) * np.uint8(RESTART - STEP) + np.uint8(STEP), actions)

    def place(self, vectors: Array) -> None:
        """Begin episodes in states that `rules.vector` gave."""
        self.copies.states[:] = vectors
        self.play(self._orders[PLACE], self.actions)

    def catch_up(self) -> None:
        """A state from another view may have someone else to move. Play on, and owe the first step for it."""
        books = self.copies.books
        behind = (books["status"] & ENDED == 0) & ~self._is_waited_for[books["mover"]]
        if self.game.turn_taking and behind.any():
            settled = behind & (books["status"] & OPENING == 0)
            self.copies.owed[settled], self.measures[settled], books["elapsed"][settled] = 0, 0, 0
            books["status"][behind] = OPENING
            carry_on = self._run if self._is_plain else self._play_others
            carry_on(behind.view(np.uint8) * np.uint8(RESUME), self.actions)

    def _step_in_place(self) -> int:
        return self.play(self._orders[STEP], self.actions)

    def show(self) -> int:
        return self._run(self._orders[SHOW], self.actions)

    def play(self, orders: Array, actions: Array) -> int:
        if self._is_plain:
            return self._run(orders, actions)
        books, fresh = self.copies.books, np.flatnonzero(orders >= PLACE)
        for actor in self.actors if len(fresh) else ():
            actor.restart(self, fresh)
        stepping = orders == STEP
        moving = np.flatnonzero(stepping & (books["status"] & ENDED == 0) if self.game.turn_taking else stepping)
        self._choose(moving, actions)
        if self.keeps_details:
            cleared = (orders >= PLACE) | (stepping & (books["status"] & OPENING * self.game.turn_taking == 0))
            self.measures[cleared], self.played[cleared] = 0, -1
        ended = self._turn(orders, actions, moving)
        return ended + self._play_others(orders, actions) if self.game.turn_taking else ended

    def _play_others(self, orders: Array, actions: Array) -> int:
        """Take turns until each copy has ended or waits for a player."""
        books, ended = self.copies.books, 0
        for _ in range(driver.MOST_TURNS // 10):
            pending = (orders > SHOW) & (books["status"] & ENDED == 0) & ~self._is_waited_for[books["mover"]]
            if not len(moving := np.flatnonzero(pending)):
                return ended
            self._choose(moving, actions)
            ended += self._turn(pending.view(np.uint8) * np.uint8(RESUME), actions, moving)
        raise self._stalled()

    def _choose(self, moving: Array, actions: Array) -> None:
        for actor in self.actors:
            own = moving
            if self.game.turn_taking:
                own = moving[(self.copies.books["mover"][moving, None] == actor.lens.seats).any(1)]
            if len(own):
                actions[own[:, None], actor.lens.seats] = actor.act(self, own)

    def _turn(self, orders: Array, actions: Array, moving: Array) -> int:
        movers = self.copies.books["mover"][moving]
        ended = self._run(orders, actions)
        if not self.game.turn_taking and len(moving):
            for actor in self.actors:
                actor.watch(moving, actions)
        if self.keeps_details:
            self._record(moving, movers, actions)
        return ended

    def _record(self, moving: Array, movers: Array, actions: Array) -> None:
        rows: Any = slice(None) if len(moving) == self.count else moving
        outcomes = self.copies.books["outcome"][rows]
        measures = rules_of(self.game).measures.take(outcomes, axis=0)
        if self.game.turn_taking:
            self.played[rows] = np.where(
                movers[:, None] == np.arange(actions.shape[1]), actions[rows], self.played[rows]
            )
        else:
            self.played[rows] = actions[rows]
        if self.is_noisy:
            surprise = surprises(self, moving, outcomes, measures)
            measures += surprise
            bonus = surprise @ self.game.reward_weights.T
            self.copies.owed[rows] += bonus * self.game.turn_taking
            self.out.rewards[rows] += bonus[:, self.players] * (self.copies.books["status"][rows, None] & OPENING == 0)
        self.measures[rows] += measures

    def _run(self, orders: Array, actions: Array, setup: driver.Setup | None = None, out: Output | None = None) -> int:
        shared = (setup or self._setup, self.copies, orders, actions, out or self.out)
        if len(self._constants) == 1:
            ended: int = self._kernel(self._constants[0], *shared, 0, self.count, self._limit)
        else:
            edges = [self.count * part // len(self._constants) for part in range(len(self._constants) + 1)]
            jobs = zip(self._constants, edges, edges[1:])
            counts = workers.run_all([partial(self._kernel, own, *shared, *span, self._limit) for own, *span in jobs])
            ended = driver.STALLED if driver.STALLED in counts else sum(counts)
        if ended == driver.STALLED:
            raise self._stalled()
        return ended

    def _stalled(self) -> RuntimeError:
        return RuntimeError(f"in {self.game.name}, the turn never comes back to a player and the game never ends")

    # What actors and views read

    def fractions(self, copies: Array) -> Array:
        """A uniform number from each listed copy's own stream."""
        drawn = np.empty(len(copies))
        driver.draw_fractions(self.copies.dice, copies, drawn)
        return drawn

    def sight(self, seats: tuple[int, ...], copies: Array | None = None) -> Sight:
        rows: Any = slice(None) if copies is None or len(copies) == self.count else copies
        if not rules_of(self.game).describes:
            return Sight(self.copies.seen[rows])
        out = self.blank_output(len(seats), max(self.game.feature_widths))
        orders = np.full(self.count, SKIP, np.uint8)
        orders[rows] = SHOW
        self._run(orders, self.actions, self._setup._replace(shown=np.array(seats, np.uint64)), out)
        return Sight(self.copies.seen[rows], out.features[rows], seats)

    def label(self, copy: int = 0) -> Label:
        return rules_of(self.game).label(self.copies.states[copy])
