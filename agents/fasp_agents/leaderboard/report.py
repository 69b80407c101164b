"""The leaderboard's three files: the page, Markdown and CSV."""

from collections.abc import Sequence
from pathlib import Path

from fasp_agents.leaderboard.page import METHOD, groups, page
from fasp_agents.leaderboard.standings import Board
from fasp_agents.leaderboard.summary import MEASURES
from fasp_agents.outputs import marked_by, require_replaceable, write_all
from fasp_agents.reports import Table, markdown_text

MARKS = {
    "html": b"<title>fasp-envs leaderboard",
    "md": b"Each figure is a mean over seeds",
    "csv": b"protocol,track,game",
}


def require_room(folder: Path) -> None:
    """Call this before long work. A file is replaced only if it has the mark of an earlier leaderboard."""
    for kind, mark in MARKS.items():
        require_replaceable(folder / f"leaderboard.{kind}", "one that this command wrote", marked_by(mark))


def write_report(boards: Sequence[Board], folder: Path) -> list[Path]:
    texts = {"html": page(boards), "md": markdown(boards), "csv": flat_table(boards).csv()}
    return write_all({folder / f"leaderboard.{kind}": (text.encode(), MARKS[kind]) for kind, text in texts.items()})


def markdown(boards: Sequence[Board]) -> str:
    parts = ["# Leaderboard", METHOD]
    for group in groups(boards):
        parts += [f"## {markdown_text(group.title)}", group.about]
        if group.methods and len(group.boards) > 1:
            rows = [[own.name, *own.cells.values(), f"{own.games} of {len(group.boards)}"] for own in group.methods]
            parts += [Table("", ["Method", *group.methods[0].cells, "Games"], rows).markdown().strip()]
        titles = dict.fromkeys([*(group.methods[0].cells if group.methods else ()), *group.titles])
        parts += [
            "\n".join(f"- **{title}**: {MEASURES[title].meaning} {MEASURES[title].verdict}".strip() for title in titles)
        ]
        for board in group.boards:
            parts += [
                f"### {markdown_text(board.game['id'])}",
                markdown_text(board.note),
                board.table().markdown().strip(),
            ]
    return "\n\n".join(filter(None, parts)) + "\n"


def flat_table(boards: Sequence[Board]) -> Table:
    columns = [
        "protocol",
        "track",
        "game",
        "entry",
        "kind",
        "measure",
        "mean",
        "low",
        "high",
        "seeds",
        "steps",
        "notes",
        "command",
        "best_rank",
        "worst_rank",
    ]
    rows = [
        [
            board.protocol,
            board.track,
            board.game["id"],
            row["entry"],
            row["kind"],
            measure,
            *cell,
            len(row.runs),
            row["steps"],
            "; ".join(row.notes),
            row["command"],
            *(row.ranks if row.headline else (None, None)),
        ]
        for board in boards
        for row in board.rows
        for measure, cell in row.cells.items()
        if cell is not None
    ]
    return Table("Leaderboard", columns, rows)
