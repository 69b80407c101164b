"""What every game offers to the simulator and to analysis."""

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from fasp_envs.model.errors import ModelError, TooLargeError
from fasp_envs.model.grid import Grid
from fasp_envs.model.moves import Moves
from fasp_envs.model.options import check_annotation, number, one_of, plain
from fasp_envs.model.rules import Rules
from fasp_envs.model.tables import Tables
from fasp_envs.model.types import Array, Label

Derived = TypeVar("Derived")


class Script(NamedTuple):
    """A named policy that sees more than its agent: `act(state vectors, seat)` gives probabilities."""

    act: Callable[[Array, int], Array]


class Game:
    """An immutable game. A subclass's annotated attributes are its options, given by keyword.

    Subclasses supply `agents`, `action_labels`, `measure_names`, `reward_weights`, `labels`, `features` and
    `_build_tables`, and `rules` if they step without tables.
    """

    discount: float = 0.95

    if TYPE_CHECKING:  # real annotations would make these options
        agents: tuple[str, ...]
        action_labels: tuple[Sequence[Label], ...]
        measure_names: tuple[str, ...]
        reward_weights: Array  # (agents, measures)
        turn_taking: bool
        max_cycles: int
        rules: Rules | None
        id: str | None
        is_symmetric: bool

    turn_taking = False
    max_cycles = 100
    rules = None
    id = None
    is_symmetric = False  # two zero-sum sides that could swap places, so that the game is worth 0

    def __init__(self, **options: Any) -> None:
        annotations = option_annotations(self)
        for name, value in options.items():
            one_of(f"{type(self).__name__} option", name, annotations)
            check_annotation(name, value, annotations[name])
        vars(self).update(options, _given=options)
        if missing := [name for name in annotations if not hasattr(self, name)]:
            raise ValueError(f"{type(self).__name__} needs a value for {', '.join(missing)}")
        number("discount", self.discount, 0, 1)
        self.check()

    def check(self) -> None:
        """Raise a ValueError if the options are impossible."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in option_annotations(self):
            raise AttributeError(f"a game never changes; use game.replace({name}=...)")
        super().__setattr__(name, value)

    def replace(self, **options: Any) -> Self:
        """The same game with some options changed."""
        changed = type(self)(**{**vars(self)["_given"], **options})
        changed.id = self.id
        return changed

    def discounted(self, discount: float | None) -> Self:
        """The same tables under another discount."""
        if discount is None:
            return self
        changed = self.replace(discount=discount)
        vars(changed).update(
            _tables=self.tables(), **{name: vars(self)[name] for name in vars(self).keys() & {"_definition"}}
        )
        return changed

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what can be worked out again."""
        given = vars(self)["_given"]
        return {
            name: value
            for name, value in vars(self).items()
            if name in given or not isinstance(getattr(type(self), name, None), cached_property)
        }

    @property
    def name(self) -> str:
        return self.id or type(self).__name__

    @property
    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in option_annotations(self)}

    @property
    def changed_options(self) -> set[str]:
        given = vars(self)["_given"]
        return {name for name in given if plain(given[name]) != plain(getattr(type(self), name, None))}

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        """What saved files record, to tell this game from any other. Users' own rules have no versioned id."""
        options = plain(self.options)
        if not type(self).__module__.startswith("fasp_envs.") or any(map(callable, self.options.values())):
            options["checksum"] = self.tables().checksum
        return {"id": self.name, "options": options}

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={plain(value)!r}" for name, value in vars(self)["_given"].items())
        return f"{self.name}({given})"

    def seat(self, agent: str) -> int:
        return self.agents.index(one_of("agent", agent, self.agents))

    @cached_property
    def action_counts(self) -> tuple[int, ...]:
        return tuple(map(len, self.action_labels))

    @cached_property
    def moves(self) -> Moves:
        return Moves(self.action_counts, self.turn_taking)

    def derived(self, build: Callable[[Any], Derived]) -> Derived:
        """`build(game)`, worked out once for this game."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return typing.cast(Derived, self._derived[build])

    @cached_property
    def _derived(self) -> dict[Any, Any]:
        return {}

    # Observations

    def labels(self, agent: str) -> Sequence[Label]:
        """An agent's observations, in the order of indices and of a policy's rows."""
        raise TooLargeError(f"{self.name} has infinitely many observations, so they cannot be listed")

    def features(self, agent: str) -> Array:
        """(observations, width) float32: what a network sees for each observation."""
        raise TooLargeError(f"{self.name} has infinitely many observations, so they cannot be listed")

    def masks(self, agent: str) -> Array:
        """(observations, actions) int8: which actions are worth taking."""
        return self.masks_from_features((self.seat(agent),), self.features(agent)[:, None])[:, 0]

    def masks_from_features(self, seats: tuple[int, ...], features: Array) -> Array:
        """(situations, seats, actions) masks, from (situations, seats, width) features."""
        return np.ones((*features.shape[:2], max(self.action_counts)), np.int8)

    @cached_property
    def has_masks(self) -> bool:
        return False

    @cached_property
    def is_listable(self) -> bool:
        """Whether observations have labels and indices."""
        return True

    @cached_property
    def observation_counts(self) -> tuple[int, ...]:
        return tuple(len(self.labels(agent)) for agent in self.agents)

    @cached_property
    def feature_widths(self) -> tuple[int, ...]:
        return tuple(self.features(agent).shape[1] for agent in self.agents)

    @cached_property
    def feature_range(self) -> tuple[float, float]:
        tables = [self.features(agent) for agent in self.agents]
        return min(-1.0, *(float(t.min()) for t in tables)), max(1.0, *(float(t.max()) for t in tables))

    @cached_property
    def shares_observation(self) -> bool:
        """Whether all agents always have the same observation index."""
        signals = self.tables().signals
        return len(set(self.observation_counts)) == 1 and bool((signals == signals[:, :1]).all())

    def indices_of(self, agent: str, features: Array) -> Array:
        """The observation index of each row of an agent's features, which may be padded."""
        known = self._feature_index.get(agent)
        if known is None:
            known = self._feature_index[agent] = {
                row.tobytes(): index for index, row in enumerate(self.features(agent) + np.float32(0))
            }
        rows = np.asarray(features, np.float32)[:, : self.feature_widths[self.seat(agent)]] + np.float32(0)
        try:
            return np.array([known[row.tobytes()] for row in rows], np.int64)
        except KeyError:
            raise ValueError(f"these features are not an observation of {agent} in {self.name}") from None

    @cached_property
    def _feature_index(self) -> dict[str, dict[bytes, int]]:
        return {}

    def translate(self, features: Array, agent: str, other: str) -> Array:
        """An agent's features as another has them, in a game where all share one observation."""
        return np.asarray(self.features(other)[self.indices_of(agent, features)])

    def state_shown(self, features: Array) -> Label:
        """The state that one agent's features give away, in a continuous game."""
        raise ValueError(f"features do not give the state of {self.name}")

    # The exact model

    def tables(self) -> Tables:
        """The read-only sparse model, built on first use."""
        return self._tables

    @cached_property
    def _tables(self) -> Tables:
        return self._build_tables()

    def _build_tables(self) -> Tables:
        raise TooLargeError(f"{self.name} has infinitely many states, so it has no tables")

    def covering(self, states: Sequence[Label]) -> "Game":
        """This game with tables that also hold states which its own play never reaches."""
        raise ModelError(f"{states[0]!r} is not a state of {self.name}")

    def flattened(self) -> "tuple[Game, float] | None":
        """A simultaneous game with the same policies, and the factor from its values to this game's."""
        return None

    def grid(self) -> Grid | None:
        """What stands in for the tables of a continuous game."""
        return None

    def policies(self) -> Mapping[str, Callable[[str], Any]]:
        """The policies that the game supplies by name, each as a function from an agent to its policy."""
        return {}

    # Who plays for whom

    @cached_property
    def payoffs(self) -> Array:
        """(outcomes, agents): expected rewards."""
        measures = self.rules.measures if self.rules else self.tables().measures
        return np.asarray(measures @ self.reward_weights.T)

    @cached_property
    def sides(self) -> tuple[tuple[int, ...], ...]:
        """The seats, grouped by equal rewards."""
        groups: list[list[int]] = []
        for seat, paid in enumerate(self.payoffs.T):
            match = next((group for group in groups if _same(self.payoffs[:, group[0]], paid)), None)
            if match is None:
                groups.append([seat])
            else:
                match.append(seat)
        return tuple(map(tuple, groups))

    @cached_property
    def is_zero_sum(self) -> bool:
        """Whether there are two sides, and one's reward is a negative multiple of the other's."""
        if len(self.sides) != 2:
            return False
        first, second = (self.payoffs[:, side[0]] for side in self.sides)
        return bool(first.any() and second.any()) and _same(first / abs(first).max(), -second / abs(second).max())


def _same(first: Array, second: Array) -> bool:
    return bool(abs(first - second).max() <= 1e-12 * abs(first).max())


def option_annotations(game: Game) -> dict[str, Any]:
    kind: type = type(game)
    return _class_annotations(kind)


@cache
def _class_annotations(kind: type) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        found |= inspect.get_annotations(base, eval_str=True)
    return {
        name: annotation
        for name, annotation in found.items()
        if not name.startswith("_") and ClassVar not in (annotation, typing.get_origin(annotation))
    }
