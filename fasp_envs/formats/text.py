"""A model file as a stream of words that know their lines. Each distinct word is interpreted only once."""

import bisect
import gzip
import itertools
import re
import zlib
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.formats.lexicon import END, MINUS, PLUS, SIGNED, meanings
from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.util.errors import ModelError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

PIECE = 1 << 18  # characters that are split at once
BLANK, LINE_END, COMMENT, SEPARATOR = range(1, 5)
BYTE_KINDS = np.array(
    [{"\n": LINE_END, "#": COMMENT, ":": SEPARATOR}.get(c, c.isspace()) for c in map(chr, range(128))]
)
BYTE_KINDS = np.append(BYTE_KINDS, np.zeros(128)).astype(np.uint8)


class Stream(NamedTuple):
    """What kernels read of a file. It ends in three of the word END."""

    ids: Array  # (words,) each one's place in the vocabulary
    lines: Array  # (words,)
    marks: Array  # (vocabulary,)
    values: Array  # (vocabulary,) NaN if it is not a finite number
    counts: Array  # (vocabulary,) its value if it is all digits, and else -1


class Words:
    """Words end at blanks and colons, and `#` starts a comment."""

    def __init__(self, path: Path) -> None:
        self.path, self.at = path, 0
        parts, line, known, total, self._spellings = [], 1, 0, 0, []
        for piece in _pieces(path):
            ids, lines, spelling, starts, line = _split_piece(piece, known, line)
            parts.append((ids, lines, *meanings(spelling, starts)))
            self._spellings.append((known, spelling, starts))
            known, total = known + len(starts) - 1, total + len(ids)
            limits.check("file_words", total + line // 4, f"{path} holds at least {{}} words")
        last = max((part[1][-1] for part in parts if len(part[1])), default=1)
        self._spellings.append((known, b" ", np.arange(2, dtype=np.int32)))
        parts.append((np.full(3, known, np.int32), np.full(3, last, np.int32), *meanings(*self._spellings[-1][1:])))
        self.stream = Stream(*map(np.concatenate, zip(*parts)))

    def __getitem__(self, place: int) -> str:
        word = int(self.stream.ids[place])
        first, spelling, starts = self._spellings[bisect.bisect(self._spellings, word, key=itemgetter(0)) - 1]
        return spelling[starts[word - first] : starts[word - first + 1] - 1].decode()

    def vocabulary(self) -> Iterator[str]:
        """The words in the order of their ids."""
        return itertools.chain.from_iterable(own.decode().split(" ")[:-1] for _, own, _ in self._spellings)

    def line_of(self, place: int) -> int:
        return int(self.stream.lines[place])

    def peek(self, ahead: int = 0) -> str:
        return self[self.at + ahead]

    @property
    def line(self) -> int:
        return self.line_of(self.at)

    def take(self) -> str:
        word = self.peek()
        self.at += word != END
        return word

    def skip(self, word: str) -> bool:
        found = self.peek() == word
        self.at += found
        return found

    def error(self, cause: str, line: int | None = None) -> ModelError:
        return line_error(self.path, line or self.line, cause)

    def unexpected(self, wanted: str) -> ModelError:
        word = self.peek()
        if {"\0", "\ufffd"} & set(word):
            return self.error("this is not UTF-8 text; save the file as UTF-8")
        return self.error(f"expected {wanted}, but {f'found {word[:40]!r}' if word else 'the file ends'}")

    def numbers(self, count: int) -> Array:
        first, found = self.line, np.empty(min(count, len(self.stream.ids)))
        self.at, done = read_numbers(self.stream, self.at, count, found)
        if done < count:
            raise self.unexpected(
                "a number" if count == 1 else f"number {done + 1} of the {count} that begin on line {first}"
            )
        return found


def line_error(path: Path, line: int, cause: str) -> ModelError:
    return ModelError(f"{path}, line {line}: {cause}")


@inline
def read_numbers(stream: Stream, at: int, count: int, out: Array) -> tuple[int, int]:
    """Returns the place after the last number, and how many there were. A sign may stand apart from its number."""
    for done in range(count):
        sign = stream.marks[stream.ids[at]]
        is_apart = PLUS <= sign <= MINUS
        at += int(is_apart)
        word = stream.ids[at]
        if np.isnan(stream.values[word]) or (is_apart and stream.marks[word] == SIGNED):
            return at, done
        out[done], at = -stream.values[word] if sign == MINUS else stream.values[word], at + 1
    return at, count


def _pieces(path: Path) -> Iterator[bytes]:
    """Whole lines, with all blanks in ASCII."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            for size in itertools.accumulate(map(len, iter(lambda: file.read(PIECE), b""))):
                limits.check("file_bytes", size, f"{path} holds at least {{}} bytes")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ModelError(f"{path} is not a whole gzip file: {error}") from error
    # Bytes that are not UTF-8 belong in comments, where they do no harm.
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        while text := file.read(PIECE) + file.readline():
            yield (text if text.isascii() else re.sub(r"[^\S\n]", " ", text)).encode()


def _split_piece(piece: bytes, known: int, line: int) -> tuple[Array, Array, bytes, Array, int]:
    """Its words' ids and lines, the spelling and starts of its distinct words, and the line that follows it."""
    room = min(len(piece) // 2 + piece.count(b":") + 1, limits.file_words + 1)
    ids, lines, starts = np.empty((3, room + 1), np.int32)
    slots, distinct = np.full(1 << room.bit_length(), -1, np.int32), np.empty(len(piece) + room + 1, np.uint8)
    count, new, line = _split(np.frombuffer(piece, np.uint8), line, ids[:room], lines, starts, slots, distinct)
    spelling = distinct[: starts[new]].tobytes()
    return ids[:count] + np.int32(known), lines[:count].copy(), spelling, starts[: new + 1].copy(), line


@kernel
def _split(
    text: Array, line: int, ids: Array, lines: Array, starts: Array, slots: Array, distinct: Array
) -> tuple[int, int, int]:
    """Number the words, through a hash table. `distinct` gets each once, at its place in `starts`, and a space."""
    at = count = known = starts[0] = 0
    while at < len(text) and count < len(ids):
        first, kind, mixed = at, BYTE_KINDS[text[np.uint64(at)]], np.uint64(text[np.uint64(at)])
        at += 1
        if kind == COMMENT:
            while at < len(text) and BYTE_KINDS[text[at]] != LINE_END:
                at += 1
        elif BLANK <= kind <= LINE_END:
            line += kind == LINE_END
        else:
            while not kind and at < len(text) and not BYTE_KINDS[text[np.uint64(at)]]:
                mixed, at = mixed * np.uint64(0x100000001B3) ^ np.uint64(text[np.uint64(at)]), at + 1
            slot = np.int64(mixed * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & (len(slots) - 1)
            while slots[slot] >= 0 and not _is_word(text, first, at, distinct, starts[slots[slot] :]):
                slot = (slot + 1) & (len(slots) - 1)
            if slots[slot] < 0:
                for place in range(at - first):
                    distinct[starts[known] + place] = text[first + place]
                slots[slot], starts[known + 1], known = known, starts[known] + at - first + 1, known + 1
                distinct[starts[known] - 1] = 32
            ids[count], lines[count], count = slots[slot], line, count + 1
    return count, known, line


@inline
def _is_word(text: Array, first: int, last: int, distinct: Array, starts: Array) -> bool:
    is_same = starts[1] - starts[0] == last - first + 1
    for place in range((last - first) * is_same):
        is_same &= distinct[np.uint64(starts[0] + place)] == text[np.uint64(first + place)]
    return bool(is_same)
