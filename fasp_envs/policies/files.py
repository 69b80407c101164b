"""Policy files, which record the game, its options and the seats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fasp_envs.model.options import changed_options
from fasp_envs.model.spec import GameSpec
from fasp_envs.model.tree import tree_of
from fasp_envs.policies.base import Keep, Policy
from fasp_envs.policies.controller import ControllerPolicy
from fasp_envs.policies.forms import PolicyForm, Seater
from fasp_envs.policies.graph import GraphPolicy
from fasp_envs.policies.legacy import migrated
from fasp_envs.policies.memory_networks import LSTMPolicy, StackPolicy
from fasp_envs.policies.mixture import MixturePolicy
from fasp_envs.policies.network import NetworkPolicy
from fasp_envs.policies.plans import realisation_plan, why_no_plan
from fasp_envs.policies.records import Record
from fasp_envs.policies.table import RandomPolicy, TablePolicy
from fasp_envs.policies.tree import TreePolicy
from fasp_envs.util.archives import DAMAGE_ERRORS, read_archive, write_archive
from fasp_envs.util.checks import check_choice
from fasp_envs.util.errors import ModelError, PolicyError
from fasp_envs.util.serialise import digest, to_json
from fasp_envs.util.types import Array, FilePath

FORMAT = "fasp-policy"
READERS: dict[str, Callable[[Record, GameSpec, tuple[int, ...]], Policy]] = {
    "table": TablePolicy.from_record,
    "random": RandomPolicy.from_record,
    "controller": ControllerPolicy.from_record,
    "mixture": MixturePolicy.from_record,
    "tree": TreePolicy.from_record,
    "graph": GraphPolicy.from_record,
    "lstm": LSTMPolicy.from_record,
    "stack": StackPolicy.from_record,
    "network": NetworkPolicy.from_record,
}


def write_policy(path: FilePath, spec: GameSpec, policies: Sequence[Policy], about: Mapping[str, Any]) -> None:
    arrays: dict[str, Any] = {}

    def keep(array: Array) -> str:
        name = digest(array, np.array(array.shape))
        arrays[name] = array
        return name

    parts = [{"agents": spec.names(policy.seats), **_record(policy, keep)} for policy in policies]
    write_archive(path, FORMAT, {"game": spec.identity, "parts": parts, "about": to_json(about)}, arrays)


def _record(policy: Policy, keep: Keep) -> dict[str, Any]:
    """In a game that ends, code is saved as what it does at each information set."""
    try:
        return policy.to_record(keep)
    except PolicyError:
        if why_no_plan(policy) or tree_of(policy.spec).obstacle or not policy.spec.has_finite_observations:
            raise
    tree = tree_of(policy.spec).information(policy.seats[0])
    return TreePolicy(policy.spec, policy.seats, tree, realisation_plan(policy, tree)).to_record(keep)


def _read(record: Record, spec: GameSpec, seats: tuple[int, ...]) -> Policy:
    return READERS[check_choice("kind", record.fields["kind"], READERS)](record, spec, seats)


@dataclass(frozen=True, eq=False)
class SavedPolicy(PolicyForm):
    """The contents of a policy file. It is a policy for the game and the agents that it records."""

    path: Path
    header: Mapping[str, Any]
    arrays: Mapping[str, Array]

    @property
    def about(self) -> Mapping[str, Any]:
        """What was recorded with it, such as its seed and budget."""
        return dict(self.header["about"])

    def is_shareable(self, seater: Seater) -> bool:
        return True

    def made_for(self, spec: GameSpec) -> Sequence[int]:
        return [seat for policy in self._policies(spec) for seat in policy.seats]

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        return [policy for policy in self._policies(seater.spec) if seat in policy.seats]

    def _policies(self, spec: GameSpec) -> list[Policy]:
        if self.header["version"] == 1 and spec.redraws_masked:
            try:
                unbound = spec.without_binding_masks()
                unbound.tables()
            except ModelError as error:
                raise PolicyError(f"{self.path} was saved for rules that also took masked actions: {error}") from error
            return [migrated(policy, spec) for policy in self._read_for(unbound)]
        return self._read_for(spec)

    def _read_for(self, spec: GameSpec) -> list[Policy]:
        self._check_game(spec)
        try:
            policies = [
                _read(Record(part, self.arrays, _read), spec, tuple(map(spec.seat, part["agents"])))
                for part in self.header["parts"]
            ]
            played = [seat for policy in policies for seat in policy.seats]
            if not played or len(set(played)) < len(played):
                raise ValueError("it must name each of its agents once")
        except DAMAGE_ERRORS as error:
            raise PolicyError(f"{self.path} is damaged, or does not fit: {error}") from error
        return policies

    def _check_game(self, spec: GameSpec) -> None:
        saved, actual = self.header["game"], spec.identity
        if saved["id"] != actual["id"]:
            raise PolicyError(f"{self.path} was saved for {saved['id']}, not for {spec.name}")
        # An option that the file does not know came with a later release, and must be at its default.
        names = {*saved["options"], *changed_options(spec.game)}
        for name in sorted(names, key=lambda name: (name == "checksum", name)):
            if (recorded := saved["options"].get(name)) != (wanted := actual["options"].get(name)):
                if name == "checksum":
                    raise PolicyError(f"{self.path} was saved for other rules than {spec.name} has now")
                raise PolicyError(f"{self.path} was saved with {name}={recorded!r}, but this game has {wanted!r}")


def load_policy(path: FilePath) -> SavedPolicy:
    """Read a file that `save_policy` wrote. A path also serves as a policy, so this is mainly for `.about`.

    Args:
        path: the file. Nothing in it is ever run.

    Returns:
        A policy for the game and the agents that the file records. Its `about` is what was saved with it.

    Raises:
        PolicyError: the file is missing, damaged, of a later format, or an SB3 archive.
        TooLargeError: it unpacks to more than `fasp.limits.file_bytes`.

    Example:
        >>> fasp.save_policy("coin.npz", "KuhnPoker", "random", seed=3)
        >>> fasp.load_policy("coin.npz").about
        {'seed': 3}
    """
    header, arrays = read_archive(path, FORMAT)
    match header:
        case {"game": {"id": str(), "options": dict()}, "about": dict(), "parts": list()}:
            return SavedPolicy(Path(path), header, arrays)
    raise PolicyError(f"{path} is damaged: its header does not name a game and its policies")
