"""Default features for observations that are ordinary values."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import cast

import numpy as np

from fasp_envs.util.types import Array, Label

ONE_HOT_LIMIT = 32


def default_features(labels: Sequence[Label], seat: int, agents: int) -> Array:
    """Tuples are encoded part by part, and other labels as categories. The seat comes last, one-hot."""
    parts = [tuple(_leaves(label)) for label in labels] if isinstance(labels[0], tuple) else []
    if len(set(map(len, parts))) == 1 and len(set(parts)) == len(parts):
        columns = [_part(values) for values in zip(*parts)]
    else:
        columns = [_category(np.arange(len(labels)))]
    # A lone agent's constant 1 keeps a vector from being all zeros.
    return np.hstack([*columns, np.tile(np.eye(agents)[seat], (len(labels), 1))], dtype=np.float32)


def _leaves(label: Label) -> Iterator[Label]:
    if isinstance(label, tuple):
        for part in label:
            yield from _leaves(part)
    else:
        yield label


def _part(values: Sequence[Label]) -> Array:
    codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
    if all(isinstance(value, Real) and abs(cast(float, value)) < 1e300 for value in codes):
        numbers = np.array(values, float)[:, None]
        if len(np.unique(scaled := _scaled(numbers))) == len(codes):
            return scaled
        ranks = {value: rank for rank, value in enumerate(sorted(codes))}  # float32 cannot tell the numbers apart
        return _scaled(np.array([ranks[value] for value in values], float)[:, None])
    return _category(np.array([codes[value] for value in values]))


def _scaled(numbers: Array) -> Array:
    return np.asarray(2 * (numbers - numbers.min()) / (np.ptp(numbers) or 1) - 1, np.float32)


def _category(codes: Array) -> Array:
    count = int(codes.max()) + 1
    if count <= ONE_HOT_LIMIT:
        return np.eye(count, dtype=np.float32)[codes]
    digits = np.unpackbits(codes.astype(">u4").view(np.uint8).reshape(-1, 4), axis=1)
    return digits[:, 32 - (count - 1).bit_length() :] * np.float32(2) - 1
