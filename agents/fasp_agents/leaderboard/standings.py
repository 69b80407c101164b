"""From results to ranked boards. Results share a board only if their protocol, game and options are the same."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fasp_agents.leaderboard.protocol import SEEDS, TASKS
from fasp_agents.leaderboard.results import ResultRecord
from fasp_agents.reports import Spread, Table, pair_spread, spread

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

    @property
    def sign(self) -> int:
        """1 where a higher headline is better."""
        return -1 if self.track == "competitive" else 1

    def span(self, row: Row) -> tuple[float, float]:
        """From the worst to the best that a row may be, with higher better: its intervals, and any upper bound."""
        cells = [cell for cell in (row.headline, row.cells.get("At most")) if cell is not None]
        ends = [self.sign * end for cell in cells for end in cell] or [-np.inf, np.inf]
        return min(ends) - TIE / 2, max(ends) + TIE / 2

    def named(self, entry: str) -> Row | None:
        return next((row for row in self.rows if row["entry"] == entry), None)

    def table(self) -> Table:
        rows = [
            [
                row["entry"],
                *row.cells.values(),
                row.rank,
                len(row.runs),
                f"{row['steps']:,}" if row["steps"] else "",
                "; ".join(row.notes),
            ]
            for row in self.rows
        ]
        return Table(self.game["id"], ["Entry", *self.rows[0].cells, "Rank", "Seeds", "Steps", "Notes"], rows)


def boards(records: Sequence[ResultRecord]) -> list[Board]:
    groups: dict[tuple[str, str, str], list[ResultRecord]] = defaultdict(list)
    for record in records:
        groups[record["protocol"], record["track"], json.dumps(record["game"], sort_keys=True)].append(record)
    order = {task.id: place for place, task in enumerate(TASKS)}
    found = [_board(group) for group in groups.values() if any(record["type"] == "run" for record in group)]
    return sorted(found, key=lambda board: (board.protocol, order.get(board.game["id"], len(order))))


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
    {"competitive": _competitive, "cooperative": _cooperative, "team": _round_robin}[board.track](board, records)
    worst, best = np.transpose([board.span(row) for row in board.rows])
    for row, low, high in zip(board.rows, worst, best):
        row.ranks = 1 + int((worst > high).sum()), len(best) - int((best < low).sum())
    board.rows.sort(key=lambda row: (row.headline is None, sum(row.ranks), row["kind"] != "reference", row["entry"]))
    random = board.named("Random")
    for row in board.rows:
        row.notes += ["centralised"] * row["centralised"] + ["sees the whole pitch"] * row["sees_everything"]
        if row["kind"] != "reference" and row.headline and random and random.headline:
            row.notes += ["not better than random beyond its interval"] * (board.span(row)[0] <= board.span(random)[1])
        if row["steps"] and len(row.runs) < len(SEEDS):
            row.notes.append(f"only {len(row.runs)} of {len(SEEDS)} seeds finished")
    return board


def _competitive(board: Board, records: Sequence[ResultRecord]) -> None:
    is_exact = all(row.metric("exact").all() for row in board.rows)
    columns = (
        {"Exploitability": "exploitability"}
        if is_exact
        else {"Exploitability, at least": "exploitability", "At most": "upper"}
    )
    columns |= {"Against random": "against_random", "Against equilibrium": "against_equilibrium"}
    board.note = (
        "Exact."
        if is_exact
        else "Exploitability has only bounds here, and rows whose bounds overlap share their ranks. Returns are exact."
    )
    for row in board.rows:
        row.cells = {
            title: None if np.isnan(row.metric(name)).any() else spread(row.metric(name))
            for title, name in columns.items()
        }


def _cooperative(board: Board, records: Sequence[ResultRecord]) -> None:
    random, optimal = board.named("Random"), board.named("Optimal")
    if optimal is not None:
        top = optimal.metric("value").mean()
        board.note = (
            f"The optimum is {top:.4g}."
            if optimal.metric("exact").all()
            else f"The fine grid's optimum is about {top:.4g}."
        )
    else:
        top = max((row.metric("value").max() for row in board.rows if not row["sees_everything"]), default=np.nan)
        bound = random and random.runs[0]["metrics"].get("optimum_at_most")
        known = "No optimum is known" if bound is None else f"No policy, even with memory, gets over {bound:.4g}"
        board.note = f"{known}. Scores use the best known value, {top:.4g}."
    floor = random.metric("value").mean() if random else np.nan
    can_score = top > floor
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
        row.cells = {
            "Mean lead": None if np.isnan(by_seed).any() else spread(by_seed),
            "Against random": spread(row.metric("against_random")),
        }
