"""Loops over each public interface, with actions drawn beforehand, and games to run them on."""

import subprocess
import sys

import numpy as np
from scipy import sparse
from timing import Work

import fasp_envs as fasp

GENERATOR = np.random.default_rng(0)
SOCCER = "fasp/SyncSoccer-v0"


def short(name):
    return name.removeprefix("fasp/").rpartition("-v")[0]


def stepping(env, actions, units) -> Work:
    def call():
        for action in actions:
            _ = env.step(action)  # held until the next step, as a learner would hold it

    return Work(call, len(actions) * units)


def batch(game, copies=4096, per_agent=False, steps=100, **view) -> Work:
    env = fasp.batch_env(game, copies, **view)
    env.reset(0)
    actions = GENERATOR.integers(env.game.action_counts, size=(steps, copies, len(env.agents)))
    return stepping(env, actions, copies * (len(env.agents) if per_agent else 1))


def vector(env, steps=100) -> Work:
    env.reset(seed=0)
    return stepping(env, GENERATOR.integers(env.single_action_space.n, size=(steps, env.num_envs)), env.num_envs)


def vec_env(env, games, steps=200) -> Work:
    env.reset()
    return stepping(env, GENERATOR.integers(env.action_space.n, size=(steps, env.num_envs)), games)


def single(env, steps=10_000) -> Work:
    actions = GENERATOR.integers(env.action_space.n, size=steps).tolist()

    def call():
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return Work(call, steps)


def _joint_actions(env, steps):
    counts = [env.action_space(agent).n for agent in env.possible_agents]
    return [
        dict(zip(env.possible_agents, row)) for row in GENERATOR.integers(counts, size=(steps, len(counts))).tolist()
    ]


def parallel(env, steps=10_000) -> Work:
    actions = _joint_actions(env, steps)

    def call():
        env.reset(seed=0)
        for action in actions:
            env.step(action)
            if not env.agents:
                env.reset()

    return Work(call, steps)


def aec(env, steps=5000) -> Work:
    env.reset(seed=0)
    turns = [action for joint in _joint_actions(env, steps) for action in joint.values()]

    def call():
        env.reset(seed=0)
        for action in turns:
            _, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.reset()
            env.step(action)

    return Work(call, steps)


def process(*arguments, **options) -> Work:
    return Work(lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True, **options))


def sparse_arrays(size, moves=4, fan_out=5):
    """A random graph, on which a direct solve is at its worst."""
    rows = size * moves
    shares = GENERATOR.dirichlet(np.ones(fan_out), rows).ravel()
    matrix = sparse.csr_matrix(
        (shares, GENERATOR.integers(size, size=rows * fan_out), np.arange(0, rows * fan_out + 1, fan_out)),
        (rows, size),
    )
    return matrix, GENERATOR.normal(size=(size, moves))


class Chase(fasp.SMAFASP):
    """A user's game of `side` ** 4 states: two slippery walkers on a torus."""

    side: int = 5
    agents = ("hunter", "prey")
    actions = ((0, 1), (1, 0), (0, -1), (-1, 0))
    initial = (0, 0, 2, 2)

    def transition(self, state, actions):
        (a, b), (c, d), side = *actions, self.side
        x, y, u, v = (
            (state[0] + a) % side,
            (state[1] + b) % side,
            (state[2] + c) % side,
            (state[3] + d) % side,
        )
        return fasp.chance(0.9, (x, y, u, v), otherwise=(x, y, *state[2:]))

    def measures(self, state):
        caught = state[:2] == state[2:]
        return {"hunter": caught, "prey": -caught}


class Grid(fasp.FASP):
    """Rules that take next to no time."""

    side: int = 300
    actions, initial = ((0, 1), (1, 0), (0, -1), (-1, 0)), (0, 0)

    def transition(self, state, action):
        return tuple(min(max(place + step, 0), self.side - 1) for place, step in zip(state, action))

    def measures(self, state):
        return state == (3, 3)


def write_dense_pomdp(path, size, actions=3):
    """A random model in matrix form, whose numbers are nearly all different."""
    with path.open("w") as file:
        print(f"states: {size}\nactions: {actions}\nobservations: 4\nO: * uniform\nR: 0 : 1 : * : * 1", file=file)
        for action in range(actions):
            np.savetxt(file, GENERATOR.dirichlet(np.ones(size), size), "%.9f", header=f"T: {action}", comments="")
    return path


def write_pomdp(path, size, actions=5, observations=20):
    """A random model in the entry-by-entry form that the larger public files use."""
    lines = [f"discount: 0.95\nvalues: reward\nstates: {size}\nactions: {actions}\nobservations: {observations}"]
    for state in range(size):
        lines += [f"O: * : {state} : {seen} 0.5" for seen in GENERATOR.choice(observations, 2, replace=False)]
        for action in range(actions):
            lines += [f"T: {action} : {state} : {target} 0.25" for target in GENERATOR.choice(size, 4, replace=False)]
            lines.append(f"R: {action} : {state} : * : * {GENERATOR.integers(-5, 5)}")
    path.write_text("\n".join(lines))
    return path
