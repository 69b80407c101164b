"""A game's options: the annotated attributes of its class, given by keyword.

What the engine keeps on a game begins with `_fasp_`, so that every ordinary name is the author's.
"""

import copy
import sys
import typing
from annotationlib import Format, ForwardRef, get_annotations
from functools import cache
from typing import Any, ClassVar

from fasp_envs.util.checks import check_annotation, check_choice
from fasp_envs.util.errors import ModelError
from fasp_envs.util.serialise import to_json
from fasp_envs.util.signatures import signature_of


@cache
def option_annotations(kind: type) -> dict[str, Any]:
    """Each option of a class, with its annotation."""
    found: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        written = get_annotations(base, format=Format.FORWARDREF)
        found |= {name: _evaluated(own, base) for name, own in written.items()}
    return {
        name: annotation
        for name, annotation in found.items()
        if not name.startswith("_") and ClassVar not in (annotation, typing.get_origin(annotation))
    }


def _evaluated(annotation: Any, kind: type) -> Any:
    """An annotation that only a type checker can read puts no bounds on its option."""
    if isinstance(annotation, ForwardRef):
        annotation = annotation.__forward_arg__
    if not isinstance(annotation, str):
        return annotation
    try:
        return eval(annotation, dict(getattr(sys.modules.get(kind.__module__), "__dict__", {})), dict(vars(kind)))
    except NameError, AttributeError, TypeError:
        return ClassVar if "ClassVar" in annotation.partition("[")[0] else Any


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


def with_options[Configured](game: Configured, /, **options: Any) -> Configured:
    """A new game of the same class and id, from the same arguments but for these."""
    kind, (positional, named) = type(game), vars(game)["_fasp_arguments"]
    parameters = list(signature_of(kind.__init__).parameters)[1:] if positional else []
    moved = {name: options[name] for name in parameters[: len(positional)] if name in options}
    positional = [moved.get(name, own) for name, own in zip([*parameters, *[""] * len(positional)], positional)]
    changed = kind(*positional, **{name: own for name, own in (named | options).items() if name not in moved})
    for name in options.keys() & option_annotations(kind).keys():  # type: ignore[arg-type]
        if vars(changed).get(name) is vars(game).get(name) and getattr(changed, name) is not options[name]:
            raise ModelError(f"{kind.__name__}.__init__ ignores {name}; pass **options on to super().__init__")
    set_id(changed, id_of(game))
    return changed


def variant[Configured](game: Configured, /, **attributes: Any) -> Configured:
    """A copy with other attributes, for the engine's own use. The author's constructor plays no part."""
    changed = copy.copy(game)
    vars(changed).update(attributes)
    return changed
