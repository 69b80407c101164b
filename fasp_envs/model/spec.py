"""What the engine reads of a game. It never reads the author's object for anything but its rules and settings."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from fasp_envs.jit.rules import CompiledRules
from fasp_envs.model.options import all_options, id_of, variant
from fasp_envs.model.sides import are_opposed, group_sides
from fasp_envs.tabular.moves import Moves
from fasp_envs.tabular.tables import BaseTables, Tables
from fasp_envs.util.checks import check_choice
from fasp_envs.util.errors import TooLargeError
from fasp_envs.util.serialise import digest, to_json
from fasp_envs.util.types import Array, Label


class StateScript(NamedTuple):
    """A named policy that sees more than its agent: `act(state vectors, seat)` gives (n, actions) probabilities."""

    act: Callable[[Array, int], Array]
    number: int  # by which the compiled rules' `script` knows it


class GameSpec:
    """A game's agents, actions, observations, dynamics and exact model. It is built once, and never changes.

    A *seat* is an agent's index. Whatever is costly is worked out on first use. A subclass supplies
    `measure_names`, `reward_weights`, `labels`, `features` and `_build_tables`, and `compiled_rules` if the game
    can step without tables. A shortcut that only one game has is an attribute of that game's spec alone,
    which the solver that uses it looks for.
    """

    game: Any  # the author's object, for its options and its pictures
    agents: tuple[str, ...]
    action_labels: tuple[Sequence[Label], ...]
    turn_taking: bool
    discount: float
    max_cycles: int
    measure_names: tuple[str, ...]
    reward_weights: Array  # (agents, measures)
    compiled_rules: CompiledRules | None = None
    has_masks = False
    redraws_masked = False  # whether a uniformly drawn legal action stands in for a masked one, or the rules see to it
    shaping_options: Collection[str] = ()  # for compiled rules: those that change what features mean
    has_finite_observations = True  # whether they have labels and indices
    is_tree_by_design = False  # whether it is known to end, and has `legal_tables` that are far smaller than `tables`
    features_recall = False  # whether features show the agent's own past actions, which an observation's index does not

    def __init__(self, game: Any, **fields: Any) -> None:
        settings = {"agents": tuple(game.agents), "discount": game.discount, "max_cycles": game.max_cycles}
        vars(self).update(settings | fields, game=game, _derived={}, _feature_indices={})

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a game's spec never changes, so {name} cannot be set")

    def __reduce__(self) -> tuple[Any, ...]:
        return own_spec, (self.game,)

    @property
    def name(self) -> str:
        return id_of(self.game) or type(self.game).__name__

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        """What saved files record, to tell this game from any other. Users' own rules have no versioned id."""
        options = all_options(self.game)
        recorded = to_json(options)
        if not type(self.game).__module__.startswith("fasp_envs.") or any(map(callable, options.values())):
            recorded["checksum"] = self.legal_tables().checksum
        return {"id": self.name, "options": recorded}

    def with_discount(self, discount: float | None) -> GameSpec:
        """The same tables under another discount. None keeps this one."""
        if discount in (None, self.discount):
            return self
        changed, _ = own_spec(variant(self.game, discount=discount)), self.legal_tables()
        vars(changed).update({name: vars(self)[name] for name in vars(self).keys() & {"model", "_tables", "_legal"}})
        return changed

    def is_stale(self) -> bool:
        """Whether the author has edited the rules since they were compiled."""
        return False

    def without_binding_masks(self) -> GameSpec:
        """The game that version 1 policy files were saved for, in which masks were only advice."""
        return self

    def derived[Derived](self, build: Callable[[Any], Derived]) -> Derived:
        """`build(spec)`, worked out once for this game."""
        known = vars(self)["_derived"]
        if build not in known:
            known[build] = build(self)
        return cast(Derived, known[build])

    def named_policies(self) -> Mapping[str, Callable[[str], Any]]:
        """The policies that the game supplies by name, each as a function from an agent to its policy."""
        return dict(self.game.policies())

    def state_name(self, state: Label) -> str:
        """A state as its author would write it."""
        return repr(state)

    # Agents and actions

    def seat(self, agent: str) -> int:
        return self.agents.index(check_choice("agent", agent, self.agents))

    def seats(self, agents: str | Sequence[str]) -> tuple[int, ...]:
        """Those of an agent or of several, in order."""
        if not (found := {self.seat(agent) for agent in ([agents] if isinstance(agents, str) else agents)}):
            raise ValueError("name at least one agent")
        return tuple(sorted(found))

    def names(self, seats: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.agents[seat] for seat in seats)

    def other_seats(self, seats: Collection[int]) -> tuple[int, ...]:
        return tuple(seat for seat in range(len(self.agents)) if seat not in seats)

    @cached_property
    def action_counts(self) -> tuple[int, ...]:
        return tuple(map(len, self.action_labels))

    @cached_property
    def moves(self) -> Moves:
        return Moves(self.action_counts, self.turn_taking)

    # Observations

    def labels(self, agent: str) -> Sequence[Label]:
        """An agent's observations, in the order of their indices."""
        raise TooLargeError(f"{self.name} has infinitely many observations, so they cannot be listed")

    def features(self, agent: str) -> Array:
        """(observations, width) float32, read-only."""
        raise TooLargeError(f"{self.name} has infinitely many observations, so they cannot be listed")

    def recalled_features(self, seat: int, observations: Array, records: Array) -> Array:
        """(n, width) where `features_recall`. A record has a digit for each own action plus 1, in base actions + 1."""
        raise NotImplementedError

    def masks(self, agent: str) -> Array:
        """(observations, actions) int8."""
        return self.masks_from_features((self.seat(agent),), self.features(agent)[:, None])[:, 0]

    def masks_from_features(self, seats: tuple[int, ...], features: Array) -> Array:
        """(n, seats, most actions) masks from (n, seats, width) features, for rules that encode their own."""
        return np.ones((*features.shape[:2], max(self.action_counts)), np.int8)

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
        joint = self.legal_tables().signals
        return len(set(self.observation_counts)) == 1 and bool((joint == joint[:, :1]).all())

    @cached_property
    def inputs_digest(self) -> str:
        """Tells apart games that show a network different things, or give its actions other meanings."""
        return digest(np.frombuffer(json.dumps(to_json(self._inputs())).encode(), np.uint8))

    def _inputs(self) -> Any:
        return type(self.game).__name__, {
            name: own for name, own in all_options(self.game).items() if name in self.shaping_options
        }

    def indices_of(self, agent: str, features: Array) -> Array:
        """(n,) observation indices, from (n, width) features of an agent, which may be padded."""
        known = vars(self)["_feature_indices"]
        zero = np.float32(0)  # adding it turns -0.0 into 0.0, whose bytes differ
        if agent not in known:
            known[agent] = {row.tobytes(): index for index, row in enumerate(self.features(agent) + zero)}
        indices = known[agent]
        rows = np.asarray(features, np.float32)[:, : self.feature_widths[self.seat(agent)]] + zero
        try:
            return np.array([indices[row.tobytes()] for row in rows], np.int64)
        except KeyError:
            raise ValueError(f"these features are not an observation of {agent} in {self.name}") from None

    def translate(self, features: Array, agent: str, other: str) -> Array:
        """An agent's (n, width) features as another has them, in a game where all share one observation."""
        return np.asarray(self.features(other)[self.indices_of(agent, features)])

    def state_features(self, states: Array) -> Array | None:
        """(n, width) from -1 to 1, for the simulator's state vectors; or None if agents' features give the state."""
        return None

    # The exact model

    def tables(self) -> Tables:
        """The sparse tables, built on first use. Raises a TooLargeError if they do not fit."""
        return self._tables

    @cached_property
    def _tables(self) -> Tables:
        return self._build_tables()

    def _build_tables(self) -> Tables:
        """A game that can tell that its tables will not fit raises before it builds anything."""
        raise TooLargeError(f"{self.name} has infinitely many states, so it has no tables")

    def legal_tables(self) -> BaseTables:
        """Tables with at least the rows of the legal moves."""
        return self.tables()

    def why_no_tables(self) -> str | None:
        """None if there are tables. A game that cannot even step without them raises instead."""
        try:
            self.tables()
        except TooLargeError as error:
            if self.compiled_rules is None and not self.is_tree_by_design:
                raise
            return str(error)
        return None

    # Who plays for whom

    @cached_property
    def reward_table(self) -> Array:
        """(reward ids, agents): expected rewards."""
        measures = (self.compiled_rules or self.legal_tables()).measures
        return np.asarray(measures @ self.reward_weights.T)

    @property
    def _reward_sizes(self) -> Array:
        return np.asarray(abs((self.compiled_rules or self.legal_tables()).measures) @ abs(self.reward_weights.T))

    @cached_property
    def sides(self) -> tuple[tuple[int, ...], ...]:
        """The seats, grouped by equal rewards."""
        return group_sides(self.reward_table, self._reward_sizes)

    @cached_property
    def is_zero_sum(self) -> bool:
        """Whether there are two sides, and at every step one's reward is a negative multiple of the other's."""
        if len(self.sides) != 2:
            return False
        (first, *_), (second, *_) = self.sides
        return are_opposed(self.reward_table[:, first], self.reward_table[:, second], self._reward_sizes[:, second])


class CompiledSpec(GameSpec):
    """For a game of ours with compiled rules, whose class states its own actions, measures and rewards."""

    def __init__(self, game: Any) -> None:
        stated = ("action_labels", "turn_taking", "measure_names", "reward_weights")
        super().__init__(game, **{name: getattr(game, name) for name in stated})


def own_spec(game: Any, quick: bool = False) -> GameSpec:
    """The spec of a `Game` object. Unless told to be quick, it looks for edits to the rules, and compiles anew."""
    spec = vars(game).get("_fasp_spec")
    if spec is None or (not quick and spec.is_stale()):
        spec = vars(game)["_fasp_spec"] = game._fasp_spec_class(game)
    return cast(GameSpec, spec)
