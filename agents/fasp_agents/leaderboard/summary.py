"""What each measure means, and each track's methods across its games."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasp_agents.leaderboard.standings import Board, Row
from fasp_agents.reports import Spread


class Measure(NamedTuple):
    sign: int  # 1 if higher is better, -1 if lower is
    meaning: str
    is_merit: bool = True

    @property
    def verdict(self) -> str:
        return f"{'Higher' if self.sign > 0 else 'Lower'} is better." * self.is_merit


_GAIN = "What an agent would gain by switching to its best reply to the others, as a mean over the sides."
MEASURES = {
    "Exploitability": Measure(-1, f"{_GAIN} It is 0 at an equilibrium."),
    "Exploitability, at least": Measure(-1, f"{_GAIN} Here only bounds are known, and this is the lower one."),
    "At most": Measure(-1, "The upper bound on the exploitability."),
    "Exploitability, of random's": Measure(-1, "The exploitability as a share of random play's, as a mean over games."),
    "Against random": Measure(1, "The discounted return against random play, as a mean over both seats."),
    "Against equilibrium": Measure(1, "The same against perfect play, where 0 is the best that can be had."),
    "With itself": Measure(1, "The mean return of its own agents together. An equilibrium can be bad for all."),
    "Score": Measure(
        1, "The value, on a scale from 0 for random play to 1 for the best play that the game's note names."
    ),
    "With strangers": Measure(
        1, "The score when the first agent comes from one training run, and the rest from another."
    ),
    "Value": Measure(1, "The expected discounted return, with the entry in every seat."),
    "Against the scripts": Measure(
        1, "The mean discounted goal difference against random play and three fixed scripts."
    ),
    "Mean lead": Measure(1, "The mean discounted goal difference against every other entry, in both colours."),
    "Round robin": Measure(1, "The mean return when it meets each other entry, both ways round."),
    "Nash average": Measure(1, "Its weight in the mixture of entries that does best against its worst rival.", False),
    "Games": Measure(
        1, "How many of the track's games it played. Means over different games are only a rough guide.", False
    ),
    "Rank": Measure(-1, "From the best to the worst place that the intervals allow.", False),
    "Seeds": Measure(1, "The training runs behind the row.", False),
    "Steps": Measure(-1, "The environment steps of each run.", False),
}


class Method(NamedTuple):
    name: str
    kind: str
    games: int
    cells: dict[str, Spread | None]


def methods(boards: Sequence[Board]) -> list[Method]:
    """The mean of each entry's headline figures over one track's boards, the best first."""
    found: dict[tuple[str, str], list[dict[str, float]]] = defaultdict(list)
    for board in boards:
        for row in board.rows:
            if figures := _comparable(board, row):
                found[row["entry"], row["kind"]].append(figures)
    titles = list(dict.fromkeys(title for own in found.values() for figures in own for title in figures))
    rows = [Method(*key, len(own), {title: _mean(own, title) for title in titles}) for key, own in found.items()]
    return sorted(rows, key=lambda row: (-MEASURES[titles[0]].sign * (row.cells[titles[0]] or [np.nan])[0], row.name))


def _mean(figures: Sequence[dict[str, float]], title: str) -> Spread | None:
    values = [own[title] for own in figures if title in own]
    return Spread(*[float(np.mean(values))] * 3) if values else None


def _comparable(board: Board, row: Row) -> dict[str, float]:
    """Figures whose scale is the same in every game of a track."""
    if row.headline is None:
        return {}
    if board.sign > 0:
        return {title: cell.centre for title, cell in list(row.cells.items())[:2] if cell and title != "Value"}
    random = board.named("Random")
    if not (random and random.headline and random.headline.centre):
        return {}
    return {"Exploitability, of random's": row.headline.centre / random.headline.centre}
