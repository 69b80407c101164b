"""The grammar of a model file's `T:`, `O:` and `R:` entries, which runs as a kernel."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasp_envs.formats import lexicon
from fasp_envs.formats.lexicon import COLON, IDENTITY, LAST, RESET, STAR, UNIFORM
from fasp_envs.formats.names import NamedSet
from fasp_envs.formats.text import Stream, Words, read_numbers
from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.util.errors import ModelError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

ROW_TOLERANCE = 1.0001e-5
ACTIONS, STATES, OBSERVATIONS = range(3)
AXES = np.array([[ACTIONS, STATES, STATES, -1], [ACTIONS, STATES, OBSERVATIONS, -1], [0, STATES, STATES, OBSERVATIONS]])
EVERY = -1  # in `stars`
SCALAR, ARRAY, DIAGONAL, START = range(4)
ENTRY = np.dtype(
    [
        ("indices", "i4", 4),  # on each axis. An agent's part of a joint one is 0 if it is starred.
        ("stars", "i4", 4),  # a bit for each starred agent that has several options; EVERY for all, or no selection
        ("first", "i4"),  # the place of its first number
        ("line", "i4"),
        ("table", "u1"),
        ("depth", "u1"),  # the axes that it selects on; its values span the rest
        ("form", "u1"),
    ],
    align=True,
)
# What stopped the kernel.
DONE, NO_ENTRY, NO_OBSERVATIONS, UNKNOWN, TOO_FEW_PARTS, NO_NUMBER, NO_PROBABILITY = range(7)


class Entries(NamedTuple):
    listed: Array  # of ENTRY, in the file's order
    numbers: Array  # the start distribution, and then the entries' values


class _Grammar(NamedTuple):
    """A *set* is the states, or one agent's actions or observations. The joint ones of each heading come last."""

    firsts: Array  # each heading's first set, and then the first joint one
    sizes: Array  # of each set
    rows: Array  # each set's in `names`, or -1 if it has no names
    names: Array  # (named sets, vocabulary): each word's index in the set, or -1
    has_agents: bool
    is_mdp: bool


def read_entries(
    words: Words, headings: Sequence[Sequence[NamedSet]], start: Array, has_agents: bool, is_mdp: bool
) -> Entries:
    """All that is left of the file. `headings` has the sets of the actions, the states and the observations."""
    stream, sets = words.stream, list(itertools.chain(*headings))
    sets += [NamedSet(f"joint {own[0].kind}", range(math.prod(map(len, own)))) for own in headings]
    named = [own.numbers for own in sets if own.numbers]
    limits.check("entries", len(named) * len(stream.marks), f"the names in {words.path} need {{}} entries")
    names = np.empty((len(named), len(stream.marks)), np.int32)
    for row, indices in zip(names, named):
        row[:] = np.fromiter(map(indices.get, words.vocabulary(), itertools.repeat(-1)), np.int32)
    has_names = np.array([bool(own.numbers) for own in sets])
    grammar = _Grammar(
        np.cumsum([0, *map(len, headings)]),
        np.array([len(own) for own in sets]),
        np.where(has_names, np.cumsum(has_names) - 1, -1),
        names,
        has_agents,
        is_mdp,
    )
    listed = np.empty(np.count_nonzero((stream.marks <= lexicon.R)[stream.ids]) + 1, ENTRY)
    gives_number = ~np.isnan(stream.values) | (stream.marks == UNIFORM)
    numbers = np.empty(len(start) + np.count_nonzero(gives_number[stream.ids]))
    numbers[: len(start)] = start
    problem, words.at, count, filled, detail = _read(stream, grammar, words.at, listed, numbers, len(start))
    if problem != DONE:
        raise _error(words, problem, detail, sets, headings, numbers[filled : filled + detail], listed[count]["line"])
    return Entries(listed[:count], numbers[:filled].copy())


def _error(
    words: Words,
    problem: int,
    detail: int,
    sets: Sequence[NamedSet],
    headings: Sequence[Sequence[NamedSet]],
    numbers: Array,
    line: int,
) -> ModelError:
    """The detail is a set, a heading or how many numbers were due, by the problem."""
    if problem == NO_OBSERVATIONS:
        return words.error("`O:` needs `observations:` among the headings")
    if problem == UNKNOWN:
        return sets[detail].unknown(words)
    if problem == TOO_FEW_PARTS:
        own = headings[detail]
        return words.error(f"a joint {own[0].kind} needs {len(own)} parts, not {words.peek()[:40]!r}")
    if problem == NO_PROBABILITY:
        wrong = numbers.min() if numbers.min() < 0 else numbers.max()
        return words.error(f"a probability must be from 0 to 1, not {wrong}", line)
    if problem == NO_NUMBER:
        words.numbers(detail)
    return words.unexpected("`T:`, `O:` or `R:`")


@inline
def _mark(stream: Stream, at: int) -> int:
    return int(stream.marks[np.uint64(stream.ids[np.uint64(at)])])


