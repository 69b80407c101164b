"""What the engine reads of a soccer game: compiled rules, tables, observations and scripted players."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from fasp_envs.games.soccer import match, views
from fasp_envs.games.soccer.base import Soccer
from fasp_envs.games.soccer.pitch import PASS, Pitch
from fasp_envs.games.soccer.scripts import RANDOM, STYLES, script_probabilities
from fasp_envs.jit.rules import CompiledRules
from fasp_envs.model.spec import CompiledSpec, StateScript
from fasp_envs.tabular.from_compiled import enumerate_tables, survey
from fasp_envs.tabular.tables import Labels, Tables
from fasp_envs.tabular.turns import Turns
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label, lazy

TABLE_STEPPING_POSITIONS = 2000  # up to here tables take milliseconds to build, and step faster than rules
SCRIPT_TABLE_POSITIONS = 200_000


class SoccerSpec(CompiledSpec):
    game: Soccer

    shaping_options = ("rows", "cols", "goal_size", "red", "blue", "view")

    @cached_property
    def pitch(self) -> Pitch:
        return self.game.pitch

    @cached_property
    def players(self) -> tuple[str, ...]:
        return self.game.players

    @lazy
    def is_symmetric(self) -> bool:
        """Whether the two sides could swap places, so that the game is worth 0."""
        goals_only = not self.reward_weights[:, 2:].any() and not self.reward_weights.sum(1).any()
        centred = self.game.kickoff == "random" or self.game.goal_size % 2 == 0
        return self.game.red == self.game.blue and isinstance(self.game.turns, str) and goals_only and centred

    @cached_property
    def _view(self) -> int:
        return views.VIEWS.index(self.game.view) if self.has_finite_observations else views.UNLISTED

    # Rules

    def _settings(self) -> match.MatchSettings:
        return match.MatchSettings(
            self.pitch._replace(board=self.pitch.board.copy()),
            self.game.formulation,
            self.game.episodic,
            self._view,
            len(self.agents),
            STYLES.index(self.game.opponent) if self.game.opponent else RANDOM,
            *self.game.turn_rule(),
            weights=np.zeros(len(self.players)),
            order=np.zeros(len(self.players), np.int64),
        )

    @cached_property
    def _rules(self) -> CompiledRules:
        position = [len(self.pitch.board)] * len(self.players) + [len(self.players) + 2]
        return CompiledRules(
            match.TURN_TAKING if self.turn_taking else match.SIMULTANEOUS,
            self._settings,
            np.array([*position, *position, match.ANYONE + 1] if self.turn_taking else position, np.int32),
            match.measure_table(self.game.can_pass),
            self._state_label,
            self._state_vector,
            encodes=self.game.view == "full",
            has_nature=len(self.players) > len(self.agents),
            masks=self._masks_by_ball() if self.has_masks else None,
        )

    def _masks_by_ball(self) -> Array:
        """(agents, 2, actions): without the ball, and with it."""
        features = np.arange(2.0)[:, None, None] * np.ones((len(self.agents), self.feature_widths[0]))
        return self.masks_from_features(tuple(range(len(self.agents))), features).swapaxes(0, 1)

    @lazy
    def compiled_rules(self) -> CompiledRules | None:
        is_small = not self.game.can_pass and views.count_positions(self.pitch) <= TABLE_STEPPING_POSITIONS
        return None if is_small or callable(self.game.turns) else self._rules

    def _state_label(self, state: Array) -> Label:
        now = views.position_label(self.pitch, state)
        if not self.turn_taking:
            return now
        before = views.position_label(self.pitch, state[len(self.players) + 1 :])
        if self.game.formulation == match.STALE:
            return now, before
        return now, before, (*self.players, None)[state[-1]]

    def _state_vector(self, label: Label) -> Array:
        if label in views.GOALS and not self._has_goal_states:
            raise ValueError(f"{label!r} is not a state of {self.name}, which kicks off again at once")
        if not self.turn_taking:
            return views.position_vector(self.pitch, label)
        now, before, due = (*label, None) if self.game.formulation == match.STALE else label
        mover = match.ANYONE if due is None else self.seat(due)
        positions = [views.position_vector(self.pitch, position) for position in (now, before)]
        return np.concatenate([*positions, [mover]], dtype=np.int32)

    def _build_tables(self) -> Tables:
        positions = views.count_positions(self.pitch) + 2 * self._has_goal_states
        at_least = "at least " if self.turn_taking else ""
        limits.check("states", positions, f"{self.name} has {at_least}{{}} states")
        what = f"{self.name} has {at_least}{positions:,} states, whose tables need about {{}} entries"
        limits.check("entries", self._estimate_entries(positions), what)
        tables = enumerate_tables(
            self._rules, self.moves, None if self.turn_taking else views.list_positions(self.pitch, positions)
        )
        if not callable(self.game.turns):
            return tables
        (rule := Turns("turn", self._turn, self.players)).add(list(itertools.compress(tables.states, ~tables.terminal)))
        turns = rule.table(tables.terminal)
        if turns[:, -1].any():
            raise ValueError("turns must return players: nature has no move in soccer")
        return tables.with_turns(turns[:, : len(self.agents) + 1])  # a scripted player moves as nature

    def _estimate_entries(self, positions: int) -> int:
        """Enough to refuse at once what would otherwise be refused after minutes."""
        players, half = len(self.players), self.game.rows * (self.game.cols // 2)
        kickoffs = math.perm(half, self.game.red) * math.perm(half, self.game.blue) * players
        shots = (
            self.game.goal_size * positions // (self.game.rows * self.game.cols)
        )  # positions with the holder at the goal mouth
        if self.turn_taking:
            return self.moves.count * (
                positions * 3 * players
                + shots * kickoffs * (self.game.formulation != match.ROUND and not self.game.episodic)
            )
        restarts = 2 * self.moves.count if self._has_goal_states else shots * self.moves.count // PASS
        return 2 * positions * self.moves.count + restarts * kickoffs * (not self.game.episodic)

    def _turn(self, state: Label) -> Any:
        return self.game.turns(state)

    # Observations

    @cached_property
    def _has_goal_states(self) -> bool:
        return self.game.formulation != match.LITTMAN or self.game.episodic

    @lazy
    def has_finite_observations(self) -> bool:
        return self.game.view != "full" or views.count_positions(self.pitch) <= min(limits.states, 2**31 - 3)

    @cached_property
    def observation_counts(self) -> tuple[int, ...]:
        if self.game.view != "full":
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
        if self.game.view != "full":
            return tuple(views.local_labels(self._view))
        return tuple(Labels(self._positions, partial(views.position_label, self.pitch)))

    def features(self, agent: str) -> Array:
        return np.asarray(self._features[self.seat(agent)])

    @cached_property
    def _features(self) -> Array:
        seats = len(self.agents)
        if self.game.view != "full":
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
        width = 3 * players + 2 + (players > 2) if self.game.view == "full" else self._features.shape[2]
        return (width,) * len(self.agents)

    @cached_property
    def feature_range(self) -> tuple[float, float]:
        return -1.0, 1.0

    @cached_property
    def shares_observation(self) -> bool:
        return self.game.view == "full"

    def state_features(self, states: Array) -> Array | None:
        """Each player's row and column, and who has the ball. With turns, that now and before, and who is due."""
        if self.game.view == "full" and not self.turn_taking:
            return None
        vectors, players = states if self.compiled_rules else self.tables().vectors(states[:, 0]), len(self.players)
        parts = [np.eye(match.ANYONE + 1)[vectors[:, -1]]] if self.turn_taking else []
        for first in range(0, vectors.shape[1] - 1, players + 1):
            places = self.pitch.places[vectors[:, first : first + players]][..., :2]
            holders, spans = vectors[:, first + players], np.maximum([self.game.rows - 1, self.game.cols - 1], 1)
            scaled = (2 * places / spans - 1).reshape(len(vectors), -1) * (holders < players)[:, None]
            parts += [scaled, np.eye(players + 2)[holders]]
        return np.hstack(parts, dtype=np.float32)

    @lazy
    def has_masks(self) -> bool:
        return self.game.can_pass

    def masks_from_features(self, seats: tuple[int, ...], features: Array) -> Array:
        masks = super().masks_from_features(seats, features)
        if self.game.can_pass:
            has_teammate = [(self.game.red if seat < self.game.red else self.game.blue) > 1 for seat in seats]
            has_ball = features[..., views.FULL_HOLDS_BALL if self.game.view == "full" else views.LOCAL_HOLDS_BALL] > 0
            masks[..., PASS] = has_ball & has_teammate
        return masks

    # Scripted players

    def named_policies(self) -> Mapping[str, Callable[[str], Any]]:
        return {name: partial(self._script, style) for style, name in enumerate(STYLES) if style != RANDOM}

    def _script(self, style: int, agent: str) -> Any:
        if self.game.view == "full" and views.count_positions(self.pitch) <= SCRIPT_TABLE_POSITIONS:
            return self._scripted(style, self._positions, self.seat(agent))
        return StateScript(partial(self._scripted_states, style), style)

    def _scripted_states(self, style: int, states: Array, seat: int) -> Array:
        seen = states[:, len(self.players) + 1 :] if states.shape[1] > len(self.players) + 1 else states
        return self._scripted(style, np.ascontiguousarray(seen), seat)

    def _scripted(self, style: int, positions: Array, seat: int) -> Array:
        probabilities = np.empty((len(positions), self.action_counts[seat]))
        pitch = self.pitch._replace(board=self.pitch.board.copy())
        script_probabilities(pitch, positions, seat, style, probabilities)
        return probabilities
