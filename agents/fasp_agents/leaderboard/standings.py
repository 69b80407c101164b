"""From results to ranked boards. Results share a board only if their protocol, game and options are the same."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fasp_agents.leaderboard.entries import BUILT_IN
from fasp_agents.leaderboard.protocol import SEEDS, TASKS, TRACKS
from fasp_agents.leaderboard.results import ResultRecord
from fasp_agents.reports import Spread, Table, pair_spread, spread
from fasp_envs import Replay

TIE = 1e-3  # the last digit that is shown; it also covers the steps that a sampled value leaves out


@dataclass
class Row:
    runs: list[ResultRecord]
    cells: dict[str, Spread | None] = field(default_factory=dict)  # the first one ranks the row
    notes: list[str] = field(default_factory=list)
    ranks: tuple[int, int] = (0, 0)  # the best and the worst place that its bounds allow
    cross_play: Any = None  # scores, by the seeds of the first agent and of the rest

    def __getitem__(self, name: str) -> Any:
        return self.runs[0][name]

    def metric(self, name: str) -> Any:
        return np.array([run["metrics"].get(name) for run in self.runs], float)

    @property
    def headline(self) -> Spread | None:
        return next(iter(self.cells.values()))

    @property
    def rank(self) -> str:
        return "" if self.headline is None else " to ".join(map(str, dict.fromkeys(self.ranks)))


@dataclass
class Board:
    protocol: str
    track: str
    game: dict[str, Any]
    rows: list[Row]
    note: str = ""
    matches: dict[tuple[str, str], float] = field(default_factory=dict)
    replay: tuple[str, Replay] | None = None  # with its entry's name, where no result holds one

    @property
    def sign(self) -> int:
        """1 where a higher headline is better."""
        return -1 if next(iter(self.rows[0].cells)).startswith("Exploitability") else 1

    @property
    def titles(self) -> list[str]:
        """Those of the columns after the entry's name."""
        has_steps = any(row["steps"] for row in self.rows)
        return [*self.rows[0].cells, "Rank", *["Seeds"] * (self.track in TRACKS), *["Steps"] * has_steps]

    def span(self, row: Row) -> tuple[float, float]:
        """From the worst to the best that a row may be, with higher better: its intervals, and any upper bound."""
        cells = [cell for cell in (row.headline, row.cells.get("At most")) if cell is not None]
        ends = [self.sign * end for cell in cells for end in cell]
        return min(ends) - TIE / 2, max(ends) + TIE / 2

    def named(self, entry: str) -> Row | None:
        return next((row for row in self.rows if row["entry"] == entry), None)

    def table(self) -> Table:
        columns = [*self.titles, *["Notes"] * any(row.notes for row in self.rows)]
        rows = []
        for row in self.rows:
            cells = {"Rank": row.rank, "Seeds": len(row.runs), "Notes": "; ".join(row.notes), **row.cells}
            cells["Steps"] = f"{row['steps']:,}" if row["steps"] else ""
            rows.append([row["entry"], *map(cells.get, columns)])
        return Table(self.game["id"], ["Entry", *columns], rows)


def boards(records: Sequence[ResultRecord]) -> list[Board]:
    groups: dict[tuple[str, str, str], list[ResultRecord]] = defaultdict(list)
    for record in records:
        groups[record["protocol"], record["track"], json.dumps(record["game"], sort_keys=True)].append(record)
    order, tracks = {task.id: place for place, task in enumerate(TASKS)}, list(TRACKS)
    found = [_board(group) for group in groups.values() if any(record["type"] == "run" for record in group)]
    found.sort(key=lambda board: (tracks.index(board.track), order.get(board.game["id"], len(order))))
    return sorted(found, key=lambda board: (-int(board.protocol[1:].partition("-")[0]), board.protocol))


def _board(records: Sequence[ResultRecord]) -> Board:
    runs: dict[str, dict[int, ResultRecord]] = defaultdict(dict)
    for record in records:
        if record["type"] == "run":
            runs[record["entry"]][record["seeds"][0]] = record
    board = Board(
        records[0]["protocol"],
        records[0]["track"],
        records[0]["game"],
        [Row([own[seed] for seed in sorted(own)]) for own in runs.values()],
    )
    {"exploitability": _competitive, "score": _cooperative, "lead": _round_robin}[TRACKS[board.track].ranked_by](
        board, records
    )
    rank(board)
    for row in board.rows:
        row.notes += _notes(board, row)
    return board


def rank(board: Board) -> None:
    """Drop the columns that are empty, but for the first; and put the rows in order."""
    empty = [title for title in list(board.rows[0].cells)[1:] if not any(row.cells[title] for row in board.rows)]
    ranked = [row for row in board.rows if row.headline]
    worst, best = np.reshape([board.span(row) for row in ranked], (-1, 2)).T
    for row, low, high in zip(ranked, worst, best):
        row.ranks = 1 + int((worst > high).sum()), len(best) - int((best < low).sum())
    for row in board.rows:
        row.cells = {title: cell for title, cell in row.cells.items() if title not in empty}

    sign = board.sign

    def place(row: Row) -> Any:
        headline = -sign * round(row.headline.centre, 3) if row.headline else np.inf
        return headline, row["kind"] != "reference", row["entry"]

    board.rows.sort(key=place)


