"""Monte-Carlo values in an environment that is not ours."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from fasp_envs.analysis.evaluations.problem import Evaluation
from fasp_envs.analysis.evaluations.sampling import Sample, check_length, sampled_values, steps_to_play
from fasp_envs.foreign.environment import Episodes, ForeignEnv
from fasp_envs.foreign.policies import Predicting, Reactive, seat_foreign
from fasp_envs.solvers.criterion import Criterion
from fasp_envs.util.checks import check_integer
from fasp_envs.util.progress import progress
from fasp_envs.util.types import Array

DEFAULT_EPISODES = 200  # they are played one at a time


def evaluate_foreign(
    env: ForeignEnv, policies: Any, criterion: Criterion, episodes: int | None, seed: int | None
) -> Evaluation:
    """Each episode has a seed of its own, so that other policies meet the same starts."""
    episodes = check_integer("episodes", DEFAULT_EPISODES if episodes is None else episodes, 2)
    if criterion.average and criterion.horizon is None:
        raise ValueError(f"an average in {env.name} needs a horizon")
    seated, steps = [seat_foreign(env, policies, seat) for seat in range(len(env.agents))], steps_to_play(criterion)
    totals: list[Array] = []
    extremes, weight, tail = [], 0.0, 0.0
    with progress(f"Sampling {env.name}") as report:
        for generator in np.random.default_rng(seed).spawn(episodes):
            report(len(totals), episodes)
            play = Episodes(env.env, int(generator.integers(2**31)))
            paid = list(islice(_rewards(env, play, seated, generator, is_bounded=steps is not None), steps))
            rewards = np.array(paid or [[0] * len(seated)], float)
            if not np.isfinite(rewards).all():
                raise ValueError(f"{env.name} paid a reward that is NaN or infinite")
            weights = criterion.step_weight * criterion.discount ** np.arange(len(rewards))
            totals.append(weights @ rewards)
            extremes += [rewards.min(0), rewards.max(0)]
            weight = max(weight, weights.sum())
            if play.observations and criterion.horizon is None:
                tail += criterion.discount ** len(rewards) / (1 - criterion.discount) / episodes
    sample = Sample(np.array(totals), weight, tail)
    found = sampled_values(env.agents, sample.totals.T, np.array(extremes), sample)
    return replace(found, method="sampling", reason=f"{env.name} has no exact model")


def _rewards(
    env: ForeignEnv,
    play: Episodes,
    seated: Sequence[Reactive | Predicting],
    generator: np.random.Generator,
    is_bounded: bool,
) -> Iterator[list[float]]:
    """Every agent's, at each step of one episode."""
    for policy in seated:
        policy.begin(generator)
    step = 0
    while play.observations:
        check_length(step := step + (not is_bounded))
        actions: dict[str, int | None] = dict.fromkeys(env.agents)
        for seat in (acting := [*map(env.agents.index, play.observations)]):
            agent = env.agents[seat]
            mask = env.mask(seat, seen := play.observations[agent], play.infos.get(agent))
            actions[agent] = env.firsts[seat] + seated[seat].act(seen, mask, generator)
        for seat in acting:
            seated[seat].hear(actions)
        paid = play.step(actions, resets=False).rewards
        yield [paid.get(agent, 0) for agent in env.agents]
