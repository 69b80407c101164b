"""The protocol: which games, entries, budgets and seeds. Changing a task, a budget or a seed raises `VERSION`."""

from dataclasses import dataclass

import fasp_envs as fasp
from fasp_envs import Game
from fasp_envs.toolkit.games import GameSpec, spec_of

VERSION = 1
SEEDS = (0, 1, 2, 3, 4)
QUICK_SHARE = 25  # a quick run has this many times fewer steps
EPISODES = 2000  # where a value must be sampled
CURVE_POINTS = 8
TRACKS = {
    "competitive": "Exploitability, which is 0 at an equilibrium, "
    "and the return against random and equilibrium play, averaged over both seats.",
    "cooperative": "The score (value − random) / (optimum − random), "
    "with the team's own partners and with those of other seeds.",
    "team": "A round robin: the discounted goal difference against every other entry, in both colours.",
}


@dataclass(frozen=True)
class Task:
    track: str
    id: str
    steps: int  # the budget of a neural entry, or of an outside one; others use a stated multiple of it
    entries: tuple[str, ...]
    horizon: int | None = None

    @property
    def game(self) -> Game:
        return fasp.game(self.id)

    @property
    def spec(self) -> GameSpec:
        return spec_of(self.id)

    @property
    def slug(self) -> str:
        return self.id.removeprefix("fasp/")


@dataclass(frozen=True)
class Protocol:
    quick: bool = False

    @property
    def name(self) -> str:
        return f"v{VERSION}{'-quick' * self.quick}"

    def steps(self, task: Task) -> int:
        return task.steps // (QUICK_SHARE if self.quick else 1)


_SOCCER = ("Random", "Scripted", "Q-learning", "PPO", "A2C")
_SIMULTANEOUS = ("Optimal", "Minimax-Q", "Empirical model")
_TEAM = ("Random", "Scripted", "Policy gradient", "PPO", "A2C", "MaskablePPO")
_MEMORY = ("Random", "Optimal", "Best reactive", "PPO", "PPO, 8 frames")
_COORDINATION = ("Random", "Optimal", "PPO", "PPO, central", "DQN, central", "Joint values")
_MATRIX = (*_COORDINATION, "PPO, separate", "Q-learning", "Joint values + BAP")

TASKS = (
    Task(
        "competitive",
        "fasp/SyncSoccer-v0",
        4_000_000,
        (*_SOCCER, *_SIMULTANEOUS, "DQN", "PPO, pool", "PPO, separate"),
    ),
    Task("competitive", "fasp/LittmanSoccer-v0", 4_000_000, (*_SOCCER, *_SIMULTANEOUS)),
    Task("competitive", "fasp/StaleSoccer-v0", 4_000_000, _SOCCER),
    Task("competitive", "fasp/RoundSoccer-v0", 4_000_000, (*_SOCCER, "Optimal")),
    Task(
        "competitive",
        "fasp/KuhnPoker-v0",
        200_000,
        ("Random", "Optimal", "Q-learning", "PPO", "A2C", "PPO, pool"),
    ),
    *(
        Task("competitive", f"fasp/{name}-v0", 1_000_000, ("Random", "Optimal", "CFR+", "Q-learning", "PPO"))
        for name in ("LeducPoker", "LiarsDice", "Goofspiel")
    ),
    *(Task("competitive", f"fasp/{name}-v0", 1_000_000, ("Random", "PPO")) for name in ("PhantomTicTacToe", "DarkHex")),
    *(
        Task("competitive", f"fasp/{name}-v0", 200_000, ("Random", "Q-learning", "PPO", "PPO, separate"))
        for name in ("PrisonersDilemma", "StagHunt", "CoinGame")
    ),
    Task("cooperative", "fasp/PeshkinSoccer-v0", 1_000_000, _TEAM),
    *(
        Task("cooperative", f"fasp/Navigation{room}-v0", 1_000_000, (*_COORDINATION, "Joint values + ABAP"), 50)
        for room in ("Room", "Corridor")
    ),
    *(
        Task("cooperative", f"fasp/{name}-v0", 100_000, _MATRIX)
        for name in ("Coordination", "Climbing", "Penalty", "Consensus", "Boutilier", "Crossing")
    ),
    Task(
        "cooperative",
        "fasp/ShortCorridor-v0",
        100_000,
        ("Random", "Best reactive", "Policy gradient", "PPO", "A2C"),
        100,
    ),
    *(Task("cooperative", f"fasp/{name}-v0", 200_000, _MEMORY) for name in ("Tiger", "DecTiger", "TMaze")),
    Task("team", "fasp/TeamSoccer-v0", 1_000_000, (*_TEAM, "Greedy", "Defensive")),
)


def task_of(game: str) -> Task:
    name = spec_of(game).name
    for task in TASKS:
        if task.id == name:
            return task
    raise ValueError(f"{name} is not in the benchmark")
