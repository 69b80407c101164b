"""Games and helpers that several test files share."""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy import stats

import fasp_envs as fasp

ROOT = Path(__file__).parents[1]
IDS = [name for name in fasp.ids() if name.startswith("fasp/")]
PHANTOMS = ("fasp/PhantomTicTacToe-v0", "fasp/DarkHex-v0")
every_id = pytest.mark.parametrize("name", IDS)  # put it last, so that a game's cases share its tables
seeds = st.integers(0, 2**32 - 1)


class Relay(fasp.AMAFASP):
    """The turns follow a script, in which n is nature. Turn t pays a 10**t, and b the action taken."""

    script: str = "aaba"
    discount = 1.0
    agents = ("a", "b")
    actions = (0, 1)
    initial = 0

    def turn(self, time):
        return fasp.NATURE if self.script[time] == "n" else self.script[time]

    def transition(self, time, agent, action):
        return time + 1

    def transition_measures(self, time, agent, action, following):
        return {"a": 10**time, "b": action or 0}

    def terminal(self, time):
        return time == len(self.script)


class Uneven(fasp.SMAFASP):
    """Agents whose actions and observations differ in number."""

    agents = ("wide_0", "narrow_0")
    actions = {"wide_0": (0, 1, 2), "narrow_0": (0, 1)}
    initial = 0

    def transition(self, count, actions):
        return (count + sum(actions)) % 5

    def observation(self, count, agent):
        return count if agent == "wide_0" else fasp.chance(0.8, count % 2, otherwise=1 - count % 2)

    def measures(self, count):
        return {"wide_0": count, "narrow_0": -(count**2)}


class Walk(fasp.FASP):
    length: int = 3
    actions = (-1, 1)
    initial = 0

    def transition(self, place, step):
        return min(max(place + step, 0), self.length)

    def measures(self, place):
        return place


def variant(base=Walk, **rules):
    return type("Broken", (base,), rules)()


def value(game, policies="random", **options):
    return next(iter(fasp.evaluate(game, policies, **options).values.values()))


def is_finite(game):
    return not str(game.id).startswith("fasp/Navigation")


def random_policies(game, seed):
    generator = np.random.default_rng(seed)
    sizes = zip(game.agents, game.observation_counts, game.action_counts)
    return {agent: generator.dirichlet(np.ones(actions), rows) for agent, rows, actions in sizes}


def random_game(seed, *, turns=None, observed=None, rewards="general", terminal=None, discount=0.8):
    """A small two-agent game from arrays, and those arrays. None leaves a choice to the seed."""
    generator = np.random.default_rng(seed)
    size, counts = int(generator.integers(2, 5)), tuple(generator.integers(2, 4, 2).tolist())
    turns, observed, terminal = (
        bool(generator.integers(2)) if flag is None else flag for flag in (turns, observed, terminal)
    )
    moves = (sum(counts) + 1,) if turns else counts
    paid = generator.normal(size=(2, size, *moves))
    arrays = {
        "transitions": generator.dirichlet(np.full(size, 0.5), (size, *moves)),
        "measures": {
            "player_0": paid[0],
            "player_1": {"general": paid[1], "shared": paid[0], "zero": -paid[0]}[rewards],
        },
        "initial": generator.dirichlet(np.ones(size)),
        "actions": counts,
        "turns": generator.dirichlet(np.ones(3), size) if turns else None,
        "joint_observations": None if observed else generator.dirichlet(np.full(4, 0.4), size).reshape(size, 2, 2),
        "terminal": [size - 1] if terminal else None,
        "discount": discount,
    }
    return fasp.from_arrays(**arrays), arrays


def random_tree(seed, *, agents=None, turns=None, layers=3, zero_sum=False, opens_with_nature=True):
    """A game that ends, whose two observations say little. Its histories meet again, and steps may skip a layer."""
    generator = np.random.default_rng(seed)
    agents, turns = agents or int(generator.integers(1, 4)), bool(generator.integers(2)) if turns is None else turns
    size, moves = 2 * layers + 1, (2 * agents + 1,) if turns else (2,) * agents
    layer = np.arange(size) // 2
    weights = generator.random((*moves, size, size)) * (generator.random((size, size)) < 0.7)
    weights = (weights + np.eye(size, k=2) + 0.05 * (layer == layers)) * (layer[:, None] < layer)
    weights[..., -1, -1] = 1
    paid = generator.normal(size=(agents, size, *moves))
    movers = generator.dirichlet(np.ones(agents + 1), size)
    movers[:2, -1] *= opens_with_nature
    return fasp.from_arrays(
        np.moveaxis(weights / weights.sum(-1, keepdims=True), -2, 0),
        {f"player_{seat}": (-1) ** seat * paid[0] if zero_sum else paid[seat] for seat in range(agents)},
        initial=np.eye(size)[0] * 0.3 + np.eye(size)[1] * 0.7,
        actions=(2,) * agents,
        turns=movers / movers.sum(1, keepdims=True) if turns else None,
        joint_observations=generator.dirichlet(np.ones(2**agents), size).reshape(size, *(2,) * agents),
        terminal=[size - 1],
        discount=float(generator.choice([1, 0.7])),
    )


