"""What users wait for: starting, compiling, reading files and the demo."""

import json
import os
import tracemalloc

import comparisons
import workloads
from timing import Work, check, duration, once, ratio, seconds_each

import fasp_envs as fasp
from fasp_agents.reports import Table

FIRST_GRADE = "import fasp_envs as f; f.exploitability('SyncSoccer', 'random')"
MAKE = """
import sys, time, fasp_envs as f
f.parallel_env
began = time.perf_counter()
f.parallel_env(sys.argv[1])
print(time.perf_counter() - began)
"""


def _command(*words):
    return workloads.process("-m", "fasp_agents.cli", *words)


def starting(folder):
    def cold(name, code):
        return once(workloads.process("-c", code, env=os.environ | {"NUMBA_CACHE_DIR": str(folder / name)}).call)

    check("Seconds for the first grade", grade := cold("grade", FIRST_GRADE), 10, 5)
    rows = [["The first grade after installing, with nothing compiled", duration(grade)]]
    rows.append(["The first step after installing", duration(cold("step", comparisons.FIRST_STEP))])
    for name in fasp.ids():
        fasp.parallel_env(name)  # so that its code is cached
    seconds, name = max((float(workloads.process("-c", MAKE, name).call().stdout), name) for name in fasp.ids())
    check("Seconds to make any id", seconds, 2, 0.5)
    rows.append([f"Making the slowest id in a new process, {workloads.short(name)}", duration(seconds)])
    for command in ("--help", "list", "solve SyncSoccer", "grade SyncSoccer random", "play SyncSoccer"):
        rows.append([f"`fasp {command}`", duration(*seconds_each(_command(*command.split()), rounds=1))])
    demo, output = _command("demo", "--json", "--out", folder), []
    check("Seconds for the demo", seconds := once(lambda: output.append(demo.call().stdout)), 43, 21.5)
    check("The demo's grade", grade := json.loads(output[0])["exploitability"]["PPO, just trained"], 0.03, 0.015)
    rows.append([f"`fasp demo`, which reaches an exploitability of {grade:.4f}", duration(seconds)])
    return Table("Starting", ["Work", "Time"], rows)


def model_files(folder):
    rows = []
    for name, write, size in (
        ("Entry by entry", workloads.write_pomdp, 10_000),
        ("Entry by entry", workloads.write_pomdp, 70_000),  # within the default limit on words
        ("Dense matrices", workloads.write_dense_pomdp, 600),
    ):
        length = (path := write(folder / "large.pomdp", size)).stat().st_size
        (seconds,) = seconds_each(Work(lambda path=path: fasp.load(path)), rounds=3)
        tracemalloc.start()
        fasp.load(path)
        memory = tracemalloc.get_traced_memory()[1] / length
        tracemalloc.stop()
        check(f"MB/s, {name}, {size:,} states", rate := length / seconds / 1e6, 10, 40)
        check("Bytes of memory for each of its bytes", memory, 10, 10)
        rows.append([name, f"{size:,}", f"{length / 1e6:.0f} MB", f"{rate:.0f} MB/s", f"{memory:.1f} bytes"])
    return Table("Reading a .pomdp file", ["Form", "States", "Size", "Rate", "Peak memory for each byte"], rows)


def _only_the_rules(game, states, moves):
    for state in states:
        game.terminal(state)
        game.measures(state)
        for move in moves:
            game.transition(state, move)


def python_rules():
    rows, joint = [], [(first, second) for first in workloads.Chase.actions for second in workloads.Chase.actions]
    for name, game, moves in (
        ("16 joint actions, each with two outcomes", workloads.Chase(side=18), joint),
        ("4 actions, each with one outcome", workloads.Grid(), workloads.Grid.actions),
    ):
        states = game.tables().states
        rules = Work(lambda game=game, states=states, moves=moves: _only_the_rules(game, states, moves))
        own, inside = seconds_each(Work(lambda game=game: game.replace().tables()), rules)
        check(f"Compiling rules of {name}", own / inside, 2, 1.3)
        rows.append([name, f"{len(states):,}", duration(own), ratio(own / inside)])
    columns = ["Rules", "States", "Time", "As a multiple of calling each rule once"]
    return Table("Compiling Python rules", columns, rows)
