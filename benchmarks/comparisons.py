"""Each interface and each answer, beside another library or beside our own plain step."""

import runpy
from pathlib import Path

import gymnasium as gym
import hidden
import numpy as np
import peers
import pettingzoo
import workloads
from timing import Work, check, duration, ratio, seconds_each
from workloads import SOCCER

import fasp_envs as fasp
from fasp_agents.reports import Table
from fasp_agents.sb3 import make_vec_env

TUG_OF_WAR = Path(__file__).parents[1] / "examples" / "tug_of_war.py"
FIRST_STEP = "import fasp_envs as f; e = f.parallel_env('SyncSoccer'); e.reset(); e.step(dict.fromkeys(e.agents, 0))"
# These are no table games. Their targets are for `decision_env`.
TREE_GAMES = ("LiarsDice", "PhantomTicTacToe", "DarkHex")


def _batches(folder):
    """(game's name, work, floor, goal)."""
    for name in map(workloads.short, fasp.ids()):
        if name not in ("TeamSoccer", "PeshkinSoccer"):
            targets = (4, 7) if name == "SyncSoccer" else (1, 2) if "Navigation" in name else (2, 5)
            yield name, workloads.batch(name), *(() if name in TREE_GAMES else targets)
    yield "A user's simultaneous game", workloads.batch(workloads.Chase()), 2, 5
    yield "A user's turn-taking game", workloads.batch(runpy.run_path(str(TUG_OF_WAR))["TugOfWar"]()), 2, 5
    yield "A loaded file", workloads.batch(workloads.write_pomdp(folder / "small.pomdp", 100)), 2, 5
    for name, rows, cols in (("SyncSoccer", 10, 15), ("StaleSoccer", 8, 13), ("RoundSoccer", 30, 41)):
        yield f"{name} on {rows}×{cols}", workloads.batch(fasp.game(name, rows=rows, cols=cols)), 1, 2
    yield "PeshkinSoccer, for each of its two learners", workloads.batch("PeshkinSoccer", per_agent=True), 1.5, 4
    for red, blue in ((2, 1), (2, 2), (5, 5), (11, 11)):
        ours = workloads.batch(fasp.game("TeamSoccer", red=red, blue=blue), per_agent=True, steps=30)
        yield f"TeamSoccer {red} v {blue}, for each agent", ours, 1.5, 4


def batches(folder):
    rows, cartpole = [], peers.cartpole()
    for name, ours, *targets in _batches(folder):
        own, theirs = seconds_each(ours, cartpole)
        check(f"`batch_env`, {name}", theirs / own, *targets)
        rows.append([name, duration(own), ratio(theirs / own)])
    return Table("A step of `batch_env` × 4,096", ["Game", "Time", "Speed beside Gymnasium's vector CartPole"], rows)


def _interfaces():
    """(work's name, ours, peer's name, theirs, floor, goal)."""
    yield "`gym.make_vec` × 4,096", workloads.vector(gym.make_vec(SOCCER, 4096)), "CartPole", peers.cartpole(), 2, 4
    parallel, aec = (pettingzoo.make(kind, SOCCER) for kind in ("parallel", "aec"))
    yield "Parallel", workloads.parallel(parallel), "OpenSpiel's `rl_environment`", peers.open_spiel_soccer(), 7, 20
    yield "AEC", workloads.aec(aec), "Shimmy", peers.shimmy_soccer(), 25, 50
    yield "`gym.make`", workloads.single(gym.make(SOCCER)), "FrozenLake", peers.frozen_lake(), 3, 5
    ours = workloads.vec_env(make_vec_env(SOCCER, 64, seat="shared"), 64)
    yield "SB3 `VecEnv` × 64", ours, "SuperSuit on an idle game", peers.supersuit_idle(), 40, 100
    yield "Import, make and first step", workloads.process("-c", FIRST_STEP), "mpe2", peers.mpe_start(), 0.5, 1


def _answers():
    game, generator = fasp.game(SOCCER), workloads.GENERATOR
    ours = hidden.repeated(lambda: fasp.solve(game), 10)
    yield "`solve`, SyncSoccer", ours, "Shapley sweeps over QuantEcon", peers.shapley(game), 25, 60
    policies = {agent: generator.dirichlet([1] * 5, 762) for agent in game.agents}
    ours = hidden.repeated(lambda: fasp.exploitability(game, policies), 10)
    yield "`exploitability`, SyncSoccer", ours, "2,000 episodes in OpenSpiel", peers.sampled_grade(), 500, 2000
    matrix, rewards = workloads.sparse_arrays(100_000)
    large, theirs = fasp.from_arrays(matrix, rewards, actions=4), peers.modified_policy_iteration(matrix, rewards)
    ours = Work(lambda: fasp.solve(large))
    yield "`solve`, 10⁵ sparse states", ours, "QuantEcon's modified policy iteration", theirs, 1, 2
    payoffs = np.where(generator.random((100, 100)) < 0.02, -1e6, generator.normal(size=(100, 100)))
    harsh = fasp.from_arrays(np.ones((1, 100, 100, 1)), {"player_0": payoffs[None], "player_1": -payoffs[None]})
    ours, theirs = Work(lambda: fasp.solve(harsh)), peers.linear_programme(payoffs)
    yield "`solve`, a 100×100 matrix with 2% of its cells at −10⁶", ours, "scipy's `linprog`", theirs, 0.5, 1


def _beside_peers(title, cases):
    rows = []
    for name, ours, peer_name, peer, *targets in cases:
        own, theirs = seconds_each(ours, peer)
        check(name, theirs / own, *targets)
        is_repeat = bool(rows) and name == rows[-1][0]
        rows.append([name, "" if is_repeat else duration(own), peer_name, duration(theirs), ratio(theirs / own)])
    return Table(title, ["Work", "Ours", "Peer", "Theirs", "Speed"], rows)


def interfaces():
    return _beside_peers("A step of SyncSoccer, in the other interfaces", _interfaces())


def answers():
    return _beside_peers("Exact answers", _answers())


def hidden_information(folder):
    return _beside_peers("Hidden information", hidden.comparisons(folder))


def options():
    views = {"Parallel": fasp.parallel_env, "AEC": fasp.aec_env, "Gym": fasp.gym_env}
    loops = {"Parallel": workloads.parallel, "AEC": workloads.aec, "Gym": workloads.single}
    cases = {
        'SyncSoccer, `observations="masked"`': (SOCCER, {"observations": "masked"}),
        'TeamSoccer, `observations="masked"`': ("TeamSoccer", {"observations": "masked"}),
        "SyncSoccer, `details=True`": (SOCCER, {"details": True}),
        "KuhnPoker, `details=True`": ("KuhnPoker", {"details": True}),
        "SyncSoccer, against a mixture": (SOCCER, {"others": fasp.mixture(["random", "greedy", "optimal"])}),
        "TeamSoccer, against three scripts": ("TeamSoccer", {"others": "scripted"}),
    }
    rows = []
    for name, (game, chosen) in cases.items():
        rows.append([name])
        for view, make in views.items():
            if view == "Gym" or "others" not in chosen:
                plain, own = seconds_each(loops[view](make(game)), loops[view](make(game, **chosen)))
                check(f"{view}, {name}", own / plain, 2, 1.3)
            rows[-1].append(ratio(own / plain) if view == "Gym" or "others" not in chosen else "")
    return Table("A step with an option, as a multiple of the time without it", ["Game and option", *views], rows)
