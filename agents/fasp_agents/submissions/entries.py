"""From the lines of a table, whatever file they came in, to one agent's probabilities."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fasp_agents.submissions.names import Names
from fasp_envs import PolicyError
from fasp_envs.toolkit.basics import Array
from fasp_envs.toolkit.games import GameSpec, acting_observations, uniform_legal

NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)(?:(%)|/([1-9]\d*))?", re.ASCII | re.IGNORECASE)
MOST_ROUNDING = 0.1  # of a row's sum


class Line(NamedTuple):
    where: str  # for errors
    choice: Any  # one action, a list with a probability for each, or a mapping from actions to theirs
    label: Any = None  # the observation's, where it is given so
    index: Any = None  # or its place among the labels


def number(cell: Any) -> float | None:
    """Also from text with a decimal comma, a percentage or a fraction. None if it is no number."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float) else None
    if not (found := NUMBER.fullmatch("".join(cell.split()).replace(",", ".").replace("−", "-"))):
        return None
    return float(found[1]) / (100 if found[2] else float(found[3] or 1))


class Sheet:
    """One agent's observations and actions, which lines fill in."""

    def __init__(self, spec: GameSpec, agent: str) -> None:
        self.spec, self.agent, self.actions = spec, agent, Names(spec.action_labels[spec.seat(agent)])
        self.masks, self.needed = spec.masks(agent), acting_observations(spec, spec.seat(agent))

    @cached_property
    def observations(self) -> Names:
        return Names(self.spec.labels(self.agent))

    def blank(self) -> Array:
        """Each legal action equally often."""
        return uniform_legal(self.masks)

    def filled(self, lines: Sequence[Line]) -> Array:
        """(observations, actions). An observation on which the agent never acts needs no line."""
        places, table = self._places(lines), self.blank()
        if len(missing := np.setdiff1d(self.needed, places)):
            more = f", and {len(missing) - 1:,} more" * (len(missing) > 1)
            raise PolicyError(
                f"there is no row for {self.agent}'s observation {self.observations.texts[missing[0]]}{more}"
            )
        used = np.flatnonzero(np.isin(places, self.needed))
        table[np.array(places, int)[used]] = self.rows([lines[own] for own in used.tolist()])
        return table

    def _places(self, lines: Sequence[Line]) -> list[int]:
        if all(line.label is None and line.index is None for line in lines):
            if len(lines) not in (len(self.masks), len(self.needed)):
                acts = f", and acts on {len(self.needed):,}" * (len(self.needed) < len(self.masks))
                has = f"{self.agent} has {len(self.masks):,} observations{acts}"
                raise PolicyError(f"it has {len(lines):,} rows without labels, but {has}")
            return list(range(len(lines))) if len(lines) == len(self.masks) else self.needed.tolist()
        seen: dict[int, str] = {}
        for line in lines:
            place = self._place(line)
            if place in seen:
                raise PolicyError(f"{line.where} repeats the observation of {seen[place]}")
            seen[place] = line.where
        return list(seen)

    def _place(self, line: Line) -> int:
        names, given = self.observations, line.index if line.label is None else line.label
        try:
            place = None if line.label is None else names.find(given)
        except ValueError as error:
            raise PolicyError(f"{line.where}: {error}") from error
        if place is None and (line.label is None or not self._has_numbers_for_labels):
            place = names.number(given)
        if place is None:
            example = names.texts[self.needed[-1] if len(self.needed) else 0]
            raise PolicyError(
                f"{line.where}: {str(given)[:80]!r} is not an observation of {self.agent}, as {example} is"
            )
        return place

    @cached_property
    def _has_numbers_for_labels(self) -> bool:
        return any(number(text) is not None for text in self.observations.texts)

    def rows(self, lines: Sequence[Line]) -> Array:
        """(lines, actions) probabilities. Rows that were rounded, or are all percentages, are scaled to sum to 1."""
        rows = np.zeros((len(lines), len(self.actions.texts)))
        choices = [line.choice if isinstance(line.choice, list | dict) else {line.choice: 1} for line in lines]
        named = list(dict.fromkeys(name for own in choices if isinstance(own, dict) for name in own))
        try:
            columns = dict(zip(named, self.actions.places(named)))
        except ValueError as error:
            raise PolicyError(str(error)) from error
        for row, line, choice in zip(rows, lines, choices):
            if isinstance(choice, list) and len(choice) != len(row):
                raise PolicyError(f"{line.where} has {len(choice)} numbers, but {self.agent} has {len(row)} actions")
            for name, cell in enumerate(choice) if isinstance(choice, list) else choice.items():
                if (column := name if isinstance(choice, list) else columns[name]) is None:
                    raise PolicyError(
                        f"{line.where}: {str(name)[:80]!r} is not an action; they are {', '.join(self.actions.texts)}"
                    )
                if (chance := 0.0 if cell == "" else number(cell)) is None or not 0 <= chance < np.inf:
                    raise PolicyError(f"{line.where}: {str(cell)[:80]!r} is not a probability")
                row[column] += chance
        whole = 100 if len(rows) and abs(np.median(rows.sum(1)) - 100) <= 100 * MOST_ROUNDING else 1
        digits = next((own for own in range(6) if np.allclose(rows.round(own), rows, 0, 1e-7)), 6)
        allowed = min(rows.shape[1] * 0.5 * 10.0**-digits / whole, MOST_ROUNDING) + 1e-4
        for wrong in np.flatnonzero(abs(rows.sum(1) / whole - 1) > allowed)[:1]:
            raise PolicyError(f"{lines[wrong].where}: its probabilities sum to {rows[wrong].sum():.6g}, not to {whole}")
        return np.asarray(rows / rows.sum(1, keepdims=True))
