"""The base class of every game, as authors and users see it."""

import inspect
from abc import ABCMeta
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from fasp_envs.model.options import all_options, given_options, id_of, option_annotations, set_options, with_options
from fasp_envs.model.spec import GameSpec, own_spec
from fasp_envs.tabular.tables import Tables
from fasp_envs.util.checks import check_choice, check_number
from fasp_envs.util.display import Displayed
from fasp_envs.util.serialise import to_json
from fasp_envs.util.signatures import signature_of
from fasp_envs.util.types import Array, FilePath, Label, lazy


class _Computed:
    """A read-only attribute. Unlike with a property, an author may reuse its name, since the engine never reads it."""

    def __init__(self, read: Callable[[Any], Any], doc: str) -> None:
        self.read, self.__doc__ = read, doc

    def __get__(self, game: Any, kind: Any = None) -> Any:
        return self if game is None else self.read(game)


def _from_spec(name: str, doc: str) -> Any:
    return _Computed(lambda game: getattr(own_spec(game, quick=True), name), doc)


class _GameType(ABCMeta):
    """Records what a game was made from, once its author's constructor has run. From then on it is frozen."""

    @property
    def __signature__(cls) -> inspect.Signature:
        """What `help` shows, which would otherwise be that of `__call__`."""
        return signature_of(partial(cls.__init__, None))  # type: ignore[misc]

    def __call__(cls, *positional: Any, **named: Any) -> Any:
        game = super().__call__(*positional, **named)
        if "_fasp_given" not in vars(game):
            Game.__init__(game)
        check_number("discount", game.discount, 0, 1)
        vars(game)["_fasp_arguments"] = positional, named
        return game


class Game(Displayed, metaclass=_GameType):
    """A game with its options chosen. It never changes.

    Get one from `fasp.game`, `fasp.load` or `fasp.from_arrays`, or write one as a `FASP`, an `SMAFASP` or an
    `AMAFASP`. The annotated attributes of its class are its options.

    Args:
        **options: values for any of the options, such as `discount`.

    Attributes:
        agents: their names. An agent's index here is its *seat*.
        discount: the factor on each later step's reward, from 0 to 1.
        max_cycles: the rounds after which an environment truncates an episode, unless it is told otherwise.

    Raises:
        ValueError: an option is unknown, missing or impossible.

    Example:
        >>> game = fasp.game("SyncSoccer", rows=2, cols=4)
        >>> game.agents, game.action_labels[0], game.features("red_0").shape
        (('red_0', 'blue_0'), ('north', 'south', 'east', 'west', 'hold'), (114, 8))
    """

    discount: float = 0.95

    if TYPE_CHECKING:  # real annotations would make these options
        agents: tuple[str, ...]
        max_cycles: int

    _fasp_spec_class: ClassVar[type[GameSpec]]

    max_cycles = 100
    options = _Computed(all_options, "Every option's value, as a copy.")
    turn_taking = _from_spec("turn_taking", "Whether agents move one at a time, and not all at once.")
    action_labels = _from_spec("action_labels", "For each seat, its actions in the order of their indices.")
    action_counts = _from_spec("action_counts", "For each seat, its number of actions.")
    observation_counts = _from_spec("observation_counts", "For each seat, its number of observations.")
    measure_names = _from_spec("measure_names", "The names of the K things that a transition measures.")
    reward_weights = _from_spec("reward_weights", "(agents, K): each agent's reward for a unit of each measure.")

    def __init__(self, **options: Any) -> None:
        set_options(self, options)
        check_number("discount", self.discount, 0, 1)
        self.check()

    def check(self) -> None:
        """Write this to raise a ValueError if the options are impossible."""

    def policies(self) -> Mapping[str, Callable[[str], Any]]:
        """Write this to offer policies by name. Each is a function from an agent to that agent's policy."""
        return {}

    def replace(self, **options: Any) -> Self:
        """A new game like this one, with these options changed."""
        return with_options(self, **options)

    @lazy
    def id(self) -> str | None:
        """The id that it was made from, if any."""
        return id_of(self)

    def seat(self, agent: str) -> int:
        """An agent's index in `agents`."""
        return self.agents.index(check_choice("agent", agent, self.agents))

    def labels(self, agent: str) -> Sequence[Label]:
        """An agent's observations as ordinary values, in the order of their indices and of a policy's rows."""
        return own_spec(self, quick=True).labels(agent)

    def features(self, agent: str) -> Array:
        """(observations, width) float32, read-only: what a network sees for each of an agent's observations."""
        return own_spec(self, quick=True).features(agent)

    def masks(self, agent: str) -> Array:
        """(observations, actions) int8: the action mask for each of an agent's observations."""
        return own_spec(self, quick=True).masks(agent)

    def information_sets(self, agent: str) -> int:
        """How many histories of its own observations and actions an agent can act on, in a game that always ends."""
        from fasp_envs.model.tree import tree_of

        spec = own_spec(self)
        if reason := tree_of(spec).obstacle:
            raise ValueError(f"{spec.name} has no information sets to count: {reason}")
        return tree_of(spec).information(spec.seat(agent)).count

    def tables(self) -> Tables:
        """The read-only sparse model, built on first use. Raises a TooLargeError if it does not fit."""
        return own_spec(self).tables()

    def __setattr__(self, name: str, value: Any) -> None:
        kind: type = type(self)
        if "_fasp_arguments" not in vars(self):
            super().__setattr__(name, value)
        elif name in option_annotations(kind):
            raise AttributeError(f"a game never changes; use game.replace({name}=...)")
        else:
            raise AttributeError(
                f"a game never changes, so {name} cannot be set; set it in a subclass, or as an option"
            )

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a game never changes, so {name} cannot be deleted")

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what can be worked out again."""
        given = given_options(self)
        return {
            name: value
            for name, value in vars(self).items()
            if name in given
            or not (name == "_fasp_spec" or isinstance(getattr(type(self), name, None), cached_property))
        }

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={to_json(value)!r}" for name, value in given_options(self).items())
        return f"{id_of(self) or type(self).__name__}({given})"


class SpielGame(Protocol):
    """A `pyspiel.Game`."""

    def new_initial_state(self) -> Any: ...


type GameLike = Game | type[Game] | FilePath | SpielGame  # a string is an id, a short name or a model file
