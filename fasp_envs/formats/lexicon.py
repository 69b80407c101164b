"""What each word of a model file means: a number, a word of the grammar, or a name."""

import itertools
import re

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.util.types import Array

END = ""
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
SHORTHANDS = ("uniform", "identity", "reset")
# A word's mark is its place here, or else one of the last two.
MARKED = ("T", "O", "R", *SHORTHANDS, ":", "*", "+", "-", END)
T, O, R, UNIFORM, IDENTITY, RESET, COLON, STAR, PLUS, MINUS, LAST, SIGNED, PLAIN = range(13)  # noqa: E741
MARKS = {word: mark for mark, word in enumerate(MARKED)}
EXACT_DIGITS = 15  # float64 holds such a number and its power of ten, so their quotient is rightly rounded
ZERO, POINT = b"0."


def meanings(spelling: bytes, starts: Array) -> tuple[Array, Array, Array]:
    """The marks, values and counts of a `Stream`, for words that begin at `starts` and each end in a space."""
    text, size = np.frombuffer(spelling, np.uint8), len(starts) - 1
    marks, values, is_whole = np.full(size, PLAIN, np.uint8), np.full(size, np.nan), np.zeros(size, bool)
    _short_decimals(text, starts, values, is_whole)
    rest = np.flatnonzero(np.isnan(values))
    words = [
        spelling[first:last].decode() for first, last in zip(starts[rest].tolist(), (starts[rest + 1] - 1).tolist())
    ]
    is_number = np.fromiter(map(bool, map(NUMBER.fullmatch, words)), bool, len(words))
    values[rest[is_number]] = list(map(float, itertools.compress(words, is_number.tolist())))
    counts = np.where(is_whole, values.clip(max=2**31 - 1), -1).astype(np.int32)
    marks[np.isin(text[starts[:-1]], list(b"+-"))] = SIGNED
    marks[rest[~is_number]] = [MARKS.get(word, PLAIN) for word in itertools.compress(words, (~is_number).tolist())]
    values[np.isinf(values)] = np.nan
    return marks, values, counts


@kernel
def _short_decimals(text: Array, starts: Array, values: Array, is_whole: Array) -> None:
    """Most of a large file's words are a few digits, with at most one point. Python reads all the others."""
    for word in range(len(values)):
        digits, points, number, scale, length = 0, 0, 0.0, 1.0, starts[word + 1] - starts[word] - 1
        for byte in text[starts[word] : starts[word] + length]:
            if ZERO <= byte <= ZERO + 9:
                digits, number, scale = digits + 1, number * 10 + (byte - ZERO), scale * (10 if points else 1)
            points += byte == POINT
        is_whole[word] = 0 < digits == length
        if 0 < digits <= EXACT_DIGITS and points <= 1 and digits + points == length:
            values[word] = number / scale
