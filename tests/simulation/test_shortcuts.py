"""Steps that do several things at once give what doing them in turn gives."""

from functools import partial

import numpy as np
import pytest

import fasp_envs as fasp
from fasp_envs.jit import threads
from fasp_envs.simulation import table_rules


def plain(value):
    if isinstance(value, dict):
        return {name: plain(part) for name, part in value.items() if name not in ("measures", "actions")}
    return list(map(plain, value)) if isinstance(value, tuple) else (value.dtype, value.shape, value.tobytes())


def play(env, steps=20, start=None):
    seen = [env.reset(seed=3)] + ([] if start is None else [env.set_state(start)])
    shape = (env.num_envs, len(env.agents)) if isinstance(env, fasp.batch_env) else (env.num_envs,)
    for actions in np.random.default_rng(0).integers(min(env.game.action_counts), size=(steps, *shape)):
        given = actions.copy()
        seen.append(env.step(actions))
        assert np.array_equal(given, actions)
    return plain(tuple(seen))


class Cards(fasp.AMAFASP):
    """Nature deals first and after each bet, in one of several ways."""

    kind: str = "plain"
    width: int = 20
    agents, actions, initial = ("a", "b"), ("stop", "pass", "bet"), (0, 0, 1)  # turns, total, deals that are due

    def turn(self, state):
        return "nature" if state[2] else self.agents[state[0] % 2]

    def transition(self, state, agent, action):
        turns, total, due = state
        if due:
            cards = [1] if self.kind == "certain" and turns else [1, 2, 3]
            return fasp.uniform((turns, total + card, due - 1) for card in cards)
        dealt = turns + 1, total, (1 + (self.kind == "twice")) * (action == "bet")
        if action == "stop":
            return 9, total, 0
        return fasp.chance(0.5, dealt, otherwise=(turns + 1, total, 0)) if self.kind == "maybe" else dealt

    def terminal(self, state):
        return state[0] > 5 or state[1] > 7

    def allowed(self, state, agent):
        return self.actions[state[1] % 2 :]

    def measures(self, state):
        paid = state[1] * (state[0] == 9) + (self.kind == "paid") * state[2] * state[0]
        return {"a": paid, "b": -paid}

    def encode(self, state, agent):
        return [(state[0] + place * state[1]) % 7 + (agent == "b") for place in range(self.width)]


@pytest.mark.parametrize("observations", ["features", "masked", "index"])
@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("LeducPoker", {}),
        ("LeducPoker", {"seats": "player_1", "max_cycles": 2}),
        ("KuhnPoker", {}),
        ("LiarsDice", {}),
        ("ShortCorridor", {}),
        *((Cards(width=width), {"max_cycles": 2}) for width in (3, 16, 32, 33)),
    ],
)
def test_restarting_within_a_step_is_restarting_after_it(game, options, observations):
    make = partial(fasp.batch_env, game, 4200, observations=observations, **options)
    assert play(env := make()) == play(make(details=True)) and env._expects_ends


def test_threads_restart_as_one_does(monkeypatch):
    alone = play(fasp.batch_env("LeducPoker", 1000))
    monkeypatch.setattr(threads, "thread_count", lambda _: 3)
    assert play(fasp.batch_env("LeducPoker", 1000)) == alone


@pytest.mark.parametrize("kind", ["plain", "certain", "twice", "maybe", "paid"])
def test_dealing_with_a_move_plays_as_natures_own_turn_does(kind, monkeypatch):
    def every_way():
        game = Cards(kind=kind).replace()
        batch = fasp.batch_env(game, 300, max_cycles=2)
        seen = [play(batch), play(batch, start=(1, 2, 1)), play(fasp.vector_env(game, 300, seat="b"))]
        return table_rules.rules_of(batch.game_spec).dealt_id > 0, seen

    is_folded, quick = every_way()
    monkeypatch.setattr(table_rules, "opening_deal", lambda *_: None)
    assert every_way() == (False, quick) and is_folded == (kind == "plain")


@pytest.mark.parametrize("name", ["KuhnPoker", "LeducPoker"])
def test_dealing_in_poker_plays_as_natures_own_turn_does(name, monkeypatch):
    def every_way():
        batch, vector = fasp.batch_env(game := fasp.game(name).replace(), 300), fasp.vector_env(game, 300)
        return batch._simulator._setup.is_dealt, play(batch), play(vector)

    is_dealt, *quick = every_way()
    monkeypatch.setattr(table_rules, "opening_deal", lambda *_: None)
    assert is_dealt and every_way() == (False, *quick)


@pytest.mark.parametrize("is_drawn", [False, True])
def test_natures_turn_reads_no_agents_action(is_drawn):
    class Uneven(fasp.AMAFASP):
        agents, actions, initial = ("a", "b"), {"a": (1, 2), "b": (1, 2, 3, 4)}, 0

        def turn(self, state):
            return fasp.uniform(["a", "b", "nature"]) if is_drawn else ("a", "b", "nature")[state % 3]

        def transition(self, state, agent, action):
            return (state + (5 if agent == "nature" else action)) % 7

        def transition_measures(self, state, agent, action, next_state):
            return {"a": 0, "b": agent == "nature"}

    env, reached = fasp.batch_env(Uneven(), 500), set()
    env.reset(0)
    for actions in np.random.default_rng(0).integers([2, 4], size=(10, 500, 2)):
        before, movers = np.array(env.get_state().labels), env.turn
        deals = env.step(actions)[1][:, 1].astype(int)
        moved = 1 + actions[np.arange(500), movers] + 5 * deals
        reached |= set(deals.tolist())
        is_first = env.get_state().arrays["clock"] == 1  # which also reports any deals that came before it
        assert (is_first | (np.array(env.get_state().labels) == (before + moved) % 7)).all()
    assert len(reached) > 1
