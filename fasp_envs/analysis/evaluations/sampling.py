"""Monte-Carlo values, for games without tables and for policies without probabilities."""

import math
from itertools import islice

import numpy as np
from scipy.special import stdtrit

from fasp_envs.analysis.evaluations.problem import Evaluation, EvaluationProblem
from fasp_envs.analysis.method import Method
from fasp_envs.simulation.rollouts import rollout
from fasp_envs.util.checks import check_integer
from fasp_envs.util.errors import DivergenceError
from fasp_envs.util.types import Array

DEFAULT_EPISODES = 2000
NEGLIGIBLE = 1e-6  # a discounted episode stops once the discount falls to this
LONG_RUN = 2000  # steps, for an average without a horizon
LONGEST_EPISODE = 20_000


def _run(problem: EvaluationProblem) -> Evaluation:
    spec, totals = problem.spec, _sample_measures(problem)
    returns = dict(zip(spec.agents, spec.reward_weights @ totals.T))
    return Evaluation(
        {agent: float(own.mean()) for agent, own in returns.items()},
        dict(zip(spec.measure_names, totals.mean(0).tolist())),
        {agent: _interval(own) for agent, own in returns.items()},
        len(totals),
        exact=False,
    )


def _sample_measures(problem: EvaluationProblem) -> Array:
    """(episodes, measures): each episode's weighted sums."""
    spec, policies, criterion, episodes, seed = problem
    discount, steps = criterion.discount, criterion.horizon
    if steps is None:
        fading = math.ceil(math.log(NEGLIGIBLE) / math.log(max(discount, NEGLIGIBLE))) if discount < 1 else 0
        steps = LONG_RUN if criterion.average else fading or LONGEST_EPISODE + 1
    episodes = check_integer("episodes", DEFAULT_EPISODES if episodes is None else episodes, 2)
    totals = np.zeros((episodes, len(spec.measure_names)))
    for step, turn in enumerate(islice(rollout(spec, policies, episodes, seed), 1, steps + 1)):
        if criterion.is_endless and step == LONGEST_EPISODE:
            raise DivergenceError(f"an episode went on for {step:,} steps; give a discount below 1, or a horizon")
        totals += discount**step * turn.measures
    return totals / steps if criterion.average else totals


def _interval(samples: Array) -> tuple[float, float]:
    """Student's 95% interval for the mean."""
    margin = stdtrit(len(samples) - 1, 0.975) * samples.std(ddof=1) / math.sqrt(len(samples))
    return float(samples.mean() - margin), float(samples.mean() + margin)


SAMPLING = Method("sampling", lambda problem: None, _run)
