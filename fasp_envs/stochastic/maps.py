"""Stochastic maps, stochastic functions and their unions (Definitions 1, 2 and 6)."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fasp_envs.stochastic.distributions import Distribution, outcomes
from fasp_envs.util.checks import check_number
from fasp_envs.util.errors import ModelError
from fasp_envs.util.types import Array, Label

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
    def of(cls, value: Any) -> RandomNumber:
        """From a number or a frozen scipy.stats distribution."""
        if isinstance(value, RandomNumber):
            return value
        if not hasattr(value, "dist"):
            return cls(check_number("a measure that is not a frozen scipy.stats distribution", value))
        family = value.dist
        names = [name.strip() for name in family.shapes.split(",")] if family.shapes else []
        given = {"loc": 0.0, "scale": 1.0, **dict(zip([*names, "loc", "scale"], value.args)), **value.kwds}
        shapes = tuple(check_number(name, given[name]) for name in names)
        scale = check_number("scale", given["scale"], 0)
        return cls(check_number("loc", given["loc"]), scale, family.name, shapes, _standard(family))

    def mean(self) -> float:
        return self.shift + (self.scale * float(self.family.mean(*self.shapes)) if self.scale else 0.0)

    def ppf(self, uniforms: Array) -> Array:
        if not self.scale:
            return np.full_like(uniforms, self.shift)
        standard = self.family.ppf(uniforms if self.scale > 0 else 1 - uniforms, *self.shapes)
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

    def __neg__(self) -> RandomNumber:
        if self.name in SYMMETRIC_FAMILIES:  # the mirror image is in the family again
            centre = float(self.family.median(*self.shapes))
            return replace(self, shift=-self.shift - 2 * centre * self.scale)
        return replace(self, shift=-self.shift, scale=-self.scale)

    def matches(self, other: RandomNumber) -> bool:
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
        self.distributions = {key: self._distribution(value) for key, value in given.items()}

    @staticmethod
    def _distribution(value: Any) -> Any:
        raise NotImplementedError

    def __call__(self, key: Label) -> Any:
        if key not in self.distributions:
            raise ModelError(f"{key!r} is outside the domain")
        return self.distributions[key]


class StochasticMap(_Finite):
    """A distribution for each element of a finite set: `m(x)`, in which `m(x)[y]` is m(y | x).

    Args:
        rule: a mapping from each element to a value or a distribution, or a function that gives that.
        domain: the elements, if `rule` is a function.

    Raises:
        ModelError: the domain is empty; or, when it is called, an element is outside the domain.

    Example:
        >>> slip = fasp.StochasticMap(lambda x: fasp.chance(0.25, 1 - x, otherwise=x), domain=(0, 1))
        >>> slip(0)[1], slip.then(slip)(0)[1]
        (0.25, 0.375)
    """

    @staticmethod
    def _distribution(value: Any) -> Distribution:
        return Distribution(outcomes(value))

    def then(self, second: Callable[[Label], Label]) -> StochasticMap:
        """This map followed by another."""
        return StochasticMap({key: distribution.then(second) for key, distribution in self.distributions.items()})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StochasticMap) and self.distributions == other.distributions


class StochasticFunction(_Finite):
    """A random real number for each element of a finite set.

    Two are equal if their families and parameters are.

    Args:
        rule: a mapping from each element to a number or a frozen scipy.stats distribution, or such a function.
        domain: the elements, if `rule` is a function.

    Raises:
        ModelError: the domain is empty; or, when it is called, an element is outside the domain.

    Example:
        >>> from scipy import stats
        >>> gain = fasp.StochasticFunction({"calm": stats.uniform(0, 4), "storm": -5})
        >>> gain.probability("calm", 1, 2), gain("storm").mean()
        (0.25, -5.0)
    """

    _distribution = staticmethod(RandomNumber.of)

    def probability(self, key: Label, low: float, high: float) -> float:
        """The probability that the outcome at `key` lies from `low` to `high`."""
        return float(self(key).between(low, high))

    def __neg__(self) -> Self:
        return type(self)({key: -distribution for key, distribution in self.distributions.items()})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StochasticFunction) or self.distributions.keys() != other.distributions.keys():
            return False
        return all(distribution.matches(other(key)) for key, distribution in self.distributions.items())


def union[MapOrFunction: (StochasticMap, StochasticFunction)](parts: Mapping[Label, MapOrFunction]) -> MapOrFunction:
    """The disjoint union of one map or function for each agent.

    Args:
        parts: for each agent, a `StochasticMap`; or for each, a `StochasticFunction`.

    Returns:
        One of the same kind, whose domain is the pairs (agent, element).

    Raises:
        ModelError: the parts are of both kinds, or there are none.

    Example:
        >>> both = fasp.union({"a": fasp.StochasticMap({0: "left"}), "b": fasp.StochasticMap({0: "right"})})
        >>> both(("b", 0))["right"]
        1.0
    """
    kinds = {type(part) for part in parts.values()}
    if len(kinds) != 1:
        raise ModelError("a union takes stochastic maps or stochastic functions, not both and not none")
    return kinds.pop()(
        {(tag, key): distribution for tag, part in parts.items() for key, distribution in part.distributions.items()}
    )
