"""A game's options: the annotated attributes of its class, given by keyword.

What the engine keeps on a game begins with `_fasp_`, so that every ordinary name is the author's.
"""

import inspect
import typing
from functools import cache
from typing import Any, ClassVar, TypeVar

from fasp_envs.util.checks import check_annotation, check_choice
from fasp_envs.util.serialise import to_json

Configured = TypeVar("Configured")


@cache
def option_annotations(kind: type) -> dict[str, Any]:
    """Each option of a class, with its annotation."""
    found: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        found |= inspect.get_annotations(base, eval_str=True)
    return {
        name: annotation
        for name, annotation in found.items()
        if not name.startswith("_") and ClassVar not in (annotation, typing.get_origin(annotation))
    }


def set_options(game: object, options: dict[str, Any]) -> None:
    kind: type = type(game)
    annotations = option_annotations(kind)
    for name, value in options.items():
        check_choice(f"{kind.__name__} option", name, annotations)
        check_annotation(name, value, annotations[name])
    vars(game).update(options, _fasp_given=options)
    if missing := [name for name in annotations if not hasattr(game, name)]:
        raise ValueError(f"{kind.__name__} needs a value for {', '.join(missing)}")


def given_options(game: object) -> dict[str, Any]:
    return dict(vars(game)["_fasp_given"])


def all_options(game: object) -> dict[str, Any]:
    kind: type = type(game)
    return {name: getattr(game, name) for name in option_annotations(kind)}


def changed_options(game: object) -> set[str]:
    """The options that differ from the class's defaults."""
    given = given_options(game)
    return {name for name in given if to_json(given[name]) != to_json(getattr(type(game), name, None))}


def id_of(game: object) -> str | None:
    return vars(game).get("_fasp_id")


def set_id(game: object, id: str | None) -> None:
    vars(game)["_fasp_id"] = id


def with_options(game: Configured, /, **options: Any) -> Configured:
    """A new game of the same class and id, with some options changed."""
    changed = type(game)(**given_options(game) | options)
    set_id(changed, id_of(game))
    return changed