def dense_chain(arrays, policies):
    """Definitions 4 and 7 written out: the transition matrix, and each agent's expected reward."""
    size, (first, second) = len(arrays["initial"]), policies.values()
    seen = arrays["joint_observations"]
    seen = np.einsum("sx,sy->sxy", np.eye(size), np.eye(size)) if seen is None else seen
    if arrays["turns"] is None:
        play = np.einsum("sxy,xa,yb->sab", seen, first, second).reshape(size, -1)
    else:
        own = (seen.sum(2) @ first, seen.sum(1) @ second, np.ones((size, 1)))
        play = np.hstack([turn[:, None] * part for turn, part in zip(arrays["turns"].T, own)])
    play[arrays["terminal"] or []] = 0
    chain = np.einsum("sm,smt->st", play, arrays["transitions"].reshape(size, -1, size))
    return chain, np.array([(play * paid.reshape(size, -1)).sum(1) for paid in arrays["measures"].values()])


def assert_mean_fits(samples, expected):
    samples = np.asarray(samples, float)
    assert abs(samples.mean() - expected) <= 4.5 * samples.std() / np.sqrt(len(samples)) + 1e-5


def assert_sample_fits(sampled, exact):
    for agent, error in sampled.standard_errors.items():
        assert abs(sampled.values[agent] - exact.values[agent]) <= 4.5 * error + 1e-4


def assert_counts_fit(counts, probabilities):
    possible = probabilities > 0
    assert not counts[~possible].any()
    if possible.sum() > 1:
        assert stats.chisquare(counts[possible], probabilities[possible] * counts.sum()).pvalue > 1e-5


def run_python(code, **options):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def peak_gigabytes(code):
    if not Path("/proc/self/status").exists():
        pytest.skip("this reads Linux's count of a process's memory")
    status = run_python(f"{code}\nprint(open('/proc/self/status').read())")
    return int(status.split("VmHWM:")[1].split()[0]) / 1024**2


def best_by_histories(game, policies, seat, horizon=np.inf):
    """Expectimax over one agent's own observations and actions, straight from the tables."""
    tables, agents = game.tables(), len(game.agents)
    rewards, moves = tables.outcome_matrix @ tables.measures @ game.reward_weights[seat], tables.moves
    transitions, sensing = tables.transitions.toarray(), tables.sensing.matrix(len(tables.signals)).toarray()

    def best(belief):
        total, choices = 0.0, defaultdict(lambda: defaultdict(lambda: [0.0, defaultdict(float)]))
        while belief:
            waiting = [0.0, defaultdict(float)]
            for (state, time), mass in belief.items():
                for signal in np.flatnonzero(sensing[state] * ~tables.terminal[state] * (time < horizon)):
                    seen = tables.signals[signal]
                    for move, actions in enumerate(moves.actions):
                        weight = mass * sensing[state, signal]
                        weight *= tables.turns[state, moves.movers[move]] if moves.turn_taking else 1
                        for other in range(agents):
                            if other != seat and actions[other] >= 0:
                                weight *= policies[game.agents[other]][seen[other], actions[other]]
                        if weight:
                            into = waiting if actions[seat] < 0 else choices[seen[seat]][actions[seat]]
                            into[0] += weight * rewards[row := state * moves.count + move]
                            for target in np.flatnonzero(transitions[row]):
                                into[1][target, time + 1] += weight * transitions[row, target] * game.discount
            total, belief = total + waiting[0], waiting[1]
        return total + sum(max(paid + best(after) for paid, after in own.values()) for own in choices.values())

    return best({(state, 0): tables.initial[state] for state in np.flatnonzero(tables.initial)})
