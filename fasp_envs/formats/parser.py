"""The headings of Cassandra's .pomdp and MADP's .dpomdp files."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fasp_envs.formats.entries import ROW_TOLERANCE, Entries, read_entries
from fasp_envs.formats.lexicon import END, NUMBER
from fasp_envs.formats.names import NamedSet, is_count
from fasp_envs.formats.text import Words
from fasp_envs.tabular.moves import Moves
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

HEADINGS = ("agents", "discount", "values", "states", "actions", "observations", "start")
KEYWORDS = {*HEADINGS, "T", "O", "R"}


@dataclass
class ModelFile:
    path: Path
    last_line: int
    agents: Sequence[str] | range
    discount: float
    sign: int
    states: NamedSet
    actions: list[NamedSet]
    observations: list[NamedSet]
    start: Array
    entries: Entries
    is_mdp: bool  # it declares no observations, so those above are the states

    @cached_property
    def moves(self) -> Moves:
        return Moves(tuple(map(len, self.actions)), turn_taking=False)


def parse(path: Path, has_agents: bool) -> ModelFile:
    return _Parser(Words(path), has_agents).parse()


class _Parser:
    def __init__(self, words: Words, has_agents: bool) -> None:
        self.words, self.has_agents = words, has_agents
        self.agents: Sequence[str] | range = range(1)
        self.sets: dict[str, list[NamedSet]] = {}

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
                line, discount = words.line, words.numbers(1).item()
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
        is_mdp = "observations" not in given
        self.sets.setdefault("observations", self.sets["states"])
        sizes = {heading: math.prod(map(len, sets)) for heading, sets in self.sets.items()}
        for heading in ("actions", "observations"):
            limits.check("states", sizes[heading], f"{words.path} declares {{}} joint {heading}")
        limits.check(
            "entries",
            4 * sizes["states"] * sizes["actions"],
            f"{words.path} needs at least {{}} entries",
        )
        body = words.at
        start = self._start(start_at)
        words.at = body
        actions, states, observations = sets = [self.sets[name] for name in ("actions", "states", "observations")]
        entries = read_entries(words, sets, start, self.has_agents, is_mdp)
        return ModelFile(
            words.path,
            words.line,
            self.agents,
            discount,
            sign,
            states[0],
            actions,
            observations,
            start,
            entries,
            is_mdp,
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
        words, line, places = self.words, self.words.line_of(self.words.at - 1), self._rest()
        if heading == "states" or not self.has_agents:
            return [self._names(heading[:-1], places)]
        lines = [list(group) for _, group in itertools.groupby(places, words.line_of)]
        if len(lines) != len(self.agents):
            raise words.error(
                f"`{heading}` needs one line for each of the {len(self.agents)} agents, not {len(lines)}",
                line,
            )
        return [self._names(heading[:-1], own) for own in lines]

    def _names(self, kind: str, places: Sequence[int]) -> NamedSet:
        words = self.words
        found, line = (
            [words[place] for place in places],
            words.line_of(places[0] if places else words.at - 1),
        )
        if len(found) == 1 and NUMBER.fullmatch(found[0]):
            if not is_count(found[0]) or not int(found[0]):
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
        found, words.at = [words[place] for place in places], places.start
        signs = [word for word in found if word in ("+", "-") and states.find(word) is None]
        is_one_state = len(found) == 1 and states.find(found[0]) is not None
        is_vector = not mode and not is_one_state and all(word in signs or NUMBER.fullmatch(word) for word in found)
        if found == ["uniform"] and not mode:
            return self._start(None)
        if is_vector and found:
            start = words.numbers(max(len(found) - len(signs), 1))
            if len(start) != len(states) or start.min() < 0 or abs(start.sum() - 1) > ROW_TOLERANCE:
                raise words.error(
                    f"`start` needs {len(states)} probabilities that sum to 1, "
                    f"not {len(start)} that sum to {start.sum():.6g}; a list of states follows `start include:`",
                    line,
                )
        else:
            start = np.zeros(len(states))
            for word in found:
                if word != "*" and states.find(word) is None:
                    raise states.unknown(words)
                start[slice(None) if words.take() == "*" else states.find(word)] = 1
            start = 1 - start if mode == "exclude" else start
            if not start.any():
                raise words.error("`start` leaves no state to start in", line)
        return np.asarray(start / start.sum())
