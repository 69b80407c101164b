"""Timings without a peer: every id in every view, other sizes and options, and the rest of the product."""

import os
import time
from pathlib import Path

import numpy as np
import workloads
from stable_baselines3 import PPO
from timing import Work, check, duration, once, seconds_each

import fasp_agents as agents
import fasp_envs as fasp
from fasp_agents.reports import Table
from fasp_agents.sb3 import make_vec_env, train


def timed(work, rounds=3):
    return duration(seconds_each(work if isinstance(work, Work) else Work(work), rounds=rounds)[0])


def views(label, game, **view):
    seat = {"seat": fasp.game(game).agents[0]}
    return [
        label,
        timed(workloads.parallel(fasp.parallel_env(game, **view), 2000)),
        timed(workloads.aec(fasp.aec_env(game, **view), 1000)),
        timed(workloads.single(fasp.gym_env(game, **seat, **view), 2000)),
        timed(workloads.vec_env(make_vec_env(game, 64, seat="shared", **view), 64, 100)),
        timed(workloads.vector(fasp.vector_env(game, 4096, **seat, **view), 20)),
        *(timed(workloads.batch(game, copies, steps=steps, **view)) for copies, steps in ((1, 1000), (65_536, 4))),
    ]


def every_view():
    rows = [views(workloads.short(name), name) for name in fasp.ids() if name != workloads.SOCCER]
    rows += [
        views("SyncSoccer, 10×15", fasp.game("SyncSoccer", rows=10, cols=15)),
        views("SyncSoccer, index", "SyncSoccer", observations="index"),
        views("TeamSoccer, 11 v 11", fasp.game("TeamSoccer", red=11, blue=11)),
        views("TeamSoccer, 2 v 2 on 40×60", fasp.game("TeamSoccer", rows=40, cols=60)),
        views("TeamSoccer, 5 v 5, full view", fasp.game("TeamSoccer", red=5, blue=5, view="full")),
    ]
    return Table(
        "A step of one game, in every view",
        [
            "Game",
            "Parallel",
            "AEC",
            "Gym",
            "SB3 × 64",
            "Vector × 4,096",
            "Batch × 1",
            "× 65,536",
        ],
        rows,
    )


def opponents():
    uniform = fasp.policy(lambda features: np.full((len(features), 4), 0.25))
    cases = {
        "SyncSoccer, a function": ("SyncSoccer", lambda label: [0.2] * 5),
        "SyncSoccer, an SB3 model": (
            "SyncSoccer",
            PPO("MlpPolicy", make_vec_env("SyncSoccer", seat="shared")),
        ),
        "NavigationRoom, a function": ("NavigationRoom", uniform),
        "NavigationRoom, an SB3 model": (
            "NavigationRoom",
            PPO("MlpPolicy", make_vec_env("NavigationRoom", seat="shared")),
        ),
    }
    rows = []
    for label, (game, others) in cases.items():
        options = {"seat": fasp.game(game).agents[0], "others": others}
        rows.append(
            [
                label,
                timed(workloads.single(fasp.gym_env(game, **options), 500)),
                timed(workloads.vector(fasp.vector_env(game, 4096, **options), 10)),
            ]
        )
    return Table("A step against an opponent that runs in Python", ["Game and opponent", "Gym", "Vector × 4,096"], rows)


def with_memory():
    cases = {
        "`solve`, Tiger": lambda: fasp.solve("Tiger"),
        "`solve`, TMaze of 70 squares": lambda: fasp.solve(fasp.game("TMaze", length=70)),
        "`solve`, DecTiger, 5 steps": lambda: fasp.solve(fasp.game("DecTiger", horizon=5)),
        "`solve`, DecTiger, 6 steps": lambda: fasp.solve(fasp.game("DecTiger", horizon=6)),
        "`exploitability`, StaleSoccer, scripted": lambda: fasp.exploitability("StaleSoccer", "scripted"),
    }
    rows = []
    fasp.solve("Tiger"), fasp.solve("DecTiger")  # this loads the compiled code
    for label, call in cases.items():
        found = []
        seconds = once(lambda: found.append(call()))
        rows.append([label, duration(seconds), f"{found[0].lower:.6f}", f"{found[0].upper:.6f}"])
    check("Seconds for StaleSoccer's grade", seconds, 20, 2)
    check("The gap of that grade", found[0].upper - found[0].lower, 0.01, 0.001)
    return Table("Optima for agents with memory, at the default effort", ["Work", "Time", "Lower", "Upper"], rows)


