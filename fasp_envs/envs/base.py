"""What every view shares: its simulator, its options, saved states and rendering."""

import typing
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded

from fasp_envs.analysis.profiles import seat_others
from fasp_envs.envs.registration import GAME_DEFAULT
from fasp_envs.model.game import Game
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.policies.observations import ObservationMode, ObservationSpec, seat_masks
from fasp_envs.simulation.simulator import Simulator
from fasp_envs.simulation.states import State, capture
from fasp_envs.util.checks import check_annotation, check_choice
from fasp_envs.util.types import Array

type RenderMode = Literal["human", "ansi", "rgb_array"]
type IllegalMode = Literal["replace", "raise"]
RENDER_MODES = typing.get_args(RenderMode.__value__)
ILLEGAL_MODES = typing.get_args(IllegalMode.__value__)
METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 4}


class EpisodeError(ResetNeeded, RuntimeError):
    """There is no episode in progress."""


class ViewOptions(NamedTuple):
    """The keywords that every view takes."""

    max_cycles: int | None
    observations: ObservationMode
    details: bool
    render_mode: RenderMode | None
    illegal: IllegalMode


def chosen_seats(spec: GameSpec, seat: str | Sequence[str] | None) -> tuple[int, ...]:
    """The seats under one controller."""
    if seat is None:
        seat = "all" if not spec.turn_taking and len(spec.sides) == 1 else spec.agents[0]
    if isinstance(seat, str):
        seat = spec.agents if check_choice("seat", seat, (*spec.agents, "all")) == "all" else [seat]
    if not isinstance(seat, Sequence) or not 0 < len(seat) == len(set(seat)):
        raise ValueError(f"seat is an agent, 'all' or a list of different agents, not {seat!r}")
    return tuple(map(spec.seat, seat))


class View:
    """The base of every adapter. `game` is the game that it plays."""

    def __init__(
        self,
        spec: GameSpec,
        options: ViewOptions,
        count: int = 1,
        players: Sequence[int] | None = None,
        others: PolicyLike = "random",
        single_turns: bool = False,
        masks_in_info: bool = True,
    ) -> None:
        max_cycles, self.mode, self.details, render_mode, illegal = options
        self._is_strict = check_choice("value of illegal", illegal, ILLEGAL_MODES) == "raise" and spec.has_masks
        check_annotation("details", self.details, bool)
        self.game: Game = spec.game
        self.game_spec = spec  # Gymnasium has its own use for `spec`
        self.render_mode = None if render_mode is None else check_choice("render_mode", render_mode, RENDER_MODES)
        self._players = tuple(range(len(spec.agents)) if players is None else players)
        self._obs_specs = [ObservationSpec(spec, (seat,), self.mode) for seat in self._players]
        self._simulator = Simulator(
            spec,
            count,
            self._players,
            self._seat_others(others),
            max_cycles=spec.max_cycles if max_cycles is GAME_DEFAULT else max_cycles,
            features=self.mode != "index" and not single_turns,
            masks=self.mode == "masked" or (spec.has_masks and masks_in_info),
            single_turns=single_turns,
            details=self.details,
        )
        self._has_extras = spec.turn_taking or self.details or spec.has_masks

    def _seat_others(self, others: PolicyLike) -> list[Policy]:
        if len(self._players) == len(self.game_spec.agents) and not (isinstance(others, str) and others == "random"):
            raise ValueError("`others` was given, but the learner holds every seat; name those that it keeps")
        return seat_others(self.game_spec, others, self._players)

    def set_others(self, others: PolicyLike) -> None:
        """Change the other agents' policies."""
        self._simulator.set_others(self._seat_others(others))

    @property
    def max_cycles(self) -> int | None:
        """The rounds until truncation, or None for no limit. It may be set."""
        return self._simulator.max_cycles

    @max_cycles.setter
    def max_cycles(self, cycles: int | None) -> None:
        self._simulator.max_cycles = cycles

    @property
    def last_actions(self) -> Array:
        """(envs, agents): the joint action of a simultaneous game's last step, the others' part included."""
        return self._simulator.last_actions.copy()

    def _no_episode(self) -> EpisodeError:
        return EpisodeError("the episode has ended; call reset" if self._simulator.started else "call reset first")

    def _require_start(self) -> None:
        if not self._simulator.started:
            raise self._no_episode()

    def _require_legal(self, actions: Array, seats: Sequence[int], ignored: Array | None = None) -> None:
        """Raise if one of these seats is to move, and has a masked one of the (envs, agents) actions."""
        spec, simulator, seats = self.game_spec, self._simulator, tuple(seats)
        masks = seat_masks(spec, simulator.observe(seats), seats)
        is_masked = np.take_along_axis(masks, actions[:, seats, None], axis=2)[..., 0] == 0
        is_masked &= simulator.is_moving(seats) & (True if ignored is None else ~ignored[:, None])
        for env, slot in np.argwhere(is_masked)[:1].tolist():
            labels = spec.action_labels[seat := seats[slot]]
            legal = ", ".join(f"{action} ({labels[action]})" for action in np.flatnonzero(masks[env, slot]).tolist())
            where = f" in environment {env}" if len(actions) > 1 else ""
            raise ValueError(f"{spec.agents[seat]}'s action {actions[env, seat]} is masked{where}; it may take {legal}")

    def get_state(self) -> State:
        """The episode so far, without its random stream."""
        self._require_start()
        return capture(self._simulator)

    @cached_property
    def _screen(self) -> Any:
        from fasp_envs.render.screen import Screen

        return Screen(self.game, METADATA["render_fps"])

    def render_env(self, env: int = 0) -> Any:
        if self.render_mode is None:
            return None
        self._require_start()
        return self._screen.render(self.render_mode, self._simulator.label(env), self._simulator.clock(env))

    def render(self) -> Any:
        """A picture or text of the first environment, or None in human mode, which shows it."""
        return self.render_env()

    def close(self, **_: Any) -> None:
        if "_screen" in vars(self):
            vars(self).pop("_screen").close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_screen"}


def first_row(value: Any) -> Any:
    """The first environment's part of a batched observation or info, as the caller's own."""
    if isinstance(value, dict):
        return {name: first_row(part) for name, part in value.items()}
    return value[0].copy()
