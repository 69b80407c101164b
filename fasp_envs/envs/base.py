"""What every view shares: its simulator, its options, saved states and rendering."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from gymnasium.error import ResetNeeded

from fasp_envs import catalogue
from fasp_envs.analysis.profiles import seat_policies
from fasp_envs.envs.registration import GAME_DEFAULT
from fasp_envs.model.game import Game
from fasp_envs.model.options import check_annotation, one_of
from fasp_envs.model.types import Array
from fasp_envs.policies.lens import Lens, Sight, each_seats_masks
from fasp_envs.simulation.driver import OPENING
from fasp_envs.simulation.simulator import Simulator
from fasp_envs.simulation.states import State, capture

RENDER_MODES = ("human", "ansi", "rgb_array")
METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 4}


class EpisodeError(ResetNeeded, RuntimeError):
    """There is no episode in progress."""


def split_options(game: catalogue.GameLike, options: Mapping[str, Any]) -> tuple[Game, dict[str, Any]]:
    """The game, made with its own options, and the options of the view."""
    names = ("max_cycles", "observations", "details", "render_mode")
    own = {name: value for name, value in options.items() if name not in names}
    return catalogue.game(game, **own), {name: options[name] for name in names if name in options}


def chosen_seats(game: Game, seat: str | Sequence[str] | None) -> tuple[int, ...]:
    """The seats under one controller."""
    if seat is None:
        seat = "all" if not game.turn_taking and len(game.sides) == 1 else game.agents[0]
    if isinstance(seat, str):
        seat = game.agents if one_of("seat", seat, (*game.agents, "all")) == "all" else [seat]
    if not isinstance(seat, Sequence) or not 0 < len(seat) == len(set(seat)):
        raise ValueError(f"seat is an agent, 'all' or a list of different agents, not {seat!r}")
    return tuple(map(game.seat, seat))


class View:
    def __init__(
        self,
        game: Game,
        count: int,
        players: Sequence[int] | None = None,
        others: Any = "random",
        *,
        max_cycles: int | None = GAME_DEFAULT,
        observations: str = "features",
        details: bool = False,
        render_mode: str | None = None,
    ) -> None:
        check_annotation("details", details, bool)
        self.game, self.details, self.mode = game, details, observations
        self.render_mode = None if render_mode is None else one_of("render_mode", render_mode, RENDER_MODES)
        self._players = tuple(range(len(game.agents)) if players is None else players)
        self._lenses = [Lens(game, (seat,), observations) for seat in self._players]
        self._simulator = Simulator(
            game,
            count,
            self._players,
            self._seat_others(others),
            max_cycles=game.max_cycles if max_cycles is GAME_DEFAULT else max_cycles,
            features=observations != "index",
            details=details,
        )
        self._has_extras = game.turn_taking or details or game.has_masks

    def _seat_others(self, others: Any) -> list[Any]:
        rest = [seat for seat in range(len(self.game.agents)) if seat not in self._players]
        if not rest and not (isinstance(others, str) and others == "random"):
            raise ValueError("`others` was given, but the learner holds every seat; choose one with seat=")
        return seat_policies(self.game, others, rest) if rest else []

    def set_others(self, others: Any) -> None:
        """Change the other agents' policies, or read again a network that has gone on learning."""
        self._simulator.set_others(self._seat_others(others))

    @property
    def max_cycles(self) -> int | None:
        return self._simulator.max_cycles

    @max_cycles.setter
    def max_cycles(self, cycles: int | None) -> None:
        self._simulator.max_cycles = cycles

    @property
    def last_actions(self) -> Array:
        """(copies, agents): the joint action of a simultaneous game's last step, the others' part included."""
        return self._simulator.last_actions.copy()

    def _no_episode(self) -> EpisodeError:
        return EpisodeError("the episode has ended; call reset" if self._simulator.started else "call reset first")

    def _require_start(self) -> None:
        if not self._simulator.started:
            raise self._no_episode()

    def _sight(self) -> Sight:
        simulator = self._simulator
        return Sight(simulator.copies.seen, simulator.out.features if simulator.width else None, self._players)

    def _masks(self) -> Array:
        """(copies, players, most actions)."""
        return each_seats_masks(self.game, self._sight(), self._players)

    def _details(self) -> dict[str, Array]:
        """A row for each copy. What happens before a first step is reported with that step."""
        simulator = self._simulator
        measures, actions = simulator.measures.copy(), simulator.played.copy()
        if self.game.turn_taking:
            opening = simulator.copies.books["status"] >= OPENING
            measures[opening], actions[opening] = 0, -1
        return {"measures": measures, "actions": actions}

    def get_state(self) -> State:
        """The episode so far, without its dice."""
        self._require_start()
        return capture(self._simulator)

    @cached_property
    def _screen(self) -> Any:
        from fasp_envs.render.screen import Screen

        return Screen(self.game, METADATA["render_fps"])

    def render_copy(self, copy: int = 0) -> Any:
        if self.render_mode is None:
            return None
        self._require_start()
        return self._screen.render(self.render_mode, self._simulator.label(copy))

    def render(self) -> Any:
        """A picture or text of the first copy, or None in human mode, which shows it."""
        return self.render_copy()

    def close(self, **_: Any) -> None:
        if "_screen" in vars(self):
            vars(self).pop("_screen").close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_screen"}


def first_row(value: Any) -> Any:
    """One copy's share of a batched observation or info, as the caller's own."""
    if isinstance(value, dict):
        return {name: first_row(part) for name, part in value.items()}
    return value[0].copy()
