"""`fasp reproduce`, `fasp bench` and `fasp leaderboard`."""

import inspect
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from fasp_agents.cli.common import AsJson, Trust, progress, show, show_json
from fasp_agents.experiments import NAMES
from fasp_agents.extras import require
from fasp_agents.outputs import marked_by, require_replaceable
from fasp_agents.reports import cell_text
from fasp_envs.toolkit.basics import check_choice

RESULTS = Path("runs", "results")


def reproduce(
    name: Annotated[str, typer.Argument(help=", ".join(NAMES) + ".")],
    seeds: Annotated[int | None, typer.Option(min=1, help="How many; each experiment has its own default.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for its page and figures.")] = Path("runs"),
    as_json: AsJson = False,
) -> None:
    """Run an experiment, print its tables, and write its page."""
    from fasp_agents.experiments.page import PAGE_MARK, write_page

    experiment = import_module(f"fasp_agents.experiments.{check_choice('experiment', name, NAMES)}")
    began = time.perf_counter()
    require_replaceable(out / f"{name}.md", "this experiment's page", marked_by(PAGE_MARK))
    with progress(f"Reproducing {name}") as report:

        def track(items: Sequence[Any]) -> Iterator[Any]:
            for done, item in enumerate(items):
                report(done, len(items))
                yield item

        results = experiment.run(seeds or experiment.SEEDS, track)
    try:
        require("leaderboard") if results.figures else None
    except ModuleNotFoundError as error:
        print(f"No figures were drawn: {error}", file=sys.stderr)
        results.figures = {}
    command = shlex.join(["fasp", "reproduce", name, *(["--seeds", str(seeds)] if seeds else [])])
    written = write_page(out, name, inspect.getdoc(experiment) or name, results, command, time.perf_counter() - began)
    if as_json:
        show_json(
            {
                "tables": [table._asdict() for table in results.tables],
                "notes": results.notes,
                "files": list(map(str, written)),
            }
        )
    else:
        show(*results.tables)
        print(*results.notes, f"Wrote {', '.join(map(str, written))}", sep="\n")


def bench(
    quick: Annotated[
        bool, typer.Option("--quick", help="Small budgets, which are ranked apart from full ones.")
    ] = False,
    games: Annotated[list[str] | None, typer.Option("--game", help="Only this game.")] = None,
    entries: Annotated[list[str] | None, typer.Option("--entry", help="Only this built-in entry.")] = None,
    name: Annotated[str | None, typer.Option(help="Add your own entry under this name.")] = None,
    policies: Annotated[list[Path] | None, typer.Option("--policy", help="Its policy file; one for each seed.")] = None,
    function: Annotated[
        str | None,
        typer.Option(metavar="FILE.py:NAME", help="Its function(game, seed, steps), which returns policies."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The results folder. Finished jobs in it are kept.")] = RESULTS,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes; by default one for each core.")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")] = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Run the benchmark, or add an entry to it."""
    require("leaderboard")
    from fasp_agents.leaderboard import outside, runner
    from fasp_agents.leaderboard.protocol import SEEDS, TASKS, Protocol, task_of

    if bool(name) != (bool(policies) or bool(function)) or (policies and function) or (name and entries):
        raise ValueError("your own entry takes --name, and either --policy or --function")
    if policies and not games:
        games = [outside.game_of(policies[0])]
    tasks = list(dict.fromkeys(map(task_of, games))) if games else list(TASKS)
    for entry in entries or ():
        check_choice("entry", entry, dict.fromkeys(known for task in tasks for known in task.entries))
    plan = list(runner.built_in_plan(tasks, ("Random", "Optimal") if name else entries or ()))
    if name and policies:
        plan += [(task, outside.from_files(name, task, policies, trust), tuple(range(len(policies)))) for task in tasks]
    elif name and function:
        plan += [(task, outside.from_function(name, function), SEEDS) for task in tasks]
    with progress("Benchmarking") as report:
        summary = runner.run_benchmark(out, plan, Protocol(quick), jobs=jobs or -1, cluster=cluster, report=report)
    if as_json:
        show_json(asdict(summary))
    else:
        for job, error in summary.failed.items():
            print(cell_text(f"Failed: {job}: {error}"), file=sys.stderr)
        print(
            f"{summary.done} jobs done, {summary.kept} kept, {len(summary.failed)} failed. "
            f"Next: fasp leaderboard {shlex.quote(str(out))}"
        )
    if summary.failed:
        raise typer.Exit(1)


def leaderboard(
    folder: Annotated[Path, typer.Argument(metavar="[RESULTS]")] = RESULTS,
    out: Annotated[Path | None, typer.Option(help="The folder to write to; by default, that of the results.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write the results as one HTML page, as Markdown and as CSV."""
    require("leaderboard")
    from fasp_agents.leaderboard import report, results, standings

    with progress("Writing the leaderboard"):
        boards = standings.boards(results.read_all(folder))
        written = report.write_report(boards, out or folder)
    table = report.flat_table(boards)
    show_json([dict(zip(table.columns, row)) for row in table.rows]) if as_json else print(
        "Wrote", ", ".join(map(str, written))
    )
