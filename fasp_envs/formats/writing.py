"""Writing .pomdp and .dpomdp files."""

import gzip
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fasp_envs.formats.lexicon import SHORTHANDS
from fasp_envs.formats.loading import suffix_of
from fasp_envs.formats.parser import KEYWORDS
from fasp_envs.model.spec import GameSpec
from fasp_envs.util.csr import equal_rows
from fasp_envs.util.errors import ModelError
from fasp_envs.util.files import write_atomically
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label

RESERVED = {*KEYWORDS, *SHORTHANDS, "include", "exclude", "reward", "cost"}


def write_model(spec: GameSpec, path: Path) -> None:
    if (suffix := suffix_of(path)) not in (".pomdp", ".dpomdp"):
        raise ValueError(f"{path} must end in .pomdp or .dpomdp")
    tables = spec.tables()
    masks_cost_nothing = spec.redraws_masked and tables.sensing.is_certain
    obstacles = {
        "it has several agents, which need a .dpomdp file": suffix == ".pomdp" and len(spec.agents) > 1,
        "its agents' rewards differ, and the format has one reward": len(spec.sides) > 1,
        "its agents take turns, and the format has only joint steps": spec.turn_taking,
        "the format has no masks, and a masked action might be the best": spec.has_masks and not masks_cost_nothing,
        "its first observation needs a step that a discount of 0 hides": not spec.discount and _needs_opening(spec),
    }
    for reason in filter(obstacles.get, obstacles):
        raise ModelError(f"{spec.name} cannot be written as {suffix}: {reason}")
    words = (6 + 2 * len(spec.agents)) * (tables.transitions.nnz + tables.steps.height + len(tables.sensing.indices))
    limits.check("file_words", words, f"the file for {spec.name} would have about {{}} words")
    content = "".join(f"{line}\n" for line in _lines(spec, suffix == ".dpomdp")).encode()
    write_atomically(path, gzip.compress(content, mtime=0) if path.suffix.lower() == ".gz" else content)


def _needs_opening(spec: GameSpec) -> bool:
    """The formats show nothing before the first action. That is no loss only if what is seen tells nothing."""
    tables = spec.tables()
    starts = tables.sensing.take(np.flatnonzero(tables.initial * ~tables.terminal))[0]
    return len(np.unique(starts.indices)) > 1 and (
        len(spec.agents) > 1 or spec.has_masks or len(equal_rows(starts)[0]) > 1
    )


def _names(labels: Sequence[Label]) -> str:
    """The labels if every reader takes them as names, and else their count."""
    names = [label.replace(" ", "-") if isinstance(label, str) else "none" if label is None else "" for label in labels]
    fits = len(set(names) - RESERVED) == len(names) and all(
        re.fullmatch(r"[A-Za-z][\w-]*", own, re.ASCII) for own in names
    )
    return " ".join(names) if fits else str(len(names))


def _number(value: float) -> str:
    """Some readers take no exponent."""
    return np.format_float_positional(value, trim="0")


def _lines(spec: GameSpec, has_agents: bool) -> Iterator[str]:
    tables, opens, colon = spec.tables(), _needs_opening(spec), " :" * has_agents
    rewards = tables.outcome_matrix @ spec.reward_table[:, 0] / (spec.discount if opens else 1)
    start = np.eye(1, tables.size + 1, tables.size)[0] if opens else tables.initial
    yield "# Written by fasp-envs. States are in the order of game.tables().states."
    if opens:
        yield "# The last state is an extra first step, after which agents get their first observation. Rewards are"
        yield "# divided by the discount, so values are the same, but a horizon must be one step longer."
    yield from [f"agents: {len(spec.agents)}"] * has_agents
    yield from (f"discount: {_number(spec.discount)}", "values: reward", f"states: {len(start)}")
    sets = [
        f"{heading}:" + "".join(("\n" if has_agents else " ") + _names(own) for own in labels)
        for heading, labels in (("actions", spec.action_labels), ("observations", map(spec.labels, spec.agents)))
    ]
    first = "start:\n" + " ".join(map(_number, start))
    yield from [first, *sets] if has_agents else [*sets, first]  # each format has its own order

    def joined(rows: Array) -> list[str]:
        return [" ".join(map(str, row)) for row in rows.tolist()]

    moves, signals, steps = joined(tables.moves.actions), joined(tables.signals), tables.transitions.tocoo()
    for row, target, chance in zip(steps.row.tolist(), steps.col.tolist(), steps.data):
        yield f"T: {moves[row % len(moves)]} : {row // len(moves)} : {target}{colon} {_number(chance)}"
    for target in np.flatnonzero(tables.initial * opens).tolist():
        yield f"T: * : {tables.size} : {target}{colon} {_number(tables.initial[target])}"
    (sensing := tables.sensing.matrix(len(signals)).tocoo(copy=True)).sum_duplicates()
    for state, signal, chance in [
        *zip(sensing.row.tolist(), sensing.col.tolist(), sensing.data),
        *[(tables.size, 0, 1.0)] * opens,
    ]:
        yield f"O: * : {state} : {signals[signal]}{colon} {_number(chance)}"
    for row in np.flatnonzero(rewards).tolist():
        yield f"R: {moves[row % len(moves)]} : {row // len(moves)} : * : *{colon} {_number(rewards[row])}"
