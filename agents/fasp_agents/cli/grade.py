"""`fasp grade`, `fasp template`, `fasp explain` and `fasp tournament`."""

import contextlib
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import fasp_envs as fasp
from fasp_agents.cli.common import (
    AsJson,
    GameName,
    Gap,
    Horizon,
    Options,
    Seconds,
    Trust,
    open_game,
    progress,
    show,
    show_json,
)
from fasp_agents.extras import require
from fasp_agents.outputs import marked_by, require_replaceable
from fasp_agents.reports import Table, cell_text
from fasp_envs.toolkit.basics import to_json

Policies = Annotated[
    list[str], typer.Argument(metavar="POLICY...", help="Files, folders of them, or names such as random.")
]
Seats = Annotated[list[str] | None, typer.Option("--seat", help="Take only this agent's part. A plain table plays it.")]
GRADE_COLUMNS = (
    "policy", "agents", "exploitability", "exploitability_upper", "exploitability_is_exact",
    "value", "value_low", "value_high", "value_is_exact", "centralised", "error", "gap_to", "value_of", "others",
    "exploitability_is_sampled",
)  # fmt: skip


@contextlib.contextmanager
def _aside() -> Iterator[None]:
    """What somebody's code prints must not get into the results."""
    with contextlib.redirect_stdout(sys.stderr):
        yield


def _open(game: fasp.Game, name: str, seats: list[str] | None, trust: bool) -> Any:
    from fasp_agents.submissions.files import read_policy

    try:
        opened = read_policy(game, name, seats or (), trust=trust)
    except SystemExit as stop:
        raise fasp.PolicyError(f"{name} ends the program when it is run") from stop
    return dict.fromkeys(seats, opened) if seats else opened


def _checked_game(name: str, options: list[str] | None, seats: list[str] | None) -> fasp.Game:
    game = open_game(name, options)
    for seat in seats or ():
        game.seat(seat)
    return game


