"""Write a playthrough for each id that has none. An existing one is never rewritten: a changed game gets a new id."""

import hashlib
from pathlib import Path

import numpy as np

import fasp_envs as fasp

FOLDER = Path(__file__).parent
SEED, STEPS, LONG_STEPS, LONG_ENVS = 7, 12, 300, 64
SHOWN = ("turn", "action_mask")  # infos may gain other keys
SMALL_TEAM = {"red": 2, "blue": 1, "rows": 2, "cols": 4}

# Options that take another path through the rules. A pitch of 5 by 7 no longer steps by its tables.
VARIANTS = {
    "LittmanSoccer": [{"kickoff": "fixed", "episodic": True}, {"rows": 5, "cols": 7}],
    "SyncSoccer": [{"episodic": True}, {"rows": 5, "cols": 7}],
    "StaleSoccer": [{"turns": "fierce"}, {"turns": "patient", "rows": 5, "cols": 7}],
    "RoundSoccer": [{"turns": "alternate"}, {"episodic": True, "rows": 5, "cols": 7}],
    "PeshkinSoccer": [{"opponent": "defensive", "timing": "async", "rows": 2, "cols": 4, "goal_size": 2}],
    "TeamSoccer": [
        SMALL_TEAM | {"view": "full"},
        SMALL_TEAM | {"view": "walls", "timing": "async", "rewards": "roles"},
    ],
    "NavigationRoom": [{"after_goal": "end", "starts": ((0.95, 0.45), (0.05, 0.45))}],
    "Consensus": [{"players": 5}],
    "PrisonersDilemma": [{"memory": 2}],
}


def path_of(name):
    return FOLDER / f"{name.removeprefix('fasp/')}.txt"


def rounded(numbers):
    return np.round(np.asarray(numbers, float), 4) + 0.0


def text(numbers):
    return " ".join(f"{number:g}" for number in rounded(numbers).ravel())


def checksum(*arrays):
    return hashlib.sha256(b"".join(rounded(array).tobytes() for array in arrays)).hexdigest()[:16]


def actions_for(game, *shape):
    """From the raw bit stream, which numpy keeps the same across its versions."""
    counts = np.array(game.action_counts, np.uint64)
    return (np.random.PCG64(SEED).random_raw((*shape, len(counts))) % counts).astype(int)


def table_lines(game):
    try:
        tables = game.tables()
    except fasp.TooLargeError:
        return ["tables: none"]
    matrices = [tables.transitions, *tables.observations]
    numbers = [tables.initial, tables.terminal, tables.outcome_matrix @ tables.measures, game.reward_weights]
    numbers += [part for matrix in matrices for part in (matrix.indptr, matrix.indices, matrix.data)]
    numbers += [] if tables.turns is None else [tables.turns]
    views = [table(agent) for agent in game.agents for table in (game.features, game.masks)]
    labels = repr([list(game.labels(agent)) for agent in game.agents]).encode()
    return [
        f"tables: {len(tables.states)} states, checksum {checksum(*numbers)}",
        f"features, masks and labels: checksum {checksum(*views, list(labels))}",
    ]


def long_run_line(game):
    env = fasp.batch_env(game, LONG_ENVS)
    results = [env.reset(SEED)]
    for actions in actions_for(game, LONG_STEPS, LONG_ENVS):
        results += env.step(actions)[:4]
    return f"{LONG_STEPS} steps of {LONG_ENVS} environments: checksum {checksum(*results)}"


def step_lines(game):
    env = fasp.parallel_env(game)

    def situation(heading, observations, infos):
        state = env.get_state().labels[0]
        is_continuous = "Navigation" in game.id
        yield f"{heading}: state {text(state) if is_continuous else repr(state)}"
        for agent, seen in observations.items():
            extras = "".join(f"; {name} {text(value)}" for name, value in infos[agent].items() if name in SHOWN)
            yield f"  {agent} observes {text(seen)}{extras}"

    yield from situation(f"reset with seed {SEED}", *env.reset(seed=SEED))
    for actions in actions_for(game, STEPS):
        observations, rewards, terminated, _, infos = env.step(dict(zip(game.agents, actions)))
        named = ", ".join(str(labels[action]) for labels, action in zip(game.action_labels, actions))
        ending = ", terminated" if any(terminated.values()) else ""
        yield from situation(f"actions {named}; rewards {text([*rewards.values()])}{ending}", observations, infos)
        if not env.agents:
            yield from situation("reset", *env.reset())


def playthrough(name):
    lines = []
    for options in [{}, *VARIANTS.get(name.removeprefix("fasp/").rpartition("-v")[0], [])]:
        game = fasp.game(name, **options)
        lines += [f"# {name}{''.join(f' {option}={value}' for option, value in options.items())}"]
        lines += [f"discount {game.discount:.12g}, max_cycles {game.max_cycles}", *table_lines(game)]
        lines += [long_run_line(game), *step_lines(game), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    for name in fasp.ids():
        if not path_of(name).exists():
            path_of(name).write_text(playthrough(name), "utf-8")
