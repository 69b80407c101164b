"""An explanation as HTML."""

from collections.abc import Mapping
from typing import Any

from fasp_envs.render.html import Html, asset, player, still, table, tag
from fasp_envs.render.screen import label_text, legible_picture
from fasp_envs.util.types import Label

PICTURED, LISTED, IN_NOTEBOOK = 6, 100, 10
MOST_ACTIONS, LONGEST_LABEL = 6, 300
EXPLANATION_TITLE = "Where the loss arises"
STYLE = """
.worst { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr)); gap: 1.2rem; }
.worst img { display: block; max-height: 15rem; } .worst p { margin: .2rem 0; }
"""


def _label(label: Label) -> str:
    text = label_text(label)
    return text if len(text) <= LONGEST_LABEL else text[:LONGEST_LABEL] + "…"


def _actions(chances: Mapping[Label, float]) -> str:
    """The likeliest first."""
    ranked = sorted(chances.items(), key=lambda own: -own[1])
    shown = [f"{_label(action)} ({format(chance, '.0%') if chance >= 0.005 else '<1%'})" for action, chance in ranked]
    return ", ".join(shown[:MOST_ACTIONS]) + f", and {len(shown) - MOST_ACTIONS} more" * (len(shown) > MOST_ACTIONS)


def _situation(row: Any) -> str:
    return _label(row.observation) + (
        f", after {', '.join(_label(own) for _, own in row.history)}" if row.history else ""
    )


def _worst(found: Any, count: int) -> list[Any]:
    return [row for row in found.rows if row.played and row.loss > 1e-12 * max(found.grade.lower, 1)][:count]


def worst_rows(found: Any, count: int) -> tuple[tuple[str, ...], list[list[str]]]:
    """A table's columns and its cells, the last of which hold the rest of the loss."""
    rows, cells = _worst(found, count), []
    for row in rows:
        figures = f"{row.loss:.3g}", f"{row.reach:.3g}"
        cells.append([_situation(row), ", ".join(row.agents), *figures, _actions(row.played), _actions(row.better)])
    if (rest := found.grade.lower - sum(row.loss for row in rows)) > 1e-9:
        cells.append(["All other situations", "", f"{rest:.3g}", "", "", ""])
    return ("Sees", "Who", "Loss", "Reached", "Plays", "Should play"), cells


def _rows(found: Any, count: int) -> Html:
    columns, cells = worst_rows(found, count)
    return table(columns, cells) if cells else tag("p", "Nothing is lost.")


def summary(found: Any) -> Html:
    return tag("div", tag("b", str(found.grade)), _rows(found, IN_NOTEBOOK))


def _card(found: Any, place: int, row: Any) -> Html:
    return tag(
        "figure",
        tag("h3", f"{place}. {', '.join(row.agents)}: {row.loss / found.grade.lower:.1%} of the loss"),
        still(legible_picture(found.game, row.state), f"The likeliest state in situation {place}"),
        tag("p", tag("small", f"Sees {_situation(row)}")),
        tag("p", tag("b", "Plays "), _actions(row.played)),
        tag("p", tag("b", "Should play "), _actions(row.better)),
    )


def page(found: Any) -> str:
    (agents, replay), grade = found.replay(), found.grade
    rest = [agent for agent in found.game.agents if agent not in agents]
    who = f"{', '.join(agents)} as the best response" + f", against the graded policy as {', '.join(rest)}" * bool(rest)
    reach = (
        "the chance of coming there" if "information" in found.method else "the discounted number of decisions there"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", EXPLANATION_TITLE),
        tag("link", rel="icon", href="data:,"),
        tag("style", asset("page.css"), Html(STYLE)),
    )
    lead = f"In {repr(found.game).removesuffix('()'):.200}, the policy of {', '.join(grade.agents)} is {grade}."
    cards = [_card(found, place, row) for place, row in enumerate(_worst(found, PICTURED), 1)]
    worst = tag("h2", "The worst situations"), tag("p", "A picture is the likeliest state behind what is seen.")
    main = tag(
        "main",
        *[tag("section", *worst, tag("div", *cards, class_="worst"))] * bool(cards),
        tag("section", tag("h2", "A replay"), player(replay.frames(480), f"{who}. {replay.outcome()}")),
        tag(
            "section",
            tag("h2", "Every situation that costs much"),
            tag("p", f"The losses add up to {grade.lower:.6g}. Reached is {reach}, {found.reached}."),
            tag("div", _rows(found, LISTED), class_="rows"),
        ),
    )
    body = tag(
        "body",
        tag("header", tag("div", tag("h1", EXPLANATION_TITLE), tag("p", lead))),
        main,
        tag("script", asset("player.js")),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"
