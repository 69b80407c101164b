"""Multi-agent reinforcement-learning environments that grade an agent exactly.

Importing this registers every id. Everything else loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fasp_envs.catalogue import game, ids
from fasp_envs.envs.registration import announce, register
from fasp_envs.model.errors import ConvergenceError, DivergenceError, ModelError, PolicyError, TooLargeError
from fasp_envs.model.limits import limits

if TYPE_CHECKING:
    from fasp_envs.analysis.equilibria import Solution, solve
    from fasp_envs.analysis.evaluation import (
        Evaluation,
        Occupancy,
        evaluate,
        full_state_transitions,
        occupancy,
    )
    from fasp_envs.analysis.exploitability import Exploitability, exploitability
    from fasp_envs.analysis.gradients import gradient
    from fasp_envs.analysis.optimisation import Optimum, optimise
    from fasp_envs.analysis.profiles import policy_table, save_policy
    from fasp_envs.analysis.requirements import Requirement, check
    from fasp_envs.analysis.responses import BestResponse, best_response
    from fasp_envs.envs.aec import aec_env
    from fasp_envs.envs.batch import batch_env
    from fasp_envs.envs.parallel import parallel_env
    from fasp_envs.envs.single import gym_env
    from fasp_envs.envs.vector import vector_env
    from fasp_envs.formats import load
    from fasp_envs.model.arrays import from_arrays, repeated_game
    from fasp_envs.model.calls import NATURE
    from fasp_envs.model.distributions import Distribution, chance, independent, uniform, weighted
    from fasp_envs.model.family import AMAFASP, FASP, SMAFASP
    from fasp_envs.model.game import Game
    from fasp_envs.model.maps import StochasticFunction, StochasticMap, union
    from fasp_envs.model.mechanisms import (
        flatten,
        with_broken_actuator,
        with_events,
        with_nature,
        with_stale_observations,
    )
    from fasp_envs.model.scenarios import general_sum, teams, zero_sum
    from fasp_envs.policies.files import load_policy
    from fasp_envs.policies.forms import controller, mixture, policy

_LAZY = {
    "analysis.equilibria": "Solution solve",
    "analysis.evaluation": "Evaluation Occupancy evaluate full_state_transitions occupancy",
    "analysis.exploitability": "Exploitability exploitability",
    "analysis.gradients": "gradient",
    "analysis.optimisation": "Optimum optimise",
    "analysis.profiles": "policy_table save_policy",
    "analysis.requirements": "Requirement check",
    "analysis.responses": "BestResponse best_response",
    "envs.aec": "aec_env",
    "envs.batch": "batch_env",
    "envs.parallel": "parallel_env",
    "envs.single": "gym_env",
    "envs.vector": "vector_env",
    "formats": "load",
    "model.arrays": "from_arrays repeated_game",
    "model.distributions": "Distribution chance independent uniform weighted",
    "model.family": "AMAFASP FASP SMAFASP",
    "model.game": "Game",
    "model.maps": "StochasticFunction StochasticMap union",
    "model.mechanisms": "flatten with_broken_actuator with_events with_nature with_stale_observations",
    "model.scenarios": "general_sum teams zero_sum",
    "model.calls": "NATURE",
    "policies.files": "load_policy",
    "policies.forms": "controller mixture policy",
}
_MODULES = {name: module for module, names in _LAZY.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fasp_envs' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"fasp_envs.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__


for _id in ids():
    announce(_id)

__all__ = [
    "AMAFASP",
    "FASP",
    "NATURE",
    "SMAFASP",
    "BestResponse",
    "ConvergenceError",
    "Distribution",
    "DivergenceError",
    "Evaluation",
    "Exploitability",
    "Game",
    "ModelError",
    "Occupancy",
    "Optimum",
    "PolicyError",
    "Requirement",
    "Solution",
    "StochasticFunction",
    "StochasticMap",
    "TooLargeError",
    "aec_env",
    "batch_env",
    "best_response",
    "chance",
    "check",
    "controller",
    "evaluate",
    "exploitability",
    "flatten",
    "from_arrays",
    "full_state_transitions",
    "game",
    "general_sum",
    "gradient",
    "gym_env",
    "ids",
    "independent",
    "limits",
    "load",
    "load_policy",
    "mixture",
    "occupancy",
    "optimise",
    "parallel_env",
    "policy",
    "policy_table",
    "register",
    "repeated_game",
    "save_policy",
    "solve",
    "teams",
    "uniform",
    "union",
    "vector_env",
    "weighted",
    "with_broken_actuator",
    "with_events",
    "with_nature",
    "with_stale_observations",
    "zero_sum",
]
