"""The FASP family as classes to write games with (Definitions 3, 5 and 6)."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from fasp_envs.model.calls import NATURE
from fasp_envs.model.distributions import independent, uniform
from fasp_envs.model.errors import ModelError
from fasp_envs.model.finite import Definition, FiniteGame, check_agents, player_names
from fasp_envs.model.game import Game
from fasp_envs.model.limits import limits
from fasp_envs.model.search import Compiler
from fasp_envs.model.types import Label, lazy


class RuleGame(FiniteGame):
    """A game written as Python methods, which compile to tables on first use.

    Set `agents`, `actions` (one tuple, or a mapping from agent to tuple) and `initial` (a state or a
    distribution). States and observations are any hashable values. Each rule returns a plain value or a
    distribution.
    """

    if TYPE_CHECKING:
        actions: ClassVar[Any]
        initial: Any
        transition: Any
        transition_measures: Any

    _roots: tuple[Label, ...] = ()

    def observation(self, state: Label, agent: str) -> Label:
        """What an agent sees, drawn separately for each agent. By default, the state."""
        return state

    def joint_observation(self, state: Label) -> Label:
        """A tuple of everyone's observations. Write this in place of `observation` to correlate them."""
        return independent(*(self.observation(state, agent) for agent in self.agents))

    def measures(self, state: Label) -> Any:
        """What arriving in a state measures: a number, or named numbers or scipy.stats distributions."""
        return {}

    def terminal(self, state: Label) -> bool:
        return False

    def encode(self, observation: Label, agent: str) -> Iterable[float]:
        """An observation's features, if the default ones will not do."""
        raise NotImplementedError

    def allowed(self, observation: Label, agent: str) -> Iterable[Label]:
        """The actions to advise in a mask. Rules must still say what every action does."""
        raise NotImplementedError

    def defines(self, rule: str) -> bool:
        """Whether the game's author wrote this optional rule."""
        return getattr(type(self), rule, None) is not getattr(RuleGame, rule, None)

    def move_arguments(self) -> list[tuple[Any, ...]]:
        """What `transition` takes after the state, for each move."""
        raise NotImplementedError

    @lazy
    def action_labels(self) -> tuple[Sequence[Label], ...]:
        for name in ("agents", "actions", "initial", "transition"):
            if not hasattr(self, name):
                raise ModelError(f"{self.name} must define `{name}`")
        agents = check_agents(self.agents)
        each = self.actions if isinstance(self.actions, Mapping) else dict.fromkeys(agents, self.actions)
        if set(each) != set(agents):
            raise ModelError(f"{self.name}.actions must name the agents {agents}, not {tuple(each)}")
        for given in each.values():
            if isinstance(given, str) or not isinstance(given, Sequence) or not 0 < len(given) == len(set(given)):
                raise ModelError(f"{self.name}.actions must be a tuple of different actions, not {given!r}")
        return tuple(tuple(each[agent]) for agent in agents)

    @cached_property
    def _definition(self) -> Definition:
        limits.check("rule_states", self.moves.count, f"{self.name} has {{}} joint actions")
        return Compiler(self).compile(self._roots)

    def covering(self, states: Sequence[Label]) -> Game:
        wider = self.replace()
        vars(wider)["_roots"] = (*self._roots, *states)
        return wider


class FASP(RuleGame):
    """One agent. Write `transition(state, action)`."""

    agents = player_names(1)

    def move_arguments(self) -> list[tuple[Any, ...]]:
        if len(self.agents) != 1:
            raise ModelError(f"a FASP has one agent; make {self.name} an SMAFASP or an AMAFASP")
        return [(action,) for action in self.action_labels[0]]


class SMAFASP(RuleGame):
    """Agents act at once. Write `transition(state, actions)`, which gets a tuple in the order of `agents`."""

    def move_arguments(self) -> list[tuple[Any, ...]]:
        return [(actions,) for actions in itertools.product(*self.action_labels)]


class AMAFASP(RuleGame):
    """Agents take turns. Write `turn(state)` and `transition(state, agent, action)`.

    On nature's turn, `transition` gets `fasp.NATURE` as the agent and None as the action.
    """

    turn_taking = True

    def turn(self, state: Label) -> Label:
        """Who moves: an agent, `fasp.NATURE`, or a distribution of them. By default, any agent equally."""
        return uniform(self.agents)

    def move_arguments(self) -> list[tuple[Any, ...]]:
        own = zip(self.agents, self.action_labels)
        return [*((agent, action) for agent, actions in own for action in actions), (NATURE, None)]
