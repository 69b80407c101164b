"""The FASP family as classes to write games with (Definitions 3, 5 and 6 of the FASP paper)."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from fasp_envs.model.game import Game
from fasp_envs.model.rule_spec import SimultaneousSpec, SingleAgentSpec, TurnTakingSpec, optional
from fasp_envs.model.scenarios import Scenario
from fasp_envs.stochastic.distributions import independent, uniform
from fasp_envs.tabular.agents import player_names
from fasp_envs.util.types import Label


class RuleGame(Game):
    """A game written as Python methods, which compile to tables on first use.

    Set `agents`, `actions` (one tuple, or a mapping from agent to tuple) and `initial` (a state or a
    distribution). States and observations are any hashable values. Each rule returns a plain value or a
    distribution.
    """

    rewards: Scenario | None = None

    if TYPE_CHECKING:
        actions: ClassVar[Any]
        initial: Any
        transition: Any
        transition_measures: Any

    @optional
    def observation(self, state: Label, agent: str) -> Label:
        """What an agent sees, drawn separately for each agent. By default, the state."""
        return state

    @optional
    def joint_observation(self, state: Label) -> Label:
        """A tuple of everyone's observations. Write this in place of `observation` to correlate them."""
        return independent(*(self.observation(state, agent) for agent in self.agents))

    def measures(self, state: Label) -> Any:
        """What arriving in a state measures: a number, or named numbers or scipy.stats distributions."""
        return {}

    def terminal(self, state: Label) -> bool:
        """Whether the game is over. By default it never is."""
        return False

    @optional
    def encode(self, observation: Label, agent: str) -> Iterable[float]:
        """An observation's features, if the default ones will not do."""
        raise NotImplementedError

    @optional
    def allowed(self, observation: Label, agent: str) -> Iterable[Label]:
        """The legal actions. No rule is called with another."""
        raise NotImplementedError


class FASP(RuleGame):
    """A Finite Analytic Stochastic Process: one agent in a finite world that it may see only in part, as in a POMDP.

    Set `actions` and `initial`, and write `transition(state, action)` and `measures(state)`. The other rules are
    optional. In each step the agent observes o ~ O(s) and takes an action a, the state becomes s' ~ T(s, a), and
    that transition is measured.

    Args:
        **options: values for the annotated attributes of the class, which include `discount` and `rewards`.

    Raises:
        ModelError: on first use, if a rule fails. It names the rule, the state and the action.

    Example:
        >>> class Ladder(fasp.FASP):
        ...     rungs: int = 3
        ...     actions, initial = ("climb", "rest"), 0
        ...     def transition(self, rung, action):
        ...         return min(rung + 1, self.rungs) if action == "climb" else rung
        ...     def measures(self, rung):
        ...         return rung == self.rungs
        >>> round(fasp.solve(Ladder(rungs=2, discount=0.5)).values["player_0"], 9)
        1.0
    """

    agents = player_names(1)
    _fasp_spec_class = SingleAgentSpec


class SMAFASP(RuleGame):
    """A Synchronous Multi-Agent FASP: all agents act at once, as in a partially observable stochastic game.

    Set `agents`, `actions` and `initial`, and write `transition(state, actions)`, which gets a tuple in the order
    of `agents`. Write `measures(state)` or `transition_measures(state, actions, next_state)` to pay them.

    Args:
        **options: values for the annotated attributes of the class, which include `discount` and `rewards`.

    Raises:
        ModelError: on first use, if a rule fails. It names the rule, the state and the actions.

    Example:
        >>> class Pennies(fasp.SMAFASP):
        ...     agents, actions, initial = ("even", "odd"), ("heads", "tails"), "table"
        ...     def transition(self, state, actions):
        ...         return state
        ...     def transition_measures(self, state, actions, next_state):
        ...         won = 1 if actions[0] == actions[1] else -1
        ...         return {"even": won, "odd": -won}
        >>> fasp.solve(Pennies()).policies["odd"]
        array([[0.5, 0.5]])
    """

    _fasp_spec_class = SimultaneousSpec


class AMAFASP(RuleGame):
    """An Asynchronous Multi-Agent FASP: one agent moves at a time, and the state says who.

    Set `agents`, `actions` and `initial`, and write `turn(state)` and `transition(state, agent, action)`. On
    nature's turn, `transition` gets `fasp.NATURE` as the agent and None as the action. The discount counts turns.

    Args:
        **options: values for the annotated attributes of the class, which include `discount` and `rewards`.

    Raises:
        ModelError: on first use, if a rule fails. It names the rule, the state, the mover and the action.

    Example:
        >>> class Nim(fasp.AMAFASP):
        ...     agents, actions, initial = ("first", "second"), (1, 2), (4, "first")
        ...     def turn(self, state):
        ...         return state[1]
        ...     def transition(self, state, agent, take):
        ...         return max(state[0] - take, 0), "second" if agent == "first" else "first"
        ...     def terminal(self, state):
        ...         return state[0] == 0
        ...     def measures(self, state):  # whoever took the last stone has won
        ...         return {agent: (state[0] == 0) * (-1 if agent == state[1] else 1) for agent in self.agents}
        >>> fasp.solve(Nim(discount=1)).values
        {'first': 1.0, 'second': -1.0}
    """

    _fasp_spec_class = TurnTakingSpec

    def turn(self, state: Label) -> Label:
        """Who moves: an agent, `fasp.NATURE`, or a distribution of them. By default, any agent equally."""
        return uniform(self.agents)
