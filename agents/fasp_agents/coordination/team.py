"""Several coordinating agents as one policy for `seat="all"`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np

import fasp_envs as fasp
from fasp_agents.coordination.agent import Coordinator
from fasp_agents.coordination.attachment import attach
from fasp_envs.toolkit.basics import Array, check_integer
from fasp_envs.toolkit.games import ObservationSpec, Seating


class Team:
    """Several coordinating agents as one policy for `seat="all"`. Each still sees only its own observation.

    Args:
        members: agents such as `BAP`, one for each seat of one of this package's games; or a mapping to them.

    Raises:
        ValueError: two have the same seat, or the environment is not one of ours.

    Example:
        >>> team = Team(BAP(fasp.solve("Penalty"), "Penalty", agent, seed=0) for agent in ("player_0", "player_1"))
        >>> team.practise(100, seed=0)[-3:]
        array([10., 10., 10.])
    """

    def __init__(self, members: Mapping[str, Coordinator] | Iterable[Coordinator]) -> None:
        listed = sorted(
            members.values() if isinstance(members, Mapping) else members, key=lambda own: own.perception.seat
        )
        self.members = {member.agent: member for member in listed}
        spec = listed[0].perception.spec if listed else None
        if spec is None or len(self.members) < len(listed):
            raise ValueError("a team takes one agent for each of its seats, in one of this package's games")
        self.spec, self.obs_spec = spec, ObservationSpec(spec, tuple(map(spec.seat, self.members)))
        self.seating = Seating(tuple(self.members), joint=True)

    def _split(self, observation: Any) -> Iterator[tuple[Coordinator, Array]]:
        given = np.asarray(observation["observation"] if isinstance(observation, dict) else observation)
        spec, members, first = self.spec, self.members.values(), next(iter(self.members))
        own: Iterable[Array]
        if given.dtype.kind != "f":
            counts = [spec.observation_counts[seat] for seat in self.obs_spec.shown_seats]
            own = np.unravel_index(given, counts) * (len(members) // len(counts))
        elif len(self.obs_spec.shown_seats) == 1:
            own = (
                spec.translate(np.atleast_2d(given), first, name).reshape(*given.shape[:-1], -1)
                for name in self.members
            )
        else:
            own = np.split(given, np.cumsum([spec.feature_widths[seat] for seat in self.obs_spec.seats[:-1]]), axis=-1)
        return zip(members, own)

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Any, None]:
        actions = [member.predict(own)[0] for member, own in self._split(observation)]
        return np.ravel_multi_index(actions, self.obs_spec.action_counts) if self.obs_spec.is_flat else np.stack(
            actions, -1
        ), None

    def observe(self, observation: Any, actions: Any, rows: Any = None) -> None:
        """`actions` are every agent's, or the flat joint action that `predict` gave."""
        for member, own in self._split(observation):
            is_flat = not isinstance(actions, Mapping) and np.ndim(actions) == np.ndim(own) - (own.dtype.kind == "f")
            member.observe(
                own,
                np.stack(np.unravel_index(actions, self.spec.action_counts), -1) if is_flat else actions,
                rows,
            )

    def observe_last(self, actions: Any, rows: Any = None) -> None:
        for member in self.members.values():
            member.observe_last(actions, rows)

    def attach(self, env: Any) -> Any:
        return attach(self, env)

    def freeze(self) -> Self:
        for member in self.members.values():
            member.freeze()
        return self

    def forget(self) -> Self:
        for member in self.members.values():
            member.forget()
        return self

    def practise(self, steps: int, *, seed: int | None = None, off_strategy: bool = False) -> Array:
        """Play and adapt, and return the first member's rewards.

        Off strategy, the states come from a process of their own (random play), which the team's actions do not
        move: it only settles each stage game that comes by, as in section 4 of the paper.
        """
        if len(self.members) < len(self.spec.agents):
            raise ValueError("only a whole team can practise alone")
        env, generator = fasp.batch_env(self.spec.game), np.random.default_rng(seed)
        observations, rewards = env.reset(seed), np.zeros(check_integer("steps", steps, 0))
        for step in range(steps):
            actions = {
                name: member.predict(own)[0] for (name, member), own in zip(self.members.items(), observations[0])
            }
            self.observe_last(actions)
            played = generator.integers(self.spec.action_counts) if off_strategy else list(actions.values())
            observations, paid, *_ = env.step([played])
            rewards[step] = paid[0, 0]
        return rewards
