"""A game that is made from another game's tables."""

from collections.abc import Sequence
from typing import Any

from fasp_envs.model.finite import TabularGame
from fasp_envs.model.game import Game
from fasp_envs.model.scenarios import general_sum
from fasp_envs.model.spec import GameSpec
from fasp_envs.tabular.tables import LabelledTables, Tables
from fasp_envs.util.types import Array

Views = tuple[Sequence[Any], Sequence[Array], Sequence[Array]]  # each agent's labels, features and masks


def derive(spec: GameSpec, mechanism: str, tables: Tables, views: Views | None = None, least_cycles: int = 0) -> Game:
    """A game with other tables. Unless it has other `views`, agents see what they saw, so a network may move over."""
    same: Any = ([*map(own, spec.agents)] for own in (spec.labels, spec.features, spec.masks))
    labels, features, masks = views or same
    model = LabelledTables(
        f"{spec.name} with {mechanism}",
        spec.agents,
        spec.action_labels,
        tuple(labels),
        spec.measure_names,
        tables if views else tables.reachable(),
        features,
        masks if spec.has_masks else None,
        spec.redraws_masked,
        None if views else spec.inputs_digest,
    )
    weights = {agent: dict(zip(spec.measure_names, row)) for agent, row in zip(spec.agents, spec.reward_weights)}
    cycles = max(spec.max_cycles, least_cycles)
    return TabularGame(model=model, rewards=general_sum(weights), discount=spec.discount, cycles=cycles)
