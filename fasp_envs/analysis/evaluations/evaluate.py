"""`evaluate`, `occupancy` and `full_state_transitions`."""

from dataclasses import replace

from fasp_envs.analysis.evaluations.chain import MARKOV_CHAIN
from fasp_envs.analysis.evaluations.foreign import evaluate_foreign
from fasp_envs.analysis.evaluations.problem import Evaluation, EvaluationProblem
from fasp_envs.analysis.evaluations.sampling import SAMPLING
from fasp_envs.analysis.evaluations.tree import SEQUENCE_FORM
from fasp_envs.analysis.horizon import clock_of
from fasp_envs.analysis.method import run_first
from fasp_envs.analysis.occupancy import Occupancy, occupancy_of
from fasp_envs.analysis.profiles import seat_everyone
from fasp_envs.catalogue import spec_of
from fasp_envs.foreign.environment import ForeignEnv, Setting, setting_of
from fasp_envs.model.game import GameLike
from fasp_envs.model.tree import tree_of
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.solvers.criterion import Criterion
from fasp_envs.util.checks import check_integer
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Sparse

METHODS = (SEQUENCE_FORM, MARKOV_CHAIN, SAMPLING)


def evaluate(
    game: Setting,
    policies: PolicyLike,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    episodes: int | None = None,
    seed: int | None = 0,
) -> Evaluation:
    """Each agent's value from the start, E[Σ_t discount^t r_t], where t counts every step from 0, nature's too.

    It is exact, unless `episodes` is given or the game is too large, as it may be with its policies' memories.
    `max_cycles` plays no part; `episode_return` counts it.

    Args:
        game: a game, an id or a model file. Or any other PettingZoo parallel environment with discrete actions,
            which is sampled: by default for 200 whole episodes, without a discount.
        policies: a mapping from every agent to its policy, or one policy that may stand for all.
        discount: in place of the game's own.
        horizon: sum only this many steps.
        average: give the mean reward of a step, in the long run or over the horizon.
        episodes: sample this many. A game that is too large takes 2,000 by default.
        seed: for sampling.

    Returns:
        An `Evaluation`, with `.values` by agent.

    Raises:
        PolicyError: a policy is missing or does not fit; or it gives no probabilities, and `episodes` is not given.
        DivergenceError: an undiscounted sum has no finite value.
        ConvergenceError: a sampled long-run average has not settled.

    Example:
        >>> result = fasp.evaluate("KuhnPoker", "random")
        >>> round(result.values["player_0"], 9), result.exact
        (0.125, True)
    """
    if isinstance(spec := setting_of(game), ForeignEnv):
        return evaluate_foreign(spec, policies, Criterion.of(1, discount, horizon, average), episodes, seed)
    criterion = Criterion.of(spec.discount, discount, horizon, average)
    seated = seat_everyone(spec, policies, criterion)
    return evaluate_seated(EvaluationProblem(spec, seated, criterion, episodes, seed))


def evaluate_seated(problem: EvaluationProblem) -> Evaluation:
    return replace(run_first(METHODS, problem), centralised=any(policy.is_centralised for policy in problem.policies))


def episode_return(
    game: GameLike,
    policies: PolicyLike,
    *,
    max_cycles: int | None = None,
    episodes: int | None = None,
    seed: int | None = 0,
) -> Evaluation:
    """The mean episode return that a training log shows: the undiscounted sum until the game ends or is truncated.

    Args:
        game: a game, an id or a model file.
        policies: a mapping from every agent to its policy, or one policy that may stand for all.
        max_cycles: the environment's, if it was not the game's own.
        episodes: sample this many. By default it is exact, unless the game is too large.
        seed: for sampling.

    Returns:
        An `Evaluation`, with `.values` by agent.

    Raises:
        PolicyError: a policy is missing or does not fit.

    Example:
        >>> round(fasp.episode_return("Tiger", [[1, 0, 0]] * 3).values["player_0"], 9)  # it listens 100 times
        -100.0
    """
    spec = spec_of(game)
    clock = clock_of(spec, spec.max_cycles if max_cycles is None else check_integer("max_cycles", max_cycles, 1))
    problem = EvaluationProblem(spec, seat_everyone(spec, policies), Criterion(1.0), episodes, seed)
    turns = None if spec.compiled_rules else spec.legal_tables().turns
    if turns is None or not turns[:, -1].any():
        return evaluate_seated(problem._replace(criterion=Criterion(1.0, clock.steps)))
    is_never_cut = not tree_of(spec).obstacle and tree_of(spec).graph.depths.max() <= clock.steps
    return evaluate_seated(problem if is_never_cut else problem._replace(clock=clock))


def occupancy(
    game: GameLike,
    policies: PolicyLike,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
) -> Occupancy:
    """Solve once for where play goes, so that any measure or scenario can be valued afterwards.

    Args:
        game: a finite game, an id or a model file.
        policies: a mapping from every agent to its policy, or one policy that may stand for all.
        discount: in place of the game's own.
        horizon: count only this many steps.
        average: give each state's share of the steps, in the long run or over the horizon.

    Returns:
        An `Occupancy`, with `.states`, `.value(measure)` and `.values(scenario)`.

    Raises:
        PolicyError: a policy is missing, does not fit, or gives no probabilities.
        TooLargeError: the game's tables do not fit.

    Example:
        >>> round(fasp.occupancy("SyncSoccer", "random", horizon=1).value("red_possession"), 9)
        0.5
    """
    spec = spec_of(game)
    criterion = Criterion.of(spec.discount, discount, horizon, average)
    return occupancy_of(spec, seat_everyone(spec, policies, criterion), criterion)


def full_state_transitions(game: GameLike, policies: PolicyLike) -> Sparse:
    """The Markov chain that reactive policies induce: P(s' | s) = Σ_o Σ_a O(o | s) π(a | o) T(s' | s, a).

    Args:
        game: a finite game, an id or a model file.
        policies: a reactive policy for every agent.

    Returns:
        A scipy.sparse (states, states) array, in the order of `game.tables().states`.

    Raises:
        PolicyError: a policy has memory, is missing or does not fit.

    Example:
        >>> fasp.full_state_transitions("ShortCorridor", "random").toarray()[0]
        array([0.5, 0.5, 0. , 0. ])
    """
    seated = seat_everyone(spec := spec_of(game), policies)
    if any(policy.state_size for policy in seated):
        raise PolicyError("policies with memory induce no chain over the game's own states")
    return occupancy_of(spec, seated, Criterion(spec.discount)).chain.matrix
