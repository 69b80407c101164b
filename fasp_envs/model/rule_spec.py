"""The spec of a game whose rules are Python methods."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fasp_envs.model.authorship import check_names, fingerprint, is_ours, reach
from fasp_envs.model.finite import FiniteSpec
from fasp_envs.model.options import id_of, variant
from fasp_envs.model.spec import GameSpec, own_spec
from fasp_envs.tabular.agents import NATURE, check_agents
from fasp_envs.tabular.from_rules import compile_rules
from fasp_envs.tabular.python_rules import PythonRules
from fasp_envs.tabular.tables import LabelledTables
from fasp_envs.util.errors import ModelError
from fasp_envs.util.generators import generators_among
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Label, lazy

OPTIONAL_RULES = ("transition_measures", "observation", "joint_observation", "encode", "allowed")


def optional[Described: Callable[..., Any]](rule: Described) -> Described:
    """Mark a base class's method as a description of a rule, which counts only if the author writes it."""
    vars(rule)["is_unwritten"] = True
    return rule


class RuleSpec(FiniteSpec):
    """The rules compile to tables on first use. A subclass says what `transition` takes for each move."""

    turn_taking = False

    def __init__(self, game: Any) -> None:
        name = id_of(game) or type(game).__name__
        if not is_ours(type(game)):
            check_names(game, self.turn_taking)
        for needed in ("agents", "actions", "initial", "transition"):
            if not hasattr(game, needed):
                raise ModelError(f"{name} must define `{needed}`")
        agents = check_agents(game.agents)
        each = game.actions if isinstance(game.actions, Mapping) else dict.fromkeys(agents, game.actions)
        if set(each) != set(agents):
            raise ModelError(f"{name}.actions must name the agents {agents}, not {tuple(each)}")
        for given in each.values():
            if isinstance(given, str) or not isinstance(given, Sequence) or not 0 < len(given) == len(set(given)):
                raise ModelError(f"{name}.actions must be a tuple of different actions, not {given!r}")
        known = None if is_ours(type(game)) else fingerprint(game)
        super().__init__(game, action_labels=tuple(tuple(each[agent]) for agent in agents), _fingerprint=known)

    def move_arguments(self) -> list[tuple[Label, ...]]:
        raise NotImplementedError

    @lazy
    def model(self) -> LabelledTables:
        game = self.game
        limits.check("rule_states", self.moves.count, f"{self.name} has {{}} joint actions")
        found = {name: getattr(game, name, None) for name in OPTIONAL_RULES}
        rules = PythonRules(
            self.name,
            self.agents,
            self.action_labels,
            self.moves,
            self.move_arguments(),
            game.initial,
            game.transition,
            game.terminal,
            game.measures,
            game.turn if self.turn_taking else None,
            **{name: None if hasattr(rule, "is_unwritten") else rule for name, rule in found.items()},
            masks_bind=vars(game).get("_fasp_masks_bind", True),
        )
        is_audited = not is_ours(type(game))
        model = compile_rules(
            rules, vars(game).get("_fasp_roots", ()), generators_among(reach(game)[1]) if is_audited else None
        )
        vars(self)["_fingerprint"] = fingerprint(game) if is_audited else None  # now, since rules may fill caches
        return model

    def is_stale(self) -> bool:
        known = vars(self)["_fingerprint"]
        return known is not None and known != fingerprint(self.game)

    def without_binding_masks(self) -> GameSpec:
        return self.derived(_unbound) if self.has_masks else self

    def covering(self, states: Sequence[Label]) -> GameSpec:
        """This game with tables that also hold states which its own play never reaches."""
        return own_spec(variant(self.game, _fasp_roots=(*vars(self.game).get("_fasp_roots", ()), *states)))


def _unbound(spec: GameSpec) -> GameSpec:
    return own_spec(variant(spec.game, _fasp_masks_bind=False))


class SingleAgentSpec(RuleSpec):
    def move_arguments(self) -> list[tuple[Label, ...]]:
        if len(self.agents) != 1:
            raise ModelError(f"a FASP has one agent; make {self.name} an SMAFASP or an AMAFASP")
        return [(action,) for action in self.action_labels[0]]


class SimultaneousSpec(RuleSpec):
    def move_arguments(self) -> list[tuple[Label, ...]]:
        return [(actions,) for actions in itertools.product(*self.action_labels)]


class TurnTakingSpec(RuleSpec):
    turn_taking = True

    def move_arguments(self) -> list[tuple[Label, ...]]:
        own = zip(self.agents, self.action_labels)
        return [*((agent, action) for agent, actions in own for action in actions), (NATURE, None)]
