"""The protocol: which games, entries, budgets and seeds. Changing a task, a budget or a seed raises `VERSION`."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import fasp_envs as fasp
from fasp_envs import Game
from fasp_envs.toolkit.games import GameSpec, spec_of

VERSION = 2
SEEDS = (0, 1, 2, 3, 4)
QUICK_SHARE = 25  # a quick run has this many times fewer steps
EPISODES = 2000  # where a value must be sampled
CURVE_POINTS = 8
SPARRING = ("random", "scripted", "greedy", "defensive")  # the fixed rivals of the team track


class Track(NamedTuple):
    title: str
    ranked_by: Literal["exploitability", "score", "lead"]
    about: str


TRACKS = {
    "competitive": Track(
        "Two-player soccer", "exploitability", "One player against one, who wins what the other loses."
    ),
    "hidden-information": Track(
        "Hidden information", "exploitability", "Cards, dice and boards, in which each of two rivals has secrets."
    ),
    "general-sum": Track(
        "General-sum games",
        "exploitability",
        "Dilemmas, in which two agents' interests are neither shared nor opposed.",
    ),
    "cooperative": Track("Cooperation", "score", "Teams with one reward, whose agents cannot talk to each other."),
    "memory": Track("Memory", "score", "Games in which the last observation is not enough."),
    "team": Track("Team soccer", "lead", "Two against two, which is too large to solve, so entries play matches."),
}


@dataclass(frozen=True)
class Task:
    track: str
    id: str
    steps: int  # the budget of a neural entry, or of an outside one; others use a stated multiple of it
    entries: tuple[str, ...]
    horizon: int | None = None
    best: str = "optimal"  # the policy whose value scores 1

    @property
    def game(self) -> Game:
        return fasp.game(self.id)

    @property
    def spec(self) -> GameSpec:
        return spec_of(self.id)

    @property
    def slug(self) -> str:
        return self.id.removeprefix("fasp/")

    @property
    def ranked_by(self) -> str:
        return TRACKS[self.track].ranked_by


@dataclass(frozen=True)
class Protocol:
    quick: bool = False

    @property
    def name(self) -> str:
        return f"v{VERSION}{'-quick' * self.quick}"

    def steps(self, task: Task) -> int:
        return task.steps // (QUICK_SHARE if self.quick else 1)

    @property
    def episodes(self) -> int:
        return EPISODES // (10 if self.quick else 1)


_SOCCER = ("Random", "Scripted", "Q-learning", "PPO", "A2C")
_SIMULTANEOUS = ("Optimal", "Minimax-Q", "Empirical model")
_TREE = ("Random", "Optimal", "CFR+", "Q-learning", "PPO")
_DILEMMA = ("Random", "Equilibrium", "Q-learning", "PPO", "PPO, separate")
_TEAM = ("Random", "Scripted", "Policy gradient", "PPO", "A2C", "MaskablePPO")
_MEMORY = ("Random", "Optimal", "Best reactive", "PPO", "PPO, 8 frames")
_COORDINATION = ("Random", "Optimal", "PPO", "PPO, central", "DQN, central", "Joint values")
_MATRIX = (*_COORDINATION, "PPO, separate", "Q-learning", "Joint values + BAP", "PPO + BAP")

TASKS = (
    Task(
        "competitive", "fasp/SyncSoccer-v0", 4_000_000, (*_SOCCER, *_SIMULTANEOUS, "DQN", "PPO, pool", "PPO, separate")
    ),
    Task("competitive", "fasp/LittmanSoccer-v0", 4_000_000, (*_SOCCER, *_SIMULTANEOUS)),
    Task("competitive", "fasp/StaleSoccer-v0", 4_000_000, _SOCCER),
    Task("competitive", "fasp/RoundSoccer-v0", 4_000_000, (*_SOCCER, "Optimal")),
    Task("hidden-information", "fasp/KuhnPoker-v0", 200_000, (*_TREE, "A2C", "PPO, pool")),
    *(
        Task("hidden-information", f"fasp/{name}-v0", 1_000_000, _TREE)
        for name in ("LeducPoker", "LiarsDice", "Goofspiel")
    ),
    *(
        Task("hidden-information", f"fasp/{name}-v0", 1_000_000, ("Random", "PPO"))
        for name in ("PhantomTicTacToe", "DarkHex")
    ),
    Task("general-sum", "fasp/PrisonersDilemma-v0", 200_000, (*_DILEMMA, "Tit-for-tat")),
    Task("general-sum", "fasp/StagHunt-v0", 200_000, _DILEMMA),
    Task("general-sum", "fasp/CoinGame-v0", 200_000, (*_DILEMMA, "Polite")),
    Task("cooperative", "fasp/PeshkinSoccer-v0", 1_000_000, _TEAM, best="scripted"),
    *(
        Task("cooperative", f"fasp/Navigation{room}-v0", 1_000_000, (*_COORDINATION, "Joint values + ABAP"), 50)
        for room in ("Room", "Corridor")
    ),
    *(
        Task("cooperative", f"fasp/{name}-v0", 100_000, _MATRIX)
        for name in ("Coordination", "Climbing", "Penalty", "Consensus", "Boutilier", "Crossing")
    ),
    Task("memory", "fasp/ShortCorridor-v0", 100_000, (*_MEMORY, "Policy gradient", "A2C"), 100),
    *(Task("memory", f"fasp/{name}-v0", 200_000, _MEMORY) for name in ("Tiger", "DecTiger", "TMaze")),
    Task("team", "fasp/TeamSoccer-v0", 1_000_000, (*_TEAM, "Greedy", "Defensive")),
)


def task_of(game: str) -> Task:
    name = spec_of(game).name
    for task in TASKS:
        if task.id == name:
            return task
    raise ValueError(f"{name} is not in the benchmark; `fasp tournament` ranks policies in any game")
