"""What can take a row: references, our learners, and outside policies or training functions."""

import hashlib
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import fasp_agents
import fasp_envs as fasp
from fasp_agents.leaderboard.protocol import CURVE_POINTS
from fasp_agents.learning.navigation import PRACTICE, RANDOM_STEPS, learned_values
from fasp_envs import Game
from fasp_envs.toolkit.games import UniformForm, spec_of

NAME_LIMIT, CFR_ITERATIONS = 200, 1000
YARDSTICK = UniformForm(is_legal=False)  # the protocol's random play, which tries soccer's masked pass too


class Assignment(NamedTuple):
    game: Game
    seed: int
    steps: int
    checkpoint: Callable[[float, Any], None] = lambda progress, policies: None


@dataclass(frozen=True)
class Entry:
    name: str
    kind: str  # "reference", "learned" or "outside"
    make: Callable[[Assignment], Any]
    budget: float = 1  # its steps, as a multiple of the task's
    most_steps: float = math.inf
    needs_sb3: bool = False
    pair: Callable[[Game, int, int, int], Any] | None = None  # a team from two seeds, if no file can hold its members
    arguments: tuple[str, ...] = ()  # an outside entry's part of the command
    source: str = ""  # a digest of what an outside entry came from

    @property
    def slug(self) -> str:
        return slug_of(self.name, self.kind == "outside")


def slug_of(name: str, is_outside: bool) -> str:
    """A safe folder name, whatever an entry is called."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40]
    return f"outside-{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}" if is_outside else plain


def _named(name: str, run: Assignment) -> Any:
    return YARDSTICK if name == "random" else name


def _best_reactive(run: Assignment) -> Any:
    return fasp.optimise(run.game, seed=run.seed).policies


def _cfr(run: Assignment) -> Any:
    return fasp_agents.CFR(run.game).learn(CFR_ITERATIONS).policies


def _neural(algorithm: str, mode: str, run: Assignment, **settings: Any) -> Any:
    from fasp_agents.sb3 import train

    passed = [0]

    def watch(progress: float, models: Any) -> None:
        if progress * CURVE_POINTS >= passed[0] + 1:
            passed[0] = int(progress * CURVE_POINTS)
            run.checkpoint(progress, models)

    return train(algorithm, run.game, mode=mode, seed=run.seed, steps=run.steps, watch=watch, **settings).models


def _learner(kind: str, run: Assignment) -> Any:
    # Littman's step size falls to 0.01 over a run.
    options = {"decay": 0.01 ** (1 / run.steps)} if kind in ("QLearning", "MinimaxQ") else {}
    learner = getattr(fasp_agents, kind)(run.game, seed=run.seed, **options)
    for point in range(1, CURVE_POINTS + 1):
        learner.learn(max(0, run.steps * point // CURVE_POINTS - learner.steps))
        if point < CURVE_POINTS:
            run.checkpoint(point / CURVE_POINTS, learner.policies)
    return learner.policies


@lru_cache(maxsize=8)
def _joint_values(game: Game, seed: int, steps: int) -> Any:
    if spec_of(game).has_finite_observations:
        return fasp_agents.ModelBasedQ(game, num_envs=4, seed=seed).learn(steps)
    return learned_values(game, seed, steps)


def _joint_team(wrapper: str | None, game: Game, first: int, second: int, steps: int) -> Any:
    """The first agent has one seed's values, and the rest another's. Wrapped, they practise together."""
    learners = [_joint_values(game, second if seat else first, steps) for seat in range(len(game.agents))]
    if wrapper is None:
        return {agent: learner.policies[agent] for agent, learner in zip(game.agents, learners)}
    seed = 1000 * first + second
    team = fasp_agents.Team(
        getattr(fasp_agents, wrapper)(own, game, agent, seed=seed) for own, agent in zip(learners, game.agents)
    )
    team.practise(PRACTICE, seed=seed)
    return team.freeze().members


def _own_team(wrapper: str | None, run: Assignment) -> Any:
    return _joint_team(wrapper, run.game, run.seed, run.seed, run.steps)


def _sb3(name: str, algorithm: str, mode: str = "shared", budget: float = 1, **settings: Any) -> Entry:
    return Entry(name, "learned", partial(_neural, algorithm, mode, **settings), budget, needs_sb3=True)


BUILT_IN = {
    entry.name: entry
    for entry in (
        *(
            Entry(name, "reference", partial(_named, name.lower()), 0)
            for name in ("Random", "Scripted", "Greedy", "Defensive", "Optimal")
        ),
        Entry("Best reactive", "reference", _best_reactive, 0),
        Entry("CFR+", "reference", _cfr, 0),
        _sb3("PPO", "ppo"),
        _sb3("PPO, 8 frames", "ppo", frames=8),
        _sb3("PPO, pool", "ppo", "pool"),
        _sb3("PPO, separate", "ppo", "separate"),
        _sb3("PPO, central", "ppo", "central"),
        _sb3("A2C", "a2c"),
        _sb3("DQN", "dqn", budget=0.2),
        _sb3("DQN, central", "dqn", "central", budget=0.5),
        _sb3("MaskablePPO", "maskable-ppo"),
        Entry("Q-learning", "learned", partial(_learner, "QLearning")),
        Entry("Minimax-Q", "learned", partial(_learner, "MinimaxQ")),
        Entry("Empirical model", "learned", partial(_learner, "EmpiricalModel"), 2),
        Entry("Policy gradient", "learned", partial(_learner, "PolicyGradient"), 20),
        *(
            Entry(
                "Joint values" + f" + {wrapper}" * bool(wrapper),
                "learned",
                partial(_own_team, wrapper),
                most_steps=RANDOM_STEPS,
                pair=partial(_joint_team, wrapper),
            )
            for wrapper in (None, "BAP", "ABAP")
        ),
    )
}


def outside_entry(
    name: str, make: Callable[[Assignment], Any], content: bytes, arguments: tuple[str, ...], budget: float
) -> Entry:
    if not name.strip() or len(name) > NAME_LIMIT or name.strip().lower() in map(str.lower, BUILT_IN):
        raise ValueError(f"an entry needs a name of 1 to {NAME_LIMIT} characters that no built-in entry has")
    return Entry(
        name,
        "outside",
        make,
        budget,
        arguments=("--name", name, *arguments),
        source=hashlib.sha256(content).hexdigest()[:16],
    )
