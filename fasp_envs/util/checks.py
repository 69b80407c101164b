"""Checking arguments, with errors that name the argument and what it takes."""

import difflib
import math
import typing
from annotationlib import Format, call_evaluate_function
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any, Literal


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if not _fits(value, float) or not low <= value <= high:
        span = "" if (low, high) == (-math.inf, math.inf) else f" from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number{span}, not {value!r}")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return value
    raise ValueError(f"unknown {name} {value!r}; {suggest(value, choices)}")


def suggest(value: Any, choices: Iterable[Any]) -> str:
    """The end of an error message: the nearest choice, and the list of them."""
    names = [str(choice) for choice in choices]
    close = difflib.get_close_matches(str(value), names, n=1)
    listed = f"choose from {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}"
    return f"did you mean {close[0]!r}? Or {listed}" if close else listed


def check_annotation(name: str, value: Any, annotation: Any) -> None:
    """Hold a value to a simple annotation: bool, int, float, str, Literal, None or a union of them."""
    if not _fits(value, annotation):
        raise ValueError(f"{name} must be {_describe(annotation)}, not {value!r}")


def _members(annotation: Any) -> tuple[Any, ...]:
    """What a union joins, or what a `type` statement stands for."""
    if isinstance(annotation, typing.TypeAliasType):
        return (call_evaluate_function(annotation.evaluate_value, Format.FORWARDREF),)
    return typing.get_args(annotation) if typing.get_origin(annotation) is typing.Union else ()


def _fits(value: Any, annotation: Any) -> bool:
    if members := _members(annotation):
        return any(_fits(value, member) for member in members)
    if typing.get_origin(annotation) is Literal:
        return any(isinstance(value, type(item)) and value == item for item in typing.get_args(annotation))
    if annotation in (int, float):
        kind = Integral if annotation is int else Real
        return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(value)
    return isinstance(value, annotation) if annotation in (bool, str, type(None)) else True


def _describe(annotation: Any) -> str:
    if members := _members(annotation):
        return " or ".join(map(_describe, members))
    names = {int: "a whole number", float: "a finite number", bool: "True or False", str: "text"}
    return " or ".join(map(repr, typing.get_args(annotation))) or names.get(annotation, "None")
