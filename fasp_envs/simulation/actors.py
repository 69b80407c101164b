"""Sampling the behaviours that cannot run inside the kernel. Each keeps its own memory for every copy."""

import copy
from typing import Any, Protocol

import numpy as np

from fasp_envs.model.errors import PolicyError
from fasp_envs.model.game import Game, Script
from fasp_envs.model.types import Array
from fasp_envs.policies.behaviours import Behaviour, Function, Memory, Mixed, Predictor, Table
from fasp_envs.policies.lens import Lens, Sight
from fasp_envs.policies.trained import takes_masks
from fasp_envs.simulation.actions import checked_actions
from fasp_envs.simulation.driver import Copies

LARGEST_TABULATION = 100_000


class Stage(Protocol):
    """What an actor needs of the simulator."""

    game: Game
    count: int
    copies: Copies

    def fractions(self, copies: Array) -> Array: ...
    def sight(self, seats: tuple[int, ...], copies: Array | None = None) -> Sight: ...


def sample(probabilities: Array, fractions: Array) -> Array:
    """A column from each row."""
    reached = probabilities.cumsum(-1)
    return np.asarray((reached < (fractions * reached[..., -1])[:, None]).sum(1))


def quickest(behaviour: Behaviour, game: Game) -> Behaviour:
    """A function of few observations is read once, into a table."""
    if isinstance(behaviour, Function) and game.is_listable and max(game.observation_counts) <= LARGEST_TABULATION:
        return behaviour.tabulated()
    return behaviour


class Actor:
    """A reactive behaviour."""

    def __init__(self, behaviour: Any, lens: Lens, count: int) -> None:
        self.behaviour, self.lens = behaviour, lens
        self.memory: Any = np.zeros(count, np.int64)

    @property
    def kind(self) -> Any:
        """Equal for actors that can take on each other's memory."""
        return self.lens.seats, len(getattr(self.behaviour, "initial", ()))

    def restart(self, stage: Stage, copies: Array) -> None:
        pass

    def act(self, stage: Stage, copies: Array) -> Array:
        """(copies, seats) actions."""
        behaviour, seat = self.behaviour, self.lens.seats[0]
        if isinstance(behaviour, Table):
            rows = behaviour.probabilities.take(stage.copies.seen[copies, seat], axis=0, mode="clip")
        elif isinstance(behaviour, Script):
            rows = behaviour.act(script_states(stage, copies), seat)
        else:
            rows = behaviour.probabilities(stage.sight(behaviour.lens.seats, copies))
        return self.lens.split(sample(rows, stage.fractions(copies)))

    def watch(self, copies: Array, actions: Array) -> None:
        """Learn the joint action that was just played."""

    def remember(self) -> Any:
        return self.memory.copy()

    def recall(self, memory: Any) -> None:
        self.memory[:] = memory


def script_states(stage: Stage, copies: Array) -> Array:
    """State vectors in the form of the game's own rules, even if it steps by tables."""
    states = stage.copies.states[copies]
    return states if stage.game.rules else stage.game.tables().vectors(states[:, 0])


class MemoryActor(Actor):
    def restart(self, stage: Stage, copies: Array) -> None:
        self.memory[copies] = sample(self.behaviour.initial, stage.fractions(copies))

    def act(self, stage: Stage, copies: Array) -> Array:
        nodes, successors = self.memory[copies], self.behaviour.successors
        rows = self.behaviour.choices[nodes, stage.copies.seen[copies, self.lens.seats[0]]]
        actions, slots = np.divmod(sample(rows.reshape(len(rows), -1), stage.fractions(copies)), successors.shape[1])
        self.memory[copies] = successors[nodes, slots]
        return np.asarray(actions[:, None])


class MixedActor(Actor):
    def __init__(self, behaviour: Mixed, lens: Lens, count: int) -> None:
        super().__init__(behaviour, lens, count)
        self.members = [make_actor(member, lens, count) for member in behaviour.members]

    @property
    def kind(self) -> Any:
        return [member.kind for member in self.members]

    def _shares(self, copies: Array) -> list[tuple[Actor, Array]]:
        drawn = self.memory[copies]
        return [(self.members[number], drawn == number) for number in np.unique(drawn)]

    def restart(self, stage: Stage, copies: Array) -> None:
        self.memory[copies] = sample(self.behaviour.weights, stage.fractions(copies))
        for member, own in self._shares(copies):
            member.restart(stage, copies[own])

    def act(self, stage: Stage, copies: Array) -> Array:
        actions = np.empty((len(copies), 1), np.int64)
        for member, own in self._shares(copies):
            actions[own] = member.act(stage, copies[own])
        return actions

    def watch(self, copies: Array, actions: Array) -> None:
        for member, own in self._shares(copies):
            member.watch(copies[own], actions)

    def remember(self) -> Any:
        return self.memory.copy(), [member.remember() for member in self.members]

    def recall(self, memory: Any) -> None:
        self.memory[:] = memory[0]
        for member, own in zip(self.members, memory[1], strict=True):
            member.recall(own)


class PredictorActor(Actor):
    """Always shows the model every copy, so that a row means the same copy from call to call."""

    def __init__(self, behaviour: Predictor, lens: Lens, count: int) -> None:
        super().__init__(behaviour, behaviour.lens, count)
        self.starting = np.ones(count, bool)
        self.masked = takes_masks(behaviour.model)
        self.memory = self.shown = None

    @property
    def kind(self) -> Any:
        return self.lens.seats, type(self.behaviour.model).__name__, len(self.starting)

    def restart(self, stage: Stage, copies: Array) -> None:
        self.starting[copies] = True

    def act(self, stage: Stage, copies: Array) -> Array:
        model, lens, normalizer = self.behaviour
        sight = stage.sight(lens.seats)
        self.shown = lens.observe(sight) if normalizer is None else normalizer.normalize_obs(lens.observe(sight))
        masks = {"action_masks": lens.masks(sight).astype(bool)} if self.masked else {}
        chosen, state = model.predict(
            self.shown, state=self.memory, episode_start=self.starting.copy(), deterministic=False, **masks
        )
        asked = np.zeros(stage.count, bool)
        asked[copies] = True
        self.memory = state if self.memory is None or asked.all() else _merge(asked, state, self.memory)
        self.starting[copies] = False
        try:
            return np.asarray(lens.split(checked_actions(chosen, stage.count, lens, joint=True))[copies])
        except ValueError as error:
            raise PolicyError(f"{type(model).__name__}.predict: {error}") from error

    def watch(self, copies: Array, actions: Array) -> None:
        if hasattr(self.behaviour.model, "observe"):
            self.behaviour.model.observe(self.shown, actions, rows=copies)

    def remember(self) -> Any:
        return copy.deepcopy((self.memory, self.starting))

    def recall(self, memory: Any) -> None:
        self.memory, self.starting[:] = copy.deepcopy(memory)


def _merge(asked: Array, new: Any, old: Any) -> Any:
    """SB3's recurrent state is a tuple of (layers, copies, units)."""
    if isinstance(new, tuple | list):
        return tuple(_merge(asked, *pair) for pair in zip(new, old))
    return np.where(asked if np.ndim(new) == 1 else asked[:, None], new, old)


def make_actor(behaviour: Behaviour, lens: Lens, count: int) -> Actor:
    kinds: dict[type, Any] = {Memory: MemoryActor, Mixed: MixedActor, Predictor: PredictorActor}
    actor: Actor = kinds.get(type(behaviour), Actor)(quickest(behaviour, lens.game), lens, count)
    return actor