@inline
def _find(stream: Stream, grammar: _Grammar, own: int, at: int) -> int:
    """A word's index in a set, or -1."""
    word = np.uint64(stream.ids[np.uint64(at)])
    if grammar.rows[own] >= 0 and grammar.names[grammar.rows[own], word] >= 0:
        return int(grammar.names[grammar.rows[own], word])
    return int(stream.counts[word]) if stream.counts[word] < grammar.sizes[own] else -1


@inline
def _field(stream: Stream, at: int) -> int:
    """In a .dpomdp file, how many words there are up to the next colon or the end of the line."""
    last = at
    while _mark(stream, last) != COLON and _mark(stream, last) != LAST and stream.lines[last] == stream.lines[at]:
        last += 1
    return last - at


@inline
def _is_shorthand(stream: Stream, at: int) -> bool:
    return UNIFORM <= _mark(stream, at) <= RESET


@inline
def _select(stream: Stream, grammar: _Grammar, heading: int, at: int) -> tuple[int, int, int, int]:
    """Returns the problem, the next place, the index and the stars. With a problem, the index is its detail."""
    first, last = grammar.firsts[heading], grammar.firsts[heading + 1]
    if last - first > 1:
        field = _field(stream, at)
        if field < 2 or (_is_shorthand(stream, at + 1) and _find(stream, grammar, first + 1, at + 1) < 0):
            if field and _mark(stream, at) != STAR and stream.counts[stream.ids[at]] < 0:
                return TOO_FEW_PARTS, at, heading, 0
            first = grammar.firsts[3] + heading
            last = first + 1
    index, stars, bit, starred = 0, 0, 1, 0
    for own in range(first, last):
        is_star = _mark(stream, at) == STAR
        part = 0 if is_star else _find(stream, grammar, own, at)
        if part < 0:
            return UNKNOWN, at, own, 0
        index, starred, at = index * grammar.sizes[own] + part, starred + is_star, at + 1
        if grammar.sizes[own] > 1:
            stars, bit = stars + bit * is_star, 2 * bit
    return DONE, at, index, EVERY if starred == last - first else stars


@inline
def _is_field(stream: Stream, at: int, width: int) -> bool:
    """After a colon in a .dpomdp file there may be another field, or values that span rows of this width."""
    if stream.lines[at] != stream.lines[at - 1]:  # rows and matrices begin on a line of their own
        return False
    field = _field(stream, at)
    return (field == 1 and not _is_shorthand(stream, at) and width > 1) or _mark(stream, at + field) == COLON


@kernel
def _read(
    stream: Stream, grammar: _Grammar, at: int, listed: Array, numbers: Array, filled: int
) -> tuple[int, int, int, int, int]:
    """Returns the problem and its place, how many entries and numbers were read before it, and its detail."""
    count, sizes = 0, grammar.sizes[grammar.firsts[3] :]
    while _mark(stream, at) != LAST:
        table, entry = _mark(stream, at), listed[count]
        if table > lexicon.R or _mark(stream, at + 1) != COLON:
            return NO_ENTRY, at, count, filled, 0
        if table == lexicon.O and grammar.is_mdp:
            return NO_OBSERVATIONS, at, count, filled, 0
        entry.table, entry.line, entry.first, at = table, stream.lines[at], filled, at + 2
        for axis in range(4):
            entry.indices[axis], entry.stars[axis] = 0, EVERY
        axes, depth, goes_on = 4 if table == lexicon.R and not grammar.is_mdp else 3, 0, True
        width = sizes[AXES[table, axes - 1]]
        while goes_on:
            problem, at, index, stars = _select(stream, grammar, AXES[table, depth], at)
            if problem != DONE:
                return problem, at, count, filled, index
            entry.indices[depth], entry.stars[depth], depth = index, stars, depth + 1
            goes_on = _mark(stream, at) == COLON
            at += goes_on
            goes_on = goes_on and depth < axes and (not grammar.has_agents or _is_field(stream, at, width))
        cells, mark, may_abbreviate = 1.0, _mark(stream, at), table != lexicon.R and depth < axes
        for axis in range(depth, axes):
            cells *= sizes[AXES[table, axis]]
        entry.depth, entry.form, due = depth, ARRAY if depth < axes else SCALAR, int(min(cells, 2.0**62))
        if may_abbreviate and mark == UNIFORM:
            entry.form, numbers[filled], at, filled = SCALAR, 1 / width, at + 1, filled + 1
        elif may_abbreviate and mark == IDENTITY and depth == 1 and sizes[STATES] == width:
            entry.form, at = DIAGONAL, at + 1
        elif may_abbreviate and mark == RESET and table == lexicon.T:
            entry.form, entry.first, at = START, 0, at + 1
        else:
            after, done = read_numbers(stream, at, due, numbers[filled:])
            if done < due:
                return NO_NUMBER, at, count, filled, due
            for place in range(filled, filled + due * (table != lexicon.R)):
                if not 0 <= numbers[place] <= 1 + ROW_TOLERANCE:
                    return NO_PROBABILITY, at, count, filled, due
            at, filled = after, filled + due
        count += 1
    return DONE, at, count, filled, 0
