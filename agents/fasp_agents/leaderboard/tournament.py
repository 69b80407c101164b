"""A board for a class: some policies of any game, graded and then played against each other."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import fasp_envs as fasp
from fasp_agents.grading import grade
from fasp_agents.leaderboard.jobs import REPLAY_STEPS
from fasp_agents.leaderboard.standings import Board, Row, rank
from fasp_agents.reports import Spread, cell_text
from fasp_envs import Game
from fasp_envs.toolkit.basics import progress
from fasp_envs.toolkit.games import spec_of

NOT_GRADED = "not graded"


def tournament(game: Game, entries: Mapping[str, Any], command: str, horizon: int | None) -> Board:
    """An entry that could not be opened is given as its exception, and keeps a row that says why."""
    rows: dict[str, Row] = {}
    playing: dict[str, Any] = {}
    with progress("Grading") as report:
        for name, entry in entries.items():
            report(len(rows), len(entries))
            row = rows[name] = Row([_record(name, command)], dict.fromkeys(("Round robin", "Exploitability", "Value")))
            try:
                if isinstance(entry, BaseException):
                    raise entry
                playing |= {name: entry} if _grade(game, entry, row, horizon) else {}
            except (Exception, SystemExit) as error:  # one student's file must not stop the class's
                row.notes.append(f"{NOT_GRADED}: {cell_text(error)}")
    board = Board("", "class", dict(spec_of(game).identity), list(rows.values()), "Each row is graded by itself.")
    if len(playing) > 1:
        _play(board, fasp.cross_play(game, playing, horizon=horizon), rows)
    else:
        titles = ["Exploitability"] * any(row.cells["Exploitability"] for row in board.rows) + ["Value"]
        for row in board.rows:
            row.cells = {title: row.cells[title] for title in titles}
    rank(board)
    if (best := board.rows[0])["entry"] in playing:
        replay = fasp.replay(game, playing[best["entry"]], steps=REPLAY_STEPS)
        board.replay = best["entry"], replay
    return board


def _record(name: str, command: str) -> dict[str, Any]:
    return {"entry": name, "kind": "class", "command": command, "steps": 0, "curve": [], "replay": [], "seeds": [0]}


def _grade(game: Game, entry: Any, row: Row, horizon: int | None) -> bool:
    """Returns whether it can meet the others."""
    found = grade(game, entry, horizon=horizon)
    value, plays_all = found["value"], len(found["agents"]) == len(game.agents)
    if not plays_all or len(spec_of(game).sides) == 1:  # what one side wins from its own twin is no merit
        row.cells["Value"] = Spread(value, found.get("value_low", value), found.get("value_high", value))
    if "exploitability" in found:
        row.cells["Exploitability"] = Spread(
            found["exploitability"], found["exploitability"], found["exploitability_upper"]
        )
    if not plays_all:
        row.notes.append(
            f"plays only {', '.join(found['agents'])}, so its value is with random play in the other seats"
        )
    row.notes += ["centralised"] * found["centralised"]
    return plays_all and len(game.agents) > 1 and not found["centralised"]


def _play(board: Board, table: fasp.CrossPlay, rows: Mapping[str, Row]) -> None:
    others = 1 - np.eye(len(table.names))
    scores, margins = (
        (own * others).sum(1) / others.sum(1) for own in (table.scores, (table.margins + table.margins.T) / 2)
    )
    for row in board.rows:
        row.cells["Nash average"] = None
    for place, name in enumerate(table.names):
        score, margin, weight = float(scores[place]), float(margins[place]), float(table.nash_average[place])
        rows[name].cells |= {
            "Round robin": Spread(score, score - margin, score + margin),
            "Nash average": Spread(*[weight] * 3),
        }
        board.matches |= {
            (name, rival): float(own) for rival, own in zip(table.names, table.scores[place]) if rival != name
        }
    board.note = "Every figure is exact." if table.exact else f"The round robin is sampled: {table.reason}."
