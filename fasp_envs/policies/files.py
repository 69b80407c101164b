"""Policy files, which record the game, its options and the seats."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fasp_envs.model.errors import PolicyError
from fasp_envs.model.game import Game
from fasp_envs.model.options import digest, one_of, plain, whole
from fasp_envs.model.types import Array
from fasp_envs.policies.archive import DAMAGE, read_archive, write_archive
from fasp_envs.policies.behaviours import Behaviour, Function, Memory, Mixed, Part, Table
from fasp_envs.policies.forms import checked_rows, mixture
from fasp_envs.policies.lens import Lens
from fasp_envs.policies.network import ACTIVATIONS, Network
from fasp_envs.policies.trained import Reader

FORMAT = "fasp-policy"
LARGEST_TABLE = 100_000  # past this many observations, a network is smaller than its table


def write_policy(path: str | os.PathLike[str], game: Game, parts: Sequence[Part], about: Mapping[str, Any]) -> None:
    arrays: dict[str, Any] = {}

    def keep(array: Array) -> str:
        name = digest(array, np.array(array.shape))
        arrays[name] = array
        return name

    header = {
        "game": game.identity,
        "parts": [
            {"agents": [game.agents[seat] for seat in part.seats], **_encode(part.behaviour, game, keep)}
            for part in parts
        ],
        "about": plain(about),
    }
    write_archive(path, FORMAT, header, arrays)


def _encode(behaviour: Behaviour, game: Game, keep: Any) -> dict[str, Any]:
    if isinstance(behaviour, Function):
        has_network = isinstance(behaviour.compute, Reader | Network) and behaviour.lens.mode == "features"
        if not has_network or (game.is_listable and max(game.observation_counts) <= LARGEST_TABLE):
            behaviour = behaviour.tabulated()
    if isinstance(behaviour, Table):
        return {"kind": "table", "probabilities": keep(behaviour.probabilities)}
    if isinstance(behaviour, Memory):
        return {"kind": "controller", **{name: keep(array) for name, array in vars(behaviour).items()}}
    if isinstance(behaviour, Mixed):
        members = [_encode(member, game, keep) for member in behaviour.members]
        return {"kind": "mixture", "members": members, "weights": behaviour.weights.tolist()}
    if isinstance(behaviour, Function) and isinstance(behaviour.compute, Reader | Network):
        source, lens = behaviour.compute, behaviour.lens
        network = source.as_network(lens) if isinstance(source, Reader) else source
        return {
            "kind": "network",
            "sees": [game.agents[seat] for seat in lens.seats],
            "head": behaviour.head,
            "masked": behaviour.takes_masks,
            "layers": [[keep(weights), keep(biases)] for weights, biases in network.layers],
            "activation": network.activation,
            "greedy": network.greedy,
            "scaling": None if network.scaling is None else keep(network.scaling),
        }
    raise PolicyError(f"this policy is code, and has no table in {game.name}, so it cannot be saved")


@dataclass(frozen=True, eq=False)
class SavedPolicy:
    """The contents of a policy file. It is a policy for the game and the agents that it records."""

    path: Path
    header: Mapping[str, Any]
    arrays: Mapping[str, Array]

    @property
    def about(self) -> Mapping[str, Any]:
        """What was recorded with it, such as its seed and budget."""
        return dict(self.header["about"])

    def parts(self, game: Game) -> list[Part]:
        self._check_game(game)
        try:
            parts = []
            for entry in self.header["parts"]:
                seats = tuple(map(game.seat, entry["agents"]))
                parts.append(Part(seats, self._decode(entry, game, seats)))
            played = [seat for part in parts for seat in part.seats]
            if not played or len(set(played)) < len(played):
                raise ValueError("it must name each of its agents once")
        except DAMAGE as error:
            raise PolicyError(f"{self.path} is damaged: {error}") from error
        return parts

    def parts_with(self, game: Game, seat: int) -> list[Part]:
        return [part for part in self.parts(game) if seat in part.seats]

    def _check_game(self, game: Game) -> None:
        saved, actual = self.header["game"], game.identity
        if saved["id"] != actual["id"]:
            raise PolicyError(f"{self.path} was saved for {saved['id']}, not for {game.name}")
        # An option that the file does not know came with a later release, and must be at its default.
        names = {*saved["options"], *game.changed_options}
        for name in sorted(names, key=lambda name: (name == "checksum", name)):
            if (recorded := saved["options"].get(name)) != (wanted := actual["options"].get(name)):
                if name == "checksum":
                    raise PolicyError(f"{self.path} was saved for other rules than {game.name} has now")
                raise PolicyError(f"{self.path} was saved with {name}={recorded!r}, but this game has {wanted!r}")

    def _decode(self, entry: Mapping[str, Any], game: Game, seats: tuple[int, ...]) -> Behaviour:
        kind = one_of("kind", entry["kind"], ("table", "controller", "mixture", "network"))
        actions = math.prod(game.action_counts[seat] for seat in seats)
        if kind == "table":
            table = self.arrays[entry["probabilities"]]
            shape = (1 if len(table) == 1 else game.observation_counts[seats[0]], actions)
            return Table(checked_rows(table, shape, "its table"))
        if kind == "network":
            return self._network(entry, game, seats)
        (seat,) = seats
        if kind == "mixture":
            drawn = mixture([self._decode(member, game, seats) for member in entry["members"]], entry["weights"])
            return Mixed(drawn.policies, drawn.weights)
        initial, successors, choices = (self.arrays[entry[name]] for name in ("initial", "successors", "choices"))
        nodes, fan_out = successors.shape
        shape = (nodes * game.observation_counts[seat], actions * fan_out)
        if choices.shape != (nodes, shape[0] // nodes, actions, fan_out) or not np.isin(successors, range(nodes)).all():
            raise ValueError("its controller's arrays do not fit together")
        rows = checked_rows(choices.reshape(shape), shape, "its controller").reshape(choices.shape)
        return Memory(checked_rows(initial[None], (1, nodes), "its controller")[0], successors.astype(int), rows)

    def _network(self, entry: Mapping[str, Any], game: Game, seats: tuple[int, ...]) -> Function:
        layers = tuple((self.arrays[weights], self.arrays[biases]) for weights, biases in entry["layers"])
        watched, head = tuple(map(game.seat, entry["sees"])), entry["head"]
        lens = Lens(game, watched, pad_to=len(layers[0][0]))
        heads = (math.prod(lens.action_counts),) if lens.is_flat else lens.action_counts
        width = lens.width
        for weights, biases in layers:
            if weights.shape != (width, *biases.shape) or biases.ndim != 1:
                raise ValueError("its network's layers do not fit together")
            width = len(biases)
        scaling = None if entry["scaling"] is None else self.arrays[entry["scaling"]]
        acting = watched if head is None and lens.is_flat else (watched[whole("head", head, 0)],)
        if width != sum(heads) or acting != seats or (scaling is not None and scaling.shape != (3, lens.width)):
            raise ValueError("its network does not fit its agents")
        activation = one_of("activation", entry["activation"], ACTIVATIONS)
        network = Network(layers, activation, heads, bool(entry["greedy"]), scaling)
        return Function(network, lens, bool(entry["masked"]), head)


def load_policy(path: str | os.PathLike[str]) -> SavedPolicy:
    """Read a file from `save_policy`."""
    header, arrays = read_archive(path, FORMAT)
    match header:
        case {"game": {"id": str(), "options": dict()}, "about": dict(), "parts": list()}:
            return SavedPolicy(Path(path), header, arrays)
    raise PolicyError(f"{path} is damaged: its header does not name a game and its policies")
