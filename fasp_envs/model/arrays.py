"""Games from dense or sparse arrays."""

from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from fasp_envs.model.finite import TabularGame
from fasp_envs.model.game import Game
from fasp_envs.model.scenarios import Scenario
from fasp_envs.stochastic.maps import StochasticFunction
from fasp_envs.tabular.from_arrays import tables_from_arrays
from fasp_envs.util.types import Sparse

type MeasureArray = ArrayLike | StochasticFunction


def from_arrays(
    transitions: ArrayLike | Sparse,
    measures: MeasureArray | Mapping[str, MeasureArray],
    *,
    initial: int | ArrayLike = 0,
    actions: int | Sequence[int] | None = None,
    observations: Sequence[ArrayLike] | None = None,
    joint_observations: ArrayLike | None = None,
    turns: ArrayLike | None = None,
    terminal: ArrayLike | None = None,
    agents: Sequence[str] | None = None,
    rewards: Scenario | None = None,
    discount: float = 0.95,
) -> Game:
    """A game over S numbered states, for n agents with A1, ..., An actions.

    Args:
        transitions: (S, A1, ..., An, S) probabilities, or a scipy.sparse (S * moves, S) together with `actions`.
            With `turns` it is (S, A1 + ... + An, S), with one more move for nature if nature has turns.
        measures: an array, or a mapping from names to arrays. Shape (S,) measures the state reached,
            (S, A1, ..., An) the move, and the shape of `transitions` the transition. Any may be sparse.
            A `StochasticFunction` of the state reached is random.
        initial: a state, or (S,) probabilities.
        actions: each agent's number of actions. Sparse and turn-taking transitions need it.
        observations: for each agent, (S,) indices or (S, O) probabilities. By default, each sees the state.
        joint_observations: (S, O1, ..., On) probabilities, in place of `observations`, to correlate them.
        turns: (S, n) probabilities of having the turn, or (S, n + 1) with nature last. Without it, all move at once.
        terminal: (S,) flags, or a list of states.
        agents: their names; by default `player_0` and so on.
        rewards: a scenario. By default, measures that are named after the agents pay them, or all share one.
        discount: from 0 to 1.

    Returns:
        The game.

    Raises:
        ModelError: the shapes do not fit, or probabilities do not sum to 1. It names the state and the action.
        TooLargeError: the tables are past `fasp.limits`.

    Example:
        >>> stay_or_switch = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]  # state, action, next state
        >>> game = fasp.from_arrays(stay_or_switch, measures=[0, 1], discount=0.5)
        >>> round(fasp.solve(game).values["player_0"], 9)
        2.0
    """
    model = tables_from_arrays(
        transitions, measures, initial, actions, observations, joint_observations, turns, terminal, agents
    )
    return TabularGame(model=model, rewards=rewards, discount=discount)
