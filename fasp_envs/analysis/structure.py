"""What a game's structure lets the solvers assume."""

from fasp_envs.model.spec import GameSpec
from fasp_envs.tabular.observability import representative_states
from fasp_envs.util.types import Array


def equivalent_game(spec: GameSpec) -> tuple[GameSpec, float]:
    """The easiest game with the same policies, and the factor from its values to this game's.

    A turn-taking game whose rounds are the steps of a simultaneous one says so by `simultaneous_form` on its spec.
    """
    return getattr(spec, "simultaneous_form", None) or (spec, 1.0)


def observed_states(spec: GameSpec) -> list[Array] | None:
    """For each agent, a state that stands for each of its observations; or None if the game is not fully observed."""
    return spec.derived(_observed_states)


def _observed_states(spec: GameSpec) -> list[Array] | None:
    masks = [spec.masks(agent) for agent in spec.agents] if spec.has_masks else []
    return representative_states(spec.tables(), spec.reward_table, spec.observation_counts, masks)


def is_fully_observed(spec: GameSpec) -> bool:
    """Whether the game, or its equivalent, leaves no agent anything to infer."""
    return observed_states(equivalent_game(spec)[0]) is not None
