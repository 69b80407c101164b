"""Reading an author's class: what its rules can reach, and which of its names look like slips."""

import difflib
import math
import pickle
import sys
import zlib
from collections.abc import Iterator
from functools import cache, cached_property, partial
from numbers import Number
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from fasp_envs.stochastic.distributions import Distribution
from fasp_envs.util.errors import ModelError

# What other libraries and papers call each rule and setting.
SYNONYMS = {
    "terminal": "done over game_over terminated terminate finished ended end absorbing final",
    "observation": "observe obs see perceive view emission",
    "joint_observation": "joint_obs observe_all",
    "allowed": "legal legal_actions legal_moves valid_actions available_actions allowed_actions action_mask mask",
    "encode": "features featurize featurise encoding encoder to_features",
    "turn": "current_player current_agent player mover to_move to_play whose_turn next_player active_player",
    "measures": "reward payoff utility cost",
    "transition_measures": "transition_reward step_reward action_reward",
    "discount": "gamma discount_factor discount_rate",
    "max_cycles": "max_steps max_episode_steps max_rounds max_turns time_limit horizon episode_length",
    "agents": "players possible_agents",
    "actions": "action_space moves",
    "initial": "start initial_state start_state reset",
    "transition": "step next_state dynamics",
}
SETTINGS = ("discount", "max_cycles")
DATA = (Number, str, bytes, tuple, list, dict, set, frozenset, np.ndarray, np.generic, Distribution)
HOLDERS = (property, cached_property, partial, staticmethod, classmethod, type(cache(len)))  # of a function


def is_ours(kind: type) -> bool:
    return kind.__module__.startswith("fasp_envs.")


def written(game: object) -> dict[str, Any]:
    """What the author put on the game or on its classes, without what a cached property has stored."""
    found: dict[str, Any] = {}
    for base in reversed(type(game).__mro__[:-1]):
        found |= {} if is_ours(base) else vars(base)
    kind = type(game)
    found |= {
        name: own for name, own in vars(game).items() if not isinstance(getattr(kind, name, None), cached_property)
    }
    return {
        name: own for name, own in found.items() if not name.startswith(("_fasp_", "_abc_", "__")) or name == "__init__"
    }


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names(constant) if isinstance(constant, CodeType) else [constant] * isinstance(constant, str)


def _is_from_a_library(function: FunctionType, modules: set[str]) -> bool:
    is_installed = function.__code__.co_filename.startswith((sys.prefix, sys.base_prefix))
    return function.__module__ not in modules and (is_installed or str(function.__module__).startswith("fasp_envs."))


def reach(game: object) -> tuple[set[str], list[Any]]:
    """The names that the author's code mentions, and the values that it can get at without an argument."""
    names: set[str] = set()
    seen: set[FunctionType] = set()
    # A private container is likely a cache, which rules fill as they run.
    values = [own for name, own in written(game).items() if name[0] != "_" or not isinstance(own, dict | list | set)]
    modules = {base.__module__ for base in type(game).__mro__ if not is_ours(base)}
    for value in values:  # the list grows as it is read
        while isinstance(value, HOLDERS):
            value = next(getattr(value, name) for name in ("fget", "func", "__wrapped__") if hasattr(value, name))
        if isinstance(value, FunctionType) and value not in seen and not _is_from_a_library(value, modules):
            seen.add(value)
            names.update(own := list(_names(value.__code__)))
            values += [value.__globals__[name] for name in own if name in value.__globals__]
            values += [cell.cell_contents for cell in value.__closure__ or () if cell != type(cell)()]
    return names, values


def fingerprint(game: object) -> list[int]:
    """It changes with any edit of the author's methods, or of the plain data that they can reach."""
    return [_checksum(value) if isinstance(value, DATA) else id(value) for value in reach(game)[1]]


def _checksum(value: Any) -> int:
    try:
        return zlib.crc32(pickle.dumps(value))
    except pickle.PicklingError, AttributeError, TypeError:
        return zlib.crc32(repr(value).encode())


def meant_by(name: str) -> str | None:
    """The rule or setting that a name nearly is."""
    known = {word: rule for rule, words in SYNONYMS.items() for word in (rule, *words.split())}
    stem = name.lower()
    for prefix in ("is_", "get_", "has_", "check_", "compute_"):
        stem = stem.removeprefix(prefix)
    for word in (stem, stem.removesuffix("_state"), stem.removesuffix("_fn"), stem.removesuffix("s")):
        if word in known:
            return known[word]
    return next(iter(difflib.get_close_matches(stem, SYNONYMS, 1, 0.85)), None)


def _depth(game: object, name: str) -> float:
    """How far up from the game a name is written. A slip in a subclass was meant to replace what its base has."""
    owners = [game, *(base for base in type(game).__mro__ if not is_ours(base))]
    return next((max(depth, 1) for depth, owner in enumerate(owners) if name in vars(owner)), math.inf)


def check_names(game: object, turn_taking: bool) -> None:
    """Refuse a name that nothing uses, if it is nearly that of a rule or a setting which was not written."""
    own, used, title = written(game), reach(game)[0], type(game).__name__
    for name, value in own.items():
        if name == "turn" and callable(value) and not turn_taking and name not in used:
            raise ModelError(f"{title}.turn is never called, since only an AMAFASP has turns")
        if name in used or name in SYNONYMS or name[0] == "_" or (meant := meant_by(name)) is None:
            continue
        if name in ("features", "masks") and getattr(getattr(value, "__code__", None), "co_argcount", 0) != 3:
            continue  # a game's own names, which an author may reuse
        is_needed = not hasattr(game, meant) and meant != "turn"
        rivals = ("observation", "joint_observation") if "observation" in meant else (meant,)
        is_written = min(_depth(game, rival) for rival in rivals) <= _depth(game, name)
        fits = isinstance(value, Number) if meant in SETTINGS else callable(value) or is_needed
        if fits and not is_written and (meant != "turn" or turn_taking):
            raise ModelError(f"nothing uses {title}.{name}; did you mean `{meant}`? If not, rename or remove it")
