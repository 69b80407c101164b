"""Time each interface beside its peer on one core. `--write` puts the results in docs/speed.md."""

import os

os.environ |= dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

import argparse
import runpy
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import gymnasium as gym
import hidden
import peers
import pettingzoo
import sweep
import workloads
from timing import Work, duration, seconds_each

import fasp_envs as fasp
from fasp_agents.machine import describe_machine
from fasp_agents.reports import Table
from fasp_agents.sb3 import make_vec_env

ROOT = Path(__file__).parents[1]
SOCCER = "fasp/SyncSoccer-v0"
MARK = "<!-- Everything below is written by `make speed`. -->\n"


def comparisons(folder):
    """(work, ours, peer's name, peer's work, floor, goal)."""
    cartpole = "CartPole × 4,096", peers.cartpole()
    yield "`batch_env`, SyncSoccer", workloads.batch(SOCCER), *cartpole, 4, 7
    others = {
        name: name for name in ("LittmanSoccer", "StaleSoccer", "RoundSoccer", "Crossing", "ShortCorridor", "KuhnPoker")
    }
    others["a user's simultaneous game"] = workloads.Chase()
    others["a user's turn-taking game"] = runpy.run_path(str(ROOT / "examples" / "tug_of_war.py"))["TugOfWar"]()
    others["a loaded file"] = workloads.write_pomdp(folder / "small.pomdp", 100)
    for name, game in others.items():
        yield f"`batch_env`, {name}", workloads.batch(game), *cartpole, 2, 4
    for red, blue in ((2, 1), (2, 2), (5, 5), (11, 11)):
        ours = workloads.batch(fasp.game("TeamSoccer", red=red, blue=blue), per_agent=True, steps=30)
        yield f"`batch_env`, TeamSoccer {red} v {blue}, agent steps", ours, *cartpole, 1.5, 3
    yield (
        "`batch_env`, PeshkinSoccer, its two learners' steps",
        workloads.batch("PeshkinSoccer", per_agent=True),
        *cartpole,
        1.5,
        3,
    )
    for name in ("NavigationRoom", "NavigationCorridor"):
        yield f"`batch_env`, {name}", workloads.batch(name), *cartpole, 0.7, 1.5
    yield "`gym.make_vec`, SyncSoccer", workloads.vector(gym.make_vec(SOCCER, 4096)), *cartpole, 2, 4
    yield (
        "Parallel, SyncSoccer",
        workloads.parallel(pettingzoo.make("parallel", SOCCER)),
        "OpenSpiel's `rl_environment`",
        peers.open_spiel_soccer(),
        5,
        20,
    )
    yield (
        "AEC, SyncSoccer",
        workloads.aec(pettingzoo.make("aec", SOCCER)),
        "Shimmy",
        peers.shimmy_soccer(),
        20,
        50,
    )
    yield (
        "`gym.make`, SyncSoccer",
        workloads.single(gym.make(SOCCER)),
        "FrozenLake",
        peers.frozen_lake(),
        1,
        2,
    )
    yield (
        "SB3 `VecEnv`, 64 games",
        workloads.vec_env(make_vec_env(SOCCER, 64, seat="shared"), 64),
        "SuperSuit on an idle game",
        peers.supersuit_idle(),
        20,
        50,
    )
    game = fasp.game(SOCCER)
    yield (
        "`solve`, SyncSoccer",
        Work(lambda: fasp.solve(game)),
        "Shapley sweeps over QuantEcon",
        peers.shapley(game),
        10,
        50,
    )
    policies = {agent: workloads.GENERATOR.dirichlet([1] * 5, 762) for agent in game.agents}
    yield (
        "`exploitability`, SyncSoccer",
        Work(lambda: fasp.exploitability(game, policies)),
        "2,000 episodes in OpenSpiel",
        peers.sampled_grade(),
        400,
        2000,
    )
    yield from hidden.comparisons(folder)
    matrix, rewards = workloads.sparse_arrays(100_000)
    large = fasp.from_arrays(matrix, rewards, actions=4)
    yield (
        "`solve`, 10⁵ sparse states",
        Work(lambda: fasp.solve(large)),
        "QuantEcon's modified policy iteration",
        peers.modified_policy_iteration(matrix, rewards),
        1,
        2,
    )
    yield (
        "Import, make and first step",
        workloads.process("-c", sweep.FIRST_STEP),
        "mpe2",
        peers.mpe_start(),
        1 / 3,
        1 / 1.5,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--only", default="", help="only the comparisons whose name holds this text")
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name, ours, peer_name, peer, floor, goal in comparisons(Path(folder)):
            if arguments.only in name:
                own, theirs = seconds_each(ours, peer)
                verdict = (
                    "goal met" if theirs / own >= goal else "floor met" if theirs / own >= floor else "floor missed"
                )
                ratio = f"{theirs / own:,.{0 if theirs > 20 * own else 2}f}×"
                rows.append(
                    [
                        name,
                        duration(own),
                        peer_name,
                        duration(theirs),
                        ratio,
                        f"{floor:,.3g}× / {goal:,.4g}×",
                        verdict,
                    ]
                )
                print(*rows[-1], sep=" | ", flush=True)
        tables = [
            Table(
                "Beside the peers",
                ["Work", "Ours", "Peer", "Theirs", "Ratio", "Floor / goal", "Verdict"],
                rows,
            )
        ]
        tables += [] if arguments.only else [hidden.phantom_table(), *sweep.tables(Path(folder))]
    versions = ", ".join(
        f"{name} {metadata.version(name)}"
        for name in (
            "numba",
            "numpy",
            "gymnasium",
            "pettingzoo",
            "open-spiel",
            "LiteEFG",
            "shimmy",
            "supersuit",
            "quantecon",
            "mpe2",
        )
    )
    text = f"\nMeasured on {describe_machine()}, with {versions}.\n"
    text += "".join(f"\n## {table.title}\n\n{table.markdown()}" for table in tables).replace("\\`", "`")
    if arguments.write:
        page = ROOT / "docs" / "speed.md"
        page.write_text(page.read_text("utf-8").partition(MARK)[0] + MARK + text, "utf-8")
    elif not arguments.only:
        print(text)
    sys.exit(any(row[-1] == "floor missed" for row in rows))


if __name__ == "__main__":
    main()
