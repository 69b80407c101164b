"""`fasp list`, `fasp solve` and `fasp grade`."""

import contextlib
import inspect
import itertools
from pathlib import Path
from typing import Annotated, Any

import typer

import fasp_envs as fasp
from fasp_agents.cli.common import AsJson, GameName, Options, Trust, open_game, progress, show, show_json
from fasp_agents.outputs import require_policy_path
from fasp_agents.reports import Table, cell_text
from fasp_envs.toolkit.basics import to_json

Horizon = Annotated[int | None, typer.Option(min=1, help="Sum only this many steps.")]
Gap = Annotated[float | None, typer.Option(min=0, help="Go on until the bounds are this close.")]
Seconds = Annotated[float | None, typer.Option(min=0, help="Stop with the bounds after about this long.")]
GRADE_COLUMNS = (
    "policy", "agents", "exploitability", "exploitability_upper", "exploitability_is_exact",
    "value", "value_low", "value_high", "value_is_exact", "centralised", "error", "gap_to", "value_of", "others",
    "exploitability_is_sampled",
)  # fmt: skip


def list_games(as_json: AsJson = False) -> None:
    """List every game."""
    games = [fasp.game(name) for name in fasp.ids()]
    rows = [
        [
            game.id,
            len(game.agents),
            "turns" if game.turn_taking else "at once",
            (inspect.getdoc(game) or "").partition("\n")[0],
        ]
        for game in games
    ]
    table = Table("", ["id", "agents", "moves", "summary"], rows)
    show_json([dict(zip(table.columns, row)) for row in rows]) if as_json else show(table)


def solve(
    name: GameName,
    options: Options = None,
    out: Annotated[Path | None, typer.Option(help="Save the policies to this file.")] = None,
    horizon: Horizon = None,
    gap: Gap = None,
    seconds: Seconds = None,
    as_json: AsJson = False,
) -> None:
    """Find the equilibrium or the optimum, or bounds on it. Ctrl-C gives the bounds reached so far."""
    from fasp_envs.toolkit.games import spec_of

    game = open_game(name, options)
    if out:
        require_policy_path(out)
    with progress(f"Solving {spec_of(game).name}"):
        solution = fasp.solve(game, horizon=horizon, gap=gap, seconds=seconds)
    if out:
        fasp.save_policy(out, game, solution.policies, method="solve")
    if as_json:
        show_json(
            {
                "game": spec_of(game).identity,
                "values": solution.values,
                "residual": solution.residual,
                "exact": solution.exact,
                "lower": solution.lower,
                "upper": solution.upper,
                "method": solution.method,
            }
        )
        return
    show(Table("", ["agent", "value"], list(solution.values.items())))
    if solution.exact or solution.method == "grid":
        kind = "Bellman error" if hasattr(solution, "q") else "gap between its bounds"
        print(f"{'Exact' if solution.exact else 'Approximate, on a grid'}; the {kind} is {solution.residual:.1e}.")
    else:
        print(f"The optimal value of {game.agents[0]} is from {solution.lower:.9g} to {solution.upper:.9g}.")


def equilibria(
    name: GameName,
    options: Options = None,
    concept: Annotated[str, typer.Option(help="nash; or in a one-shot game, correlated or coarse.")] = "nash",
    out: Annotated[Path | None, typer.Option(help="Save the first one's policies to this file.")] = None,
    seconds: Seconds = None,
    as_json: AsJson = False,
) -> None:
    """List the equilibria of a one-shot game with any rewards, or find a stationary one of a larger game."""
    game = open_game(name, options)
    if out:
        require_policy_path(out)
    found = fasp.equilibria(game, concept, seconds=seconds)  # type: ignore[arg-type]
    if out:
        fasp.save_policy(out, game, found[0], method="equilibria")
    if as_json:
        shown = [
            {name: getattr(own, name) for name in ("values", "gap", "exact", "method", "distribution")} for own in found
        ]
        show_json({"equilibria": to_json(shown)})
    else:
        rows = [[*own.values.values(), f"{own.gap:.1e}", _play(game, own)] for own in found]
        show(Table("", [*game.agents, "gap", "play"], rows))


def _play(game: fasp.Game, found: fasp.Equilibrium) -> str:
    """Each joint action of a one-shot game that is played, and its probability."""
    if found.distribution is None:
        return f"stationary, by {found.method}"
    joints = zip(itertools.product(*game.action_labels), found.distribution.flat)
    return "; ".join(f"{', '.join(map(str, actions))}: {chance:.4g}" for actions, chance in joints if chance)


def grade(
    name: GameName,
    policies: Annotated[list[str], typer.Argument(metavar="POLICY...", help="Policy files, or names such as random.")],
    options: Options = None,
    seats: Annotated[
        list[str] | None, typer.Option("--seat", help="Grade only this agent's part, which every policy must have.")
    ] = None,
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
    from fasp_agents.loading import open_policy

    game, rival = open_game(name, options), open_policy(others, trust)
    for seat in seats or ():
        game.seat(seat)
    rows: list[dict[str, Any]] = []
    with contextlib.suppress(KeyboardInterrupt), progress("Grading") as report:  # the rows so far are still shown
        for done, policy in enumerate(policies):
            report(done, len(policies))
            try:
                opened = open_policy(policy, trust)
                figures = grading.grade(
                    game,
                    dict.fromkeys(seats, opened) if seats else opened,
                    rival,
                    horizon=horizon,
                    gap=gap,
                    seconds=seconds,
                )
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
