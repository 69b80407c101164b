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
from fasp_envs.toolkit.games import spec_of

NAME_LIMIT, CFR_ITERATIONS = 200, 1000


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
    about: str = ""  # a line for the leaderboard's reader
    budget: float = 1  # its steps, as a multiple of the task's
    most_steps: float = math.inf
    needs_sb3: bool = False
    pair: Callable[[Game, int, int, int], Any] | None = None  # a team from two seeds, if no file can hold its members
    practice: int = 0  # steps with its partner, before it is graded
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
    return name


def _equilibrium(run: Assignment) -> Any:
    return fasp.equilibria(run.game)[0]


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
    return _practised(wrapper, game, learners, 1000 * first + second)


@lru_cache(maxsize=8)
def _ppo(game: Game, seed: int, steps: int) -> Any:
    return _neural("ppo", "shared", Assignment(game, seed, steps))


def _ppo_team(game: Game, first: int, second: int, steps: int) -> Any:
    teams = [_ppo(game, second if seat else first, steps) for seat in range(len(game.agents))]
    return _practised("BAP", game, teams, 1000 * first + second)


def _practised(wrapper: str, game: Game, sources: list[Any], seed: int) -> Any:
    team = fasp_agents.Team(
        getattr(fasp_agents, wrapper)(own, game, agent, seed=seed) for own, agent in zip(sources, game.agents)
    )
    team.practise(PRACTICE, seed=seed)
    return team.freeze().members


def _twins(pair: Callable[[Game, int, int, int], Any], run: Assignment) -> Any:
    return pair(run.game, run.seed, run.seed, run.steps)


def _paired(name: str, about: str, pair: Callable[[Game, int, int, int], Any], **fields: Any) -> Entry:
    return Entry(name, "learned", partial(_twins, pair), about, pair=pair, **fields)


def _sb3(name: str, about: str, algorithm: str, mode: str = "shared", budget: float = 1, **settings: Any) -> Entry:
    return Entry(name, "learned", partial(_neural, algorithm, mode, **settings), about, budget, needs_sb3=True)


def _tabular(name: str, about: str, kind: str, budget: float = 1) -> Entry:
    return Entry(name, "learned", partial(_learner, kind), about, budget)


NAMED = {
    "Random": "Each legal action equally often.",
    "Optimal": "The exact equilibrium or optimum, worked out from the rules.",
    "Scripted": "The game's own scripted player.",
    "Greedy": "A script that runs straight for the ball or the goal.",
    "Defensive": "A script that guards its goal.",
    "Tit-for-tat": "Cooperates first, and then copies the other.",
    "Polite": "Takes only its own coins.",
}
ALL_ENTRIES = (
    *(Entry(name, "reference", partial(_named, name.lower()), about, 0) for name, about in NAMED.items()),
    Entry("Equilibrium", "reference", _equilibrium, "A Nash equilibrium, worked out from the rules.", 0),
    Entry("Best reactive", "reference", _best_reactive, "The best policy without memory that a local search finds.", 0),
    Entry("CFR+", "reference", _cfr, "1,000 iterations of regret minimisation, which reads the rules.", 0),
    _sb3("PPO", "Proximal policy optimisation, with one network in every seat.", "ppo"),
    _sb3("A2C", "Advantage actor-critic, with one network in every seat.", "a2c"),
    _sb3("DQN", "Deep Q-learning, with one network in every seat.", "dqn", budget=0.2),
    _tabular("Q-learning", "Each agent learns a table of its own actions' values.", "QLearning"),
    _tabular("Minimax-Q", "Littman's Q-learning over both players' actions.", "MinimaxQ"),
    _tabular("Empirical model", "Counts transitions, and solves the game that they make.", "EmpiricalModel", 2),
    _sb3("PPO, pool", "PPO against its own past versions.", "ppo", "pool"),
    _sb3("PPO, separate", "PPO with a network for each agent.", "ppo", "separate"),
    _sb3("PPO, central", "PPO as one controller of the whole team.", "ppo", "central"),
    _sb3("DQN, central", "DQN as one controller of the whole team.", "dqn", "central", budget=0.5),
    _sb3("PPO, 8 frames", "PPO on its last eight observations.", "ppo", frames=8),
    _sb3("MaskablePPO", "PPO that keeps to the legal actions.", "maskable-ppo"),
    _tabular("Policy gradient", "Each agent climbs with a table of probabilities.", "PolicyGradient", 20),
    _paired(
        "Joint values",
        "Joint actions' values from random play. Each agent takes its part of the first best.",
        partial(_joint_team, None),
        most_steps=RANDOM_STEPS,
    ),
    *(
        _paired(
            f"Joint values + {wrapper}",
            f"The same values under {rule}, which settles on a convention with its partner.",
            partial(_joint_team, wrapper),
            most_steps=RANDOM_STEPS,
            practice=PRACTICE,
        )
        for wrapper, rule in (("BAP", "biased adaptive play"), ("ABAP", "approximate biased adaptive play"))
    ),
    _paired("PPO + BAP", "PPO's team under biased adaptive play.", _ppo_team, practice=PRACTICE, needs_sb3=True),
)


BUILT_IN = {entry.name: entry for entry in ALL_ENTRIES}


def outside_entry(
    name: str, make: Callable[[Assignment], Any], content: bytes, arguments: tuple[str, ...], budget: float
) -> Entry:
    if not name.strip() or len(name) > NAME_LIMIT or name.strip().lower() in map(str.lower, BUILT_IN):
        raise ValueError(f"an entry needs a name of 1 to {NAME_LIMIT} characters that no built-in entry has")
    return Entry(
        name,
        "outside",
        make,
        budget=budget,
        arguments=("--name", name, *arguments),
        source=hashlib.sha256(content).hexdigest()[:16],
    )
