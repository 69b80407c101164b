"""Arguments and output that several commands share."""

import ast
import contextlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

import fasp_envs as fasp
from fasp_agents.reports import Table, cell_text
from fasp_envs.toolkit.basics import progress as progress

if TYPE_CHECKING:
    from fasp_envs import Game

GameName = Annotated[str, typer.Argument(metavar="GAME", help="An id, a model file, file.py:Class or openspiel:NAME.")]
Options = Annotated[list[str] | None, typer.Option("--option", "-o", metavar="NAME=VALUE", help="A game option.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Trust = Annotated[bool, typer.Option("--trust", help="Run code and open SB3 archives, which can do anything.")]
Horizon = Annotated[int | None, typer.Option(min=1, help="Sum only this many steps.")]
Gap = Annotated[float | None, typer.Option(min=0, help="Go on until the bounds are this close.")]
Seconds = Annotated[float | None, typer.Option(min=0, help="Stop with the bounds after about this long.")]
Seed = Annotated[int, typer.Option(min=0)]


def assignments(pairs: Sequence[str] | None) -> dict[str, Any]:
    """Each value is JSON or a Python literal, or else plain text."""
    parsed = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        parsed[name] = value
        if not equals:
            raise ValueError(f"write an option as NAME=VALUE, not {pair!r}")
        for read in (ast.literal_eval, json.loads):
            with contextlib.suppress(ValueError, SyntaxError):
                parsed[name] = read(value)
    return parsed


def open_game(name: str, options: Sequence[str] | None) -> Game:
    from fasp_agents.loading import load_object

    source = load_object(name) if ".py:" in name else name
    if not isinstance(source, str | fasp.Game) and not (isinstance(source, type) and issubclass(source, fasp.Game)):
        raise ValueError(f"{name} is not a game")
    return fasp.game(source, **assignments(options))


def show(*tables: Table) -> None:
    console = Console()
    console.width = console.width if console.is_terminal else 250  # never fold a row that is piped
    for table in tables:
        columns = (Column(Text(cell_text(name)), overflow="fold") for name in table.columns)
        drawn = RichTable(
            *columns,
            title=Text(cell_text(table.title), "bold") if table.title else None,
            title_justify="left",
        )
        for row in table.rows:
            drawn.add_row(*(Text(cell_text(cell)) for cell in row))
        console.print(drawn)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=lambda array: array.tolist()))


def redraw(text: str) -> None:
    Console().clear()
    print(text, flush=True)
