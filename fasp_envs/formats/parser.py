"""The grammar of Cassandra's .pomdp and MADP's .dpomdp files."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fasp_envs.formats.text import END, NUMBER, Words
from fasp_envs.util.checks import suggest
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

HEADINGS = ("agents", "discount", "values", "states", "actions", "observations", "start")
KEYWORDS = {*HEADINGS, "T", "O", "R"}
SHORTHANDS = ("uniform", "identity", "reset")
ROW_TOLERANCE = 1.0001e-5

Selection = Sequence[int] | None  # None is a star


class FileEntry(NamedTuple):
    """A value for some cells. An array spans the axes after the selections. A name is `identity` or `reset`."""

    selections: tuple[Selection, ...]
    value: float | Array | str
    line: int


class NamedSet:
    def __init__(self, kind: str, labels: Sequence[str] | range) -> None:
        self.kind, self.labels = kind, labels
        self.numbers = {} if isinstance(labels, range) else {name: number for number, name in enumerate(labels)}

    def __len__(self) -> int:
        return len(self.labels)

    def find(self, word: str) -> int | None:
        if word in self.numbers:
            return self.numbers[word]
        return int(word) if _is_count(word) and int(word) < len(self.labels) else None


def _is_count(word: str) -> bool:
    return word.isascii() and word.isdigit() and len(word) < 100


@dataclass
class ModelFile:
    words: Words
    agents: Sequence[str] | range
    discount: float
    sign: int
    states: NamedSet
    actions: list[NamedSet]
    observations: list[NamedSet]
    start: Array
    entries: dict[str, list[FileEntry]]
    is_mdp: bool  # it declares no observations, so those above are the states


def parse(path: Path, has_agents: bool) -> ModelFile:
    return _Parser(Words(path), has_agents).parse()


class _Parser:
    def __init__(self, words: Words, has_agents: bool) -> None:
        self.words, self.has_agents = words, has_agents
        self.agents: Sequence[str] | range = range(1)
        self.sets: dict[str, list[NamedSet]] = {}
        self.known: dict[tuple[str, ...], Selection] = {}

    def parse(self) -> ModelFile:
        words, discount, sign, start_at, given = self.words, 0.95, 1, None, set()
        while (heading := words.peek()) in HEADINGS and self._at_keyword():
            if heading in given:
                raise words.error(f"`{heading}` is given twice")
            given.add(words.take())
            if heading == "start":  # read once the states are known
                start_at = words.at
                words.at += 1 + (words.peek() != ":")
                self._rest()
                continue
            words.take()
            if heading == "discount":
                line, (discount,) = words.line, words.numbers(1)
                if not 0 <= discount <= 1:
                    raise words.error(f"the discount must be from 0 to 1, not {discount}", line)
            elif heading == "values":
                if words.peek().lower() not in ("reward", "rewards", "cost", "costs"):
                    raise words.unexpected("`reward` or `cost`")
                sign = -1 if words.take().lower().startswith("cost") else 1
            elif heading == "agents":
                if not self.has_agents or given & {"actions", "observations"}:
                    raise words.error("`agents` belongs in a .dpomdp file, before `actions` and `observations`")
                self.agents = self._names("agent", self._rest()).labels
            else:
                self.sets[heading] = self._sets(heading)
        for heading in ("agents", "states", "actions", "observations") if self.has_agents else ("states", "actions"):
            if heading not in given:
                raise words.unexpected(f"`{heading}:`")
        self.is_mdp = "observations" not in given
        self.sets.setdefault("observations", self.sets["states"])
        self.sizes = {heading: math.prod(map(len, sets)) for heading, sets in self.sets.items()}
        for heading in ("actions", "observations"):
            limits.check("states", self.sizes[heading], f"{words.path} declares {{}} joint {heading}")
        limits.check(
            "entries",
            4 * self.sizes["states"] * self.sizes["actions"],
            f"{words.path} needs at least {{}} entries",
        )
        body = words.at
        start = self._start(start_at)
        words.at = body
        entries: dict[str, list[FileEntry]] = {"T": [], "O": [FileEntry((None,), "identity", 0)] * self.is_mdp, "R": []}
        while (table := words.peek()) != END:
            if table not in entries or words.peek(1) != ":":
                raise words.unexpected("`T:`, `O:` or `R:`")
            if table == "O" and self.is_mdp:
                raise words.error("`O:` needs `observations:` among the headings")
            entries[table].append(self._entry(table))
        sets = self.sets
        return ModelFile(
            words,
            self.agents,
            discount,
            sign,
            sets["states"][0],
            sets["actions"],
            sets["observations"],
            start,
            entries,
            self.is_mdp,
        )

    def _at_keyword(self) -> bool:
        word, after = self.words.peek(), self.words.peek(1)
        return (
            word == END
            or (word in KEYWORDS and after == ":")
            or (word == "start" and after in ("include", "exclude") and self.words.peek(2) == ":")
        )

    def _rest(self) -> range:
        """The places of the words up to the next keyword."""
        first = self.words.at
        while not self._at_keyword():
            if self.words.peek(1) == ":" or self.words.peek() == ":":
                raise self.words.unexpected(f"a name, or a heading such as {', '.join(HEADINGS[1:])}")
            self.words.take()
        return range(first, self.words.at)

    def _sets(self, heading: str) -> list[NamedSet]:
        words, line, places = self.words, self.words.lines[self.words.at - 1], self._rest()
        if heading == "states" or not self.has_agents:
            return [self._names(heading[:-1], places)]
        lines = [list(group) for _, group in itertools.groupby(places, words.lines.__getitem__)]
        if len(lines) != len(self.agents):
            raise words.error(
                f"`{heading}` needs one line for each of the {len(self.agents)} agents, not {len(lines)}",
                line,
            )
        return [self._names(heading[:-1], own) for own in lines]

    def _names(self, kind: str, places: Sequence[int]) -> NamedSet:
        words = self.words
        found, line = (
            [words.words[place] for place in places],
            words.lines[places[0] if places else words.at - 1],
        )
        if len(found) == 1 and NUMBER.fullmatch(found[0]):
            if not _is_count(found[0]) or not int(found[0]):
                raise words.error(f"the number of {kind}s must be a whole number from 1, not {found[0][:40]}", line)
            limits.check("states", int(found[0]), f"{words.path}, line {line}, declares {{}} {kind}s")
            return NamedSet(kind, range(int(found[0])))
        if not found or len(set(found)) < len(found) or "*" in found:
            raise words.error(f"{kind}s need a count, or names that are all different", line)
        return NamedSet(kind, tuple(found))

    def _start(self, place: int | None) -> Array:
        words, states = self.words, self.sets["states"][0]
        if place is None:
            return np.full(len(states), 1 / len(states))
        words.at = place
        mode = "" if words.skip(":") else words.take()
        words.skip(":")
        line, places = words.line, self._rest()
        found, words.at = [words.words[place] for place in places], places.start
        signs = [word for word in found if word in ("+", "-") and states.find(word) is None]
        is_one_state = len(found) == 1 and states.find(found[0]) is not None
        is_vector = not mode and not is_one_state and all(word in signs or NUMBER.fullmatch(word) for word in found)
        if found == ["uniform"] and not mode:
            return self._start(None)
        if is_vector and found:
            start = np.array(words.numbers(max(len(found) - len(signs), 1)))
            if len(start) != len(states) or start.min() < 0 or abs(start.sum() - 1) > ROW_TOLERANCE:
                raise words.error(
                    f"`start` needs {len(states)} probabilities that sum to 1, "
                    f"not {len(start)} that sum to {start.sum():.6g}; a list of states follows `start include:`",
                    line,
                )
        else:
            start = np.zeros(len(states))
            for _ in found:
                start[self._one(states) or slice(None)] = 1
            start = 1 - start if mode == "exclude" else start
            if not start.any():
                raise words.error("`start` leaves no state to start in", line)
        return np.asarray(start / start.sum())

    def _one(self, names: NamedSet) -> list[int] | None:
        if self.words.skip("*"):
            return None
        if (number := names.find(word := self.words.peek())) is None:
            if word in (END, ":"):
                raise self.words.unexpected(f"the {names.kind}")
            known = (
                f"from 0 to {len(names) - 1}" if isinstance(names.labels, range) else suggest(word, names.labels[:1000])
            )
            raise self.words.error(
                f"unknown {names.kind} {word[:40]!r}; {'indices run ' * isinstance(names.labels, range)}{known}"
            )
        self.words.take()
        return [number]

    def _field(self) -> list[str]:
        """In a .dpomdp file, the words up to the next colon or the end of the line."""
        words, last = self.words, self.words.at
        while words.words[last] not in (":", END) and words.lines[last] == words.line:
            last += 1
        return words.words[words.at : last]

    def _select(self, heading: str) -> Selection:
        sets = self.sets[heading]
        if len(sets) == 1:
            return self._one(sets[0])
        field = self._field()
        if len(field) < 2 or (field[1] in SHORTHANDS and sets[1].find(field[1]) is None):
            if field and field[0] != "*" and not _is_count(field[0]):
                raise self.words.error(f"a joint {sets[0].kind} needs {len(sets)} parts, not {field[0][:40]!r}")
            return self._one(NamedSet(f"joint {sets[0].kind}", range(self.sizes[heading])))
        key = (heading, *field[: len(sets)])
        if key in self.known:
            self.words.at += len(sets)
        else:
            parts = [self._one(names) for names in sets]
            grid = np.ix_(*(part or range(len(names)) for part, names in zip(parts, sets)))
            self.known[key] = np.ravel_multi_index(grid, list(map(len, sets))).ravel().tolist() if any(parts) else None
        return self.known[key]

    def _has_another_field(self, remaining: int) -> bool:
        """After a colon in a .dpomdp file there may be another field, or the values."""
        words = self.words
        if not words.skip(":") or not remaining:
            return False
        if not self.has_agents:
            return True
        if words.line != words.lines[words.at - 1]:  # rows and matrices begin on a line of their own
            return False
        field = self._field()
        is_last_field = len(field) == 1 and field[0] not in SHORTHANDS and remaining > 1
        return is_last_field or words.peek(len(field)) == ":"

    def _entry(self, table: str) -> FileEntry:
        words, line = self.words, self.words.line
        words.at += 2
        axes = {"T": ("actions", "states", "states"), "O": ("actions", "states", "observations")}.get(
            table, ("actions", "states", "states", "observations")
        )
        axes = axes[:3] if self.is_mdp else axes
        selections: list[Selection] = []
        while True:
            selections.append(self._select(axes[len(selections)]))
            shape = tuple(self.sizes[axis] for axis in axes[len(selections) :])
            if not self._has_another_field(shape[-1] if shape else 0):
                break
        value: float | Array | str
        if table != "R" and shape and words.skip("uniform"):
            value = 1 / shape[-1]
        elif table != "R" and len(shape) == 2 and shape[0] == shape[1] and words.skip("identity"):
            value = "identity"
        elif table == "T" and shape and words.skip("reset"):
            value = "reset"
        else:
            numbers = words.numbers(math.prod(shape))
            if table != "R" and not 0 <= min(numbers) <= max(numbers) <= 1 + ROW_TOLERANCE:
                raise words.error(
                    f"a probability must be from 0 to 1, not {min(numbers) if min(numbers) < 0 else max(numbers)}",
                    line,
                )
            value = np.reshape(numbers, shape) if shape else numbers[0]
        if table == "R" and self.is_mdp:  # the same for every observation
            if isinstance(value, np.ndarray):
                value = np.broadcast_to(value[..., None], (*shape, shape[-1]))
            else:
                selections.append(None)
        return FileEntry(tuple(selections), value, line)
