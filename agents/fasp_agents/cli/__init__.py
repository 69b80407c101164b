"""The `fasp` command."""

import gc
import io
import signal
import sys

import typer

from fasp_agents.cli import analyse, benchmark, grade, learn, play
from fasp_agents.reports import cell_text

app = typer.Typer(
    help="Multi-agent environments that grade an agent exactly.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(analyse.list_games)
for _command in (
    learn.demo,
    analyse.solve,
    analyse.equilibria,
    grade.grade,
    grade.explain,
    grade.template,
    grade.tournament,
    play.play,
    learn.train,
    benchmark.reproduce,
    benchmark.bench,
    benchmark.leaderboard,
):
    app.command()(_command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too stops the workers, and keeps results
    gc.set_threshold(20_000)  # each step's infos would otherwise set off searches through all of torch's objects
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(standalone_mode=False))
    except KeyboardInterrupt, typer.Abort:
        sys.exit(130)
    except Exception as error:
        is_usage = hasattr(error, "format_message")
        if not is_usage and not isinstance(error, ValueError | RuntimeError | OSError | ModuleNotFoundError):
            raise
        if len(sys.argv) == 1:
            sys.exit(app())
        print(
            f"fasp: {cell_text(error.format_message() if hasattr(error, 'format_message') else error)}",
            file=sys.stderr,
        )
        sys.exit(2 if is_usage else 1)
