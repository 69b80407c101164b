"""What all soccer games share: from options to compiled rules, observations and tables."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fasp_envs.games.soccer import match, views
from fasp_envs.games.soccer.pitch import ACTIONS, PASS, Pitch, make_pitch
from fasp_envs.games.soccer.scripts import RANDOM, STYLES, script_probabilities
from fasp_envs.model.calls import tabulate_turns
from fasp_envs.model.enumeration import enumerate_tables, survey
from fasp_envs.model.game import Game, Script
from fasp_envs.model.limits import limits
from fasp_envs.model.options import number, one_of, whole
from fasp_envs.model.rules import Rules
from fasp_envs.model.tables import Labels, Tables
from fasp_envs.model.types import Array, Label, lazy

LONGEST_SIDE = 1000
TABLE_STEPPING_POSITIONS = 2000  # up to here tables take milliseconds to build, and step faster than rules
SCRIPT_TABLE_POSITIONS = 200_000


class Soccer(Game):
    rows: int = 4
    cols: int = 5
    goal_size: int = 2
    kickoff: Literal["random", "fixed"] = "random"
    episodic: bool = False

    if TYPE_CHECKING:  # each subclass makes some of these options, and fixes the rest
        red: int
        blue: int
        view: str
        turns: Any
        formulation: int
        opponent: str | None

    red, blue, view, turns, opponent = 1, 1, "full", "fair", None
    can_pass = False

    def check(self) -> None:
        whole("red", self.red, 1, 11)
        whole("blue", self.blue, 1, 11)
        whole("rows", self.rows, 1, LONGEST_SIDE)
        whole("cols", self.cols, 2, LONGEST_SIDE)
        if whole("goal_size", self.goal_size, 1) > self.rows:
            raise ValueError(f"a goal of {self.goal_size} squares is wider than the pitch's {self.rows} rows")
        if (crowd := max(self.red, self.blue)) > (room := self.rows * (self.cols // 2)):
            raise ValueError(f"too many players for the pitch: {crowd} a side, in halves of {room} squares")
        if self.kickoff == "fixed" and (self.rows, self.cols, self.red, self.blue) != (4, 5, 1, 1):
            raise ValueError("kickoff='fixed' needs the 4 by 5 pitch and one player a side")
        if not self.turn_taking and not (isinstance(self.turns, str) and self.turns == "fair"):
            raise ValueError("turns needs timing='async'")
        self._match()

    @cached_property
    def players(self) -> tuple[str, ...]:
        return (*(f"red_{i}" for i in range(self.red)), *(f"blue_{i}" for i in range(self.blue)))

    @lazy
    def agents(self) -> tuple[str, ...]:
        return self.players[: self.red] if self.opponent else self.players

    @lazy
    def action_labels(self) -> tuple[Sequence[Label], ...]:
        return (ACTIONS if self.can_pass else ACTIONS[:PASS],) * len(self.agents)

    @lazy
    def measure_names(self) -> tuple[str, ...]:
        return match.MEASURES if self.can_pass else match.MEASURES[:4]

    @lazy
    def reward_weights(self) -> Array:
        weights = np.zeros((len(self.agents), len(self.measure_names)))
        weights[: self.red, :2], weights[self.red :, :2] = (1, -1), (-1, 1)
        return weights

    @lazy
    def turn_taking(self) -> bool:
        return self.formulation >= match.STALE

    @lazy
    def max_cycles(self) -> int:
        return max(100, 10 * self.cols)

    @lazy
    def is_symmetric(self) -> bool:
        goals_only = not self.reward_weights[:, 2:].any() and not self.reward_weights.sum(1).any()
        centred = self.kickoff == "random" or self.goal_size % 2 == 0
        return self.red == self.blue and isinstance(self.turns, str) and goals_only and centred

    # Rules

    @cached_property
    def pitch(self) -> Pitch:
        return make_pitch(self.rows, self.cols, self.goal_size, self.red, self.blue, self.kickoff == "fixed")

    @cached_property
    def _view(self) -> int:
        return views.VIEWS.index(self.view) if self.is_listable else views.UNLISTED

    def _turn_rule(self) -> tuple[int, Array]:
        weights = np.ones(len(self.players))
        if isinstance(self.turns, str):
            return match.TURNS.index(one_of("turns", self.turns, match.TURNS)), weights
        if not callable(self.turns):
            if not isinstance(self.turns, Mapping) and np.shape(self.turns) != weights.shape:
                raise ValueError(f"turns takes a name, a function or {len(weights)} weights, not {self.turns!r}")
            named = self.turns if isinstance(self.turns, Mapping) else dict(zip(self.players, self.turns))
            for player, weight in named.items():
                seat = self.players.index(one_of("player", player, self.players))
                weights[seat] = number(f"the turn weight of {player}", weight, 0)
            if not weights[: len(self.agents)].any():
                raise ValueError("turns must give some agent a positive weight")
        return match.FAIR, weights

    def _match(self) -> match.Match:
        return match.Match(
            self.pitch._replace(board=self.pitch.board.copy()),
            self.formulation,
            self.episodic,
            self._view,
            len(self.agents),
            STYLES.index(self.opponent) if self.opponent else RANDOM,
            *self._turn_rule(),
            weights=np.zeros(len(self.players)),
            order=np.zeros(len(self.players), np.int64),
        )

    @cached_property
    def _rules(self) -> Rules:
        position = [len(self.pitch.board)] * len(self.players) + [len(self.players) + 2]
        return Rules(
            match.TURN_TAKING if self.turn_taking else match.SIMULTANEOUS,
            self._match,
            np.array([*position, *position, match.ANYONE + 1] if self.turn_taking else position, np.int32),
            match.outcome_measures(self.can_pass),
            self._state_label,
            self._state_vector,
            describes=self.view == "full",
        )

    @lazy
    def rules(self) -> Rules | None:
        is_small = not self.can_pass and views.count_positions(self.pitch) <= TABLE_STEPPING_POSITIONS
        return None if is_small or callable(self.turns) else self._rules

    def _state_label(self, state: Array) -> Label:
        now = views.position_label(self.pitch, state)
        if not self.turn_taking:
            return now
        before = views.position_label(self.pitch, state[len(self.players) + 1 :])
        if self.formulation == match.STALE:
            return now, before
        return now, before, (*self.players, None)[state[-1]]

    def _state_vector(self, label: Label) -> Array:
        if not self.turn_taking:
            return views.position_vector(self.pitch, label)
        now, before, due = (*label, None) if self.formulation == match.STALE else label
        mover = match.ANYONE if due is None else self.seat(due)
        positions = [views.position_vector(self.pitch, position) for position in (now, before)]
        return np.concatenate([*positions, [mover]], dtype=np.int32)

    def position(self, state: Label) -> Label:
        """Where the players really are in a state."""
        return state[0] if self.turn_taking else state

    def _build_tables(self) -> Tables:
        positions = views.count_positions(self.pitch) + 2 * self._has_goal_states
        at_least = "at least " * self.turn_taking
        limits.check("states", positions, f"{self.name} has {at_least}{{}} states")
        what = f"{self.name} has {at_least}{positions:,} states, whose tables need about {{}} entries"
        limits.check("entries", self._estimate_entries(positions), what)
        tables = enumerate_tables(
            self._rules, self.moves, None if self.turn_taking else views.list_positions(self.pitch, positions)
        )
        if not callable(self.turns):
            return tables
        turns = tabulate_turns(self._turn, tables.states, tables.terminal, self.players)
        if turns[:, -1].any():
            raise ValueError("turns must return players: nature has no move in soccer")
        return tables.with_turns(turns[:, : len(self.agents) + 1])  # a scripted player moves as nature

    def _estimate_entries(self, positions: int) -> int:
        """Enough to refuse at once what would otherwise be refused after minutes."""
        players, half = len(self.players), self.rows * (self.cols // 2)
        kickoffs = math.perm(half, self.red) * math.perm(half, self.blue) * players
        shots = self.goal_size * positions // (self.rows * self.cols)  # positions with the holder at the goal mouth
        if self.turn_taking:
            return self.moves.count * (
                positions * 3 * players + shots * kickoffs * (self.formulation != match.ROUND and not self.episodic)
            )
        restarts = 2 * self.moves.count if self._has_goal_states else shots * self.moves.count // PASS
        return 2 * positions * self.moves.count + restarts * kickoffs * (not self.episodic)

    def _turn(self, state: Label) -> Any:
        return self.turns(state)

    # Observations

    @cached_property
    def _has_goal_states(self) -> bool:
        return self.formulation != match.LITTMAN or self.episodic

    @cached_property
    def is_listable(self) -> bool:
        return self.view != "full" or views.count_positions(self.pitch) <= min(limits.states, 2**31 - 3)

    @cached_property
    def observation_counts(self) -> tuple[int, ...]:
        if self.view != "full":
            return (len(views.local_labels(self._view)),) * len(self.agents)
        count = views.count_positions(self.pitch) + 2 * self._has_goal_states
        limits.check("states", count, f"{self.name} has {{}} observations, too many to list")
        return (count,) * len(self.agents)

    @cached_property
    def _positions(self) -> Array:
        return views.list_positions(self.pitch, self.observation_counts[0])

    def labels(self, agent: str) -> Sequence[Label]:
        self.seat(agent)
        return self._labels

    @cached_property
    def _labels(self) -> Sequence[Label]:
        if self.view != "full":
            return tuple(views.local_labels(self._view))
        return tuple(Labels(self._positions, partial(views.position_label, self.pitch)))

    def features(self, agent: str) -> Array:
        return np.asarray(self._features[self.seat(agent)])

    @cached_property
    def _features(self) -> Array:
        seats = len(self.agents)
        if self.view != "full":
            features = np.array([views.local_features(self.pitch, self._view, seat) for seat in range(seats)])
        else:
            states = self._positions
            if self.turn_taking:
                states = np.column_stack([states, states, np.full(len(states), match.ANYONE, np.int32)])
            features = survey(self._rules, states, seats, self.feature_widths[0])[3].swapaxes(0, 1).copy()
        features.flags.writeable = False
        return features

    @cached_property
    def feature_widths(self) -> tuple[int, ...]:
        players = len(self.players)
        width = 3 * players + 2 + (players > 2) if self.view == "full" else self._features.shape[2]
        return (width,) * len(self.agents)

    @cached_property
    def feature_range(self) -> tuple[float, float]:
        return -1.0, 1.0

    @cached_property
    def shares_observation(self) -> bool:
        return self.view == "full"

    @cached_property
    def has_masks(self) -> bool:
        return self.can_pass

    def masks_from_features(self, seats: tuple[int, ...], features: Array) -> Array:
        masks = super().masks_from_features(seats, features)
        if self.can_pass:
            has_teammate = [(self.red if seat < self.red else self.blue) > 1 for seat in seats]
            has_ball = features[..., views.FULL_HOLDS_BALL if self.view == "full" else views.LOCAL_HOLDS_BALL] > 0
            masks[..., PASS] = has_ball & has_teammate
        return masks

    # Scripted players

    def policies(self) -> Mapping[str, Callable[[str], Any]]:
        return {name: partial(self._script, style) for style, name in enumerate(STYLES) if style != RANDOM}

    def _script(self, style: int, agent: str) -> Any:
        if self.view == "full" and views.count_positions(self.pitch) <= SCRIPT_TABLE_POSITIONS:
            return self._scripted(style, self._positions, self.seat(agent))
        return Script(partial(self._scripted_states, style))

    def _scripted_states(self, style: int, states: Array, seat: int) -> Array:
        seen = states[:, len(self.players) + 1 :] if states.shape[1] > len(self.players) + 1 else states
        return self._scripted(style, np.ascontiguousarray(seen), seat)

    def _scripted(self, style: int, positions: Array, seat: int) -> Array:
        probabilities = np.empty((len(positions), self.action_counts[seat]))
        pitch = self.pitch._replace(board=self.pitch.board.copy())
        script_probabilities(pitch, positions, seat, style, probabilities)
        return probabilities
