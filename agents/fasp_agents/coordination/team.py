"""Several coordinating agents as one policy for `seat="all"`."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from fasp_agents.coordination.agent import Coordinator
from fasp_agents.coordination.attachment import attach
from fasp_agents.coordination.perception import environment_of
from fasp_envs.toolkit.basics import Array, check_integer
from fasp_envs.toolkit.games import Episodes, GameSpec, ObservationSpec, Seating


class Team:
    """Several coordinating agents as one policy for `seat="all"`. Each still sees only its own observation.

    `predict` and `observe` also take a parallel environment's mapping of observations, and `predict` then gives a
    mapping of actions. In an environment that is not ours, they take only that.

    Args:
        members: agents such as `BAP`, each for another seat of one game or environment; or a mapping to them.

    Raises:
        ValueError: there are none, two have the same seat, or they are for different games.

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
        games = {(member.perception.setting.name, member.perception.counts) for member in listed}
        if len(games) != 1 or len(self.members) < len(listed):
            raise ValueError("a team takes one agent for each of its seats, all in the same game")
        self._perception, self.seating = listed[0].perception, Seating(tuple(self.members), joint=True)

    @property
    def policies(self) -> dict[str, Coordinator]:
        """The members, so that the team serves wherever policies are taken."""
        return self.members

    @property
    def spec(self) -> GameSpec:
        if self._perception.spec is None:
            raise ValueError(f"in {self._perception.setting.name}, a team takes a mapping of observations by agent")
        return self._perception.spec

    @cached_property
    def obs_spec(self) -> ObservationSpec:
        return ObservationSpec(self.spec, tuple(map(self.spec.seat, self.members)))

    def _present(self, observation: Any) -> list[Coordinator] | None:
        """The members who have an observation, if it is a mapping by agent."""
        if not isinstance(observation, Mapping) or not observation.keys() <= set(self._perception.agents):
            return None
        return [member for agent, member in self.members.items() if agent in observation]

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
        if (present := self._present(observation)) is not None:
            return {member.agent: member.predict(observation[member.agent])[0] for member in present}, None
        actions = [member.predict(own)[0] for member, own in self._split(observation)]
        return np.ravel_multi_index(actions, self.obs_spec.action_counts) if self.obs_spec.is_flat else np.stack(
            actions, -1
        ), None

    def observe(self, observation: Any, actions: Any, rows: Any = None) -> None:
        """`actions` are every agent's, or the flat joint action that `predict` gave."""
        if (present := self._present(observation)) is not None:
            everyone = {agent: None for agent in self._perception.agents if agent not in observation} | dict(actions)
            for member in present:
                member.observe(observation[member.agent], everyone, rows)
            return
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
        move: it only settles each stage game that comes by, as in section 4 of the paper. An environment that is not
        ours is reset and played in place.
        """
        perception, rewards = self._perception, np.zeros(check_integer("steps", steps, 0))
        if len(self.members) < len(perception.agents):
            raise ValueError("only a whole team can practise alone")
        play, generator = Episodes(environment_of(perception), seed), np.random.default_rng(seed)
        for step in range(steps):
            actions = self.act(play.observations)
            if off_strategy:
                actions = dict(zip(perception.agents, generator.integers(perception.counts) + perception.firsts))
            rewards[step] = play.step(actions).rewards.get(perception.agent, 0)
        return rewards

    def act(self, observations: Mapping[str, Any]) -> dict[str, Any]:
        """A whole team's actions, which each member is then told. One that has no observation gets None."""
        actions: dict[str, Any] = dict.fromkeys(self.members) | self.predict(observations)[0]
        self.observe_last(actions)
        return actions
