"""The base class of every game, as authors and users see it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

from fasp_envs.model.options import all_options, given_options, id_of, option_annotations, set_options, with_options
from fasp_envs.model.spec import GameSpec, own_spec
from fasp_envs.tabular.tables import Tables
from fasp_envs.util.checks import check_choice, check_number
from fasp_envs.util.serialise import to_json
from fasp_envs.util.types import Array, FilePath, Label, lazy


def _from_spec(name: str, doc: str) -> Any:
    """An attribute that shows a field of the spec. An author may reuse its name, since the engine never reads it."""
    attribute = cached_property(lambda game: getattr(own_spec(game), name))
    attribute.__doc__ = doc
    return attribute


class Game:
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

    @lazy
    def options(self) -> dict[str, Any]:
        """Every option's value, as a copy."""
        return all_options(self)

    def seat(self, agent: str) -> int:
        """An agent's index in `agents`."""
        return self.agents.index(check_choice("agent", agent, self.agents))

    def labels(self, agent: str) -> Sequence[Label]:
        """An agent's observations as ordinary values, in the order of their indices and of a policy's rows."""
        return own_spec(self).labels(agent)

    def features(self, agent: str) -> Array:
        """(observations, width) float32, read-only: what a network sees for each of an agent's observations."""
        return own_spec(self).features(agent)

    def masks(self, agent: str) -> Array:
        """(observations, actions) int8: the action mask for each of an agent's observations."""
        return own_spec(self).masks(agent)

    def tables(self) -> Tables:
        """The read-only sparse model, built on first use. Raises a TooLargeError if it does not fit."""
        return own_spec(self).tables()

    @cached_property
    def _fasp_spec(self) -> GameSpec:
        return type(self)._fasp_spec_class(self)

    def __setattr__(self, name: str, value: Any) -> None:
        kind: type = type(self)
        if name in option_annotations(kind):
            raise AttributeError(f"a game never changes; use game.replace({name}=...)")
        super().__setattr__(name, value)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what can be worked out again."""
        given = given_options(self)
        return {
            name: value
            for name, value in vars(self).items()
            if name in given or not isinstance(getattr(type(self), name, None), cached_property)
        }

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={to_json(value)!r}" for name, value in given_options(self).items())
        return f"{id_of(self) or type(self).__name__}({given})"


GameLike: TypeAlias = Game | type[Game] | FilePath  # a string is an id, a short name or a model file