def analysis():
    matrix, rewards = workloads.sparse_arrays(1_000_000)
    games = {
        "SyncSoccer, 7×9": lambda: fasp.game("SyncSoccer", rows=7, cols=9),
        "SyncSoccer, 10×15": lambda: fasp.game("SyncSoccer", rows=10, cols=15).replace(),
        "StaleSoccer": lambda: fasp.game("StaleSoccer").replace(),
        "KuhnPoker": lambda: fasp.game("KuhnPoker").replace(),
        "PeshkinSoccer, random opponent": lambda: fasp.game("PeshkinSoccer", opponent="random").replace(),
        "Sparse arrays": lambda: fasp.from_arrays(matrix, rewards, actions=4),
    }
    rows = []
    for label, make in games.items():
        made = []
        row = [duration(once(lambda: made.append(make()) or made[0].tables()))]
        (game,) = made
        is_solvable = not game.turn_taking and "Peshkin" not in label
        calls = [fasp.evaluate, fasp.gradient, None if "Peshkin" in label or "Stale" in label else fasp.exploitability]
        row += ["" if call is None else duration(once(lambda: call(game, "random"))) for call in calls]
        rows.append(
            [label, f"{game.tables().size:,}", *row, duration(once(lambda: fasp.solve(game))) if is_solvable else ""]
        )
    return Table(
        "Analysis",
        ["Game", "States", "Tables", "`evaluate`", "`gradient`", "`exploitability`", "`solve`"],
        rows,
    )


def abap_decision(plays):
    """The history comes from the states that random play visits."""
    game = fasp.game("NavigationRoom")
    agent, env = agents.ABAP(fasp.solve(game), game, "robot_0", seed=0), fasp.batch_env(game, 500)
    env.reset(0)
    seen = np.concatenate(
        [env.step(actions)[0][:, 0] for actions in workloads.GENERATOR.integers(4, size=(plays // 500 + 4, 500, 2))]
    )
    workloads.GENERATOR.shuffle(seen)
    for observation, (first, second) in zip(seen[:plays], workloads.GENERATOR.integers(4, size=(plays, 2)).tolist()):
        agent.observe(observation, {"robot_0": first, "robot_1": second})
    agent.freeze()
    return Work(lambda: [agent.predict(observation) for observation in seen[plays:]], len(seen) - plays)


def environment_share():
    """Of PPO's training time, with the default settings."""
    spent = [0.0]

    def watch(progress, models):
        env = models["red_0"].env
        if "step" not in vars(env):
            step = env.step

            def timed_step(actions):
                began = time.perf_counter()
                result = step(actions)
                spent[0] += time.perf_counter() - began
                return result

            env.step = timed_step

    train("ppo", "SyncSoccer", steps=1)
    began = time.perf_counter()
    train("ppo", "SyncSoccer", steps=1_000_000, watch=watch)
    return f"{spent[0] / (time.perf_counter() - began):.1%}"


def with_threads(count):
    code = "import sys; sys.path.insert(0, sys.argv[1]); import sweep, workloads; "
    code += "print(sweep.timed(workloads.batch('TeamSoccer', 65_536, steps=10), 61))"
    work = workloads.process("-c", code, Path(__file__).parent, env=os.environ | {"NUMBA_NUM_THREADS": str(count)})
    return work.call().stdout.decode().strip()


def the_rest():
    rows = [[f"ABAP's decision, {plays:,} plays stored", timed(abap_decision(plays))] for plays in (1000, 100_000)]
    team = agents.Team(agents.BAP(fasp.solve("Climbing"), "Climbing", agent) for agent in ("player_0", "player_1"))
    rows.append(["A step of two BAP agents who adapt", timed(Work(lambda: team.practise(1000), 1000))])
    for kind, game, steps in (
        ("QLearning", "SyncSoccer", 200_000),
        ("MinimaxQ", "SyncSoccer", 200_000),
        ("EmpiricalModel", "SyncSoccer", 2**21),
        ("PolicyGradient", "PeshkinSoccer", 2**19),
        ("SoftAggregationQ", "NavigationRoom", 50_000),
        ("AdaptiveLearning", "Boutilier", 1000),
    ):
        learner = getattr(agents, kind)(game, seed=0)
        rows.append([f"A step of `{kind}` on {game}", timed(Work(lambda: learner.learn(steps), steps))])
    rows.append(["The environment's share of PPO's training time", environment_share()])
    rows += [
        [f"A step of TeamSoccer × 65,536 on {count} thread{'s' * (count > 1)}", with_threads(count)] for count in (1, 2)
    ]
    for size in (1, 11):
        game = fasp.game("TeamSoccer", red=size, blue=size)
        rows.append([f"Making TeamSoccer {size} v {size}", timed(lambda: fasp.batch_env(game.replace()), 9)])
        env = fasp.gym_env(game, render_mode="rgb_array")
        env.reset()
        rows.append(["Drawing a frame of it", timed(env.render, 9)])
    seconds = once(lambda: fasp.solve(fasp.game("SyncSoccer", discount=0.99999)))
    check("Seconds for SyncSoccer's equilibrium at discount 0.99999", seconds, 2, 0.2)
    rows.append(["`solve`, SyncSoccer at discount 0.99999", duration(seconds)])
    return Table("The rest", ["Work", "Time"], rows)
