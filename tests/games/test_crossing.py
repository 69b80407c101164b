"""Crossing, against the FASP paper's Appendix A."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasp_envs as fasp

probabilities = st.floats(0, 1)


@given(probabilities, probabilities, probabilities)
def test_appendix_a(p, q, r):
    crossing = fasp.game("Crossing", p=p, q=q, r=r)
    start = ((1, 0), (0, 1))

    class InTurns(fasp.AMAFASP):
        agents, actions, initial = crossing.agents, crossing.actions, start

        def turn(self, state):
            return fasp.chance(min(max(r, 1e-15), 1 - 1e-15), "player_0", otherwise="player_1")

        def transition(self, state, agent, action):
            return crossing.attempt(state, self.seat(agent), action)

        def measures(self, state):
            return 0

    moved = type("Moved", (type(crossing),), {"initial": start})(p=p, q=q, r=r)
    for game in (moved, fasp.flatten(InTurns())):
        tables = game.tables()
        row = tables.transitions[[16 * tables.index[start] + 4 * 2 + 1]]
        found = {tables.states[column]: share for column, share in zip(row.indices, row.data)}
        shares = [found.get(state, 0) for state in (((1, 1), (0, 1)), ((1, 0), (1, 1)), start)]
        assert shares == pytest.approx([(1 - p) * (r + q * (1 - r)), (1 - q) * (p * r + 1 - r), p * q], abs=1e-12)


def test_crossing_has_72_positions():
    assert fasp.game("Crossing").tables().size == 72