def grade(
    name: GameName,
    policies: Policies,
    options: Options = None,
    seats: Seats = None,
    others: Annotated[str, typer.Option(help="Who fills the other seats when a value is taken.")] = "random",
    horizon: Horizon = None,
    gap: Gap = None,
    seconds: Seconds = None,
    trust: Trust = False,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Grade each policy in the given seats, or else in those that it was saved for."""
    from fasp_agents import grading
    from fasp_agents.submissions.files import in_folders, read_policy

    game, policies = _checked_game(name, options, seats), list(in_folders(policies))
    rival = read_policy(game, others, [agent for agent in game.agents if seats and agent not in seats], trust=trust)
    rows: list[dict[str, Any]] = []
    # After an interruption, the rows so far are still shown.
    with contextlib.suppress(KeyboardInterrupt), _aside(), progress("Grading") as report:
        for done, policy in enumerate(policies):
            report(done, len(policies))
            try:
                opened = _open(game, policy, seats, trust)
                figures = grading.grade(game, opened, rival, horizon=horizon, gap=gap, seconds=seconds)
                is_alone = len(figures["agents"]) == len(game.agents)
                rows.append({"policy": policy, **figures, "others": None if is_alone else others})
            except Exception as error:  # one student's file must not stop the class's
                rows.append({"policy": policy, "error": cell_text(error)})
    if as_json:
        show_json(rows)
    elif as_csv:
        flat = [row | {"agents": " ".join(row.get("agents", ()))} for row in rows]
        print(
            Table("", GRADE_COLUMNS, [[row.get(column) for column in GRADE_COLUMNS] for row in flat]).csv(),
            end="",
        )
    else:
        show_grades(rows)
    if len(rows) < len(policies):
        raise typer.Exit(130)
    if any("error" in row for row in rows):
        raise typer.Exit(1)


def show_grades(rows: list[dict[str, Any]]) -> None:
    show(Table("", ["policy", "agents", "exploitability", "value", "note"], list(map(_readable, rows))))


def _readable(row: dict[str, Any]) -> list[Any]:
    if "error" in row:
        return [row["policy"], "", "", "", f"error: {row['error']}"]
    gap = cell_text(row.get("exploitability"))
    if gap:
        kind = "sampled, 95%" if row["exploitability_is_sampled"] else "bounds"
        gap += " (exact)" if row["exploitability_is_exact"] else f" to {row['exploitability_upper']:.6g} ({kind})"
    value = (
        f"{cell_text(row['value'])} (exact)"
        if row["value_is_exact"]
        else f"{row['value_low']:.4g} to {row['value_high']:.4g} (sampled, 95%)"
    )
    notes = [f"from {'the optimum' if row['gap_to'] == 'optimum' else 'an equilibrium'}"] if gap else []
    notes += [f"no exploitability: {row['why_not']}"] if "why_not" in row else []
    notes += [f"value of {row['value_of']}" + (f" with {row['others']}" if row.get("others") else "")]
    return [
        row["policy"],
        ", ".join(row["agents"]),
        gap,
        value,
        "; ".join(notes + ["centralised"] * row["centralised"]),
    ]


def template(
    name: GameName,
    options: Options = None,
    seats: Annotated[list[str] | None, typer.Option("--seat", help="Only this agent's rows.")] = None,
    out: Annotated[Path, typer.Option(help="The file to write, which must not be there yet.")] = Path("policy.csv"),
    as_json: AsJson = False,
) -> None:
    """Write a table to fill in, with a row for each observation and a column for each action."""
    from fasp_agents.submissions import spreadsheets
    from fasp_envs.toolkit.basics import write_atomically
    from fasp_envs.toolkit.games import spec_of

    game = _checked_game(name, options, seats)
    if out.suffix.lower() != ".csv":
        raise ValueError(f"{out} must end in .csv")
    content = spreadsheets.template(spec_of(game), seats or game.agents).encode("utf-8-sig")  # the mark is for Excel
    require_replaceable(out, "a template that nobody has filled in", lambda path: path.read_bytes() == content)
    write_atomically(out, content)
    show_json({"file": str(out)}) if as_json else print(f"Wrote {out}. Each row's probabilities must sum to 1.")


def explain(
    name: GameName,
    policy: Annotated[str, typer.Argument(metavar="POLICY", help="A file, or a name such as random.")],
    options: Options = None,
    seats: Seats = None,
    out: Annotated[Path | None, typer.Option(help="Write a page with pictures and a replay to this file.")] = None,
    top: Annotated[int, typer.Option(min=1, help="How many situations to print. JSON has all.")] = 10,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Show the situations in which a policy loses most, and what it should do there."""
    from fasp_envs.toolkit.drawing import EXPLANATION_TITLE, worst_rows

    game = _checked_game(name, options, seats)
    if out:
        require_replaceable(out, "an explanation", marked_by(f"<title>{EXPLANATION_TITLE}".encode()))
    with _aside(), progress("Explaining"):
        found = fasp.explain(game, _open(game, policy, seats, trust))
        if out:
            found.save(out)
    if as_json:
        rows = [
            vars(row) | {part: [*getattr(row, part).items()] for part in ("played", "better")} for row in found.rows
        ]
        rows = [row | {"reach": row["reach"] if row["played"] else None} for row in rows]
        show_json(
            {"exploitability": found.grade.lower, "exact": found.exact, "rows": to_json(rows), "page": out and str(out)}
        )
    else:
        show(Table(str(found.grade), *worst_rows(found, top)))
        print(f"Wrote {out}" if out else "For pictures and a replay, add --out page.html")


def tournament(
    name: GameName,
    policies: Policies,
    options: Options = None,
    seats: Seats = None,
    horizon: Horizon = None,
    out: Annotated[Path, typer.Option(help="The folder for the page, the Markdown and the CSV.")] = Path(
        "runs/tournament"
    ),
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Grade a class's policies in any game, let each meet every other, and write their leaderboard."""
    require("leaderboard")
    from fasp_agents.leaderboard import report
    from fasp_agents.leaderboard.tournament import NOT_GRADED
    from fasp_agents.leaderboard.tournament import tournament as play
    from fasp_agents.submissions.files import in_folders

    game, files, entries = _checked_game(name, options, seats), list(dict.fromkeys(in_folders(policies))), {}
    report.require_room(out)
    short = [Path(file).stem if Path(file).is_file() else file for file in files]
    with _aside():
        for file, title in zip(files, short if len(set(short)) == len(short) else files):
            try:
                entries[title] = _open(game, file, seats, trust)
            except Exception as error:
                entries[title] = error
        board = play(game, entries, shlex.join(["fasp", *sys.argv[1:]]), horizon)
    written = report.write_report([board], out)
    if as_json:
        rows = [
            {"entry": row["entry"], "rank": row.rank, "notes": row.notes}
            | {title: own and own.centre for title, own in row.cells.items()}
            for row in board.rows
        ]
        show_json({"rows": rows, "files": list(map(str, written))})
    else:
        show(board.table())
        print("Wrote", ", ".join(map(str, written)))
    if any(note.startswith(NOT_GRADED) for row in board.rows for note in row.notes):
        raise typer.Exit(1)
