"""Finite distributions, which rules return. A plain value is certain."""

import itertools
import math
from collections.abc import Callable, Iterable

from fasp_envs.stochastic.labels import signature, unhashable_advice
from fasp_envs.util.errors import ModelError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Label

SUM_TOLERANCE = 1e-6  # admits probabilities that were computed in float32


class Distribution:
    """A finite distribution over hashable values. `d[value]` is a value's probability.

    Args:
        pairs: (value, probability) pairs. The probabilities of a repeated value add up, and a value may itself be a
            distribution.

    Raises:
        ModelError: a probability is negative, they do not sum to 1 within 1e-6, or `pairs` is a dict.

    Example:
        >>> fasp.Distribution([("wall", 0.25), ("wall", 0.25), ("door", 0.5)])["wall"]
        0.5
    """

    __slots__ = ("probabilities", "twins")
    probabilities: dict[Label, float]
    twins: tuple[Label, ...]  # values that were merged with an equal one of another type

    def __init__(self, pairs: Iterable[tuple[Label, float]]) -> None:
        if hasattr(pairs, "keys"):
            raise ModelError("give (value, probability) pairs: a dict loses mass when two values are equal")
        merged: dict[Label, float] = {}
        total, repeats = 0.0, []
        try:
            for value, probability in pairs:
                if not probability >= 0:
                    raise ModelError(f"the probability of {value!r} is {probability!r}")
                total += probability
                if not probability:
                    continue
                if type(value) is Distribution:
                    repeats += [*value.twins, *(inner for inner in value.probabilities if inner in merged)]
                    for inner, conditional in value.probabilities.items():
                        merged[inner] = merged.get(inner, 0.0) + probability * conditional
                elif value in merged:
                    merged[value] += probability
                    repeats.append(value)
                else:
                    merged[value] = probability + 0.0
        except TypeError as error:
            raise ModelError(unhashable_advice(error) or f"give (value, probability) pairs: {error}") from error
        if abs(total - 1) > SUM_TOLERANCE:
            raise ModelError(f"the probabilities sum to {total:.10g}, not 1")
        self.probabilities, self.twins = merged, ()
        if repeats:
            kept = dict(zip(merged, merged))
            self.twins = tuple(
                own for own in repeats if own is not kept[own] and signature(own) != signature(kept[own])
            )

    def __getitem__(self, value: Label) -> float:
        """The probability of a value, which may be 0."""
        return self.probabilities.get(value, 0.0)

    __iter__ = None  # __getitem__ would otherwise make iteration endless

    def items(self) -> Iterable[tuple[Label, float]]:
        """The (value, probability) pairs, without those of probability 0."""
        return self.probabilities.items()

    def then(self, rule: Callable[[Label], Label]) -> Distribution:
        """The distribution of `rule(value)`. The rule may itself return a distribution."""
        return Distribution([(rule(value), probability) for value, probability in self.items()])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Distribution):
            return NotImplemented
        values = self.probabilities.keys() | other.probabilities.keys()
        return all(math.isclose(self[value], other[value], abs_tol=1e-12) for value in values)

    def __repr__(self) -> str:
        return f"Distribution({list(self.items())})"


def chance(probability: float, value: Label, *, otherwise: Label) -> Distribution:
    """One of two values.

    Args:
        probability: that of `value`.
        value: any hashable value, or a distribution.
        otherwise: the same, with the remaining probability.

    Returns:
        The distribution.

    Raises:
        ModelError: the probability is not from 0 to 1.

    Example:
        >>> fasp.chance(0.75, "move", otherwise="slip")
        Distribution([('move', 0.75), ('slip', 0.25)])
    """
    try:
        is_valid = 0 <= probability <= 1
    except TypeError:
        raise ModelError(f"fasp.chance takes the probability first, not {probability!r}") from None
    if not is_valid:
        raise ModelError(f"a probability must be from 0 to 1, not {probability!r}")
    return Distribution(((value, probability), (otherwise, 1 - probability)))


def uniform(values: Iterable[Label]) -> Distribution:
    """Each listed value equally often.

    Args:
        values: hashable values or distributions. One that is listed twice is twice as likely.

    Returns:
        The distribution.

    Raises:
        ModelError: there are none.

    Example:
        >>> fasp.uniform([1, 2, 2, 3])[2]
        0.5
    """
    if not (listed := list(values)):
        raise ModelError("fasp.uniform needs at least one value")
    return Distribution(zip(listed, itertools.repeat(1 / len(listed))))


def weighted(pairs: Iterable[tuple[Label, float]]) -> Distribution:
    """Values in proportion to their weights.

    Args:
        pairs: (value, weight) pairs.

    Returns:
        The distribution.

    Raises:
        ModelError: a weight is negative, their sum is not positive and finite, or `pairs` is a dict or reversed.

    Example:
        >>> fasp.weighted([("red", 3), ("blue", 1)])
        Distribution([('red', 0.75), ('blue', 0.25)])
    """
    if hasattr(pairs, "keys"):
        raise ModelError("give (value, weight) pairs: a dict loses weight when two values are equal")
    listed = list(pairs)
    try:
        total = sum(weight for _, weight in listed) + 0.0
    except TypeError:
        raise ModelError(f"give (value, weight) pairs, with the value first, not {listed[0]!r}") from None
    if listed and type(listed[0][0]) is float and _look_reversed(listed):
        raise ModelError(f"give (value, weight) pairs; if {listed[0]!r} is in that order, write its weight as a float")
    if not 0 < total < math.inf:
        raise ModelError(f"the weights sum to {total!r}; they need a positive, finite sum")
    return Distribution([(value, weight / total) for value, weight in listed])


def _look_reversed(pairs: list[tuple[Label, float]]) -> bool:
    """Whether the values are probabilities that sum to 1, and the weights are whole numbers."""
    fit = all(type(value) is float and 0 <= value <= 1 and isinstance(weight, int) for value, weight in pairs)
    return fit and abs(sum(value for value, _ in pairs) - 1) <= SUM_TOLERANCE


def independent(*parts: Label) -> Distribution:
    """A tuple whose parts are drawn separately: p(x1, ..., xn) = p1(x1) ... pn(xn).

    Args:
        *parts: distributions, or plain values, which are certain.

    Returns:
        The distribution of the tuple.

    Raises:
        TooLargeError: there are more combinations than `fasp.limits.rule_states`.

    Example:
        >>> fasp.independent(fasp.uniform("HT"), "fixed", fasp.uniform([1, 2]))["H", "fixed", 2]
        0.25
    """
    choices = [list(outcomes(part)) for part in parts]
    limits.check("rule_states", math.prod(map(len, choices)), "these independent parts have {} combinations")
    return Distribution(
        (tuple(value for value, _ in combination), math.prod(probability for _, probability in combination))
        for combination in itertools.product(*choices)
    )


def outcomes(result: Label) -> Iterable[tuple[Label, float]]:
    """The (value, probability) pairs of whatever a rule returned."""
    if type(result) is Distribution:
        return result.probabilities.items()
    if isinstance(result, dict):
        raise ModelError("a dict is not a distribution; use fasp.chance, fasp.uniform or fasp.weighted")
    return ((result, 1.0),)
