"""From whatever a user calls a policy to checked behaviours in seats."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fasp_envs.model.errors import PolicyError
from fasp_envs.model.game import Game, Script
from fasp_envs.model.options import suggest
from fasp_envs.policies.behaviours import Function, Memory, Mixed, Part, Table
from fasp_envs.policies.controllers import compile_controller
from fasp_envs.policies.files import SavedPolicy, load_policy
from fasp_envs.policies.forms import Controller, FeaturePolicy, Mixture, TeamPolicy, checked_rows
from fasp_envs.policies.lens import Lens
from fasp_envs.policies.trained import seat_model, seating_of

Names = Mapping[str, Callable[[str], Any]]


def resolve(game: Game, policies: Any, wanted: Sequence[int] | None = None, names: Names | None = None) -> list[Part]:
    """Behaviours for the wanted seats. With none named, for the seats that the policies cover."""
    seater = _Seater(game, {**(names or {}), **game.policies()})
    if isinstance(policies, Mapping):
        given = {game.seat(agent): policy for agent, policy in policies.items()}
    else:
        policy = seater.opened(policies)
        seats = seater.made_for(policy)
        if seats is None:
            seats = range(len(game.agents)) if wanted is None else wanted
            if len(seats) > 1 and _is_per_agent(policy):
                raise PolicyError(
                    "an array, a controller or a function of labels is one agent's policy; "
                    f"give a mapping such as {{{game.agents[seats[0]]!r}: policy, ...}}"
                )
        given = dict.fromkeys(seats, policy)
    chosen = sorted(given) if wanted is None else list(wanted)
    if not given and wanted is None:
        raise PolicyError("no policy was given")
    if missing := [game.agents[seat] for seat in chosen if seat not in given]:
        covered = ", ".join(game.agents[seat] for seat in given) or "nobody"
        raise PolicyError(f"there is no policy for {', '.join(missing)}; what was given is for {covered}")
    parts: list[Part] = []
    for seat in chosen:
        if not any(seat in part.seats for part in parts):
            seated = seater.seat(given[seat], seat)
            team = [member for part in seated for member in part.seats]
            if any(member not in chosen or not _same(given[member], given[seat]) for member in team):
                agents = ", ".join(game.agents[member] for member in team)
                raise PolicyError(f"this policy is centralised: it must play all of {agents} at once")
            parts += seated
    return parts


def _same(first: Any, second: Any) -> bool:
    return first is second or (isinstance(first, str | os.PathLike) and str(first) == str(second))


def _is_per_agent(policy: Any) -> bool:
    if isinstance(policy, Mixture):
        return any(map(_is_per_agent, policy.policies))
    return not isinstance(policy, str | os.PathLike | FeaturePolicy | SavedPolicy | Mapping) and not hasattr(
        policy, "predict"
    )


class _Seater:
    def __init__(self, game: Game, names: Names) -> None:
        self.game, self.names = game, names

    def opened(self, policy: Any) -> Any:
        if not isinstance(policy, str | os.PathLike) or policy == "random" or policy in self.names:
            return policy
        if isinstance(policy, str) and not Path(policy).suffix and not Path(policy).exists():
            raise PolicyError(f"unknown policy {policy!r}; {suggest(policy, ['random', *self.names])}, or give a file")
        return load_policy(policy)

    def made_for(self, policy: Any) -> Sequence[int] | None:
        if isinstance(policy, SavedPolicy):
            return [seat for part in policy.parts(self.game) for seat in part.seats]
        if isinstance(policy, TeamPolicy):
            return [self.game.seat(agent) for agent in policy.agents]
        seating = seating_of(policy.source if isinstance(policy, FeaturePolicy) else policy)
        if seating is not None and not set(seating.agents) <= set(self.game.agents):
            raise PolicyError(f"this model was made for {', '.join(seating.agents)}, not for {self.game.name}")
        return None if seating is None else [self.game.seat(agent) for agent in seating.agents]

    def seat(self, policy: Any, seat: int) -> list[Part]:
        game, agent = self.game, self.game.agents[seat]
        policy = self.opened(policy)
        if isinstance(policy, str) and policy != "random":
            return self.seat(self.names[policy](agent), seat)
        if isinstance(policy, Mapping) and agent in policy:
            return self.seat(policy[agent], seat)
        team = self.made_for(policy)
        if team is not None and seat not in team:
            raise PolicyError(f"this policy was made for {', '.join(game.agents[s] for s in team)}, not for {agent}")
        if isinstance(policy, SavedPolicy):
            return policy.parts_with(game, seat)
        if isinstance(policy, TeamPolicy) and team:
            shape = (
                game.observation_counts[team[0]],
                math.prod(game.action_counts[member] for member in team),
            )
            return [Part(tuple(team), Table(checked_rows(policy.table, shape, "the team's policy")))]
        source, normalizer = (policy.source, policy.normalizer) if isinstance(policy, FeaturePolicy) else (policy, None)
        if hasattr(source, "predict"):
            seating = seating_of(source)
            return seat_model(source, normalizer, game, tuple(team) if team and seating and seating.joint else (seat,))
        if normalizer not in (None, False):
            raise PolicyError("normalizer= is for SB3 models; normalise a function's input inside it")
        return [Part((seat,), self._own(policy, seat))]

    def _own(self, policy: Any, seat: int) -> Table | Function | Script | Memory | Mixed:
        game, agent, actions = self.game, self.game.agents[seat], self.game.action_counts[seat]
        if isinstance(policy, str):
            return Table(np.full((1, actions), 1 / actions))
        if isinstance(policy, Script):
            return policy
        if isinstance(policy, FeaturePolicy):
            return Function(policy.source, Lens(game, (seat,)))
        if isinstance(policy, Mixture):
            members = [self.seat(member, seat) for member in policy.policies]
            if any(len(parts) > 1 or len(parts[0].seats) > 1 for parts in members):
                raise PolicyError("a mixture's members must each play one agent")
            return Mixed(tuple(parts[0].behaviour for parts in members), policy.weights)
        if isinstance(policy, Controller):
            return compile_controller(policy, game, seat)
        shape = (game.observation_counts[seat], actions)
        if isinstance(policy, Memory):
            if policy.choices.shape[1:3] != shape:
                raise PolicyError(f"this controller is not for {agent}'s {shape[0]} observations and {actions} actions")
            return policy
        if hasattr(policy, "parameters"):
            raise PolicyError("a network takes features, not labels; wrap it in fasp.policy(...)")
        if not callable(policy) and not hasattr(policy, "__len__"):
            raise PolicyError(f"{type(policy).__name__} is not a kind of policy")
        rows = [policy(label) for label in game.labels(agent)] if callable(policy) else policy
        return Table(checked_rows(rows, shape, f"{agent}'s policy", lambda row: game.labels(agent)[row]))
