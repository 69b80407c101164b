"""The joint-action values of a team's own play: one joint action now, and its policies ever after.

A team that takes the best of these in every state does at least as well as its policies (policy improvement).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasp_envs.analysis.induced import InducedGame
from fasp_envs.analysis.lookahead import legal_joint_actions
from fasp_envs.analysis.structure import observed_states
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.util.types import Array

PATIENT = 1 - 1e-6  # stands for a discount of 1, under which the sums may diverge
TIE = 1e-11


class OwnPlay(NamedTuple):
    values: Array  # (an agent's observations, joint actions)
    favourites: Array  # (observations,) of the best joint actions, the one that the team plays most


def own_play(spec: GameSpec, policies: Sequence[Policy], seat: int) -> OwnPlay | None:
    """For reactive policies in every seat of a simultaneous game. None unless it is one team that sees the state."""
    if len(spec.sides) > 1 or spec.why_no_tables() or (states := observed_states(spec)) is None:
        return None
    values, played, _ = InducedGame(spec, policies).move_values(spec.reward_weights[0], min(spec.discount, PATIENT))
    values = values[states[seat]]
    legal = np.where(legal_joint_actions(spec, spec.agents[seat], np.arange(len(values))), values, -np.inf)
    top = legal.max(1, keepdims=True)
    return OwnPlay(values, np.where(legal >= top - TIE * abs(top), played[states[seat]], -1).argmax(1))
