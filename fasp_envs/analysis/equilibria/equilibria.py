"""`equilibria`."""

from typing import Literal

from fasp_envs.analysis.equilibria.one_shot import OneShot
from fasp_envs.analysis.equilibria.problem import Equilibrium, EquilibriumProblem
from fasp_envs.analysis.equilibria.stationary import METHODS
from fasp_envs.analysis.method import run_first
from fasp_envs.catalogue import spec_of
from fasp_envs.model.game import GameLike
from fasp_envs.solvers.effort import Effort
from fasp_envs.util.checks import check_choice

CONCEPTS = ("nash", "correlated", "coarse")


def equilibria(
    game: GameLike, concept: Literal["nash", "correlated", "coarse"] = "nash", *, seconds: float | None = None
) -> list[Equilibrium]:
    """Equilibria of a game with any rewards. Each is certified by what an agent could gain by deviating alone.

    A game is *one-shot* if only one state matters, as in `repeated_game` without memory. With two agents, all its
    Nash equilibria are listed, the best in sum first. Where ties make them infinitely many, those listed are the
    corners of their sets. Any other fully observed game gets one stationary Nash equilibrium, and may have more.

    Args:
        game: a finite game, an id or a model file.
        concept: in a one-shot game, "correlated" or "coarse" gives the correlated or the coarse correlated
            equilibrium with the largest sum of values.
        seconds: look for a stationary equilibrium for this long. By default the effort is a fixed amount of work.

    Returns:
        A list of `Equilibrium`, each with `.policies` and `.values` by agent.

    Raises:
        ValueError: the game is not one-shot and the concept needs that, or it is not fully observed.
        TooLargeError: its tables do not fit, or two agents have over 30 actions in all in a one-shot game.
        ConvergenceError: no equilibrium was reached or certified.

    Example:
        >>> chicken = np.array([[6, 2], [7, 0]])
        >>> game = fasp.repeated_game(chicken, chicken.T, discount=0)
        >>> [round(sum(own.values.values()), 2) for own in fasp.equilibria(game)]
        [9.33, 9.0, 9.0]
        >>> fasp.equilibria(game, "correlated")[0].distribution
        array([[0.5 , 0.25],
               [0.25, 0.  ]])
    """
    check_choice("concept", concept, CONCEPTS)
    problem = EquilibriumProblem(spec := spec_of(game), Effort.of(None, seconds))
    spec.legal_tables()  # a game that is too large is refused before anything else
    if (state := problem.only_state) is not None and concept != "nash":
        return [OneShot(problem, state).correlated(is_coarse=concept == "coarse")]
    if concept != "nash":
        raise ValueError(f"concept={concept!r} needs a one-shot game, and in {spec.name} more than one state matters")
    if state is not None and len(spec.agents) == 2:
        return OneShot(problem, state).nash()
    return [run_first(METHODS, problem)]
