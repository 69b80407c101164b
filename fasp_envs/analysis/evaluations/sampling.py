"""Monte-Carlo values, for games without tables and for policies without probabilities."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fasp_envs.analysis.evaluations.problem import Evaluation, EvaluationProblem
from fasp_envs.analysis.method import Method
from fasp_envs.simulation.rollouts import rollout
from fasp_envs.solvers.criterion import Criterion
from fasp_envs.util.checks import check_integer
from fasp_envs.util.errors import ConvergenceError, DivergenceError
from fasp_envs.util.types import Array

DEFAULT_EPISODES = 2000
NEGLIGIBLE = 1e-6  # a discounted episode stops once the discount falls to this
BURN_IN, WINDOW = 500, 750  # steps; a long-run average is that of two windows, which must agree
LONGEST_EPISODE = 20_000
RARE = -math.log(0.025)  # what none of n episodes shows may still have a probability of RARE / n


class Sample(NamedTuple):
    totals: Array  # (episodes, measures): each episode's weighted sums
    weight: float  # the sum of the weights of the steps that were played
    tail: float  # the mean of that over the steps that were cut off


def _run(problem: EvaluationProblem) -> Evaluation:
    spec, criterion = problem.spec, problem.criterion
    episodes = check_integer("episodes", DEFAULT_EPISODES if problem.episodes is None else problem.episodes, 2)
    is_long_run = criterion.average and criterion.horizon is None
    sample = (_long_run if is_long_run else _sums)(problem, episodes)
    found = sampled_values(spec.agents, spec.reward_weights @ sample.totals.T, spec.reward_table, sample)
    return replace(found, measures=dict(zip(spec.measure_names, sample.totals.mean(0).tolist())))


def sampled_values(agents: Sequence[str], returns: Array, rewards: Array, sample: Sample) -> Evaluation:
    """From (agents, episodes) returns, and the (n, agents) rewards that a step may pay."""
    episodes = returns.shape[1]
    return Evaluation(
        dict(zip(agents, returns.mean(1).tolist())),
        {},
        dict(zip(agents, (_interval(*own, sample) for own in zip(returns, rewards.T)))),
        episodes,
        standard_errors=dict(zip(agents, (returns.std(1, ddof=1) / math.sqrt(episodes)).tolist())),
        exact=False,
    )


def steps_to_play(criterion: Criterion) -> int | None:
    """None is until the episode ends."""
    if criterion.horizon is None and criterion.discount < 1:
        return math.ceil(math.log(NEGLIGIBLE) / math.log(max(criterion.discount, NEGLIGIBLE)))
    return criterion.horizon


def check_length(step: int) -> None:
    if step == LONGEST_EPISODE:
        raise DivergenceError(f"an episode went on for {step:,} steps; give a discount below 1, or a horizon")


def _sums(problem: EvaluationProblem, episodes: int) -> Sample:
    spec, policies, criterion, _, seed, clock = problem
    discount, steps = criterion.discount, steps_to_play(criterion)
    turns = rollout(spec, policies, episodes, seed, clock and clock.steps // len(spec.agents))
    totals, weight, next_weight = np.zeros_like((turn := next(turns)).measures), 0.0, criterion.step_weight
    for step, turn in enumerate(islice(turns, steps)):
        if steps is None and clock is None:
            check_length(step)
        totals += next_weight * turn.measures
        weight, next_weight = weight + next_weight, next_weight * discount
    is_cut = criterion.horizon is None and discount < 1
    return Sample(totals, weight, next_weight / (1 - discount) * turn.playing().mean() if is_cut else 0.0)


def _long_run(problem: EvaluationProblem, episodes: int) -> Sample:
    """The windows are tapered, so that a cycle which does not fit into them leaves almost no error."""
    turns = rollout(problem.spec, problem.policies, episodes, problem.seed)
    windows, taper = np.zeros((2, *(turn := next(turns)).measures.shape)), np.hanning(WINDOW + 2)[1:-1]
    taper, playing = taper / taper.sum(), 0
    for step, turn in enumerate(islice(turns, BURN_IN + 2 * WINDOW), -BURN_IN):
        if step >= 0:
            windows[step // WINDOW] += taper[step % WINDOW] * turn.measures
        playing = playing if step else turn.playing().sum()
    if not turn.playing().any():  # nothing is paid after the end
        return Sample(np.zeros_like(windows[0]), 1.0, 0.0)
    drift = (windows[1] - windows[0]) @ problem.spec.reward_weights.T
    allowed = 5 * drift.std(0, ddof=1) / math.sqrt(episodes) + 1e-4 * np.ptp(problem.spec.reward_table, axis=0)
    if turn.playing().sum() < playing or (episodes >= 30 and (abs(drift.mean(0)) > allowed).any()):
        raise ConvergenceError("play has not settled, so its long-run average cannot be sampled; give a horizon")
    return Sample(windows.mean(0), 1.0, 0.0)


def _interval(returns: Array, rewards: Array, sample: Sample) -> tuple[float, float]:
    """Student's 95% interval, widened for an outcome too rare to have been drawn, and for the steps cut off."""
    count, mean = len(returns), returns.mean()
    margin = stdtrit(count - 1, 0.975) * returns.std(ddof=1) / math.sqrt(count)
    least, most = min(rewards.min() * sample.weight, returns.min()), max(rewards.max() * sample.weight, returns.max())
    share = min(RARE / count, 1)
    low = mean - margin - share * (mean - least) + sample.tail * rewards.min()
    return float(low), float(mean + margin + share * (most - mean) + sample.tail * rewards.max())


SAMPLING = Method("sampling", lambda problem: None, _run)
