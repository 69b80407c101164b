"""Games of hidden information, beside OpenSpiel and LiteEFG."""

import contextlib
import io
import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pyspiel
import workloads
from open_spiel.python import policy as spiel_policy
from open_spiel.python import rl_environment
from timing import Work, check, duration, seconds_each

import fasp_envs as fasp
from fasp_agents import CFR
from fasp_agents.reports import Table

THEIR_NAMES = {"LeducPoker": "leduc_poker", "LiarsDice": "liars_dice", "PhantomTicTacToe": "phantom_ttt"}
GRADE_TARGETS = {"LeducPoker": (100, 500), "LiarsDice": (300, 1500)}
# A process of its own, so that its memory can be read.
PHANTOM = """
import resource, sys, time, numpy as np, fasp_envs as fasp
game, inside = fasp.game(sys.argv[1], abrupt=sys.argv[2] == "True"), [0]
weights = np.random.default_rng(0).normal(size=(29, 9)).astype(np.float32)
def network(features, masks):
    began = time.perf_counter()
    scores = np.exp(features @ weights) * masks
    scores /= (scores @ np.ones(9, np.float32))[:, None]
    inside[0] += time.perf_counter() - began
    return scores
for _ in range(2):
    inside[0], began = 0, time.perf_counter()
    fasp.exploitability(game, fasp.policy(network))
    print(time.perf_counter() - began - inside[0])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""


def repeated(call, times) -> Work:
    return Work(lambda: [call() for _ in range(times)], times)


def decisions(name, count=4096, steps=100) -> Work:
    """The same legal actions are played again from the same seed."""
    env, actions = fasp.decision_env(name, count), []
    decision = env.reset(0)
    for _ in range(steps):
        actions.append((workloads.GENERATOR.random(decision.mask.shape) * decision.mask).argmax(1))
        decision = env.step(actions[-1])
    stepping = workloads.stepping(env, actions, count)
    return Work(lambda: (env.reset(0), stepping.call()), stepping.units)


def their_decisions(name, steps=2000) -> Work:
    env, draws = rl_environment.Environment(name), workloads.GENERATOR.integers(2520, size=steps).tolist()

    def call():
        step = env.reset()
        for draw in draws:
            legal = step.observations["legal_actions"][step.observations["current_player"]]
            step = env.step([legal[draw % len(legal)]])
            step = env.reset() if step.last() else step

    return Work(call, steps)


def lite_efg(game, folder) -> tuple[Work, Work]:
    """A grade and a CFR+ iteration. It keeps its games under the home folder, so it is given another."""
    with mock.patch.dict(os.environ, HOME=str(folder)), contextlib.redirect_stdout(io.StringIO()):
        import LiteEFG
        from LiteEFG.baselines import CFRplus

        env, graph = LiteEFG.OpenSpielEnv(game), CFRplus.graph()
    env.set_graph(graph)

    def iterate():
        graph.update_graph(env)
        env.update_strategy(graph.current_strategy())

    iterate()
    return repeated(lambda: env.exploitability(graph.current_strategy(), "linear-avg-iterate"), 3), Work(iterate)


def comparisons(folder):
    for name, theirs in THEIR_NAMES.items():
        peer = "OpenSpiel's `rl_environment`", their_decisions(theirs)
        yield f"`decision_env` × 4,096, {name}", decisions(name), *peer, 200, 1000
    for name, targets in GRADE_TARGETS.items():
        yield from _answers(name, targets, folder)


def _answers(name, targets, folder):
    game, theirs = fasp.game(name), pyspiel.load_game(THEIR_NAMES[name])
    tables = {agent: workloads.GENERATOR.random(game.masks(agent).shape) * game.masks(agent) for agent in game.agents}
    tables = {agent: table / table.sum(1, keepdims=True) for agent, table in tables.items()}
    function = fasp.policy(lambda features, masks: masks / (masks @ np.ones(masks.shape[1], np.float32))[:, None])
    policy = spiel_policy.python_policy_to_pyspiel_policy(spiel_policy.TabularPolicy(theirs))
    peer, (lite_grade, lite_iteration) = Work(lambda: pyspiel.nash_conv(theirs, policy)), lite_efg(theirs, folder)
    by_table = repeated(lambda: fasp.exploitability(game, tables), 20)
    by_function = repeated(lambda: fasp.exploitability(game, function), 20)
    yield f"`exploitability` of a table, {name}", by_table, "OpenSpiel's C++", peer, *targets
    yield f"`exploitability` of a function, {name}", by_function, "OpenSpiel's C++", peer, *targets
    yield f"`exploitability` of a table, {name}", by_table, "LiteEFG", lite_grade
    learner = CFR(game)
    iterations = Work(lambda: learner.learn(50), 50)
    rivals = {
        "OpenSpiel's C++": Work(pyspiel.CFRPlusSolver(theirs).evaluate_and_update_policy),
        "LiteEFG": lite_iteration,
    }
    _, quicker = min(zip(seconds_each(*rivals.values(), rounds=2), rivals))
    yield f"A CFR+ iteration, {name}", iterations, f"{quicker}, the quicker of the two", rivals[quicker], 50, 250


def phantom_table() -> Table:
    rows = []
    for name in ("PhantomTicTacToe", "DarkHex"):
        for abrupt in (False, True):
            output = subprocess.run([sys.executable, "-c", PHANTOM, name, str(abrupt)], check=True, capture_output=True)
            first, later, memory = map(float, output.stdout.split())
            check(f"Seconds for a grade of {name}{', abrupt' * abrupt}", later, *((30, 4) if abrupt else (15, 2.5)))
            rows.append([name + ", abrupt" * abrupt, duration(first), duration(later), f"{memory:.1f} GB"])
    columns = ["Game", "The first, which builds the model", "Each later one", "Memory"]
    return Table("A network's grade in a phantom game, without the network's own time", columns, rows)
