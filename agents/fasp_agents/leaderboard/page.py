"""The leaderboard as one self-contained page, for a reader who has seen nothing else."""

from collections.abc import Sequence
from importlib import resources
from itertools import groupby
from typing import Any, NamedTuple

import jinja2
import numpy as np
from matplotlib import colormaps, colors

import fasp_envs as fasp
from fasp_agents.leaderboard import charts, summary
from fasp_agents.leaderboard.entries import BUILT_IN
from fasp_agents.leaderboard.protocol import TRACKS, VERSION
from fasp_agents.leaderboard.standings import Board, Row
from fasp_envs.toolkit.basics import description, fixed
from fasp_envs.toolkit.drawing import asset, player
from fasp_envs.toolkit.games import spec_of

METHOD = (
    "Each figure is a mean over seeds, with Student's 95% interval in brackets where the seeds differ. "
    "A rank runs from the best to the worst place that the intervals allow."
)
CURVE_COLUMNS = {"exploitability": "Exploitability", "value": "Value", "return against random play": "Against random"}


class Group(NamedTuple):
    """One track's boards under one protocol."""

    title: str
    about: str
    boards: list[Board]
    methods: list[summary.Method]

    @property
    def titles(self) -> list[str]:
        return list(dict.fromkeys(title for board in self.boards for title in board.titles))


def groups(boards: Sequence[Board]) -> list[Group]:
    found = []
    for (protocol, track), grouped in groupby(boards, lambda board: (board.protocol, board.track)):
        own = list(grouped)
        if track not in TRACKS:
            found.append(Group("The class", "", own, []))
        else:
            title = TRACKS[track].title + f", protocol {protocol}" * (protocol != f"v{VERSION}")
            found.append(Group(title, TRACKS[track].about, own, summary.methods(own)))
    return found


def page(boards: Sequence[Board]) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    shown = {row["entry"] for board in boards for row in board.rows}
    described = [(name, entry.about) for name, entry in BUILT_IN.items() if name in shown]
    described += [(name, "An outside entry. Its row has its command.") for name in sorted(shown - set(BUILT_IN))]
    return template.render(
        groups=groups(boards),
        is_class=all(board.track not in TRACKS for board in boards),
        method=METHOD,
        measures=summary.MEASURES,
        described=described,
        styles=charts.styles(boards),
        chart=charts.chart,
        asset=asset,
        curve_caption=_curve_caption,
        describe=_describe,
        replay=_replay,
        crossed_rows=_crossed_rows,
        meetings=_meetings,
        shade=_shade,
        short=_short,
    ).lstrip()


def _game_of(board: Board) -> fasp.Game | None:
    """None if the results are from a game that this installation does not have."""
    if board.replay:
        return board.replay[1].game
    is_ours = board.game["id"] in fasp.ids() and spec_of(board.game["id"]).identity == board.game
    return fasp.game(board.game["id"]) if is_ours else None


def _describe(board: Board) -> str:
    return description(game) if (game := _game_of(board)) else ""


def _curve_caption(board: Board, chart: charts.Chart) -> str:
    column = CURVE_COLUMNS[chart.quantity]
    text = "A line is the mean of the seeds, and its band is their range. "
    if board.protocol.startswith("v1"):
        return text + "In protocol 1 a large game's curves are sampled, so they may end apart from the table."
    why = ", since the figure that ranks the rows takes too long to work out at each point" * (
        column == "Against random"
    )
    return text + f"It ends at the table's “{column}”{why}."


def _replay(board: Board) -> Any:
    """The best entry that is not a reference, where it has something to show."""
    row = next((row for row in board.rows if row["kind"] != "reference" and row["replay"]), None)
    if board.replay:
        name, replay = board.replay
    elif row and (game := _game_of(board)):
        rewards = row.runs[0].get("replay_rewards")
        name, replay = row["entry"], fasp.Replay(game, _as_label(row["replay"]), rewards and np.array(rewards))
    else:
        return ""
    if len(set(replay.states)) == 1:
        return ""
    seats = "plays every seat" if len(replay.game.agents) > 1 else "plays"
    return player(replay.frames(352), f"{name} {seats}. {replay.outcome()}")


def _as_label(value: Any) -> Any:
    return tuple(map(_as_label, value)) if isinstance(value, list) else value


def _crossed_rows(board: Board) -> list[Row]:
    return [row for row in board.rows if row.cross_play is not None]


def _meetings(board: Board) -> tuple[list[str], list[list[float | None]], float, float]:
    """The entries that met, each one's result against each, and the ends of the key."""
    names = [row["entry"] for row in board.rows if any(row["entry"] == own for own, _ in board.matches)]
    leads = [[board.matches.get((name, rival)) for rival in names] for name in names]
    return names, leads, min(board.matches.values()), max(board.matches.values())


def _shade(value: float, low: float, high: float) -> str:
    """From red to blue, light enough for dark text."""
    return str(colors.to_hex(colormaps["RdBu"](np.interp(value, (low, high), (0.22, 0.78)) if high > low else 0.5)))


def _short(value: float | None) -> str:
    digits = 2 if value is None or abs(value) < 9.995 else 1 if abs(value) < 99.95 else 0
    return "" if value is None else fixed(value, digits)
