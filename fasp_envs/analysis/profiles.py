"""Seating policies, with the names that need a solver."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from fasp_envs.catalogue import spec_of
from fasp_envs.model.game import GameLike
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.files import write_policy
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.policies.seating import resolve
from fasp_envs.policies.table import own_table
from fasp_envs.solvers.criterion import Criterion
from fasp_envs.util.types import Array, FilePath

SOLVED_NAMES = ("optimal", "equilibrium")


def seat_policies(
    spec: GameSpec, policies: PolicyLike, wanted: Sequence[int] | None = None, discount: float | None = None
) -> list[Policy]:
    """Policies for the wanted seats; with none named, for those that `policies` covers.

    Names such as "optimal" mean what they do under `discount`. Files are still checked against the game itself.
    """
    names = _Names(spec, discount)
    every = (*SOLVED_NAMES, *spec.named_policies())
    return resolve(spec, policies, wanted, {name: partial(names.policy, name) for name in every})


@dataclass
class _Names:
    """What names mean under a discount. Nothing is solved until it is asked for."""

    spec: GameSpec
    discount: float | None

    @cached_property
    def meant(self) -> GameSpec:
        return self.spec if self.discount in (None, self.spec.discount) else self.spec.with_discount(self.discount)

    @cached_property
    def solved(self) -> Mapping[str, PolicyLike]:
        from fasp_envs.analysis.solutions.solve import optimal_policies  # an environment should not wait for scipy

        return optimal_policies(self.meant)

    def policy(self, name: str, agent: str) -> PolicyLike:
        own = self.meant.named_policies().get(name) if name in SOLVED_NAMES else self.spec.named_policies()[name]
        return own(agent) if own else self.solved[agent]


def seat_everyone(spec: GameSpec, policies: PolicyLike, criterion: Criterion | None = None) -> list[Policy]:
    return seat_others(spec, policies, (), criterion)


def seat_others(
    spec: GameSpec, policies: PolicyLike, seats: Collection[int], criterion: Criterion | None = None
) -> list[Policy]:
    """Policies for all but these seats. With a horizon or an average, "optimal" keeps the game's own discount."""
    discount = None if criterion is None or criterion.horizon is not None or criterion.average else criterion.discount
    return seat_policies(spec, policies, rest, discount) if (rest := spec.other_seats(seats)) else []


def policy_table(game: GameLike, policy: PolicyLike, agent: str) -> Array:
    """Read any reactive policy into a table.

    Args:
        game: a game, an id or a model file.
        policy: a name, a function, a model or a file.
        agent: whose table to give.

    Returns:
        (observations, actions) probabilities, whose rows follow `game.labels(agent)`.

    Raises:
        PolicyError: the policy has memory, is centralised, sees the whole state, or is not for this agent.

    Example:
        >>> fasp.policy_table("Climbing", "optimal", "player_1")
        array([[1., 0., 0.]])
    """
    spec = spec_of(game)
    return own_table(seat_policies(spec, policy, [spec.seat(agent)])[0])


def save_policy(path: FilePath, game: GameLike, policies: PolicyLike, **about: object) -> None:
    """Write policies to a file without pickle, whole or not at all. The path then serves as a policy.

    Args:
        path: the file, by convention with the suffix `.npz`.
        game: the game. The file opens only for it and its options.
        policies: for some agents or for all.
        **about: JSON data to keep with them, which `load_policy(path).about` gives back.

    Raises:
        PolicyError: a policy is code that has no table, such as a function in a continuous game.

    Example:
        >>> fasp.save_policy("best.npz", "SyncSoccer", "optimal", note="solved")
        >>> fasp.exploitability("SyncSoccer", "best.npz").upper < 1e-9
        True
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError("save_policy takes the path, the game and the policies, in that order")
    spec = spec_of(game)
    write_policy(path, spec, seat_policies(spec, policies), about)
