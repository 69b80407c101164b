"""Choosing the step kernel for a game and its players, and laying out what that kernel reads."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.simulation.features import NO_TABLE, tabled_features
from fasp_envs.simulation.step_kernel import Setup, step_kernel
from fasp_envs.simulation.table_rules import rules_of


def choose_kernel(spec: GameSpec, players: tuple[int, ...]) -> Callable[..., int]:
    """Small games get kernels that know their sizes. Larger ones share one, so that each need not compile again."""
    agents, rules = len(spec.agents), rules_of(spec)
    fixed_agents = agents if agents <= 2 else 0
    shows_all = bool(fixed_agents) and players == tuple(range(agents))
    multi_turn = spec.turn_taking and (not shows_all or spec.derived(_nature) == "plays")
    deals = spec.turn_taking and not multi_turn and spec.derived(_nature) == "deals"
    sizes = fixed_agents, len(rules.bounds) * bool(fixed_agents)
    return step_kernel(rules.dynamics, spec.turn_taking, multi_turn, deals, *sizes, shows_all, spec.has_masks)


def make_setup(spec: GameSpec, players: tuple[int, ...], has_features: bool, **parts: Any) -> Setup:
    has_table = has_features and not rules_of(spec).encodes
    features = spec.derived(tabled_features) if has_table else NO_TABLE
    return Setup(
        np.array(spec.reward_table, order="C"),
        features,
        np.array(players, np.uint64),
        rules_of(spec).outgrows_cache,
        **parts,
    )


def _nature(spec: GameSpec) -> Literal["absent", "deals", "plays"]:
    """Nature only *deals* if all its turns come before any agent's, and measure nothing."""
    if spec.compiled_rules:
        return "plays" if spec.compiled_rules.has_nature else "absent"
    tables = spec.legal_tables()
    if tables.turns is None or not tables.turns[:, -1].any():
        return "absent"
    states, moves = tables.moves_in(live := np.flatnonzero(~tables.terminal))
    steps = tables.entries(live[states] * tables.moves.count + moves)
    by_nature = moves[steps.rows] == tables.moves.count - 1
    follows = tables.turns[steps.next_states[~by_nature], -1].any()
    return "plays" if follows or tables.noise or tables.measures[steps.reward_ids[by_nature]].any() else "deals"
