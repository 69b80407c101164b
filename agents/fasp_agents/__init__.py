"""Agents, training and the command line for fasp-envs. Each name loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fasp_agents.coordination.rivals import AdaptivePlay, FictitiousPlay
    from fasp_agents.coordination.sources import Lookahead
    from fasp_agents.coordination.strategic import StrategicGame
    from fasp_agents.coordination.team import Team
    from fasp_agents.coordination.wrappers import ABAP, BAP
    from fasp_agents.learning.adaptive import AdaptiveLearning
    from fasp_agents.learning.empirical import EmpiricalModel
    from fasp_agents.learning.joint import InterpolatedQ, ModelBasedQ, SoftAggregationQ
    from fasp_agents.learning.policy_gradient import PolicyGradient
    from fasp_agents.learning.tabular import MinimaxQ, QLearning

_MODULES = {
    "ABAP": "coordination.wrappers",
    "AdaptiveLearning": "learning.adaptive",
    "AdaptivePlay": "coordination.rivals",
    "BAP": "coordination.wrappers",
    "EmpiricalModel": "learning.empirical",
    "FictitiousPlay": "coordination.rivals",
    "InterpolatedQ": "learning.joint",
    "Lookahead": "coordination.sources",
    "MinimaxQ": "learning.tabular",
    "ModelBasedQ": "learning.joint",
    "PolicyGradient": "learning.policy_gradient",
    "QLearning": "learning.tabular",
    "SoftAggregationQ": "learning.joint",
    "StrategicGame": "coordination.strategic",
    "Team": "coordination.team",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fasp_agents' has no attribute {name!r}")
    return getattr(import_module(f"fasp_agents.{_MODULES[name]}"), name)


__all__ = [
    "ABAP", "BAP", "AdaptiveLearning", "AdaptivePlay", "EmpiricalModel", "FictitiousPlay", "InterpolatedQ",
    "Lookahead", "MinimaxQ", "ModelBasedQ", "PolicyGradient", "QLearning", "SoftAggregationQ", "StrategicGame",
    "Team",
]  # fmt: skip
