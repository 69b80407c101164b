"""`fasp list`, `fasp solve` and `fasp equilibria`."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

import fasp_envs as fasp
from fasp_agents.cli.common import (
    AsJson,
    GameName,
    Gap,
    Horizon,
    Options,
    Seconds,
    open_game,
    progress,
    show,
    show_json,
)
from fasp_agents.outputs import require_policy_path
from fasp_agents.reports import Table
from fasp_envs.toolkit.basics import description, to_json


def list_games(as_json: AsJson = False) -> None:
    """List every game."""
    games = [fasp.game(name) for name in fasp.ids()]
    rows = [
        [game.id, len(game.agents), "turns" if game.turn_taking else "at once", description(game)] for game in games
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
