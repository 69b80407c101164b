"""OpenSpiel's games as ours."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fasp_envs.formats.openspiel_walk import NeedsTurnsError, Walk, estimated_size
from fasp_envs.model.game import Game, SpielGame
from fasp_envs.model.options import set_id
from fasp_envs.model.spec import GameSpec
from fasp_envs.tabular.agents import player_names
from fasp_envs.tabular.features import default_features
from fasp_envs.tabular.legal import LegalTables
from fasp_envs.tabular.tables import Tables
from fasp_envs.util.checks import suggest
from fasp_envs.util.errors import ModelError
from fasp_envs.util.serialise import digest
from fasp_envs.util.types import Array, Label, lazy

PREFIX = "openspiel:"


class Imported:
    """What is kept of a walk."""

    def __init__(self, source: Any, name: str) -> None:
        expected = estimated_size(source, name)
        try:
            walk = Walk(source, name, source.get_type().dynamics.name == "SEQUENTIAL", expected)
        except NeedsTurnsError:
            walk = Walk(source, name, True, expected)
        self.tables, sights = walk.tables(), walk.sights
        self.labels = [tuple(own.numbers) for own in sights]
        self.masks = [own.masks(source.num_distinct_actions()) for own in sights]
        self.examples = [{number: state for number, (state, _) in own.decisions.items()} for own in sights]
        self.features = [
            np.array(own.features, np.float32).reshape(len(labels), -1)
            if own.features
            else default_features(labels, own.seat, len(sights))
            for own, labels in zip(sights, self.labels)
        ]
        for table in self.features:
            table.flags.writeable = False


class OpenSpielSpec(GameSpec):
    is_tree_by_design = has_masks = redraws_masked = True

    def __init__(self, game: Any) -> None:
        actions, agents = (tuple(range(game.source.num_distinct_actions())),) * len(game.agents), game.agents
        super().__init__(game, action_labels=actions, measure_names=agents, reward_weights=np.eye(len(agents)))

    @cached_property
    def model(self) -> Imported:
        return Imported(self.game.source, self.name)

    @lazy
    def turn_taking(self) -> bool:
        return self.model.tables.moves.turn_taking

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        """Parameters may be spelt in many ways, so the tables themselves tell games apart."""
        options = {"discount": self.discount, "checksum": self.legal_tables().checksum}
        return {"id": PREFIX + self.game.source.get_type().short_name, "options": options}

    def _inputs(self) -> Any:
        return self.action_counts, digest(*self.model.features)

    def labels(self, agent: str) -> Sequence[Label]:
        return self.model.labels[self.seat(agent)]

    def features(self, agent: str) -> Array:
        return self.model.features[self.seat(agent)]

    def masks(self, agent: str) -> Array:
        return self.model.masks[self.seat(agent)].copy()

    def openspiel_states(self, seat: int) -> Mapping[int, Any]:
        """For each observation on which a seat acts, one of OpenSpiel's states in which it does."""
        return self.model.examples[seat]

    def legal_tables(self) -> LegalTables:
        return self.model.tables

    def _build_tables(self) -> Tables:
        return self.model.tables.with_every_row(self.model.masks, self.name)


class OpenSpielGame(Game):
    """A game of OpenSpiel's. A state is its history of actions, and an observation is its information-state string."""

    source: Any
    discount: float = 1.0

    _fasp_spec_class = OpenSpielSpec

    @lazy
    def agents(self) -> tuple[str, ...]:
        return player_names(self.source.num_players())

    @lazy
    def max_cycles(self) -> int:
        return max(100, self.source.max_game_length() + 1)

    def check(self) -> None:
        kind = self.source.get_type()
        obstacles = {
            "it is a mean-field game": kind.dynamics.name == "MEAN_FIELD",
            "it draws its own random numbers, so its chances are unknown": kind.chance_mode.name
            == "SAMPLED_STOCHASTIC",
            "it has no strings for what players see": not (
                kind.provides_information_state_string or kind.provides_observation_string
            ),
        }
        for reason in filter(obstacles.get, obstacles):
            raise ModelError(f"{PREFIX}{self.source} cannot be imported: {reason}")

    def text(self, history: Label) -> str:
        state, left, count = self.source.new_initial_state(), list(history), len(self.agents)
        while len(left) >= (size := count if state.is_simultaneous_node() else 1):
            state.apply_actions(left[:size]) if state.is_simultaneous_node() else state.apply_action(left[0])
            del left[:size]
        return str(state)

    def __repr__(self) -> str:
        return f"{PREFIX}{self.source}"


def from_openspiel(game: str | SpielGame, /, *, discount: float = 1.0, **parameters: Any) -> Game:
    """Compile one of OpenSpiel's games, by walking its histories once. This needs the extra `openspiel`.

    Agents are `player_0` and so on, and actions keep their numbers. Labels are its information-state strings, and
    features its information-state tensors; a game that lacks either gives its observations instead.

    Args:
        game: a name such as "leduc_poker" or "kuhn_poker(players=3)", or a `pyspiel.Game`.
        discount: for each step, of which chance takes none.
        **parameters: the game's own, with a name.

    Returns:
        The game. OpenSpiel's policies for it serve wherever policies are taken.

    Raises:
        TooLargeError: it has more histories than `fasp.limits.states`.
        ModelError: it is a mean-field game, or does not list its chances.
        ValueError: OpenSpiel does not know the name or a parameter.

    Example:
        >>> grade = fasp.exploitability(fasp.from_openspiel("kuhn_poker", players=3), "random")
        >>> round(sum(gain for gain, _ in grade.gains.values()), 9)  # NashConv
        2.0625
    """
    try:
        import pyspiel
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "this needs OpenSpiel, which is in the openspiel extra. Run: pip install open-spiel"
        ) from error
    if isinstance(game, str):
        name, names = game.removeprefix(PREFIX), pyspiel.registered_names()
        if name.partition("(")[0] not in names:
            raise ValueError(f"OpenSpiel has no game {name!r}; {suggest(name, names)}")
        try:
            stated = pyspiel.game_parameters_from_string(name)
            game = pyspiel.load_game(stated.pop("name"), stated | parameters)
        except (pyspiel.SpielError, TypeError) as error:
            raise ValueError(f"OpenSpiel cannot load {name!r}: {error}") from error
    elif parameters or not isinstance(game, pyspiel.Game):
        raise TypeError("from_openspiel takes a game's name and its parameters, or a pyspiel.Game without any")
    made = OpenSpielGame(source=game, discount=discount)
    set_id(made, repr(made))
    try:
        _ = made.turn_taking  # so that a game that is too large is refused here
    except pyspiel.SpielError as error:
        raise ModelError(f"{made!r} cannot be imported: {error}") from error
    return made
