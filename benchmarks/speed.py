"""Time each interface beside its peer on one core. It fails if a figure is below its floor."""

import os

os.environ |= dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

import argparse
import inspect
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import comparisons
import hidden
import sweep
import waiting
from timing import TARGETS

from fasp_agents.machine import describe_machine

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
MARK = "<!-- Everything below is written by `make speed`. -->\n"
LIBRARIES = "numba numpy scipy gymnasium pettingzoo open-spiel LiteEFG shimmy supersuit quantecon mpe2"
TABLES = (
    comparisons.interfaces,
    comparisons.batches,
    comparisons.options,
    sweep.opponents,
    sweep.every_view,
    comparisons.answers,
    sweep.analysis,
    comparisons.hidden_information,
    hidden.phantom_table,
    sweep.with_memory,
    waiting.starting,
    waiting.model_files,
    waiting.python_rules,
    sweep.the_rest,
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--write", action="store_true", help="put the tables in docs/speed.md")
    choice.add_argument("--only", nargs="+", choices=[table.__name__ for table in TABLES])
    arguments, versions = parser.parse_args(), ", ".join(f"{n} {metadata.version(n)}" for n in LIBRARIES.split())
    text = f"\nMeasured on {describe_machine()}, with {versions}.\n"
    with tempfile.TemporaryDirectory() as folder:
        for measure in TABLES:
            if not arguments.only or measure.__name__ in arguments.only:
                table = measure(*[Path(folder)] * len(inspect.signature(measure).parameters))
                text += (section := f"\n## {table.title}\n\n{table.markdown()}".replace("\\`", "`"))
                print(section, flush=True)
    if arguments.write:
        PAGE.write_text(PAGE.read_text("utf-8").partition(MARK)[0] + MARK + text, "utf-8")
    sys.exit("\n".join(str(target) for target in TARGETS if not target.reaches(target.floor)) or 0)


if __name__ == "__main__":
    main()
