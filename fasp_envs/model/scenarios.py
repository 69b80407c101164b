"""How measures become rewards (Definitions 8 to 10)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fasp_envs.util.checks import check_choice, check_number
from fasp_envs.util.errors import ModelError
from fasp_envs.util.types import Array

type Measure = str | Mapping[str, float]  # a name, or a weighted sum of names


def measure_weights(measure: Measure, names: Sequence[str]) -> Array:
    """(measures,) weights, in the order of `names`."""
    if not isinstance(measure, str | Mapping):
        raise ValueError(f"a measure is a name or a mapping from names to weights, not {measure!r}")
    weights = np.zeros(len(names))
    for name, weight in ({measure: 1.0} if isinstance(measure, str) else measure).items():
        weights[names.index(check_choice("measure", name, names))] = check_number(f"the weight of {name}", weight)
    return weights


def centred(weights: Array, groups: Sequence[Sequence[int]]) -> Array:
    """Subtract the mean over groups of each group's mean reward."""
    return np.asarray(weights - np.mean([weights[list(group)].mean(0) for group in groups], axis=0))


@dataclass(frozen=True)
class Scenario:
    """Each group of agents is paid one measure, less the groups' mean if the scenario is zero-sum."""

    groups: tuple[tuple[tuple[str, ...], Measure], ...]
    is_zero_sum: bool

    def weights(self, agents: Sequence[str], names: Sequence[str]) -> Array:
        """(agents, measures)."""
        members = [agent for group, _ in self.groups for agent in group]
        if sorted(members) != sorted(agents):
            raise ModelError(f"the scenario pays {members}, but must pay each of {list(agents)} once")
        paid = {agent: measure for group, measure in self.groups for agent in group}
        weights = np.array([measure_weights(paid[agent], names) for agent in agents])
        seats = [[agents.index(agent) for agent in group] for group, _ in self.groups]
        return centred(weights, seats) if self.is_zero_sum else weights


def general_sum(measures: Mapping[str, Measure]) -> Scenario:
    """Pay each agent its own measure: r_i = m_i.

    Args:
        measures: for each agent, a measure's name or weights over names.

    Returns:
        A scenario, for a game's `rewards` or for `Occupancy.values`. It raises a ModelError there unless it pays each
        agent once.

    Example:
        >>> solved = fasp.occupancy("SyncSoccer", "random", horizon=1)
        >>> scenario = fasp.general_sum({"red_0": "red_possession", "blue_0": {"blue_possession": 2}})
        >>> {agent: round(value, 3) for agent, value in solved.values(scenario).items()}
        {'red_0': 0.5, 'blue_0': 1.0}
    """
    return teams(measures)


def zero_sum(measures: Mapping[str, Measure]) -> Scenario:
    """Pay each agent its own measure, less the mean over agents: r_i = m_i - mean_j m_j.

    Args:
        measures: for each agent, a measure's name or weights over names.

    Returns:
        A scenario, for a game's `rewards` or for `Occupancy.values`. It raises a ModelError there unless it pays each
        agent once.

    Example:
        >>> solved = fasp.occupancy("SyncSoccer", "random", horizon=1)
        >>> scenario = fasp.zero_sum({"red_0": "red_possession", "blue_0": {"blue_possession": 2}})
        >>> {agent: round(value, 3) for agent, value in solved.values(scenario).items()}
        {'red_0': -0.25, 'blue_0': 0.25}
    """
    return teams(measures, zero_sum=True)


def teams(measures: Mapping[tuple[str, ...], Measure] | Mapping[str, Measure], *, zero_sum: bool = False) -> Scenario:
    """Pay the agents of each team one measure.

    Args:
        measures: for each tuple of agents, a measure's name or weights over names.
        zero_sum: subtract the mean over teams, whatever their sizes.

    Returns:
        A scenario, for a game's `rewards` or for `Occupancy.values`. It raises a ModelError there unless it pays each
        agent once.

    Example:
        >>> solved = fasp.occupancy("SyncSoccer", "random", horizon=1)
        >>> scenario = fasp.teams({("red_0", "blue_0"): "red_possession"})
        >>> {agent: round(value, 3) for agent, value in solved.values(scenario).items()}
        {'red_0': 0.5, 'blue_0': 0.5}
    """
    groups = tuple(((team,) if isinstance(team, str) else team, paid) for team, paid in measures.items())
    return Scenario(groups, zero_sum)


def default_scenario(agents: Sequence[str], names: Sequence[str]) -> Scenario:
    """Measures that are named after the agents pay them; else all share the only measure, or "reward"."""
    if set(agents) <= set(names):
        return general_sum({agent: agent for agent in agents})
    if not set(agents) & set(names) and (len(names) == 1 or "reward" in names):
        return teams({tuple(agents): "reward" if "reward" in names else names[0]})
    raise ModelError(
        f"it is not clear how the measures {list(names)} pay the agents {list(agents)}; "
        "set `rewards` to fasp.general_sum(...), fasp.zero_sum(...) or fasp.teams(...)"
    )