def _notes(board: Board, row: Row) -> list[str]:
    random, is_outside, count = board.named("Random"), row["kind"] == "outside", len(row.runs)
    can_compare = row["kind"] != "reference" and row.headline and random and random.headline
    # Protocol 1's results do not say so themselves.
    practice = row.runs[0].get("practice", BUILT_IN[row["entry"]].practice if row["entry"] in BUILT_IN else 0)
    notes = {
        "centralised": row["centralised"],
        "sees the whole pitch": row["sees_everything"],
        f"practised with its partner for {practice:,} steps": practice,
        "its budget is unchecked": is_outside,
        "one seed": count == 1,
        f"only {count} of {len(SEEDS)} seeds finished": row["steps"] and count < len(SEEDS),
        "not better than random beyond its interval": can_compare and board.span(row)[0] <= board.span(random)[1],  # type: ignore[arg-type]
    }
    return list(filter(notes.get, notes))


def _competitive(board: Board, records: Sequence[ResultRecord]) -> None:
    is_exact = all(row.metric("exact").all() for row in board.rows)
    columns = (
        {"Exploitability": "exploitability"}
        if is_exact
        else {"Exploitability, at least": "exploitability", "At most": "upper"}
    )
    columns |= {
        "With itself": "self_play",
        "Against random": "against_random",
        "Against equilibrium": "against_equilibrium",
    }
    board.note = (
        "Every figure is exact."
        if is_exact
        else "Exploitability has only bounds here, and rows whose bounds overlap share their ranks. Returns are exact."
    )
    for row in board.rows:
        row.cells = {
            title: None if np.isnan(row.metric(name)).any() else spread(row.metric(name))
            for title, name in columns.items()
        }


def _yardsticks(board: Board) -> tuple[float, float, str]:
    """The values that score 0 and 1, and what the second is. In protocol 1 they come from other rows."""
    metrics, random, optimal = board.rows[0].runs[0]["metrics"], board.named("Random"), board.named("Optimal")
    if "top" in metrics:
        best = next((task.best for task in TASKS if task.id == board.game["id"]), "optimal")
        what = "the optimum" if metrics["exact"] else "the optimum on a fine grid"
        return metrics["floor"], metrics["top"], what if best == "optimal" else "a script that sees the whole pitch"
    floor = random.metric("value").mean() if random else np.nan
    if optimal is not None:
        return floor, optimal.metric("value").mean(), "the optimum"
    seen = (row.metric("value").max() for row in board.rows if not row["sees_everything"])
    return floor, max(seen, default=np.nan), "the best run that sees only what its agents do"


def _cooperative(board: Board, records: Sequence[ResultRecord]) -> None:
    floor, top, best = _yardsticks(board)
    can_score = top > floor
    board.note = f"A score of 0 is random play, worth {floor:.4g}, and 1 is {best}, worth {top:.4g}."
    board.note = board.note if can_score else "Scores need the Random row, and one that beats it."
    crossed = {record["entry"]: record for record in records if record["type"] == "cross-play"}
    for row in board.rows:
        row.cells = {
            "Score": spread((row.metric("value") - floor) / (top - floor)) if can_score else None,
            "With strangers": None,
        }
        row.cells["Value"] = spread(row.metric("value"))
        row.notes += ["sampled"] * (not row.metric("exact").all())
        record, seeds = crossed.get(row["entry"]), [run["seeds"][0] for run in row.runs]
        if can_score and record and (record["source"], record["seeds"]) == (row["source"], seeds):
            scores = row.cross_play = (np.array(record["values"]) - floor) / (top - floor)
            row.cells["With strangers"] = pair_spread(scores)
            row.notes += ["strangers sampled"] * bool(not record["exact"] and row.metric("exact").all())


def _round_robin(board: Board, records: Sequence[ResultRecord]) -> None:
    board.note, leads = "Sampled: this game is too large for tables.", defaultdict(list)
    sources = {row["entry"]: row["source"] for row in board.rows}
    for record in (record for record in records if record["type"] == "match"):
        if record["source"] != sources.get(record["entry"], "?") + sources.get(record["rival"], "?"):
            continue  # one of the two has been replaced since
        for own, rival, sign in (
            (record["entry"], record["rival"], 1),
            (record["rival"], record["entry"], -1),
        ):
            leads[own].append(sign * np.array(record["values"]))
            board.matches[own, rival] = float(leads[own][-1].mean())
    for row in board.rows:
        by_seed = [
            np.mean(
                [lead[seed :: len(row.runs)].mean() for lead in leads[row["entry"]] if seed < len(lead)] or [np.nan]
            )
            for seed in range(len(row.runs))
        ]
        scripts = row.metric("against_scripts")  # which protocol 1 lacks
        row.cells = ({} if np.isnan(scripts).any() else {"Against the scripts": spread(scripts)}) | {
            "Mean lead": None if np.isnan(by_seed).any() else spread(by_seed),
            "Against random": spread(row.metric("against_random")),
        }
