"""The units of work. Each is a pure function of its fields, so it gives the same result on any worker."""

import contextlib
import shlex
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fasp_envs as fasp
from fasp_agents.grading import is_quick_to_grade
from fasp_agents.leaderboard.entries import BUILT_IN, Assignment, Entry
from fasp_agents.leaderboard.outside import policy_from_bytes
from fasp_agents.leaderboard.protocol import SPARRING, Protocol, Task
from fasp_envs import PolicyLike
from fasp_envs.toolkit.basics import package_versions, to_json
from fasp_envs.toolkit.games import meet, row_agents, seat_everyone

FORMAT, FORMAT_VERSION = "fasp-result", 1
REPLAY_STEPS, CURVE_EPISODES = 40, 200
# What a curve may show, and the metric at which it then ends.
CURVES = {"value": "value", "exploitability": "exploitability", "return against random play": "against_random"}


class JobResult(NamedTuple):
    record: dict[str, Any]
    policy: bytes | None = None


@dataclass(frozen=True)
class Job:
    protocol: Protocol
    task: Task
    entry: Entry
    seeds: tuple[int, ...]

    @property
    def stem(self) -> str:
        raise NotImplementedError

    @property
    def path(self) -> Path:
        return Path(self.protocol.name, self.task.slug, self.entry.slug, f"{self.stem}.json")

    @property
    def steps(self) -> int:
        return round(min(self.protocol.steps(self.task) * self.entry.budget, self.entry.most_steps))

    @property
    def source(self) -> str:
        return self.entry.source

    def __str__(self) -> str:
        return f"{self.task.slug}, {self.entry.name}, {self.stem}"

    def run(self) -> JobResult:
        began = time.perf_counter()
        figures, policy = self._measure()
        command = ["fasp", "bench", *["--quick"] * self.protocol.quick, "--game", self.task.id]
        record = {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "protocol": self.protocol.name,
            "track": self.task.track,
            "game": self.task.spec.identity,
            "entry": self.entry.name,
            "kind": self.entry.kind,
            "source": self.source,
            "seeds": list(self.seeds),
            "steps": self.steps,
            "command": shlex.join([*command, *(self.entry.arguments or ("--entry", self.entry.name))]),
            **figures,
            "packages": package_versions(),
            "seconds": round(time.perf_counter() - began, 2),
        }
        return JobResult(record, policy)

    def _measure(self) -> tuple[dict[str, Any], bytes | None]:
        raise NotImplementedError

    def value(self, policies: PolicyLike, seed: int, episodes: int | None = None) -> tuple[float, bool]:
        """Exact wherever it can be, unless episodes are asked for."""
        result = self._meet(policies, policies, seed, episodes)
        return result.values[self.task.game.agents[0]], result.exact

    def _meet(self, row: PolicyLike, column: PolicyLike, seed: int, episodes: int | None) -> fasp.Evaluation:
        """A cell of `fasp.cross_play`, with the protocol's own seed."""
        game = self.task.game
        if episodes is None and (not self.task.spec.has_finite_observations or self.task.ranked_by == "lead"):
            episodes = self.protocol.episodes
        return meet(game, row, column, row_agents(game), horizon=self.task.horizon, episodes=episodes, seed=seed)

    def _against(self, own: Any, rival: Any, seed: int, episodes: int | None = None) -> float:
        """The mean over both sides."""
        first, second = (self.task.game.agents[side[0]] for side in self.task.spec.sides)
        cells = self._meet(own, rival, seed, episodes), self._meet(rival, own, seed, episodes)
        return (cells[0].values[first] + cells[1].values[second]) / 2


