"""Choosing the step kernel for a game and its players, and laying out what that kernel reads."""

from collections.abc import Callable, Mapping

import numpy as np

from fasp_envs.jit.alias import AliasBuilder
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.observations import stack_padded
from fasp_envs.simulation.masks import Masking
from fasp_envs.simulation.step_kernel import FIRST_ROW, NO_OPPONENT, ROW_STRIDE, Setup, step_kernel
from fasp_envs.simulation.table_rules import rules_of
from fasp_envs.util.csr import CSR
from fasp_envs.util.types import Array


def choose_kernel(spec: GameSpec, players: tuple[int, ...]) -> Callable[..., int]:
    """Small games get kernels that know their sizes, unless options change those and each would compile again."""
    agents, rules = len(spec.agents), rules_of(spec)
    fixed_agents = agents if agents <= 2 and (spec.is_tree_by_design or not spec.compiled_rules) else 0
    shows_all = bool(fixed_agents) and players == tuple(range(agents))
    multi_turn = spec.turn_taking and not (shows_all and spec.derived(_lacks_nature))
    sizes = fixed_agents, len(rules.bounds) * bool(fixed_agents)
    return step_kernel(rules.dynamics, spec.turn_taking, multi_turn, *sizes, shows_all, spec.has_masks)


def make_setup(
    spec: GameSpec,
    players: tuple[int, ...],
    opponent_tables: Mapping[int, Array],
    has_features: bool,
    pauses: bool,
    masking: Masking | None,
) -> Setup:
    """`opponent_tables` has, by seat, (observations, actions) probabilities or one row for all observations."""
    seats = np.zeros((2, len(spec.agents) + 1), np.int64)
    seats[FIRST_ROW, :-1] = NO_OPPONENT
    opponents = AliasBuilder()
    for seat, table in opponent_tables.items():
        seats[FIRST_ROW, seat], seats[ROW_STRIDE, seat] = opponents.add(CSR.from_dense(table)), len(table) > 1
    has_table = has_features and not rules_of(spec).encodes
    features = spec.derived(feature_table) if has_table else np.zeros((0, 0, 0), np.float32)
    return Setup(
        rewards=np.array(spec.reward_table, order="C"),
        features=features.ravel(),
        seats=seats,
        feature_rows=features.shape[1],
        opponents=opponents.finish(),
        shown=np.array(players, np.uint64),
        has_opponents=bool(opponent_tables),
        pauses=pauses,
        masking=masking,
    )


def _lacks_nature(spec: GameSpec) -> bool:
    """A `CompiledTreeSpec` draws its chances within its agents' turns."""
    turns = None if spec.compiled_rules else spec.legal_tables().turns
    return turns is None or not turns[:, -1].any()


def feature_table(spec: GameSpec) -> Array:
    return stack_padded([spec.features(agent) for agent in spec.agents])
