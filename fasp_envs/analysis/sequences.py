"""Fixed policies in the sequence form of a game that ends."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fasp_envs.analysis.method import InapplicableError
from fasp_envs.model.spec import GameSpec
from fasp_envs.model.tree import GameTree
from fasp_envs.policies.base import Policy
from fasp_envs.policies.plans import realisation_plans, why_no_plan
from fasp_envs.policies.tree import simplest_policy
from fasp_envs.trees.information import InformationTree
from fasp_envs.trees.sequence_form import SequenceForm
from fasp_envs.util.errors import TooLargeError
from fasp_envs.util.types import Array


def why_no_sequence_form(tree: GameTree, policies: Sequence[Policy]) -> str | None:
    return tree.obstacle or next(filter(None, map(why_no_plan, policies)), None)


def needs_sequence_form(spec: GameSpec, policies: Sequence[Policy]) -> bool:
    """Whether tables over states would not hold the game or the policies, or only at a far higher cost."""
    return spec.is_tree_by_design or any(policy.needs_histories for policy in policies)


def sequence_form_of(tree: GameTree, is_needed: bool) -> SequenceForm:
    """One that is too large is an error if it is needed, and else leaves the job to another method."""
    try:
        return tree.form
    except TooLargeError as error:
        raise error if is_needed else InapplicableError(str(error)) from None


def plans_of(tree: GameTree, policies: Sequence[Policy]) -> list[Any]:
    """Each seat's realisation plan, or None. A seated policy keeps its own, since one call asks for it many times."""
    known = [vars(policy).setdefault("_plans", {}) for policy in policies]
    trees = [tree.information(policy.seats[0]) for policy in policies]
    if new := [at for at, own in enumerate(trees) if own not in known[at]]:
        for at, plan in zip(new, realisation_plans([policies[at] for at in new], [trees[at] for at in new])):
            known[at][trees[at]] = plan
    plans = {policy.seats[0]: kept[own] for policy, kept, own in zip(policies, known, trees)}
    return list(map(plans.get, range(len(tree.spec.agents))))


def value_and_size(gradient: Array, plan: Array) -> tuple[float, float]:
    """What a plan gets, and the sum of the sizes of the terms in that."""
    return float(gradient @ plan), float(abs(gradient) @ plan)


def values_in_sequence_form(tree: GameTree, policies: Sequence[Policy], rewards: Array) -> list[tuple[float, float]]:
    """The value and the size of each column of (reward ids, columns) rewards, given a policy for every seat."""
    form, plans = tree.form, plans_of(tree, policies)
    return [value_and_size(form.gradient(0, plans, np.array(own, float)), plans[0]) for own in rewards.T]


class FoundPolicies(Mapping[str, Any]):
    """Each agent's policy from a weight for each of its sequences. Most grades never ask, so it is made on demand."""

    def __init__(self, spec: GameSpec, found: Mapping[int, tuple[InformationTree, Array]]) -> None:
        self._spec, self._found = spec, {spec.agents[seat]: own for seat, own in found.items()}
        self._made: dict[str, Any] = {}

    def __getitem__(self, agent: str) -> Any:
        if agent not in self._made:
            self._made[agent] = simplest_policy(*self._found[agent], self._spec, agent)
        return self._made[agent]

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __repr__(self) -> str:
        return repr(dict(self))
