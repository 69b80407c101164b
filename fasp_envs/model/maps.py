"""Stochastic maps, stochastic functions and their unions (Definitions 1, 2 and 6)."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from fasp_envs.model.distributions import Distribution, outcomes
from fasp_envs.model.errors import ModelError
from fasp_envs.model.options import number
from fasp_envs.model.types import Array, Label

SYMMETRIC_FAMILIES = {"norm", "uniform", "laplace", "logistic", "t", "cauchy", "cosine", "semicircular"}


@dataclass(frozen=True)
class RandomNumber:
    """`shift + scale * X`, where X follows a scipy.stats family in its standard form, or is absent."""

    shift: float
    scale: float = 0.0
    name: str = ""
    shapes: tuple[float, ...] = ()
    family: Any = None

    @classmethod
    def of(cls, value: Any) -> "RandomNumber":
        """From a number or a frozen scipy.stats distribution."""
        if isinstance(value, RandomNumber):
            return value
        if not hasattr(value, "dist"):
            return cls(number("a measure that is not a frozen scipy.stats distribution", value))
        family = value.dist
        names = [name.strip() for name in family.shapes.split(",")] if family.shapes else []
        given = {"loc": 0.0, "scale": 1.0, **dict(zip([*names, "loc", "scale"], value.args)), **value.kwds}
        shapes = tuple(number(name, given[name]) for name in names)
        scale = number("scale", given["scale"], 0)
        return cls(number("loc", given["loc"]), scale, family.name, shapes, _standard(family))

    def mean(self) -> float:
        return self.shift + (self.scale * float(self.family.mean(*self.shapes)) if self.scale else 0.0)

    def ppf(self, fractions: Array) -> Array:
        if not self.scale:
            return np.full_like(fractions, self.shift)
        standard = self.family.ppf(fractions if self.scale > 0 else 1 - fractions, *self.shapes)
        return np.asarray(self.shift + self.scale * standard)

    def between(self, low: float, high: float) -> float:
        """The probability of the closed interval."""
        if not low <= high:
            raise ValueError(f"an interval runs from low to high, not from {low!r} to {high!r}")
        if not self.scale:
            return float(low <= self.shift <= high)
        first, last = sorted((bound - self.shift) / self.scale for bound in (low, high))
        atom = self.family.pmf(first, *self.shapes) if hasattr(self.family, "pmf") else 0.0
        return float(self.family.cdf(last, *self.shapes) - self.family.cdf(first, *self.shapes) + atom)

    def __neg__(self) -> "RandomNumber":
        if self.name in SYMMETRIC_FAMILIES:  # the mirror image is in the family again
            centre = float(self.family.median(*self.shapes))
            return replace(self, shift=-self.shift - 2 * centre * self.scale)
        return replace(self, shift=-self.shift, scale=-self.scale)

    def matches(self, other: "RandomNumber") -> bool:
        """Equality by family and parameters, up to rounding."""
        mine, theirs = (self.shift, self.scale, *self.shapes), (other.shift, other.scale, *other.shapes)
        same_family = _standard(self.family) is _standard(other.family)
        return same_family and all(math.isclose(a, b, abs_tol=1e-12) for a, b in zip(mine, theirs))


def _standard(family: Any) -> Any:
    """Freezing or pickling copies a family; scipy's own instance lets two equal distributions compare equal."""
    shared = getattr(inspect.getmodule(type(family)), str(getattr(family, "name", "")), None)
    return shared if type(shared) is type(family) else family


class _Finite:
    """A rule tabulated over a finite domain."""

    def __init__(self, rule: Mapping[Label, Any] | Callable[[Label], Any], domain: Iterable[Label] = ()):
        given = rule if isinstance(rule, Mapping) else {key: rule(key) for key in domain}
        if not given:
            raise ModelError("give a mapping, or a function and its domain")
        self.laws = {key: self._law(value) for key, value in given.items()}

    @staticmethod
    def _law(value: Any) -> Any:
        raise NotImplementedError

    def __call__(self, key: Label) -> Any:
        if key not in self.laws:
            raise ModelError(f"{key!r} is outside the domain")
        return self.laws[key]


class StochasticMap(_Finite):
    """A distribution for each element of a finite set. `m(x)` is the law, and `m(x)[y]` is m(y | x)."""

    @staticmethod
    def _law(value: Any) -> Distribution:
        return Distribution(outcomes(value))

    def then(self, following: Callable[[Label], Label]) -> "StochasticMap":
        """This map followed by another."""
        return StochasticMap({key: law.then(following) for key, law in self.laws.items()})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StochasticMap) and self.laws == other.laws


class StochasticFunction(_Finite):
    """A random real number for each element of a finite set: a scipy.stats distribution or a constant."""

    _law = staticmethod(RandomNumber.of)

    def probability(self, key: Label, low: float, high: float) -> float:
        """The probability that the outcome at `key` lies from `low` to `high`."""
        return float(self(key).between(low, high))

    def __neg__(self) -> Self:
        return type(self)({key: -law for key, law in self.laws.items()})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StochasticFunction) or self.laws.keys() != other.laws.keys():
            return False
        return all(law.matches(other(key)) for key, law in self.laws.items())


Part = TypeVar("Part", StochasticMap, StochasticFunction)


def union(parts: Mapping[Label, Part]) -> Part:
    """The disjoint union of one map or function for each agent. Its domain is (agent, element)."""
    kinds = {type(part) for part in parts.values()}
    if len(kinds) != 1:
        raise ModelError("a union takes stochastic maps or stochastic functions, not both and not none")
    return kinds.pop()({(tag, key): law for tag, part in parts.items() for key, law in part.laws.items()})
