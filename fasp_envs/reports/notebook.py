"""Games and results as a notebook shows them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from fasp_envs.model.game import Game
from fasp_envs.model.spec import own_spec
from fasp_envs.render.html import Html, still, table, tag
from fasp_envs.render.screen import label_text, legible_picture
from fasp_envs.reports.replay import replay
from fasp_envs.util.display import description
from fasp_envs.util.figures import brief

MOST_LISTED = 12


def as_html(shown: Any) -> Html:
    return _game(shown) if isinstance(shown, Game) else _result(shown)


def _game(game: Game) -> Html:
    spec = own_spec(game)
    facts = {
        "Agents": spec.agents,
        "Moves": "one at a time" if spec.turn_taking else "all at once",
        "Actions": dict(zip(spec.agents, spec.action_labels))
        if len(set(spec.action_labels)) > 1
        else spec.action_labels[0],
        "Observations": f"{max(spec.observation_counts):,}" if spec.has_finite_observations else "too many to list",
        "Discount": spec.discount,
    }
    start = still(
        legible_picture(game, replay(game, "random", steps=0).states[0]), "A first state", style="max-width: 24rem"
    )
    return tag("div", tag("b", repr(game)[:200]), tag("p", description(game)), start, _facts(facts))


def _result(result: Any) -> Html:
    names = [own.name for own in dataclasses.fields(result) if own.repr]
    names.sort(key=("exact", "method", "reason").__contains__)  # the figures first
    facts = {name: own for name in names if (own := getattr(result, name)) is not None and _text(own)}
    return tag("div", tag("b", type(result).__name__), _facts(facts))


def _facts(facts: Mapping[str, Any]) -> Html:
    return table(("", ""), ((name, _text(own)) for name, own in facts.items()))


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return _listed([f"{_text(name)}: {_text(own)}" for name, own in value.items()], "; ")
    if isinstance(value, tuple | list):
        is_range = len(value) == 2 and all(isinstance(own, float) for own in value)
        return " to ".join(dict.fromkeys(map(_text, value))) if is_range else _listed(list(map(_text, value)), ", ")
    return brief(value) if isinstance(value, float) else label_text(value)


def _listed(parts: list[str], comma: str) -> str:
    return comma.join(parts[:MOST_LISTED]) + f"{comma}and {len(parts) - MOST_LISTED} more" * (len(parts) > MOST_LISTED)
