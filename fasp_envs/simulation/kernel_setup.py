"""Choosing the step kernel for a game and its players, and laying out what that kernel reads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.simulation.deals import natures_part
from fasp_envs.simulation.features import NO_TABLE, tabled_features
from fasp_envs.simulation.step_kernel import Setup, step_kernel
from fasp_envs.simulation.table_rules import rules_of


def choose_kernel(spec: GameSpec, players: tuple[int, ...], is_dealt: bool) -> Callable[..., int]:
    """Small games get kernels that know their sizes. Larger ones share one, so that each need not compile again."""
    agents, rules = len(spec.agents), rules_of(spec)
    fixed_agents = agents if agents <= 2 else 0
    shows_all = bool(fixed_agents) and players == tuple(range(agents))
    multi_turn, deals = spec.turn_taking and not shows_all, False
    if spec.turn_taking and shows_all:
        nature = "deals" if is_dealt and rules.dealt_id else spec.derived(natures_part)
        multi_turn, deals = nature == "plays", nature == "deals"
    sizes = fixed_agents, len(rules.bounds) * bool(fixed_agents)
    return step_kernel(rules.dynamics, spec.turn_taking, multi_turn, deals, *sizes, shows_all, spec.has_masks)


def make_setup(spec: GameSpec, players: tuple[int, ...], has_features: bool, **parts: Any) -> Setup:
    rules = rules_of(spec)
    return Setup(
        np.array(rules.measures @ spec.reward_weights.T, order="C"),
        spec.derived(tabled_features) if has_features and not rules.encodes else NO_TABLE,
        np.array(players, np.uint64),
        rules.outgrows_cache,
        np.uint32(rules.dealt_id or len(rules.measures)),
        **parts,
    )