@dataclass(frozen=True)
class Training(Job):
    """Make one seed's policies, and grade them."""

    @property
    def stem(self) -> str:
        return f"seed-{self.seeds[0]}"

    def _measure(self) -> tuple[dict[str, Any], bytes | None]:
        game, (seed,), curve = self.task.game, self.seeds, []
        policies = self.entry.make(
            Assignment(game, seed, self.steps, lambda done, now: curve.append((done, self._progress(now))))
        )
        seated, metrics = seat_everyone(self.task.spec, policies), self._metrics(policies)
        figures: dict[str, Any] = {
            "type": "run",
            "centralised": any(policy.is_centralised for policy in seated),
            "sees_everything": any(policy.sees_state for policy in seated),
            "practice": self.entry.practice,
            "metrics": metrics,
            "curve": [*curve, (1.0, metrics[CURVES[self._curve_measures()]])] if curve else [],
            "curve_measures": self._curve_measures(),
            "replay": [],
        }
        if seed == 0:
            replay = fasp.replay(game, policies, steps=REPLAY_STEPS)
            figures |= {"replay": to_json(replay.states), "replay_rewards": to_json(replay.rewards)}
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.suppress(fasp.PolicyError),
        ):  # some are only code
            fasp.save_policy(
                path := Path(folder) / "policy.npz",
                game,
                policies,
                seed=seed,
                steps=self.steps,
                entry=self.entry.name,
            )
            return figures, path.read_bytes()
        return figures, None

    def _metrics(self, policies: PolicyLike) -> dict[str, Any]:
        task, game, (seed,) = self.task, self.task.game, self.seeds
        if task.ranked_by == "score":
            floor, top = _yardsticks(Job(self.protocol, task, BUILT_IN["Random"], ()))
            return dict(zip(("value", "exact"), self.value(policies, seed)), floor=floor, top=top)
        metrics: dict[str, Any] = {"against_random": self._against(policies, "random", seed), "exact": False}
        if task.ranked_by == "lead":
            leads = [metrics["against_random"], *(self._against(policies, rival, seed) for rival in SPARRING[1:])]
            return metrics | {"against_scripts": float(np.mean(leads))}
        grade = fasp.exploitability(game, policies)
        metrics |= {"exploitability": grade.lower, "upper": grade.upper, "exact": grade.exact}
        if task.track == "general-sum":
            return metrics | {"self_play": float(np.mean([*fasp.evaluate(game, policies).values.values()]))}
        has_optimum = "Optimal" in task.entries
        return metrics | {"against_equilibrium": self._against(policies, "optimal", seed) if has_optimum else None}

    def _curve_measures(self) -> str:
        if self.task.ranked_by == "score":
            return "value"
        is_exact = self.task.ranked_by == "exploitability" and is_quick_to_grade(self.task.game)
        is_exact = is_exact and not self.task.spec.features_recall  # where each grade takes seconds
        return "exploitability" if is_exact else "return against random play"

    def _progress(self, policies: PolicyLike) -> float:
        game, quantity = self.task.game, self._curve_measures()
        if quantity == "exploitability":
            return fasp.exploitability(game, policies).lower
        if quantity == "value":
            return self.value(policies, 0, None if self.task.spec.has_finite_observations else CURVE_EPISODES)[0]
        return self._against(policies, "random", 0, CURVE_EPISODES if self.task.spec.compiled_rules else None)


@cache
def _yardsticks(job: Job) -> tuple[float, float]:
    """The values that score 0 and 1. Each result holds them, so that its row needs no other."""
    return job.value("random", 0)[0], job.value(job.task.best, 0)[0]


@dataclass(frozen=True)
class _Meeting(Job):
    files: Mapping[tuple[str, int], bytes] = field(default_factory=dict, repr=False)

    def _policy(self, entry: Entry, seed: int) -> Any:
        if entry.kind == "reference":
            return entry.make(Assignment(self.task.game, seed, 0))
        if (entry.name, seed) not in self.files:
            raise FileNotFoundError(
                f"{entry.name} has no policy file for seed {seed}; delete its results to train it again"
            )
        return policy_from_bytes(self.files[entry.name, seed])


@dataclass(frozen=True)
class CrossPlay(_Meeting):
    """The first agent from one seed, and the rest from another."""

    stem = "cross-play"

    def _measure(self) -> tuple[dict[str, Any], bytes | None]:
        game, entry = self.task.game, self.entry
        episodes = None if self.task.spec.has_finite_observations else self.protocol.episodes // 4

        def cell(first: int, second: int) -> fasp.Evaluation:
            if entry.pair:
                return self._meet(team := entry.pair(game, first, second, self.steps), team, first, episodes)
            return self._meet(self._policy(entry, first), self._policy(entry, second), first, episodes)

        cells = [[cell(first, second) for second in self.seeds] for first in self.seeds]
        values = [[own.values[game.agents[0]] for own in row] for row in cells]
        return {"type": "cross-play", "values": values, "exact": all(own.exact for row in cells for own in row)}, None


@dataclass(frozen=True)
class MatchJob(_Meeting):
    """Two entries, seed against seed."""

    rival: Entry | None = None
    rival_seeds: Sequence[int] = ()

    @property
    def stem(self) -> str:
        return f"against-{self.rival and self.rival.slug}"

    @property
    def source(self) -> str:
        return self.entry.source + (self.rival.source if self.rival else "")

    def _measure(self) -> tuple[dict[str, Any], bytes | None]:
        assert self.rival is not None
        rounds = range(max(len(self.seeds), len(self.rival_seeds)))
        pairs = [(self.seeds[n % len(self.seeds)], self.rival_seeds[n % len(self.rival_seeds)]) for n in rounds]
        values = [
            self._against(self._policy(self.entry, own), self._policy(self.rival, other), n)
            for n, (own, other) in enumerate(pairs)
        ]
        return {"type": "match", "rival": self.rival.name, "values": values}, None
