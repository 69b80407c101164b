"""The leaderboard as one self-contained page, as Markdown and as CSV."""

import base64
import io
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib import colormaps, colors
from matplotlib.figure import Figure

import fasp_envs as fasp
from fasp_agents.leaderboard.protocol import CURVE_POINTS, TRACKS
from fasp_agents.leaderboard.standings import Board
from fasp_agents.outputs import write_all
from fasp_agents.replays import animation
from fasp_agents.reports import Table, cell_text, markdown_text
from fasp_envs.toolkit.games import spec_of

METHOD = (
    "Each figure is a mean over seeds, with Student's 95% interval in brackets where the seeds differ. "
    "A rank runs from the best to the worst place that the intervals allow."
)


def write_report(boards: Sequence[Board], folder: Path) -> list[Path]:
    contents = {  # each with what marks an earlier one
        "html": (page(boards), b"<title>fasp-envs leaderboard"),
        "md": (markdown(boards), b"Each figure is a mean over seeds"),
        "csv": (flat_table(boards).csv(), b"protocol,track,game"),
    }
    return write_all({folder / f"leaderboard.{kind}": (text.encode(), mark) for kind, (text, mark) in contents.items()})


def markdown(boards: Sequence[Board]) -> str:
    parts, heading = ["# Leaderboard", METHOD], None
    for board in boards:
        if heading != (heading := f"## {board.track.capitalize()} track, protocol {markdown_text(board.protocol)}"):
            parts += [heading, TRACKS[board.track]]
        parts += [f"### {markdown_text(board.game['id'])}", board.note, board.table().markdown().strip()]
    return "\n\n".join(parts) + "\n"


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


def page(boards: Sequence[Board]) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(boards=boards, tracks=TRACKS, method=METHOD, curves=_curves, replay=_replay, shade=_shade)


def _embedded(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _curves(board: Board) -> str | None:
    if not (rows := [row for row in board.rows if row["curve"]]):
        return None
    figure = Figure(figsize=(5.6, 3.2), layout="constrained")
    axes, grid, lines = figure.subplots(), np.linspace(1 / CURVE_POINTS, 1, CURVE_POINTS), []
    for row in rows:
        values = np.array([np.interp(grid, *np.transpose(run["curve"])) for run in row.runs if run["curve"]])
        lines += axes.plot(100 * grid, values.mean(0))
        axes.fill_between(100 * grid, values.min(0), values.max(0), alpha=0.15, linewidth=0)
    quantity = rows[0]["curve_measures"]
    axes.set(
        xlabel="% of the entry's steps",
        ylabel=quantity,
        yscale="log" if quantity == "exploitability" else "linear",
    )
    axes.spines[["top", "right"]].set_visible(False)
    legend = figure.legend(
        lines,
        [" " + cell_text(row["entry"])[:24] for row in rows],
        loc="outside right upper",
        fontsize=8,
        frameon=False,
    )
    for label in legend.get_texts():
        label.set_parse_math(False)
    figure.savefig(content := io.BytesIO(), format="webp", dpi=130)
    return _embedded("webp", content.getvalue())


def _replay(board: Board) -> tuple[str, str] | None:
    """The best entry that is not a reference, where it has something to show."""
    row = next((row for row in board.rows if row["kind"] != "reference" and row["replay"]), None)
    if row is None or board.game["id"] not in fasp.ids() or spec_of(board.game["id"]).identity != board.game:
        return None
    states = [_as_label(state) for state in row["replay"]]
    return (
        (row["entry"], _embedded("webp", animation(fasp.game(board.game["id"]), states, "WEBP", 320)))
        if len(set(states)) > 1
        else None
    )


def _as_label(value: Any) -> Any:
    return tuple(map(_as_label, value)) if isinstance(value, list) else value


def _shade(value: float) -> str:
    """From red at -1 to blue at 1, light enough for dark text."""
    return str(colors.to_hex(colormaps["RdBu"](0.5 + 0.28 * np.clip(value, -1, 1))))
