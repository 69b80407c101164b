"""How close self-play gets to the equilibrium.

Exact exploitability on SyncSoccer, where uniform play scores 0.858. Figures are medians over seeds, with 95%
intervals from their order statistics. Each run has one core, and runs share the machine's cores.

The neural rows are one SB3 PPO network that plays both seats. The entropy bonus falls geometrically, and weights are
averaged over the last 30% of training. The default of `fasp train ppo` ends at a lower bonus, and reaches it after 60%
of training. It also has a wider, steeper first layer, λ = 0.2, larger minibatches and a KL penalty. These were chosen
on seed 100; the seeds here start at 0.

The KL penalty pulls toward a copy of the network that moves 3% of the way to it at each rollout. That stops the two
seats from circling the equilibrium, but it also slows the policy, which then takes about 170 rollouts to follow a
change of the bonus. Three million steps are 183 rollouts. So where the bonus is high, and falls until the very end, the
penalty leaves the policy too random, as its entropy shows; a copy that follows sooner removes most of that harm. The
default gives the policy time to catch up, and there the penalty halves exploitability. `anchor=None` drops it.

The tabular learners see only sampled play. The empirical model counts transitions, trying uncertain moves most,
and solves the game that the counts describe.
"""

import time
from typing import Any

import numpy as np
from scipy.special import entr

import fasp_envs as fasp
from fasp_agents.experiments import Results, Tracker
from fasp_agents.extras import require
from fasp_agents.learning.empirical import EmpiricalModel
from fasp_agents.learning.tabular import MinimaxQ
from fasp_agents.reports import Table, median_spread

SEEDS, GAME = 6, "fasp/SyncSoccer-v0"
PLAIN: dict[str, Any] = {"steps": 3_000_000, "anchor": None, "average_from": 1, "final_rate": 0, "network": [64, 64]}
PLAIN |= {"sharpness": 1, "batch_size": 2048, "n_epochs": 2, "gae_lambda": 0.8}
SCHEDULED = PLAIN | {"entropy": [0.3, 0.04], "entropy_span": 1}
AVERAGED = SCHEDULED | {"average_from": 0.7, "final_rate": 0.3}
NEURAL: dict[str, dict[str, Any]] = {
    "PPO without an entropy bonus": PLAIN | {"entropy": [1e-12, 1e-12]},
    "With entropy from 0.3 to 0.04": SCHEDULED,
    "The same, and weight averaging": AVERAGED,
    "The same, and a KL penalty": AVERAGED | {"anchor": [4, 0.03]},
    "The same, whose copy moves 15% of the way": AVERAGED | {"anchor": [4, 0.15]},
    "The default, without its KL penalty": {"steps": 4_000_000, "anchor": None},
    "The default": {"steps": 4_000_000},
    "The default, for longer": {"steps": 12_000_000},
}
TABULAR: dict[str, tuple[Any, int]] = {
    "Minimax-Q": (MinimaxQ, 10**6),
    "Empirical model": (EmpiricalModel, 10**7),
    "Empirical model, for longer": (EmpiricalModel, 6 * 10**8),
}


def run(seeds: int, track: Tracker) -> Results:
    require("sb3")
    require("leaderboard")
    from fasp_agents.parallel import parallel_map

    jobs = [(name, seed) for name in (*NEURAL, *TABULAR) for seed in range(seeds)]
    futures = dict(pair for pair, _ in zip(parallel_map(_run_one, jobs, -1), track(jobs), strict=True))
    finished = [futures[number].result() for number in range(len(jobs))]
    rows = [
        [
            name,
            f"{own[0, 2]:,.0f}",
            median_spread(own[:, 0]).text(4),
            f"{np.median(own[:, 3]):.2f}",
            f"{np.median(own[:, 1]):.0f}",
        ]
        for name, own in zip((*NEURAL, *TABULAR), np.reshape(finished, (-1, seeds, 4)))
    ]
    return Results([Table(f"{seeds} seeds", ["Learner", "Steps", "Exploitability", "Mean entropy", "Seconds"], rows)])


def _run_one(name: str, seed: int) -> tuple[float, float, int, float]:
    from fasp_agents.sb3 import train

    began = time.perf_counter()
    if name in NEURAL:
        policies, steps = train("ppo", GAME, seed=seed, **NEURAL[name]).models, NEURAL[name]["steps"]
    else:
        kind, steps = TABULAR[name]
        policies = kind(GAME, seed=seed).learn(steps).policies
    grade, seconds = fasp.exploitability(GAME, policies).upper, time.perf_counter() - began
    return grade, seconds, steps, entr(fasp.policy_table(GAME, policies, "red_0")).sum(1).mean()
