"""The names of agents."""

from typing import Any

from fasp_envs.util.errors import ModelError

NATURE = "nature"


def check_agents(agents: Any) -> tuple[str, ...]:
    if isinstance(agents, str) or not agents or not all(isinstance(agent, str) for agent in agents):
        raise ModelError(f"agents must be a tuple of names, not {agents!r}")
    if len(set(agents)) < len(agents) or {"all", "shared", "nature"} & set(agents):
        raise ModelError(f"agents need different names, other than 'all', 'shared' and 'nature': {agents!r}")
    return tuple(agents)


def player_names(count: int) -> tuple[str, ...]:
    return tuple(f"player_{seat}" for seat in range(count))
